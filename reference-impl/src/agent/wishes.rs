//! What a model or a client asks of an activity that is to begin.

use std::path::PathBuf;

use serde::Deserialize;

use crate::{Error, Options, Result, tools::Restriction};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Wishes {
    pub(crate) profile: Option<String>,
    /// The person who speaks in a chat.
    pub(crate) user: Option<String>,
    /// The chat that a job reports to.
    report_to: Option<String>,
    directory: Option<PathBuf>,
    key: Option<String>,
    /// Their names in a policy file.
    restrictions: Vec<String>,
}

impl Wishes {
    /// `options`, with what is asked for added.
    pub(crate) fn added_to(&self, mut options: Options) -> Result<Options> {
        options.directory = self.directory.clone().or(options.directory);
        options.key = self.key.as_deref().map(Into::into).or(options.key);
        options.report_to = self.report_to.clone().or(options.report_to);
        for name in &self.restrictions {
            let unknown = || Error::Invalid("there is no such restriction".into());
            options = options.restrict(Restriction::named(name).ok_or_else(unknown)?);
        }
        Ok(options)
    }
}
