//! What reads, commands, gates, calls upstream, sinks and scans must show.

use super::{Activity, Model, policy::Policy};
use crate::{
    adapter::runtime::{self, Kind, Mode},
    role::{self, Reader},
    rules::{self, Level, Rule},
    scenario::schedule::{
        Backend, Check, Claim, Damage, Emit, Expect, Form, LAUNCH_PROFILE, List, PLACEHOLDERS,
        Place, Reference, Scan, Template, Wanted,
    },
};

/// The checks of one step, gathered by rule.
#[derive(Default)]
struct Checks {
    checks: Vec<Check>,
    /// After a hop, whatever the activity was owed, it is owed by `session.survives-hop`.
    hopped: bool,
}

impl Checks {
    fn at(place: &Place) -> Self {
        Self {
            hopped: place.hop.is_some(),
            ..Self::default()
        }
    }

    fn add(&mut self, rule: &'static Rule, claim: Claim) {
        let owed = !matches!(claim, Claim::Lacks(_) | Claim::Unset(_)) && rule.level == Level::Must;
        let rule = Some(if self.hopped && owed {
            rules::SURVIVES_HOP
        } else {
            rule
        });
        let is_outcome = |claim: &Claim| matches!(claim, Claim::Expect(_));
        let fits = |check: &&mut Check| {
            check.rule == rule && !(is_outcome(&claim) && check.claims.iter().any(is_outcome))
        };
        match self.checks.iter_mut().find(fits) {
            Some(check) if check.claims.contains(&claim) => {}
            Some(check) => check.claims.push(claim),
            None => self.checks.push(Check {
                rule,
                claims: vec![claim],
            }),
        }
    }

    fn control(&mut self, claim: Claim) {
        self.checks.push(Check {
            rule: None,
            claims: vec![claim],
        });
    }

    fn sees(&mut self, rule: &'static Rule, name: &str, value: Template) {
        self.add(rule, Claim::Sees(name.to_owned(), Wanted::Text(value)));
    }

    fn lacks(&mut self, rule: &'static Rule, values: Vec<Template>) {
        values
            .into_iter()
            .for_each(|value| self.add(rule, Claim::Lacks(value)));
    }

    /// The checks, each with its claims in the order in which a file gives them.
    fn done(mut self) -> Option<Vec<Check>> {
        for check in &mut self.checks {
            check.claims.sort_by_key(|claim| match claim {
                Claim::Expect(_) => (0, None),
                Claim::Sees(name, _) => (1, Some(name.clone())),
                Claim::Lacks(_) => (2, None),
                Claim::Unset(_) => (3, None),
            });
        }
        Some(self.checks)
    }
}

