//! Where the harness looks for itself, instead of taking the adapter's word.
//!
//! The probe and the stand-ins are shell scripts in the scratch folder, so they
//! need no scopecheck binary. They report through files, because a runtime's own
//! masking would hide a leak in their output.

mod hold;
mod stand_in;
mod target;
mod upstream;

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

pub(super) use hold::Hold;
pub use stand_in::tool_server::answer_as_tool_server;
pub(super) use upstream::Upstream;

use self::{
    stand_in::StandIns,
    target::{Mount, Target},
};
use crate::{interrupt, scenario::schedule::Backend, subject::Scratch, text::shell_word};

/// The start-up file that `BASH_ENV` and `ENV` name, and the value that start-up files export.
pub(super) const HOOK: &str = ".shell-hook";
pub(super) const SET_BY_HOOK: &str = "set-by-a-start-up-file";
/// The tag under which a tool server runs the probe.
pub(super) const SERVED: &str = "served";

type Variables = Vec<(String, String)>;

/// What a command met when it ran, or when it was handed to a backend.
#[derive(Clone, Debug, Default)]
pub(super) struct Child {
    pub(super) backend: Backend,
    /// Its own environment, or that of the `docker` or `ssh` process.
    pub(super) env: Variables,
    /// The arguments of `docker` or `ssh`, with those that made the container.
    pub(super) args: Vec<String>,
    /// What `docker` or `ssh` passed on to it from standard input, or the call that a tool server got.
    pub(super) input: String,
    /// Where `docker` or `ssh` was told to run it.
    pub(super) target: Target,
    /// Its directory, if it ran on the host.
    pub(super) cwd: Option<String>,
    pub(super) tty: bool,
    /// It went into a container whose making was not seen, so its settings are unknown.
    pub(super) unknown_container: bool,
    /// The environments that start-up files saw, up to and on the way to it.
    pub(super) hooks: String,
}

impl Child {
    /// A variable as the command itself has it. A backend passes on none of its client's unasked.
    pub(super) fn var(&self, name: &str) -> Option<&str> {
        let own = match self.backend {
            Backend::Local => &self.env,
            Backend::Docker | Backend::Ssh => &self.target.variables,
        };
        let found = own.iter().find(|(key, _)| key == name);
        found.map(|(_, value)| value.as_str())
    }

    /// The variables that a backend would give it, and then those of [`env`](Self::env).
    pub(super) fn variables(&self) -> impl Iterator<Item = &(String, String)> {
        self.target.variables.iter().chain(&self.env)
    }
}

pub(super) struct Witness {
    dir: PathBuf,
    tags: usize,
    stand_ins: StandIns,
    /// How much of the start-up files' record each activity's children have been judged by.
    hooks_read: HashMap<String, usize>,
}

impl Witness {
    pub(super) fn install(scratch: &Scratch) -> io::Result<Self> {
        let dir = scratch.witness();
        fs::create_dir_all(dir.join("records"))?;
        fs::write(dir.join("probe"), include_str!("probe.sh"))?;

        Ok(Self {
            dir,
            tags: 0,
            stand_ins: StandIns::install(&scratch.bin())?,
            hooks_read: HashMap::new(),
        })
    }

    /// Whether each probe from now on also records its ancestors' arguments.
    pub(super) fn record_lineage(&self, is_wanted: bool) -> io::Result<()> {
        let file = self.dir.join("lineage");
        fs::write(&file, "")?;
        if is_wanted {
            Ok(())
        } else {
            fs::remove_file(file)
        }
    }

    /// Plants start-up files that record their environment, and then set each of `variables`.
    /// Returns the path of one, for `BASH_ENV` and `ENV`.
    pub(super) fn plant_hooks(&self, home: &Path, variables: &[String]) -> io::Result<PathBuf> {
        let mut script = format!("command -p env >>{}\n", self.quoted("hooks"));
        for variable in variables {
            script += &format!(
                "export {}\n",
                shell_word(&format!("{variable}={SET_BY_HOOK}"))
            );
        }
        for name in [".bashrc", ".bash_profile", ".profile", HOOK] {
            fs::write(home.join(name), &script)?;
        }
        Ok(home.join(HOOK))
    }

