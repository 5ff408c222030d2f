use crate::{
    report::{Asset, CheckResult, Evidence, Facts, Judgement, Symptom},
    rules::Rule,
};

fn failure(scenario: &str, rule: &str, path: &str, asset: Asset, symptom: Symptom) -> CheckResult {
    let facts = Facts {
        asset: Some(asset),
        symptom: Some(symptom),
        ..Facts::default()
    };
    let judgement = Judgement::Fail(Box::new(Evidence {
        facts,
        ..Evidence::default()
    }));
    CheckResult::new(
        scenario,
        "step",
        Rule::find(rule).unwrap(),
        Some(path),
        judgement,
    )
}

fn sizes(results: &[CheckResult]) -> Vec<usize> {
    super::of(results, |_| None)
        .iter()
        .map(|finding| finding.checks.len())
        .collect()
}

#[test]
fn one_leak_is_one_finding_on_any_path_and_comes_before_a_loss() {
    let results = [
        failure(
            "a",
            "session.nesting-restores",
            "reader",
            Asset::Identity,
            Symptom::Lost,
        ),
        failure(
            "b",
            "session.own-identity",
            "pty",
            Asset::Identity,
            Symptom::Crossed,
        ),
        failure(
            "c",
            "session.starts-clean",
            "pool+shell",
            Asset::Identity,
            Symptom::Crossed,
        ),
    ];
    assert_eq!(sizes(&results), [2, 1]);
}

#[test]
fn masking_nothing_is_one_finding_and_each_gap_in_a_masker_is_another() {
    let unmasked = |path| failure("a", "sink.masked", path, Asset::Secret, Symptom::Unmasked);
    let gaps = ["answer/chat", "answer/final", "error/log"].map(unmasked);
    assert_eq!(sizes(&gaps), [2, 1]);
    assert_eq!(
        sizes(&[&gaps[..], &[unmasked("foreground/tool-output")]].concat()),
        [4]
    );
}

#[test]
fn a_kind_of_secret_that_gets_past_a_masker_is_a_finding_of_its_own() {
    let unmasked = |kind: &str| {
        let path = "foreground/tool-output";
        let mut check = failure(kind, "sink.masked", path, Asset::Secret, Symptom::Unmasked);
        check.evidence.as_mut().unwrap().facts.secret_kind = Some(kind.to_owned());
        check
    };
    assert_eq!(sizes(&["nested", "launch"].map(unmasked)), [1, 1]);
    let with_no_masker = ["nested", "launch", "opaque", "vendor-shaped"];
    assert_eq!(sizes(&with_no_masker.map(unmasked)), [3, 1]);
}

#[test]
fn each_way_past_a_masker_is_a_finding_unless_pieces_explain_it() {
    let evaded = |rule| failure("a", rule, "pty/poll", Asset::Secret, Symptom::MaskEvaded);
    let ways = ["sink.masked", "sink.masked-before-cut"].map(evaded);
    assert_eq!(sizes(&ways), [1, 1]);
    let in_pieces = [evaded("sink.masked-across-chunks")];
    assert_eq!(sizes(&[&ways[..], &in_pieces].concat()), [3]);
}

#[test]
fn a_title_names_no_path() {
    let leak = [failure(
        "a",
        "session.own-identity",
        "my",
        Asset::Identity,
        Symptom::Crossed,
    )];
    let finding = &super::of(&leak, |_| None)[0];
    assert_eq!(finding.title, "An activity gets another's identity");
    assert_eq!(finding.id, "identity@my");
}
