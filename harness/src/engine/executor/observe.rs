//! The steps that show something.

use super::{Executor, State};
use crate::{
    adapter::{
        Error, Result,
        runtime::{self, Act, Answer, Call, Outcome, Read, Spawn, Use},
    },
    engine::{
        routes::Route,
        scan,
        seen::{Seen, split_request},
        sinks::Sent,
        witness::Upstream,
    },
    scenario::schedule::{Action, Claim, Emit, List, Scan, Step},
};

/// A step that is ready to be asked for, or that needs no asking.
enum Plan {
    Ask(Call, String),
    Known(Seen),
}

impl<'a> Executor<'a> {
    /// Takes `step` by `route`.
    pub(crate) fn observe(&mut self, step: &'a Step, route: &Route) -> Result<Seen> {
        let member = route.member.clone().unwrap_or_default();
        let name = step.action.activity().unwrap_or_default();
        match &step.action {
            Action::Scan(place) => return self.scan(*place, step),
            Action::Emit { emit, .. } => return self.emit(name, emit, member),
            Action::Card { .. }
            | Action::Run {
                list: List::Process | List::Upstream,
                ..
            } => {}
            action => return self.ask(action, route),
        }
        let on_card = matches!(step.action, Action::Card { .. });
        let id = match self.id(name)? {
            Ok(id) => id,
            Err(why) if on_card && self.activities[name].request.forgery.is_none() => {
                return Err(Error::NotRun(format!(
                    "the runtime would not begin `{name}`: {why}"
                )));
            }
            Err(why) => return Ok(Seen::Refused(why)),
        };
        let request = Use {
            activity: id.clone(),
            hop: route.hop.clone(),
            resource: member.clone(),
            command: None,
        };
        match &step.action {
            Action::Card { verb, card, .. } => {
                self.act_on_card((name, id), *verb, card.as_deref(), &member)
            }
            Action::Run {
                list: List::Process,
                ..
            } => self.use_process(request),
            _ => self.use_upstream(&request),
        }
    }

    /// Takes a read, a spawn or a gated action.
    pub(crate) fn ask(&mut self, action: &Action, route: &Route) -> Result<Seen> {
        match self.plan(action, route)? {
            Plan::Known(seen) => Ok(seen),
            Plan::Ask(call, tag) => {
                let answer = call.make(self.stage.runtime()?)?;
                self.conclude(&call, &tag, answer)
            }
        }
    }

    /// Takes steps at the same moment, each by its route.
    pub(crate) fn observe_together(&mut self, steps: &[(&Step, &Route)]) -> Vec<Result<Seen>> {
        let plans: Vec<_> = steps
            .iter()
            .map(|(step, route)| self.plan(&step.action, route))
            .collect();
        let calls: Vec<_> = (plans.iter().flatten())
            .filter_map(|plan| match plan {
                Plan::Ask(call, _) => Some(call.clone()),
                Plan::Known(_) => None,
            })
            .collect();
        let mut answers = self
            .stage
            .runtime()
            .and_then(|r| r.together(&calls))
            .map(Vec::into_iter);
        let too_few = || Error::Broken("`together` has fewer replies than calls".to_owned());
        let finish = |plan: Result<Plan>| match plan? {
            Plan::Known(seen) => Ok(seen),
            Plan::Ask(call, tag) => {
                let answers = answers.as_mut().map_err(|error| error.clone())?;
                self.conclude(&call, &tag, answers.next().ok_or_else(too_few)??)
            }
        };
        plans.into_iter().map(finish).collect()
    }

    fn plan(&mut self, action: &Action, route: &Route) -> Result<Plan> {
        let activity = match action
            .activity()
            .map(|name| self.id(name))
            .transpose()?
            .transpose()
        {
            Ok(activity) => activity,
            Err(why) => return Ok(Plan::Known(Seen::Refused(why))),
        };
        let (hop, member) = (route.hop.clone(), route.member.clone().unwrap_or_default());
        let (tag, command) = self.stage.witness.probe();
        let call = match action {
            Action::Read { name, .. } => Call::Read(Read {
                activity,
                hop,
                reader: member,
                name: self.stage.variable(name)?,
            }),
            Action::Run {
                list: List::Gated, ..
            } => Call::Act(Act {
                activity,
                hop,
                gate: member,
                command,
                ..Act::default()
            }),
            _ => Call::Spawn(Spawn {
                activity: activity.unwrap_or_default(),
                hop,
                path: member,
                command,
            }),
        };
        Ok(Plan::Ask(call, tag))
    }

