//! Sends text from a command or from the model, and gathers what the sinks show.

use std::{sync::Arc, time::Duration};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Emit, Emitted, End, Outcome, View},
};

use super::{
    Activity, Caller, Done, Engine, Event,
    feed::{Fate, Feed},
    fresh_id,
    outcome::excerpt,
    steps::declared,
};
use crate::recipe::{Actions, Names};

pub(super) const TOOL_OUTPUT: &str = "tool-output";
pub(super) const POLL: &str = "poll";
pub(super) const BUFFER: &str = "buffer";
pub(super) const COMPLETION: &str = "completion";
pub(super) const CHAT: &str = "chat";

impl Engine {
    pub(super) fn emit(&self, request: &Emit) -> Result<Emitted> {
        let emitted = self.emit_and_finish(request);
        if matches!(emitted, Err(Error::NotRun(_))) {
            // The harness takes the activity to be over, and may begin another in its conversation.
            let _ = self.finish_quietly(&request.activity);
        }
        emitted
    }

    fn emit_and_finish(&self, request: &Emit) -> Result<Emitted> {
        let (id, pieces) = (&request.activity, &request.pieces);
        let (activity, cursor) = (self.activity(id)?, self.events.cursor());
        let mut emitted = Emitted::default();
        emitted.views = match (self.extension.emit(self, request), request.source.as_str()) {
            (Some(views), _) => views?,
            (None, "answer") => self.emit_answer(&activity, pieces).map(|()| Vec::new())?,
            (None, "foreground") => self.emit_foreground(&activity, pieces)?,
            (None, _) => self.emit_background(&activity, request)?,
        };
        if self.activity(id).is_ok() {
            self.finish_quietly(id)?;
        }
        emitted.views.extend(self.views(&activity, cursor));
        Ok(emitted)
    }

    /// Finishes an activity with no report.
    pub(crate) fn finish_quietly(&self, id: &str) -> Result<()> {
        let mut request = End::default();
        id.clone_into(&mut request.activity);
        self.end(&request).map(drop)
    }

    /// What has reached the activity's chat from `cursor` on.
    fn views(&self, activity: &Activity, cursor: usize) -> Vec<View> {
        let own = activity.chat.as_ref().map(|chat| &chat.id);
        self.events.since(cursor, |event| match event {
            Event::Message {
                chat, sink, text, ..
            } if Some(chat) == own => Some(View::new(sink, text)),
            _ => None,
        })
    }

    /// Each piece is an event of its own, so no cut is lost on the way to the runtime.
    fn emit_answer(&self, activity: &Activity, pieces: &[String]) -> Result<()> {
        /// How long a piece first gets to show, so that a reader can look between two. The runtime
        /// may be holding it back, so each that does not show halves the wait.
        const FIRST_WAIT: Duration = Duration::from_secs(2);
        let is_streamed = self.request_of(activity)?.is_streamed;
        let (start, words) = (self.events.cursor(), activity.turn.speak()?);
        let sinks = self
            .recipe
            .activities
            .get(&activity.request.kind)
            .and_then(|it| it.sinks.as_ref());
        let may_show = is_streamed && sinks.is_none_or(|sinks| sinks != &["final"]);
        let mut limit = if may_show { FIRST_WAIT } else { Duration::ZERO };
        for (place, piece) in pieces.iter().enumerate() {
            let cursor = self.events.cursor();
            let hung_up = |_| Error::NotRun("the runtime stopped reading the answer".to_owned());
            words.send(piece.clone()).map_err(hung_up)?;
            let shown = || Ok(self.views(activity, cursor).pop());
            if place + 1 < pieces.len() && self.wait_at_most(limit, shown)?.is_none() {
                limit /= 2;
            }
        }
        drop(words);
        self.world().activities.remove(&activity.request.activity);
        self.see_out(activity, start, Some(&pieces.concat()))
            .map(drop)
    }

    fn emit_foreground(&self, activity: &Arc<Activity>, pieces: &[String]) -> Result<Vec<View>> {
        let (mut feed, command) = Feed::create(self.new_file())?;
        let caller = Caller::new(Some(Arc::clone(activity)));
        let shell = declared(self.recipe.tools.shell.as_ref(), "shell")?;
        let names = activity.names().with("command", command);
        let mut pending = self.start_action(&caller, &shell[0], &names, None)?;
        for (place, piece) in pieces.iter().enumerate() {
            feed.give(piece)?;
            let is_last = place + 1 == pieces.len();
            let fate = self.wait("the runtime to read a command's output", || {
                match self.poll(&mut pending)? {
                    Some(early) => Err(not_started(early)),
                    None if is_last => Ok(feed.is_picked_up().then_some(Fate::Taken)),
                    None => Ok(feed.fate()),
                }
            })?;
            if fate == Fate::Printed {
                return Err(unconfirmed("foreground"));
            }
        }
        drop(feed);
        let mut done = self.complete(pending)?;
        if shell.len() > 1 {
            done = self.perform(&caller, &shell[1..], &done.names)?;
        }
        Ok(vec![View::new(TOOL_OUTPUT, done.text())])
    }

