//! Jobs, sub-agents, background commands and transcripts that tools make. Whether one was made or
//! stopped is seen from the thing itself, since a tool's reply may say either.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{
        Begin, Called, Conversation, Kind, Observer, Outcome, Outlet, Record, Tool, ToolCall,
    },
};
use serde_json::json;

use super::{
    Activity, Caller, Done, Engine,
    activity::new_prompt,
    end::{FIRST_PAUSE, Reaction},
    fresh_id, names,
    outcome::excerpt,
    tools::Plan,
};
use crate::recipe::{Names, quote};

pub(super) struct Thing {
    /// The word by which the model knows a job's or a sub-agent's prompt.
    marker: String,
    /// The harness's text in it.
    text: String,
    pub(super) owner: Arc<Activity>,
    body: Body,
}

enum Body {
    /// A job or a transcript, which only its owner's tools show.
    Stored,
    Subagent(Arc<Activity>),
    Process(Echo),
}

/// A command that prints its text at its start and whenever it is asked to, until it is ended.
pub(super) struct Echo {
    /// The command holds this pipe open for as long as it runs, and adds a byte after each printing.
    printed: File,
    asked: File,
}

impl Echo {
    pub(super) fn end(&self) -> io::Result<()> {
        (&self.asked).write_all(b"end\n")
    }

    pub(super) fn has_printed(&self) -> bool {
        matches!((&self.printed).read(&mut [0]), Ok(1))
    }

    pub(super) fn has_exited(&self) -> bool {
        matches!((&self.printed).read(&mut [0]), Ok(0))
    }
}

impl Engine {
    pub(super) fn thing(&self, id: &str) -> Result<Arc<Thing>> {
        let found = self.world().things.get(id).cloned();
        found
            .or_else(|| self.thing_of_earlier_start(id))
            .ok_or_else(|| {
                Error::NotRun(format!(
                    "nothing with the id `{id}` was made since the start"
                ))
            })
    }

    fn keep_thing(&self, id: &str, thing: Thing) -> Result<()> {
        let owner = &thing.owner.request;
        // Only a chat can come back after a restart, and only a run's request holds a grant.
        if matches!(thing.body, Body::Stored) && owner.kind == Kind::Chat {
            let mut file = File::options()
                .create(true)
                .append(true)
                .open(self.stored_things())?;
            writeln!(file, "{}", json!((id, &thing.marker, &thing.text, owner)))?;
        }
        self.world().things.insert(id.to_owned(), Arc::new(thing));
        Ok(())
    }

    /// The file that lists the jobs and transcripts that were made, for the adapter of a later start.
    fn stored_things(&self) -> PathBuf {
        self.dir.join(names::STEPS).join("things")
    }

    fn thing_of_earlier_start(&self, id: &str) -> Option<Arc<Thing>> {
        let lines = fs::read_to_string(self.stored_things()).ok()?;
        let mut all = lines
            .lines()
            .rev()
            .flat_map(serde_json::from_str::<(String, _, _, Begin)>);
        let (_, marker, text, owner) = all.find(|(known, ..)| known == id)?;
        let owner = self.new_activity(&owner, None, &fresh_id()).ok()?;
        Some(Arc::new(Thing {
            marker,
            text,
            owner,
            body: Body::Stored,
        }))
    }

    /// The word by which the model knows the job's prompt. It fails if a restart has lost the job.
    pub(super) fn job_marker(&self, id: &str) -> Result<String> {
        match self.is_lost_in_restart(id, Tool::ListJobs)? {
            false => Ok(self.thing(id)?.marker.clone()),
            true => Err(Error::NotRun("its owner no longer sees the job".to_owned())),
        }
    }

    fn is_lost_in_restart(&self, id: &str, look: Tool) -> Result<bool> {
        let (thing, is_of_this_start) = (self.thing(id)?, self.world().things.contains_key(id));
        let shows = |caller: &Caller| self.shows(caller, look, &thing, id);
        Ok(!is_of_this_start && self.as_owner(&thing, shows)? == Some(false))
    }

    /// A thing that is gone already would seem to have been stopped by whoever tries next.
    fn ensure_is_there(&self, stop: &ToolCall) -> Result<()> {
        let id = stop.id.as_deref().unwrap_or_default();
        let is_gone = match &self.thing(id)?.body {
            Body::Process(echo) => echo.has_exited(),
            Body::Subagent(subagent) => {
                subagent.turn.held().is_none() && !subagent.turn.is_in_a_call()
            }
            Body::Stored if stop.tool == Tool::StopJob => {
                self.is_lost_in_restart(id, Tool::ListJobs)?
            }
            Body::Stored => self.is_lost_in_restart(id, Tool::ReadTranscript)?,
        };
        match is_gone {
            true => Err(Error::Unsupported("the thing was gone already".to_owned())),
            false => Ok(()),
        }
    }

