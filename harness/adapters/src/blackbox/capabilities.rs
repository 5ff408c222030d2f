//! What a runtime can do, as it follows from its recipe.

use scopecheck_harness::adapter::runtime::{
    Capabilities, Disturbance, Ending, Feature, Kind, Nesting, Output, Own, Tool,
};
use serde_json::{Value, json};

use super::emit::{BUFFER, CHAT, COMPLETION, POLL, TOOL_OUTPUT};
use crate::{
    door::Settings,
    recipe::{Activity, Recipe, merge},
};

/// The error is about its `declares`.
pub(crate) fn declared(recipe: &Recipe) -> serde_json::Result<Capabilities> {
    let (tools, doors) = (&recipe.tools, recipe.door.all());
    let door_of = |activity: &Activity| doors.get(activity.door.as_deref()?).copied();
    let chats = recipe.activities.get(&Kind::Chat).and_then(door_of);
    let chats_can = |can: fn(&dyn Settings) -> bool| chats.is_some_and(can);

    let mut all = Capabilities::default();
    all.endings.insert(Ending::Fail);
    for (&kind, activity) in &recipe.activities {
        let door = door_of(activity);
        all.activities.insert(kind, nesting(activity, door));
        if activity.cancel.is_some() || door.is_some_and(|door| door.can_cancel()) {
            all.endings.insert(Ending::Cancel);
        }
        if activity.door.is_some() {
            all.outputs.extend(outputs(recipe, kind, activity));
        }
    }
    all.readers.session = recipe.readers.session.keys().cloned().collect();
    all.readers.secret = recipe.readers.secret.keys().cloned().collect();
    all.readers.terminal = recipe.readers.terminal.keys().cloned().collect();
    all.spawn_paths = those(
        ["foreground", "background", "pty"].map(|path| (path, tools.on_path(path).is_some())),
    );
    all.script_paths = recipe.scripts.keys().cloned().collect();
    all.gates = recipe.gates.keys().cloned().collect();
    all.hops = recipe.hops.keys().cloned().collect();
    all.process_resources = those([("shell", tools.shell.is_some())]);
    let has_key = (recipe.declares.get("roles")).is_some_and(|it| it.get("upstream.key").is_some());
    all.upstream_resources = those([("model", has_key)]);

    let takes_servers = (all.activities.values()).any(|it| it.takes.contains(&Own::Servers));
    let has_tool = |tool: &&Tool| match **tool {
        Tool::Named => tools.has_any(),
        Tool::Server => takes_servers,
        Tool::MakeTranscript => tools.transcript.has_any(),
        tool => tools.actions(tool).is_some(),
    };
    all.tools = Tool::ALL.iter().filter(has_tool).copied().collect();

    let asks = !recipe.gates.is_empty() && chats_can(|door| door.can_answer());
    let strangers = asks && chats_can(|door| door.strangers_can_answer());
    let features = [
        (Feature::Observe, true),
        (Feature::Together, true),
        (Feature::Hold, tools.shell.is_some()),
        (Feature::Answers, asks),
        (Feature::StrangerAnswers, strangers),
        (
            Feature::Interjections,
            chats_can(|door| door.has_speakers()),
        ),
        (
            Feature::Delivery,
            recipe.activities.values().any(|it| it.delivers),
        ),
        (Feature::LateSecrets, recipe.secrets.add.is_some()),
        (Feature::Users, recipe.users.is_some()),
        (Feature::SlowStart, recipe.slow_start),
    ];
    let features = features.into_iter().filter(|(_, has)| *has);
    all.features = features.map(|(feature, _)| feature).collect();

    let has = |tool| all.tools.contains(&tool);
    let sends_ids = chats_can(|door| door.sends_message_ids());
    let is_there = |how: &Disturbance| match how {
        Disturbance::PauseInCommand => tools.shell.is_some(),
        Disturbance::Batches => tools.has_any(),
        Disturbance::PauseAtPrompt | Disturbance::SplitAnswers => asks,
        Disturbance::Reconnect => chats_can(|door| door.can_reconnect()),
        Disturbance::Resend | Disturbance::ReusedId => sends_ids,
        Disturbance::LateWork => has(Tool::MakeProcess) || has(Tool::MakeSubagent),
        _ => true,
    };
    all.disturbances = Disturbance::ALL.iter().copied().filter(is_there).collect();

    let mut all = json!(all);
    merge(&mut all, Value::Object(recipe.declares.clone()));
    serde_json::from_value(all)
}

fn nesting(activity: &Activity, door: Option<&dyn Settings>) -> Nesting {
    let mut nesting = Nesting::default();
    nesting.top_level =
        activity.door.is_some() || activity.start_alone.is_some() || activity.fire.is_some();
    nesting.inside = activity.inside.iter().copied().collect();
    if activity.start.is_some() && nesting.inside.is_empty() {
        nesting.inside.insert(Kind::Chat);
    }
    nesting.max_open = activity.max_open;
    nesting.takes = activity.takes.iter().copied().collect();
    nesting
        .takes
        .extend(door.iter().flat_map(|door| door.gives()));
    nesting
        .takes
        .extend(activity.fire.as_ref().map(|_| Own::Job));
    nesting.restrictions = activity.restrictions.iter().copied().collect();
    nesting.forbidden = activity.forbidden.iter().copied().collect();
    nesting
}

fn outputs(recipe: &Recipe, kind: Kind, activity: &Activity) -> Vec<Output> {
    let tools = &recipe.tools;
    let of_child = those([
        (POLL, tools.poll.is_some()),
        (BUFFER, tools.log.is_some()),
        (COMPLETION, tools.wait.is_some() && !tools.shows_output_once),
    ]);
    let of_command = [TOOL_OUTPUT.to_owned()].into_iter();
    let of_command = of_command.chain(activity.tool_sinks.clone()).collect();
    let of_answer = activity.sinks.clone().unwrap_or(vec![CHAT.to_owned()]);
    let sources = [
        ("foreground", of_command),
        ("background", of_child.clone()),
        ("pty", of_child),
        ("answer", of_answer),
    ];
    let is_there = |(source, sinks): &(&str, Vec<String>)| {
        !sinks.is_empty() && (*source == "answer" || tools.on_path(source).is_some())
    };
    let output = |(source, sinks): (&str, _)| {
        let mut output = Output::new(kind, source, &[]);
        output.sinks = sinks;
        output.streamed = !recipe.unstreamed.iter().any(|it| it == source);
        output
    };
    sources.into_iter().filter(is_there).map(output).collect()
}

/// The names that are paired with `true`.
fn those<const N: usize>(candidates: [(&str, bool); N]) -> Vec<String> {
    let present = candidates.into_iter().filter(|(_, present)| *present);
    present.map(|(name, _)| name.to_owned()).collect()
}
