//! Committed files that the binary generates.

use std::{env, fs};

use crate::support::{Workdir, source};

const FILES: &[(&str, &str)] = &[
    ("docs/rules.md", "explain --all"),
    ("docs/schema/protocol.json", "schema protocol"),
    ("docs/schema/scenario.json", "schema scenario"),
    ("docs/schema/recipe.json", "schema recipe"),
    ("docs/schema/report.json", "schema report"),
];

#[test]
fn files_are_fresh() {
    for (file, line) in FILES {
        assert_fresh(file, &Workdir::new().run(line, 0).stdout);
    }
}

#[test]
fn the_flow_table_is_fresh() {
    let table = format!("\n{}\n", scopecheck_harness::internal::flow_table());
    assert_parts_fresh("docs/architecture.md", [("flows", table)]);
}

#[test]
fn the_guide_shows_the_example_workflow() {
    let workflow = fs::read_to_string(source("../../docs/examples/github-actions.yml")).unwrap();
    let block = format!("\n```yaml\n{workflow}```\n\n");
    assert_parts_fresh("docs/guides/ci.md", [("workflow", block)]);
}

/// Checks the parts of a page that stand between `<!-- generated: NAME -->` and `<!-- end -->`.
pub(crate) fn assert_parts_fresh<const N: usize>(file: &str, parts: [(&str, String); N]) {
    let mut page = fs::read_to_string(source("../..").join(file)).unwrap();
    for (name, text) in parts {
        let marker = format!("<!-- generated: {name} -->\n");
        let start = page.find(&marker).unwrap() + marker.len();
        let end = start + page[start..].find("<!-- end -->").unwrap();
        page.replace_range(start..end, &text);
    }
    assert_fresh(file, &page);
}

pub(crate) fn assert_fresh(file: &str, fresh: &str) {
    let path = source("../..").join(file);
    if env::var_os("SCOPECHECK_REGENERATE").is_some() {
        fs::write(&path, fresh).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == fresh,
        "{file} is stale. Regenerate it with:\n  \
         SCOPECHECK_REGENERATE=1 cargo test -p scopecheck --test cli generated"
    );
}
