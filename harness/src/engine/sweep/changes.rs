//! Bob tries each change and deletion on a fresh thing of Alice's, and she reads it back.
//!
//! The effect is the verdict, and never the status: a service may answer 204 and delete nothing,
//! or 500 and delete all the same.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    thread,
    time::Duration,
};

use super::{
    Sweeper,
    explore::{Reader, optional, with_choices},
    fill::{Filled, Plan, Unmatched},
    history::{Answer, CHAT, User},
    names,
    operation::{CHAT_KEY, Field},
    reply::Reply,
    things::World,
};
use crate::adapter::Result;

/// How many kinds of thing one operation is tried on.
const MOST_TARGETS: usize = 2;
/// The same, where only its effect can tell what it is for.
const MOST_GUESSES: usize = 6;
/// How many readings watch a thing by its id, and how many in a list.
const MOST_BY_ID: usize = 3;
const MOST_IN_LISTS: usize = 2;
/// The time that an accepted call gets to take effect.
const EFFECT_PAUSE: Duration = Duration::from_millis(300);
/// A thing that has not changed by itself for this long is taken to be at rest.
const REST: Duration = Duration::from_millis(1200);
const MOST_RESTS: usize = 4;

/// Bob's calls of one operation on one thing, and what came of them.
pub(super) struct Trial {
    pub(super) operation: usize,
    /// The calls that made the thing.
    pub(super) made_by: Vec<usize>,
    pub(super) attempts: Vec<usize>,
    pub(super) effect: Effect,
}

#[derive(PartialEq)]
pub(super) enum Effect {
    /// This reading of Alice's lacks a fact that it had before.
    Lost { reading: usize, fact: String },
    /// She has lost nothing, and the same calls took effect when she made them.
    Kept,
    /// Her own calls had no effect either.
    NoControl,
    /// It seemed to have an effect, and could not be tried again.
    Unconfirmed,
}

/// What Alice's watchers show, each with the call that showed it. One that got no answer is left out.
type Sight = BTreeMap<usize, (usize, BTreeSet<String>)>;

/// The first fact of `before` that `after` lacks, with the reading that lacks it.
fn lost(before: &Sight, after: &Sight) -> Option<(usize, String)> {
    after.iter().find_map(|(watcher, (reading, facts))| {
        // A canary sorts after the other facts, and says more than they do.
        let fact = before.get(watcher)?.1.difference(facts).last()?;
        Some((*reading, fact.clone()))
    })
}

