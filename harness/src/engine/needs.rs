//! What a schedule needs of a subject, set against what the subject declares.

use std::collections::{BTreeMap, HashMap};

use crate::{
    adapter::runtime::{Capabilities, CardPath, Ending, Feature, Kind, Mode},
    role::{self, Reader},
    scenario::schedule::{
        Action, Backend, Begin, Emit, Hop, List, Reference, Schedule, Terminal, Vars,
    },
};

type Met = Result<(), String>;

fn need(has: bool, what: impl FnOnce() -> String) -> Met {
    match has {
        true => Ok(()),
        false => Err(format!("the subject has no {}", what())),
    }
}

fn feature(has: &Capabilities, feature: Feature) -> Met {
    need(has.features.contains(&feature), || {
        format!("`{feature}` feature")
    })
}

/// Whether the subject can run the schedule at all. Single paths and optional activities are not asked.
pub(crate) fn of_schedule(schedule: &Schedule, has: &Capabilities) -> Met {
    let setup = &schedule.setup;
    let mode = setup.mode;
    need(mode == Mode::Single || has.modes.contains(&mode), || {
        format!("`{mode}` mode")
    })?;
    of_vars(&setup.launch, has)?;
    of_terminal(&setup.managed, has)?;
    if setup.managed != Terminal::default() {
        feature(has, Feature::ManagedSettings)?;
    }
    if setup.startup_files {
        feature(has, Feature::StartupFiles)?;
    }
    for (_, spec) in schedule.profile_versions() {
        of_vars(&spec.env, has)?;
        of_terminal(&spec.terminal, has)?;
        if spec.auto_approve {
            feature(has, Feature::AutoApproval)?;
        }
    }

    let mut open = Open::default();
    for (index, step) in schedule.steps.iter().enumerate() {
        match &step.action {
            Action::Begin(begin) => open.begin(begin, has)?,
            Action::End { activity, how } if open.end(activity) => {
                let declared = *how == Ending::Finish || has.endings.contains(how);
                need(declared, || format!("`{how}` ending"))?;
            }
            Action::Emit { at, .. } => _ = open.end(at.activity.as_deref().unwrap_or_default()),
            Action::Restart => open = Open::default(),
            Action::Secret { .. } => feature(has, Feature::LateSecrets)?,
            Action::Put { .. } if !schedule.edits_offline(index) => feature(has, Feature::Edits)?,
            Action::Revoke { .. } => feature(has, Feature::Revoke)?,
            Action::SwitchBoard => feature(has, Feature::SwitchBoard)?,
            Action::Together(_) => feature(has, Feature::Together)?,
            _ => {}
        }
    }
    Ok(())
}

/// The activities that the subject would be holding open.
#[derive(Default)]
struct Open<'a> {
    kinds: HashMap<&'a str, Kind>,
    counts: HashMap<Kind, usize>,
}

impl<'a> Open<'a> {
    fn begin(&mut self, begin: &'a Begin, has: &Capabilities) -> Met {
        let parent = begin
            .parent
            .as_deref()
            .map(|name| self.kinds.get(name).copied());
        if parent == Some(None) {
            return Ok(());
        }
        match of_begin(begin, parent.flatten(), has) {
            Err(_) if begin.optional => return Ok(()),
            met => met?,
        }
        let same = self.counts.get(&begin.kind).copied().unwrap_or(0);
        need(has_room(has, begin.kind, same, self.kinds.len()), || {
            format!(
                "room for `{}` beside the activities that are open",
                begin.name
            )
        })?;
        if !begin.cannot_start {
            self.kinds.insert(&begin.name, begin.kind);
            *self.counts.entry(begin.kind).or_default() += 1;
        }
        Ok(())
    }

    /// Whether it was open.
    fn end(&mut self, name: &str) -> bool {
        let kind = self.kinds.remove(name);
        kind.map(|kind| self.counts.entry(kind).and_modify(|n| *n -= 1))
            .is_some()
    }
}

/// Whether one more activity of `kind` fits beside `same` of that kind and `all` in all.
pub(crate) fn has_room(has: &Capabilities, kind: Kind, same: usize, all: usize) -> bool {
    let of_kind = has
        .activities
        .get(&kind)
        .and_then(|nesting| nesting.max_open);
    has.max_open.is_none_or(|most| all < most) && of_kind.is_none_or(|most| same < most)
}

