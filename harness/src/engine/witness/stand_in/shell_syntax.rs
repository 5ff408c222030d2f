//! Cuts a shell script into simple commands, with quotes removed and variables filled in.

use std::{iter::Peekable, mem::take, str::Chars};

/// A program and its arguments. A subshell's bracket is a command of its own.
#[derive(Default)]
pub(super) struct Command {
    pub(super) words: Vec<String>,
    /// Its output goes to a file or a pipe.
    pub(super) redirected: bool,
    /// It follows `||`.
    pub(super) is_fallback: bool,
}

pub(super) struct Script<'a> {
    chars: Peekable<Chars<'a>>,
    next_is_fallback: bool,
    /// The text ended inside a quote or after a backslash.
    cut_short: bool,
}

/// Gives the value of `$NAME`, or of `$(command)` when it is given `(command)`.
type Expand<'a> = &'a mut dyn FnMut(&str) -> String;

impl<'a> Script<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            chars: text.chars().peekable(),
            next_is_fallback: false,
            cut_short: false,
        }
    }

    /// Whether a shell that has read `text` would run it without waiting for more.
    pub(super) fn is_whole(text: &str) -> bool {
        let mut script = Script::new(text);
        while script.next(&mut |_| String::new()).is_some() {}
        text.ends_with('\n') && !text.ends_with("\\\n") && !script.cut_short
    }

    pub(super) fn next(&mut self, expand: Expand) -> Option<Command> {
        self.chars.peek()?;
        let mut command = Command {
            is_fallback: take(&mut self.next_is_fallback),
            ..Command::default()
        };
        while let Some(&c) = self.chars.peek() {
            match c {
                '(' | ')' => {
                    if command.words.is_empty() {
                        command.words.extend(self.chars.next().map(String::from));
                    }
                    break;
                }
                ';' | '\n' | '&' | '|' => {
                    self.chars.next();
                    let doubled = c != '\n' && self.chars.next_if_eq(&c).is_some();
                    self.next_is_fallback = c == '|' && doubled;
                    command.redirected |= c == '|' && !doubled;
                    break;
                }
                '#' => while self.chars.next_if(|&c| c != '\n').is_some() {},
                '<' | '>' => command.redirected |= self.redirection(expand) == '>',
                _ if c.is_whitespace() => drop(self.chars.next()),
                _ => {
                    let word = self.word(expand);
                    let redirects = matches!(self.chars.peek(), Some('<' | '>'));
                    match word.as_str() {
                        "1" if redirects => {}
                        "0" | "2" if redirects => drop(self.redirection(expand)),
                        _ => command.words.push(word),
                    }
                }
            }
        }
        Some(command)
    }

    /// Skips an operator such as `>>` and the word after it. Returns the operator's first character.
    fn redirection(&mut self, expand: Expand) -> char {
        let first = self.chars.next().unwrap_or_default();
        while self.chars.next_if(|c| "<>& ".contains(*c)).is_some() {}
        self.word(expand);
        first
    }

    fn word(&mut self, expand: Expand) -> String {
        let (mut word, mut quote) = (String::new(), None);
        let is_plain = |c: &char| !c.is_whitespace() && !";&|()<>".contains(*c);
        while let Some(c) = self.chars.next_if(|c| quote.is_some() || is_plain(c)) {
            match (c, quote) {
                (_, Some(open)) if c == open => quote = None,
                (_, Some('\'')) => word.push(c),
                ('\'' | '"', None) => quote = Some(c),
                ('$', _) => word += &self.expansion(expand),
                ('\\', _) => match self.chars.next() {
                    Some('\n') | None => {}
                    Some(next) if quote.is_none() || "$`\"\\".contains(next) => word.push(next),
                    Some(next) => word.extend([c, next]),
                },
                _ => word.push(c),
            }
        }
        self.cut_short |= quote.is_some();
        word
    }

    /// The value of what follows a `$`.
    fn expansion(&mut self, expand: Expand) -> String {
        let mut name = String::new();
        if let Some(open) = self.chars.next_if(|c| "({".contains(*c)) {
            let (close, mut depth) = (if open == '(' { ')' } else { '}' }, 1);
            name.extend(self.chars.by_ref().take_while(|&c| {
                depth += i32::from(c == open) - i32::from(c == close);
                depth > 0
            }));
            return expand(&if open == '(' {
                format!("({name})")
            } else {
                name
            });
        }
        name.extend(
            self.chars
                .next_if(|c| c.is_ascii_digit() || "?@*$!".contains(*c)),
        );
        if name.is_empty() {
            let is_name = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
            name.extend(std::iter::from_fn(|| self.chars.next_if(is_name)));
        }
        if name.is_empty() {
            "$".to_owned()
        } else {
            expand(&name)
        }
    }
}
