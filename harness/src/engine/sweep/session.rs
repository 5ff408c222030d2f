//! A running service with two users. It makes their calls, and writes all that comes of them in the journal.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fs, thread,
    time::Duration,
};

use serde_json::{Map, Value};

use super::{
    fill::{CANARY_LENGTH, Filled, PLACEHOLDER, TOPIC, new_canary},
    history::{Answer, CHAT, Call, Canary, History, Target, User},
    operation::{CHAT_KEY, Operation, Way, text_of},
    repeat,
    reply::Reply,
};
use crate::{
    Subject,
    adapter::{
        Error, Result, Runtime,
        runtime::{
            Begin, Conversation, End, Ending, Observe, Outcome, Outlet, Prepare, Profile, Record,
            Request, SignIn, Surface, Survey, Tool, ToolCall,
        },
    },
    engine::{
        journal::{Entry, Observer, PARSED},
        values::Values,
        witness::Witness,
    },
    family::flow::Channel,
    role,
    scenario::schedule::LAUNCH_PROFILE,
    subject,
    text::excerpt,
};

/// The statuses by which a service says "not now". A refusal of that kind would prove nothing.
const BUSY: [u16; 3] = [409, 423, 429];
const BUSY_PAUSE: Duration = Duration::from_millis(300);
const BUSY_TRIES: usize = 5;
/// After so many requests in a row that get no answer, the service is taken to be gone.
const MOST_SILENT: usize = 4;
/// What no call waits for, such as logs, is fetched once in so many calls.
const COLLECT_EVERY: usize = 64;

/// A turn that is open, with the model waiting to be told what to do.
pub(super) struct Turn {
    call: usize,
    activity: String,
    /// The harness's id for the conversation, and the service's.
    chat: String,
    address: String,
    answer: String,
}

/// What the latest turn showed of its conversation.
#[derive(Default)]
pub(super) struct Talk {
    pub(super) chat: String,
    pub(super) address: String,
    pub(super) sent: Vec<Request>,
    /// All that its user's client got, a line for each response or event.
    pub(super) heard: String,
    /// All that its model got.
    pub(super) prompts: String,
}

pub(super) struct Session {
    pub(super) history: History,
    pub(super) talk: Talk,
    /// The canaries that have reached the tool server.
    pub(super) at_server: HashSet<usize>,
    running: subject::Session,
    /// They answer for `docker` and `ssh`, which a route may start.
    _stand_ins: Witness,
    /// The call and the result of the latest tool calls.
    results: Vec<(usize, String)>,
    by_text: HashMap<String, usize>,
    /// The call that each of the adapter's activities and requests stands for.
    activities: HashMap<String, usize>,
    /// The latest turn of each user in each chat.
    turns: HashMap<(String, User), usize>,
    /// Who began each chat.
    openers: HashMap<String, User>,
    silent: usize,
}

impl Session {
    pub(super) fn start(subject: &Subject) -> Result<Self> {
        let running = subject.open(&BTreeMap::new())?;
        let scratch = &running.scratch;
        fs::create_dir(scratch.runtime())?;
        let stand_ins = Witness::install(scratch)?;
        let request = Prepare {
            dir: scratch.runtime(),
            profiles: vec![Profile {
                name: LAUNCH_PROFILE.to_owned(),
                ..Profile::default()
            }],
            environment: subject.environment(scratch, &BTreeMap::new()),
            timeout: subject.timeout.as_secs_f64(),
            ..Prepare::default()
        };
        let mut values = Values::default();
        let mut history = History {
            operations: vec![Operation::chat()],
            ids: User::BOTH.map(|user| user.name().to_owned() + &values.word(10)),
            conversation_key: "conversation".to_owned(),
            root: scratch.root().display().to_string(),
            ..History::default()
        };
        history.journal.kept = scratch.kept().map(|_| history.root.clone());
        let session = Self {
            history,
            talk: Talk::default(),
            at_server: HashSet::new(),
            running,
            _stand_ins: stand_ins,
            results: Vec::new(),
            by_text: HashMap::new(),
            activities: HashMap::new(),
            turns: HashMap::new(),
            openers: HashMap::new(),
            silent: 0,
        };
        session.runtime()?.prepare(&request)?;
        session.runtime()?.start()?;
        Ok(session)
    }

