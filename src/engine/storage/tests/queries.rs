//! The built-in TPC-H queries.

use crate::catalog::Catalog;
use crate::engine::storage::tpch_queries;
use crate::frontend::sql::SqlPlanner;
use crate::plan::Operator;

#[test]
fn tpch_has_no_cross_join_but_with_a_single_row() {
    let planner = SqlPlanner::new(&Catalog::tpch(1.0).unwrap()).unwrap();
    let queries = tpch_queries(1.0);
    assert_eq!(queries.len(), 22);
    for (name, sql) in queries {
        let plan = planner.plan(&sql).unwrap_or_else(|error| panic!("{name}: {error}"));
        let keyless = plan
            .nodes
            .iter()
            .filter(|node| matches!(&node.operator, Operator::Join(join) if join.keys.is_empty()));
        let scalar_subqueries = usize::from(matches!(&*name, "q11" | "q22"));
        assert_eq!(keyless.count(), scalar_subqueries, "{name}:\n{plan}");
        assert_eq!(plan, planner.plan(&sql).unwrap(), "{name} is planned in two ways");
    }
}

#[test]
fn the_fraction_of_q11_follows_the_scale() {
    for (scale, fraction) in [(0.01, "* 0.01\n"), (1.0, "* 0.0001\n"), (1e5, "* 0.000000001\n")] {
        assert!(tpch_queries(scale)[10].1.contains(fraction), "at scale {scale}");
    }
}
