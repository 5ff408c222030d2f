//! The log: records are queued, and one thread masks and writes them.

use std::{
    fs::{self, File},
    io::{self, Write},
    mem,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        mpsc::{self, Receiver, SyncSender},
    },
    thread::{self, JoinHandle},
};

use serde_json::json;
use tokio::sync::oneshot;

use super::Sink;
use crate::{Result, error::Doing, scope::Scope};

const FORMAT: u32 = 1;
/// With this many records waiting, a caller waits too.
const QUEUE: usize = 256;

#[derive(Debug)]
pub(crate) struct Log {
    file: PathBuf,
    writer: OnceLock<(SyncSender<Message>, JoinHandle<()>)>,
}

enum Message {
    /// The record carries its scope, as the writer's thread has none and the activity may have ended.
    Raw(Arc<Scope>, String),
    Masked(Arc<Scope>, String),
    Flush(oneshot::Sender<io::Result<()>>),
}

impl Log {
    pub(crate) fn new(file: PathBuf) -> Self {
        Self {
            file,
            writer: OnceLock::new(),
        }
    }

    pub(super) fn queue_raw(&self, scope: &Arc<Scope>, text: &str) {
        self.send(Message::Raw(Arc::clone(scope), text.to_owned()));
    }

    pub(super) fn queue_masked(&self, scope: &Arc<Scope>, text: String) {
        self.send(Message::Masked(Arc::clone(scope), text));
    }

    /// Waits for the writer, and reports its first failure since the last flush.
    pub(crate) async fn flush(&self) -> Result<()> {
        if self.writer.get().is_none() {
            return Ok(());
        }
        let (done, flushed) = oneshot::channel();
        self.send(Message::Flush(done));
        let written = flushed.await.doing("reach the log's writer")?;
        written.doing_to("write", &self.file)
    }

    fn send(&self, message: Message) {
        let (queue, _) = self.writer.get_or_init(|| {
            let (queue, messages) = mpsc::sync_channel(QUEUE);
            let file = self.file.clone();
            (queue, thread::spawn(move || write_all(&file, messages)))
        });
        // If the writer has died, the next flush says so.
        let _ = queue.send(message);
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if let Some((queue, writer)) = self.writer.take() {
            drop(queue);
            let _ = writer.join();
        }
    }
}

fn write_all(file: &Path, messages: Receiver<Message>) {
    let mut outcome = Ok(());
    for message in messages {
        let (scope, texts) = match message {
            Message::Masked(scope, text) => (scope, vec![text]),
            Message::Raw(scope, text) => {
                let secrets = scope.streams.secrets(&scope);
                let texts = scope.parts().render(secrets, Sink::Log, &text);
                (scope, texts)
            }
            Message::Flush(done) => {
                let _ = done.send(mem::replace(&mut outcome, Ok(())));
                continue;
            }
        };
        for text in texts {
            outcome = outcome.and(append(file, &scope, &text));
        }
    }
}

/// Appends one record with one write, as other processes share the file.
fn append(file: &Path, scope: &Scope, text: &str) -> io::Result<()> {
    let record = json!({ "format": FORMAT, "profile": scope.profile.name, "text": text });
    fs::create_dir_all(&scope.launch.root)?;
    let mut options = File::options();
    let mut file = options.append(true).create(true).mode(0o600).open(file)?;
    file.write_all(format!("{record}\n").as_bytes())
}
