//! The time from a logical plan to a verified distributed one, as queries and clusters grow.
//!
//! `cargo bench --no-default-features` runs it. `exchequer bench` times whole suites.

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use exchequer::catalog::{Table, TableColumn};
use exchequer::plan::{DataType, Join, JoinKind, LogicalPlan, PlanBuilder};
use exchequer::{Optimizer, Result, Strategy};

/// Whether a table has a join condition with an earlier one, in a join of so many tables.
type Shape = fn(usize, usize, usize) -> bool;

const SHAPES: [(&str, Shape); 4] = [
    ("chain", |table, earlier, _| earlier + 1 == table),
    ("star", |_, earlier, _| earlier == 0),
    ("cycle", |table, earlier, all| earlier + 1 == table || (earlier == 0 && table + 1 == all)),
    ("clique", |_, _, _| true),
];

/// Counts the rows of a join by one column. Column `j` of table `i` meets column `i` of table `j`.
fn grouped_join(is_linked: Shape, tables: usize) -> Result<LogicalPlan> {
    let mut builder = PlanBuilder::new();
    let positions: Vec<usize> = (0..tables).collect();
    let mut scan = |number: usize| {
        let column = |at| TableColumn::new(&format!("c{at}"), DataType::Int);
        let mut table = Table::new(&format!("t{number}"), (0..tables).map(column).collect());
        let rows = 1e4 * (1 + number * 37 % 101) as f64;
        table.columns.iter_mut().for_each(|column| column.statistics.distinct = Some(rows / 2.0));
        table.rows = Some(rows);
        builder.scan_columns(&table.into(), &format!("t{number}"), &positions)
    };
    let (scans, columns): (Vec<_>, Vec<_>) = (0..tables).map(&mut scan).collect::<Result<_>>()?;
    let mut scans = scans.into_iter().enumerate();
    let (_, first) = scans.next().expect("a join has tables");
    let joined = scans.try_fold(first, |joined, (table, rows)| {
        let linked = (0..table).filter(|earlier| is_linked(table, *earlier, tables));
        let keys = linked.map(|earlier| (columns[earlier][table], columns[table][earlier]));
        builder.join(joined, rows, Join::new(JoinKind::Inner, keys.collect()))
    })?;
    let count = builder.call("n", "count", Vec::new(), DataType::BigInt);
    let result = [("n", count.output)];
    let groups = builder.aggregate(joined, &columns[0][..1], vec![count])?;
    builder.output(groups, result)
}

fn time(criterion: &mut Criterion, id: BenchmarkId, optimizer: &Optimizer, query: &LogicalPlan) {
    criterion.bench_with_input(id, query, |bencher, query| {
        bencher.iter(|| optimizer.optimize(query).unwrap());
    });
}

fn tables(criterion: &mut Criterion) {
    let optimizer = Optimizer::builder().build().unwrap();
    for (name, shape) in SHAPES {
        for tables in [5, 10, 100] {
            let query = grouped_join(shape, tables).unwrap();
            time(criterion, BenchmarkId::new(name, tables), &optimizer, &query);
        }
    }
}

fn workers(criterion: &mut Criterion) {
    let query = grouped_join(SHAPES[1].1, 6).unwrap();
    for workers in [4, 100, 10_000] {
        let optimizer = Optimizer::builder().workers(workers).build().unwrap();
        time(criterion, BenchmarkId::new("workers", workers), &optimizer, &query);
    }
}

fn strategies(criterion: &mut Criterion) {
    let query = grouped_join(SHAPES[0].1, 3).unwrap();
    for strategy in [Strategy::Greedy, Strategy::Cost, Strategy::Exhaustive] {
        let optimizer = Optimizer::builder().strategy(strategy).build().unwrap();
        time(criterion, BenchmarkId::new("strategy", format!("{strategy:?}")), &optimizer, &query);
    }
}

criterion_group! {
    name = search;
    config = Criterion::default().sample_size(10);
    targets = tables, workers, strategies
}
criterion_main!(search);
