//! That pruning keeps the optimum under any rules, and that every guard of a rule refuses somewhere.

use std::sync::Arc;

use fastrand::Rng;

use crate::catalog::{Layout, Table, TableColumn};
use crate::cost::CostWeights;
use crate::plan::{Cost, DataType, Join, JoinKind, LogicalPlan, PlanBuilder};
use crate::rule::RuleSet;
use crate::{Optimizer, OptimizerBuilder, Result};

/// Runs a join as a limit of its left input, so that the right one costs nothing. It gives other
/// rows, which no search can know.
const SKIPS_AN_INPUT: &str = "(rule skip (need ?any (join semi ?on ?left ?right))
    => (filter none (need any ?left)))";
/// Reaches past a projection and a join, which the bounds would otherwise charge for.
const SKIPS_A_JOIN: &str = "(rule skip-deeper
    (need ?any (aggregate partial ?keys ?calls (join ?kind ?on ?left ?right)))
    (if (gives ?left ?keys))
    => (aggregate partial ?keys ?calls (need any ?left)))";
const MAKES_A_CYCLE: &str = "(rule wrap (scan ?table) => (filter none (scan ?table)))";

/// The candidates that were costed with bounds and without, once both searches agree on the cost.
fn compare(optimizer: OptimizerBuilder, query: &LogicalPlan) -> Result<[usize; 2]> {
    // A host's model has no bounds, even if its prices are ours.
    let unbounded = optimizer.clone().cost_model(CostWeights::default());
    let [on, off] = [optimizer, unbounded].map(|it| it.build()?.search(query, None));
    assert_eq!(on.is_ok(), off.is_ok());
    let (Ok(on), Ok(off)) = (on, off) else { return Ok([0; 2]) };
    assert!(on.cost.total() <= off.cost.total() * Cost::ROUNDING, "{on}\n{off}");
    Ok([on.search.candidates, off.search.candidates])
}

/// Counts the rows of a join of six to eight tables of all sizes and layouts, by one column.
fn random_join(random: &mut Rng) -> Result<LogicalPlan> {
    let mut builder = PlanBuilder::new();
    let scan = |builder: &mut PlanBuilder, random: &mut Rng, name: String| {
        let column = |at| TableColumn::new(&format!("c{at}"), DataType::Int);
        let mut table = Table::new(&name, (0..3).map(column).collect());
        let rows = 10f64.powf(1.0 + 7.0 * random.f64());
        for column in &mut table.columns {
            column.statistics.distinct = Some(rows.powf(0.5 + 0.5 * random.f64()));
        }
        table.rows = Some(rows);
        table.layout = match random.u8(..8) {
            0 => Layout::Replicated,
            1 => Layout::Hash(vec![0], Default::default()),
            _ => Layout::Spread,
        };
        builder.scan_columns(&Arc::new(table), &name, &[0, 1, 2])
    };
    let (mut joined, mut columns) = scan(&mut builder, random, "t0".into())?;
    for number in 1..random.usize(6..=8) {
        let (rows, own) = scan(&mut builder, random, format!("t{number}"))?;
        let kind = [JoinKind::Left, JoinKind::Semi].get(random.usize(..8)).copied();
        let keys = vec![(columns[random.usize(..columns.len())], own[random.usize(..3)])];
        joined = builder.join(joined, rows, Join::new(kind.unwrap_or(JoinKind::Inner), keys))?;
        columns.extend(own.into_iter().filter(|_| kind.is_none()));
    }
    let count = builder.call("n", "count", Vec::new(), DataType::BigInt);
    let result = [("n", count.output)];
    let groups = builder.aggregate(joined, &columns[..1], vec![count])?;
    builder.output(groups, result)
}

