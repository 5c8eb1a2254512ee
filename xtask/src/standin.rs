//! Loads the corpus libraries under a stand-in HIP runtime, and compares what they register with what gfxbin reads.

use anyhow::{Context, Result, ensure};
use gfxbin::launch::HostCode;
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, elf,
    read::elf::{Dyn, ElfFile64},
};
use xshell::{Shell, cmd};

use crate::{
    corpus::{BITSANDBYTES, LLAMA, Package, ROCBLAS, ROCRAND, ROCRAND_ARM, ROCSPARSE},
    project,
};

const LIBRARIES: &[(Package, &str)] = &[
    (ROCRAND, "librocrand.so.1.1"),
    (ROCRAND_ARM, "librocrand.so.1.1"),
    (ROCSPARSE, "librocsparse.so.0.1"),
    (ROCBLAS, "librocblas.so.0.1"),
    (LLAMA, "libggml-hip-1f7b8bcc.so"),
    (BITSANDBYTES, "libbitsandbytes_rocm64.so"),
    (BITSANDBYTES, "libbitsandbytes_rocm72.so"),
    (BITSANDBYTES, "libbitsandbytes_rocm715.so"),
];
/// Where Debian's cross packages put the AArch64 C and C++ libraries.
const AARCH64_ROOT: &str = "/usr/aarch64-linux-gnu";

pub fn compare() -> Result<()> {
    let shell = Shell::new()?;
    let scratch = shell.create_temp_dir()?;
    shell.change_dir(scratch.path());
    for (package, name) in LIBRARIES {
        let data = std::fs::read(package.file(name)?)?;
        let read = read_statically(&data)?;
        let (architecture, recorded) = load(&shell, data).with_context(|| format!("loading {name}"))?;
        ensure!(!read.is_empty() && read == recorded, "{name} registers other things than gfxbin reads");
        println!("{name} ({architecture:?}): {} registrations, all equal", read.len());
    }
    Ok(())
}

/// The lines that the stand-in should print for kernels and variables.
fn read_statically(data: &[u8]) -> Result<Vec<String>> {
    let code = HostCode::parse(data)?.context("there are no wrappers")?;
    let mut lines = Vec::new();
    for (index, registered) in code.registrations().iter().enumerate() {
        let registered = registered.as_ref().filter(|it| it.complete).context("a constructor was not followed")?;
        lines.extend(registered.kernels.iter().map(|kernel| format!("kernel {index} {}", kernel.name)));
        for variable in &registered.variables {
            if let Some(size) = variable.size {
                lines.push(format!("variable {index} {} {size}", variable.name));
            }
        }
    }
    Ok(lines)
}

fn load(shell: &Shell, mut data: Vec<u8>) -> Result<(Architecture, Vec<String>)> {
    let file = ElfFile64::<LittleEndian>::parse(&*data)?;
    let architecture = file.architecture();
    // The loader takes the first definition, so these serve only what no real library has.
    let mut missing = String::new();
    for symbol in file.dynamic_symbols() {
        let name = symbol.name()?;
        if symbol.is_undefined() && !symbol.is_weak() && !name.is_empty() {
            missing += &format!("long {name}(void) {{ return 0; }}\n");
        }
    }
    shell.write_file("missing.c", missing)?;
    for offset in requirements(&file)? {
        data[offset..offset + 8].copy_from_slice(&elf::DT_DEBUG.0.to_le_bytes());
    }
    shell.write_file("library.so", data)?;

    let is_arm = architecture == Architecture::Aarch64;
    let target = if is_arm { "--target=aarch64-linux-gnu" } else { "--target=x86_64-linux-gnu" };
    let source = project::testdata("src/standin.c");
    cmd!(shell, "clang-22 {target} -fuse-ld=lld -w -fno-builtin -shared -fPIC -nostdlib missing.c -o libmissing.so")
        .quiet()
        .run()?;
    let libraries = "-l:libstdc++.so.6 -lm -lgcc_s -lc ./libmissing.so".split(' ');
    cmd!(
        shell,
        "clang-22 {target} -fuse-ld=lld -DSTANDIN_MAIN -rdynamic {source} -Wl,--no-as-needed {libraries...} -o standin"
    )
    .quiet()
    .run()?;
    let standin = shell.current_dir().join("standin");
    let run = if is_arm { cmd!(shell, "qemu-aarch64 -L {AARCH64_ROOT} {standin}") } else { cmd!(shell, "{standin}") };
    let printed = run.arg("./library.so").quiet().read()?;
    Ok((architecture, printed.lines().filter(|line| !line.starts_with("wrapper")).map(str::to_owned).collect()))
}

/// The file offsets of the dynamic entries that ask for ROCm, or for a newer system than this one.
fn requirements(file: &ElfFile64<LittleEndian>) -> Result<Vec<usize>> {
    let section = file.section_by_name(".dynamic").context("there is no dynamic section")?;
    let (start, _) = section.file_range().context("the dynamic section is empty")?;
    let entries: &[elf::Dyn64<LittleEndian>] =
        object::slice_from_all_bytes(section.data()?).ok().context("bad dynamic section")?;
    let asks = [elf::DT_NEEDED, elf::DT_VERSYM, elf::DT_VERNEED, elf::DT_VERDEF];
    let chosen = entries.iter().enumerate().filter(|(_, entry)| asks.contains(&entry.d_tag(LittleEndian)));
    Ok(chosen.map(|(index, entry)| start as usize + index * size_of_val(entry)).collect())
}