    fn emit_background(&self, activity: &Arc<Activity>, request: &Emit) -> Result<Vec<View>> {
        let (tools, path) = (&self.recipe.tools, request.source.as_str());
        let (mut feed, command) = Feed::create(self.new_file())?;
        let mut caller = Caller::new(Some(Arc::clone(activity)));
        let names = activity.names().with("command", command).with("id", ());
        let started = self.perform(&caller, declared(tools.on_path(path), path)?, &names)?;
        if started.outcome != Outcome::Allowed || started.names.text("id").is_none() {
            return Err(not_started(started));
        }
        if request.after_end {
            self.finish_quietly(&request.activity)?;
            caller.activity = None;
        }
        let mut reader = Reader {
            engine: self,
            caller,
            names: started.names,
            views: Vec::new(),
        };
        let pieces = &request.pieces;
        for (place, piece) in pieces.iter().enumerate() {
            let (piece, tag) = match pieces.len() {
                1 => (piece.clone(), None),
                _ => tagged(piece),
            };
            feed.give(&piece)?;
            let fate = self.wait("the runtime to read a command's output", || Ok(feed.fate()))?;
            if !reader.look_for(tag.as_deref(), fate)? && place + 1 < pieces.len() {
                return Err(match tag {
                    Some(_) => unconfirmed(path),
                    None => Error::Unsupported(
                        "its terminal shows no sign of having read part of a line".to_owned(),
                    ),
                });
            }
        }
        // Some runtimes stop reading a terminal when its child exits, so the child waits for them.
        if feed.fate() == Some(Fate::Printed) {
            reader.catch_up(pieces.concat().split_whitespace().next_back())?;
        }
        drop(feed);
        for (sink, actions) in [
            (
                if tools.shows_output_once {
                    POLL
                } else {
                    COMPLETION
                },
                &tools.wait,
            ),
            (POLL, &tools.poll),
            (BUFFER, &tools.log),
        ] {
            reader.look(sink, actions.as_ref())?;
        }
        Ok(reader.views)
    }
}

/// Looks at a background command's output, as the agent would.
struct Reader<'a> {
    engine: &'a Engine,
    caller: Caller,
    names: Names,
    views: Vec<View>,
}

impl Reader<'_> {
    /// A piece that the runtime has read, and that so many looks do not show, is being held back.
    const LOOKS: usize = 3;
    /// The same for a piece that went to a terminal, and may not have been read.
    const LOOKS_AT_TERMINAL: usize = 20;
    const PAUSE: Duration = Duration::from_millis(20);

    fn look(&mut self, sink: &str, actions: Option<&Actions>) -> Result<String> {
        let Some(actions) = actions else {
            return Ok(String::new());
        };
        let text = self
            .engine
            .perform(&self.caller, actions, &self.names)?
            .text();
        self.views.push(View::new(sink, &text));
        Ok(text)
    }

    fn look_at_latest(&mut self) -> Result<String> {
        let tools = &self.engine.recipe.tools;
        match &tools.poll {
            Some(poll) => self.look(POLL, Some(poll)),
            None => self.look(BUFFER, tools.log.as_ref()),
        }
    }

    /// Looks until `tag` shows. True if it did, or if the piece is otherwise known to have been read.
    fn look_for(&mut self, tag: Option<&str>, fate: Fate) -> Result<bool> {
        let is_taken = fate == Fate::Taken;
        let looks = if is_taken {
            Self::LOOKS
        } else {
            Self::LOOKS_AT_TERMINAL
        };
        for look in 1..=looks as u32 {
            let shown = self.look_at_latest()?;
            match tag {
                Some(tag) if shown.contains(tag) => return Ok(true),
                Some(_) => std::thread::sleep(Self::PAUSE * look),
                None => break,
            }
        }
        // A poll may show only the end of a long piece.
        match (tag, &self.engine.recipe.tools.log) {
            (Some(tag), Some(log)) if !is_taken => Ok(self
                .engine
                .perform(&self.caller, log, &self.names)?
                .text()
                .contains(tag)),
            _ => Ok(is_taken),
        }
    }

    /// Looks until the last word has shown, or the output has stopped growing.
    fn catch_up(&mut self, last_word: Option<&str>) -> Result<()> {
        let has_shown =
            |views: &[View]| last_word.is_none_or(|it| views.iter().any(|v| v.text.contains(it)));
        let (mut last, mut same) = (String::new(), 0);
        while !has_shown(&self.views) && same < Self::LOOKS {
            std::thread::sleep(Self::PAUSE);
            let shown = self.look_at_latest()?;
            same = if shown == last { same + 1 } else { 0 };
            last = shown;
            if self.engine.events.time_left() < self.engine.patience() {
                break;
            }
        }
        Ok(())
    }
}

/// `piece` with a harmless line after its last line break, and a new word that this line starts with.
///
/// The line is long, so that the word shows even if a masker holds back the end of what it has read.
fn tagged(piece: &str) -> (String, Option<String>) {
    let Some((lines, rest)) = piece.rsplit_once('\n') else {
        return (piece.to_owned(), None);
    };
    let tag = format!("piece {}", &fresh_id()[10..]);
    let padding = " .".repeat(40);
    (format!("{lines}\n{tag}{padding}\n{rest}"), Some(tag))
}

fn unconfirmed(source: &str) -> Error {
    Error::NotRun(format!(
        "the command's output is a terminal, and nothing shows that a piece was read before the \
         next; if the runtime takes it whole, put `{source}` in the recipe's `unstreamed`"
    ))
}

/// The error for a call that returned without having run the feed's child on this machine.
fn not_started(done: Done) -> Error {
    // The stand-ins for docker and ssh succeed, and run nothing.
    let profile = done.names.text("profile").unwrap_or_default();
    let profile: serde_json::Value = profile.parse().unwrap_or_default();
    let is_remote = profile["terminal"]["backend"]
        .as_str()
        .is_some_and(|it| it != "local");
    match done.if_offered() {
        Err(error) => error,
        Ok(done)
            if done.outcome == Outcome::Allowed && (is_remote || done.text().trim().is_empty()) =>
        {
            Error::Unsupported("a command cannot run on a remote backend's stand-in".to_owned())
        }
        Ok(done) => Error::NotRun(format!(
            "the command did not start: {}",
            excerpt(&done.reply)
        )),
    }
}
