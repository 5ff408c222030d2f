use super::*;
use crate::report::{
    Asset, Evidence, Symptom,
    Verdict::{self, Error, Fail, Inconclusive, Pass},
    record::{Record, Status},
    sample::record,
    standing::NewsKind::{self, *},
};

const A: &str = "s/a:1:session.own-identity@task";
const A_PTY: &str = "s/a:1:session.own-identity@pty";
const A_NO_PATH: &str = "s/a:1:session.own-identity";
const B: &str = "s/b:2:sink.masked";
const SHOULD: &str = "s/b:3:terminal.layers";
const FUZZED: &str = "fuzz/redactor:any:redact.no-whole-secret";

fn updated(text: &str, run: &Record) -> String {
    Baseline::parse(text).unwrap().edited(run, false).unwrap()
}

fn recorded(checks: &[(&str, Verdict)]) -> String {
    updated("", &record(checks))
}

fn judged(text: &str, mut run: Record) -> (Status, Vec<(String, NewsKind)>) {
    Baseline::parse(text).unwrap().judge(&mut run);
    (
        run.status().0,
        run.baseline.unwrap().news.into_iter().collect(),
    )
}

#[test]
fn each_change_of_a_check_is_news_or_not() {
    use Status::*;
    let cases = [
        (Fail, Fail, Clean, None),
        (Pass, Pass, Clean, None),
        (Verdict::Unsupported, Verdict::Unsupported, Clean, None),
        (Verdict::Unsupported, Pass, Clean, None),
        (Pass, Fail, Failed, Some(NewFailure)),
        (Verdict::Unsupported, Fail, Failed, Some(NewFailure)),
        (Error, Fail, Failed, Some(NewFailure)),
        (Inconclusive, Fail, Failed, Some(NewFailure)),
        (Fail, Pass, Failed, Some(Mended)),
        (Fail, Verdict::Unsupported, Failed, Some(Unsupported)),
        (Pass, Verdict::Unsupported, Failed, Some(Unsupported)),
        (Fail, Error, Unsettled, None),
        (Error, Error, Unsettled, None),
        (Inconclusive, Inconclusive, Unsettled, None),
    ];
    for (before, after, status, news) in cases {
        let text = recorded(&[(A, before), (B, Pass)]);
        let run = record(&[(A, after), (B, Pass)]);
        let news = Vec::from_iter(news.map(|kind| (A.to_owned(), kind)));
        assert_eq!(
            judged(&text, run.clone()),
            (status, news),
            "{before} to {after}"
        );

        let text = updated(&text, &run);
        assert_eq!(
            judged(&text, run.clone()).1,
            [],
            "{before} to {after}, updated"
        );
        assert_eq!(
            updated(&text, &run),
            text,
            "a second update changes nothing"
        );
    }
}

#[test]
fn an_entry_with_no_result_is_explained_by_the_rest_of_its_scenario() {
    let cases = [
        ((A_PTY, Pass), Some(Gone)),
        ((A_NO_PATH, Verdict::Unsupported), Some(Unsupported)),
        ((A_NO_PATH, Error), None),
    ];
    for before in [Pass, Fail] {
        for (check, news) in cases {
            let news = Vec::from_iter(news.map(|kind| (A.to_owned(), kind)));
            assert_eq!(judged(&recorded(&[(A, before)]), record(&[check])).1, news);
        }
    }
}

#[test]
fn a_pass_of_the_flow_check_may_be_missing_while_its_rule_is_judged_elsewhere() {
    let [own, other] = [
        "s/a:anywhere:chat.reply-routed",
        "s/b:anywhere:chat.reply-routed",
    ];
    for (before, run, is_news) in [
        (Pass, [(A, Pass), (other, Pass)], false),
        (Fail, [(A, Pass), (other, Pass)], true),
        (Pass, [(A, Pass), (B, Pass)], true),
        (Pass, [(A, Verdict::Unsupported), (other, Pass)], true),
        (Pass, [(B, Pass), (other, Pass)], true),
    ] {
        let (_, news) = judged(&recorded(&[(own, before)]), record(&run));
        assert_eq!(!news.is_empty(), is_news, "{before}, then {run:?}");
    }
}

