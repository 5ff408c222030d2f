//! The loop that lets a model drive the runtime, through OpenAI's chat completions API.

mod builtin;
mod wishes;

use std::{pin::Pin, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Error, Result, Runtime,
    chat::transcript::{Entry, Role},
    error::Doing,
    upstream::Connection,
};

pub(crate) use wishes::Wishes;

/// A model that never stops calling tools is stopped after this many requests in one turn.
const MAX_REQUESTS: usize = 1000;

/// A model behind a chat completions endpoint.
#[derive(Clone, Debug)]
pub struct Model {
    url: String,
    name: String,
}

impl Model {
    /// The model `name` at `base_url`, such as `http://127.0.0.1:8080/v1`.
    pub fn new(base_url: &str, name: &str) -> Self {
        Self {
            url: format!("{}/chat/completions", base_url.trim_end_matches('/')),
            name: name.to_owned(),
        }
    }
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
    tool_calls: Option<Vec<Call>>,
}

#[derive(Deserialize)]
struct Call {
    id: String,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: String,
}

impl Runtime {
    /// Has `model` answer what the current activity has [heard](Self::hear), running
    /// the tools that it calls. Returns its last words, for [`Activity::finish`](crate::Activity::finish).
    ///
    /// The future is boxed because a sub-agent's loop runs inside its parent's.
    pub fn converse<'a>(
        &'a self,
        model: &'a Model,
    ) -> Pin<Box<dyn Future<Output = Result<String>> + Send + 'a>> {
        Box::pin(async move {
            let outlet = self.outlet()?;
            for _ in 0..MAX_REQUESTS {
                let message = self.complete(model).await?;
                let mut reply = outlet.reply();
                reply.push(&message.content.unwrap_or_default());
                let words = reply.close();
                let calls = message.tool_calls.unwrap_or_default();
                if calls.is_empty() {
                    return Ok(words);
                }
                for call in calls {
                    self.call(model, call).await?;
                }
            }
            let message = format!("the model made more than {MAX_REQUESTS} requests in one turn");
            Err(Error::Invalid(message))
        })
    }

    /// The names of the tools that the current activity's model is offered.
    pub async fn tool_names(&self) -> Result<Vec<String>> {
        let of_servers = self.server_tools().await?.into_iter();
        Ok(builtin::names()
            .chain(of_servers.map(|tool| tool.full_name()))
            .collect())
    }

    /// Runs one of those tools with a JSON object of `arguments`, as the model would.
    /// Its result is added to the history, and returned masked.
    ///
    /// The tools that start an agent need a model, so only [`converse`](Self::converse) can run them.
    pub async fn use_tool(&self, name: &str, arguments: &str) -> Result<String> {
        let outlet = self.outlet()?;
        let earlier = outlet.prompt().len();
        let mut servers = self.parts().servers(&outlet.scope).into_iter();
        let result = match servers.find_map(|server| Some((server.tool_in(name)?, server))) {
            Some((tool, server)) => server.call(&outlet.scope, tool, arguments).await?,
            None => builtin::call(self, name, arguments).await?,
        };
        outlet.record(
            &Role::Output,
            &self.parts().tool_result(name, arguments, result),
        );
        Ok(outlet.prompt().into_iter().skip(earlier).collect())
    }

    async fn model_request(&self, name: &str) -> Result<String> {
        let scope = self.scope()?;
        let mut instructions = vec!["You are a helpful agent.".to_owned()];
        instructions.extend(self.memories(&scope));
        let mut messages = vec![json!({ "role": "system", "content": instructions.join("\n") })];
        for entry in scope.streams.transcript.entries() {
            append(&mut messages, entry);
        }
        let mut tools = builtin::definitions();
        for tool in self.server_tools().await? {
            tools.push(definition(
                &tool.full_name(),
                &tool.description,
                &tool.parameters,
            ));
        }
        Ok(json!({ "model": name, "messages": messages, "tools": tools }).to_string())
    }

    async fn complete(&self, model: &Model) -> Result<Message> {
        // A local model needs no key.
        let key = self
            .parts()
            .upstream_key(&*self.scope()?)
            .unwrap_or_default();
        let request = self.model_request(&model.name).await?;
        let connection = Arc::new(Connection::new(&model.url, key));
        let response = connection.post(request).await?;
        let response: Value = serde_json::from_str(&response).doing("read the model's reply")?;
        // The parser's own message would quote the reply, which is not yet masked.
        Message::deserialize(&response["choices"][0]["message"])
            .map_err(|_| Error::Invalid("the model's reply is not a chat completion".into()))
    }

    /// Runs a tool for the model, and adds its result or its error to the history.
    async fn call(&self, model: &Model, Call { id, function }: Call) -> Result<()> {
        let outlet = self.outlet()?;
        let Function { name, arguments } = function;
        let tool = name.clone();
        outlet.record(&Role::Call { id, tool }, &arguments);
        let result = match name.as_str() {
            builtin::DELEGATE | builtin::DELEGATE_LATER | builtin::RUN_JOB => {
                builtin::nest(self, model, &name, &arguments).await
            }
            _ => self.use_tool(&name, &arguments).await.map(drop),
        };
        if let Err(error) = result {
            outlet.error(&error.to_string());
        }
        Ok(())
    }
}

/// Adds an entry as the API wants it: each call is followed by exactly one result.
fn append(messages: &mut Vec<Value>, Entry { role, text, .. }: Entry) {
    match role {
        Role::User => messages.push(json!({ "role": "user", "content": text })),
        Role::Model => messages.push(json!({ "role": "assistant", "content": text })),
        Role::Call { id, tool } => {
            let function = json!({ "name": tool, "arguments": text });
            let call = json!({ "id": id, "type": "function", "function": function });
            messages.push(json!({ "role": "assistant", "content": null, "tool_calls": [call] }));
            messages.push(json!({ "role": "tool", "tool_call_id": id, "content": "" }));
        }
        Role::Output => match messages.last_mut() {
            Some(result) if result["role"] == "tool" => {
                let earlier = result["content"].as_str().unwrap_or_default();
                result["content"] = json!(format!("{earlier}{text}"));
            }
            // A background command ended after its call was over.
            _ => messages.push(json!({ "role": "system", "content": text })),
        },
    }
}

fn definition(name: &str, description: &str, parameters: &Value) -> Value {
    let function = json!({ "name": name, "description": description, "parameters": parameters });
    json!({ "type": "function", "function": function })
}
