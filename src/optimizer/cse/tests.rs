use std::sync::LazyLock;

use super::reuse;
use crate::catalog::Catalog;
use crate::plan::Comparison::*;
use crate::plan::*;

static TPCH: LazyLock<Catalog> = LazyLock::new(|| Catalog::tpch(1.0).unwrap());

/// A subplan with the column that it gives to the result.
type Branch = (Relation, ColumnId);

fn scan(builder: &mut PlanBuilder, table: &str, tests: &[(&str, i32)]) -> Relation {
    let mut rows = builder.scan(TPCH.table(table).unwrap()).unwrap();
    for (column, value) in tests {
        let column = builder.column(&rows, column).unwrap();
        let value = Literal::parse(&value.to_string(), builder.columns()[column].data_type.clone());
        rows = builder.filter(rows, Expr::Column(column).compare(Equal, value.unwrap())).unwrap();
    }
    rows
}

fn fold(builder: &mut PlanBuilder, rows: Relation, keys: &[&str], function: &str) -> Branch {
    let keys: Vec<_> = keys.iter().map(|key| builder.column(&rows, key).unwrap()).collect();
    let argument = builder.column(&rows, "l_orderkey").unwrap();
    let call = builder.call(function, function, vec![argument.into()], DataType::BigInt);
    let output = call.output;
    (builder.aggregate(rows, &keys, vec![call]).unwrap(), output)
}

fn per_supplier(builder: &mut PlanBuilder, tests: &[(&str, i32)], function: &str) -> Branch {
    let rows = scan(builder, "lineitem", tests);
    fold(builder, rows, &["l_suppkey"], function)
}

/// The union of `count` branches, with its repeats merged.
fn united(count: i32, branch: impl Fn(&mut PlanBuilder, i32) -> Branch) -> Option<LogicalPlan> {
    let mut builder = PlanBuilder::new();
    let branches = (0..count).map(|copy| branch(&mut builder, copy));
    let branches = branches.map(|(rows, column)| (rows, vec![column])).collect();
    let (rows, columns) = builder.union_all(branches).unwrap();
    reuse(&builder.output(rows, [("x", columns[0])]).unwrap())
}

/// A line per plan, with each operator before its inputs.
fn outline(reuse: Option<LogicalPlan>) -> Vec<String> {
    let main = reuse.expect("some work is repeated");
    main.shared.iter().chain([&main]).map(|plan| describe(plan, plan.nodes.len() - 1)).collect()
}

fn describe(plan: &LogicalPlan, node: usize) -> String {
    let LogicalNode { operator, inputs } = &plan.nodes[node];
    let name = |id: ColumnId| plan.columns[id].name.to_string();
    let list = |items: Vec<String>| items.join(" ");
    let details = match operator {
        Operator::Scan(scan) => list(scan.filter.iter().map(|it| text(plan, it)).collect()),
        Operator::SharedScan(scan) => scan.source.to_string(),
        Operator::Filter(condition) => text(plan, condition),
        Operator::Project(computed) => {
            list(computed.iter().map(|(_, it)| text(plan, it)).collect())
        }
        Operator::Output(output) => list(output.columns.iter().map(|(_, id)| name(*id)).collect()),
        Operator::Aggregate(aggregate) => {
            let marked = |call: &AggregateCall| name(call.output) + call.filter.map_or("", |_| "?");
            list(aggregate.calls.iter().map(marked).collect())
        }
        _ => String::new(),
    };
    let inputs = list(inputs.iter().map(|input| describe(plan, *input)).collect());
    format!("{}[{details}]({inputs})", operator.name()).replace("[]", "").replace("()", "")
}

fn text(plan: &LogicalPlan, expr: &Expr) -> String {
    let operands =
        |between| expr.operands().map(|it| text(plan, it)).collect::<Vec<_>>().join(between);
    match expr {
        Expr::Column(id) => plan.columns[*id].name.to_string(),
        Expr::Literal(value) => value.to_string(),
        Expr::Compare(comparison, ..) => operands(if *comparison == Equal { "=" } else { ">" }),
        Expr::And(_) => operands(" & "),
        Expr::Or(_) => format!("({})", operands(" | ")),
        Expr::Call { function, .. } => format!("{function}({})", operands(", ")),
        other => format!("{other:?}"),
    }
}

fn call(function: &str, args: Vec<Expr>, volatile: bool) -> Expr {
    Expr::Call { function: function.into(), args, data_type: DataType::BigInt, volatile }
}

#[test]
fn an_aggregate_read_three_times_runs_once_with_the_calls_of_all() {
    let functions = ["sum", "max", "sum"];
    assert_eq!(
        outline(united(3, |builder, copy| per_supplier(builder, &[], functions[copy as usize]))),
        [
            "output[sum max](aggregate[sum max](scan))",
            "output[sum](union(shared_scan[0] shared_scan[0] shared_scan[0]))"
        ]
    );
}

#[test]
fn filters_on_the_keys_are_joined_by_or_and_applied_again() {
    let tests = |copy| [("l_linenumber", 1), ("l_suppkey", copy)];
    assert_eq!(
        outline(united(2, |builder, copy| per_supplier(builder, &tests(copy), "sum"))),
        [
            "output[l_suppkey sum](aggregate[sum](scan[l_linenumber=1 & (l_suppkey=0 | l_suppkey=1)]))",
            "output[sum](union(filter[l_suppkey=0](shared_scan[0]) filter[l_suppkey=1](shared_scan[0])))"
        ]
    );
}

