//! A long-lived process that runs commands for every activity of one profile.

use std::{
    collections::HashMap,
    io,
    os::unix::process::CommandExt,
    process::{Child, Stdio},
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
};

use super::{
    Route,
    command::{self, quote},
    process::{Group, within},
};
use crate::{
    Result, Runtime, Variables, error::Doing, scope::Scope, system::lock, tools::Restriction,
};

/// Each profile's helper, if it is running.
#[derive(Default)]
pub(crate) struct Helpers(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Helper>>>>>);

struct Helper {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Runtime {
    /// Has the profile's helper run a command on this machine, and returns its
    /// exit code. The output is discarded.
    ///
    /// The helper starts with nobody's identity. Each request brings its own
    /// environment down a pipe, to a subshell that ends with it.
    pub async fn helper(&self, line: &str) -> Result<i32> {
        let scope = self.scope()?;
        scope.check_free_of(Restriction::NoShell)?;
        let timeout = scope.profile.policy()?.terminal.timeout;
        let environment = self.parts().environment(&scope, Route::Helper);
        let directory = command::host_directory(&scope)?;
        let request = request(&environment, &directory.to_string_lossy(), line);

        let profile = scope.profile.name.clone();
        let slot = Arc::clone(lock(&self.helpers.0).entry(profile).or_default());
        let mut slot = slot.lock().await;
        // It is put back only after a whole exchange, so no caller gets another's reply.
        let mut helper = match slot.take() {
            Some(helper) => helper,
            None => Helper::start(&scope)?,
        };
        let code = within(Some(timeout), helper.ask(&request)).await?;
        *slot = Some(helper);
        Ok(code)
    }
}

impl Helper {
    fn start(scope: &Scope) -> Result<Self> {
        let mut bash = command::bash(&scope.launch)?;
        let environment = scope.parts().helper_environment(scope);
        bash.env_clear().envs(environment.iter()).process_group(0);
        bash.stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = bash.spawn().doing("start the helper")?;
        Self::attach(child).doing("start the helper")
    }

    fn attach(mut child: Child) -> io::Result<Self> {
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (requests, replies) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            requests: ChildStdin::from_std(requests)?,
            replies: BufReader::new(ChildStdout::from_std(replies)?),
            child,
        })
    }

    async fn ask(&mut self, request: &str) -> io::Result<i32> {
        self.requests.write_all(request.as_bytes()).await?;
        let mut reply = String::new();
        self.replies.read_line(&mut reply).await?;
        let stopped = |_| io::Error::other("the helper has stopped");
        reply.trim().parse().map_err(stopped)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        drop(Group::led_by(Some(self.child.id())));
        // It was just killed, so this is brief. An error means that it is already gone.
        let _ = self.child.wait();
    }
}

fn request(environment: &Variables, directory: &str, line: &str) -> String {
    let export = |(name, value)| format!("export {}; ", quote(&format!("{name}={value}")));
    let exports: String = environment.iter().map(export).collect();
    let (directory, line) = (quote(directory), quote(line));
    format!("({exports}cd {directory} && eval {line}) </dev/null >/dev/null 2>&1; echo $?\n")
}
