use std::sync::Arc;

use datafusion::arrow::array::{Float64Array, RecordBatch};
use datafusion::common::ToDFSchema;
use datafusion::physical_plan::collect_partitioned;
use datafusion::prelude::SessionContext;
use futures::executor::block_on;

use super::{Folder, integers, lines, texts};
use crate::catalog::Table;
use crate::engine::storage::{Share, provider, scan, stored};

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().build().unwrap()
}

/// The batches of each stream of each worker.
fn streams(
    table: &Table,
    positions: &[usize],
    hint: Option<&str>,
    shape: (usize, usize),
) -> Vec<Vec<RecordBatch>> {
    let session = SessionContext::new();
    let schema = stored::schema(table).unwrap().to_dfschema().unwrap();
    let hint = hint.map(|sql| {
        session
            .create_physical_expr(session.parse_sql_expr(sql, &schema).unwrap(), &schema)
            .unwrap()
    });
    let worker = |index| {
        let hint = hint.clone();
        let plan = scan(
            table,
            positions,
            Box::new(move || hint.clone()),
            Share { index, of: shape.0 },
            shape.1,
        );
        runtime().block_on(collect_partitioned(plan.unwrap(), session.task_ctx())).unwrap()
    };
    (0..shape.0).flat_map(worker).collect()
}

fn kept(folder: &Folder, hint: &str) -> Vec<String> {
    lines(&streams(&folder.table(), &[0], Some(hint), (3, 2)).concat())
}

fn numbers(range: std::ops::Range<i64>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

#[test]
fn streams_get_even_shares_of_every_row() {
    let part = |rows| [("a", integers(rows))];
    let csv = format!("a\n{}", numbers(0..1003).join("\n"));
    let folders = [
        Folder::new().with("t.csv", csv),
        Folder::new().with_parquet("t.parquet", &part(0..1003)),
        Folder::new()
            .with_parquet("t/0.parquet", &part(0..1))
            .with_parquet("t/1.parquet", &part(1..1))
            .with_parquet("t/2.parquet", &part(1..1003)),
    ];
    for folder in folders {
        for shape @ (workers, each) in [(1, 1), (4, 2), (3, 5), (40, 30)] {
            let streams = streams(&folder.table(), &[0], None, shape);
            assert_eq!(lines(&streams.concat()), numbers(0..1003));
            assert_eq!(streams.len(), workers * each);
            assert!(streams.iter().all(|s| lines(s).len().abs_diff(1003 / streams.len()) <= 1));
        }
    }
}

#[test]
fn a_scan_may_read_no_column_or_one_twice() {
    let folder = Folder::new().with("t.csv", "a,b\n1,x\n2,y\n3,z\n");
    let read = |positions| lines(&streams(&folder.table(), positions, None, (2, 1)).concat());
    assert_eq!(read(&[]), ["", "", ""]);
    assert_eq!(read(&[1, 0, 1]), ["x|1|x", "y|2|y", "z|3|z"]);
}

#[test]
fn a_hint_skips_row_groups_and_folders() {
    let folder = Folder::new()
        .with_parquet("t/k=x/0.parquet", &[("a", integers(0..500))])
        .with_parquet("t/k=y/0.parquet", &[("a", integers(500..1000))]);
    assert_eq!(kept(&folder, "a BETWEEN 250 AND 399"), numbers(200..400));
    assert_eq!(kept(&folder, "k = 'y'"), numbers(500..1000));
    assert_eq!(kept(&folder, "a % 2 = 0"), numbers(0..1000));
    let narrowed = folder.with("schema.sql", "CREATE TABLE t (a SMALLINT)");
    assert_eq!(kept(&narrowed, "a < CAST(5 AS SMALLINT)"), numbers(0..100));
}

#[test]
fn a_hint_does_not_trust_bounds_that_mislead() {
    let floats =
        Float64Array::from_iter_values((0..200).map(|n| if n == 7 { f64::NAN } else { 1.0 }));
    let with_nan = Folder::new().with_parquet("t.parquet", &[("a", Arc::new(floats))]);
    assert!(kept(&with_nan, "a > 5.0").contains(&"NaN".to_owned()));

    // As text, the first group ends at 99 and the second starts at 100.
    let as_text = Folder::new()
        .with("schema.sql", "CREATE TABLE t (a INT)")
        .with_parquet("t.parquet", &[("a", texts(numbers(5..205)))]);
    assert!(kept(&as_text, "a = 102").contains(&"102".to_owned()));
}

#[test]
fn datafusion_reads_the_same_rows() {
    let declared = || Folder::new().with("schema.sql", "CREATE TABLE t (a INT, k TEXT)");
    let folders = [
        Folder::new().with("t.csv", "a;k\n1,5;x\n"),
        Folder::new().with_parquet("t/a [1] 100%.parquet", &[("a", integers(0..250))]),
        declared().with_parquet("t/k=x/0.parquet", &[("A", integers(0..3))]),
        declared().with("t/_SUCCESS", ""),
    ];
    for folder in folders {
        let table = SessionContext::new().read_table(provider(&folder.table()).unwrap()).unwrap();
        assert_eq!(lines(&runtime().block_on(table.collect()).unwrap()), folder.rows());
    }
}

#[test]
fn datafusion_misses_files_only_if_it_scans_them() {
    let folder = Folder::new().with("schema.sql", "CREATE TABLE t (a INT)");
    let table = SessionContext::new().read_table(provider(&folder.table()).unwrap()).unwrap();
    assert!(block_on(table.collect()).unwrap_err().to_string().contains("has no files"));
}
