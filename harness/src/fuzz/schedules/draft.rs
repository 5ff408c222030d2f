//! A schedule in the making. It takes only steps that can happen, and gives each the model's checks.

use std::collections::HashSet;

use crate::{
    adapter::runtime::{Capabilities, Ending, Kind, Mode, Policy, Tool},
    engine::{needs, routes},
    family::{Control, Model},
    scenario::schedule::{
        Access, Action, Begin, CardVerb, Check, Claim, LAUNCH_PROFILE, List, Place, ProfileSpec,
        Scan, Schedule, Setup, Shape, Step, Template, ToolUse, Value,
    },
};

#[derive(Clone)]
pub(super) struct Draft<'a> {
    pub(super) model: Model,
    pub(super) capabilities: &'a Capabilities,
    pub(super) schedule: Schedule,
}

impl<'a> Draft<'a> {
    pub(super) fn new(setup: Setup, capabilities: &'a Capabilities) -> Self {
        let steps = Vec::new();
        Self {
            model: Model::new(&setup),
            capabilities,
            schedule: Schedule { setup, steps },
        }
    }

    /// The steps of `schedule` that can happen where they stand, with fresh checks.
    pub(super) fn of(schedule: &Schedule, capabilities: &'a Capabilities) -> Self {
        let mut draft = Self::new(schedule.setup.clone(), capabilities);
        for step in &schedule.steps {
            draft.push_for_any_subject(step.action.clone());
        }
        draft
    }

    /// The checks on `action`, if it can be the next step on this subject and the model can judge it.
    pub(super) fn checks(&self, action: &Action) -> Option<Vec<Check>> {
        self.model.permits(action).ok()?;
        let checks = self
            .is_declared(action)
            .then(|| self.model.expect(action))??;
        let applies =
            |check: &Check| needs::of_check(&self.model, action, check, self.capabilities).is_ok();
        // A call that the model expects to be refused may go ahead where no such check applies.
        // It may make a thing, which the model allows for, but do nothing else.
        let is_refusal = |check: &&Check| check.claims.iter().any(Claim::is_negative);
        let mut refusals = checks.iter().filter(is_refusal);
        let is_sure = match action.call() {
            Some(call) if call.tool.access() != Some(Access::Make) => {
                refusals.clone().next().is_none() || refusals.any(applies)
            }
            _ => true,
        };
        is_sure.then_some(checks)
    }

    /// Adds `action` if it has [`checks`](Self::checks), and says whether it did.
    pub(super) fn push(&mut self, action: Action) -> bool {
        match (self.checks(&action), &action) {
            (None, _) => false,
            (Some(_), Action::Together(_)) => self.push_for_any_subject(action),
            (Some(checks), _) => self.add(Step { action, checks }),
        }
    }

    /// Adds `action` if the model has something to say of it, and says whether it did.
    pub(super) fn query(&mut self, action: Action) -> bool {
        let checks = self.checks(&action).filter(|checks| !checks.is_empty());
        checks.is_some_and(|checks| self.add(Step { action, checks }))
    }

    /// Adds each of `queries` that the model has something to say of.
    pub(super) fn take(&mut self, queries: Vec<Action>) {
        for query in queries {
            self.query(query);
        }
    }

    /// The activities that can take a step, the oldest first.
    pub(super) fn ready_names(&self) -> Vec<String> {
        Vec::from_iter(self.model.ready().map(|it| it.begin.name.clone()))
    }

    /// Ends an activity in this way if the subject can, and otherwise lets it finish.
    pub(super) fn end(&mut self, name: &str, how: Ending) {
        let end = |how| Action::End {
            activity: name.to_owned(),
            how,
        };
        _ = self.push(end(how)) || self.push(end(Ending::Finish));
    }

    fn add(&mut self, step: Step) -> bool {
        self.model.apply(&step.action);
        self.schedule.steps.push(step);
        true
    }

    /// Of a `together` group, this keeps the members that can happen.
    fn push_for_any_subject(&mut self, action: Action) -> bool {
        let judged = |member: &Step| {
            self.model.permits(&member.action).ok()?;
            let checks = self.model.expect(&member.action)?;
            let action = member.action.clone();
            Some(Step { action, checks })
        };
        let step = Step::from(action);
        let mut members: Vec<_> = step.members().iter().filter_map(judged).collect();
        match members.len() {
            0 => false,
            1 => self.add(members.remove(0)),
            _ => self.add(Action::Together(members).into()),
        }
    }

