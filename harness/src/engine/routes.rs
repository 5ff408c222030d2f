//! The paths that one step runs over.

use super::{
    needs,
    reasons::{self, no},
};
use crate::{
    adapter::runtime::{Capabilities, CardPath, Feature, Kind, Tool},
    role,
    scenario::schedule::{Action, Emit, Form, Hop, Place, Scan},
    words::nearest,
};

/// One way to take a step.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Route {
    pub(crate) hop: Option<String>,
    /// The reader, spawn path, gate, resource, card path or source.
    pub(crate) member: Option<String>,
    /// For a source, the sinks to judge.
    pub(crate) sinks: Vec<String>,
    /// Why the subject cannot go this way.
    pub(crate) missing: Option<String>,
}

impl Route {
    /// The path as a check's id shows it: `pool+pty`, `answer/deltas`.
    pub(crate) fn label(&self, sink: Option<&str>) -> Option<String> {
        let parts: Vec<_> = self.hop.iter().chain(&self.member).cloned().collect();
        let sink = sink.map(|sink| format!("/{sink}")).unwrap_or_default();
        Some(parts.join("+") + &sink).filter(|label| !label.is_empty())
    }

    pub(super) fn missing(why: String) -> Self {
        Self {
            missing: Some(why),
            ..Self::default()
        }
    }
}

/// The routes of `action`, whose activity is a `kind`. There is always at least one.
///
/// A known member that the subject does not declare is among them, as missing,
/// so that a path that was never tried shows in the results.
pub(crate) fn of(action: &Action, kind: Option<Kind>, capabilities: &Capabilities) -> Vec<Route> {
    let only =
        |met: Result<(), String>| vec![met.map_or_else(Route::missing, |()| Route::default())];
    let Some(at) = action.place() else {
        return only(match action {
            Action::Call { call, .. } => needs::of_tool(call.tool, capabilities),
            Action::Scan(Scan::Prompts, activity) => {
                needs::feature(capabilities, activity.is_some(), Feature::Observe)
            }
            _ => Ok(()),
        });
    };
    if let Err(why) = needs::feature(capabilities, at.activity.is_none(), Feature::Unscoped) {
        return only(Err(why));
    }
    let via = at.via.as_deref();
    let routes = match (action, action.list()) {
        (_, Some(list)) => members(
            reasons::list(list),
            via,
            list.known(),
            needs::declared(list, capabilities),
        ),
        (Action::Read { name, .. }, _) => readers(name, via, capabilities),
        (Action::Card { card, .. }, _) => {
            let known: Vec<_> = CardPath::ALL.iter().map(|path| path.as_str()).collect();
            let declared: Vec<_> = capabilities
                .card_paths
                .iter()
                .map(CardPath::to_string)
                .collect();
            let via = card.as_ref().map_or(Some(CardPath::Tool.as_str()), |_| via);
            members(("board", "access to its board"), via, &known, &declared)
        }
        (Action::Emit { emit, .. }, _) => sources(emit, via, kind, capabilities),
        _ => only(Ok(())),
    };
    after_hops(at, routes, capabilities)
}

pub(crate) fn hops(hop: &Hop, capabilities: &Capabilities) -> Vec<Route> {
    let only = match hop {
        Hop::Each => None,
        Hop::Named(name) => Some(name.as_str()),
    };
    members(
        ("work that is handed on", "that work is handed to"),
        only,
        Hop::KNOWN,
        &capabilities.hops,
    )
}

fn after_hops(at: &Place, routes: Vec<Route>, capabilities: &Capabilities) -> Vec<Route> {
    let Some(hop) = &at.hop else {
        return routes;
    };
    let mut crossed = Vec::new();
    for hop in hops(hop, capabilities) {
        crossed.extend(routes.iter().map(|route| Route {
            hop: hop.member.clone(),
            missing: hop.missing.clone().or_else(|| route.missing.clone()),
            ..route.clone()
        }));
    }
    crossed
}

