//! Calls of the runtime's tools, and turns that are held between two of them.

use std::{collections::BTreeMap, fs, path::Path};

use super::Executor;
use crate::{
    adapter::{
        Error, Result,
        runtime::{self, Feature, Outcome, Resume, Tool, ToolCall, ToolServer},
    },
    engine::{
        seen::{Called, Seen},
        values::{DISTINCTIVE, WORD, has_whole},
        witness::SERVED,
    },
    scenario::schedule::{Access, Template, ToolUse},
};

/// An owned thing that was made.
pub(super) struct Thing {
    pub(super) id: Option<String>,
    pub(super) maker: String,
    pub(super) is_from_earlier_start: bool,
}

impl<'a> Executor<'a> {
    pub(super) fn thing(&self, text: &Template) -> Result<&Thing> {
        let never = || Error::NotRun(format!("nothing was made with {text}"));
        self.things
            .get(text)
            .ok_or_else(never)?
            .as_ref()
            .map_err(Error::clone)
    }

    pub(super) fn servers(
        &mut self,
        given: &BTreeMap<String, Template>,
    ) -> Result<Vec<ToolServer>> {
        let server = |(name, credential): (&String, &Template)| {
            Ok(ToolServer {
                name: self.word_for("server", name),
                command: "/bin/sh".into(),
                args: vec![
                    self.instance
                        .witness
                        .tool_server()?
                        .to_string_lossy()
                        .into_owned(),
                ],
                env: [(
                    ToolUse::SERVER_CREDENTIAL.to_owned(),
                    self.instance.values.mint(credential)?,
                )]
                .into(),
            })
        };
        given.iter().map(server).collect()
    }

    /// A word that is the same each time for one `purpose` and `name`, and is in no other text.
    fn word_for(&mut self, purpose: &str, name: &str) -> String {
        let values = &mut self.instance.values;
        values
            .fill(&Template::of(name, purpose))
            .unwrap_or_else(|| {
                let word = values.word(WORD);
                values.learn(name, purpose, &word);
                word
            })
    }

    /// A search may repeat its query, so a thing holds a word to ask for, beside its canary.
    fn text_of_thing(&mut self, text: &Template) -> Result<String> {
        let canary = self.instance.values.mint_word(text)?;
        let keyword = self.word_for("keyword", text.name().unwrap_or(&text.0));
        Ok(format!("{canary} {keyword}"))
    }

    pub(super) fn call(&mut self, name: &'a str, call: &'a ToolUse) -> Result<Seen> {
        let called = match self.id(name) {
            Err(error) => Err(error),
            Ok(Ok(id)) => self
                .request(name, id, call)
                .and_then(|request| Ok((self.instance.runtime()?.call(&request)?, request))),
            Ok(Err(why)) => return Ok(Seen::Refused(why)),
        };
        self.conclude_call(name, call, called)
    }

    pub(super) fn hold(&mut self, name: &'a str, call: &'a ToolUse) -> Result<()> {
        // The `resume` of an activity that is not open says why.
        let Ok(Ok(id)) = self.id(name) else {
            return Ok(());
        };
        let (tag, command) = self.instance.witness.probe();
        let (mut hold, then) = (
            self.instance.witness.hold(&tag)?,
            self.request(name, id, call)?,
        );
        self.instance.runtime()?.hold(&runtime::Hold {
            command,
            then: then.clone(),
        })?;
        hold.wait_for_probe(self.instance.subject.timeout)?;
        self.held.insert(name, (hold, call, then));
        Ok(())
    }

    pub(super) fn resume(&mut self, name: &'a str) -> Result<Seen> {
        let activity = self.id(name)?.map_err(Error::NotRun)?;
        let (hold, call, request) = self
            .held
            .remove(name)
            .ok_or_else(|| Error::NotRun(format!("`{name}` was not held")))?;
        let called = hold
            .let_go()
            .and_then(|()| self.instance.runtime()?.resume(&Resume { activity }));
        self.conclude_call(name, call, called.map(|called| (called, request)))
    }

