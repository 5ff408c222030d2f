//! What one case is about.
//!
//! A case that tried everything would try each thing rarely, and most leaks need
//! three or four things to meet. So a case keeps to a few themes.

use crate::{
    adapter::runtime::{Capabilities, Feature, Kind, Mode},
    fuzz::choices::Choices,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Theme {
    Identity,
    Cron,
    Cards,
    Backends,
    Layers,
    Damage,
    Secrets,
    Grants,
    Sinks,
}

pub(super) struct Themes {
    main: Vec<Theme>,
    /// Steps that hop, and activities that begin on a hop.
    pub(super) hops: bool,
    pub(super) nesting: bool,
    /// A launch environment that holds what it should not.
    pub(super) polluted: bool,
    pub(super) edits: bool,
    pub(super) restarts: bool,
    pub(super) together: bool,
}

impl Themes {
    pub(super) fn choose(choices: &mut Choices, capabilities: &Capabilities, index: u64) -> Self {
        let kind = |kind| capabilities.activities.contains_key(&kind);
        let feature = |feature| capabilities.features.contains(&feature);
        let multiplexes = capabilities.modes.contains(&Mode::Multiplexed);
        let offered = [
            (3, Theme::Identity, true),
            (2, Theme::Cron, kind(Kind::Cron)),
            (4, Theme::Cards, kind(Kind::Worker)),
            (2, Theme::Backends, !capabilities.spawn_paths.is_empty()),
            (2, Theme::Layers, !capabilities.readers.terminal.is_empty()),
            (1, Theme::Damage, multiplexes),
            (4, Theme::Secrets, true),
            (3, Theme::Grants, !capabilities.grant_keys.is_empty()),
            (3, Theme::Sinks, !capabilities.outputs.is_empty()),
        ];
        let offered = offered.into_iter().filter(|(.., possible)| *possible);
        let mut offered: Vec<_> = offered.map(|(weight, theme, _)| (weight, theme)).collect();
        // A slow subject gets few cases, so its themes take turns and none is left to chance.
        let slow = feature(Feature::SlowStart);
        let mut main = Vec::new();
        for first in [true, false] {
            main.push(match slow && first {
                true => offered[(index % offered.len() as u64) as usize].1,
                false => choices.weighted(&offered),
            });
            offered.retain(|(_, theme)| !main.contains(theme));
        }
        Self {
            main,
            hops: choices.chance(35) && !capabilities.hops.is_empty(),
            nesting: choices.chance(35),
            polluted: choices.chance(if slow { 20 } else { 50 }),
            edits: choices.chance(20) && feature(Feature::Edits),
            restarts: choices.chance(10) && !slow,
            together: choices.chance(25) && feature(Feature::Together),
        }
    }

    pub(super) fn has(&self, theme: Theme) -> bool {
        self.main.contains(&theme)
    }

    pub(super) fn any(&self, themes: &[Theme]) -> bool {
        themes.iter().any(|&theme| self.has(theme))
    }

    /// `weight` if the case has one of `themes`, or else nothing.
    pub(super) fn weight(&self, themes: &[Theme], weight: usize) -> usize {
        if self.any(themes) { weight } else { 0 }
    }
}
