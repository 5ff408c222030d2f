use super::{Phase::*, Sign::*, *};

const PATIENCE: u64 = 15;

/// Where a turn stands after each sign has come at its second.
fn after(signs: &[(u64, Sign)]) -> Progress {
    let start = Instant::now();
    let first = Progress::new(Duration::from_secs(PATIENCE));
    signs.iter().fold(first, |progress, (second, sign)| {
        progress.after(sign.clone(), start + Duration::from_secs(*second))
    })
}

/// The phase of a turn that is in a tool at second 0, and then gets `signs`.
fn in_a_tool(signs: &[(u64, Sign)]) -> Phase {
    after(&[&[(0, Request), (0, Called)], signs].concat()).phase
}

fn words() -> String {
    "its words".to_owned()
}

fn ended(certain: bool) -> Phase {
    let words = words();
    Ended { words, certain }
}

fn every_sign() -> Vec<Sign> {
    let mut signs = vec![Prompted, Request, Called, Approved, ToldToEnd, Time];
    signs.extend([true, false].map(|reports_end| Denied { reports_end }));
    signs.extend([End, ChatEnd, Hint, Deadline].map(|sign| sign(words())));
    signs
}

#[test]
fn an_ordinary_turn_goes_through_its_phases() {
    let steps = [
        (Time, Starting),
        (Request, AtModel),
        (Called, InTool),
        (Approved, Asking { was_denied: false }),
        (Called, Asking { was_denied: false }),
        (Request, AtModel),
        (ToldToEnd, Closing),
        (ChatEnd(words()), ended(true)),
        (Request, ended(true)),
        (Prompted, Starting),
    ];
    let mut progress = after(&[]);
    for (sign, phase) in steps {
        progress = progress.after(sign.clone(), Instant::now());
        assert_eq!(progress.phase, phase, "after {sign:?}");
    }
}

#[test]
fn a_hint_ends_a_turn_only_if_no_request_follows() {
    for hint in [Hint(words()), ChatEnd(words())] {
        let then = |signs: &[_]| in_a_tool(&[&[(1, hint.clone())], signs].concat());
        assert_eq!(then(&[(PATIENCE, Time)]), InTool);
        assert_eq!(then(&[(9, hint.clone()), (16, Time)]), ended(false));
        assert_eq!(then(&[(2, Request), (3, Called), (99, Time)]), InTool);
        assert_eq!(then(&[(99, Time), (99, Request)]), AtModel);
    }
}

#[test]
fn the_end_of_another_turn_of_the_chat_is_not_held_against_a_waiting_one() {
    let signs = [(0, Request), (1, ChatEnd(words())), (2, Called), (99, Time)];
    assert_eq!(after(&signs).phase, InTool);
}

#[test]
fn a_denial_may_end_a_turn() {
    let denied = |reports_end| (0, Denied { reports_end });
    let hinted = [denied(false), (1, Hint(words())), (3, Time)];
    assert_eq!(in_a_tool(&hinted), ended(false));
    let unreported = in_a_tool(&[denied(false), (PATIENCE, Time)]);
    assert!(matches!(unreported, Ended { certain: false, .. }));
    let waiting = in_a_tool(&[denied(true), (99, Time)]);
    assert_eq!(waiting, Asking { was_denied: true });
}

#[test]
fn a_stopped_turn_that_calls_the_model_again_has_not_ended() {
    let hung_up = [(0, Request), (0, ToldToEnd), (1, Hint(words())), (99, Time)];
    assert!(after(&hung_up).shows_end() && after(&hung_up).phase == Closing);
    assert!(!after(&[&hung_up[..], &[(99, Request)]].concat()).shows_end());
}

#[test]
fn a_silent_turn_names_its_wait_until_it_calls_the_model() {
    let deadline = || (60, Deadline(words()));
    let silent = in_a_tool(&[deadline(), (61, Called), (99, Time)]);
    assert_eq!(silent, Silent(words()));
    assert_eq!(in_a_tool(&[deadline(), (61, Request)]), AtModel);
}

/// Tries every order of four signs.
#[test]
fn no_clock_makes_an_end_certain_or_ends_a_turn_that_gave_no_sign() {
    let signs = every_sign();
    for number in 0..signs.len().pow(4) {
        let pick = |place| signs[number / signs.len().pow(place) % signs.len()].clone();
        let story = [0, 1, 2, 3].map(|place| (u64::from(place) * 99, pick(place)));
        let before = after(&story);
        for clock in [Time, Deadline(words())] {
            let then = after(&[&story[..], &[(999, clock)]].concat());
            assert!(before.shows_end() || !then.shows_end(), "{story:?}");
            assert_eq!(then.phase == ended(true), before.phase == ended(true));
        }
    }
}
