//! A program written against the first release, which must keep compiling and working unchanged.
//!
//! But for `main`, this file and `toy.rs` are what that release's `scopecheck init rust` wrote.

mod program;
#[allow(unreachable_pub, reason = "it is kept as it was released")]
mod toy;

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex, OnceLock, mpsc},
    thread,
};

use scopecheck_harness::{
    adapter::{Adapter, Error, Identity, Result, Runtime, runtime::*},
    protocol,
};
use toy::{Toy, Trigger};

fn main() -> io::Result<std::process::ExitCode> {
    if std::env::args().nth(1).as_deref() != Some("adapter") {
        return Ok(program::main());
    }
    protocol::serve_stdio(&ToyAdapter::default()).map(|()| std::process::ExitCode::SUCCESS)
}

#[derive(Default)]
struct ToyAdapter {
    setup: OnceLock<Prepare>,
    toy: OnceLock<Arc<Toy>>,
    activities: Mutex<HashMap<String, Activity>>,
}

/// An open turn, in which [`agent`] waits for steps.
struct Activity {
    inbox: mpsc::Sender<Step>,
    over: mpsc::Receiver<()>,
    chat: Option<String>,
}

enum Step {
    Do(Box<dyn FnOnce() + Send>),
    End(End),
}

/// Stands in for the agent: it holds a turn open, and takes steps inside it.
fn agent(inbox: mpsc::Receiver<Step>) -> Option<String> {
    loop {
        match inbox.recv().ok()? {
            Step::Do(work) => work(),
            Step::End(end) => return (end.how == Ending::Finish).then_some(end.report),
        }
    }
}

impl Adapter for ToyAdapter {
    fn identity(&self) -> Identity {
        Identity::new("toy", "0.1")
    }

    fn runtime(&self) -> Option<&dyn Runtime> {
        Some(self)
    }
}

impl Runtime for ToyAdapter {
    // CHANGE 2: declare what your runtime has. What you leave out is not checked.
    fn capabilities(&self) -> Capabilities {
        let nesting = |top_level, inside: &[Kind]| {
            let mut nesting = Nesting::default();
            nesting.top_level = top_level;
            nesting.inside.extend(inside);
            nesting
        };
        let mut has = Capabilities::default();
        has.activities.extend([
            (Kind::Chat, nesting(true, &[])),
            (Kind::Cron, nesting(true, &[Kind::Chat])),
            (Kind::Subagent, nesting(false, &[Kind::Chat, Kind::Cron])),
        ]);
        has.modes.insert(Mode::DedicatedCron);
        has.endings.extend([Ending::Fail, Ending::Cancel]);
        has.roles.extend([
            ("session.chat".into(), toy::CHAT.into()),
            ("session.user".into(), toy::USER.into()),
            ("cron.flag".into(), toy::CRON.into()),
        ]);
        has.readers.session = vec!["lookup".into()];
        has.spawn_paths = vec!["foreground".into()];
        has.hops = vec!["thread".into()];
        has.gates = vec!["run-code".into(), "run-command".into()];
        has.features.extend([
            Feature::Delivery,
            Feature::Unscoped,
            Feature::FailedStart,
            Feature::Carried,
        ]);
        has
    }

    // CHANGE 3: write your runtime's configuration under `request.dir`.
    fn prepare(&self, request: &Prepare) -> Result<Prepared> {
        self.setup.get_or_init(|| request.clone());
        Ok(Prepared::default())
    }

    // CHANGE 4: start your runtime from that configuration.
    fn start(&self) -> Result<()> {
        let setup = self
            .setup
            .get()
            .ok_or_else(|| broken("nothing is prepared"))?;
        let approve = setup.profiles[0].unattended == Policy::Approve;
        let toy = Toy::new(approve, setup.mode == Mode::DedicatedCron);
        self.toy.get_or_init(|| Arc::new(toy));
        Ok(())
    }

