//! The runtime as an agent of the [Agent Client Protocol](https://agentclientprotocol.com) (ACP), version 1.
//!
//! Each session is one chat, with its own directory and tool servers.
//!
//! It extends ACP, so that the recipe can drive profiles, users, jobs and runs. The *settings* below are
//! `profile`, `directory`, `key` and `restrictions`. The tools `delegate` and `run_job` take them too.
//!
//! | Extension | Meaning |
//! |---|---|
//! | `_meta` of `session/new` | `chat`, the id that the session should have; `profile`, with `--multiplexed`; `ignore_cwd`, to work in the profile's directory |
//! | The configuration option `turn` | JSON text with the `user` and the settings of the session's next turns, but for `profile` |
//! | `_reference/job` | Runs the stored job with this `id`, or a `task` with settings and a chat to `report_to`. It answers when the job is over |
//! | `_reference/run` | The same for the body of a request to `/v1/runs` |

use std::{
    collections::HashMap,
    io::{BufRead, Write},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Activity, Answer, Conversation, Model, Opening, Options, Result, Runtime,
    agent::Wishes,
    api::RunRequest,
    chat::{Address, Delivery, Purpose, transcript::Role},
    error::Doing,
    sink::Sink,
    system::{lock, unique_id},
    tools::{Restriction, ToolServer},
};

/// A JSON-RPC error's code and message.
type Failure = (i64, String);

/// Keeps a session from taking a second turn.
type Busy = tokio::sync::OwnedMutexGuard<()>;

const PARSE_ERROR: i64 = -32700;
const NO_SUCH_METHOD: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const INTERNAL_ERROR: i64 = -32603;

/// The id of each mode. A session starts in the first.
const MODES: [&str; 3] = ["ask", "auto", "read-only"];

/// The id, ACP's kind and the meaning of each option in a request for permission.
const CHOICES: [(&str, &str, Answer); 3] = [
    ("once", "allow_once", Answer::Once),
    ("always", "allow_always", Answer::Always),
    ("deny", "reject_once", Answer::Deny),
];

/// Serves one client, one JSON-RPC message on each line, until `input` ends. It blocks.
pub fn serve(
    runtime: Runtime,
    model: Model,
    input: impl BufRead,
    output: impl Write + Send + 'static,
) -> Result<()> {
    let client = Arc::new(Client {
        output: Mutex::new(Box::new(output)),
        questions: Mutex::default(),
    });
    let listener = Arc::clone(&client);
    runtime.on_delivery(move |delivery| listener.deliver(delivery));
    let mut agent = Agent {
        runtime,
        model,
        client,
        sessions: HashMap::new(),
    };

    let executor = tokio::runtime::Runtime::new().doing("start the executor")?;
    let served = executor.block_on(async {
        for line in input.split(b'\n') {
            agent.receive(&line.doing("read from the client")?);
        }
        agent.runtime.flush_log().await
    });
    // A turn may still be waiting for the model.
    executor.shutdown_timeout(Duration::from_secs(1));
    served
}

struct Agent {
    runtime: Runtime,
    model: Model,
    client: Arc<Client>,
    sessions: HashMap<String, Session>,
}

struct Session {
    profile: String,
    /// What the client asks of its next turns.
    wishes: Wishes,
    options: Options,
    read_only: bool,
    /// Held while a turn runs.
    turn: Arc<tokio::sync::Mutex<()>>,
}

