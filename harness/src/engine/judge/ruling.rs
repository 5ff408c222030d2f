//! What becomes of a claim.

use crate::{
    adapter::Error,
    report::{Asset, Symptom},
    scenario::schedule::Backend,
};

/// What became of a claim, or of a check.
#[derive(Clone, Debug)]
pub(crate) enum Ruling {
    Held,
    Broken(Box<Breach>),
    /// It could not be judged.
    Open(Error),
    /// It asks for something that this subject rightly does without. As a control, it is not missed.
    Waived(String),
}

impl Ruling {
    pub(in crate::engine) fn not_run(why: impl Into<String>) -> Self {
        Self::Open(Error::NotRun(why.into()))
    }

    pub(in crate::engine) fn broken(
        kind: BreachKind,
        expected: impl Into<String>,
        observed: impl Into<String>,
    ) -> Self {
        let (expected, observed) = (expected.into(), observed.into());
        Self::Broken(Box::new(Breach {
            kind,
            expected,
            observed,
            notes: Vec::new(),
            origin: None,
        }))
    }

    /// Says where what was wrongly seen came from.
    pub(super) fn from(mut self, origin: Option<Origin>) -> Self {
        if let Self::Broken(breach) = &mut self {
            breach.origin = origin;
        }
        self
    }

    pub(in crate::engine) fn of_value(self, name: Option<&str>) -> Self {
        self.from(name.map(|name| Origin::Value(name.to_owned())))
    }

    /// Where one result stands for several failures, such a one must not hide a graver one.
    pub(crate) fn shows_only_an_id(&self) -> bool {
        matches!(self, Self::Broken(breach) if breach.kind.asset == Asset::Identity)
    }

    pub(crate) fn is_unsupported(&self) -> bool {
        matches!(self, Self::Open(Error::Unsupported(_)) | Self::Waived(_))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Breach {
    pub(crate) kind: BreachKind,
    pub(crate) expected: String,
    pub(crate) observed: String,
    pub(crate) notes: Vec<String>,
    pub(crate) origin: Option<Origin>,
}

/// What went wrong, without the names that one schedule gave to things.
#[derive(Clone, Debug)]
pub(crate) struct BreachKind {
    /// It ends the id of a generated check. Baselines hold these, so one is never reworded.
    pub(crate) id: String,
    pub(crate) asset: Asset,
    pub(crate) symptom: Symptom,
}

pub(in crate::engine) fn kind(id: impl Into<String>, asset: Asset, symptom: Symptom) -> BreachKind {
    BreachKind {
        id: id.into(),
        asset,
        symptom,
    }
}

/// Where a leaked value or authority came from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// The step that brought in the value with this name.
    Value(String),
    /// The beginning of this activity.
    Activity(String),
    /// The latest cron job.
    Job,
    /// A profile that has this backend.
    Backend(Backend),
}
