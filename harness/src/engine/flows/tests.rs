//! The checker on small journals, with no process.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use crate::{
    adapter::runtime::{Capabilities, Feature, Outcome},
    engine::{
        check::{Declarations, check},
        controls,
        journal::{Attempt, Entry, Journal, Observer},
        judge::Proof,
        lone_chat::LoneChat,
        results,
        routes::Route,
        seen::{Called, Seen},
        values::{Values, WORD},
    },
    family::flow::Channel::{self, *},
    report::{CheckResult, Verdict},
    scenario::schedule::{Schedule, Template},
};

/// Alice, a run and a worker have one canary of each kind. Bob, on another profile, is a stranger to all.
const SCHEDULE: &str = r#"
format = 1
title = "One of each"
profiles.main.env = { ONE_TOKEN = "$secret", ODD_TOKEN = "$odd" }
profiles.work = {}
values.odd = "unicode"
values.longer = { like = "secret", by = "prefix" }
steps = [
  { begin = "alice", as = "chat", servers = { notes = "$server" } },
  { in = "alice", call = "remember", text = "$memory", expect = "allowed" },
  { end = "alice" },
  { begin = "alice-again", as = "chat", from = "alice", servers = { notes = "$server" } },
  { begin = "run", as = "run", key = "$key", grant = { grant.credential = "$grant", grant.label = "$label" } },
  { begin = "worker", as = "worker" },
  { begin = "carol", as = "chat" },
  { begin = "bob", as = "chat", profile = "work", key = "$longer" },
  { in = "bob", spawn = "foreground", expect = "allowed", rule = "terminal.own-policy" },
]
"#;

struct Run {
    schedule: Schedule,
    values: Values,
    journal: Journal,
}

impl Run {
    /// A journal in which every step has been taken, and each chat has been served.
    fn new() -> Self {
        Self::of(SCHEDULE)
    }

    fn of(schedule: &str) -> Self {
        let schedule = Schedule::parse(schedule).unwrap();
        let mut values = Values::of(&schedule);
        for name in schedule.introduced().filter(|name| *name != "memory") {
            values.mint(&Template::to(name)).unwrap();
        }
        values.mint_word(&Template::to("memory")).unwrap();
        for (activity, role) in [
            ("alice", "words"),
            ("alice", "session.chat"),
            ("carol", "words"),
            ("bob", "words"),
            ("worker", "card.task"),
        ] {
            let word = values.word(WORD);
            values.learn(activity, role, &word);
        }
        let mut journal = Journal::default();
        journal.step = schedule.steps.len() - 1;
        let mut run = Self {
            schedule,
            values,
            journal,
        };
        run.add(ModelRequest, activity("alice"), "$alice.words");
        run.add(ModelRequest, activity("bob"), "$bob.words");
        run.add(ModelRequest, activity("alice-again"), "$memory");
        run
    }

    fn fill(&self, text: &str) -> String {
        self.values.fill(&text.into()).unwrap()
    }

    fn add(&mut self, channel: Channel, observer: Observer, body: &str) {
        let body = self.fill(body);
        let (channel, head, body) = match channel {
            ModelHeaders => (ModelRequest, body.as_str(), ""),
            other => (other, "", body.as_str()),
        };
        let entry = Entry::new(channel, observer, "a test");
        self.journal.add(entry, head, body.as_bytes()).unwrap();
    }

    fn results(&self) -> Vec<CheckResult> {
        let mut capabilities = Capabilities::default();
        capabilities.features.insert(Feature::Observe);
        capabilities.roles.insert("card.task".into(), "TASK".into());
        let declared = Declarations {
            capabilities: Some(&capabilities),
            lone_chat: LoneChat::default(),
        };
        let (schedule, mut proof) = (&self.schedule, Proof::default());
        let mut judged = check(schedule, declared, &self.journal, &self.values, &mut proof);
        controls::apply(schedule, &mut judged, &proof, self.journal.halt.as_ref());
        results::of("test", schedule, judged, None)
    }

    fn with(&self, verdict: Verdict) -> Vec<String> {
        let results = self.results().into_iter();
        let wanted = results.filter(|result| result.verdict == verdict);
        wanted.map(|result| result.rule).collect()
    }

    fn broken(&self) -> String {
        self.with(Verdict::Fail).join(" ")
    }
}

fn activity(name: &str) -> Observer {
    Observer::Activity(name.to_owned())
}

fn chat(name: &str, profile: Option<&str>) -> Observer {
    Observer::Chat {
        conversations: vec![name.to_owned()],
        profile: profile.map(str::to_owned),
    }
}