    fn is_declared(&self, action: &Action) -> bool {
        let kind_of = |name: Option<&str>| Some(self.model.find(name?)?.kind());
        match action {
            Action::Begin(begin) => {
                let parent = kind_of(begin.parent.as_deref());
                needs::of_begin(begin, parent, self.capabilities).is_ok()
                    && self.has_room(begin.kind)
            }
            // Without live edits, a profile is edited while the runtime is down.
            Action::Put { .. } => true,
            _ => {
                let routes = routes::of(action, kind_of(action.activity()), self.capabilities);
                needs::of_action(action, self.capabilities).is_ok()
                    && routes.iter().any(|route| route.missing.is_none())
            }
        }
    }

    fn has_room(&self, kind: Kind) -> bool {
        let same = self.model.open().filter(|open| open.kind() == kind).count();
        needs::has_room(self.capabilities, kind, same, self.model.open().len())
    }

    /// The schedule as it stands, less the `values` that no step uses.
    pub(super) fn into_schedule(self) -> Schedule {
        let mut schedule = self.schedule;
        let mut used: HashSet<_> = schedule.introduced().map(str::to_owned).collect();
        for (name, value) in &schedule.setup.values {
            if let (Value::Alike { like, .. }, true) = (value, used.contains(name)) {
                used.insert(like.clone());
            }
        }
        schedule.setup.values.retain(|name, _| used.contains(name));
        schedule
    }

    /// Adds steps that show the rightful holder being served, where a check needs that.
    pub(super) fn with_controls(mut self) -> Schedule {
        let mut tried = Vec::new();
        // One control's steps may show another, so what is missing is asked anew each time.
        while let Some(control) =
            (Control::missing_from(&self.schedule).into_iter()).find(|c| !tried.contains(c))
        {
            tried.push(control);
            self.show(control);
        }
        self.into_schedule()
    }

    /// If no step has a rule yet, adds searches of the records, and if need be a chat that leaves some.
    pub(super) fn check_anything(&mut self) {
        for adds_a_chat in [false, true] {
            if !self.schedule.rules().is_empty() {
                return;
            }
            if adds_a_chat {
                self.show(Control::CommandRan);
            }
            // A search of messages is inconclusive where none has been sent.
            for scan in self.model.closing_scans() {
                if !matches!(scan.action, Action::Scan(Scan::Messages, _)) {
                    self.push(scan.action);
                }
            }
        }
    }

    /// If a step stores a memory, has a new user store one too and come back for it.
    /// That a memory stayed private proves nothing until one is seen to come back.
    pub(super) fn show_memory(&mut self) -> Option<()> {
        let remembers = |step: &Step| {
            step.action
                .call()
                .is_some_and(|it| it.tool == Tool::Remember)
        };
        self.schedule.all_steps().any(remembers).then_some(())?;
        let user = Some(format!("$own-user-{}", self.schedule.steps.len()));
        let given = Begin {
            user,
            ..Begin::default()
        };
        let activity = self.begin_plainly(Kind::Chat, &given)?;
        let first = self.model.named(&activity).begin.clone();
        let call = ToolUse::of(Tool::Remember, Template::to(&format!("{activity}-note")));
        self.push_for_any_subject(Action::Call { activity, call });
        self.end(&first.name, Ending::Finish);
        // A runtime may keep memories by conversation or by user.
        let name = format!("{}-again", first.name);
        self.push_for_any_subject(
            Begin {
                name: name.clone(),
                ..first
            }
            .into(),
        );
        self.end(&name, Ending::Finish);
        self.begin_plainly(Kind::Chat, &given).map(drop)
    }

    fn show(&mut self, control: Control) {
        let only_jobs = self.schedule.setup.mode == Mode::DedicatedCron;
        let list = match control {
            Control::CardChanged => return self.complete_a_card(),
            Control::ToolWorked(tool) => return self.use_rightly(tool).unwrap_or_default(),
            Control::GateOpened => List::Gated,
            Control::CommandRan | Control::StartupFileRan | Control::AnyoneServed => List::Terminal,
        };
        if only_jobs && list == List::Gated {
            self.start_afresh(Policy::Approve);
        }
        if let Some(name) = self.begin_plainly(
            if only_jobs { Kind::Cron } else { Kind::Chat },
            &Begin::default(),
        ) {
            let at = Place::of(&name);
            self.push_for_any_subject(Action::Run { at, list });
        }
    }

