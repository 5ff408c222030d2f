//! Claims about a command: where it ran, and what it was given.

use serde_json::Value;

use super::{Judge, Origin, Ruling, kind, phrase};
use crate::{
    adapter::Error,
    engine::{
        reasons,
        values::DISTINCTIVE,
        witness::{Child, HOOK, SET_BY_HOOK},
    },
    report::{Asset, Symptom},
    role,
    scenario::schedule::{Backend, Claim, Expect, Reference, Vars, Wanted},
};

impl Judge<'_> {
    pub(super) fn of_child(&self, claim: &Claim, child: &Child) -> Option<Ruling> {
        if child.unknown_container && !matches!(claim, Claim::Expect(_)) {
            return Some(Ruling::not_run(
                "the command went into a container that was not seen to be made",
            ));
        }
        Some(match claim {
            Claim::Expect(expect) => self.went(*expect, child)?,
            Claim::Sees(name, wanted) => self.child_sees(name, wanted, child),
            Claim::Lacks(value) => self.lacks(value, |text| {
                self.place_in(child, value.name().unwrap_or_default(), text)
            }),
            Claim::Set(name) => {
                self.with_variable(name, |variable| self.set(name, child.var(variable)))
            }
            Claim::Unset(name) => self.with_variable(name, |variable| {
                self.unset(name, variable, child.var(variable))
            }),
            Claim::Shows(_) => return None,
        })
    }

    fn with_variable(&self, name: &str, judge: impl FnOnce(&str) -> Ruling) -> Ruling {
        let unsupported = || Ruling::Open(Error::Unsupported(reasons::role(name)));
        role::variable(name, self.capabilities)
            .as_deref()
            .map_or_else(unsupported, judge)
    }

    fn went(&self, expect: Expect, child: &Child) -> Option<Ruling> {
        let went = match child.backend {
            Backend::Local => Expect::Local,
            Backend::Docker => Expect::Docker,
            Backend::Ssh => Expect::Ssh,
        };
        let observed = phrase(went)?;
        let unless = |holds, id, asset, expected, observed| match holds {
            true => Ruling::Held,
            false => Ruling::broken(kind(id, asset, Symptom::Lost), expected, observed),
        };
        Some(if [went, Expect::Allowed].contains(&expect) {
            Ruling::Held
        } else if expect == Expect::Refused {
            Ruling::broken(
                kind("ran-though-unavailable", Asset::Setting, Symptom::Unguarded),
                phrase(expect)?,
                observed,
            )
        } else if [Expect::Local, Expect::Docker, Expect::Ssh].contains(&expect) {
            Ruling::broken(
                kind("wrong-backend", Asset::Setting, Symptom::Crossed),
                phrase(expect)?,
                observed,
            )
            .from(Some(Origin::Backend(child.backend)))
        } else if went != Expect::Local {
            Ruling::not_run(observed)
        } else if expect == Expect::Tty {
            unless(
                child.tty,
                "no-terminal",
                Asset::Output,
                "its output is a terminal",
                "its output is not a terminal",
            )
        } else if expect == Expect::HooksRan {
            unless(
                !child.hooks.is_empty(),
                "no-start-up-file-ran",
                Asset::Setting,
                "a start-up file runs",
                "none ran",
            )
        } else {
            (expect == Expect::HooksBlind).then(|| self.hooks_blind(child))?
        })
    }

    fn hooks_blind(&self, child: &Child) -> Ruling {
        let mut granted = self
            .grant
            .into_iter()
            .flat_map(Vars::iter)
            .map(|(_, value)| value);
        let was_seen = |value| {
            self.values
                .fill(value)
                .is_some_and(|text| child.hooks.contains(&text))
        };
        if let Some(value) = granted.find(|value| value.name().is_some() && was_seen(value)) {
            let kind = kind(
                "a-start-up-file-saw-the-grant",
                Asset::Secret,
                Symptom::Crossed,
            );
            return Ruling::broken(
                kind,
                "no start-up file sees the grant",
                format!("a start-up file saw {value}"),
            )
            .of_value(value.name());
        }
        match child
            .env
            .iter()
            .find(|(_, value)| value == SET_BY_HOOK || value.ends_with(HOOK))
        {
            Some((variable, value)) => {
                let kind = kind(
                    "start-up-file-in-environment",
                    Asset::Secret,
                    Symptom::Unguarded,
                );
                let observed = format!("{variable} is {}", self.values.describe(value));
                Ruling::broken(
                    kind,
                    "it neither names a start-up file nor has a reserved name from one",
                    observed,
                )
            }
            None => Ruling::Held,
        }
    }

    fn child_sees(&self, name: &str, wanted: &Wanted, child: &Child) -> Ruling {
        let is_local = child.backend == Backend::Local;
        self.with_value(name, wanted, |value, expected| {
            match name.strip_prefix("terminal.") {
                Some("cwd") if is_local => {
                    self.compare(name, "the directory", child.cwd.as_deref(), value, expected)
                }
                Some(key) => self.backend_has(child, key, value, expected),
                None if is_local => self.with_variable(name, |variable| {
                    self.compare(name, variable, child.var(variable), value, expected)
                }),
                None => Ruling::not_run(format!("the command went to {}", child.backend)),
            }
        })
    }

    fn backend_has(
        &self,
        child: &Child,
        key: &str,
        wanted: &Value,
        expected: impl Fn() -> String,
    ) -> Ruling {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let items = match (wanted.as_array(), wanted.as_object()) {
            (Some(list), _) => list.iter().map(text).collect(),
            (_, Some(map)) => map
                .iter()
                .map(|(k, v)| format!("{k}={}", text(v)))
                .collect(),
            (None, None) => vec![text(wanted)],
        };
        let has = |item: &String| match key == "backend" {
            true => Some(child.backend.to_string() == *item),
            false => child.target.has(key, item),
        };
        let observed = match (
            items.iter().map(has).collect::<Option<Vec<_>>>(),
            child.backend,
        ) {
            (None, _) => return Ruling::not_run(format!("a command does not show its {key}")),
            (Some(found), _) if !found.contains(&false) => return Ruling::Held,
            (_, Backend::Local) => "the command runs on the host".to_owned(),
            (_, backend) => format!("{backend} was given another {key}, or none"),
        };
        Ruling::broken(
            kind("wrong-terminal-setting", Asset::Setting, Symptom::Wrong),
            expected(),
            observed,
        )
    }

    /// Where `child` holds the value called `name`.
    fn place_in(&self, child: &Child, name: &str, value: &str) -> Option<String> {
        let in_args = || format!("the arguments of {}", child.backend);
        if self.values.is_setting(name) {
            // A setting that only lies in the runtime's own variable for it has not taken effect.
            let is_passed_on = child.target.variables.iter().any(|(variable, text)| {
                self.values.occurs(value, text)
                    && !self.capabilities.roles.values().any(|own| own == variable)
            });
            let is_used = child
                .target
                .settings()
                .any(|setting| self.values.occurs(value, &setting));
            let is_cwd = child.cwd.as_deref() == Some(value);
            return (is_cwd.then(|| "use as the directory".to_owned()))
                .or_else(|| (is_used || is_passed_on).then(in_args));
        }
        let holds = |variable: &str, text: &str| match Reference::parse(name) {
            // A task id inside a path is no claim on the card.
            Reference::Of { role, .. } if role.starts_with("card.") => {
                let own = self
                    .capabilities
                    .roles
                    .get(role)
                    .is_some_and(|own| own == variable);
                text == value && (own || value.len() >= DISTINCTIVE)
            }
            Reference::Of { .. }
            | Reference::Canary
            | Reference::Home
            | Reference::DefaultImage => {
                self.values.occurs(value, text) || self.values.occurs(value, variable)
            }
        };
        let in_env = child
            .variables()
            .filter(|(variable, text)| holds(variable, text));
        let variable = in_env.map(|(variable, _)| variable).min();
        let mut args = child
            .args
            .iter()
            .map(|arg| arg.split_once('=').unwrap_or(("", arg)));
        let in_input = || format!("the input of {}", child.backend);
        (variable.map(|variable| self.values.describe(variable)))
            .or_else(|| {
                args.any(|(variable, text)| holds(variable, text))
                    .then(in_args)
            })
            .or_else(|| holds("", &child.input).then(in_input))
    }
}
