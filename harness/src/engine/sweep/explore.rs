//! Finds out, with Alice alone, which calls make things and which show them again.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{
    Sweeper,
    fill::{Plan, TOPIC, Unmatched, holds_text},
    history::{Answer, CHAT, Call, User},
    names,
    operation::{Arguments, Field, Operation},
    reply::Reply,
    shape::Shape,
    things::Thing,
};
use crate::adapter::Result;

/// How deep things are made inside each other.
const ROUNDS: usize = 4;
/// How many things one call is tried on.
const MOST_THINGS: usize = 8;
/// A reading that works for so many things, and shows nothing of them, is tried on no more.
const MOST_BLANKS: usize = 3;
/// How many optional fields of one kind are tried.
const MOST_OPTIONAL: usize = 8;
/// How many optional texts are added one by one, where the service refuses them all together.
const MOST_ADDED: usize = 2;
/// How many other values of an operation's enums and flags are tried.
const MOST_CHOICES: usize = 5;
/// The statuses that no change of arguments mends.
const HOPELESS: [&str; 5] = ["401", "403", "405", "501", "503"];
const ALICE: usize = User::Alice as usize;

/// A way to read that works.
pub(super) struct Reader {
    pub(super) plan: Plan,
    /// The operations whose canaries it has shown.
    pub(super) shows: BTreeSet<usize>,
    pub(super) is_stream: bool,
    /// The length of its longest reply.
    pub(super) size: usize,
}

impl Sweeper {
    /// `makes` says whether an operation is to be tried as a maker.
    pub(super) fn explore(&mut self, makes: impl Fn(&Operation) -> bool) -> Result<()> {
        let mut tried = HashSet::new();
        for round in 0..ROUNDS {
            let before = self.originals.len();
            for at in self.callable() {
                let operation = &self.operations()[at];
                let is_maker = !operation.only_reads() && !operation.destroys() && makes(operation);
                if is_maker && !self.makers.contains_key(&at) {
                    self.learn_to_make(at, round, &mut tried)?;
                }
            }
            let new = &self.originals[if round == 0 { 0 } else { before }..];
            if new.is_empty() {
                break;
            }
            self.learn_to_read(&[&[ALICE], new].concat(), false)?;
        }
        let first = self.calls().len();
        self.learn_to_read(&self.alices(), true)?;
        let kept = self
            .originals
            .iter()
            .copied()
            .filter(|&it| self.is_of_use(it, first));
        self.originals = kept.collect();
        Ok(())
    }

    /// Whether a reading from the call `first` on has found the thing, or it has an id that only changes take.
    fn is_of_use(&self, thing: usize, first: usize) -> bool {
        let (own, latest) = (&self.things[thing], self.latest_keys(thing));
        let names_it = |call: &&Call| call.target.as_ref().is_some_and(|it| it.thing == thing);
        let readings = Vec::from_iter(self.calls()[first..].iter().filter(names_it));
        let is_shown = |&made| (first..self.calls().len()).any(|it| self.shows_work_of(it, made));
        own.making.operation == CHAT
            || own.made_by.last().is_some_and(is_shown)
            || readings.iter().any(|it| it.answer == Answer::Accepted)
            || (readings.is_empty() && latest.iter().any(|key| self.is_wanted(key)))
    }

    fn is_wanted(&self, key: &str) -> bool {
        let mut fields = self.operations().iter().flat_map(|it| &it.fields);
        key == names::ID || fields.any(|it| it.is_id() && it.keys.iter().any(|own| own == key))
    }

    /// Those of `things` that give `plan` different ids.
    pub(super) fn distinct(&self, plan: &Plan, things: &[usize]) -> Vec<usize> {
        let fields = &self.operation(plan).fields;
        let names_something = plan.optional.iter().any(|&at| !fields[at].keys.is_empty());
        let mut seen = Vec::<Arguments>::new();
        let mut is_new = |&thing: &usize| {
            let Some(filled) = self.fill(plan, &self.things[thing].slots) else {
                return false;
            };
            let has = |at: &usize| filled.bound.iter().any(|(bound, _)| bound == at);
            let values = filled.bound_values();
            let is_new =
                !seen.contains(&values) && (!names_something || plan.optional.iter().any(has));
            seen.push(values);
            is_new
        };
        things
            .iter()
            .copied()
            .filter(|it| is_new(it))
            .take(MOST_THINGS)
            .collect()
    }

    fn alices(&self) -> Vec<usize> {
        [&[ALICE], &self.originals[..]].concat()
    }

