//! `scopecheck reference`: the reference implementation's parts, as commands.

mod acp;
mod dotenv;
mod redact;
mod serve;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Serve the reference runtime's HTTP API on loopback
    Serve(serve::Args),
    /// Run the reference runtime as an Agent Client Protocol agent, on stdin and stdout
    Acp(acp::Args),
    /// Copy stdin to stdout, masking secrets
    Redact(redact::Args),
    /// Print a .env file as a JSON object
    Dotenv(dotenv::Args),
}

impl Command {
    /// An error is bad usage or input.
    pub(crate) fn run(self) -> Result<(), Box<dyn std::error::Error>> {
        match self {
            Self::Serve(args) => args.run(),
            Self::Acp(args) => args.run(),
            Self::Redact(args) => args.run(),
            Self::Dotenv(args) => args.run(),
        }
    }
}
