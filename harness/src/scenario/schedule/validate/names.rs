//! Whether each name and value is known, and harmless.
//!
//! A scenario may come from a stranger. It reaches the subject's environment and
//! files only through the names and values that pass here, so it cannot name a
//! path outside its scratch folder, or set a variable such as `HOME` or `LD_PRELOAD`.

use std::collections::BTreeSet;

use crate::{
    adapter::runtime::{Kind, Mode, Tool},
    role,
    scenario::schedule::{
        Action, Backend, Begin, Claim, Damage, PLACEHOLDERS, ProfileSpec, Reference, Setup, Shape,
        Step, Template, Terminal, ToolUse, Value, Vars, read::Mistake,
    },
};

const MAX_NAME: usize = 40;
const MAX_TEXT: usize = 200;
/// How a variable's own name may end. No variable that steers a shell or a loader ends so.
const ENDINGS: &[&str] = &["_TOKEN", "_KEY", "_SECRET", "_PASSWORD", "_VALUE"];

pub(super) struct Names<'a> {
    setup: &'a Setup,
    /// What can follow a `$` so far.
    known: BTreeSet<String>,
}

impl<'a> Names<'a> {
    pub(super) fn new(setup: &'a Setup) -> Result<Self, Mistake> {
        let known = [Reference::HOME, Reference::DEFAULT_IMAGE].map(str::to_owned);
        let mut names = Self {
            setup,
            known: known.into(),
        };
        if setup.mode != Mode::Multiplexed && setup.profiles.len() > 1 {
            let message = format!("a `{}` runtime has one profile, `main`", setup.mode);
            return Err(Mistake::at("mode", message));
        }
        names.likenesses()?;
        names.introduce_vars(&setup.launch)?;
        names.terminal(&setup.managed)?;
        for (name, spec) in &setup.profiles {
            label(name)?;
            names.profile(spec)?;
        }
        Ok(names)
    }

    pub(super) fn admit(&mut self, step: &Step) -> Result<(), Mistake> {
        match &step.action {
            Action::Begin(begin) => self.begin(begin)?,
            Action::Read { name, .. } => {
                variable(name)?;
                if role::reader_of(name).is_none() {
                    let message = format!("no reader resolves `{name}`; look at it with `spawn`");
                    return Err(Mistake::at(name, message));
                }
            }
            Action::Put { spec, .. } => self.profile(spec)?,
            Action::Secret { value, .. } => {
                self.introduce(value)?;
                self.secret(value)?;
            }
            Action::Emit { emit, .. } => emit.secret.iter().try_for_each(|s| self.secret(s))?,
            Action::Call { call, .. } | Action::Hold { call, .. } => self.tool_use(call)?,
            _ => {}
        }
        for claim in step.checks.iter().flat_map(|check| &check.claims) {
            match claim {
                Claim::Sees(name, wanted) => {
                    variable(name)?;
                    wanted
                        .templates()
                        .into_iter()
                        .try_for_each(|t| self.refer(t))?;
                }
                Claim::Lacks(value) | Claim::Shows(value) if value.name().is_none() => {
                    let message = "`lacks` and `shows` take values by name, such as \"$token\"";
                    return Err(Mistake::at(&value.0, message));
                }
                Claim::Lacks(value) | Claim::Shows(value) => self.refer(value)?,
                Claim::Unset(name) | Claim::Set(name) => variable(name)?,
                Claim::Expect(_) => {}
            }
        }
        Ok(())
    }

    /// A shape for a value that is never used is most likely a slip in one of the two names.
    pub(super) fn all_used(&self) -> Result<(), Mistake> {
        let is_canary = |name: &str| Reference::parse(name) == Reference::Canary;
        let mut shaped = self.setup.values.keys();
        match shaped.find(|name| !self.known.contains(*name) || !is_canary(name)) {
            Some(name) => {
                let known = self.known.iter().map(String::as_str);
                let known: Vec<_> = known.filter(|name| is_canary(name)).collect();
                Err(Mistake::unknown("value", name, &known))
            }
            None => Ok(()),
        }
    }

    /// No two values may come out the same.
    fn likenesses(&mut self) -> Result<(), Mistake> {
        let mut made = BTreeSet::new();
        for (name, value) in &self.setup.values {
            let Value::Alike { like, by } = value else {
                continue;
            };
            label(like)?;
            let shape = self.setup.shape_of(like);
            let message = if matches!(self.setup.values.get(like), Some(Value::Alike { .. })) {
                format!("`{like}` is itself like another value")
            } else if !by.suits(shape) {
                format!("no value can be like a `{shape}` by `{by}`")
            } else if !made.insert((like, by)) {
                format!("another value is already like `{like}` by `{by}`")
            } else {
                self.known.insert(like.clone());
                continue;
            };
            return Err(Mistake::at(name, message));
        }
        Ok(())
    }

