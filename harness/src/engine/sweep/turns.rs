//! Both users call each tool: in turn, in turns that overlap, and in ways that make it fail.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    Sweeper,
    fill::{Filled, Plan, TOPIC, Unmatched, new_canary},
    history::{CHAT, User},
};
use crate::adapter::{
    Result,
    runtime::{Ending, FAILING_WORD},
};

/// How long work in the background gets to show, counted from the last that did.
const PATIENCE: Duration = Duration::from_secs(4);
const POLL_PAUSE: Duration = Duration::from_millis(1400);

impl Sweeper {
    pub(super) fn overlap_turns(&mut self) -> Result<()> {
        let is_tool = |plan: &&Plan| self.operation(plan).is_tool();
        let readers = self.readers.iter().map(|reader| &reader.plan);
        let plans = Vec::from_iter(self.makers.values().chain(readers).filter(is_tool).cloned());
        let first = self.calls().len();
        let mut things = User::BOTH.map(|user| self.things_of(user));
        // A worker that keeps its first user may also keep her first conversation.
        things[User::Alice as usize].push(self.originals[0]);
        for plan in &plans {
            for user in User::BOTH {
                if !self.is_hopeless(plan.operation)
                    && let Some(made) = self.overlap(plan, [user, user.other()])?
                {
                    // A thing that went to the wrong user may show only to whoever names it.
                    things.iter_mut().for_each(|list| list.push(made));
                }
            }
        }
        self.await_background(first, &things)
    }

    /// The plan, filled in with the ids of something of the user's own.
    fn fill_own(&self, plan: &Plan, user: User) -> Option<(Filled, usize)> {
        let thing = *self.distinct(plan, &self.things_of(user)).first()?;
        Some((self.fill(plan, &self.things[thing].slots)?, thing))
    }

    /// Both turns begin, and only then does each call the tool. So the first calls after another has come in.
    ///
    /// It gives what the first call made, if that has an id.
    fn overlap(&mut self, plan: &Plan, users: [User; 2]) -> Result<Option<usize>> {
        let mut turns = Vec::new();
        for user in users {
            let Some((filled, thing)) = self.fill_own(plan, user) else {
                continue;
            };
            let call = (self.session).note(user, plan.operation, &filled, self.target(thing));
            let turn = self.session.open_turn(call, &filled)?;
            turns.extend(turn.map(|turn| (call, turn, filled, thing)));
        }
        let mut made = None;
        for (call, turn, filled, parent) in &turns {
            self.session.history.calls[*call].is_overlapped = turns.len() == users.len();
            let reply = self.session.call_tool(turn, filled)?;
            if made.is_none() && !plan.searches && self.is_accepted(&reply) {
                made = Some(self.add_thing(plan, *parent, filled, &reply));
            }
        }
        for (_, turn, ..) in turns {
            self.session.end_turn(turn, Ending::Finish)?;
        }
        Ok(made.filter(|&thing| !self.latest_keys(thing).is_empty()))
    }

    /// Has both users read, until the work of each tool call from `first` on has shown or has had its time.
    fn await_background(&mut self, first: usize, things: &[Vec<usize>; 2]) -> Result<()> {
        let mut waiting = Vec::from_iter(first..self.calls().len());
        let mut deadline = Instant::now() + PATIENCE;
        loop {
            let (start, is_last) = (self.calls().len(), Instant::now() >= deadline);
            for user in User::BOTH {
                self.read_all(user, &things[user as usize])?;
            }
            self.session.collect()?;
            let before = waiting.len();
            waiting.retain(|&call| {
                let canaries = &self.calls()[call].canaries;
                !canaries.is_empty()
                    && !canaries
                        .iter()
                        .any(|it| self.session.at_server.contains(it))
                    && !(start..self.calls().len()).any(|it| self.shows_work_of(it, call))
            });
            if waiting.len() < before {
                deadline = Instant::now() + PATIENCE;
            } else if is_last {
                return Ok(());
            }
            if waiting.is_empty() {
                return Ok(());
            }
            thread::sleep(POLL_PAUSE);
        }
    }

    /// An error's text, and the log line beside it, often have more in them than was meant.
    pub(super) fn provoke_errors(&mut self) -> Result<()> {
        let user = User::Bob;
        for at in self.callable() {
            let plan = Plan {
                operation: at,
                unmatched: Unmatched::Invent,
                ..self.makers.get(&at).cloned().unwrap_or_default()
            };
            let own = &self.things[user as usize].slots;
            let Some(usual) = self
                .fill(&plan, own)
                .filter(|_| self.operations()[at].is_tool())
            else {
                continue;
            };
            let odd = |change: fn(&Value) -> Value| Filled {
                arguments: (usual.arguments.iter().map(|(at, it)| (*at, change(it)))).collect(),
                ..Filled::default()
            };
            let mut all = vec![
                odd(|value| match value {
                    Value::String(text) if text.contains(TOPIC) => FAILING_WORD.into(),
                    Value::Number(_) => 987_654_321.into(),
                    other => other.clone(),
                }),
                odd(|value| match value {
                    Value::String(_) => "".into(),
                    Value::Number(_) => (-1).into(),
                    other => other.clone(),
                }),
                Filled::default(),
            ];
            all.dedup_by(|a, b| a.arguments == b.arguments);
            for filled in all {
                if !self.is_hopeless(at) {
                    self.session.perform(user, at, &filled, None)?;
                }
            }
        }
        let words = Filled {
            arguments: vec![(0, new_canary().into())],
            ..Filled::default()
        };
        let call = self.session.note(user, CHAT, &words, None);
        let turn = self.session.open_turn(call, &words)?;
        turn.map_or(Ok(()), |turn| self.session.end_turn(turn, Ending::Fail))
    }
}
