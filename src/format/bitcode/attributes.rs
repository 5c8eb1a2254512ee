//! `target-cpu` and `target-features`, which bitcode states for each function and not for the module.

use std::collections::BTreeMap;

use super::stream::{Block, BlockInfo, text};
use crate::{Result, target::TargetId};

/// The slot of attributes that are about the function, not about a parameter.
const FUNCTION_SLOT: u64 = u32::MAX as u64;

/// What the functions that a module defines were compiled for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Requirements {
    /// Each `target-cpu`, with any `xnack` and `sramecc` setting, and how many functions name it.
    pub targets: BTreeMap<TargetId, usize>,
    /// Each target feature that is switched on, such as `gfx90a-insts`, and how many functions need it.
    pub features: BTreeMap<String, usize>,
}

impl Requirements {
    /// `users` counts the functions for each attribute list, numbered from 1.
    pub(super) fn read(
        lists: Option<Block<'_>>,
        groups: Option<Block<'_>>,
        info: &BlockInfo,
        users: &BTreeMap<u64, usize>,
    ) -> Result<Self> {
        let mut requirements = Self::default();
        let Some((lists, groups)) = lists.zip(groups) else { return Ok(requirements) };
        let (mut list, mut group_users) = (0, BTreeMap::<u64, usize>::new());
        lists.records(info, |record| {
            list += 1;
            if let Some(functions) = users.get(&list) {
                for group in &record.fields {
                    *group_users.entry(*group).or_default() += functions;
                }
            }
        })?;
        groups.records(info, |record| {
            if let [group, FUNCTION_SLOT, attributes @ ..] = record.fields.as_slice()
                && let Some(functions) = group_users.remove(group)
            {
                requirements.add(&string_attributes(attributes), functions);
            }
        })?;
        Ok(requirements)
    }

    fn add(&mut self, attributes: &BTreeMap<String, String>, functions: usize) {
        let features: Vec<&str> = attributes.get("target-features").iter().flat_map(|list| list.split(',')).collect();
        for feature in features.iter().filter_map(|feature| feature.strip_prefix('+')) {
            *self.features.entry(feature.to_owned()).or_default() += functions;
        }
        let Some(processor) = attributes.get("target-cpu").filter(|name| !name.is_empty()) else { return };
        let with_setting = |target: TargetId, name: &str| {
            let setting = features.iter().rfind(|feature| feature.get(1..) == Some(name));
            target.with_feature(name, setting.map(|feature| feature.starts_with('+')))
        };
        let target = ["sramecc", "xnack"].into_iter().fold(TargetId::new(processor), with_setting);
        *self.targets.entry(target).or_default() += functions;
    }
}

/// Each attribute is a kind, then numbers or NUL-terminated strings.
fn string_attributes(mut fields: &[u64]) -> BTreeMap<String, String> {
    let mut attributes = BTreeMap::new();
    loop {
        fields = match fields {
            [0 | 5, _, rest @ ..] | [1 | 6, _, _, rest @ ..] => rest,
            [3, rest @ ..] => split_string(rest).1,
            [4, rest @ ..] => {
                let (key, rest) = split_string(rest);
                let (value, rest) = split_string(rest);
                attributes.insert(text(key), text(value));
                rest
            }
            // The other kinds describe parameters.
            _ => return attributes,
        };
    }
}

fn split_string(fields: &[u64]) -> (&[u64], &[u64]) {
    let mut parts = fields.splitn(2, |field| *field == 0);
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}
