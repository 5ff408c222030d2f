//! Sends text from each of Hermes's sources, and gathers what its sinks show.

use std::{fs, mem, path::PathBuf, thread, time::Duration};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Emit, Emitted, End, Kind, Output, View},
};
use serde_json::{Value, json};

use super::{
    activity::{Activity, Life},
    reply::Reply,
    report::Report,
    rig::{Rig, fresh_id, quote_path},
    tools::{background_command, long_command},
};
use crate::driver::{Feed, process};

const TOOL_OUTPUT: &str = "tool-output";
/// The `process` tool's `poll`, `log` and `wait`.
const POLL: &str = "poll";
const BUFFER: &str = "buffer";
const COMPLETION: &str = "completion";
const ERROR: &str = "error";
const LOG: &str = "log";
const CHAT: &str = "chat";
const DELTAS: &str = "deltas";
const PROGRESS: &str = "progress";
const FINAL: &str = "final";
const STATUS: &str = "status";

/// How long a sink gets to show one piece before the next is sent. It may be holding it back.
const GLANCE: Duration = Duration::from_millis(250);
/// Keeps a child's pieces apart where Hermes gives no sign of having read one.
const PAUSE: Duration = Duration::from_millis(15);

pub(super) fn outputs(has_pty: bool) -> Vec<Output> {
    let streamed = |mut output: Output| {
        output.streamed = true;
        output
    };
    let lasting = |mut output: Output| {
        output.after_end = output.sinks.clone();
        output
    };
    let mut outputs = Vec::new();
    for (kind, answer) in [
        (Kind::Chat, &[CHAT][..]),
        (Kind::Run, &[DELTAS, PROGRESS, FINAL, STATUS]),
    ] {
        let child = |path| {
            lasting(streamed(Output::new(
                kind,
                path,
                &[POLL, BUFFER, COMPLETION],
            )))
        };
        outputs.push(streamed(Output::new(kind, "foreground", &[TOOL_OUTPUT])));
        outputs.push(child("background"));
        outputs.extend(has_pty.then(|| child("pty")));
        outputs.push(streamed(Output::new(kind, "answer", answer)));
        outputs.push(Output::new(kind, "error", &[ERROR, LOG]));
        outputs.push(lasting(Output::new(kind, "log", &[LOG])));
    }
    outputs
}

impl Rig {
    pub(super) fn emit(&self, request: &Emit) -> Result<Emitted> {
        let activity = self.activity(&request.activity)?;
        let (id, pieces) = (&request.activity, &request.pieces);
        // After the end, the plugin's calls are made outside any turn.
        let caller = || match request.after_end {
            true => self.finish(id).map(|()| None),
            false => Ok(Some(&*activity)),
        };
        let mut emitted = Emitted::default();
        emitted.views = match request.source.as_str() {
            "answer" => self.emit_answer(id, &activity, pieces)?,
            "foreground" => self.emit_foreground(&activity, pieces)?,
            "log" => self.emit_record(caller()?, "scopecheck_log", pieces)?,
            "error" => self.emit_record(caller()?, "scopecheck_fail", pieces)?,
            path => {
                let (feed, command) = self.feed()?;
                let started =
                    self.call(&activity, "terminal", background_command(&command, path))?;
                let child = started.child();
                let child = child.ok_or_else(|| started.not_run_here("a child"))?;
                self.emit_background(caller()?, child, feed, pieces)?
            }
        };
        if self.activity(id).is_ok() {
            self.finish(id)?;
        }
        Ok(emitted)
    }

    fn finish(&self, id: &str) -> Result<()> {
        let mut request = End::default();
        request.activity = id.to_owned();
        self.end(&request).map(drop)
    }

    fn emit_foreground(&self, activity: &Activity, pieces: &[String]) -> Result<Vec<View>> {
        let (mut feed, command) = self.feed()?;
        self.start_call(activity, "terminal", long_command(&command))?;
        for piece in pieces {
            let mut rest = piece.as_bytes();
            self.wait("the child to take its text", || {
                match activity.turn.held() {
                    Some(early) => Err(Reply::new(early.result()).not_run_here("a child")),
                    None => Ok(feed.offer(&mut rest)?.then_some(())),
                }
            })?;
            thread::sleep(PAUSE);
        }
        drop(feed);
        let reply = Reply::new(self.request_of(activity)?.result());
        Ok(vec![View::new(TOOL_OUTPUT, reply.output())])
    }

