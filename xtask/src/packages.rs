//! Packages and images made by the real tools: each must yield exactly the code objects that went into it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::{
    project::{self, testdata},
    tool,
};

const APPTAINER: &str = "apptainer=1.4.5";
const IREE: &str = "iree-base-compiler==3.14.0";

const SPEC: &str = "\
Name: k\nVersion: 1\nRelease: 1\nSummary: k\nLicense: MIT\nAutoReqProv: no\n%description\nk
%install\ncp -a %{tree}/opt %{buildroot}\n%files\n/opt\n";
const MLIR: &str = "\
func.func @abs(%a: tensor<64xf32>) -> tensor<64xf32> {
  %r = math.absf %a : tensor<64xf32>
  return %r : tensor<64xf32>
}";

/// A package, and the shell's line that makes it from the directory `tree`.
const PACKAGES: &[(&str, &str)] = &[
    ("v7.tar", "tar --format=v7 -cf $0 -C tree opt"),
    ("x.tar.bz2", "tar -cjf $0 -C tree opt"),
    ("sparse-gnu.tar", "tar --sparse -cf $0 -C tree opt"),
    ("sparse-0.0.tar", "tar --format=pax --sparse-version=0.0 -cf $0 -C tree opt"),
    ("sparse-0.1.tar", "tar --format=pax --sparse-version=0.1 -cf $0 -C tree opt"),
    ("sparse-1.0.tgz", "tar --format=pax --sparse-version=1.0 -czf $0 -C tree opt"),
    ("newc.cpio", "cd tree && find opt | cpio --quiet -o -H newc > ../$0"),
    ("crc.cpio.gz", "cd tree && find opt | cpio --quiet -o -H crc | gzip > ../$0"),
    ("odc.cpio", "cd tree && find opt ! -name 'same*' | cpio --quiet -o -H odc > ../$0"),
    ("bin.cpio", "cd tree && find opt ! -name 'same*' | cpio --quiet -o -H bin > ../$0"),
    ("gzip.sqsh", "mksquashfs tree $0 -quiet -no-progress"),
    ("xz.sqsh", "mksquashfs tree $0 -quiet -no-progress -comp xz -Xbcj x86 -b 4096"),
    ("zstd.sqsh", "mksquashfs tree $0 -quiet -no-progress -comp zstd -always-use-fragments"),
    ("lz4.sqsh", "mksquashfs tree $0 -quiet -no-progress -comp lz4 -no-fragments"),
    ("lzo.sqsh", "mksquashfs tree $0 -quiet -no-progress -comp lzo -Xcompression-level 3"),
    ("lzma.sqsh", "mksquashfs tree $0 -quiet -no-progress -comp lzma"),
    ("plain.sqsh", "mksquashfs tree $0 -quiet -no-progress -noI -noD -noF"),
    ("x.AppImage", "cat /bin/true zstd.sqsh > $0; printf 'AI\\2' | dd of=$0 bs=1 seek=8 conv=notrunc status=none"),
    (
        "x.sif",
        "$APPTAINER sif new $0 && $APPTAINER sif add $0 k.spec --datatype 1 && $APPTAINER sif add $0 gzip.sqsh --datatype 4 --parttype 2 --partfs 1 --partarch 2",
    ),
];
const RPM_PAYLOADS: [&str; 5] = ["w6.gzdio", "w2.xzdio", "w3.zstdio", "w9.bzdio", "w0.ufdio"];

/// The targets of each file, by its path inside the input. A hard link is read under either of its names.
type Contents = BTreeMap<String, Vec<String>>;

struct Trial {
    shell: Shell,
    gfxbin: PathBuf,
}

pub fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let trial = Trial { shell: project::shell_in(scratch.path())?, gfxbin: project::program("gfxbin")? };
    trial.shell.set_var("APPTAINER", apptainer()?);
    trial.write_tree()?;
    trial.packages()?;
    trial.images()?;
    trial.iree_modules()
}

pub fn apptainer() -> Result<PathBuf> {
    // Writing a SIF needs none of what running one does.
    Ok(tool::from_conda("apptainer", APPTAINER, &["--no-deps"])?.join("bin/apptainer"))
}

/// The directory of IREE's compiler and its library.
pub fn iree() -> Result<PathBuf> {
    let prefix = project::root().join("target/iree");
    if !prefix.exists() {
        let shell = Shell::new()?;
        cmd!(shell, "python3 -m pip install --quiet --no-deps --target {prefix} {IREE}").run()?;
    }
    Ok(prefix.join("iree/compiler/_mlir_libs"))
}

/// Builds the RPM `output` of the directory `opt` in `tree`.
pub fn build_rpm(shell: &Shell, tree: &Path, payload: &str, output: &str) -> Result<()> {
    let here = shell.current_dir();
    shell.write_file("k.spec", SPEC)?;
    let settings = [
        format!("tree {}", here.join(tree).display()),
        format!("_topdir {}/rpm", here.display()),
        format!("_rpmdir {}", here.display()),
        format!("_rpmfilename {output}"),
        format!("_binary_payload {payload}"),
        "__os_install_post %{nil}".into(),
        "_build_id_links none".into(),
        "debug_package %{nil}".into(),
    ];
    let settings = settings.map(|setting| format!("--define={setting}"));
    Ok(cmd!(shell, "rpmbuild --quiet -bb {settings...} k.spec").quiet().run()?)
}

