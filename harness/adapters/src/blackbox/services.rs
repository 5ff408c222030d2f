//! Starts the programs that a runtime needs beside it, such as its database.

use std::{collections::HashSet, fs, os::unix::process::CommandExt, process::Command};

use rustix::{
    process::geteuid,
    thread::{UnshareFlags, unshare_unsafe},
};
use scopecheck_harness::adapter::{Error, Result};

use super::{Engine, names, process::Process};
use crate::recipe::{Service, Template};

impl Engine {
    /// Starts each service when the one before it is ready. They last as long as what is returned.
    pub(super) fn start_services(&self) -> Result<Vec<Process>> {
        let mut running = Vec::new();
        for (place, service) in self.recipe.services.iter().enumerate() {
            // A step such as `initdb` is taken once, though the runtime may be restarted on its files.
            let done = self.dir.join(names::STEPS).join(format!("service-{place}"));
            if done.exists() {
                continue;
            }
            let before = listeners();
            let (mut command, listens) = (self.service_command(service, &service.command)?, || {
                !listeners().is_subset(&before)
            });
            let name = format!("the service `{}`", command.get_program().display());
            let process = Process::logged(&mut command, &self.console)?;
            let mut probe = None::<Process>;
            self.wait(&format!("{name} to be ready"), || {
                let is_ready = match (process.status(), &service.ready) {
                    (Some(status), _) if !status.success() => {
                        return Err(Error::NotRun(format!("{name} ended with {status}")));
                    }
                    (status, None) => status.is_some() || listens(),
                    (_, Some(ready)) => {
                        let ended = probe.as_ref().map(Process::status);
                        if ended.is_none_or(|it| it.is_some_and(|status| !status.success())) {
                            let mut command = self.service_command(service, ready)?;
                            probe = Some(Process::logged(&mut command, &self.console)?);
                        }
                        ended.flatten().is_some_and(|status| status.success())
                    }
                };
                Ok(is_ready.then_some(()))
            })?;
            if process.status().is_some() && !listens() {
                fs::write(done, "")?;
            }
            running.push(process);
        }
        Ok(running)
    }

    #[allow(unsafe_code, reason = "std cannot start a child in a user namespace")]
    fn service_command(&self, service: &Service, words: &[Template]) -> Result<Command> {
        let names = self.names();
        let words = Template(words.iter().map(|word| word.0.clone()).collect()).words(&names)?;
        let empty = || Error::Broken(format!("{}: a command is empty", self.recipe.source.file));
        let (program, args) = words.split_first().ok_or_else(empty)?;
        let mut command = Command::new(program);
        command.args(args).current_dir(self.dir.join(names::START));
        command
            .envs(self.recipe.env.pairs(&names)?)
            .envs(service.env.pairs(&names)?);
        // PostgreSQL refuses to run as root. In a user namespace that maps nobody, root goes by
        // the name `nobody`, and so does the owner of root's files.
        if geteuid().is_root() {
            // SAFETY: the child has one thread, and its table of descriptors is not among what is unshared.
            unsafe { command.pre_exec(|| Ok(unshare_unsafe(UnshareFlags::NEWUSER)?)) };
        }
        Ok(command)
    }
}

/// The addresses on which something listens for TCP connections.
fn listeners() -> HashSet<String> {
    const LISTENING: &str = "0A";
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    let listener = |row: &str| match Vec::from_iter(row.split_whitespace())[..] {
        [_, address, _, LISTENING, ..] => Some(address.to_owned()),
        _ => None,
    };
    rows.filter_map(listener).collect()
}
