//! What a `scan` step finds in the journal.

use super::Flows;
use crate::{
    adapter::{Error, Result},
    engine::{
        check::Judged,
        journal::{Entry, Observer, Sighting},
        values::DISTINCTIVE,
    },
    family::flow::Channel,
    role,
    scenario::{
        schedule::{Action, Claim, Scan, Step, Template},
        state::State,
    },
};

/// What the journal has for one attempt.
#[derive(Default)]
pub(in crate::engine) struct Found {
    /// For a scan, each value of its claims that is there, and where.
    pub(in crate::engine) values: Vec<(Template, String)>,
    /// The numbers of its entries, if the journal is kept.
    pub(in crate::engine) entries: Vec<usize>,
}

/// The part of the journal that a `scan` step searches.
struct Scope<'a> {
    place: Scan,
    /// The activity whose share it is, and the conversation and profile that its messages go to.
    of: Option<(&'a str, Option<(&'a str, &'a str)>)>,
    step: usize,
}

impl<'a> Scope<'a> {
    fn new(state: &'a State, action: &'a Action, step: usize) -> Option<Self> {
        let &Action::Scan(place, ref name) = action else {
            return None;
        };
        let address = |name| {
            let to = state.addressee(state.named(name))?;
            Some((to.begin.conversation.as_deref()?, to.profile.as_str()))
        };
        let of = name.as_deref().map(|name| (name, address(name)));
        Some(Self { place, of, step })
    }

    fn has(&self, entry: &Entry) -> bool {
        let is_in_place = match self.place {
            Scan::Prompts => entry.channel == Channel::ModelRequest,
            Scan::Messages => entry.channel == Channel::Door,
            Scan::Arguments => entry.channel == Channel::Arguments,
            Scan::Disk => entry.is_file,
            Scan::Stderr => entry.channel == Channel::Log && !entry.is_file,
        };
        let is_own = self.of.is_none_or(|(name, address)| match &entry.observer {
            Observer::Activity(activity) => activity == name,
            Observer::Chat {
                conversations,
                profile,
            } => address.is_some_and(|(chat, bot)| {
                conversations == &[chat] && profile.as_ref().is_none_or(|profile| profile == bot)
            }),
            Observer::NoTurn | Observer::Operator => false,
        });
        entry.step <= self.step && is_in_place && is_own
    }

    /// A request's headers are no part of a prompt.
    fn sees(&self, entry: &Entry, sighting: &Sighting) -> bool {
        self.has(entry) && !(sighting.is_in_head && self.place == Scan::Prompts)
    }
}

impl Flows<'_> {
    pub(super) fn sightings_of(&self, value: &Template) -> impl Iterator<Item = &Sighting> {
        let text = self.values.fill(value).unwrap_or_default();
        let places = self.by_text.get(text.as_str()).into_iter().flatten();
        places.map(|&place| &self.sightings[place])
    }

    /// Whether `judged` is of a scan that takes in `sighting`.
    pub(super) fn is_scanned(
        &self,
        state: &State,
        action: &Action,
        judged: &Judged,
        sighting: &Sighting,
    ) -> bool {
        let entry = &self.journal.entries[sighting.entry];
        Scope::new(state, action, judged.step).is_some_and(|scope| scope.sees(entry, sighting))
    }

    /// What the attempt with this `number`, of the step at `index`, has in the journal.
    ///
    /// A scan of a place where nothing was recorded did not happen.
    pub(in crate::engine) fn of_step(
        &self,
        state: &State,
        step: &Step,
        index: usize,
        number: usize,
    ) -> Result<Found> {
        let (entries, scope) = (
            &self.journal.entries,
            Scope::new(state, &step.action, index),
        );
        let mut found = Found::default();
        if self.journal.kept.is_some() {
            // A step that has no entry of its own rests on what came while it was taken.
            let has_own = entries.iter().any(|entry| entry.attempt == Some(number));
            let is_cited = |entry: &Entry| match &scope {
                Some(scope) => scope.has(entry),
                None if has_own => entry.attempt == Some(number),
                None => entry.step == index && !entry.is_file,
            };
            let cited = (1..).zip(entries).filter(|(_, entry)| is_cited(entry));
            found.entries = cited.map(|(number, _)| number).collect();
        }
        let Some(scope) = scope else {
            return Ok(found);
        };
        let first = |value: &Template| {
            let mut sightings = self.sightings_of(value);
            sightings.find(|sighting| scope.sees(&entries[sighting.entry], sighting))
        };
        let any = |scope: Scope| entries.iter().any(|it| scope.has(it) && !it.is_empty());
        let missing = match (scope.place, scope.of) {
            (Scan::Disk | Scan::Stderr, _) => None,
            (Scan::Prompts, Some((name, _))) => {
                let said = state.named(name).begin.words();
                let words = said.names().next().map(Template::to);
                let is_there = first(&words.unwrap_or(Template::of(name, role::WORDS))).is_some();
                (!is_there).then(|| format!("a model request with the words of `{name}`"))
            }
            _ if any(Scope { of: None, ..scope }) => None,
            (Scan::Prompts, None) => Some("a prompt".to_owned()),
            (Scan::Messages, _) => Some("a message".to_owned()),
            (Scan::Arguments, _) => Some("an argument list".to_owned()),
        };
        if let Some(what) = missing {
            return Err(Error::NotRun(format!(
                "no earlier step left {what} to search"
            )));
        }
        for claim in step.checks.iter().flat_map(|check| &check.claims) {
            let (Claim::Lacks(value) | Claim::Shows(value)) = claim else {
                continue;
            };
            if (self.values.fill(value)).is_some_and(|text| text.len() < DISTINCTIVE) {
                return Err(Error::NotRun(format!("{value} is too short to search for")));
            }
            let place = first(value).map(|it| self.place(&entries[it.entry], it));
            found
                .values
                .extend(place.map(|place| (value.clone(), place)));
        }
        Ok(found)
    }
}
