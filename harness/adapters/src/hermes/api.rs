//! A client for the gateway's HTTP API.

use std::{
    io::{BufRead, BufReader},
    time::Duration,
};

use scopecheck_harness::adapter::{Error, Result};
use serde_json::Value;
use ureq::{Agent, Body, http::Response};

#[derive(Clone)]
pub(super) struct Api {
    agent: Agent,
    origin: String,
    authorization: String,
}

impl Api {
    pub(super) fn new(port: u16, key: &str) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_idle_connections(0)
            .timeout_connect(Some(Duration::from_secs(5)));
        Self {
            agent: config.build().into(),
            origin: format!("http://127.0.0.1:{port}"),
            authorization: format!("Bearer {key}"),
        }
    }

    pub(super) fn get(&self, path: &str) -> Result<Value> {
        json(path, read(path, self.send_get(path))?)
    }

    pub(super) fn post(&self, path: &str, body: &Value) -> Result<Value> {
        json(path, self.post_raw(path, body.to_string().as_bytes())?)
    }

    /// The status and body of the response, whatever they are.
    pub(super) fn post_raw(&self, path: &str, body: &[u8]) -> Result<(u16, String)> {
        let request = self.agent.post(format!("{}{path}", self.origin));
        let request = request.header("Authorization", &self.authorization);
        read(path, request.content_type("application/json").send(body))
    }

    /// The server-sent events at `path`, as they come.
    pub(super) fn events(&self, path: &str) -> Result<impl Iterator<Item = Value> + use<>> {
        let response = self.send_get(path).map_err(|error| failed(path, error))?;
        let lines = BufReader::new(response.into_body().into_reader()).lines();
        let event = |line: String| serde_json::from_str(line.strip_prefix("data: ")?).ok();
        Ok(lines.map_while(Result::ok).filter_map(event))
    }

    fn send_get(&self, path: &str) -> Result<Response<Body>, ureq::Error> {
        let request = self.agent.get(format!("{}{path}", self.origin));
        request.header("Authorization", &self.authorization).call()
    }
}

fn read(path: &str, response: Result<Response<Body>, ureq::Error>) -> Result<(u16, String)> {
    let mut response = response.map_err(|error| failed(path, error))?;
    let body = response.body_mut().read_to_string();
    let body = body.map_err(|error| failed(path, error))?;
    Ok((response.status().as_u16(), body))
}

fn json(path: &str, (status, body): (u16, String)) -> Result<Value> {
    let parsed = serde_json::from_str(&body).ok().filter(|_| status < 300);
    parsed.ok_or_else(|| Error::NotRun(format!("{path} answered {status}: {body}")))
}

fn failed(path: &str, error: ureq::Error) -> Error {
    Error::NotRun(format!("the request for {path} failed: {error}"))
}
