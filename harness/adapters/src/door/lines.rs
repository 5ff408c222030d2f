//! Cuts what a runtime streams into lines, and those into server-sent events.
//!
//! Both are bytes, so that one which is not UTF-8 spoils nothing after it.

use std::{
    io::{self, BufRead, BufReader, Read},
    mem,
};

use crate::events::LONGEST;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Gives each line without its LF, and the first without a byte-order mark.
///
/// A line that the stream's end or an error cuts short is given too. One that is past the limit
/// is the error `FileTooLarge`.
pub(super) fn for_each_line(stream: impl Read, mut on_line: impl FnMut(&[u8])) -> io::Result<()> {
    try_each_line(stream, |line| {
        on_line(line);
        Ok(())
    })
}

fn try_each_line(
    stream: impl Read,
    mut on_line: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let (mut stream, mut mark) = (BufReader::new(stream), BYTE_ORDER_MARK);
    loop {
        let mut line = Vec::new();
        let read = (&mut stream)
            .take(LONGEST as u64 + 1)
            .read_until(b'\n', &mut line);
        within_limit(line.len())?;
        if !line.is_empty() {
            line.pop_if(|last| *last == b'\n');
            on_line(line.strip_prefix(mem::take(&mut mark)).unwrap_or(&line))?;
        }
        if read? == 0 {
            return Ok(());
        }
    }
}

pub(super) fn within_limit(length: usize) -> io::Result<()> {
    match length <= LONGEST {
        true => Ok(()),
        false => Err(io::ErrorKind::FileTooLarge.into()),
    }
}

/// The lines of an event stream, up to an empty one.
#[derive(Default)]
pub(super) struct ServerSent {
    pub(super) name: Option<String>,
    pub(super) data: Option<Vec<u8>>,
    /// Every line but those of the data: the name, the id, comments and unknown fields.
    pub(super) head: String,
    /// False if the stream ended before the empty line. A client then ignores the event.
    pub(super) is_complete: bool,
}

/// Gives each event of a `text/event-stream`, read as the WHATWG's HTML standard says.
pub(super) fn for_each_server_sent(
    stream: impl Read,
    mut on_event: impl FnMut(ServerSent),
) -> io::Result<()> {
    let mut event = ServerSent::default();
    let stream = LineFeeds {
        stream,
        follows_cr: false,
    };
    let read = try_each_line(stream, |line| {
        event.add(line);
        if event.is_complete {
            on_event(mem::take(&mut event));
        }
        within_limit(event.head.len() + event.data.as_ref().map_or(0, Vec::len))
    });
    on_event(event);
    read
}

impl ServerSent {
    fn add(&mut self, line: &[u8]) {
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (parts.next(), parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match (field, &mut self.data) {
            _ if line.is_empty() => self.is_complete = true,
            (Some(b"data"), Some(data)) => data.extend([b"\n", value].concat()),
            (Some(b"data"), None) => self.data = Some(value.to_vec()),
            _ => {
                if field == Some(b"event") {
                    self.name = Some(String::from_utf8_lossy(value).into_owned());
                }
                self.head.extend([&String::from_utf8_lossy(line), "\n"]);
            }
        }
    }
}

/// Turns each CR and each CRLF into LF, without waiting for the byte after a CR.
struct LineFeeds<R> {
    stream: R,
    follows_cr: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        if !self.follows_cr && !buffer[..count].contains(&b'\r') {
            return Ok(count);
        }
        let mut kept = 0;
        for place in 0..count {
            let byte = buffer[place];
            if !(mem::replace(&mut self.follows_cr, byte == b'\r') && byte == b'\n') {
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
        }
        match (count, kept) {
            // All that came was the LF of a CRLF, and 0 would mean the stream's end.
            (1, 0) => self.read(buffer),
            _ => Ok(kept),
        }
    }
}

#[test]
fn events_are_the_same_with_any_line_end_and_any_cut() {
    let text = "\u{feff}data: a\ndata\ndata:b\nevent: x\n\n: note\n\ndata: cut";
    for end in ["\n", "\r", "\r\n"] {
        let bytes = text.replace('\n', end).into_bytes();
        for cut in 0..bytes.len() {
            let mut seen = Vec::new();
            let stream = bytes[..cut]
                .chain(&bytes[cut..=cut])
                .chain(&bytes[cut + 1..]);
            let see = |it: ServerSent| seen.push((it.name, it.data, it.head, it.is_complete));
            for_each_server_sent(stream, see).unwrap();
            let expected = [
                (
                    Some("x".into()),
                    Some("a\n\nb".into()),
                    "event: x\n".into(),
                    true,
                ),
                (None, None, ": note\n".into(), true),
                (None, Some("cut".into()), String::new(), false),
            ];
            assert_eq!(seen, expected, "{end:?}, cut at {cut}");
        }
    }
}
