//! The rules for a host's operators place rows as those declare.
//!
//! The engine cannot run such an operator. So, as a host would, the test puts an operator that it
//! can run, and that has just those needs, in its place in the finished plan.

use super::harness::{Database, Rows, difference, in_process, optimizer};
use crate::plan::{
    ColumnId, DataType, Extension, Join, JoinKind, LogicalPlan, Operator, PlanBuilder, Relation,
    SortKey, Values, Window, WindowCall,
};
use crate::property::{Need, StreamNeed, WorkerHave, WorkerNeed};

/// The rules that these tests run.
pub const RULES: [&str; 5] = [
    "extension-as-declared",
    "binary-extension-as-declared",
    "binary-extension-spread",
    "output-as-declared",
    "leaf-extension-as-declared",
];

fn scan<const N: usize>(
    builder: &mut PlanBuilder,
    database: &Database,
    table: &str,
    columns: [&str; N],
) -> (Relation, [ColumnId; N]) {
    let table = database.catalog.table(table).unwrap();
    let rows = builder.scan(table).unwrap();
    let columns = columns.map(|name| builder.column(&rows, name).unwrap());
    (rows, columns)
}

fn check(database: &Database, query: &LogicalPlan, rule: &str, meaning: &Operator, sql: &str) {
    let (engine, expected) = (in_process(3, 2), database.oracle(sql).unwrap());
    for seed in 0..3 {
        let pinned = optimizer(&engine).random_costs(seed).pin(&format!("rule {rule}"));
        let mut plan = pinned.build().unwrap().optimize(query).unwrap();
        let mut pending: Vec<_> = plan.fragments.iter_mut().map(|f| &mut f.root).collect();
        while let Some(node) = pending.pop() {
            if matches!(node.operator, Operator::Extension(_)) {
                assert_eq!(node.rule.as_deref(), Some(rule));
                node.operator = meaning.clone();
            }
            pending.extend(&mut node.inputs);
        }
        let mut rows = Rows::default();
        engine.run(&mut plan, &mut rows).unwrap();
        assert_eq!(difference(rows.0, expected.clone()), None, "{plan}");
    }
}

#[test]
fn one_input_comes_clustered_and_sorted() {
    let (database, mut builder) = (Database::cases(), PlanBuilder::new());
    let (sales, [id, store]) = scan(&mut builder, &database, "sales", ["id", "store"]);
    let (number, order) = (builder.new_column("n", DataType::BigInt), vec![SortKey::ascending(id)]);
    let need = Need {
        workers: WorkerNeed::Clustered(vec![store]),
        streams: StreamNeed::Clustered(vec![store]),
        grouped: vec![store],
        sorted: order.clone(),
    };
    let numbering = Extension { adds: vec![number], ..Extension::new("number", vec![need]) };
    let numbered = builder.extension(sales, None, numbering).unwrap();
    let query = builder.output(numbered, [("id", id), ("n", number)]).unwrap();
    let calls = vec![WindowCall::new("row_number", Vec::new(), number)];
    let meaning = Operator::Window(Window { partition: vec![store], order, calls });
    let sql = "SELECT id, row_number() OVER (PARTITION BY store ORDER BY id) FROM sales";
    check(&database, &query, RULES[0], &meaning, sql);
}

#[test]
fn a_second_input_comes_whole_to_every_worker() {
    for rule in &RULES[1..3] {
        let (database, mut builder) = (Database::cases(), PlanBuilder::new());
        let (sales, [id, store]) = scan(&mut builder, &database, "sales", ["id", "store"]);
        let (stores, [known]) = scan(&mut builder, &database, "stores", ["id"]);
        let whole =
            Need { workers: WorkerNeed::Replicated, streams: StreamNeed::One, ..Need::default() };
        let lookup = Extension::new("lookup", vec![Need::default(), whole]);
        let lookup = Extension { reads: vec![store, known], ..lookup };
        let found = builder.extension(sales, Some(stores), lookup).unwrap();
        let query = builder.output(found, [("id", id)]).unwrap();
        let meaning = Operator::Join(Join::new(JoinKind::Semi, vec![(store, known)]));
        let sql = "SELECT id FROM sales WHERE store IN (SELECT id FROM stores)";
        check(&database, &query, rule, &meaning, sql);
    }
}

#[test]
fn a_declared_result_runs_only_if_it_is_on_one_worker() {
    let query = |database: &Database, workers| {
        let mut builder = PlanBuilder::new();
        let (sales, [id]) = scan(&mut builder, database, "sales", ["id"]);
        builder
            .partitioned_output(sales, [("id", id)], Need::new(workers, StreamNeed::Any))
            .unwrap()
    };
    let (database, engine) = (Database::cases(), in_process(3, 2));
    let gathered = query(&database, WorkerNeed::Single);
    check(&database, &gathered, RULES[3], &Operator::SingleRow, "SELECT id FROM sales");
    let spread = query(&database, WorkerNeed::Spread);
    let mut plan = optimizer(&engine).build().unwrap().optimize(&spread).unwrap();
    let error = engine.run(&mut plan, &mut Rows::default()).unwrap_err();
    assert!(error.to_string().contains("leaves its result on the workers"), "{error}");
}

#[test]
fn a_leaf_runs_where_it_says() {
    let mut builder = PlanBuilder::new();
    let number = builder.new_column("n", DataType::BigInt);
    let leaf = Extension::leaf("seven", vec![number], 1.0, WorkerHave::Single);
    let rows = builder.extension_of(Vec::new(), leaf).unwrap();
    let query = builder.output(rows, [("n", number)]).unwrap();
    let meaning = Operator::Values(Values { columns: vec![number], rows: vec![vec![7i64.into()]] });
    check(&Database::cases(), &query, RULES[4], &meaning, "SELECT 7");
}
