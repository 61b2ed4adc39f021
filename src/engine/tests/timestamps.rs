//! Timestamps from the year 1 to 9999.

use super::cases::assert_none;
use super::harness::{Database, in_process};

const SPANS: &str = "id,day,ends,fine,written
1,0001-01-01,0001-01-01 00:00:00,2024-05-05 10:00:00.000000001,0001-01-01 00:00:00
2,2024-05-05,2024-05-05 10:00:00,2024-05-05 10:00:00.000000001,2024-05-05 10:00:00
3,9999-12-31,9999-12-31 23:59:59.999999,2024-05-05 10:00:00,9999-12-31 12:00:00
";

/// Each query, with its rows.
const QUERIES: [(&str, &str); 22] = [
    ("SELECT max(valid_to) FROM int96", "9999-12-31T00:00:00"),
    ("SELECT count(*) FROM int96 WHERE valid_to > TIMESTAMP '2024-01-01 00:00:00'", "1"),
    ("SELECT year(max(valid_to)) FROM declared_int96", "9999"),
    (
        "SELECT ends FROM t ORDER BY 1",
        "0001-01-01T00:00:00|2024-05-05T10:00:00|9999-12-31T23:59:59.999999",
    ),
    (
        "SELECT max(ends), max(fine) FROM undeclared",
        "9999-12-31T23:59:59.999999 2024-05-05T10:00:00.000000001",
    ),
    (
        "SELECT TIMESTAMP '9999-12-31 23:59:59', CAST('0001-01-01 00:00' AS TIMESTAMP)",
        "9999-12-31T23:59:59 0001-01-01T00:00:00",
    ),
    (
        "SELECT TIMESTAMP '9999-12-31' > TIMESTAMP '9000-01-01', DATE '9999-12-31' = TIMESTAMP '9999-12-30'",
        "true false",
    ),
    ("SELECT id FROM t WHERE ends BETWEEN DATE '2025-01-01' AND '9999-12-31 23:59:59.999999'", "3"),
    (
        "SELECT id FROM t WHERE ends IN (TIMESTAMP '0001-01-01', TIMESTAMP '2024-05-05 10:00:00') ORDER BY 1",
        "1|2",
    ),
    (
        "SELECT ends < fine, ends = day, ends > now() FROM t ORDER BY id",
        "true true false|true false false|false false true",
    ),
    (
        "SELECT fine FROM t WHERE id = 1 AND fine < TIMESTAMP '9999-12-31'",
        "2024-05-05T10:00:00.000000001",
    ),
    (
        "SELECT CAST(day AS TIMESTAMP), day + INTERVAL '1' HOUR FROM t WHERE id = 3",
        "9999-12-31T00:00:00 9999-12-31T01:00:00",
    ),
    (
        "SELECT try_cast(written AS TIMESTAMP), to_timestamp(written) FROM t WHERE id = 3",
        "9999-12-31T12:00:00 9999-12-31T12:00:00",
    ),
    (
        "SELECT date_trunc('month', day), date_trunc('week', ends) FROM t WHERE id <> 2 ORDER BY id",
        "0001-01-01T00:00:00 0001-01-01T00:00:00|9999-12-01T00:00:00 9999-12-27T00:00:00",
    ),
    (
        "SELECT date_trunc('year', DATE '9999-12-31'), last_day(DATE '9999-02-03')",
        "9999-01-01T00:00:00 9999-02-28",
    ),
    (
        "SELECT date_bin(INTERVAL '6 hours', ends), date_bin(INTERVAL '3 months', ends, TIMESTAMP '2000-01-01') FROM t WHERE id = 3",
        "9999-12-31T18:00:00 9999-10-01T00:00:00",
    ),
    (
        "SELECT date_diff('day', fine, ends), to_char(ends, '%Y'), CAST(ends AS DATE), ends - day FROM t WHERE id = 3",
        "2913048 9999 9999-12-31 PT86399.999999S",
    ),
    (
        "SELECT coalesce(nullif(fine, fine), TIMESTAMP '9999-12-31'), greatest(day, ends) FROM t WHERE id = 1",
        "9999-12-31T00:00:00 0001-01-01T00:00:00",
    ),
    (
        "SELECT max(v), count(*) FROM (SELECT day FROM t UNION SELECT ends FROM t) u(v)",
        "9999-12-31T23:59:59.999999 5",
    ),
    (
        "SELECT max(v) FROM (VALUES (TIMESTAMP '2024-01-01'), (TIMESTAMP '9999-12-31'), (NULL)) u(v)",
        "9999-12-31T00:00:00",
    ),
    ("SELECT id FROM t WHERE day IN (SELECT valid_to FROM int96) ORDER BY 1", "1|3"),
    (
        "SELECT year(ends), count(*) FROM t JOIN int96 ON valid_to = date_trunc('day', ends) GROUP BY ends ORDER BY 1",
        "1 1|9999 1",
    ),
];

#[test]
fn far_years_are_read_compared_grouped_and_printed() {
    let (folder, int96) = (tempfile::tempdir().unwrap(), include_bytes!("fixtures/int96.parquet"));
    let schema = "CREATE TABLE t (id INT, day DATE, ends TIMESTAMP, fine TIMESTAMP, written TEXT);
        CREATE TABLE declared_int96 (valid_to TIMESTAMP)";
    for (name, bytes) in [
        ("schema.sql", schema.as_bytes()),
        ("t.csv", SPANS.as_bytes()),
        ("undeclared.csv", SPANS.as_bytes()),
        ("int96.parquet", int96),
        ("declared_int96.parquet", int96),
    ] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let (database, engine) = (Database::open(folder.path()), in_process(2, 2));
    let failures = QUERIES.iter().filter_map(|(sql, expected)| {
        let rows = database
            .run(&engine, sql)
            .map(|it| it.rows.iter().map(|row| row.join(" ")).collect::<Vec<_>>().join("|"));
        (rows.as_deref() != Ok(expected)).then(|| format!("{sql}: {rows:?}"))
    });
    assert_none(&failures.collect::<Vec<_>>());
}
