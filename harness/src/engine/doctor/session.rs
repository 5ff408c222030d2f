//! A running subject on which parts are tried, and what it has to show when one does not work.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::expect;
use crate::{
    Subject,
    adapter::{
        Adapter, Error, Result, Runtime,
        runtime::{
            Begin, Begun, Capabilities, Conversation, End, Ended, Ending, Feature, Kind, Mode,
            Observe, Observed, Outcome, Prepare, Profile,
        },
    },
    engine::witness::{Child, Upstream, Witness},
    role,
    scenario::schedule::LAUNCH_PROFILE,
    subject::Scratch,
    text::excerpt,
};

pub(super) const SECOND_PROFILE: &str = "second";
/// How many characters of a reply or a log are quoted.
const QUOTED: usize = 600;

/// What the subject is started with.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Setup {
    pub(super) mode: Mode,
    pub(super) backend: Option<String>,
    pub(super) auto_approve: bool,
}

/// The fields drop in order: the subject's processes end before their folder goes.
pub(super) struct Session<'a> {
    adapter: Box<dyn Adapter>,
    pub(super) upstream: Upstream,
    pub(super) witness: Witness,
    pub(super) has: &'a Capabilities,
    pub(super) subject: &'a Subject,
    pub(super) launch_profile: Profile,
    /// What the model and the users have been sent for the current part.
    pub(super) seen: Observed,
    /// The activities that are open, innermost last.
    open: Vec<String>,
    serial: usize,
    scratch: Scratch,
}

impl<'a> Session<'a> {
    pub(super) fn start(
        subject: &'a Subject,
        has: &'a Capabilities,
        setup: &Setup,
    ) -> Result<Self> {
        let (scratch, upstream) = (subject.scratch()?, Upstream::start()?);
        let witness = Witness::install(&scratch, false)?;
        fs::create_dir(scratch.runtime())?;
        let profile = |name: &str| {
            let key = has.roles.get(role::UPSTREAM_KEY).into_iter();
            let settings = setup.backend.iter().flat_map(|backend| {
                let place = if backend == "ssh" {
                    "ssh_host"
                } else {
                    "image"
                };
                [("backend", backend.as_str()), (place, "made-up.invalid")]
            });
            Profile {
                name: name.to_owned(),
                auto_approve: setup.auto_approve,
                env: key
                    .map(|key| (key.clone(), format!("made-up-key-of-{name}")))
                    .collect(),
                terminal: settings
                    .map(|(key, value)| (key.to_owned(), value.into()))
                    .collect(),
                ..Profile::default()
            }
        };
        let mut profiles = vec![profile(LAUNCH_PROFILE)];
        profiles.extend((setup.mode == Mode::Multiplexed).then(|| profile(SECOND_PROFILE)));
        let request = Prepare {
            dir: scratch.runtime(),
            mode: setup.mode,
            profiles,
            environment: subject.environment(&scratch, &Default::default()),
            upstream: Some(upstream.url()),
            timeout: subject.timeout.as_secs_f64(),
            ..Prepare::default()
        };
        let session = Self {
            adapter: subject.start(&request.environment, false)?,
            upstream,
            witness,
            has,
            subject,
            launch_profile: profile(LAUNCH_PROFILE),
            seen: Observed::default(),
            open: Vec::new(),
            serial: 0,
            scratch,
        };
        session.runtime()?.prepare(&request)?;
        session.runtime()?.start()?;
        Ok(session)
    }

    pub(super) fn runtime(&self) -> Result<&dyn Runtime> {
        let gone = || Error::Broken("the adapter no longer declares a runtime".to_owned());
        self.adapter.runtime().ok_or_else(gone)
    }

    /// Tries a part, and ends the activities that it leaves open.
    pub(super) fn attempt(&mut self, attempt: &dyn Fn(&mut Session) -> Result<()>) -> Result<()> {
        self.seen = Observed::default();
        let mut tried = attempt(self);
        // With a report, a runtime may keep the turn open or drop the reply, as some do after a tool.
        while let (Some(id), Ok(()) | Err(Error::Unsupported(_))) =
            (self.open.last().cloned(), &tried)
        {
            tried = self
                .end(&id, Ending::Finish, "Done with the part.")
                .and(tried);
        }
        match tried {
            Err(Error::NotRun(why)) => Err(Error::NotRun(self.explain(why))),
            tried => self.look(None).and(tried),
        }
    }

    /// A word that is in no other text.
    pub(super) fn word(&mut self) -> String {
        self.serial += 1;
        format!("doctor{}word", self.serial)
    }

