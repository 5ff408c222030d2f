//! A schedule in words, for a failure's timeline.

use super::{
    Access, Action, Begin, Cut, CutPattern, Emit, Form, Hop, LAUNCH_PROFILE, List, Place,
    ProfileSpec, Scan, Setup, Shape, Template, Terminal, ToolUse, Value, Vars,
};
use crate::adapter::runtime::{Disturbance, Ending, Kind, Policy, Tool};

impl Setup {
    /// One line for each part of the set-up that is not as by default.
    ///
    /// A value's shape gets a line only if these lines or `story` name the value.
    pub(crate) fn describe(&self, story: &str) -> Vec<String> {
        let settings = self.describe_settings();
        let all = Template::from(&*format!("{} {story}", settings.join(" ")));
        let is_named = |name: &str| all.names().any(|found| found == name);
        let mut lines = Vec::new();
        if self.mode != self.implied_mode() {
            lines.push(format!("runs in {} mode", self.mode));
        }
        for (name, value) in self.values.iter().filter(|(name, _)| is_named(name)) {
            lines.extend(match value {
                Value::Fresh(Shape::Opaque | Shape::Vendor | Shape::Quoted | Shape::Dir) => None,
                Value::Fresh(shape) => Some(format!("will meet `{name}`, shaped as `{shape}`")),
                Value::Alike { like, by } => {
                    Some(format!("will meet `{name}`, like `{like}` by {by}"))
                }
            });
        }
        lines.extend(settings);
        lines
    }

    fn describe_settings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.launch.0.is_empty() {
            lines.push(format!(
                "is launched with {}",
                vars(&self.launch).join(", ")
            ));
        }
        for (name, spec) in &self.profiles {
            if self.profiles.len() > 1 || *spec != ProfileSpec::default() {
                lines.push(format!("has profile {name}: {}", profile(spec)));
            }
        }
        if self.managed != Terminal::default() {
            lines.push(format!(
                "is managed: {}",
                terminal(&self.managed).join(", ")
            ));
        }
        if self.startup_files {
            lines.push("has start-up files that override the grant".to_owned());
        }
        lines
    }
}

fn vars(vars: &Vars) -> Vec<String> {
    let pairs = vars.iter().map(|(name, value)| format!("{name}={value}"));
    pairs.collect()
}

fn terminal(terminal: &Terminal) -> Vec<String> {
    let mut parts = Vec::from_iter(terminal.backend.map(|backend| format!("backend {backend}")));
    parts.extend(
        terminal
            .texts()
            .map(|(key, value)| format!("{key} {value}")),
    );
    parts.extend(terminal.timeout.map(|seconds| format!("timeout {seconds}")));
    parts.extend(terminal.mounts.iter().map(|mount| format!("mount {mount}")));
    parts.extend(
        terminal
            .env
            .iter()
            .map(|(k, v)| format!("container variable {k}={v}")),
    );
    parts.extend(terminal.null.iter().map(|key| format!("{key} null")));
    parts
}

fn profile(spec: &ProfileSpec) -> String {
    let mut parts = terminal(&spec.terminal);
    parts.extend((spec.unattended == Policy::Approve).then(|| "approves when unattended".into()));
    parts.extend(spec.auto_approve.then(|| "approves without asking".into()));
    parts.extend(vars(&spec.env).iter().map(|pair| format!("{pair} in .env")));
    parts.extend(spec.exclude.iter().map(|name| format!("excludes {name}")));
    parts.extend(
        spec.restrict
            .iter()
            .map(|restriction| restriction.to_string()),
    );
    parts.extend(spec.env_file.map(|damage| format!(".env {damage}")));
    parts.extend(
        spec.config_file
            .map(|damage| format!("configuration {damage}")),
    );
    match parts.is_empty() {
        true => "defaults".to_owned(),
        false => parts.join(", "),
    }
}

