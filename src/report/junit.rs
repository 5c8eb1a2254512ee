//! Findings as JUnit XML, for the test pages of CI services.

use std::io::{self, Write};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{findings::plain_text, printable};
use crate::{
    Error,
    check::{Finding, Severity},
};

/// Writes one test suite named after `command`. An error finding or an unreadable input is a failed test, and any other
/// finding is a passed one with output.
pub fn write_junit(command: &str, findings: &[Finding], errors: &[Error], out: &mut dyn Write) -> io::Result<()> {
    let mut suite = TestSuite::new(format!("gfxbin {command}"));
    suite.add_test_cases(findings.iter().map(case).chain(errors.iter().map(unreadable)));
    if findings.is_empty() && errors.is_empty() {
        // Some services fail a report that holds no test.
        suite.add_test_case(named("gfxbin", "no findings", TestCaseStatus::success()));
    }
    let mut report = Report::new("gfxbin");
    report.add_test_suite(suite);
    out.write_all(report.to_string().map_err(io::Error::other)?.as_bytes())
}

fn case(finding: &Finding) -> TestCase {
    let name = format!("{}: {}", finding.rule, finding.message);
    if finding.severity == Severity::Error {
        let mut status = failure(finding.rule.description().name, &finding.message);
        status.set_description(plain_text(finding));
        return named(&finding.path, &name, status);
    }
    let mut case = named(&finding.path, &name, TestCaseStatus::success());
    case.set_system_out(format!("{}\n{}", finding.severity, plain_text(finding)));
    case
}

fn unreadable(error: &Error) -> TestCase {
    let path = error.place().path.as_deref().unwrap_or("gfxbin");
    named(path, &format!("unreadable-input: {}", error.cause()), failure("unreadable-input", &error.to_string()))
}

fn failure(kind: &str, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_type(kind).set_message(&*printable(message));
    status
}

fn named(path: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(&*printable(name), status);
    case.set_classname(&*printable(path));
    case
}
