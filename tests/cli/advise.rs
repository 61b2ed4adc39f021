//! `exchequer advise`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, items, number, parse};

fn layout<'a>(catalog: &'a Value, name: &str) -> &'a Value {
    &items(&catalog["tables"]).iter().find(|table| table["name"] == name).unwrap()["layout"]
}

#[test]
fn joined_tables_are_laid_out_alike_and_the_catalog_saves_what_is_told() {
    let sandbox = Sandbox::new();
    let suite = "tpch --only q4,q12 --data tpch:100 --workers 16";
    let outcome = sandbox.fails(0, &format!("advise {suite}"), "hash(l_orderkey)");
    let catalog = parse(&outcome.stdout);
    assert_eq!(layout(&catalog, "orders"), &json!({"kind": "hash", "keys": ["o_orderkey"]}));
    assert!(layout(&catalog, "nation").is_null());
    sandbox.write("laid-out.json", &outcome.stdout);
    let report =
        sandbox.json(&format!("bench {suite} --repeat 1 --variant 'new=--data laid-out.json'"));
    let [before, after] = [0, 1].map(|at| number(&report["summaries"][at]["total"]["cost"]));
    assert!(after < before);
    assert_has(&outcome.stderr, &format!("a ratio of {:.3}.", after / before));
}

#[test]
fn replicas_stay_within_the_limit_on_copies() {
    let sandbox = Sandbox::new();
    let advise = "advise --data tpch:100 --workers 16 \
                  -c 'select count(*) from customer join nation on c_nationkey = n_nationkey'";
    assert_eq!(layout(&parse(&sandbox.ok(advise)), "nation")["kind"], "replicated");
    assert!(!sandbox.ok(&format!("{advise} --max-copies 1")).contains("replicated"));
    sandbox.fails(2, &format!("{advise} --max-copies 0.5"), "1 or more");
}

#[test]
fn a_sorted_table_is_cut_into_ranges() {
    let advise = "advise --data tpch:100 --workers 16 \
                  -c 'select * from orders order by o_orderdate'";
    assert_eq!(layout(&parse(&Sandbox::new().ok(advise)), "orders")["kind"], "range");
}