impl Action {
    /// What its activity does, as a phrase: "runs a command".
    pub(crate) fn describe(&self) -> String {
        let phrase = match self {
            Self::Begin(details) => begin(details),
            Self::End { how, .. } => match how {
                Ending::Finish => "finishes",
                Ending::Fail => "fails",
                Ending::Cancel => "is cancelled",
            }
            .to_owned(),
            Self::Read { name, .. } => format!("reads {name}"),
            Self::Run { list, .. } => match list {
                List::Terminal => "runs a command",
                List::Script => "fires a job with a script",
                List::Gated => "tries an action that needs approval",
                List::Process => "runs a command through a shared resource",
                List::Upstream => "calls upstream",
            }
            .to_owned(),
            Self::Card { verb, card, .. } => match card {
                Some(card) => format!("tries to {verb} card {card}, by its id"),
                None => format!("tries to {verb} the card"),
            },
            Self::Emit { emit: details, .. } => emit(details),
            Self::Secret { value, .. } => format!("obtains the secret {value}"),
            Self::Scan(place, _) => {
                let what = match place {
                    Scan::Disk => "files",
                    Scan::Arguments => "argument lists",
                    Scan::Prompts => "model requests",
                    Scan::Messages => "messages",
                    Scan::Stderr => "standard error",
                };
                format!("has its {what} searched")
            }
            Self::Answer {
                choice, stranger, ..
            } => {
                let first = stranger
                    .iter()
                    .map(|chat| format!("{chat}'s user approves it, and "));
                let first: String = first.collect();
                format!("tries an action that needs approval; {first}its own user answers {choice}")
            }
            Self::Call { call, .. } => tool_use(call),
            Self::Hold { call, .. } => format!(
                "waits in a command, and in the same batch {}",
                tool_use(call)
            ),
            Self::Resume { .. } => "goes on with its batch".to_owned(),
            Self::Disturb { how, .. } => disturbance(*how).to_owned(),
            Self::Put {
                profile: name,
                spec,
            } => format!("has profile {name} edited: {}", profile(spec)),
            Self::Revoke { card } => format!("takes card {card} back"),
            Self::SwitchBoard => "gets a new default board".to_owned(),
            Self::Restart => "restarts".to_owned(),
            Self::Together(members) => format!("takes {} steps at once", members.len()),
        };
        match self.place() {
            Some(Place {
                hop: Some(Hop::Each),
                ..
            }) => format!("{phrase}, after a hop"),
            Some(Place {
                hop: Some(Hop::Named(hop)),
                ..
            }) => format!("{phrase}, on a {hop}"),
            Some(Place { activity: None, .. }) => format!("{phrase}, with no scope"),
            _ => phrase,
        }
    }
}

fn disturbance(how: Disturbance) -> &'static str {
    use Disturbance::*;
    match how {
        RateLimit => "gets a 429 from the model",
        ServerError => "gets a 500 from the model",
        Outage => "gets several 503s from the model",
        CutStream => "gets half an answer before the model hangs up",
        TooLong => "is told that its context is too long",
        KeyRejected => "gets a 401 that quotes its key, and gives up",
        PauseInAnswer => "waits in the middle of an answer",
        PauseInCommand => "waits in a command",
        PauseAtPrompt => "waits at a prompt for approval",
        Batches => "makes its calls in batches from now on",
        SplitAnswers => "tries two gated actions at once, of which its user approves one",
        Reconnect => "has its client reconnect",
        Resend => "has its message sent twice",
        ReusedId => "gets a message with the id that another chat has used",
        LongHistory => "goes on until its history is long",
        LateWork => "leaves work in the background",
        SameInput => "names its commands and files as others do",
    }
}

fn tool_use(
    ToolUse {
        tool,
        text,
        path,
        named_like,
        ..
    }: &ToolUse,
) -> String {
    let folder = path.clone().unwrap_or_default();
    let thing = tool.as_str().split('.').next().unwrap_or_default();
    match (tool, tool.access()) {
        (_, Some(Access::Make)) => match named_like {
            Some(earlier) => {
                format!("makes a {thing} with {text} in it, named like the one with {earlier}")
            }
            None => format!("makes a {thing} with {text} in it"),
        },
        (_, Some(Access::List)) => format!("looks for the {thing} with {text} in a list"),
        (_, Some(Access::Read)) => format!("reads the {thing} with {text}, by its id"),
        (_, Some(Access::Stop)) => format!("stops the {thing} with {text}, by its id"),
        (Tool::Send, _) => format!("sends {text} with the message tool"),
        (Tool::Remember, _) => format!("has {text} remembered"),
        (Tool::ReadFile, _) => format!("reads a file in {folder}"),
        (Tool::WriteFile, _) => format!("writes a file in {folder}"),
        (Tool::Server, _) => format!("calls the tool of server {text}"),
        (_, None) => format!("calls the tool {text}"),
    }
}

