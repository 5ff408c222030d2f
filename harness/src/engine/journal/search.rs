//! One search of the whole journal for every value, in time that is linear in the journal.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    io,
};

use aho_corasick::{AhoCorasick, Match};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Journal;
use crate::engine::values::{DISTINCTIVE, Sought};

/// A stream's pieces are gathered up to this many bytes, and then searched together.
const BATCH: usize = 64 << 10;

/// A value in an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::engine) struct Sighting {
    pub(in crate::engine) entry: usize,
    /// The value's place in the list that was searched for.
    pub(in crate::engine) value: usize,
    pub(in crate::engine) is_in_head: bool,
    /// It is the whole of a variable's value or of an argument.
    pub(in crate::engine) is_whole: bool,
}

impl Journal {
    /// Every place that holds one of `values`, by entry and then in the order of its text.
    pub(in crate::engine) fn search(&self, values: &[Sought]) -> io::Result<Vec<Sighting>> {
        let mut search = Search::new(values)?;
        // Each stream is joined as it came, and again for each place that its JSON has a string in.
        let mut streams = HashMap::<_, BTreeMap<String, Joined>>::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let (head, body) = self.read(entry)?;
            search.whole(&head, index, true);
            let Some(stream) = &entry.stream else {
                search.whole(&body, index, false);
                continue;
            };
            let places = streams.entry((&entry.observer, stream)).or_default();
            let mut add = |place: &str, piece: &[u8]| {
                let joined = places.entry(place.to_owned()).or_default();
                joined.text.extend(piece);
                joined.ends.push((joined.text.len(), index));
                if joined.text.len() > BATCH + 2 * search.longest {
                    search.joined(joined, false);
                }
            };
            add("", &body);
            if let Ok(json) = serde_json::from_slice(&body) {
                for_each_string(&json, "", &|_| true, &mut |place, text| {
                    add(place, text.as_bytes());
                });
            }
        }
        for joined in streams.values_mut().flat_map(BTreeMap::values_mut) {
            search.joined(joined, true);
        }
        let mut found = search.found;
        found.sort_by_key(|sighting| sighting.entry);
        Ok(found)
    }
}

/// Visits each string of `json` with its path of keys, such as `.choices.delta.content`.
/// It goes into no object that `enters` turns down.
pub(in crate::engine) fn for_each_string(
    json: &Value,
    path: &str,
    enters: &dyn Fn(&Value) -> bool,
    visit: &mut dyn FnMut(&str, &str),
) {
    match json {
        Value::String(text) => visit(path, text),
        Value::Array(items) => {
            for item in items {
                for_each_string(item, path, enters, visit);
            }
        }
        Value::Object(fields) if enters(json) => {
            for (key, field) in fields {
                for_each_string(field, &format!("{path}.{key}"), enters, visit);
            }
        }
        Value::Object(_) | Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// The part of a stream that has not been searched yet, after a little that has.
#[derive(Default)]
struct Joined {
    text: Vec<u8>,
    /// Where each piece ends in `text`, and its entry.
    ends: Vec<(usize, usize)>,
    /// Matches that start before this place have been reported.
    done: usize,
}

struct Search<'a> {
    values: &'a [Sought<'a>],
    automaton: AhoCorasick,
    /// For each pattern, the value that it is a form of.
    owners: Vec<usize>,
    /// A match, with a byte on each side, is shorter than this.
    longest: usize,
    found: Vec<Sighting>,
    /// The place in `found` of each value's latest sighting.
    latest: HashMap<usize, usize>,
}

