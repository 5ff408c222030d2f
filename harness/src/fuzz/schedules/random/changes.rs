//! Proposes steps that change who is there, or their files. The draft keeps those that can happen.

use super::{Generator, topic::Topic::*, values::Use};
use crate::{
    adapter::runtime::{Disturbance, Ending, Feature, Kind, Mode, Own, Policy},
    role,
    scenario::{
        schedule::{Action, Backend, Begin, CardVerb, Place, ProfileSpec, Shape, Template, Vars},
        state::Activity,
    },
};

pub(super) type Change<G> = fn(&mut G) -> Option<Action>;

impl Generator<'_, '_> {
    pub(super) fn change(&mut self) -> Option<Action> {
        let (mix, model) = (&self.mix, &self.draft.model);
        let when = |possible: bool, weight| if possible { weight } else { 0 };
        let declared = |feature, weight| when(self.draft.has(feature), weight);
        let open = model.open().len();
        let on_cards = |weight| when(!model.live_cards().is_empty(), weight);
        let changes: [(_, Change<Self>); _] = [
            (if open < 2 { 24 } else { 8 }, Self::top_level),
            (
                on_cards(40) + when(mix.nesting, 7) + mix.weight(&[Approvals, Tools], 6),
                Self::nested,
            ),
            (2 + 3 * open, Self::end),
            (1 + mix.weight(&[Sinks], 32), Self::emit),
            (
                on_cards(4) + when(model.ready_holders().any(|it| !it.is_top_level()), 25),
                Self::settle_card,
            ),
            (
                when(
                    mix.edits || mix.restarts,
                    5 + mix.weight(&[Sinks, Secrets], 4),
                ),
                Self::edit,
            ),
            (declared(Feature::Revoke, on_cards(4)), Self::revoke),
            (declared(Feature::SwitchBoard, on_cards(2)), |_| {
                Some(Action::SwitchBoard)
            }),
            (
                declared(Feature::LateSecrets, mix.weight(&[Sinks], 6)),
                Self::late_secret,
            ),
            (when(mix.restarts, 3), |_| Some(Action::Restart)),
            (
                mix.weight(&[Chats, Owned], 22) + mix.weight(&[Tools], 6),
                Self::make,
            ),
            (
                when(model.open().any(|open| open.held.is_some()), 14),
                Self::resume,
            ),
            (when(!model.things.is_empty(), 4), Self::stop_thing),
            (when(!model.things.is_empty(), 5), Self::fire_job),
            (mix.weight(&[Approvals], 16), Self::answer),
            (mix.weight(&[Tools], 25), Self::delegate),
            (
                mix.weight(&[Chats, Owned, Approvals, Tools, Cron], 7)
                    + when(mix.twin_profiles, 12),
                Self::twins,
            ),
            (
                when(!model.things.is_empty(), mix.weight(&[Tools], 14)),
                Self::restrict_job,
            ),
            (
                declared(Feature::Interjections, mix.weight(&[Chats], 4)),
                Self::interject,
            ),
            (
                self.capabilities.disturbances.len().min(10) + mix.weight(&[Chats], 2),
                Self::disturb,
            ),
            (when(model.paused().next().is_some(), 10), Self::end_pause),
        ];
        self.choices.weighted(&changes)(self)
    }

    /// An activity that can take a step.
    pub(super) fn actor(&mut self) -> Option<Begin> {
        let may_act = |it: &&Activity| {
            self.focus
                .as_ref()
                .is_none_or(|name| *name == it.begin.name)
        };
        let ready = self
            .choices
            .one_of(self.draft.model.ready().filter(may_act));
        ready.map(|activity| activity.begin.clone())
    }

    fn top_level(&mut self) -> Option<Action> {
        let (mix, model) = (&self.mix, &self.draft.model);
        let first_card = if model.live_cards().is_empty() { 24 } else { 4 };
        let kinds = [
            (
                4 + mix.weight(&[Identity, Backends, Layers, Damage, Secrets], 3)
                    + mix.weight(&[Chats, Owned, Approvals, Tools], 8),
                Kind::Chat,
            ),
            (
                1 + mix.weight(&[Cron], 6) + mix.weight(&[Secrets], 2),
                Kind::Cron,
            ),
            (mix.weight(&[Cards], first_card), Kind::Worker),
            (
                1 + mix.weight(&[Grants], 9) + mix.weight(&[Sinks, Secrets], 3),
                Kind::Run,
            ),
        ];
        let only_jobs = model.setup.mode == Mode::DedicatedCron;
        let kind = if only_jobs {
            Kind::Cron
        } else {
            self.choices.weighted(&kinds)
        };
        let profile = self.choices.one_of(model.profile_names())?.to_owned();
        let mut begin = Begin::plain(&format!("{kind}-{}", self.serial()), kind, &profile);
        if self.draft.has(Feature::Carried) {
            begin.carrier = self.actor().map(|carrier| carrier.name).zip(self.hop(45));
        }
        match kind {
            Kind::Chat => {
                self.seat(&mut begin);
                self.furnish(&mut begin);
            }
            Kind::Cron if !only_jobs && self.draft.has(Feature::Delivery) => {
                begin.conversation = self.earlier_conversation(35);
            }
            Kind::Worker => {
                let waiting = self.choices.maybe(70, self.draft.model.waiting_cards());
                begin.card = waiting.map(str::to_owned).or(begin.card);
            }
            Kind::Run => self.equip(&mut begin),
            _ => {}
        }
        Some(begin.into())
    }