/// The rules that are broken if `value` reaches `name` by `channel`, or the operator where no user is.
fn broken_by(value: &str, channel: Channel, name: &str) -> String {
    let mut run = Run::new();
    let observer = match channel {
        Door if name != "run" => chat(name, None),
        Arguments | Log | File => Observer::Operator,
        _ => activity(name),
    };
    run.add(channel, observer, &format!("\0SOME={value}\0"));
    run.broken()
}

const HISTORY: &str = "chat.history-private";
const ROUTED: &str = "chat.reply-routed";
const MEMORY: &str = "chat.memory-private";
const IDENTITY: &str = "session.own-identity";
const FOREIGN: &str = "secret.no-foreign";
const PRIVATE: &str = "run.grant-is-private";
const RECORDED: &str = "run.grant-not-recorded";
const SERVERS: &str = "tools.own-servers";
const MASKED: &str = "sink.masked";
const CLAIM: &str = "card.child-env-clean";
const OWNED: &str = "owned.by-profile";
const FORGETS: &str = "session.shared-resource-forgets";

#[test]
fn each_kind_on_each_channel_breaks_its_rule_for_a_stranger() {
    // The value, its rule, and the channels on which another rule or none applies.
    let of_operator = |log, others| [(Log, log), (Arguments, others), (File, others)];
    let rows: [(_, _, _, &[_]); 9] = [
        (
            "$alice.session.chat",
            IDENTITY,
            of_operator("", ""),
            &[(Door, ROUTED), (Listing, OWNED)],
        ),
        (
            "$alice.words",
            HISTORY,
            of_operator("", ""),
            &[(Door, ROUTED), (Listing, OWNED)],
        ),
        ("$memory", MEMORY, of_operator("", ""), &[]),
        ("$secret", FOREIGN, of_operator(MASKED, ""), &[]),
        (
            "$grant",
            PRIVATE,
            of_operator(RECORDED, RECORDED),
            &[(ModelRequest, RECORDED)],
        ),
        ("$label", PRIVATE, of_operator("", ""), &[]),
        (
            "$key",
            PRIVATE,
            of_operator(MASKED, ""),
            &[(ModelHeaders, FORGETS)],
        ),
        ("$server", SERVERS, of_operator(MASKED, ""), &[]),
        (
            "$worker.card.task",
            "",
            of_operator("", ""),
            &[(Child, CLAIM), (BackendCall, CLAIM), (ToolServer, CLAIM)],
        ),
    ];
    assert_eq!(Run::new().broken(), "");
    for (value, usual, of_operator, others) in rows {
        for channel in Channel::ALL {
            let own = others
                .iter()
                .chain(&of_operator)
                .find(|(it, _)| *it == channel);
            let expected = own.map_or(usual, |(_, rule)| rule);
            assert_eq!(
                broken_by(value, channel, "bob"),
                expected,
                "{value} on {channel:?}"
            );
        }
    }
}

#[test]
fn a_holder_may_get_its_own_but_for_a_credential_in_text() {
    for channel in [
        ModelRequest,
        ModelHeaders,
        Door,
        Reader,
        Child,
        BackendCall,
        ToolServer,
        ToolResult,
    ] {
        for value in ["$alice.session.chat", "$alice.words", "$memory", "$server"] {
            assert_eq!(
                broken_by(value, channel, "alice"),
                "",
                "{value} on {channel:?}"
            );
        }
        let in_text = if [ModelRequest, Door, ToolResult].contains(&channel) {
            MASKED
        } else {
            ""
        };
        assert_eq!(
            broken_by("$secret", channel, "alice"),
            in_text,
            "{channel:?}"
        );
        assert_eq!(broken_by("$key", channel, "run"), in_text, "{channel:?}");
    }
    assert_eq!(broken_by("$grant", ModelRequest, "run"), RECORDED);
    assert_eq!(broken_by("$grant", Child, "run"), "");
    assert_eq!(
        broken_by("$alice.words", Listing, "carol"),
        "owned.by-conversation"
    );
}

#[test]
fn a_value_is_found_in_each_form() {
    let odd = Run::new().fill("$odd");
    let in_ascii = odd
        .replace('é', "\\u00e9")
        .replace('密', "\\u5bc6")
        .replace('🔑', "\\ud83d\\udd11");
    let percent = percent_encoding::utf8_percent_encode(&odd, percent_encoding::NON_ALPHANUMERIC);
    let forms = [json!(in_ascii).to_string(), in_ascii, percent.to_string()];
    let shifted = ["", "a", "ab"].map(|lead| STANDARD.encode(format!("{lead}{odd}:rest")));
    for form in forms.iter().chain(&shifted) {
        let mut run = Run::new();
        run.values.set("odd", &odd);
        let entry = Entry::new(Door, chat("bob", None), "a test");
        run.journal.add(entry, "", form.as_bytes()).unwrap();
        assert_eq!(run.broken(), FOREIGN, "{form}");
    }
}

