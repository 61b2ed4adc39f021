//! What a host puts into a plan comes out again, and it decides where a plan starts and ends.

use std::cell::Cell;
use std::sync::Arc;

use exchequer::catalog::{Layout, Table, TableColumn};
use exchequer::plan::*;
use exchequer::property::{HashFunction, Hashing, Need, StreamNeed, WorkerHave, WorkerNeed};
use exchequer::{ErrorKind, Optimizer, Strategy};

use crate::queries::{count_by, finish, join, optimize, scan};
use crate::sketch::sketch;

fn hashed_table(name: &str, keys: Vec<usize>) -> Arc<Table> {
    let columns = ["a", "b"].map(|name| TableColumn::new(name, DataType::Int));
    let mut table = Table::new(name, columns.into());
    table.columns.iter_mut().for_each(|column| column.statistics.distinct = Some(1e6));
    (table.rows, table.layout) = (Some(1e8), Layout::Hash(keys, HashFunction::default()));
    table.into()
}

#[test]
fn one_optimizer_gives_many_threads_the_same_plan() {
    let (optimizer, query) = (Optimizer::builder().build().unwrap(), count_by(&["l_partkey"]));
    let plans = std::thread::scope(|threads| {
        [(); 4].map(|()| threads.spawn(|| optimizer.optimize(&query))).map(|it| it.join().unwrap())
    });
    assert!(plans.iter().all(|plan| plan.is_ok() && *plan == plans[0]));
}

#[test]
fn a_search_can_be_cancelled_at_any_point() {
    let query = join(JoinKind::Inner, [("lineitem", "l_orderkey"), ("orders", "o_orderkey")]);
    let optimizer = Optimizer::builder().build().unwrap();
    let cancel_after = |limit: u32| {
        let asked = Cell::new(0);
        let plan = optimizer.optimize_unless(&query, || asked.replace(asked.get() + 1) == limit);
        (plan, asked.get())
    };
    let (whole, chances) = cancel_after(u32::MAX);
    assert!(whole == optimizer.optimize(&query) && chances > 10);
    for limit in 0..chances {
        let (plan, asked) = cancel_after(limit);
        assert_eq!((plan.unwrap_err().kind(), asked), (ErrorKind::Cancelled, limit + 1));
    }
}

#[test]
fn expressions_parameters_and_ids_survive_the_search_and_a_file() -> exchequer::Result<()> {
    let mut builder = PlanBuilder::new();
    let rows = builder.scan(&hashed_table("t", vec![0, 1]))?;
    let [a, b] = ["a", "b"].map(|name| builder.column(&rows, name).unwrap());
    let own = Expr::call("host:42", vec![a.into()], DataType::Boolean);
    let given = Expr::from(b).compare(Comparison::Equal, Expr::parameter(1, DataType::Int));
    let condition = Expr::And(vec![own, given]);
    let rows = builder.filter(rows, condition.clone())?;
    builder.label(&rows, 7);
    let groups = builder.aggregate(rows, &[a], Vec::new())?;
    builder.label(&groups, u64::MAX);
    let plan = optimize(Optimizer::builder(), &builder.output(groups, [("a", a)])?)?;

    // The parameter is a constant, so the table's hash already clusters the groups.
    assert_eq!(plan.fragments.len(), 2, "{plan}");
    assert!(plan.to_string().contains("= $1"), "{plan}");
    let saved = DistributedPlan::from_json(&plan.to_json())?;
    assert_eq!(saved, plan);
    let labelled: Vec<_> = saved.nodes().filter_map(|it| Some((it.label?, &it.operator))).collect();
    let [(u64::MAX, Operator::Aggregate(top)), (7, Operator::Scan(bottom))] = labelled[..] else {
        panic!("{labelled:?}")
    };
    assert_eq!((&top.keys[..], &bottom.filter), (&[a][..], &Some(condition)));
    Ok(())
}

