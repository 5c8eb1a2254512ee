//! Answering first for the error that a log shows.

use std::collections::BTreeSet;

use super::{Affected, Fix, FixKind, Log, LoggedError, Reason, ReasonKind, case::Case, causes::Diagnosis};
use crate::{base::words, check::Rule, model::runtime::Form};

impl Diagnosis {
    /// Puts first the causes of the error in `log`. True if that error itself shows a fault outside the inputs.
    pub(super) fn answer_first(&mut self, log: &Log, case: &Case<'_>) -> bool {
        let Some(error) = log.kind else { return false };
        let is_tensile = |path: &str| {
            case.libraries
                .iter()
                .any(|it| it.examined.library.form == Form::Tensile && path.starts_with(&*it.examined.library.path))
        };
        let accounts_for = |cause: &Reason| match error {
            LoggedError::MissingSymbol => {
                cause
                    .libraries
                    .iter()
                    .any(|it| log.kernels.is_empty() || log.kernels.iter().any(|name| it.kernels.contains(name)))
                    && matches!(
                        cause.rule,
                        Some(
                            Rule::KernelLaunched
                                | Rule::KernelMismatch
                                | Rule::StrippedCodeObject
                                | Rule::BundleInterposed
                        )
                    )
            }
            LoggedError::Tensile => {
                cause.rule == Some(Rule::TensileDirectoryMissing)
                    || cause.libraries.iter().any(|it| is_tensile(&it.path))
            }
            LoggedError::NoCode | LoggedError::Kpack => cause.libraries.iter().any(|it| !is_tensile(&it.path)),
            LoggedError::BadInstruction => matches!(cause.kind, ReasonKind::Override | ReasonKind::Faulty),
            LoggedError::NoDevice => cause.kind == ReasonKind::RuntimeTooOld,
        };
        let is_named = |affected: &Affected| {
            log.library.as_ref().is_some_and(|named| words::file_name(named) == words::file_name(&affected.path))
        };
        for cause in &mut self.causes {
            cause.libraries.sort_by_key(|affected| !is_named(affected));
        }
        self.causes.sort_by_key(|cause| (!accounts_for(cause), !cause.libraries.iter().any(is_named)));
        self.symptoms.clear();
        if self.causes.first().is_some_and(accounts_for) {
            return false;
        }
        let has_tensile = case.libraries.iter().any(|library| library.examined.library.form == Form::Tensile);
        if error == LoggedError::Tensile && !has_tensile {
            let gpus = words::join(
                case.machine.devices.iter().map(|device| device.gpu.target().name()).collect::<BTreeSet<_>>(),
            );
            let message =
                format!("By the log, a Tensile directory that is not among the inputs has no files for {gpus}");
            let libraries =
                log.library.iter().map(|path| Affected { path: path.clone(), ..Affected::default() }).collect();
            self.causes.insert(0, Reason { kind: ReasonKind::TargetMissing, rule: None, message, libraries });
            let fix = format!(
                "Install a rocBLAS or hipBLASLt that is built for {gpus}, or give its directory too, to see whether an override would do."
            );
            self.fixes.push(Fix::new(FixKind::Install, fix, []));
            return true;
        }
        let message = "Nothing in these inputs accounts for the error in the log. It may come from a library that is loaded at run time: add its directory".to_owned();
        self.caveats.insert(0, Reason { kind: ReasonKind::Unexplained, rule: None, message, libraries: Vec::new() });
        false
    }
}
