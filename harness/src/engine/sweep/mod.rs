//! The sweep: it checks a service whose users sign in, by every route and tool that the service publishes.
//!
//! 1. [`surface`] lists the routes of the OpenAPI document and the tools that the model is offered.
//! 2. [`explore`] has Alice call them, with a canary in each piece of free text, and learns which
//!    calls make [`things`] and which show them again.
//! 3. Bob makes the same readings with her ids, and tries [`changes`] on fresh things of hers. Or
//!    both call each tool, in [`turns`] that overlap.
//! 4. [`sightings`] finds every canary and credential in the journal, and [`judge`] gives the results.
//!
//! It calls what nobody has looked at, so it runs only in the sandbox.

mod changes;
mod explore;
mod fill;
mod history;
mod judge;
mod names;
mod openapi;
mod operation;
mod repeat;
mod reply;
mod session;
mod shape;
mod sightings;
mod surface;
#[cfg(test)]
mod tests;
mod things;
mod turns;

use std::collections::BTreeMap;

pub use openapi::{LARGEST_DOCUMENT, requests_for};

use self::{
    changes::Trial,
    explore::Reader,
    fill::{Plan, Slots},
    history::{Answer, CHAT, Call, User},
    operation::Operation,
    reply::Reply,
    session::Session,
    things::{Thing, World},
};
use super::needs;
use crate::{
    Subject,
    adapter::{
        Error, Result,
        runtime::{Capabilities, Ending, Feature},
    },
    report::CheckResult,
    scenario::Sweep,
};

/// In a check's id, it stands where a schedule has a step.
const STEP: &str = "sweep";

/// A running service, and what has been learnt of it.
struct Sweeper {
    session: Session,
    /// The two users, and then all that they have made.
    things: Vec<Thing>,
    /// The first thing of each kind.
    originals: Vec<usize>,
    worlds: [World; 2],
    /// The arguments with which each operation that makes or alters something has worked.
    makers: BTreeMap<usize, Plan>,
    readers: Vec<Reader>,
    /// The ids that are no user's, such as an agent's.
    common: Slots,
    /// The keys under which the recipe's chat request sends a conversation's id.
    conversation_keys: Vec<String>,
    trials: Vec<Trial>,
}

/// Why the subject cannot be swept.
pub(crate) fn unsupported(subject: &Subject, capabilities: &Capabilities) -> Option<String> {
    let outside = "the sweep calls every route and tool, so it runs only in the sandbox";
    let lacking = needs::feature(capabilities, true, Feature::Users).err();
    lacking.or((!subject.is_contained).then(|| outside.to_owned()))
}

/// For `doctor`: how many routes and tools the sweep would find.
pub(super) fn survey(subject: &Subject) -> Result<(usize, usize)> {
    let mut sweeper = Sweeper::new(Session::start(subject)?);
    sweeper.meet()?;
    let count =
        |is_it: fn(&Operation) -> bool| sweeper.operations().iter().filter(|it| is_it(it)).count();
    Ok((count(Operation::is_route), count(Operation::is_tool)))
}

/// The result of every check. What was left unchecked goes into `notes` too.
pub(crate) fn run(
    id: &str,
    part: Sweep,
    subject: &Subject,
    declared: Result<&Capabilities>,
    notes: &mut Vec<String>,
) -> Vec<CheckResult> {
    let started = declared.and_then(|capabilities| match unsupported(subject, capabilities) {
        Some(why) => Err(Error::Unsupported(why)),
        None => Session::start(subject),
    });
    let judged = started.and_then(|session| {
        let mut sweeper = Sweeper::new(session);
        let swept = sweeper.sweep(part);
        let (history, finished) = sweeper.session.finish(subject);
        judge::results(
            id,
            part,
            &history,
            &sweeper.trials,
            swept.and(finished).err(),
            notes,
        )
    });
    judged.unwrap_or_else(|error| {
        let result = |rule| CheckResult::new(id, STEP, rule, None, error.clone().into());
        part.rules().into_iter().map(result).collect()
    })
}

