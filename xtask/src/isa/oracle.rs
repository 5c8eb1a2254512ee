//! LLVM's disassembler and encoder, in this process.

#![expect(unsafe_code, reason = "calls oracle.cpp")]

use std::{
    ffi::{CString, c_char, c_void},
    path::Path,
};

use anyhow::Result;
use libloading::Library;
use xshell::{Shell, cmd};

use super::{answer::Answer, word::Word};

const MAX_TEXT: usize = 1024;

#[repr(C)]
struct Reply {
    opcode: u32,
    size: u32,
    operands: u32,
    text_size: u32,
    values: [i64; 32],
    text: [u8; MAX_TEXT],
}

type Handle = *mut c_void;

/// The functions of oracle.cpp.
pub struct Llvm {
    open: unsafe extern "C" fn(*const c_char, *const c_char) -> Handle,
    close: unsafe extern "C" fn(Handle),
    opcodes: unsafe extern "C" fn(Handle) -> u32,
    features: unsafe extern "C" fn(Handle, *mut u8) -> u32,
    encode: unsafe extern "C" fn(Handle, u32, i64, i64, *mut u8) -> bool,
    decode: unsafe extern "C" fn(Handle, *const u8, bool, *mut Reply) -> bool,
    operand: unsafe extern "C" fn(Handle, u32, u32) -> u32,
    effects: unsafe extern "C" fn(Handle, u32, *mut u8) -> u32,
}

impl Llvm {
    /// Builds oracle.cpp in `folder`, unless that was done for the same source, and loads it for good.
    pub fn load(folder: &Path) -> Result<Self> {
        let shell = Shell::new()?;
        let (source, library) = (folder.join("oracle.cpp"), folder.join("oracle.so"));
        let text = include_str!("oracle.cpp");
        if !library.exists() || shell.read_file(&source).ok().as_deref() != Some(text) {
            shell.remove_path(&library)?;
            shell.write_file(&source, text)?;
            let flags = cmd!(shell, "llvm-config-22 --cxxflags --ldflags --libs").read()?;
            let flags = flags.split_whitespace();
            cmd!(shell, "clang++-22 -O1 -shared -fPIC {source} {flags...} -o {library}").quiet().run()?;
        }
        // SAFETY: the library is ours, the types are those of its functions, and it is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(&library)?));
            library.get::<unsafe extern "C" fn()>("oracle_start")?();
            Ok(Self {
                open: *library.get("oracle_open")?,
                close: *library.get("oracle_close")?,
                opcodes: *library.get("oracle_opcodes")?,
                features: *library.get("oracle_features")?,
                encode: *library.get("oracle_encode")?,
                decode: *library.get("oracle_decode")?,
                operand: *library.get("oracle_operand")?,
                effects: *library.get("oracle_effects")?,
            })
        }
    }

    /// `None` if LLVM does not know the processor.
    pub fn oracle(&self, processor: &str, wave_size: u64) -> Option<Oracle<'_>> {
        self.open(processor, &format!("+wavefrontsize{wave_size}"))
    }

    /// For a processor whose 16-bit register halves LLVM reads only on request. Newer compilers use them.
    pub fn oracle_with_halves(&self, processor: &str, wave_size: u64) -> Option<Oracle<'_>> {
        let usual = self.oracle(processor, wave_size)?.features();
        let with = |feature: &str| self.open(processor, &format!("+wavefrontsize{wave_size},{feature}"));
        let has_halves = with("+true16")?.features() == usual;
        with("+real-true16").filter(|oracle| has_halves && oracle.features() != usual)
    }

    fn open(&self, processor: &str, features: &str) -> Option<Oracle<'_>> {
        let name = CString::new(processor).ok()?;
        let features = CString::new(features).ok()?;
        // SAFETY: both strings outlive the call.
        let handle = unsafe { (self.open)(name.as_ptr(), features.as_ptr()) };
        if handle.is_null() { None } else { Some(Oracle { llvm: self, handle }) }
    }
}

/// What LLVM knows of one operand of an opcode.
pub struct OperandFacts {
    pub read: bool,
    pub written: bool,
    /// Equal for operands that accept the same values.
    pub kind: u32,
}

/// LLVM, set up for one processor and wave size.
///
/// Every call is safe because the handle lives as long as this, and the buffers have the sizes that oracle.cpp states.
pub struct Oracle<'a> {
    llvm: &'a Llvm,
    handle: Handle,
}

fn text_from(fill: impl FnOnce(*mut u8) -> u32) -> String {
    let mut text = [0; MAX_TEXT];
    let size = fill(text.as_mut_ptr());
    String::from_utf8_lossy(&text[..size as usize]).into_owned()
}

impl Oracle<'_> {
    pub fn opcodes(&self) -> u32 {
        unsafe { (self.llvm.opcodes)(self.handle) }
    }

    pub fn features(&self) -> String {
        text_from(|out| unsafe { (self.llvm.features)(self.handle, out) })
    }

    pub fn effects(&self, opcode: u32) -> String {
        text_from(|out| unsafe { (self.llvm.effects)(self.handle, opcode, out) })
    }

    pub fn operand(&self, opcode: u32, index: u32) -> OperandFacts {
        let facts = unsafe { (self.llvm.operand)(self.handle, opcode, index) };
        OperandFacts { read: facts & 1 != 0, written: facts & 2 != 0, kind: facts >> 2 }
    }

    /// `opcode` with register 0 everywhere, `last` as its last immediate and `fill` as the others.
    pub fn encode(&self, opcode: u32, fill: i64, last: i64) -> Option<Word> {
        let mut word = Word::default();
        unsafe { (self.llvm.encode)(self.handle, opcode, fill, last, word.0.as_mut_ptr()) }.then_some(word)
    }

    pub fn decode(&self, word: Word) -> Option<Answer> {
        self.ask(word, false)
    }

    /// Decodes, and lets the instruction change how later ones are printed.
    pub fn execute(&self, word: Word) -> Option<Answer> {
        self.ask(word, true)
    }

    fn ask(&self, word: Word, execute: bool) -> Option<Answer> {
        let mut reply = Reply { opcode: 0, size: 0, operands: 0, text_size: 0, values: [0; 32], text: [0; MAX_TEXT] };
        if !unsafe { (self.llvm.decode)(self.handle, word.0.as_ptr(), execute, &raw mut reply) } {
            return None;
        }
        let text = str::from_utf8(&reply.text[..reply.text_size as usize]).ok()?;
        Some(Answer::new(reply.opcode, reply.size as usize, text, reply.values[..reply.operands as usize].to_vec()))
    }
}

impl Drop for Oracle<'_> {
    fn drop(&mut self) {
        unsafe { (self.llvm.close)(self.handle) }
    }
}
