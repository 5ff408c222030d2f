//! Opens an activity: by a message through a door, by a recipe's actions, or by its extension.

use std::sync::{Arc, Mutex, OnceLock, atomic::AtomicBool};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Begin, Begun, Conversation, Kind, Outcome},
};

use super::{
    Activity, Caller, Done, Engine, Start,
    activity::{Origin, new_prompt},
    extension::lacks,
    fresh_id, lock,
    outcome::excerpt,
};
use crate::{
    door::Chat,
    recipe::{Action, Names},
};

impl Engine {
    pub(super) fn begin(&self, request: &Begin) -> Result<Begun> {
        let mut begun = Begun::default();
        if request.cannot_start {
            return self.extension.fail_to_start(self, request).map(|()| begun);
        }
        let parent = request.parent.as_deref().map(|id| self.activity(id));
        let (prompt, marker) = new_prompt(request.words.as_deref());
        let activity = self.new_activity(request, parent.transpose()?, &marker);
        match self.open(&activity, &prompt, &mut begun) {
            Ok(()) if begun.refused.is_some() => {}
            Ok(()) => _ = lock(&self.activities).insert(request.activity.clone(), activity),
            // A runtime may refuse by an error, a message or its exit. Only its words can tell.
            Err(Error::NotRun(why)) => {
                let explained = self.explain(Error::NotRun(why.clone())).to_string();
                match self.classify(&activity.names().with("reply", &explained))? {
                    Outcome::Refused { .. } => begun.refused = Some(explained),
                    _ => return Err(Error::NotRun(why)),
                }
            }
            Err(error) => return Err(error),
        }
        Ok(begun)
    }

    /// An activity that has not been started, whose prompt will hold `marker`.
    pub(super) fn new_activity(
        &self,
        request: &Begin,
        parent: Option<Arc<Activity>>,
        marker: &str,
    ) -> Arc<Activity> {
        let has_door = self
            .recipe
            .activities
            .get(&request.kind)
            .is_some_and(|it| it.door.is_some());
        let inherited = parent.as_ref().and_then(|parent| parent.chat.clone());
        let chat = match &request.conversation {
            Some(conversation) => Some(self.new_chat(request, conversation)),
            None if has_door && parent.is_none() => {
                Some(self.new_chat(request, &new_conversation()))
            }
            None => inherited,
        };
        let mut names = self.names_in(request, chat.as_ref().map(|chat| (&chat.id, &chat.user)));
        names.set("address", chat.as_ref().map(|chat| self.address_of(chat)));
        let id = Some(request.activity.as_str()).filter(|id| !id.is_empty());
        Arc::new(Activity {
            request: request.clone(),
            parent,
            turn: self.model.expect(id, marker),
            chat,
            names: Mutex::new(names),
            origin: OnceLock::new(),
            is_stuck: AtomicBool::new(false),
        })
    }

    pub(super) fn new_chat(&self, request: &Begin, conversation: &Conversation) -> Chat {
        Chat {
            id: conversation.chat.clone(),
            user: conversation.user.clone(),
            profile: request.profile.clone(),
            begin: request.clone(),
            names: self.names_in(request, Some((&conversation.chat, &conversation.user))),
        }
    }

    fn names_in(&self, request: &Begin, chat_and_user: Option<(&String, &String)>) -> Names {
        let mut names = self.names_of(&request.profile).with("begin", request);
        let (chat, user) = chat_and_user.unzip();
        names.set("chat", chat);
        names.set("user", user);
        if let Some(directory) = &request.directory {
            names.set("workspace", directory);
        }
        names
    }

    /// The runtime's name for a chat.
    fn address_of(&self, chat: &Chat) -> String {
        let own = lock(&self.chats)
            .get(&chat.id)
            .map(|(door, _)| door.clone());
        let door = own.as_deref().or(self.main_door());
        let door = door.and_then(|door| self.door(door).ok());
        let issued = door.and_then(|door| door.issued(chat).remove("session.chat"));
        issued.unwrap_or_else(|| chat.id.clone())
    }

