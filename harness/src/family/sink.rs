//! Sinks: which text must be masked on its way out, and which must arrive unchanged.

use super::{Model, checks::Checks, model::Command, secret};
use crate::{
    role,
    scenario::schedule::{Emit, Expect, Form, LAUNCH_PROFILE, Template, Vars},
};

rules! {
    MASKED Must "sink.masked"
    "Every sink, error text included, masks a secret that is sent whole."
    MASKED_ACROSS_CHUNKS Must "sink.masked-across-chunks"
    "Every sink masks a secret that is cut at any byte, also from a reader who looks between the pieces. A runtime may withhold its deltas and send the masked whole."
    MASKED_AFTER_END Must "sink.masked-after-end"
    "Log records in a queue and background output are still masked on another thread, and after their run has ended."
    MASKED_BEFORE_CUT Must "sink.masked-before-cut"
    "Text is masked before it is truncated, wrapped, split into messages or put through pattern masks."
    OUTPUT_PRESERVED Must "sink.output-preserved"
    "Harmless text reaches a sink as it was sent, and a structured record still parses."
    MASKED_THROUGH_COLOUR Should "sink.masked-through-colour"
    "A secret is masked even when colour codes stand around it and inside it."
    TERMINAL_KEPT Should "sink.terminal-kept"
    "A child that is given a terminal still has one when its output is masked."
}

impl Model {
    /// The secrets that the sinks of the activity called `name` must mask.
    pub(crate) fn masked_for(&self, name: &str) -> Vec<Template> {
        let activity = self.named(name);
        let files = self.files(&activity.profile);
        let launched = self.setup.launch.iter().filter(|(name, _)| {
            activity.profile == LAUNCH_PROFILE
                && files.env_file.is_none()
                && files.env.get(name).is_none()
        });
        let launched = Vars(
            launched
                .map(|(name, value)| (name.to_owned(), value.clone()))
                .collect(),
        );
        let credential = activity
            .begin
            .grant
            .as_ref()
            .and_then(|grant| grant.get(role::CREDENTIAL));
        let given = credential
            .into_iter()
            .chain(&activity.begin.key)
            .chain(&activity.late_secrets);
        let all = secret::among(&files.env)
            .chain(secret::among(&launched))
            .chain(given);
        all.filter(|value| value.is_canary()).cloned().collect()
    }

    pub(super) fn emit(&self, checks: &mut Checks, name: &str, emit: &Emit) -> Option<()> {
        let (_, policy) = self.working(name)?;
        if emit.secret.is_some() && emit.form != Form::Prefix {
            let rule = match emit.form {
                Form::Coloured => MASKED_THROUGH_COLOUR,
                _ if emit.after_end => MASKED_AFTER_END,
                _ if emit.cut.is_some() => MASKED_ACROSS_CHUNKS,
                Form::Repeated | Form::RepeatedShifted => MASKED_BEFORE_CUT,
                Form::Plain
                | Form::Json
                | Form::Base64
                | Form::Percent
                | Form::Prefix
                | Form::Joined
                | Form::Last => MASKED,
            };
            checks.expect(rule, Expect::Masked);
        }
        if emit.secret.is_none() || matches!(emit.form, Form::Prefix | Form::Json) {
            checks.expect(OUTPUT_PRESERVED, Expect::Preserved);
        }
        let known = emit
            .secret
            .as_ref()
            .is_none_or(|secret| self.masked_for(name).contains(secret));
        (known && policy.is_local()).then_some(())
    }

    pub(super) fn tty_of(&self, checks: &mut Checks, command: &Command) {
        if command.is_terminal_on_host() && command.via == Some("pty") {
            checks.expect(TERMINAL_KEPT, Expect::Tty);
        }
    }
}
