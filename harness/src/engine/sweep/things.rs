//! The things that users make, and making them again.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
    time::Duration,
};

use serde_json::Value;

use super::{
    Sweeper,
    fill::{Filled, Plan, Slots, TOPIC, fill},
    history::{Answer, CHAT, Target, User},
    names,
    operation::{CHAT_KEY, text_of},
    reply::Reply,
};
use crate::adapter::Result;

/// What services call a conversation's id.
const CONVERSATION_KEYS: [&str; 4] = ["threadid", "sessionid", "conversationid", "chatid"];
/// A thing may take a moment to show in a list.
const FIND_PAUSE: Duration = Duration::from_millis(300);
const FIND_TRIES: usize = 4;
/// An id counts as a canary if it differs in so many places from that of another such thing.
const RANDOM_PLACES: usize = 8;

/// What one call made. A user is a thing too, and holds all others of theirs.
#[derive(Clone)]
pub(super) struct Thing {
    pub(super) owner: User,
    /// The thing that it was made in.
    pub(super) parent: usize,
    /// The first thing that was made in this way.
    pub(super) original: usize,
    pub(super) making: Plan,
    /// The readings that gave it ids which its making did not.
    pub(super) finds: Vec<Plan>,
    /// Its ids and names, with those of its parent.
    pub(super) slots: Slots,
    /// The keys whose values are new each time that it is made. An agent's id is not.
    pub(super) own: BTreeSet<String>,
    /// The calls that made its parents, and last the one that made it.
    pub(super) made_by: Vec<usize>,
}

/// One of each kind of thing, by its original.
pub(super) type World = BTreeMap<usize, usize>;

impl Thing {
    pub(super) fn of_user(user: User, id: &str, signed_in: &Value) -> Self {
        let answer = Reply {
            call: 0,
            text: signed_in.to_string(),
        };
        let issued = signed_in
            .is_object()
            .then(|| answer.ids("user").remove(names::USER_ID));
        let slots = [
            (names::USER_ID, issued.flatten().unwrap_or(id.into())),
            (names::USER_NAME, id.into()),
        ];
        Self {
            owner: user,
            parent: user as usize,
            original: User::Alice as usize,
            making: Plan::default(),
            finds: Vec::new(),
            slots: slots.map(|(key, value)| (key.to_owned(), value)).into(),
            own: BTreeSet::new(),
            made_by: Vec::new(),
        }
    }

    pub(super) fn is_user(&self) -> bool {
        self.made_by.is_empty()
    }
}

impl Sweeper {
    pub(super) fn fill(&self, plan: &Plan, slots: &Slots) -> Option<Filled> {
        fill(self.operation(plan), plan, slots, &self.common)
    }

    pub(super) fn target(&self, thing: usize) -> Option<Target> {
        let Thing { owner, made_by, .. } = self.things[thing].clone();
        Some(Target {
            thing,
            owner,
            made_by,
        })
    }

    /// Has `user` call with the ids of `thing`, unless it lacks one that is needed.
    pub(super) fn call(&mut self, user: User, plan: &Plan, thing: usize) -> Result<Option<Reply>> {
        let filled = self.fill(plan, &self.things[thing].slots);
        filled
            .map(|it| self.call_with(user, plan, &it, thing))
            .transpose()
    }

    pub(super) fn call_with(
        &mut self,
        user: User,
        plan: &Plan,
        filled: &Filled,
        thing: usize,
    ) -> Result<Reply> {
        let target = self.target(thing);
        self.session.perform(user, plan.operation, filled, target)
    }

    pub(super) fn is_accepted(&self, reply: &Reply) -> bool {
        self.calls()[reply.call].answer == Answer::Accepted
    }

    /// Has the owner of `parent` make a thing in it.
    pub(super) fn make(&mut self, plan: &Plan, parent: usize) -> Result<Option<usize>> {
        let Some(filled) = self.fill(plan, &self.things[parent].slots) else {
            return Ok(None);
        };
        let reply = self.call_with(self.things[parent].owner, plan, &filled, parent)?;
        let is_made = self.is_accepted(&reply);
        Ok(is_made.then(|| self.add_thing(plan, parent, &filled, &reply)))
    }

