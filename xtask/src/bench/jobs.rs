//! What is timed, and against what.

pub struct Job {
    pub name: &'static str,
    pub ours: &'static str,
    pub peers: &'static [Peer],
}

pub struct Peer {
    pub name: &'static str,
    pub command: &'static str,
    /// The speed-up that we aim for; `None` for a floor, which only shows what the machine can do.
    pub goal: Option<f64>,
}

const fn job(name: &'static str, ours: &'static str, peers: &'static [Peer]) -> Job {
    Job { name, ours, peers }
}

const fn peer(name: &'static str, command: &'static str, goal: f64) -> Peer {
    Peer { name, command, goal: Some(goal) }
}

const fn floor(name: &'static str, command: &'static str) -> Peer {
    Peer { name, command, goal: None }
}

const fn bundler(command: &'static str, goal: f64) -> Peer {
    peer("clang-offload-bundler", command, goal)
}

const fn readelf(goal: f64) -> Peer {
    peer("llvm-readelf --notes", "llvm-readelf-22 --notes @rocsparse-objects/*", goal)
}

const fn unzip(command: &'static str) -> Peer {
    peer("unzip -tq", command, 2.0)
}

/// Ten times the input may take twelve times as long.
const fn tenth(command: &'static str) -> Peer {
    peer("a tenth", command, 0.083)
}

const LIST: Peer = bundler("clang-offload-bundler-22 -type=o -list -input @large.ccob", 20.0);
const BUNDLE: Peer = bundler("clang-offload-bundler-22 @large-inputs -output=k", 2.0);
const COMPRESS: Peer = bundler("clang-offload-bundler-22 @large-inputs -compress -output=k", 2.0);
const UNBUNDLE: Peer = bundler("clang-offload-bundler-22 -unbundle @large-outputs -input @large.hipfb", 2.0);
const INFLATE: &str = "clang-offload-bundler-22 -unbundle @large-outputs -input @large.ccob";
const COPY: Peer = floor("cp", "cp @large.hipfb k");
const HASH: Peer = peer("md5sum", "md5sum @large.hipfb", 0.9);
const SMALL_LIST: Peer =
    peer("llvm-readobj --offloading", "llvm-readobj-22 --offloading @testdata/sample/libsample.so", 8.0);
const SMALL_NOTES: Peer =
    peer("llvm-readelf --notes", "llvm-readelf-22 --notes @testdata/objects/kernels-gfx90a.hsaco", 8.0);
const SMALL_BUNDLE: Peer = bundler("clang-offload-bundler-22 @small-inputs -output=k", 8.0);
const SMALL_UNBUNDLE: Peer =
    bundler("clang-offload-bundler-22 -unbundle @small-outputs -input @testdata/bundles/plain.hipfb", 8.0);

