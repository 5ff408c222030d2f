//! Edits that make a stream simpler.

use std::ops::Range;

use memchr::memmem;

use crate::{
    adapter::redactor::Event,
    component::{
        redactor::{Encoding, Stream},
        replace,
    },
    fuzz::shrink::{character_stretches, spliced, stretches},
};

/// A number in an edit is the place of an event.
pub(crate) enum Edit {
    DropEvents(Range<usize>),
    JoinWrites(Range<usize>),
    /// Keep just the secret with this many before it.
    OnlySecret(usize),
    RegisterFirst(usize),
    /// Take bytes out of a secret, and out of it wherever it is written or contained.
    ShortenEverywhere(usize, Range<usize>),
    DropBytes(usize, Range<usize>),
    /// Put dots in place of bytes, which keeps what follows at its offset.
    Blank(usize, Range<usize>),
    /// Put a plainer symbol in place of another, in every event.
    Respell(Vec<u8>, u8),
}

pub(super) fn edits(stream: &Stream) -> Vec<Edit> {
    /// Among more events than this, bytes are left alone until the events have been thinned.
    const FEW_EVENTS: usize = 24;
    /// Each of this many secrets is tried by itself.
    const MANY_SECRETS: usize = 128;
    /// Shorter text is as easy to read as dots.
    const WORTH_BLANKING: usize = 32;
    let events = &stream.events;
    let mut edits: Vec<_> = stretches(events.len()).map(Edit::DropEvents).collect();
    edits.extend(
        stretches(events.len())
            .filter(|s| s.len() > 2)
            .map(Edit::JoinWrites),
    );
    edits.extend(
        (0..stream.secrets().count())
            .take(MANY_SECRETS)
            .map(Edit::OnlySecret),
    );
    let thinned = events.len() <= FEW_EVENTS;
    for (index, event) in events.iter().enumerate().rev().take(FEW_EVENTS) {
        let parts = character_stretches(bytes(event));
        let parts = || parts.iter().cloned();
        if let Event::Write(written) = event {
            edits.extend((index > 0).then(|| Edit::JoinWrites(index - 1..index + 1)));
            edits.extend(parts().map(|part| Edit::DropBytes(index, part)));
            let long = parts().filter(|_| written.len() > WORTH_BLANKING);
            edits.extend(long.map(|part| Edit::Blank(index, part)));
        } else if thinned {
            edits.push(Edit::RegisterFirst(index));
            edits.extend(parts().map(|part| Edit::ShortenEverywhere(index, part)));
            edits.extend(parts().map(|part| Edit::DropBytes(index, part)));
        }
    }
    if thinned {
        edits.extend(respellings(stream));
    }
    edits
}

/// Each of the first symbols in use, to each plainer one that is not in use.
fn respellings(stream: &Stream) -> Vec<Edit> {
    const PLAIN: &[u8] = b"abcxyz";
    const SYMBOLS: usize = 32;
    let mut symbols: Vec<Vec<u8>> = Vec::new();
    for chunk in stream
        .events
        .iter()
        .flat_map(|event| bytes(event).utf8_chunks())
    {
        let characters = chunk.valid().split_inclusive(|_| true).map(str::as_bytes);
        for symbol in characters.chain(chunk.invalid().chunks(1)) {
            if symbols.len() < SYMBOLS && symbols.iter().all(|known| known != symbol) {
                symbols.push(symbol.to_vec());
            }
        }
    }
    let unused = PLAIN
        .iter()
        .copied()
        .find(|&letter| !symbols.contains(&vec![letter]));
    let mut edits = Vec::new();
    for symbol in symbols {
        if symbol != b"." && !matches!(symbol[..], [letter] if PLAIN.contains(&letter)) {
            edits.extend(unused.map(|letter| Edit::Respell(symbol.clone(), letter)));
            edits.push(Edit::Respell(symbol, PLAIN[0]));
        }
    }
    edits
}

