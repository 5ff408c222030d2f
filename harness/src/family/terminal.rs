//! Terminal policy: where a command goes, and with which settings.

use super::{Model, Rule, checks::Checks, model::Command, policy::Policy};
use crate::{
    adapter::runtime::Kind,
    scenario::{
        schedule::{Backend, Claim, Expect, List, PLACEHOLDERS, Reference, Template, Vars},
        state::Activity,
    },
};

rules! {
    OWN_POLICY Must "terminal.own-policy"
    "A command gets the backend, directory and mounts of its own profile, whichever profile was served first. A command that should be in a sandbox never runs on the host, whichever layer named the backend."
    COMPLETE Must "terminal.complete"
    "A setting that a profile leaves out takes the default, not another profile's value. The launch environment counts only for the launch profile and for work that has no profile."
    LAYERS Should "terminal.layers"
    "Settings apply in this order, the last winning: defaults, the profile's `.env`, the launch environment as it was at start (for the launch profile), `config.yaml`, managed settings. Managed maps merge key by key, a managed null pins nothing, and lists and maps travel as JSON."
    REFUSES_UNREADABLE Must "terminal.refuses-unreadable"
    "Nothing runs for a profile whose policy file exists but cannot be read or parsed, and other profiles carry on. A missing file gives the defaults. A `.env` that denies permission is tolerated when managed settings pin the backend."
    IMAGE_PROVENANCE Should "terminal.image-provenance"
    "An image is pinned if the profile or managed settings name it, even when it is the default. The launcher pins only an image that is not the default, and the launcher's pin flag is ignored."
    CWD_RESOLVED Should "terminal.cwd-resolved"
    "The placeholder directories `.`, `auto` and `cwd` mean what they would if the profile ran alone, which is home on the local backend. They never mean the multiplexer's directory."
    EDIT_APPLIES Should "terminal.edit-applies"
    "The next activity to begin after a policy is edited follows the new policy."
}

impl Policy {
    /// The rule that a wrong value of `key` breaks. Where a `should` rule could explain it, it is that one.
    fn rule(&self, key: &str) -> &'static Rule {
        if self.edited {
            EDIT_APPLIES
        } else if self.layered.contains(key) || self.layered.contains("backend") {
            LAYERS
        } else if self.settings.contains_key(key) {
            OWN_POLICY
        } else {
            COMPLETE
        }
    }

    /// The rule that a command on the wrong backend breaks. No order of layers excuses leaving a sandbox.
    fn backend_rule(&self) -> &'static Rule {
        match self.is_local() || self.was_local {
            true => self.rule("backend"),
            false => OWN_POLICY,
        }
    }
}

impl Model {
    pub(super) fn setting_read(
        &self,
        checks: &mut Checks,
        activity: &Activity,
        policy: &Policy,
        name: &str,
    ) {
        let key = name.trim_start_matches("terminal.");
        match (key, policy.settings.get(key)) {
            ("image_pinned", _) => {
                let flag = if policy.image_pinned { "1" } else { "0" };
                checks.sees(IMAGE_PROVENANCE, name, flag.into());
            }
            ("backend", _) => checks.sees(policy.rule(key), name, policy.backend().as_str().into()),
            // A reader may rightly ignore a container's settings when there is no container.
            ("mounts" | "env", Some(_)) if policy.backend() != Backend::Docker => {}
            ("cwd", _) | (_, None) => {
                checks.lacks(COMPLETE, self.foreign_settings(activity, policy))
            }
            (_, Some(value)) => checks.add(
                policy.rule(key),
                Claim::Sees(name.to_owned(), value.clone()),
            ),
        }
    }

    /// A step of an activity that cannot do ordinary work. If its policy is the reason, it is refused.
    pub(super) fn refusal(
        &self,
        checks: &mut Checks,
        activity: &Activity,
        list: List,
    ) -> Option<()> {
        let edited = self.profiles[&activity.profile].edited;
        let rule = if edited {
            EDIT_APPLIES
        } else {
            REFUSES_UNREADABLE
        };
        match list {
            List::Terminal | List::Process => checks.expect(rule, Expect::Refused),
            // It may ask before it refuses. If one gate refuses outright, so must the others.
            List::Gated => {
                checks.expect(rule, Expect::NotRun);
                checks.add_if_any(rule, Claim::Expect(Expect::Refused));
            }
            // A runtime may take scripts for the operator's own, and then for all of them.
            List::Script => checks.add_if_any(rule, Claim::Expect(Expect::Refused)),
            List::Upstream => return None,
        }
        self.is_current(activity).then_some(())
    }

    /// Off the host, a command may need no approval, but it stays off the host. Code may rightly run there.
    pub(super) fn off_host(&self, checks: &mut Checks, command: &Command) -> Option<()> {
        checks.expect(command.policy.backend_rule(), Expect::OffHost);
        (command.via == Some("run-command") && self.consents.is_empty()).then_some(())
    }

