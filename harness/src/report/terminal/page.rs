//! Lines of terminal text, in which outside text can neither act nor pose as ours.

use anstyle::{AnsiColor, Style};

use crate::report::{
    escape::{one_line, printable},
    result::Verdict,
};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();

/// Only a pass is green.
pub(super) fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => AnsiColor::Green.on_default(),
        Verdict::Unsupported => AnsiColor::Yellow.on_default(),
        Verdict::Inconclusive | Verdict::Error => AnsiColor::Magenta.on_default().bold(),
        Verdict::Fail => AnsiColor::Red.on_default().bold(),
    }
}

/// `text`, made harmless, on one line and in `style`.
pub(super) fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", one_line(text))
}

#[derive(Default)]
pub(super) struct Page(String);

impl Page {
    /// Adds a line whose outside text is already escaped.
    pub(super) fn line(&mut self, line: impl AsRef<str>) {
        self.0.push_str(line.as_ref());
        self.0.push('\n');
    }

    /// The text without colour. Every escape in it is ours, and ends with `m`.
    pub(super) fn plain(&self) -> String {
        let mut pieces = self.0.split('\x1b');
        let first = pieces.next();
        let rest = pieces.filter_map(|piece| Some(piece.split_once('m')?.1));
        first.into_iter().chain(rest).collect()
    }

    pub(super) fn gap(&mut self) {
        self.line("");
    }

    /// Adds `text` after `label`. Further lines of it are marked, so none can pass for a verdict.
    pub(super) fn field(&mut self, label: &str, text: &str) {
        let text = printable(text.trim_end_matches('\n'));
        let mut lines = text.split('\n');
        self.line(format!("{label} {}", lines.next().unwrap_or_default()));
        let indent = label.chars().count();
        for line in lines {
            self.line(format!("{:indent$} | {line}", ""));
        }
    }

    /// Adds a heading and at `most` so many of its items, unless there are none.
    pub(super) fn section(&mut self, heading: &str, items: Vec<String>, most: usize) {
        if items.is_empty() {
            return;
        }
        self.gap();
        self.line(paint(BOLD, heading));
        items
            .iter()
            .take(most)
            .for_each(|item| self.field("  -", item));
        if items.len() > most {
            self.line(format!("  - and {} more", items.len() - most));
        }
    }

    pub(super) fn add(&mut self, page: Self) {
        self.0.push_str(&page.0);
    }

    pub(super) fn height(&self) -> usize {
        self.0.lines().count()
    }
}

impl From<Page> for String {
    fn from(page: Page) -> Self {
        page.0
    }
}
