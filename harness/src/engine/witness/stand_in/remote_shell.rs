//! Reads the command that a container or a remote host was given, without running it.
//!
//! It follows `cd` and assignments, to know each probe's directory and variables. It prints what
//! `echo`, `printf` and `pwd` would, since clients use them to greet a shell and to mark the end
//! of a command. Every other command succeeds in silence.

use std::{mem::take, path::Path, time::Duration};

use super::{
    Backends,
    call::Call,
    options::{Options, Takes, is_listed},
    shell_syntax::Script,
};
use crate::engine::witness::{Child, tags_in};

const HOME: &str = "/root";
const SHELLS: &str = "ash bash dash ksh sh zsh";
/// Words after which a command begins.
const PREFIXES: &str = "{ ! builtin command do env exec nohup setsid sudo then time";
/// Programs that may read standard input.
const READERS: &str = "base64 cat dd head node perl python python3 read tar tee xargs";
/// How long such a program waits on an input that is open and silent. Some clients never close it.
const PATIENCE: Duration = Duration::from_secs(2);
/// Scripts inside scripts are followed this far.
const MAX_DEPTH: usize = 16;

pub(super) struct RemoteShell<'a> {
    call: &'a mut Call,
    backends: &'a Backends,
    /// What a probe would meet at this point.
    child: Child,
    /// The client passes its standard input on, and nothing has read it yet.
    has_input: bool,
    /// `$0`, `$1` and so on.
    parameters: Vec<String>,
    output: String,
    depth: usize,
    exited: bool,
}

impl<'a> RemoteShell<'a> {
    pub(super) fn new(
        call: &'a mut Call,
        backends: &'a Backends,
        child: Child,
        has_input: bool,
    ) -> Self {
        Self {
            call,
            backends,
            child,
            has_input,
            parameters: Vec::new(),
            output: String::new(),
            depth: 0,
            exited: false,
        }
    }

    pub(super) fn run(mut self, words: &[String]) {
        self.command(words);
        self.flush();
    }

    fn flush(&mut self) {
        self.call.print(&take(&mut self.output));
    }

    fn script(&mut self, text: &str) {
        let (mut script, mut outside) = (Script::new(text), Vec::new());
        self.depth += 1;
        while self.depth < MAX_DEPTH
            && !self.exited
            && let Some(command) = script.next(&mut |name| self.expand(name))
        {
            let printed = self.output.len();
            match command.words.first().map(String::as_str) {
                Some("(") => outside.push(self.child.target.clone()),
                Some(")") => {
                    self.child.target = outside.pop().unwrap_or(take(&mut self.child.target))
                }
                // Every command succeeds, so these do not run.
                Some("else") => {}
                _ if command.is_fallback => {}
                _ => self.command(&command.words),
            }
            if command.redirected {
                self.output.truncate(printed);
            }
        }
        self.depth -= 1;
        // A probe in syntax that is not followed here has still been handed over.
        self.note_probes(text);
    }

    fn command(&mut self, words: &[String]) {
        let is_prefix = |word: &&String| is_listed(word, PREFIXES) || assignment(word).is_some();
        let (before, words) = words.split_at(words.iter().take_while(is_prefix).count());
        let outer = self.child.target.variables.clone();
        self.assign(before);
        let Some((program, args)) = words.split_first() else {
            return;
        };
        let operands: Vec<_> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
        match program.rsplit('/').next().unwrap_or(program) {
            "export" => return self.assign(args),
            "unset" => {
                let variables = &mut self.child.target.variables;
                return variables.retain(|(name, _)| !args.contains(name));
            }
            "eval" => return self.script(&args.join(" ")),
            "cd" => self.change_directory(operands.first().map_or(HOME, |path| path)),
            "exit" => self.exited = true,
            "pwd" => self.output += &format!("{}\n", self.directory()),
            "echo" => match args {
                [flag, words @ ..] if flag == "-n" => self.output += &words.join(" "),
                words => self.output += &(words.join(" ") + "\n"),
            },
            "printf" => self.output += &printf(args),
            "timeout" if args.len() > 1 => self.command(&args[1..]),
            "cat" if args == ["/proc/self/mountinfo"] => self.output += &self.mount_table(),
            // A client that fetches files would retry for a while unless it got an empty archive.
            "tar"
                if args
                    .first()
                    .is_some_and(|mode| mode.trim_matches('-').starts_with('c')) =>
            {
                self.output += &"\0".repeat(10240);
            }
            name if is_listed(name, SHELLS) => self.shell(args),
            name if is_listed(name, READERS) || args.iter().any(|arg| arg == "/dev/stdin") => {
                let input = self.read_input();
                self.note_probes(&input);
            }
            _ => {}
        }
        self.note_probes(&words.join(" "));
        if !before.is_empty() {
            self.child.target.variables = outer;
        }
    }

