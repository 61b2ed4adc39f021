//! Reads a Substrait plan, places its exchanges, and writes it as Substrait again.
//!
//! `cargo run --example substrait_round_trip --no-default-features --features substrait`

use exchequer::Optimizer;
use exchequer::catalog::Catalog;
use exchequer::plan::LogicalPlan;
use prost::Message;

const CATALOG: &str = r#"{"version": 1, "tables": [{"name": "sales", "rows": 50000000, "columns": [
    {"name": "shop", "type": "INT", "distinct": 90000}, {"name": "amount", "type": "BIGINT"}]}]}"#;

/// `SELECT shop, sum(amount) AS total FROM sales GROUP BY shop`
const QUERY: &str = r#"{
  "extensions": [{"extensionFunction": {"functionAnchor": 1, "name": "sum:i64"}}],
  "relations": [{"root": {"names": ["shop", "total"], "input": {"aggregate": {
    "input": {"read": {
      "namedTable": {"names": ["sales"]},
      "baseSchema": {"names": ["shop", "amount"], "struct": {"types": [{"i32": {}}, {"i64": {}}]}}}},
    "groupingExpressions": [{"selection": {"directReference": {"structField": {"field": 0}}}}],
    "groupings": [{"expressionReferences": [0]}],
    "measures": [{"measure": {"functionReference": 1, "arguments": [
      {"value": {"selection": {"directReference": {"structField": {"field": 1}}}}}]}}]}}}}]}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let catalog = Catalog::from_json(CATALOG)?;
    let optimizer = Optimizer::builder().workers(8).build()?;
    let plan = optimizer.optimize(&LogicalPlan::from_substrait(QUERY.as_bytes(), &catalog)?)?;
    println!("{plan}");

    // Any consumer can decode the result.
    let bytes = plan.to_substrait()?;
    let decoded = serde_json::to_string(&substrait::proto::Plan::decode(&bytes[..])?)?;
    let exchanges = decoded.matches(r#""exchange":"#).count();
    assert_eq!(exchanges, plan.nodes().filter(|node| node.operator.name() == "exchange").count());
    assert!(decoded.contains("AGGREGATION_PHASE_INITIAL_TO_INTERMEDIATE"));
    println!("As Substrait: {} bytes, with {exchanges} exchange relations.", bytes.len());

    // It is still the same query, and can be planned for another cluster.
    let again = LogicalPlan::from_substrait(&bytes, &catalog)?;
    println!("{}", Optimizer::builder().workers(1).build()?.optimize(&again)?);
    Ok(())
}
