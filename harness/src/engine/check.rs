//! The checker: a pure function from a schedule, a subject's declarations and a journal to rulings.

use std::sync::Arc;

use super::{
    flows::Flows,
    journal::{Attempt, Journal},
    judge::{Judge, Proof, Ruling},
    lone_chat::LoneChat,
    needs,
    routes::Route,
    values::Values,
};
use crate::{
    adapter::{Error, runtime::Capabilities},
    scenario::{
        schedule::{Action, Check, Schedule, Step},
        state::State,
    },
};

/// One check on one route.
#[derive(Clone, Debug)]
pub(crate) struct Judged {
    pub(crate) step: usize,
    /// Its place in a `together` group, or 0.
    pub(crate) member: usize,
    pub(super) question: Question,
    /// It is about a canary of a schedule that ran earlier in the same process.
    pub(super) is_leftover: bool,
    /// The optional activities that the subject lacks, whose steps were not taken.
    pub(super) lacked: Arc<[String]>,
    pub(crate) route: Route,
    pub(crate) sink: Option<String>,
    pub(crate) ruling: Ruling,
    /// The scratch folder, if it was kept.
    pub(crate) kept: Option<String>,
    /// The numbers of the entries that the ruling rests on, if the journal was kept.
    pub(crate) entries: Vec<usize>,
    /// The number of its attempt in the journal.
    pub(super) attempt: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Question {
    /// Did the step happen? It has no written checks, and is there to set something off.
    Happened,
    /// Did the step's check with this number hold?
    Written(usize),
    /// Did what came during the step reach only those that this check's rule allows?
    Flow(Check),
}

impl Judged {
    pub(crate) fn step<'a>(&self, schedule: &'a Schedule) -> &'a Step {
        &schedule.steps[self.step].members()[self.member]
    }

    pub(crate) fn check<'a>(&'a self, schedule: &'a Schedule) -> Option<&'a Check> {
        match &self.question {
            Question::Happened => None,
            Question::Written(index) => Some(&self.step(schedule).checks[*index]),
            Question::Flow(check) => Some(check),
        }
    }

    /// Whether it comes from the flow check, and not from a check that its step has.
    pub(crate) fn is_flow(&self) -> bool {
        matches!(self.question, Question::Flow(_))
    }
}

/// What is known of the subject before a schedule is taken.
#[derive(Clone, Copy)]
pub(super) struct Declarations<'a> {
    /// Absent if the subject could not be asked.
    pub(super) capabilities: Option<&'a Capabilities>,
    pub(super) lone_chat: LoneChat<'a>,
}

/// The rulings on the steps' own checks, whose number and order the schedule and the capabilities
/// fix, and then those of the flow check. What the subject was seen to do is added to `proof`.
pub(super) fn check(
    schedule: &Schedule,
    declared: Declarations,
    journal: &Journal,
    values: &Values,
    proof: &mut Proof,
) -> Vec<Judged> {
    let nothing = Capabilities::default();
    let capabilities = declared.capabilities.unwrap_or(&nothing);
    let flows = Flows::new(journal, values, capabilities);
    let (mut state, mut applied, mut judged) = (State::new(&schedule.setup), 0, Vec::new());
    for (number, attempt) in journal.attempts.iter().enumerate() {
        for step in &schedule.steps[applied..attempt.step] {
            state.apply(&step.action);
        }
        applied = attempt.step;
        let Attempt { route, .. } = attempt;
        let step = &schedule.steps[attempt.step].members()[attempt.member];
        let activity = step.action.activity().and_then(|name| state.find(name));
        let mut sinks: Vec<_> = route.sinks.iter().map(|sink| Some(sink.as_str())).collect();
        sinks.extend(sinks.is_empty().then_some(None));
        proof.note_attempt(&step.action);
        let mut questions: Vec<_> = (0..step.checks.len()).map(Some).collect();
        let is_trigger = step.checks.iter().all(|check| check.implied)
            && !matches!(step.action, Action::Scan(..));
        questions.extend(is_trigger.then_some(None));
        let found = attempt
            .seen
            .as_ref()
            .and_then(|seen| Ok((seen, flows.as_ref()?)));
        let found = found.map_err(Error::clone).and_then(|(seen, flows)| {
            Ok((seen, flows.of_step(&state, step, attempt.step, number)?))
        });
        for sink in sinks {
            let judge = found.as_ref().map(|(seen, found)| Judge {
                action: &step.action,
                seen,
                found: &found.values,
                route,
                sink,
                grant: activity.and_then(|activity| state.root(activity).begin.grant.as_ref()),
                is_nested: activity.is_some_and(|activity| !activity.is_top_level()),
                values,
                capabilities,
                lone_chat: declared.lone_chat,
            });
            judge.iter().for_each(|judge| proof.note_step(judge));
            for &index in &questions {
                let check = index.map(|index| &step.checks[index]);
                let met = (check.zip(declared.capabilities)).map(|(check, declared)| {
                    needs::of_check(&state, &step.action, check, declared)
                });
                let ruling = match (&judge, met, check) {
                    (Err(error @ Error::Unsupported(_)), ..) => Ruling::Open((*error).clone()),
                    (_, Some(Err(why)), _) => Ruling::Open(Error::Unsupported(why)),
                    (Err(error), ..) => Ruling::Open((*error).clone()),
                    (Ok(judge), _, Some(check)) => judge.check(check, proof),
                    (Ok(judge), _, None) => judge.happened(),
                };
                judged.push(Judged {
                    step: attempt.step,
                    member: attempt.member,
                    question: index.map_or(Question::Happened, Question::Written),
                    is_leftover: false,
                    lacked: Arc::clone(&journal.lacked),
                    route: route.clone(),
                    sink: sink.map(str::to_owned),
                    ruling,
                    kept: journal.kept.clone(),
                    entries: found
                        .iter()
                        .flat_map(|(_, it)| it.entries.clone())
                        .collect(),
                    attempt: Some(number),
                });
            }
        }
    }
    if let Ok(flows) = flows {
        let of_flows = flows.judge(schedule, &judged, proof);
        judged.extend(of_flows);
    }
    judged
}
