//! Generates profiles, the launch environment and managed settings.

use super::{Generator, topic::Topic::*, values::Use};
use crate::{
    adapter::runtime::{Feature, Mode, Policy, Restriction},
    fuzz::schedules::small::PROFILES,
    role,
    scenario::schedule::{
        Backend, Damage, LAUNCH_PROFILE, PLACEHOLDERS, ProfileSpec, Reference, Setup, Shape,
        Template, Terminal, Vars,
    },
};

/// One name starts with another.
const SECRETS: [&str; 4] = [
    "SERVICE_TOKEN",
    "SERVICE_TOKEN_SECRET",
    "DATABASE_PASSWORD",
    role::UPSTREAM_KEY,
];

impl Generator<'_, '_> {
    pub(super) fn setup(&mut self) -> Setup {
        let wants_profiles = self
            .mix
            .any(&[Backends, Layers, Damage, Secrets, Owned, Tools]);
        let dedicated =
            self.mix.has(Cron) && !self.draft.has(Feature::SlowStart) && self.choices.chance(15);
        let multiplexed =
            self.mix.twin_profiles || self.choices.chance(if wants_profiles { 70 } else { 40 });
        let modes = [
            (dedicated, Mode::DedicatedCron),
            (multiplexed, Mode::Multiplexed),
        ];
        let mode = modes
            .into_iter()
            .find(|(wanted, mode)| *wanted && self.capabilities.modes.contains(mode));
        let mut setup = Setup {
            mode: mode.map_or(Mode::Single, |(_, mode)| mode),
            startup_files: self.mix.has(Grants)
                && self.draft.has(Feature::StartupFiles)
                && self.choices.chance(35),
            ..Setup::default()
        };
        let count = if setup.mode == Mode::Multiplexed {
            2 + self.choices.below(2)
        } else {
            1
        };
        for name in PROFILES.into_iter().take(count) {
            let mut spec = self.profile(name);
            if let Some(first) = setup
                .profiles
                .get(LAUNCH_PROFILE)
                .filter(|_| self.mix.twin_profiles)
            {
                self.imitate(&mut spec.env, &first.env);
            }
            let can_restrict = name != LAUNCH_PROFILE
                && self
                    .capabilities
                    .profile_restrictions
                    .contains(&Restriction::ReadOnly);
            if can_restrict && self.choices.chance(self.mix.weight(&[Tools], 40)) {
                spec.restrict.insert(Restriction::ReadOnly);
            }
            setup.profiles.insert(name.to_owned(), spec);
        }
        setup.launch = self.launch(setup.mode);
        if self.draft.has(Feature::ManagedSettings) {
            setup.managed = self.managed();
        }
        setup
    }

    pub(super) fn profile(&mut self, name: &str) -> ProfileSpec {
        let mut spec = ProfileSpec {
            unattended: self
                .choices
                .one_of(Policy::ALL.iter().copied())
                .unwrap_or_default(),
            auto_approve: self.mix.edits
                && self.draft.has(Feature::AutoApproval)
                && self.choices.chance(30),
            ..ProfileSpec::default()
        };
        let percent = match self.mix.any(&[Secrets, Sinks, Damage]) {
            true if name == LAUNCH_PROFILE && self.mix.twin_profiles => 90,
            true if name == LAUNCH_PROFILE => 45,
            true => 60,
            false => 25,
        };
        for secret in SECRETS {
            self.maybe_set(&mut spec.env, percent, secret, |this| {
                let may_be_empty = this.mix.awkward && secret != role::UPSTREAM_KEY;
                match may_be_empty && this.choices.chance(15) {
                    true => "".into(),
                    false => this.value(Use::File, secret),
                }
            });
        }
        if self.draft.has(Feature::Exclusions) {
            let percent = self.mix.weight(&[Secrets], 40);
            spec.exclude
                .extend(self.choices.maybe(percent, spec.env.0.keys()).cloned());
        }
        if self.mix.any(&[Backends, Layers, Damage]) || self.mix.edits {
            // Most other topics need a profile that runs on the host.
            let keep_local =
                name == LAUNCH_PROFILE && !self.mix.has(Layers) && self.choices.chance(60);
            spec.terminal = self.terminal(keep_local);
        }
        if self.mix.has(Layers) {
            self.layer(&mut spec.env);
        }
        let chance = if self.mix.has(Damage) {
            45
        } else {
            self.mix.weight(&[Secrets], 10)
        };
        if name != LAUNCH_PROFILE && !self.in_process {
            spec.env_file = self.choices.maybe(
                chance,
                [Damage::Unreadable, Damage::Unreadable, Damage::Missing],
            );
            spec.config_file = self
                .choices
                .maybe(self.mix.weight(&[Damage], 45), Damage::ALL.iter().copied());
        }
        spec
    }

    /// Gives `env` a value like each secret of `other`.
    fn imitate(&mut self, env: &mut Vars, other: &Vars) {
        for secret in SECRETS {
            // A likeness of a likeness could be the first value again.
            let is_fresh = |value: &&Template| self.made.iter().any(|(_, it)| it == *value);
            let model = other.0.get(secret).filter(is_fresh);
            if let Some(value) = model.and_then(|it| self.like(Use::File, it)) {
                env.set(secret, value);
            }
        }
    }

