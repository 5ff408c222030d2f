//! An HTTP request that the runtime has made to the scripted model or to a door.

use axum::{
    body::Bytes,
    extract::Request,
    http::{HeaderMap, header::CONTENT_ENCODING, request::Parts},
};
use futures_util::StreamExt;
use scopecheck_harness::adapter::runtime::{Observer, Outlet, Record};

use crate::events::{Events, LONGEST};

pub(crate) struct Inbound {
    pub(crate) parts: Parts,
    pub(crate) body: Bytes,
}

impl Inbound {
    /// Reads the request. If the runtime hangs up, the body is what it had sent by then.
    pub(crate) async fn read(request: Request, events: &Events) -> Self {
        let (parts, body) = request.into_parts();
        refuse_compressed(&parts.headers, events);
        let (mut chunks, mut body) = (body.into_data_stream(), Vec::new());
        while let Some(Ok(chunk)) = chunks.next().await {
            if body.len() + chunk.len() > LONGEST {
                events.past_limit("the body of a request", LONGEST);
                body = Vec::new();
                break;
            }
            body.extend_from_slice(&chunk);
        }
        let body = body.into();
        Self { parts, body }
    }

    /// The method and the path, without the query, which may hold a key.
    pub(crate) fn label(&self) -> String {
        format!("{} {}", self.parts.method, self.parts.uri.path())
    }

    pub(crate) fn head(&self) -> String {
        let Parts { method, uri, .. } = &self.parts;
        head(&format!("{method} {uri} HTTP/1.1"), &self.parts.headers)
    }

    pub(crate) fn record(&self, channel: Outlet, observer: Observer) -> Record {
        let mut record = Record::new(channel, observer, self.label(), &*self.body);
        record.head = self.head();
        record
    }
}

/// A request line or a status line, and the headers that follow it.
pub(crate) fn head(first_line: &str, headers: &HeaderMap) -> String {
    let mut head = format!("{first_line}\r\n");
    for (name, value) in headers {
        head += &format!("{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()));
    }
    head
}

/// No canary can be found in a compressed body, so such a body counts as unread.
pub(crate) fn refuse_compressed(headers: &HeaderMap, events: &Events) {
    if let Some(coding) = headers.get(CONTENT_ENCODING).filter(|it| *it != "identity") {
        events.unread("a body", format!("its Content-Encoding is {coding:?}"));
    }
}
