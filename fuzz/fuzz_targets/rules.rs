//! Rules that load may spoil a search, but it ends with a plan or an error.

#![no_main]

use std::sync::Arc;

use exchequer::Optimizer;
use exchequer::catalog::{Table, TableColumn};
use exchequer::plan::DataType;
use exchequer::rule::RuleSet;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|text: &str| {
    // The built-in files are the seeds, and two rules cannot have one name.
    let text = text.replace("(rule ", "(rule new-");
    let mut rules = RuleSet::built_in();
    if rules.add("fuzz.rules", &text).is_ok() {
        let columns = ["a", "b"].map(|name| TableColumn::new(name, DataType::BigInt));
        let query = exchequer_fuzz::query(&Arc::new(Table::new("t", columns.into()))).unwrap();
        _ = Optimizer::builder().rules(rules).build().unwrap().optimize(&query);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    exchequer_fuzz::mutate(data, size, max_size, seed)
});
