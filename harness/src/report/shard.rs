//! One part of a run that is split across machines.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Far more machines than there are scenarios.
const MAX_COUNT: usize = 10_000;

/// Part `I` of `N`, written `I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl Shard {
    /// Whether the scenario at `place`, from 0, is in this shard. Scenarios are dealt out in
    /// turn, which spreads a slow family evenly.
    pub fn holds(self, place: usize) -> bool {
        place % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(i, n)| (i.parse(), n.parse())) {
            Some((Ok(index @ 1..), Ok(count @ ..=MAX_COUNT))) if index <= count => {
                Ok(Self { index, count })
            }
            _ => Err(format!(
                "a shard is I/N, with I from 1 to N, and N up to {MAX_COUNT}"
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
