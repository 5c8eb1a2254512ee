//! Findings as SARIF 2.1.0, for code scanning services.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use md5::{Digest, Md5};
use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};

use super::{findings::plain_text, json::write_escaped};
use crate::{
    Error,
    base::{demangle, words},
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
    let results: Vec<Value> = findings.iter().map(result).chain(errors.iter().map(unreadable)).collect();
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

fn result(finding: &Finding) -> Value {
    let kernel = |name: &String| json!({ "name": demangle::name(name), "decoratedName": name, "kind": "function" });
    let mut location = location(&finding.path);
    let kernels: Value = finding.kernels.iter().take(MOST_KERNELS).map(kernel).collect();
    location.as_object_mut().map(|location| location.insert("logicalLocations".into(), kernels));
    // Package names change with every version, and a finding should be known again in the next.
    let inner_path = finding.path.innermost();
    let identity = [finding.rule.description().name, inner_path, &finding.message, &words::join(&finding.targets)];
    let fingerprint: String = Md5::digest(identity.join("\n")).iter().map(|byte| format!("{byte:02x}")).collect();
    json!({
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": message(&format!("{}\n{}", finding.message, plain_text(finding))),
        "locations": [location],
        "partialFingerprints": { "gfxbin/v1": fingerprint },
        "properties": { "targets": finding.targets, "bundles": finding.bundles },
    })
}

fn unreadable(error: &Error) -> Value {
    json!({
        "ruleId": UNREADABLE,
        "level": Severity::Error,
        "message": message(&error.to_string()),
        "locations": [location(error.place().path.as_deref().unwrap_or("."))],
    })
}

/// In a SARIF message, square brackets make a link.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('[', "\\[").replace(']', "\\]") })
}

/// Services drop a result that has no region, so a binary is given its first line.
fn location(path: &str) -> Value {
    let parts: Vec<String> = path.split("!/").map(|part| utf8_percent_encode(part, Uri::ESCAPED).to_string()).collect();
    let uri = format!("{}{}", if path.starts_with('/') { "file://" } else { "" }, parts.join("!/"));
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": 1 } } })
}