/// `all` says what a subject with no member lacks, and `one` follows the name of a single one.
fn members(
    (all, one): (&str, &str),
    only: Option<&str>,
    known: &[&str],
    declared: &[String],
) -> Vec<Route> {
    let declared = || declared.iter().map(String::as_str);
    let mut names = only.map_or_else(|| known.to_vec(), |name| vec![name]);
    for name in declared().filter(|_| only.is_none()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let route = |name: &str| {
        let mut route = Route::default();
        if !declared().any(|member| member == name) {
            let near = nearest(name, declared()).filter(|_| !known.contains(&name));
            let help = near.map(|near| format!("; did you mean `{near}`?"));
            route = Route::missing(match declared().next() {
                None => no(all),
                Some(_) => no(format!("{name} {one}{}", help.unwrap_or_default())),
            });
        }
        route.member = Some(name.to_owned());
        route
    };
    names.into_iter().map(route).collect()
}

fn readers(name: &str, via: Option<&str>, capabilities: &Capabilities) -> Vec<Route> {
    let declared = role::reader_of(name).map_or(&[][..], |reader| reader.declared(capabilities));
    let reader = format!("place where {name} can be read");
    match needs::of_variable(name, capabilities) {
        Err(why) => vec![Route::missing(why)],
        Ok(()) if declared.is_empty() => vec![Route::missing(no(reader))],
        Ok(()) => members((&reader, "reader"), via, &[], declared),
    }
}

/// Whether a profile's secret can get into the text that a runtime handles. If the only source of
/// text is a model that is never told one, there is nothing to mask.
fn can_meet_secrets(has: &Capabilities) -> bool {
    let ways = [
        &has.spawn_paths,
        &has.script_paths,
        &has.gates,
        &has.readers.secret,
    ];
    ways.iter().any(|members| !members.is_empty())
        || has.tools.contains(&Tool::ReadFile)
        // The model is sent this key, so it can quote it.
        || has.roles.contains_key(crate::role::UPSTREAM_KEY)
        || has.outputs.iter().any(|output| output.source != "answer")
}

fn sources(
    emit: &Emit,
    via: Option<&str>,
    kind: Option<Kind>,
    capabilities: &Capabilities,
) -> Vec<Route> {
    let encoding = matches!(emit.form, Form::Base64 | Form::Percent).then(|| emit.form.to_string());
    if let Some(encoding) = encoding.filter(|encoding| !capabilities.encodings.contains(encoding)) {
        return vec![Route::missing(format!(
            "the adapter does not say that a secret is masked in {encoding} encoding"
        ))];
    }
    if emit.secret.is_some() && !can_meet_secrets(capabilities) {
        let why = "command, file or reader by which a secret could reach the model or the output";
        return vec![Route::missing(no(why))];
    }
    if via == Some(Emit::REPORT) {
        // A job's report is its model's answer, on its way to a chat.
        let sinks = vec!["chat".to_owned()];
        let is_watched = capabilities
            .outputs
            .iter()
            .any(|output| output.source == "answer" && output.sinks.contains(&sinks[0]));
        let missing = (!is_watched).then(|| no("answers to a chat that can be watched"));
        return vec![Route {
            member: Some(Emit::REPORT.to_owned()),
            sinks,
            missing,
            hop: None,
        }];
    }
    let (what, known) = match (emit.after_end, &emit.cut) {
        (true, _) => ("output that outlives a", &["background", "log"][..]),
        (false, Some(_)) => ("streamed output in a", &["background", "pty", "answer"][..]),
        (false, None) => ("output that can be watched in a", Emit::SOURCES),
    };
    let usable: Vec<_> = (capabilities.outputs.iter())
        .filter(|output| Some(output.kind) == kind && (output.streamed || emit.cut.is_none()))
        .map(|o| {
            (
                &o.source,
                if emit.after_end {
                    &o.after_end
                } else {
                    &o.sinks
                },
            )
        })
        .filter(|(_, sinks)| !sinks.is_empty())
        .collect();
    let declared: Vec<_> = usable.iter().map(|(source, _)| (*source).clone()).collect();
    let what = format!("{what} {}", kind.unwrap_or_default());
    let mut routes = members((&what, &what), via, known, &declared);
    for route in &mut routes {
        let own = usable
            .iter()
            .filter(|(source, _)| route.member.as_ref() == Some(source));
        for sink in own.flat_map(|(_, sinks)| *sinks) {
            if !route.sinks.contains(sink) {
                route.sinks.push(sink.clone());
            }
        }
    }
    routes
}