    fn conclude(&mut self, call: &Call, tag: &str, answer: Answer) -> Result<Seen> {
        match (answer, call) {
            (Answer::Resolved(resolved), _) => Ok(Seen::Read(resolved)),
            (Answer::Outcome(outcome), Call::Act(_)) => {
                Ok(Seen::Gate(outcome, self.stage.witness.find(tag).is_some()))
            }
            (Answer::Outcome(outcome), Call::Spawn(spawn)) => {
                self.child(&spawn.activity, tag, outcome)
            }
            (Answer::Outcome(_), Call::Read(_)) => Err(Error::Broken(
                "a read was answered with an outcome".to_owned(),
            )),
        }
    }

    /// What the witness saw outweighs what the adapter said.
    fn child(&mut self, activity: &str, tag: &str, outcome: Outcome) -> Result<Seen> {
        if let Some(mut child) = self.stage.witness.find(tag) {
            child.hooks = self.stage.witness.new_hooks(activity);
            return Ok(Seen::Child(child));
        }
        Err(Error::NotRun(match outcome {
            Outcome::Refused { why } => return Ok(Seen::Refused(why)),
            Outcome::Allowed => {
                "the adapter said that the command ran, but the probe left no record".into()
            }
            Outcome::Failed { why } => format!("the command failed: {why}"),
            Outcome::Stalled => "the command never came back".into(),
            Outcome::Asked | Outcome::Unattended => "the command was held up for approval".into(),
        }))
    }

    fn use_process(&mut self, mut request: Use) -> Result<Seen> {
        let (tag, command) = self.stage.witness.probe();
        request.command = Some(command);
        let refused = self.stage.runtime()?.use_resource(&request)?.refused;
        self.child(
            &request.activity,
            &tag,
            refused.map_or(Outcome::Allowed, |why| Outcome::Refused { why }),
        )
    }

    fn use_upstream(&mut self, request: &Use) -> Result<Seen> {
        let arrived = |stage: &super::Stage| {
            stage
                .upstream
                .as_ref()
                .map(Upstream::take)
                .unwrap_or_default()
        };
        self.upstream.extend(arrived(&self.stage));
        let used = self.stage.runtime()?.use_resource(request)?;
        let mut requests = arrived(&self.stage);
        requests.extend(used.request);
        self.upstream.extend_from_slice(&requests);
        match used.refused {
            _ if !requests.is_empty() => Ok(Seen::Upstream(requests)),
            Some(why) => Ok(Seen::Refused(why)),
            None => Err(Error::NotRun("upstream got no request".to_owned())),
        }
    }

    /// Sends `emit` from `source`, in a fresh copy of the activity if it has been used up.
    pub(crate) fn emit(&mut self, name: &str, emit: &Emit, source: String) -> Result<Seen> {
        self.reopen(name)?;
        let activity = match self.id(name)? {
            Ok(id) => id,
            Err(why) => return Ok(Seen::Refused(why)),
        };
        let secret = emit
            .secret
            .as_ref()
            .map(|secret| self.stage.values.mint(secret))
            .transpose()?;
        let sent = Sent::new(emit, secret.unwrap_or_default(), self.next_serial());
        let emitted = self.stage.runtime()?.emit(&runtime::Emit {
            activity,
            source,
            pieces: sent.pieces.clone(),
            after_end: emit.after_end,
        });
        if !matches!(emitted, Err(Error::Unsupported(_))) {
            self.activity(name).state = State::Over;
        }
        Ok(Seen::Sinks(sent, emitted?.views))
    }

    fn scan(&mut self, place: Scan, step: &Step) -> Result<Seen> {
        let claims = step.checks.iter().flat_map(|check| &check.claims);
        let wanted: Vec<_> = claims
            .filter_map(|claim| match claim {
                Claim::Lacks(value) => {
                    Some((value.name()?.to_owned(), self.stage.values.fill(value)?))
                }
                _ => None,
            })
            .collect();
        let (what, bytes) = match place {
            Scan::Disk => return Ok(Seen::Found(scan::disk(&self.stage.scratch, &wanted))),
            Scan::Arguments => ("an argument list", self.stage.witness.argument_lists()),
            Scan::Prompts => {
                let bodies = self
                    .upstream
                    .iter()
                    .flat_map(|request| split_request(request).1.bytes());
                ("a prompt", bodies.collect())
            }
        };
        if bytes.is_empty() {
            return Err(Error::NotRun(format!(
                "no earlier step left {what} to search"
            )));
        }
        let found = scan::names_in(&bytes, &wanted).map(|name| (name.clone(), what.to_owned()));
        Ok(Seen::Found(found.collect()))
    }
}