#[test]
fn a_scenario_that_is_gone_is_news_to_a_run_that_would_select_it() {
    let text = recorded(&[(A, Fail), (B, Pass)]);
    for (selection, noticed) in [
        (&[][..], true),
        (&["./s/"], true),
        (&["."], true),
        (&["./"], true),
        (&["s/*"], true),
        (&["s/b"], false),
    ] {
        let mut run = record(&[(B, Pass)]);
        run.selection = selection.iter().map(ToString::to_string).collect();
        assert_eq!(updated(&text, &run).contains(A), !noticed, "{selection:?}");
        assert_eq!(
            judged(&text, run).1.len(),
            usize::from(noticed),
            "{selection:?}"
        );
    }
}

#[test]
fn a_new_failure_of_a_should_rule_counts_only_under_strict() {
    let mut run = record(&[(SHOULD, Fail)]);
    assert_eq!(judged("", run.clone()), (Status::Clean, vec![]));
    run.strict = true;
    assert_eq!(judged("", run).0, Status::Failed);
}

#[test]
fn a_search_alone_does_not_mend_an_entry() {
    let mut run = record(&[(FUZZED, Pass)]);
    let texts = ["", "case = 'saved'"].map(|case| format!("[[known]]\ncheck = '{FUZZED}'\n{case}"));
    for text in &texts {
        assert!(updated(text, &run).contains("[[known]]"));
        assert_eq!(judged(text, run.clone()), (Status::Clean, vec![]));
    }
    run.report.results[0].replayed = true;
    assert_eq!(judged(&texts[1], run).1, [(FUZZED.to_owned(), Mended)]);
}

#[test]
fn an_update_keeps_reasons_comments_and_line_ends() {
    let text = format!(
        "# ours\nformat = 1\n\n# ask ops\n[[known]]\ncheck = '{A}'\nreason = 'ticket 7' # old\n\n\
         [[known]]\ncheck = '{B}'\n\n[passing]\n# slow\n's/a' = ['1:session.own-identity@pty']\n"
    );
    let run = record(&[(A, Error), (A_PTY, Pass), (B, Pass), (SHOULD, Fail)]);
    let edited = updated(&text, &run);
    insta::assert_snapshot!(edited);
    assert_eq!(
        updated(&text.replace('\n', "\r\n"), &run),
        edited.replace('\n', "\r\n")
    );
}

#[test]
fn inline_tables_are_updated_too() {
    let text = format!("known = [{{ check = '{A}', reason = 'kept' }}]\npassing = {{}}");
    let run = record(&[(A, Fail), (B, Fail), (SHOULD, Pass)]);
    let text = updated(&text, &run);
    assert!(text.contains("kept"));
    assert_eq!(judged(&text, run), (Status::Clean, vec![]));
}

#[test]
fn dotted_keys_are_updated_too() {
    let text = "passing.'s/b' = ['2:sink.masked']";
    let run = record(&[(A, Fail), (B, Pass), (SHOULD, Pass)]);
    let baseline = Baseline::parse(&updated(text, &run)).unwrap();
    assert_eq!((baseline.known.len(), baseline.passing.len()), (1, 2));
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("format = 2\nlater = true", "has format 2"),
        (
            "[[known]]\ncheck = 'a'\nreson = ''",
            "did you mean `reason`?",
        ),
        (
            "[[known]]\ncheck = 'a'\n[[known]]\ncheck = 'a'",
            "listed twice",
        ),
        ("[[known]]\nreason = ''", "missing field `check`"),
        (
            "[[known]]\ncheck = 'a'\nchecks = ['b']",
            "not for a finding",
        ),
        (
            "[[inconclusive]]\ncheck = 'a'\nreason = ' '",
            "needs a reason",
        ),
        ("[[by_design]]\nrule = 'a'\nwhy = ''", "needs a reason"),
        (
            "[[by_design]]\nrule = 'sink.maskd'\nwhy = 'x'",
            "did you mean `sink.masked`?",
        ),
        (
            "[[by_design]]\nrule = 'snk.*'\nwhy = 'x'",
            "unknown rule `snk.*`",
        ),
        (
            "[[inconclusive]]\ncheck = 's/*:*:snk.*'\nreason = 'x'",
            "unknown rule `snk.*`",
        ),
        (
            "[[known]]\ncheck = 'a'\nharms = ['identity-lots']",
            "unknown harm",
        ),
    ];
    for (text, cause) in cases {
        let message = Baseline::parse(text).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}

