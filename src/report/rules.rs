//! Views of `rules`.

use std::io;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Medium, Page, Report, Table, findings::tone};
use crate::check::{Description, Rule};

/// The explanations of some rules.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Rules {
    /// The rules.
    pub rules: Vec<Description>,
}

impl Rules {
    /// One rule, or all of them.
    pub fn new(only: Option<Rule>) -> Self {
        let rules = Rule::ALL.iter().filter(|rule| only.is_none_or(|only| only == **rule));
        Self { rules: rules.map(|rule| rule.description()).collect() }
    }
}

impl Report for Rules {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        if self.rules.len() > 1 && !page.verbose {
            let row = |rule: &Description| [rule.name.to_owned(), rule.severity.to_string(), rule.when.to_owned()];
            return page.table(&Table::new(["Rule", "Severity", "When"]).rows(self.rules.iter().map(row)));
        }
        for rule in &self.rules {
            match page.medium {
                Medium::Markdown => {
                    page.heading(1, rule.name).and_then(|()| page.paragraph(&format!("Default: {}.", rule.severity)))?
                }
                Medium::Text { .. } => {
                    page.status(tone(rule.severity), rule.name, &format!("{} by default", rule.severity))?
                }
            }
            page.fields([("when", rule.when), ("effect", rule.symptom), ("fix", rule.fix)])?;
        }
        Ok(())
    }
}
