//! What the fuzz targets share.

/// `bytes` with a byte-order mark, with CRLF, and with both.
///
/// Empty unless `bytes` is plain UTF-8 with LF, the only case in which all must mean the same.
pub fn windows_savings(bytes: &[u8]) -> Vec<String> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains(['\0', '\r', '\u{feff}']) => {
            let crlf = text.replace('\n', "\r\n");
            vec![format!("\u{feff}{text}"), format!("\u{feff}{crlf}"), crlf]
        }
        _ => Vec::new(),
    }
}

/// [`windows_savings`], and those with a mark in both orders of UTF-16 too.
pub fn other_savings(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut savings = Vec::new();
    for text in windows_savings(bytes) {
        if text.starts_with('\u{feff}') {
            savings.push(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
            savings.push(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        savings.push(text.into_bytes());
    }
    savings
}

/// A value that no error or `Debug` output may repeat. The seeds and dictionaries hold it.
pub const CANARY: &str = "Canary7Secret9Value3";

/// Panics unless `complaint` names `file`, and any line that it names is one of `text`.
pub fn check_complaint(complaint: &str, file: &str, text: &str) {
    let place = complaint.strip_prefix(file).expect("it names the file");
    if let Some(Ok(line)) = place.split(':').nth(1).map(str::parse::<usize>) {
        let lines = text.split(['\n', '\r']).count();
        assert!((1..=lines).contains(&line), "no such line: {complaint}");
    }
}
