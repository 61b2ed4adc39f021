//! A Parquet table with a column of each type, whose values are known by their ranks.

use std::fs::File;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::SessionContext;
use tempfile::TempDir;

use super::harness::{Database, spell};
use crate::engine::cluster::worker;
use crate::frontend::sql::session_state;

pub const ROWS: usize = 36;

/// Each column's name, its Arrow type unless its values are SQL, and its values in ascending order.
const COLUMNS: [(&str, &str, &str); 20] = [
    ("truth", "Boolean", "false|true"),
    ("tiny", "Int8", "-128|-3|0|5|127"),
    ("big", "Int64", "-40|-3|0|5|6|1000"),
    ("whole", "UInt32", "0|3|5|4000000000"),
    ("cents", "Decimal128(9, 2)", "-7.25|0.00|0.50|3.00|99.75"),
    ("wide", "Decimal128(30, 2)", "-7.25|0.00|0.50|3.00|99.75"),
    ("finite", "Float64", "-2.5|0|0.125|7|64"),
    ("single", "Float32", "-inf|-1.5|0|inf|NaN"),
    ("endless", "Float64", "-inf|2|inf|NaN"),
    ("words", "Utf8", "|A|a|a%|a_b|a_b and more than twelve bytes|é"),
    ("bytes", "Binary", "|a|ab|é"),
    ("dated", "Date32", "0001-01-01|1969-12-31|2024-02-29|9999-12-31"),
    ("clock", "Time64(Nanosecond)", "00:00:00|12:00:00.5|23:59:59"),
    (
        "nanos",
        "Timestamp(ns)",
        "1700-01-01|2024-01-01 00:00:00.000000001|2024-01-01 00:00:00.000000002",
    ),
    (
        "micros",
        "Timestamp(µs)",
        "0001-01-01|1969-12-31 23:59:59.999999|2024-01-01|9999-12-31 23:59:59",
    ),
    ("millis", "Timestamp(ms, \"+02:00\")", "0001-01-02|2024-01-01|9999-12-30"),
    ("lapse", "Duration(ms)", "-5|0|86400000"),
    ("list1", "", "CAST([] AS BIGINT[])|[1]|[1, 2]|[1, NULL]|[2]|[NULL, 0]"),
    ("texts", "", "['a']|['a', 'b']|['a', NULL]|['b']"),
    (
        "pair",
        "",
        "{a: 1, b: 1}|{a: 1, b: 2}|{a: 1, b: nullif(0, 0)}|{a: 2, b: 0}|{a: nullif(0, 0), b: 0}",
    ),
];

pub struct Column {
    pub name: &'static str,
    pub array: ArrayRef,
    /// For each rank, the value as SQL, as a cell of a result, and as an item of a list.
    pub constants: Vec<String>,
    pub cells: Vec<String>,
    pub items: Vec<String>,
    /// The rank in each row.
    pub ranks: Vec<Option<usize>>,
}

/// The table `t`, in which `id` numbers the rows, `g` is `id % 5` and `keep` is [`is_kept`].
pub struct Samples {
    pub database: Database,
    pub columns: Vec<Column>,
    _folder: TempDir,
}

/// No row of group 0 is kept.
pub fn is_kept(id: usize) -> bool {
    !id.is_multiple_of(5) && !id.is_multiple_of(3)
}

impl Samples {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let columns: Vec<_> =
            COLUMNS.iter().map(|column| Column::new(column, &mut random)).collect();
        let numbers = |of: fn(i64) -> i64| Int64Array::from_iter_values((0..ROWS as i64).map(of));
        let keep = (0..ROWS).map(|id| (is_kept(id) || id % 2 == 0).then_some(is_kept(id)));
        let mut arrays: Vec<(&str, ArrayRef)> = vec![
            ("id", Arc::new(numbers(|id| id))),
            ("g", Arc::new(numbers(|id| id % 5))),
            ("keep", Arc::new(BooleanArray::from_iter(keep))),
        ];
        arrays.extend(columns.iter().map(|column| {
            let ranks = column.ranks.iter().map(|rank| rank.map(|rank| rank as u32));
            (column.name, take(&column.array, &UInt32Array::from_iter(ranks), None).unwrap())
        }));
        let (rows, folder) = (RecordBatch::try_from_iter(arrays).unwrap(), TempDir::new().unwrap());
        std::fs::create_dir(folder.path().join("t")).unwrap();
        // Each file is a batch of its own, and small row groups have narrow bounds.
        for part in 0..3 {
            let file = File::create(folder.path().join(format!("t/{part}.parquet"))).unwrap();
            let groups = WriterProperties::builder().set_max_row_group_row_count(Some(2)).build();
            let mut writer = ArrowWriter::try_new(file, rows.schema(), Some(groups)).unwrap();
            writer.write(&rows.slice(part * ROWS / 3, ROWS / 3)).unwrap();
            writer.close().unwrap();
        }
        Self { database: Database::open(folder.path()), columns, _folder: folder }
    }
}

impl Column {
    fn new(
        &(name, arrow, values): &(&'static str, &str, &str),
        random: &mut fastrand::Rng,
    ) -> Self {
        let constant = |value: &str| match arrow {
            "" => value.to_owned(),
            "Duration(ms)" => format!("arrow_cast({value}, '{arrow}')"),
            _ => format!("arrow_cast('{value}', '{arrow}')"),
        };
        let constants: Vec<_> = values.split('|').map(constant).collect();
        let session = SessionContext::new_with_state(session_state());
        let items = constants.iter().enumerate().map(|(at, it)| format!("{it} AS c{at}"));
        let sql = format!("SELECT {}", items.collect::<Vec<_>>().join(", "));
        let row = async { session.sql(&sql).await?.collect().await };
        let row = worker::threads().unwrap().block_on(row).unwrap().remove(0);
        let array = concat(&row.columns().iter().map(|it| &**it).collect::<Vec<_>>()).unwrap();
        let options = FormatOptions::new().with_null("NULL");
        let formatter = ArrayFormatter::try_new(&array, &options).unwrap();
        let items = (0..array.len()).map(|rank| formatter.value(rank).to_string()).collect();
        // Group 4 has only the least value, and NULL.
        let rank = |id| {
            (random.usize(..5) > 0).then(|| random.usize(..array.len()) * usize::from(id % 5 != 4))
        };
        let ranks = (0..ROWS).map(rank).collect();
        Self { name, cells: spell(&row).remove(0), items, constants, ranks, array: array.clone() }
    }

    pub fn cell(&self, rank: Option<usize>) -> String {
        rank.map_or("NULL".into(), |rank| self.cells[rank].clone())
    }

    /// For sorting with NULL as the greatest value.
    pub fn key(&self, id: usize) -> usize {
        self.ranks[id].unwrap_or(usize::MAX)
    }
}