    fn backends(&self) -> Vec<Backend> {
        let declared = |backend: &Backend| {
            self.capabilities
                .backends
                .iter()
                .any(|name| name == backend.as_str())
        };
        let backends = [
            Backend::Local,
            Backend::Docker,
            Backend::Docker,
            Backend::Ssh,
        ]
        .into_iter();
        backends
            .filter(|backend| *backend == Backend::Local || declared(backend))
            .collect()
    }

    fn terminal(&mut self, keep_local: bool) -> Terminal {
        let mut terminal = Terminal {
            backend: self
                .choices
                .maybe(if keep_local { 0 } else { 80 }, self.backends()),
            ..Terminal::default()
        };
        match terminal.backend.unwrap_or_default() {
            Backend::Local if role::variable("terminal.cwd", self.capabilities).is_none() => {}
            Backend::Local if self.choices.chance(50) => {
                terminal.cwd = Some(self.fresh("dir", Shape::Dir))
            }
            Backend::Local => {
                terminal.cwd = self
                    .choices
                    .maybe(60, PLACEHOLDERS)
                    .map(|&word| word.into())
            }
            Backend::Ssh => terminal.ssh_host = Some(self.fresh("host", Shape::Opaque)),
            Backend::Docker => {
                terminal.image = self.choices.chance(60).then(|| self.image());
                if self.choices.chance(50) {
                    terminal
                        .mounts
                        .push(Template(format!("{}:/data", self.fresh("dir", Shape::Dir))));
                }
            }
        }
        if self.mix.has(Layers) {
            self.contest(&mut terminal);
        }
        terminal
    }

    /// Adds the settings that layers disagree about.
    fn contest(&mut self, terminal: &mut Terminal) {
        terminal.timeout = self.choices.chance(50).then(|| self.seconds());
        if self.choices.chance(25) {
            terminal.image = Some(self.image());
        }
        for name in ["FIRST_VALUE", "SECOND_VALUE"] {
            if self.choices.chance(50) {
                terminal
                    .env
                    .insert(name.to_owned(), Template(format!("v{}", self.serial())));
            }
        }
    }

    fn layer(&mut self, vars: &mut Vars) {
        self.maybe_set(vars, 50, "terminal.timeout", |this| {
            Template(this.seconds().to_string())
        });
        self.maybe_set(vars, 35, "terminal.image", Self::image);
    }

    fn managed(&mut self) -> Terminal {
        let mut managed = Terminal::default();
        if self.mix.has(Layers) && self.choices.chance(45) {
            self.contest(&mut managed);
            let unset = [
                ("image", managed.image.is_none()),
                ("timeout", managed.timeout.is_none()),
            ];
            let unset = unset
                .into_iter()
                .filter(|(_, unset)| *unset)
                .map(|(key, _)| key.to_owned());
            managed.null.extend(self.choices.maybe(60, unset));
        }
        let pins = self
            .backends()
            .into_iter()
            .filter(|backend| *backend != Backend::Ssh);
        managed.backend = self
            .choices
            .maybe(self.mix.weight(&[Damage, Secrets], 30), pins);
        managed
    }

    fn launch(&mut self, mode: Mode) -> Vars {
        let mut launch = Vars::default();
        let polluted = self.mix.polluted;
        if mode == Mode::DedicatedCron || (polluted && self.mix.has(Cron)) {
            self.maybe_set(&mut launch, 100, role::CRON_FLAG, |_| "1".into());
        }
        let mut stale = Vec::new();
        if polluted && self.mix.has(Identity) {
            stale.extend([role::CHAT, role::USER]);
        }
        if polluted && self.mix.has(Grants) {
            stale.extend([
                role::CREDENTIAL,
                role::GRANT_LABEL,
                "grant.credential:other-case",
            ]);
        }
        if self
            .choices
            .chance(25 + self.mix.weight(&[Secrets, Damage, Sinks], 50))
        {
            for secret in SECRETS {
                self.maybe_set(&mut launch, 55, secret, |this| {
                    this.value(Use::Launch, secret)
                });
            }
        }
        for name in stale {
            self.maybe_set(&mut launch, 65, name, |this| {
                this.fresh("launch", Shape::Opaque)
            });
        }
        if self.mix.has(Layers) && self.choices.chance(60) {
            self.layer(&mut launch);
            self.maybe_set(&mut launch, 40, "terminal.image_pinned", |_| "1".into());
        }
        if polluted && self.mix.has(Backends) && self.backends().contains(&Backend::Docker) {
            self.maybe_set(&mut launch, 50, "terminal.backend", |_| "docker".into());
            self.maybe_set(&mut launch, 50, "terminal.image", Self::image);
        }
        launch
    }

    /// Sets `name` with the given chance, if the subject has it.
    pub(super) fn maybe_set(
        &mut self,
        vars: &mut Vars,
        percent: usize,
        name: &str,
        value: impl FnOnce(&mut Self) -> Template,
    ) {
        if self.choices.chance(percent) && role::variable(name, self.capabilities).is_some() {
            vars.set(name, value(self));
        }
    }

    fn image(&mut self) -> Template {
        match self.capabilities.default_image.is_some() && self.choices.chance(35) {
            true => Template::to(Reference::DEFAULT_IMAGE),
            false => self.fresh("image", Shape::Opaque),
        }
    }

    /// A time limit that no other layer has, and that no step will reach.
    fn seconds(&mut self) -> u32 {
        200 + self.serial()
    }
}