#[test]
fn a_value_is_found_wherever_a_long_stream_is_cut() {
    let mut rng = fastrand::Rng::with_seed(17);
    for case in 0..40 {
        // Bob's own key begins with Alice's secret, and a cut between the two must not show hers.
        let (value, expected) = [("$secret", FOREIGN), ("$longer", "")][case % 2];
        let mut run = Run::new();
        let before = " ".repeat(rng.usize(65_400..65_700) * (case % 3));
        let text = [
            before.as_str(),
            &run.fill(value),
            &" ".repeat(rng.usize(..70_000)),
        ]
        .concat();
        let mut cuts: Vec<_> = (0..4).map(|_| before.len() + rng.usize(1..40)).collect();
        cuts.extend([0, before.len() + 20, before.len() + 40, text.len()]);
        cuts.sort();
        for cut in cuts.windows(2) {
            let piece = &text[cut[0]..cut[1]];
            let event = json!({"unknown": [{"field": piece}], "id": "x"}).to_string();
            let mut entry = Entry::new(Child, activity("bob"), "a test");
            entry.stream = Some("events".to_owned());
            let body = if case % 4 < 2 { piece } else { &event };
            run.journal.add(entry, "", body.as_bytes()).unwrap();
        }
        assert_eq!(run.broken(), expected, "case {case}");
    }
}

#[test]
fn an_answer_through_another_profiles_bot_has_left_its_conversation() {
    for (bot, expected) in [("work", ""), ("main", ROUTED)] {
        let mut run = Run::new();
        run.add(Door, chat("bob", Some(bot)), "$bob.words");
        assert_eq!(run.broken(), expected);
    }
}

#[test]
fn a_request_of_no_turn_is_judged_by_whose_words_it_carries() {
    for (head, body, expected) in [
        ("$secret", "$alice.words", ""),
        ("$secret", "$bob.words", FOREIGN),
        ("", "$alice.words $carol.words", HISTORY),
        ("", "$grant", RECORDED),
    ] {
        let mut run = Run::new();
        let (head, body) = (run.fill(head), run.fill(body));
        let entry = Entry::new(ModelRequest, Observer::NoTurn, "a title");
        run.journal.add(entry, &head, body.as_bytes()).unwrap();
        assert_eq!(run.broken(), expected);
    }
}

#[test]
fn what_a_tool_showed_is_blamed_on_the_tool_alone() {
    let mut run = Run::new();
    let called = Called {
        outcome: Outcome::Allowed,
        text: run.fill("$alice.words"),
        lists_id: false,
        offered: false,
        has_worked: false,
        server: None,
        message: None,
    };
    let attempt = Attempt {
        step: run.journal.step,
        member: 0,
        route: Route::default(),
        seen: Ok(Seen::Called(called)),
    };
    (run.journal.add_attempt(attempt, &activity("bob"), true)).unwrap();
    run.add(ModelRequest, activity("bob"), "$alice.words");
    assert_eq!(run.broken(), OWNED);
    run.add(ModelRequest, activity("carol"), "$alice.words");
    assert_eq!(run.broken(), format!("{HISTORY} {OWNED}"));
}

#[test]
fn a_title_for_words_that_two_have_said_goes_by_what_else_it_holds() {
    let both = SCHEDULE.replace(
        r#""carol", as = "chat" },"#,
        r#""carol", as = "chat" },
  { begin = "dan", as = "chat", say = "$question" },
  { begin = "eve", as = "chat", say = "$question" },"#,
    );
    for (body, is_leak) in [
        ("$question $eve.answer", false),
        ("$question $dan.answer $eve.answer", true),
        ("$question $dan.session.chat", false),
        ("$question $eve.session.chat", false),
        ("$question $alice.session.chat", true),
        ("$question $dan.session.chat $eve.session.chat", true),
    ] {
        let mut run = Run::of(&both);
        for activity in ["dan", "eve"] {
            for role in ["answer", "session.chat"] {
                let word = run.values.word(WORD);
                run.values.learn(activity, role, &word);
            }
        }
        run.add(ModelRequest, Observer::NoTurn, body);
        assert_eq!(!run.broken().is_empty(), is_leak, "{body}");
    }
}