#[rustfmt::skip]
pub const JOBS: &[Job] = &[
    job("rocSPARSE: list", "gfxbin list @rocsparse", &[
        peer("roc-obj-ls", "roc-obj-ls @rocsparse", 50.0),
        peer("llvm-readobj --offloading", "llvm-readobj-22 --offloading @rocsparse", 50.0),
    ]),
    job("rocSPARSE: kernels, JSON", "gfxbin kernels @rocsparse --format json", &[readelf(30.0)]),
    job("rocSPARSE: kernels, table", "gfxbin kernels @rocsparse", &[readelf(20.0)]),
    job("rocSPARSE: inspect one kernel", "gfxbin inspect @rocsparse --kernel ^_ZL12axpyi", &[readelf(30.0)]),
    job("rocSPARSE: disasm one kernel", "gfxbin disasm @rocsparse --kernel ^_ZL12axpyi", &[readelf(30.0)]),
    job("rocSPARSE: inspect", "gfxbin inspect @rocsparse", &[readelf(2.0)]),
    job("rocSPARSE: kernels --code", "gfxbin kernels @rocsparse --code --format json", &[readelf(2.0)]),
    job("rocSPARSE: validate", "gfxbin validate @rocsparse --notes", &[readelf(3.0)]),
    job("rocSPARSE: validate, instruction rules allowed",
        "gfxbin validate @rocsparse --allow register-overrun,unsupported-instruction,kernarg-overrun,kernarg-gap,scratch-disabled,arg-unset", &[readelf(20.0)]),
    job("21 MB: disasm", "gfxbin disasm @large-object", &[peer("llvm-objdump -d", "llvm-objdump-22 -d @large-object", 50.0)]),
    job("rocSPARSE: explain", "gfxbin explain @rocsparse --gpu gfx1100", &[peer("roc-obj-ls", "roc-obj-ls @rocsparse", 2.0)]),
    job("rocSPARSE: size", "gfxbin size @rocsparse", &[readelf(10.0)]),
    job("rocSPARSE: diff with its pruned copy", "gfxbin diff @rocsparse @rocsparse-pruned", &[readelf(10.0)]),
    job("rocSPARSE: prune", "gfxbin prune @rocsparse --keep gfx1030 -o k", &[peer("cp", "cp @rocsparse k", 1.0)]),
    job("rocSPARSE: unbundle", "gfxbin unbundle @rocsparse -o k", &[
        peer("llvm-objdump --offloading", "llvm-objdump-22 --offloading ./rocsparse", 2.0),
        peer("cp", "cp @rocsparse k", 1.0),
    ]),

    job("JAX: validate", "gfxbin validate @jax", &[peer("md5sum, inflated", "md5sum @jax-objects/*", 1.5)]),
    job("JAX: supports", "gfxbin supports @jax", &[peer("md5sum, inflated", "md5sum @jax-objects/*", 1.5)]),
    job("JAX: explain", "gfxbin explain @jax --gpu gfx942", &[peer("md5sum, inflated", "md5sum @jax-objects/*", 1.5)]),

    job("154 MB: list, compressed", "gfxbin list @large.ccob", &[LIST]),
    job("154 MB: list, compressed (bundler)", "gfxbin-bundler -type=o -list -input @large.ccob", &[LIST]),
    job("154 MB: bundle", "gfxbin bundle @large-objects -o k", &[BUNDLE, COPY]),
    job("154 MB: bundle (bundler)", "gfxbin-bundler @large-inputs -output=k", &[BUNDLE]),
    job("154 MB: unbundle", "gfxbin unbundle @large.hipfb -o k", &[UNBUNDLE, COPY]),
    job("154 MB: unbundle (bundler)", "gfxbin-bundler -unbundle @large-outputs -input @large.hipfb", &[UNBUNDLE]),
    job("154 MB: compress", "gfxbin bundle @large-objects --compress -o k", &[COMPRESS, floor("md5sum", HASH.command)]),
    job("154 MB: compress (bundler)", "gfxbin-bundler @large-inputs -compress -output=k", &[COMPRESS]),
    job("154 MB: inflate, --no-verify", "gfxbin unbundle @large.ccob --no-verify -o k", &[bundler(INFLATE, 2.0), floor("zstd -t", "zstd -tq @large.zst")]),
    job("154 MB: inflate, hash checked", "gfxbin unbundle @large.ccob -o k", &[HASH]),
    job("154 MB: inflate, hash checked (bundler)", "gfxbin-bundler -unbundle @large-outputs -input @large.ccob", &[HASH, floor("clang-offload-bundler", INFLATE)]),

    job("small: list", "gfxbin list @testdata/sample/libsample.so", &[SMALL_LIST]),
    job("small: explain", "gfxbin explain @testdata/sample/libsample.so --gpu gfx1030", &[SMALL_LIST]),
    job("small: size", "gfxbin size @testdata/sample/libsample.so", &[SMALL_LIST]),
    job("small: kernels", "gfxbin kernels @testdata/objects/kernels-gfx90a.hsaco", &[SMALL_NOTES]),
    job("small: inspect", "gfxbin inspect @testdata/objects/kernels-gfx90a.hsaco", &[SMALL_NOTES]),
    job("small: disasm", "gfxbin disasm @testdata/objects/kernels-gfx90a.hsaco", &[peer("llvm-objdump -d", "llvm-objdump-22 -d @testdata/objects/kernels-gfx90a.hsaco", 2.0)]),
    job("small: validate", "gfxbin validate @testdata/sample/libsample.so", &[SMALL_NOTES]),
    job("small: diff", "gfxbin diff @testdata/sample/libsample.so @testdata/hosts/libmixed.so", &[SMALL_NOTES]),
    job("small: bundle", "gfxbin bundle @small-objects -o k", &[SMALL_BUNDLE]),
    job("small: bundle (bundler)", "gfxbin-bundler @small-inputs -output=k", &[SMALL_BUNDLE]),
    job("small: embed", "gfxbin embed @small-objects -o k.o", &[SMALL_BUNDLE]),
    job("small: prune", "gfxbin prune @testdata/sample/libsample.so --keep gfx90a -o k", &[SMALL_BUNDLE]),
    job("small: unbundle", "gfxbin unbundle @testdata/bundles/plain.hipfb -o k", &[SMALL_UNBUNDLE]),
    job("small: unbundle (bundler)", "gfxbin-bundler -unbundle @small-outputs -input @testdata/bundles/plain.hipfb", &[SMALL_UNBUNDLE]),

    job("package: validate llama.cpp's wheel", "gfxbin validate @llama.whl", &[unzip("unzip -tq @llama.whl")]),
    job("package: validate bitsandbytes' wheel", "gfxbin validate @bitsandbytes.whl", &[unzip("unzip -tq @bitsandbytes.whl")]),
    job("package: validate its Windows wheel", "gfxbin validate @bitsandbytes-windows.whl", &[unzip("unzip -tq @bitsandbytes-windows.whl")]),
    job("package: validate aiter's wheel", "gfxbin validate @aiter.whl", &[unzip("unzip -tq @aiter.whl")]),
    job("package: prune llama.cpp's wheel", "gfxbin prune @llama.whl --keep gfx1100 -o k", &[peer("wheel unpack, wheel pack", "sh @repack @llama.whl", 3.0)]),
    job("package: prune vLLM's wheel", "gfxbin prune @vllm.whl --keep gfx1100 -o k", &[peer("wheel unpack, wheel pack", "sh @repack @vllm.whl", 3.0)]),
    job("package: validate rocBLAS's .deb", "gfxbin validate @rocblas.deb", &[floor("dpkg-deb --fsys-tarfile", "dpkg-deb --fsys-tarfile @rocblas.deb")]),
    job("package: list an RPM of llama.cpp", "gfxbin list @llama.rpm", &[peer("rpm2cpio", "rpm2cpio @llama.rpm", 1.0)]),
    job("package: list a squashfs of it", "gfxbin list @llama.sqsh", &[peer("unsquashfs -pf", "unsquashfs -pf - @llama.sqsh", 1.0)]),
    job("package: list an image of it and aiter", "gfxbin list @image", &[peer("gzip -t of its layers", "gzip -t @image-layers/*", 1.0)]),
    job("data: search 330 MB of a compiler", "gfxbin list @compiler", &[peer("grep -c", "grep -c __CLANG_OFFLOAD_BUNDLE__END @compiler", 3.0)]),

    job("20,000 links: list", "gfxbin list @20000-links", &[tenth("gfxbin list @2000-links")]),
    job("10,000 files: list", "gfxbin list @10000-files", &[tenth("gfxbin list @1000-files"), peer("llvm-readelf -h", "llvm-readelf-22 -h @10000-files/*", 2.0)]),
    job("10,000 files: kernels", "gfxbin kernels @10000-files", &[tenth("gfxbin kernels @1000-files"), peer("llvm-readelf --notes", "llvm-readelf-22 --notes @10000-files/*", 2.0)]),
    job("10,000 files: validate", "gfxbin validate @10000-files", &[tenth("gfxbin validate @1000-files")]),
    job("10,000 files: size", "gfxbin size @10000-files", &[tenth("gfxbin size @1000-files")]),
    job("10,000 files: diff", "gfxbin diff @10000-files @10000-files", &[tenth("gfxbin diff @1000-files @1000-files")]),
    job("2,000 libraries: explain, 54 GPUs", "gfxbin explain @2000-libraries @54-gpus", &[tenth("gfxbin explain @200-libraries @54-gpus")]),
    job("5,000 bundles: list", "gfxbin list @5000-bundles", &[tenth("gfxbin list @500-bundles"), peer("llvm-readobj --offloading", "llvm-readobj-22 --offloading @5000-bundles", 2.0)]),
    job("5,000 bundles: validate", "gfxbin validate @5000-bundles", &[tenth("gfxbin validate @500-bundles")]),
    job("5,000 bundles: diff", "gfxbin diff @5000-bundles @5000-compressed", &[tenth("gfxbin diff @500-bundles @500-compressed")]),
    job("5,000 bundles: unbundle", "gfxbin unbundle @5000-bundles -o k", &[tenth("gfxbin unbundle @500-bundles -o k"), floor("cp -r, as many files", "cp -r @10000-files k")]),
    job("5,000 compressed: list", "gfxbin list @5000-compressed", &[tenth("gfxbin list @500-compressed")]),
    job("5,000 compressed: validate", "gfxbin validate @5000-compressed", &[tenth("gfxbin validate @500-compressed")]),
    job("4.3 GB: list", "gfxbin list @huge.hipfb", &[bundler("clang-offload-bundler-22 -type=o -list -input @huge.hipfb", 20.0)]),
    job("4.3 GB: unbundle one target", "gfxbin unbundle @huge.hipfb --target gfx906 -o k", &[
        bundler("clang-offload-bundler-22 -type=o -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx906 -output=k -input @huge.hipfb", 2.0),
        floor("cp", "cp @huge-payload k"),
    ]),
];
