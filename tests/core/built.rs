//! Built plans get what SQL gets, and can be walked, rewritten and stored.

use exchequer::host::Capability;
use exchequer::plan::*;
use exchequer::{ErrorKind, Optimizer, Result};

use crate::queries::optimize;
use crate::sketch::sketch;
use crate::written::{Query, Rows};

fn planned(query: &LogicalPlan) -> DistributedPlan {
    optimize(Optimizer::builder(), query).unwrap()
}

fn labels(plan: &DistributedPlan) -> Vec<(u64, &str)> {
    let mut labels =
        Vec::from_iter(plan.nodes().filter_map(|it| Some((it.label?, it.operator.name()))));
    labels.sort();
    labels
}

#[test]
fn a_filter_sinks_below_a_projection_a_grouping_and_a_window_only_when_asked() -> Result<()> {
    type Step = fn(Rows) -> Rows;
    let steps: [(Step, &str); 3] = [
        (|rows| rows.with("x", "(* l_tax l_discount)").group("l_partkey x", &[]), "aggregate"),
        (|rows| rows.group("l_partkey", &["x sum l_tax"]), "aggregate"),
        (|rows| rows.rank("x", "l_partkey", "l_tax"), "window"),
    ];
    for (step, name) in steps {
        let (late, early, condition) = (Query::new(100.0), Query::new(100.0), "(< l_partkey 99)");
        let on_top = step(late.from("lineitem").label(1)).label(2).filter(condition).select("x");
        let by_hand = step(early.from("lineitem").filter(condition)).select("x");
        let [asked, unasked, best] = [&on_top.normalize()?, &on_top, &by_hand].map(planned);
        assert_eq!(asked.cost, best.cost);
        assert!(unasked.cost.total() > 3.0 * best.cost.total());
        assert_eq!(labels(&asked), [(1, "scan"), (2, name)]);
        assert_eq!(&asked.fragments[0].root.operator, on_top.root().operator());
        assert!(on_top.columns().iter().all(|(id, column)| asked.columns[id] == *column));
    }
    Ok(())
}

#[test]
fn labels_stay_on_the_operators_of_a_subquery() {
    let q = Query::new(1.0);
    let customers = q.from("customer").label(1);
    let orders = q.from("orders").label(2).filter("(= o_custkey c_custkey)");
    let counted = customers.scalar(orders.group("", &["n count"]).label(3));
    let plan = planned(&counted.select("c_name n"));
    assert_eq!(labels(&plan), [(1, "scan"), (2, "scan"), (3, "aggregate")], "{plan}");
}

#[test]
fn operands_of_two_types_are_hashed_only_if_no_value_changes() -> Result<()> {
    let keys = |condition| {
        let q = Query::new(1.0);
        let rows = q.from("nation").cross(q.from("part").with("ratio", "(/ p_size 2)"));
        let plan = planned(&rows.filter(condition).select("n_name").normalize().unwrap());
        assert!(!plan.to_string().contains("mixed"), "{plan}");
        let mut joins = plan.nodes().filter_map(|node| match &node.operator {
            Operator::Join(join) => Some(join.keys.len()),
            _ => None,
        });
        joins.next()
    };
    assert_eq!([keys("(= n_nationkey p_size)"), keys("(= n_nationkey ratio)")], [Some(1), Some(0)]);
    Ok(())
}

#[test]
fn an_outer_column_that_no_join_supplies_is_refused() {
    let refusal = |kind| {
        let q = Query::new(1.0);
        let (nation, region) = (q.from("nation"), q.from("region"));
        let region = region.filter("(= r_regionkey n_regionkey)");
        let joined = nation.join(kind, region, "(= 1 1)");
        joined.try_select("r_name").err().map(|error| error.to_string())
    };
    assert_eq!(refusal(JoinKind::Left), None);
    let fault = "reads column `n_regionkey`, which neither its input nor an enclosing query gives";
    assert!(
        [JoinKind::Right, JoinKind::Full]
            .map(refusal)
            .iter()
            .all(|it| it.as_ref().unwrap().ends_with(fault))
    );
}

