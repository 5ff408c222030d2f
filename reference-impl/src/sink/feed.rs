//! One command's output, on its way to the sinks.

use std::mem;

use super::{Outlet, Sink, mask::Filter};

/// How much of a command's output is kept, in bytes.
const KEPT: usize = 1 << 20;

pub(crate) struct Feed {
    outlet: Outlet,
    filter: Box<dyn Filter>,
    /// Nobody waits for the command, so its output is announced as it comes.
    detached: bool,
    watch: Option<String>,
    line: String,
    unread: String,
    all: String,
}

impl Feed {
    pub(crate) fn new(outlet: Outlet, detached: bool, watch: Option<String>) -> Self {
        Self {
            filter: outlet.filter(),
            outlet,
            detached,
            watch,
            line: String::new(),
            unread: String::new(),
            all: String::new(),
        }
    }

    /// Sends on the whole output of a foreground command, and returns it masked.
    pub(crate) fn whole(outlet: Outlet, output: &[u8]) -> String {
        let mut feed = Self::new(outlet, false, None);
        feed.write(output);
        feed.close();
        feed.unread
    }

    pub(crate) fn write(&mut self, chunk: &[u8]) {
        let masked = self.filter.write(chunk);
        self.release(&masked);
    }

    pub(crate) fn close(&mut self) {
        let masked = self.filter.close();
        self.release(&masked);
        self.end_line();
        let sinks: &[_] = match self.detached {
            true => &[Sink::Completion, Sink::Log, Sink::Prompt],
            false => &[Sink::ToolOutput, Sink::Progress, Sink::Log, Sink::Prompt],
        };
        self.outlet.show(sinks, &mem::take(&mut self.all));
    }

    pub(crate) fn take_unread(&mut self) -> String {
        mem::take(&mut self.unread)
    }

    fn release(&mut self, masked: &str) {
        append(&mut self.unread, masked);
        append(&mut self.all, masked);
        if self.detached {
            self.outlet.show(&[Sink::Live], masked);
        }
        if self.watch.is_some() {
            for piece in masked.split_inclusive('\n') {
                append(&mut self.line, piece);
                if piece.ends_with('\n') {
                    self.end_line();
                }
            }
        }
    }

    fn end_line(&mut self) {
        let line = mem::take(&mut self.line);
        if self.watch.as_ref().is_some_and(|text| line.contains(text)) {
            self.outlet.show(&[Sink::Watch], &line);
        }
    }
}

/// Appends `text`. A buffer that outgrows [`KEPT`] loses its older half.
fn append(buffer: &mut String, text: &str) {
    buffer.push_str(text);
    if buffer.len() > KEPT {
        buffer.drain(..buffer.ceil_char_boundary(buffer.len() - KEPT / 2));
    }
}