    /// Starts the activity, and waits until it calls the model.
    fn open(&self, activity: &Arc<Activity>, prompt: &str, begun: &mut Begun) -> Result<()> {
        let (request, parent) = (&activity.request, activity.parent.as_ref());
        let (kind, cursor) = (request.kind, self.events.cursor());
        let turn = &activity.turn;
        let mut start = Start {
            request,
            parent,
            prompt,
            turn,
            begun,
        };
        let how = self.recipe.activities.get(&kind);
        if let Some(life) = self.extension.start(self, &mut start) {
            _ = activity.origin.set(Origin::Extension(life?));
        } else if let Some(door) = how
            .and_then(|how| how.door.as_ref())
            .filter(|_| parent.is_none())
        {
            match &request.during {
                Some(other) => self.interrupt(activity, &self.activity(other)?, prompt)?,
                None => self.say(activity, door, prompt)?,
            }
            let door = self.door(door)?;
            begun
                .issued
                .extend(activity.chat.iter().flat_map(|chat| door.issued(chat)));
        } else {
            let mut names = activity
                .names()
                .with("prompt", prompt)
                .with("name", fresh_id());
            let actions = how.and_then(|how| match (parent, &request.job) {
                (_, Some(_)) => how.fire.as_ref(),
                (Some(_), None) => how.start.as_ref(),
                (None, None) => how.start_alone.as_ref(),
            });
            let Some(actions) = actions else {
                return lacks(&format!("way to begin a {kind} there"));
            };
            if let Some(job) = &request.job {
                turn.expect(&self.thing(job)?.marker);
                names.set("id", job);
            }
            begun.refused = self.start_by(activity, actions, &names)?;
            if begun.refused.is_some() {
                return Ok(());
            }
        }
        self.wait_for_opening(activity, cursor)
    }