pub(super) fn apply(stream: &Stream, edit: &Edit) -> Option<Stream> {
    let events = &stream.events;
    let change = |index: usize, part: &Range<usize>, new: &[u8]| {
        let changed = with_bytes(&events[index], spliced(bytes(&events[index]), part, new));
        spliced(events, &(index..index + 1), &[changed])
    };
    Some(Stream::new(match edit {
        Edit::DropEvents(range) => spliced(events, range, &[]),
        Edit::JoinWrites(range) => {
            let writes = Stream::new(events[range.clone()].to_vec());
            let joined = writes.secrets().next().is_none().then(|| writes.text())?;
            spliced(events, range, &[Event::Write(joined.into())])
        }
        Edit::OnlySecret(number) => {
            let kept = Event::Secret(stream.secrets().nth(*number)?.into());
            let stays = |event: &&Event| matches!(event, Event::Write(_)) || **event == kept;
            events.iter().filter(stays).cloned().collect()
        }
        Edit::RegisterFirst(index) => {
            let first_write = events.iter().position(|e| matches!(e, Event::Write(_)))?;
            let mut events = events.clone();
            events
                .get_mut(first_write..=*index)
                .filter(|late| !late.is_empty())?
                .rotate_right(1);
            events
        }
        Edit::ShortenEverywhere(index, part) => shorten_everywhere(stream, *index, part)?,
        Edit::DropBytes(index, part) => change(*index, part, &[]),
        Edit::Blank(index, part) => change(*index, part, &b".".repeat(part.len())),
        Edit::Respell(old, new) => {
            let respell = |event| with_bytes(event, replace(bytes(event), old, &[*new]));
            events.iter().map(respell).collect()
        }
    }))
}

fn shorten_everywhere(stream: &Stream, index: usize, part: &Range<usize>) -> Option<Vec<Event>> {
    let old = bytes(&stream.events[index]);
    let new = spliced(old, part, &[]);
    if new.is_empty() {
        return None;
    }
    // Each written byte carries the place of its write, so that the cuts stay where they were.
    let mut text = stream.text();
    let mut owners = Vec::new();
    for (place, event) in stream.events.iter().enumerate() {
        if let Event::Write(written) = event {
            owners.resize(owners.len() + written.len(), place);
        }
    }
    let mut swaps = vec![(old.to_vec(), new.clone(), part.start)];
    for encoding in Encoding::ALL {
        let mut after = encoding.spellings(&new).into_iter().map(|(form, _)| form);
        for (before, demanded) in encoding.spellings(old) {
            let after = after.next().unwrap_or_else(|| new.clone());
            if demanded && before != old && after.len() <= before.len() {
                swaps.push((before, after.clone(), after.len()));
            }
        }
    }
    for (before, after, cut) in swaps {
        let gone = before.len() - after.len();
        let mut kept = Vec::with_capacity(owners.len());
        let mut from = 0;
        for at in memmem::find_iter(&text, &before) {
            kept.extend_from_slice(&owners[from..at + cut]);
            from = at + cut + gone;
        }
        kept.extend_from_slice(&owners[from..]);
        (text, owners) = (replace(&text, &before, &after), kept);
    }
    let rebuilt = |(place, event): (usize, &Event)| match event {
        Event::Secret(secret) => Event::Secret(replace(secret, old, &new).into()),
        Event::Write(_) => {
            let own =
                owners.partition_point(|&o| o < place)..owners.partition_point(|&o| o <= place);
            Event::Write(text[own].into())
        }
    };
    Some(stream.events.iter().enumerate().map(rebuilt).collect())
}

fn bytes(event: &Event) -> &[u8] {
    let (Event::Secret(bytes) | Event::Write(bytes)) = event;
    bytes
}

fn with_bytes(event: &Event, bytes: Vec<u8>) -> Event {
    match event {
        Event::Secret(_) => Event::Secret(bytes.into()),
        Event::Write(_) => Event::Write(bytes.into()),
    }
}
