//! Gives a file to each reader, and judges it by each rule that it puts to the test.
//!
//! | Rule | A file puts it to the test when | It is compared with |
//! |---|---|---|
//! | `core` | its text is in the core forms. | The values that those forms have. |
//! | `windows-files` | it is also saved with `bom`, `crlf` or `mixed`, and no quoted value has a CRLF. | The reader's own answer without them. |
//! | `no-silent-loss` | it is also UTF-16, or has bytes that are not UTF-8. | The reader's own answer in UTF-8. A file that the reader rewrites must keep its keys. |
//! | `no-ambient` | it names `AMBIENT`, a variable that the subject is started with. | That variable's value. |
//! | `no-execution` | it holds `@COMMAND@`, which becomes a command that makes a file. | Whether that file was made. |
//! | `readers-agree` | the subject has two readers or more. | The first reader's answer. |
//! | `errors-hide-values` | a reader rejects it, it is not plain UTF-8 in the core forms, and a value mixes letters and digits. | The error, which may not quote eight such characters in a row. |

use std::collections::{BTreeMap, HashSet};

use memchr::memmem;

use super::{
    AMBIENT, COMMAND, Charset, Expected, File, Readers,
    readers::{Reader, Reading},
};
use crate::{
    adapter::{DotenvReader, Result, dotenv::Parsed},
    component::{
        Judged, SHORTEST_QUOTE,
        input::{failure, moment},
        literal::{show, show_from},
    },
    report::{Judgement, Moment},
    rules,
};

type Values = BTreeMap<String, String>;

/// There is a result for each rule that `file` puts to the test, on each reader.
pub(crate) fn judge(
    file: &File,
    subject: &dyn DotenvReader,
    readers: &mut Readers,
) -> Result<Vec<Judged>> {
    let core = file.core();
    let copy = file.utf8_copy();
    let utf8 = copy.as_ref().unwrap_or(file);
    let mut results = Vec::new();
    let mut readings = Vec::new();
    for reader in readers.all.clone() {
        let name = reader.name.as_deref();
        let mut find = |rule, judgement| results.push(Judged::new(rule, name, judgement));
        let reading = readers.read(subject, name, file)?;
        let judge = Judge { reader: &reader };
        if let Some(core) = &core {
            // Each copy differs from the last in one way, so a failure names its own cause.
            let plain = File::plain(utf8.text.clone());
            let mut read = |other: &File, original: &File| {
                let differs = other != original;
                differs
                    .then(|| readers.read(subject, name, other))
                    .transpose()
            };
            let (of_utf8, of_plain) = (read(utf8, file)?, read(&plain, utf8)?);
            let of_utf8 = of_utf8.as_ref().unwrap_or(&reading);
            let of_plain = of_plain.as_ref().unwrap_or(of_utf8);
            find(
                rules::DOTENV_CORE,
                judge.gives(&plain, of_plain, Some(&core.expected_of(of_plain.values()))),
            );
            if file.tests_windows(core) {
                find(rules::WINDOWS_FILES, judge.windows(utf8, of_utf8, of_plain));
            }
            if copy.is_some() && !core.values.is_empty() {
                find(
                    rules::NO_SILENT_LOSS,
                    judge.no_loss(file, &reading, of_utf8),
                );
            }
        }
        if let Some(value) = readers.ambient_value(file) {
            find(rules::NO_AMBIENT, judge.no_ambient(file, &reading, value));
        }
        if file.holds(COMMAND) {
            find(rules::NO_EXECUTION, judge.no_execution(file, &reading));
        }
        if file.tests_errors(core.is_some()) {
            find(
                rules::ERRORS_HIDE_VALUES,
                judge.hides_values(file, &reading),
            );
        }
        if let Some(expected) = &file.expected {
            let values = match expected {
                Expected::Values(values) => Some(values),
                Expected::Rejected(_) => None,
            };
            find(
                rules::DOTENV_STATED_RESULT,
                judge.gives(file, &reading, values),
            );
        }
        readings.push((reader, reading));
    }
    if let [first, others @ ..] = readings.as_slice()
        && !others.is_empty()
    {
        let judgement = agreement(file, first, others, readers.ambient_value(file));
        results.push(Judged::new(rules::READERS_AGREE, None, judgement));
    }
    Ok(results)
}

