//! The order of a runtime's releases.

/// Whether `version` is an earlier release than `other`. One with no number counts as the latest.
pub(crate) fn is_before(version: &str, other: &str) -> bool {
    version.contains(|c: char| c.is_ascii_digit()) && numbers(version) < numbers(other)
}

/// The numbers in a version, without the zeros at its end.
pub(crate) fn numbers(version: &str) -> Vec<u64> {
    let parts = version.split(|c: char| !c.is_ascii_digit());
    let mut numbers: Vec<_> = parts.filter_map(|part| part.parse().ok()).collect();
    while numbers.pop_if(|last| *last == 0).is_some() {}
    numbers
}
