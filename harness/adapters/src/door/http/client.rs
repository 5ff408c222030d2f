//! HTTP requests from templates, and the client that sends them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use cookie_store::CookieStore;
use schemars::JsonSchema;
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Observer, Request},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use ureq::{
    Agent, AsSendBody, Body,
    http::{self, header::SET_COOKIE},
};
use url::Url;

use super::response::Response;
use crate::{
    events::{Events, fresh_id, lock},
    expression::{Names, Template, text_of},
};

/// One request to the runtime.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "HttpRequest")]
pub(super) struct RequestTemplate {
    /// The default is `POST` with a body or a form, and `GET` without.
    method: Option<String>,
    /// The path and the query.
    path: Template,
    /// Headers to add to the door's.
    headers: Template,
    /// A string is sent as it is, and anything else as JSON.
    body: Template,
    /// The fields of a form, in place of `body`. A list repeats its field.
    form: Template,
}

impl RequestTemplate {
    pub(super) fn uses(&self, names: &[&str]) -> bool {
        [&self.path, &self.headers, &self.body, &self.form]
            .iter()
            .any(|part| part.uses(names))
    }

    pub(super) fn value(&self, names: &Names) -> Result<Value> {
        Ok(json!({
            "method": self.method,
            "path": self.path.text(names)?,
            "headers": self.headers.pairs(names)?,
            "body": self.body.value(names)?,
            "form": self.form.value(names)?,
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
    form: Option<Map<String, Value>>,
    /// If present, the form is multipart, and these of its fields are files.
    files: Option<Vec<String>>,
}

impl Filled {
    /// `request`, with the door's URL and headers.
    pub(super) fn new(
        (url, headers): (String, BTreeMap<String, String>),
        request: Value,
    ) -> Result<Self> {
        let mut request: Self = serde_json::from_value(request).map_err(wrong_request)?;
        if request.form.is_some() && !request.body.is_null() {
            return Err(wrong_request("it has both `body` and `form`"));
        }
        let json = [("content-type".to_owned(), "application/json".to_owned())];
        let all = json.into_iter().chain(headers).chain(request.headers);
        request.headers = all
            .map(|(name, value)| (name.to_lowercase(), value))
            .collect();
        request.url = url + &request.path;
        Ok(request)
    }

    fn method(&self) -> &str {
        let has_body = !self.body.is_null() || self.form.is_some();
        self.method
            .as_deref()
            .unwrap_or(if has_body { "POST" } else { "GET" })
    }

    /// The body, and its type if it is a form.
    fn encoded(&self) -> (String, Option<String>) {
        let Some(form) = &self.form else {
            return (text_of(self.body.clone()), None);
        };
        let fields = form.iter().flat_map(|(name, value)| {
            let items = value
                .as_array()
                .map_or(std::slice::from_ref(value), |list| list);
            items.iter().map(move |item| (name, text_of(item.clone())))
        });
        let Some(files) = &self.files else {
            let body = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(fields)
                .finish();
            return (body, Some("application/x-www-form-urlencoded".to_owned()));
        };
        let boundary = fresh_id();
        let part = |(name, text): (&String, String)| {
            let file = files
                .contains(name)
                .then_some("; filename=\"note.txt\"\r\nContent-Type: text/plain");
            let file = file.unwrap_or_default();
            format!(
                "--{boundary}\r\nContent-Disposition: form-data; name={name:?}{file}\r\n\r\n{text}\r\n"
            )
        };
        let body = fields.map(part).collect::<String>() + &format!("--{boundary}--\r\n");
        (
            body,
            Some(format!("multipart/form-data; boundary={boundary}")),
        )
    }

    /// As the harness is told of it. `prefix` is the path of the door's URL.
    pub(super) fn as_request(&self, prefix: &str) -> Request {
        let mut request = Request::default();
        (request.method, request.path) =
            (self.method().to_owned(), format!("{prefix}{}", self.path));
        (request.body, request.form) = (self.body.clone(), self.form.clone().unwrap_or_default());
        request.headers.clone_from(&self.headers);
        request
            .headers
            .retain(|_, value| value != "application/json");
        request
    }

    pub(super) fn resumed_from(mut self, id: &str) -> Self {
        self.headers
            .insert("last-event-id".to_owned(), id.to_owned());
        self
    }
}

/// The HTTP client of a user who has signed in, of one user in one chat, or the operator's. Each has its own cookies.
#[derive(Clone)]
pub(super) struct Client {
    agent: Agent,
    cookies: Arc<Mutex<CookieStore>>,
    events: Arc<Events>,
    /// Whom its responses reach.
    observer: Observer,
}

/// How long to wait for the head of a response, and for the whole of it.
type Patience = (Option<Duration>, Option<Duration>);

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

    /// A client with the same cookies, whose responses reach `observer`.
    pub(super) fn for_observer(&self, observer: Observer) -> Self {
        Self {
            observer,
            ..self.clone()
        }
    }

    /// The name and the value of each cookie.
    pub(super) fn cookies(&self) -> Vec<(String, String)> {
        let cookies = lock(&self.cookies);
        let pairs = cookies
            .iter_unexpired()
            .map(|it| (it.name().into(), it.value().into()));
        pairs.collect()
    }

    /// `patience` limits the wait for the response's head.
    pub(super) fn send(&self, filled: &Filled, patience: Option<Duration>) -> Result<Response> {
        self.send_limited(filled, (patience, None))
    }

    /// `limit` holds for the whole of the response.
    pub(super) fn send_within(&self, filled: &Filled, limit: Duration) -> Result<Response> {
        self.send_limited(filled, (None, Some(limit)))
    }

    fn send_limited(&self, filled: &Filled, patience: Patience) -> Result<Response> {
        let (method, (body, kind)) = (filled.method(), filled.encoded());
        // The query may hold a token.
        let path = filled.path.split('?').next().unwrap_or_default();
        let label = format!("{method} {path}");
        let request = http::Request::builder().method(method).uri(&filled.url);
        let url = Url::parse(&filled.url).map_err(wrong_request)?;
        let mut headers = filled.headers.clone();
        // Some servers refuse an empty body that is said to be JSON.
        headers.retain(|_, value| {
            method != "DELETE" || !body.is_empty() || value != "application/json"
        });
        headers.extend(kind.map(|kind| ("content-type".to_owned(), kind)));
        for (name, value) in lock(&self.cookies).get_request_values(&url) {
            let all = headers.entry("cookie".to_owned()).or_default();
            all.extend([if all.is_empty() { "" } else { "; " }, name, "=", value]);
        }
        let request = (headers.iter()).fold(request, |request, (k, v)| request.header(k, v));
        let sent = match method {
            "GET" => self.run(request.body(()).map_err(wrong_request)?, patience),
            _ => {
                let request = request.body(body);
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
        (head, whole): Patience,
    ) -> Result<http::Response<Body>, ureq::Error> {
        let request = self.agent.configure_request(request);
        self.agent.run(
            request
                .timeout_recv_response(head)
                .timeout_global(whole)
                .build(),
        )
    }
}

fn wrong_request(error: impl std::fmt::Display) -> Error {
    Error::Broken(format!("a request of `door.http` is wrong: {error}"))
}
