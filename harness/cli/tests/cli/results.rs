//! The parts of docs/results.md that are generated from the runtimes' baselines.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
};

use scopecheck_harness::rules;
use toml::{Table, Value};
use wildmatch::WildMatch;

use crate::{generated::assert_parts_fresh, support::source};

/// The families that judge a part and not a runtime. A baseline with no others is a peer's.
const OF_PARTS: [&str; 2] = ["redact", "dotenv"];

/// One runtime's baseline, by rule.
struct Runtime {
    name: String,
    passing: BTreeSet<String>,
    /// For each reason, the rules that fail for it: broken promises, then designs.
    failing: [BTreeMap<String, BTreeSet<String>>; 2],
}

fn items<'a>(table: &'a Table, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    table
        .get(key)
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
}

fn rule_of(id: &Value) -> String {
    let check = id.as_str().unwrap().split('@').next().unwrap();
    check.rsplit(':').next().unwrap().to_owned()
}

fn family_of(rule: &str) -> &str {
    rule.split('.').next().unwrap()
}

impl Runtime {
    fn read(stem: &str, baseline: &Table) -> Self {
        let mut failing = [BTreeMap::new(), BTreeMap::new()];
        for entry in items(baseline, "known").map(|entry| entry.as_table().unwrap()) {
            let reason = entry
                .get("reason")
                .and_then(Value::as_str)
                .unwrap_or_default();
            for rule in entry
                .get("check")
                .into_iter()
                .chain(items(entry, "checks"))
                .map(rule_of)
            {
                let covers =
                    |mark: &Value| WildMatch::new(mark["rule"].as_str().unwrap()).matches(&rule);
                let is_design = entry.get("by_design") == Some(&Value::Boolean(true))
                    || items(baseline, "by_design").any(covers);
                let rules: &mut BTreeSet<_> = failing[usize::from(is_design)]
                    .entry(reason.to_owned())
                    .or_default();
                rules.insert(rule);
            }
        }
        let passing = baseline
            .get("passing")
            .and_then(Value::as_table)
            .into_iter()
            .flat_map(Table::values);
        let passing = passing
            .flat_map(|checks| checks.as_array().unwrap())
            .map(rule_of);
        let (name, version) = stem.rsplit_once('-').unwrap_or((stem, ""));
        Self {
            name: format!("{name} {version}"),
            passing: passing.collect(),
            failing,
        }
    }

    /// How many of the family's rules are broken, are broken by design alone, and hold.
    fn cell(&self, family: &str) -> String {
        let mut counted = BTreeSet::new();
        let [broken, designs] = self
            .failing
            .each_ref()
            .map(|reasons| Vec::from_iter(reasons.values().flatten()));
        let kinds = [
            (broken, "**# broken**"),
            (designs, "# by design"),
            (Vec::from_iter(&self.passing), "# held"),
        ];
        let parts = kinds.into_iter().filter_map(|(rules, words)| {
            let count = rules
                .into_iter()
                .filter(|rule| family_of(rule) == family && counted.insert(*rule))
                .count();
            (count > 0).then(|| {
                words
                    .replace('#', &count.to_string())
                    .replace(' ', "&nbsp;")
            })
        });
        Some(Vec::from_iter(parts).join("<br>"))
            .filter(|cell| !cell.is_empty())
            .unwrap_or("–".to_owned())
    }
}

fn runtimes() -> Vec<Runtime> {
    let files = fs::read_dir(source("../../fixtures/baselines")).unwrap();
    let files = BTreeSet::from_iter(files.map(|file| file.unwrap().path()));
    let all = files.iter().map(|path| {
        let baseline = fs::read_to_string(path).unwrap().parse().unwrap();
        Runtime::read(path.file_stem().unwrap().to_str().unwrap(), &baseline)
    });
    all.filter(|runtime| {
        runtime
            .passing
            .iter()
            .any(|rule| !OF_PARTS.contains(&family_of(rule)))
    })
    .collect()
}

fn table(runtimes: &[Runtime]) -> String {
    let mut families: Vec<_> = rules::ALL.iter().map(|rule| family_of(rule.id)).collect();
    families.dedup();
    families.retain(|family| !["redact", "user"].contains(family));
    let mut text = format!(
        "| Runtime | `{}` |\n|---|{}\n",
        families.join("` | `"),
        "---|".repeat(families.len())
    );
    for runtime in runtimes {
        let cells = Vec::from_iter(families.iter().map(|family| runtime.cell(family)));
        writeln!(text, "| {} | {} |", runtime.name, cells.join(" | ")).unwrap();
    }
    text
}

fn causes(runtimes: &[Runtime]) -> String {
    let mut text = String::new();
    for runtime in runtimes {
        writeln!(text, "\n### {}", runtime.name).unwrap();
        for (heading, reasons) in ["Broken promise", "Design"].iter().zip(&runtime.failing) {
            let place = |id: &String| rules::ALL.iter().position(|rule| rule.id == id);
            let mut reasons = Vec::from_iter(reasons);
            reasons.sort_by_key(|(_, rules)| rules.iter().map(place).min());
            if !reasons.is_empty() {
                writeln!(text, "\n| {heading} | Rules |\n|---|---|").unwrap();
            }
            for (reason, rules) in reasons {
                assert!(
                    !reason.is_empty(),
                    "{} fails {rules:?} with no reason",
                    runtime.name
                );
                let rules = Vec::from_iter(rules.iter().map(String::as_str)).join("`, `");
                let reason = reason
                    .replace('|', r"\|")
                    .replace('<', "&lt;")
                    .replace('\n', " ");
                writeln!(text, "| {reason} | `{rules}` |").unwrap();
            }
        }
    }
    text + "\n"
}

#[test]
fn its_generated_tables_are_fresh() {
    let runtimes = runtimes();
    let table = format!("\n{}\n", table(&runtimes));
    let parts = [("table", table), ("causes", causes(&runtimes))];
    assert_parts_fresh("docs/results.md", parts);
}
