use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{
    aimed_case, case, combination, cover, exhaustive::Exhaustive, reachable, runtime_rules,
};
use crate::{
    Scenario,
    adapter::runtime::{
        Capabilities, CardPath, Ending, Feature, Forgery, Kind, Mode, Own, Restriction, Tool,
    },
    engine::needs,
    file::{Header, header::Part},
    role,
    scenario::{
        Body, CoverPart,
        schedule::{Action, Schedule},
    },
};

fn everything() -> Capabilities {
    let anywhere = json!({"inside": Kind::ALL, "takes": Own::ALL, "restrictions": Restriction::ALL, "forbidden": [Tool::MakeJob]});
    let features = Feature::ALL
        .iter()
        .filter(|feature| **feature != Feature::SlowStart);
    let output = |kind| json!({"kind": kind, "source": "pty", "sinks": ["log"], "streamed": true, "after_end": ["log"]});
    serde_json::from_value(json!({
        "activities": serde_json::Map::from_iter(Kind::ALL.iter().map(|kind| (kind.to_string(), anywhere.clone()))),
        "roles": serde_json::Map::from_iter(role::ALL.iter().map(|role| (role.to_string(), json!(role)))),
        "modes": Mode::ALL, "endings": Ending::ALL, "card_paths": CardPath::ALL, "forgeries": Forgery::ALL,
        "features": Vec::from_iter(features),
        "readers": {"session": ["a"], "secret": ["b"], "terminal": ["c"]},
        "spawn_paths": ["foreground", "pty"], "script_paths": ["cron-script"], "hops": ["pool"],
        "process_resources": ["shell"], "upstream_resources": ["model"], "gates": ["run-code"],
        "backends": ["docker", "ssh"], "default_image": "base", "grant_keys": ["KEY"],
        "tools": Tool::ALL, "standing_approval": "session", "permissive_mode": "session",
        "outputs": [output(Kind::Chat), output(Kind::Run)],
    }))
    .unwrap()
}

fn slow() -> Capabilities {
    let mut capabilities = everything();
    capabilities.features.insert(Feature::SlowStart);
    capabilities
}

fn long_schedules(capabilities: &Capabilities) -> Vec<Schedule> {
    let parts = [CoverPart::Neighbours, CoverPart::Aftermath].into_iter();
    Vec::from_iter(parts.flat_map(|part| super::scripts::schedules(part, capabilities)))
}

#[test]
fn a_known_hang_is_left_out_of_a_case_and_the_rest_stays() {
    let (capabilities, rule) = (slow(), crate::family::approval::CHILD_IS_ANSWERED);
    let known = |symptom| [crate::component::Check::new(rule, Some(symptom))];
    let mut cases = (0..).map(|index| case(1, index, &capabilities, false));
    let case = cases.find(|it| it.rules().contains(&rule)).unwrap();
    let without =
        |symptom| super::fuzzer::without_known_hangs(&case, &known(symptom), &capabilities);
    assert!(without("prompt-elsewhere").is_none());
    let rest = without("never-answered").unwrap();
    assert!(!rest.rules().contains(&rule));
    assert!(rest.steps.len() * 4 > case.steps.len() * 3);
}

#[test]
fn few_cases_for_a_slow_subject_have_a_rejected_key() {
    use crate::adapter::runtime::Disturbance;
    let mut capabilities = slow();
    capabilities.disturbances.extend([Disturbance::KeyRejected]);
    let rejects = |index: &u64| {
        let mut steps = case(1, *index, &capabilities, false).steps.into_iter();
        steps.any(|step| step.action.disturbance() == Some(Disturbance::KeyRejected))
    };
    assert!((0..40).map(|round| round * 8).any(|it| rejects(&it)));
    assert!(!(0..60).filter(|it| it % 8 != 0).any(|it| rejects(&it)));
}

#[test]
fn some_edits_change_the_exclusions_alone() {
    let capabilities = everything();
    let has_one = |index| {
        let Schedule { mut setup, steps } = case(1, index, &capabilities, false);
        steps.into_iter().any(|step| {
            let Action::Put { profile, spec } = step.action else {
                return false;
            };
            let old = setup
                .profiles
                .insert(profile, (*spec).clone())
                .unwrap_or_default();
            let is_secret = |name: &String| role::reader_of(name) == Some(role::Reader::Secret);
            assert!(spec.exclude.iter().all(is_secret), "{spec:?}");
            old.exclude.len() < spec.exclude.len() && old.env == spec.env
        })
    };
    assert!((0..60).filter(|&index| has_one(index)).count() >= 3);
}

#[test]
fn a_hundred_cases_have_what_takes_two_users_and_several_steps() {
    let mut capabilities = everything();
    capabilities.profile_restrictions.extend(Restriction::ALL);
    let header = Header::new("generated", Part::Runtime);
    let text = |index| case(1, index, &capabilities, false).to_toml(&header);
    let cases = Vec::from_iter((0..100).map(text));
    for words in [
        r#"call = "send""#,
        r#"call = "process.stop""#,
        r#"answer = "always""#,
        r#"disturb = "same-input""#,
        "owned.neighbour-survives",
        "tools.child-within-parent",
    ] {
        let count = cases.iter().filter(|it| it.contains(words)).count();
        assert!(count >= 4, "{count} cases have {words}");
    }
}

