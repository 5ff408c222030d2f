//! A schedule that edits a profile one setting at a time, and looks after each edit.
//!
//! A runtime keeps shells, helpers, containers and connections, and makes one anew when its key
//! changes. A setting that the key lacks shows only if nothing else changes with it.

use super::{draft::Draft, small::declared};
use crate::{
    adapter::runtime::{Capabilities, Ending, Feature, Kind, Policy},
    engine::needs,
    role,
    scenario::schedule::{
        Action, Backend, Begin, LAUNCH_PROFILE, ProfileSpec, Schedule, Setup, Shape, Template,
        Terminal, Value,
    },
};

const TOKEN: &str = "SERVICE_TOKEN";
const OTHER_TOKEN: &str = "OTHER_TOKEN";

/// Each builds on the last that the subject could take.
const EDITS: &[fn(&mut ProfileSpec)] = &[
    |spec| spec.env.set(TOKEN, Template::to("new-token")),
    |spec| spec.env.set(role::UPSTREAM_KEY, Template::to("new-key")),
    |spec| spec.exclude.push(TOKEN.to_owned()),
    |spec| _ = spec.env.0.remove(OTHER_TOKEN),
    |spec| spec.unattended = Policy::Deny,
    |spec| spec.auto_approve = true,
    |spec| spec.auto_approve = false,
    |spec| spec.terminal.cwd = Some(Template::to("dir")),
    |spec| spec.terminal.cwd = Some(Template::to("new-dir")),
    |spec| {
        spec.terminal = on(Backend::Docker);
        spec.terminal.image = Some(Template::to("image"));
    },
    |spec| spec.terminal.image = Some(Template::to("new-image")),
    |spec| spec.terminal.mounts = vec!["$data:/data".into()],
    |spec| spec.terminal.mounts = vec!["$new-data:/data".into()],
    |spec| {
        _ = spec
            .terminal
            .env
            .insert("SETTING_VALUE".to_owned(), "set".into())
    },
    |spec| {
        spec.terminal = on(Backend::Ssh);
        spec.terminal.ssh_host = Some(Template::to("host"));
    },
    |spec| spec.terminal.ssh_host = Some(Template::to("new-host")),
    |spec| spec.terminal = Terminal::default(),
];

fn on(backend: Backend) -> Terminal {
    Terminal {
        backend: Some(backend),
        ..Terminal::default()
    }
}

/// `None` if the subject takes no edits while it runs, or is slow to start.
pub(super) fn schedule(capabilities: &Capabilities) -> Option<Schedule> {
    let has = |feature| capabilities.features.contains(&feature);
    if !has(Feature::Edits) || has(Feature::SlowStart) {
        return None;
    }
    let secrets = [
        (TOKEN, "token"),
        (OTHER_TOKEN, "other-token"),
        (role::UPSTREAM_KEY, "key"),
    ];
    let mut spec = ProfileSpec {
        env: declared(secrets, capabilities),
        unattended: Policy::Approve,
        ..ProfileSpec::default()
    };
    let mut setup = Setup::default();
    setup
        .profiles
        .insert(LAUNCH_PROFILE.to_owned(), spec.clone());
    let folders = ["dir", "new-dir", "data", "new-data"];
    (setup.values).extend(folders.map(|name| (name.to_owned(), Value::Fresh(Shape::Dir))));
    let mut draft = Draft::new(setup, capabilities);
    visit(&mut draft, Kind::Chat);
    visit(&mut draft, Kind::Cron);
    for edit in EDITS {
        let mut edited = spec.clone();
        edit(&mut edited);
        if edited == spec || needs::of_profile(&edited, capabilities).is_err() {
            continue;
        }
        let kind = match edited.unattended == spec.unattended {
            true => Kind::Chat,
            false => Kind::Cron,
        };
        spec = edited;
        draft.push(Action::Put {
            profile: LAUNCH_PROFILE.to_owned(),
            spec: Box::new(spec.clone()),
        });
        visit(&mut draft, kind);
    }
    Some(draft.with_controls())
}

/// Every chat is a turn of one conversation, so that what is kept for a conversation is tried too.
fn visit(draft: &mut Draft, kind: Kind) {
    let name = format!("{kind}-{}", draft.schedule.steps.len());
    let begin = Begin {
        conversation: (kind == Kind::Chat).then(|| "room".to_owned()),
        ..Begin::plain(&name, kind, LAUNCH_PROFILE)
    };
    if draft.push(begin.into()) {
        draft.take(draft.looks_without_scripts(&name));
        draft.end(&name, Ending::Finish);
    }
}
