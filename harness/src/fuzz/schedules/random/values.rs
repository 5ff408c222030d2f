//! Makes up the values of a case: fresh ones, and ones that are shared, alike or awkward.

use super::Generator;
use crate::{
    adapter::runtime::Feature,
    role,
    scenario::schedule::{Likeness, Shape, Template, Value},
};

/// What a value is for. It is shared with, or made like, only values of the same use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// A secret in a profile's `.env`.
    File,
    Launch,
    Grant,
    /// An upstream key that an activity brings.
    Key,
    /// A secret that an activity obtains while it runs.
    Late,
    Conversation,
    User,
}

impl Use {
    fn word(self) -> &'static str {
        match self {
            Self::File => "secret",
            Self::Launch => "launch",
            Self::Grant => "grant",
            Self::Key => "key",
            Self::Late => "late",
            Self::Conversation => "room",
            Self::User => "user",
        }
    }
}

impl Generator<'_, '_> {
    pub(super) fn serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn fresh(&mut self, word: &str, shape: Shape) -> Template {
        self.named(word, Value::Fresh(shape))
    }

    fn named(&mut self, word: &str, value: Value) -> Template {
        let name = format!("{word}-{}", self.serial());
        let template = Template::to(&name);
        if value != Value::Fresh(Shape::Opaque) {
            self.draft.schedule.setup.values.insert(name, value);
        }
        template
    }

    pub(super) fn shape_of(&self, value: &Template) -> Shape {
        (self.draft.schedule.setup).shape_of(value.name().unwrap_or_default())
    }

    /// A secret for `variable`, or an id.
    pub(super) fn value(&mut self, used_as: Use, variable: &str) -> Template {
        let quotes = self.draft.has(Feature::EnvQuoting);
        let fits = |shape: &Shape| match used_as {
            _ if *shape == Shape::Dir => false,
            _ if variable == role::UPSTREAM_KEY => shape.fits_header(),
            Use::File => quotes || !shape.needs_env_quoting(),
            // Runtimes make the names of files from ids.
            Use::Conversation | Use::User => ![
                Shape::Long,
                Shape::Passphrase,
                Shape::Lines,
                Shape::Base64,
                Shape::Vendor,
            ]
            .contains(shape),
            Use::Launch | Use::Grant | Use::Key | Use::Late => true,
        };
        let is_id = matches!(used_as, Use::Conversation | Use::User);
        let earlier = self
            .made
            .iter()
            .filter(|(of, _)| *of == used_as)
            .map(|(_, value)| value);
        let earlier: Vec<_> = earlier
            .filter(|value| fits(&self.shape_of(value)))
            .cloned()
            .collect();
        let awkward = |percent| if self.mix.awkward { percent } else { 0 };
        let (shared, alike, shaped) = (
            awkward(12),
            awkward(if is_id { 60 } else { 25 }),
            awkward(75),
        );
        if let Some(shared) = self.choices.maybe(shared, earlier.clone()) {
            return shared;
        }
        let other = self.choices.maybe(alike, earlier);
        if let Some(value) = other.and_then(|other| self.like(used_as, &other)) {
            return value;
        }
        let usual = if is_id { Shape::Address } else { Shape::Vendor };
        let shape = match self.choices.chance(25) {
            true => Some(usual),
            false => self
                .choices
                .maybe(shaped, Shape::ALL.iter().copied().filter(fits)),
        };
        let value = self.fresh(used_as.word(), shape.unwrap_or_default());
        self.made.push((used_as, value.clone()));
        value
    }

    /// A value that is like `other` in a way that none is yet.
    pub(super) fn like(&mut self, used_as: Use, other: &Template) -> Option<Template> {
        let (like, shape) = (other.name()?.to_owned(), self.shape_of(other));
        // A runtime may rightly put its own id in lower case in the name of a file.
        let has_capitals = matches!(shape, Shape::Address | Shape::Base64);
        let suits = |by: &&Likeness| by.suits(shape) && (has_capitals || **by != Likeness::Case);
        let all = Likeness::ALL.iter().filter(suits).map(|&by| Value::Alike {
            like: like.clone(),
            by,
        });
        let values = &self.draft.schedule.setup.values;
        let unused = all.filter(|new| !values.values().any(|known| known == new));
        let value = self.choices.one_of(unused)?;
        Some(self.named(used_as.word(), value))
    }
}
