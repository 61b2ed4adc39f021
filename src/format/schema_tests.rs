//! Real output against the published schemas, and round trips of random plans.

use std::sync::LazyLock;

use jsonschema_valid::{Config, schemas::Draft};
use serde_json::{Value as Json, json};

use super::tests::sample;
use crate::Optimizer;
use crate::catalog::Catalog;
use crate::plan::DistributedPlan;
use crate::testing::random::{Case, for_all};

const CATALOG_SCHEMA: &str = include_str!("../../schemas/catalog.schema.json");

/// The plan's schema with the catalog's inside it, since the validator opens no other file.
static PLAN_SCHEMA: LazyLock<Json> = LazyLock::new(|| {
    let inside = "#/$defs/catalog/";
    let plan = include_str!("../../schemas/plan.schema.json");
    let mut plan: Json = plan.replace("catalog.schema.json#/", inside).parse().unwrap();
    plan["$defs"]["catalog"] = CATALOG_SCHEMA.replace("#/", inside).parse().unwrap();
    plan
});

/// The schemas use no keyword that draft 7 lacks.
fn validate(schema: &Json, text: &str) -> Result<(), String> {
    let (config, json) = (Config::from_schema(schema, Some(Draft::Draft7)).unwrap(), text.parse());
    config.validate(&json.unwrap()).map_err(|errors| errors.map(|it| it.to_string()).collect())
}

fn random_plan(case: &Case) -> DistributedPlan {
    let optimizer = Optimizer::builder().workers(case.cluster.workers).random_costs(case.seed);
    optimizer.build().unwrap().search(&case.plan(), None).unwrap()
}

#[test]
fn the_schema_takes_a_measured_plan_and_no_damaged_one() {
    assert_eq!(validate(&PLAN_SCHEMA, &sample().to_json()), Ok(()));
    for (pointer, value) in [
        ("/version", json!(2)),
        ("/fragments/0/root/inputs/0/kind", json!("inner")),
        ("/fragments/0/root/inputs/0/need/workers/kind", json!("unknown")),
        ("/fragments/1/root/op", json!("join")),
        ("/fragments/1/root/calls/0/args/0", json!({"call": "abs"})),
        ("/tables/0/columns/0/name", json!("")),
    ] {
        let mut json: Json = sample().to_json().parse().unwrap();
        *json.pointer_mut(pointer).unwrap() = value;
        assert!(validate(&PLAN_SCHEMA, &json.to_string()).is_err(), "{pointer}");
    }
}

#[test]
fn random_plans_fit_the_schema_and_survive_a_round_trip() {
    for_all(200, |case| {
        let plan = random_plan(case);
        let json = plan.to_json();
        match DistributedPlan::from_json(&json) {
            // The validator takes most of the time.
            Ok(loaded) if loaded == plan && case.seed % 5 > 0 => Ok(()),
            Ok(loaded) if loaded == plan => validate(&PLAN_SCHEMA, &json),
            other => Err(format!("{plan:?}\nloads as\n{other:?}")),
        }
    });
}

#[test]
fn random_catalogs_fit_the_schema_and_survive_a_round_trip() {
    for_all(200, |case| {
        let json = case.catalog().to_json();
        match Catalog::from_json(&json) {
            Ok(loaded) if loaded == case.catalog() => {
                validate(&CATALOG_SCHEMA.parse().unwrap(), &json)
            }
            other => Err(format!("{json}\nloads as\n{other:?}")),
        }
    });
}