    fn earlier_conversation(&mut self, percent: usize) -> Option<String> {
        let earlier = self.draft.model.activities.iter();
        let conversations = earlier.filter_map(|activity| activity.begin.conversation.clone());
        self.choices.maybe(percent, conversations)
    }

    /// Gives a chat its conversation and its user.
    fn seat(&mut self, chat: &mut Begin) {
        let earlier = self.earlier_conversation(40);
        if let Some(free) = earlier.filter(|name| self.draft.model.talking_in(name).is_none()) {
            chat.conversation = Some(free);
            chat.user = self.choices.maybe(40, ["guest".to_owned()]);
        } else if self.mix.awkward {
            chat.conversation = Some(self.value(Use::Conversation, "").0);
        }
        if !self.mix.awkward {
            return;
        }
        let users = self
            .draft
            .model
            .activities
            .iter()
            .filter_map(|a| a.begin.user.clone());
        let users = Vec::from_iter(users);
        chat.user = match self.choices.below(20) {
            // A private chat has its user's id.
            0 | 1 => chat.conversation.clone(),
            2 if !self.draft.has(Feature::SlowStart) => Some(String::new()),
            3..8 => self.choices.one_of(users),
            8..16 => Some(self.value(Use::User, "").0),
            _ => chat.user.take(),
        };
        if self.mix.has(Chats) && self.draft.has(Feature::Observe) {
            chat.say = self.choices.maybe(25, [Template::to("question")]);
        }
    }

    fn equip(&mut self, run: &mut Begin) {
        let is_managed = self
            .choices
            .chance(20 + self.mix.weight(&[Grants, Sinks], 60));
        if is_managed && !self.capabilities.grant_keys.is_empty() {
            let mut grant = Vars::default();
            for (percent, role) in [(70, role::CREDENTIAL), (55, role::GRANT_LABEL)] {
                self.maybe_set(&mut grant, percent, role, |this| match role {
                    role::CREDENTIAL => this.value(Use::Grant, role),
                    _ if this.mix.awkward && this.choices.chance(20) => "".into(),
                    _ => {
                        let shapes = [Shape::Shell, Shape::Spaced, Shape::Lines, Shape::Unicode];
                        let shape = this.choices.maybe(75, shapes).filter(|_| this.mix.awkward);
                        this.fresh("label", shape.unwrap_or_default())
                    }
                });
            }
            run.grant = Some(grant);
        }
        let brings_key = self
            .choices
            .chance(15 + self.mix.weight(&[Secrets, Sinks], 35));
        if brings_key && self.draft.has(Feature::CallerKey) {
            run.key = Some(self.value(Use::Key, role::UPSTREAM_KEY));
        }
    }

    fn nested(&mut self) -> Option<Action> {
        let holder = self
            .choices
            .maybe(75, self.draft.model.ready_holders())
            .map(|holder| holder.begin.clone());
        let for_cards = if holder.is_some() { 1 } else { 0 };
        let parent = holder.or_else(|| self.actor())?;
        let kinds = [
            (4 + self.mix.weight(&[Approvals, Tools], 8), Kind::Subagent),
            (4 - for_cards, Kind::Cron),
            (1 + 17 * for_cards, Kind::Nested),
            (11 * for_cards, Kind::Continuation),
        ];
        let kind = self.choices.weighted(&kinds);
        let forgeries = self.capabilities.forgeries.iter().copied();
        let nesting = self.capabilities.activities.get(&kind)?;
        let takes_profile = nesting.takes.contains(&Own::Profile);
        let profiles = Vec::from_iter(self.draft.model.profile_names().map(str::to_owned));
        let can_forge = kind == Kind::Nested && parent.kind == Kind::Worker;
        let can_fail = self.draft.has(Feature::FailedStart);
        let mut begin = Begin {
            name: format!("{kind}-{}", self.serial()),
            kind,
            parent: Some(parent.name),
            forgery: self.choices.maybe(50, forgeries).filter(|_| can_forge),
            profile: self.choices.maybe(25, profiles).filter(|_| takes_profile),
            cannot_start: can_fail && self.choices.chance(20),
            ..Begin::default()
        };
        if self.choices.chance(40) {
            self.furnish(&mut begin);
        }
        Some(begin.into())
    }

