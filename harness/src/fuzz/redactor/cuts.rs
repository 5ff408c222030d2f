//! Cuts a text into writes, and registers the secrets before and between them.

use super::{
    alphabet::floor,
    text::{BUFFERS, Text},
};
use crate::{
    adapter::redactor::{Capabilities, Event},
    fuzz::choices::Choices,
};

pub(super) fn events(
    choices: &mut Choices,
    secrets: Vec<Vec<u8>>,
    text: &Text,
    declared: &Capabilities,
) -> Vec<Event> {
    let bytes = &text.bytes;
    // Each stop is a place in the text, and perhaps a secret to register there.
    let mut stops: Vec<_> = cuts(choices, text)
        .into_iter()
        .map(|at| (at, None))
        .collect();
    let mut events = Vec::new();
    let some_are_late = declared.late_secrets && choices.chance(35);
    for (number, secret) in secrets.into_iter().enumerate() {
        match some_are_late && choices.chance(60) {
            true => stops.push((late_place(choices, text, number), Some(secret))),
            false => events.push(Event::Secret(secret.into())),
        }
    }
    for (place, _) in &mut stops {
        *place = floor(bytes, bytes.len().min(*place), declared.text_only);
    }
    stops.sort_by_key(|&(place, _)| place);

    let with_empty_writes = choices.chance(20);
    let mut from = 0;
    for (place, secret) in stops.into_iter().chain([(bytes.len(), None)]) {
        if place > from || (from == 0 && secret.is_some()) {
            events.push(Event::Write(bytes[from..place].into()));
        }
        if with_empty_writes && choices.chance(40) {
            events.push(Event::Write(Default::default()));
        }
        events.extend(secret.map(|secret| Event::Secret(secret.into())));
        from = place;
    }
    events
}

fn cuts(choices: &mut Choices, text: &Text) -> Vec<usize> {
    let length = text.bytes.len();
    let most = choices.weighted(&[(90, 100), (8, 300), (2, 1100)]);
    let every = |size: usize| (size..length).step_by(size);
    let mut cuts: Vec<_> = match choices.below(20) {
        0..=2 => Vec::new(),
        3..=5 => every(1).collect(),
        6 => every(choices.within(2..=8)).collect(),
        7 => {
            let fitting = BUFFERS.partition_point(|&size| size < length).max(1);
            every(*choices.pick(&BUFFERS[..fitting])).collect()
        }
        8 => memchr::memchr2_iter(b'\n', b'\r', &text.bytes)
            .map(|at| at + 1)
            .collect(),
        9..=12 => (0..choices.within(1..=6))
            .map(|_| choices.below(length + 1))
            .collect(),
        _ => aimed(choices, text),
    };
    if cuts.len() > most {
        let start = *choices.pick(&[0, cuts.len() - most]);
        cuts = cuts[start..start + most].to_vec();
    }
    cuts
}

/// Cuts in and beside planted secrets: in many, or in one so that a long write ends there.
fn aimed(choices: &mut Choices, text: &Text) -> Vec<usize> {
    let count = choices.weighted(&[(1, 1), (2, 32)]);
    let mut cuts = Vec::new();
    for _ in 0..count.min(text.planted.len()) {
        let (_, span) = choices.pick(&text.planted);
        for _ in 0..choices.weighted(&[(5, 1), (2, 2), (1, 4)]) {
            let inside = choices.within(span.start..=span.end);
            let last = span.end.saturating_sub(1);
            cuts.push(*choices.pick(&[inside, inside, span.start + 1, last, span.end, span.start]));
        }
    }
    cuts
}

/// Where secret `number` is registered: just before it turns up, or anywhere earlier.
fn late_place(choices: &mut Choices, text: &Text, number: usize) -> usize {
    let mut own = text
        .planted
        .iter()
        .filter(|(planted, _)| *planted == number);
    let planted = if choices.chance(70) {
        own.next()
    } else {
        own.next_back()
    };
    let latest = planted.map_or(text.bytes.len(), |(_, span)| span.start);
    match choices.chance(50) {
        true => choices.below(latest + 1),
        false => latest,
    }
}
