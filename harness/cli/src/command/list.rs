//! `scopecheck list`.

use scopecheck_adapters::subject::{BUILT_IN, about};
use scopecheck_harness::{Scenario, rules};

use crate::{Result, console};

#[derive(clap::Args)]
pub(crate) struct Args {
    what: Catalogue,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Catalogue {
    Scenarios,
    Rules,
    Recipes,
    Faults,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let rows: Vec<(String, String)> = match self.what {
            Catalogue::Scenarios => Scenario::built_in()?
                .iter()
                .map(|scenario| (scenario.id().into(), scenario.title().into()))
                .collect(),
            Catalogue::Rules => rules::ALL
                .iter()
                .map(|rule| {
                    (
                        rule.id.into(),
                        format!("{:6}  {}", rule.level, rule.requirement),
                    )
                })
                .collect(),
            Catalogue::Recipes => BUILT_IN
                .iter()
                .map(|&(name, text)| Ok((name.into(), about(name, text)?)))
                .collect::<Result<_>>()?,
            Catalogue::Faults => scopecheck_fixtures::faults()
                .iter()
                .map(|fault| (fault.id.into(), fault.summary.into()))
                .collect(),
        };
        console::print(&table("", &rows))
    }
}

/// Two aligned columns, each line starting with `indent`.
pub(super) fn table(indent: &str, rows: &[(String, String)]) -> String {
    let width = rows.iter().map(|(id, _)| id.len()).max().unwrap_or(0);
    rows.iter()
        .map(|(id, text)| format!("{indent}{id:width$}  {text}\n"))
        .collect()
}
