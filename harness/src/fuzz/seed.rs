//! One stream of randomness for each case.

use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// The runner that generates case number `index` of a search.
///
/// It depends on nothing else, so the cases are the same on any number of threads.
pub(super) fn runner(seed: u64, index: u64) -> TestRunner {
    let high = mix(mix(seed) ^ index);
    let state = u128::from(high) << 64 | u128::from(mix(high));
    let config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    let rng = TestRng::from_seed(RngAlgorithm::XorShift, &state.to_le_bytes());
    TestRunner::new_with_rng(config, rng)
}

/// SplitMix64's step, which makes neighbouring numbers unrelated.
fn mix(number: u64) -> u64 {
    let mut mixed = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