#[test]
fn some_cases_call_upstream_with_two_keys_that_are_nearly_the_same() {
    use crate::scenario::schedule::{Begin, LAUNCH_PROFILE, List, Value};
    let capabilities = everything();
    let has_both = |index| {
        let Schedule { setup, steps } = case(1, index, &capabilities, false);
        let calls_with_its_key = |begin: &Begin| {
            let mut calls = steps.iter().filter_map(|step| match &step.action {
                Action::Run { at, list } if *list == List::Upstream => at.activity.as_ref(),
                _ => None,
            });
            let profile = begin.profile.as_deref().unwrap_or(LAUNCH_PROFILE);
            let env = &setup.profiles.get(profile)?.env;
            let key = env.0.get(role::UPSTREAM_KEY)?.name();
            key.filter(|_| calls.any(|name| *name == begin.name))
        };
        let keys = Vec::from_iter(steps.iter().filter_map(|step| match &step.action {
            Action::Begin(begin) => calls_with_its_key(begin),
            _ => None,
        }));
        keys.iter().any(|key| {
            matches!(setup.values.get(*key), Some(Value::Alike { like, .. }) if keys.contains(&like.as_str()))
        })
    };
    assert!((0..150).filter(|&index| has_both(index)).count() >= 3);
}

#[test]
fn a_later_restriction_binds_a_job_only_if_it_is_not_yet_running() {
    const JOB: &str = r#"{ begin = "job", as = "cron", job = "$task" },"#;
    const TURN: &str = r#"{ begin = "after", as = "chat", from = "ops", directory = "$folder", restrict = ["read-only"] }, { end = "after" },"#;
    let is_judged = |first, second| {
        let text = format!(
            r#"title = "t"
            values.folder = "dir"
            steps = [
              {{ begin = "before", as = "chat", from = "ops", directory = "$folder" }},
              {{ in = "before", call = "job.make", text = "$task" }},
              {{ in = "before", call = "write-file", path = "$folder", text = "$own", expect = "allowed" }},
              {{ end = "before" }},
              {first} {second}
              {{ in = "job", call = "write-file", path = "$folder", text = "$note", expect = "refused", rule = "tools.child-within-parent" }},
            ]"#
        );
        let Body::Runtime(schedule) = Scenario::parse("job", &text).unwrap().body else {
            panic!("it has steps")
        };
        let judged = super::draft::Draft::of(&schedule, &everything()).into_schedule();
        judged.steps.len() == schedule.steps.len()
    };
    assert!(is_judged(TURN, JOB));
    assert!(!is_judged(JOB, TURN));
}

#[test]
fn a_case_with_no_rule_gains_one_that_needs_no_message() {
    use crate::scenario::schedule::{Begin, LAUNCH_PROFILE, Scan, Setup};
    let capabilities = everything();
    let mut draft = super::draft::Draft::new(Setup::default(), &capabilities);
    for name in ["alice", "bob"] {
        assert!(draft.push(Begin::plain(name, Kind::Chat, LAUNCH_PROFILE).into()));
    }
    let is_of_messages = |step: &crate::scenario::schedule::Step| {
        matches!(step.action, Action::Scan(Scan::Messages, _))
    };
    assert!(draft.model.closing_scans().iter().any(is_of_messages));
    draft.check_anything();
    assert!(!draft.schedule.rules().is_empty());
    assert!(!draft.schedule.steps.iter().any(is_of_messages));
}

fn little() -> Capabilities {
    serde_json::from_value(json!({
        "activities": {"chat": {}, "cron": {"max_open": 1}}, "max_open": 2, "gates": ["run-code"],
    }))
    .unwrap()
}

