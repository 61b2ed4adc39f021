use std::sync::Arc;

use datafusion::arrow::array::{BinaryArray, Float64Array, Int32Array, Int64Array};
use datafusion::parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};

use super::{Folder, integers, texts};
use crate::catalog::Table;
use crate::engine::storage::stored::Stored;

fn declaring(columns: &str) -> Folder {
    Folder::new().with("schema.sql", format!("CREATE TABLE t ({columns})"))
}

#[test]
fn a_schema_gives_types_and_names_to_parquet() {
    let bytes = Arc::new(BinaryArray::from_iter_values([b"x"]));
    let folder = declaring("day DATE, id SMALLINT, net_price DECIMAL(5, 2), tag VARCHAR(3)")
        .with_parquet(
            "T.parquet",
            &[
                ("ID", integers([7])),
                ("Net Price", Arc::new(Float64Array::from(vec![1.1]))),
                ("unused", integers([0])),
                ("day", texts(["2024-02-29"])),
                ("tag", bytes),
            ],
        );
    assert_eq!(folder.rows(), ["2024-02-29|7|1.10|x"]);
}

#[test]
fn a_value_that_its_declared_type_cannot_hold_is_refused() {
    let with = |declared, values| declaring(declared).with_parquet("t.parquet", &[("a", values)]);
    with("a TINYINT", integers([1, 300])).assert_refused(&["t.parquet", "`a`", "300"]);
    with("a INT", Arc::new(Float64Array::from(vec![1.0, 2.5]))).assert_refused(&["2.5"]);
    with("a INT", texts(["1", "one"])).assert_refused(&["one"]);
    with("a DATE", integers([20240101])).assert_refused(&["not DATE as declared"]);
    with("a INT NOT NULL", Arc::new(Int64Array::from(vec![None]))).assert_refused(&["NOT NULL"]);
}

#[test]
fn a_missing_column_gets_a_suggestion() {
    let folder = declaring("prise INT").with_parquet("t.parquet", &[("price", integers([1]))]);
    folder.assert_refused(&["no column `prise`", "did you mean `price`?"]);
}

#[test]
fn files_may_differ_in_order_width_and_added_columns() {
    let narrow = Arc::new(Int32Array::from(vec![1]));
    let folder = Folder::new()
        .with_parquet("t/0.parquet", &[("a", narrow), ("b", texts(["x"]))])
        .with_parquet(
            "t/1.parquet",
            &[("c", integers([3])), ("b", texts(["y"])), ("a", integers([1 << 40]))],
        );
    assert_eq!(folder.columns(), "a BIGINT, b VARCHAR, c BIGINT");
    assert_eq!(folder.rows(), ["1|x|∅", "1099511627776|y|3"]);
}

#[test]
fn folders_of_keys_and_values_are_columns() {
    let row = |value| [("a", integers([value]))];
    let folder = Folder::new()
        .with_parquet("t.parquet/day=2024-01-31/city=New%20York/part-0.snappy.parquet", &row(1))
        .with_parquet("t.parquet/day=2024-02-01/city=__HIVE_DEFAULT_PARTITION__/000000_0", &row(2))
        .with("t.parquet/_SUCCESS", "")
        .with("t.parquet/day=2024-02-01/.part-0.parquet.crc", "crc");
    assert_eq!(folder.columns(), "a BIGINT, day DATE, city VARCHAR");
    assert_eq!(folder.rows(), ["1|2024-01-31|New York", "2|2024-02-01|∅"]);
}

#[test]
fn a_cut_file_is_named() {
    let folder = Folder::new().with_parquet("t.parquet", &[("a", integers(0..500))]);
    let bytes = std::fs::read(folder.path("t.parquet")).unwrap();
    folder
        .with("t.parquet", &bytes[..bytes.len() / 2])
        .assert_refused(&["t.parquet", "not a whole"]);
}

#[test]
fn a_damaged_page_is_an_error_that_names_its_file() {
    let values = Int64Array::from_iter((0..40).map(|n| (n % 7 > 0).then_some(n % 3)));
    let folder = Folder::new().with_parquet("t.parquet", &[("a", Arc::new(values))]);
    let (table, whole) = (folder.table(), std::fs::read(folder.path("t.parquet")).unwrap());
    let mut errors = 0;
    for (at, byte) in (4..100).flat_map(|at| [(at, 0), (at, 0xff)]) {
        let mut bytes = whole.clone();
        bytes[at] = byte;
        let path = folder.path(&format!("damaged-{at}-{byte}.parquet"));
        std::fs::write(&path, bytes).unwrap();
        let stored = Stored::of(&Table { path: Some(path), ..Table::clone(&table) });
        if let Err(error) = stored.and_then(|s| s.read(&[0])?.try_for_each(|batch| batch.map(drop)))
        {
            assert!(error.to_string().contains("damaged-"), "{error}");
            errors += 1;
        }
    }
    assert!(errors > 20);
}

#[test]
fn an_empty_table_has_no_rows() {
    let file = Folder::new().with_parquet("t.parquet", &[("a", integers([]))]);
    for folder in [file, declaring("a INT PRIMARY KEY").with("t/_SUCCESS", "")] {
        assert_eq!(folder.table().rows, Some(0.0));
        assert!(folder.rows().is_empty());
    }
}

/// A file of 250 rows in three row groups, with a changed footer.
fn miscounted(total: i64, first_group: i64) -> Folder {
    let folder = Folder::new().with_parquet("t.parquet", &[("a", integers(0..250))]);
    let file = std::fs::File::open(folder.path("t.parquet")).unwrap();
    let stored = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let mut groups = stored.row_groups().to_vec();
    groups[0] = groups[0].clone().into_builder().set_num_rows(first_group).build().unwrap();
    let mut bytes = std::fs::read(folder.path("t.parquet")).unwrap();
    let start = bytes.len();
    let changed = stored.into_builder().set_row_groups(groups).build();
    ParquetMetaDataWriter::new(&mut bytes, &changed).finish().unwrap();
    // The writer adds up the total itself: a field of type 6, in zigzag form, before a list.
    let field = |rows: i64| [0x16, (rows * 2) as u8 | 0x80, (rows >> 6) as u8, 0x19];
    let at =
        start + bytes[start..].windows(4).position(|it| it == field(150 + first_group)).unwrap();
    bytes[at..at + 4].copy_from_slice(&field(total));
    folder.with("t.parquet", bytes)
}

#[test]
fn a_footer_that_miscounts_loses_no_row() {
    for total in [0, 7, 900] {
        assert_eq!(miscounted(total, 100).rows().len(), 250);
    }
    for rows in [0, 101] {
        miscounted(250, rows).assert_refused(&["t.parquet", "row group 0 claims"]);
    }
}
