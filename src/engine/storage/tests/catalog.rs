use super::{Folder, assert_says};
use crate::engine::storage::{Purpose, analyze, check, open, read_text};

fn catalog(fields: &str) -> String {
    let columns = r#""columns": [{"name": "id", "type": "INT"}, {"name": "shop", "type": "TEXT"}]"#;
    format!(r#"{{"version": 1, "tables": [{{"name": "t", {fields} {columns}}}]}}"#)
}

fn with_catalog(fields: &str) -> Folder {
    Folder::new().with("rows/a.csv", "id,shop\n1,x\n1,y\n").with("catalog.json", catalog(fields))
}

#[test]
fn a_path_is_relative_to_its_catalog_and_gets_statistics() {
    let folder = with_catalog(r#""path": "rows","#);
    assert_eq!(folder.rows(), ["1|x", "1|y"]);
    assert_eq!(folder.table().rows, Some(2.0));
}

#[test]
fn stale_statistics_stay_until_analyze() {
    let folder = with_catalog(r#""path": "rows/a.csv", "rows": 0,"#);
    assert_eq!(folder.table().rows, Some(0.0));
    assert_eq!(folder.rows().len(), 2);
    let fresh = analyze(folder.path("catalog.json").to_str().unwrap(), Purpose::Plan).unwrap();
    assert_eq!(fresh.tables()[0].rows, Some(2.0));
}

#[test]
fn a_broken_key_is_found_whatever_the_statistics_say() {
    let folder = with_catalog(r#""path": "rows", "rows": 2, "primary_key": ["id"],"#);
    folder.assert_refused(&["rows 1 and 2", "(1)", "primary key (id)"]);
}

#[test]
fn a_key_is_checked_again_when_a_file_changes() {
    let schema = "CREATE TABLE t (id INT PRIMARY KEY)";
    let folder = Folder::new().with("schema.sql", schema).with("t/a.csv", "id\n1\n");
    let table = folder.table();
    check(&table).unwrap();
    let _folder = folder.with("t/b.csv", "id\n1\n");
    assert_says(check(&table), &["primary key"]);
}

#[test]
fn a_table_without_files_is_planned_but_not_run() {
    with_catalog("").assert_refused(&["`t` has no files"]);
    with_catalog(r#""path": "gone.csv","#).assert_refused(&["gone.csv"]);
    let folder = Folder::new().with("schema.sql", "CREATE TABLE t (a INT)");
    assert_eq!(folder.table().rows, None);
    folder.assert_refused(&["`t` has no files"]);
}

#[test]
fn a_catalog_may_have_any_encoding() {
    let text = format!("\u{feff}{}", catalog(r#""rows": 7,"#).replace(", ", ",\r\n"));
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Folder::new().with("catalog.json", bytes).table().rows, Some(7.0));
}

#[test]
fn text_files_come_with_plain_line_ends() {
    let folder = Folder::new().with("q.sql", b"caf\xe9\r\nb\rc\n");
    assert_eq!(read_text(&folder.path("q.sql")).unwrap(), "café\nb\nc\n");
}

#[test]
fn a_wrong_source_is_explained() {
    let open = |source: &str| open(source, Purpose::Plan);
    assert_says(open("tcph:1"), &["did you mean `tpch`?"]);
    assert_says(open("tpcds"), &["did you mean `tpcds:1`?"]);
    assert_says(open("tpch:big"), &["`tpch:1`"]);
    Folder::new().with("notes.md", "").assert_refused(&["there is no table here"]);
    let twice = Folder::new().with("t.csv", "a\n1\n").with("T.tsv", "a\n1\n");
    twice.assert_refused(&["same table name"]);
    Folder::new().with("t/_delta_log/0.json", "").assert_refused(&["its log"]);
}

#[test]
fn a_stray_file_stops_only_analyze() {
    let folder = Folder::new().with("t.csv", "a\n1\n").with("answers/q1.csv", "a,b\n1,2\n3,4,5\n");
    assert_eq!(folder.rows(), ["1"]);
    assert_says(analyze(folder.path("").to_str().unwrap(), Purpose::Plan), &["q1.csv", "line 3"]);
}

#[test]
fn a_schema_is_found_under_another_name() {
    let folder = Folder::new()
        .with("t.tbl", "1|x|\n")
        .with("tables.ddl", "CREATE TABLE T (A INTEGER NOT NULL, B CHAR(1));")
        .with("staging.sql", "CREATE TABLE s (a INT);")
        .with("q1.sql", "SELECT 'never closed");
    assert_eq!(folder.columns(), "a INT, b VARCHAR");
    let twice = folder.with("again.sql", "CREATE TABLE t (c INT, d TEXT)");
    twice.assert_refused(&["line 1", "schema.sql"]);
}

#[test]
fn a_run_checks_a_table_that_its_plan_may_not_scan() {
    let folder = with_catalog(r#""path": "rows", "rows": 2, "primary_key": ["id"],"#);
    let open = |purpose| open(folder.path("catalog.json").to_str().unwrap(), purpose);
    assert!(open(Purpose::Plan).is_ok());
    assert_says(open(Purpose::Run), &["primary key (id)"]);
}

#[test]
fn a_generator_does_not_vouch_for_a_key_of_the_users() {
    let catalog = open("tpch:0.001", Purpose::Run).unwrap();
    let mut nation = crate::catalog::Table::clone(catalog.table("nation").unwrap());
    nation.primary_key = vec![2];
    assert_says(check(&nation), &["primary key (n_regionkey)"]);
}
