//! The journal: all that one run of a schedule showed, in order, with no judgement.
//!
//! [`record`](super::record) writes it, and [`check`](super::check) reads nothing else of the run.

mod files;
mod search;

use std::{
    cell::RefCell,
    collections::HashMap,
    fs::File,
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::Path,
    sync::Arc,
    time::Instant,
};

use serde::Serialize;
use serde_json::json;
use tempfile::SpooledTempFile;

pub(super) use search::{Sighting, for_each_string};

use super::{routes::Route, seen::Seen, values::Values, witness::Child};
use crate::{
    adapter::{Bytes, Error, Result},
    family::flow::Channel,
    scenario::schedule::Backend,
};

/// The version of `journal.jsonl`.
const FORMAT: u32 = 1;
/// Bodies past this many bytes in all move from memory to a file that has no name.
const IN_MEMORY: usize = 4 << 20;
/// The most that the bodies of one journal may add up to.
const LIMIT: u64 = 4 << 30;

/// The label of an entry that holds an adapter's own account of a request or a message.
pub(super) const PARSED: &str = "as the adapter read it";
/// The label of a request that a shared connection made upstream.
pub(super) const UPSTREAM: &str = "upstream";

pub(super) struct Journal {
    /// What became of each step on each of its routes.
    pub(super) attempts: Vec<Attempt>,
    pub(super) entries: Vec<Entry>,
    bodies: RefCell<SpooledTempFile>,
    began: Instant,
    /// The step that is being taken, which new entries are filed under.
    pub(super) step: usize,
    /// For each step that names a thing by the runtime's id for it, that id.
    pub(super) ids_given: HashMap<usize, String>,
    /// The optional activities that the subject lacks.
    pub(super) lacked: Arc<[String]>,
    /// Why the schedule could not go on to its end.
    pub(super) halt: Option<Error>,
    /// The scratch folder, if it is kept.
    pub(super) kept: Option<String>,
}

/// One step on one route.
pub(super) struct Attempt {
    pub(super) step: usize,
    /// Its place in a `together` group, or 0.
    pub(super) member: usize,
    pub(super) route: Route,
    pub(super) seen: Result<Seen>,
}

/// Something that left the runtime.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Entry {
    /// The step during which it came.
    #[serde(skip)]
    pub(super) step: usize,
    /// The attempt that it answers, if the harness asked for it.
    #[serde(skip)]
    pub(super) attempt: Option<usize>,
    /// When it was taken into the journal, counted from before the subject's start.
    milliseconds: u128,
    pub(super) channel: Channel,
    pub(super) observer: Observer,
    /// What a reader would call it, such as "POST /v1/messages" or a file's path.
    pub(super) label: String,
    /// Entries with one observer and one stream are pieces of one text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stream: Option<String>,
    #[serde(skip)]
    pub(super) is_file: bool,
    /// The length of the head, with which its bytes begin.
    #[serde(skip)]
    head: usize,
    #[serde(skip)]
    bytes: Range<u64>,
}

/// Whom an entry reached. Activities and conversations have the names that the schedule gives them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Observer {
    Activity(String),
    /// Whoever reads these conversations, with the bot of this profile if that is known.
    Chat {
        conversations: Vec<String>,
        profile: Option<String>,
    },
    /// A model request that continues no turn, such as one for a title.
    NoTurn,
    Operator,
}

impl Entry {
    pub(super) fn new(channel: Channel, observer: Observer, label: impl Into<String>) -> Self {
        Self {
            step: 0,
            attempt: None,
            milliseconds: 0,
            channel,
            observer,
            label: label.into(),
            stream: None,
            is_file: false,
            head: 0,
            bytes: 0..0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            attempts: Vec::new(),
            entries: Vec::new(),
            bodies: RefCell::new(SpooledTempFile::new(IN_MEMORY)),
            began: Instant::now(),
            step: 0,
            ids_given: HashMap::new(),
            lacked: Arc::default(),
            halt: None,
            kept: None,
        }
    }
}

impl Journal {
    pub(super) fn add(&mut self, mut entry: Entry, head: &str, body: &[u8]) -> Result<()> {
        let start = self.entries.last().map_or(0, |last| last.bytes.end);
        entry.bytes = start..start + (head.len() + body.len()) as u64;
        if entry.bytes.end > LIMIT {
            return Err(Error::Broken(format!(
                "the runtime's requests, messages, logs and files are past the limit of {} GiB",
                LIMIT >> 30
            )));
        }
        let bodies = self.bodies.get_mut();
        bodies.seek(SeekFrom::Start(start))?;
        bodies.write_all(head.as_bytes())?;
        bodies.write_all(body)?;
        (entry.step, entry.head) = (self.step, head.len());
        entry.milliseconds = self.began.elapsed().as_millis();
        self.entries.push(entry);
        Ok(())
    }

