//! Starts a subject for a schedule, or takes over one that an earlier schedule has left running.

use std::{collections::HashSet, mem};

use super::Executor;
use crate::{
    Subject,
    adapter::{Result, runtime::Capabilities},
    engine::{
        instance::{Instance, Running},
        journal::{Entry, Journal},
        start::Start,
        values::Values,
    },
    family::{Leftover, Model},
    scenario::schedule::{Schedule, Template},
};

/// A subject between two schedules.
pub(in crate::engine) struct Idle {
    running: Running,
    past: Past,
    /// The ids of the activities that were left open, the innermost first.
    open: Vec<String>,
}

/// What the earlier schedules in one process leave to a later one.
#[derive(Default)]
pub(super) struct Past {
    schedules: usize,
    /// Numbers activities, boards, files and texts.
    pub(super) serial: usize,
    /// All that the runtime has printed. A secret of a later schedule may be in what it printed at its start.
    pub(super) output: Vec<(Entry, Vec<u8>)>,
    leftovers: Vec<(Leftover, String)>,
    listed: HashSet<String>,
}

impl<'a> Executor<'a> {
    pub(in crate::engine) fn start(
        schedule: &'a Schedule,
        subject: &'a Subject,
        capabilities: &'a Capabilities,
        start: &mut Start,
        journal: &mut Journal,
    ) -> Result<Self> {
        // A subject that cannot be brought to rest makes way for a new one.
        if let Some(Idle { running, past, .. }) = start
            .idle
            .take()
            .filter(|it| it.running.comes_to_rest(&it.open))
        {
            let mut instance = Instance::of(running, schedule, subject, capabilities)?;
            start.given().inspect(|given| instance.values.adopt(given));
            instance.values.listed.clone_from(&past.listed);
            for (leftover, value) in &past.leftovers {
                instance.values.add_leftover(leftover, value);
                // It may be an id that the runtime has counted up, and that begins a later one.
                if leftover.name.contains(".session.") {
                    instance.values.note_issued(value);
                }
            }
            for (entry, printed) in &past.output {
                journal.add(entry.clone(), "", printed)?;
            }
            return Ok(Self {
                past,
                ..Self::new(instance)
            });
        }
        let mut instance = Instance::new(schedule, subject, capabilities, start.is_shared())?;
        journal.kept = instance.scratch.kept().map(|dir| dir.display().to_string());
        instance.others = start.later_profiles(capabilities)?;
        instance.boot()?;
        if let Some(given) = start.given() {
            given.clone_from(&instance.values);
        }
        Ok(Self::new(instance))
    }

    /// Leaves the subject running. With `schedule`, later ones look out for its canaries.
    pub(in crate::engine) fn into_idle(
        mut self,
        schedule: Option<&Schedule>,
        values: &Values,
    ) -> Idle {
        let mut past = mem::take(&mut self.past);
        past.schedules += 1;
        past.listed.clone_from(&values.listed);
        if let Some(schedule) = schedule {
            let mut model = Model::new(&schedule.setup);
            schedule
                .steps
                .iter()
                .for_each(|step| model.apply(&step.action));
            for mut leftover in model.leftovers() {
                let value = values.fill(&Template::to(&leftover.name));
                leftover.name = format!("{}{}-{}", Leftover::PREFIX, past.schedules, leftover.name);
                past.leftovers.extend(value.map(|value| (leftover, value)));
            }
        }
        let open = self.open_ids();
        Idle {
            running: self.instance.running,
            past,
            open,
        }
    }
}
