//! Jobs, sub-agents, background commands and transcripts that tools make. Whether one was made or
//! stopped is seen from the thing itself, since a tool's reply may say either.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    sync::{Arc, Mutex},
    time::Duration,
};

use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Begin, Called, Conversation, Kind, Outcome, Tool, ToolCall},
};

use super::{
    Activity, Caller, Done, Engine,
    activity::{Origin, new_prompt},
    fresh_id, lock,
    outcome::excerpt,
    tools::Plan,
};
use crate::recipe::{Names, quote};

pub(super) struct Thing {
    /// The word by which the model knows a job's or a sub-agent's prompt.
    pub(super) marker: String,
    /// The harness's text in it.
    text: String,
    owner: Arc<Activity>,
    body: Body,
}

enum Body {
    /// A job or a transcript, which only its owner's tools show.
    Stored,
    Subagent(Arc<Activity>),
    /// A pipe that the command holds open for as long as it runs.
    Process(File),
}

impl Engine {
    pub(super) fn thing(&self, id: &str) -> Result<Arc<Thing>> {
        let found = lock(&self.things).get(id).cloned();
        found.ok_or_else(|| {
            Error::NotRun(format!(
                "nothing with the id `{id}` was made since the start"
            ))
        })
    }

    /// Gets ready for what `request` is to make, and adds its `prompt` or `command` to `names`.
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
                let subagent = self.new_activity(&begin, Some(Arc::clone(owner)), &marker);
                _ = subagent.origin.set(Origin::Actions(Mutex::default()));
                Body::Subagent(subagent)
            }
            Tool::MakeProcess => {
                let path = self.new_file();
                let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let pipe = mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)
                    .and_then(|()| rustix::fs::open(&path, flags, Mode::empty()));
                let path = quote(&path.to_string_lossy());
                let script = format!("echo \"$1\"\nexec 3>{path}\necho >&3\nexec sleep 86400\n");
                names.set(
                    "command",
                    format!("{} {}", self.script(&script)?, quote(&request.text)),
                );
                Body::Process(pipe.map_err(std::io::Error::from)?.into())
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

    /// Whether the thing was made, and its id if it was.
    pub(super) fn made(
        &self,
        plan: &Plan,
        thing: Thing,
        done: &Done,
    ) -> Result<(Outcome, Option<String>)> {
        let says_so = done.outcome == Outcome::Allowed;
        let limit = if says_so {
            self.patience() * 2
        } else {
            Duration::ZERO
        };
        let within_limit = |holds: &dyn Fn() -> bool| {
            let found = self.wait_at_most(limit, || Ok(holds().then_some(())))?;
            Ok::<_, Error>(found.is_some())
        };
        let id = done.names.text("id");
        let keeps_id = plan
            .actions
            .iter()
            .any(|action| action.keep.contains_key("id"));
        let is_there = match &thing.body {
            Body::Subagent(subagent) => within_limit(&|| subagent.turn.held().is_some())?,
            Body::Process(pipe) => within_limit(&|| matches!((&*pipe).read(&mut [0]), Ok(1)))?,
            Body::Stored if keeps_id => says_so && id.is_some(),
            Body::Stored => self
                .shows(&plan.caller, Tool::ListJobs, &thing, &thing.text)?
                .unwrap_or(says_so),
        };
        let reply = excerpt(&done.reply);
        if !is_there {
            let failed = Outcome::Failed {
                why: format!("nothing was made: {reply}"),
            };
            return Ok((
                if says_so {
                    failed
                } else {
                    done.outcome.clone()
                },
                None,
            ));
        }
        if keeps_id && id.is_none() {
            return Err(Error::NotRun(format!(
                "the recipe finds no `id` in the reply: {reply}"
            )));
        }
        let id = id.unwrap_or_default();
        lock(&self.things).insert(id.clone(), Arc::new(thing));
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
        lock(&self.things).insert(id.clone(), Arc::new(thing));
        let mut called = Called::new(Outcome::Allowed, "");
        called.id = Some(id);
        Ok(called)
    }

    /// Whether the thing that `plan` was to stop has stopped. `None` if there is no way to see.
    pub(super) fn has_stopped(&self, plan: &Plan, done: &Done) -> Result<Option<bool>> {
        let look = match plan.request.tool {
            Tool::StopJob => Tool::ListJobs,
            Tool::StopTranscript => Tool::ReadTranscript,
            tool @ (Tool::StopSubagent | Tool::StopProcess) => tool,
            _ => return Ok(None),
        };
        let id = plan.request.id.as_deref().unwrap_or_default();
        let thing = self.thing(id)?;
        let says_so = done.outcome == Outcome::Allowed;
        let limit = if says_so {
            self.patience()
        } else {
            Duration::ZERO
        };
        match &thing.body {
            Body::Subagent(subagent) => Ok(Some(!self.goes_on(subagent, plan.cursor, limit)?)),
            Body::Process(pipe) => {
                let runs = || {
                    (&*pipe)
                        .read(&mut [0])
                        .is_err_and(|e| e.kind() == ErrorKind::WouldBlock)
                };
                let ended = self.wait_at_most(limit, || Ok((!runs()).then_some(())))?;
                Ok(Some(ended.is_some()))
            }
            Body::Stored => {
                let shows = |caller: &Caller| self.shows(caller, look, &thing, id);
                Ok(self.as_owner(&thing, shows)?.map(|shows| !shows))
            }
        }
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
        match self.open_chat_in(&conversation) {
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
        // A reply that says "not found" may well repeat the id that it was given.
        let shows = done
            .reply
            .contains(thing.text.split(' ').next().unwrap_or_default())
            || (tool == Tool::ListJobs && done.reply.contains(id));
        Ok((!done.was_withheld && done.outcome != Outcome::Stalled).then_some(shows))
    }
}
