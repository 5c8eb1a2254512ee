//! The folders of `src/` are layers: each uses only those before it, no command uses another, and no two files of a folder
//! use each other.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a helper that fails should fail its test")]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use regex::Regex;
use walkdir::WalkDir;

const LAYERS: [&str; 11] =
    ["base", "target", "format", "analysis", "model", "io", "rewrite", "check", "command", "report", "bin"];

/// The names that `lib.rs` lifts to the top of the crate, and that the layers use from there.
const LIFTED: &[(&str, &str)] = &[
    ("Blob", "base"),
    ("Cause", "base"),
    ("Error", "base"),
    ("Location", "base"),
    ("MemoryBudget", "base"),
    ("Place", "base"),
    ("Progress", "base"),
    ("Result", "base"),
    ("Spool", "base"),
    ("Artifact", "model"),
    ("Inputs", "io"),
];

/// Every path in `source` that starts with `root`, without that root. Braces are multiplied out.
fn paths_from(root: &str, source: &str) -> Vec<Vec<String>> {
    let code: Vec<&str> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let (code, token) = (code.join("\n"), Regex::new(r"::|\w+|\S").unwrap());
    let mut paths = Vec::new();
    for (start, _) in code.match_indices(&format!("{root}::")) {
        let (mut path, mut open) = (Vec::new(), Vec::new());
        let mut expects_name = true;
        for token in token.find_iter(&code[start + root.len() + 2..]).map(|found| found.as_str()) {
            match token {
                "::" => {}
                "{" if expects_name => open.push(path.len()),
                "," | "}" if !open.is_empty() => {
                    paths.push(path.clone());
                    path.truncate(if token == "," { *open.last().unwrap() } else { open.pop().unwrap() });
                }
                name if expects_name => path.push(name.to_owned()),
                _ if open.is_empty() => break,
                _ => {}
            }
            expects_name = matches!(token, "::" | "{" | ",");
        }
        paths.push(path);
    }
    paths.retain(|path| !path.is_empty());
    paths
}

/// What is wrong with the imports of the module at `module`, such as `["command", "list"]`.
fn wrong_way(module: &[&str], source: &str) -> Vec<String> {
    let rank = |layer: &str| LAYERS.iter().position(|known| *known == layer);
    let mut paths = paths_from("crate", source);
    // From the top of a command, `super` is the folder of all commands.
    if let ["command", _] = module {
        let production = source.split("#[cfg(test)]").next().unwrap();
        paths.extend(paths_from("super", production).into_iter().map(|path| [vec!["command".into()], path].concat()));
    }
    let mut wrong = Vec::new();
    for path in paths {
        let lifted = LIFTED.iter().find(|(name, _)| *name == path[0]).map(|(_, layer)| *layer);
        let layer = lifted.unwrap_or(&path[0]);
        let is_other_command =
            layer == "command" && module[0] == "command" && path.get(1).is_some_and(|it| it != module[1]);
        if rank(layer).is_none() || rank(layer) > rank(module[0]) || is_other_command {
            wrong.push(format!("{} uses {}", module.join("::"), path.join("::")));
        }
    }
    wrong
}

/// Each module under `root`, with its text.
fn modules(root: &str) -> Vec<(Vec<String>, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(root);
    let mut modules = Vec::new();
    for file in WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
        if file.extension().is_some_and(|suffix| suffix == "rs") {
            let inside = file.strip_prefix(&root).unwrap().with_extension("");
            let names = inside.iter().map(|name| name.to_str().unwrap().to_owned()).filter(|name| name != "mod");
            modules.push((names.collect(), fs::read_to_string(file).unwrap()));
        }
    }
    modules
}

#[test]
fn every_import_goes_down() {
    let mut wrong = Vec::new();
    for (module, source) in modules("src") {
        let module: Vec<&str> = module.iter().map(String::as_str).collect();
        assert!(module == ["lib"] || LAYERS.contains(&module[0]), "{module:?} is in no layer");
        if !matches!(module[0], "lib" | "bin") {
            wrong.extend(wrong_way(&module, &source));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn imports_that_go_up_or_sideways_are_seen() {
    let source =
        "use crate::{Artifact, base::{bytes, words}, command::{list::list, size}};\nfn f() { crate::report::x() }";
    assert_eq!(
        wrong_way(&["command", "size"], source),
        ["command::size uses command::list::list", "command::size uses report::x"]
    );
    assert!(wrong_way(&["format", "kpack"], source).contains(&"format::kpack uses Artifact".to_owned()));
    assert_eq!(wrong_way(&["command", "size"], "use super::list;"), ["command::size uses command::list"]);
}

#[test]
fn no_files_of_a_folder_import_each_other() {
    let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for root in ["src", "xtask/src"] {
        for (module, source) in modules(root) {
            let folder = format!("{root}/{}", module[..module.len() - 1].join("/"));
            let production = source.split("#[cfg(test)]").next().unwrap();
            let siblings = paths_from("super", production).into_iter().map(|path| format!("{folder}/{}", path[0]));
            uses.insert(format!("{folder}/{}", module.last().unwrap()), siblings.collect());
        }
    }
    // What is left when files that use nothing, or that nothing uses, are taken away lies on a circle.
    loop {
        let before = uses.clone();
        let is_used = |file: &String| before.values().any(|used| used.contains(file));
        uses.retain(|file, used| is_used(file) && used.iter().any(|other| before.contains_key(other)));
        if uses.len() == before.len() {
            break;
        }
    }
    assert_eq!(uses.keys().collect::<Vec<_>>(), [""; 0]);
}
