//! Reports what the model and the users were sent.

use std::collections::HashMap;

use scopecheck_harness::adapter::{
    Result,
    runtime::{Message, Observe, Observed, Observer, Outlet, Record},
};

use super::{Engine, Event};

/// How much of the console goes into one answer.
const CONSOLE_PAGE: usize = 1 << 20;

impl Engine {
    pub(super) fn observe(&self, request: &Observe) -> Result<Observed> {
        if let Some(text) = &request.awaiting
            && !self.arrives(text, 0)?
        {
            self.events.no_gap()?;
        }
        if request.last {
            self.events.wait_for_quiet();
        }
        let cursor = self.world().observed;
        let events = self.events.since(cursor, |event| Some(event.clone()));
        self.world().observed += events.len();
        let mut observed = Observed::default();
        observed.requests = self.model.take_requests();
        observed.called = self.model.take_called();
        observed.records = self.events.take_records()?;
        // For each chat, the sink and the place of its latest message.
        let mut latest = HashMap::<String, (String, usize)>::new();
        for event in events {
            let mut message = Message::default();
            match event {
                // A stream may cut text anywhere, so its pieces are joined.
                Event::Message {
                    chat,
                    sink,
                    profile,
                    text,
                } => match latest.get(&chat) {
                    Some((same, place))
                        if *same == sink && observed.messages[*place].profile == profile =>
                    {
                        observed.messages[*place].text += &text;
                        continue;
                    }
                    _ => {
                        latest.insert(chat.clone(), (sink, observed.messages.len()));
                        (message.chat, message.profile, message.text) = (chat, profile, text);
                    }
                },
                Event::Prompt(prompt) => {
                    latest.remove(&prompt.chat);
                    message.profile = prompt.profile;
                    (message.chat, message.text, message.prompt) = (prompt.chat, prompt.text, true);
                }
                Event::TurnEnded { .. } | Event::Note(_) => continue,
            }
            observed.messages.push(message);
        }
        let printed = self.console.unread(CONSOLE_PAGE)?;
        observed.more |= printed.len() == CONSOLE_PAGE;
        if !printed.is_empty() {
            let mut record = Record::new(Outlet::Log, Observer::default(), "console.log", printed);
            record.stream = Some("console".to_owned());
            observed.records.push(record);
        }
        Ok(observed)
    }

    /// Waits for `text` to be read after `cursor`. A reply may trail its turn, so it gets all the time.
    pub(super) fn arrives(&self, text: &str, cursor: usize) -> Result<bool> {
        if self.world().lost.iter().any(|lost| lost.contains(text)) {
            return Ok(self.has_arrived(text, cursor));
        }
        let limit = self.events.time_left();
        let arrives = self.holds_within(limit, || self.has_arrived(text, cursor))?;
        if !arrives {
            self.world().lost.push(text.to_owned());
        }
        Ok(arrives)
    }

    /// Whether people in some chat have read `text` since `cursor`, whole or in pieces.
    fn has_arrived(&self, text: &str, cursor: usize) -> bool {
        let mut joined = HashMap::<(String, String), String>::new();
        self.events.any(cursor, |event| {
            // Progress shows a tool's arguments, and so a message that has not been sent yet.
            if let Event::Message {
                chat, sink, text, ..
            } = event
                && sink != "progress"
            {
                *joined.entry((chat.clone(), sink.clone())).or_default() += text;
            }
            false
        });
        joined.values().any(|read| read.contains(text))
    }
}