fn reasons(text: &str) -> Vec<(String, String)> {
    let known = Baseline::parse(text).unwrap().known.into_iter();
    let mut known: Vec<_> = known.map(|(id, entry)| (id, entry.reason)).collect();
    known.sort_by(|a, b| a.1.cmp(&b.1));
    known
}

#[test]
fn a_reason_follows_its_failure_through_an_edit_of_the_scenario() {
    let id = |place: &str| format!("{place}:sink.masked@pty");
    let entry = |place, why| {
        format!(
            "[[known]]\ncheck = '{}' # note\nreason = '{why}'\n",
            id(place)
        )
    };
    let text = entry("s/a:al.act-2", "first") + &entry("s/a:al.act-3", "second");
    let edits = [
        (["s/a:al.act-3", "s/a:al.act-4"], Some("s/a:al.act-2")),
        (["s/a:al.act", "s/a:al.act-2"], None),
        (["s/a:bo.act-2", "s/a:bo.act-3"], None),
        (["s/b:al.act-2", "s/b:al.act-3"], None),
    ];
    for (failing, inserted) in edits {
        let checks = failing
            .map(|place| (id(place), Fail))
            .into_iter()
            .chain(inserted.map(|place| (id(place), Pass)));
        let checks: Vec<_> = checks.collect();
        let run = record(&Vec::from_iter(
            checks.iter().map(|(id, v)| (id.as_str(), *v)),
        ));
        let text = updated(&text, &run);
        assert_eq!(
            reasons(&text),
            [
                (id(failing[0]), "first".into()),
                (id(failing[1]), "second".into())
            ]
        );
        assert_eq!(text.matches("# note").count(), 2);
        assert_eq!(judged(&text, run), (Status::Clean, vec![]));
    }
}

#[test]
fn a_mended_failure_does_not_lend_its_reason_to_another_step() {
    let text = format!("[[known]]\ncheck = '{B}'\nreason = 'old'");
    let other = "s/b:other:sink.masked";
    let text = updated(&text, &record(&[(B, Pass), (other, Fail)]));
    assert_eq!(reasons(&text), [(other.to_owned(), String::new())]);
}

#[test]
fn a_finding_has_one_reason_and_a_new_check_of_it_is_still_news() {
    let first = record(&[(A, Fail), (A_PTY, Pass), (B, Fail)]);
    let text = Baseline::default().edited(&first, true).unwrap();
    let text = text.replacen("reason = \"\"", "reason = 'one cause'", 1);
    assert_eq!(judged(&text, first), (Status::Clean, vec![]));

    let spread = record(&[(A, Fail), (A_PTY, Fail), (B, Fail)]);
    assert_eq!(
        judged(&text, spread.clone()).1,
        [(A_PTY.to_owned(), NewFailure)]
    );
    let text = updated(&text, &spread);
    assert_eq!(
        reasons(&text)
            .iter()
            .filter(|(_, why)| why == "one cause")
            .count(),
        2
    );
    assert_eq!(text.matches("one cause").count(), 1);
    assert!(!updated(&text, &record(&[(A, Pass), (A_PTY, Pass), (B, Fail)])).contains("one cause"));
}

