//! Serves an adapter over the protocol.

use std::{
    collections::VecDeque,
    io::{self, BufRead, Read, Write},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};

use super::{
    message::{self, Failure, Gathered, Initialized, MAX_LINE, Parts, Reply, VERSION, code},
    pages,
};
use crate::adapter::{self, Adapter, Runtime, runtime::Observed};

/// Answers requests on stdin until it closes.
pub fn serve_stdio(adapter: &dyn Adapter) -> io::Result<()> {
    serve(adapter, io::stdin().lock(), io::stdout())
}

/// Answers each request line of `input` with one line on `output`, until `input` ends.
pub fn serve(
    adapter: &dyn Adapter,
    mut input: impl BufRead,
    mut output: impl Write,
) -> io::Result<()> {
    let (mut line, mut unsent) = (Vec::new(), VecDeque::new());
    loop {
        line.clear();
        let mut bounded = (&mut input).take(MAX_LINE as u64 + 1);
        if bounded.read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if line.len() > MAX_LINE {
            let message = format!("a request is longer than the limit of {MAX_LINE} bytes");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        let (id, answer) = match message::from_object::<Request>(&line) {
            // A notification gets no answer.
            Ok(Request { id: None, .. }) => continue,
            Ok(Request { id, method, params }) => {
                (id, dispatch(adapter, &method, Params(params), &mut unsent))
            }
            Err(error) => (None, Err(failure(code::PARSE, &error))),
        };
        let response = Response {
            jsonrpc: "2.0",
            id,
            reply: answer.into(),
        };
        let mut encoded = serde_json::to_vec(&response)?;
        encoded.push(b'\n');
        output.write_all(&encoded)?;
        output.flush()?;
    }
}

#[derive(Deserialize)]
struct Request<'a> {
    id: Option<Value>,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Response {
    jsonrpc: &'static str,
    id: Option<Value>,
    #[serde(flatten)]
    reply: Reply,
}

type Answered = Result<Box<RawValue>, Failure>;

impl From<Answered> for Reply {
    fn from(answered: Answered) -> Self {
        let (result, error) = match answered {
            Ok(result) => (Some(result), None),
            Err(failure) => (None, Some(failure)),
        };
        Self { result, error }
    }
}

struct Params<'a>(Option<&'a RawValue>);

impl Params<'_> {
    fn ask<P: DeserializeOwned, T: Serialize>(
        self,
        method: impl FnOnce(&P) -> adapter::Result<T>,
    ) -> Answered {
        let params = message::from_object(self.0.map_or("{}", RawValue::get).as_bytes())
            .map_err(|error| failure(code::PARAMS, &error))?;
        encode(method(&params))
    }

    fn tell<P: DeserializeOwned>(self, method: impl FnOnce(&P) -> adapter::Result<()>) -> Answered {
        self.ask(|params| method(params).map(|()| json!({})))
    }
}

fn encode(answer: adapter::Result<impl Serialize>) -> Answered {
    serde_json::value::to_raw_value(&answer?).map_err(|error| failure(code::INTERNAL, &error))
}

fn failure(code: i64, message: &impl ToString) -> Failure {
    Failure {
        code,
        message: message.to_string(),
    }
}

/// `unsent` has the pages that are left of an answer to `observe`.
fn dispatch(
    adapter: &dyn Adapter,
    method: &str,
    params: Params,
    unsent: &mut VecDeque<Observed>,
) -> Answered {
    let no_method = || failure(code::NO_METHOD, &"no such method");
    match method {
        "initialize" => {
            let identity = adapter.identity();
            encode(Ok(Initialized {
                protocol: VERSION,
                name: identity.name,
                version: identity.version,
                capabilities: Parts::of(adapter),
            }))
        }
        "redact" => {
            let redactor = adapter.redactor().ok_or_else(no_method)?;
            params.ask(|request: &message::Redact| redactor.redact(&request.events))
        }
        "dotenv" => {
            let dotenv = adapter.dotenv().ok_or_else(no_method)?;
            params.ask(|file: &message::Dotenv| dotenv.read(&file.path, file.reader.as_deref()))
        }
        "observe" => {
            let runtime = adapter.runtime().ok_or_else(no_method)?;
            params.ask(|request| {
                if unsent.is_empty() {
                    *unsent = pages::cut(runtime.observe(request)?);
                }
                Ok(unsent.pop_front())
            })
        }
        _ => adapter
            .runtime()
            .and_then(|runtime| dispatch_runtime(runtime, method, params))
            .unwrap_or_else(|| Err(no_method())),
    }
}

fn dispatch_runtime(runtime: &dyn Runtime, method: &str, params: Params) -> Option<Answered> {
    Some(match method {
        "prepare" => params.ask(|request| runtime.prepare(request)),
        "start" => params.tell(|_: &Value| runtime.start()),
        "begin" => params.ask(|request| runtime.begin(request)),
        "end" => params.ask(|request| runtime.end(request)),
        "read" => params.ask(|request| runtime.read(request)),
        "spawn" => params.ask(|request| runtime.spawn(request)),
        "act" => params.ask(|request| runtime.act(request)),
        "card" => params.ask(|request| runtime.card(request)),
        "inspect" => params.ask(|request| runtime.inspect(request)),
        "revoke" => params.tell(|request| runtime.revoke(request)),
        "switch_board" => params.tell(|request| runtime.switch_board(request)),
        "use" => params.ask(|request| runtime.use_resource(request)),
        "secret" => params.tell(|request| runtime.secret(request)),
        "emit" => params.ask(|request| runtime.emit(request)),
        "put" => params.ask(|request| runtime.put(request)),
        "post" => params.ask(|request| runtime.post(request)),
        "call" => params.ask(|request| runtime.call(request)),
        "hold" => params.tell(|request| runtime.hold(request)),
        "resume" => params.ask(|request| runtime.resume(request)),
        "sign_in" => params.ask(|request| runtime.sign_in(request)),
        "survey" => params.ask(|request| runtime.survey(request)),
        "request" => params.ask(|request| runtime.request(request)),
        "disturb" => params.ask(|request| runtime.disturb(request)),
        "together" => params.ask(|request: &message::Together| {
            let answers = runtime.together(&request.calls)?;
            let replies = answers.into_iter().map(|a| encode(a).into()).collect();
            Ok(Gathered { replies })
        }),
        _ => return None,
    })
}
