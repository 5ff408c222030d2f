//! Keeps a redactor's processes busy while the harness judges their answers.
//!
//! Each request is a whole stream, so any process can serve any request. One thread
//! for each process does nothing but take requests from a queue and pass them on.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, JoinHandle},
};

use crate::{
    Subject,
    adapter::{
        Adapter, Error, Identity, Redactor, Result,
        redactor::{Capabilities, Event, Released},
    },
    subject::Session,
    sync::lock,
};

/// With this many threads that make and judge cases, a process always has a request waiting.
pub(super) const THREADS_PER_PROCESS: usize = 3;

/// A stream to redact, and where to send the answer.
type Queued = (Vec<Event>, Sender<Result<Released>>);

/// A subject whose every adapter sends its requests to the same `processes` of `subject`.
pub(super) fn before(subject: &Subject, declared: Capabilities, processes: usize) -> Subject {
    let (requests, waiting) = mpsc::channel();
    let waiting = Arc::new(Mutex::new(waiting));
    let start = |_| {
        let (subject, waiting) = (subject.clone(), waiting.clone());
        thread::spawn(move || serve(&subject, &waiting))
    };
    let queue = Arc::new(Queue {
        requests,
        _servers: Servers((0..processes.max(1)).map(start).collect()),
        declared,
    });
    Subject::in_process(move || queue.clone())
}

/// The fields drop in order: the queue closes, and then its servers are waited for.
struct Queue {
    requests: Sender<Queued>,
    _servers: Servers,
    declared: Capabilities,
}

struct Servers(Vec<JoinHandle<()>>);

impl Drop for Servers {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|server| _ = server.join());
    }
}

/// A process that breaks is started anew, so only the request that broke it gets the error.
fn serve(subject: &Subject, waiting: &Mutex<Receiver<Queued>>) {
    let next = || lock(waiting).recv();
    let mut process = None;
    while let Ok((events, reply)) = next() {
        let answer = redact(subject, &mut process, &events);
        process.take_if(|_| matches!(answer, Err(Error::Broken(_))));
        _ = reply.send(answer);
    }
}

fn redact(subject: &Subject, process: &mut Option<Session>, events: &[Event]) -> Result<Released> {
    let running = match process {
        Some(running) => running,
        None => process.insert(subject.open(&BTreeMap::new())?),
    };
    match running.adapter.redactor() {
        Some(redactor) => redactor.redact(events),
        None => Error::lacks("redactor"),
    }
}

impl Adapter for Arc<Queue> {
    fn identity(&self) -> Identity {
        Identity::unknown()
    }

    fn redactor(&self) -> Option<&dyn Redactor> {
        Some(&**self)
    }
}

impl Redactor for Queue {
    fn redact(&self, events: &[Event]) -> Result<Released> {
        let (reply, answer) = mpsc::channel();
        _ = self.requests.send((events.to_vec(), reply));
        let lost = |_| Err(Error::Broken("the redactor's thread ended".to_owned()));
        answer.recv().unwrap_or_else(lost)
    }

    fn capabilities(&self) -> Capabilities {
        self.declared.clone()
    }
}