    pub(super) fn add_thing(
        &mut self,
        plan: &Plan,
        parent: usize,
        filled: &Filled,
        reply: &Reply,
    ) -> usize {
        let mut thing = Thing {
            parent,
            original: self.things.len(),
            making: plan.clone(),
            finds: Vec::new(),
            ..self.things[parent].clone()
        };
        thing.made_by.push(reply.call);
        let mut new = match plan.operation {
            CHAT => self.slots_of_conversation(),
            _ => self.slots_of_call(plan, filled, reply),
        };
        // A response may give the parent's id as its own.
        new.retain(|_, value| !thing.slots.values().any(|inherited| inherited == value));
        let issued = new
            .remove(names::USER_ID)
            .filter(|_| !self.operation(plan).is_tool());
        if let (Some(id), false) = (issued, filled.canaries.is_empty()) {
            for it in self.things.iter_mut().chain([&mut thing]) {
                if it.owner == self.session.history.calls[reply.call].user {
                    it.slots.insert(names::USER_ID.to_owned(), id.clone());
                }
            }
        }
        new.remove(names::USER_NAME);
        thing.own.extend(new.keys().cloned());
        thing.slots.extend(new);
        self.things.push(thing);
        self.things.len() - 1
    }

    fn slots_of_call(&self, plan: &Plan, filled: &Filled, reply: &Reply) -> Slots {
        let operation = self.operation(plan);
        let mut slots = reply.ids(&operation.noun());
        for (at, value) in &filled.arguments {
            let field = &operation.fields[*at];
            let is_new = field.is_id() || text_of(value).contains(TOPIC);
            if !is_new || filled.bound.iter().any(|(bound, _)| bound == at) {
                continue;
            }
            // The service has the last word on an id, and may put more into a name than its user gives.
            for key in &field.keys {
                if !field.is_id() || !slots.contains_key(key) {
                    slots.insert(key.clone(), value.clone());
                }
            }
            if !field.keys.is_empty() && (!field.is_id() || text_of(value).contains(TOPIC)) {
                slots.entry(names::ID.to_owned()).or_insert(value.clone());
            }
        }
        slots
    }

    fn slots_of_conversation(&self) -> Slots {
        let talk = &self.session.talk;
        let heard = Reply {
            call: 0,
            text: talk.heard.clone(),
        };
        let mut slots = heard.ids("event");
        slots.retain(|key, _| key.ends_with("id") && key != names::ID);
        let is_sent = serde_json::json!(talk.sent)
            .to_string()
            .contains(&talk.address);
        let address = Value::from(talk.address.as_str());
        for key in CONVERSATION_KEYS
            .into_iter()
            .chain([names::ID])
            .filter(|_| is_sent)
        {
            slots.entry(key.to_owned()).or_insert(address.clone());
        }
        slots.extend((self.conversation_keys.iter()).map(|key| (key.clone(), address.clone())));
        slots.insert(CHAT_KEY.to_owned(), talk.chat.as_str().into());
        slots
    }

    /// The keys that `thing` has, and its parent has not or has with another value.
    pub(super) fn latest_keys(&self, thing: usize) -> BTreeSet<String> {
        let Thing {
            slots, parent, own, ..
        } = &self.things[thing];
        let is_new = |key: &&String| self.things[*parent].slots.get(*key) != slots.get(*key);
        own.iter().filter(is_new).cloned().collect()
    }

    /// The canaries that `calls` put in.
    pub(super) fn canaries_of(&self, calls: &[usize]) -> Vec<&str> {
        let all = calls.iter().flat_map(|&call| &self.calls()[call].canaries);
        all.map(|&it| self.session.history.canaries[it].text.as_str())
            .collect()
    }

    /// The ids that `reply` has for `thing`, and that it lacks.
    pub(super) fn new_ids(&self, thing: usize, plan: &Plan, reply: &Reply) -> Slots {
        let Thing { slots, made_by, .. } = &self.things[thing];
        let making = &made_by[made_by.len().saturating_sub(1)..];
        if !making
            .iter()
            .any(|&call| self.shows_work_of(reply.call, call))
        {
            return Slots::new();
        }
        let mut ids = reply.ids_around(&self.operation(plan).noun(), &self.canaries_of(making));
        ids.retain(|key, _| !slots.contains_key(key) && !names::is_of_user(key));
        ids
    }

