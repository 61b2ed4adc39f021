//! Real output against the published schemas, and round trips of random plans.

use std::sync::LazyLock;

use jsonschema_valid::{Config, schemas::Draft};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value as Json, json};

use super::json::{Document, LogicalDocument, print};
use super::tests::sample;
use crate::Optimizer;
use crate::catalog::{Catalog, CatalogFile};
use crate::plan::DistributedPlan;
use crate::testing::random::{Case, for_all};

const CATALOG_SCHEMA: &str = include_str!("../../schemas/catalog.schema.json");

static PLAN_SCHEMA: LazyLock<Json> =
    LazyLock::new(|| include_str!("../../schemas/plan.schema.json").parse().unwrap());

/// `REWRITE=1` updates the files.
#[test]
fn the_schemas_are_those_of_the_types() {
    fn check<T: JsonSchema>(name: &str) {
        let tidy = RecursiveTransform(|schema: &mut Schema| {
            let is_closed = |key| schema.get(key) == Some(&json!(false));
            if is_closed("additionalProperties") || is_closed("unevaluatedProperties") {
                schema.ensure_object().entry("properties").or_insert(json!({}))["comment"] =
                    json!(true);
            }
            schema.remove("format");
            if let Some(Json::String(text)) = schema.get_mut("description") {
                *text = text.replace('\n', " ");
            }
        });
        let generator = SchemaSettings::draft2020_12().with_transform(tidy).into_generator();
        let mut schema = generator.into_root_schema_for::<T>();
        schema.insert("title".into(), format!("exchequer {name}").into());
        let (path, text) =
            (format!("schemas/{name}.schema.json"), print(crate::json::encode(&schema)));
        if std::env::var_os("REWRITE").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert!(std::fs::read_to_string(&path).unwrap() == text, "{path} is out of date");
    }
    check::<CatalogFile>("catalog");
    check::<Document>("plan");
    check::<LogicalDocument>("logical-plan");
}

/// It passes over the keywords that draft 7 lacks.
fn validate(schema: &Json, text: &str) -> Result<(), String> {
    let (config, json) = (Config::from_schema(schema, Some(Draft::Draft7)).unwrap(), text.parse());
    config.validate(&json.unwrap()).map_err(|errors| errors.map(|it| it.to_string()).collect())
}

fn random_plan(case: &Case) -> DistributedPlan {
    let optimizer = Optimizer::builder().workers(case.cluster.workers).random_costs(case.seed);
    optimizer.plan_version(2).build().unwrap().search(&case.plan(), None).unwrap()
}

#[test]
fn the_schema_takes_a_measured_plan_and_no_damaged_one() {
    assert_eq!(validate(&PLAN_SCHEMA, &sample().to_json()), Ok(()));
    for (pointer, value) in [
        ("/version", json!(3)),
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
