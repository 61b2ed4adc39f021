//! A host's operators: leaves, many inputs, inputs that meet, and what they let the optimizer do.

use exchequer::plan::*;
use exchequer::property::{Hashing, Need, StreamNeed, WorkerHave, WorkerNeed};
use exchequer::{Optimizer, Result, Strategy};

use crate::queries::{finish, optimize, scan};
use crate::sketch::sketch;

const ON_PARTS: [(&str, &str); 4] = [
    ("lineitem", "l_partkey"),
    ("part", "p_partkey"),
    ("partsupp", "ps_partkey"),
    ("lineitem", "l_suppkey"),
];

/// An operator on these tables, each with a need on its key.
fn cogroup(tables: &[(&str, &str)], need: fn(&[ColumnId]) -> Need) -> Result<LogicalPlan> {
    let mut builder = PlanBuilder::new();
    let inputs = Vec::from_iter(tables.iter().map(|(table, _)| scan(&mut builder, table)));
    let keyed =
        inputs.iter().zip(tables).map(|(rows, (_, key))| Ok(need(&[builder.column(rows, key)?])));
    let cogroup = Extension::new("cogroup", keyed.collect::<Result<_>>()?);
    let rows = builder.extension_of(inputs, cogroup)?;
    Ok(finish(builder, rows, tables[0].1))
}

#[test]
fn any_number_of_inputs_are_co_partitioned() -> Result<()> {
    for (count, strategy) in (2..=4).flat_map(|it| [(it, Strategy::Cost), (it, Strategy::Greedy)]) {
        let optimizer = Optimizer::builder().strategy(strategy).build()?;
        let plan = optimizer.optimize(&cogroup(&ON_PARTS[..count], Need::co_partitioned)?)?;
        let input =
            |(table, key): &(_, _)| format!("  local hash({key}) <- HASH({key}) <- {table}\n");
        let inputs: String = ON_PARTS[..count].iter().map(input).collect();
        assert_eq!(sketch(&plan), format!("GATHER <- extension\n{inputs}"));
        assert_eq!(DistributedPlan::from_json(&plan.to_json())?, plan);
        assert!((optimizer.cost(&plan)?.cost.total() / plan.cost.total() - 1.0).abs() < 1e-6);

        let mut apart = plan.clone();
        let last = apart.fragments[1].root.inputs.last_mut().unwrap();
        *last = last.inputs.remove(0);
        assert!(apart.verify().unwrap_err().to_string().contains("in the wrong streams"));
    }
    Ok(())
}

#[test]
fn inputs_that_would_not_meet_are_refused_or_warned_of() -> Result<()> {
    let error = cogroup(&ON_PARTS[..2], Need::clustered).unwrap_err();
    assert!(error.to_string().ends_with("use `Need::co_partitioned`"), "{error}");
    let error = cogroup(&[ON_PARTS[0], ("part", "p_size")], Need::co_partitioned).unwrap_err();
    assert!(error.to_string().contains("keys of different types"), "{error}");

    // The first release took it, so its method still does.
    let mut builder = PlanBuilder::new();
    let [lines, parts] = ["lineitem", "part"].map(|table| scan(&mut builder, table));
    let keys = [builder.column(&lines, "l_partkey")?, builder.column(&parts, "p_partkey")?];
    let needs = keys.map(|key| Need::clustered(&[key])).into();
    let rows = builder.extension(lines, Some(parts), Extension::new("cogroup", needs))?;
    let plan = optimize(Optimizer::builder(), &finish(builder, rows, "l_partkey"))?;
    assert!(plan.version() == 1 && plan.to_string().contains("not co-partitioned"), "{plan}");
    Ok(())
}

#[test]
fn a_leaf_gives_its_rows_where_it_says() -> Result<()> {
    let planned = |origin: fn(ColumnId) -> WorkerHave| {
        let mut builder = PlanBuilder::new();
        let key = builder.new_column("k", DataType::Int);
        let mut topic = Extension::leaf("topic", vec![key], 1e7, origin(key));
        topic.sorts_by = vec![SortKey::ascending(key)];
        let rows = builder.extension_of(Vec::new(), topic)?;
        let groups = builder.aggregate(rows, &[key], Vec::new())?;
        optimize(Optimizer::builder().streams(1), &finish(builder, groups, "k"))
    };
    let hashed = planned(|key| WorkerHave::Hashed(Hashing::new(vec![key])))?;
    assert_eq!(sketch(&hashed), "GATHER <- streaming aggregate(k) <- extension\n");
    assert_eq!(hashed.nodes().last().unwrap().rows, 1e7);
    assert_eq!(DistributedPlan::from_json(&hashed.to_json())?, hashed);
    assert_eq!(sketch(&planned(|_| WorkerHave::Single)?), "streaming aggregate(k) <- extension\n");
    assert!(planned(|_| WorkerHave::Replicated).is_err());

    let mut anywhere = hashed.clone();
    let Operator::Extension(leaf) = &mut anywhere.fragments[1].root.inputs[0].operator else {
        panic!()
    };
    leaf.origin = Some(WorkerHave::Unknown);
    assert!(anywhere.verify().unwrap_err().to_string().contains("on the wrong workers"));
    Ok(())
}

#[test]
fn only_the_filters_that_it_names_pass_an_operator() -> Result<()> {
    let mut builder = PlanBuilder::new();
    let orders = scan(&mut builder, "orders");
    let [user, order] = ["o_custkey", "o_orderkey"].map(|it| builder.column(&orders, it).unwrap());
    let mut sessionize = Extension::new("sessionize", vec![Need::clustered(&[user])]);
    sessionize.passes_filters_on = vec![user];
    let sessions = builder.extension_of(vec![orders], sessionize)?;
    let [on_user, on_order] =
        [user, order].map(|it| Expr::from(it).compare(Comparison::Less, 9i64));
    let kept = builder.filter(sessions, Expr::And(vec![on_order.clone(), on_user.clone()]))?;
    let query = finish(builder, kept, "o_orderkey").normalize()?;
    let operators = Vec::from_iter(query.root().descendants().map(LogicalView::operator));
    let [_, Operator::Filter(above), Operator::Extension(_), Operator::Scan(below)] = operators[..]
    else {
        panic!("{query}")
    };
    assert_eq!((above, &below.filter), (&on_order, &Some(on_user)));
    Ok(())
}

#[test]
fn only_a_deterministic_operator_may_run_twice() -> Result<()> {
    let runs = |is_deterministic| {
        let mut builder = PlanBuilder::new();
        let (orders, parts) = (scan(&mut builder, "orders"), scan(&mut builder, "part"));
        let [key, user] =
            ["o_orderkey", "o_custkey"].map(|it| builder.column(&orders, it).unwrap());
        let part = builder.column(&parts, "p_partkey")?;
        let mut score = Extension::new("score", vec![Need::new(WorkerNeed::Any, StreamNeed::Any)]);
        score.is_deterministic = is_deterministic;
        let scored = builder.extension_of(vec![orders], score)?;
        let mut either = Join::new(JoinKind::Inner, Vec::new());
        either.filter = Some(Expr::Or(
            [key, user].map(|it| Expr::from(it).compare(Comparison::Equal, part)).into(),
        ));
        let joined = builder.join(scored, parts, either)?;
        let plan = optimize(Optimizer::builder(), &finish(builder, joined, "p_name"));
        plan.map(|plan| sketch(&plan).matches("extension").count())
    };
    assert_eq!([runs(false)?, runs(true)?], [1, 2]);
    Ok(())
}
