//! The MessagePack metadata of code objects from version 3 on.
//!
//! The keys that tools compute with are fields. A key that is absent or of the wrong type is `None` there, and every key,
//! known or not, can be read from [`Keys`].

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::{Result, base::msgpack::Cursor};

/// Every key of one metadata map, decoded on request.
#[derive(Debug, Clone, Copy, Default)]
pub struct Keys<'a>(pub(super) &'a [u8]);

impl<'a> Keys<'a> {
    /// The value of one key, if it is text.
    pub fn text(&self, wanted: &str) -> Option<&'a str> {
        let mut found = None;
        let read = Cursor::new(self.0).map("the metadata", |key, value| {
            let value = value.skip()?;
            if key == wanted.as_bytes() {
                found = value.text();
            }
            Ok(())
        });
        read.ok().and(found)
    }

    /// The keys and their values, but for those named in `except`.
    pub fn decode(&self, except: &[&str]) -> Result<Map<String, Value>> {
        let mut keys = Map::new();
        Cursor::new(self.0).map("the metadata", |key, value| {
            match String::from_utf8_lossy(key) {
                key if except.contains(&&*key) => drop(value.skip()?),
                key => drop(keys.insert(key.into_owned(), value.tree()?)),
            }
            Ok(())
        })?;
        Ok(keys)
    }
}

/// The metadata of one code object.
#[derive(Debug, Clone, Default)]
pub struct Metadata<'a> {
    /// `amdhsa.version`: major and minor.
    pub version: Option<[u64; 2]>,
    /// `amdhsa.target`, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub target: Option<&'a str>,
    /// `amdhsa.kernels`, of all notes.
    pub kernels: Vec<Kernel<'a>>,
    /// The top-level keys of each note.
    pub notes: Vec<Keys<'a>>,
}

/// One element of `amdhsa.kernels`. Each field is the key of the same name.
#[derive(Debug, Clone, Default)]
pub struct Kernel<'a> {
    /// The mangled name that hosts register; empty if the key is absent.
    pub name: &'a str,
    /// The symbol of the descriptor.
    pub symbol: Option<&'a str>,
    /// `normal` if absent; `init` and `fini` kernels are run by the runtime.
    pub kind: Option<&'a str>,
    /// The explicit arguments, then the hidden ones. Kernels with the same list may share it.
    pub args: Arc<[Argument<'a>]>,
    /// Bytes of arguments, hidden ones included.
    pub kernarg_segment_size: Option<u64>,
    /// The alignment of the arguments.
    pub kernarg_segment_align: Option<u64>,
    /// Static LDS bytes for each work-group.
    pub group_segment_fixed_size: Option<u64>,
    /// Scratch bytes for each work-item.
    pub private_segment_fixed_size: Option<u64>,
    /// 32 or 64.
    pub wavefront_size: Option<u64>,
    /// Scalar registers, special ones included.
    pub sgpr_count: Option<u64>,
    /// Vector registers, AGPRs included.
    pub vgpr_count: Option<u64>,
    /// Accumulation registers.
    pub agpr_count: Option<u64>,
    /// Scalar registers spilled.
    pub sgpr_spill_count: Option<u64>,
    /// Vector registers spilled.
    pub vgpr_spill_count: Option<u64>,
    /// The largest work-group that may be launched.
    pub max_flat_workgroup_size: Option<u64>,
    /// The only work-group size that may be launched.
    pub reqd_workgroup_size: Option<[u64; 3]>,
    /// Whether the stack's depth is unknown at compile time.
    pub uses_dynamic_stack: Option<bool>,
    /// Whether a work-group may span two compute units.
    pub workgroup_processor_mode: Option<bool>,
    /// The keys above that are present with a value of the wrong type.
    pub mistyped: Vec<&'a [u8]>,
    /// Every key.
    pub keys: Keys<'a>,
}

/// One element of a kernel's `.args`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Argument<'a> {
    /// Where it lies in the kernarg segment.
    pub offset: Option<u64>,
    /// The bytes that the runtime copies.
    pub size: Option<u64>,
    /// `by_value`, `global_buffer`, `hidden_block_count_x` and so on.
    pub value_kind: Option<&'a str>,
    /// Every key: `.name`, `.type_name`, `.address_space` and the rest.
    pub keys: Keys<'a>,
}

impl<'a> Metadata<'a> {
    pub(super) fn add_note(&mut self, note: &'a [u8]) -> Result<()> {
        self.notes.push(Keys(note));
        let mut lists = ArgumentLists::default();
        Cursor::new(note).map("the metadata note", |key, value| {
            match key {
                b"amdhsa.version" => self.version = self.version.max(integers(value)?),
                b"amdhsa.target" => self.target = self.target.or(value.skip()?.text()),
                b"amdhsa.kernels" => {
                    value.array("amdhsa.kernels", |item| {
                        Kernel::parse(item, &mut lists).map(|kernel| self.kernels.push(kernel))
                    })?;
                }
                _ => drop(value.skip()?),
            }
            Ok(())
        })
    }
}

