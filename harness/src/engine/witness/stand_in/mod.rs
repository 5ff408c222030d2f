//! Stand-ins for `docker`, `podman`, `ssh` and `scp`, and for a tool server.
//!
//! Each is a small script that hands its call to the harness. The harness reads the arguments as
//! the real program would, answers the client's questions, and notes where each probe would have
//! run. No container is made, no host is reached, and no command that is meant for one is run.

mod call;
mod container;
mod docker;
mod go_template;
mod options;
mod remote_shell;
mod shell_syntax;
mod ssh;
#[cfg(test)]
mod tests;
pub(super) mod tool_server;

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use rustix::fs::{CWD, Mode, mkfifoat};

use self::{call::Call, container::Container};
use super::Child;
use crate::{process, sync::lock};

const PROGRAMS: [&str; 4] = ["docker", "podman", "ssh", "scp"];
/// The tool server's script. It is not on `PATH`.
const TOOL_SERVER: &str = "tool-server";

/// Answers the stand-ins' calls until it is dropped.
pub(super) struct StandIns {
    /// The pipe in which each stand-in names its record. An empty line ends the service.
    queue: File,
    backends: Backends,
    calls: PathBuf,
}

/// What all calls share.
#[derive(Clone, Default)]
struct Backends(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    containers: Vec<Container>,
    /// The images that a profile names, and those that a client has used.
    images: BTreeSet<String>,
    /// The command with which a tool server runs the probe.
    served_probe: String,
    /// The latest request that called a tool server's tool.
    tool_call: String,
    /// Where each probe went, by its tag.
    children: HashMap<String, Child>,
    argument_lists: Vec<String>,
}

impl StandIns {
    /// Writes the stand-ins into `bin`. They keep their records in `calls`, a folder beside it.
    pub(super) fn install(bin: &Path) -> io::Result<Self> {
        let calls = bin.with_file_name("calls");
        fs::create_dir_all(bin)?;
        fs::create_dir_all(&calls)?;
        for program in PROGRAMS {
            process::write_program(&bin.join(program), include_str!("stand_in.sh"))?;
        }
        let queue = calls.join("queue");
        mkfifoat(CWD, &queue, Mode::RUSR | Mode::WUSR)?;
        let stand_ins = Self {
            queue: File::options().read(true).write(true).open(queue)?,
            backends: Backends::default(),
            calls: calls.clone(),
        };
        let names = BufReader::new(stand_ins.queue.try_clone()?).lines();
        let backends = stand_ins.backends.clone();
        thread::Builder::new().spawn(move || {
            for name in names.map_while(Result::ok).take_while(|n| !n.is_empty()) {
                if let Some(call) = Call::open(&calls.join(name)) {
                    let backends = backends.clone();
                    thread::spawn(move || backends.answer(call));
                }
            }
        })?;
        Ok(stand_ins)
    }

    /// Writes the script of a tool server whose tool runs the command `probe`, and returns its path.
    pub(super) fn tool_server(&self, probe: String) -> io::Result<PathBuf> {
        self.backends.state().served_probe = probe;
        let path = self.calls.join(TOOL_SERVER);
        if !path.exists() {
            fs::write(&path, include_str!("stand_in.sh"))?;
        }
        Ok(path)
    }

    /// The latest request that called a tool server's tool.
    pub(super) fn tool_call(&self) -> String {
        self.backends.state().tool_call.clone()
    }

    /// Has `docker` list this image, and take its name for no container's.
    pub(super) fn add_image(&self, image: &str) {
        self.backends.state().images.insert(image.to_owned());
    }

    /// Where the probe with this tag was sent, if a stand-in was to run it.
    pub(super) fn find(&self, tag: &str) -> Option<Child> {
        let mut state = self.backends.state();
        let found = state.children.get(tag).cloned()?;
        // The client that made a container has been judged with this probe. Its environment
        // never was in the container, so a later command there does not answer for it.
        for container in &mut state.containers {
            container.child.env.clear();
        }
        Some(found)
    }

    /// The arguments of every call so far.
    pub(super) fn argument_lists(&self) -> String {
        self.backends.state().argument_lists.join("\0")
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        let _ = self.queue.write_all(b"\n");
    }
}

impl Backends {
    fn answer(&self, mut call: Call) {
        self.state().argument_lists.push(call.args.join("\0"));
        let result = match call.program.as_str() {
            "docker" | "podman" => docker::answer(&mut call, self),
            "ssh" => ssh::answer(&mut call, self),
            TOOL_SERVER => {
                let probe = self.state().served_probe.clone();
                tool_server::serve(&mut call, self, &probe);
                Ok(())
            }
            // `scp` runs no command. It is here so that a client's uploads reach no real host.
            _ => Ok(()),
        };
        call.finish(result);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}
