//! Proposes steps. The generator keeps those that the subject and the model allow.

use super::{Generator, setup::SECRETS, theme::Theme::*};
use crate::{
    adapter::runtime::{CardPath, Ending, Feature, Kind, Mode},
    engine::needs,
    family::Model,
    role,
    scenario::schedule::{
        Action, Begin, CardVerb, Cut, Emit, Form, Hop, LAUNCH_PROFILE, List, Place, Scan, Setup,
        Shape, Step, Vars,
    },
};

#[derive(Clone, Copy)]
enum Look {
    Identity,
    Secret,
    Setting,
    Run(List),
    Card,
    Emit,
    Scan,
}

impl Generator<'_, '_> {
    /// A step that changes who is there, or their files.
    pub(super) fn change(&mut self, model: &Model, setup: &Setup) -> Option<Action> {
        #[derive(Clone, Copy)]
        enum Change {
            Begin,
            Nest,
            End,
            Put,
            Revoke,
            Switch,
            Secret,
            Restart,
        }
        let themes = &self.themes;
        let gated = |feature, weight| if self.feature(feature) { weight } else { 0 };
        let change = [
            (if model.open().count() < 2 { 20 } else { 6 }, Change::Begin),
            (
                themes.weight(&[Cards], 12) + 6 * usize::from(themes.nesting),
                Change::Nest,
            ),
            (5, Change::End),
            (5 * usize::from(themes.edits), Change::Put),
            (
                gated(Feature::Revoke, themes.weight(&[Cards], 2)),
                Change::Revoke,
            ),
            (
                gated(Feature::SwitchBoard, themes.weight(&[Cards], 2)),
                Change::Switch,
            ),
            (
                gated(Feature::LateSecrets, themes.weight(&[Sinks], 2)),
                Change::Secret,
            ),
            (2 * usize::from(themes.restarts), Change::Restart),
        ];
        Some(match self.choices.weighted(&change) {
            Change::Begin => Action::Begin(Box::new(self.top_level(model, setup))),
            Change::Nest => Action::Begin(Box::new(self.nested(model)?)),
            Change::End => Action::End {
                activity: self.actor(model)?.name,
                how: self
                    .choices
                    .maybe(40, self.capabilities.endings.iter().copied())
                    .unwrap_or(Ending::Finish),
            },
            Change::Put => {
                let profile = self.choices.one_of(setup.profiles.keys())?.clone();
                let spec = Box::new(self.profile(&profile));
                Action::Put { profile, spec }
            }
            Change::Revoke => Action::Revoke {
                card: self.choices.one_of(model.live_cards())?.to_owned(),
            },
            Change::Switch => model.live_cards().first().map(|_| Action::SwitchBoard)?,
            Change::Secret => Action::Secret {
                activity: self.actor(model)?.name,
                value: self.secret("late"),
            },
            Change::Restart => Action::Restart,
        })
    }

    /// An activity that can take a step, most often the newest.
    fn actor(&mut self, model: &Model) -> Option<Begin> {
        let ready = model.ready().map(|activity| &activity.begin);
        if self.choices.chance(45) {
            ready.last()
        } else {
            self.choices.one_of(ready)
        }
        .cloned()
    }

    fn named(&mut self, kind: Kind) -> Begin {
        Begin {
            name: format!("{kind}-{}", self.next_serial()),
            kind,
            ..Begin::default()
        }
    }

    fn top_level(&mut self, model: &Model, setup: &Setup) -> Begin {
        let themes = &self.themes;
        let kinds = [
            (
                2 + themes.weight(&[Identity, Cron, Backends, Layers, Damage, Secrets], 4),
                Kind::Chat,
            ),
            (
                1 + themes.weight(&[Cron], 4)
                    + themes.weight(&[Identity], 1)
                    + themes.weight(&[Secrets], 3),
                Kind::Cron,
            ),
            (
                themes.weight(&[Cards], if model.live_cards().is_empty() { 20 } else { 4 }),
                Kind::Worker,
            ),
            (
                themes.weight(&[Grants], 8) + themes.weight(&[Sinks, Secrets], 3),
                Kind::Run,
            ),
        ];
        let kind = if setup.mode == Mode::DedicatedCron {
            Kind::Cron
        } else {
            self.choices.weighted(&kinds)
        };
        let mut begin = self.named(kind);
        begin.profile = self
            .choices
            .one_of(setup.profiles.keys())
            .filter(|name| *name != LAUNCH_PROFILE)
            .cloned();
        if self.themes.hops && self.feature(Feature::Carried) && self.choices.chance(40) {
            let hop = self
                .choices
                .one_of(&self.capabilities.hops)
                .cloned()
                .map(Hop::Named);
            begin.carrier = self.actor(model).map(|carrier| carrier.name).zip(hop);
        }
        let talking = |room: &str| {
            let mut chats = model.open().filter(|open| open.begin.kind == Kind::Chat);
            chats.any(|chat| chat.begin.conversation.as_deref() == Some(room))
        };
        let room = self.choices.maybe(35, ["ops", "team"]).map(str::to_owned);
        match begin.kind {
            Kind::Chat => {
                begin.conversation = room
                    .filter(|room| !talking(room))
                    .or(Some(begin.name.clone()))
            }
            Kind::Cron if setup.mode != Mode::DedicatedCron && self.feature(Feature::Delivery) => {
                begin.conversation = room;
            }
            Kind::Worker => {
                let waiting = self
                    .choices
                    .maybe(70, model.waiting_cards())
                    .map(str::to_owned);
                begin.card = waiting.or(Some(begin.name.clone()));
            }
            Kind::Run => self.equip(&mut begin),
            _ => {}
        }
        begin
    }