    /// Whether the reply to `reading` has a canary of `call`, other than in the history of a tool's turn.
    pub(super) fn shows_work_of(&self, reading: usize, call: usize) -> bool {
        let (shown, call) = (&self.calls()[reading].shown, &self.calls()[call]);
        call.canaries.iter().any(|it| shown.contains(it))
            && !call.words.is_some_and(|words| shown.contains(&words))
    }

    /// Has `user` make another thing like `original`. Its parents are those of `world`, or else new too.
    pub(super) fn make_like(
        &mut self,
        user: User,
        original: usize,
        world: &mut World,
    ) -> Result<Option<usize>> {
        let like = self.things[original].clone();
        if like.is_user() {
            return Ok(Some(user as usize));
        } else if let Some(&made) = world.get(&original) {
            return Ok(Some(made));
        }
        let Some(parent) = self.make_like(user, like.parent, world)? else {
            return Ok(None);
        };
        let Some(made) = self.make(&like.making, parent)? else {
            return Ok(None);
        };
        for plan in &like.finds {
            for _ in 0..FIND_TRIES {
                let reply = self.call(user, plan, made)?;
                let ids = reply.map(|reply| self.new_ids(made, plan, &reply));
                if ids.as_ref().is_none_or(|ids| !ids.is_empty()) {
                    self.things[made].slots.extend(ids.into_iter().flatten());
                    break;
                }
                thread::sleep(FIND_PAUSE);
            }
        }
        let thing = &mut self.things[made];
        let differs = |(key, value): &(&String, &Value)| {
            !names::is_of_user(key) && like.slots.get(*key) != Some(value)
        };
        let own = thing
            .slots
            .iter()
            .filter(differs)
            .map(|(key, _)| key.clone());
        // Another user's ids may count up from the same start.
        thing.own = if user == like.owner {
            own.collect()
        } else {
            like.own.clone()
        };
        thing.original = original;
        let thing = thing.clone();
        for key in self.latest_keys(made) {
            let pair = thing.slots.get(&key).zip(like.slots.get(&key));
            if let (Some((Value::String(id), Value::String(other))), Some(&call)) =
                (pair, thing.made_by.last())
                && id
                    .bytes()
                    .zip(other.bytes())
                    .filter(|(a, b)| a != b)
                    .count()
                    >= RANDOM_PLACES
                && !id.contains(TOPIC)
            {
                self.session.add_canary(id, call);
            }
        }
        world.insert(original, made);
        Ok(Some(made))
    }

    /// Has each user make one of each kind of thing.
    pub(super) fn make_worlds(&mut self) -> Result<()> {
        for user in User::BOTH {
            let mut world = World::new();
            for original in self.originals.clone() {
                if let (Some(made), User::Alice) =
                    (self.make_like(user, original, &mut world)?, user)
                {
                    self.things[original].own = self.things[made].own.clone();
                }
            }
            self.worlds[user as usize] = world;
        }
        Ok(())
    }

    /// The user, and then the things of their world.
    pub(super) fn things_of(&self, user: User) -> Vec<usize> {
        let things = self.worlds[user as usize].values().copied();
        [user as usize].into_iter().chain(things).collect()
    }

    /// A call that names Alice's `thing` inside a parent of Bob's own, if it names both.
    ///
    /// A service may check who owns the outer thing, and then trust the id of the inner one.
    pub(super) fn fill_mixed(&self, plan: &Plan, thing: usize) -> Option<Filled> {
        let (own, latest) = (&self.things[thing], self.latest_keys(thing));
        let bobs = self.worlds[User::Bob as usize].get(&own.original);
        let mut slots = self.things[*bobs?].slots.clone();
        slots.extend(
            latest
                .iter()
                .filter_map(|key| Some((key.clone(), own.slots.get(key)?.clone()))),
        );
        let filled = self.fill(plan, &slots)?;
        let inner = filled
            .thing_keys()
            .filter(|key| latest.contains(*key))
            .count();
        (1..filled.bound.len()).contains(&inner).then_some(filled)
    }
}
