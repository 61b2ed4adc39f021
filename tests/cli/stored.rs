//! The command's own file formats. Each file in `fixtures` must load, whole, in every release.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, count, parse};

const WEIGHTS: &str = include_str!("fixtures/weights-1.json");
const ROW_COUNTS: &str = include_str!("fixtures/row-counts-1.json");
const RECORDING: &str = include_str!("fixtures/recording-1.json");

/// The recording of `explain` with these arguments, which shows what it read.
fn recorded(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.ok(&format!("explain {arguments} --record seen.json"));
    parse(&sandbox.read("seen.json"))
}

/// A later release may add fields, and must lose none.
#[track_caller]
fn assert_kept(old: &Value, new: &Value) {
    match old {
        Value::Object(fields) => fields.iter().for_each(|(name, old)| assert_kept(old, &new[name])),
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{old} became {new}");
            items.iter().enumerate().for_each(|(at, old)| assert_kept(old, &new[at]));
        }
        Value::Number(number) => assert_eq!(new.as_f64(), number.as_f64()),
        _ => assert_eq!(new, old),
    }
}

#[test]
fn weights_of_version_1_load() {
    let sandbox = Sandbox::new();
    sandbox.write("weights.json", WEIGHTS);
    let mut weights = parse(WEIGHTS);
    weights.as_object_mut().unwrap().remove("version");
    let seen = recorded(&sandbox, "tpch/q6 --weights weights.json");
    assert_kept(&weights, &seen["settings"]["weights"]);
}

#[test]
fn a_weight_of_version_1_still_covers_what_was_split_from_it() {
    let sandbox = Sandbox::new();
    sandbox.write("weights.json", WEIGHTS);
    let query = "--data tpch:1 --workers 1 --streams 1 --plan-version 1 -c 'select max(l_tax) \
        from lineitem join orders on l_orderkey = o_orderkey group by o_clerk, l_linenumber'";
    let cost = &sandbox.json(&format!("explain {query} --weights weights.json"))["cost"];
    // As before there were weights for values, keys and cache misses.
    assert_eq!(cost.as_f64().map(f64::round), Some(864851.0));
    let alone = parse(&sandbox.ok("weights --weight probe_row_ns=1"));
    assert_eq!(alone["probe_miss_ns"], parse(&sandbox.ok("weights"))["probe_miss_ns"]);
}

#[test]
fn row_counts_of_version_1_load() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.json", ROW_COUNTS);
    let counts = json!([
        {"tables": ["customer", "orders"], "rows": 5000},
        {"tables": ["lineitem"], "factor": 0.1},
    ]);
    let seen = recorded(&sandbox, "tpch/q3 --row-counts rows.json");
    assert_kept(&counts, &seen["settings"]["row_counts"]);
}

#[test]
fn a_recording_of_version_1_replays() {
    let sandbox = Sandbox::new();
    sandbox.write("case.json", RECORDING);
    let (old, new) = (parse(RECORDING), recorded(&sandbox, "case.json"));
    for part in ["sql", "settings"] {
        assert_kept(&old[part], &new[part]);
    }
    assert_kept(&old["catalog"]["tables"], &new["catalog"]["tables"]);
    let plan = sandbox.json("explain case.json --pin 'rule my-split'");
    assert_eq!((count(&plan, "partial aggregate"), count(&plan, "remote broadcast")), (1, 0));
    assert_has(&plan.to_string(), "my-split");
}

#[test]
fn random_weights_and_row_counts_survive_a_recording() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(7);
    let mut amount = || 10f64.powf(random.f64() * 6.0 - 3.0);
    for _ in 0..4 {
        let mut weights = parse(WEIGHTS);
        let prices = weights.as_object_mut().unwrap().iter_mut().filter(|w| w.0 != "version");
        prices.for_each(|(_, price)| *price = amount().into());
        sandbox.write("weights.json", weights.to_string());
        let counts = json!([
            {"tables": ["orders"], "factor": amount()},
            {"tables": ["customer", "orders"], "rows": amount()},
        ]);
        sandbox.write("rows.json", json!({"version": 1, "counts": counts}).to_string());
        let first = recorded(&sandbox, "tpch/q3 --weights weights.json --row-counts rows.json");
        weights.as_object_mut().unwrap().remove("version");
        assert_kept(&json!({"weights": weights, "row_counts": counts}), &first["settings"]);
        sandbox.write("case.json", first.to_string());
        assert_eq!(recorded(&sandbox, "case.json"), first);
    }
}
