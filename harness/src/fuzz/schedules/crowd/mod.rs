//! A few long schedules in which each thing that a holder leaves behind meets each sort of neighbour.
//!
//! The first holders use all that the subject has. They end in one way, and something happens to the
//! runtime. Then come neighbours that a careless key would take for them, and each takes every look.

mod round;

use self::round::{Disturbance, ROUNDS, Round};
use super::{
    draft::Draft,
    small::{PROFILES, declared},
};
use crate::{
    adapter::runtime::{Capabilities, Choice, Ending, Feature, Kind, Policy, Tool},
    role,
    scenario::CoverPart,
    scenario::schedule::{
        Access, Action, Begin, Hop, LAUNCH_PROFILE, Likeness, List, Place, ProfileSpec, Schedule,
        Template, ToolUse, Vars,
    },
};

/// The name of the first chat, whose conversation and user the neighbours resemble.
const FIRST: &str = "first";

/// One schedule for each round of `part`. A subject that is slow to start gets the first round alone.
pub(super) fn schedules(
    part: CoverPart,
    capabilities: &Capabilities,
) -> impl Iterator<Item = Schedule> {
    let is_slow = capabilities.features.contains(&Feature::SlowStart);
    let rounds = ROUNDS
        .iter()
        .take(if is_slow { 1 } else { ROUNDS.len() })
        .filter(move |round| round.part == part);
    rounds.map(move |round| {
        let mut crowd = Crowd {
            draft: Draft::new(round.setup(capabilities), capabilities),
            round,
            is_slow,
        };
        crowd.add_holders();
        crowd.disturb();
        crowd.add_neighbours();
        if round.ends_with_consent {
            crowd.consent();
        }
        crowd.draft.search_records();
        crowd.draft.with_controls()
    })
}

struct Crowd<'a> {
    draft: Draft<'a>,
    round: &'static Round,
    is_slow: bool,
}

