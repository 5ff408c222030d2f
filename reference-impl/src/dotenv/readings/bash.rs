//! The variables that bash sets when it sources a file. Nothing is run.

use super::{
    Statement,
    libraries::unescape,
    variables::{UNKNOWN, Variables},
};
use crate::dotenv::syntax::{BLANKS, split_line};

/// The commands whose arguments are assignments.
const DECLARATIONS: [&str; 4] = ["export", "declare", "readonly", "typeset"];
/// Outside quotes, each of these ends a word.
const WORD_ENDS: &str = " \t\n;&|<>()";
/// How many `${A:-…}` may lie inside each other. Each takes some stack.
const DEEPEST: usize = 16;

pub(super) struct Reader<'a> {
    variables: Variables<'a>,
    /// The text that is still to be read.
    rest: &'a str,
    /// How many more bytes may be read. A stray quote has the lines after it read more than once,
    /// so this is what keeps the time in proportion to the file's size.
    budget: usize,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(file: &str, variables: Variables<'a>) -> Self {
        Self {
            variables,
            rest: "",
            budget: (64 << 10) + 4 * file.len(),
            depth: 0,
        }
    }

    /// Reads the line that `text` starts with, and any others that its quotes take in.
    pub(super) fn read(&mut self, text: &'a str) -> Statement<'a> {
        if self.budget == 0 && text.len() > self.rest.len() {
            return Statement::default();
        }
        (self.rest, self.depth) = (text, 0);
        let mut values = Vec::new();
        let only_assigns = self.line(&mut values) == Some(true);
        let length = text.len() - self.rest.len();
        self.budget = self.budget.saturating_sub(length);
        Statement {
            values,
            length: if only_assigns { length } else { 0 },
        }
    }

    /// Whether the line does nothing but set variables. `None` if a quote is never closed.
    fn line(&mut self, values: &mut Vec<(&'a str, Vec<u8>)>) -> Option<bool> {
        let mut only_assigns = true;
        loop {
            let command = self.command()?;
            let in_subshell = !self.skip("&&") && !self.skip("||") && self.skip_one_of("&|");
            only_assigns &= !in_subshell && command.only_assigns();
            if !in_subshell && command.keeps_assignments() {
                for (name, value, written) in command.assignments {
                    self.variables.set(name, &value);
                    values.extend([(name, value), (name, without_quotes(written).into())]);
                }
            }
            only_assigns &= !self.skip_one_of("<>()");
            self.skip(";");
            if self.rest.is_empty() || self.skip("\n") {
                return Some(only_assigns);
            }
        }
    }

    /// Reads words up to an operator or the end of the line.
    fn command(&mut self) -> Option<Command<'a>> {
        let mut command = Command::default();
        loop {
            self.rest = self.rest.trim_start_matches(BLANKS);
            if self.rest.starts_with('#') {
                self.rest = &self.rest[split_line(self.rest).0.len()..];
            }
            if self.rest.is_empty() || self.rest.starts_with(|c| WORD_ENDS.contains(c)) {
                return Some(command);
            }
            if self.skip("\\\n") {
                continue;
            }
            let start = self.rest;
            let name = self.name();
            let mut value = Vec::new();
            let appends = !name.is_empty() && self.skip("+=");
            if appends {
                value = self.variables.expand(name).unwrap_or_default();
            }
            let assigns = appends || (!name.is_empty() && self.skip("="));
            let written = self.rest;
            if self.rest.starts_with("~/") && self.skip("~") {
                value.extend(self.variables.expand("HOME").unwrap_or_else(|| b"~".into()));
            }
            self.unquoted(WORD_ENDS, &mut value)?;
            if assigns {
                command.assignments.push((name, value, self.since(written)));
            } else {
                command.words.push(self.since(start));
            }
        }
    }

    /// Reads up to one of `ends` that is not in quotes.
    fn unquoted(&mut self, ends: &str, value: &mut Vec<u8>) -> Option<()> {
        while !self.rest.is_empty() && !self.rest.starts_with(|c| ends.contains(c)) {
            match self.next()? {
                '\\' if self.skip("\n") => {}
                '\\' => push(value, self.next().unwrap_or('\\')),
                '\'' => value.extend(self.until('\'')?.bytes()),
                '"' => self.double_quoted(value)?,
                '$' if self.skip("\"") => self.double_quoted(value)?,
                '$' if self.skip("'") => self.c_quoted(value)?,
                character => self.expand(character, value)?,
            }
        }
        Some(())
    }

    fn double_quoted(&mut self, value: &mut Vec<u8>) -> Option<()> {
        loop {
            match self.next()? {
                '"' => return Some(()),
                '\\' if self.skip("\n") => {}
                '\\' if self.rest.starts_with(['$', '`', '"', '\\']) => push(value, self.next()?),
                character => self.expand(character, value)?,
            }
        }
    }

    /// The inside of `$'…'`, as `printf %q` writes it.
    fn c_quoted(&mut self, value: &mut Vec<u8>) -> Option<()> {
        loop {
            match self.next()? {
                '\'' => return Some(()),
                '\\' => self.c_escape(value)?,
                character => push(value, character),
            }
        }
    }

    fn c_escape(&mut self, value: &mut Vec<u8>) -> Option<()> {
        if let Some(byte) = self.number(8, 3) {
            value.push(byte as u8);
            return Some(());
        }
        let letter = self.next()?;
        let number = match letter {
            'x' => self.number(16, 2),
            'u' => self.number(16, 4),
            'U' => self.number(16, 8),
            _ => None,
        };
        match (letter, number) {
            ('x', Some(byte)) => value.push(byte as u8),
            (_, Some(code)) => push(value, char::from_u32(code).unwrap_or(UNKNOWN.into())),
            ('e' | 'E', _) => value.push(0x1b),
            ('c', _) => value.push(self.next()? as u8 & 0x1f),
            _ if "abfnrtv\\'\"?".contains(letter) => push(value, unescape(letter)),
            _ => value.extend(format!("\\{letter}").bytes()),
        }
        Some(())
    }

    /// Appends `character`, which was just read, or what the expansion that it starts gives.
    fn expand(&mut self, character: char, value: &mut Vec<u8>) -> Option<()> {
        match character {
            '`' => value.push(self.until('`').map(|_| UNKNOWN)?),
            '$' if self.skip("(") => value.push(self.skip_command().map(|()| UNKNOWN)?),
            '$' if self.skip("{") => value.extend(self.braced()?),
            '$' if self.skip_one_of("$0-") => value.push(UNKNOWN),
            '$' if self.skip_one_of("#?") => value.push(b'0'),
            // A file is sourced with no arguments and no background job.
            '$' if self.skip_one_of("123456789@*!") => {}
            '$' => match self.name() {
                "" => value.push(b'$'),
                "_" | "HOSTNAME" | "PPID" | "RANDOM" | "UID" => value.push(UNKNOWN),
                name => value.extend(self.variables.expand(name).unwrap_or_default()),
            },
            _ => push(value, character),
        }
        Some(())
    }

    /// What `${…}` gives, whose brace was just read.
    fn braced(&mut self) -> Option<Vec<u8>> {
        let name = self.name();
        let colon = self.skip(":");
        let variable = self.variables.expand(name);
        let variable = variable.filter(|value| !(colon && value.is_empty()));
        let operator = self.next()?;
        let mut word = Vec::new();
        if operator != '}' {
            self.depth = Some(self.depth + 1).filter(|&depth| depth <= DEEPEST)?;
            self.unquoted("}", &mut word)?;
            self.next()?;
            self.depth -= 1;
        }
        Some(match operator {
            '}' | '?' => variable.unwrap_or_default(),
            '-' | '=' => variable.unwrap_or(word),
            '+' => variable.map(|_| word).unwrap_or_default(),
            _ => vec![UNKNOWN],
        })
    }

    /// Skips the rest of `$(…)`.
    fn skip_command(&mut self) -> Option<()> {
        let mut open = 1;
        while open > 0 {
            match self.next()? {
                '(' => open += 1,
                ')' => open -= 1,
                _ => {}
            }
        }
        Some(())
    }

    /// Reads a variable's name, which is empty if none comes next.
    fn name(&mut self) -> &'a str {
        let start = self.rest;
        if !start.starts_with(|c: char| c.is_ascii_digit()) {
            self.rest = start.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        }
        self.since(start)
    }

    fn number(&mut self, radix: u32, most_digits: usize) -> Option<u32> {
        let digits = self.rest.chars().take(most_digits);
        let digits = digits.take_while(|digit| digit.is_digit(radix)).count();
        let number;
        (number, self.rest) = self.rest.split_at(digits);
        u32::from_str_radix(number, radix).ok()
    }

    /// Reads past `end`, and returns what came before it.
    fn until(&mut self, end: char) -> Option<&'a str> {
        let split = self.rest.split_once(end);
        self.rest = split.map_or("", |(_, rest)| rest);
        split.map(|(before, _)| before)
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn skip(&mut self, text: &str) -> bool {
        let rest = self.rest.strip_prefix(text);
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn skip_one_of(&mut self, characters: &str) -> bool {
        self.rest.starts_with(|c| characters.contains(c)) && self.next().is_some()
    }

    /// What was read since `earlier` was the rest.
    fn since(&self, earlier: &'a str) -> &'a str {
        &earlier[..earlier.len() - self.rest.len()]
    }
}

/// The words between two operators.
#[derive(Default)]
struct Command<'a> {
    /// Each name, its value, and the value as it is written.
    assignments: Vec<(&'a str, Vec<u8>, &'a str)>,
    /// The other words, as they are written.
    words: Vec<&'a str>,
}

impl Command<'_> {
    /// `A=x y` sets `A` only for the command `y`.
    fn keeps_assignments(&self) -> bool {
        let name = self.words.first();
        name.is_none_or(|name| DECLARATIONS.contains(name))
    }

    /// Whether nothing in it but its assignments could be a secret.
    fn only_assigns(&self) -> bool {
        let is_option = |word: &&str| word.starts_with(['-', '+']) || *word == "allexport";
        let is_name = |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match self.words.as_slice() {
            [] => true,
            ["set", options @ ..] => self.assignments.is_empty() && options.iter().all(is_option),
            [_, rest @ ..] => {
                self.keeps_assignments() && rest.iter().all(|w| is_option(w) || is_name(w))
            }
        }
    }
}

fn without_quotes(word: &str) -> &str {
    let inside = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(word)
}

fn push(value: &mut Vec<u8>, character: char) {
    value.extend(character.encode_utf8(&mut [0; 4]).bytes());
}
