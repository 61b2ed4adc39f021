//! A catalog that loads can be planned on, and loads again from its own JSON.

#![no_main]

use exchequer::Optimizer;
use exchequer::catalog::Catalog;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|text: &str| {
    let Ok(catalog) = Catalog::from_json(text) else { return };
    assert_eq!(Catalog::from_json(&catalog.to_json()).as_ref(), Ok(&catalog));
    if let Some(table) = catalog.tables().first() {
        let query = exchequer_fuzz::query(table).unwrap();
        let plan = Optimizer::builder().build().unwrap().optimize(&query).unwrap();
        assert!(plan.cost.total() >= 0.0);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    exchequer_fuzz::mutate(data, size, max_size, seed)
});