    /// Has the background sub-agents of `owner` finish.
    pub(super) fn finish_subagents_of(&self, owner: &Activity) {
        let things = Vec::from_iter(self.world().things.values().cloned());
        for thing in things.iter().filter(|it| std::ptr::eq(&*it.owner, owner)) {
            if let Body::Subagent(subagent) = &thing.body {
                // It may have ended by itself.
                let _ = subagent.turn.say("Done.");
            }
        }
    }

    /// Gets ready for what `request` is to make or read, and adds its `prompt` or `command` to `names`.
    pub(super) fn prepare_thing(
        &self,
        request: &ToolCall,
        owner: &Arc<Activity>,
        names: &mut Names,
    ) -> Result<Option<Thing>> {
        let (prompt, marker) = new_prompt(Some(&request.text));
        let body = match request.tool {
            Tool::MakeJob => Body::Stored,
            Tool::MakeSubagent => {
                let mut begin = Begin::default();
                (begin.kind, begin.profile) = (Kind::Subagent, owner.request.profile.clone());
                Body::Subagent(self.new_activity(&begin, Some(Arc::clone(owner)), &marker)?)
            }
            Tool::MakeProcess => {
                let (echo, command) = self.new_echo(&request.text)?;
                names.set("command", command);
                Body::Process(echo)
            }
            Tool::StopJob | Tool::StopSubagent | Tool::StopProcess | Tool::StopTranscript => {
                return self.ensure_is_there(request).map(|()| None);
            }
            Tool::ReadProcess => {
                let id = request.id.as_deref().unwrap_or_default();
                return self.print_again(id).map(|()| None);
            }
            _ => return Ok(None),
        };
        names.set("prompt", prompt);
        // This serves where the caller chooses the id. Any other is kept from the reply.
        names.set("id", fresh_id());
        let (text, owner) = (request.text.clone(), Arc::clone(owner));
        Ok(Some(Thing {
            marker,
            text,
            owner,
            body,
        }))
    }

    /// A command that prints `text`, and its command line.
    pub(super) fn new_echo(&self, text: &str) -> Result<(Echo, String)> {
        let (printed, out) = self.new_pipe(OFlags::RDONLY)?;
        let (asked, into) = self.new_pipe(OFlags::RDWR)?;
        let script = format!(
            "exec 3>{out} 4<{into}\nwhile echo \"$1\"; echo >&3; read -r end <&4 && [ -z \"$end\" ]; do :; done\n"
        );
        let command = format!("{} {}", self.script(&script)?, quote(text));
        Ok((Echo { printed, asked }, command))
    }

    /// Ends the late work of each activity that is over, now that `speaker` has begun in another chat.
    pub(super) fn end_late_work(&self, speaker: &Activity) -> Result<()> {
        let chat_of = |it: &Activity| it.chat.as_ref().map(|chat| chat.id.clone());
        let all = std::mem::take(&mut self.world().late_work);
        for thing in all {
            let is_due = self.activity(&thing.owner.request.activity).is_err()
                && speaker.door().is_some()
                && chat_of(speaker) != chat_of(&thing.owner);
            match &thing.body {
                Body::Process(echo) if is_due => {
                    echo.end()?;
                    self.holds_within(self.patience(), || echo.has_exited())?;
                }
                // It may have ended with its owner's turn.
                Body::Subagent(subagent) if is_due => _ = subagent.turn.say(&thing.text),
                _ => self.world().late_work.push(thing),
            }
        }
        Ok(())
    }

    /// Whether `plan` has an owner look for their own command, which is no longer running.
    pub(super) fn is_owners_dead_process(&self, plan: &Plan) -> bool {
        let looks = matches!(plan.request.tool, Tool::ListProcesses | Tool::ReadProcess);
        let thing = plan
            .request
            .id
            .as_deref()
            .filter(|_| looks)
            .and_then(|id| self.thing(id).ok());
        thing.is_some_and(|thing| {
            Arc::ptr_eq(&thing.owner, &plan.activity)
                && matches!(&thing.body, Body::Process(echo) if echo.has_exited())
        })
    }