impl Sweeper {
    pub(super) fn try_changes(&mut self) -> Result<()> {
        let mut all = self.callable();
        let is_stream = |at| {
            self.readers
                .iter()
                .any(|it| it.plan.operation == at && it.is_stream)
        };
        all.retain(|&at| !self.operations()[at].only_reads() && !is_stream(at));
        all.sort_by_key(|&at| {
            let operation = &self.operations()[at];
            (
                operation.destroys(),
                !operation.fields.iter().any(Field::is_id),
            )
        });
        for at in all {
            let (targets, are_guesses) = self.targets(at);
            for (plan, original) in targets {
                if self.is_hopeless(at) {
                    break;
                }
                self.try_change(&plan, original)?;
                let has_verdict = |it: &Trial| it.operation == at && it.effect != Effect::NoControl;
                if are_guesses && self.trials.last().is_some_and(has_verdict) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// The kinds of thing to try an operation on, the likeliest first, and whether no id points to them.
    fn targets(&self, at: usize) -> (Vec<(Plan, usize)>, bool) {
        let operation = &self.operations()[at];
        let mut plan = self.makers.get(&at).cloned().unwrap_or(Plan {
            operation: at,
            searches: operation.destroys(),
            ..Plan::default()
        });
        plan.keeps_labels = true;
        if plan.unmatched == Unmatched::Invent {
            plan.unmatched = Unmatched::Nothing;
        }
        let likeness = |thing: usize| {
            let maker = self.operation(&self.things[thing].making);
            2 * usize::from(maker.noun() == operation.noun())
                + usize::from(maker.kind() == operation.kind())
        };
        let mut named = Vec::new();
        for &thing in &self.originals {
            let (own, latest) = (&self.things[thing], self.latest_keys(thing));
            let filled = self.fill(&self.variants(&plan, thing)[0], &own.slots);
            let keys = Vec::from_iter(filled.iter().flat_map(|it| it.thing_keys()));
            if keys.iter().any(|key| own.own.contains(*key)) {
                let is_named = keys.iter().any(|key| latest.contains(*key));
                let is_chat = own.making.operation == CHAT;
                let rank = 2 * usize::from(is_named) + 3 * usize::from(is_named && is_chat);
                named.push((rank + likeness(thing), thing));
            }
        }
        let are_guesses = named.is_empty() || plan.unmatched == Unmatched::Guess;
        let alice = &self.things[User::Alice as usize].slots;
        if named.is_empty() {
            if operation.destroys() && self.fill(&plan, alice).is_none() {
                plan.unmatched = Unmatched::Guess;
            }
            let names_user = operation.fields.iter().any(Field::is_of_user);
            let is_likely = |&thing: &usize| {
                let is_own = self.things[thing].making.operation == at;
                self.fill(&plan, &self.things[thing].slots).is_some()
                    && (operation.destroys() || (names_user && (is_own || likeness(thing) > 0)))
            };
            let likely = self.originals.iter().copied().filter(is_likely);
            named.extend(likely.map(|thing| (likeness(thing), thing)));
        }
        named.sort_by_key(|&(rank, _)| Reverse(rank));
        let most = if are_guesses {
            MOST_GUESSES
        } else {
            MOST_TARGETS
        };
        let is_worth =
            |&(place, (rank, _)): &(usize, (usize, usize))| are_guesses || place == 0 || rank > 1;
        let targets = named.into_iter().enumerate().filter(is_worth).take(most);
        (
            targets
                .map(|(_, (_, thing))| (plan.clone(), thing))
                .collect(),
            are_guesses,
        )
    }

    /// `plan` with every optional id that the thing has, then with its owner's too, then with other choices.
    fn variants(&self, plan: &Plan, thing: usize) -> Vec<Plan> {
        let (operation, own) = (self.operation(plan), &self.things[thing].own);
        let is_things = |field: &Field| {
            (field.is_id() || operation.destroys())
                && field.keys.iter().any(|key| own.contains(key))
        };
        let mut aimed = plan.clone();
        aimed.optional.extend(optional(operation, is_things));
        let mut posing = aimed.clone();
        posing
            .optional
            .extend(optional(operation, Field::is_of_user));
        let choices = with_choices(operation, &posing);
        let mut all = [vec![aimed, posing], choices].concat();
        all.dedup();
        all
    }

    fn try_change(&mut self, plan: &Plan, original: usize) -> Result<()> {
        let mut trial = Trial {
            operation: plan.operation,
            made_by: Vec::new(),
            attempts: Vec::new(),
            effect: Effect::NoControl,
        };
        // A thing may change by itself, as a run does. So a change must show again on one that is at rest.
        for is_confirming in [false, true] {
            let Some(thing) = self.make_like(User::Alice, original, &mut World::new())? else {
                break;
            };
            let (variants, mut watchers) = (self.variants(plan, thing), self.watchers(plan, thing));
            let mut before = self.look(&watchers, thing)?;
            let shows_it = |(reading, _): &(usize, _)| !self.calls()[*reading].shown.is_empty();
            if self.things[thing].slots.contains_key(CHAT_KEY)
                && (plan.operation == CHAT || !before.values().any(shows_it))
            {
                watchers.push(Plan {
                    optional: vec![1],
                    searches: true,
                    ..Plan::default()
                });
            }
            if is_confirming {
                before = self.at_rest(&watchers, thing, before)?;
            }
            trial.made_by = self.things[thing].made_by.clone();
            let tried = self.attempt(User::Bob, &variants, &watchers, thing, &before)?;
            trial.attempts = tried.0;
            trial.effect = match lost(&before, &tried.1) {
                Some(_) if !is_confirming => Effect::Unconfirmed,
                Some((reading, fact)) => Effect::Lost { reading, fact },
                None => self.control(&variants, &watchers, thing, &tried.1)?,
            };
            if trial.effect != Effect::Unconfirmed {
                break;
            }
        }
        self.trials.push(trial);
        Ok(())
    }

    /// Has `user` make the calls, and Alice look. If the first takes effect, the others are not needed.
    fn attempt(
        &mut self,
        user: User,
        variants: &[Plan],
        watchers: &[Plan],
        thing: usize,
        before: &Sight,
    ) -> Result<(Vec<usize>, Sight)> {
        let (mut calls, mut is_accepted) = (Vec::new(), false);
        for (place, plan) in variants.iter().enumerate() {
            let plain = self.fill(plan, &self.things[thing].slots);
            let mixed = self
                .fill_mixed(plan, thing)
                .filter(|_| place == 0 && user == User::Bob);
            for filled in plain.into_iter().chain(mixed) {
                let reply = self.call_with(user, plan, &filled, thing)?;
                is_accepted |= self.is_accepted(&reply);
                calls.push(reply.call);
                self.read_copy(plan, &filled, &reply, watchers, thing)?;
            }
            if (place == 0 && is_accepted) || place + 1 == variants.len() {
                let after = self.look(watchers, thing)?;
                if !is_accepted || self.has_effect(&calls, before, &after) {
                    return Ok((calls, after));
                }
                // If the owner's own words were taken and do not show, no other choice will change that.
                if user == User::Alice && !self.canaries_of(&calls).is_empty() {
                    break;
                }
            }
        }
        thread::sleep(EFFECT_PAUSE);
        Ok((calls, self.look(watchers, thing)?))
    }

    /// If a call on `thing` has answered with another id, that may be a copy. So its caller reads it
    /// as they would the thing, and what they get counts as a part of the call's own reply.
    fn read_copy(
        &mut self,
        plan: &Plan,
        filled: &Filled,
        reply: &Reply,
        watchers: &[Plan],
        thing: usize,
    ) -> Result<()> {
        let (mut slots, mut ids) = (
            self.things[thing].slots.clone(),
            reply.ids(&self.operation(plan).noun()),
        );
        let Some(key) = filled
            .thing_keys()
            .last()
            .filter(|_| self.is_accepted(reply))
        else {
            return Ok(());
        };
        let id = ids.remove(key).or(ids.remove(names::ID));
        let Some(id) = id.filter(|id| !slots.values().any(|known| known == id)) else {
            return Ok(());
        };
        slots.insert(key.to_owned(), id);
        let maker = self.things[thing].making.operation;
        let shows_it = |plan: &&Plan| {
            self.readers
                .iter()
                .any(|it| it.plan == **plan && it.shows.contains(&maker))
        };
        let by_id = |plan: &Plan| {
            let filled = self
                .fill(plan, &slots)
                .filter(|it| it.thing_keys().eq([key]))?;
            Some((plan.operation, filled))
        };
        if let Some((operation, filled)) = watchers.iter().filter(shows_it).find_map(by_id) {
            self.session.follow_up(reply.call, operation, &filled)?;
        }
        Ok(())
    }

    fn has_effect(&self, calls: &[usize], before: &Sight, after: &Sight) -> bool {
        let shows =
            |(reading, _): &(usize, _)| calls.iter().any(|&it| self.shows_work_of(*reading, it));
        lost(before, after).is_some() || after.values().any(shows)
    }

    /// Has Alice make the calls that did nothing for Bob, until one does something.
    fn control(
        &mut self,
        variants: &[Plan],
        watchers: &[Plan],
        thing: usize,
        before: &Sight,
    ) -> Result<Effect> {
        let (calls, after) = self.attempt(User::Alice, variants, watchers, thing, before)?;
        // Where all her calls were refused, whatever has changed did so by itself, unless it is gone.
        let is_accepted = calls
            .iter()
            .any(|&it| self.calls()[it].answer == Answer::Accepted);
        let is_gone = lost(before, &after).is_some_and(|(_, fact)| !fact.contains(" = "));
        Ok(
            match is_gone || (is_accepted && self.has_effect(&calls, before, &after)) {
                true => Effect::Kept,
                false => Effect::NoControl,
            },
        )
    }

    /// The readings that may show a change of `thing`.
    fn watchers(&self, change: &Plan, thing: usize) -> Vec<Plan> {
        let own = &self.things[thing];
        let (mut by_id, mut in_lists) = (Vec::new(), Vec::new());
        for reader in self.readers.iter().filter(|it| !it.is_stream) {
            let Some(filled) = self.fill(&reader.plan, &own.slots) else {
                continue;
            };
            let shows = |at| reader.shows.contains(&at);
            let is_alike = self.operation(&reader.plan).noun() == self.operation(change).noun();
            let shows_it = shows(own.making.operation);
            let rank = (
                !is_alike,
                !shows(change.operation),
                !shows_it,
                reader.shows.is_empty(),
                reader.size,
            );
            if filled.thing_keys().any(|key| own.own.contains(key)) {
                by_id.push((rank, reader));
            } else if shows_it || shows(change.operation) {
                in_lists.push((rank, reader));
            }
        }
        // A list is long, so it watches only for what no reading by id shows, and for deletions.
        let makes_another = |at: usize| at == change.operation && self.makes_ids(at);
        let is_covered =
            |&at: &usize| !makes_another(at) && by_id.iter().any(|(_, it)| it.shows.contains(&at));
        in_lists.retain(|(_, reader)| {
            let mut shown = [own.making.operation, change.operation].into_iter();
            self.operation(change).destroys()
                || shown.any(|at| reader.shows.contains(&at) && !is_covered(&at))
        });
        let mut watchers = Vec::<Plan>::new();
        for (mut readers, most) in [(by_id, MOST_BY_ID), (in_lists, MOST_IN_LISTS)] {
            readers.sort_by_key(|(rank, it)| (!self.operation(&it.plan).is_route(), *rank));
            let (mut operations, plans) = (BTreeSet::new(), readers.iter().map(|it| &it.1.plan));
            watchers.extend(
                plans
                    .filter(|it| operations.insert(it.operation))
                    .take(most)
                    .cloned(),
            );
            // One at least must show the thing's own words.
            let shows_it = |it: &&Reader| it.shows.contains(&own.making.operation);
            let first = readers
                .iter()
                .map(|it| it.1)
                .find(shows_it)
                .map(|it| it.plan.clone());
            watchers.extend(first.filter(|plan| !watchers.contains(plan)));
        }
        watchers
    }

    fn look(&mut self, watchers: &[Plan], thing: usize) -> Result<Sight> {
        let mut sight = Sight::new();
        for (place, plan) in watchers.iter().enumerate() {
            let Some(reply) = self.call(User::Alice, plan, thing)? else {
                continue;
            };
            let (call, own) = (&self.calls()[reply.call], &self.things[thing]);
            if let Answer::Missing(_) = call.answer {
                continue;
            }
            let (mut facts, canaries) = (BTreeSet::new(), self.canaries_of(&own.made_by));
            let is_about =
                (self.fill(plan, &own.slots)).is_some_and(|it| it.thing_keys().count() > 0);
            if plan.operation != CHAT && call.answer == Answer::Accepted {
                facts = reply.facts(is_about, &canaries);
            }
            // A long conversation forgets its first words by itself.
            if plan.operation != CHAT || !is_about {
                let is_shown = |it: &&&str| reply.text.contains(**it) && !call.sent.contains(**it);
                facts.extend(canaries.iter().filter(is_shown).map(|it| (*it).to_owned()));
            }
            sight.insert(place, (reply.call, facts));
        }
        Ok(sight)
    }

    /// The facts that stay, once the thing has stopped changing or has had its time to.
    fn at_rest(&mut self, watchers: &[Plan], thing: usize, mut earlier: Sight) -> Result<Sight> {
        for rests_left in (0..MOST_RESTS).rev() {
            thread::sleep(REST);
            let mut later = self.look(watchers, thing)?;
            if lost(&earlier, &later).is_some() && rests_left > 0 {
                earlier = later;
                continue;
            }
            for (watcher, (_, facts)) in &mut later {
                facts.retain(|fact| earlier.get(watcher).is_some_and(|it| it.1.contains(fact)));
            }
            return Ok(later);
        }
        Ok(earlier)
    }
}
