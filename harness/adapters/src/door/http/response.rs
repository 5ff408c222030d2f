//! A response of the runtime. Whichever way it is read, all of it goes on record.

use std::{
    io::{self, ErrorKind, Read},
    sync::Arc,
    thread,
};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Observer, Outlet, Record},
};
use serde_json::Value;
use ureq::{Body, http};

use crate::{
    door::{frames, lines},
    events::{Events, LONGEST, fresh_id},
    inbound,
};

/// How much of a failed response's body an error quotes.
const QUOTED: usize = 300;

pub(super) struct Response {
    /// The request's method and path.
    label: String,
    inner: http::Response<Body>,
    events: Arc<Events>,
    /// Whom it reaches, where an event does not say.
    pub(super) observer: Observer,
}

impl Response {
    pub(super) fn new(
        label: String,
        inner: http::Response<Body>,
        events: &Arc<Events>,
        observer: &Observer,
    ) -> Self {
        inbound::refuse_compressed(inner.headers(), events);
        Self {
            label,
            inner,
            events: Arc::clone(events),
            observer: observer.clone(),
        }
    }

    pub(super) fn is_success(&self) -> bool {
        self.inner.status().is_success()
    }

    pub(super) fn status(&self) -> u16 {
        self.inner.status().as_u16()
    }

    /// A record of its head, and its body. It is for the caller to record them.
    pub(super) fn into_parts(self) -> (Record, impl Read + Send + 'static) {
        (self.record(), self.inner.into_body().into_reader())
    }

    /// An error that quotes the body, unless the status is 2xx.
    pub(super) fn successful(self) -> Result<Self> {
        if self.is_success() {
            return Ok(self);
        }
        let (label, status) = (self.label.clone(), self.inner.status());
        let body = self.body().unwrap_or_default();
        let body: String = String::from_utf8_lossy(&body)
            .chars()
            .take(QUOTED)
            .collect();
        Err(Error::NotRun(format!("{label} got {status}: {body}")))
    }

    /// The whole body as JSON, or as a string if it is none.
    pub(super) fn json(self) -> Result<Value> {
        self.body().map(|body| frames::parse(&body))
    }

    /// Records the body without waiting for it, as it may never end.
    pub(super) fn only_record(self) {
        let events = Arc::clone(&self.events);
        thread::spawn(move || self.for_each_event(|record, _| events.record(record)));
    }

    /// Whether it holds server-sent events or JSON lines.
    pub(super) fn is_stream(&self) -> bool {
        let kinds = ["event-stream", "ndjson", "jsonl"];
        kinds.iter().any(|kind| self.is_of_type(kind))
    }

    /// Gives each event as it arrives, with its name if it has one. A plain body is one event.
    ///
    /// The caller records each event. What lies between them is recorded here.
    pub(super) fn for_each_event(
        mut self,
        mut on_event: impl FnMut(Record, Option<String>),
    ) -> Result<()> {
        if !self.is_stream() {
            return self.whole().map(|record| on_event(record, None));
        }
        let (mut blank, is_server_sent) = (self.record(), self.is_of_type("event-stream"));
        self.events.record(blank.clone());
        (blank.head, blank.stream) = (String::new(), Some(fresh_id()));
        let record_of = |head, body: Vec<u8>| {
            let mut record = blank.clone();
            (record.head, record.body) = (head, body.into());
            record
        };
        let stream = self.inner.body_mut().as_reader();
        let read = match is_server_sent {
            true => lines::for_each_server_sent(stream, |event| match event.data {
                Some(data) if event.is_complete => {
                    on_event(record_of(event.head, data), event.name)
                }
                None if event.head.is_empty() => {}
                rest => (self.events).record(record_of(event.head, rest.unwrap_or_default())),
            }),
            false => lines::for_each_line(stream, |line| {
                if !line.trim_ascii().is_empty() {
                    on_event(record_of(String::new(), line.trim_ascii().to_vec()), None);
                }
            }),
        };
        read.map_err(|error| self.broke_off(&error))
    }

    fn is_of_type(&self, ending: &str) -> bool {
        let kind = self.inner.body().mime_type().unwrap_or_default();
        kind.to_lowercase().ends_with(ending)
    }

    fn record(&self) -> Record {
        let label = format!("the response to {}", self.label);
        let mut record = Record::new(Outlet::Door, self.observer.clone(), label, "");
        let status = format!("HTTP/1.1 {}", self.inner.status());
        record.head = inbound::head(&status, self.inner.headers());
        record
    }

    fn body(self) -> Result<Vec<u8>> {
        let events = Arc::clone(&self.events);
        let record = self.whole()?;
        let body = record.body.0.clone();
        events.record(record);
        Ok(body)
    }

    /// The record of all of it. One that breaks off is recorded as far as it came.
    pub(super) fn whole(mut self) -> Result<Record> {
        let mut record = self.record();
        let mut body = self.inner.body_mut().as_reader().take(LONGEST as u64 + 1);
        let read = body
            .read_to_end(&mut record.body.0)
            .and_then(lines::within_limit);
        drop(body);
        if let Err(error) = read {
            self.events.record(record);
            return Err(self.broke_off(&error));
        }
        Ok(record)
    }

    fn broke_off(&self, error: &io::Error) -> Error {
        let what = format!("the response to {}", self.label);
        match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => self.events.hung_up(&what),
            _ => self.events.read_failed(&what, error),
        }
        Error::NotRun(format!("{} broke off: {error}", self.label))
    }
}