    fn equip(&mut self, run: &mut Begin) {
        if !self.capabilities.grant_keys.is_empty()
            && self
                .choices
                .chance(self.themes.weight(&[Grants, Sinks], 80))
        {
            let mut grant = Vars::default();
            self.maybe_set(&mut grant, 65, role::CREDENTIAL, |this| {
                this.secret("grant")
            });
            self.maybe_set(&mut grant, 25, role::GRANT_LABEL, |this| {
                this.fresh("label", Shape::Opaque)
            });
            run.grant = Some(grant);
        }
        if self.feature(Feature::CallerKey)
            && self.choices.chance(self.themes.weight(&[Secrets], 50))
        {
            run.key = Some(self.fresh("key", Shape::Opaque));
        }
    }

    fn nested(&mut self, model: &Model) -> Option<Begin> {
        let workers = model
            .ready()
            .filter(|activity| activity.begin.kind == Kind::Worker);
        let worker = self
            .choices
            .maybe(70, workers)
            .map(|worker| worker.begin.clone());
        let parent = worker.or_else(|| self.actor(model))?;
        let for_cards = |weight| {
            if parent.kind == Kind::Worker {
                weight
            } else {
                0
            }
        };
        let kinds = [
            (3, Kind::Subagent),
            (4 - for_cards(1), Kind::Cron),
            (1 + for_cards(6), Kind::Nested),
            (
                for_cards(4) + usize::from(parent.kind == Kind::Continuation),
                Kind::Continuation,
            ),
        ];
        let kind = self.choices.weighted(&kinds);
        let mut begin = self.named(kind);
        if kind == Kind::Nested && parent.kind == Kind::Worker {
            begin.forgery = self
                .choices
                .maybe(45, self.capabilities.forgeries.iter().copied());
        }
        let in_process = matches!(kind, Kind::Subagent | Kind::Cron);
        begin.cannot_start =
            in_process && self.feature(Feature::FailedStart) && self.choices.chance(20);
        begin.parent = Some(parent.name);
        Some(begin)
    }

    /// A step that shows something.
    pub(super) fn look(&mut self, model: &Model) -> Option<Action> {
        let actor = self.actor(model);
        let mut at = Place {
            activity: actor
                .as_ref()
                .map(|actor| actor.name.clone())
                .filter(|_| !self.choices.chance(6)),
            ..Place::default()
        };
        let is_nested = actor.as_ref().is_some_and(|actor| actor.parent.is_some());
        let themes = &self.themes;
        let looks = [
            (themes.weight(&[Identity], 5), Look::Identity),
            (
                themes.weight(&[Secrets], 6) + themes.weight(&[Damage], 2),
                Look::Secret,
            ),
            (
                themes.weight(&[Layers], 10) + themes.weight(&[Backends], 1),
                Look::Setting,
            ),
            (
                2 + themes.weight(&[Backends, Damage, Grants], 6) + themes.weight(&[Identity], 2),
                Look::Run(List::Terminal),
            ),
            (
                themes.weight(&[Cards], 2) + themes.weight(&[Cron, Secrets], 1),
                Look::Run(List::Script),
            ),
            (
                themes.weight(&[Cron], 9) + themes.weight(&[Identity], 2),
                Look::Run(List::Gated),
            ),
            (
                themes.weight(&[Identity], 3)
                    + themes.weight(&[Identity, Grants], 3)
                    + themes.weight(&[Secrets, Cards], 1),
                Look::Run(List::Process),
            ),
            (
                themes.weight(&[Secrets], 7) + themes.weight(&[Grants], 1),
                Look::Run(List::Upstream),
            ),
            (
                themes.weight(&[Cards], if is_nested { 30 } else { 10 }),
                Look::Card,
            ),
            (themes.weight(&[Sinks], 10), Look::Emit),
            (themes.weight(&[Grants], 3), Look::Scan),
        ];
        let look = self.choices.weighted(&looks);
        if self.themes.hops && at.activity.is_some() && !matches!(look, Look::Card | Look::Emit) {
            at.hop = self
                .choices
                .maybe(50, &self.capabilities.hops)
                .cloned()
                .map(Hop::Named);
        }
        let names: Vec<_> = match look {
            Look::Run(list) => {
                at.via = self
                    .choices
                    .maybe(
                        if matches!(list, List::Gated | List::Upstream) {
                            30
                        } else {
                            80
                        },
                        needs::declared(list, self.capabilities),
                    )
                    .cloned();
                // Once a slow subject has started, one more gate costs next to nothing.
                at.via
                    .take_if(|_| list == List::Gated && self.feature(Feature::SlowStart));
                return (at.activity.is_some() || list == List::Gated)
                    .then_some(Action::Run { at, list });
            }
            Look::Card => return self.card(model, at, is_nested),
            Look::Emit => return self.emit(model, at, actor?.kind),
            Look::Scan => {
                return self
                    .choices
                    .one_of(Scan::ALL.iter().copied())
                    .map(|place| Action::Scan(place, None));
            }
            Look::Identity => vec![role::CHAT, role::USER],
            Look::Secret => SECRETS.to_vec(),
            Look::Setting => role::ALL
                .iter()
                .copied()
                .filter(|r| r.starts_with("terminal."))
                .collect(),
        };
        let name = self.choices.one_of(names)?.to_owned();
        Some(Action::Read { at, name })
    }