impl<'a> Kernel<'a> {
    fn parse(cursor: &mut Cursor<'a>, lists: &mut ArgumentLists<'a>) -> Result<Self> {
        let mut kernel = Self { keys: Keys(cursor.rest()), ..Self::default() };
        let mut name = None;
        cursor.map("a kernel's metadata", |key, value| {
            let well_typed = match key {
                b".args" => {
                    kernel.args = lists.parse(value)?;
                    true
                }
                b".name" => set(&mut name, value.skip()?.text()),
                b".symbol" => set(&mut kernel.symbol, value.skip()?.text()),
                b".kind" => set(&mut kernel.kind, value.skip()?.text()),
                b".reqd_workgroup_size" => set(&mut kernel.reqd_workgroup_size, integers(value)?),
                b".uses_dynamic_stack" => set(&mut kernel.uses_dynamic_stack, value.skip()?.flag()),
                b".workgroup_processor_mode" => set(&mut kernel.workgroup_processor_mode, value.skip()?.flag()),
                _ => {
                    let token = value.skip()?;
                    kernel.integer_field(key).is_none_or(|field| set(field, token.unsigned()))
                }
            };
            if !well_typed {
                kernel.mistyped.push(key);
            }
            Ok(())
        })?;
        kernel.name = name.unwrap_or_default();
        Ok(kernel)
    }

    fn integer_field(&mut self, key: &[u8]) -> Option<&mut Option<u64>> {
        Some(match key {
            b".kernarg_segment_size" => &mut self.kernarg_segment_size,
            b".kernarg_segment_align" => &mut self.kernarg_segment_align,
            b".group_segment_fixed_size" => &mut self.group_segment_fixed_size,
            b".private_segment_fixed_size" => &mut self.private_segment_fixed_size,
            b".wavefront_size" => &mut self.wavefront_size,
            b".sgpr_count" => &mut self.sgpr_count,
            b".vgpr_count" => &mut self.vgpr_count,
            b".agpr_count" => &mut self.agpr_count,
            b".sgpr_spill_count" => &mut self.sgpr_spill_count,
            b".vgpr_spill_count" => &mut self.vgpr_spill_count,
            b".max_flat_workgroup_size" => &mut self.max_flat_workgroup_size,
            _ => return None,
        })
    }

    /// The arguments that the host passes, in order.
    pub fn explicit_args(&self) -> impl Iterator<Item = &Argument<'a>> {
        self.args.iter().filter(|argument| !argument.is_hidden())
    }

    /// Scalar and vector registers spilled.
    pub fn spills(&self) -> u64 {
        self.sgpr_spill_count.unwrap_or(0).saturating_add(self.vgpr_spill_count.unwrap_or(0))
    }
}

/// The argument lists met last, with their bytes. They are most of the metadata, and instances of a template repeat them.
#[derive(Default)]
struct ArgumentLists<'a> {
    recent: Vec<(&'a [u8], Arc<[Argument<'a>]>)>,
    scratch: Vec<Argument<'a>>,
}

impl<'a> ArgumentLists<'a> {
    const KEPT: usize = 16;

    fn parse(&mut self, cursor: &mut Cursor<'a>) -> Result<Arc<[Argument<'a>]>> {
        if let Some((_, list)) = self.recent.iter().rev().find(|(bytes, _)| cursor.skip_if_next(bytes)) {
            return Ok(Arc::clone(list));
        }
        let start = cursor.rest();
        self.scratch.clear();
        cursor.array(".args", |item| Argument::parse(item).map(|argument| self.scratch.push(argument)))?;
        let list = Arc::from(self.scratch.as_slice());
        if self.recent.len() == Self::KEPT {
            self.recent.remove(0);
        }
        self.recent.push((start.split_at(start.len() - cursor.rest().len()).0, Arc::clone(&list)));
        Ok(list)
    }
}

impl<'a> Argument<'a> {
    #[inline]
    fn parse(cursor: &mut Cursor<'a>) -> Result<Self> {
        let mut argument = Self { keys: Keys(cursor.rest()), ..Self::default() };
        cursor.map("an argument's metadata", |key, value| {
            let token = value.skip()?;
            match key {
                b".offset" => argument.offset = token.unsigned(),
                b".size" => argument.size = token.unsigned(),
                b".value_kind" => argument.value_kind = token.text(),
                _ => {}
            }
            Ok(())
        })?;
        Ok(argument)
    }

    /// Whether the runtime supplies this argument itself.
    #[inline]
    pub fn is_hidden(&self) -> bool {
        self.value_kind.is_some_and(|kind| kind.starts_with("hidden_"))
    }
}

fn set<T>(field: &mut Option<T>, value: Option<T>) -> bool {
    *field = value;
    field.is_some()
}

fn integers<const N: usize>(cursor: &mut Cursor<'_>) -> Result<Option<[u64; N]>> {
    let tree = cursor.tree()?;
    Ok(tree.as_array().and_then(|items| items.iter().map(Value::as_u64).collect::<Option<Vec<_>>>()?.try_into().ok()))
}