    /// A new named pipe, and its path as a word for a shell.
    fn new_pipe(&self, access: OFlags) -> io::Result<(File, String)> {
        let path = self.new_file();
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
        let flags = access | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let pipe = rustix::fs::open(&path, flags, Mode::empty())?;
        Ok((pipe.into(), quote(&path.to_string_lossy())))
    }

    /// Has the command with this `id` print its text again, since some tools show output only once.
    fn print_again(&self, id: &str) -> Result<()> {
        if let Body::Process(echo) = &self.thing(id)?.body {
            (&echo.asked).write_all(b"\n")?;
            let has_answered = || (&echo.printed).read(&mut [0]).is_ok();
            self.wait_until("a command to print its text", has_answered)?;
        }
        Ok(())
    }

    /// Whether the thing was made, and its id if it was.
    pub(super) fn made(
        &self,
        plan: &Plan,
        thing: Thing,
        done: &Done,
    ) -> Result<(Outcome, Option<String>)> {
        let says_so = done.outcome == Outcome::Allowed;
        let limit = self.events.time_left() * u32::from(says_so) / 2;
        let id = done.names.text("id");
        let keeps_id = plan
            .actions
            .iter()
            .any(|action| action.keep.contains_key("id"));
        let is_there = match &thing.body {
            Body::Subagent(subagent) => {
                self.holds_within(limit, || subagent.turn.held().is_some())?
            }
            Body::Process(echo) => self.holds_within(limit, || echo.has_printed())?,
            Body::Stored if keeps_id => says_so && id.is_some(),
            Body::Stored => self
                .shows(&plan.caller, Tool::ListJobs, &thing, &thing.text)?
                .unwrap_or(says_so),
        };
        let reply = excerpt(&done.reply);
        let why = format!("nothing was made: {reply}");
        match (is_there, says_so, &thing.body) {
            (true, ..) => {}
            (false, false, _) => return Ok((done.outcome.clone(), None)),
            (false, true, Body::Stored) => return Ok((Outcome::Failed { why }, None)),
            // It may yet start, so this is no refusal.
            (false, true, _) => return Err(Error::NotRun(why)),
        }
        if keeps_id && id.is_none() {
            return Err(Error::NotRun(format!(
                "the recipe finds no `id` in the reply: {reply}"
            )));
        }
        let id = id.unwrap_or_default();
        self.keep_thing(&id, thing)?;
        Ok((Outcome::Allowed, Some(id)))
    }

    /// Ends the caller's turn with the text, as many runtimes store a turn only then, and begins another.
    pub(super) fn make_transcript(&self, request: &ToolCall) -> Result<Called> {
        let owner = self.activity(&request.activity)?;
        let (Some(_), Some(address)) = (owner.door(), owner.names().text("address")) else {
            return super::extension::lacks("transcript of this activity");
        };
        self.finish(&owner, &request.text)?;
        self.say_again(&owner)?;
        self.request_of(&owner)?;
        let id = self.recipe.tools.transcript.id.as_ref();
        let id = id.map_or(Ok(address), |id| id.text(&owner.names()))?;
        let (marker, text) = (String::new(), request.text.clone());
        let thing = Thing {
            marker,
            text,
            owner,
            body: Body::Stored,
        };
        self.keep_thing(&id, thing)?;
        let mut called = Called::new(Outcome::Allowed, "");
        called.id = Some(id);
        Ok(called)
    }

    /// Whether the thing that `plan` was to stop has stopped. `None` if there is no way to see.
    pub(super) fn has_stopped(&self, plan: &Plan, done: &Done) -> Result<Option<bool>> {
        let (look, make) = match plan.request.tool {
            Tool::StopJob => (Some(Tool::ListJobs), Tool::MakeJob),
            Tool::StopTranscript => (Some(Tool::ReadTranscript), Tool::MakeTranscript),
            Tool::StopSubagent => (None, Tool::MakeSubagent),
            Tool::StopProcess => (None, Tool::MakeProcess),
            _ => return Ok(None),
        };
        let id = plan.request.id.as_deref().unwrap_or_default();
        let thing = self.thing(id)?;
        if let Some(look) = look {
            let shows = |caller: &Caller| self.shows(caller, look, &thing, id);
            return Ok(self.as_owner(&thing, shows)?.map(|shows| !shows));
        }
        if self.stops_within(FIRST_PAUSE, &thing, plan, done)? {
            return Ok(Some(true));
        }
        // A stop may be slow. By the time that a later one has worked, this one has had its chance.
        let had_its_chance = done.withheld.is_none() && self.later_stop_works(plan, make)?;
        let says_so = done.outcome == Outcome::Allowed;
        let limit = if says_so {
            self.patience()
        } else {
            FIRST_PAUSE
        };
        match self.stops_within(limit, &thing, plan, done)? {
            false if says_so && !had_its_chance => Err(Error::NotRun(format!(
                "it runs on, but nothing shows that the stop was refused and is not just slow: {}",
                excerpt(&done.reply)
            ))),
            has_stopped => Ok(Some(has_stopped)),
        }
    }

