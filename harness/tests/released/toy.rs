//! A toy runtime, which serves chats and cron jobs and keeps each turn's scope in a
//! thread-local. CHANGE 1: delete it, and depend on your own.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    env, io,
    process::{Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

pub const CHAT: &str = "TOY_CHAT_ID";
pub const USER: &str = "TOY_USER_ID";
pub const CRON: &str = "TOY_CRON";

thread_local! {
    static SCOPE: RefCell<Option<Scope>> = RefCell::default();
}

/// A handle to a turn's variables. A clone shares them.
#[derive(Clone, Default)]
struct Scope(Arc<Mutex<BTreeMap<String, String>>>);

impl Scope {
    fn variables(&self) -> BTreeMap<String, String> {
        self.0.lock().unwrap().clone()
    }

    fn fork(&self) -> Self {
        Self(Arc::new(Mutex::new(self.variables())))
    }

    fn set(&self, name: &str, value: &str) {
        self.0.lock().unwrap().insert(name.into(), value.into());
    }

    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        let before = SCOPE.replace(Some(self));
        let result = work();
        SCOPE.set(before);
        result
    }
}

/// What starts a turn.
pub enum Trigger {
    Message { chat: String, user: String },
    Job { deliver_to: Option<String> },
    Delegation,
}

pub struct Toy {
    approve_unattended: bool,
    root: Scope,
    pub messages: Mutex<BTreeMap<String, String>>,
}

impl Toy {
    pub fn new(approve_unattended: bool, cron_only: bool) -> Self {
        let root = Scope::default();
        if cron_only && env::var(CRON).is_ok_and(|flag| flag == "1") {
            root.set(CRON, "1");
        }
        Self {
            approve_unattended,
            root,
            messages: Mutex::default(),
        }
    }

    /// Runs `agent` in a scope of its own. Unless it fails, what it returns goes to the chat.
    pub fn turn(&self, trigger: Trigger, nested: bool, agent: impl FnOnce() -> Option<String>) {
        let outer = if nested { &self.scope() } else { &self.root };
        let scope = outer.fork(); // LEAK: make it `outer.clone()` to see scopecheck catch it
        let reply_to = match trigger {
            Trigger::Message { chat, user } => {
                scope.set(CHAT, &chat);
                scope.set(USER, &user);
                Some(chat)
            }
            Trigger::Job { deliver_to } => {
                scope.set(CRON, "1");
                scope.set(CHAT, "");
                scope.set(USER, "");
                deliver_to
            }
            Trigger::Delegation => None,
        };
        if let (Some(reply), Some(chat)) = (scope.enter(agent), reply_to) {
            self.messages.lock().unwrap().insert(chat, reply);
        }
    }

    fn scope(&self) -> Scope {
        SCOPE.with_borrow(|scope| scope.as_ref().unwrap_or(&self.root).clone())
    }

    pub fn lookup(&self, name: &str) -> Option<String> {
        let value = self.scope().variables().remove(name);
        value.filter(|value| !value.is_empty())
    }

    pub fn in_thread(&self, work: impl FnOnce() + Send + 'static) {
        let scope = self.scope();
        thread::spawn(|| scope.enter(work));
    }

    pub fn shell(&self, command: &str) -> io::Result<()> {
        let mut shell = Command::new("sh");
        shell.env_remove(CHAT).env_remove(USER).env_remove(CRON);
        shell.args(["-c", command]).envs(self.scope().variables());
        // Stdin and stdout belong to the protocol.
        shell.stdin(Stdio::null()).stdout(io::stderr()).status()?;
        Ok(())
    }

    /// Runs a command that needs approval, and says whether it ran.
    pub fn gated(&self, command: &str, ask: impl FnOnce() -> bool) -> io::Result<bool> {
        let allowed = match self.lookup(CRON) {
            Some(_) => self.approve_unattended,
            None => ask(),
        };
        if allowed {
            self.shell(command)?;
        }
        Ok(allowed)
    }
}