impl Trial {
    fn run(&self, line: &str, argument: &str) -> Result<()> {
        Ok(cmd!(self.shell, "sh -ec {line} {argument}").quiet().ignore_stdout().run()?)
    }

    fn contents(&self, input: &str) -> Result<Contents> {
        let gfxbin = &self.gfxbin;
        let listing = tool::json(cmd!(self.shell, "{gfxbin} list {input}"))?;
        ensure!(listing["not_read"] == Value::Array(Vec::new()), "{input}: {}", listing["not_read"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut contents = Contents::new();
        for file in listing["files"].as_array().context("no files")? {
            let path = text(&file["path"])[input.len()..].trim_start_matches(['!', '/']).replace("same-", "");
            let targets = file["targets"].as_array().context("no targets")?;
            let targets = targets.iter().map(|it| format!("{} x{}", text(&it["target"]), it["bundles"])).collect();
            ensure!(contents.insert(path, targets).is_none(), "{input}: a file is listed twice");
        }
        Ok(contents)
    }

    fn expect(&self, input: &str, expected: &Contents) -> Result<()> {
        let found = self.contents(input)?;
        ensure!(found == *expected && !found.is_empty(), "{input} holds {found:?}, not {expected:?}");
        Ok(())
    }

    /// Files that are small, of many blocks, sparse, linked and split, among many that hold no code.
    fn write_tree(&self) -> Result<()> {
        let shell = &self.shell;
        let (tree, kpack) = (shell.create_dir("tree/opt")?, testdata("kpack"));
        cmd!(shell, "cp -r {kpack}/lib {kpack}/.kpack {tree}").quiet().run()?;
        shell.copy_file(testdata("objects/kernels-gfx90a.hsaco"), tree.join("k.hsaco"))?;
        let (library, object) = (fs::read(testdata("sample/libsample.so"))?, fs::read(tree.join("k.hsaco"))?);
        let mut random = fastrand::Rng::with_seed(1);
        let noise: Vec<u8> = (0..700_001).map(|_| random.u8(..)).collect();
        shell.write_file("large", [library, noise, vec![0; 1 << 20], object].concat())?;
        for number in 0..600 {
            shell.write_file(tree.join(format!("text/{number}")), "text".repeat(number))?;
        }
        self.run(
            "cp --sparse=always large tree/opt/lib/liblarge.so; cd tree/opt; ln k.hsaco same-k.hsaco; ln -s lib lib64",
            "sh",
        )?;
        shell.write_file("k.spec", SPEC)?;
        Ok(())
    }

    fn packages(&self) -> Result<()> {
        let expected = self.contents("tree")?;
        ensure!(expected.len() == 3, "the tree holds {expected:?}");
        for (name, line) in PACKAGES {
            self.run(line, name)?;
            self.expect(name, &expected)?;
        }
        for payload in RPM_PAYLOADS {
            build_rpm(&self.shell, "tree".as_ref(), payload, "k.rpm")?;
            self.expect("k.rpm", &expected).context(payload)?;
        }
        println!("{} packages yield what the tree that they were made of does", PACKAGES.len() + RPM_PAYLOADS.len());
        Ok(())
    }

    /// The reference is the file system that `umoci` unpacks.
    fn images(&self) -> Result<()> {
        self.shell.copy_file(testdata("objects/kernels-gfx1100.hsaco"), "new.hsaco")?;
        let script = "
            umoci init --layout oci; umoci new --image oci:k; umoci unpack --rootless --image oci:k work
            layer() { umoci repack --refresh-bundle --image oci:k work; }
            cp -a tree/opt work/rootfs; mkdir work/rootfs/old work/rootfs/hidden
            cp new.hsaco work/rootfs/old; cp new.hsaco work/rootfs/hidden; layer
            rm -r work/rootfs/old work/rootfs/opt/.kpack/*942*; cp new.hsaco work/rootfs/opt/lib/liblarge.so; layer
            umoci insert --rootless --opaque --image oci:k tree/opt/text /hidden
            umoci unpack --rootless --image oci:k final
            tar -cf oci.tar -C oci .
            skopeo copy --insecure-policy oci:oci:k docker-archive:docker.tar:k:1; gzip -k docker.tar
            skopeo copy --insecure-policy --dest-compress-format zstd --dest-compress docker-archive:docker.tar oci-archive:zstd.tar";
        self.run(script, "sh")?;
        let expected = self.contents("final/rootfs")?;
        ensure!(expected != self.contents("tree")?, "the later layers changed nothing");
        let images = ["oci", "oci.tar", "docker.tar", "docker.tar.gz", "zstd.tar"];
        for image in images {
            self.expect(image, &expected)?;
        }
        println!("{} forms of an image yield what umoci unpacks", images.len());
        Ok(())
    }

    fn iree_modules(&self) -> Result<()> {
        let compiler = iree()?.join("iree-compile");
        self.shell.write_file("k.mlir", MLIR)?;
        for is_zip in ["true", "false"] {
            cmd!(self.shell, "{compiler} k.mlir --iree-hal-target-device=hip --iree-rocm-target=gfx942 --iree-vm-emit-polyglot-zip={is_zip} -o k.vmfb").quiet().run()?;
            self.expect("k.vmfb", &[(String::new(), vec!["gfx942 x1".to_owned()])].into())?;
        }
        println!("both forms of an IREE module yield their code object");
        Ok(())
    }
}
