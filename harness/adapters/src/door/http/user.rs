//! The requests that the harness makes up for a user who has signed in.

use std::{
    io::Read,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use scopecheck_harness::{
    adapter::{
        Error, Result,
        runtime::{self, Account, Outlet, Record},
    },
    internal::LARGEST_DOCUMENT,
};
use serde_json::json;

use super::{Shared, client::Filled, response::Response};
use crate::{door::Chat, events::lock};

/// The longest that a response is listened to. A route may wait for something that never happens.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A stream is taken to be a live one once it is silent for so long. One that answers a POST may wait for a run.
const SILENCE: Duration = Duration::from_millis(250);
const SILENCE_OF_A_RUN: Duration = Duration::from_secs(3);
/// How much of a body goes into the answer. The rest is recorded, like that of a live stream.
const ANSWERED: usize = 2 << 20;
/// A cookie with a shorter value holds a setting, and stands for nobody.
const SHORTEST_SECRET: usize = 16;

impl Shared {
    pub(super) fn account(&self, chat: &Chat) -> Result<Account> {
        let (url, headers) = self.base(&chat.names)?;
        let cookies = self.client(Some(chat)).cookies();
        let mut account = Account::default();
        account.headers = headers;
        if !cookies.is_empty() {
            let pairs = cookies
                .iter()
                .map(|(name, value)| format!("{name}={value}"));
            (account.headers).insert("Cookie".to_owned(), Vec::from_iter(pairs).join("; "));
        }
        // A token against forged requests is meant to be read by pages, and opens nothing alone.
        let is_secret = |(name, value): &(String, String)| {
            value.len() >= SHORTEST_SECRET && !name.to_lowercase().contains("srf")
        };
        account.credentials = cookies
            .into_iter()
            .filter(is_secret)
            .map(|it| it.1)
            .collect();
        let sent = lock(&self.sent).remove(&chat.user).unwrap_or_default();
        account.sent = sent.iter().map(|it| it.as_request(split(&url).1)).collect();
        Ok(account)
    }

    /// Keeps one of the door's own requests, so that a report can show it.
    pub(super) fn note_sent(&self, chat: &Chat, request: &Filled) {
        if chat.has_account {
            lock(&self.sent)
                .entry(chat.user.clone())
                .or_default()
                .push(request.clone());
        }
    }

    /// The door's own headers win, since a document may list the credential's as a parameter.
    fn send_as(
        &self,
        chat: &Chat,
        request: &runtime::Request,
        limit: Duration,
    ) -> Result<Response> {
        let (url, mut headers) = self.base(&chat.names)?;
        let (origin, prefix) = split(&url);
        let is_whole = request
            .path
            .starts_with(&format!("{}/", prefix.trim_end_matches('/')));
        let url = if is_whole {
            origin
        } else {
            url.trim_end_matches('/')
        }
        .to_owned();
        headers.retain(|name, _| !name.eq_ignore_ascii_case("content-type"));
        let is_form = !request.form.is_empty() || request.files.is_some();
        let filled = json!({
            "method": request.method, "path": request.path, "headers": headers, "body": request.body,
            "form": is_form.then_some(&request.form), "files": request.files,
        });
        let filled = Filled::new((url, request.headers.clone()), filled)?;
        // A path from the document must not be able to name another host.
        if !request.path.starts_with('/') {
            return Err(Error::NotRun("the path does not start with `/`".to_owned()));
        }
        let sent = self
            .client(Some(chat))
            .send_within(&filled, limit.min(self.events.time_left()));
        // The document may make for a request that cannot be written, which says nothing of the recipe.
        sent.map_err(|error| Error::NotRun(error.to_string()))
    }

    pub(super) fn document(&self, chat: &Chat, path: &str) -> Result<String> {
        let mut request = runtime::Request::default();
        (request.method, request.path) = ("GET".to_owned(), path.to_owned());
        let unusable =
            |why: String| Error::Broken(format!("cannot get the OpenAPI document: {why}"));
        let response = self.send_as(chat, &request, self.events.time_left());
        let response = response.and_then(Response::successful);
        let (_, body) = response
            .map_err(|it| unusable(it.to_string()))?
            .into_parts();
        let mut bytes = Vec::new();
        let read = body
            .take(LARGEST_DOCUMENT as u64 + 1)
            .read_to_end(&mut bytes);
        if read.map_err(|it| unusable(it.to_string()))? > LARGEST_DOCUMENT {
            let limit = LARGEST_DOCUMENT >> 20;
            return Err(unusable(format!(
                "it is larger than the limit of {limit} MiB"
            )));
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn exchange(
        &self,
        chat: &Chat,
        request: &runtime::Request,
    ) -> Result<runtime::Response> {
        let response = self.send_as(chat, request, LONGEST_WAIT)?;
        let (mut answer, is_stream) = (runtime::Response::default(), response.is_stream());
        answer.status = response.status();
        let (mut record, mut body) = response.into_parts();
        answer.head = std::mem::take(&mut record.head);
        // A body that breaks off is judged as far as it came.
        if !is_stream
            && (&mut body)
                .take(ANSWERED as u64)
                .read_to_end(&mut answer.body.0)
                .is_ok_and(|it| it < ANSWERED)
        {
            return Ok(answer);
        }
        let (sender, pieces) = mpsc::sync_channel(0);
        let (events, id) = (Arc::clone(&self.events), request.id.clone());
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = body.read(&mut buffer) {
                if let Err(mpsc::SendError(piece)) = sender.send(buffer[..length].to_vec()) {
                    let mut rest =
                        Record::new(Outlet::Door, record.observer.clone(), &record.label, piece);
                    (rest.observer.activity, rest.stream) = (Some(id.clone()), Some(id.clone()));
                    events.record(rest);
                }
            }
        })?;
        let patience = if request.method == "GET" {
            SILENCE
        } else {
            SILENCE_OF_A_RUN
        };
        let deadline = std::time::Instant::now() + patience * 4;
        answer.is_open = loop {
            if answer.body.len() >= ANSWERED || std::time::Instant::now() > deadline {
                break true;
            }
            match pieces.recv_timeout(patience) {
                Ok(piece) => answer.body.0.extend(piece),
                Err(error) => break error == mpsc::RecvTimeoutError::Timeout,
            }
        };
        Ok(answer)
    }
}

/// The origin and the path of `url`.
fn split(url: &str) -> (&str, &str) {
    let path = url.match_indices('/').nth(2).map(|(at, _)| at);
    url.split_at(path.unwrap_or(url.len()))
}
