//! Small queries on TPC-H's tables, made with the builder so that they also run on the light core.

use exchequer::catalog::Catalog;
use exchequer::plan::*;
use exchequer::rule::RuleSet;
use exchequer::{Optimizer, OptimizerBuilder};

pub fn scan(builder: &mut PlanBuilder, table: &str) -> Relation {
    builder.scan(Catalog::tpch(1.0).unwrap().table(table).unwrap()).unwrap()
}

pub fn finish(builder: PlanBuilder, result: Relation, name: &str) -> LogicalPlan {
    let column = builder.column(&result, name).unwrap();
    builder.output(result, [(name, column)]).unwrap()
}

pub fn count_by(keys: &[&str]) -> LogicalPlan {
    let mut builder = PlanBuilder::new();
    let lines = scan(&mut builder, "lineitem");
    let keys: Vec<_> = keys.iter().map(|key| builder.column(&lines, key).unwrap()).collect();
    let count = builder.call("n", "count", Vec::new(), DataType::BigInt);
    let counted = builder.aggregate(lines, &keys, vec![count]).unwrap();
    finish(builder, counted, "n")
}

pub fn join(kind: JoinKind, [left, right]: [(&str, &str); 2]) -> LogicalPlan {
    let mut builder = PlanBuilder::new();
    let inputs = [left, right].map(|(table, key)| {
        let rows = scan(&mut builder, table);
        (builder.column(&rows, key).unwrap(), rows)
    });
    let [(left_key, probe), (right_key, build)] = inputs;
    let joined = builder.join(probe, build, Join::new(kind, vec![(left_key, right_key)])).unwrap();
    finish(builder, joined, left.1)
}

pub fn with_rules(disabled: &[&str], text: &str) -> OptimizerBuilder {
    let mut rules = RuleSet::built_in();
    disabled.iter().for_each(|name| rules.disable(name).unwrap());
    rules.add("mine.rules", text).unwrap();
    Optimizer::builder().rules(rules)
}

pub fn optimize(
    builder: OptimizerBuilder,
    plan: &LogicalPlan,
) -> exchequer::Result<DistributedPlan> {
    builder.build()?.optimize(plan)
}
