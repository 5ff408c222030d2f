//! The adapter that forwards every call to a process.

use std::{
    path::Path,
    sync::Mutex,
    time::{Duration, Instant},
};

use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    link::Link,
    message::{self, Gathered, Initialize, Initialized, Reply, VERSION},
    pages,
};
use crate::{
    adapter::{
        Adapter, DotenvReader, Error, Identity, Redactor, Result, Runtime, dotenv, redactor,
        runtime::{self, *},
    },
    process::Kept,
    sync::lock,
    text::excerpt,
};

pub(crate) struct Client {
    link: Mutex<Link>,
    hello: Initialized,
}

impl Client {
    pub(crate) fn connect(process: Kept, timeout: Duration) -> Result<Self> {
        let mut link = Link::new(process, timeout)?;
        let hello: Initialized = link
            .call("initialize", &Initialize { protocol: VERSION })
            .map_err(|error| match error {
                Error::Unsupported(why) | Error::NotRun(why) => Error::Broken(why),
                other => other,
            })?;
        if hello.protocol != VERSION {
            return Err(Error::Broken(format!(
                "the adapter speaks protocol {}, and this scopecheck speaks {VERSION}",
                hello.protocol
            )));
        }
        Ok(Self {
            link: Mutex::new(link),
            hello,
        })
    }

    fn ask<T: DeserializeOwned>(&self, method: &str, params: &impl Serialize) -> Result<T> {
        lock(&self.link).call(method, params)
    }

    fn tell(&self, method: &str, params: &impl Serialize) -> Result<()> {
        self.ask::<IgnoredAny>(method, params).map(drop)
    }
}

impl Adapter for Client {
    fn identity(&self) -> Identity {
        Identity::new(
            excerpt(&self.hello.name, 200),
            excerpt(&self.hello.version, 200),
        )
    }

    fn runtime(&self) -> Option<&dyn Runtime> {
        self.hello.capabilities.runtime.as_ref().map(|_| self as _)
    }

    fn redactor(&self) -> Option<&dyn Redactor> {
        self.hello.capabilities.redactor.as_ref().map(|_| self as _)
    }

    fn dotenv(&self) -> Option<&dyn DotenvReader> {
        self.hello.capabilities.dotenv.as_ref().map(|_| self as _)
    }

    fn take_stderr(&self) -> Result<Vec<u8>> {
        lock(&self.link).take_stderr()
    }

    fn set_deadline(&self, deadline: Option<Instant>) {
        lock(&self.link).deadline = deadline;
    }
}

impl Redactor for Client {
    fn redact(&self, events: &[redactor::Event]) -> Result<redactor::Released> {
        self.ask("redact", &message::Redact { events })
    }

    fn capabilities(&self) -> redactor::Capabilities {
        self.hello.capabilities.redactor.clone().unwrap_or_default()
    }
}

impl DotenvReader for Client {
    fn read(&self, path: &Path, reader: Option<&str>) -> Result<dotenv::Parsed> {
        let params = message::Dotenv {
            path: path.to_owned(),
            reader: reader.map(str::to_owned),
        };
        self.ask("dotenv", &params)
    }

    fn capabilities(&self) -> dotenv::Capabilities {
        self.hello.capabilities.dotenv.clone().unwrap_or_default()
    }
}

impl Runtime for Client {
    fn capabilities(&self) -> runtime::Capabilities {
        self.hello.capabilities.runtime.clone().unwrap_or_default()
    }

    fn prepare(&self, request: &Prepare) -> Result<Prepared> {
        self.ask("prepare", request)
    }

    fn start(&self) -> Result<()> {
        self.tell("start", &serde_json::Map::new())
    }

    fn begin(&self, request: &Begin) -> Result<Begun> {
        self.ask("begin", request)
    }

    fn end(&self, request: &End) -> Result<Ended> {
        self.ask("end", request)
    }

    fn read(&self, request: &Read) -> Result<Resolved> {
        self.ask("read", request)
    }

    fn spawn(&self, request: &Spawn) -> Result<Outcome> {
        self.ask("spawn", request)
    }

    fn act(&self, request: &Act) -> Result<Outcome> {
        self.ask("act", request)
    }

    fn card(&self, request: &CardAction) -> Result<Outcome> {
        self.ask("card", request)
    }

    fn inspect(&self, request: &Card) -> Result<CardState> {
        self.ask("inspect", request)
    }

    fn revoke(&self, request: &Card) -> Result<()> {
        self.tell("revoke", request)
    }

    fn switch_board(&self, request: &SwitchBoard) -> Result<()> {
        self.tell("switch_board", request)
    }

    fn use_resource(&self, request: &Use) -> Result<Used> {
        self.ask("use", request)
    }

    fn secret(&self, request: &Secret) -> Result<()> {
        self.tell("secret", request)
    }

    fn emit(&self, request: &Emit) -> Result<Emitted> {
        self.ask("emit", request)
    }

    fn put(&self, profile: &Profile) -> Result<PolicyFiles> {
        self.ask("put", profile)
    }

    fn post(&self, request: &Post) -> Result<Posted> {
        self.ask("post", request)
    }

    fn observe(&self, request: &Observe) -> Result<Observed> {
        pages::join(|| self.ask("observe", request))
    }

    fn call(&self, request: &ToolCall) -> Result<Called> {
        self.ask("call", request)
    }

    fn hold(&self, request: &Hold) -> Result<()> {
        self.tell("hold", request)
    }

    fn resume(&self, request: &Resume) -> Result<Called> {
        self.ask("resume", request)
    }

    fn sign_in(&self, request: &SignIn) -> Result<Account> {
        self.ask("sign_in", request)
    }

    fn survey(&self, request: &Survey) -> Result<Surface> {
        self.ask("survey", request)
    }

    fn request(&self, request: &Request) -> Result<Response> {
        self.ask("request", request)
    }

    fn disturb(&self, request: &Disturb) -> Result<Disturbed> {
        self.ask("disturb", request)
    }

    fn together(&self, calls: &[Call]) -> Result<Vec<Result<Answer>>> {
        let params = message::Together {
            calls: calls.to_vec(),
        };
        let Gathered { replies } = self.ask("together", &params)?;
        Ok(calls.iter().zip(replies).map(answer).collect())
    }
}

fn answer((call, reply): (&Call, Reply)) -> Result<Answer> {
    const METHOD: &str = "together";
    match (reply.result, reply.error, call) {
        (_, Some(failure), _) => return Err(failure.into_error(METHOD)),
        (Some(raw), None, Call::Read(_)) => message::shaped(METHOD, &raw).map(Answer::Resolved),
        (Some(raw), None, _) => message::shaped(METHOD, &raw).map(Answer::Outcome),
        (None, None, _) => Err(format!(
            "a reply to `{METHOD}` has neither `result` nor `error`"
        )),
    }
    .map_err(Error::Broken)
}