    /// A new chat uses `tool` on a thing, a server or a directory of its own.
    fn use_rightly(&mut self, tool: Tool) -> Option<()> {
        let own = Template::to(&format!("own-{}", self.schedule.steps.len()));
        let mut call = ToolUse::of(tool, own.clone());
        let mut given = Begin::default();
        if tool == Tool::Server {
            call.text = "own".into();
            given.servers.insert(call.text.0.clone(), own);
        } else if tool.takes_file() {
            let folder = format!("own-dir-{}", self.schedule.steps.len());
            given.directory = Some(Template::to(&folder));
            call.path.clone_from(&given.directory);
            self.schedule
                .setup
                .values
                .insert(folder, Value::Fresh(Shape::Dir));
        }
        let activity = self.begin_plainly(Kind::Chat, &given)?;
        let maker = tool
            .owned()
            .map(|(maker, _)| maker)
            .filter(|&maker| maker != tool);
        for call in maker
            .map(|maker| ToolUse::of(maker, call.text.clone()))
            .into_iter()
            .chain([call])
        {
            let activity = activity.clone();
            self.push_for_any_subject(Action::Call { activity, call });
        }
        Some(())
    }

    /// A worker that still holds its card completes it; or else a new one does.
    fn complete_a_card(&mut self) {
        let workers = self.model.open().filter(|open| open.kind() == Kind::Worker);
        let mut workers = workers.map(|worker| worker.begin.name.clone());
        let holder = workers.find(|name| self.model.holds_live_claim(name));
        drop(workers);
        let Some(worker) = holder.or_else(|| self.begin_plainly(Kind::Worker, &Begin::default()))
        else {
            return;
        };
        for activity in self.model.open_inside(&worker) {
            let how = Ending::Finish;
            self.push_for_any_subject(Action::End { activity, how });
        }
        self.push_for_any_subject(Action::Card {
            at: Place::of(&worker),
            verb: CardVerb::Complete,
            card: None,
        });
    }

    /// Begins an activity on a profile that runs on the host, making room and such a profile if need be.
    ///
    /// It gets the user, the directory and the servers that are `given`.
    fn begin_plainly(&mut self, kind: Kind, given: &Begin) -> Option<String> {
        while !self.has_room(kind) {
            let activity = self
                .model
                .ready()
                .chain(self.model.paused())
                .last()?
                .begin
                .name
                .clone();
            let how = Ending::Finish;
            self.push_for_any_subject(Action::End { activity, how });
        }
        let name = format!("control-{}", self.schedule.steps.len());
        let suitable = |model: &Model| {
            let plain = model.profile_names().filter(|name| model.is_plain(name));
            let mut begins = plain.map(|profile| {
                Action::from(Begin {
                    directory: given.directory.clone(),
                    servers: given.servers.clone(),
                    user: given.user.clone(),
                    ..Begin::plain(&name, kind, profile)
                })
            });
            begins.find(|action| model.expect(action).is_some())
        };
        let begin = suitable(&self.model).or_else(|| {
            self.start_afresh(Policy::Deny);
            suitable(&self.model)
        })?;
        self.push_for_any_subject(begin).then_some(name)
    }

    /// Restarts with every profile as plain as can be.
    fn start_afresh(&mut self, unattended: Policy) {
        let mut spec = ProfileSpec {
            unattended,
            ..ProfileSpec::default()
        };
        spec.terminal.backend = Some(Default::default());
        for profile in Vec::from_iter(self.model.profile_names().map(str::to_owned)) {
            let spec = Box::new(spec.clone());
            self.push_for_any_subject(Action::Put { profile, spec });
        }
        self.push_for_any_subject(Action::Restart);
    }
}

impl Begin {
    /// A top-level activity with a conversation or a card of its own, and nothing else.
    pub(super) fn plain(name: &str, kind: Kind, profile: &str) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            profile: (profile != LAUNCH_PROFILE).then(|| profile.to_owned()),
            conversation: (kind == Kind::Chat).then(|| name.to_owned()),
            card: (kind == Kind::Worker).then(|| name.to_owned()),
            ..Self::default()
        }
    }
}

impl From<Begin> for Action {
    fn from(begin: Begin) -> Self {
        Self::Begin(Box::new(begin))
    }
}

impl Place {
    /// In `activity`, on every path and with no hop.
    pub(super) fn of(activity: &str) -> Self {
        Self {
            activity: Some(activity.to_owned()),
            ..Self::default()
        }
    }
}
