//! The rule table: the one place where a rule's name, severity and explanation are written.

use schemars::JsonSchema;
use serde::Serialize;

use super::rule::{Description, Severity, rules};

rules! {
    // Host against device.

    // Containers.

    HashMismatch "hash-mismatch" Error
    when: "A compressed bundle does not match the hash in its header."
    symptom: "The runtime does not check the hash, so damaged code loads and may compute wrong results."
    fix: "Rebuild or download the file again, and look for a packaging step that edits it."

    TargetMislabelled "target-mislabelled" Error
    when: "An entry's ID, its ELF flags and its amdhsa.target do not name the same target."
    symptom: "The runtime picks the entry by its ID and then refuses to load it: \"no kernel image is available for execution on the device\"."
    fix: "Bundle the code object under the target that it was compiled for."

    BadEntry "bad-entry" Error
    when: "An AMD entry of a bundle is empty, overlaps another, or holds something that is not device code."
    symptom: "The runtime picks the entry and fails to load it: \"device kernel image is invalid\"."
    fix: "Check the step that produced the entry's input file, and bundle again."

    // Code objects.

    // Coverage and runtime support.

    // Changes between two builds.
}
