//! Does each wrapper still lead the runtime to a bundle?

use crate::{
    analysis::launch::{Pointee, WrapperKind},
    base::{bytes, words},
    check::{Fault, Rule},
    model::artifact::{Host, HostModule},
};

pub(super) fn check(host: &Host, module: &HostModule<'_>) -> Option<Fault> {
    let wrapper = &module.wrapper;
    let broken = |message: String| {
        let detail = format!(
            "the wrapper at offset {:#x} points at address {:#x}",
            host.offset + wrapper.offset,
            wrapper.pointer
        );
        Fault { member: host.member.clone(), ..Fault::new(Rule::BadWrapper, message).with_detail(detail) }
    };
    let unmapped = |bundle, detail: String| {
        Fault::new(Rule::BundleUnmapped, "the program headers do not map a bundle where its wrapper points")
            .in_bundle(bundle)
            .with_detail(detail)
    };
    match (wrapper.kind, wrapper.pointee, module.bundle, module.unmapped_bundle) {
        (WrapperKind::Unknown(magic), ..) => {
            Some(broken(format!("a wrapper's magic is {magic:#010x}; expected HIPF or HIPK")))
        }
        _ if wrapper.version != 1 => Some(broken(format!("a wrapper's version is {}; expected 1", wrapper.version))),
        (WrapperKind::Kpack { .. }, ..) | (_, Pointee::External, ..) => None,
        (_, Pointee::File { mapped, .. }, Some(bundle), _) => (mapped < bundle.size).then(|| {
            let [mapped, size] = [mapped, bundle.size].map(words::number);
            unmapped(bundle, format!("{mapped} of the bundle's {size} bytes are mapped"))
        }),
        (_, pointee, _, Some(bundle)) => {
            let found = match pointee {
                Pointee::File { offset, .. } => format!("offset {:#x}", host.offset + offset),
                _ => "nothing".to_owned(),
            };
            Some(unmapped(
                bundle,
                format!("address {:#x} should map offset {:#x}, and maps {found}", wrapper.pointer, bundle.offset),
            ))
        }
        // A program may keep a bundle among its other data, where nothing else finds it.
        (_, Pointee::File { offset, .. }, ..)
            if crate::model::artifact::starts_a_container(bytes::tail(&host.data, offset)) =>
        {
            None
        }
        _ => Some(broken("a wrapper points at no bundle".to_owned())),
    }
}