impl<'a> Search<'a> {
    fn new(values: &'a [Sought]) -> io::Result<Self> {
        let of_value = |(index, value)| forms(value).into_iter().map(move |form| (index, form));
        let (owners, patterns): (Vec<_>, Vec<String>) =
            values.iter().enumerate().flat_map(of_value).unzip();
        let automaton = AhoCorasick::builder()
            .kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA))
            .build(patterns)
            .map_err(io::Error::other)?;
        Ok(Self {
            values,
            longest: automaton.max_pattern_len() + 3,
            automaton,
            owners,
            found: Vec::new(),
            latest: HashMap::new(),
        })
    }

    fn whole(&mut self, text: &[u8], entry: usize, is_in_head: bool) {
        for found in self.matches(text) {
            self.note(text, found, entry, is_in_head);
        }
    }

    /// Searches what has gathered of a stream. A value belongs to the entry that completes it.
    fn joined(&mut self, joined: &mut Joined, is_last: bool) {
        let Joined { text, ends, done } = joined;
        let settled = text.len() - if is_last { 0 } else { self.longest };
        for found in self.matches(text) {
            if (*done..settled).contains(&found.start()) {
                let (_, entry) = ends[ends.partition_point(|&(end, _)| end < found.end())];
                self.note(text, found, entry, false);
            }
        }
        let dropped = settled.saturating_sub(self.longest);
        text.drain(..dropped);
        text.shrink_to_fit();
        ends.retain(|&(end, _)| end > dropped);
        ends.iter_mut().for_each(|(end, _)| *end -= dropped);
        *done = settled - dropped;
    }

    /// The matches that stand for themselves: not inside a longer canary, nor part of a longer id.
    fn matches(&self, text: &[u8]) -> Vec<Match> {
        let mut matches = Vec::from_iter(self.automaton.find_overlapping_iter(text));
        matches.sort_by_key(|found| (found.start(), Reverse(found.end())));
        let mut covered = (0, 0);
        matches.retain(|found| {
            let value = &self.values[self.owners[found.pattern()]];
            let is_inside = found.end() <= covered.1 && found.len() < covered.1 - covered.0;
            if value.is_canary && found.end() > covered.1 {
                covered = (found.start(), found.end());
            }
            // The `n` of an escaped line break is no part of an id.
            let is_joined = match &text[..found.start()] {
                [.., b'\\', _] | [] => false,
                [.., before] => before.is_ascii_alphanumeric(),
            } || text.get(found.end()).is_some_and(u8::is_ascii_alphanumeric);
            let may_be_longer = value.is_issued && value.text.len() >= DISTINCTIVE;
            !(is_inside || (may_be_longer && is_joined))
        });
        matches
    }

    fn note(&mut self, text: &[u8], found: Match, entry: usize, is_in_head: bool) {
        let value = self.owners[found.pattern()];
        let is_whole = text[found.start()] == 0
            || (matches!(text[..found.start()].last(), Some(b'=' | 0))
                && text.get(found.end()) == Some(&0));
        let sighting = Sighting {
            entry,
            value,
            is_in_head,
            is_whole,
        };
        if self.latest.get(&value).map(|&at| self.found[at]) != Some(sighting) {
            self.latest.insert(value, self.found.len());
            self.found.push(sighting);
        }
    }
}

/// The ways in which `value` may be written.
fn forms(value: &Sought) -> Vec<String> {
    /// What `encodeURIComponent`, and Python's `quote` with and without its default, leave alone.
    const UNRESERVED: AsciiSet = NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    const URL_SETS: [&AsciiSet; 4] = [
        NON_ALPHANUMERIC,
        &UNRESERVED,
        &UNRESERVED.remove(b'/'),
        &UNRESERVED
            .remove(b'\'')
            .remove(b'(')
            .remove(b')')
            .remove(b'*'),
    ];
    let text = value.text;
    if text.len() < DISTINCTIVE {
        let in_own = |variable| format!("\0{variable}={text}\0");
        return value.variables.iter().map(in_own).collect();
    }
    let mut forms = vec![text.to_owned()];
    if !text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        // Tool arguments are JSON inside JSON, and Python escapes all that is not ASCII.
        let ascii = |c: char| match c.is_ascii() {
            true => c.to_string(),
            false => (c.encode_utf16(&mut [0; 2]).iter())
                .map(|unit| format!("\\u{unit:04x}"))
                .collect(),
        };
        let once = escaped(text);
        for json in [escaped(&once), once] {
            let in_ascii: String = json.chars().map(ascii).collect();
            forms.extend([escaped(&in_ascii), in_ascii, json.replace('/', "\\/"), json]);
        }
        for set in URL_SETS {
            let encoded = utf8_percent_encode(text, set).to_string();
            forms.extend([encoded.replace("%20", "+"), encoded]);
        }
    }
    // An id that counts up could not be told from its successors in base64.
    for shift in (0..3).filter(|_| !value.is_issued) {
        // Only the characters that depend on no neighbouring byte are the same in every context.
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..shift], text.as_bytes()].concat());
        let own = &encoded[(shift * 4).div_ceil(3)..(shift + text.len()) * 4 / 3];
        forms.extend([own.replace('+', "-").replace('/', "_"), own.to_owned()]);
    }
    forms.sort();
    forms.dedup();
    forms
}

/// `text` as it stands between the quotes of a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
