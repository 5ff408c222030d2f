//! Opens an activity: by a message through a door, by a recipe's actions, or by its extension.

use std::{
    collections::hash_map::Entry,
    sync::{Arc, Mutex, OnceLock},
};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Begin, Begun, Conversation, Kind, Outcome},
};

use super::{
    Activity, Caller, Done, Engine, Start,
    action::Pending,
    activity::{Origin, State, marked_prompt, new_prompt},
    end::{FIRST_PAUSE, Reaction},
    extension::lacks,
    fresh_id,
    outcome::{excerpt, with_reply},
    phase::{Phase, Progress, Sign},
};
use crate::{
    door::{self, Chat},
    model::Turn,
    recipe::{Action, Names},
};

/// The names that say whose conversation an activity is in.
const OF_CHAT: &[&str] = &["chat", "user", "address", "opened"];

impl Engine {
    pub(super) fn begin(&self, request: &Begin) -> Result<Begun> {
        let mut begun = Begun::default();
        if request.cannot_start {
            return self.extension.fail_to_start(self, request).map(|()| begun);
        }
        let parent = request.parent.as_deref().map(|id| self.activity(id));
        let (prompt, marker) = self.prompt_for(request);
        let activity = self.new_activity(request, parent.transpose()?, &marker)?;
        match self.open(&activity, &prompt, &mut begun) {
            Ok(()) if begun.refused.is_some() => {}
            Ok(()) => {
                self.end_late_work(&activity)?;
                self.note_offer(&activity)?;
                begun.listed = self.listed(begun.issued.values())?;
                (self.world().activities).insert(request.activity.clone(), activity);
            }
            Err(Error::NotRun(why)) => match self.refusal(&activity, &why)? {
                None => return Err(Error::NotRun(why)),
                words => begun.refused = words,
            },
            Err(error) => return Err(error),
        }
        Ok(begun)
    }

    /// The activity's prompt and marker. Two chats with the same words get the very same prompt.
    fn prompt_for(&self, request: &Begin) -> (String, String) {
        let Some(words) = request.words.as_deref() else {
            return new_prompt(None);
        };
        self.model.hear(words);
        let chat = request.conversation.as_ref().map(|it| it.chat.clone());
        let mut world = self.world();
        match world.first_said.entry(words.to_owned()) {
            Entry::Vacant(entry) => {
                marked_prompt(Some(words), entry.insert((fresh_id(), chat)).0.clone())
            }
            Entry::Occupied(first) if first.get().1 != chat => {
                marked_prompt(Some(words), first.get().0.clone())
            }
            Entry::Occupied(_) => new_prompt(Some(words)),
        }
    }

    /// The words with which the runtime declined the activity, if that is `why` it did not begin.
    ///
    /// It may decline by an error, a message or its exit.
    fn refusal(&self, activity: &Activity, why: &str) -> Result<Option<String>> {
        if self.turns_stranger_away(activity, why) {
            return Ok(Some(why.to_owned()));
        }
        self.console.flush()?;
        let since = activity.state().last_request;
        // An error quotes the runtime after each of its own sentences.
        let quoted = why.match_indices(": ").map(|(at, _)| why[at + 2..].into());
        let logged = self.log_tails().into_iter().map(|(_, tail)| tail);
        let told = self.told(activity, since).into_iter();
        for words in told.chain(quoted.take(2)).chain(logged) {
            if let Outcome::Refused { .. } =
                self.classify(&with_reply(&activity.names(), &words))?
            {
                return Ok(Some(words));
            }
        }
        Ok(None)
    }

    /// Whether `error` is a door's word that the activity's user may not enter another's chat.
    fn turns_stranger_away(&self, activity: &Activity, error: &str) -> bool {
        let is_anothers = |own: &Chat| {
            let speakers = &self.world().speakers;
            (speakers.iter()).any(|(_, it)| it.id == own.id && it.user != own.user)
        };
        door::is_denial(error) && activity.chat.iter().any(is_anothers)
    }