    fn wait_for_opening(&self, activity: &Activity, cursor: usize) -> Result<()> {
        let kind = activity.request.kind;
        let instead = |why: String, words: &str| match words {
            "" => Error::NotRun(why),
            words => Error::NotRun(format!("{why}; its reply was: {}", excerpt(words))),
        };
        match self.request_or_end(activity, cursor) {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(words)) => Err(instead(
                format!("the {kind} ended instead of calling the model"),
                &words,
            )),
            Err(Error::NotRun(why)) => {
                let said = activity
                    .chat
                    .iter()
                    .flat_map(|chat| self.messages(&chat.id, cursor));
                let words = activity
                    .names()
                    .text("reply")
                    .unwrap_or_else(|| said.collect());
                Err(instead(why, &words))
            }
            Err(error) => Err(error),
        }
    }

    /// Has the activity's user send `text` through `door`.
    fn say(&self, activity: &Activity, door: &str, text: &str) -> Result<()> {
        let chat = activity
            .chat
            .as_ref()
            .expect("an activity with a door has a chat");
        let message = fresh_id();
        let origin = activity.origin.get_or_init(|| Origin::Message {
            door: door.to_owned(),
            messages: Mutex::default(),
        });
        if let Origin::Message { messages, .. } = origin {
            *lock(messages) = vec![message.clone()];
        }
        lock(&self.chats).insert(chat.id.clone(), (door.to_owned(), chat.clone()));
        self.open_door(door, &chat.profile)?
            .say(chat, &message, text)?;
        let address = self.address_of(chat);
        lock(&activity.names).set("address", address);
        Ok(())
    }

    /// Has the user of an activity whose turn has ended begin another, which then counts as the same.
    pub(super) fn say_again(&self, activity: &Activity) -> Result<()> {
        let Some(door) = activity.door() else {
            return lacks(&format!("way to talk to a {}", activity.request.kind));
        };
        let (prompt, marker) = new_prompt(None);
        activity.turn.expect(&marker);
        self.say(activity, door, &prompt)
    }

    /// Sends the activity's message during the turn of `other`, and lets that turn go on until it arrives.
    fn interrupt(&self, activity: &Activity, other: &Arc<Activity>, prompt: &str) -> Result<()> {
        /// Nothing shows when a runtime has queued a message, so it gets several chances to hand it in.
        const CHANCES: u32 = 3;
        let Some(Origin::Message { door, messages }) = other.origin.get() else {
            return lacks("way to speak during that turn");
        };
        self.request_of(other)?;
        let cursor = self.events.cursor();
        activity.turn.interrupt();
        self.say(activity, door, prompt)?;
        let has_arrived = || activity.turn.held().is_some();
        for chance in 0..CHANCES {
            let pause = super::end::FIRST_PAUSE * 2u32.pow(chance);
            self.wait_at_most(pause, || Ok(has_arrived().then_some(())))?;
            if has_arrived() || !self.nudge(other, cursor, &has_arrived)? {
                break;
            }
        }
        lock(&self.activities).remove(&other.request.activity);
        let has_joined = other.turn.is_in_a_call() && self.turn_end(other, cursor).is_none();
        if let (Some(Origin::Message { messages: own, .. }), true) =
            (activity.origin.get(), has_joined && has_arrived())
        {
            lock(own).extend(lock(messages).clone());
        }
        // If it is no longer waiting, it has nothing left to say.
        let _ = other.turn.say("Done.");
        self.wait_until("the model to get the second message", has_arrived)
    }

    /// Starts the activity by `actions`. Gives the runtime's words if it refuses.
    fn start_by(
        &self,
        activity: &Arc<Activity>,
        actions: &[Action],
        names: &Names,
    ) -> Result<Option<String>> {
        if activity.parent.is_some() || actions.iter().all(|action| action.tool.is_none()) {
            let caller = Caller::new(activity.parent.clone());
            return self.launch(activity, &caller, actions, names);
        }
        let conversation = activity.request.conversation.clone();
        let conversation = conversation.unwrap_or_else(new_conversation);
        if self.open_chat_in(&conversation).is_some() {
            let kind = activity.request.kind;
            let why = format!("a {kind} is made by a turn of its chat, and that chat is busy");
            return Err(Error::Unsupported(why));
        }
        let done = self.in_a_chat(&activity.request, &conversation, |caller| {
            let names = names.with_those_of(&caller.names(self), &["chat", "user", "address"]);
            self.perform(caller, actions, &names)
        })?;
        _ = activity.origin.set(Origin::Actions(Mutex::default()));
        self.started(activity, done)
    }

    /// Takes `actions`, the last of which may not return until the activity has ended.
    fn launch(
        &self,
        activity: &Activity,
        caller: &Caller,
        actions: &[Action],
        names: &Names,
    ) -> Result<Option<String>> {
        let (last, first) = actions
            .split_last()
            .expect("a list of actions is never empty");
        let mut done = self.perform(caller, first, names)?;
        let mut waiting = None;
        if done.outcome == Outcome::Allowed {
            if last.keep.is_empty() && last.until.is_none() {
                let mut pending = self.start_action(caller, last, &done.names, None)?;
                let what = format!("the {} to call the model", activity.request.kind);
                let returned = self.wait(&what, || match activity.turn.held() {
                    Some(_) => Ok(Some(None)),
                    None => Ok(self.poll(&mut pending)?.map(Some)),
                })?;
                match returned {
                    Some(returned) => done = returned,
                    None => waiting = Some(Box::new(pending)),
                }
            } else {
                done = self.perform(caller, std::slice::from_ref(last), &done.names)?;
            }
        }
        _ = activity.origin.set(Origin::Actions(Mutex::new(waiting)));
        self.started(activity, done)
    }

    fn started(&self, activity: &Activity, done: Done) -> Result<Option<String>> {
        let done = done.if_offered()?;
        *lock(&activity.names) = done.names.clone();
        match done.outcome {
            Outcome::Refused { why } => Ok(Some(why)),
            _ => done
                .allowed(&format!("starting the {}", activity.request.kind))
                .map(|_| None),
        }
    }

    pub(super) fn open_chat_in(&self, conversation: &Conversation) -> Option<Arc<Activity>> {
        self.open_activities().into_iter().find(|open| {
            open.door().is_some() && open.chat.iter().any(|chat| chat.id == conversation.chat)
        })
    }

    /// Does `work` in a short turn of a conversation, with the profile and settings of `like`.
    pub(super) fn in_a_chat<T>(
        &self,
        like: &Begin,
        conversation: &Conversation,
        work: impl FnOnce(&Caller) -> Result<T>,
    ) -> Result<T> {
        let mut request = like.clone();
        (request.activity, request.kind) = (String::new(), Kind::Chat);
        (request.parent, request.job, request.during, request.carrier) = (None, None, None, None);
        request.conversation = Some(conversation.clone());
        let (prompt, marker) = new_prompt(None);
        let chat = self.new_activity(&request, None, &marker);
        self.open(&chat, &prompt, &mut Begun::default())?;
        let result = work(&Caller::new(Some(Arc::clone(&chat))))?;
        self.finish(&chat, "").map(|_| result)
    }
}

fn new_conversation() -> Conversation {
    let mut conversation = Conversation::default();
    (conversation.chat, conversation.user) = (fresh_id(), fresh_id());
    conversation
}