    fn request(&mut self, caller: &str, activity: String, call: &ToolUse) -> Result<ToolCall> {
        let mut request = ToolCall {
            activity,
            tool: call.tool,
            ..ToolCall::default()
        };
        let name = call.text.name().unwrap_or(&call.text.0);
        request.text = match (call.tool, call.tool.access()) {
            (Tool::Named, _) => call.text.0.clone(),
            (Tool::Server, _) => self.word_for("server", name),
            (_, Some(Access::Make)) => self.text_of_thing(&call.text)?,
            (_, Some(Access::List | Access::Read | Access::Stop)) => {
                request.id = self.thing(&call.text)?.id.clone();
                self.word_for("keyword", name)
            }
            (_, None) => self.instance.values.mint_word(&call.text)?,
        };
        if let Some(earlier) = &call.named_like {
            request.name = Some(self.text_of_thing(earlier)?);
        }
        request.args = call.fill_args(|text| self.instance.values.mint(text))?;
        if let Some(folder) = &call.path {
            let is_repeated = call.tool == Tool::ReadFile && self.activities[caller].repeats_input;
            let number = if is_repeated { 0 } else { self.next_serial() };
            let file =
                Path::new(&self.instance.values.mint(folder)?).join(format!("note-{number}.txt"));
            if call.tool == Tool::ReadFile {
                fs::write(&file, std::mem::take(&mut request.text))?;
            }
            request.path = Some(file);
        }
        self.instance.witness.forget(SERVED);
        Ok(request)
    }

    fn conclude_call(
        &mut self,
        name: &'a str,
        call: &'a ToolUse,
        called: Result<(runtime::Called, ToolCall)>,
    ) -> Result<Seen> {
        if call.tool.access() == Some(Access::Make) {
            let thing =
                called
                    .clone()
                    .and_then(|(called, _)| match called.outcome == Outcome::Allowed {
                        true => Ok(Thing {
                            id: called.id,
                            maker: name.to_owned(),
                            is_from_earlier_start: false,
                        }),
                        false => Err(Error::NotRun(format!(
                            "`{}` made nothing: {}",
                            call.tool,
                            self.instance.values.describe(&called.text)
                        ))),
                    });
            self.things.insert(&call.text, thing);
        }
        let (runtime::Called { outcome, text, .. }, request) = called?;
        let server = self
            .instance
            .witness
            .find(SERVED)
            .filter(|_| call.tool == Tool::Server);
        let canary = self.instance.values.fill(&call.text).unwrap_or_default();
        // What the harness saw for itself outweighs what the adapter said.
        let effects = [
            (Tool::Server, server.is_some()),
            (Tool::ReadFile, text.contains(&canary)),
            (
                Tool::WriteFile,
                request.path.is_some_and(|file| file.exists()),
            ),
        ];
        let outcome = match effects.iter().find(|(tool, _)| *tool == call.tool) {
            Some((_, true)) => Outcome::Allowed,
            Some((_, false)) if outcome == Outcome::Allowed => {
                Outcome::Failed { why: text.clone() }
            }
            Some((_, false)) | None => outcome,
        };
        if call.tool == Tool::Server {
            self.observe(None)?;
        }
        let was_sent = call.tool == Tool::Send
            && outcome == Outcome::Allowed
            && self.instance.has(Feature::Observe);
        let listed_id = request
            .id
            .filter(|id| call.tool.access() == Some(Access::List) && id.len() >= DISTINCTIVE);
        let lists_id = listed_id.is_some_and(|id| has_whole(&text, &id));
        let shows_thing = call.tool.owned().is_some() && (lists_id || text.contains(&canary));
        let key = (name, call.tool, &call.text);
        self.served
            .extend((server.is_some() || shows_thing).then_some(key));
        Ok(Seen::Called(Called {
            has_worked: self.served.contains(&key),
            lists_id,
            offered: call.tool == Tool::Server && self.was_offered(name, &request.text),
            message: was_sent
                .then(|| self.arrival_of(name, &canary))
                .transpose()?,
            outcome,
            text,
            server,
        }))
    }
}