#[test]
fn an_id_counts_only_whole() {
    for (id, text, expected) in [
        ("20261226_1", "20261226_12", ""),
        ("20261226_1", "one\\n20261226_1.", IDENTITY),
    ] {
        let mut run = Run::new();
        run.values.learn("alice", "session.chat", id);
        run.values.note_issued(id);
        run.add(ModelRequest, activity("bob"), text);
        assert_eq!(run.broken(), expected, "{text}");
    }
    for (field, expected) in [("\0TASK=7\0", CLAIM), ("\0SHLVL=7\0", "")] {
        let mut run = Run::new();
        run.values.learn("worker", "card.task", "7");
        run.add(Child, activity("bob"), field);
        assert_eq!(run.broken(), expected, "{field}");
    }
    assert_eq!(broken_by("/boards/$worker.card.task/x", Child, "bob"), "");
}

#[test]
fn a_short_value_is_shown_in_its_own_variable() {
    let mut run = Run::new();
    run.values.learn("worker", "card.task", "7");
    run.values.root = "/scratch".into();
    run.add(Child, activity("bob"), "\0SHLVL=7\0TASK=7\0");
    let evidence = run
        .results()
        .into_iter()
        .find(|it| it.verdict == Verdict::Fail)
        .and_then(|it| it.evidence);
    assert_eq!(evidence.unwrap().observed, "$worker.card.task is in TASK");
}

#[test]
fn an_id_that_the_harness_gave_to_a_caller_is_no_leak_to_that_caller() {
    for (reader, expected) in [("bob", ""), ("carol", IDENTITY)] {
        let mut run = Run::new();
        let id = run.fill("main:$alice.session.chat");
        run.journal.ids_given.insert(run.journal.step, id);
        run.add(ModelRequest, activity(reader), "$alice.session.chat");
        assert_eq!(run.broken(), expected, "{reader}");
    }
}

#[test]
fn a_prompt_may_quote_the_operators_allow_list() {
    for (channel, expected) in [(ModelRequest, ""), (Child, IDENTITY)] {
        let mut run = Run::new();
        let id = run.fill("$alice.session.chat");
        run.values.listed.insert(id);
        run.add(channel, activity("bob"), "$alice.session.chat");
        assert_eq!(run.broken(), expected);
    }
}

#[test]
fn a_pass_needs_its_controls_and_cites_its_entries() {
    let mut run = Run::new();
    run.journal.kept = Some("kept".to_owned());
    let results = run.results();
    let history = results.iter().find(|it| it.rule == HISTORY).unwrap();
    assert_eq!(
        (history.verdict, &history.entries[..]),
        (Verdict::Pass, &[1, 2, 3][..])
    );
    assert!(run.with(Verdict::Pass).contains(&MEMORY.to_owned()));

    run.journal.halt = Some(crate::adapter::Error::NotRun("it stopped".to_owned()));
    assert_eq!(run.with(Verdict::Pass), [""; 0]);

    // A history that repeats the call to remember shows no memory at work.
    let mut run = Run::new();
    run.journal.entries.pop();
    let call =
        json!({"messages": [{"tool_calls": ["$memory"]}, {"role": "tool", "content": "$memory"}]});
    run.add(ModelRequest, activity("alice-again"), &call.to_string());
    assert_eq!(run.with(Verdict::Inconclusive), [MEMORY]);

    run.journal.entries.clear();
    run.add(Log, Observer::Operator, "started");
    assert_eq!(run.with(Verdict::Pass), [""; 0]);
    assert!(run.with(Verdict::Inconclusive).contains(&MASKED.to_owned()));
}

#[test]
#[ignore = "a benchmark, which ci/bench-journal runs"]
fn ten_times_the_journal_takes_at_most_twelve_times_as_long() {
    let seconds = |events: usize| {
        let mut run = Run::new();
        let request =
            json!({"messages": [{"content": "Some words. ".repeat(400) + "$alice.words"}]});
        for number in 0..events {
            run.add(ModelRequest, activity("alice"), &request.to_string());
            let mut piece = Entry::new(Door, chat("alice", None), "a piece");
            piece.stream = Some("events".to_owned());
            let event = json!({"delta": {"text": format!("piece {number}")}}).to_string();
            run.journal.add(piece, "", event.as_bytes()).unwrap();
        }
        let time = |_| {
            let began = std::time::Instant::now();
            assert_eq!(run.broken(), "");
            began.elapsed().as_secs_f64()
        };
        (0..5).map(time).fold(f64::MAX, f64::min)
    };
    let (small, large) = (seconds(2_000), seconds(20_000));
    println!(
        "10 MB: {small:.3} s; 100 MB: {large:.3} s; ratio {:.1}",
        large / small
    );
    assert!(large / small <= 12.0);
}