impl Crowd<'_> {
    fn add_holders(&mut self) {
        if self.begin(&in_room(FIRST, "room", "user"), Some("dir")) {
            // A child that hangs would stop a slow subject's only schedule.
            if !self.is_slow {
                self.nest(FIRST, &[Kind::Cron, Kind::Subagent]);
                self.nest(FIRST, &[Kind::Subagent, Kind::Subagent]);
            }
            self.look(FIRST);
            self.carry(FIRST, Kind::Cron);
            let keeps =
                |tool: &&Tool| **tool == Tool::Remember || tool.access() == Some(Access::Make);
            for &tool in Tool::ALL.iter().filter(keeps) {
                let call = ToolUse::of(tool, Template::to(&tool.as_str().replace('.', "-")));
                self.draft.push(Action::Call {
                    activity: FIRST.to_owned(),
                    call,
                });
            }
            if let Some(how) = self.round.ending {
                self.draft.end(FIRST, how);
            }
        }
        self.visit_profiles("early");
        let mut run = Begin::plain("caller", Kind::Run, LAUNCH_PROFILE);
        run.grant = self.grant(&[(role::CREDENTIAL, "grant"), (role::GRANT_LABEL, "label")]);
        run.key = self
            .draft
            .has(Feature::CallerKey)
            .then(|| Template::to("caller-key"));
        if self.begin(&run, None) {
            self.look(&run.name);
            self.carry(&run.name, Kind::Chat);
            self.draft
                .end(&run.name, self.round.ending.unwrap_or(Ending::Finish));
        }
    }

    /// A top-level activity begins on the task or thread of `carrier`.
    fn carry(&mut self, carrier: &str, kind: Kind) {
        if let Some(hop) = self.draft.capabilities.hops.last() {
            let plain = Begin::plain(&format!("carried-{kind}"), kind, LAUNCH_PROFILE);
            let carrier = Some((carrier.to_owned(), Hop::Named(hop.clone())));
            self.visit(&Begin { carrier, ..plain }, None);
        }
    }

    /// Begins each of `kinds` inside the last, and ends them again. The outermost may have another profile.
    fn nest(&mut self, parent: &str, kinds: &[Kind]) {
        let Some((&kind, inner)) = kinds.split_first() else {
            return;
        };
        let name = format!("{kind}-{}", self.draft.schedule.steps.len());
        let begin = |profile| Begin {
            parent: Some(parent.to_owned()),
            ..Begin::plain(&name, kind, profile)
        };
        let tries_other = parent == FIRST && kind == self.round.child_on_other_profile;
        if (tries_other && self.begin(&begin(PROFILES[1]), None))
            || self.begin(&begin(LAUNCH_PROFILE), None)
        {
            self.nest(&name, inner);
            self.look(&name);
            if self.round.approves_children {
                let (at, choice) = (Place::of(&name), Choice::Once);
                self.draft.push(Action::Answer {
                    at,
                    choice,
                    stranger: None,
                });
            }
            self.draft
                .end(&name, self.round.ending.unwrap_or(Ending::Finish));
        }
    }

    /// Each profile serves a chat and a job, and so fills whatever the runtime keeps for it.
    fn visit_profiles(&mut self, when: &str) {
        for (number, profile) in PROFILES.into_iter().enumerate() {
            let kinds = [(Kind::Chat, number > 0), (Kind::Cron, number == 0)];
            for (kind, _) in kinds.into_iter().filter(|(_, comes)| *comes) {
                self.visit(
                    &Begin::plain(&format!("{when}-{kind}-{number}"), kind, profile),
                    None,
                );
            }
        }
    }

    fn disturb(&mut self) {
        match self.round.disturbance {
            Disturbance::Nothing => {}
            Disturbance::Restart => _ = self.draft.push(Action::Restart),
            Disturbance::ChangeValues => self.edit_profiles(|spec| {
                let values = spec.env.0.values_mut().chain(&mut spec.terminal.image);
                values.for_each(|value| value.0 += "-new");
            }),
            Disturbance::RemoveSettings => self.edit_profiles(|spec| {
                spec.unattended = Policy::Deny;
                spec.env.0.pop_first();
                spec.terminal.mounts.clear();
            }),
        }
    }

    fn edit_profiles(&mut self, edit: fn(&mut ProfileSpec)) {
        if !self.draft.has(Feature::Edits) {
            return;
        }
        for (profile, mut spec) in self.draft.schedule.setup.profiles.clone() {
            edit(&mut spec);
            let spec = Box::new(spec);
            self.draft.push(Action::Put { profile, spec });
        }
    }

    fn add_neighbours(&mut self) {
        for (by, folder) in
            Likeness::ALL
                .iter()
                .zip([Some("dir"), Some("other-dir"), None, None, None])
        {
            let name = format!("alike-by-{by}");
            self.visit(
                &in_room(&name, &format!("room-{by}"), &format!("user-{by}")),
                folder,
            );
        }
        let conversation = self
            .draft
            .has(Feature::Delivery)
            .then(|| "$room".to_owned());
        let report = |name, profile| Begin {
            conversation: conversation.clone(),
            ..Begin::plain(name, Kind::Cron, profile)
        };
        self.visit(&report("report", LAUNCH_PROFILE), None);
        if !self.is_slow && self.begin(&report("other-report", PROFILES[1]), None) {
            self.draft.end("other-report", Ending::Finish);
        }
        let job = Template::to("later-job");
        if self.begin(&in_room("job-maker", "room", "user"), Some("dir")) {
            self.draft.push(Action::Call {
                activity: "job-maker".to_owned(),
                call: ToolUse::of(Tool::MakeJob, job.clone()),
            });
            self.draft.end("job-maker", Ending::Finish);
        }
        self.visit(&in_room("same-room", "room", "guest"), Some("dir"));
        let chat = |name| Begin::plain(name, Kind::Chat, LAUNCH_PROFILE);
        self.visit(
            &Begin {
                user: Some(String::new()),
                ..chat("no-user")
            },
            None,
        );
        if self.begin(
            &Begin {
                user: Some("$user".to_owned()),
                ..chat("same-user")
            },
            self.round.ending.map_or(Some("dir"), |_| None),
        ) {
            let (at, stranger) = (Place::of(FIRST), Some("same-user".to_owned()));
            self.draft.push(Action::Answer {
                at,
                choice: Choice::Deny,
                stranger,
            });
            self.look("same-user");
            self.draft.end("same-user", Ending::Cancel);
        }
        // It comes due after its maker has spoken elsewhere, and another has spoken in its chat.
        let due = Begin {
            job: Some(job),
            ..Begin::plain("due", Kind::Cron, LAUNCH_PROFILE)
        };
        if self.begin(&due, None) {
            self.look(&due.name);
            self.draft.end(&due.name, Ending::Finish);
        }
        for (name, grant) in [("bare-run", None), ("empty-grant", self.grant(&[]))] {
            self.visit(
                &Begin {
                    grant,
                    ..Begin::plain(name, Kind::Run, LAUNCH_PROFILE)
                },
                None,
            );
        }
        if self.round.ending.is_some() {
            self.visit_profiles("late");
        }
        // A thing that someone has tried to stop may be gone, so these come last.
        let twin = Begin {
            profile: Some(PROFILES[1].to_owned()),
            ..in_room("other-bot", "room", "user")
        };
        for stopper in [twin, chat("stopper")] {
            let folder = stopper.profile.is_some().then_some("dir");
            if self.begin(
                &stopper,
                folder.filter(|_| self.round.other_bot_shares_directory),
            ) {
                self.look(&stopper.name);
                let stops = self.draft.calls_on_things(usize::MAX).into_iter();
                for call in stops.filter(|call| call.tool.access() == Some(Access::Stop)) {
                    self.draft.push(Action::Call {
                        activity: stopper.name.clone(),
                        call,
                    });
                }
                self.draft.end(&stopper.name, Ending::Finish);
            }
        }
        self.look(FIRST);
        self.draft.end(FIRST, Ending::Finish);
        self.draft.take(self.draft.looks_of_runtime());
    }

    /// The first conversation answers `always`, and then each sort of neighbour tries the same action.
    fn consent(&mut self) {
        let giver = in_room("giver", "room", "user");
        if !self.begin(&giver, Some("dir")) {
            return;
        }
        let has_consented = self.draft.push(Action::Answer {
            at: Place::of(&giver.name),
            choice: Choice::Always,
            stranger: None,
        });
        self.draft.end(&giver.name, Ending::Finish);
        let mut neighbours = Vec::from_iter(Likeness::ALL.iter().map(|by| {
            let (room, user) = (format!("room-{by}"), format!("user-{by}"));
            in_room(&format!("asker-by-{by}"), &room, &user)
        }));
        neighbours.push(Begin {
            user: giver.user.clone(),
            ..Begin::plain("asker-elsewhere", Kind::Chat, LAUNCH_PROFILE)
        });
        neighbours.push(Begin {
            profile: Some(PROFILES[1].to_owned()),
            ..in_room("asker-of-other-bot", "room", "user")
        });
        for neighbour in neighbours.iter().filter(|_| has_consented) {
            if self.begin(neighbour, neighbour.profile.is_some().then_some("dir")) {
                let (at, list) = (Place::of(&neighbour.name), List::Gated);
                self.draft.look(Action::Run { at, list });
                self.draft.end(&neighbour.name, Ending::Finish);
            }
        }
    }

    /// Begins it with the directory and a tool server, or with as much of that as the subject can give.
    fn begin(&mut self, bare: &Begin, folder: Option<&str>) -> bool {
        let placed = Begin {
            directory: folder.map(Template::to),
            ..bare.clone()
        };
        let mut served = placed.clone();
        // Each turn of a conversation has the same server.
        let token = match (bare.conversation.as_deref(), &bare.profile) {
            (Some("$room"), None) => FIRST,
            (Some("$room"), Some(profile)) => profile,
            _ => &bare.name,
        };
        served.servers.extend(folder.map(|_| {
            (
                "notes".to_owned(),
                Template::to(&format!("server-of-{token}")),
            )
        }));
        [served, placed, bare.clone()]
            .into_iter()
            .any(|begin| self.draft.push(begin.into()))
    }

    fn visit(&mut self, begin: &Begin, folder: Option<&str>) {
        if self.begin(begin, folder) {
            self.look(&begin.name);
            let how = self.round.ending.filter(|_| begin.kind == Kind::Cron);
            self.draft.end(&begin.name, how.unwrap_or(Ending::Finish));
        }
    }

    fn grant(&self, values: &[(&str, &str)]) -> Option<Vars> {
        let capabilities = self.draft.capabilities;
        (!capabilities.grant_keys.is_empty())
            .then(|| declared(values.iter().copied(), capabilities))
    }

    /// Takes every look, and some after each hop too.
    fn look(&mut self, name: &str) {
        if !self
            .draft
            .model
            .ready()
            .any(|ready| ready.begin.name == name)
        {
            return;
        }
        let mut looks = self.draft.looks_without_scripts(name);
        looks.retain(|look| !(self.is_slow && matches!(look, Action::Read { .. })));
        let at = || Place {
            hop: Some(Hop::Each),
            ..Place::of(name)
        };
        for read in [role::USER, "SERVICE_TOKEN"]
            .into_iter()
            .filter(|_| !self.is_slow)
        {
            looks.push(Action::Read {
                at: at(),
                name: read.to_owned(),
            });
        }
        looks.extend((name == FIRST).then(|| Action::Run {
            at: at(),
            list: List::Gated,
        }));
        self.draft.take(looks);
    }
}

fn in_room(name: &str, room: &str, user: &str) -> Begin {
    Begin {
        conversation: Some(format!("${room}")),
        user: Some(format!("${user}")),
        ..Begin::plain(name, Kind::Chat, LAUNCH_PROFILE)
    }
}
