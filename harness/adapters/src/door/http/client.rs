//! HTTP requests from templates, and the events in their responses.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    time::Duration,
};

use schemars::JsonSchema;
use scopecheck_harness::adapter::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ureq::{Agent, Body, http};

use crate::{
    door::frames,
    expression::{Names, Template, text_of},
};

/// How much of a failed response's body an error quotes.
const QUOTED: usize = 300;

/// One request to the runtime.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "HttpRequest")]
pub(super) struct Request {
    /// The default is `POST` with a body, and `GET` without.
    method: Option<String>,
    /// The path and the query.
    path: Template,
    /// Headers to add to the door's.
    headers: Template,
    /// A string is sent as it is, and anything else as JSON.
    body: Template,
}

impl Request {
    pub(super) fn uses(&self, names: &[&str]) -> bool {
        [&self.path, &self.headers, &self.body]
            .iter()
            .any(|part| part.uses(names))
    }

    pub(super) fn value(&self, names: &Names) -> Result<Value> {
        Ok(json!({
            "method": self.method,
            "path": self.path.text(names)?,
            "headers": self.headers.pairs(names)?,
            "body": self.body.value(names)?,
        }))
    }
}

/// A request that is ready to be sent.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Filled {
    method: Option<String>,
    #[serde(skip)]
    url: String,
    path: String,
    headers: BTreeMap<String, String>,
    body: Value,
}

impl Filled {
    /// `request`, with the door's URL and headers.
    pub(super) fn new(
        (url, headers): (String, BTreeMap<String, String>),
        request: Value,
    ) -> Result<Self> {
        let mut request: Self = serde_json::from_value(request).map_err(wrong_request)?;
        let json = [("content-type".to_owned(), "application/json".to_owned())];
        let all = json.into_iter().chain(headers).chain(request.headers);
        request.headers = all
            .map(|(name, value)| (name.to_lowercase(), value))
            .collect();
        request.url = url + &request.path;
        Ok(request)
    }

    /// `patience` limits the wait for the response's head.
    pub(super) fn send(&self, patience: Option<Duration>) -> Result<Response> {
        let usual = if self.body.is_null() { "GET" } else { "POST" };
        let method = self.method.as_deref().unwrap_or(usual);
        // The query may hold a token.
        let what = format!(
            "{method} {}",
            self.path.split('?').next().unwrap_or_default()
        );
        let request = http::Request::builder().method(method).uri(&self.url);
        let request = (self.headers.iter()).fold(request, |request, (k, v)| request.header(k, v));
        let agent: Agent = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .timeout_recv_response(patience)
            .build()
            .into();
        let sent = match text_of(self.body.clone()) {
            _ if method == "GET" => agent.run(request.body(()).map_err(wrong_request)?),
            body => agent.run(request.body(body).map_err(wrong_request)?),
        };
        let inner = sent.map_err(|error| Error::NotRun(format!("{what} failed: {error}")))?;
        Ok(Response { what, inner })
    }
}

fn wrong_request(error: impl std::fmt::Display) -> Error {
    Error::Broken(format!("a request of `door.http` is wrong: {error}"))
}

pub(super) struct Response {
    /// The request's method and path.
    what: String,
    inner: http::Response<Body>,
}

impl Response {
    pub(super) fn is_success(&self) -> bool {
        self.inner.status().is_success()
    }

    /// An error that quotes the body, unless the status is 2xx.
    pub(super) fn successful(mut self) -> Result<Self> {
        if self.is_success() {
            return Ok(self);
        }
        let body = self.inner.body_mut().read_to_string().unwrap_or_default();
        let body: String = body.chars().take(QUOTED).collect();
        let (what, status) = (self.what, self.inner.status());
        Err(Error::NotRun(format!("{what} got {status}: {body}")))
    }

    pub(super) fn json(mut self) -> Result<Value> {
        let body = self.inner.body_mut().read_to_string();
        let broke = |error| Error::NotRun(format!("{} broke off: {error}", self.what));
        body.map(|body| frames::parse(&body)).map_err(broke)
    }

    /// Whether it holds server-sent events or JSON lines.
    pub(super) fn is_stream(&self) -> bool {
        let kind = self.inner.body().mime_type().unwrap_or_default();
        ["event-stream", "ndjson", "jsonl"]
            .iter()
            .any(|end| kind.ends_with(end))
    }

    /// Gives each event, with its name if it has one, as it arrives. A plain body is one event.
    pub(super) fn for_each_event(
        self,
        mut on_event: impl FnMut(Option<String>, Value),
    ) -> Result<()> {
        if !self.is_stream() {
            return self.json().map(|body| on_event(None, body));
        }
        let is_lines = self.inner.body().mime_type() != Some("text/event-stream");
        let (mut name, mut data) = (None, Vec::new());
        for line in BufReader::new(self.inner.into_body().into_reader()).lines() {
            let line = line.map_err(|e| Error::NotRun(format!("{} broke off: {e}", self.what)))?;
            let (field, value) = line.split_once(':').unwrap_or((&line, ""));
            let value = value.strip_prefix(' ').unwrap_or(value).to_owned();
            match field {
                _ if line.is_empty() && data.is_empty() => name = None,
                _ if line.is_empty() => {
                    on_event(name.take(), frames::parse(&data.join("\n")));
                    data.clear();
                }
                _ if is_lines => on_event(None, frames::parse(&line)),
                "event" => name = Some(value),
                "data" => data.push(value),
                // Comments, ids and retry times.
                _ => {}
            }
        }
        Ok(())
    }
}
