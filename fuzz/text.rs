//! Feeds the target that `FUZZ_TARGET` names. Half of the mutations are libFuzzer's own, and half keep the text's form.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<fn(&str) -> bool> =
    LazyLock::new(|| rollsim::fuzz::target(&std::env::var("FUZZ_TARGET").unwrap_or_default()));

fuzz_target!(|text: &str| {
    TARGET(text);
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let text = rollsim::fuzz::mutate(&String::from_utf8_lossy(&data[..size]), seed.into());
    if seed.is_multiple_of(2) || text.len() > most {
        return fuzzer_mutate(data, size, most);
    }
    data[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
});
