//! Plans for SQL, against the sketches in `shapes/`. `REWRITE=1` updates those.
//!
//! `catalog` takes a catalog's tables as JSON; before it, the tables are TPC-H's. `plan` takes SQL.
//! Its options are `workers`, `streams`, `strategy`, `disable`, `pin` (with `_` for a space), and
//! `expect` and `expect-not`, which name rules.

use datadriven::TestCase;
use exchequer::catalog::Catalog;
use exchequer::plan::DistributedPlan;
use exchequer::rule::RuleSet;
use exchequer::sql::SqlPlanner;
use exchequer::{Optimizer, Result, Strategy};

use crate::sketch::sketch;

#[test]
fn plans_have_the_expected_shapes() {
    datadriven::walk("tests/core/shapes", |file| {
        let mut planner = SqlPlanner::new(&Catalog::tpch(1.0).unwrap()).unwrap();
        file.run(|case| match case.directive.as_str() {
            "catalog" => {
                let json = format!(r#"{{"version": 1, "tables": [{}]}}"#, case.input);
                planner = SqlPlanner::new(&Catalog::from_json(&json).unwrap()).unwrap();
                "ok\n".into()
            }
            _ => {
                plan(&planner, case).map_or_else(|error| format!("{error}\n"), |plan| sketch(&plan))
            }
        });
    });
}

fn plan(planner: &SqlPlanner, case: &TestCase) -> Result<DistributedPlan> {
    let values = |option: &str| case.args.get(option).into_iter().flatten();
    let mut rules = RuleSet::built_in();
    values("disable").try_for_each(|name| rules.disable(name))?;
    let mut builder = Optimizer::builder().rules(rules);
    builder =
        values("workers").fold(builder, |builder, count| builder.workers(count.parse().unwrap()));
    builder =
        values("streams").fold(builder, |builder, count| builder.streams(count.parse().unwrap()));
    builder = values("pin").fold(builder, |builder, choice| builder.pin(&choice.replace('_', " ")));
    if values("strategy").any(|name| name == "greedy") {
        builder = builder.strategy(Strategy::Greedy);
    }
    let plan = builder.build()?.optimize(&planner.plan(&case.input)?)?;
    let uses = |name: &String| {
        plan.search.rewrites.contains(name)
            || plan.nodes().any(|node| node.rule.as_deref() == Some(name))
    };
    let missing = values("expect").filter(|name| !uses(name));
    let wrong: Vec<_> = missing.chain(values("expect-not").filter(|name| uses(name))).collect();
    let rewrites = std::env::var_os("REWRITE").is_some();
    assert!(wrong.is_empty() || rewrites, "wrong about {wrong:?}: {}\n{plan}", case.input);
    wrong.iter().for_each(|name| eprintln!("wrong about {name}: {}", case.input));
    Ok(plan)
}
