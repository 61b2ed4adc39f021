//! What other programs see in the plans that we write.

use ::substrait::proto::Plan;
use prost::Message;
use serde_json::{Value as Json, json};

use super::build::*;
use super::{optimized, read};
use crate::Optimizer;
use crate::plan::{DistributedPlan, Operator};
use crate::testing::random::for_all;

/// Every object under a field of this name.
pub(super) fn all<'a>(json: &'a Json, name: &str) -> Vec<&'a Json> {
    match json {
        Json::Object(fields) => fields
            .get(name)
            .into_iter()
            .chain(fields.values().flat_map(|it| all(it, name)))
            .collect(),
        Json::Array(items) => items.iter().flat_map(|item| all(item, name)).collect(),
        _ => Vec::new(),
    }
}

/// The plan as the `substrait` crate reads it, which must be the same from both forms.
pub(super) fn parsed(plan: &DistributedPlan) -> Json {
    let binary = Plan::decode(&plan.to_substrait().unwrap()[..]).unwrap();
    assert_eq!(serde_json::from_str::<Plan>(&plan.to_substrait_json().unwrap()).unwrap(), binary);
    serde_json::to_value(binary).unwrap()
}

fn sorted(words: impl Iterator<Item = String>) -> Vec<String> {
    let mut words: Vec<_> = words.collect();
    words.sort();
    words
}

/// Fails unless both describe the same exchanges and the same phases.
fn agree(plan: &DistributedPlan) -> Result<(), String> {
    let (ours, theirs): (Json, _) = (serde_json::from_str(&plan.to_json()).unwrap(), parsed(plan));
    let roots = ours["fragments"].as_array().unwrap().iter().map(|fragment| &fragment["root"]);
    let inner = all(&ours, "inputs").into_iter().filter_map(Json::as_array).flatten();
    let nodes: Vec<_> = roots.chain(inner).collect();
    let word = |json: &Json| json.as_str().unwrap().to_owned();
    let count = |json: &Json| json.as_array().map_or(0, Vec::len);

    let expected = nodes.iter().filter(|node| node["op"] == "exchange").map(|node| {
        let (form, keys) = match node["kind"].as_str().unwrap() {
            "hash" => ("scatterByFields", count(&node["keys"])),
            "round_robin" => ("roundRobin", 0),
            "broadcast" => ("broadcast", 0),
            _ => ("singleTarget", 0),
        };
        format!("{} {} {form} {keys}", word(&node["scope"]), word(&node["kind"]))
    });
    let found = all(&theirs, "exchange").into_iter().map(|exchange| {
        let forms = ["scatterByFields", "roundRobin", "broadcast", "singleTarget"];
        let form = forms.into_iter().find(|form| exchange.get(form).is_some()).unwrap();
        format!(
            "{} {form} {}",
            word(&exchange["common"]["hint"]["alias"]),
            count(&exchange[form]["fields"])
        )
    });
    let steps = nodes.iter().filter(|node| node["op"] == "aggregate").flat_map(|node| {
        let phase = move |call: &Json| match node["step"].as_str().unwrap() {
            "single" => "INITIAL_TO_RESULT",
            "partial" => "INITIAL_TO_INTERMEDIATE",
            "intermediate" => "INTERMEDIATE_TO_INTERMEDIATE",
            _ if call["distinct"] == true => "INITIAL_TO_RESULT",
            _ => "INTERMEDIATE_TO_RESULT",
        };
        let calls = node["calls"].as_array().into_iter().flatten();
        calls.map(move |call| format!("AGGREGATION_PHASE_{}", phase(call)))
    });
    let phases = all(&theirs, "measure").into_iter().map(|measure| word(&measure["phase"]));
    let (expected, found) = (sorted(expected.chain(steps)), sorted(found.chain(phases)));
    if expected == found { Ok(()) } else { Err(format!("{found:?} is not {expected:?}\n{plan}")) }
}

#[test]
fn random_plans_have_the_exchanges_and_phases_of_their_json() {
    for_all(150, |case| {
        let optimizer =
            Optimizer::builder().workers(case.cluster.workers).streams(case.cluster.streams);
        let plan =
            optimizer.random_costs(case.seed).build().unwrap().optimize(&case.plan()).unwrap();
        let lacks_form = |it: &Operator| {
            matches!(it, Operator::Unnest(_) | Operator::Write(_) | Operator::Extension(_))
        };
        match plan.nodes().any(|node| lacks_form(&node.operator)) {
            true => plan.to_substrait().err().map(drop).ok_or("an operator was left out".into()),
            false => agree(&plan),
        }
    });
}

#[test]
fn a_deep_plan_is_cut_into_relations_that_decoders_take() {
    let regroup = |input, _| {
        let groups = json!({"input": input, "groupingExpressions": [field(1)], "groupings": [{"expressionReferences": [0]}]});
        json!({"aggregate": with(groups, "measures", json!([{"measure": function("count", &[])}]))})
    };
    let plan = optimized(&read(&plan((0..40).fold(sales(), regroup), 2)).unwrap());
    agree(&plan).unwrap();
    let written = parsed(&plan);
    let relations = written["relations"].as_array().unwrap();
    assert!(relations.len() > 1 && relations.last().unwrap()["root"].is_object());
}

#[test]
fn a_parameter_survives() {
    let parameter = json!({"dynamicParameter": {"parameterReference": 2, "type": {"i32": {}}}});
    let plan =
        optimized(&read(&plan(filter(sales(), call("gt", &[field(0), parameter])), 2)).unwrap());
    assert_eq!(all(&parsed(&plan), "dynamicParameter")[0]["parameterReference"], 2);
}