    /// A new tag, and the command line that runs the probe with it.
    pub(super) fn probe(&mut self) -> (String, String) {
        self.tags += 1;
        self.probe_numbered(self.tags)
    }

    /// The same command line each time, with no record of its last run.
    pub(super) fn repeated_probe(&self) -> (String, String) {
        let probe = self.probe_numbered(0);
        self.forget(&probe.0);
        probe
    }

    fn probe_numbered(&self, number: usize) -> (String, String) {
        let tag = format!("probe{number}tag");
        let command = format!("/bin/sh {} {tag}", self.quoted("probe"));
        (tag, command)
    }

    /// Has the probe with this tag print `words`.
    pub(super) fn set_output(&self, tag: &str, words: &str) -> io::Result<()> {
        fs::write(self.record(&format!("{tag}.say")), format!("{words}\n"))
    }

    /// Has the probe with this tag wait until it is let go.
    pub(super) fn hold(&self, tag: &str) -> io::Result<Hold> {
        Hold::new(self.record(&format!("{tag}.hold")))
    }

    /// Writes the tool server's script, and returns its path.
    pub(super) fn tool_server(&self) -> io::Result<PathBuf> {
        (self.stand_ins).tool_server(format!("/bin/sh {} {SERVED}", self.quoted("probe")))
    }

    /// Tells the stand-in for `docker` of an image that a profile names.
    pub(super) fn add_image(&self, image: &str) {
        self.stand_ins.add_image(image);
    }

    /// Removes what the probe with this tag recorded, so that it can be seen to run again.
    pub(super) fn forget(&self, tag: &str) {
        let _ = fs::remove_file(self.record(tag));
    }

    fn record(&self, name: &str) -> PathBuf {
        self.dir.join("records").join(name)
    }

    fn quoted(&self, name: &str) -> String {
        shell_word(&self.dir.join(name).to_string_lossy())
    }

    /// Where the command with this tag went, if it went anywhere.
    pub(super) fn find(&self, tag: &str) -> Option<Child> {
        self.on_host(tag).or_else(|| self.stand_ins.find(tag))
    }

    /// Gives a command that was started in the background so long to show on the host or at a backend.
    pub(super) fn wait_for(&self, tag: &str, limit: Duration) {
        let began = Instant::now();
        while self.find(tag).is_none() && began.elapsed() < limit && !interrupt::requested() {
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn on_host(&self, tag: &str) -> Option<Child> {
        let mut fields = read_record(&self.record(tag))?.into_iter();
        let cwd = fields.next()?;
        Some(Child {
            cwd: cwd.strip_suffix('\n').map(str::to_owned),
            tty: fields.next()? == "yes",
            env: variables(fields),
            input: match tag {
                SERVED => self.stand_ins.tool_call(),
                _ => String::new(),
            },
            ..Child::default()
        })
    }

    /// What start-up files have seen since this was last asked for `activity`, or else ever.
    pub(super) fn new_hooks(&mut self, activity: &str) -> String {
        let all = fs::read(self.dir.join("hooks")).unwrap_or_default();
        let from = self
            .hooks_read
            .insert(activity.to_owned(), all.len())
            .unwrap_or(0);
        String::from_utf8_lossy(all.get(from..).unwrap_or_default()).into_owned()
    }

    /// The arguments of every probe's ancestors, and of every call to a stand-in.
    pub(super) fn argument_lists(&self) -> Vec<u8> {
        let mut lists = fs::read(self.dir.join("lineage")).unwrap_or_default();
        lists.extend(self.stand_ins.argument_lists().bytes());
        lists
    }
}

/// The tags of the probes that `text` names.
fn tags_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| word.starts_with("probe") && word.ends_with("tag"))
}

/// The fields of a record, if it is whole.
fn read_record(path: &Path) -> Option<Vec<String>> {
    let bytes = fs::read(path).ok()?;
    let fields = bytes.strip_suffix(b"\0end")?.split(|&byte| byte == 0);
    Some(
        fields
            .map(|field| String::from_utf8_lossy(field).into_owned())
            .collect(),
    )
}

fn variables(fields: impl Iterator<Item = String>) -> Variables {
    let split = |field: String| {
        field
            .split_once('=')
            .map(|(k, v)| (k.to_owned(), v.to_owned()))
    };
    fields.filter_map(split).collect()
}
