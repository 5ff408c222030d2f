use super::{
    NewsKind::{self, *},
    *,
};
use crate::report::{
    Verdict::{self, Error, Fail, Inconclusive, Pass},
    record::{Record, Status},
    sample::record,
};

const A: &str = "s/a:1:session.own-identity@task";
const A_PTY: &str = "s/a:1:session.own-identity@pty";
const A_NO_PATH: &str = "s/a:1:session.own-identity";
const B: &str = "s/b:2:sink.masked";
const SHOULD: &str = "s/b:3:terminal.layers";
const FUZZED: &str = "fuzz/redactor:any:redact.no-whole-secret";

fn updated(text: &str, run: &Record) -> String {
    Baseline::parse(text).unwrap().edited(run).unwrap()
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
    assert_eq!(judged("", run.clone()).0, Status::Clean);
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
    ];
    for (text, cause) in cases {
        let message = Baseline::parse(text).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}
