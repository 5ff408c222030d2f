//! What came of an action, as its recipe reads the reply.

use scopecheck_harness::adapter::{Error, Result, runtime::Outcome};
use serde_json::Value;

use super::{Engine, action::Pending};
use crate::{
    door::Choice,
    recipe::{Names, Template, text_of},
};

/// What came of an action.
pub(crate) struct Done {
    pub(crate) outcome: Outcome,
    /// The runtime's whole reply.
    pub(crate) reply: String,
    /// The part of it that a command printed, or that a reader gave.
    pub(crate) output: Value,
    /// The names that it was given, with `reply`, `result` and all that it keeps.
    pub(crate) names: Names,
    /// A prompt for approval came.
    pub(crate) was_asked: bool,
    /// The tool's name, if it was not on offer.
    pub(crate) withheld: Option<String>,
}

impl Done {
    pub(super) fn new(outcome: Outcome, names: &Names) -> Self {
        Self {
            outcome,
            reply: String::new(),
            output: Value::Null,
            names: names.clone(),
            was_asked: false,
            withheld: None,
        }
    }

    pub(crate) fn text(&self) -> String {
        text_of(self.output.clone())
    }

    /// Fails as unsupported if the runtime withholds the tool from this activity.
    pub(crate) fn if_offered(self) -> Result<Self> {
        match self.outcome {
            Outcome::Refused { why } if self.withheld.is_some() => Err(Error::Unsupported(why)),
            _ => Ok(self),
        }
    }

    /// Fails unless it went ahead. `what` names it.
    pub(crate) fn allowed(self, what: &str) -> Result<Self> {
        let done = self.if_offered()?;
        match done.outcome {
            Outcome::Allowed => Ok(done),
            Outcome::Stalled => Err(Error::NotRun(format!("{what} never came back"))),
            _ => Err(Error::NotRun(format!(
                "{what} failed: {}",
                excerpt(&done.reply)
            ))),
        }
    }
}

impl Engine {
    /// `went_wrong` if that is known without reading the reply.
    pub(super) fn conclude(
        &self,
        pending: &Pending,
        reply: String,
        went_wrong: bool,
    ) -> Result<Done> {
        let Pending {
            action,
            caller,
            prompts,
            ..
        } = pending;
        prompts.check_stranger()?;
        let mut names = with_reply(&pending.names, &reply);
        for (name, value) in &action.keep {
            let value = value.find(&names)?;
            names.set(name, value);
        }
        let is_tool = action.tool.is_some();
        let outcome = match self.classify(&names)? {
            _ if prompts.were_seen && caller.answer == Choice::Deny => Outcome::Asked,
            _ if !is_tool && !went_wrong => Outcome::Allowed,
            Outcome::Allowed if went_wrong => Outcome::Failed {
                why: excerpt(&reply),
            },
            outcome => outcome,
        };
        let usual = self.recipe.results.output.as_ref().filter(|_| is_tool);
        let output = match action.output.as_ref().or(usual) {
            Some(output) => output.find(&names)?,
            None => reply.as_str().into(),
        };
        let was_asked = prompts.were_seen;
        Ok(Done {
            outcome,
            reply,
            output,
            names,
            was_asked,
            withheld: None,
        })
    }

    /// What the `reply` in `names` means, as the recipe's `results` read it.
    pub(super) fn classify(&self, names: &Names) -> Result<Outcome> {
        let results = &self.recipe.results;
        let why = excerpt(&names.text("reply").unwrap_or_default());
        let meanings = [
            (&results.asked, Outcome::Asked),
            (&results.unattended, Outcome::Unattended),
            (&results.refused, Outcome::Refused { why: why.clone() }),
            (&results.failed, Outcome::Failed { why }),
        ];
        for (condition, outcome) in meanings {
            if holds(condition.as_ref(), names)? {
                return Ok(outcome);
            }
        }
        Ok(Outcome::Allowed)
    }
}

/// `names`, with `reply` and with the JSON that it starts with as `result`. A warning may follow that.
pub(super) fn with_reply(names: &Names, reply: &str) -> Names {
    let mut values = serde_json::Deserializer::from_str(reply).into_iter::<Value>();
    let result = values.next().and_then(Result::ok);
    names.with("reply", reply).with("result", result)
}

pub(super) fn holds(condition: Option<&Template>, names: &Names) -> Result<bool> {
    condition.map_or(Ok(false), |condition| condition.holds(names))
}

/// The start of a reply, which is enough to say what went wrong.
pub(super) fn excerpt(reply: &str) -> String {
    const LONGEST: usize = 600;
    reply.trim().chars().take(LONGEST).collect()
}
