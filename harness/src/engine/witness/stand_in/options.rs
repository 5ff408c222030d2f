//! Splits a command line into options and operands, as getopt and Go's pflag do.

/// Which options of one command take a value.
#[derive(Clone, Copy)]
pub(super) enum Takes {
    /// These, in a list with spaces between.
    Only(&'static str),
    /// All but these.
    AllBut(&'static str),
}

/// A command's options, in order, each by its name without dashes.
#[derive(Default)]
pub(super) struct Options(Vec<(String, String)>);

impl Options {
    /// Reads the options at the start of `args`, and returns what follows them.
    pub(super) fn read<'a>(&mut self, mut args: &'a [String], takes: Takes) -> &'a [String] {
        while let [word, rest @ ..] = args
            && word.len() > 1
            && let Some(names) = word.strip_prefix('-')
        {
            args = rest;
            let (name, attached) = match names.strip_prefix('-') {
                Some("") => break,
                Some(long) => long
                    .split_once('=')
                    .map_or((long, None), |(n, v)| (n, Some(v))),
                None => self.read_cluster(names, takes),
            };
            let value = match (attached, args) {
                (Some(value), _) => value,
                (None, [value, rest @ ..]) if takes.value(name) => {
                    args = rest;
                    value
                }
                (None, _) => "true",
            };
            self.0.push((name.to_owned(), value.to_owned()));
        }
        args
    }

    /// Reads options wherever they stand in `args`, and returns the operands.
    pub(super) fn read_all(&mut self, mut args: &[String], takes: Takes) -> Vec<String> {
        let mut operands = Vec::new();
        while let [operand, rest @ ..] = self.read(args, takes) {
            operands.push(operand.clone());
            args = rest;
        }
        operands
    }

    /// Takes the switches in a word such as `itw/data`, and returns its last option and its value.
    fn read_cluster<'a>(
        &mut self,
        mut letters: &'a str,
        takes: Takes,
    ) -> (&'a str, Option<&'a str>) {
        loop {
            let (name, rest) = letters.split_at(letters.ceil_char_boundary(1));
            if rest.is_empty() {
                return (name, None);
            }
            if takes.value(name) || rest.starts_with('=') {
                return (name, Some(rest.strip_prefix('=').unwrap_or(rest)));
            }
            self.0.push((name.to_owned(), "true".to_owned()));
            letters = rest;
        }
    }

    /// Every value of the option that has these names, in order.
    pub(super) fn all<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(|(name, _)| is_listed(name, names));
        named.map(|(_, value)| value.as_str())
    }

    pub(super) fn last<'a>(&'a self, names: &'a str) -> Option<&'a str> {
        self.all(names).last()
    }

    pub(super) fn is_on(&self, names: &str) -> bool {
        self.last(names)
            .is_some_and(|value| !matches!(value, "false" | "0"))
    }
}

impl Takes {
    fn value(self, name: &str) -> bool {
        match self {
            Self::Only(names) => is_listed(name, names),
            Self::AllBut(names) => !is_listed(name, names),
        }
    }
}

/// Whether `word` is in `list`, which has white space between its words.
pub(super) fn is_listed(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