#[test]
fn another_filter_masks_the_calls_and_its_copy_drops_empty_groups() {
    let tests = [("l_linenumber", 1)];
    assert_eq!(
        outline(united(2, |builder, copy| per_supplier(builder, &tests[..copy as usize], "sum"))),
        [
            "output[sum sum count](aggregate[sum sum? count?](project[l_linenumber=1](scan)))",
            "output[sum](union(shared_scan[0] filter[count>0](shared_scan[0])))"
        ]
    );
}

#[test]
fn scalar_subqueries_become_one_pass_with_nothing_stored() {
    let mut builder = PlanBuilder::new();
    let (mut rows, mut columns) = (scan(&mut builder, "region", &[]), Vec::new());
    for line in [1, 2, 1] {
        let lines = scan(&mut builder, "lineitem", &[("l_linenumber", line)]);
        let (total, column) = fold(&mut builder, lines, &[], "sum");
        rows = builder.scalar_subquery(rows, total).unwrap();
        columns.push(("x", column));
    }
    assert_eq!(
        outline(reuse(&builder.output(rows, columns).unwrap())),
        ["output[sum sum sum](join(scan project[sum](single_row(aggregate[sum? sum?](\
          project[l_linenumber=1 l_linenumber=2](scan[(l_linenumber=1 | l_linenumber=2)]))))))"]
    );
}

#[test]
fn a_division_sees_only_the_rows_of_its_own_copy() {
    let plans = outline(united(2, |builder, copy| {
        let rows = scan(builder, "lineitem", &[("l_suppkey", copy)]);
        let key = builder.column(&rows, "l_suppkey").unwrap();
        let value = [key.into(), call("/", vec![9_i64.into(), key.into()], false)];
        let (rows, read) = builder.project(rows, [("v", value[copy as usize].clone())]).unwrap();
        let sum = builder.call("sum", "sum", vec![read[0].into()], DataType::BigInt);
        let output = sum.output;
        (builder.aggregate(rows, &[key], vec![sum]).unwrap(), output)
    }));
    assert!(plans[0].contains("project[case(l_suppkey=1, /(9, l_suppkey))]"), "{plans:?}");
}

#[test]
fn filters_differ_only_on_a_side_that_the_join_preserves() {
    let is_merged = |kind, filtered_side: usize| {
        let merged = united(2, |builder, copy| {
            let tests = |side, column| (side == filtered_side).then_some((column, copy));
            let lines = scan(builder, "lineitem", tests(0, "l_linenumber").as_slice());
            let parts = scan(builder, "part", tests(1, "p_size").as_slice());
            let keys = (builder.column(&lines, "l_partkey"), builder.column(&parts, "p_partkey"));
            let join = Join::new(kind, vec![(keys.0.unwrap(), keys.1.unwrap())]);
            let rows = builder.join(lines, parts, join).unwrap();
            fold(builder, rows, &["l_suppkey"], "sum")
        });
        merged.is_some()
    };
    for (kind, sides) in [
        (JoinKind::Inner, [true, true]),
        (JoinKind::Left, [true, false]),
        (JoinKind::Anti, [true, false]),
        (JoinKind::Right, [false, true]),
        (JoinKind::Full, [false, false]),
    ] {
        assert_eq!([0, 1].map(|side| is_merged(kind, side)), sides, "{kind:?}");
    }
}

#[test]
fn nothing_is_merged_across_a_volatile_call_or_below_a_limit_on_other_rows() {
    let volatile = united(2, |builder, _| {
        let rows = scan(builder, "lineitem", &[]);
        let rows = builder.filter(rows, call("random", Vec::new(), true).compare(Greater, 0_i64));
        fold(builder, rows.unwrap(), &["l_suppkey"], "sum")
    });
    assert!(volatile.is_none());
    let limited = united(2, |builder, copy| {
        let rows = scan(builder, "lineitem", &[("l_linenumber", copy)]);
        let rows = builder.limit(rows, 0, Some(10)).unwrap();
        fold(builder, rows, &["l_suppkey"], "sum")
    });
    assert!(limited.is_none());
}

#[test]
fn a_join_is_stored_only_if_it_gives_few_of_the_rows_that_it_reads() {
    let joined = |tests: &[(&str, i32)]| {
        united(2, |builder, _| {
            let (lines, parts) = (scan(builder, "lineitem", &[]), scan(builder, "part", tests));
            let keys = (builder.column(&lines, "l_partkey"), builder.column(&parts, "p_partkey"));
            let keys = (keys.0.unwrap(), keys.1.unwrap());
            (builder.join(lines, parts, Join::new(JoinKind::Inner, vec![keys])).unwrap(), keys.0)
        })
    };
    assert!(joined(&[]).is_none());
    assert_eq!(
        outline(joined(&[("p_size", 7)]))[0],
        "output[l_partkey](join(scan scan[p_size=7]))"
    );
}

#[test]
fn a_shared_plan_reads_an_earlier_one() {
    let plans = outline(united(3, |builder, copy| {
        let (rows, total) = per_supplier(builder, &[], "sum");
        if copy == 0 {
            return (rows, total);
        }
        let call = builder.call("max", "max", vec![total.into()], DataType::BigInt);
        let output = call.output;
        (builder.aggregate(rows, &[], vec![call]).unwrap(), output)
    }));
    assert_eq!(
        plans,
        [
            "output[sum](aggregate[sum](scan))",
            "output[max](aggregate[max](shared_scan[0]))",
            "output[sum](union(shared_scan[0] shared_scan[1] shared_scan[1]))"
        ]
    );
}
