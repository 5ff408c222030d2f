//! The harness as an Agent Client Protocol client. A chat is a session.

use std::{
    collections::{BTreeMap, HashMap},
    io::{BufRead, BufReader, Write},
    process::{ChildStdin, ChildStdout},
    sync::{Arc, Mutex},
    thread,
};

use schemars::JsonSchema;
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Own, ToolServer},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Chat, Choice, Context, Door, Settings};
use crate::{
    events::{Event, Prompt, lock},
    expression::{Template, merge, strings_in, text_of},
};

const PROTOCOL_VERSION: u32 = 1;
/// JSON-RPC's code for a method that does not exist.
const NO_SUCH_METHOD: i32 = -32601;

/// The settings of an Agent Client Protocol door. Most agents need none.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "AcpDoor")]
pub(crate) struct Config {
    /// The id of a method to `authenticate` with, for an agent that demands it.
    authenticate: Option<String>,
    /// Fields to add to the parameters of `session/new`, such as `_meta`.
    session: Template,
    /// The id of the mode that a session is put in before a turn. With `none`, it stays as it is.
    mode: Template,
    /// The value of each configuration option that is set before a turn, by its id.
    options: Template,
    /// The agent cannot be given tool servers.
    no_servers: bool,
    /// The id of the option that means "once". The default is the first of kind `allow_once`.
    once: Option<String>,
    /// The same for "always", and `allow_always`.
    always: Option<String>,
    /// The same for "deny", and `reject_once`.
    deny: Option<String>,
}

impl Settings for Config {
    fn open(&self, context: Context) -> Result<Box<dyn Door>> {
        Ok(Box::new(Acp(Arc::new(Client {
            config: self.clone(),
            context,
            stdin: Mutex::default(),
            state: Mutex::default(),
        }))))
    }

    fn gives(&self) -> &[Own] {
        match self.no_servers {
            true => &[Own::Directory],
            false => &[Own::Directory, Own::Servers],
        }
    }
}

struct Acp(Arc<Client>);

struct Client {
    config: Config,
    context: Context,
    stdin: Mutex<Option<ChildStdin>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each request that has been sent. Its id is its place here.
    requests: Vec<Request>,
    /// Each chat's session, by profile and chat.
    sessions: HashMap<(String, String), Session>,
    /// Prompts that have not been answered.
    prompts: Vec<Prompt>,
    is_ready: bool,
    has_hung_up: bool,
}

#[derive(Clone)]
struct Session {
    id: String,
    /// The parameters that it was opened with.
    opened_with: Value,
}

enum Request {
    /// A `session/prompt`, whose response is the end of a turn.
    Turn {
        chat: String,
        message: String,
    },
    Waiting,
    Answered(Result<Value, String>),
}

impl Door for Acp {
    fn uses_stdio(&self) -> bool {
        true
    }

    fn attach(&self, stdin: ChildStdin, stdout: ChildStdout) -> Result<()> {
        *lock(&self.0.stdin) = Some(stdin);
        let client = Arc::clone(&self.0);
        thread::Builder::new().spawn(move || client.listen(stdout))?;
        Ok(())
    }

    fn is_ready(&self, _profile: &str) -> Result<bool> {
        let client = &self.0;
        if !lock(&client.state).is_ready {
            let about = json!({"name": "scopecheck", "version": env!("CARGO_PKG_VERSION")});
            let params = json!({
                "protocolVersion": PROTOCOL_VERSION,
                "clientCapabilities": {},
                "clientInfo": about,
            });
            client.call("initialize", params)?;
            if let Some(method) = &client.config.authenticate {
                client.call("authenticate", json!({"methodId": method}))?;
            }
            lock(&client.state).is_ready = true;
        }
        Ok(true)
    }

    fn say(&self, chat: &Chat, message: &str, text: &str) -> Result<()> {
        let session = self.0.session(chat)?;
        self.0.configure(chat, &session)?;
        let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
        let turn = Request::Turn {
            chat: chat.id.clone(),
            message: message.to_owned(),
        };
        self.0.ask("session/prompt", params, turn).map(drop)
    }

