//! The recipe for Hermes Agent. `docs/hermes.md` says what it drives, and how.

mod activity;
mod api;
mod board;
mod capabilities;
mod chat;
mod config;
mod cron;
mod dotenv;
mod emit;
mod gateway;
mod home;
mod install;
mod nested;
mod reply;
mod report;
mod rig;
mod runtime;
mod tools;

use std::{ffi::OsStr, io, path::Path};

use scopecheck_harness::{
    Subject,
    adapter::{Adapter, DotenvReader, Identity, Runtime},
    protocol,
};

use crate::{ENTRY, sandbox};
use install::Install;

const LIBRARIES: &str = "openai openai.resources aiohttp.web httpx httpcore requests rich.console rich.table rich.panel prompt_toolkit yaml dotenv sqlite3 psutil dateutil.relativedelta pytz";

/// The word that picks this recipe, after [`ENTRY`].
pub(crate) const RECIPE: &str = "hermes";

/// The Hermes that is installed in `venv`, as served by `program`.
///
/// The error says why there is no Hermes there, or why the system forbids the sandbox.
pub fn subject(program: &Path, venv: &Path, sandbox: bool) -> Result<Subject, String> {
    let install = Install::find(venv)?;
    let args = [
        OsStr::new(ENTRY),
        OsStr::new(RECIPE),
        install.venv.as_os_str(),
    ];
    let subject = Subject::command(program, args);
    match sandbox {
        true => sandbox::confine_python(
            subject,
            program,
            &install.program("python"),
            &LIBRARIES.split(' ').map(Into::into).collect::<Vec<_>>(),
        ),
        false => Ok(subject),
    }
}

/// Serves the Hermes in `venv` on the standard streams.
pub(crate) fn serve(venv: &Path) -> io::Result<()> {
    let install = Install::find(venv).map_err(io::Error::other)?;
    protocol::serve_stdio(&Hermes {
        identity: Identity::new("hermes-agent", &install.version),
        dotenv: dotenv::Readers::new(install.clone()),
        runtime: runtime::Driven::new(install),
    })
}

struct Hermes {
    identity: Identity,
    runtime: runtime::Driven,
    dotenv: dotenv::Readers,
}

impl Adapter for Hermes {
    fn identity(&self) -> Identity {
        self.identity.clone()
    }

    fn runtime(&self) -> Option<&dyn Runtime> {
        Some(&self.runtime)
    }

    fn dotenv(&self) -> Option<&dyn DotenvReader> {
        Some(&self.dotenv)
    }
}