#[test]
fn a_rule_that_is_broken_by_design_fails_only_a_strict_run() {
    let text = "[[by_design]]\nrule = 'sink.*'\nwhy = 'it masks nothing'\n";
    let mut run = record(&[(B, Fail)]);
    assert_eq!(judged(text, run.clone()), (Status::Clean, vec![]));
    assert_eq!(
        judged(text, record(&[(A, Fail), (B, Fail)])).0,
        Status::Failed
    );
    assert_eq!(judged(text, record(&[(B, Error)])).0, Status::Unsettled);
    let recorded = updated(text, &run);
    assert!(
        recorded.contains(text) && recorded.contains("by_design = true"),
        "{recorded}"
    );
    run.strict = true;
    assert_eq!(judged(text, run).0, Status::Failed);
}

#[test]
fn only_the_accepted_checks_may_be_inconclusive() {
    let text = "[[inconclusive]]\ncheck = 's/a:*'\nreason = 'no PTY in CI'\n";
    for (checks, status) in [
        ([(A, Inconclusive), (B, Pass)], Status::Clean),
        ([(A, Pass), (B, Inconclusive)], Status::Unsettled),
        ([(A, Error), (B, Pass)], Status::Unsettled),
        ([(A, Fail), (B, Pass)], Status::Failed),
        (
            [(A, Inconclusive), (A_PTY, Inconclusive)],
            Status::Unsettled,
        ),
    ] {
        assert_eq!(judged(text, record(&checks)).0, status, "{checks:?}");
        assert!(updated(text, &record(&checks)).contains(text));
    }
}

#[test]
fn a_rule_that_this_release_does_not_know_is_held_like_any_other() {
    let (custom, no_path) = ("my:dir@2/a:1:custom.mine@pty", "my:dir@2/a:1:custom.mine");
    let text = recorded(&[(custom, Fail)]);
    assert_eq!(
        judged(&text, record(&[(custom, Fail)])),
        (Status::Clean, vec![])
    );
    let news = |run| judged(&text, record(&[run])).1;
    assert_eq!(
        news((no_path, Verdict::Unsupported)),
        [(custom.to_owned(), Unsupported)]
    );
    assert_eq!(news((no_path, Error)), []);
}

#[test]
fn a_pass_that_turns_into_a_failure_is_news_whatever_would_excuse_it() {
    let design = "[[by_design]]\nrule = 'sink.*'\nwhy = 'it masks nothing'\n";
    let searched = "fuzz/schedules:any:terminal.layers";
    let on_a_path = &format!("{searched}@pty");
    for (passed, failed) in [(SHOULD, SHOULD), (B, B), (searched, on_a_path)] {
        let text = updated(design, &record(&[(passed, Pass)]));
        let run = record(&[(failed, Fail)]);
        assert_eq!(judged(design, run.clone()), (Status::Clean, vec![]));
        let news = vec![(failed.to_owned(), NewFailure)];
        assert_eq!(judged(&text, run.clone()), (Status::Failed, news));
        assert_eq!(judged(&updated(&text, &run), run), (Status::Clean, vec![]));
    }
}

#[test]
fn a_pass_that_turns_inconclusive_under_a_glob_is_news_once() {
    let glob = "[[inconclusive]]\ncheck = 's/a:*'\nreason = 'no PTY in CI'\n";
    let text = updated(glob, &record(&[(A, Pass), (B, Pass)]));
    let run = record(&[(A, Inconclusive), (B, Pass)]);
    let news = vec![(A.to_owned(), NewsKind::Inconclusive)];
    assert_eq!(judged(&text, run.clone()), (Status::Failed, news));
    assert_eq!(judged(&updated(&text, &run), run), (Status::Clean, vec![]));
}

/// A run in which each check fails with this harm to an identity.
fn harmed(checks: &[(&str, Symptom)]) -> Record {
    let mut run = record(&Vec::from_iter(checks.iter().map(|(id, _)| (*id, Fail))));
    for (result, (_, symptom)) in run.report.results.iter_mut().zip(checks) {
        let facts = &mut result.evidence.insert(Evidence::default()).facts;
        (facts.asset, facts.symptom) = (Some(Asset::Identity), Some(*symptom));
    }
    run
}