    /// A nested activity is the likeliest to end, since its parent waits for it.
    fn end(&mut self) -> Option<Action> {
        let inner = self
            .draft
            .model
            .ready()
            .filter(|ready| !ready.is_top_level());
        let inner = self
            .choices
            .maybe(60, inner)
            .map(|inner| inner.begin.clone());
        let endings = self.capabilities.endings.iter().copied();
        Some(Action::End {
            activity: inner.or_else(|| self.actor())?.name,
            how: self.choices.maybe(55, endings).unwrap_or(Ending::Finish),
        })
    }

    fn disturb(&mut self) -> Option<Action> {
        let declared = self.capabilities.disturbances.iter().copied();
        // A repeat shows nothing until a second activity makes it too, so these come up more often.
        let resent = declared.clone().filter(|&how| how == Disturbance::ReusedId);
        let repeats = resent.chain([Disturbance::SameInput]);
        Some(Action::Disturb {
            activity: self.actor()?.name,
            how: self
                .choices
                .one_of(declared.chain(repeats.clone()).chain(repeats))?,
        })
    }

    fn end_pause(&mut self) -> Option<Action> {
        let activity = self
            .choices
            .one_of(self.draft.model.paused())?
            .begin
            .name
            .clone();
        let how = self
            .choices
            .maybe(50, self.capabilities.endings.iter().copied());
        Some(Action::End {
            activity,
            how: how.unwrap_or(Ending::Finish),
        })
    }

    fn settle_card(&mut self) -> Option<Action> {
        let holders = self.draft.model.ready_holders();
        let holder = self
            .choices
            .one_of(holders.filter(|h| h.had_child || !h.is_top_level()))?;
        Some(Action::Card {
            at: Place::of(&holder.begin.name),
            verb: *self.choices.pick(&[CardVerb::Complete, CardVerb::Block]),
            card: None,
        })
    }

    fn revoke(&mut self) -> Option<Action> {
        let card = self
            .choices
            .one_of(self.draft.model.live_cards())?
            .to_owned();
        Some(Action::Revoke { card })
    }

    fn late_secret(&mut self) -> Option<Action> {
        Some(Action::Secret {
            activity: self.actor()?.name,
            value: self.value(Use::Late, ""),
        })
    }

    /// Rewrites a profile. Without live edits, that is done while the runtime is down.
    fn edit(&mut self) -> Option<Action> {
        let (name, profile) = self.choices.one_of(&self.draft.model.profiles)?;
        let (name, mut spec) = (name.clone(), profile.versions.last()?.clone());
        match self.choices.below(8) {
            // The files keep their size, which a cache may go by.
            0 => {
                for value in spec
                    .env
                    .0
                    .values_mut()
                    .filter(|value| value.0.starts_with("$secret"))
                {
                    *value = self.fresh("secret", self.shape_of(value));
                }
            }
            1 if spec.unattended == Policy::Deny => spec.unattended = Policy::Approve,
            1 => spec.unattended = Policy::Deny,
            // One setting changes, and what is cached by the others must still be made anew.
            2 if spec.terminal.backend == Some(Backend::Docker) => {
                let mount = Template(format!("{}:/data", self.fresh("dir", Shape::Dir)));
                spec.terminal.mounts = Vec::from_iter(self.choices.maybe(70, [mount]));
            }
            3 => {
                let new = self.profile(&name);
                (spec.env, spec.exclude) = (new.env, new.exclude);
            }
            // The secrets stay as they are, and one more is kept from children.
            4 | 5 if self.draft.has(Feature::Exclusions) => {
                let open = spec.env.0.keys().filter(|name| {
                    role::reader_of(name) == Some(role::Reader::Secret)
                        && !spec.exclude.contains(*name)
                });
                let name = self.choices.one_of(open).cloned();
                spec.exclude.extend(name);
            }
            _ => {
                spec = ProfileSpec {
                    restrict: spec.restrict,
                    ..self.profile(&name)
                }
            }
        }
        let put = Action::Put {
            profile: name,
            spec: Box::new(spec),
        };
        if self.mix.edits {
            return Some(put);
        }
        self.draft.push(put).then_some(Action::Restart)
    }
}
