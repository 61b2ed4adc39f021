//! A write publishes all its rows, or nothing.

use std::fs;
use std::path::Path;

use super::harness::{Database, difference, in_process};
use crate::ErrorKind;

fn names(folder: &Path) -> Vec<String> {
    let name =
        |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
    fs::read_dir(folder).unwrap().map(name).collect()
}

fn copy(query: &str, folder: &Path, format: &str) -> String {
    format!("COPY ({query}) TO '{}' STORED AS {format}", folder.join("copy").display())
}

#[test]
fn a_written_table_reads_back_the_same() {
    let (database, engine) = (Database::cases(), in_process(3, 2));
    let query = "SELECT id, sold, price, channel FROM sales";
    for format in ["parquet", "csv"] {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(
            database.run(&engine, &copy(query, folder.path(), format)).unwrap().rows,
            [["3000"]]
        );
        assert_eq!(names(folder.path()), ["copy"]);
        let back = Database::open(folder.path()).run(&engine, "SELECT * FROM copy").unwrap().rows;
        assert_eq!(difference(back, database.oracle(query).unwrap()), None, "{format}");
    }
}

#[test]
fn a_table_without_rows_keeps_its_columns() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), in_process(3, 2));
    let written =
        Database::cases().run(&engine, &copy("SELECT * FROM archive", folder.path(), "parquet"));
    assert_eq!(written.unwrap().rows, [["0"]]);
    let back = Database::open(folder.path()).run(&engine, "SELECT count(qty) FROM copy");
    assert_eq!(back.unwrap().rows, [["0"]]);
}

#[test]
fn a_failed_write_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let sql = copy("SELECT 1 / (2999 - id) AS x FROM sales", folder.path(), "parquet");
    let error = Database::cases().run(&in_process(3, 2), &sql).err().unwrap();
    assert!(error.to_string().contains("Divide by zero"), "{error}");
    assert_eq!(names(folder.path()), [""; 0]);
}

#[test]
fn a_write_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("copy")).unwrap();
    fs::write(folder.path().join("copy/mine.txt"), "mine").unwrap();
    let sql = copy("SELECT * FROM stores", folder.path(), "csv");
    let error = Database::cases().run(&in_process(2, 2), &sql).err().unwrap();
    assert_eq!(
        (error.kind(), error.to_string().ends_with("it already exists")),
        (ErrorKind::Usage, true)
    );
    assert_eq!(names(folder.path()), ["copy"]);
    assert_eq!(names(&folder.path().join("copy")), ["mine.txt"]);
}

#[test]
fn of_two_writes_at_once_one_wins_whole() {
    let (folder, database, engine) =
        (tempfile::tempdir().unwrap(), Database::cases(), in_process(2, 2));
    let write = |table| {
        database.run(&engine, &copy(&format!("SELECT id FROM {table}"), folder.path(), "parquet"))
    };
    let ends = std::thread::scope(|scope| {
        [scope.spawn(|| write("sales")), scope.spawn(|| write("refunds"))]
            .map(|run| run.join().unwrap())
    });
    let winners: Vec<_> = ends.into_iter().flatten().map(|outcome| outcome.rows).collect();
    assert_eq!(names(folder.path()), ["copy"]);
    let back = Database::open(folder.path()).run(&engine, "SELECT count(*) FROM copy").unwrap();
    assert_eq!(winners, [back.rows]);
}
