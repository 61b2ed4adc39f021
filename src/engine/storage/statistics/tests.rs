use std::sync::Arc;

use datafusion::arrow::array::Float64Array;

use super::key;
use crate::catalog::{Catalog, ColumnStatistics, Table};
use crate::engine::storage::stored::Stored;
use crate::engine::storage::tests::{Folder, assert_says, integers, texts};

fn of(values: datafusion::arrow::array::ArrayRef) -> ColumnStatistics {
    let folder = Folder::new().with_parquet("t.parquet", &[("a", values)]);
    folder.table().columns[0].statistics.clone()
}

fn frequent(statistics: &ColumnStatistics) -> Vec<String> {
    statistics.frequent.iter().map(|(value, share)| format!("{value} {share}")).collect()
}

fn range(statistics: &ColumnStatistics) -> String {
    format!("{} to {}", statistics.min.as_ref().unwrap(), statistics.max.as_ref().unwrap())
}

#[test]
fn a_small_table_is_measured_exactly() {
    let rows = "n,city,day,none\n-3,Oslo,2024-01-02,\n-3,Oslo,,\n,Bø,2023-12-31,\n8,Oslo,,\n";
    let table = Folder::new().with("t.csv", rows).table();
    let [n, city, day, none] = [0, 1, 2, 3].map(|at| &table.columns[at].statistics);
    assert_eq!(table.rows, Some(4.0));
    assert_eq!((n.distinct, n.null_fraction, n.run_length), (Some(2.0), Some(0.25), Some(1.5)));
    assert_eq!([n, city, day].map(range), ["-3 to 8", "Bø to Oslo", "2023-12-31 to 2024-01-02"]);
    assert_eq!(
        (frequent(city), city.width),
        (vec!["Oslo 0.75".into(), "Bø 0.25".into()], Some(3.8))
    );
    assert_eq!((none.distinct, none.null_fraction), (Some(0.0), Some(1.0)));

    let catalog: Catalog = [Table::clone(&table)].into_iter().collect();
    assert_eq!(Catalog::from_json(&catalog.to_json()).unwrap(), catalog);
}

#[test]
fn many_values_are_sketched_and_a_late_heavy_one_is_found() {
    let values = (0..40_000).map(|n| if n >= 30_000 && n % 2 == 0 { 5 } else { n % 20_000 * 7 });
    let statistics = of(integers(values));
    assert!((statistics.distinct.unwrap() / 20_001.0 - 1.0).abs() < 0.02, "{statistics:?}");
    let [(value, share)] = &statistics.frequent[..] else { panic!("{statistics:?}") };
    assert!(*value == 5i64.into() && (share - 0.125).abs() < 0.001, "{statistics:?}");
}

#[test]
fn only_uneven_values_get_a_histogram() {
    assert!(of(integers((0..3000).map(|n| n * 7 % 1000))).histogram.is_empty());
    // Half of the rows hold a frequent value, which takes no bucket.
    let squares = of(integers((0..2002).map(|n| if n % 2 == 0 { n * n / 4 } else { 77 })));
    let bounds = Vec::from_iter(squares.histogram.iter().map(|bound| bound.point().unwrap()));
    assert_eq!(bounds, Vec::from_iter((0..=100).map(|at| f64::from(at * at * 100))));
}

#[test]
fn a_sample_holds_whole_rows_from_all_over_its_table() {
    let columns = [("a", integers(0..5000)), ("b", texts((0..5000).map(|n| n.to_string())))];
    let table = Folder::new().with_parquet("t.parquet", &columns).table();
    let sample = table.sample.as_ref().unwrap();
    let [a, b] = ["a", "b"].map(|name| sample.column(name).unwrap());
    let texts = b.values.iter().map(|at| b.texts.as_ref().unwrap()[*at as usize].parse().unwrap());
    assert_eq!(*a.values, Vec::<f64>::from_iter(texts));
    assert!(a.values.len() == 1024 && a.values[0] < 5.0 && a.values[1023] > 4990.0);
}

#[test]
fn runs_show_the_stored_order() {
    assert_eq!(of(integers((0..600).map(|n| n / 4))).run_length, Some(4.0));
    assert_eq!(of(texts((0..600).map(|n| (n % 150).to_string()))).run_length, Some(1.0));
}

#[test]
fn even_values_are_listed_only_if_their_range_has_gaps() {
    assert!(of(integers([1, 2, 3, 1, 2, 3])).frequent.is_empty());
    assert_eq!(frequent(&of(integers([1, 3, 1, 3]))), ["1 0.5", "3 0.5"]);
}

#[test]
fn odd_floats_do_not_spoil_the_range() {
    let values = Float64Array::from(vec![-2.5, -0.0, 0.0, f64::NAN, -1.0]);
    let statistics = of(Arc::new(values));
    assert_eq!(statistics.distinct, Some(4.0));
    assert_eq!(statistics.min.unwrap().to_string(), "-2.5");
    assert_eq!(statistics.max, None);
}

#[test]
fn a_key_is_checked_in_any_order_and_in_little_memory() {
    let check = |last: i64| {
        let shuffled = (0..300).map(|n| n * 7 % 300).chain([last]);
        let columns = [("a", integers(shuffled)), ("b", texts(["x"; 301]))];
        let folder = Folder::new().with_parquet("t.parquet", &columns);
        let mut table = Table::clone(&folder.table());
        table.set_primary_key(vec![1, 0]);
        key::check(&Stored::of(&table).unwrap(), &table, 50)
    };
    check(300).unwrap();
    assert_says(check(14), &["rows 3 and 301", "(x, 14)", "(b, a)"]);
}

#[test]
fn the_two_zeros_are_one_key() {
    let folder = Folder::new().with("schema.sql", "CREATE TABLE t (a DOUBLE PRIMARY KEY)");
    folder.with("t.csv", "a\n-0.0\n0.0\n").assert_refused(&["primary key"]);
}