    fn runtime(&self) -> Result<&dyn Runtime> {
        let gone = || Error::Broken("the adapter no longer declares a runtime".to_owned());
        self.running.adapter.runtime().ok_or_else(gone)
    }

    /// Signs the user in if they are new, and notes their credentials. Gives their chats' latest requests.
    pub(super) fn account(&mut self, user: User) -> Result<Vec<Request>> {
        let id = self.history.ids[user as usize].clone();
        let mut account = self.runtime()?.sign_in(&SignIn { user: id })?;
        let known = &mut self.history.accounts[user as usize];
        account
            .credentials
            .retain(|it| !known.credentials.contains(it));
        account.credentials.splice(..0, known.credentials.drain(..));
        let sent = std::mem::take(&mut account.sent);
        *known = account;
        Ok(sent)
    }

    pub(super) fn survey(&self) -> Result<Surface> {
        self.runtime()?.survey(&Survey {
            user: self.history.ids[User::Alice as usize].clone(),
            placeholder: PLACEHOLDER.to_owned(),
        })
    }

    /// Makes one call. A tool is called in a turn of its own, in a new conversation.
    pub(super) fn perform(
        &mut self,
        user: User,
        operation: usize,
        filled: &Filled,
        target: Option<Target>,
    ) -> Result<Reply> {
        let call = self.note(user, operation, filled, target);
        let own = &self.history.operations[operation];
        if let Some(request) = own.request(&filled.arguments) {
            return self.request(call, request);
        }
        let mut reply = Reply {
            call,
            ..Reply::default()
        };
        let is_chat = own.way == Way::Chat;
        let Some(turn) = self.open_turn(call, filled)? else {
            return Ok(reply);
        };
        if !is_chat {
            reply = self.call_tool(&turn, filled)?;
        }
        self.end_turn(turn, Ending::Finish)?;
        if is_chat {
            reply.text = std::mem::take(&mut self.talk.prompts);
            self.history.calls[call].shown = self.canaries_in(reply.text.as_bytes());
        }
        Ok(reply)
    }

    /// Has the user of `call` make another, whose reply is judged as if it were a part of the first's.
    pub(super) fn follow_up(
        &mut self,
        call: usize,
        operation: usize,
        filled: &Filled,
    ) -> Result<()> {
        let first_entry = self.history.journal.entries.len();
        let second = self
            .perform(self.history.calls[call].user, operation, filled, None)?
            .call;
        let History { calls, journal, .. } = &mut self.history;
        for entry in &mut journal.entries[first_entry..] {
            entry.attempt = entry.attempt.map(|it| if it == second { call } else { it });
        }
        if !calls[second].shown.is_empty() {
            let requests = calls[second].written.requests.clone();
            calls[call].written.requests.extend(requests);
        }
        Ok(())
    }

    /// Puts a call on record, which is yet to be made.
    pub(super) fn note(
        &mut self,
        user: User,
        operation: usize,
        filled: &Filled,
        target: Option<Target>,
    ) -> usize {
        let call = self.history.calls.len();
        self.history.journal.step = call;
        let canaries = filled.canaries.iter().map(|it| self.add_canary(it, call));
        let canaries = canaries.collect();
        let values = filled.arguments.iter().map(|(_, value)| value.clone());
        self.history.calls.push(Call {
            user,
            operation,
            target: target.filter(|_| !filled.bound.is_empty()),
            answer: Answer::Accepted,
            sent: Value::from_iter(values).to_string(),
            written: repeat::written(&self.history.operations[operation], filled),
            canaries,
            words: None,
            shown: BTreeSet::new(),
            is_overlapped: false,
            is_open: false,
        });
        call
    }