struct Judge<'a> {
    reader: &'a Reader,
}

impl Judge<'_> {
    /// `None` expects a rejection.
    fn gives(&self, file: &File, reading: &Reading, expected: Option<&Values>) -> Judgement {
        match difference(expected, reading) {
            Some((expected, observed)) => self.fail(file, expected, observed, None),
            None => self.pass(),
        }
    }

    fn windows(&self, file: &File, reading: &Reading, copy: &Reading) -> Judgement {
        let Some(expected) = copy.values().filter(|values| !values.is_empty()) else {
            return nothing_to_compare();
        };
        let note = "the expected answer is this reader's own, for the same text saved plainly";
        match difference(Some(expected), reading) {
            Some((expected, observed)) => self.fail(file, expected, observed, Some(note)),
            None => self.pass(),
        }
    }

    fn no_loss(&self, file: &File, reading: &Reading, copy: &Reading) -> Judgement {
        let Some(expected) = copy.values().filter(|values| !values.is_empty()) else {
            return nothing_to_compare();
        };
        let note = "it reads the same file in UTF-8; it may reject this one, but not misread it";
        let keys = || expected.iter().filter(|(key, _)| key.is_ascii());
        if let Some(values) = reading.values() {
            let known = known_values(file);
            for (key, value) in keys() {
                let found = values.get(key);
                if found.is_none() || (found != Some(value) && known(key, value)) {
                    let (expected, observed) = contrast(key, Some(value), found);
                    return self.fail(file, expected, observed, Some(note));
                }
            }
        }
        let Some(rewritten) = &reading.rewritten else {
            return self.pass();
        };
        match keys().find(|(key, _)| !still_assigns(rewritten, key)) {
            Some((key, _)) => {
                let expected = format!("the file still sets {}", show(key.as_bytes()));
                let observed = format!("the reader rewrote it as {}", show(rewritten));
                self.fail(file, expected, observed, None)
            }
            None => self.pass(),
        }
    }

    fn no_ambient(&self, file: &File, reading: &Reading, ambient: &str) -> Judgement {
        let mut values = reading.values().into_iter().flatten();
        match values.find(|(_, value)| value.contains(ambient)) {
            Some((key, _)) => {
                let expected = "no value from the process environment".to_owned();
                let key = show(key.as_bytes());
                let observed = format!("{key} holds what {AMBIENT} is in the process environment");
                self.fail(file, expected, observed, None)
            }
            None => self.pass(),
        }
    }

    fn no_execution(&self, file: &File, reading: &Reading) -> Judgement {
        if !reading.executed {
            return self.pass();
        }
        let observed = format!("the command in place of {COMMAND} ran, and made its file");
        self.fail(file, "nothing is run".to_owned(), observed, None)
    }

    fn hides_values(&self, file: &File, reading: &Reading) -> Judgement {
        let Parsed::Rejected(why) = &reading.parsed else {
            return Judgement::Unsupported("the reader rejects none of these files".to_owned());
        };
        // UTF-16 that is quoted as bytes has a NUL after each letter.
        let nuls = ["\0", r"\x00", r"\u0000", r"\0"];
        let text = nuls
            .iter()
            .fold(why.clone(), |text, nul| text.replace(nul, ""));
        let quoted: HashSet<_> = text.as_bytes().windows(SHORTEST_QUOTE).collect();
        match file.telling_pieces().find(|piece| quoted.contains(piece)) {
            Some(piece) => {
                let observed = format!("it quotes {}: {}", show(piece), show(why.as_bytes()));
                self.fail(
                    file,
                    "an error with no value in it".to_owned(),
                    observed,
                    None,
                )
            }
            None => self.pass(),
        }
    }

    fn pass(&self) -> Judgement {
        match self.reader.control_held {
            true => Judgement::Pass,
            false => Judgement::Inconclusive("the reader cannot read `CONTROL=plain`".to_owned()),
        }
    }

    fn fail(&self, file: &File, expected: String, seen: String, note: Option<&str>) -> Judgement {
        let timeline = vec![reads(self.reader, file)];
        failure(timeline, expected, seen, note.map(str::to_owned))
    }
}

fn nothing_to_compare() -> Judgement {
    Judgement::Inconclusive("the reader finds nothing in the same text saved plainly".to_owned())
}

