//! The rule table: the one place where a rule's name, severity and explanation are written.

use schemars::JsonSchema;
use serde::Serialize;

use super::rule::{Description, Severity, rules};

rules! {
    // Host against device.

    KernelMismatch "kernel-mismatch" Error
    when: "A target lacks a registered kernel, and holds an unregistered near twin with a real body: another template argument, parameter type or lambda number."
    symptom: "The first launch aborts the process with \"Cannot find Symbol with name\"."
    fix: "Make the kernel's name the same in the host and device passes: keep architecture macros and __HIP_DEVICE_COMPILE__ out of its template arguments and parameter types, and out of code that declares a lambda before it."

    KernelMissing "kernel-missing" Warning
    when: "A target lacks a registered kernel, and has no near twin of it."
    symptom: "Launching it on such a GPU aborts the process with \"Cannot find Symbol with name\"."
    fix: "Nothing, if the host never launches it on those GPUs. Otherwise define it for every target, and put the #if inside its body."

    KernelLaunched "launched-kernel-missing" Error
    when: "A target lacks a registered kernel, and the log that was given to explain shows that it is launched there."
    symptom: "The launch aborts the process with \"Cannot find Symbol with name\"."
    fix: "Turn off the feature that launches this kernel, or use a build that defines it for the GPU."

    ArgCount "arg-count" Error
    when: "The launch stub passes another number of arguments than a target's metadata lists, or two targets disagree."
    symptom: "The runtime reads past the host's list of arguments or drops some: wrong results or a crash, with no error."
    fix: "Give the kernel the same parameters in the host and device passes, and rebuild both together."

    ArgSize "arg-size" Error
    when: "An argument has another size on the host than in a target's metadata, or two targets disagree."
    symptom: "The runtime copies the device's size and checks nothing: wrong results or a GPU fault."
    fix: "Give the type one size in every pass: no long double, and no member or typedef that depends on __HIP_DEVICE_COMPILE__, the architecture or the wave size."

    ArgUnset "arg-unset" Warning
    when: "A kernel computes with the last bytes of an argument, and no launch that was found stores them."
    symptom: "The kernel gets whatever was on the host's stack. That is harmless only if it then ignores the value."
    fix: "Initialize the whole argument, and check that its type has one size in the host and device passes."

    ArgLayout "arg-layout" Error
    when: "An argument has one size on both sides, but debug information shows a member at another offset or of another type, or a launch function from `gfxbin embed` has another argument in its place."
    symptom: "The kernel reads other bytes than the host wrote: wrong results, with no error."
    fix: "Declare the type in the same way in the host and device passes."

    VariableMissing "variable-missing" Warning
    when: "A target lacks a registered device variable."
    symptom: "Using it from the host on such a GPU aborts the process with \"Cannot create GlobalVar Obj\"."
    fix: "Nothing, if the host never uses it on those GPUs. Otherwise define it for every target."

    VariableSize "variable-size" Error
    when: "A registered device variable has another size on the host than on a target."
    symptom: "Copies to and from it fail with hipErrorInvalidValue, or move only part of it."
    fix: "Give the variable one type and length in the host and device passes."

    BadWrapper "bad-wrapper" Error
    when: "A record that hands a bundle to the runtime has a wrong magic or version, or points at no bundle."
    symptom: "Every kernel of that source file fails to launch: \"device kernel image is invalid\", or a crash."
    fix: "Look for a step after linking that removes or moves .hip_fatbin, such as objcopy or strip."

    BundleUnmapped "bundle-unmapped" Error
    when: "A bundle is in the file, but the program headers do not map all of it at the address that the runtime is given."
    symptom: "The runtime reads other bytes than the bundle: \"device kernel image is invalid\", or a crash."
    fix: "Look for a step that rewrites the program headers, such as patchelf or auditwheel, and update or drop it."

    EmptyBundle "empty-bundle" Error
    when: "The host registers kernels against a bundle that has no device entry."
    symptom: "Those kernels fail on every GPU, as if there were no code for it."
    fix: "Compile that source file with --offload-arch, and look for a later step that drops its entries."

    HostNotLoadable "host-not-loadable" Error
    when: "ld.so would refuse a linked file: its program headers are wrong, or the symbol of its bundle is undefined."
    symptom: "Loading the file fails, or crashes the process."
    fix: "Look for a step after linking that rewrites the file, such as patchelf, strip or objcopy, and update or drop it."

    BundleInterposed "bundle-interposed" Error
    when: "Two modules of one program export the symbol of their bundle, __hip_fatbin."
    symptom: "The later one is given the bundle of the earlier, and its first launch aborts with \"Cannot find Symbol with name\"."
    fix: "Hide __hip_fatbin with a version script, or link with -Wl,-Bsymbolic."

    // Containers.

    NotWhatItIsNamed "misnamed-file" Warning
    when: "A file is named as a library, code object or package, and is empty, a git-LFS pointer, a web page or the like."
    symptom: "Whatever loads the file fails, and the device code that it should hold was not checked."
    fix: "Fetch or build the file again; for a pointer, run git lfs pull."

    HashMismatch "hash-mismatch" Error
    when: "A compressed bundle does not match the hash in its header."
    symptom: "The runtime does not check the hash, so damaged code loads and may compute wrong results."
    fix: "Rebuild or download the file again, and look for a packaging step that edits it."

    TargetMislabelled "target-mislabelled" Error
    when: "An entry's ID, its ELF flags and its amdhsa.target do not name the same target."
    symptom: "The runtime picks the entry by its ID and then refuses to load it: \"no kernel image is available for execution on the device\"."
    fix: "Bundle the code object under the target that it was compiled for."

    MisleadingName "misleading-name" Warning
    when: "A file of bitcode has one processor in its name and is built for another."
    symptom: "A build that picks the file by its name fails to link, or drops the functions that need other instructions."
    fix: "Compile the file for the processor that it is named for, or rename it."

    BadEntry "bad-entry" Error
    when: "An AMD entry of a bundle is empty, overlaps another, or holds something that is not device code."
    symptom: "The runtime picks the entry and fails to load it: \"device kernel image is invalid\"."
    fix: "Check the step that produced the entry's input file, and bundle again."

    // Code objects.

    BadMetadata "bad-metadata" Error
    when: "A required metadata key is absent, has the wrong type, or has a value that cannot be."
    symptom: "The runtime refuses the whole code object, or launches the kernel with a default in place of the value."
    fix: "Correct the key in the .amdgpu_metadata block, or in the compiler that writes it."

    KernargLayout "kernarg-layout" Error
    when: "Two arguments overlap, or one passes the end of the kernarg segment."
    symptom: "The runtime copies one argument over another, or drops the last ones, and reports nothing."
    fix: "Correct the arguments' .offset and .size, or .kernarg_segment_size."

    DuplicateKernel "duplicate-kernel" Error
    when: "The metadata lists two kernels of the same name."
    symptom: "Launches by that name get only one of them, perhaps with the other's argument layout."
    fix: "Rename one kernel, or link its object only once."

    DescriptorMissing "descriptor-missing" Error
    when: "A kernel's .symbol names no global 64-byte descriptor."
    symptom: "The runtime refuses the whole code object."
    fix: "Make .symbol the kernel's name plus .kd, give the kernel an .amdhsa_kernel block, and keep it global."

    BadEntryPoint "bad-entry-point" Error
    when: "A descriptor's entry point is outside the code, or is not a multiple of 256."
    symptom: "The GPU starts at the wrong instruction: a memory fault or an illegal instruction."
    fix: "Put .p2align 8 before the kernel's label, in .text."

    DescriptorMismatch "descriptor-mismatch" Error
    when: "A kernel's descriptor and its metadata contradict each other in a way that matters."
    symptom: "The hardware follows the descriptor and the runtime follows the metadata, so the kernel computes wrong results or faults."
    fix: "Make the .amdhsa_kernel directives and the .amdgpu_metadata block agree."

    SgprCount "sgpr-count" Warning
    when: "Hand-written metadata counts more SGPRs than the descriptor grants."
    symptom: "None if the count is only generous. If the code does use those registers, it computes wrong results."
    fix: "Set .amdhsa_next_free_sgpr and .sgpr_count from the highest SGPR that the code uses."

    ImpreciseMetadata "imprecise-metadata" Warning
    when: "A value on which HIP does not act is absent or wrong: a register count, the wave size key, or the kernarg size in the descriptor."
    symptom: "None under HIP. Tools and occupancy queries report wrong figures, and other runtimes may refuse the kernel."
    fix: "Correct the .amdgpu_metadata block or the .amdhsa_kernel directives."

    BlockTooLarge "block-too-large" Warning
    when: "A kernel uses more registers than a block of the largest size that it allows can have."
    symptom: "Launches with a larger block than fits fail with HSA_STATUS_ERROR_INVALID_ISA or \"out of resources\"."
    fix: "Lower __launch_bounds__ or .max_flat_workgroup_size to the size that fits, or use fewer registers."

    ResourceLimit "resource-limit" Error
    when: "A kernel needs more LDS, registers or work-items than its processor has."
    symptom: "Every launch of the kernel fails."
    fix: "Use less of that resource on this processor, or leave the kernel out of this target."

    UnsupportedFeature "unsupported-feature" Error
    when: "A code object or kernel uses a feature that its processor lacks."
    symptom: "The runtime refuses the code object, or the kernel runs with the wrong registers."
    fix: "Assemble for a processor that has the feature, or stop using it."

    UndefinedSymbol "undefined-symbol" Error
    when: "A loadable code object has a relocation against a symbol that nothing defines."
    symptom: "The whole code object fails to load (HSA_STATUS_ERROR_VARIABLE_UNDEFINED), and launches report \"no kernel image is available\"."
    fix: "Define the symbol in the same code object; across source files that takes -fgpu-rdc."

    NotLoadable "not-loadable" Error
    when: "A code object that is meant for the runtime was never linked, or has no segment to load."
    symptom: "The loader refuses it: HSA_STATUS_ERROR_INVALID_CODE_OBJECT."
    fix: "Link it with ld.lld -shared before bundling it."

    OldOpenMpImage "old-openmp-image" Warning
    when: "A linked OpenMP image is older than code object v5."
    symptom: "The runtime of LLVM 22 refuses it: \"invalid AMD ABI version, must be version 5 or above\"."
    fix: "Build with -mcode-object-version=5 or later, or ship the OpenMP runtime of the compiler that built it."

    StrippedCodeObject "stripped-code-object" Error
    when: "A code object has lost its .symtab or .strtab."
    symptom: "The loader finds no kernels, and the first launch aborts with \"Cannot find Symbol with name\"."
    fix: "Keep strip away from code objects, or use --strip-debug on them."

    Spills "spills" Note
    when: "A kernel spills registers."
    symptom: "The kernel is slower than it could be."
    fix: "Lower the kernel's launch bounds, or keep fewer values live."

    DynamicStack "dynamic-stack" Note
    when: "A kernel's stack depth is unknown at compile time, because of recursion or an indirect call."
    symptom: "The kernel faults if it needs more stack than the runtime's limit."
    fix: "Remove the recursion or indirect call, or raise hipLimitStackSize."

    Hostcall "hostcall" Note
    when: "A kernel needs a hostcall buffer, for printf, assert or malloc."
    symptom: "Launches fail on machines without PCIe atomics: \"Pcie atomics not enabled\"."
    fix: "Build with -DNDEBUG, and with -mprintf-kind=buffered if the kernel prints."

    // Instructions.

    RegisterOverrun "register-overrun" Error
    when: "A reachable instruction names a VGPR, AGPR or SGPR past those that the kernel's descriptor grants."
    symptom: "Writes to it are lost and reads give another register: wrong results, with no error."
    fix: "Raise .amdhsa_next_free_vgpr or .amdhsa_next_free_sgpr, and the count in the metadata, to cover the kernel and its callees."

    UnsupportedInstruction "unsupported-instruction" Error
    when: "A reachable instruction belongs to another processor, and its opcode does not exist on this one."
    symptom: "The launch aborts with HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION, or computes wrong results."
    fix: "Assemble the code for the processor that it is labelled with, and write no instruction as raw data."

    KernargOverrun "kernarg-overrun" Error
    when: "A kernel loads, and then uses, bytes past the end of its argument segment."
    symptom: "It reads what another launch left there: wrong results or a GPU fault."
    fix: "List every argument that the code reads in the metadata, and make .kernarg_segment_size cover them."

    KernargGap "kernarg-gap" Warning
    when: "A kernel loads, and then uses, bytes of its argument segment that no argument covers."
    symptom: "A launch with a list of arguments leaves them unset. A launch with one packed buffer works."
    fix: "List every argument that the code reads in the metadata."

    ScratchDisabled "scratch-disabled" Error
    when: "A reachable instruction uses scratch memory, and the kernel's descriptor enables none."
    symptom: "A GPU memory fault, or stores that are lost."
    fix: "State the bytes that it needs in .amdhsa_private_segment_fixed_size and in the metadata, and enable the private segment."

    StubKernel "stub-kernel" Note
    when: "A kernel is empty or only traps on one target, and works on another of its bundle."
    symptom: "Launching it there does nothing, or aborts."
    fix: "Nothing, if the host never launches it on that GPU. Otherwise widen the #if around its body."

    // Coverage and runtime support.

    TargetMissing "target-missing" Error
    when: "A target given to --require is not covered by every bundle that holds AMD code, or by a directory of kernels."
    symptom: "On such a GPU, launches fail with \"invalid device function\" or \"device kernel image is invalid\", or crash."
    fix: "Add the target to --offload-arch, CMAKE_HIP_ARCHITECTURES, GPU_TARGETS or PYTORCH_ROCM_ARCH, and rebuild."

    UnevenCoverage "uneven-coverage" Warning
    when: "A GPU is covered by some bundles of one binary and not by others."
    symptom: "On such a GPU the binary works until one of these kernels is launched."
    fix: "Compile the source files of these kernels for the same targets as the rest. If the host never launches them on those GPUs, exempt them in gfxbin.toml."

    NoDeviceCode "no-device-code" Error
    when: "The inputs hold no AMD device code at all."
    symptom: "The program runs on the CPU only, or every launch fails."
    fix: "Check the paths, and that the build found ROCm and compiled its HIP sources."

    CompiledAtRunTime "compiled-at-run-time" Warning
    when: "The inputs hold no AMD device code, and one of them has or needs a compiler for it. With --require, that is no-device-code."
    symptom: "Whether a GPU works shows only when the program runs."
    fix: "Nothing, if all kernels are compiled at run time. Otherwise check that the build compiled its HIP sources."

    RuntimeTooOld "runtime-too-old" Error
    when: "The ROCm release given to --rocm cannot read a container, code object version or generic target, or does not know a required GPU."
    symptom: "Under that release every launch fails, as if there were no code for the GPU."
    fix: "Build in a form that the release reads, or ask for a later one."

    UnknownVersion "unknown-version" Warning
    when: "A code object has a later version than any known ROCm release reads."
    symptom: "Unless a newer release reads it, the code object fails to load."
    fix: "Build with -mcode-object-version=6."

    KpackArchiveMissing "kpack-archive-missing" Error
    when: "A library's device code was split into kpack archives, and none of them is where the runtime looks."
    symptom: "Every launch fails with \"device kernel image is invalid\"; the log says \"kpack_load_code_object failed with error: 13\"."
    fix: "Ship the archives at that path. If they are in device packages, give those on the same command line."

    KpackIndexMissing "kpack-index-missing" Error
    when: "A split library asks for a bundle that none of its kpack archives has."
    symptom: "That bundle's kernels fail with \"device kernel image is invalid\"; the log says \"kpack_load_code_object failed with error: 5\"."
    fix: "Ship the library and the archives from the same build."

    KpackArchiveHollow "kpack-archive-hollow" Warning
    when: "A kpack archive announces a GPU and lacks a bundle, and comes in the search before the archive that has it."
    symptom: "Up to ROCm 10.0, that bundle fails on the GPU; the log says \"kpack_load_code_object failed with error: 5\"."
    fix: "Delete that archive, or put all code for its target in it."

    TensileDirectoryMissing "tensile-directory-missing" Error
    when: "A GPU is required, and a library that opens a Tensile directory has none where it looks."
    symptom: "rocBLAS aborts and hipBLASLt fails, with \"Cannot read ... TensileLibrary\"."
    fix: "Ship the directory beside the library."

    TensileFileMissing "tensile-file-missing" Error
    when: "The Tensile directory that is used for a GPU lacks its index, a shard, its code, the helper kernels or the mapping file."
    symptom: "Matrix products of that type fail or abort, while the others work."
    fix: "Ship every file of the directory for that processor, from one build."

    IdSpelling "id-spelling" Warning
    when: "An entry's ID is spelt in a way that some ROCm release does not match."
    symptom: "That release acts as if the entry were absent: \"invalid device function\"."
    fix: "Bundle again under the standard ID, as `gfxbin bundle` does."

    LongEntryTable "long-entry-table" Warning
    when: "The entry table of an uncompressed bundle is longer than 4096 bytes."
    symptom: "From ROCm 6.0, GPUs whose entries lie past that point find no code; from 6.4, probably every GPU."
    fix: "Compress the bundle (--offload-compress), or use generic targets to shorten the list."

    AmbiguousEntries "ambiguous-entries" Warning
    when: "Two entries of one bundle fit the same GPU."
    symptom: "The runtime takes the first, or any one if the bundle is compressed, and not the more specific."
    fix: "Keep one entry for the processor, or give each of them opposite feature settings."

    CompressedV1 "compressed-v1" Warning
    when: "A compressed bundle has header version 1, which LLVM 18 wrote."
    symptom: "HIP takes the inflated size for the stored one and reads past the bundle, which can crash."
    fix: "Compress with LLVM 19 or later, or with `gfxbin bundle --compress`."

    MagicInStream "magic-in-stream" Warning
    when: "The compressed bytes of a bundle happen to include its magic, CCOB."
    symptom: "Readers that look for the next bundle by its magic, as LLVM 22 does, cut the stream short: \"Src size is incorrect\"."
    fix: "Compress at another level (--offload-compression-level), which gives other bytes."

    // Budgets.

    SizeBudget "size-budget" Error
    when: "A package, a file, or its code for one target, is larger than a budget in gfxbin.toml."
    symptom: "Users download and load more than was planned."
    fix: "See where the bytes go with `gfxbin size`, or raise the budget."

    SpillBudget "spill-budget" Error
    when: "A kernel spills more registers than a budget in gfxbin.toml allows."
    symptom: "The kernel runs more slowly."
    fix: "Lower the kernel's register use, give it a smaller __launch_bounds__, or raise the budget."

    ScratchBudget "scratch-budget" Error
    when: "A kernel needs more scratch memory than a budget in gfxbin.toml allows."
    symptom: "The kernel runs more slowly, and each launch reserves more memory."
    fix: "Shrink the kernel's local arrays and spills, or raise the budget."

    UnusedSetting "unused-setting" Warning
    when: "A budget in gfxbin.toml applies to nothing, or an exemption to no finding."
    symptom: "What the setting was meant for is not checked, or no longer needs it."
    fix: "Correct its path, kernel or target, or delete it. Paths start below the input."

    // Changes between two builds.

    TargetLost "target-lost" Error
    when: "A GPU that had code in the old build has none in the new one, or has it in only some bundles."
    symptom: "On that GPU the program fails with hipErrorNoBinaryForGpu, or \"invalid device function\"."
    fix: "Build for the target again, or pass --allow target-lost if it was dropped on purpose."

    ArgLayoutChanged "arg-layout-changed" Error
    when: "A kernel takes another number of arguments than in the old build, or one has another size or offset."
    symptom: "Code that was built against the old kernel, and launches the new one, passes it wrong values."
    fix: "Rebuild whatever launches the kernel, then pass --allow arg-layout-changed."

    SpillNew "spill-new" Error
    when: "A kernel spills registers and did not in the old build, or spills vector registers and had spilled only scalar ones."
    symptom: "The kernel runs more slowly."
    fix: "Lower the kernel's register use or its __launch_bounds__, or exempt it in gfxbin.toml."

    FileRemoved "file-removed" Warning
    when: "A file with device code has no counterpart in the new build."
    symptom: "Whatever loads the file fails."
    fix: "Check that it was dropped on purpose."

    KernelRemoved "kernel-removed" Warning
    when: "A target that both builds have lacks a kernel that it had."
    symptom: "Code that still launches the kernel by name fails."
    fix: "Check that nothing launches it."

    SpillGrew "spill-grew" Warning
    when: "A kernel that spilled in the old build spills more registers."
    symptom: "The kernel runs more slowly."
    fix: "Lower the kernel's register use or its __launch_bounds__."

    OccupancyFell "occupancy-fell" Warning
    when: "Fewer waves of a kernel fit on one SIMD than in the old build."
    symptom: "The kernel hides less memory latency, and may run more slowly."
    fix: "See what limits it with `gfxbin kernels`, and measure the kernel."

    ScratchGrew "scratch-grew" Warning
    when: "A kernel needs more scratch memory than in the old build, and not for spills, or has gained a dynamic stack."
    symptom: "The kernel runs more slowly, and each launch reserves more memory."
    fix: "Shrink the kernel's local arrays, or let the functions that it calls be inlined."

    VersionChanged "version-changed" Warning
    when: "A target's code objects have another version than in the old build."
    symptom: "Older ROCm releases may no longer load them."
    fix: "Check with `gfxbin validate --rocm VERSION`, or build with -mcode-object-version."

    TargetGained "target-gained" Note
    when: "A GPU has code in the new build, and had none in the old one or had it in only some bundles."
    symptom: "The program runs on more GPUs."
    fix: "Nothing."

    FileAdded "file-added" Note
    when: "A file with device code has no counterpart in the old build."
    symptom: "The build is larger."
    fix: "Nothing."

    KernelAdded "kernel-added" Note
    when: "A target that both builds have holds a kernel that it did not."
    symptom: "The build is larger."
    fix: "Nothing."

    KernelRenamed "kernel-renamed" Note
    when: "A kernel has other parameter types, and so another mangled name, with the same argument layout."
    symptom: "Code that looks the kernel up by its old mangled name fails."
    fix: "Nothing, unless something looks it up by name."

    CodeChanged "code-changed" Note
    when: "The instructions of a kernel, or of a function that it calls, differ. Code that only moved does not."
    symptom: "Its results or its speed may differ."
    fix: "See how with `gfxbin diff OLD NEW --target TARGET --kernel NAME`."

    ResourcesChanged "resources-changed" Note
    when: "A kernel's registers, LDS or other resources differ, and its spills, scratch and occupancy are no worse."
    symptom: "The kernel may run at another speed."
    fix: "Nothing."

    CompressionChanged "compression-changed" Note
    when: "A file's bundles became compressed or plain, or have another header version."
    symptom: "ROCm before 6.2 cannot read compressed bundles, and ROCm 6 cannot read header version 3."
    fix: "Check with `gfxbin validate --rocm VERSION`."

    SizeChanged "size-changed" Note
    when: "A file has another size than in the old build."
    symptom: "Users download and load more, or less."
    fix: "See where the bytes go with `gfxbin size`."
}