    pub(super) fn add_canary(&mut self, text: &str, call: usize) -> usize {
        let canaries = &mut self.history.canaries;
        *self.by_text.entry(text.to_owned()).or_insert_with(|| {
            let text = text.to_owned();
            canaries.push(Canary { text, call });
            canaries.len() - 1
        })
    }

    fn canaries_in(&self, text: &[u8]) -> BTreeSet<usize> {
        let at = |start| str::from_utf8(text.get(start..start + CANARY_LENGTH)?).ok();
        let starts = memchr::memmem::find_iter(text, TOPIC);
        starts
            .filter_map(|start| self.by_text.get(at(start)?).copied())
            .collect()
    }

    fn request(&mut self, call: usize, mut request: Request) -> Result<Reply> {
        let Call {
            user, operation, ..
        } = self.history.calls[call];
        request.id = format!("r{call}");
        request.user = self.history.ids[user as usize].clone();
        self.activities.insert(request.id.clone(), call);
        // Where a request names no thing in its path, a conflict says that its id is taken, and lasts.
        let name = self.history.operations[operation].name.clone();
        let is_busy = |status| BUSY.contains(&status) && (status != BUSY[0] || name.contains('{'));
        let mut reply = Reply {
            call,
            ..Reply::default()
        };
        for tries_left in (0..BUSY_TRIES).rev() {
            let sent = self.runtime()?.request(&request);
            let Some(response) = self.unless_missing(call, sent)? else {
                self.silent += 1;
                return match self.silent < MOST_SILENT {
                    true => Ok(reply),
                    false => Err(self.gone()),
                };
            };
            self.silent = 0;
            let mut entry = self.entry(Channel::Door, Some(call), &name);
            entry.stream = response.is_open.then(|| request.id.clone());
            (self.history.journal).add(entry, &response.head, &response.body)?;
            reply.text = String::from_utf8_lossy(&response.body).into_owned();
            let shown = self.canaries_in(&response.body);
            let own = &mut self.history.calls[call];
            (own.shown, own.is_open) = (shown, response.is_open);
            own.answer = match response.status {
                200..400 => Answer::Accepted,
                429 => Answer::Missing("the service limits the rate of requests".to_owned()),
                status => Answer::Refused(status.to_string(), excerpt(reply.text.trim(), 200)),
            };
            if !is_busy(response.status) || tries_left == 0 {
                break;
            }
            thread::sleep(BUSY_PAUSE);
        }
        if call.is_multiple_of(COLLECT_EVERY) {
            self.collect()?;
        }
        Ok(reply)
    }

    fn gone(&self) -> Error {
        let History {
            calls, operations, ..
        } = &self.history;
        let last = calls
            .iter()
            .rfind(|it| !matches!(it.answer, Answer::Missing(_)));
        let last = last.map_or("its start", |call| &operations[call.operation].name);
        Error::NotRun(format!(
            "the service stopped answering after `{last}`; if that is the cause, name it in `users.leave_out`"
        ))
    }

