//! Files as people save them, promises that they break, and faults while the cache is written.

use std::process::Command;

use crate::sandbox::{Sandbox, assert_has};

const SUM: &str = "run --data d --format csv -c 'SELECT sum(a) AS s FROM t'";

fn utf16(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// The table `t` of the folder `d`, whose column `a` counts from 1 to `rows`.
fn counting(rows: u64) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let lines: String = (1..=rows).map(|a| format!("{a},row {a}\n")).collect();
    sandbox.write("d/t.csv", format!("a,b\n{lines}"));
    (sandbox, format!("s\n{}\n", rows * (rows + 1) / 2))
}

fn with_catalog(table_fields: &str, column_fields: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b\n3,x\n1,y\n,z\n3,w\n");
    let columns = format!(r#"[{{"name": "a", "type": "INT" {column_fields}}}]"#);
    let table = format!(r#"{{"name": "t", "path": "t.csv", "columns": {columns} {table_fields}}}"#);
    sandbox.write("c.json", format!(r#"{{"version": 1, "tables": [{table}]}}"#));
    sandbox
}

#[test]
fn every_kind_of_file_may_come_from_windows() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "d/Schema.SQL",
        utf16("create table T (\n Shop_Name text,\n Total numeric(9,2));\n"),
    );
    sandbox.write("d/T.CSV", utf16("Sales\n\nShop Name;Total\nCafé;1.234,50\nCafé;0,25\n"));
    sandbox.write(
        "r/A.RULES",
        utf16("; Swap.\n(RULE mine (JOIN INNER ?o ?l ?r)\n => (join inner (swap ?o) ?r ?l))"),
    );
    sandbox
        .write("q.sql", utf16("-- é\nselect sum(TOTAL) as s\nfrom t where shop_name = 'Café';\n"));
    let options = "--data d --rules r --disable-rule mine --format csv";
    assert_eq!(sandbox.ok(&format!("run q.sql {options}")), "s\n1234.75\n");
    let query = std::fs::File::open(sandbox.path("q.sql")).unwrap();
    let piped = sandbox.command(&format!("run - {options}")).stdin(query).output().unwrap();
    assert_eq!(piped.stdout, b"s\n1234.75\n");
}

#[test]
fn a_result_in_csv_reads_back_as_it_was() {
    let sandbox = Sandbox::new();
    let rows = r#"VALUES (1, '', 0.5), (2, NULL, NULL), (3, 'a,"b"\', -7.5), (4, 'NULL', 2.5)"#;
    sandbox.write("q.sql", format!("SELECT * FROM ({rows}) AS v (a, b, c)"));
    let written = sandbox.ok("run q.sql --format csv");
    sandbox.write("d/t.csv", &written);
    assert_eq!(sandbox.ok("run --data d --format csv -c 'SELECT * FROM t ORDER BY a'"), written);
}

#[test]
fn a_broken_promise_is_an_error_even_if_the_plan_would_not_read_it() {
    let sandbox = with_catalog(r#", "rows": 4"#, r#", "nullable": false"#);
    sandbox.fails(2, "run --data c.json -c 'SELECT * FROM t WHERE a IS NULL'", "line 4");
}

#[test]
fn false_statistics_layouts_and_orders_change_no_result() {
    let promises = r#", "rows": 0, "sorted_by": ["a"], "layout": {"kind": "hash", "keys": ["a"]}"#;
    let sandbox =
        with_catalog(promises, r#", "distinct": 0, "min": 7, "max": 8, "null_fraction": 0"#);
    let query = "SELECT a, count(*) AS n FROM t WHERE a < 5 OR a IS NULL GROUP BY a ORDER BY a";
    let rows = sandbox.ok(&format!("run --data c.json --format csv -c '{query}'"));
    assert_eq!(rows, "a,n\n1,1\n3,2\n,1\n");
}

#[test]
fn runs_at_once_share_the_cache() {
    let (sandbox, sum) = counting(5000);
    for child in [(); 3].map(|()| sandbox.command(SUM).spawn().unwrap()) {
        assert_eq!(child.wait_with_output().unwrap().stdout, sum.as_bytes());
    }
}

#[test]
fn a_run_that_is_killed_while_it_writes_spoils_no_later_one() {
    let (sandbox, sum) = counting(20_000);
    let below =
        |folder| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path());
    let is_writing = || {
        let mut entries =
            below(sandbox.path(".cache")).flat_map(below).flat_map(below).flat_map(below);
        entries.any(|entry| {
            entry.extension().is_some_and(|end| end == "partial")
                && entry.join("part-000000.parquet").exists()
        })
    };
    let mut child = sandbox.command(SUM).spawn().unwrap();
    while !is_writing() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(sandbox.ok(SUM), sum);
}

#[cfg(unix)]
#[test]
fn a_full_disk_is_an_error_and_spoils_no_later_run() {
    let (sandbox, sum) = counting(5000);
    // Past this limit on the size of files, a write fails as on a full disk.
    let script = format!("trap '' XFSZ; ulimit -f 8; exec \"$0\" {SUM}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_exchequer")]).current_dir(sandbox.path(""));
    let full = shell.env("EXCHEQUER_CACHE", sandbox.path(".cache")).output().unwrap();
    assert!(!full.status.success() && full.stdout.is_empty());
    assert_has(&String::from_utf8_lossy(&full.stderr), "set EXCHEQUER_CACHE to another folder");
    assert_eq!(sandbox.ok(SUM), sum);
}

#[test]
fn a_schema_in_a_name_picks_the_table_of_that_schema() {
    let (sandbox, _) = counting(3);
    sandbox.write("d/old_t.csv", "a\n10\n");
    let sum = |table: &str| {
        sandbox.ok(&SUM.replace("sum(a) AS s FROM t", &format!("sum(t.a) AS s FROM {table}")))
    };
    assert_eq!([sum("old.t"), sum("public.t")], ["s\n10\n", "s\n6\n"]);
}
