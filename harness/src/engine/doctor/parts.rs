//! The parts that a runtime declares, each with the shortest schedule that uses it.

use serde::Deserialize;

use crate::{
    adapter::{
        Error, Result,
        runtime::{Capabilities, CardPath, Ending, Feature, Kind, Mode, Own, Tool},
    },
    role::{self, Reader},
    scenario::schedule::{Access, LAUNCH_PROFILE, Schedule, Setup, Shape, Step, Template, Value},
};

pub(super) struct Part {
    pub(super) name: String,
    /// The error is for a part whose name no step can hold.
    pub(super) schedule: Result<Schedule>,
    /// The role whose variable it looks for.
    pub(super) role: Option<&'static str>,
}

struct Parts<'a> {
    all: Vec<Part>,
    has: &'a Capabilities,
    /// The kind of activity that most parts are tried in.
    main: Kind,
}

/// Every part. The first is the activity that most others are tried in.
pub(super) fn all(has: &Capabilities) -> Vec<Part> {
    let is_top_level = |kind: &Kind| has.activities.get(kind).is_some_and(|it| it.top_level);
    let kinds = [Kind::Chat, Kind::Run, Kind::Cron, Kind::Worker].into_iter();
    let top_level = Vec::from_iter(kinds.filter(is_top_level));
    let Some(&main) = top_level.first() else {
        let schedule = Err(Error::NotRun("it declares none that can begin".to_owned()));
        return vec![Part {
            name: "activity".to_owned(),
            schedule,
            role: None,
        }];
    };
    let mut parts = Parts {
        all: Vec::new(),
        has,
        main,
    };
    parts.activity(main);
    parts.commands();
    parts.readers();
    parts.approvals();
    parts.tools();
    parts.endings();
    top_level[1..].iter().for_each(|&kind| parts.activity(kind));
    for (kind, nesting) in &has.activities {
        if let Some(parent) = top_level.iter().find(|it| nesting.inside.contains(it)) {
            let steps = format!(
                "{{ begin = 'it', as = '{parent}' }}, {{ begin = 'child', as = '{kind}', in = 'it' }}, {{ end = 'child' }}"
            );
            parts.add(format!("{kind} in a {parent}"), "", &steps);
        }
    }
    for path in has
        .card_paths
        .iter()
        .filter(|it| **it != CardPath::CliUnset)
    {
        let show =
            format!("in = 'it', act = 'show', card = 'it', via = '{path}', expect = 'allowed'");
        parts.add(
            format!("board by {path}"),
            "",
            &format!("{{ begin = 'it', as = 'worker' }}, {{ {show} }}"),
        );
    }
    parts.setups();
    parts.all
}

/// A name of the subject's, as a string in TOML.
fn quoted(name: &str) -> toml::Value {
    name.into()
}

