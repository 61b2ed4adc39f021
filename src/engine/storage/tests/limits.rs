//! Each limit on files, just within it and just past it.

use super::Folder;

#[test]
fn a_row_may_be_64_mib_long() {
    let text = format!("a,b\n1,2\n3,\"{}\"\n", "x".repeat(64 << 20));
    Folder::new().with("t.csv", text).assert_refused(&["line 3", "longer than 64 MiB"]);
}

#[test]
fn folders_may_nest_32_deep() {
    let nested = |depth| Folder::new().with(&format!("t/{}0.csv", "d/".repeat(depth)), "a\n1\n");
    assert_eq!(nested(32).rows(), ["1"]);
    nested(33).assert_refused(&["more than 32 deep"]);
}

#[test]
fn a_script_of_up_to_1_mib_is_searched_for_tables() {
    let columns = |bytes: usize| {
        let statement = "CREATE TABLE t (a SMALLINT); --";
        let script = statement.to_owned() + &"-".repeat(bytes - statement.len());
        Folder::new().with("t.csv", "a\n1\n").with("tables.sql", script).columns()
    };
    assert_eq!([columns(1 << 20), columns((1 << 20) + 1)], ["a SMALLINT", "a BIGINT"]);
}