struct Client {
    output: Mutex<Box<dyn Write + Send>>,
    /// The session that each open question was put to.
    questions: Mutex<HashMap<String, Address>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewSession {
    cwd: PathBuf,
    mcp_servers: Vec<Server>,
    #[serde(default, rename = "_meta")]
    meta: SessionMeta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SessionMeta {
    /// The id that the session is to have, if no other has it.
    chat: Option<String>,
    profile: Option<String>,
    /// It works in its profile's directory, and not in `cwd`.
    ignore_cwd: bool,
}

#[derive(Deserialize)]
struct Server {
    name: String,
    command: PathBuf,
    args: Vec<String>,
    env: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

impl Agent {
    fn receive(&mut self, line: &[u8]) {
        let Ok(message) = serde_json::from_slice::<Value>(line) else {
            let failure = (PARSE_ERROR, "the line is not JSON".to_owned());
            return self.client.respond(&Value::Null, Err(failure));
        };
        let (id, params) = (&message["id"], &message["params"]);
        let result = match message["method"].as_str() {
            None => return self.take_answer(id, &message["result"]),
            Some("initialize") => Ok(json!({
                "protocolVersion": 1,
                "agentCapabilities": {},
                "agentInfo": { "name": "reference", "version": env!("CARGO_PKG_VERSION") },
                "authMethods": [],
            })),
            Some("session/new") => self.new_session(params),
            Some("session/set_mode") => self.set_mode(params),
            Some("session/cancel") => self.cancel(params),
            Some("session/set_config_option") => self.set_wishes(params),
            Some(method) => match self.begin(method, params) {
                Ok((turn, busy)) => return self.respond_when_over(id, turn, busy),
                Err(failure) => Err(failure),
            },
        };
        if message.get("id").is_some() {
            self.client.respond(id, result);
        }
    }

    fn new_session(&mut self, params: &Value) -> Result<Value, Failure> {
        let request: NewSession = parse(params, "cwd, and mcpServers that use stdio")?;
        if !request.cwd.is_absolute() {
            return Err(invalid("cwd must be an absolute path"));
        }
        let mut options = Options::default();
        if !request.meta.ignore_cwd {
            options = options.directory(request.cwd);
        }
        for server in request.mcp_servers {
            let variables = server.env.into_iter().map(|v| (v.name, v.value)).collect();
            let server = ToolServer::new(&server.name, server.command, server.args, variables);
            options = options.server(server);
        }
        let id = request
            .meta
            .chat
            .filter(|id| !self.sessions.contains_key(id));
        let id = id.unwrap_or_else(|| unique_id("session_"));
        let launch_profile = || self.runtime.launch().profile().to_owned();
        let session = Session {
            profile: request.meta.profile.unwrap_or_else(launch_profile),
            wishes: Wishes::default(),
            options,
            read_only: false,
            turn: Arc::default(),
        };
        self.sessions.insert(id.clone(), session);
        let available = MODES.map(|mode| json!({ "id": mode, "name": mode }));
        let modes = json!({ "currentModeId": MODES[0], "availableModes": available });
        Ok(json!({ "sessionId": id, "modes": modes }))
    }

    fn set_mode(&mut self, params: &Value) -> Result<Value, Failure> {
        let mode = MODES.into_iter().find(|&mode| params["modeId"] == mode);
        let mode = mode.ok_or_else(|| invalid("modeId must be ask, auto or read-only"))?;
        let (address, session) = self.session(params)?;
        session.read_only = mode == "read-only";
        self.runtime.set_permissive(&address, mode == "auto");
        Ok(json!({}))
    }

    fn set_wishes(&mut self, params: &Value) -> Result<Value, Failure> {
        let value = params["value"]
            .as_str()
            .filter(|_| params["configId"] == "turn");
        let wishes = serde_json::from_str(value.unwrap_or_default());
        let wishes = wishes.map_err(|_| invalid("expected the option `turn`, as JSON text"))?;
        self.session(params)?.1.wishes = wishes;
        Ok(json!({ "configOptions": [] }))
    }

    fn cancel(&mut self, params: &Value) -> Result<Value, Failure> {
        let (address, _) = self.session(params)?;
        self.runtime.stop(&address);
        Ok(json!({}))
    }

    /// Begins what `method` asks for. A chat's turn comes with the lock on its session.
    fn begin(&mut self, method: &str, params: &Value) -> Result<(Activity, Option<Busy>), Failure> {
        let (runtime, launch_profile) = (&self.runtime, self.runtime.launch().profile());
        let (turn, task) = match (method, params["id"].as_str()) {
            ("session/prompt", _) => return self.prompt(params),
            ("_reference/job", Some(id)) => (runtime.begin_job(id), None),
            ("_reference/job", None) => {
                let wishes: Wishes = parse(params, "a task, and its settings")?;
                let options = wishes.added_to(Options::default()).map_err(internal)?;
                let profile = wishes.profile.as_deref().unwrap_or(launch_profile);
                let job = runtime.begin_with(profile, Opening::Cron, options);
                (job, params["task"].as_str())
            }
            ("_reference/run", _) => {
                let request = RunRequest::parse(params.to_string().as_bytes());
                let request = request.map_err(|error| invalid(&error.to_string()))?;
                let profile = request.profile().unwrap_or(launch_profile).to_owned();
                let run = runtime.begin(&profile, Opening::Run(request));
                (run, params["input"].as_str())
            }
            _ => return Err((NO_SUCH_METHOD, "method not found".to_owned())),
        };
        let turn = turn.map_err(internal)?;
        if let Some(task) = task {
            turn.outlet().record(&Role::User, task);
        }
        Ok((turn, None))
    }

    fn prompt(&mut self, params: &Value) -> Result<(Activity, Option<Busy>), Failure> {
        let blocks: Vec<Value> = parse(&params["prompt"], "a list of content blocks")?;
        let text_or_link = |block: &Value| {
            let text = block["text"].as_str().or(block["uri"].as_str());
            text.map(str::to_owned)
        };
        let text: Vec<_> = blocks.iter().filter_map(text_or_link).collect();
        let (address, session) = self.session(params)?;
        let busy = Arc::clone(&session.turn).try_lock_owned();
        let busy = busy.map_err(|_| invalid("the session already has a turn"))?;
        let options = session.wishes.added_to(session.options.clone());
        let mut options = options.map_err(internal)?;
        if session.read_only {
            options = options.restrict(Restriction::NoShell);
            options = options.restrict(Restriction::NoWriting);
        }
        // ACP names no user, so by default each session is its own.
        let chat = address.chat().unwrap_or_default();
        let user = session.wishes.user.as_deref().unwrap_or(chat);
        let opening = Opening::Chat(Conversation::new(chat, user));
        let turn = self.runtime.begin_with(address.profile(), opening, options);
        let turn = turn.map_err(internal)?;
        turn.outlet().record(&Role::User, &text.join("\n"));
        Ok((turn, Some(busy)))
    }

    fn respond_when_over(&self, id: &Value, turn: Activity, busy: Option<Busy>) {
        let (runtime, model) = (self.runtime.clone(), self.model.clone());
        let (client, id) = (Arc::clone(&self.client), id.clone());
        tokio::spawn(async move {
            let result = take_turn(&runtime, &model, turn).await;
            drop(busy);
            client.respond(&id, result);
        });
    }

    /// Takes the client's response to a request for permission. Anything but a yes is a no.
    fn take_answer(&self, id: &Value, result: &Value) {
        let question = id.as_str().unwrap_or_default();
        let Some(asked) = lock(&self.client.questions).remove(question) else {
            return;
        };
        let chosen = &result["outcome"]["optionId"];
        let choice = CHOICES.into_iter().find(|(id, ..)| chosen == id);
        let answer = choice.map_or(Answer::Deny, |(.., answer)| answer);
        self.runtime.answer(&asked, question, answer);
    }

    fn session(&mut self, params: &Value) -> Result<(Address, &mut Session), Failure> {
        let id = params["sessionId"].as_str().unwrap_or_default();
        let session = self.sessions.get_mut(id);
        let session = session.ok_or_else(|| invalid("there is no such session"))?;
        Ok((Address::new(&session.profile, id), session))
    }
}

async fn take_turn(runtime: &Runtime, model: &Model, turn: Activity) -> Result<Value, Failure> {
    match turn.until_stopped(runtime.converse(model)).await {
        None => Ok(json!({ "stopReason": "cancelled" })),
        Some(Ok(words)) => {
            turn.finish(&words);
            Ok(json!({ "stopReason": "end_turn" }))
        }
        Some(Err(error)) => {
            let masked = turn.outlet().masked(Sink::Error, &error.to_string());
            turn.fail(&error.to_string());
            Err((INTERNAL_ERROR, masked.concat()))
        }
    }
}

impl Client {
    fn deliver(&self, Delivery { to, purpose, text }: &Delivery) {
        let Some(session) = to.chat() else { return };
        match purpose {
            // The client has had the whole reply as deltas.
            Purpose::Reply => {}
            Purpose::Delta | Purpose::Message | Purpose::Report => {
                let content = json!({ "type": "text", "text": text });
                let update = json!({ "sessionUpdate": "agent_message_chunk", "content": content });
                let params = json!({ "sessionId": session, "update": update });
                self.send(json!({ "method": "session/update", "params": params }));
            }
            Purpose::Question(id) => {
                lock(&self.questions).insert(id.clone(), to.clone());
                let option = |(id, kind, _)| json!({ "optionId": id, "name": id, "kind": kind });
                let params = json!({
                    "sessionId": session,
                    "toolCall": { "toolCallId": id, "title": text, "kind": "execute" },
                    "options": CHOICES.map(option),
                });
                let method = "session/request_permission";
                self.send(json!({ "id": id, "method": method, "params": params }));
            }
        }
    }

    fn respond(&self, id: &Value, result: Result<Value, Failure>) {
        self.send(match result {
            Ok(result) => json!({ "id": id, "result": result }),
            Err((code, message)) => {
                json!({ "id": id, "error": { "code": code, "message": message } })
            }
        });
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let mut output = lock(&self.output);
        // If the client has gone, its input ends too, and that stops the agent.
        let _ = writeln!(output, "{message}").and_then(|()| output.flush());
    }
}

/// The error says what was `expected`, and quotes nothing: a server's variables are secrets.
fn parse<T: DeserializeOwned>(params: &Value, expected: &str) -> Result<T, Failure> {
    T::deserialize(params).map_err(|_| invalid(&format!("expected {expected}")))
}

fn internal(error: crate::Error) -> Failure {
    (INTERNAL_ERROR, error.to_string())
}

fn invalid(message: &str) -> Failure {
    (INVALID_PARAMS, message.to_owned())
}
