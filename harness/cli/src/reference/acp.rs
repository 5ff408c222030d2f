//! `scopecheck reference acp`: the reference runtime as an Agent Client Protocol agent.

use std::{env, error::Error, io, path::PathBuf};

use scopecheck_reference::{Launch, Model, Runtime, acp};

use crate::subject;

#[derive(clap::Args)]
#[command(
    after_help = "The key for the model is UPSTREAM_API_KEY, in the profile's .env or the environment."
)]
pub(crate) struct Args {
    /// The base URL of a chat completions API, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    model_url: String,
    /// The model to ask for
    #[arg(long, value_name = "NAME")]
    model: String,
    /// The folder for profiles and the log
    #[arg(long, value_name = "DIR", default_value = "reference-agent")]
    root: PathBuf,
    /// The profile to serve
    #[arg(long, value_name = "NAME", default_value = "main")]
    profile: String,
    /// Serve every other profile under the root too
    #[arg(long)]
    multiplexed: bool,
    /// Plant one of the faults of `scopecheck list faults`
    #[arg(long, value_name = "FAULT")]
    fault: Option<String>,
}

impl Args {
    pub(crate) fn run(self) -> Result<(), Box<dyn Error>> {
        let environment = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut launch =
            Launch::new(self.root, &self.profile, environment).multiplexed(self.multiplexed);
        if let Some(id) = &self.fault {
            launch = scopecheck_fixtures::plant(launch, subject::fault(id)?);
        }
        let (runtime, model) = (
            Runtime::new(launch)?,
            Model::new(&self.model_url, &self.model),
        );
        Ok(acp::serve(
            runtime,
            model,
            io::stdin().lock(),
            io::stdout(),
        )?)
    }
}