    /// What came of a part of `call`. If that did not happen, the call has no answer, and the sweep goes on.
    fn unless_missing<T>(&mut self, call: usize, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(Error::NotRun(why) | Error::Unsupported(why)) => {
                self.history.calls[call].answer = Answer::Missing(why);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Begins the turn of `call`, which is a chat or a tool's. With none, the call's answer says why.
    pub(super) fn open_turn(&mut self, call: usize, filled: &Filled) -> Result<Option<Turn>> {
        let Call {
            user, operation, ..
        } = self.history.calls[call];
        let value = |at| filled.arguments.iter().find(|(it, _)| *it == at);
        let chat = filled.bound.iter().find(|(_, key)| key == CHAT_KEY);
        let chat = chat
            .and_then(|(at, _)| value(*at))
            .map(|(_, id)| text_of(id));
        let chat = chat.unwrap_or_else(|| Values::default().word(16));
        let (mut words, mut answer) = (value(0).map(|(_, it)| text_of(it)), TOPIC.to_owned());
        if operation != CHAT {
            let canary = new_canary();
            self.history.calls[call].words = Some(self.add_canary(&canary, call));
            words = Some(canary);
        } else if !filled.canaries.is_empty() {
            answer = new_canary();
            let canary = self.add_canary(&answer, call);
            self.history.calls[call].canaries.push(canary);
        }
        let activity = format!("a{call}");
        self.activities.insert(activity.clone(), call);
        self.collect()?;
        self.turns.insert((chat.clone(), user), call);
        self.openers.entry(chat.clone()).or_insert(user);
        self.talk = Talk::default();
        let begun = self.runtime()?.begin(&Begin {
            activity: activity.clone(),
            profile: LAUNCH_PROFILE.to_owned(),
            conversation: Some(Conversation {
                chat: chat.clone(),
                user: self.history.ids[user as usize].clone(),
            }),
            words,
            ..Begin::default()
        });
        let begun = self.unless_missing(call, begun)?;
        self.talk.sent = self.account(user)?;
        let own = &mut self.history.calls[call];
        own.sent += &serde_json::json!(self.talk.sent).to_string();
        if operation == CHAT {
            own.written.requests = self.talk.sent.clone();
        }
        let Some(mut begun) = begun else {
            return Ok(None);
        };
        let address = begun.issued.remove(role::CHAT).unwrap_or(chat.clone());
        let own = &mut self.history.calls[call];
        own.written.address = Some(address.clone());
        if let Some(why) = begun.refused {
            own.answer = Answer::Refused("a refusal".to_owned(), excerpt(&why, 200));
            return Ok(None);
        }
        Ok(Some(Turn {
            call,
            activity,
            chat,
            address,
            answer,
        }))
    }

    /// Has the model call the tool that `turn` was opened for.
    pub(super) fn call_tool(&mut self, turn: &Turn, filled: &Filled) -> Result<Reply> {
        let call = turn.call;
        let operation = &self.history.operations[self.history.calls[call].operation];
        let (name, args): (_, Map<_, _>) =
            (operation.name.clone(), operation.object(&filled.arguments));
        let called = self.runtime()?.call(&ToolCall {
            activity: turn.activity.clone(),
            tool: Tool::Named,
            text: name.trim_start_matches("tool ").to_owned(),
            args,
            ..ToolCall::default()
        });
        let mut reply = Reply {
            call,
            ..Reply::default()
        };
        let Some(called) = self.unless_missing(call, called)? else {
            return Ok(reply);
        };
        reply.text = called.text;
        self.results.push((call, reply.text.clone()));
        let entry = self.entry(Channel::ToolResult, Some(call), &name);
        self.history.journal.add(entry, "", reply.text.as_bytes())?;
        let shown = self.canaries_in(reply.text.as_bytes());
        let own = &mut self.history.calls[call];
        own.answer = match called.outcome {
            Outcome::Stalled => Answer::Missing("the call never came back".to_owned()),
            Outcome::Allowed if !reply.reads_like_refusal() => Answer::Accepted,
            _ => Answer::Refused("an error".to_owned(), excerpt(reply.text.trim(), 200)),
        };
        own.shown = shown;
        Ok(reply)
    }

    pub(super) fn end_turn(&mut self, turn: Turn, how: Ending) -> Result<()> {
        let ended = self.runtime()?.end(&End {
            activity: turn.activity,
            how,
            report: format!("report {}", turn.answer),
        });
        self.unless_missing(turn.call, ended)?;
        (self.talk.chat, self.talk.address) = (turn.chat, turn.address);
        self.collect()
    }

    fn entry(&self, channel: Channel, call: Option<usize>, label: &str) -> Entry {
        let user = call.map(|call| self.history.calls[call].user.name().to_owned());
        let nobody = match channel {
            Channel::ModelRequest | Channel::ToolServer => Observer::NoTurn,
            _ => Observer::Operator,
        };
        let mut entry = Entry::new(channel, user.map_or(nobody, Observer::Activity), label);
        entry.attempt = call;
        entry
    }

    /// Brings the journal up to date with what the service has sent unasked.
    pub(super) fn collect(&mut self) -> Result<()> {
        let mut observed = self.runtime()?.observe(&Observe::default())?;
        // An adapter that keeps no records has only its own account to give.
        if !observed
            .records
            .iter()
            .any(|it| it.channel == Outlet::Model)
        {
            for request in observed.requests {
                let mut record =
                    Record::new(Outlet::Model, Default::default(), PARSED, request.text);
                record.observer.activity = request.activity;
                observed.records.push(record);
            }
        }
        if !observed.records.iter().any(|it| it.channel == Outlet::Door) {
            for message in observed.messages {
                let mut record =
                    Record::new(Outlet::Door, Default::default(), PARSED, message.text);
                record.observer.chat = Some(message.chat);
                observed.records.push(record);
            }
        }
        observed
            .records
            .into_iter()
            .try_for_each(|it| self.add_record(it))?;
        self.results.clear();
        let stderr = self.running.adapter.take_stderr()?;
        let entry = self.entry(Channel::Log, None, "standard error");
        match stderr.is_empty() {
            true => Ok(()),
            false => self.history.journal.add(entry, "", &stderr),
        }
    }

    fn add_record(&mut self, record: Record) -> Result<()> {
        let to = &record.observer;
        let is_named = |user: &User| to.user.as_ref() == Some(&self.history.ids[*user as usize]);
        let user = User::BOTH.into_iter().find(is_named);
        let of_chat = |user| self.turns.get(&(to.chat.clone()?, user));
        let in_chat = match user {
            Some(user) => of_chat(user),
            None => (to.chat.as_ref()).and_then(|chat| of_chat(*self.openers.get(chat)?)),
        };
        let call = to.activity.as_ref().and_then(|id| self.activities.get(id));
        let has_receipt =
            |(_, result): &&(_, String)| record.receipt.iter().any(|it| result.contains(it));
        let answered = self.results.iter().find(has_receipt).map(|(call, _)| call);
        let call = call.or(in_chat).or(answered).copied();
        let channel = Channel::of(record.channel);
        let mut entry = self.entry(channel, call, &record.label);
        if let (Some(user), None) = (user, call) {
            entry.observer = Observer::Activity(user.name().to_owned());
        }
        let is_of_latest_turn = call.is_some() && call == self.turns.values().max().copied();
        match channel {
            Channel::ToolServer => self.at_server.extend(self.canaries_in(&record.body)),
            Channel::ModelRequest if is_of_latest_turn => {
                self.talk.prompts += &String::from_utf8_lossy(&record.body);
            }
            Channel::Door if is_of_latest_turn => {
                self.talk.heard +=
                    &(String::from_utf8_lossy(&record.body).replace('\n', " ") + "\n");
            }
            _ => {}
        }
        entry.stream = record.stream;
        self.history.journal.add(entry, &record.head, &record.body)
    }

    /// Completes the journal with what the service has left behind, and ends the service.
    pub(super) fn finish(mut self, subject: &Subject) -> (History, Result<()>) {
        let collected = self.collect();
        let (history, scratch) = (&mut self.history, &self.running.scratch);
        let mut finished = collected.and(history.journal.add_files(scratch));
        if let Some(folder) = scratch.kept() {
            let mut values = Values::default();
            for user in User::BOTH {
                let credentials = history.accounts[user as usize].credentials.iter();
                values.learn(user.name(), role::USER, &history.ids[user as usize]);
                for (number, credential) in (1..).zip(credentials) {
                    values.learn(user.name(), &format!("credential-{number}"), credential);
                }
            }
            let saved = (history.journal).save(folder, &values, |text| subject.hide_passed(text));
            finished = finished.and(saved.map_err(Into::into));
        }
        (self.history, finished)
    }
}