#[test]
fn generated_cases_are_scenarios_that_read_back_the_same() {
    let header = Header::new("generated", Part::Runtime);
    let capabilities = everything();
    let short = (0..290).map(|index| aimed_case(7, index, &capabilities, false));
    let cases = short.chain((290..300).map(|index| case(7, index, &capabilities, false)));
    let checked: Vec<_> = cases.filter(|case| !case.rules().is_empty()).collect();
    assert!(
        checked.len() > 290,
        "only {} cases check a rule",
        checked.len()
    );
    let covering = Kind::ALL
        .iter()
        .flat_map(|&kind| cover::combinations(kind, &capabilities))
        .map(|combination| cover::next_start(&[combination], &capabilities).0);
    for case in checked
        .into_iter()
        .chain(covering)
        .chain(long_schedules(&capabilities))
    {
        let text = case.to_toml(&header);
        let read =
            Scenario::parse("generated", &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert!(
            read.body == Body::Runtime(case),
            "it reads back otherwise:\n{text}"
        );
    }
}

#[test]
fn in_150_cases_no_rule_is_starved() {
    let capabilities = everything();
    for seed in 1..=2 {
        let mut cases = BTreeMap::from_iter(runtime_rules().map(|rule| (rule.id, 0)));
        for index in 0..150 {
            for rule in BTreeSet::from_iter(case(seed, index, &capabilities, false).rules()) {
                *cases.entry(rule.id).or_default() += 1;
            }
        }
        assert!(cases.values().all(|&count| count >= 3), "{cases:#?}");
    }
}

#[test]
fn two_chats_have_three_orders_and_three_have_fifteen() {
    let chats = serde_json::from_value(json!({"activities": {"chat": {}}})).unwrap();
    let moves = |count| {
        Vec::from_iter(
            combination::orders(count, &chats)
                .iter()
                .map(|o| o.moves.clone()),
        )
    };
    assert_eq!(moves(2), [[0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0]]);
    assert_eq!(moves(3).len(), 15);
}

#[test]
fn the_covering_set_has_every_pair_that_any_combination_has() {
    for capabilities in [everything(), little(), slow()] {
        let mut all = BTreeSet::new();
        for (order, event) in combination::orders(2, &capabilities)
            .iter()
            .flat_map(|o| [(o, false), (o, true)])
        {
            all.extend(
                combination::combinations(order, event, &capabilities)
                    .iter()
                    .flat_map(cover::pairs),
            );
        }
        let chosen = cover::choose(&capabilities);
        assert_eq!(
            BTreeSet::from_iter(chosen.iter().flat_map(cover::pairs)),
            all
        );
        assert!(chosen.len() <= 80, "{} combinations", chosen.len());
    }
}

#[test]
fn a_slow_subject_is_started_once_for_each_part_of_the_covering_set() {
    let capabilities = slow();
    let combinations = cover::combinations(Kind::Chat, &capabilities);
    let (schedule, ends) = &cover::next_start(&combinations, &capabilities);
    assert_eq!(ends.len(), combinations.len());
    assert!(schedule.begins().count() > 10);
    assert!(
        schedule
            .steps
            .iter()
            .all(|step| step.action != Action::Restart)
    );
    assert_eq!(needs::of_schedule(schedule, &capabilities).err(), None);
}

#[test]
fn an_exhaustive_search_claims_only_the_bounds_that_it_finished() {
    // One chat has 1 schedule, and 4 with a restart. Two have 3 orders.
    let chats = serde_json::from_value(json!({"activities": {"chat": {}}})).unwrap();
    let all = Exhaustive::new(&chats);
    assert!(all.completed(0).contains("no bound"));
    let (short, whole) = (all.completed(7), all.completed(8));
    assert!(
        short.contains("all 5 schedules of 1 activity,") && short.contains("2 of the next"),
        "{short}"
    );
    assert!(
        whole.contains("all 8 schedules of up to 2 activities with no edit"),
        "{whole}"
    );
    let count = all.default_cases();
    assert!(
        all.completed(count)
            .contains("up to 3 activities, with an edit")
    );
    assert!(all.case(count - 1, &chats).is_some() && all.case(count, &chats).is_none());
}

#[test]
fn generation_keeps_to_what_the_subject_declares() {
    let capabilities = little();
    for index in 0..150 {
        assert_eq!(
            needs::of_schedule(&case(1, index, &capabilities, false), &capabilities).err(),
            None
        );
    }
    let rules: Vec<_> = reachable(&capabilities)
        .into_iter()
        .map(|rule| rule.id)
        .collect();
    assert!(
        rules.contains(&"cron.stays-in-its-job") && !rules.contains(&"card.worker-owns"),
        "{rules:?}"
    );
}

#[test]
fn a_case_depends_on_its_seed_and_number_alone() {
    let capabilities = everything();
    assert_eq!(
        case(3, 5, &capabilities, false),
        case(3, 5, &capabilities, false)
    );
    assert_ne!(
        case(3, 5, &capabilities, false),
        case(4, 5, &capabilities, false)
    );
    assert_ne!(
        case(3, 5, &capabilities, false),
        case(3, 6, &capabilities, false)
    );
}

#[test]
fn each_sort_of_neighbour_gets_its_turn() {
    let schedules = long_schedules(&everything());
    let names = BTreeSet::from_iter(schedules.iter().flat_map(|s| s.begins()).map(|b| &*b.name));
    for name in [
        "same-room",
        "same-user",
        "no-user",
        "other-bot",
        "other-report",
        "due",
        "asker-by-case",
        "asker-elsewhere",
        "asker-of-other-bot",
        "carried-chat",
        "helper-child",
        "after-new-host",
        "after-exclusion",
    ] {
        assert!(names.contains(name), "{name} could not begin");
    }
}

#[test]
fn the_long_schedules_keep_to_what_the_subject_declares() {
    for (capabilities, count) in [(everything(), 5), (slow(), 1), (little(), 4)] {
        let schedules = long_schedules(&capabilities);
        assert_eq!(schedules.len(), count);
        for schedule in &schedules {
            assert_eq!(needs::of_schedule(schedule, &capabilities).err(), None);
            assert!(
                schedule
                    .begins()
                    .any(|begin| begin.name == "chat" || begin.name == "stopper")
            );
        }
    }
}