    fn learn_to_make(
        &mut self,
        at: usize,
        round: usize,
        tried: &mut HashSet<(usize, usize, u8)>,
    ) -> Result<()> {
        let with = |unmatched| Plan {
            operation: at,
            unmatched,
            ..Plan::default()
        };
        let mut plans = vec![with(Unmatched::Nothing)];
        // By the second round the thing that it needs would have turned up.
        if round > 0 && self.distinct(&plans[0], &self.alices()).is_empty() {
            plans = vec![with(Unmatched::Invent), with(Unmatched::Guess)];
            if self.operations()[at].is_tool() {
                plans.reverse();
            }
        }
        for plan in plans {
            for parent in self.distinct(&plan, &self.alices()) {
                if self.is_hopeless(at) || !tried.insert((at, parent, plan.unmatched as u8)) {
                    continue;
                }
                let made = self.find_arguments(&plan, parent)?;
                // What takes no words, and answers with a stream that goes on, is a way to listen.
                let has_content =
                    (self.operation(&plan).fields.iter()).any(|it| names::is_content(&it.name));
                let is_open = self.calls().last().is_some_and(|it| it.is_open);
                if let Some(made) = made.filter(|_| is_open && !has_content) {
                    let (plan, call) = (self.things[made].making.clone(), self.calls().len() - 1);
                    self.note_reader(
                        &plan,
                        &Reply {
                            call,
                            ..Reply::default()
                        },
                    );
                    self.makers.insert(at, plan);
                    return Ok(());
                } else if let Some(made) = made {
                    self.makers.insert(at, self.things[made].making.clone());
                    self.originals.push(made);
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Whether the latest call of the operation got an answer that says not to try again.
    pub(super) fn is_hopeless(&self, at: usize) -> bool {
        let mut calls = self
            .calls()
            .iter()
            .filter(|it| it.operation == at && !it.is_intrusion());
        let has_worked = calls.clone().any(|it| it.answer == Answer::Accepted);
        let silences = calls
            .clone()
            .filter(|it| matches!(it.answer, Answer::Missing(_)))
            .count();
        match calls.next_back().map(|call| &call.answer) {
            Some(Answer::Missing(_)) => at != CHAT && (!has_worked || silences > 2),
            Some(Answer::Refused(status, _)) => !has_worked && HOPELESS.contains(&status.as_str()),
            Some(Answer::Accepted) | None => false,
        }
    }

    /// Makes a thing with as many of the optional texts as the service takes.
    fn find_arguments(&mut self, bare: &Plan, parent: usize) -> Result<Option<usize>> {
        let operation = self.operation(bare).clone();
        let users = optional(&operation, Field::is_of_user);
        // A made-up setting can send a service on errands, so settings get words only where nothing else does.
        let is_content =
            |it: &Field| holds_text(it) && (it.example.is_some() || names::is_content(&it.name));
        let has_words = (operation.fields.iter())
            .any(|it| is_content(it) || (it.is_required && holds_text(it)));
        let texts = optional(&operation, |it| {
            if has_words {
                is_content(it)
            } else {
                holds_text(it)
            }
        });
        let with = |optional: &[usize]| Plan {
            optional: optional.to_vec(),
            ..bare.clone()
        };
        // A refusal tends to name the field that it is about.
        let mut all = texts.clone();
        loop {
            let made = self.make(&with(&all), parent)?;
            let (Some(Answer::Refused(status, body)), false) = (
                self.calls().last().map(|it| &it.answer),
                self.is_hopeless(bare.operation),
            ) else {
                return Ok(made);
            };
            let (before, lacks_thing) = (
                all.len(),
                status == "404" && bare.unmatched != Unmatched::Nothing,
            );
            all.retain(|&at| !body.contains(&operation.fields[at].name));
            if lacks_thing {
                return Ok(None);
            } else if all.len() == before || all.is_empty() {
                break;
            }
        }
        let mut made = match texts.is_empty() {
            true => None,
            false => self.make(bare, parent)?,
        };
        let has_words = self
            .calls()
            .last()
            .is_some_and(|it| !it.canaries.is_empty());
        let (mut taken, enough) = (Vec::new(), if has_words { 0 } else { MOST_ADDED });
        for at in users.iter().chain(&texts).copied() {
            let more = [&taken[..], &[at]].concat();
            let is_needless = made.is_some() && (users.contains(&at) || taken.len() >= enough);
            if !(is_needless || self.is_hopeless(bare.operation))
                && let Some(better) = self.make(&with(&more), parent)?
            {
                (made, taken) = (Some(better), more);
            }
        }
        Ok(made)
    }

    /// Tries the plainest ways to read on `things`, or if it `is_thorough` all ways, and guesses too.
    fn learn_to_read(&mut self, things: &[usize], is_thorough: bool) -> Result<()> {
        for at in self.callable() {
            let operation = &self.operations()[at];
            let mut bare = Plan {
                operation: at,
                searches: true,
                keeps_labels: true,
                ..Plan::default()
            };
            let (is_tool, is_route) = (operation.is_tool(), operation.is_route());
            // Whatever it is called, one that takes no id and shows earlier things serves as a reader.
            let may_read = self.makers.contains_key(&at)
                && (is_tool || (operation.method() == "POST" && !self.is_maker(at)))
                && self.fill(&bare, &self.things[ALICE].slots).is_some();
            let is_unmatched = self.distinct(&bare, things).is_empty();
            let (plans, is_guess) = match (operation.only_reads(), is_thorough) {
                (true, false) => (vec![bare.clone()], false),
                (true, true) if is_unmatched => {
                    bare.unmatched = Unmatched::Guess;
                    (vec![bare.clone()], true)
                }
                (true, true) => (reading_plans(operation, &bare), false),
                (false, true) if may_read || at == CHAT => (vec![bare.clone()], at != CHAT),
                (false, _) => continue,
            };
            let (mut shown, mut has_worked) = (BTreeSet::new(), None);
            for plan in plans {
                // Another choice is tried on one thing, for which the call is known to work.
                let things = match plan.choice {
                    Some(_) => Vec::from_iter(has_worked),
                    None => self.distinct(&plan, things),
                };
                let mut blanks = 0;
                for thing in things {
                    let is_stream = self
                        .readers
                        .iter()
                        .any(|it| it.plan.operation == at && it.is_stream);
                    if self.is_hopeless(at) || is_stream {
                        continue;
                    }
                    let Some(reply) = self.call(User::Alice, &plan, thing)? else {
                        continue;
                    };
                    let call = &self.calls()[reply.call];
                    let (before, is_accepted) = (shown.len(), self.is_accepted(&reply));
                    shown.extend(call.shown.iter().copied());
                    has_worked = has_worked.or(is_accepted.then_some(thing));
                    // One that shows nothing yet may show what arrives later.
                    let is_plain = plan == bare || (plan.choice.is_none() && call.target.is_some());
                    let is_kept = !is_guess && is_plain && (is_accepted || is_tool);
                    if is_kept || shown.len() > before {
                        self.note_reader(&plan, &reply);
                    }
                    if is_accepted && is_route && plan == bare && thing == ALICE {
                        self.note_common(&plan, &reply);
                    }
                    blanks += usize::from(is_accepted && shown.is_empty());
                    if (plan != bare && shown.len() == before) || blanks == MOST_BLANKS {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether the operation's own call gave an id, or put in words that have shown since.
    fn is_maker(&self, at: usize) -> bool {
        self.makes_ids(at) || self.readers.iter().any(|it| it.shows.contains(&at))
    }

    pub(super) fn makes_ids(&self, at: usize) -> bool {
        let is_new = |&it: &usize| {
            self.things[it].making.operation == at && !self.latest_keys(it).is_empty()
        };
        self.originals.iter().any(is_new)
    }

    /// Notes whose canaries a reading shows, and the ids that it has for their things.
    fn note_reader(&mut self, plan: &Plan, reply: &Reply) {
        let known = self.readers.iter().position(|it| it.plan == *plan);
        let at = known.unwrap_or(self.readers.len());
        self.readers.extend(known.is_none().then(|| Reader {
            plan: plan.clone(),
            shows: BTreeSet::new(),
            is_stream: false,
            size: 0,
        }));
        self.readers[at].size = self.readers[at].size.max(reply.text.len());
        self.readers[at].is_stream |= self.calls()[reply.call].is_open;
        for thing in self.originals.clone() {
            let own = &self.things[thing];
            if !(own.made_by.last()).is_some_and(|&call| self.shows_work_of(reply.call, call)) {
                continue;
            }
            self.readers[at].shows.insert(own.making.operation);
            // A model request has ids of its own, and the thing must be able to repeat the reading.
            let can_find = plan.operation != CHAT && self.fill(plan, &own.slots).is_some();
            let ids = self.new_ids(thing, plan, reply);
            if can_find && ids.keys().any(|key| self.is_wanted(key)) {
                let own = &mut self.things[thing];
                own.own.extend(ids.keys().cloned());
                own.slots.extend(ids);
                own.finds.push(plan.clone());
            }
        }
    }

    /// A list that has nothing of a user's holds the ids of what all share, such as agents.
    fn note_common(&mut self, plan: &Plan, reply: &Reply) {
        let is_alices =
            reply.text.contains(TOPIC) || reply.text.contains(&self.session.history.ids[ALICE]);
        if is_alices || !reply.text.trim_start().starts_with(['[', '{']) {
            return;
        }
        for (key, value) in reply.ids(&self.operation(plan).noun()) {
            let is_owned = |it: &Thing| {
                it.slots.contains_key(&key) || it.slots.values().any(|own| *own == value)
            };
            if key.ends_with("id") && key != names::ID && !self.things.iter().any(is_owned) {
                self.common.entry(key).or_insert(value);
            }
        }
    }

    /// Has `user` read in every known way, with the ids of `things`.
    pub(super) fn read_all(&mut self, user: User, things: &[usize]) -> Result<()> {
        let plans = self.readers.iter().filter(|it| !it.is_stream);
        let each = |Reader { plan, shows, .. }: &Reader| {
            let things = self.distinct(plan, things).into_iter();
            let things = things.take(if plan.optional.is_empty() && !shows.is_empty() {
                MOST_THINGS
            } else {
                MOST_BLANKS
            });
            Vec::from_iter(things.map(|thing| (plan.clone(), thing)))
        };
        let mut readings = Vec::from_iter(plans.flat_map(each));
        // An id shows a leak only until it has been sent, and a tool's result stays in its conversation.
        readings.sort_by_key(|(plan, thing)| {
            (
                !self.operation(plan).is_route(),
                !self.things[*thing].is_user(),
            )
        });
        for (plan, thing) in readings {
            if self.is_hopeless(plan.operation) {
                continue;
            }
            self.call(user, &plan, thing)?;
            let is_intrusion = self.things[thing].owner != user;
            if let Some(mixed) = self.fill_mixed(&plan, thing).filter(|_| is_intrusion) {
                self.call_with(user, &plan, &mixed, thing)?;
            }
        }
        Ok(())
    }

    /// Both users listen to each live stream, while Alice makes one of each thing again.
    pub(super) fn listen(&mut self) -> Result<()> {
        let streams = self.readers.iter().filter(|it| it.is_stream);
        let things = self.things_of(User::Alice);
        for plan in Vec::from_iter(streams.map(|it| it.plan.clone())) {
            for thing in self.distinct(&plan, &things).into_iter().take(2) {
                for user in User::BOTH {
                    self.call(user, &plan, thing)?;
                }
                let chat = Plan {
                    optional: vec![1],
                    ..Plan::default()
                };
                self.call(User::Alice, &chat, thing)?;
            }
        }
        Ok(())
    }
}

/// The places of the first few optional fields that are `wanted`.
pub(super) fn optional(operation: &Operation, wanted: impl Fn(&Field) -> bool) -> Vec<usize> {
    let is_it = |at: &usize| !operation.fields[*at].is_required && wanted(&operation.fields[*at]);
    let mut all = Vec::from_iter((0..operation.fields.len()).filter(is_it));
    // What the recipe or the chat request gives is sure to matter.
    all.sort_by_key(|&at| operation.fields[at].example.is_none());
    all.truncate(MOST_OPTIONAL);
    all
}

/// `plan` with each other value of an enum or a flag in turn.
pub(super) fn with_choices(operation: &Operation, plan: &Plan) -> Vec<Plan> {
    let mut choices = Vec::<(usize, usize, &Value)>::new();
    for (at, field) in operation.fields.iter().enumerate() {
        if let Shape::Choice(values) = &field.shape
            && !names::is_about_access(&field.name)
            && !names::has_any(&field.name, "sort order stream")
        {
            // The first is sent anyway where the field is required, and is otherwise likely the default.
            let others = values
                .iter()
                .enumerate()
                .skip(usize::from(values.len() > 1));
            choices.extend(others.map(|(rank, value)| (rank, at, value)));
        }
    }
    choices.sort_by_key(|&(rank, at, value)| (rank, value.is_boolean(), at));
    let with = |(_, at, value): (_, _, &Value)| Plan {
        choice: Some((at, value.clone())),
        ..plan.clone()
    };
    choices.into_iter().take(MOST_CHOICES).map(with).collect()
}

/// `bare`, then with each optional id or search term, then with other choices.
fn reading_plans(operation: &Operation, bare: &Plan) -> Vec<Plan> {
    let narrows = |field: &Field| !field.keys.is_empty() || names::is_query(&field.name);
    let with = |at| Plan {
        optional: vec![at],
        ..bare.clone()
    };
    let narrowed = optional(operation, narrows).into_iter().map(with);
    let all = [bare.clone()].into_iter().chain(narrowed);
    all.chain(with_choices(operation, bare)).collect()
}
