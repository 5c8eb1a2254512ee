//! Container images: what is left when the layers lie on each other.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use serde_json::{Value, json};

use crate::{
    binaries::{in_rodata, patched, relabelled_for},
    packages::{Files, gzip, tar, zip, zstd},
    support::{Sandbox, fixture, texts},
};

/// The files of an OCI layout or of `docker save`.
#[derive(Default)]
struct Layout(Vec<(String, Vec<u8>)>);

impl Layout {
    /// Blobs are numbered downwards, so that their order is not that of the manifest.
    fn blob(&mut self, data: Vec<u8>) -> Value {
        let digest = format!("{:064x}", 999 - self.0.len());
        self.0.insert(0, (format!("blobs/sha256/{digest}"), data));
        json!({ "digest": format!("sha256:{digest}") })
    }

    fn image(&mut self, architecture: &str, layers: &[Files<'_>]) -> Value {
        let compressors = [gzip, <[u8]>::to_vec, zstd];
        let mut blobs = Vec::new();
        for (layer, compress) in layers.iter().zip(compressors.iter().cycle()) {
            blobs.push(self.blob(compress(&tar(layer))));
        }
        let config = self.blob(json!({ "os": "linux", "architecture": architecture }).to_string().into());
        self.blob(json!({ "config": config, "layers": blobs }).to_string().into())
    }

    fn with_index(mut self, manifests: &[Value]) -> Self {
        self.0.push(("index.json".into(), json!({ "manifests": manifests }).to_string().into()));
        self.0.push(("oci-layout".into(), b"{}".into()));
        self
    }

    fn oci(layers: &[Files<'_>]) -> Self {
        let mut layout = Self::default();
        let manifest = layout.image("amd64", layers);
        layout.with_index(&[manifest])
    }

    fn docker(layers: &[Files<'_>]) -> Self {
        let names: Vec<String> = (0..layers.len()).map(|number| format!("{}/layer.tar", 9 - number)).collect();
        let mut files = Vec::new();
        for (name, layer) in names.iter().zip(layers).rev() {
            files.push((name.clone(), tar(layer)));
        }
        files.push(("manifest.json".into(), json!([{ "Config": "c.json", "Layers": names }]).to_string().into()));
        Self(files)
    }

    fn files(&self) -> Vec<(&str, &[u8])> {
        self.0.iter().map(|(name, data)| (name.as_str(), data.as_slice())).collect()
    }

    fn tar(&self) -> Sandbox {
        Sandbox::new().with("x", tar(&self.files()))
    }

    fn directory(&self) -> Sandbox {
        Sandbox::new().with_tree("x", &self.0)
    }
}

/// Each file of the input `x`, with its first target.
fn contents(sandbox: &Sandbox) -> Vec<String> {
    let listing = sandbox.gfxbin("list x --format json").exits(0).json();
    let files = listing.get("files").unwrap();
    let (paths, targets) = (texts(files, "/path"), texts(files, "/targets/0/target"));
    paths.iter().zip(targets).map(|(path, target)| format!("{path} {target}")).collect()
}

#[test]
fn later_layers_replace_and_delete_in_every_form_of_image() {
    let (old, new) = (&relabelled_for("gfx1030"), &relabelled_for("gfx1100"));
    let layers: &[Files<'_>] = &[
        &[
            ("usr/lib/kept", old),
            ("usr/lib/replaced", old),
            ("usr/lib/deleted", old),
            ("usr/lib/deleted-not", old),
            ("usr/lib/damaged.so", &old[..200]),
            ("usr/lib/now-text", old),
            ("usr/lib/now-a-directory", old),
            ("lib -> /usr/lib", b""),
            ("gone/deep/k", old),
            ("opaque/deep/k", old),
            ("now-a-link/k", old),
        ],
        &[
            ("./usr/", b""),
            ("./usr/lib/replaced", new),
            ("usr/lib/.wh.deleted", b""),
            ("usr/lib/.wh.damaged.so", b""),
            ("usr/lib/now-text", b"text"),
            ("usr/lib/now-a-directory/", b""),
            (".wh.gone", b""),
            ("opaque/before", new),
            ("opaque/.wh..wh..opq", b""),
            ("now-a-link -> usr", b""),
            ("first", new),
            ("second => first", b""),
            ("lib/through-a-link", new),
        ],
        &[],
        &[("gone/back", new), (".wh.first", b"")],
    ];
    let expected = [
        "x!/gone/back gfx1100",
        "x!/opaque/before gfx1100",
        "x!/second gfx1100",
        "x!/usr/lib/deleted-not gfx1030",
        "x!/usr/lib/kept gfx1030",
        "x!/usr/lib/replaced gfx1100",
        "x!/usr/lib/through-a-link gfx1100",
    ];
    for layout in [Layout::oci(layers), Layout::docker(layers)] {
        assert_eq!(contents(&layout.tar()), expected);
        assert_eq!(contents(&layout.directory()), expected);
        assert_eq!(contents(&Sandbox::new().with("x", gzip(&tar(&layout.files())))), expected);
        assert_eq!(contents(&Sandbox::new().with("x", zip(&layout.files()))), expected);
    }
}

#[test]
fn of_several_platforms_one_is_read_and_named() {
    let mut layout = Layout::default();
    let arm = layout.image("arm64", &[&[("k", &relabelled_for("gfx1030"))]]);
    let x86 = layout.image("amd64", &[&[("k", &relabelled_for("gfx1100"))]]);
    let not_saved = json!({ "digest": "sha256:0", "platform": { "os": "linux", "architecture": "s390x" } });
    let index = layout.blob(json!({ "manifests": [arm, not_saved, x86] }).to_string().into());
    let sandbox = layout.with_index(&[index]).tar();
    assert_eq!(contents(&sandbox), ["x!/k gfx1100"]);
    let reason = &sandbox.gfxbin("list x --format json").json()["not_read"][0]["reason"];
    assert_eq!(reason, "it holds several images: linux/amd64 was read, and not linux/arm64");
}

#[test]
fn a_layer_that_is_missing_or_damaged_is_an_error() {
    let whole = || Layout::oci(&[&[("k", &relabelled_for("gfx1030"))]]);
    let (mut missing, mut cut) = (whole(), whole());
    missing.0.remove(2);
    cut.0[2].1.truncate(900);
    for (layout, words) in [(missing, "is missing"), (cut, "is damaged")] {
        for sandbox in [layout.tar(), layout.directory()] {
            assert!(sandbox.gfxbin("list x").exits(2).stderr.contains(words));
        }
    }
}

#[test]
fn kpack_archives_are_found_through_the_links_of_the_image_and_never_outside_it() {
    let [library, gfx942, gfx1100] =
        ["lib/libdemo.so", ".kpack/demo_lib_gfx942.kpack", ".kpack/demo_lib_gfx1100.kpack"]
            .map(|name| fixture(&format!("kpack/{name}")));
    let base: Files<'_> = &[("opt/lib/libdemo.so", &library), ("opt/.kpack -> /store", b"")];
    let archives: Files<'_> =
        &[("store/demo_lib_gfx942.kpack", &gfx942), ("store/demo_lib_gfx1100.kpack -> ../k", b""), ("k", &gfx1100)];
    let targets = |sandbox: Sandbox, variables: &str, others: &str| {
        let sandbox =
            sandbox.with("host.kpack", &gfx942).with("y.tar", tar(&[("store/demo_lib_gfx942.kpack", &gfx942)]));
        let listing = sandbox.gfxbin_under(variables, &format!("list x {others} --format json")).json();
        let of_library =
            listing["files"].as_array().unwrap().iter().find(|file| file["path"] == "x!/opt/lib/libdemo.so");
        of_library.map_or(0, |file| file["targets"].as_array().unwrap().len())
    };
    assert_eq!(targets(Layout::oci(&[base, archives]).tar(), "", ""), 2);
    assert_eq!(targets(Layout::oci(&[base, archives, &[(".wh.k", b"")]]).tar(), "", ""), 1);
    assert_eq!(targets(Layout::oci(&[base]).tar(), "ROCM_KPACK_PATH=host.kpack", "y.tar"), 0);
}

#[test]
fn a_tensile_directory_is_found_through_the_links_of_the_image_and_never_outside_it() {
    let user = in_rodata(&[("", b"\0ROCBLAS_TENSILE_LIBPATH\0TensileLibrary\0")]);
    // `e_type` makes it a shared library.
    let library = [patched(user, 16, &[3]), fixture("bundles/plain.hipfb")].concat();
    let files: Files<'_> = &[
        ("share/library/TensileLibrary_gfx1100.dat", b"\x80"),
        ("share/library/Kernels.so-000-gfx1100.hsaco", &relabelled_for("gfx1100")),
    ];
    let is_missing = |layers: &[Files<'_>], others: &str| {
        let elsewhere: Vec<_> =
            files.iter().map(|(name, data)| (name.strip_prefix("share/").unwrap(), *data)).collect();
        let sandbox = Layout::oci(layers).tar().with("y.tar", tar(&elsewhere));
        sandbox.gfxbin(&format!("validate x {others} --require gfx1100")).stdout.contains("tensile-directory-missing")
    };
    assert!(!is_missing(&[files, &[("libblas.so", &library), ("rocblas -> /share", b"")]], ""));
    assert!(is_missing(&[files, &[("libblas.so", &library)]], "y.tar"));
}
