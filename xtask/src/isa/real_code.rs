//! Compares what we read in real code objects with LLVM, and with their own metadata.

use std::{collections::BTreeMap, hash::BuildHasher, path::PathBuf, sync::Mutex};

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet, quality::FixedState};
use gfxbin::{
    artifact::{EntryCode, MachineCode, Selection},
    code_object::Kernel,
    isa::{File, KernelCode, Listing, Program},
};
use rayon::prelude::*;
use xshell::{Shell, cmd};

use super::{compare::Tally, oracle::Llvm, word::Word};

/// A processor and a wave size.
type Target = (&'static str, u64);

#[derive(Default)]
struct Seen {
    objects: HashSet<u64>,
    /// Decoding depends on nothing but the word, so each is judged once.
    words: BTreeMap<Target, HashSet<Word>>,
    instructions: u64,
    kernels: u64,
    objects_dumped: u64,
    instructions_dumped: u64,
    problems: Vec<String>,
}

pub fn compare(llvm: &Llvm, paths: &[PathBuf], largest_dump: usize) -> Result<()> {
    let seen = Mutex::new(Seen::default());
    let scan = gfxbin::input::scan(paths, |artifact| {
        artifact.map_entries(&Selection::default(), |bundle, entry, payload| {
            let digest = FixedState::default().hash_one(&payload[..]);
            let is_new = seen.lock().expect("no panic").objects.insert(digest);
            if is_new && let EntryCode::Machine(code) = EntryCode::parse(bundle, entry, payload)? {
                let name = format!("{} ({})", artifact.path, entry.label());
                if let Err(error) = read_object(llvm, &code, &name, largest_dump, &seen) {
                    seen.lock().expect("no panic").problems.push(format!("{name}: {error}"));
                }
            }
            Ok(())
        })
    });
    let seen = seen.into_inner()?;
    let judge = |(&(processor, wave_size), words): (&Target, &HashSet<Word>)| {
        let mut tally = Tally::default();
        tally.add(llvm, (processor, wave_size), &words.iter().copied().collect::<Vec<_>>(), true)?;
        Ok((format!("{processor}, wave{wave_size}, distinct words"), tally))
    };
    let tallies = seen.words.par_iter().map(judge).collect::<Result<Vec<_>>>()?;
    println!("{} distinct objects, {} kernels, {} instructions", seen.objects.len(), seen.kernels, seen.instructions);
    println!("llvm-objdump-22 was run on {} objects, {} instructions", seen.objects_dumped, seen.instructions_dumped);
    for problem in seen.problems.iter().take(40) {
        println!("{problem}");
    }
    Tally::report(&tallies)?;
    ensure!(seen.problems.is_empty(), "{} problems", seen.problems.len());
    ensure!(scan.inputs.errors.is_empty(), "{:?}", scan.inputs.errors);
    Ok(())
}

fn read_object(
    llvm: &Llvm,
    device: &MachineCode<'_>,
    name: &str,
    largest_dump: usize,
    seen: &Mutex<Seen>,
) -> Result<()> {
    let Some(processor) = device.processor().map(|processor| processor.name) else { return Ok(()) };
    let program = Program::new(&device.object, &device.symbols)?;
    let dumps = device.object.data().len() <= largest_dump && !device.object.header().relocatable;
    let mut by_wave_size: BTreeMap<u64, (HashSet<Word>, BTreeMap<u64, String>)> = BTreeMap::new();
    let (mut listed, mut problems, mut instructions) = (HashSet::default(), Vec::new(), 0);
    for kernel in &device.metadata.kernels {
        let (Ok(code), Some(descriptor)) = (program.kernel(kernel), device.descriptor(kernel)) else { continue };
        // Only compilers state both, and only their counts are exact.
        if descriptor.kernarg_size() > 0 && kernel.vgpr_spill_count.is_some() {
            problems.extend(too_many_registers(kernel, &code).map(|problem| format!("{name}: {problem}")));
        }
        let (words, texts) = by_wave_size.entry(descriptor.wavefront_size()).or_default();
        for function in
            code.functions.iter().filter(|function| !function.code.is_empty() && listed.insert(function.address))
        {
            for line in Listing::new(function).lines {
                let rest = function.code_at(line.address);
                let size = line.instruction.map_or(rest.len().min(20), |instruction| instruction.size());
                // LLVM is shown only the bytes that were listed, so it cannot tell that they begin a longer instruction.
                if line.instruction.is_some() && function.decoder.decode(rest).map(|whole| whole.size()) != Some(size) {
                    problems
                        .push(format!("{name}: the instruction at {:#x} is listed with {size} bytes", line.address));
                }
                words.insert(Word::default().with_bytes(0, &rest[..size]));
                instructions += 1;
                if dumps && let Some(instruction) = line.instruction {
                    texts.insert(line.address, instruction.to_string());
                }
            }
        }
    }
    for (wave_size, (words, texts)) in by_wave_size {
        let is_known = *KNOWN
            .lock()
            .expect("no panic")
            .entry(processor)
            .or_insert_with(|| llvm.oracle(processor, wave_size).is_some());
        if !is_known {
            continue;
        }
        if dumps {
            compare_with_objdump(device.object.data(), wave_size, &texts)?;
        }
        let mut seen = seen.lock().expect("no panic");
        seen.words.entry((processor, wave_size)).or_default().extend(words);
        seen.objects_dumped += u64::from(dumps);
        seen.instructions_dumped += texts.len() as u64;
    }
    let mut seen = seen.lock().expect("no panic");
    seen.problems.extend(problems);
    seen.instructions += instructions;
    seen.kernels += device.metadata.kernels.len() as u64;
    Ok(())
}

/// Whether LLVM knows each processor. It has dropped some that old files are built for.
static KNOWN: Mutex<BTreeMap<&str, bool>> = Mutex::new(BTreeMap::new());

fn too_many_registers(kernel: &Kernel<'_>, code: &KernelCode<'_>) -> Option<String> {
    let stated =
        [(File::Vector, kernel.vgpr_count), (File::Accumulator, kernel.agpr_count), (File::Scalar, kernel.sgpr_count)];
    stated.into_iter().find_map(|(file, stated)| {
        let found = code.highest(file);
        (u64::from(found) > stated?).then(|| format!("{file:?} {found} past {stated:?} in {}", kernel.name))
    })
}

fn compare_with_objdump(object: &[u8], wave_size: u64, ours: &BTreeMap<u64, String>) -> Result<()> {
    let (shell, feature) = (Shell::new()?, format!("--mattr=+wavefrontsize{wave_size}"));
    let dump = cmd!(shell, "llvm-objdump-22 -d {feature} -").stdin(object).ignore_stderr().read()?;
    let mut theirs = HashMap::default();
    for (text, comment) in dump.lines().filter_map(|line| line.split_once("// ")) {
        theirs.insert(u64::from_str_radix(comment.split(':').next().unwrap_or_default(), 16).ok(), text.trim());
    }
    for (address, text) in ours {
        let their_text = theirs.get(&Some(*address)).copied().unwrap_or_default();
        // It names a branch's target where there is a label.
        let is_branch = ["s_branch ", "s_cbranch_", "s_call_"].iter().any(|branch| text.starts_with(branch));
        let agrees =
            if is_branch { their_text.split(' ').next() == text.split(' ').next() } else { their_text == text };
        ensure!(agrees, "at {address:#x} llvm-objdump has {their_text:?}, and we have {text:?}");
    }
    Ok(())
}