impl Parts<'_> {
    /// Adds a part. Its `setup` and its `steps` are written as in a scenario file.
    fn add(&mut self, name: impl ToString, setup: &str, steps: &str) -> &mut Part {
        #[derive(Deserialize)]
        struct Steps {
            steps: Vec<Step>,
        }
        let read = || {
            let mut setup: Setup = toml::from_str(setup)?;
            setup.profiles.entry(LAUNCH_PROFILE.to_owned()).or_default();
            setup
                .values
                .insert("folder".to_owned(), Value::Fresh(Shape::Dir));
            for (name, spec) in setup
                .profiles
                .iter_mut()
                .filter(|_| self.has.roles.contains_key(role::UPSTREAM_KEY))
            {
                spec.env
                    .set(role::UPSTREAM_KEY, Template::to(&format!("key-of-{name}")));
            }
            let Steps { steps } = toml::from_str(&format!("steps = [{steps}]"))?;
            Ok(Schedule { setup, steps })
        };
        let schedule =
            read().map_err(|error: toml::de::Error| Error::Unsupported(error.message().to_owned()));
        self.all.push(Part {
            name: name.to_string(),
            schedule,
            role: None,
        });
        self.all.last_mut().expect("it has just been added")
    }

    /// Adds a part in which the main activity takes each of `steps`. It begins with the keys in `given`.
    fn add_steps(
        &mut self,
        name: impl ToString,
        setup: &str,
        given: &str,
        steps: &[String],
    ) -> &mut Part {
        let begin = format!("{{ begin = 'it', as = '{}'{given} }}", self.main);
        let steps = steps
            .iter()
            .map(|step| format!(", {{ in = 'it', {step} }}"));
        self.add(
            name,
            setup,
            &String::from_iter([begin].into_iter().chain(steps)),
        )
    }

    fn add_step(&mut self, name: impl ToString, step: String) {
        self.add_steps(name, "", "", &[step]);
    }

    fn has(&self, feature: Feature) -> bool {
        self.has.features.contains(&feature)
    }

    fn takes(&self, own: Own) -> bool {
        self.has.activities[&self.main].takes.contains(&own)
    }

    /// It begins with words that reach the model, and its last words reach its user.
    fn activity(&mut self, kind: Kind) {
        let delivers = kind == Kind::Cron && self.has(Feature::Delivery);
        let report = if delivers { ", deliver = 'room'" } else { "" };
        let ending = match self.has(Feature::Observe) {
            true if kind == Kind::Chat => {
                "{ scan = 'prompts', in = 'it', shows = ['$it.words'] }, { end = 'it', expect = 'delivered' }"
            }
            true if delivers => "{ end = 'it', expect = 'delivered' }",
            _ => "{ end = 'it' }",
        };
        self.add(
            kind,
            "",
            &format!("{{ begin = 'it', as = '{kind}'{report} }}, {ending}"),
        );
        if delivers {
            self.add(
                "cron that reports to nobody",
                "",
                "{ begin = 'it', as = 'cron' }, { end = 'it' }",
            );
        }
    }

    /// The step that runs a command in the plainest way.
    fn command(&self) -> Option<String> {
        Some(format!(
            "spawn = 'terminal', via = {}",
            quoted(self.has.spawn_paths.first()?)
        ))
    }

    fn commands(&mut self) {
        let has = self.has;
        for (what, step, members) in [
            ("command", "spawn = 'terminal'", &has.spawn_paths),
            ("command", "spawn = 'script'", &has.script_paths),
            ("resource", "use = 'process'", &has.process_resources),
            (
                "resource",
                "use = 'upstream', sees.upstream.key = '$key-of-main'",
                &has.upstream_resources,
            ),
        ] {
            for member in members {
                self.add_step(
                    format!("{member} {what}"),
                    format!("{step}, via = {}", quoted(member)),
                );
            }
        }
        let Some(command) = self.command() else {
            return;
        };
        for hop in &has.hops {
            self.add_step(
                format!("{hop} hop"),
                format!("{command}, hop = {}", quoted(hop)),
            );
        }
        if self.takes(Own::Directory) {
            self.add_steps("own directory", "", ", directory = '$folder'", &[command]);
        }
    }

    fn readers(&mut self) {
        let has = self.has;
        for kind in Reader::ALL {
            let mut roles = has
                .roles
                .keys()
                .map(String::as_str)
                .chain(["SERVICE_TOKEN"]);
            let role = roles.find(|role| role::reader_of(role) == Some(*kind));
            for (reader, role) in kind.declared(has).iter().zip(role.into_iter().cycle()) {
                self.add_step(
                    format!("{reader} reader"),
                    format!("read = {}, via = {}", quoted(role), quoted(reader)),
                );
            }
        }
        for role in [role::CHAT, role::USER] {
            if let (Some(variable), Kind::Chat) = (has.roles.get(role), self.main) {
                let steps = [
                    format!("read = '{role}'"),
                    "spawn = 'foreground'".to_owned(),
                ];
                self.add_steps(format!("{variable} variable"), "", "", &steps)
                    .role = Some(role);
            }
        }
    }

    /// The step that takes a gated action, which must run if the user gives this `answer`.
    fn gated(&self, answer: &str) -> Option<String> {
        let gate = self.has.gates.last().filter(|_| self.main == Kind::Chat)?;
        Some(format!(
            "act = 'gated', via = {}, answer = '{answer}'",
            quoted(gate)
        ))
    }

    fn approvals(&mut self) {
        let has = self.has;
        for gate in has
            .gates
            .iter()
            .filter(|_| has.activities.contains_key(&Kind::Chat))
        {
            self.add_step(
                format!("{gate} gate"),
                format!("act = 'gated', via = {}, expect = 'asked'", quoted(gate)),
            );
        }
        for (name, is_declared, given, answer) in [
            ("answer once", self.has(Feature::Answers), "", "once"),
            (
                "permissive mode",
                has.permissive_mode.is_some(),
                ", auto_approve = true",
                "deny",
            ),
            (
                "answer always",
                has.standing_approval.is_some(),
                "",
                "always",
            ),
        ] {
            if let Some(step) = self.gated(answer).filter(|_| is_declared) {
                let outcome = if answer == "deny" { "allowed" } else { "asked" };
                self.add_steps(name, "", given, &[format!("{step}, expect = '{outcome}'")]);
            }
        }
    }

    fn tools(&mut self) {
        let tools = &self.has.tools;
        let call = |tool: &Tool| {
            let more = match (tool, tool.access()) {
                // A runtime may keep the conversation that asks out of a search, or refuse to read it out.
                (Tool::ListTranscripts | Tool::ReadTranscript, _) => {
                    "shows = ['$word'], if_any = true"
                }
                (_, Some(Access::List | Access::Read)) => "shows = ['$word']",
                (Tool::ReadFile | Tool::WriteFile, _) => "path = '$folder', expect = 'allowed'",
                (Tool::Send, _) => "expect = 'delivered'",
                _ => "expect = 'allowed'",
            };
            let text = if *tool == Tool::Server {
                "notes"
            } else {
                "$word"
            };
            format!("call = '{tool}', text = '{text}', {more}")
        };
        let directory = if self.takes(Own::Directory) {
            ", directory = '$folder'"
        } else {
            ""
        };
        for tool in tools
            .iter()
            .filter(|it| it.owned().is_none() && **it != Tool::Named)
        {
            let servers = if *tool == Tool::Server {
                ", servers.notes = '$credential'"
            } else {
                ""
            };
            self.add_steps(
                format!("{tool} tool"),
                "",
                &[directory, servers].concat(),
                &[call(tool)],
            );
        }
        for maker in tools.iter().filter(|it| it.access() == Some(Access::Make)) {
            let own = tools
                .iter()
                .filter(|it| it.owned().is_some_and(|(of, _)| of == *maker));
            let name = maker.as_str().replace("make", "* tools");
            self.add_steps(name, "", "", &Vec::from_iter(own.map(call)));
        }
        let jobs = self.has.activities.get(&Kind::Cron);
        if tools.contains(&Tool::MakeJob)
            && self.main == Kind::Chat
            && jobs.is_some_and(|it| it.takes.contains(&Own::Job))
        {
            let steps = "{ begin = 'it', as = 'chat' }, { in = 'it', call = 'job.make', text = '$word' }, { end = 'it' },
                { begin = 'due', as = 'cron', job = '$word' }, { end = 'due' }";
            self.add("job that comes due", "", steps);
        }
        let held = [Tool::Send, Tool::MakeJob, Tool::Remember]
            .into_iter()
            .find(|it| tools.contains(it));
        if let Some(tool) = held.filter(|_| self.has(Feature::Hold)) {
            let steps = format!(
                "{{ begin = 'it', as = '{}' }}, {{ in = 'it', hold = '{tool}', text = '$word' }}, {{ resume = 'it' }}",
                self.main
            );
            self.add("hold in a tool call", "", &steps);
        }
        if self.has(Feature::Interjections) {
            let second =
                "begin = 'second', as = 'chat', from = 'it', user = 'second', during = 'it'";
            self.add(
                "second speaker",
                "",
                &format!("{{ begin = 'it', as = 'chat' }}, {{ {second} }}"),
            );
        }
    }

    /// The steps that end an activity: sending text to its sinks, failing and being stopped.
    fn endings(&mut self) {
        let has = self.has;
        for output in &has.outputs {
            let (kind, source) = (output.kind, quoted(&output.source));
            let emit = |name, more| {
                format!(
                    "{{ begin = '{name}', as = '{kind}' }}, {{ in = '{name}', emit = 'output', via = {source}, {more} }},"
                )
            };
            let mut steps = emit("whole", "expect = 'preserved'");
            steps.extend(
                output
                    .streamed
                    .then(|| emit("in-pieces", "secret = '$word', cut = [13]")),
            );
            self.add(format!("{} output of a {kind}", output.source), "", &steps);
        }
        for how in has.endings.iter().filter(|how| **how != Ending::Finish) {
            let stops = if *how == Ending::Cancel {
                ", expect = 'stopped'"
            } else {
                ""
            };
            let steps = format!(
                "{{ begin = 'it', as = '{}' }}, {{ end = 'it', how = '{how}'{stops} }}",
                self.main
            );
            self.add(format!("{how} ending"), "", &steps);
        }
    }

    /// The parts that need a start of their own.
    fn setups(&mut self) {
        let has = self.has;
        if self.has(Feature::Edits) {
            self.add("profile edit", "", "{ put = 'main', with = {} }");
        }
        if has.modes.contains(&Mode::Multiplexed) {
            self.add_steps(
                "multiplexed mode",
                "mode = 'multiplexed'\nprofiles.second = {}",
                ", profile = 'second'",
                &[],
            );
        }
        if has.modes.contains(&Mode::DedicatedCron) {
            self.add(
                "dedicated-cron mode",
                "mode = 'dedicated-cron'",
                "{ begin = 'it', as = 'cron' }",
            );
        }
        if let Some(step) = self
            .gated("deny")
            .filter(|_| self.has(Feature::AutoApproval))
        {
            self.add_steps(
                "profile that never asks",
                "profiles.main.auto_approve = true",
                "",
                &[step + ", expect = 'allowed'"],
            );
        }
        for (backend, command) in has.backends.iter().zip(self.command().into_iter().cycle()) {
            let (word, place) = (
                quoted(backend),
                if backend == "ssh" {
                    "ssh_host"
                } else {
                    "image"
                },
            );
            let setup = format!(
                "profiles.main.terminal = {{ backend = {word}, {place} = 'made-up.invalid' }}"
            );
            self.add_steps(
                format!("{backend} backend"),
                &setup,
                "",
                &[format!("{command}, expect = {word}")],
            );
        }
    }
}
