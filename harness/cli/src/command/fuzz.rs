//! `scopecheck fuzz`.

use std::{
    hash::{BuildHasher, RandomState},
    path::PathBuf,
    time::Duration,
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use scopecheck_harness::{
    fuzz::{self, Options, Target},
    internal::{Record, Skip, Status},
};

use crate::{
    Result, console,
    gate::Gate,
    outputs::{Outputs, check_folder},
    signals,
    subject::{SubjectArgs, seconds},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to generate
    #[arg(value_parser = target())]
    target: Target,
    /// The same seed gives the same cases [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop after this many cases
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: Option<u64>,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,
    /// The folder for shrunk cases, made when there is one to save
    #[arg(long, value_name = "DIR", default_value = "scopecheck-findings")]
    out: PathBuf,
    /// Stop at the first failure that would fail the run
    #[arg(long)]
    fail_fast: bool,
    /// Leave out rules, by id, family or glob (repeatable)
    #[arg(long, value_name = "GLOB")]
    skip: Vec<String>,
    /// For schedules: try every small one in order, and say which bound was completed
    #[arg(long)]
    exhaustive: bool,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    outputs: Outputs,
}

impl Args {
    pub(crate) fn run(self) -> Result<Status> {
        if self.exhaustive && self.target != Target::Schedules {
            return Err(format!("--exhaustive is for `schedules`, not `{}`", self.target).into());
        }
        let skip = Skip::checked(&self.skip, &[])?;
        let mut baseline = self.gate.load()?;
        let saved_cases = baseline.saved_cases(self.target, &skip)?;
        let console = self.outputs.check(self.gate.file())?;
        check_folder(&self.out)
            .map_err(|error| format!("cannot save cases in {}: {error}", self.out.display()))?;
        signals::catch()?;
        let subject = self.subject.subject()?;
        let fingerprint = (self.outputs.json.as_ref()).map(|_| self.subject.fingerprint());
        let fingerprint = fingerprint.transpose()?.unwrap_or_default();
        let mut options = self.options();
        options.known = baseline.known();
        console.show(&match self.exhaustive {
            true => format!("fuzz {} --exhaustive\n", self.target),
            false => format!("fuzz {} --seed {}\n", self.target, options.seed),
        });

        let line = console::progress(None);
        let mut report = fuzz::search(self.target, &subject, &options, |so_far| {
            if !line.is_hidden() {
                line.set_message(format!(
                    "cases: {}  rules exercised: {}  findings: {}",
                    so_far.cases, so_far.rules, so_far.findings
                ));
            }
        });
        line.finish_and_clear();
        saved_cases.replay(&subject, &mut report);
        if signals::caught() {
            report
                .stopped
                .get_or_insert_with(|| "interrupted".to_owned());
        }

        let mut record = Record::new(report);
        self.subject.reword_all(&mut record.report);
        record.fingerprint = fingerprint;
        record.selection = vec![format!("fuzz/{}", self.target)];
        record.skipped = skip.remove_from(&mut record.report);
        record.skip = self.skip;
        let applied = self.gate.apply(&mut baseline, &mut record);
        console.show(&self.outputs.overview(&record));
        applied.and(self.outputs.finish(console, record))
    }

    fn options(&self) -> Options {
        // 32 bits are short to type, and survive a JSON reader that has only doubles.
        let random = || RandomState::new().hash_one(()) >> 32;
        let mut options = Options::default();
        options.seed = self.seed.unwrap_or_else(random);
        options.cases = self.cases;
        options.time = self.time;
        options.out = Some(self.out.clone());
        options.fail_fast = self.fail_fast;
        options.exhaustive = self.exhaustive;
        options.strict = self.gate.strict;
        options.jobs = self.subject.jobs();
        options
    }
}

fn target() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::ALL.iter().map(|target| target.as_str())).try_map(|word| {
        let found = Target::ALL.iter().find(|target| target.as_str() == word);
        found.copied().ok_or("unknown target")
    })
}
