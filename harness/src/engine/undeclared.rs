//! The known paths that a subject left out, which a report lists.

use std::collections::BTreeMap;

use super::needs::declared;
use crate::{
    adapter::runtime::Capabilities,
    scenario::schedule::{Emit, Hop, List},
};

/// For each list of which the subject declares some members, the known ones that it does not.
///
/// A list with no members says nothing here: the runtime may have no such thing at all.
pub(crate) fn undeclared(capabilities: &Capabilities) -> BTreeMap<String, Vec<String>> {
    let of = |name, list: List| (name, list.known(), declared(list, capabilities));
    let sources = Vec::from_iter(capabilities.outputs.iter().map(|it| it.source.clone()));
    let lists = [
        of("spawn_paths", List::Terminal),
        of("script_paths", List::Script),
        of("gates", List::Gated),
        of("process_resources", List::Process),
        of("upstream_resources", List::Upstream),
        ("hops", Hop::KNOWN, &capabilities.hops),
        ("backends", &["docker", "ssh"], &capabilities.backends),
        ("sources", Emit::SOURCES, &sources),
    ];
    let mut missing = BTreeMap::<_, Vec<_>>::new();
    for (name, known, declared) in lists.into_iter().filter(|(.., some)| !some.is_empty()) {
        for member in known.iter().map(|&member| member.to_owned()) {
            if !declared.contains(&member) {
                missing.entry(name.to_owned()).or_default().push(member);
            }
        }
    }
    missing
}