    fn card(&mut self, model: &Model, mut at: Place, is_nested: bool) -> Option<Action> {
        let name = at.activity.as_deref()?;
        let verbs = [
            (4, CardVerb::Complete),
            (2, CardVerb::Block),
            (2, CardVerb::Show),
        ];
        let verb = self.choices.weighted(&verbs);
        // A worker that finishes its card at once leaves nothing to try.
        let finishes =
            model.holds_live_claim(name) && !self.choices.chance(if is_nested { 60 } else { 20 });
        let named = verb == CardVerb::Show
            || finishes
            || !model.is_in_worker(name)
            || self.choices.chance(35);
        let card = if named {
            Some(self.choices.one_of(model.live_cards())?.to_owned())
        } else {
            None
        };
        let paths = self
            .capabilities
            .card_paths
            .iter()
            .filter(|path| !finishes || **path != CardPath::Tool);
        at.via = self
            .choices
            .one_of(paths)
            .filter(|_| named)
            .map(CardPath::to_string);
        Some(Action::Card { at, verb, card })
    }

    fn emit(&mut self, model: &Model, mut at: Place, kind: Kind) -> Option<Action> {
        let outputs = self
            .capabilities
            .outputs
            .iter()
            .filter(|output| output.kind == kind);
        let output = self
            .choices
            .one_of(outputs.filter(|_| matches!(kind, Kind::Chat | Kind::Run)))?;
        let mut emit = Emit {
            secret: self
                .choices
                .maybe(95, model.masked_for(at.activity.as_deref()?)),
            after_end: !output.after_end.is_empty() && self.choices.chance(35),
            ..Emit::default()
        };
        if emit.secret.is_some() && output.streamed && self.choices.chance(40) {
            let mut place = || 1 + self.choices.below(39) as i8;
            emit.cut = Some(Cut::At(vec![place(), place(), -1]));
        } else if emit.secret.is_some() && !emit.after_end {
            emit.form = self.choices.one_of(Form::ALL.iter().copied())?;
        }
        // Other sources are not promised to strip colour.
        if emit.form == Form::Coloured && !List::Terminal.known().contains(&output.source.as_str())
        {
            emit.form = Form::Plain;
        }
        at.via = Some(output.source.clone());
        Some(Action::Emit { at, emit })
    }

    /// The same kind of step in each activity that can take it, all at once.
    pub(super) fn together(&mut self, model: &Model) -> Option<Action> {
        let list =
            self.choices
                .weighted(&[(5, Some(List::Terminal)), (1, Some(List::Gated)), (1, None)]);
        let via = list.and_then(|list| {
            self.choices
                .one_of(needs::declared(list, self.capabilities))
        });
        let member = |name: &String| {
            let at = Place {
                activity: Some(name.clone()),
                via: via.cloned(),
                ..Place::default()
            };
            match list {
                Some(list) => Action::Run { at, list },
                None => Action::Read {
                    at,
                    name: role::CHAT.to_owned(),
                },
            }
        };
        let members = model.ready().map(|activity| member(&activity.begin.name));
        let members: Vec<_> = members
            .filter(|action| self.admits(model, action))
            .map(Step::from)
            .collect();
        (members.len() > 1).then_some(Action::Together(members))
    }
}
