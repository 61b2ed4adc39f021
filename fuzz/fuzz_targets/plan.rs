//! A plan that loads can be verified and shown, and loads again from its own JSON.

#![no_main]

use exchequer::plan::DistributedPlan;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|text: &str| {
    let Ok(plan) = DistributedPlan::from_json(text) else { return };
    let verdict = plan.verify();
    assert!(!plan.to_string().is_empty());
    let json = plan.to_json();
    let again = DistributedPlan::from_json(&json).unwrap();
    assert_eq!(again.verify(), verdict);
    assert_eq!(again, plan);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    exchequer_fuzz::mutate(data, size, max_size, seed)
});
