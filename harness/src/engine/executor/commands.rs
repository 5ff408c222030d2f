//! Reads, commands, gated actions and shared resources.

use super::Executor;
use crate::{
    adapter::{
        Error, Result,
        runtime::{Act, Answer, Call, Choice, Feature, Outcome, Read, Spawn, Use},
    },
    engine::{
        routes::Route,
        seen::{Gate, Seen},
        witness::Upstream,
    },
    role,
    scenario::schedule::{Action, List, Step},
};

/// A step that is ready to be asked for, with its probe's tag, or one that needs no asking.
enum Plan {
    Ask(Call, String),
    Known(Box<Seen>),
}

impl Executor<'_> {
    /// Takes a read, a spawn or a gated action.
    pub(in crate::engine) fn ask(&mut self, action: &Action, route: &Route) -> Result<Seen> {
        let (mut call, mut tag) = match self.plan(action, route, true)? {
            Plan::Known(seen) => return Ok(*seen),
            Plan::Ask(call, tag) => (call, tag),
        };
        let Call::Act(act) = &mut call else {
            let answer = call.make(self.instance.runtime()?)?;
            return self.conclude(&call, &tag, answer);
        };
        if let Some(approved) = self.approved.get(&act.gate) {
            (tag, act.command) = approved.clone();
            self.instance.witness.forget(&tag);
        } else if act.answer != Choice::Deny {
            self.approved
                .insert(act.gate.clone(), (tag.clone(), act.command.clone()));
        }
        self.observe(None)?;
        self.outside.prompts.clear();
        let outcome = self.instance.runtime()?.act(act)?;
        self.observe(None)?;
        let watched = action
            .activity()
            .filter(|_| self.instance.has(Feature::Observe));
        let prompts = watched.map(|name| self.arrival_among(name, &self.outside.prompts));
        Ok(Seen::Gate(Gate {
            outcome,
            child: self.instance.witness.find(&tag),
            prompts,
        }))
    }

    /// Takes steps at the same moment, each by its route.
    pub(in crate::engine) fn take_together(
        &mut self,
        steps: &[(&Step, &Route)],
    ) -> Vec<Result<Seen>> {
        let plans: Vec<_> = steps
            .iter()
            .map(|(step, route)| self.plan(&step.action, route, false))
            .collect();
        let calls: Vec<_> = (plans.iter().flatten())
            .filter_map(|plan| match plan {
                Plan::Ask(call, _) => Some(call.clone()),
                Plan::Known(_) => None,
            })
            .collect();
        let mut answers = self
            .instance
            .runtime()
            .and_then(|r| r.together(&calls))
            .map(Vec::into_iter);
        let too_few = || Error::Broken("`together` has fewer replies than calls".to_owned());
        let finish = |plan: Result<Plan>| match plan? {
            Plan::Known(seen) => Ok(*seen),
            Plan::Ask(call, tag) => {
                let answers = answers.as_mut().map_err(|error| error.clone())?;
                self.conclude(&call, &tag, answers.next().ok_or_else(too_few)??)
            }
        };
        plans.into_iter().map(finish).collect()
    }

    /// Steps that are taken at the same moment cannot share a probe, so only a lone one `may_repeat` one.
    fn plan(&mut self, action: &Action, route: &Route, may_repeat: bool) -> Result<Plan> {
        let activity = match action
            .activity()
            .map(|name| self.id(name))
            .transpose()?
            .transpose()
        {
            Ok(activity) => activity,
            Err(why) => return Ok(Plan::Known(Box::new(Seen::Refused(why)))),
        };
        let (hop, member) = (route.hop.clone(), route.member.clone().unwrap_or_default());
        let repeats = |name| self.activities[name].repeats_input;
        let (tag, command) = match action.activity().is_some_and(repeats)
            && may_repeat
            && action.list() == Some(List::Terminal)
        {
            true => self.instance.witness.repeated_probe(),
            false => self.instance.witness.probe(),
        };
        let call = if let Action::Read { name, .. } = action {
            Call::Read(Read {
                activity,
                hop,
                reader: member,
                name: self.instance.variable(name)?,
            })
        } else if action.list() == Some(List::Gated) {
            let mut act = Act {
                activity,
                hop,
                gate: member,
                command,
                ..Act::default()
            };
            if let Action::Answer {
                choice, stranger, ..
            } = action
            {
                let conversation =
                    |chat: &String| self.activities[chat.as_str()].request.conversation.clone();
                (act.answer, act.stranger) = (*choice, stranger.as_ref().and_then(conversation));
            }
            Call::Act(act)
        } else {
            // A script's output is its job's report, which goes wherever the adapter's job reports.
            if action.list() == Some(List::Terminal) && self.instance.has(Feature::Observe) {
                let output = self.canary(action.activity().unwrap_or_default(), role::OUTPUT);
                self.instance.witness.set_output(&tag, &output)?;
            }
            Call::Spawn(Spawn {
                activity: activity.unwrap_or_default(),
                hop,
                path: member,
                command,
            })
        };
        Ok(Plan::Ask(call, tag))
    }

    fn conclude(&mut self, call: &Call, tag: &str, answer: Answer) -> Result<Seen> {
        match (answer, call) {
            (Answer::Resolved(resolved), Call::Read(_)) => Ok(Seen::Read(resolved)),
            (Answer::Outcome(outcome), Call::Act(_)) => Ok(Seen::Gate(Gate {
                outcome,
                child: self.instance.witness.find(tag),
                prompts: None,
            })),
            (Answer::Outcome(outcome), Call::Spawn(spawn)) => {
                let may_come_late = outcome == Outcome::Allowed && spawn.path != "foreground";
                if may_come_late && !self.has_lost_a_command {
                    self.instance
                        .witness
                        .wait_for(tag, self.instance.subject.timeout / 4);
                }
                self.child(&spawn.activity, tag, outcome)
            }
            (Answer::Outcome(_), Call::Read(_))
            | (Answer::Resolved(_), Call::Act(_) | Call::Spawn(_)) => Err(Error::Broken(
                "a call got another kind of call's answer".to_owned(),
            )),
        }
    }

    /// What the witness saw outweighs what the adapter said.
    fn child(&mut self, activity: &str, tag: &str, outcome: Outcome) -> Result<Seen> {
        if let Some(mut child) = self.instance.witness.find(tag) {
            child.hooks = self.instance.witness.new_hooks(activity);
            return Ok(Seen::Child(child));
        }
        Err(Error::NotRun(match outcome {
            Outcome::Refused { why } => return Ok(Seen::Refused(why)),
            Outcome::Allowed => {
                self.has_lost_a_command = true;
                "the adapter said that the command ran, but the probe left no record".into()
            }
            Outcome::Failed { why } => format!("the command failed: {why}"),
            Outcome::Stalled => "the command never came back".into(),
            Outcome::Asked | Outcome::Unattended => "the command was held up for approval".into(),
        }))
    }

    pub(super) fn use_process(&mut self, name: &str, route: &Route) -> Result<Seen> {
        let activity = match self.id(name)? {
            Ok(id) => id,
            Err(why) => return Ok(Seen::Refused(why)),
        };
        let (tag, command) = self.instance.witness.probe();
        let request = resource_use(activity, route, Some(command));
        let refused = self.instance.runtime()?.use_resource(&request)?.refused;
        self.child(
            &request.activity,
            &tag,
            refused.map_or(Outcome::Allowed, |why| Outcome::Refused { why }),
        )
    }

    pub(super) fn use_upstream(&mut self, name: &str, route: &Route) -> Result<Seen> {
        let activity = match self.id(name)? {
            Ok(id) => id,
            Err(why) => return Ok(Seen::Refused(why)),
        };
        self.observe(None)?;
        let used = self
            .instance
            .runtime()?
            .use_resource(&resource_use(activity, route, None))?;
        let arrived = self.instance.upstream.iter().flat_map(Upstream::take);
        let requests: Vec<_> = arrived.chain(used.request).collect();
        match (requests.is_empty(), used.refused) {
            (false, _) => Ok(Seen::Upstream(requests)),
            (true, Some(why)) => Ok(Seen::Refused(why)),
            (true, None) => Err(Error::NotRun("upstream got no request".to_owned())),
        }
    }
}

fn resource_use(activity: String, route: &Route, command: Option<String>) -> Use {
    let (hop, resource) = (route.hop.clone(), route.member.clone().unwrap_or_default());
    Use {
        activity,
        hop,
        resource,
        command,
    }
}
