//! HTTP requests from templates, and the client that sends them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use cookie_store::CookieStore;
use schemars::JsonSchema;
use scopecheck_harness::adapter::{Error, Result, runtime::Observer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ureq::{
    Agent, AsSendBody, Body,
    http::{self, header::SET_COOKIE},
};
use url::Url;

use super::response::Response;
use crate::{
    events::{Events, lock},
    expression::{Names, Template, text_of},
};

/// One request to the runtime.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "HttpRequest")]
pub(super) struct RequestTemplate {
    /// The default is `POST` with a body, and `GET` without.
    method: Option<String>,
    /// The path and the query.
    path: Template,
    /// Headers to add to the door's.
    headers: Template,
    /// A string is sent as it is, and anything else as JSON.
    body: Template,
}

impl RequestTemplate {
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
}

/// The HTTP client of one user in one chat, or the operator's. Each has its own cookies.
#[derive(Clone)]
pub(super) struct Client {
    agent: Agent,
    cookies: Arc<Mutex<CookieStore>>,
    events: Arc<Events>,
    /// Whom its responses reach.
    observer: Observer,
}

impl Client {
    pub(super) fn new(events: &Arc<Events>, observer: Observer) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            // A runtime may close an idle connection just as the next request goes out on it.
            .max_idle_connections(0);
        Self {
            agent: config.build().into(),
            cookies: Arc::default(),
            events: Arc::clone(events),
            observer,
        }
    }

    pub(super) fn has_cookies(&self) -> bool {
        lock(&self.cookies).iter_unexpired().next().is_some()
    }

    /// `patience` limits the wait for the response's head.
    pub(super) fn send(&self, filled: &Filled, patience: Option<Duration>) -> Result<Response> {
        let usual = if filled.body.is_null() { "GET" } else { "POST" };
        let method = filled.method.as_deref().unwrap_or(usual);
        // The query may hold a token.
        let path = filled.path.split('?').next().unwrap_or_default();
        let label = format!("{method} {path}");
        let request = http::Request::builder().method(method).uri(&filled.url);
        let url = Url::parse(&filled.url).map_err(wrong_request)?;
        let mut headers = filled.headers.clone();
        for (name, value) in lock(&self.cookies).get_request_values(&url) {
            let all = headers.entry("cookie".to_owned()).or_default();
            all.extend([if all.is_empty() { "" } else { "; " }, name, "=", value]);
        }
        let request = (headers.iter()).fold(request, |request, (k, v)| request.header(k, v));
        let sent = match method {
            "GET" => self.run(request.body(()).map_err(wrong_request)?, patience),
            _ => {
                let request = request.body(text_of(filled.body.clone()));
                self.run(request.map_err(wrong_request)?, patience)
            }
        };
        let inner = sent.map_err(|error| Error::NotRun(format!("{label} failed: {error}")))?;
        for cookie in inner.headers().get_all(SET_COOKIE) {
            // A browser ignores a cookie that it cannot use.
            let _ = lock(&self.cookies).parse(&String::from_utf8_lossy(cookie.as_bytes()), &url);
        }
        Ok(Response::new(label, inner, &self.events, &self.observer))
    }

    fn run(
        &self,
        request: http::Request<impl AsSendBody>,
        patience: Option<Duration>,
    ) -> Result<http::Response<Body>, ureq::Error> {
        let request = self.agent.configure_request(request);
        self.agent
            .run(request.timeout_recv_response(patience).build())
    }
}

fn wrong_request(error: impl std::fmt::Display) -> Error {
    Error::Broken(format!("a request of `door.http` is wrong: {error}"))
}
