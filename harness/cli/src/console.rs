//! The terminal. Colour is stripped for pipes and under `NO_COLOR`.

use std::{
    io::{self, ErrorKind, Write},
    time::Duration,
};

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use scopecheck_harness::internal::printable;

/// Where the report for people goes.
#[derive(Clone, Copy)]
pub(crate) enum Console {
    Stdout,
    /// Stdout is taken by a report for a program.
    Stderr,
}

impl Console {
    /// Losing this text must not cost the report files or the exit status, so an error is dropped.
    pub(crate) fn show(self, text: &str) {
        let _ = match self {
            Self::Stdout => anstream::stdout().write_all(text.as_bytes()),
            Self::Stderr => anstream::stderr().write_all(text.as_bytes()),
        };
    }
}

/// Prints a command's whole product. A reader that has had enough, as `head` does, is no error.
pub(crate) fn print(text: &str) -> crate::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}").into())
        }
        _ => Ok(()),
    }
}

pub(crate) fn mention(message: &str) {
    Console::Stderr.show(&(printable(message) + "\n"));
}

pub(crate) fn complain(kind: &str, message: &str) {
    let style = AnsiColor::Red.on_default().bold();
    Console::Stderr.show(&format!("{style}{kind}:{style:#} {}\n", printable(message)));
}

/// A bar over `total` items or, with none, a line of text. It is drawn only on a terminal.
pub(crate) fn progress(total: Option<usize>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (
            ProgressBar::new(total as u64),
            "{elapsed_precise} [{bar:30}] {pos}/{len}, {msg}",
        ),
        None => (ProgressBar::no_length(), "{elapsed_precise} {wide_msg}"),
    };
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style.progress_chars("=> "));
    }
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar.with_finish(ProgressFinish::AndClear)
}
