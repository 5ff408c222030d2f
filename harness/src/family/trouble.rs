//! Disturbances. They have no rules of their own: after each, every expectation holds as before.

use super::{Model, approval, chat, checks::Checks};
use crate::{
    adapter::runtime::Disturbance::{self, *},
    scenario::schedule::{Action, Claim, Expect, List, Place},
};

impl Model {
    pub(super) fn disturbance(
        &self,
        checks: &mut Checks,
        name: &str,
        how: Disturbance,
    ) -> Option<()> {
        let (activity, policy) = self.working(name)?;
        let mut origins = self.origins(activity);
        let runs_commands = policy.is_local() && origins.all(|it| self.restrictions(it).is_empty());
        match how {
            SplitAnswers => checks.expect(approval::ONCE_IS_ONCE, Expect::NotRun),
            ReusedId => checks.expect(chat::SAME_INPUT_OWN_RESULT, Expect::Delivered),
            _ => {}
        }
        let is_possible = match how {
            SplitAnswers | PauseAtPrompt => runs_commands && self.would_be_asked(name),
            PauseInCommand | LateWork | Batches | SameInput => runs_commands,
            // A worker that dies on an error gives up its card, and so do those inside it.
            _ if how.is_model_error() => activity.is_top_level() || !self.is_in_worker(name),
            _ => true,
        };
        is_possible.then_some(())
    }

    fn would_be_asked(&self, name: &str) -> bool {
        let at = Place {
            activity: Some(name.to_owned()),
            ..Place::default()
        };
        let checks = self.expect(&Action::Run {
            at,
            list: List::Gated,
        });
        let mut claims = checks.into_iter().flatten().flat_map(|check| check.claims);
        claims.any(|claim| matches!(claim, Claim::Expect(Expect::Asked | Expect::AskedHere)))
    }
}
