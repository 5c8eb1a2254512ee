//! The processor table. A new GPU is one row.

use super::{
    Generation::*,
    Processor, Resources, Support, Version, Xnack,
    row::{AFTER_7_0, BOTH, announced, gpu, since},
};

const KIB: u64 = 1024;
const GCN: Resources = Resources {
    waves: 10,
    vgpr_file: 256,
    vgpr_granule: 4,
    vgprs_per_wave: 256,
    lds_per_group: 64 * KIB,
    lds_granule: 512,
};
const GFX6: Resources = Resources { lds_per_group: 32 * KIB, lds_granule: 256, ..GCN };
const CDNA: Resources = Resources { waves: 8, vgpr_file: 512, vgpr_granule: 8, vgprs_per_wave: 512, ..GCN };
const CDNA4: Resources = Resources { lds_per_group: 160 * KIB, lds_granule: 1280, ..CDNA };
const RDNA1: Resources = Resources { waves: 20, vgpr_file: 512, ..GCN };
const RDNA: Resources = Resources { waves: 16, vgpr_granule: 8, ..RDNA1 };
const RDNA_WIDE: Resources = Resources { vgpr_file: 768, vgpr_granule: 12, ..RDNA };
const GFX125X: Resources = Resources { vgprs_per_wave: 1024, lds_per_group: 320 * KIB, lds_granule: 2 * KIB, ..RDNA };

const XNACK: &[&str] = &["xnack"];

/// The releases between ROCm 6.2.4 and 7.0 were not read.
const BY_7_0: Support = Support { earliest: Version(6, 3), ..since(7, 0) };
const BEFORE_MI300: Support = Support { dropped: Some(Version(7, 0)), ..since(5, 7) };
/// Going by the dates of the changes to the runtime.
const APU_XNACK: Xnack = Xnack::OnUntil(Version(10, 0));
const RENOIR_XNACK: Xnack = Xnack::OnUntil(Version(7, 11));

