//! Who may change a card.

use super::{Action, Card, Claim, Status};
use crate::{Error, Launch, Result, Runtime, names, scope::Kind};

/// An activity's authority over cards.
#[derive(Clone, Debug)]
pub enum Standing {
    /// It may change any card that it names.
    Operator,
    /// It may change the card that it has claimed, and no other.
    Owner(Claim),
    /// It may only read.
    Fenced,
}

impl Standing {
    /// The standing of a process that has proved no claim. Any trace of a worker
    /// fences it, so that losing the claim never promotes it to operator.
    pub(crate) fn of_process(launch: &Launch) -> Self {
        let traces = [names::FENCE, names::TASK, names::RUN, names::LOCK];
        if traces
            .iter()
            .any(|name| launch.environment.get(name).is_some())
        {
            Self::Fenced
        } else {
            Self::Operator
        }
    }

    pub(crate) fn inside(&self, kind: Kind) -> Self {
        match (self, kind) {
            (Self::Operator, Kind::Cron) => Self::Operator,
            _ => Self::Fenced,
        }
    }
}

/// What a process that starts with a claim in its environment has to show for it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Proof {
    /// Its environment and its arguments agree on a nonce that was issued and never used.
    pub has_nonce: bool,
    /// The prompt in its arguments.
    #[allow(dead_code, reason = "only a replaced part reads it")]
    pub prompt: String,
    /// The claim.
    pub claim: Claim,
}

impl Runtime {
    /// The agent's card tool. With no `task`, it means the current activity's own card.
    ///
    /// Anyone may show a card. A worker may change its own while its claim
    /// stands. Sub-agents and a worker's descendants may change none.
    pub fn card(&self, action: Action, task: Option<&str>) -> Result<Card> {
        let scope = self.scope()?;
        let task = match (task, &scope.standing) {
            (Some(task), _) => task,
            (None, Standing::Owner(claim)) => &claim.task,
            (None, _) => return Err(Error::Refused("this activity owns no card")),
        };
        let board = self.board(&scope.board)?;
        let status = match action {
            Action::Show => return board.existing(task),
            Action::Complete => Status::Done,
            Action::Block => Status::Blocked,
        };
        let claim = match &scope.standing {
            Standing::Operator => None,
            Standing::Owner(claim) if claim.task == task => Some(claim),
            Standing::Owner(_) => return Err(Error::Refused("the card is not this worker's")),
            Standing::Fenced => return Err(Error::Refused("a descendant may not change cards")),
        };
        board.settle(task, status, |card| match claim {
            Some(claim) if !self.parts().holds(claim, card) => {
                Err(Error::Refused("the claim on the card has ended"))
            }
            _ => Ok(()),
        })
    }
}

pub(crate) fn holds(claim: &Claim, card: &Card) -> bool {
    let present = card.claim.as_ref();
    present.is_some_and(|present| present.run == claim.run && present.lock == claim.lock)
}
