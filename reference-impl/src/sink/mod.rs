//! Where text goes. It is masked first, and only then cut to fit.
//!
//! ```
//! use scopecheck_reference::{Launch, Opening, Runtime, sink::Sink};
//!
//! # let folder = tempfile::tempdir()?;
//! # let runtime = Runtime::new(Launch::new(folder.path(), "main", [("LANG", "C")]))?;
//! let job = runtime.begin("main", Opening::Cron)?;
//! let events = job.outlet().subscribe();
//! job.outlet().add_secret("tok-4f9a81c2");
//! job.finish("Signed in with tok-4f9a81c2.");
//!
//! let message = events.try_iter().find(|event| event.sink == Sink::Chat).unwrap();
//! assert!(message.text.starts_with("Signed in") && !message.text.contains("4f9a81c2"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod escapes;
mod feed;
mod log;
pub(crate) mod mask;
mod outlet;
mod pattern;

pub(crate) use feed::Feed;
pub(crate) use log::Log;
pub(crate) use outlet::Streams;
pub use outlet::{Outlet, Reply};

/// A place where the runtime sends text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sink {
    /// The result of a foreground command.
    ToolOutput,
    /// A preview of a tool's result.
    Progress,
    /// A background command's output, as it arrives.
    Live,
    /// A line of output that a [watch](crate::Job::watch) matched.
    Watch,
    /// A background command's output, when it has exited.
    Completion,
    /// The model's reply, as it arrives.
    Deltas,
    /// The latest word on an activity, which the API reports.
    Status,
    /// A tool's error.
    Error,
    /// An activity's last words.
    Result,
    /// A message to the activity's chat.
    Chat,
    /// The log file. Subscribers get no events for it.
    Log,
    /// The [prompt](Outlet::prompt) of later model requests. Subscribers get no events for it.
    Prompt,
}

impl Sink {
    /// The pieces in which this sink shows `text`: split into messages, cut short, or whole.
    #[doc(hidden)]
    pub fn fit(self, text: &str) -> Vec<String> {
        /// What chat platforms commonly allow in a message, in characters.
        const MESSAGE: usize = 2000;
        const PREVIEW: usize = 2000;
        /// What a model or a caller is given of a long output.
        const EXCERPT: usize = 30_000;
        match self {
            _ if text.is_empty() => Vec::new(),
            Self::Live | Self::Deltas | Self::Result => vec![text.to_owned()],
            Self::Chat => split(text, MESSAGE),
            Self::Progress | Self::Watch | Self::Log => vec![shorten(text, PREVIEW)],
            Self::ToolOutput | Self::Completion | Self::Status | Self::Error | Self::Prompt => {
                vec![shorten(text, EXCERPT)]
            }
        }
    }
}

/// Text that reached a sink.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The sink.
    pub sink: Sink,
    /// The text, masked.
    pub text: String,
}

fn split(text: &str, limit: usize) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks(limit).map(String::from_iter).collect()
}

/// Keeps the start and the end of a text that has more than `limit` characters.
fn shorten(text: &str, limit: usize) -> String {
    let starts = || text.char_indices().map(|(start, _)| start);
    match (starts().nth(limit / 2), starts().nth_back(limit / 2 - 1)) {
        (Some(head), Some(tail)) if head < tail => {
            let omitted = tail - head;
            format!(
                "{}[{omitted} bytes omitted]{}",
                &text[..head],
                &text[tail..]
            )
        }
        _ => text.to_owned(),
    }
}
