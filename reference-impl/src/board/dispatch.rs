//! Both ends of starting another copy of the runtime: a worker, a continuation or a nested chat.

use std::process::Command;

use super::{
    Board, Claim, default_name,
    ownership::{Proof, Standing},
};
use crate::{
    Activity, Error, Result, Runtime, Variables,
    child::{Route, environment},
    names,
    scope::Scope,
};

const PROMPT: &str = "--prompt";
const NONCE: &str = "--nonce";

impl Runtime {
    /// Claims a ready card, and gives the command that starts its worker as `profile`.
    ///
    /// The command can prove the claim once. The caller attaches its streams and starts it.
    /// `Debug` on a `Command` shows its environment, the claim included.
    pub fn dispatch(&self, profile: &str, board: &Board, task: &str) -> Result<(Claim, Command)> {
        self.launch.check_served(profile)?;
        let mut variables = self.launch.share(profile);
        variables.extend(environment::routing(&self.launch, profile, &board.name).iter());
        variables.set(names::DISPATCHED, "1");
        let mut command = self.copy(&variables)?;
        let claim = board.claim(task)?;
        command.envs(claim.variables().iter());
        add_proof(&mut command, board, &claim)?;
        Ok((claim, command))
    }

    /// The command for a child that shares the current activity's claim, if it has one.
    /// The child's siblings do not. `Debug` on a `Command` shows its environment.
    pub fn continuation(&self) -> Result<Command> {
        let scope = self.scope()?;
        let mut command = self.copy(&self.parts().environment(&scope, Route::Continuation))?;
        if let Standing::Owner(claim) = &scope.standing {
            add_proof(&mut command, &self.board(&scope.board)?, claim)?;
        }
        Ok(command)
    }

    /// Begins the activity that this process was started for, given the
    /// `arguments` that follow [`Launch::program`](crate::Launch::program).
    ///
    /// It owns a card only if it proves that [`dispatch`](Self::dispatch) or
    /// [`continuation`](Self::continuation) started it. Otherwise it is a nested chat.
    pub fn resume(&self, arguments: &[String]) -> Result<Activity> {
        let option = |name| {
            let pair = arguments.chunks_exact(2).find(|pair| pair[0] == name)?;
            Some(pair[1].as_str())
        };
        let mut standing = Standing::of_process(&self.launch);
        if let Some(claim) = Claim::from_variables(&self.launch.environment) {
            let proof = Proof {
                // A proof that cannot be checked is no proof.
                has_nonce: self.redeem(&claim, option(NONCE)).unwrap_or(false),
                prompt: option(PROMPT).unwrap_or_default().to_owned(),
                claim,
            };
            if self.parts().accepts(&proof) {
                standing = Standing::Owner(proof.claim);
            }
        }
        Ok(self.activate(Scope::launched(&self.launch, standing)?))
    }

    fn redeem(&self, claim: &Claim, argument: Option<&str>) -> Result<bool> {
        match self.launch.environment.get(names::NONCE) {
            Some(nonce) if Some(nonce) == argument => self
                .board(&default_name(&self.launch)?)?
                .consume_nonce(&claim.task, nonce),
            _ => Ok(false),
        }
    }

    fn copy(&self, environment: &Variables) -> Result<Command> {
        let Some((program, arguments)) = self.launch.program.split_first() else {
            let message = "the runtime cannot start a copy of itself without `Launch::program`";
            return Err(Error::Invalid(message.into()));
        };
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(environment.iter());
        command.envs(self.launch.for_copy());
        Ok(command)
    }
}

/// An environment is inherited by accident and arguments are not, so the nonce goes in both.
fn add_proof(command: &mut Command, board: &Board, claim: &Claim) -> Result<()> {
    let nonce = board.issue_nonce(&claim.task)?;
    let prompt = format!("Work on card {}", claim.task);
    command.env(names::NONCE, &nonce);
    command.args([PROMPT, &prompt, NONCE, &nonce]);
    Ok(())
}