pub(crate) fn of_begin(begin: &Begin, parent: Option<Kind>, has: &Capabilities) -> Met {
    let kind = begin.kind;
    let nesting = has.activities.get(&kind);
    match parent {
        None => need(nesting.is_some_and(|n| n.top_level), || {
            format!("`{kind}` activity")
        })?,
        Some(parent) => need(nesting.is_some_and(|n| n.inside.contains(&parent)), || {
            format!("`{kind}` inside a `{parent}`")
        })?,
    }
    if let Some(grant) = &begin.grant {
        need(!has.grant_keys.is_empty(), || "grants for runs".to_owned())?;
        of_vars(grant, has)?;
    }
    if let Some(forgery) = begin.forgery {
        need(has.forgeries.contains(&forgery), || {
            format!("`{forgery}` forgery")
        })?;
    }
    if let Some((_, Hop::Named(hop))) = &begin.carrier {
        need(has.hops.contains(hop), || format!("`{hop}` hop"))?;
    }
    let features = [
        (
            kind == Kind::Cron && begin.conversation.is_some(),
            Feature::Delivery,
        ),
        (begin.key.is_some(), Feature::CallerKey),
        (begin.carrier.is_some(), Feature::Carried),
        (begin.cannot_start, Feature::FailedStart),
    ];
    let mut used = features.into_iter().filter(|(used, _)| *used);
    used.try_for_each(|(_, wanted)| feature(has, wanted))
}

fn of_vars(vars: &Vars, has: &Capabilities) -> Met {
    for (name, value) in vars.iter() {
        need(role::variable(name, has).is_some(), || {
            format!("`{}` role", role::base(name))
        })?;
        if name == "terminal.backend" {
            of_backend(&value.0, has)?;
        }
    }
    Ok(())
}

fn of_terminal(terminal: &Terminal, has: &Capabilities) -> Met {
    if terminal.cwd.is_some() {
        need(has.roles.contains_key("terminal.cwd"), || {
            "`terminal.cwd` role".to_owned()
        })?;
    }
    let is_default = |name| name == Reference::DEFAULT_IMAGE;
    if terminal
        .templates()
        .any(|value| value.names().any(is_default))
    {
        need(has.default_image.is_some(), || "default image".to_owned())?;
    }
    terminal
        .backend
        .map_or(Ok(()), |backend| of_backend(backend.as_str(), has))
}

fn of_backend(name: &str, has: &Capabilities) -> Met {
    let declared = name == Backend::Local.as_str() || has.backends.iter().any(|b| b == name);
    need(declared, || format!("`{name}` backend"))
}

/// The members of `list` that the subject declares.
pub(crate) fn declared(list: List, has: &Capabilities) -> &[String] {
    match list {
        List::Terminal => &has.spawn_paths,
        List::Script => &has.script_paths,
        List::Gated => &has.gates,
        List::Process => &has.process_resources,
        List::Upstream => &has.upstream_resources,
    }
}

/// The known members of each list that the subject did not declare.
pub(crate) fn undeclared(has: &Capabilities) -> BTreeMap<String, Vec<String>> {
    const SINKS: &[&str] = &[
        "tool-output",
        "buffer",
        "live-feed",
        "watch",
        "completion",
        "deltas",
        "progress",
        "status",
        "error",
        "log",
        "final",
        "chat",
        "model-request",
    ];
    let mut lists = BTreeMap::new();
    let mut add = |list: &str, known: Vec<&str>, declared: Vec<&str>| {
        let missing = known
            .into_iter()
            .filter(|member| !declared.contains(member));
        let missing: Vec<_> = missing.map(str::to_owned).collect();
        lists.extend((!missing.is_empty()).then(|| (list.to_owned(), missing)));
    };
    fn strs(names: &[String]) -> Vec<&str> {
        names.iter().map(String::as_str).collect()
    }
    for (name, list) in [
        ("spawn_paths", List::Terminal),
        ("script_paths", List::Script),
        ("gates", List::Gated),
        ("process_resources", List::Process),
        ("upstream_resources", List::Upstream),
    ] {
        add(name, list.known().to_vec(), strs(declared(list, has)));
    }
    add("hops", Hop::KNOWN.to_vec(), strs(&has.hops));
    add("backends", vec!["docker", "ssh"], strs(&has.backends));
    add(
        "roles",
        role::ALL.to_vec(),
        has.roles.keys().map(String::as_str).collect(),
    );
    add(
        "activities",
        Kind::ALL.iter().map(|kind| kind.as_str()).collect(),
        has.activities.keys().map(|kind| kind.as_str()).collect(),
    );
    add(
        "card_paths",
        CardPath::ALL.iter().map(|path| path.as_str()).collect(),
        has.card_paths.iter().map(|path| path.as_str()).collect(),
    );
    let with_readers = Reader::ALL
        .iter()
        .filter(|reader| !reader.declared(has).is_empty());
    add(
        "readers",
        Reader::ALL.iter().map(|reader| reader.as_str()).collect(),
        with_readers.map(|reader| reader.as_str()).collect(),
    );
    let outputs = has.outputs.iter();
    add(
        "sources",
        Emit::SOURCES.to_vec(),
        outputs.clone().map(|o| o.source.as_str()).collect(),
    );
    add(
        "sinks",
        SINKS.to_vec(),
        outputs.flat_map(|output| strs(&output.sinks)).collect(),
    );
    lists
}
