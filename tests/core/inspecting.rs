//! What a host's estimator sees and sets, and what a search tells of itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use exchequer::host::{RowEstimator, Subplan};
use exchequer::plan::*;
use exchequer::{ErrorKind, Optimizer, Result};

use crate::queries::{count_by, optimize};
use crate::tpch;
use crate::written::Query;

struct Rows<F>(F);

impl<F: Fn(&Subplan) -> Option<f64> + Send + Sync> RowEstimator for Rows<F> {
    fn rows(&self, subplan: &Subplan) -> Option<f64> {
        self.0(subplan)
    }
}

struct DistinctParts(f64);

impl RowEstimator for DistinctParts {
    fn rows(&self, _: &Subplan) -> Option<f64> {
        None
    }

    fn distinct(&self, subplan: &Subplan, column: ColumnId) -> Option<f64> {
        let is_part = *subplan.columns()[column].name == *"l_partkey";
        (is_part && subplan.inputs().is_empty()).then_some(self.0)
    }
}

#[test]
fn the_estimator_sees_labels_and_statistics() -> Result<()> {
    let q = Query::new(1.0);
    let joined = q.from("nation").label(1).cross(q.from("supplier, region"));
    let joined = joined.filter("(and (= n_nationkey s_nationkey) (= n_regionkey r_regionkey))");
    let query = joined.label(2).select("s_name");
    let estimator = Rows(|subplan: &Subplan| {
        if subplan.label()? == 2 {
            return Some(77.0);
        }
        let (key, _) = subplan.columns().iter().find(|(_, it)| *it.name == *"n_regionkey")?;
        let known = subplan.statistics(key)?;
        assert_eq!((known.null_fraction, known.range), (0.0, Some((0.0, 4.0))));
        Some(known.distinct * 100.0)
    });
    let plan = optimize(Optimizer::builder().row_estimator(estimator), &query)?;
    let rows =
        BTreeMap::from_iter(plan.nodes().filter_map(|it| Some((it.label?, it.rows.round()))));
    assert_eq!(rows, [(1, 500.0), (2, 77.0)].into());
    Ok(())
}

#[test]
fn the_estimator_sets_distinct_counts() -> Result<()> {
    let groups = |count| {
        let optimizer = Optimizer::builder().row_estimator(DistinctParts(count));
        optimize(optimizer, &count_by(&["l_partkey"]))
            .map(|plan| plan.fragments[0].root.rows.round())
    };
    assert_eq!([groups(12.0)?, groups(3e6)?], [12.0, 3e6]);
    assert_eq!(groups(-1.0).unwrap_err().kind(), ErrorKind::Host);
    Ok(())
}

#[test]
fn a_subplan_has_one_id_whatever_the_cluster_and_the_estimates() -> Result<()> {
    let joins = |workers, lines: f64| {
        let seen = Arc::new(Mutex::new(BTreeMap::new()));
        let log = seen.clone();
        let estimator = Rows(move |subplan: &Subplan| {
            let mut tables = subplan.tables();
            tables.sort();
            let known = log.lock().unwrap().insert(subplan.id(), tables.clone());
            assert!(known.is_none_or(|known| known == tables));
            (tables == ["lineitem".into()]).then_some(lines)
        });
        let mut rules = exchequer::rule::RuleSet::built_in();
        let all = rules.clone();
        for rule in all.listing().iter().filter(|rule| rule.kind == "logical") {
            rules.disable(rule.name)?;
        }
        let optimizer = Optimizer::builder().rules(rules).workers(workers).row_estimator(estimator);
        optimize(optimizer, &tpch::query(5).normalize()?).map(|_| seen.lock().unwrap().clone())
    };
    let ids = joins(2, 1e9)?;
    assert!(ids.len() > 30 && ids == joins(64, 1.0)?);
    Ok(())
}

#[test]
fn why_names_the_nodes_of_the_plan_and_what_lost() -> Result<()> {
    let (optimizer, query) = (Optimizer::builder().build()?, tpch::query(3).normalize()?);
    let (plan, why) = (optimizer.optimize(&query)?, optimizer.why(&query)?);
    assert!((why.cost / plan.cost.total() - 1.0).abs() < 1e-6);
    for decision in &why.decisions {
        let node = plan.nodes().find(|node| node.id == decision.node).unwrap();
        assert_eq!(node.rule.as_deref(), Some(&*decision.chosen.rule));
        assert!(decision.lost.iter().all(|it| it.reason.is_some()) && !decision.tables.is_empty());
    }
    assert!(
        why.to_string().contains("  lost ")
            && serde_json::to_value(&why).unwrap()["cost"] == why.cost
    );

    let [best, other] = optimizer.weigh(&query, "broadcast lineitem")?.plans.unwrap();
    assert!(best == plan && other.cost.total() > plan.cost.total());
    Ok(())
}

#[test]
fn a_loser_is_dearer_by_the_difference_of_the_costs_shown() -> Result<()> {
    let optimizer = Optimizer::builder().plan_version(2).build()?;
    let q = Query::new(1.0);
    let joined = q.from("lineitem, supplier").filter("(= l_suppkey s_suppkey)");
    let stops_early = joined.limit(10).select("s_name l_quantity");
    for query in [tpch::query(10), tpch::query(15), stops_early] {
        let mut gaps = Vec::new();
        for decision in optimizer.why(&query.normalize()?)?.decisions {
            for lost in decision.lost {
                let Some(rest) = lost.reason.as_ref().and_then(|it| it.strip_prefix("dearer by "))
                else {
                    continue;
                };
                let told: f64 = rest.split(' ').next().unwrap().replace(',', "").parse().unwrap();
                gaps.push((told, lost.cost - decision.chosen.cost));
            }
        }
        assert!(!gaps.is_empty());
        gaps.retain(|(told, actual)| (told - actual).abs() > 0.51);
        assert!(gaps.is_empty(), "{gaps:?}");
    }
    Ok(())
}

#[test]
fn sampled_plans_differ_and_can_be_costed_under_other_estimates() -> Result<()> {
    let (optimizer, query) = (Optimizer::builder().build()?, count_by(&["l_partkey"]));
    let plans = optimizer.sample(&query, 3, 1)?;
    assert!(plans.len() == 3 && plans[0] != plans[1] && plans == optimizer.sample(&query, 3, 1)?);
    let larger =
        Rows(|subplan: &Subplan| subplan.inputs().is_empty().then(|| 10.0 * subplan.rows()));
    let larger = Optimizer::builder().row_estimator(larger).build()?;
    for mut plan in plans {
        assert!(larger.cost(&plan)?.cost.total() > 2.0 * optimizer.cost(&plan)?.cost.total());
        plan.fragments.pop();
        assert_eq!(optimizer.cost(&plan).unwrap_err().kind(), ErrorKind::Verification);
    }
    Ok(())
}
