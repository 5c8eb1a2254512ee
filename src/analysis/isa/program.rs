//! The code of one code object: finds each kernel's entry point, and traces it and its callees.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::{HashMap, HashSet};

use super::{
    decode::Decoder,
    function::Function,
    kernel::KernelCode,
    known::KnownTraces,
    layout::{self, Layout},
    scalars::{Known, Launch, Scalars},
    trace::{Start, trace},
};
use crate::{
    Result,
    base::limits,
    format::code_object::{CodeObject, Descriptor, Kernel, Symbols},
    target::{Generation, Processor},
};

/// Why a kernel's instructions could not be read, as a clause.
pub type Unread = &'static str;

const NO_DECODER: Unread = "the instructions of its processor and wave size are not known";
const NO_ENTRY: Unread = "its entry point is not in the code";
const TOO_TANGLED: Unread = "its functions overlap or call each other past all reason";

/// The machine code of one code object. It may be shared between threads.
pub struct Program<'a> {
    object: &'a CodeObject<'a>,
    symbols: &'a Symbols<'a>,
    processor: Option<&'static Processor>,
    /// For wave32 and wave64.
    decoders: [OnceLock<Option<&'static Decoder>>; 2],
    layout: Layout<'a>,
    /// By address and wave size.
    callees: Mutex<HashMap<(u64, u64), Arc<Function<'a>>>>,
    /// The bytes that may still be traced.
    allowance: Mutex<u64>,
}

impl<'a> Program<'a> {
    /// Reads the section table. Nothing is decoded yet.
    pub fn new(object: &'a CodeObject<'a>, symbols: &'a Symbols<'a>) -> Result<Self> {
        let layout = Layout::new(object, symbols)?;
        let allowance = layout.code_size().min(object.data().len() as u64).saturating_add(1 << 20);
        Ok(Self {
            object,
            symbols,
            processor: object.header().processor(),
            decoders: Default::default(),
            layout,
            callees: Mutex::default(),
            allowance: Mutex::new(allowance.saturating_mul(limits::PAYLOAD_SHARING.most)),
        })
    }

    /// Where its functions and data lie.
    pub fn layout(&self) -> &Layout<'a> {
        &self.layout
    }

    fn decoder(&self, wave_size: u64) -> Option<&'static Decoder> {
        let decoder = self.decoders.get(usize::from(wave_size == 64))?;
        *decoder.get_or_init(|| Decoder::new(self.processor?.name, wave_size))
    }

    fn spend(&self, bytes: usize) -> Result<(), Unread> {
        let mut allowance = self.allowance.lock().unwrap_or_else(PoisonError::into_inner);
        *allowance = allowance.checked_sub(bytes as u64).ok_or(TOO_TANGLED)?;
        Ok(())
    }

    /// A kernel's entry point and bytes, whether or not they can be decoded.
    pub fn bytes_of(&self, kernel: &Kernel<'_>) -> Result<(u64, &'a [u8]), Unread> {
        let descriptor = self.object.descriptor(self.symbols, kernel).ok_or(NO_ENTRY)?;
        self.locate(kernel, &descriptor).ok_or(NO_ENTRY)
    }

    fn locate(&self, kernel: &Kernel<'_>, descriptor: &Descriptor) -> Option<(u64, &'a [u8])> {
        let symbol = self.symbols.entry_point(kernel);
        let symbol_address = symbol.and_then(|symbol| layout::address_of(self.object, symbol));
        let address = if self.layout.relocatable { symbol_address? } else { descriptor.entry_address() };
        let size = symbol.filter(|_| symbol_address == Some(address)).map(|symbol| symbol.size);
        // Assembly may state no size. But a compiled kernel with no instructions shares its address with the next.
        let is_empty = size == Some(0) && self.layout.function_at(address).is_some_and(|other| other.size > 0);
        match self.layout.code(address, size.unwrap_or(0)) {
            _ if !address.is_multiple_of(4) => None,
            Some(code) if !is_empty => Some((address, code)),
            // Or it lies at the very end of the code, where another section may start.
            _ => (size == Some(0)).then_some((address, &[])),
        }
    }

    /// A kernel's bytes as data, for one that [`Self::kernel`] cannot read.
    pub fn as_data(&self, kernel: &Kernel<'_>) -> Option<Function<'a>> {
        let (address, code) = self.bytes_of(kernel).ok()?;
        self.spend(code.len()).ok()?;
        Some(Function::new(address, code, Decoder::empty()))
    }

    /// Traces a kernel and everything that it calls.
    pub fn kernel(&self, kernel: &Kernel<'_>) -> Result<KernelCode<'a>, Unread> {
        self.kernel_among(kernel, None)
    }

    /// The same, in less time if `known` has met a kernel with the same bytes.
    pub(crate) fn kernel_among(
        &self,
        kernel: &Kernel<'_>,
        known: Option<&KnownTraces>,
    ) -> Result<KernelCode<'a>, Unread> {
        let descriptor = self.object.descriptor(self.symbols, kernel).ok_or(NO_ENTRY)?;
        let wave_size = descriptor.wavefront_size();
        let decoder = self.decoder(wave_size).ok_or(NO_DECODER)?;
        let (address, code) = self.locate(kernel, &descriptor).ok_or(NO_ENTRY)?;
        self.spend(code.len())?;
        let launch = Launch::of(&descriptor);
        let trace =
            || trace(&self.layout, decoder, Start { address, code, scalars: launch.scalars(), is_kernel: true });
        let entry = Arc::new(match known {
            Some(known) => known.get((address, code), decoder, launch, trace),
            None => trace(),
        });

        let mut code = KernelCode { unfollowed: entry.unfollowed, functions: vec![entry] };
        let (mut seen, mut next) = (HashSet::default(), 0);
        while let Some(caller) = code.functions.get(next).cloned() {
            next += 1;
            self.spend(caller.calls.len() + caller.relative.len() + caller.unknown.len())?;
            for call in caller.calls.iter().filter(|call| call.to != address && seen.insert(call.to)) {
                match self.function(call.to, wave_size)? {
                    Some(callee) => {
                        code.unfollowed += callee.unfollowed;
                        code.functions.push(callee);
                    }
                    None => code.unfollowed += 1,
                }
            }
        }
        Ok(code)
    }

    /// Traces the device function at `address`, once however many call it. `None` if there is no code there.
    pub fn function(&self, address: u64, wave_size: u64) -> Result<Option<Arc<Function<'a>>>, Unread> {
        let decoder = self.decoder(wave_size).ok_or(NO_DECODER)?;
        let callees = || self.callees.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = callees().get(&(address, wave_size)) {
            return Ok(Some(known.clone()));
        }
        let symbol = self.layout.function_at(address);
        let code = self.layout.code(address, symbol.map_or(0, |symbol| symbol.size));
        let Some(code) = code.filter(|code| !code.is_empty() && address.is_multiple_of(4)) else { return Ok(None) };
        self.spend(code.len())?;
        let mut scalars = Scalars::UNKNOWN;
        // The calling convention passes the scratch descriptor in s[0:3].
        let generation = self.processor.and_then(|processor| processor.generation);
        if symbol.is_some() && !generation.is_some_and(Generation::has_architected_scratch) {
            scalars.set(2, Known::ScratchBuffer);
        }
        let function = trace(&self.layout, decoder, Start { address, code, scalars, is_kernel: false });
        Ok(Some(callees().entry((address, wave_size)).or_insert(Arc::new(function)).clone()))
    }
}
