//! Findings as SARIF 2.1.0, for code scanning services.

use std::{
    collections::{BTreeSet, HashMap},
    io::{self, Write},
};

use md5::{Digest, Md5};
use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};

use super::findings::plain_text;
use crate::{
    Error, Location,
    base::json::write_escaped,
    base::{
        demangle,
        stable::{stable_message, stable_path},
    },
    check::{Finding, Rule, Severity},
    io::input::Uri,
};

/// The rule that an input which cannot be read is reported under. Services show results, and not notifications.
const UNREADABLE: &str = "unreadable-input";
const MOST_KERNELS: usize = 20;

/// Writes one SARIF log. Each of `errors` is a result of level `error`, and marks the run as unsuccessful.
pub fn write_sarif(findings: &[Finding], errors: &[Error], out: &mut dyn Write) -> io::Result<()> {
    let used: BTreeSet<Rule> = findings.iter().map(|finding| finding.rule).collect();
    let mut rules: Vec<Value> = used.into_iter().map(describe_rule).collect();
    if !errors.is_empty() {
        rules.push(json!({ "id": UNREADABLE, "shortDescription": { "text": "An input could not be read." } }));
    }
    let mut seen = HashMap::new();
    let results = findings.iter().map(|finding| result(finding, &fingerprint(finding, &mut seen)));
    let results: Vec<Value> = results.chain(errors.iter().map(unreadable)).collect();
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "gfxbin", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{ "executionSuccessful": errors.is_empty() }],
            "results": results,
        }],
    });
    write_escaped(&serde_json::to_vec_pretty(&log)?, out)?;
    writeln!(out)
}

fn describe_rule(rule: Rule) -> Value {
    let description = rule.description();
    json!({
        "id": description.name,
        "shortDescription": { "text": description.when },
        "fullDescription": { "text": format!("{} {}", description.when, description.symptom) },
        "help": { "text": description.fix },
        "defaultConfiguration": { "level": description.severity },
    })
}

/// What knows a finding again in the next version, whatever its files, figures and targets are there. GitHub reads only the
/// fingerprint under this key, and tells equal ones apart by a count after a colon.
fn fingerprint(finding: &Finding, seen: &mut HashMap<String, usize>) -> String {
    let identity =
        [finding.rule.description().name, &stable_path(finding.path.innermost()), &stable_message(&finding.message)];
    let hash: String = Md5::digest(identity.join("\n")).iter().take(8).map(|byte| format!("{byte:02x}")).collect();
    let count = seen.entry(hash.clone()).or_default();
    *count += 1;
    format!("{hash}:{count}")
}

fn result(finding: &Finding, fingerprint: &str) -> Value {
    let kernel = |name: &String| json!({ "name": demangle::name(name), "decoratedName": name, "kind": "function" });
    let mut location = location(&finding.path);
    let kernels: Value = finding.kernels.iter().take(MOST_KERNELS).map(kernel).collect();
    location.as_object_mut().map(|location| location.insert("logicalLocations".into(), kernels));
    json!({
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": message(&format!("{}\n{}", finding.message, plain_text(finding))),
        "locations": [location],
        "partialFingerprints": { "primaryLocationLineHash": fingerprint },
        "properties": { "targets": finding.targets, "bundles": finding.bundles },
    })
}

fn unreadable(error: &Error) -> Value {
    json!({
        "ruleId": UNREADABLE,
        "level": Severity::Error,
        "message": message(&error.to_string()),
        "locations": [location(&error.place().path.as_deref().unwrap_or(".").into())],
    })
}

/// In a SARIF message, square brackets make a link.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('[', "\\[").replace(']', "\\]") })
}

/// Services drop a result that has no region, so a binary is given its first line. They follow a finding by its path, so that
/// has no version in it; the message has the real one.
fn location(path: &Location) -> Value {
    let encode = |part: &str| utf8_percent_encode(&stable_path(part), Uri::ESCAPED).to_string();
    let parts: Vec<String> = path.parts().into_iter().map(encode).collect();
    let uri = format!("{}{}", if path.starts_with('/') { "file://" } else { "" }, parts.join("/"));
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": 1 } } })
}