#[test]
fn a_shared_subplan_runs_once_unless_the_engine_cannot_store_it() -> Result<()> {
    let query = |limit: Option<u64>| {
        let q = Query::new(1.0);
        let sums = q.from("orders").label(7).group("o_custkey", &["total sum o_totalprice"]);
        let shared = limit.into_iter().fold(sums, Rows::limit).share("total");
        let most = q.read(&shared).group("", &["most max total"]);
        q.read(&shared).scalar(most).filter("(= total most)").select("total")
    };
    let scans = |plan: &DistributedPlan| sketch(plan).matches("orders").count();
    let unshared = || Optimizer::builder().without(Capability::SharedSubplans);
    assert_eq!(scans(&planned(&query(None))), 1);
    assert_eq!(labels(&optimize(unshared(), &query(None))?), [(7, "scan"); 2]);
    // Two copies of a limit might keep different rows.
    let shared = |limit| query(limit).normalize().map(|plan| plan.shared().len());
    assert_eq!([shared(None)?, shared(Some(9))?], [0, 1]);
    assert_eq!(optimize(unshared(), &query(Some(9))).unwrap_err().kind(), ErrorKind::NoPlan);
    Ok(())
}

#[test]
fn a_plan_can_be_walked_and_rewritten() -> Result<()> {
    let q = Query::new(1.0);
    let query = q.from("nation").label(5).group("n_regionkey", &["n count"]).select("n");
    let walk = |plan: &LogicalPlan| {
        Vec::from_iter(plan.root().descendants().map(|it| (it.operator().name(), it.label())))
    };
    assert_eq!(walk(&query), [("output", None), ("aggregate", None), ("scan", Some(5))]);
    assert_eq!(query.rewrite(PlanBuilder::add)?, query);

    let sampled = query.rewrite(|builder, operator, inputs| {
        let is_scan = inputs.is_empty();
        let rows = builder.add(operator, inputs)?;
        if is_scan { builder.limit(rows, 0, Some(3)) } else { Ok(rows) }
    })?;
    assert_eq!(walk(&sampled)[2..], [("limit", Some(5)), ("scan", None)]);

    let ungrouped = query.rewrite(|builder, operator, mut inputs| match operator {
        Operator::Aggregate(_) => Ok(inputs.remove(0)),
        other => builder.add(other, inputs),
    });
    assert_eq!(
        ungrouped.unwrap_err().to_string(),
        "output reads column `n`, which its input lacks"
    );
    Ok(())
}

const STORED: &str = include_str!("fixtures/logical-plan-1.json");

#[test]
fn a_file_of_the_first_version_always_loads() -> Result<()> {
    let query = LogicalPlan::from_json(STORED)?;
    assert_eq!((query.shared().len(), labels(&planned(&query))), (1, vec![(7, "scan")]));
    assert!(sketch(&planned(&query)).contains("anti join"));
    Ok(())
}

#[test]
fn a_damaged_file_is_refused_with_its_place() {
    for (old, new, fault) in [
        (r#""version": 1"#, r#""version": 2"#, "only version 1 can be read"),
        (r#""inputs": [0, 2]"#, r#""inputs": [0, 0]"#, "node 3: its input 0 is no earlier node"),
        (r#""inputs": [0, 2]"#, r#""inputs": [0]"#, "node 3: join has the wrong number of inputs"),
        (r#""source": 0"#, r#""source": 1"#, "node 0: no shared subplan 1 comes before it"),
        (r#""step": "single""#, r#""step": "partial""#, "shared subplan 0: node 1: such a `limit`"),
        (r#""kind": "anti""#, r#""kind": "full""#, "neither its input nor an enclosing query"),
    ] {
        let error = LogicalPlan::from_json(&STORED.replace(old, new)).unwrap_err();
        assert!(error.kind() == ErrorKind::Plan && error.to_string().contains(fault), "{error}");
    }
}
