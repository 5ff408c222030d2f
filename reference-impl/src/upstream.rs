//! Calls to a model or a tool server.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::{Error, Result, Runtime, error::Doing, names, scope::Scope, system::lock};

/// A model may think for minutes.
const TIMEOUT: Duration = Duration::from_secs(600);
/// Every caller may bring a key of its own, and each key takes a connection.
const MAX_CONNECTIONS: usize = 256;

/// Open connections, by what makes two of them interchangeable.
#[derive(Default)]
pub(crate) struct Connections(Mutex<HashMap<String, Arc<Connection>>>);

/// A kept-alive HTTP client that signed in with one key.
pub(crate) struct Connection {
    agent: ureq::Agent,
    url: String,
    key: SecretString,
}

impl Runtime {
    /// Posts the current activity's [prompt](crate::sink::Outlet::prompt) to a
    /// model at `url`, with the activity's key, and returns the response's body.
    pub async fn call_model(&self, url: &str) -> Result<String> {
        let scope = self.scope()?;
        let key = self.parts().upstream_key(&scope)?;
        let messages = self.outlet_of(scope).prompt();
        let connection = Arc::new(Connection::new(url, key));
        connection
            .post(json!({ "messages": messages }).to_string())
            .await
    }

    /// Calls `tool` on the server at `url`, and returns the response's body.
    ///
    /// The connection stays open for later activities that have the same key.
    pub async fn call_tool(&self, url: &str, tool: &str) -> Result<String> {
        let key = self.parts().upstream_key(&*self.scope()?)?;
        let connection = {
            let mut open = lock(&self.connections.0);
            if open.len() >= MAX_CONNECTIONS {
                open.clear();
            }
            let id = self.parts().connection_id(url, key.expose_secret());
            Arc::clone(
                open.entry(id)
                    .or_insert_with(|| Arc::new(Connection::new(url, key))),
            )
        };
        connection.post(json!({ "tool": tool }).to_string()).await
    }
}

impl Connection {
    pub(crate) fn new(url: &str, key: SecretString) -> Self {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .timeout_global(Some(TIMEOUT));
        Self {
            agent: config.build().into(),
            url: url.to_owned(),
            key,
        }
    }

    pub(crate) async fn post(self: Arc<Self>, body: String) -> Result<String> {
        let send = move || {
            self.agent
                .post(&self.url)
                .header(
                    "authorization",
                    format!("Bearer {}", self.key.expose_secret()),
                )
                .content_type("application/json")
                .send(body)?
                .into_body()
                .read_to_string()
        };
        let sent = tokio::task::spawn_blocking(send).await;
        sent.doing("call upstream")?.doing("call upstream")
    }
}

pub(crate) fn key(scope: &Scope) -> Result<SecretString> {
    if let Some(key) = &scope.caller_key {
        return Ok(key.clone());
    }
    let secrets = scope.parts().secrets(scope)?;
    let key = secrets.get(names::UPSTREAM_KEY).map(SecretString::from);
    key.ok_or(Error::Refused("the profile has no upstream key"))
}
