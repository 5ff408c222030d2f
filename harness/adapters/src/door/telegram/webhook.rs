//! Posts updates to a bot that has set a webhook.

use std::{io::Read, thread, time::Duration};

use scopecheck_harness::adapter::{Error, Result};
use serde_json::Value;
use ureq::{Agent, Body, http::Response};

use super::{Bot, Server, params};
use crate::{events::lock, inbound};

/// The pause before an update is posted again.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

impl Server {
    /// Posts `update` until the bot takes it, as Telegram does: a bot may set its webhook before it listens.
    pub(super) fn post(&self, bot: &Bot, update: &Value) -> Result<()> {
        let config = Agent::config_builder().proxy(None).max_redirects(0);
        let agent: Agent = config.http_status_as_error(false).build().into();
        loop {
            let webhook = lock(&bot.inbox).webhook.clone().unwrap_or_default();
            let field = |name: &str| webhook[name].as_str().unwrap_or_default();
            let request = (agent.post(field("url")).content_type("application/json"))
                .header("x-telegram-bot-api-secret-token", field("secret_token"));
            let why = match request.send(update.to_string()) {
                Ok(response) => match response.status() {
                    status if self.take_response(bot, response)? => status.to_string(),
                    _ => return Ok(()),
                },
                Err(error) => error.to_string(),
            };
            // Give up in time for the step that waits to say why.
            if self.events.time_left() < RETRY_PAUSE * 5 {
                return Err(Error::NotRun(format!("the bot's webhook failed: {why}")));
            }
            thread::sleep(RETRY_PAUSE);
        }
    }

    /// Records a webhook's response, and makes the call that it holds, if any. True if it is a refusal.
    fn take_response(&self, bot: &Bot, response: Response<Body>) -> Result<bool> {
        let (parts, reader) = response.into_parts();
        inbound::refuse_compressed(&parts.headers, &self.events);
        let mut body = Vec::new();
        if let Err(error) = reader.into_reader().read_to_end(&mut body) {
            self.events.unread("the response of a webhook", error);
        }
        let executor = tokio::runtime::Builder::new_current_thread().build()?;
        let params = executor.block_on(params::read(&parts.headers, None, &body.into()));
        let method = params["method"].as_str();
        let head = inbound::head(&format!("HTTP/1.1 {}", parts.status), &parts.headers);
        self.record(
            Some(bot),
            method.unwrap_or("a webhook's response"),
            head,
            &params,
        );
        if let Some(method) = method.filter(|_| parts.status.is_success()) {
            // Telegram tells nobody how such a call went.
            let _ = self.answer_at_once(bot, &method.to_lowercase(), &params);
        }
        Ok(!parts.status.is_success())
    }
}
