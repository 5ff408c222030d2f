//! Generates streams for a redactor.
//!
//! Random tokens find little. Redactors go wrong where secrets resemble
//! themselves, each other and the text, and where a secret meets the edge of a
//! write or a buffer. So a stream is drawn from one small [`alphabet`]; its
//! [`secrets`] are made from each other; its [`text`] is made from them; and
//! the [`cuts`] aim at where they lie.

mod alphabet;
mod cuts;
mod secrets;
mod shrink;
mod text;

use self::alphabet::Alphabet;
use super::{choices::Choices, generated::Generated, shrink::Shrink};
use crate::{
    adapter::redactor::Capabilities,
    component::redactor::{Encoding, Stream, sentinel},
    protocol::message::Parts,
};

impl Generated for Stream {
    const DEFAULT_CASES: u64 = 5000;

    fn generate(choices: &mut Choices, parts: &Parts) -> Self {
        let declared = parts.redactor.clone().unwrap_or_default();
        let encodings = Encoding::declared(&declared);
        // Some streams are about one encoding, with an alphabet that it has to escape.
        let focus =
            (!encodings.is_empty() && choices.chance(40)).then(|| *choices.pick(&encodings));
        stream(choices, &declared, focus)
    }

    /// Every second case is about the next encoding, so that a short search tests them all.
    fn generate_early(choices: &mut Choices, parts: &Parts, index: u64) -> Option<Self> {
        let declared = parts.redactor.clone().unwrap_or_default();
        let encodings = Encoding::declared(&declared);
        let mut in_turn = encodings.iter().copied().cycle();
        let focus = in_turn.nth(index as usize / 2).filter(|_| index % 2 == 1);
        let stream = Some(stream(choices, &declared, focus)).filter(Self::is_small)?;
        let is_tested = |focus| stream.demanded_of(&encodings).contains(&focus);
        focus.is_none_or(is_tested).then_some(stream)
    }

    fn is_small(&self) -> bool {
        let bytes: usize = self.secrets().chain(self.writes()).map(<[u8]>::len).sum();
        self.secrets().count() <= 4 && bytes <= 256
    }
}

/// A stream for a redactor that declares this, perhaps about one encoding.
fn stream(choices: &mut Choices, declared: &Capabilities, focus: Option<Encoding>) -> Stream {
    let alphabet = Alphabet::new(choices, declared, focus);
    let mut secrets = secrets::generate(choices, &alphabet, declared, focus);
    let (mask, encodings) = (declared.sentinel.as_bytes(), Encoding::declared(declared));
    secrets.retain(|secret| !sentinel::secret_is_confusable(secret, mask, &encodings));
    let mut text = text::generate(choices, &alphabet, &secrets, focus);
    text.keep_clear_of(mask, declared.text_only);
    Stream::new(cuts::events(choices, secrets, &text, declared))
}

impl Shrink for Stream {
    type Edit = shrink::Edit;

    fn edits(&self) -> Vec<Self::Edit> {
        shrink::edits(self)
    }

    fn edited(&self, edit: &Self::Edit) -> Option<Self> {
        shrink::apply(self, edit).filter(|edited| edited != self)
    }
}