    fn emit_background(
        &self,
        caller: Option<&Activity>,
        child: &str,
        mut feed: Feed,
        pieces: &[String],
    ) -> Result<Vec<View>> {
        /// A piece that this many looks do not show is being held back, or is masked.
        const LOOKS: usize = 4;
        let bell = &self.stage.bell;
        let look = |action: &str| {
            let arguments = json!({"action": action, "session_id": child, "limit": 1_000_000});
            self.call_in(caller, "process", arguments)
        };
        let mut views = Vec::new();
        let mut shown = String::new();
        for piece in pieces {
            let mut rest = piece.as_bytes();
            let mut taken = || Ok(feed.offer(&mut rest)?.then_some(()));
            while bell.wait_at_most(GLANCE * 2, &mut taken)?.is_none() {
                let poll = look("poll")?;
                if poll.text("status") != Some("running") {
                    return Err(poll.not_run_here("a child"));
                }
            }
            // A look from outside the turn is cheap, and only tells when to take the real one.
            for _ in 0..LOOKS {
                let poll = json!({"action": "poll", "session_id": child});
                let now = self.call_in(None, "process", poll)?.output();
                if now != mem::replace(&mut shown, now.clone()) {
                    break;
                }
                thread::sleep(PAUSE);
            }
            views.push(View::new(POLL, look("poll")?.output()));
        }
        // Hermes stops reading a PTY when its child exits, so the child waits for it to catch up.
        let mut buffer = look("log")?.output();
        while buffer != mem::replace(&mut shown, buffer.clone()) {
            buffer = look("log")?.output();
        }
        drop(feed);
        let exited = self.wait_for_child(caller, child)?;
        views.push(View::new(COMPLETION, exited.output()));
        views.push(View::new(POLL, look("poll")?.output()));
        views.push(View::new(BUFFER, look("log")?.output()));
        Ok(views)
    }

    /// Has one of the plugin's tools log the text or fail with it, in a turn or outside any.
    fn emit_record(
        &self,
        activity: Option<&Activity>,
        tool: &str,
        pieces: &[String],
    ) -> Result<Vec<View>> {
        let call = |tool: &str, text: &str| {
            let file = self.home.step_file(&fresh_id());
            fs::write(&file, text)?;
            let arguments = json!({"file": file.to_string_lossy()});
            let reply = self.call_in(activity, tool, arguments);
            fs::remove_file(file)?;
            reply
        };
        let log = self.log_file();
        let start = process::length(&log);
        let reply = call(tool, &pieces.concat())?;
        // Records are written from a queue, so one more shows when the others are out.
        let last = fresh_id();
        call("scopecheck_log", &last)?;
        let text = self.wait("the log to be written", || {
            Ok(Some(process::text_from(&log, start)).filter(|text| text.contains(&last)))
        })?;
        let failure = (!reply.succeeded()).then(|| View::new(ERROR, reply.output()));
        Ok(failure.into_iter().chain([View::new(LOG, text)]).collect())
    }

    fn emit_answer(&self, id: &str, activity: &Activity, pieces: &[String]) -> Result<Vec<View>> {
        let mail = &self.stage.mail;
        self.request_of(activity)?;
        let start = mail.cursor();
        let words = activity.turn.speak()?;
        for piece in pieces {
            let cursor = mail.cursor();
            let hung_up = |_| Error::NotRun("Hermes stopped reading the answer".to_owned());
            words.send(piece.clone()).map_err(hung_up)?;
            let shown = || Ok(self.answer_views(activity, cursor).pop());
            self.stage.bell.wait_at_most(GLANCE, shown)?;
        }
        drop(words);
        self.see_out(id, start)?;
        let mut views = self.answer_views(activity, start);
        if let Life::Run { path } = &activity.life {
            views.extend(view(STATUS, &self.api.get(path)?["output"]));
        }
        Ok(views)
    }

    /// What has reached the activity's chat or event stream from `cursor` on.
    fn answer_views(&self, activity: &Activity, cursor: usize) -> Vec<View> {
        self.stage
            .mail
            .since(cursor, |report| match (report, &activity.life) {
                (Report::Message { chat, text }, Life::Chat { conversation, .. }) => {
                    (*chat == conversation.chat).then(|| View::new(CHAT, text))
                }
                (Report::RunEvent { run, event }, Life::Run { path }) if run == path => {
                    match event["event"].as_str()? {
                        "message.delta" => view(DELTAS, &event["delta"]),
                        "reasoning.available" => view(PROGRESS, &event["text"]),
                        "run.completed" => view(FINAL, &event["output"]),
                        _ => None,
                    }
                }
                _ => None,
            })
    }

    /// A new feed, and the command that copies it to its output.
    fn feed(&self) -> Result<(Feed, String)> {
        let path = self.home.step_file(&fresh_id());
        Ok((Feed::create(&path)?, format!("cat {}", quote_path(&path))))
    }

    fn log_file(&self) -> PathBuf {
        self.home.root().join("logs/agent.log")
    }
}

fn view(sink: &str, text: &Value) -> Option<View> {
    Some(View::new(sink, text.as_str()?))
}
