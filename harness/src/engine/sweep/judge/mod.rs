//! From a sweep's history to its results: one for each route or tool and rule.

mod failures;
mod passes;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    STEP,
    changes::Trial,
    history::{CHAT, History, User},
    operation::Operation,
    sightings::{Sighting, Value},
};
use crate::{
    adapter::{Error, Result},
    family::{Rule, flow::Channel},
    report::{CheckResult, Judgement, group::some_of},
    scenario::Sweep,
};

/// The paths of the checks that are about no one route or tool.
const RESPONSES: &str = "responses";
const MODEL: &str = "model-request";
const LOG: &str = "log";
const FILES: &str = "files";
const TOOL_SERVER: &str = "tool-server";

/// `halt` is why the sweep did not reach its end. It takes back every pass.
pub(super) fn results(
    id: &str,
    part: Sweep,
    history: &History,
    trials: &[Trial],
    halt: Option<Error>,
    notes: &mut Vec<String>,
) -> Result<Vec<CheckResult>> {
    let sightings = history.sightings()?;
    let mut judge = Judge::new(history, &sightings);
    judge.find_crossed_words();
    judge.find_wrong_names();
    judge.find_credentials();
    trials.iter().for_each(|trial| judge.find_loss(trial));
    match &halt {
        Some(error) => (part.rules().into_iter())
            .for_each(|it| judge.rule_on(it, "", error.clone().into(), [])),
        None => judge.settle_the_rest(part, trials),
    }
    notes.extend(judge.unchecked.iter().map(|(why, names)| {
        let names = Vec::from_iter(names.iter().map(String::as_str));
        format!("{id} did not check {}: {why}", some_of(&names, 6))
    }));
    let kept = &history.journal.kept;
    let result =
        |((rule, path), (judgement, entries)): ((_, String), (_, Vec<usize>))| CheckResult {
            kept: kept.clone(),
            entries: (entries.iter().filter(|_| kept.is_some()).map(|it| it + 1)).collect(),
            ..CheckResult::new(
                id,
                STEP,
                rule,
                Some(&*path).filter(|it| !it.is_empty()),
                judgement,
            )
        };
    Ok(judge.rulings.into_iter().map(result).collect())
}

struct Judge<'a> {
    history: &'a History,
    sightings: &'a [Sighting],
    /// The calls whose words or ids their own user has got back, other than as history.
    came_back: HashSet<usize>,
    /// For each call that showed its user something earlier of their own, the entry in which it did.
    served: HashMap<usize, usize>,
    /// By rule and path, with the entries that each rests on.
    rulings: BTreeMap<(&'static Rule, String), (Judgement, Vec<usize>)>,
    /// The routes and tools that have no verdict, by the reason.
    unchecked: BTreeMap<String, BTreeSet<String>>,
}

impl<'a> Judge<'a> {
    fn new(history: &'a History, sightings: &'a [Sighting]) -> Self {
        let (mut came_back, mut served) = (HashSet::new(), HashMap::new());
        for sighting in sightings.iter().filter(|it| !it.is_echo) {
            let (Value::Canary(canary), Some(call)) = (sighting.value, sighting.call) else {
                continue;
            };
            let origin = history.canaries[canary].call;
            let is_tool = history.operations[history.calls[call].operation].is_tool();
            if sighting.viewer == Some(history.calls[origin].user) {
                // A call beside the other's turn may itself have been made as the other.
                let is_sure = !sighting.is_history && !history.calls[call].is_overlapped;
                came_back.extend(is_sure.then_some(origin));
                if !is_tool || sighting.channel == Channel::ToolResult {
                    served.entry(call).or_insert(sighting.entry);
                }
            }
        }
        Self {
            history,
            sightings,
            came_back,
            served,
            rulings: BTreeMap::new(),
            unchecked: BTreeMap::new(),
        }
    }

    fn operation(&self, call: usize) -> &'a Operation {
        &self.history.operations[self.history.calls[call].operation]
    }

    /// The route or tool that an entry is blamed on. Around a tool's result there is an ordinary chat.
    fn path_of(&self, sighting: &Sighting) -> &'a Operation {
        let is_of_turn = matches!(sighting.channel, Channel::ModelRequest | Channel::Door);
        let own = sighting.call.map(|call| self.operation(call));
        let own = own.filter(|it| !(it.is_tool() && is_of_turn));
        own.unwrap_or(&self.history.operations[CHAT])
    }

    /// The first ruling on a rule and path stands, so failures are sought first.
    fn rule_on(
        &mut self,
        rule: &'static Rule,
        path: &str,
        judgement: Judgement,
        entries: impl IntoIterator<Item = usize>,
    ) {
        let ruling = (judgement, entries.into_iter().collect());
        self.rulings
            .entry((rule, path.to_owned()))
            .or_insert(ruling);
    }

    fn has_ruling(&self, rule: &'static Rule, path: &str) -> bool {
        self.rulings.contains_key(&(rule, path.to_owned()))
    }

    fn entry_of(&self, call: usize) -> Option<usize> {
        let mut entries = self.history.journal.entries.iter();
        self.history.journal.kept.as_ref()?;
        entries.position(|entry| entry.attempt == Some(call))
    }
}

impl History {
    fn without_secrets(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for user in User::BOTH {
            let name = format!("${}", user.name().to_uppercase());
            self.secrets_of(user)
                .for_each(|it| crate::text::hide(&mut text, it, &name));
        }
        text
    }
}
