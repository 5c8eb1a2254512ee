//! A kernel's figures in words, for `inspect` and `disasm`.

use crate::{base::words, model::artifact::Usage};

/// A name and a value for each kind of resource that the metadata states.
pub(super) fn fields(usage: &Usage) -> Vec<(&'static str, String)> {
    let figures = |parts: &[(Option<u64>, &str)]| {
        words::join(parts.iter().filter_map(|(value, unit)| Some(format!("{} {unit}", (*value)?))))
    };
    let stack = if usage.uses_dynamic_stack { "bytes of scratch plus a dynamic stack" } else { "bytes of scratch" };
    let occupancy = usage.occupancy.map(|occupancy| {
        let limit = occupancy.limited_by.map(|limiter| format!(", limited by {limiter}")).unwrap_or_default();
        format!("{} of {} waves per SIMD{limit}", occupancy.waves, occupancy.max_waves)
    });
    let mut fields = vec![
        ("registers", figures(&[(usage.vgpr_count, "VGPR"), (usage.agpr_count, "AGPR"), (usage.sgpr_count, "SGPR")])),
        ("spills", figures(&[(usage.vgpr_spill_count, "VGPR"), (usage.sgpr_spill_count, "SGPR")])),
        (
            "memory",
            figures(&[(usage.group_segment_fixed_size, "bytes of LDS"), (usage.private_segment_fixed_size, stack)]),
        ),
        ("occupancy", occupancy.unwrap_or_default()),
    ];
    fields.retain(|(_, value)| !value.is_empty());
    fields
}