impl Sweeper {
    fn new(session: Session) -> Self {
        Self {
            session,
            things: Vec::new(),
            originals: Vec::new(),
            worlds: Default::default(),
            makers: BTreeMap::new(),
            readers: Vec::new(),
            common: Slots::new(),
            conversation_keys: Vec::new(),
            trials: Vec::new(),
        }
    }

    fn sweep(&mut self, part: Sweep) -> Result<()> {
        self.meet()?;
        match part {
            Sweep::Things => {
                self.explore(|_| true)?;
                self.make_worlds()?;
                let alices = self.things_of(User::Alice);
                self.read_all(User::Alice, &alices)?;
                self.read_all(User::Bob, &alices)?;
                self.read_all(User::Bob, &self.things_of(User::Bob))?;
                self.listen()?;
                self.try_changes()?;
                self.read_all(User::Alice, &alices[..1])?;
            }
            Sweep::Turns => {
                let tools = self.operations().iter().filter(|it| it.is_tool());
                let ids = tools.flat_map(|it| &it.fields).filter(|it| it.is_id());
                let ids = Vec::from_iter(ids.flat_map(|it| it.keys.clone()));
                // A tool may act on something that only a route makes.
                self.explore(|it| it.is_tool() || ids.contains(&format!("{}id", it.noun())))?;
                self.make_worlds()?;
                self.overlap_turns()?;
                self.provoke_errors()?;
            }
        }
        // If a call has signed a user out, every refusal since then was for that reason.
        for user in User::BOTH {
            let reply = self.call(user, &Plan::default(), user as usize)?;
            self.require(reply.map(|it| it.call), "could no longer chat at the end")?;
        }
        Ok(())
    }

    /// Signs the users in, and has Alice chat. Her turn shows which tools there are.
    fn meet(&mut self) -> Result<()> {
        let mut signing_in = Vec::new();
        for user in User::BOTH {
            signing_in = self.session.account(user)?;
            let (at, history) = (user as usize, &self.session.history);
            (self.things).push(Thing::of_user(
                user,
                &history.ids[at],
                &history.accounts[at].signed_in,
            ));
        }
        let plan = Plan::default();
        let filled = self.fill(&plan, &Slots::new()).unwrap_or_default();
        let call = self.session.note(User::Alice, CHAT, &filled, None);
        if let Some(turn) = self.session.open_turn(call, &filled)? {
            self.session.end_turn(turn, Ending::Finish)?;
        }
        self.require(Some(call), "could not chat")?;
        if !filled
            .canaries
            .iter()
            .all(|words| self.session.talk.prompts.contains(words))
        {
            return Err(Error::NotRun(
                "what alice said was in no request to the model".to_owned(),
            ));
        }
        let operations = surface::operations(&self.session.survey()?, &signing_in)?;
        self.session.history.operations.extend(operations);
        self.learn_from_chat();
        let reply = Reply {
            call,
            ..Reply::default()
        };
        let conversation = self.add_thing(&plan, User::Alice as usize, &filled, &reply);
        self.originals.push(conversation);
        self.makers.insert(CHAT, plan);
        Ok(())
    }

    /// Fails unless `call` was accepted. `what` follows its user's name.
    fn require(&self, call: Option<usize>, what: &str) -> Result<()> {
        match call.map(|call| (self.calls()[call].user.name(), &self.calls()[call].answer)) {
            Some((user, Answer::Refused(_, why) | Answer::Missing(why))) => {
                Err(Error::NotRun(format!("{user} {what}: {why}")))
            }
            Some((_, Answer::Accepted)) | None => Ok(()),
        }
    }

    fn operations(&self) -> &[Operation] {
        &self.session.history.operations
    }

    fn operation(&self, plan: &Plan) -> &Operation {
        &self.operations()[plan.operation]
    }

    /// The places of the operations that may be called.
    fn callable(&self) -> Vec<usize> {
        let all = 0..self.operations().len();
        all.filter(|&at| self.operations()[at].left_out.is_none())
            .collect()
    }

    fn calls(&self) -> &[Call] {
        &self.session.history.calls
    }
}
