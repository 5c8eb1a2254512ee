//! The JSON Schema of each command's output, derived from the types that are serialized.

use schemars::{JsonSchema, generate::SchemaSettings};

use super::Rules;
use crate::{
    base::json::Document,
    check::Validation,
    command::{
        bundle::Packed, diff::Diff, disasm::Disassembled, embed::Embedded, explain::Explanation, gpus::Gpus,
        inspect::Inspection, kernels::KernelTable, list::Listing, prune::Pruned, replace::Replaced, size::Sizes,
        supports::Support, unbundle::Extraction,
    },
};

/// Each command that prints JSON, and the text of its schema.
pub fn schemas() -> Vec<(&'static str, String)> {
    vec![
        schema::<Packed>("bundle"),
        schema::<Diff>("diff"),
        schema::<Disassembled>("disasm"),
        schema::<Embedded>("embed"),
        schema::<Explanation>("explain"),
        schema::<Gpus>("gpus"),
        schema::<Inspection>("inspect"),
        schema::<KernelTable>("kernels"),
        schema::<Listing>("list"),
        schema::<Pruned>("prune"),
        schema::<Replaced>("replace"),
        schema::<Rules>("rules"),
        schema::<Sizes>("size"),
        schema::<Support>("supports"),
        schema::<Extraction>("unbundle"),
        schema::<Validation>("validate"),
    ]
}

fn schema<T: JsonSchema>(command: &'static str) -> (&'static str, String) {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut schema = generator.into_root_schema_for::<Document<'_, T>>();
    schema.insert("title".into(), format!("gfxbin {command}").into());
    schema.insert("description".into(), format!("The output of `gfxbin {command} --format json`.").into());
    (command, format!("{:#}\n", schema.as_value()))
}