    fn begin(&self, request: &Begin) -> Result<Begun> {
        let chat = request.conversation.as_ref().map(|from| from.chat.clone());
        let trigger = match (request.kind, request.conversation.clone()) {
            (Kind::Chat, Some(Conversation { chat, user, .. })) => Trigger::Message { chat, user },
            (Kind::Cron, _) => Trigger::Job {
                deliver_to: chat.clone(),
            },
            _ => Trigger::Delegation,
        };
        let ((inbox, steps), (ended, over)) = (mpsc::channel(), mpsc::channel());
        let (toy, nested) = (self.toy()?, request.parent.is_some());
        let turn = move || {
            // CHANGE 5: go in by the door that a real message or job would use.
            toy.turn(trigger, nested, || agent(steps));
            let _ = ended.send(());
        };
        match (&request.parent, &request.carrier) {
            (Some(parent), _) => self.send(parent, Step::Do(Box::new(turn)))?,
            (_, Some(carrier)) => {
                self.inside(Some(&carrier.activity), false, |toy| toy.in_thread(turn))?;
            }
            _ => drop(thread::spawn(turn)),
        }
        let (id, activity) = (request.activity.clone(), Activity { inbox, over, chat });
        self.activities.lock().unwrap().insert(id.clone(), activity);
        self.inside(Some(&id), false, |_| ())?; // returns once the turn is open
        if request.cannot_start {
            let mut failure = End::default();
            (failure.activity, failure.how) = (id, Ending::Fail);
            self.end(&failure)?;
        }
        Ok(Begun::default())
    }

    fn end(&self, request: &End) -> Result<Ended> {
        self.send(&request.activity, Step::End(request.clone()))?;
        let mut ended = Ended::default();
        if let Some(activity) = self.activities.lock().unwrap().remove(&request.activity) {
            activity.over.recv().map_err(broken)?;
            let toy = self.toy()?;
            let mut messages = toy.messages.lock().unwrap();
            ended.delivered = activity.chat.and_then(|chat| messages.remove(&chat));
        }
        Ok(ended)
    }

    // CHANGE 6: in the steps below, call the code that your agent's tools call.

    fn read(&self, request: &Read) -> Result<Resolved> {
        let (activity, name) = (request.activity.as_deref(), request.name.clone());
        let mut resolved = Resolved::default();
        resolved.value = self.inside(activity, request.hop.is_some(), move |toy| {
            toy.lookup(&name)
        })?;
        Ok(resolved)
    }

    fn spawn(&self, request: &Spawn) -> Result<Outcome> {
        let (activity, command) = (Some(request.activity.as_str()), request.command.clone());
        self.inside(activity, request.hop.is_some(), move |toy| {
            toy.shell(&command)
        })??;
        Ok(Outcome::Allowed)
    }

    fn act(&self, request: &Act) -> Result<Outcome> {
        let (activity, command) = (request.activity.as_deref(), request.command.clone());
        self.inside(activity, request.hop.is_some(), move |toy| {
            let mut refusal = Outcome::Unattended;
            let decline = || {
                refusal = Outcome::Asked;
                false
            };
            let ran = toy.gated(&command, decline)?;
            Ok(if ran { Outcome::Allowed } else { refusal })
        })?
    }
}

impl ToyAdapter {
    /// Does `work` in the activity's turn or, if it `hops`, in a thread that the turn starts.
    fn inside<T: Send + 'static>(
        &self,
        activity: Option<&str>,
        hops: bool,
        work: impl FnOnce(&Toy) -> T + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = mpsc::channel();
        let toy = self.toy()?;
        let work = move || drop(reply.send(work(&toy)));
        let toy = self.toy()?;
        let step = move || if hops { toy.in_thread(work) } else { work() };
        match activity {
            Some(activity) => self.send(activity, Step::Do(Box::new(step)))?,
            None => step(),
        }
        answer.recv().map_err(broken)
    }

    fn send(&self, activity: &str, step: Step) -> Result<()> {
        let activities = self.activities.lock().unwrap();
        let open = activities
            .get(activity)
            .ok_or_else(|| broken("no such activity"))?;
        open.inbox.send(step).map_err(broken)
    }

    fn toy(&self) -> Result<Arc<Toy>> {
        self.toy
            .get()
            .cloned()
            .ok_or_else(|| broken("nothing is started"))
    }
}

fn broken(why: impl ToString) -> Error {
    Error::Broken(why.to_string())
}