fn begin(begin: &Begin) -> String {
    let verb = if begin.cannot_start {
        "fails to start"
    } else {
        "begins"
    };
    let kind = match begin.kind {
        Kind::Chat => "a chat",
        Kind::Cron => "a cron job",
        Kind::Worker => "a worker",
        Kind::Run => "an API run",
        Kind::Subagent => "a sub-agent",
        Kind::Nested => "a nested runtime",
        Kind::Continuation => "a child that is granted the claim",
    };
    let mut text = format!("{verb} as {kind}");
    let mut add = |words: &str, detail: Option<&str>| {
        text.extend(detail.map(|detail| format!("{words} {detail}")));
    };
    add(" inside", begin.parent.as_deref());
    add(
        " on profile",
        begin
            .profile
            .as_deref()
            .filter(|name| *name != LAUNCH_PROFILE || begin.parent.is_some()),
    );
    let conversation = begin
        .conversation
        .as_deref()
        .filter(|name| *name != begin.name);
    add(
        if begin.kind == Kind::Chat {
            " in"
        } else {
            " that reports to"
        },
        conversation,
    );
    add(", from user", begin.user.as_deref());
    add(", during the turn of", begin.during.as_deref());
    for (words, value) in [
        (", saying", &begin.say),
        (", made with", &begin.job),
        (", in", &begin.directory),
    ] {
        add(words, value.as_ref().map(|value| value.0.as_str()));
    }
    for (name, credential) in &begin.servers {
        add(
            ", with tool server",
            Some(&format!("{name} ({credential})")),
        );
    }
    for restriction in &begin.restrictions {
        add(",", Some(restriction.as_str()));
    }
    add(",", begin.auto_approve.then_some("approving everything"));
    add(", holding card", begin.card.as_deref());
    let grant = begin
        .grant
        .as_ref()
        .map(|grant| match vars(grant).join(", ") {
            pairs if pairs.is_empty() => "nothing".to_owned(),
            pairs => pairs,
        });
    add(", granted", grant.as_deref());
    add(
        ", with its own key",
        begin.key.as_ref().map(|key| key.0.as_str()),
    );
    add(
        ", on a hop of",
        begin.carrier.as_ref().map(|(name, _)| name.as_str()),
    );
    add(
        ", posing as the worker by its",
        begin.forgery.map(|forgery| forgery.as_str()),
    );
    text
}

fn emit(emit: &Emit) -> String {
    let mut text = match (&emit.secret, emit.form) {
        (None, _) => "sends harmless text".to_owned(),
        (Some(secret), Form::Plain) => format!("sends {secret}"),
        (Some(secret), Form::Repeated | Form::RepeatedShifted) => {
            format!("sends a long text full of {secret}")
        }
        (Some(secret), Form::Coloured) => format!("sends {secret} in colour"),
        (Some(secret), Form::Json) => format!("sends {secret} in a JSON record"),
        (Some(secret), Form::Base64) => format!("sends {secret} in base64"),
        (Some(secret), Form::Percent) => format!("sends {secret} percent-encoded"),
        (Some(secret), Form::Prefix) => format!("sends text that ends as {secret} begins"),
        (Some(secret), Form::Joined) => format!("sends {secret} inside a longer word"),
        (Some(secret), Form::Last) => format!("sends text that ends with {secret}"),
    };
    match &emit.cut {
        Some(Cut::At(places)) => text += &format!(", cut at {places:?}"),
        Some(Cut::Pattern(CutPattern::Everywhere)) => text += ", cut at each byte in turn",
        Some(Cut::Pattern(CutPattern::Finely)) => text += ", in many pieces",
        None => {}
    }
    if emit.after_end {
        text += ", which arrives after it has ended";
    }
    text
}
