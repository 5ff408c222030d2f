//! `scopecheck explain`, and the manual page that is made from the same table.

use std::fmt::Write;

use scopecheck_fixtures::Fault;
use scopecheck_harness::{
    Scenario,
    rules::{self, Rule},
};

use super::list::table;
use crate::{Result, console, subject::unknown};

/// The heading of each family of rules, by the part of their ids before the dot.
const FAMILIES: &[(&str, &str)] = &[
    ("session", "Sessions"),
    ("cron", "Cron"),
    ("card", "Kanban cards"),
    ("terminal", "Terminal policy"),
    ("secret", "Profile secrets"),
    ("run", "Run credentials"),
    ("sink", "Sinks"),
    ("user", "Signed-in users"),
    ("redact", "Redactor"),
    ("dotenv", "`.env` reader"),
];

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Args {
    /// A rule's id, from `scopecheck list rules`
    rule: Option<String>,
    /// Print every rule, and the terms that they use, as Markdown
    #[arg(long)]
    all: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let scenarios = Scenario::built_in()?;
        let Some(id) = self.rule else {
            return console::print(&manual(&scenarios)?);
        };
        let ids = rules::ALL.iter().map(|rule| rule.id);
        let rule = Rule::find(&id).ok_or_else(|| unknown("rule", &id, ids))?;
        console::print(&explanation(&Coverage::of(rule, &scenarios)))
    }
}

/// What tests one rule.
pub(super) struct Coverage<'a> {
    pub(super) rule: &'static Rule,
    pub(super) scenarios: Vec<&'a Scenario>,
    pub(super) faults: Vec<&'static Fault>,
}

impl<'a> Coverage<'a> {
    pub(super) fn of(rule: &'static Rule, scenarios: &'a [Scenario]) -> Self {
        let faults = scopecheck_fixtures::faults().into_iter();
        Self {
            rule,
            scenarios: scenarios
                .iter()
                .filter(|s| s.rules().contains(&rule))
                .collect(),
            faults: faults
                .filter(|fault| fault.rules.contains(&rule.id))
                .collect(),
        }
    }
}

fn explanation(coverage: &Coverage) -> String {
    let Rule {
        id,
        level,
        requirement,
        ..
    } = coverage.rule;
    let mut scenarios = Vec::new();
    for scenario in &coverage.scenarios {
        scenarios.push((scenario.id().into(), scenario.title().into()));
        scenarios.extend(scenario.source().map(|url| (String::new(), url.into())));
    }
    let faults = coverage.faults.iter();
    let faults: Vec<_> = faults
        .map(|fault| (fault.id.into(), fault.summary.into()))
        .collect();
    format!(
        "{id} ({level})\n\n{requirement}\n\nScenarios that check it:\n{}\n\
         Planted faults that break it (--subject reference:FAULT):\n{}",
        table("  ", &scenarios),
        table("  ", &faults)
    )
}

fn manual(scenarios: &[Scenario]) -> Result<String> {
    let mut page = include_str!("terms.md").to_owned();
    let family = |rule: &Rule| rule.id.split('.').next().unwrap_or_default();
    for members in rules::ALL.chunk_by(|a, b| family(a) == family(b)) {
        let prefix = family(members[0]);
        let heading = FAMILIES.iter().find(|(known, _)| *known == prefix);
        write!(
            page,
            "\n## {}\n",
            heading.map_or(prefix, |(_, heading)| heading)
        )?;
        for rule in members {
            let coverage = Coverage::of(rule, scenarios);
            let links = coverage.scenarios.iter();
            let links = links.map(|s| format!("[{0}](../scenarios/{0}.toml)", s.id()));
            let faults = coverage
                .faults
                .iter()
                .map(|fault| format!("`{}`", fault.id));
            write!(
                page,
                "\n### `{}` ({})\n\n{}\n\n- Scenarios: {}\n- Faults: {}\n",
                rule.id,
                rule.level,
                rule.requirement,
                links.collect::<Vec<_>>().join(", "),
                faults.collect::<Vec<_>>().join(", ")
            )?;
        }
    }
    Ok(page)
}