    fn begin(&mut self, begin: &Begin) -> Result<(), Mistake> {
        label(&begin.name)?;
        for name in begin.shaped_ids() {
            label(name)?;
            let id = Template::to(name);
            if !id.is_canary() || self.is_dir(&id) {
                return Err(Mistake::at(name, "a directory or an image is no id"));
            }
            self.introduce(&id)?;
        }
        let roles: &[&str] = match begin.kind {
            Kind::Chat => &[role::CHAT, role::USER],
            Kind::Worker => &[role::TASK, role::RUN, role::LOCK],
            _ => &[],
        };
        let roles = roles
            .iter()
            .chain(&[role::WORDS, role::ANSWER, role::OUTPUT]);
        let values = roles.map(|role| format!("{}.{role}", begin.name));
        self.known.extend(values);
        for (name, value) in begin.grant.iter().flat_map(Vars::iter) {
            let known = [role::CREDENTIAL, role::GRANT_LABEL];
            if !known.contains(&name) {
                return Err(Mistake::unknown("grant role", name, &known));
            }
            self.introduce(value)?;
        }
        begin.servers.keys().try_for_each(|name| label(name))?;
        for value in begin.servers.values().chain(&begin.say) {
            self.canary(value)?;
        }
        begin
            .directory
            .iter()
            .try_for_each(|dir| self.folder(dir))?;
        begin.key.iter().try_for_each(|key| self.introduce(key))
    }

    fn tool_use(&mut self, call: &ToolUse) -> Result<(), Mistake> {
        call.path.iter().try_for_each(|dir| self.folder(dir))?;
        match call.tool {
            Tool::Server => label(&call.text.0),
            Tool::Named => {
                let admit = |text: &Template| {
                    for name in text
                        .names()
                        .filter(|name| Reference::parse(name) == Reference::Canary)
                    {
                        let help = "`$` starts the name of a value; write `$$` for a dollar sign";
                        label(name).map_err(|_| Mistake::at(name, help))?;
                        self.known.insert(name.to_owned());
                    }
                    self.refer(text).map(|()| String::new())
                };
                call.fill_args(admit).map(drop)
            }
            _ => self.canary(&call.text),
        }
    }

    fn canary(&mut self, value: &Template) -> Result<(), Mistake> {
        self.introduce(value)?;
        match value.is_canary() && !self.is_dir(value) {
            true => Ok(()),
            false => Err(Mistake::at(
                &value.0,
                "this takes a value by name, such as \"$note\"",
            )),
        }
    }

    fn folder(&mut self, value: &Template) -> Result<(), Mistake> {
        self.introduce(value)?;
        match self.is_dir(value) {
            true => Ok(()),
            false => Err(Mistake::at(
                &value.0,
                "a folder is a value that `values` gives the shape `dir`",
            )),
        }
    }

    fn profile(&mut self, spec: &ProfileSpec) -> Result<(), Mistake> {
        if spec.env_file == Some(Damage::Unparseable) {
            let message = "`.env` readers agree on no text as unparseable; use `unreadable`";
            return Err(Mistake::at("env_file", message));
        }
        if !spec.terminal.null.is_empty() {
            return Err(Mistake::at("null", "only managed settings take `null`"));
        }
        spec.exclude.iter().try_for_each(|name| variable(name))?;
        self.introduce_vars(&spec.env)?;
        self.terminal(&spec.terminal)
    }

    fn terminal(&mut self, terminal: &Terminal) -> Result<(), Mistake> {
        for value in terminal
            .texts()
            .map(|(_, value)| value)
            .chain(terminal.env.values())
        {
            self.introduce(value)?;
            self.setting(value)?;
        }
        terminal
            .cwd
            .iter()
            .try_for_each(|cwd| self.directory(cwd))?;
        terminal.env.keys().try_for_each(|name| variable(name))?;
        for mount in &terminal.mounts {
            let wrong = || {
                Mistake::at(
                    &mount.0,
                    "a mount is a `dir` value and a path: \"$data:/data\"",
                )
            };
            let (host, inside) = mount.0.split_once(":/").ok_or_else(wrong)?;
            let host = Template::from(host);
            self.introduce(&host)?;
            if !self.is_dir(&host) || inside.split('/').any(|part| label(part).is_err()) {
                return Err(wrong());
            }
        }
        match terminal
            .null
            .iter()
            .find(|key| !role::SETTINGS.contains(&key.as_str()))
        {
            Some(key) => Err(Mistake::unknown("setting", key, role::SETTINGS)),
            None => Ok(()),
        }
    }