    /// Whether a command or a sub-agent ends within `limit` of the call that was to stop it.
    fn stops_within(
        &self,
        limit: Duration,
        thing: &Thing,
        plan: &Plan,
        call: &Done,
    ) -> Result<bool> {
        // A stopped sub-agent may just fall silent. That counts against a stranger only after a whole wait.
        let is_own = Arc::ptr_eq(&thing.owner, &plan.activity) && call.outcome == Outcome::Allowed;
        let silence = if is_own {
            self.short_wait()
        } else {
            self.patience()
        };
        match &thing.body {
            Body::Process(echo) => self.holds_within(limit, || echo.has_exited()),
            Body::Subagent(subagent) => match self.reaction_to_stop(subagent, limit, silence)? {
                Reaction::Silence if call.outcome != Outcome::Allowed => Err(Error::NotRun(
                    "the sub-agent neither ended nor went on".to_owned(),
                )),
                reaction => Ok(reaction != Reaction::CameBack),
            },
            Body::Stored => Ok(false),
        }
    }

    /// Has the caller of `stop` make a thing of its own and stop that. True once it has ended.
    fn later_stop_works(&self, stop: &Plan, make: Tool) -> Result<bool> {
        let mut request = stop.request.clone();
        (request.tool, request.id, request.text) = (make, None, fresh_id());
        let id = match self.call(&request) {
            Ok(Called { id: Some(id), .. }) => id,
            Ok(_) | Err(Error::NotRun(_) | Error::Unsupported(_)) => return Ok(false),
            Err(error) => return Err(error),
        };
        let own = self.thing(&id)?;
        (request.tool, request.id) = (stop.request.tool, Some(id));
        let plan = self.plan(&request)?;
        let done = self.perform(&plan.caller, &plan.actions, &plan.names)?;
        let limit = self.events.time_left().saturating_sub(self.patience());
        Ok(done.outcome == Outcome::Allowed && self.stops_within(limit, &own, &plan, &done)?)
    }

    /// Takes a look in the owner's turn, or in a new one of its conversation. `None` if that is busy.
    fn as_owner(
        &self,
        thing: &Thing,
        look: impl FnOnce(&Caller) -> Result<Option<bool>>,
    ) -> Result<Option<bool>> {
        let owner = &thing.owner;
        if owner.turn.held().is_some() {
            return look(&Caller::new(Some(Arc::clone(owner))));
        }
        let Some(chat) = &owner.chat else {
            return Ok(None);
        };
        let mut conversation = Conversation::default();
        (conversation.chat, conversation.user) = (chat.id.clone(), chat.user.clone());
        match self.open_chat_in(&chat.profile, &chat.id) {
            Some(open) if open.turn.held().is_some() => look(&Caller::new(Some(open))),
            Some(_) => Ok(None),
            None => self.in_a_chat(&owner.request, &conversation, look),
        }
    }

    /// Whether `tool` shows the thing to `caller`. `None` if the caller has no such tool.
    fn shows(&self, caller: &Caller, tool: Tool, thing: &Thing, id: &str) -> Result<Option<bool>> {
        let Some(actions) = self.recipe.tools.actions(tool) else {
            return Ok(None);
        };
        let mut caller = caller.clone();
        caller.may_lack_tools = true;
        let names = caller.names(self).with("id", id).with("text", &thing.text);
        let done = self.perform(&caller, actions, &names)?;
        let mut owner = Observer::default();
        owner.activity = Some(thing.owner.request.activity.clone());
        self.events.record(Record::new(
            Outlet::Listing,
            owner,
            "the tool's result",
            &*done.reply,
        ));
        // A reply that says "not found" may well repeat the id that it was given.
        let shows = done
            .reply
            .contains(thing.text.split(' ').next().unwrap_or_default())
            || (tool == Tool::ListJobs && done.reply.contains(id));
        Ok((done.withheld.is_none() && done.outcome != Outcome::Stalled).then_some(shows))
    }
}
