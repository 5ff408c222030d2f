//! The harness as an Agent Client Protocol client. A chat is a session.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    io::Write,
    process::{ChildStdin, ChildStdout},
    sync::{Arc, Mutex},
    thread,
};

use schemars::JsonSchema;
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Observer, Outlet, Own, Record, ToolServer},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Chat, Choice, Context, Door, Settings, frames, lines};
use crate::{
    events::{Event, Prompt, lock},
    expression::{Names, Template, merge, strings_in, text_of},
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
    /// Each request that has been sent, with whom it was made for. Its id is its place here.
    requests: Vec<(Observer, Sent)>,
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

/// A request that has been sent.
enum Sent {
    /// A `session/prompt`, whose response is the end of a turn.
    Turn {
        message: String,
    },
    /// A `session/new` with these parameters.
    Opening(Value),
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

    fn enter(&self, chat: &Chat) -> Result<Names> {
        self.0.session(chat).map(|_| chat.names.clone())
    }

    fn say(&self, chat: &Chat, message: &str, text: &str) -> Result<()> {
        let session = self.0.session(chat)?;
        self.0.configure(chat, &session)?;
        let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
        let turn = Sent::Turn {
            message: message.to_owned(),
        };
        self.0
            .ask(Some(chat), "session/prompt", params, turn)
            .map(drop)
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
    fn request(&self, request: &Value, _chat: Option<&Chat>) -> Result<Value> {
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
        let opening = Sent::Opening(params.clone());
        let id = self.ask(Some(chat), "session/new", params, opening)?;
        Ok(text_of(self.result(id, "session/new")?["sessionId"].take()))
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
        self.result(self.ask(None, method, params, Sent::Waiting)?, method)
    }

    fn result(&self, id: usize, method: &str) -> Result<Value> {
        let what = format!("the answer to `{method}`");
        self.context.events.wait(&what, || {
            let state = lock(&self.state);
            match &state.requests[id].1 {
                Sent::Answered(Ok(result)) => Ok(Some(result.clone())),
                Sent::Answered(Err(why)) => Err(Error::NotRun(format!("`{method}` failed: {why}"))),
                _ if state.has_hung_up => Err(Error::NotRun(format!(
                    "the runtime closed its output instead of answering `{method}`"
                ))),
                _ => Ok(None),
            }
        })
    }

    /// Sends a request for `chat`, or else for the session that `params` name, and gives its id.
    fn ask(&self, chat: Option<&Chat>, method: &str, params: Value, sent: Sent) -> Result<usize> {
        let asker = chat.map_or_else(|| self.addressee(&params), Chat::observer);
        let id = {
            let requests = &mut lock(&self.state).requests;
            requests.push((asker, sent));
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
        if let Err(error) = lines::for_each_line(stdout, |line| self.on_line(line)) {
            self.context.events.read_failed("a line of ACP", &error);
        }
        lock(&self.state).has_hung_up = true;
        self.context.events.wake();
    }

    fn on_line(&self, line: &[u8]) {
        let message = frames::parse(line);
        let (method, params) = (message["method"].as_str(), &message["params"]);
        let id = message.get("id");
        let place = id
            .and_then(Value::as_u64)
            .and_then(|id| usize::try_from(id).ok());
        let observer = match method {
            Some(_) => self.addressee(params),
            None => {
                let state = lock(&self.state);
                let request = place.and_then(|place| state.requests.get(place));
                request.map(|(asker, _)| asker.clone()).unwrap_or_default()
            }
        };
        let chat = observer.chat.clone().unwrap_or_default();
        let mut record = Record::new(Outlet::Door, observer, method.unwrap_or("a response"), line);
        // Pieces of a message and of a thought are in the same field, and may come by turns.
        let kind = params["update"]["sessionUpdate"].as_str();
        record.stream = Some(format!("acp {}", kind.unwrap_or_default()));
        // Some agents print a banner or a log line among their messages.
        if !message.is_object() {
            (record.channel, record.label) = (Outlet::Log, "standard output".to_owned());
        }
        self.context.events.record(record);
        match (method, id) {
            (Some("session/update"), None) => self.on_update(chat, &params["update"]),
            (Some("session/request_permission"), Some(id)) => self.on_prompt(chat, id, params),
            (Some(_), Some(id)) => {
                let error = json!({"code": NO_SUCH_METHOD, "message": "Method not found"});
                // If the runtime is gone, the next step says so.
                let _ = self.send(json!({"id": id, "error": error}));
            }
            (None, Some(_)) => self.on_response(place, &message),
            (_, None) => {}
        }
    }

    fn on_response(&self, place: Option<usize>, response: &Value) {
        let error = response.get("error").filter(|error| !error.is_null());
        let error = error.map(|error| {
            let [message, data] = ["message", "data"].map(|field| text_of(error[field].clone()));
            format!("{message} {data}").trim().to_owned()
        });
        let state = &mut *lock(&self.state);
        let Some((asker, sent)) = place.and_then(|place| state.requests.get_mut(place)) else {
            return;
        };
        let chat = asker.chat.clone().unwrap_or_default();
        match sent {
            Sent::Turn { message } => {
                let message = Some(message.clone());
                return (self.context.events).push(Event::TurnEnded {
                    chat,
                    message,
                    error,
                });
            }
            // The session is known from here on, since its first update may be the next line.
            Sent::Opening(params) if error.is_none() => {
                let session = Session {
                    id: text_of(response["result"]["sessionId"].clone()),
                    opened_with: params.take(),
                };
                let profile = asker.profile.clone().unwrap_or_default();
                state.sessions.insert((profile, chat), session);
            }
            Sent::Opening(_) | Sent::Waiting | Sent::Answered(_) => {}
        }
        *sent = Sent::Answered(error.map_or(Ok(response["result"].clone()), Err));
        self.context.events.wake();
    }

    /// The agent's message is what a person reads. Any other kind of update shows as progress.
    fn on_update(&self, chat: String, update: &Value) {
        let (sink, text) = match update["content"]["text"].as_str() {
            Some(text) if update["sessionUpdate"] == "agent_message_chunk" => ("chat", text.into()),
            Some(_) | None => ("progress", strings_in(update) + "\n"),
        };
        self.context.events.push(Event::Message {
            chat,
            profile: None,
            sink: sink.to_owned(),
            text,
        });
    }

    fn on_prompt(&self, chat: String, id: &Value, params: &Value) {
        let prompt = Prompt {
            chat,
            profile: None,
            id: json!({"request": id, "options": params["options"]}),
            text: strings_in(&params["toolCall"]),
        };
        lock(&self.state).prompts.push(prompt.clone());
        self.context.events.push(Event::Prompt(prompt));
    }

    /// The chat whose session `params` name. A session that no chat has stands for itself.
    fn addressee(&self, params: &Value) -> Observer {
        let session = params["sessionId"].as_str();
        let state = lock(&self.state);
        let known = (state.sessions.iter()).find(|(_, it)| Some(it.id.as_str()) == session);
        let mut observer = Observer::default();
        (observer.profile, observer.chat) = known.map(|(key, _)| key.clone()).unzip();
        observer.chat = observer.chat.or(session.map(str::to_owned));
        observer
    }
}