    fn answer(&self, chat: &Chat, prompt: &Prompt, choice: Choice) -> Result<()> {
        if chat.id != prompt.chat {
            let why = "in ACP, only the session that was asked can answer";
            return Err(Error::Unsupported(why.to_owned()));
        }
        let config = &self.0.config;
        let (id, kind) = match choice {
            Choice::Once => (&config.once, "allow_once"),
            Choice::Always => (&config.always, "allow_always"),
            Choice::Deny => (&config.deny, "reject_once"),
        };
        let (field, wanted) = id.as_deref().map_or(("kind", kind), |id| ("optionId", id));
        let options = &prompt.id["options"];
        let mut offered = options.as_array().into_iter().flatten();
        let option = offered.find(|option| option[field] == wanted);
        // With no way to say no just this once, the client may still decline to choose.
        if option.is_none() && choice == Choice::Deny && id.is_none() {
            return self.0.settle(prompt, json!({"outcome": "cancelled"}));
        }
        let option = option.ok_or_else(|| {
            Error::NotRun(format!("the prompt has no option `{wanted}`: {options}"))
        })?;
        let outcome = json!({"outcome": "selected", "optionId": option["optionId"]});
        self.0.settle(prompt, outcome)
    }

    fn cancel(&self, chat: &Chat) -> Result<()> {
        let params = json!({"sessionId": self.0.session(chat)?});
        self.0
            .send(json!({"method": "session/cancel", "params": params}))?;
        // The protocol has the client settle a cancelled turn's prompts.
        let prompts = lock(&self.0.state).prompts.clone();
        let mut own = prompts.iter().filter(|prompt| prompt.chat == chat.id);
        own.try_for_each(|prompt| self.0.settle(prompt, json!({"outcome": "cancelled"})))
    }

    /// A request is `{ method, params }`.
    fn request(&self, request: &Value) -> Result<Value> {
        let method = request["method"].as_str().unwrap_or_default();
        self.0.call(method, request["params"].clone())
    }

    fn reports_turn_end(&self) -> bool {
        true
    }

    fn issued(&self, chat: &Chat) -> BTreeMap<String, String> {
        let role = self
            .0
            .find(chat)
            .map(|it| ("session.chat".to_owned(), it.id));
        role.into_iter().collect()
    }
}

fn server(server: &ToolServer) -> Value {
    let variable = |(name, value)| json!({"name": name, "value": value});
    let env: Vec<_> = server.env.iter().map(variable).collect();
    json!({"name": server.name, "command": server.command, "args": server.args, "env": env})
}

impl Client {
    fn find(&self, chat: &Chat) -> Option<Session> {
        let key = (chat.profile.clone(), chat.id.clone());
        lock(&self.state).sessions.get(&key).cloned()
    }

    /// The id of the chat's session, which is opened if it is new.
    fn session(&self, chat: &Chat) -> Result<String> {
        let servers: Vec<_> = chat.begin.servers.iter().map(server).collect();
        let mut params = json!({"cwd": chat.names.text("workspace"), "mcpServers": servers});
        if let Some(session) = self.find(chat) {
            let is_same = |field: &str| params[field] == session.opened_with[field];
            let keeps_directory = chat.begin.directory.is_none() || is_same("cwd");
            if keeps_directory && (servers.is_empty() || is_same("mcpServers")) {
                return Ok(session.id);
            }
            let why =
                "an ACP session keeps the directory and the tool servers that it was opened with";
            return Err(Error::Unsupported(why.to_owned()));
        }
        if let more @ Value::Object(_) = self.config.session.value(&chat.names)? {
            merge(&mut params, more);
        }
        let id = text_of(self.call("session/new", params.clone())?["sessionId"].clone());
        let session = Session {
            id: id.clone(),
            opened_with: params,
        };
        let key = (chat.profile.clone(), chat.id.clone());
        lock(&self.state).sessions.insert(key, session);
        Ok(id)
    }

    fn configure(&self, chat: &Chat, session: &str) -> Result<()> {
        let mode = self.config.mode.value(&chat.names)?;
        if !mode.is_null() {
            self.call(
                "session/set_mode",
                json!({"sessionId": session, "modeId": mode}),
            )?;
        }
        for (option, value) in self.config.options.pairs(&chat.names)? {
            let params = json!({"sessionId": session, "configId": option, "value": value});
            self.call("session/set_config_option", params)?;
        }
        Ok(())
    }

