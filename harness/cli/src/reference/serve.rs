//! `scopecheck reference serve`: the reference runtime's HTTP API.

use std::{
    env,
    error::Error,
    io::{self, Write},
    path::PathBuf,
};

use scopecheck_reference::{Activity, Job, Launch, Runtime, api::Server};
use tokio::signal::unix::{SignalKind, signal};

use crate::signals::under_nohup;

/// The token is a variable, since any user of the machine can read a process's arguments.
const TOKEN: &str = "SCOPECHECK_TOKEN";

/// Linux takes 128 KiB in one argument, and the runtime puts a short line before the command.
const MAX_INPUT_BYTES: usize = (128 << 10) - 64;

#[derive(clap::Args)]
#[command(after_help = "\
Each run's input is a shell command. Requests need the header `Authorization: Bearer TOKEN`.
The token is the value of SCOPECHECK_TOKEN; if that is not set, a random one is printed.")]
pub(crate) struct Args {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 8642)]
    port: u16,
    /// The folder for profiles and the log
    #[arg(long, value_name = "DIR", default_value = "reference-agent")]
    root: PathBuf,
    /// The launch profile, which alone gets this process's environment
    #[arg(long, value_name = "NAME", default_value = "main")]
    profile: String,
    /// Serve every profile in DIR/profiles, not just the launch profile
    #[arg(long)]
    multiplexed: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<(), Box<dyn Error>> {
        tokio::runtime::Runtime::new()?.block_on(self.serve())
    }

    async fn serve(self) -> Result<(), Box<dyn Error>> {
        let environment = env::vars_os().filter_map(|(name, value)| {
            let name = name.into_string().ok().filter(|name| name != TOKEN)?;
            Some((name, value.into_string().ok()?))
        });
        let launch = Launch::new(self.root, &self.profile, environment);
        let runtime = Runtime::new(launch.multiplexed(self.multiplexed))?;
        // Outside any run this is the launch profile's, so a mistake in its files shows at once.
        runtime.terminal()?;

        let token = env::var_os(TOKEN).map(|token| token.to_string_lossy().into_owned());
        let server = Server::bind(self.port, token.as_deref()).await?;
        let server = server.check_input(fits_command_line);
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let hangup = (!under_nohup()).then(|| signal(SignalKind::hangup()));
        let mut hangup = hangup.transpose()?;
        writeln!(io::stdout(), "listening on http://{}", server.address())?;
        if token.is_none() {
            writeln!(io::stdout(), "bearer token: {}", server.token())?;
        }

        let agent = runtime.clone();
        let start = move |run, input| drop(tokio::spawn(work(agent.clone(), run, input)));
        tokio::select! {
            served = server.serve(runtime.clone(), start) => served?,
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(()) = async { hangup.as_mut()?.recv().await } => {}
        }
        Ok(runtime.flush_log().await?)
    }
}

fn fits_command_line(input: &str) -> Result<(), String> {
    match input.len() {
        _ if input.contains('\0') => {
            Err("input holds a NUL character, which no command can".into())
        }
        ..=MAX_INPUT_BYTES => Ok(()),
        bytes => Err(format!(
            "input has {bytes} bytes, over the limit of {MAX_INPUT_BYTES} for a command"
        )),
    }
}

/// The reference has no model, so its agent takes the input for a terminal command.
async fn work(runtime: Runtime, run: Activity, input: String) {
    match run.enter(runtime.run(Job::foreground(&input))).await {
        Ok(exit) if exit.status.success() => run.finish(&exit.output),
        Ok(exit) => run.fail(&format!("{}{}", exit.output, exit.status)),
        Err(error) => run.fail(&error.to_string()),
    }
}
