//! Cuts a large answer to `observe` into pages that each fit in a line, and joins them again.

use std::{collections::VecDeque, mem};

use crate::adapter::{
    Error, Result,
    runtime::{Observed, Observer, Outlet, Record},
};

/// The text on one page stays under twice this. JSON can make a byte six long, which still fits in a line.
const PIECE: usize = 512 << 10;
/// The most that all pages of one answer may hold.
const LIMIT: usize = 192 << 20;

/// The pages of `observed`. There is always one.
pub(super) fn cut(observed: Observed) -> VecDeque<Observed> {
    let Observed {
        requests,
        messages,
        mut records,
        called,
        more,
    } = observed;
    let (mut pages, mut page, mut size) = (VecDeque::new(), Observed::default(), 0);
    let mut put = |length: usize, add: &mut dyn FnMut(&mut Observed)| {
        if size > PIECE {
            (page.more, size) = (true, 0);
            pages.push_back(mem::take(&mut page));
        }
        // An item takes some room even if it has no text.
        size += length + 64;
        add(&mut page);
    };
    for mut request in requests {
        // Only a record can go on over pages, and the harness searches both alike.
        if request.text.len() > PIECE {
            let activity = request.activity.clone();
            let observer = Observer {
                activity,
                ..Observer::default()
            };
            let text = mem::take(&mut request.text);
            records.push(Record::new(Outlet::Model, observer, "a long request", text));
        }
        let length = request.text.len() + request.tools.iter().map(String::len).sum::<usize>();
        put(length, &mut |page| {
            page.requests.push(mem::take(&mut request))
        });
    }
    for mut message in messages {
        let text = mem::take(&mut message.text);
        let mut rest = text.as_str();
        loop {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE));
            message.text = piece.to_owned();
            put(piece.len(), &mut |page| page.messages.push(message.clone()));
            if rest.is_empty() {
                break;
            }
        }
    }
    for mut record in records {
        let body = mem::take(&mut record.body);
        for start in (0..body.len().max(1)).step_by(PIECE) {
            let piece = &body[start..body.len().min(start + PIECE)];
            (record.body, record.continues) = (piece.into(), start + PIECE < body.len());
            put(piece.len() + record.head.len(), &mut |page| {
                page.records.push(record.clone())
            });
        }
    }
    (page.called, page.more) = (called, more);
    pages.push_back(page);
    pages
}

/// Asks for page after page, and gives them as one answer.
pub(super) fn join(mut ask: impl FnMut() -> Result<Observed>) -> Result<Observed> {
    let (mut all, mut size) = (Observed::default(), 0);
    loop {
        let page = ask()?;
        let texts = page.requests.iter().map(|request| request.text.len());
        let texts = texts.chain(page.messages.iter().map(|message| message.text.len()));
        let bodies = page
            .records
            .iter()
            .map(|record| record.head.len() + record.body.len());
        // Even empty pages must come to an end.
        size += texts
            .chain(bodies)
            .map(|length| length + 64)
            .sum::<usize>()
            .max(PIECE / 8);
        if size > LIMIT {
            return Err(Error::Broken(format!(
                "the pages of one answer to `observe` are past the limit of {} MiB",
                LIMIT >> 20
            )));
        }
        all.requests.extend(page.requests);
        all.called.extend(page.called);
        all.messages.extend(page.messages);
        for record in page.records {
            match all.records.last_mut().filter(|last| last.continues) {
                Some(last) => {
                    last.body.0.extend(record.body.0);
                    last.continues = record.continues;
                }
                None => all.records.push(record),
            }
        }
        if !page.more {
            return Ok(all);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        adapter::runtime::{Message, ModelRequest},
        protocol::message::MAX_LINE,
    };

    #[test]
    fn a_large_answer_fits_in_lines_and_loses_nothing() {
        let (control, accents) = ("\u{1}".repeat(3 * PIECE), "é".repeat(PIECE + 1));
        let record = |body: &str| Record::new(Outlet::Door, Observer::default(), "event", body);
        let observed = Observed {
            called: vec!["shell".to_owned()],
            requests: vec![ModelRequest {
                text: control.clone(),
                ..ModelRequest::default()
            }],
            messages: vec![Message {
                text: accents.clone() + &control,
                ..Message::default()
            }],
            records: vec![record(""), record(&accents), record("last")],
            more: false,
        };
        let mut pages = cut(observed.clone());
        for page in &pages {
            assert!(serde_json::to_vec(page).unwrap().len() < MAX_LINE);
        }
        let joined = join(|| Ok(pages.pop_front().unwrap())).unwrap();
        assert!(joined.records[..3] == observed.records);
        assert!(*joined.records[3].body == *control.as_bytes());
        let text: String = joined.messages.iter().map(|it| it.text.as_str()).collect();
        assert!(text == observed.messages[0].text);
    }

    #[test]
    fn pages_without_end_are_refused() {
        let endless = || {
            Ok(Observed {
                more: true,
                ..Observed::default()
            })
        };
        assert!(
            join(endless)
                .unwrap_err()
                .to_string()
                .contains("limit of 192 MiB")
        );
    }
}