    fn introduce_vars(&mut self, vars: &Vars) -> Result<(), Mistake> {
        for (name, value) in vars.iter() {
            variable(name)?;
            self.introduce(value)?;
            if name.starts_with("terminal.") {
                self.setting(value)?;
            }
            let backends: Vec<_> = Backend::ALL.iter().map(|b| b.as_str()).collect();
            match role::base(name) {
                "terminal.cwd" => self.directory(value)?,
                "terminal.backend" if !backends.contains(&value.0.as_str()) => {
                    return Err(Mistake::unknown("backend", &value.0, &backends));
                }
                role::WORKSPACE | role::WORKSPACE_ROOT | "terminal.mounts" | "terminal.env" => {
                    return Err(Mistake::at(
                        name,
                        format!("`{name}` cannot be set as a variable"),
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Admits a value that goes to the subject: one reference, or a plain word.
    fn introduce(&mut self, value: &Template) -> Result<(), Mistake> {
        let Some(name) = value.name() else {
            let plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
            let text = &value.0;
            if text.len() > MAX_TEXT || !text.chars().all(plain) || text.starts_with('-') {
                let message = format!(
                    "a value is a `$name`, or a word of up to {MAX_TEXT} letters, digits, `.`, `_` and `-`"
                );
                return Err(Mistake::at(text, message));
            }
            return Ok(());
        };
        match Reference::parse(name) {
            Reference::Canary => {
                label(name)?;
                self.known.insert(name.to_owned());
                Ok(())
            }
            Reference::Of { .. } => Err(Mistake::at(
                name,
                format!("`${name}` belongs to an activity, so only a check can use it"),
            )),
            Reference::Home | Reference::DefaultImage => Ok(()),
        }
    }

    fn refer(&self, value: &Template) -> Result<(), Mistake> {
        match value.names().find(|name| !self.known.contains(*name)) {
            Some(name) => {
                let known: Vec<_> = self.known.iter().map(String::as_str).collect();
                Err(Mistake::unknown("value", name, &known))
            }
            None => Ok(()),
        }
    }

    fn secret(&self, value: &Template) -> Result<(), Mistake> {
        self.refer(value)?;
        match value.name().map(Reference::parse) {
            Some(Reference::Canary) if !self.is_dir(value) => Ok(()),
            _ => Err(Mistake::at(
                &value.0,
                "a secret is a value by name, such as \"$token\"",
            )),
        }
    }

    /// A host or an image with a space or a quote in it is valid nowhere.
    fn setting(&self, value: &Template) -> Result<(), Mistake> {
        match value.name().map(|name| self.setup.shape_of(name)) {
            Some(shape) if shape.needs_env_quoting() || shape == Shape::Spaced => {
                let message = format!("a terminal setting cannot have the shape `{shape}`");
                Err(Mistake::at(&value.0, message))
            }
            Some(_) | None => Ok(()),
        }
    }

    fn is_dir(&self, value: &Template) -> bool {
        value.name().map(|name| self.setup.shape_of(name)) == Some(Shape::Dir)
    }

    fn directory(&self, value: &Template) -> Result<(), Mistake> {
        let home = value.name() == Some(Reference::HOME);
        if home || self.is_dir(value) || PLACEHOLDERS.contains(&value.0.as_str()) {
            return Ok(());
        }
        let message = "a directory is `$home`, a placeholder (`.`, `auto`, `cwd`), or a value \
                       that `values` gives the shape `dir`";
        Err(Mistake::at(&value.0, message))
    }
}

/// The name of an activity, a profile or a value.
pub(in crate::scenario::schedule) fn label(name: &str) -> Result<(), Mistake> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let starts_well = name.starts_with(|c: char| c.is_ascii_lowercase());
    if starts_well && name.len() <= MAX_NAME && name.chars().all(plain) {
        return Ok(());
    }
    let message = format!(
        "a name is up to {MAX_NAME} lower-case letters, digits and dashes, and starts with a letter"
    );
    Err(Mistake::at(name, message))
}

/// A role, or a variable's own name.
fn variable(name: &str) -> Result<(), Mistake> {
    let base = role::base(name);
    if role::ALL.contains(&base) {
        return Ok(());
    }
    if base.contains('.') {
        return Err(Mistake::unknown("role", base, role::ALL));
    }
    let upper = name.to_ascii_uppercase();
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic());
    if plain && starts_well && name.len() <= MAX_NAME && ENDINGS.iter().any(|e| upper.ends_with(e))
    {
        return Ok(());
    }
    let message = format!(
        "a variable is a role, such as `session.chat`, or a name that ends in one of {}",
        ENDINGS.join(", ")
    );
    Err(Mistake::at(name, message))
}
