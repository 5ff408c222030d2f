//! A scenario whose schedules are worked out from what the subject declares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::{
    adapter::runtime::Kind,
    file::{Header, Problem},
    rules::{self, Rule},
};

/// A part of the covering set.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cover {
    pub(crate) part: CoverPart,
    pub(crate) rules: Vec<&'static Rule>,
}

words! {
    /// The schedules that a part of the covering set has.
    CoverPart {
        /// Two activities, of which the first is a chat.
        Chat = "chat",
        /// The same for a cron job.
        Cron = "cron",
        /// The same for an API run.
        Run = "run",
        /// The same for a worker.
        Worker = "worker",
        /// A chat, and many neighbours that resemble it.
        Neighbours = "neighbours",
        /// The same, after the chat has failed or was cancelled, and the profiles were edited.
        Aftermath = "aftermath",
        /// Each error of the model, for each kind of activity.
        ModelErrors = "model-errors",
        /// A stop or a failure in each phase of a turn, beside neighbours in each phase.
        Stops = "stops",
        /// Calls in batches, and work that ends after its turn.
        Calls = "calls",
        /// A client that reconnects, repeats a message or reuses an id.
        Client = "client",
        /// A conversation that gets long enough to be summed up.
        LongHistory = "long-history",
        /// Things that outlast a restart, and a crowd of chats.
        Reload = "reload",
    }
}

impl CoverPart {
    /// The kind of the activity that begins first.
    pub(crate) fn first(self) -> Kind {
        match self {
            Self::Cron => Kind::Cron,
            Self::Run => Kind::Run,
            Self::Worker => Kind::Worker,
            _ => Kind::Chat,
        }
    }

    /// Whether its schedules are written out as data, and not combined from factors.
    pub(crate) fn is_scripted(self) -> bool {
        ![Self::Chat, Self::Cron, Self::Run, Self::Worker].contains(&self)
    }
}

/// A part of the covering set: small schedules that are made for the subject, and judged by the model.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CoverScenario")]
pub(super) struct File {
    /// The version of the scenario format. 1 if absent.
    format: Option<u32>,
    /// What must hold, in one line.
    title: String,
    /// The URL of the report that it came from.
    source: Option<String>,
    /// Which part it is.
    cover: CoverPart,
    /// Rules that get a result even where the subject cannot be tested on them. Others get one if it can.
    #[schemars(with = "Vec<String>")]
    rules: Vec<Spanned<String>>,
}

impl Cover {
    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        let file: File = toml::from_str(text)?;
        let ids: Vec<_> = rules::ALL.iter().map(|rule| rule.id).collect();
        let find = |id: &Spanned<String>| {
            Rule::find(id.get_ref())
                .ok_or_else(|| Problem::unknown(id.span(), "rule", id.get_ref(), &ids))
        };
        if file.rules.is_empty() {
            return Err(Problem::new(
                0..0,
                "this scenario checks nothing; name a rule in `rules`",
            ));
        }
        Ok(Self {
            part: file.cover,
            rules: file.rules.iter().map(find).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn to_toml(&self, header: &Header) -> String {
        let id = |rule: &&Rule| Spanned::new(0..0, rule.id.to_owned());
        let file = File {
            format: Some(header.format),
            title: header.title.clone(),
            source: header.source.clone(),
            cover: self.part,
            rules: self.rules.iter().map(id).collect(),
        };
        toml::to_string(&file).expect("the file holds only what TOML can")
    }
}
