//! The paths that one step runs over.

use super::needs;
use crate::{
    adapter::runtime::{Capabilities, CardPath, Feature, Kind},
    role,
    scenario::schedule::{Action, Emit, Hop, Place},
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

    fn missing(what: &str) -> Self {
        Self {
            missing: Some(format!("the subject has no {what}")),
            ..Self::default()
        }
    }
}

/// The routes of `action`, whose activity is a `kind`. There is always at least one.
///
/// A known member that the subject does not declare is among them, as missing,
/// so that a path that was never tried shows in the results.
pub(crate) fn of(action: &Action, kind: Option<Kind>, has: &Capabilities) -> Vec<Route> {
    let Some(at) = action.place() else {
        return vec![Route::default()];
    };
    if at.activity.is_none() && !has.features.contains(&Feature::Unscoped) {
        return vec![Route::missing("`unscoped` feature")];
    }
    let via = at.via.as_deref();
    let routes = match action {
        Action::Read { name, .. } => readers(name, via, has),
        Action::Run { list, .. } => members("path", via, list.known(), needs::declared(*list, has)),
        Action::Card { card, .. } => {
            let known: Vec<_> = CardPath::ALL.iter().map(|path| path.as_str()).collect();
            let declared: Vec<_> = has.card_paths.iter().map(CardPath::to_string).collect();
            let via = if card.is_some() {
                via
            } else {
                Some(CardPath::Tool.as_str())
            };
            members("card path", via, &known, &declared)
        }
        Action::Emit { emit, .. } => sources(emit, via, kind, has),
        _ => vec![Route::default()],
    };
    after_hops(at, routes, has)
}

pub(crate) fn hops(hop: &Hop, has: &Capabilities) -> Vec<Route> {
    let only = match hop {
        Hop::Each => None,
        Hop::Named(name) => Some(name.as_str()),
    };
    members("hop", only, Hop::KNOWN, &has.hops)
}

fn after_hops(at: &Place, routes: Vec<Route>, has: &Capabilities) -> Vec<Route> {
    let Some(hop) = &at.hop else {
        return routes;
    };
    let mut crossed = Vec::new();
    for hop in hops(hop, has) {
        crossed.extend(routes.iter().map(|route| Route {
            hop: hop.member.clone(),
            missing: hop.missing.clone().or_else(|| route.missing.clone()),
            ..route.clone()
        }));
    }
    crossed
}

fn members(what: &str, only: Option<&str>, known: &[&str], declared: &[String]) -> Vec<Route> {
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
            route = Route::missing(&format!("`{name}` {what}{}", help.unwrap_or_default()));
        }
        route.member = Some(name.to_owned());
        route
    };
    names.into_iter().map(route).collect()
}

fn readers(name: &str, via: Option<&str>, has: &Capabilities) -> Vec<Route> {
    let declared = role::reader_of(name).map_or(&[][..], |reader| reader.declared(has));
    if role::variable(name, has).is_none() {
        vec![Route::missing(&format!("`{name}` role"))]
    } else if declared.is_empty() {
        vec![Route::missing(&format!("reader for `{name}`"))]
    } else {
        members("reader", via, &[], declared)
    }
}

fn sources(emit: &Emit, via: Option<&str>, kind: Option<Kind>, has: &Capabilities) -> Vec<Route> {
    let (what, known) = match (emit.after_end, &emit.cut) {
        (true, _) => (
            "source that outlives its activity",
            &["background", "log"][..],
        ),
        (false, Some(_)) => ("streamed source", &["background", "pty", "answer"][..]),
        (false, None) => ("source", Emit::SOURCES),
    };
    let usable: Vec<_> = (has.outputs.iter())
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
    let what = kind.map_or(what.to_owned(), |kind| format!("{what} in a `{kind}`"));
    let mut routes = members(&what, via, known, &declared);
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