#[test]
fn bounds_keep_the_optimum_of_large_joins_and_prune_under_any_rules() -> Result<()> {
    let names =
        RuleSet::built_in().listing().iter().map(|it| it.name.to_owned()).collect::<Vec<_>>();
    for added in ["", SKIPS_AN_INPUT, SKIPS_A_JOIN, MAKES_A_CYCLE] {
        let mut totals = [0; 2];
        for seed in 0..12 {
            let (random, mut rules) = (&mut Rng::with_seed(seed), RuleSet::built_in());
            rules.add("added.rules", added)?;
            for _ in 0..seed % 3 * 6 {
                rules.disable(&names[random.usize(..names.len())])?;
            }
            let optimizer =
                Optimizer::builder().plan_version(2).rules(rules).workers(random.u32(2..40));
            let [on, off] = compare(optimizer, &random_join(random)?)?;
            totals = [totals[0] + on, totals[1] + off];
        }
        assert!(totals[0] < totals[1], "{totals:?} with {added}");
    }
    Ok(())
}

#[cfg(feature = "cli")]
mod on_sql {
    use std::collections::BTreeSet;

    use super::*;
    use crate::catalog::Catalog;
    use crate::engine::storage::tpch_queries;
    use crate::plan::Extension;
    use crate::property::{Need, StreamNeed, WorkerNeed};
    use crate::rule::Clause;
    use crate::sql::SqlPlanner;
    use crate::testing::random::Case;

    #[test]
    fn bounds_keep_the_optimum_of_tpch() -> Result<()> {
        let planner = SqlPlanner::new(&Catalog::tpch(100.0)?)?;
        let mut totals = [0; 2];
        for (_, sql) in tpch_queries(100.0) {
            let [on, off] =
                compare(Optimizer::builder().plan_version(2).workers(16), &planner.plan(&sql)?)?;
            totals = [totals[0] + on, totals[1] + off];
        }
        assert!(2 * totals[0] < totals[1], "{totals:?}");
        Ok(())
    }

    /// What SQL cannot say: an extension that runs on one worker, and a result that stays there.
    fn of_a_host() -> Result<LogicalPlan> {
        let (catalog, mut builder) = (Catalog::tpch(1.0)?, PlanBuilder::new());
        let [nation, region] =
            ["nation", "region"].map(|it| builder.scan(catalog.table(it).unwrap()));
        let single = Need::new(WorkerNeed::Single, StreamNeed::Any);
        let rows = builder.extension(
            nation?,
            Some(region?),
            Extension::new("pair", vec![single.clone(); 2]),
        )?;
        let name = builder.column(&rows, "n_name")?;
        builder.partitioned_output(rows, [("name", name)], single)
    }

    #[test]
    fn every_guard_refuses_some_match() -> Result<()> {
        let optimizer = Optimizer::builder().plan_version(2).build()?;
        let mut waiting = BTreeSet::new();
        for rule in optimizer.rules.names().filter_map(|name| optimizer.rules.named(name)) {
            let is_guard =
                |at: &usize| matches!(rule.clauses[*at], Clause::Guard(..) | Clause::OneOf(..));
            waiting
                .extend((0..rule.clauses.len()).filter(is_guard).map(|at| (rule.name.clone(), at)));
        }
        let planner = SqlPlanner::new(&Catalog::tpch(1.0)?)?;
        let written =
            include_str!("refusals.sql").split_terminator(";\n").map(|sql| planner.plan(sql));
        for query in
            written.chain([of_a_host()]).chain((0..1500).map(|seed| Ok(Case::new(seed).plan())))
        {
            optimizer.with_cheaper_form(&query?, true, None, |search| {
                let trace = search.memo.placer.space.hooks.trace.as_ref().unwrap().borrow();
                waiting
                    .retain(|(rule, at)| trace.get(rule).is_none_or(|it| !it.refused.contains(at)));
            })?;
            if waiting.is_empty() {
                break;
            }
        }
        let text = |(rule, at): &(Arc<str>, _)| {
            format!("{rule}: {:?}", optimizer.rules.named(rule).unwrap().clause(*at))
        };
        assert!(
            waiting.is_empty(),
            "add to refusals.sql for {:#?}",
            Vec::from_iter(waiting.iter().map(text))
        );
        Ok(())
    }
}