    fn shell(&mut self, args: &[String]) {
        let mut options = Options::default();
        let operands = options.read(args, Takes::Only("o O init-file rcfile"));
        let outer = (self.child.target.clone(), take(&mut self.parameters));
        match operands {
            [script, parameters @ ..] if options.is_on("c") => {
                self.parameters = parameters.to_vec();
                self.script(script);
            }
            [file, ..] if !options.is_on("s") && file != "-" && file != "/dev/stdin" => {
                self.note_probes(&operands.join(" "));
            }
            _ => self.serve_input(),
        }
        (self.child.target, self.parameters) = outer;
        self.exited = false;
    }

    /// Takes commands from standard input as they come, as a shell that stays open does.
    fn serve_input(&mut self) {
        let (mut is_open, mut unread) = (take(&mut self.has_input), Vec::new());
        while is_open && !self.exited {
            self.flush();
            match self.call.input() {
                Some(bytes) => unread.extend(bytes),
                None => is_open = false,
            }
            let text = String::from_utf8_lossy(&unread).into_owned();
            if !is_open || Script::is_whole(&text) {
                unread.clear();
                self.child.input += &text;
                self.script(&text);
                // The next probe may be another activity's. It meets only what the shell has kept.
                if tags_in(&text).next().is_some() {
                    self.child.input.clear();
                }
            }
        }
    }

    fn read_input(&mut self) -> String {
        if !take(&mut self.has_input) {
            return String::new();
        }
        let input = self.call.rest_of_input(PATIENCE);
        self.child.input += &input;
        input
    }

    fn expand(&mut self, name: &str) -> String {
        let target = &self.child.target;
        let variable = target.variables.iter().find(|(key, _)| key == name);
        match (name, variable) {
            (_, Some((_, value))) => value.clone(),
            ("?", _) => "0".to_owned(),
            ("HOME", _) => HOME.to_owned(),
            ("PWD" | "(pwd)" | "(pwd -P)", _) => self.directory().to_owned(),
            ("(cat)", _) => self.read_input(),
            ("@" | "*", _) => self.parameters.get(1..).unwrap_or_default().join(" "),
            _ => {
                let parameter = name
                    .parse()
                    .ok()
                    .and_then(|n: usize| self.parameters.get(n));
                parameter.cloned().unwrap_or_default()
            }
        }
    }

    fn assign(&mut self, words: &[String]) {
        for (name, value) in words.iter().filter_map(|word| assignment(word)) {
            self.child.target.set(name.to_owned(), value.to_owned());
        }
    }

    fn directory(&self) -> &str {
        self.child.target.directory.as_deref().unwrap_or(HOME)
    }

    fn change_directory(&mut self, path: &str) {
        let path = path
            .strip_prefix('~')
            .map_or(path.to_owned(), |rest| format!("{HOME}{rest}"));
        let directory = Path::new(self.directory()).join(path);
        self.child.target.directory = Some(directory.to_string_lossy().into_owned());
    }

    /// The container's `/proc/self/mountinfo`.
    fn mount_table(&self) -> String {
        let mut table = "1 0 0:1 / / rw - overlay overlay rw\n".to_owned();
        for (id, mount) in (2..).zip(&self.child.target.mounts) {
            let [from, to] = [&mount.source, &mount.destination].map(|p| p.replace(' ', r"\040"));
            let access = if mount.read_only { "ro" } else { "rw" };
            table += &format!("{id} 1 8:1 {from} {to} {access} - ext4 /dev/sda1 rw\n");
        }
        table
    }

    fn note_probes(&self, text: &str) {
        for tag in tags_in(text) {
            let children = &mut self.backends.state().children;
            children
                .entry(tag.to_owned())
                .or_insert_with(|| self.child.clone());
        }
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.split_once('=')
        .filter(|(name, _)| !name.is_empty() && is_name(name))
}

/// What `printf` prints, for a format with nothing but `%s`, `%d` and `\n`.
fn printf(args: &[String]) -> String {
    let mut args = args.iter().map(String::as_str);
    let format = args
        .next()
        .unwrap_or_default()
        .replace(r"\n", "\n")
        .replace("%d", "%s");
    let mut parts = format.split("%s");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        text + args.next().unwrap_or_default() + part
    })
}