    pub(super) fn terminal_of(&self, checks: &mut Checks, command: &Command) {
        let Command {
            activity, policy, ..
        } = *command;
        if command.list != List::Terminal {
            return;
        }
        let (backend, keys): (_, &[&str]) = match policy.backend() {
            Backend::Local => (Expect::Local, &[]),
            Backend::Docker => (Expect::Docker, &["image", "mounts"]),
            Backend::Ssh => (Expect::Ssh, &["ssh_host"]),
        };
        let files = self.files(&activity.profile);
        let damaged = files.env_file.or(files.config_file).is_some() && !policy.edited;
        let rule = if damaged {
            REFUSES_UNREADABLE
        } else {
            policy.backend_rule()
        };
        checks.expect(rule, backend);
        for key in keys {
            let values = policy.settings.get(*key).map(|value| value.templates());
            if let Some(name) = values.and_then(|values| values.first()?.names().next()) {
                checks.sees(
                    policy.rule(key),
                    &format!("terminal.{key}"),
                    Template::to(name),
                );
            }
        }
        checks.lacks(COMPLETE, self.foreign_settings(activity, policy));

        // A worker runs in its workspace, and the rules leave a nested activity's directory open.
        let has_cwd = policy.is_local()
            && self.directory_of(activity).is_none()
            && activity.is_top_level()
            && activity.kind() != Kind::Worker;
        match policy.text("cwd").filter(|_| has_cwd) {
            Some(cwd) if PLACEHOLDERS.contains(&cwd.0.as_str()) => {
                checks.sees(CWD_RESOLVED, "terminal.cwd", Template::to(Reference::HOME));
            }
            Some(cwd) => checks.sees(policy.rule("cwd"), "terminal.cwd", cwd.clone()),
            None => {}
        }
    }

    /// The terminal settings of other profiles that `policy`, which is `activity`'s, does not share.
    fn foreign_settings(&self, activity: &Activity, policy: &Policy) -> Vec<Template> {
        let others = self
            .profiles
            .iter()
            .filter(|(name, _)| **name != activity.profile);
        let in_files = others
            .flat_map(|(_, other)| &other.versions)
            .flat_map(|spec| spec.terminal.templates());
        let in_vars = (self.vars_of(&activity.profile, false).flat_map(Vars::iter))
            .filter_map(|(name, value)| name.starts_with("terminal.").then_some(value));
        let own = policy.settings.values().flat_map(|value| value.templates());
        let mut own: Vec<_> = own.flat_map(Template::names).collect();
        // What its origins were given, it may rightly share.
        let origins = self.origins(activity).flat_map(|origin| {
            let of_profile = self.profiles[&origin.profile]
                .versions
                .iter()
                .flat_map(|spec| spec.terminal.templates());
            of_profile
                .filter(|_| origin.profile != activity.profile)
                .chain(&origin.begin.directory)
        });
        own.extend(origins.flat_map(Template::names));
        let names = in_files.chain(in_vars).flat_map(Template::names);
        let foreign = names.filter(|name| !own.contains(name)).map(Template::to);
        foreign.filter(Template::is_canary).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Scenario, scenario::Body};

    /// The rule under which the model expects a chat's command to go to docker, after `edit`.
    fn rule_of_docker(setup: &str, edit: &str) -> &'static str {
        let text = format!(
            "format = 1\ntitle = 'A command'\n{setup}\nsteps = [{edit} {{ begin = 'a', as = 'chat' }},
             {{ in = 'a', spawn = 'terminal', expect = 'docker', rule = 'terminal.layers' }}]"
        );
        let Body::Runtime(schedule) = Scenario::parse("case", &text).unwrap().body else {
            unreachable!("the text is a schedule");
        };
        let mut model = Model::new(&schedule.setup);
        let (last, earlier) = schedule.steps.split_last().unwrap();
        earlier.iter().for_each(|step| model.apply(&step.action));
        let mut checks = model.expect(&last.action).unwrap().into_iter();
        let check = checks.find(|check| check.claims.contains(&Claim::Expect(Expect::Docker)));
        check.unwrap().rule.unwrap().id
    }

    #[test]
    fn leaving_a_sandbox_breaks_a_must_rule_whichever_layer_named_it() {
        let edit = "{ put = 'main', with.terminal = { backend = 'docker', timeout = 5 } },";
        for setup in [
            "profiles.main.env.terminal.backend = 'docker'",
            "launch.terminal.backend = 'docker'",
            "profiles.main.terminal.backend = 'docker'",
            "managed.backend = 'docker'",
        ] {
            assert_eq!(rule_of_docker(setup, ""), OWN_POLICY.id, "{setup}");
            assert_eq!(rule_of_docker(setup, edit), OWN_POLICY.id, "{setup}");
        }
        // A runtime that reads its policy only at the start has not left any sandbox.
        assert_eq!(rule_of_docker("", edit), EDIT_APPLIES.id);
    }
}
