//! `scopecheck doctor`.

use anstyle::AnsiColor;
use scopecheck_harness::internal::{self, Health, Status, printable};

use crate::{Result, console::Console, signals, subject::SubjectArgs};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if every part works, 2 for bad usage or input, and else 3")]
pub(crate) struct Args {
    /// Keep the scratch folders, in TMPDIR
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    subject: SubjectArgs,
}

impl Args {
    pub(crate) fn run(self) -> Result<Status> {
        signals::catch()?;
        let subject = self.subject.subject()?.keep_scratch(self.keep);
        let (mut working, mut broken) = (0, 0);
        let examined = internal::doctor(&subject, |part, health| {
            working += usize::from(health == Health::Works);
            broken += usize::from(matches!(health, Health::Broken(_)));
            let (word, colour, why) = match health {
                Health::Works => ("works", AnsiColor::Green, String::new()),
                Health::NotTried(why) => ("not tried", AnsiColor::Yellow, why),
                Health::Broken(why) => ("BROKEN", AnsiColor::Red, why),
            };
            let details = why.lines().map(|line| format!("\n{:13}{line}", ""));
            let text = printable(&format!("{part}{}", details.collect::<String>()));
            let style = colour.on_default();
            Console::Stdout.show(&format!("{style}{word:9}{style:#}  {text}\n"));
        });
        let total = working + broken;
        let (summary, status) = match examined {
            Ok(it) => {
                let name = format!("{} {}", it.name, it.version);
                let is_clean = broken == 0 && working > 0;
                let status = if is_clean {
                    Status::Clean
                } else {
                    Status::Unsettled
                };
                (
                    format!("{}: {working} of {total} parts work", name.trim()),
                    status,
                )
            }
            Err(_) if signals::caught() => ("Interrupted".to_owned(), Status::Unsettled),
            Err(_) => (
                "No more was tried: every other part needs that one".to_owned(),
                Status::Unsettled,
            ),
        };
        Console::Stdout.show(&format!("\n{}\n", printable(&summary)));
        Ok(status)
    }
}
