//! A client for tool servers that speak the Model Context Protocol (MCP) on their standard streams.

use std::{fmt, io, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::Mutex,
};

use crate::{
    Result, Runtime, Variables,
    child::{command::host_directory, environment, process::within},
    error::Doing,
    scope::Scope,
};

const PROTOCOL_VERSION: &str = "2025-06-18";
/// Stands between a server's name and its tool's, in the name that the model sees.
const SEPARATOR: &str = "__";
/// JSON-RPC's error code for a method that is not offered.
const NO_SUCH_METHOD: i64 = -32601;

/// A tool server. It starts when it is first needed, and stops when its last clone is dropped.
///
/// Clones share one process. The runtime keeps no table of servers, so two
/// sessions share a server only if they were given clones of one value.
#[derive(Clone)]
pub struct ToolServer {
    name: String,
    program: PathBuf,
    arguments: Vec<String>,
    variables: Variables,
    connection: Arc<Mutex<Option<Connection>>>,
}

/// A tool that a server offers.
#[derive(Deserialize)]
pub(crate) struct ServerTool {
    #[serde(skip)]
    server: String,
    name: String,
    #[serde(default)]
    pub(crate) description: String,
    #[serde(default, rename = "inputSchema")]
    pub(crate) parameters: Value,
}

struct Connection {
    _child: Child,
    requests: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl Runtime {
    /// The tools of the current activity's servers.
    pub(crate) async fn server_tools(&self) -> Result<Vec<ServerTool>> {
        let scope = self.scope()?;
        let mut tools = Vec::new();
        for server in self.parts().servers(&scope) {
            let mut listed = server.ask(&scope, "tools/list", json!({})).await?;
            let listed: Vec<ServerTool> =
                serde_json::from_value(listed["tools"].take()).doing("read a list of tools")?;
            tools.extend(listed.into_iter().map(|tool| ServerTool {
                server: server.name.clone(),
                ..tool
            }));
        }
        Ok(tools)
    }
}

impl ServerTool {
    /// The name that the model knows it by.
    pub(crate) fn full_name(&self) -> String {
        format!("{}{SEPARATOR}{}", self.server, self.name)
    }
}

impl ToolServer {
    /// A server that `program` runs. It gets `variables` and the likes of `PATH`,
    /// but no identity and none of the profile's secrets.
    pub fn new(
        name: &str,
        program: impl Into<PathBuf>,
        arguments: Vec<String>,
        variables: Variables,
    ) -> Self {
        Self {
            name: name.to_owned(),
            program: program.into(),
            arguments,
            variables,
            connection: Arc::default(),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn variables(&self) -> &Variables {
        &self.variables
    }

    /// The server's own name for a tool, if `full_name` is one of its tools.
    pub(crate) fn tool_in<'a>(&self, full_name: &'a str) -> Option<&'a str> {
        full_name.strip_prefix(&self.name)?.strip_prefix(SEPARATOR)
    }

    /// Calls a tool, and returns the text of its result, unmasked.
    pub(crate) async fn call(&self, scope: &Scope, tool: &str, arguments: &str) -> Result<String> {
        let arguments: Value = serde_json::from_str(arguments).doing("read a tool's arguments")?;
        let call = json!({ "name": tool, "arguments": arguments });
        let result = self.ask(scope, "tools/call", call).await?;
        let blocks = result["content"].as_array().into_iter().flatten();
        Ok(blocks.filter_map(|block| block["text"].as_str()).collect())
    }

    async fn ask(&self, scope: &Scope, method: &str, params: Value) -> Result<Value> {
        let timeout = scope.profile.policy()?.terminal.timeout;
        let mut slot = self.connection.lock().await;
        // It is put back only after a whole exchange, so no caller gets another's reply.
        let mut connection = match slot.take() {
            Some(connection) => connection,
            None => self.connect(scope, timeout).await?,
        };
        let result = within(Some(timeout), connection.ask(method, params)).await?;
        *slot = Some(connection);
        Ok(result)
    }

    async fn connect(&self, scope: &Scope, timeout: Duration) -> Result<Connection> {
        let mut variables = environment::for_shared_process(scope);
        variables.extend(self.variables.iter());
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command.current_dir(host_directory(scope)?);
        command.env_clear().envs(variables.iter());
        // Its standard error would reach ours unmasked.
        command.stderr(Stdio::null()).kill_on_drop(true);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let child = child.doing_to("start the tool server", &self.program)?;
        within(Some(timeout), Connection::open(child)).await
    }
}

impl fmt::Debug for ToolServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ToolServer").field(&self.name).finish()
    }
}

impl Connection {
    async fn open(mut child: Child) -> io::Result<Self> {
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (requests, replies) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let mut connection = Self {
            _child: child,
            requests,
            replies: BufReader::new(replies).lines(),
            last_id: 0,
        };
        let hello = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "capabilities": {},
            "clientInfo": { "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION") },
        });
        connection.ask("initialize", hello).await?;
        let ready = json!({ "method": "notifications/initialized" });
        connection.send(ready).await?;
        Ok(connection)
    }

    async fn ask(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.last_id += 1;
        let request = json!({ "id": self.last_id, "method": method, "params": params });
        self.send(request).await?;
        while let Some(line) = self.replies.next_line().await? {
            let mut message: Value = serde_json::from_str(&line)?;
            match (message.get("id"), message["method"].as_str()) {
                (Some(id), Some("ping")) => self.send(json!({ "id": id, "result": {} })).await?,
                (Some(id), Some(_)) => {
                    let error = json!({ "code": NO_SUCH_METHOD, "message": "method not found" });
                    self.send(json!({ "id": id, "error": error })).await?;
                }
                (None, _) => {}
                // The server's own words are left out, as they may quote its credentials.
                (Some(_), None) if message["result"].is_object() => {
                    return Ok(message["result"].take());
                }
                (Some(_), None) => {
                    let code = message["error"]["code"].as_i64().unwrap_or_default();
                    let failed = format!("the tool server answered {method} with error {code}");
                    return Err(io::Error::other(failed));
                }
            }
        }
        Err(io::Error::other("the tool server has stopped"))
    }

    async fn send(&mut self, mut message: Value) -> io::Result<()> {
        message["jsonrpc"] = json!("2.0");
        let line = format!("{message}\n");
        self.requests.write_all(line.as_bytes()).await
    }
}