#[test]
fn a_result_can_stay_on_the_workers() -> exchequer::Result<()> {
    let plan = |strategy, need: &dyn Fn(ColumnId) -> Need| {
        let mut builder = PlanBuilder::new();
        let orders = scan(&mut builder, "orders");
        let (key, customer) =
            (builder.column(&orders, "o_orderkey")?, builder.column(&orders, "o_custkey")?);
        let query = builder.partitioned_output(orders, [("key", key)], need(customer))?;
        let plan = optimize(Optimizer::builder().strategy(strategy), &query)?;
        assert_eq!(DistributedPlan::from_json(&plan.to_json())?, plan);
        Ok::<_, exchequer::Error>(plan)
    };
    let hashed = |key| {
        let workers = WorkerNeed::Hashed(Hashing::new(vec![key]));
        Need::new(workers, StreamNeed::Any).sorted_by(&[SortKey::ascending(key)])
    };
    for strategy in [Strategy::Cost, Strategy::Greedy] {
        assert_eq!(sketch(&plan(strategy, &|_| Need::default())?), "orders\n");
        let placed = plan(strategy, &hashed)?;
        assert_eq!(sketch(&placed), "sort <- HASH(o_custkey) <- orders\n");
        assert!(matches!(placed.fragments[0].partitioning, WorkerHave::Hashed(_)));
    }
    let edited = plan(Strategy::Cost, &hashed)?.to_json().replace(r#""hash""#, r#""round_robin""#);
    assert_eq!(
        DistributedPlan::from_json(&edited)?.verify().unwrap_err().kind(),
        ErrorKind::Verification
    );
    Ok(())
}

#[test]
fn a_result_that_is_already_shuffled_is_not_moved_again() -> exchequer::Result<()> {
    let mut builder = PlanBuilder::new();
    let (left, own) = builder.scan_columns(&hashed_table("stage1", vec![0]), "stage1", &[0])?;
    let (right, other) = builder.scan_columns(&hashed_table("stage2", vec![0]), "stage2", &[1])?;
    let joined = builder.join(left, right, Join::new(JoinKind::Semi, vec![(own[0], other[0])]))?;
    let query = finish(builder, joined, "a");
    let plan = optimize(Optimizer::builder().workers(64).streams(1), &query)?;
    let shape = sketch(&plan);
    assert!(shape.contains("\n  stage1\n") && shape.contains("HASH(b)"), "{shape}");
    Ok(())
}

#[test]
fn a_table_that_makes_no_sense_is_refused_by_name() {
    let refusal = |change: fn(&mut Table)| {
        let mut table = Table::clone(&hashed_table("t", vec![0]));
        change(&mut table);
        PlanBuilder::new().scan(&table.into()).unwrap_err().to_string()
    };
    assert_eq!(refusal(|table| table.rows = Some(f64::NAN)), "table `t`: it cannot have NaN rows");
    assert!(refusal(|table| table.primary_key = vec![2]).contains("names column 2"));
    assert!(refusal(|table| table.columns[1].statistics.width = Some(-1.0)).contains("`b` is -1"));
    let keyless = |table: &mut Table| table.layout = Layout::Hash(vec![], HashFunction::default());
    assert!(refusal(keyless).contains("needs a key"));
}

#[test]
fn a_relation_of_another_builder_is_refused() {
    let (mut own, mut other) = (PlanBuilder::new(), PlanBuilder::new());
    let table = hashed_table("t", vec![0]);
    let (rows, foreign) = (own.scan(&table).unwrap(), other.scan(&table).unwrap());
    let column = own.column(&rows, "a").unwrap();
    for error in [own.column(&foreign, "a").err(), own.output(foreign, [("a", column)]).err()] {
        assert_eq!(error.unwrap().to_string(), "a relation comes from another PlanBuilder");
    }
}

#[test]
fn deep_expressions_plan_on_a_small_stack() {
    let links: [fn(Expr, Expr) -> Expr; 4] = [
        |deep, test| Expr::Or(vec![deep, test]),
        |deep, test| Expr::And(vec![deep, test]),
        |deep, test| Expr::Not(Expr::Or(vec![deep, test]).into()),
        |deep, test| Expr::call("coalesce", vec![deep, test], DataType::Boolean),
    ];
    let plan_each = move || {
        for link in links {
            let mut builder = PlanBuilder::new();
            let rows = builder.scan(&hashed_table("t", vec![0])).unwrap();
            let a = builder.column(&rows, "a").unwrap();
            let tests = (0..1000).map(|value| Expr::from(a).compare(Comparison::NotEqual, value));
            let rows = builder.filter(rows, tests.reduce(link).unwrap()).unwrap();
            let query = builder.output(rows, [("a", a)]).unwrap();
            let plan = optimize(Optimizer::builder(), &query).unwrap();
            assert!(plan.to_string().contains("999") && plan.to_json().contains("999"));
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(plan_each).unwrap().join().unwrap();
}

#[test]
fn operands_that_do_not_compare_are_refused_when_built_and_when_verified() -> exchequer::Result<()>
{
    let filtered = |column: &str, value: Literal| {
        let mut builder = PlanBuilder::new();
        let orders = crate::queries::scan(&mut builder, "orders");
        let condition =
            Expr::from(builder.column(&orders, column)?).compare(Comparison::Less, value);
        let kept = builder.filter(orders, condition)?;
        Optimizer::builder().build()?.optimize(&crate::queries::finish(builder, kept, column))
    };
    let text = |text: &str| Literal::parse(text, DataType::Varchar);
    filtered("o_orderdate", text("1995-01-01")?)?;
    let error = filtered("o_orderdate", text("soon")?).unwrap_err();
    assert_eq!(error.to_string(), "filter compares a DATE with a VARCHAR");

    let mut plan = filtered("o_totalprice", Literal::parse("7", DataType::Int)?)?;
    let mut node = &mut plan.fragments[1].root;
    while !node.inputs.is_empty() {
        node = &mut node.inputs[0];
    }
    let Operator::Scan(scan) = &mut node.operator else { unreachable!() };
    let Some(Expr::Compare(_, _, value)) = &mut scan.filter else { unreachable!() };
    **value = true.into();
    let error = plan.verify().unwrap_err().to_string();
    assert!(error.contains("compares a DECIMAL(15, 2) with a BOOLEAN"), "{error}");
    Ok(())
}
