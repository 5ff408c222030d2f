//! A recipe's text, and the places in it that errors name.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The text of a recipe, and the name of its file.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Source {
    pub(crate) file: String,
    pub(crate) text: String,
    /// The folder that the file is in.
    pub(crate) folder: Option<PathBuf>,
}

impl Source {
    pub(crate) fn built_in(name: &str, text: &str) -> Self {
        Self {
            file: format!("{name}.toml"),
            text: text.to_owned(),
            folder: None,
        }
    }

    /// `FILE:LINE:COLUMN` for the byte at `offset`.
    pub(crate) fn place(&self, offset: usize) -> String {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        format!("{}:{line}:{column}", self.file)
    }

    /// The place where an expression first stands, or else the file alone.
    pub(crate) fn place_of(&self, expression: &str) -> String {
        let braced = self.text.find(&format!("{{{{{expression}}}}}"));
        let offset = braced.or_else(|| self.text.find(expression));
        offset.map_or(self.file.clone(), |offset| self.place(offset))
    }
}
