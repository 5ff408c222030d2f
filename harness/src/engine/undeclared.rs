//! The known paths that a subject left out, which a report lists.

use std::collections::BTreeMap;

use super::needs::declared;
use crate::{
    adapter::runtime::{Capabilities, CardPath, Kind},
    role::{self, Reader},
    scenario::schedule::{Emit, Hop, List},
};

/// The known members of each list that the subject did not declare.
pub(crate) fn undeclared(capabilities: &Capabilities) -> BTreeMap<String, Vec<String>> {
    const SINKS: &[&str] = &[
        "tool-output",
        "buffer",
        "live-feed",
        "watch",
        "completion",
        "deltas",
        "progress",
        "status",
        "error",
        "log",
        "final",
        "chat",
        "model-request",
    ];
    let mut lists = BTreeMap::new();
    let mut add = |list: &str, known: Vec<&str>, declared: Vec<&str>| {
        let missing = known
            .into_iter()
            .filter(|member| !declared.contains(member));
        let missing: Vec<_> = missing.map(str::to_owned).collect();
        lists.extend((!missing.is_empty()).then(|| (list.to_owned(), missing)));
    };
    fn strs(names: &[String]) -> Vec<&str> {
        names.iter().map(String::as_str).collect()
    }
    for (name, list) in [
        ("spawn_paths", List::Terminal),
        ("script_paths", List::Script),
        ("gates", List::Gated),
        ("process_resources", List::Process),
        ("upstream_resources", List::Upstream),
    ] {
        add(
            name,
            list.known().to_vec(),
            strs(declared(list, capabilities)),
        );
    }
    add("hops", Hop::KNOWN.to_vec(), strs(&capabilities.hops));
    add(
        "backends",
        vec!["docker", "ssh"],
        strs(&capabilities.backends),
    );
    add(
        "roles",
        role::ALL.to_vec(),
        capabilities.roles.keys().map(String::as_str).collect(),
    );
    add(
        "activities",
        Kind::ALL.iter().map(|kind| kind.as_str()).collect(),
        capabilities
            .activities
            .keys()
            .map(|kind| kind.as_str())
            .collect(),
    );
    add(
        "card_paths",
        CardPath::ALL.iter().map(|path| path.as_str()).collect(),
        capabilities
            .card_paths
            .iter()
            .map(|path| path.as_str())
            .collect(),
    );
    let with_readers = Reader::ALL
        .iter()
        .filter(|reader| !reader.declared(capabilities).is_empty());
    add(
        "readers",
        Reader::ALL.iter().map(|reader| reader.as_str()).collect(),
        with_readers.map(|reader| reader.as_str()).collect(),
    );
    let outputs = capabilities.outputs.iter();
    add(
        "sources",
        Emit::SOURCES.to_vec(),
        outputs.clone().map(|o| o.source.as_str()).collect(),
    );
    add(
        "sinks",
        SINKS.to_vec(),
        outputs.flat_map(|output| strs(&output.sinks)).collect(),
    );
    lists
}
