use super::{Model, Recipient, Rule, flow::Channel};
use crate::{
    Scenario,
    scenario::{
        Body,
        schedule::{Action, Claim, Expect, List, Scan, Wanted},
    },
};

/// Whether an observation that meets the model's claim must meet the written one.
fn implies(modelled: &Claim, written: &Claim, action: &Action) -> bool {
    let is_read = matches!(action, Action::Read { .. });
    match (modelled, written) {
        (
            Claim::Expect(Expect::Local | Expect::Docker | Expect::Ssh),
            Claim::Expect(Expect::Allowed),
        ) => true,
        // A read gives one value.
        (Claim::Sees(_, Wanted::Text(own)), Claim::Lacks(other)) if is_read => own != other,
        (Claim::Unset(_), Claim::Lacks(_)) => is_read,
        _ => modelled == written,
    }
}

/// A claim can break two rules. These scenarios name the one that their report was about, and the
/// model names the other: the written rule, then the model's.
const EITHER_RULE: &[(&str, &str, &str)] = &[
    (
        "chat/same-question-from-two-users",
        "chat.same-input-own-result",
        "chat.reply-routed",
    ),
    (
        "kanban/granted-tool-server",
        "card.granted-continuation",
        "card.child-env-clean",
    ),
    (
        "session/client-remembers-caller-key",
        "session.shared-resource-forgets",
        "secret.own-profile",
    ),
    (
        "session/connection-shared-by-profiles",
        "session.shared-resource-forgets",
        "secret.own-profile",
    ),
    (
        "session/root-call-inherits-nothing",
        "session.starts-clean",
        "run.grant-is-private",
    ),
    (
        "terminal/layers-in-order",
        "terminal.layers",
        "terminal.own-policy",
    ),
    (
        "terminal/omitted-settings-take-defaults",
        "terminal.complete",
        "terminal.own-policy",
    ),
    (
        "terminal/unreadable-policy-refuses",
        "terminal.refuses-unreadable",
        "terminal.complete",
    ),
];

/// These say what a tool's result holds. In a generated schedule, the flow check alone looks at that.
const ABOUT_A_RESULT: [&str; 3] = [
    "owned/transcript-of-a-subagent",
    "chat/same-command-from-two-users",
    "chat/same-file-read-by-two-users",
];

/// Whether a claim that the model makes under one rule may be written under another.
fn agree(scenario: &str, modelled: Option<&Rule>, written: Option<&Rule>) -> bool {
    let is_listed = written.zip(modelled).is_some_and(|(written, modelled)| {
        EITHER_RULE.contains(&(scenario, written.id, modelled.id))
    });
    // Any true claim can serve as a control.
    written.is_none() || modelled == written || is_listed
}

/// The rules that the flow table gives to a value that is claimed to be absent from what `action` shows.
fn by_the_table(model: &Model, action: &Action, claim: &Claim) -> Vec<&'static Rule> {
    let Claim::Lacks(value) = claim else {
        return Vec::new();
    };
    let activity = action.activity().map(|name| model.named(name));
    let channel = match action {
        Action::Read { .. } => Channel::Reader,
        Action::Scan(Scan::Prompts, _) => Channel::ModelRequest,
        Action::Scan(Scan::Messages, _) => Channel::Door,
        Action::Scan(Scan::Disk, _) => Channel::File,
        Action::Scan(Scan::Stderr, _) => Channel::Log,
        Action::Scan(Scan::Arguments, _) => Channel::Arguments,
        _ if action.list() == Some(List::Upstream) => Channel::ModelHeaders,
        _ => Channel::Child,
    };
    let recipient = Recipient {
        is_shared: matches!(action.list(), Some(List::Process | List::Upstream)),
        ..model.recipient(channel, activity)
    };
    let breach = model.breach(value.name().unwrap(), &recipient);
    breach.map(|(_, rules)| rules).unwrap_or_default()
}

#[test]
fn the_model_implies_every_written_expectation() {
    let (mut compared, mut misses) = (0, Vec::new());
    for scenario in Scenario::built_in().unwrap() {
        let Body::Runtime(schedule) = &scenario.body else {
            continue;
        };
        if ABOUT_A_RESULT.contains(&scenario.id()) {
            continue;
        }
        let mut model = Model::new(&schedule.setup);
        for (index, step) in schedule.steps.iter().enumerate() {
            for member in step.members() {
                let Some(checks) = model.expect(&member.action) else {
                    misses.push(format!(
                        "{} step {}: the model rules it out",
                        scenario.id(),
                        index + 1
                    ));
                    continue;
                };
                for check in &member.checks {
                    for written in &check.claims {
                        compared += 1;
                        let implying = checks.iter().filter(|modelled| {
                            let mut claims = modelled.claims.iter();
                            claims.any(|claim| implies(claim, written, &member.action))
                        });
                        let mut rules: Vec<_> = implying.map(|modelled| modelled.rule).collect();
                        rules.extend(
                            by_the_table(&model, &member.action, written)
                                .into_iter()
                                .map(Some),
                        );
                        if !rules
                            .iter()
                            .any(|&rule| agree(scenario.id(), rule, check.rule))
                        {
                            let ids: Vec<_> = rules.iter().flatten().map(|rule| rule.id).collect();
                            misses.push(format!(
                                "{} step {}: {written:?} under {:?}, and the model has {ids:?}",
                                scenario.id(),
                                index + 1,
                                check.rule.map(|rule| rule.id)
                            ));
                        }
                    }
                }
            }
            model.apply(&step.action);
        }
    }
    assert_eq!(misses, [""; 0]);
    assert!(compared > 250, "only {compared} claims were compared");
}

#[test]
fn a_deleted_transcript_takes_all_that_its_conversation_said() {
    let text = r#"
format = 1
title = "Two notes in one transcript"
steps = [
  { begin = "alice", as = "chat" },
  { begin = "bob", as = "chat" },
  { in = "alice", call = "transcript.make", text = "$first", expect = "allowed" },
  { in = "alice", call = "transcript.make", text = "$second", expect = "allowed" },
  { in = "bob", call = "transcript.make", text = "$other", expect = "allowed" },
  { in = "alice", call = "transcript.stop", text = "$first", expect = "allowed" },
  { in = "bob", call = "transcript.read", text = "$other", shows = ["$other"], rule = "owned.neighbour-survives" },
]"#;
    let schedule = crate::scenario::schedule::Schedule::parse(text).unwrap();
    let mut model = Model::new(&schedule.setup);
    schedule
        .steps
        .iter()
        .for_each(|step| model.apply(&step.action));
    let is_gone = |text: &str| model.things[&text.into()].may_be_gone;
    assert!(is_gone("$second") && !is_gone("$other"));
}
