//! Every metadata key against `llvm-readelf --notes`.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::cmd;
use yaml_rust2::{Yaml, YamlLoader};

use super::{Trial, kernels_of};
use crate::tool::items;

/// Returns the number of kernels compared.
pub(super) fn compare(trial: &Trial, file: &Path, object: &Value) -> Result<usize> {
    let printed = cmd!(trial.shell, "llvm-readelf-22 --notes {file}").quiet().read()?;
    let (mut notes, mut kernels) = (Vec::new(), Vec::new());
    for (document, _) in printed.split("        ---\n").skip(1).filter_map(|rest| rest.split_once("\n...")) {
        let mut note = json(&YamlLoader::load_from_str(document)?[0]);
        if let Some(Value::Array(listed)) = note.as_object_mut().and_then(|keys| keys.remove("amdhsa.kernels")) {
            kernels.extend(listed);
        }
        notes.push(note);
    }

    let our_notes = items(&object["notes"]).iter().map(|note| &note["metadata"]).filter(|keys| !keys.is_null());
    ensure!(our_notes.eq(&notes), "the top-level keys differ: LLVM has {notes:?}");
    ensure!(kernels_of(object).len() == kernels.len(), "LLVM has {} kernels", kernels.len());
    for (ours, llvms) in kernels_of(object).iter().zip(&kernels) {
        let mut keys = ours["metadata"].clone();
        if llvms.get(".args").is_some() {
            keys[".args"] = ours["args"].clone();
        }
        ensure!(keys == *llvms, "we read {keys}, and LLVM reads {llvms}");
    }
    Ok(kernels.len())
}

fn json(yaml: &Yaml) -> Value {
    match yaml {
        Yaml::Integer(value) => (*value).into(),
        Yaml::Boolean(value) => (*value).into(),
        Yaml::String(text) | Yaml::Real(text) => text.as_str().into(),
        Yaml::Array(items) => items.iter().map(json).collect(),
        Yaml::Hash(keys) => keys.iter().map(|(key, value)| (key.as_str().unwrap_or_default(), json(value))).collect(),
        _ => Value::Null,
    }
}