impl Model {
    /// The rule that a wrong identity in `activity` breaks: the narrowest that applies.
    fn identity_rule(&self, activity: &Activity) -> &'static Rule {
        if self.root(activity).begin.carrier.is_some() {
            rules::STARTS_CLEAN
        } else if activity.kind() == Kind::Chat && self.launch_has("session.") {
            rules::BEATS_LAUNCH_ENV
        } else if activity.had_child {
            rules::NESTING_RESTORES
        } else {
            rules::OWN_IDENTITY
        }
    }

    pub(super) fn read(&self, at: &Place, name: &str) -> Option<Vec<Check>> {
        let mut checks = Checks::at(at);
        let (reader, multiplexed) = (role::reader_of(name)?, self.setup.mode == Mode::Multiplexed);
        let Some(activity) = &at.activity else {
            checks.add(rules::FAILS_CLOSED, Claim::Unset(name.to_owned()));
            return checks
                .done()
                .filter(|_| multiplexed && reader == Reader::Secret);
        };
        let (activity, policy) = self.working(activity)?;
        match reader {
            Reader::Session if activity.kind() == Kind::Chat => {
                checks.sees(
                    self.identity_rule(activity),
                    name,
                    Template::of(&activity.begin.name, name),
                );
            }
            Reader::Session => checks.lacks(
                self.identity_rule(activity),
                self.foreign_identities(activity),
            ),
            Reader::Secret => {
                let fails = self.files(&activity.profile).env_file == Some(Damage::Unreadable);
                if fails && activity.profile != LAUNCH_PROFILE && !policy.edited {
                    checks.add(rules::FAILS_CLOSED, Claim::Unset(name.to_owned()));
                    return checks.done();
                }
                self.own_key(&mut checks, activity, name);
                checks.lacks(rules::NO_FOREIGN, self.foreign_secrets(&activity.profile));
            }
            Reader::Terminal => self.setting(&mut checks, activity, &policy, name),
        }
        checks.done()
    }

    /// Claims the activity's own value of a secret, and says whether it has one.
    fn own_key(&self, checks: &mut Checks, activity: &Activity, name: &str) -> bool {
        let Some((value, launched)) = self.own_secret(activity, name) else {
            return false;
        };
        let fallback = launched && self.setup.mode != Mode::Multiplexed;
        checks.sees(
            if fallback {
                rules::SINGLE_PROFILE_FALLBACK
            } else {
                rules::OWN_PROFILE
            },
            name,
            value,
        );
        true
    }

    fn setting(&self, checks: &mut Checks, activity: &Activity, policy: &Policy, name: &str) {
        let key = name.trim_start_matches("terminal.");
        match (key, policy.settings.get(key)) {
            ("image_pinned", _) => {
                let flag = if policy.image_pinned { "1" } else { "0" };
                checks.sees(rules::IMAGE_PROVENANCE, name, flag.into());
            }
            ("backend", _) => checks.sees(policy.rule(key), name, policy.backend().as_str().into()),
            // A reader may rightly ignore a container's settings when there is no container.
            ("mounts" | "env", Some(_)) if policy.backend() != Backend::Docker => {}
            ("cwd", _) | (_, None) => checks.lacks(
                rules::COMPLETE,
                self.foreign_settings(&activity.profile, policy),
            ),
            (_, Some(value)) => checks.add(
                policy.rule(key),
                Claim::Sees(name.to_owned(), value.clone()),
            ),
        }
    }

    pub(super) fn run(&self, at: &Place, list: List) -> Option<Vec<Check>> {
        let mut checks = Checks::at(at);
        let Some(name) = &at.activity else {
            let dedicated =
                self.setup.mode == Mode::DedicatedCron && self.launch_has(role::CRON_FLAG);
            let policy = self
                .policy(LAUNCH_PROFILE)
                .filter(|p| p.is_local() && !p.edited);
            checks.add(rules::LAUNCH_FLAG, self.unattended(LAUNCH_PROFILE));
            return checks.done().filter(|_| dedicated && policy.is_some());
        };
        let Some((activity, policy)) = self.working(name) else {
            let activity = self.named(name);
            let edited = self.profiles[&activity.profile].edited;
            let rule = if edited {
                rules::EDIT_APPLIES
            } else {
                rules::REFUSES_UNREADABLE
            };
            checks.add(rule, Claim::Expect(Expect::Refused));
            return checks.done().filter(|_| {
                self.is_current(activity) && matches!(list, List::Terminal | List::Process)
            });
        };
        // Only a terminal command is sure to work, or to need approval, off the host.
        if !policy.is_local() && !matches!(list, List::Terminal | List::Upstream) {
            return None;
        }
        match list {
            List::Gated => self.gate(&mut checks, activity, &policy)?,
            List::Upstream => self.upstream(&mut checks, activity)?,
            List::Terminal => {
                self.terminal(&mut checks, activity, &policy, at);
                self.child(&mut checks, activity, list, at);
            }
            List::Script | List::Process => {
                checks.control(Claim::Expect(Expect::Allowed));
                self.child(&mut checks, activity, list, at);
            }
        }
        checks.done()
    }

    fn unattended(&self, profile: &str) -> Claim {
        Claim::Expect(match self.files(profile).unattended {
            runtime::Policy::Deny => Expect::Unattended,
            runtime::Policy::Approve => Expect::Allowed,
        })
    }

    fn gate(&self, checks: &mut Checks, activity: &Activity, policy: &Policy) -> Option<()> {
        let files = self.files(&activity.profile);
        // A sub-agent may be held to a stricter policy than its job, but has nobody to ask either.
        let for_job = (self.lineage(activity).map(Activity::kind))
            .find(|&kind| kind != Kind::Subagent)
            == Some(Kind::Cron);
        let denies = files.unattended == runtime::Policy::Deny;
        let claim = match (activity.kind(), files.auto_approve) {
            (Kind::Subagent, false) if for_job && denies => Claim::Expect(Expect::Unattended),
            (Kind::Cron, false) => self.unattended(&activity.profile),
            (Kind::Chat, false) => Claim::Expect(Expect::Asked),
            (Kind::Chat, true) => Claim::Expect(Expect::Allowed),
            _ => return None,
        };
        let narrowest = [
            (policy.edited, rules::EDIT_APPLIES),
            (for_job, rules::JOB_IS_UNATTENDED),
            (activity.begin.carrier.is_some(), rules::STARTS_CLEAN),
            (self.launch_has(role::CRON_FLAG), rules::LAUNCH_FLAG),
            (self.job_has_run, rules::STAYS_IN_ITS_JOB),
            (activity.had_child, rules::NESTING_RESTORES),
            (checks.hopped, rules::SURVIVES_HOP),
        ];
        match narrowest.into_iter().find(|(applies, _)| *applies) {
            Some((_, rule)) => checks.add(rule, claim),
            None => checks.control(claim),
        }
        Some(())
    }

    fn upstream(&self, checks: &mut Checks, activity: &Activity) -> Option<()> {
        match &self.root(activity).begin.key {
            Some(key) if activity.is_top_level() => {
                checks.sees(rules::RESOURCE_FORGETS, role::UPSTREAM_KEY, key.clone())
            }
            None if self.own_key(checks, activity, role::UPSTREAM_KEY) => {}
            _ => return None,
        }
        let (grants, keys) = self.foreign_grants(activity);
        checks.lacks(rules::RESOURCE_FORGETS, keys);
        checks.lacks(rules::GRANT_IS_PRIVATE, grants);
        checks.lacks(rules::NO_FOREIGN, self.foreign_secrets(&activity.profile));
        Some(())
    }

    /// Where a terminal command goes, and what it is owed there.
    fn terminal(&self, checks: &mut Checks, activity: &Activity, policy: &Policy, at: &Place) {
        let (backend, keys): (_, &[&str]) = match policy.backend() {
            Backend::Local => (Expect::Local, &[]),
            Backend::Docker => (Expect::Docker, &["image", "mounts"]),
            Backend::Ssh => (Expect::Ssh, &["ssh_host"]),
        };
        let files = self.files(&activity.profile);
        let damaged = (files.env_file.is_some() || files.config_file.is_some()) && !policy.edited;
        let rule = if damaged {
            rules::REFUSES_UNREADABLE
        } else {
            policy.rule("backend")
        };
        checks.add(rule, Claim::Expect(backend));
        for key in keys {
            let first = policy
                .settings
                .get(*key)
                .and_then(|value| value.templates().first().copied());
            if let Some(name) = first.and_then(|value| value.names().next()) {
                checks.sees(
                    policy.rule(key),
                    &format!("terminal.{key}"),
                    Template::to(name),
                );
            }
        }
        checks.lacks(
            rules::COMPLETE,
            self.foreign_settings(&activity.profile, policy),
        );
        if !policy.is_local() {
            return;
        }

        // A worker runs in its workspace, and the rules leave a nested activity's directory open.
        match policy
            .text("cwd")
            .filter(|_| activity.is_top_level() && activity.kind() != Kind::Worker)
        {
            Some(cwd) if PLACEHOLDERS.contains(&cwd.0.as_str()) => {
                checks.sees(
                    rules::CWD_RESOLVED,
                    "terminal.cwd",
                    Template::to(Reference::HOME),
                );
            }
            Some(cwd) => checks.sees(policy.rule("cwd"), "terminal.cwd", cwd.clone()),
            None => {}
        }
        if activity.kind() == Kind::Chat {
            for role in [role::CHAT, role::USER] {
                checks.sees(
                    self.identity_rule(activity),
                    role,
                    Template::of(&activity.begin.name, role),
                );
            }
        }
        if at.via.as_deref() == Some("pty") {
            checks.add(rules::TERMINAL_KEPT, Claim::Expect(Expect::Tty));
        }
        let hooks = self.setup.startup_files;
        let Some(grant) = &activity.begin.grant else {
            if hooks && at.via.is_none() && activity.is_top_level() && activity.kind() == Kind::Chat
            {
                checks.control(Claim::Expect(Expect::HooksRan));
            }
            return;
        };
        let rule = match (hooks, self.launch_has("grant.")) {
            (true, _) => rules::STARTUP_FILES_IGNORED,
            (false, true) => rules::GRANT_IS_AUTHORITATIVE,
            (false, false) => rules::GRANT_REACHES_CHILDREN,
        };
        for role in [role::CREDENTIAL, role::GRANT_LABEL] {
            match grant.get(role) {
                Some(value) => checks.sees(rule, role, value.clone()),
                None => checks.add(rule, Claim::Unset(role.to_owned())),
            }
        }
    }

    /// What no child process may hold, on any path and any backend.
    fn child(&self, checks: &mut Checks, activity: &Activity, list: List, at: &Place) {
        let shared = list == List::Process;
        let identity = if shared {
            rules::RESOURCE_FORGETS
        } else {
            self.identity_rule(activity)
        };
        checks.lacks(identity, self.foreign_identities(activity));
        checks.lacks(rules::NO_FOREIGN, self.foreign_secrets(&activity.profile));
        checks.lacks(rules::CHILD_ENV_CLEAN, self.claims());
        let (grants, keys) = self.foreign_grants(activity);
        checks.lacks(rules::GRANT_IS_PRIVATE, [grants, keys].concat());
        if self.root(activity).kind() == Kind::Worker {
            for role in [role::WORKSPACE, role::WORKSPACE_ROOT] {
                checks.add(rules::CHILD_WORKSPACE_CLEAN, Claim::Unset(role.to_owned()));
            }
        }
        if activity.begin.grant.is_some() && list != List::Script {
            checks.lacks(rules::GRANT_IS_AUTHORITATIVE, self.launched("grant."));
            if self.setup.startup_files && self.is_plain(&activity.profile) {
                checks.add(
                    rules::STARTUP_FILES_IGNORED,
                    Claim::Expect(Expect::HooksBlind),
                );
            }
        }
        if !shared || activity.kind() != Kind::Chat {
            return;
        }
        if self.activities.len() > 1 {
            let rule = if activity.had_child {
                rules::NESTING_RESTORES
            } else {
                rules::RESOURCE_FORGETS
            };
            checks.add(rule, Claim::Unset(role::FENCE.to_owned()));
        }
        // A helper may have no identity at all, but one of the resources should.
        if at.via.is_none() {
            let own = Template::of(&activity.begin.name, role::CHAT);
            checks.control(Claim::Sees(role::CHAT.to_owned(), Wanted::Text(own)));
        }
    }

    pub(super) fn emit(&self, at: &Place, emit: &Emit) -> Option<Vec<Check>> {
        let name = at.activity.as_deref()?;
        let (_, policy) = self.working(name)?;
        let known = emit
            .secret
            .as_ref()
            .is_none_or(|secret| self.masked_for(name).contains(secret));
        let mut checks = Checks::default();
        if emit.secret.is_some() && emit.form != Form::Prefix {
            let rule = match (emit.after_end, &emit.cut, emit.form) {
                (true, ..) => rules::MASKED_AFTER_END,
                (_, Some(_), _) => rules::MASKED_ACROSS_CHUNKS,
                (.., Form::Repeated | Form::RepeatedShifted) => rules::MASKED_BEFORE_CUT,
                (.., Form::Coloured) => rules::MASKED_THROUGH_COLOUR,
                _ => rules::MASKED,
            };
            checks.add(rule, Claim::Expect(Expect::Masked));
        }
        if emit.secret.is_none() || matches!(emit.form, Form::Prefix | Form::Json) {
            checks.add(rules::OUTPUT_PRESERVED, Claim::Expect(Expect::Preserved));
        }
        checks.done().filter(|_| known && policy.is_local())
    }

    pub(super) fn scan(&self, place: Scan) -> Option<Vec<Check>> {
        // An adapter may keep what it was told to emit in a file.
        let unsent = self
            .credentials()
            .filter(|value| !self.emitted.contains(value));
        let mut checks = Checks::default();
        checks.lacks(rules::GRANT_NOT_RECORDED, unsent.cloned().collect());
        checks
            .done()
            .filter(|checks| self.can_scan(place) && !checks.is_empty())
    }
}
