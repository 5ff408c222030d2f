//! The text and the tools of each completion, as the harness is told them.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    mem,
};

use scopecheck_harness::adapter::runtime::ModelRequest;

use super::Completion;

#[derive(Default)]
pub(super) struct Transcript {
    /// Those that have not been taken.
    requests: Vec<ModelRequest>,
    /// A hash of each message on record, with its activity. Each request repeats all earlier ones.
    recorded: HashSet<u64>,
    hasher: RandomState,
    /// Every tool that has been offered.
    pub(super) tools: HashSet<String>,
    /// How many requests were a turn's.
    pub(super) claimed: usize,
    pub(super) unclaimed: usize,
}

impl Transcript {
    /// `turn` is there if a turn made the request, and holds that turn's activity if it has one.
    pub(super) fn add(&mut self, request: &Completion, turn: Option<Option<String>>) {
        match turn {
            Some(_) => self.claimed += 1,
            None => self.unclaimed += 1,
        }
        let mut record = ModelRequest::default();
        record.activity = turn.flatten();
        for message in &request.messages {
            let hash = self.hasher.hash_one((&record.activity, &message.text));
            if self.recorded.insert(hash) || record.activity.is_none() {
                record.text += &message.text;
                record.text.push('\n');
            }
        }
        record.tools.clone_from(&request.tools);
        self.tools.extend(request.tools.iter().cloned());
        self.requests.push(record);
    }

    pub(super) fn take(&mut self) -> Vec<ModelRequest> {
        mem::take(&mut self.requests)
    }
}