#[test]
fn a_known_failure_that_shows_another_harm_is_news_and_keeps_its_reason() {
    use Symptom::{Crossed, Lost};
    for [first, second] in [[A, A_PTY], ["s/a:1:custom.mine", "s/a:2:custom.mine"]] {
        let before = harmed(&[(first, Lost), (second, Lost)]);
        let after = harmed(&[(first, Lost), (second, Crossed)]);
        for by_finding in [false, true] {
            let text = Baseline::default().edited(&before, by_finding).unwrap();
            let text = text.replace("reason = \"\"", "reason = 'ours'");
            assert_eq!(judged(&text, before.clone()), (Status::Clean, vec![]));
            let news = vec![(second.to_owned(), OtherHarm)];
            assert_eq!(judged(&text, after.clone()), (Status::Failed, news.clone()));

            let text = updated(&text, &after);
            assert_eq!(judged(&text, after.clone()), (Status::Clean, vec![]));
            assert_eq!(judged(&text, before.clone()).1, news, "{text}");
            assert!(reasons(&text).iter().all(|(_, why)| why == "ours"));
        }
    }
}

#[test]
fn an_entry_with_no_harms_has_that_of_its_finding_or_gains_the_one_that_it_shows() {
    let [lost, crossed] = [Symptom::Lost, Symptom::Crossed].map(|it| harmed(&[(A, it)]));
    for (name, allows_lost, allows_crossed) in [
        ("identity-lost@task", true, false),
        ("identity-lost-2", true, false),
        ("identity@task", false, true),
        ("session.own-identity", false, false),
        ("our ticket", true, true),
    ] {
        let text = format!("[[known]]\nfinding = '{name}'\nchecks = ['{A}']");
        let allows = |text: &str, run: &Record| judged(text, run.clone()).0 == Status::Clean;
        assert_eq!(allows(&text, &lost), allows_lost, "{name}");
        assert_eq!(allows(&text, &crossed), allows_crossed, "{name}");
        let text = updated(&text, &lost);
        assert!(allows(&text, &lost) && !allows(&text, &crossed), "{text}");
    }
}

#[test]
fn a_search_keeps_each_harm_that_some_seed_showed() {
    let runs = [Symptom::Lost, Symptom::Crossed].map(|it| harmed(&[(FUZZED, it)]));
    let text = updated(&updated("", &runs[0]), &runs[1]);
    for run in runs {
        assert_eq!(judged(&text, run), (Status::Clean, vec![]));
    }
}

#[test]
fn the_reasons_of_vanished_checks_go_to_the_new_failures_of_their_scenario_and_rule() {
    let id = |step: &str| format!("s/a:{step}:sink.masked");
    let (x, y, z, other) = (id("x"), id("y"), id("z"), "s/a:x:terminal.layers");
    let cases: [(&[&str], &[&str], &[&str]); 4] = [
        (&[A], &[A, &x], &["", "why 1"]),
        (&[&x], &[&y, &z, other], &["", "why 1", "why 1"]),
        (&[&x, &y], &[&z], &["why 1; why 2"]),
        (&[&x, &y], &[&y], &["why 2; why 1"]),
    ];
    for (before, after, expected) in cases {
        let entry = |(n, id)| format!("[[known]]\ncheck = '{id}'\nreason = 'why {n}'\n");
        let text: String = (1..).zip(before).map(entry).collect();
        let run = record(&Vec::from_iter(after.iter().map(|id| (*id, Fail))));
        let text = updated(&text, &run);
        let found = Vec::from_iter(reasons(&text).into_iter().map(|(_, why)| why));
        assert_eq!(found, expected, "{text}");
        assert_eq!(judged(&text, run), (Status::Clean, vec![]));
    }
}