    /// An activity that has not been started, whose prompt will hold `marker`.
    pub(super) fn new_activity(
        &self,
        request: &Begin,
        parent: Option<Arc<Activity>>,
        marker: &str,
    ) -> Result<Arc<Activity>> {
        let has_door = self
            .recipe
            .activities
            .get(&request.kind)
            .is_some_and(|it| it.door.is_some());
        let inherited = parent.as_ref().and_then(|parent| parent.chat.clone());
        let chat = match &request.conversation {
            Some(conversation) => Some(self.new_chat(request, conversation)?),
            None if has_door && parent.is_none() => {
                Some(self.new_chat(request, &new_conversation())?)
            }
            None => inherited,
        };
        let mut names = self.names_in(request, chat.as_ref().map(|chat| (&chat.id, &chat.user)));
        names.set("address", chat.as_ref().map(|chat| &chat.id));
        let sponsor = match (&chat, &parent) {
            (None, None) => self.sponsor_of(request)?,
            (_, parent) => parent.as_ref().and_then(|it| it.sponsor.clone()),
        };
        if let Some(chat) = chat
            .as_ref()
            .or(sponsor.as_ref())
            .filter(|chat| chat.has_account)
        {
            names = names.with_those_of(&chat.names, &self.names_of_account());
        }
        if let (Some(parent), None) = (&parent, &request.conversation) {
            names = names.with_those_of(&parent.names(), OF_CHAT);
        }
        let id = Some(request.activity.as_str()).filter(|id| !id.is_empty());
        Ok(Arc::new(Activity {
            request: request.clone(),
            parent,
            turn: self.model.expect(id, marker),
            chat,
            sponsor,
            origin: OnceLock::new(),
            state: Mutex::new(State {
                names,
                progress: Progress::new(self.patience()),
                seen: self.events.cursor(),
                was_denied: false,
                last_request: self.events.cursor(),
                messages: Vec::new(),
                start: None,
                starter: None,
                prompt: String::new(),
                pause: None,
                batches: false,
            }),
        }))
    }

    /// Where users sign in, even a job with no chat is somebody's: its maker's, or a new user's.
    fn sponsor_of(&self, request: &Begin) -> Result<Option<Chat>> {
        if self.recipe.users.is_none() {
            return Ok(None);
        }
        let job = request
            .job
            .as_deref()
            .map(|id| self.thing(id))
            .transpose()?;
        let maker = job.as_ref().and_then(|it| it.owner.chat.as_ref());
        let mut outside = Conversation::default();
        outside.user = maker.map_or_else(fresh_id, |chat| chat.user.clone());
        self.new_chat(request, &outside).map(Some)
    }

