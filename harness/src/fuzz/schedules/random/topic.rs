//! What one case is about.
//!
//! A case that tried everything would try each thing rarely, and most leaks need
//! three or four things to meet. So a case keeps to a few topics.

use crate::{
    adapter::runtime::{Capabilities, Feature, Kind, Mode, Tool},
    fuzz::{choices::Choices, schedules::runtime_rules},
    rules::Rule,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Topic {
    Identity,
    Cron,
    Cards,
    Backends,
    Layers,
    Damage,
    Secrets,
    Grants,
    Sinks,
    Chats,
    Owned,
    Approvals,
    Tools,
}

impl Topic {
    /// The topics that the subject has something for. One with many rules is there twice.
    fn offered(capabilities: &Capabilities) -> Vec<Self> {
        let kind = |kind| capabilities.activities.contains_key(&kind);
        let has_sinks = !capabilities.outputs.is_empty();
        let is_watched = capabilities.features.contains(&Feature::Observe);
        let has_tool =
            |wanted: fn(&Tool) -> bool| is_watched && capabilities.tools.iter().any(wanted);
        let has_file_tools = has_tool(|tool| tool.takes_file() || *tool == Tool::Server);
        let topics = [
            (Self::Identity, true),
            (Self::Cards, kind(Kind::Worker)),
            (Self::Chats, is_watched),
            (Self::Owned, has_tool(|tool| tool.owned().is_some())),
            (
                Self::Approvals,
                is_watched && !capabilities.gates.is_empty(),
            ),
            (Self::Tools, has_file_tools),
            (Self::Cron, kind(Kind::Cron)),
            (Self::Sinks, has_sinks),
            (Self::Secrets, true),
            (Self::Backends, !capabilities.spawn_paths.is_empty()),
            (Self::Grants, !capabilities.grant_keys.is_empty()),
            (Self::Layers, !capabilities.readers.terminal.is_empty()),
            (Self::Cards, kind(Kind::Worker)),
            (Self::Sinks, has_sinks),
            (
                Self::Damage,
                capabilities.modes.contains(&Mode::Multiplexed),
            ),
        ];
        let offered = topics.into_iter().filter(|(_, is_offered)| *is_offered);
        offered.map(|(topic, _)| topic).collect()
    }

    /// How the ids of its rules start.
    fn family(self) -> &'static str {
        match self {
            Self::Identity => "session.",
            Self::Cron => "cron.",
            Self::Cards => "card.",
            Self::Backends | Self::Layers | Self::Damage => "terminal.",
            Self::Secrets => "secret.",
            Self::Grants => "run.",
            Self::Sinks => "sink.",
            Self::Chats => "chat.",
            Self::Owned => "owned.",
            Self::Approvals => "approval.",
            Self::Tools => "tools.",
        }
    }
}

pub(in crate::fuzz::schedules) fn topic_count(capabilities: &Capabilities) -> u64 {
    Topic::offered(capabilities).len() as u64
}

/// The rule that case number `index` should test. The cases of a topic take its rules in turn.
pub(in crate::fuzz::schedules) fn rule_for(
    index: u64,
    capabilities: &Capabilities,
) -> &'static Rule {
    let offered = Topic::offered(capabilities);
    let (round, place) = (
        index as usize / offered.len(),
        index as usize % offered.len(),
    );
    let rules = runtime_rules().filter(|rule| rule.id.starts_with(offered[place].family()));
    let rules = Vec::from_iter(rules);
    rules[(round + place) % rules.len()]
}

/// A case's topics, and what else is mixed into it.
pub(super) struct Mix {
    topics: Vec<Topic>,
    /// The rule that it is aimed at.
    pub(super) rule: &'static Rule,
    /// Steps that hop, and activities that begin on a hop.
    pub(super) hops: bool,
    pub(super) nesting: bool,
    /// A launch environment that holds what it should not.
    pub(super) polluted: bool,
    pub(super) edits: bool,
    pub(super) restarts: bool,
    pub(super) together: bool,
    /// Ids and secrets that are alike, shared or of an unusual shape.
    pub(super) awkward: bool,
    /// Profiles that set the same secrets, to values that are nearly the same.
    pub(super) twin_profiles: bool,
    pub(super) is_long: bool,
}

impl Mix {
    /// The first topic goes by the case's number, so that none is left to chance.
    pub(super) fn choose(choices: &mut Choices, capabilities: &Capabilities, index: u64) -> Self {
        let feature = |feature| capabilities.features.contains(&feature);
        let slow = feature(Feature::SlowStart);
        let mut offered = Topic::offered(capabilities);
        let mut topics = vec![offered[(index % offered.len() as u64) as usize]];
        for chance in [100, 25] {
            offered.retain(|topic| !topics.contains(topic));
            topics.extend(choices.maybe(chance, offered.iter().copied()));
        }
        // Most faults of masking show on one sort of secret alone.
        let awkward = if topics.contains(&Topic::Sinks) {
            90
        } else {
            60
        };
        Self {
            twin_profiles: topics.contains(&Topic::Secrets) && choices.chance(30),
            topics,
            rule: rule_for(index, capabilities),
            hops: choices.chance(35) && !capabilities.hops.is_empty(),
            nesting: choices.chance(45),
            polluted: choices.chance(if slow { 20 } else { 45 }),
            edits: choices.chance(30) && feature(Feature::Edits),
            restarts: choices.chance(if slow { 4 } else { 20 }),
            together: choices.chance(25) && feature(Feature::Together),
            awkward: choices.chance(awkward),
            is_long: false,
        }
    }

    /// For a long case: what three short ones would mix in, and always some nesting.
    pub(super) fn wide(choices: &mut Choices, capabilities: &Capabilities, index: u64) -> Self {
        let mut mix = Self::choose(choices, capabilities, index);
        for _ in 0..2 {
            let index = choices.below(256) as u64;
            let more = Self::choose(choices, capabilities, index);
            mix.topics.extend(more.topics);
            mix.hops |= more.hops;
            mix.edits |= more.edits;
            mix.restarts |= more.restarts;
            mix.awkward |= more.awkward;
            mix.twin_profiles |= more.twin_profiles;
        }
        (mix.nesting, mix.is_long) = (true, true);
        mix
    }

    pub(super) fn has(&self, topic: Topic) -> bool {
        self.topics.contains(&topic)
    }

    pub(super) fn any(&self, topics: &[Topic]) -> bool {
        topics.iter().any(|&topic| self.has(topic))
    }

    /// `weight` if the case has one of `topics`, or else nothing.
    pub(super) fn weight(&self, topics: &[Topic], weight: usize) -> usize {
        if self.any(topics) { weight } else { 0 }
    }

    pub(super) fn is_about(&self, rule: &Rule) -> bool {
        (self.topics.iter()).any(|topic| rule.id.starts_with(topic.family()))
    }
}
