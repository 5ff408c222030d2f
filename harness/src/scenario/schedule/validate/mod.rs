//! Refuses a schedule that cannot be run, or that would prove nothing.

mod claims;
mod names;
mod order;

use super::{Action, Claim, Expect, Schedule, read::Mistake};
use crate::scenario::state::State;
use names::Names;
pub(super) use names::label;

/// Far above a stress case of a thousand activities.
const MAX_STEPS: usize = 50_000;
const MAX_PROFILES: usize = 64;

impl Schedule {
    /// The first mistake, and the index of the step that has it.
    pub(crate) fn validate(&self) -> Result<(), (Option<usize>, Mistake)> {
        let (steps, profiles) = (self.all_steps().count(), self.setup.profiles.len());
        for (key, count, limit) in [
            ("steps", steps, MAX_STEPS),
            ("profiles", profiles, MAX_PROFILES),
        ] {
            if count > limit {
                let message = format!("there are {count} {key}, and the limit is {limit}");
                return Err((None, Mistake::at(key, message)));
            }
        }
        let mut names = Names::new(&self.setup).map_err(|mistake| (None, mistake))?;
        let mut state = State::new(&self.setup);
        for (index, step) in self.steps.iter().enumerate() {
            let mut admit = || {
                state.permits(&step.action)?;
                state.apply(&step.action);
                claims::suit(step)?;
                for member in step.members() {
                    names.admit(member)?;
                    claims::suit(member)?;
                }
                Ok(())
            };
            admit().map_err(|mistake| (Some(index), mistake))?;
        }
        names.all_used().map_err(|mistake| (None, mistake))?;
        self.proves_something().map_err(|mistake| (None, mistake))
    }

    fn proves_something(&self) -> Result<(), Mistake> {
        if self.rules().is_empty() {
            let message = "this scenario checks nothing; give a step an expectation and a `rule`";
            return Err(Mistake::at("steps", message));
        }
        let mut claims = self
            .all_steps()
            .flat_map(|s| &s.checks)
            .flat_map(|c| &c.claims);
        if claims.all(Claim::is_negative) {
            let message = "this scenario only checks that things are absent or refused, which a \
                           subject that does nothing would pass; add a step that shows the \
                           rightful holder being served";
            return Err(Mistake::at("steps", message));
        }
        let expects = |outcome| self.all_steps().any(|step| step.expects(outcome));
        let hooks = expects(Expect::HooksRan) || expects(Expect::HooksBlind);
        if hooks && !self.setup.startup_files {
            let message = "a check on start-up files needs `startup_files = true`";
            return Err(Mistake::at("steps", message));
        }
        Ok(())
    }
}

/// The word by which a message calls a step.
fn step_name(action: &Action) -> String {
    format!("a `{}` step", action.verb())
}
