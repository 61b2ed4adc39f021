//! Large queries plan, and those just past a limit are refused. Tests run on small stacks.

use super::planner;
use crate::catalog::{Catalog, Table, TableColumn};
use crate::frontend::sql::SqlPlanner;
use crate::frontend::sql::limits::*;
use crate::host::Capability;
use crate::plan::{DataType, Operator};
use crate::{Optimizer, Strategy};

fn listed(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn nested(depth: usize, open: &str, inner: &str, close: &str) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[track_caller]
fn scans(sql: &str) -> usize {
    let plan = planner().plan(sql).unwrap();
    plan.nodes.iter().filter(|node| matches!(node.operator, Operator::Scan(_))).count()
}

#[track_caller]
fn assert_exceeds(limit: &Limit, sql: &str) {
    let error = planner().plan(sql).expect_err("the query planned").to_string();
    assert!(error.contains(&limit.exceeded().to_string()), "{error}");
}

fn join_of(tables: usize) -> String {
    let join = |n| format!("join v v{} on v{}.k = v{n}.k", n + 1, n + 1);
    format!("select v0.note from v v0 {}", listed(tables - 1, " ", join))
}

/// Each view reads the one before it `fold` times.
fn chained_views(count: usize, fold: usize) -> String {
    let view = |n| {
        let body = listed(fold, " union all ", |_| format!("select k from w{n}"));
        format!("create view w{} as {body};", n + 1)
    };
    format!("create view w0 as select k from v; {}", listed(count, " ", view))
}

/// Chains of so many links, each of which needs the one before it twice.
const CHAINS: [fn(usize) -> String; 5] = [
    |links| {
        let step = |n| {
            let next = format!("select min(x) as seen from u where id = e0.who and x > e{n}.seen");
            format!("left join lateral ({next}) e{} on true", n + 1)
        };
        format!(
            "select * from (select id as who, a as seen from t) e0 {}",
            listed(links, " ", step)
        )
    },
    |links| {
        let count = "(select count(*) from u where x > p.k)";
        let stage = |n| format!(", w{} as (select {count} as k from w{n} p)", n + 1);
        format!("with w0 as (select k from v){} select k from w{links}", listed(links, "", stage))
    },
    self_joins,
    |links| format!("select count(*) from ({}) s", self_joins(links.min(12))),
    |links| format!("{} select k from w{links}", chained_views(links, 2)),
];

fn self_joins(links: usize) -> String {
    let link = |n| format!(", w{} as (select l.k from w{n} l join w{n} r on l.k = r.k + 1)", n + 1);
    format!("with w0 as (select k from v){} select k from w{links}", listed(links, "", link))
}

#[test]
fn a_plan_grows_in_proportion_to_a_chain() {
    for chain in CHAINS {
        let [short, long] = [10, 40].map(|links| {
            let plan = planner().plan(&chain(links)).unwrap();
            plan.shared.iter().chain([&plan]).map(|part| part.nodes.len()).sum::<usize>()
        });
        assert!(long <= 4 * short && short < 400, "{short} and {long}: {}", chain(2));
    }
}

/// The verifier's facts would double at each link.
#[test]
fn a_long_funnel_is_planned_and_verified() {
    let plan = planner().plan(&CHAINS[0](30)).unwrap();
    let plan = Optimizer::builder().plan_version(2).build().unwrap().optimize(&plan).unwrap();
    assert!(plan.nodes().count() < 30 * 30, "{}", plan.nodes().count());
}

#[test]
fn a_chain_plans_for_an_engine_that_stores_nothing() {
    let optimizer = Optimizer::builder().without(Capability::SharedSubplans);
    let optimizer = optimizer.strategy(Strategy::Greedy).build().unwrap();
    for chain in CHAINS {
        let plan = planner().plan(&chain(6)).unwrap();
        assert!(!plan.shared.is_empty(), "{}", chain(2));
        let plan = optimizer.optimize(&plan).unwrap();
        assert!(!plan.nodes().any(|node| matches!(node.operator, Operator::SharedScan(_))));
    }
    let error = optimizer.optimize(&planner().plan(&self_joins(40)).unwrap()).unwrap_err();
    assert!(error.to_string().contains("too often to do without a shared subplan"), "{error}");
}

#[test]
fn a_500_way_union_plans() {
    for union in [" union all ", " union "] {
        let sql = listed(500, union, |n| format!("select a from t where b = {n}"));
        let plan = planner().plan(&sql).unwrap();
        assert_eq!(plan.nodes.iter().map(|node| node.inputs.len()).max(), Some(500));
    }
}

#[test]
fn a_200_table_join_plans() {
    assert_eq!(scans(&join_of(200)), 200);
}

#[test]
fn a_chain_of_full_joins_with_using_plans() {
    let joins = listed(40, " ", |n| format!("full join v v{n} using (k)"));
    assert_eq!(scans(&format!("select k from v {joins}")), 41);
}

#[test]
fn long_lists_and_chains_plan() {
    let list = listed(10_000, ", ", |n| n.to_string());
    assert_eq!(scans(&format!("select a from t where b in ({list})")), 1);
    let chain = listed(3000, " or ", |n| format!("(a = {n} and b > {n})"));
    assert_eq!(scans(&format!("select a from t where {chain}")), 1);
}

#[test]
fn a_2000_column_table_plans() {
    let columns = (0..2000).map(|n| TableColumn::new(&format!("c{n}"), DataType::Int)).collect();
    let mut catalog = Catalog::default();
    catalog.add(Table::new("wide", columns));
    let plan = SqlPlanner::new(&catalog).unwrap().plan("select * from wide where c1999 = 1");
    assert_eq!(plan.unwrap().columns.iter().len(), 2000);
}

#[test]
fn size() {
    let padded = |bytes: usize| format!("select a from t --{}", "-".repeat(bytes - 18));
    assert_eq!(scans(&padded(BYTES.most)), 1);
    assert_exceeds(&BYTES, &padded(BYTES.most + 1));
}

#[test]
fn tokens() {
    assert_exceeds(&TOKENS, &format!("select 1{} a", ",1".repeat(TOKENS.most / 2 - 1)));
}

#[test]
fn suffixes() {
    let cast = |depth| format!("select cast(null as int{}) from t", "[]".repeat(depth));
    assert_eq!(scans(&cast(3)), 1);
    assert_exceeds(&SUFFIXES, &cast(SUFFIXES.most + 1));
    assert_exceeds(&SUFFIXES, &format!("select t{} from t", ".a".repeat(SUFFIXES.most + 1)));
    assert_exceeds(&SUFFIXES, &format!("select t{} from t", ".a[b + 1]".repeat(SUFFIXES.most)));
    let names = listed(2 * SUFFIXES.most, " or ", |n| format!("t.a > t.b + {n} or (t.a) is null"));
    assert_eq!(scans(&format!("select t.a from t where {names}")), 1);
}

#[test]
fn nesting() {
    let shapes: [fn(usize) -> String; 3] = [
        |depth| format!("select {} from t", nested(depth, "(", "a", ")")),
        |depth| nested(depth, "select a from (", "select a from t", ") s"),
        |depth| nested(depth, "select (", "select a from t", ")"),
    ];
    for shape in shapes {
        assert_eq!(scans(&shape(NESTING.most)), 1);
        assert_exceeds(&NESTING, &shape(NESTING.most + 1));
    }
    assert_exceeds(&NESTING, &format!("select {} a from t", "- ".repeat(20_000)));
    let list = nested(NESTING.most + 1, "array<", "int", "> ");
    assert_exceeds(&NESTING, &format!("select a::{list} from t"));
}

#[test]
fn expression_depth() {
    let sum = |terms| format!("select {} from t", listed(terms, "+", |_| "a".into()));
    assert_eq!(scans(&sum(EXPRESSION_DEPTH.most)), 1);
    assert_exceeds(&EXPRESSION_DEPTH, &sum(EXPRESSION_DEPTH.most + 1));
    assert_exceeds(&EXPRESSION_DEPTH, &sum(100_000));
    assert_exceeds(&EXPRESSION_DEPTH, &format!("select {} 1", "interval ".repeat(450_000)));
}

#[test]
fn a_deep_expression_is_refused_before_anything_copies_compares_or_places_it() {
    let sum = listed(100_000, "+", |_| "a".into());
    for query in [
        "select (select 1, #) from t",
        "select a from t where (#, 1) = (1, 2, 3)",
        "select mod(#, 2) from t",
        "select # from t order by #",
        "create view w as select x -> # from t; select 1",
    ] {
        assert_exceeds(&EXPRESSION_DEPTH, &query.replace('#', &sum));
    }
}

#[test]
fn doubling_depth() {
    let sql = |depth| format!("select {} from t", nested(depth, "coalesce(1 + ", "a", ", b)"));
    assert_eq!(scans(&sql(DOUBLING_DEPTH.most)), 1);
    assert_exceeds(&DOUBLING_DEPTH, &sql(DOUBLING_DEPTH.most + 1));
    assert_eq!(scans(&format!("select {} from t", nested(50, "coalesce(", "a", ", b)"))), 1);
}

#[test]
fn query_depth() {
    let sql = |depth: usize| {
        let link = |n| format!(", w{} as (select k from w{n})", n + 1);
        let links = listed(depth - 2, "", link);
        format!("with w0 as (select k from v){links} select k from w{}", depth - 2)
    };
    assert_eq!(scans(&sql(QUERY_DEPTH.most)), 1);
    assert_exceeds(&QUERY_DEPTH, &sql(QUERY_DEPTH.most + 1));
}

#[test]
fn joined_tables() {
    assert_exceeds(&JOINED_TABLES, &join_of(JOINED_TABLES.most + 1));
}

#[test]
fn operators() {
    assert_exceeds(&OPERATORS, &listed(OPERATORS.most + 1, " union all ", |_| "select 1".into()));
    let link = |n| format!(", w{} as (select k from w{n} union all select k from w{n})", n + 1);
    let chain =
        format!("with w0 as (select a as k){} select max(k) from w40", listed(40, "", link));
    assert_exceeds(&OPERATORS, &format!("select ({chain}) from t"));
}

#[test]
fn terms() {
    // The view has 1,000 terms, with its columns and the table's.
    let view = format!(
        "create view w as select k from v where k in ({});",
        listed(994, ",", |n| n.to_string())
    );
    let uses = listed(TERMS.most / 1000, " union all ", |_| "select k from w".into());
    assert_exceeds(&TERMS, &format!("{view} {uses}"));
}

#[test]
fn defined_operators() {
    let first = listed(1000, " union all ", |_| "select 1".into());
    let others =
        listed(DEFINED_OPERATORS.most / 1000, "", |n| format!(", w{n} as (select * from w)"));
    assert_exceeds(&DEFINED_OPERATORS, &format!("with w as ({first}){others} select 1"));
}

#[test]
fn grouping_sets() {
    let cube = |width| {
        let keys = listed(width, ", ", |n| format!("a + {n}"));
        format!("select count(*) from t group by cube ({keys})")
    };
    let widest = GROUPING_SETS.most.ilog2() as usize;
    assert_eq!(scans(&cube(widest)), 1);
    assert_exceeds(&GROUPING_SETS, &cube(widest + 1));
    assert_exceeds(&GROUPING_SETS, &format!("{}, rollup (b)", cube(widest)));
    assert_exceeds(&GROUPING_SETS, &cube(70));
}
