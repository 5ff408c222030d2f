//! Bytes to a YAML document. The parser's messages quote the file, so none is passed on.

use serde_json::Value;
use serde_saphyr::{Error, budget, options};

use crate::dotenv;

/// Settings are three levels deep. This leaves room for anchors and merges.
const MAX_DEPTH: usize = 16;
/// Bounds the document after its aliases are expanded.
const MAX_NODES: usize = 20_000;
const MAX_ALIASES: usize = 200;

pub(super) fn parse(bytes: &[u8]) -> Result<Value, String> {
    // Decoding refuses a NUL, which the parser would take for the end of the file.
    let text = dotenv::decode(bytes).map_err(|e| e.to_string())?.text;
    if text.is_empty() {
        return Ok(Value::Null);
    }
    let mut options = options! {
        with_snippet: false,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        budget: budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_aliases: MAX_ALIASES,
            max_total_scalar_bytes: 2 * super::MAX_FILE_BYTES,
        },
    };
    options.alias_limits.max_total_replayed_events = MAX_NODES;
    serde_saphyr::from_str_with_options(&text, options).map_err(|error| describe(&error, &text))
}

fn describe(error: &Error, text: &str) -> String {
    let line = error
        .location()
        .and_then(|at| text.lines().nth(at.line().saturating_sub(1) as usize));
    let cause = match error.original_error() {
        Error::DuplicateMappingKey { .. } => "a key appears twice".to_owned(),
        Error::MultipleDocuments { .. } => "there is more than one document".to_owned(),
        Error::UnknownAnchor { .. } => "an alias has no anchor".to_owned(),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => format!(
            "it is over the limit of {MAX_DEPTH} levels, {MAX_NODES} values or {MAX_ALIASES} aliases"
        ),
        _ if line.is_some_and(|line| line.trim_start_matches(' ').starts_with('\t')) => {
            "YAML must be indented with spaces, not tabs".to_owned()
        }
        _ => "it is not valid YAML".to_owned(),
    };
    match error.location() {
        Some(at) => format!("line {}, column {}: {cause}", at.line(), at.column()),
        None => cause,
    }
}
