//! `scopecheck run`.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use indicatif::HumanDuration;
use scopecheck_harness::{
    Runner, Scenario,
    internal::{Record, Shard, Skip, Status},
};

use crate::{Result, console, gate::Gate, outputs::Outputs, signals, subject::SubjectArgs};

/// Where no progress bar is drawn, a line this often keeps a CI job from looking hung.
const HEARTBEAT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Ids, families, globs, files or folders [default: the built-in suite]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// Run only part I of N of those scenarios; `scopecheck report` merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Leave out scenarios or rules, by id, family, folder or glob (repeatable)
    #[arg(long, value_name = "GLOB")]
    skip: Vec<String>,
    /// Complete the run whose --json report this is: run what it lacks or had an error in
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Keep the scratch folders, and name them in the report
    #[arg(long)]
    keep: bool,
    /// Give every scenario a process of its own, as --keep does
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    outputs: Outputs,
}

impl Args {
    pub(crate) fn run(mut self) -> Result<Status> {
        let mut shards = Vec::from_iter(self.shard);
        let mut earlier = self
            .resume
            .clone()
            .map(|file| self.earlier(&file, &mut shards))
            .transpose()?;
        let selected = Scenario::select(&self.scenarios)?;
        let skip = Skip::checked(&self.skip, &selected)?;
        let is_due = |(place, _): &(usize, Scenario)| {
            shards.is_empty() || shards.iter().any(|shard| shard.holds(*place))
        };
        let due = selected.into_iter().enumerate().filter(is_due);
        let (skipped, mut scenarios): (Vec<_>, Vec<_>) = due
            .map(|(_, scenario)| scenario)
            .partition(|scenario| skip.leaves_out(scenario));

        let needs_flag =
            |scenario: &&Scenario| scenario.names_tools() && !self.subject.allow_named_tools;
        if let Some(id) = scenarios.iter().find(needs_flag).map(Scenario::id) {
            let help = "read it, and add --allow-named-tools if you trust it";
            return Err(
                format!("`{id}` calls a tool by name, so it can run any command; {help}").into(),
            );
        }
        let mut baseline = self.gate.load()?;
        let inputs = self
            .scenarios
            .iter()
            .map(Path::new)
            .filter(|path| path.is_file());
        let console = self.outputs.check(inputs.chain(self.gate.file()))?;
        signals::catch()?;
        let subject = self.subject.subject()?.keep_scratch(self.keep);
        let runner = Runner::new(subject).jobs(self.subject.jobs());
        let runner = runner.fresh(self.fresh).expecting(&baseline);
        // This record's results are replaced by each scenario's, to show them as they come.
        let mut latest = Record::new(runner.run(&[], |_, _| {}));
        latest.strict = self.gate.strict;
        if self.outputs.json.is_some() || earlier.is_some() {
            latest.fingerprint = self.subject.fingerprint()?;
        }
        if let (Some(earlier), Some(file)) = (&mut earlier, &self.resume) {
            let refusal = |why| format!("cannot resume {}: {why}", file.display());
            earlier.resume(&latest).map_err(refusal)?;
            let done = earlier.report.results.iter();
            let done: HashSet<_> = done.map(|result| result.scenario.as_str()).collect();
            scenarios.retain(|scenario| !done.contains(scenario.id()));
        }

        let (bar, mut said) = (console::progress(Some(scenarios.len())), Instant::now());
        let mut told = HashSet::new();
        let (began, mut spent) = (Instant::now(), 0);
        let effort: u32 = scenarios.iter().map(|it| runner.effort(it)).sum();
        let report = runner.run(&scenarios, |scenario, results| {
            bar.inc(1);
            spent += runner.effort(scenario);
            let left = HumanDuration(began.elapsed() * (effort - spent) / spent.max(1));
            bar.set_message(format!("about {left} left"));
            latest.report.results = results.to_vec();
            skip.remove_from(&mut latest.report);
            self.subject.reword_all(&mut latest.report);
            baseline.mark_known(&mut latest);
            if self.outputs.verbose {
                return bar.suspend(|| console.show(&self.outputs.overview(&latest)));
            }
            // The report on a single scenario follows at once.
            for title in latest
                .news_titles()
                .into_iter()
                .filter(|_| scenarios.len() > 1)
            {
                if told.insert(title.clone()) {
                    bar.suspend(|| {
                        console::mention(&format!("found: {title} ({})", scenario.id()))
                    });
                }
            }
            if bar.is_hidden() && said.elapsed() > HEARTBEAT {
                let (done, all) = (bar.position(), scenarios.len());
                console::mention(&format!(
                    "{done} of {all} scenarios done, about {left} left"
                ));
                said = Instant::now();
            }
        });
        bar.finish_and_clear();

        let mut record = Record::new(report);
        self.subject.reword_all(&mut record.report);
        record.fingerprint = latest.fingerprint;
        record.skipped = skip.remove_from(&mut record.report);
        record
            .skipped
            .extend(skipped.iter().map(|scenario| scenario.id().to_owned()));
        (record.selection, record.skip, record.shards) = (self.scenarios, self.skip, shards);
        if let Some(earlier) = earlier {
            record = earlier.completed_by(record);
        }
        let applied = self.gate.apply(&mut baseline, &mut record);
        applied.and(self.outputs.finish(console, record))
    }

    /// The report in `file`. What was selected then is selected again.
    fn earlier(&mut self, file: &Path, shards: &mut Vec<Shard>) -> Result<Record> {
        fn adopt<T: Clone + PartialEq>(given: &mut Vec<T>, stored: &[T]) -> bool {
            let agrees = given.is_empty() || given == stored;
            *given = stored.to_vec();
            agrees
        }
        let record = Record::load(file)?;
        let refuse = |why| Err(format!("cannot resume {}: {why}", file.display()).into());
        if record.report.cases.is_some() {
            return refuse("it holds a search; run `fuzz` again with another --seed");
        } else if !(adopt(&mut self.scenarios, &record.selection)
            && adopt(&mut self.skip, &record.skip)
            && adopt(shards, &record.shards))
        {
            return refuse(
                "it had other scenarios, --skip or --shard; leave these out to use its own",
            );
        }
        Ok(record)
    }
}