pub(super) static PROCESSORS: &[Processor] = &[
    gpu(0x20, "gfx600", Gfx6, GFX6).alias(&["tahiti"]).sold_as(&["Radeon HD 7970"]),
    gpu(0x21, "gfx601", Gfx6, GFX6).alias(&["pitcairn", "verde"]).sold_as(&["Radeon HD 7870", "Radeon HD 7770"]),
    gpu(0x3a, "gfx602", Gfx6, GFX6).alias(&["hainan", "oland"]),
    gpu(0x22, "gfx700", Gfx7, GCN).alias(&["kaveri"]).sold_as(&["A6-7000", "A10-7300"]),
    gpu(0x23, "gfx701", Gfx7, GCN).alias(&["hawaii"]).sold_as(&[
        "FirePro W8100",
        "FirePro W9100",
        "FirePro S9150",
        "Radeon R9 290",
        "Radeon R9 290X",
        "Radeon R9 390",
        "Radeon R9 390X",
    ]),
    // The driver reports the products of gfx702 as gfx701, and those of gfx805 as gfx802.
    gpu(0x24, "gfx702", Gfx7, GCN),
    gpu(0x25, "gfx703", Gfx7, GCN).alias(&["kabini", "mullins"]).sold_as(&["E1-2100", "A4-5000"]),
    gpu(0x26, "gfx704", Gfx7, GCN).alias(&["bonaire"]).sold_as(&["Radeon HD 7790", "Radeon R7 260"]),
    gpu(0x3b, "gfx705", Gfx7, GCN),
    gpu(0x28, "gfx801", Gfx8, GCN)
        .xnack(Xnack::On)
        .part_of(&[])
        .alias(&["carrizo"])
        .with(XNACK)
        .sold_as(&["A10-8700P", "FX-8800P"]),
    gpu(0x29, "gfx802", Gfx8, GCN).alias(&["iceland", "tonga"]).sold_as(&[
        "Radeon R9 285",
        "Radeon R9 380",
        "FirePro S7150",
        "FirePro W7100",
    ]),
    gpu(0x2a, "gfx803", Gfx8, GCN)
        .of("GCN4")
        .chips(&["Polaris 20", "Polaris 21", "Polaris 30", "Ellesmere", "Baffin"])
        .alias(&["fiji", "polaris10", "polaris11"])
        .sold_as(&[
            "Instinct MI6",
            "Instinct MI8",
            "Radeon R9 Fury",
            "Radeon R9 Nano",
            "Radeon RX 460",
            "Radeon RX 470",
            "Radeon RX 480",
            "Radeon RX 570",
            "Radeon RX 560",
            "Radeon RX 580",
            "Radeon RX 590",
        ]),
    gpu(0x3c, "gfx805", Gfx8, GCN).alias(&["tongapro"]),
    gpu(0x2b, "gfx810", Gfx8, GCN).xnack(Xnack::On).part_of(&[]).alias(&["stoney"]).with(XNACK),
    gpu(0x2c, "gfx900", Gfx9, GCN)
        .xnack(Xnack::ByKernelParameter)
        .of("GCN5")
        .chips(&["Vega 10"])
        .with(XNACK)
        .under("gfx9-generic")
        .sold_as(&["Instinct MI25", "Radeon RX Vega 56", "Radeon RX Vega 64"]),
    gpu(0x2d, "gfx902", Gfx9, GCN)
        .xnack(APU_XNACK)
        .like("gfx900")
        .of("GCN5")
        .chips(&["Raven Ridge", "Picasso"])
        .part_of(&["Ryzen 3 3200G", "Ryzen 5 3400G", "Ryzen 5 2500U", "Ryzen 5 3500U"])
        .with(XNACK)
        .under("gfx9-generic")
        .sold_as(&["Ryzen 3 2200G", "Ryzen 5 2400G"]),
    gpu(0x2e, "gfx904", Gfx9, GCN).xnack(Xnack::On).of("GCN5").chips(&["Vega 12"]).with(XNACK).under("gfx9-generic"),
    gpu(0x2f, "gfx906", Gfx9, GCN)
        .xnack(Xnack::ByKernelParameter)
        .of("GCN5")
        .chips(&["Vega 20"])
        .with(BOTH)
        .under("gfx9-generic")
        .sold_as(&["Instinct MI50", "Instinct MI60", "Radeon VII", "Radeon Pro VII"]),
    gpu(0x30, "gfx908", Gfx9, GCN)
        .cdna("CDNA1", Xnack::ByKernelParameter)
        .chips(&["Arcturus"])
        .sold_as(&["Instinct MI100"]),
    gpu(0x31, "gfx909", Gfx9, GCN)
        .xnack(APU_XNACK)
        .like("gfx900")
        .of("GCN5")
        .part_of(&[])
        .with(XNACK)
        .under("gfx9-generic"),
    gpu(0x3f, "gfx90a", Gfx90a, CDNA).cdna("CDNA2", Xnack::ByProcess).chips(&["Aldebaran"]).sold_as(&[
        "Instinct MI210",
        "Instinct MI250",
        "Instinct MI250X",
    ]),
    gpu(0x32, "gfx90c", Gfx9, GCN)
        .xnack(RENOIR_XNACK)
        .like("gfx900")
        .of("GCN5")
        .chips(&["Renoir", "Lucienne", "Cezanne", "Barcelo"])
        .part_of(&[
            "Ryzen 5 4500U",
            "Ryzen 7 4800U",
            "Ryzen 7 4800H",
            "Ryzen 5 5500U",
            "Ryzen 7 5700U",
            "Ryzen 5 5600H",
            "Ryzen 7 5800H",
            "Ryzen 7 5800U",
            "Ryzen 7 7730U",
        ])
        .with(XNACK)
        .under("gfx9-generic")
        .sold_as(&["Ryzen 3 4300G", "Ryzen 5 4600G", "Ryzen 7 4700G", "Ryzen 5 5600G", "Ryzen 7 5700G"]),
    gpu(0x40, "gfx940", Gfx94x, CDNA).cdna("CDNA3", Xnack::ByProcess).rocm(BEFORE_MI300).decoded_as("gfx942"),
    gpu(0x4b, "gfx941", Gfx94x, CDNA).cdna("CDNA3", Xnack::ByProcess).rocm(BEFORE_MI300).decoded_as("gfx942"),
    gpu(0x4c, "gfx942", Gfx94x, CDNA)
        .cdna("CDNA3", Xnack::ByProcess)
        .rocm(since(5, 7))
        .chips(&["Aqua Vanjaram"])
        .under("gfx9-4-generic")
        .sold_as(&["Instinct MI300A", "Instinct MI300X", "Instinct MI308X", "Instinct MI325X"]),
    gpu(0x4f, "gfx950", Gfx94x, CDNA4)
        .cdna("CDNA4", Xnack::ByProcess)
        .rocm(BY_7_0)
        .under("gfx9-4-generic")
        .sold_as(&["Instinct MI350X", "Instinct MI355X"]),
    gpu(0x33, "gfx1010", Gfx10, RDNA1).of("RDNA1").chips(&["Navi 10"]).with(XNACK).under("gfx10-1-generic").sold_as(&[
        "Radeon RX 5600M",
        "Radeon RX 5600 XT",
        "Radeon RX 5700",
        "Radeon RX 5700 XT",
    ]),
    gpu(0x34, "gfx1011", Gfx10, RDNA1)
        .of("RDNA1")
        .chips(&["Navi 12"])
        .with(XNACK)
        .under("gfx10-1-generic")
        .sold_as(&["Radeon Pro V520", "Radeon Pro 5600M"]),
    gpu(0x35, "gfx1012", Gfx10, RDNA1)
        .like("gfx1011")
        .of("RDNA1")
        .chips(&["Navi 14"])
        .with(XNACK)
        .under("gfx10-1-generic")
        .sold_as(&["Radeon RX 5300", "Radeon RX 5500", "Radeon RX 5500M", "Radeon RX 5500 XT", "Radeon Pro W5500"]),
    gpu(0x42, "gfx1013", Gfx10, RDNA1)
        .of("RDNA1")
        .chips(&["Cyan Skillfish"])
        .part_of(&[])
        .with(XNACK)
        .under("gfx10-1-generic")
        .sold_as(&["BC-250"]),
    gpu(0x36, "gfx1030", Gfx10, RDNA)
        .of("RDNA2")
        .chips(&["Navi 21", "Sienna Cichlid"])
        .under("gfx10-3-generic")
        .sold_as(&[
            "Radeon RX 6800",
            "Radeon RX 6800 XT",
            "Radeon RX 6900 XT",
            "Radeon RX 6950 XT",
            "Radeon PRO W6800",
            "Radeon PRO V620",
        ]),
    gpu(0x37, "gfx1031", Gfx10, RDNA)
        .like("gfx1030")
        .of("RDNA2")
        .chips(&["Navi 22", "Navy Flounder"])
        .under("gfx10-3-generic")
        .sold_as(&["Radeon RX 6700", "Radeon RX 6700 XT", "Radeon RX 6750 XT", "Radeon RX 6700M", "Radeon RX 6800M"]),
    gpu(0x38, "gfx1032", Gfx10, RDNA)
        .like("gfx1030")
        .of("RDNA2")
        .chips(&["Navi 23", "Dimgrey Cavefish"])
        .under("gfx10-3-generic")
        .sold_as(&[
            "Radeon RX 6600",
            "Radeon RX 6600 XT",
            "Radeon RX 6650 XT",
            "Radeon RX 6600M",
            "Radeon RX 6700S",
            "Radeon RX 6800S",
            "Radeon PRO W6600",
        ]),
    gpu(0x39, "gfx1033", Gfx10, RDNA)
        .like("gfx1030")
        .of("RDNA2")
        .chips(&["Van Gogh"])
        .part_of(&[])
        .under("gfx10-3-generic")
        .sold_as(&["Steam Deck"]),
    gpu(0x3e, "gfx1034", Gfx10, RDNA)
        .like("gfx1030")
        .of("RDNA2")
        .chips(&["Navi 24", "Beige Goby"])
        .under("gfx10-3-generic")
        .sold_as(&["Radeon RX 6400", "Radeon RX 6500 XT", "Radeon RX 6500M", "Radeon PRO W6400"]),
    gpu(0x3d, "gfx1035", Gfx10, RDNA)
        .like("gfx1030")
        .of("RDNA2")
        .chips(&["Rembrandt", "Yellow Carp"])
        .part_of(&[
            "Ryzen 5 6600U",
            "Ryzen 5 6600H",
            "Ryzen 7 6800U",
            "Ryzen 7 6800H",
            "Ryzen 7 6800HS",
            "Ryzen 9 6900HX",
            "Ryzen 7 7735U",
            "Ryzen 7 7735HS",
        ])
        .under("gfx10-3-generic")
        .sold_as(&["Radeon 680M", "Radeon 660M"]),
    gpu(0x45, "gfx1036", Gfx10, RDNA)
        .like("gfx1030")
        .rocm(since(5, 3))
        .of("RDNA2")
        .chips(&["Granite Ridge", "Dragon Range"])
        .part_of(&[
            "Ryzen 5 7600X",
            "Ryzen 7 7700X",
            "Ryzen 7 7800X3D",
            "Ryzen 9 7900X",
            "Ryzen 9 7950X",
            "Ryzen 9 7950X3D",
            "Ryzen 9 7945HX",
            "Ryzen 5 9600X",
            "Ryzen 7 9700X",
            "Ryzen 7 9800X3D",
            "Ryzen 9 9900X",
            "Ryzen 9 9950X",
            "Ryzen 9 9950X3D",
        ])
        .under("gfx10-3-generic")
        .sold_as(&["Ryzen 7000 (Raphael)", "Radeon 610M"]),
    gpu(0x41, "gfx1100", Gfx11, RDNA_WIDE)
        .padded()
        .rocm(since(5, 3))
        .of("RDNA3")
        .chips(&["Navi 31"])
        .under("gfx11-generic")
        .sold_as(&[
            "Radeon RX 7900 XTX",
            "Radeon RX 7900 XT",
            "Radeon RX 7900 GRE",
            "Radeon RX 7900M",
            "Radeon PRO W7800",
            "Radeon PRO W7900",
        ]),
    gpu(0x46, "gfx1101", Gfx11, RDNA_WIDE)
        .like("gfx1100")
        .rocm(since(5, 5))
        .of("RDNA3")
        .chips(&["Navi 32"])
        .under("gfx11-generic")
        .sold_as(&["Radeon RX 7700", "Radeon RX 7700 XT", "Radeon RX 7800 XT", "Radeon PRO W7700", "Radeon PRO V710"]),
    gpu(0x47, "gfx1102", Gfx11, RDNA)
        .like("gfx1100")
        .padded()
        .rocm(since(5, 3))
        .of("RDNA3")
        .chips(&["Navi 33"])
        .under("gfx11-generic")
        .sold_as(&[
            "Radeon RX 7400",
            "Radeon RX 7600",
            "Radeon RX 7600 XT",
            "Radeon RX 7700S",
            "Radeon RX 7600S",
            "Radeon RX 7600M XT",
            "Radeon PRO W7400",
            "Radeon PRO W7500",
            "Radeon PRO W7600",
        ]),
    gpu(0x44, "gfx1103", Gfx11, RDNA)
        .like("gfx1100")
        .rocm(since(5, 3))
        .of("RDNA3")
        .chips(&["Phoenix", "Hawk Point"])
        .part_of(&[
            "Ryzen 5 7640U",
            "Ryzen 5 7640HS",
            "Ryzen 7 7840U",
            "Ryzen 7 7840HS",
            "Ryzen 9 7940HS",
            "Ryzen 7 8840U",
            "Ryzen 7 8840HS",
            "Ryzen 7 8845HS",
            "Ryzen 9 8945HS",
            "Ryzen 5 8600G",
            "Ryzen 7 8700G",
            "Ryzen Z1 Extreme",
        ])
        .under("gfx11-generic")
        .sold_as(&["Radeon 780M", "Radeon 760M", "Radeon 740M"]),
    gpu(0x43, "gfx1150", Gfx11, RDNA)
        .rocm(since(6, 1))
        .of("RDNA3.5")
        .part_of(&["Ryzen AI 9 365", "Ryzen AI 9 HX 370", "Ryzen AI 9 HX 375"])
        .under("gfx11-generic")
        .sold_as(&["Radeon 890M (Strix Point)", "Radeon 880M"]),
    gpu(0x4a, "gfx1151", Gfx11, RDNA_WIDE)
        .like("gfx1150")
        .rocm(since(6, 1))
        .of("RDNA3.5")
        .part_of(&["Ryzen AI Max 385", "Ryzen AI Max 390", "Ryzen AI Max+ 395"])
        .under("gfx11-generic")
        .sold_as(&["Radeon 8060S (Strix Halo)", "Radeon 8050S", "Radeon 8040S"]),
    gpu(0x55, "gfx1152", Gfx11, RDNA)
        .like("gfx1150")
        .rocm(BY_7_0)
        .generic_code(since(7, 0))
        .of("RDNA3.5")
        .chips(&["Krackan Point"])
        .part_of(&["Ryzen AI 5 340", "Ryzen AI 7 350"])
        .under("gfx11-generic")
        .sold_as(&["Radeon 860M", "Radeon 840M"]),
    gpu(0x58, "gfx1153", Gfx11, RDNA)
        .like("gfx1150")
        .rocm(BY_7_0)
        .generic_code(since(7, 0))
        .of("RDNA3.5")
        .part_of(&[])
        .sold_as(&["Radeon 820M"])
        .under("gfx11-generic"),
    announced(0x57, "gfx1154").under("gfx11-generic"),
    announced(0x5d, "gfx1170").under("gfx11-7-generic"),
    announced(0x5e, "gfx1171").under("gfx11-7-generic"),
    announced(0x5c, "gfx1172").under("gfx11-7-generic"),
    gpu(0x48, "gfx1200", Gfx12, RDNA_WIDE)
        .rocm(since(6, 2))
        .of("RDNA4")
        .chips(&["Navi 44"])
        .under("gfx12-generic")
        .sold_as(&["Radeon RX 9060", "Radeon RX 9060 XT"]),
    gpu(0x4e, "gfx1201", Gfx12, RDNA_WIDE)
        .like("gfx1200")
        .rocm(since(6, 2))
        .of("RDNA4")
        .chips(&["Navi 48"])
        .under("gfx12-generic")
        .sold_as(&[
            "Radeon RX 9070",
            "Radeon RX 9070 XT",
            "Radeon RX 9070 GRE",
            "Radeon AI PRO R9600D",
            "Radeon AI PRO R9700",
        ]),
    gpu(0x49, "gfx1250", Gfx125x, GFX125X)
        .xnack(Xnack::Always)
        .rocm(AFTER_7_0)
        .generic_code(since(10, 1))
        .sold_as(&["Instinct MI450", "Instinct MI455X"])
        .with(BOTH)
        .under("gfx12-5-generic"),
    gpu(0x5a, "gfx1251", Gfx125x, GFX125X)
        .xnack(Xnack::Always)
        .rocm(AFTER_7_0)
        .generic_code(since(10, 1))
        .with(BOTH)
        .under("gfx12-5-generic"),
    announced(0xeb, "gfx1250-strict").with(BOTH).xnack(Xnack::Always),
    announced(0x50, "gfx1310").under("gfx13-generic"),
    gpu(0x51, "gfx9-generic", Gfx9, GCN).with(XNACK),
    gpu(0x5f, "gfx9-4-generic", Gfx94x, CDNA).with(BOTH),
    gpu(0x52, "gfx10-1-generic", Gfx10, RDNA1).with(XNACK),
    gpu(0x53, "gfx10-3-generic", Gfx10, RDNA),
    gpu(0x54, "gfx11-generic", Gfx11, RDNA),
    announced(0x62, "gfx11-7-generic"),
    gpu(0x59, "gfx12-generic", Gfx12, RDNA_WIDE),
    announced(0x5b, "gfx12-5-generic").with(BOTH).xnack(Xnack::Always),
    announced(0x63, "gfx13-generic"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_unique_and_name_real_generics() {
        for processor in PROCESSORS {
            assert_eq!(Processor::named(processor.name), Some(processor));
            assert_eq!(Processor::with_machine(processor.machine), Some(processor));
            assert!(processor.generic.is_none_or(|generic| Processor::named(generic).is_some()));
            assert_eq!(Processor::named(processor.instruction_set).unwrap().instruction_set, processor.instruction_set);
        }
    }
}