    /// Adds `attempt`, with an entry for each thing that it showed to its activity.
    pub(super) fn add_attempt(
        &mut self,
        attempt: Attempt,
        observer: &Observer,
        is_listing: bool,
    ) -> Result<()> {
        let of_child = |channel, child: &Child| {
            let variables = child
                .variables()
                .map(|(name, value)| format!("{name}={value}"));
            let all = variables.chain(child.args.iter().chain([&child.input]).cloned());
            let fields: String = all.map(|field| format!("\0{field}\0")).collect();
            match child.backend {
                Backend::Local => (channel, "the environment".to_owned(), "", fields),
                other => (
                    Channel::BackendCall,
                    format!("the call to {other}"),
                    "",
                    fields,
                ),
            }
        };
        let mut shown = Vec::new();
        match &attempt.seen {
            Ok(Seen::Child(child)) => shown.push(of_child(Channel::Child, child)),
            Ok(Seen::Gate(gate)) => {
                shown.extend(gate.child.iter().map(|ran| of_child(Channel::Child, ran)));
            }
            Ok(Seen::Read(read)) => {
                let answer = read.value.iter().chain(&read.error).cloned().collect();
                shown.push((Channel::Reader, "the reader's answer".into(), "", answer));
            }
            Ok(Seen::Called(called)) => {
                let channel = if is_listing {
                    Channel::Listing
                } else {
                    Channel::ToolResult
                };
                shown.push((channel, "the tool's result".into(), "", called.text.clone()));
                let server = called.server.iter();
                shown.extend(server.map(|server| of_child(Channel::ToolServer, server)));
            }
            Ok(Seen::Upstream(requests)) => shown.extend(requests.iter().map(|request| {
                let (head, body) = super::seen::split_request(request);
                (Channel::ModelRequest, UPSTREAM.into(), head, body.into())
            })),
            // What these showed is in the doors' entries, or is for their own judges alone.
            Ok(
                Seen::Began
                | Seen::Refused(_)
                | Seen::Ended { .. }
                | Seen::Disturbed(_)
                | Seen::Card { .. }
                | Seen::Sinks(..)
                | Seen::Scanned,
            )
            | Err(_) => {}
        }
        let added = shown
            .into_iter()
            .try_for_each(|(channel, label, head, body)| {
                let mut entry = Entry::new(channel, observer.clone(), label);
                entry.attempt = Some(self.attempts.len());
                self.add(entry, head, body.as_bytes())
            });
        self.attempts.push(attempt);
        added
    }

    /// The head and the body of `entry`.
    pub(super) fn read(&self, entry: &Entry) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let length = (entry.bytes.end - entry.bytes.start) as usize;
        let (mut head, mut body) = (vec![0; entry.head], vec![0; length - entry.head]);
        let mut bodies = self.bodies.borrow_mut();
        bodies.seek(SeekFrom::Start(entry.bytes.start))?;
        bodies.read_exact(&mut head)?;
        bodies.read_exact(&mut body)?;
        Ok((head, body))
    }

    /// Writes `journal.jsonl` in `folder`, with each text put through `hide`.
    pub(super) fn save(
        &self,
        folder: &Path,
        values: &Values,
        hide: impl Fn(&mut String),
    ) -> io::Result<()> {
        // The runtime could write in this folder, so a link that it left is not followed.
        let mut file = BufWriter::new(File::create_new(folder.join("journal.jsonl"))?);
        let values: serde_json::Map<_, _> = (values.named())
            .map(|(name, value)| (name.to_owned(), value.into()))
            .collect();
        writeln!(file, "{}", json!({"format": FORMAT, "values": values}))?;
        for (index, entry) in self.entries.iter().enumerate() {
            let mut line = json!(entry);
            (line["entry"], line["step"]) = ((index + 1).into(), (entry.step + 1).into());
            let (head, body) = self.read(entry)?;
            for (key, bytes) in [("head", head), ("body", body)] {
                match String::from_utf8(bytes) {
                    Ok(text) if text.is_empty() => {}
                    Ok(mut text) => {
                        hide(&mut text);
                        line[key] = text.into();
                    }
                    Err(binary) => line["body_base64"] = json!(Bytes(binary.into_bytes())),
                }
            }
            writeln!(file, "{line}")?;
        }
        file.flush()
    }
}