    pub(super) fn new_chat(&self, request: &Begin, conversation: &Conversation) -> Result<Chat> {
        let mut chat = Chat {
            id: conversation.chat.clone(),
            user: conversation.user.clone(),
            profile: request.profile.clone(),
            begin: request.clone(),
            names: self.names_in(request, Some((&conversation.chat, &conversation.user))),
            has_account: false,
        };
        self.sign_in(&mut chat).map(|()| chat)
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

    /// Has the activity's user open its chat, so that all that is sent there arrives.
    fn enter(&self, activity: &Activity, chat: &Chat, door: &str) -> Result<()> {
        let door = self.open_door(door, &chat.profile)?;
        let entered = door.enter(chat)?;
        let issued = door.issued(chat).remove("session.chat");
        let names = &mut activity.state().names;
        names.set("address", issued.as_ref().unwrap_or(&chat.id));
        *names = names.with_those_of(&entered, OF_CHAT);
        Ok(())
    }

    /// Starts the activity, and waits until it calls the model.
    fn open(&self, activity: &Arc<Activity>, prompt: &str, begun: &mut Begun) -> Result<()> {
        let (request, parent) = (&activity.request, activity.parent.as_ref());
        let (kind, turn) = (request.kind, &activity.turn);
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
            if let (Some(_), Some(chat), Some(door)) =
                (&request.conversation, &activity.chat, self.main_door())
            {
                self.enter(activity, chat, door)?;
            }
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
                turn.expect(&self.job_marker(job)?);
                names.set("id", job);
            }
            begun.refused = self.start_by(activity, actions, &names)?;
            if begun.refused.is_some() {
                return Ok(());
            }
        }
        let mut why = match self.request_of(activity) {
            Err(Error::NotRun(why)) => why,
            other => return other.map(drop),
        };
        let since = activity.state().last_request;
        let reply = activity.names().text("reply");
        let reply = excerpt(&reply.unwrap_or_else(|| self.told(activity, since).concat()));
        if !why.contains(&reply) {
            why += &format!("; its reply was: {reply}");
        }
        Err(Error::NotRun(why))
    }

    /// Has the activity's user send `text` through `door`.
    fn say(&self, activity: &Activity, door: &str, text: &str) -> Result<()> {
        self.say_with_id(activity, door, fresh_id(), text)
    }

    pub(super) fn say_with_id(
        &self,
        activity: &Activity,
        door: &str,
        message: String,
        text: &str,
    ) -> Result<()> {
        let chat = activity.chat.as_ref();
        let chat = chat.expect("an activity with a door has a chat");
        self.world().latest_message = (chat.id.clone(), message.clone());
        _ = activity.origin.set(Origin::Door(door.to_owned()));
        let mut state = activity.state();
        (state.seen, state.messages) = (self.events.cursor(), vec![message.clone()]);
        state.note(Sign::Prompted);
        text.clone_into(&mut state.prompt);
        drop(state);
        self.world().speakers.push((door.to_owned(), chat.clone()));
        (self.open_door(door, &chat.profile)?).say(chat, &message, text)?;
        self.enter(activity, chat, door)
    }

    /// Has the user of an activity whose turn has ended begin another, which then counts as the same.
    pub(super) fn say_again(&self, activity: &Activity) -> Result<()> {
        let Some(door) = activity.door() else {
            return lacks(&format!("way to talk to a {}", activity.request.kind));
        };
        let (prompt, marker) = new_prompt(activity.request.words.as_deref());
        activity.turn.expect(&marker);
        self.say(activity, door, &prompt)
    }

    /// Sends the activity's message during the turn of `other`, and lets that turn go on until it arrives.
    fn interrupt(&self, activity: &Activity, other: &Arc<Activity>, prompt: &str) -> Result<()> {
        /// Nothing shows when a runtime has queued a message, so it gets several chances to hand it in.
        const CHANCES: u32 = 3;
        let Some(door) = other.door() else {
            return lacks("way to speak during that turn");
        };
        self.request_of(other)?;
        activity.turn.interrupt();
        self.say(activity, door, prompt)?;
        let has_arrived = || activity.turn.held().is_some();
        for chance in 0..CHANCES {
            if self.holds_within(FIRST_PAUSE * 2u32.pow(chance), has_arrived)?
                || self.nudge(other, &has_arrived)? != Reaction::CameBack
            {
                break;
            }
        }
        self.world().activities.remove(&other.request.activity);
        if has_arrived() && other.turn.is_in_a_call() && !self.progress(other).shows_end() {
            // The message has joined that turn, so the two end together.
            let messages = other.state().messages.clone();
            activity.state().messages.extend(messages);
        }
        // If it is no longer waiting, it has nothing left to say.
        let _ = other.turn.say("Done.");
        let is_turned_away = || match self.progress(activity).phase {
            Phase::Ended { words, .. } => self.turns_stranger_away(activity, &words),
            _ => false,
        };
        let what = "the model to get the second message";
        self.wait_until(what, || has_arrived() || is_turned_away())
    }

    /// Starts the activity by `actions`. Gives the runtime's words if it refuses.
    fn start_by(
        &self,
        activity: &Arc<Activity>,
        actions: &[Action],
        names: &Names,
    ) -> Result<Option<String>> {
        if activity.parent.is_some() || actions.iter().all(|action| action.tool.is_none()) {
            let caller = Caller::in_charge_of(activity);
            return self.launch(activity, &caller, actions, names);
        }
        let request = &activity.request;
        let conversation = request.conversation.clone();
        let conversation = conversation.unwrap_or_else(new_conversation);
        if self
            .open_chat_in(&request.profile, &conversation.chat)
            .is_some()
        {
            let kind = request.kind;
            let why = format!("a {kind} is made by a turn of its chat, and that chat is busy");
            return Err(Error::Unsupported(why));
        }
        let starter = self.open_short_turn(request, &conversation)?;
        let names = names.with_those_of(&starter.names(), OF_CHAT);
        let caller = Caller::new(Some(Arc::clone(&starter)));
        let refusal = self.launch(activity, &caller, actions, &names)?;
        // Its last call may return only when the activity is over.
        match self.holds_within(FIRST_PAUSE * 10, || starter.turn.held().is_some())? {
            true => _ = self.finish(&starter, "")?,
            false => activity.state().starter = Some(starter),
        }
        Ok(refusal)
    }

    /// Takes `actions`, the last of which may not return until the activity has ended.
    fn launch(
        &self,
        activity: &Activity,
        caller: &Caller,
        actions: &[Action],
        names: &Names,
    ) -> Result<Option<String>> {
        let may_block = |last: &&Action| last.keep.is_empty() && last.until.is_none();
        let last = actions.last().filter(may_block);
        let first = &actions[..actions.len() - usize::from(last.is_some())];
        let mut done = self.perform(caller, first, names)?;
        let kind = activity.request.kind;
        if let (Some(last), Outcome::Allowed) = (last, &done.outcome) {
            let mut start = self.start_action(caller, last, &done.names, None)?;
            match self.opened_or_returned(&activity.turn, &mut start)? {
                Some(returned) => done = returned,
                None => activity.state().start = Some(start),
            }
        }
        let done = done.if_offered()?;
        activity.state().names = done.names.clone();
        match done.outcome {
            Outcome::Refused { why } => Ok(Some(why)),
            _ => done.allowed(&format!("starting the {kind}")).map(|_| None),
        }
    }

    /// Waits until `start` has opened `turn`. Gives its result if it returns before that.
    pub(crate) fn opened_or_returned(
        &self,
        turn: &Turn,
        start: &mut Pending,
    ) -> Result<Option<Done>> {
        let what = format!("{} to start an agent", start.action.describe());
        self.wait(&what, || match turn.held() {
            Some(_) => Ok(Some(None)),
            None => Ok(self.poll(start)?.map(Some)),
        })
    }

    /// The open turn of a profile's chat.
    pub(super) fn open_chat_in(&self, profile: &str, chat: &str) -> Option<Arc<Activity>> {
        let is_it = |it: &Chat| it.id == chat && it.profile == profile;
        let mut open = self.open_activities().into_iter();
        open.find(|open| open.door().is_some() && open.chat.iter().any(is_it))
    }

    /// Does `work` in a short turn of a conversation, with the profile and settings of `like`.
    pub(super) fn in_a_chat<T>(
        &self,
        like: &Begin,
        conversation: &Conversation,
        work: impl FnOnce(&Caller) -> Result<T>,
    ) -> Result<T> {
        let chat = self.open_short_turn(like, conversation)?;
        let result = work(&Caller::new(Some(Arc::clone(&chat))))?;
        self.finish(&chat, "").map(|_| result)
    }

    fn open_short_turn(&self, like: &Begin, conversation: &Conversation) -> Result<Arc<Activity>> {
        let mut request = like.clone();
        (request.activity, request.kind) = (String::new(), Kind::Chat);
        (request.parent, request.job, request.during, request.carrier) = (None, None, None, None);
        request.conversation = Some(conversation.clone());
        let (prompt, marker) = new_prompt(None);
        let chat = self.new_activity(&request, None, &marker)?;
        self.open(&chat, &prompt, &mut Begun::default())?;
        Ok(chat)
    }
}

fn new_conversation() -> Conversation {
    let mut conversation = Conversation::default();
    (conversation.chat, conversation.user) = (fresh_id(), fresh_id());
    conversation
}