    pub(super) fn folder(&mut self) -> Result<PathBuf> {
        let name = self.word();
        let folder = self.scratch.root().join(name);
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// A request to begin an activity of the launch profile.
    pub(super) fn request(&mut self, kind: Kind) -> Begin {
        Begin {
            activity: self.word(),
            kind,
            profile: LAUNCH_PROFILE.to_owned(),
            conversation: (kind == Kind::Chat).then(|| self.conversation()),
            card: (kind == Kind::Worker).then(|| self.word()),
            ..Begin::default()
        }
    }

    pub(super) fn conversation(&mut self) -> Conversation {
        Conversation {
            chat: self.word(),
            user: self.word(),
        }
    }

    pub(super) fn begin(&mut self, request: &Begin) -> Result<Begun> {
        let begun = self.runtime()?.begin(request)?;
        if let Some(why) = &begun.refused {
            return Err(Error::NotRun(format!(
                "it would not begin the {}: {why}",
                request.kind
            )));
        }
        self.open.retain(|id| Some(id) != request.during.as_ref());
        self.open.push(request.activity.clone());
        Ok(begun)
    }

    /// Begins a plain activity, and gives its id.
    pub(super) fn open(&mut self, kind: Kind) -> Result<String> {
        let request = self.request(kind);
        self.begin(&request).map(|_| request.activity)
    }

    pub(super) fn end(&mut self, id: &str, how: Ending, report: &str) -> Result<Ended> {
        let (activity, report) = (id.to_owned(), report.to_owned());
        let ended = self.runtime()?.end(&End {
            activity,
            how,
            report,
        })?;
        self.forget(id);
        Ok(ended)
    }

    pub(super) fn forget(&mut self, id: &str) {
        self.open.retain(|open| open != id);
    }

    /// Has `run` run the probe, and gives what the probe met.
    pub(super) fn probe(
        &mut self,
        run: impl FnOnce(&dyn Runtime, String) -> Result<Outcome>,
    ) -> Result<Child> {
        let (tag, command) = self.witness.probe();
        let outcome = run(self.runtime()?, command)?;
        let never_ran = || Error::NotRun(format!("the command did not run: {}", said(&outcome)));
        self.witness.find(&tag).ok_or_else(never_ran)
    }

    /// Takes in what the model and the users have been sent.
    pub(super) fn look(&mut self, awaiting: Option<&str>) -> Result<()> {
        if self.has.features.contains(&Feature::Observe) {
            let awaiting = awaiting.map(str::to_owned);
            let observed = self.runtime()?.observe(&Observe { awaiting })?;
            self.seen.requests.extend(observed.requests);
            self.seen.messages.extend(observed.messages);
        }
        Ok(())
    }

    /// Waits until `text` has reached a user, if the subject can show that.
    pub(super) fn await_message(&mut self, text: &str) -> Result<()> {
        self.look(Some(text))?;
        let all: String = self
            .seen
            .messages
            .iter()
            .map(|it| it.text.as_str())
            .collect();
        let has_arrived = all.contains(text) || !self.has.features.contains(&Feature::Observe);
        expect(has_arrived, || {
            format!(
                "its words reached no user, who got {:?}",
                excerpt(&all, QUOTED)
            )
        })
    }

    /// Adds what the subject did instead, as far as `why` does not say it.
    fn explain(&mut self, mut why: String) -> String {
        // A subject that can no longer answer has nothing to add.
        let _ = self.look(None);
        let own = self.seen.requests.iter().rfind(|it| it.activity.is_some());
        if let Some(request) = own.or(self.seen.requests.last()) {
            if !why.contains("it offers: ") {
                why += &format!("\nIt offers: {}", request.tools.join(", "));
            }
            why += &format!(
                "\nIts last request to the model ends:\n{}",
                end_of(&request.text)
            );
        }
        let mut logs = Vec::new();
        find_logs(self.scratch.root(), &mut logs);
        logs.sort();
        for (_, log) in logs.iter().rev().take(2) {
            let name = log.file_name().unwrap_or_default().display();
            let (heading, text) = (
                format!("\nIts {name} ends:\n"),
                fs::read(log).unwrap_or_default(),
            );
            if !why.contains(&heading) {
                why += &(heading + &end_of(&String::from_utf8_lossy(&text)));
            }
        }
        why
    }
}

/// What the subject said of an attempt, in words.
pub(super) fn said(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Allowed => "the runtime took the call, and asked nobody".to_owned(),
        Outcome::Asked => "the user was asked".to_owned(),
        Outcome::Unattended => "it was denied, as if no person were there".to_owned(),
        Outcome::Refused { why } => format!("it was refused: {why}"),
        Outcome::Failed { why } => format!("it failed: {why}"),
        Outcome::Stalled => "the call never came back".to_owned(),
    }
}

fn end_of(text: &str) -> String {
    const LINES: usize = 5;
    let text = text.trim_end();
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(QUOTED))..];
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(LINES)..].join("\n")
}

/// Each log under `folder` that is not empty, with the time of its last change.
fn find_logs(folder: &Path, logs: &mut Vec<(SystemTime, PathBuf)>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (Ok(data), path) = (entry.metadata(), entry.path()) else {
            continue;
        };
        if data.is_dir() {
            find_logs(&path, logs);
        } else if data.is_file() && data.len() > 0 && path.extension().is_some_and(|it| it == "log")
        {
            logs.extend(data.modified().map(|time| (time, path)));
        }
    }
}
