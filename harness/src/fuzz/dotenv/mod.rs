//! Generates `.env` files, as people write them and as their editors save them.

mod lines;

use std::ops::Range;

use super::{
    choices::Choices,
    generated::Generated,
    shrink::{Shrink, character_stretches, spliced, stretches},
};
use crate::{
    component::dotenv::{Charset, File},
    protocol::message::Parts,
};

#[derive(Clone, PartialEq)]
enum Theme {
    Core,
    Windows,
    Utf16,
    Legacy,
    Ambient,
    Command,
    Dialect,
    Malformed,
}

pub(crate) enum Edit {
    NoMark,
    NoCrlf,
    NotMixed,
    Utf8,
    DropLines(Range<usize>),
    DropBytes(Range<usize>),
    /// Put `x`s in place of bytes, which keeps what follows at its offset.
    Blank(Range<usize>),
}

impl Generated for File {
    const DEFAULT_CASES: u64 = 3000;

    fn generate(choices: &mut Choices, _: &Parts) -> Self {
        let theme = choices.weighted(&[
            (34, Theme::Core),
            (18, Theme::Windows),
            (10, Theme::Utf16),
            (10, Theme::Legacy),
            (10, Theme::Ambient),
            (10, Theme::Command),
            (8, Theme::Dialect),
            (8, Theme::Malformed),
        ]);
        let odd_line = match theme {
            Theme::Legacy => Some(lines::legacy(choices)),
            Theme::Ambient => Some(lines::ambient(choices)),
            Theme::Command => Some(lines::command(choices)),
            Theme::Dialect => Some(lines::dialect(choices)),
            Theme::Malformed => Some(lines::malformed(choices)),
            Theme::Core | Theme::Windows | Theme::Utf16 => None,
        };
        // Many readers give up at the first thing that they dislike, so an odd line often comes alone.
        let mut lines = match odd_line.is_some() && choices.chance(40) {
            true => Vec::new(),
            false => lines::core(choices, odd_line.is_some()),
        };
        if let Some(line) = odd_line {
            let anywhere = choices.below(lines.len() + 1);
            let place = *choices.pick(&[anywhere, 0, lines.len()]);
            lines.insert(
                if lines::is_open(&line) {
                    lines.len()
                } else {
                    place
                },
                line,
            );
        }
        let mut file = Self::plain(lines.join(&b'\n'));
        let ends_in_blank = matches!(file.text.last(), Some(b' ' | b'\t'));
        if ends_in_blank || (!lines.is_empty() && !choices.chance(25)) {
            file.text.push(b'\n');
        }
        match theme {
            Theme::Core => {}
            Theme::Windows => {
                (file.bom, file.crlf) =
                    *choices.pick(&[(true, false), (false, true), (true, true)]);
                file.mixed = choices.chance(25);
            }
            Theme::Utf16 => {
                file.charset = *choices.pick(&[Charset::Utf16Le, Charset::Utf16Be]);
                file.crlf = choices.chance(50);
            }
            _ => (file.bom, file.crlf) = (choices.chance(15), choices.chance(15)),
        }
        file
    }

    fn is_small(&self) -> bool {
        self.text.len() <= 256
    }
}

impl Shrink for File {
    type Edit = Edit;

    fn edits(&self) -> Vec<Edit> {
        /// Shorter text is as easy to read as it is.
        const WORTH_BLANKING: usize = 48;
        let mut edits = vec![Edit::NoMark, Edit::NoCrlf, Edit::NotMixed, Edit::Utf8];
        edits.extend(stretches(lines_of(&self.text).len()).map(Edit::DropLines));
        let parts = character_stretches(&self.text);
        edits.extend(parts.iter().cloned().map(Edit::DropBytes));
        if self.text.len() > WORTH_BLANKING {
            edits.extend(parts.into_iter().map(Edit::Blank));
        }
        edits
    }

    fn edited(&self, edit: &Edit) -> Option<Self> {
        let mut file = self.clone();
        match edit {
            Edit::NoMark => file.bom = false,
            Edit::NoCrlf => file.crlf = false,
            Edit::NotMixed => file.mixed = false,
            Edit::Utf8 => file.charset = Charset::Utf8,
            Edit::DropLines(lines) => {
                file.text = spliced(&lines_of(&self.text), lines, &[]).concat()
            }
            Edit::DropBytes(part) => file.text = spliced(&self.text, part, &[]),
            Edit::Blank(part) => file.text = spliced(&self.text, part, &b"x".repeat(part.len())),
        }
        // A reader may run its file in a shell, so no edit may make up a line of shell.
        let harmless = file.text == self.text || lines::are_harmless(&file.text);
        (harmless && file != *self && file.why_invalid().is_none()).then_some(file)
    }
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

#[test]
fn a_generated_file_holds_no_shell_of_its_own_making() {
    for index in 0..300 {
        let mut rng = super::choices::random(0, index);
        let file = File::generate(&mut Choices::Random(&mut rng), &Parts::default());
        assert!(lines::are_harmless(&file.text), "{file:?}");
    }
}