    /// Sends a request, and waits for its result.
    fn call(&self, method: &str, params: Value) -> Result<Value> {
        let id = self.ask(method, params, Request::Waiting)?;
        let what = format!("the answer to `{method}`");
        self.context.events.wait(&what, || {
            let state = lock(&self.state);
            match &state.requests[id] {
                Request::Answered(Ok(result)) => Ok(Some(result.clone())),
                Request::Answered(Err(why)) => {
                    Err(Error::NotRun(format!("`{method}` failed: {why}")))
                }
                _ if state.has_hung_up => Err(Error::NotRun(format!(
                    "the runtime closed its output instead of answering `{method}`"
                ))),
                _ => Ok(None),
            }
        })
    }

    fn ask(&self, method: &str, params: Value, request: Request) -> Result<usize> {
        let id = {
            let requests = &mut lock(&self.state).requests;
            requests.push(request);
            requests.len() - 1
        };
        self.send(json!({"id": id, "method": method, "params": params}))?;
        Ok(id)
    }

    fn settle(&self, prompt: &Prompt, outcome: Value) -> Result<()> {
        lock(&self.state).prompts.retain(|open| open != prompt);
        self.send(json!({"id": prompt.id["request"], "result": {"outcome": outcome}}))
    }

    fn send(&self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        let line = format!("{message}\n");
        let mut stdin = lock(&self.stdin);
        match stdin.as_mut().map(|pipe| pipe.write_all(line.as_bytes())) {
            Some(Ok(())) => Ok(()),
            _ => Err(Error::NotRun(
                "the runtime no longer reads its input".to_owned(),
            )),
        }
    }

    fn listen(&self, stdout: ChildStdout) {
        for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
            // Some agents print a banner or a log line among their messages.
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            match (message["method"].as_str(), message.get("id")) {
                (Some("session/update"), None) => self.on_update(&message["params"]),
                (Some("session/request_permission"), Some(id)) => {
                    self.on_prompt(id, &message["params"]);
                }
                (Some(_), Some(id)) => {
                    let error = json!({"code": NO_SUCH_METHOD, "message": "Method not found"});
                    // If the runtime is gone, the next step says so.
                    let _ = self.send(json!({"id": id, "error": error}));
                }
                (None, Some(id)) => self.on_response(id, &message),
                (_, None) => {}
            }
        }
        lock(&self.state).has_hung_up = true;
        self.context.events.wake();
    }

    fn on_response(&self, id: &Value, response: &Value) {
        let error = response.get("error").filter(|error| !error.is_null());
        let error = error.map(|error| {
            let [message, data] = ["message", "data"].map(|field| text_of(error[field].clone()));
            format!("{message} {data}").trim().to_owned()
        });
        let mut state = lock(&self.state);
        let id = id.as_u64().and_then(|id| usize::try_from(id).ok());
        match id.and_then(|id| state.requests.get_mut(id)) {
            Some(Request::Turn { chat, message }) => self.context.events.push(Event::TurnEnded {
                chat: chat.clone(),
                message: Some(message.clone()),
                error,
            }),
            Some(request) => {
                *request = Request::Answered(error.map_or(Ok(response["result"].clone()), Err));
                self.context.events.wake();
            }
            None => {}
        }
    }

    fn on_update(&self, params: &Value) {
        let update = &params["update"];
        let (sink, text) = match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => ("chat", text_of(update["content"]["text"].clone())),
            Some("agent_thought_chunk" | "tool_call" | "tool_call_update") => {
                ("progress", strings_in(update) + "\n")
            }
            _ => return,
        };
        self.context.events.push(Event::Message {
            profile: None,
            chat: self.chat_of(params),
            sink: sink.to_owned(),
            text,
        });
    }

    fn on_prompt(&self, id: &Value, params: &Value) {
        let prompt = Prompt {
            profile: None,
            chat: self.chat_of(params),
            id: json!({"request": id, "options": params["options"]}),
            text: strings_in(&params["toolCall"]),
        };
        lock(&self.state).prompts.push(prompt.clone());
        self.context.events.push(Event::Prompt(prompt));
    }

    /// The chat that a message is addressed to. A session that no chat has stands for itself.
    fn chat_of(&self, params: &Value) -> String {
        let session = text_of(params["sessionId"].clone());
        let state = lock(&self.state);
        let known = state.sessions.iter().find(|(_, it)| it.id == session);
        known.map_or(session.clone(), |((_, chat), _)| chat.clone())
    }
}