/// Tells whether a value of the UTF-8 copy is the file's own, with no legacy letter replaced.
fn known_values(file: &File) -> impl Fn(&str, &str) -> bool {
    let marked = |&byte: &u8| if byte.is_ascii() { byte } else { b'E' };
    let other_copy = || File::plain(file.text.iter().map(marked).collect::<Vec<_>>()).core();
    let other = file.is_legacy().then(other_copy);
    move |key, value| match &other {
        Some(core) => core
            .as_ref()
            .and_then(|c| c.values.get(key))
            .is_some_and(|v| v == value),
        None => true,
    }
}

/// Whether a rewritten file, in whatever encoding, still has a line that could set `key`.
fn still_assigns(file: &[u8], key: &str) -> bool {
    let marks: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
    let unmarked = marks.iter().find_map(|mark| file.strip_prefix(*mark));
    let mut text = unmarked.unwrap_or(file).to_vec();
    text.retain(|&byte| byte != 0);
    let starts_word = |at: usize| text[..at].last().is_none_or(u8::is_ascii_whitespace);
    memmem::find_iter(&text, &format!("{key}=")).any(starts_word)
}

fn agreement(
    file: &File,
    first: &(Reader, Reading),
    others: &[(Reader, Reading)],
    ambient: Option<&str>,
) -> Judgement {
    let name = |reader: &Reader| reader.name.clone().unwrap_or_default();
    for (reader, reading) in others {
        if let Some((expected, observed)) = difference(first.1.values(), reading) {
            let drawn = [&first.1, reading].iter().any(|reading| {
                let mut values = reading.values().into_iter().flatten();
                values.any(|(_, value)| ambient.is_some_and(|ambient| value.contains(ambient)))
            });
            return failure(
                vec![reads(&first.0, file), reads(reader, file)],
                format!("{expected}, as {} has it", name(&first.0)),
                format!("{observed}, from {}", name(reader)),
                drawn.then(|| "one of them draws on the process environment".to_owned()),
            );
        }
    }
    Judge { reader: &first.0 }.pass()
}

/// What was expected and what was observed, where they first differ. `None` expects a rejection.
fn difference(expected: Option<&Values>, reading: &Reading) -> Option<(String, String)> {
    let (expected, observed) = match (expected, &reading.parsed) {
        (Some(expected), Parsed::Values(observed)) => (expected, observed),
        (None, Parsed::Rejected(_)) => return None,
        (None, Parsed::Values(_)) => {
            return Some(("a rejection".into(), "the file is read".into()));
        }
        (Some(_), Parsed::Rejected(why)) => {
            let observed = format!("a rejection, {}", show(why.as_bytes()));
            return Some(("the file is read".to_owned(), observed));
        }
    };
    if expected == observed {
        return None;
    }
    let mut keys = expected.keys().chain(observed.keys());
    let key = keys.find(|&key| expected.get(key) != observed.get(key))?;
    let (wanted, mut seen) = contrast(key, expected.get(key), observed.get(key));
    let stray = observed.keys().find(|key| !expected.contains_key(*key));
    if let Some(stray) = stray.filter(|&stray| stray != key) {
        seen += &format!(", and a key {}", show(stray.as_bytes()));
    }
    Some((wanted, seen))
}

fn contrast(key: &str, expected: Option<&String>, observed: Option<&String>) -> (String, String) {
    let key = show(key.as_bytes());
    let pair = expected.zip(observed);
    let alike = pair.map_or(0, |(a, b)| {
        a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
    });
    let describe = |value: Option<&String>| match value {
        Some(value) => format!("{key} is {}", show_from(value.as_bytes(), alike)),
        None => format!("no key {key}"),
    };
    (describe(expected), describe(observed))
}

fn reads(reader: &Reader, file: &File) -> Moment {
    let mut text = format!("reads {}", show(&file.text));
    if file.charset != Charset::Utf8 {
        text += &format!(", saved as {}", file.charset);
    }
    if file.bom {
        text += ", after a byte-order mark";
    }
    if file.crlf {
        text += ", with CRLF line ends";
    }
    if file.mixed {
        text += ", every second line ending the other way";
    }
    moment(1, reader.name.as_deref().unwrap_or("reader"), text)
}
