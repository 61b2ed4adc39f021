//! Random nested queries give the rows that DataFusion gives on one partition.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use quickcheck::{Arbitrary, Gen, QuickCheck, TestResult};
use tempfile::TempDir;

use super::harness::{Database, difference, in_process, optimizer, rounds, write_csv};
use crate::catalog::Table;
use crate::plan::{DataType, Literal};
use crate::{ErrorKind, Strategy};

/// Every query has the columns `a INT`, `b INT` and `s`, so that any query can be the input of any
/// other. `$1` and `$2` stand for inputs. After a `;` comes the same query in a form that DataFusion
/// can plan. It takes grouping sets to keep the order of their input, so a union hides that order.
const TABLES: &[&str] =
    &["even", "even", "skewed", "skewed", "sparse", "keyed", "keyed", "one", "none"];

/// For each type of `s`: its column in the tables, a value, a function of it, and an aggregate.
const TYPES: &[[&str; 4]] = &[
    ["word", "'b'", "upper(s) || 'x'", "min(s)"],
    ["day", "DATE '2020-02-29'", "s + INTERVAL '1' MONTH", "max(s)"],
    ["price", "0.05", "CAST(s * -2 AS DECIMAL(20, 2))", "CAST(sum(s) AS DECIMAL(20, 2))"],
    ["ratio", "0.25e0", "s * 2 + 1", "sum(s)"],
];

/// Its product with 3 or more overflows, as does a sum of three. DataFusion lets both wrap around.
const HUGE: &str = "4000000000000000000";

const UNARY: &[&str] = &[
    "SELECT * FROM $1 t WHERE a > 2",
    "SELECT * FROM $1 t WHERE b IS NULL OR s < $MIDDLE",
    "SELECT * FROM $1 t WHERE a IS NOT NULL AND b <> 1",
    "SELECT b AS a, a AS b, s FROM $1 t",
    "SELECT a % 3 AS a, coalesce(b, a) AS b, s FROM $1 t",
    "SELECT DISTINCT a, b, s FROM $1 t",
    "SELECT a, count(*) % 7 AS b, min(s) AS s FROM $1 t GROUP BY a",
    "SELECT a, b, max(s) AS s FROM $1 t GROUP BY b, a",
    "SELECT sum(a) % 9 AS a, count(b) % 9 AS b, s FROM $1 t GROUP BY s",
    "SELECT count(*) % 9 AS a, sum(b) % 9 AS b, max(s) AS s FROM $1 t",
    "SELECT b AS a, avg(a * 1.0) AS b, min(s) AS s FROM $1 t GROUP BY b HAVING count(*) > 1",
    "SELECT a, count(DISTINCT b) AS b, max(s) AS s FROM $1 t GROUP BY a",
    "SELECT count(DISTINCT a) AS a, count(DISTINCT b) + count(*) % 2 AS b, min(s) AS s FROM $1 t",
    "SELECT a, sum(b) FILTER (WHERE s > $MIDDLE) % 9 AS b, s FROM $1 t GROUP BY a, s",
    "SELECT a, count(*) % 9 AS b, s FROM $1 t GROUP BY ROLLUP (a, s)",
    "SELECT a, avg(b * 1.0) AS b, s FROM $1 t GROUP BY GROUPING SETS ((a), (s), ())",
    "SELECT a, count(*) OVER (PARTITION BY b) % 9 AS b, s FROM $1 t",
    "SELECT a, sum(b) OVER (PARTITION BY s ORDER BY a) % 9 AS b, s FROM $1 t",
    "SELECT a, row_number() OVER (ORDER BY s, a DESC, b) % 9 AS b, s FROM $1 t",
    "SELECT a, b, s FROM (SELECT *, rank() OVER (PARTITION BY a ORDER BY b) AS r FROM $1 t) w WHERE r <= 2",
    "SELECT * FROM $1 t ORDER BY a NULLS FIRST, b DESC, s LIMIT 9;
     SELECT * FROM (SELECT * FROM $1 t ORDER BY a NULLS FIRST, b DESC, s LIMIT 9) q UNION ALL SELECT * FROM $1 t WHERE random() > 2",
    "SELECT * FROM $1 t ORDER BY s, b, a LIMIT 12 OFFSET 3;
     SELECT * FROM (SELECT * FROM $1 t ORDER BY s, b, a LIMIT 12 OFFSET 3) q UNION ALL SELECT * FROM $1 t WHERE random() > 2",
    "WITH c AS $1 SELECT x.a, y.b, y.s FROM c x JOIN (SELECT a, max(b) AS b, min(s) AS s FROM c GROUP BY a) y ON x.b = y.a",
    "SELECT a, b, $CHANGED AS s FROM $1 t",
    "SELECT a, count(DISTINCT s) AS b, $FOLDED AS s FROM $1 t GROUP BY a",
    "SELECT * FROM $1 t WHERE a < 3 AND a * $HUGE > 5",
    "SELECT * FROM $1 t WHERE a > 2 OR a * $HUGE > 5",
    "SELECT a, a * $HUGE % 7 AS b, s FROM $1 t WHERE a < 3",
    "SELECT a, CAST(a < 3 AND a * $HUGE > 5 AND b < 3 AND b * $HUGE > 5 AS INT) AS b, s FROM $1 t",
    "WITH c AS $1 SELECT a, sum(CASE WHEN a > 2 THEN $HUGE ELSE b END) % 9 AS b, min(s) AS s FROM c WHERE a < 3 GROUP BY a
     UNION ALL SELECT a, count(*) % 9, max(s) FROM c WHERE a > 1 GROUP BY a",
];

const BINARY: &[&str] = &[
    "SELECT l.a, r.b, l.s FROM $1 l JOIN $2 r ON l.a = r.a",
    "SELECT r.a, l.b, r.s FROM $1 l JOIN $2 r ON l.b = r.a",
    "SELECT r.b AS a, l.a AS b, r.s FROM $1 l JOIN $2 r ON l.a = r.b AND l.s = r.s",
    "SELECT l.a, r.b, l.s FROM $1 l JOIN $2 r ON l.a IS NOT DISTINCT FROM r.a",
    "SELECT l.a, r.b, r.s FROM $1 l JOIN $2 r ON l.a > r.a + 3",
    "SELECT r.a, l.b, l.s FROM $1 l LEFT JOIN $2 r ON l.a = r.a",
    "SELECT l.a, r.b, r.s FROM $1 l LEFT JOIN $2 r ON l.a = r.a AND l.b < r.b",
    "SELECT l.a, r.a AS b, l.s FROM $1 l LEFT JOIN $2 r ON l.b > r.b + 4",
    "SELECT l.a, r.b, r.s FROM $1 l RIGHT JOIN $2 r ON l.a = r.a AND l.b = r.b",
    "SELECT coalesce(l.a, r.a) AS a, l.a AS b, r.s FROM $1 l FULL JOIN $2 r ON l.a = r.a",
    "SELECT l.a, r.b, l.s FROM $1 l FULL JOIN $2 r ON l.a > r.b + 4",
    "SELECT l.a, sum(r.b) % 9 AS b, min(r.s) AS s FROM $1 l JOIN $2 r ON l.a = r.a GROUP BY l.a",
    "SELECT l.b AS a, count(r.b) % 9 AS b, l.s FROM $1 l LEFT JOIN $2 r ON l.a = r.a GROUP BY l.b, l.s",
    "SELECT * FROM $1 l WHERE a IN (SELECT b FROM $2 r)",
    "SELECT * FROM $1 l WHERE a NOT IN (SELECT b FROM $2 r)",
    "SELECT * FROM $1 l WHERE EXISTS (SELECT 1 FROM $2 r WHERE l.a = r.a AND l.b <> r.b)",
    "SELECT * FROM $1 l WHERE NOT EXISTS (SELECT 1 FROM $2 r WHERE l.b = r.a)",
    "SELECT * FROM $1 l WHERE s > $MIDDLE OR EXISTS (SELECT 1 FROM $2 r WHERE l.a = r.b)",
    "SELECT * FROM $1 l WHERE b >= (SELECT avg(a) FROM $2 r)",
    "SELECT * FROM $1 l WHERE b < (SELECT max(b) FROM $2 r WHERE l.a = r.a)",
    "SELECT * FROM $1 l UNION ALL SELECT * FROM $2 r",
    "SELECT * FROM $1 l UNION SELECT * FROM $2 r",
    "SELECT * FROM $1 l EXCEPT SELECT * FROM $2 r",
    "SELECT * FROM $1 l INTERSECT SELECT b, a, s FROM $2 r",
    "SELECT l.a, r.b, r.s FROM $1 l JOIN $2 r ON l.s = r.s AND l.a <= r.a",
    "SELECT l.a, r.b, r.s FROM (SELECT a % 3 AS a FROM $1 t) l JOIN $2 r ON l.a = r.a WHERE l.a * $HUGE > 5",
    "SELECT l.a, sum(l.b * CASE WHEN l.a > 2 THEN $HUGE ELSE 1 END) % 9 AS b, min(l.s) AS s
     FROM $1 l JOIN (SELECT a % 3 AS a FROM $2 t) r ON l.a = r.a GROUP BY l.a",
    "SELECT r.b AS a, sum(l.v) % 9 AS b, min(l.s) AS s FROM (SELECT a, s, CASE WHEN a > 2 THEN $HUGE ELSE b END AS v FROM $1 t) l
     JOIN (SELECT a % 3 AS a, b FROM $2 t) r ON l.a = r.a GROUP BY r.b",
    "SELECT a, b, (SELECT $FOLDED FROM $2 r WHERE r.a = l.b) AS s FROM $1 l",
    "SELECT a, (SELECT count(*) FROM $2 r WHERE r.s > l.s) % 9 AS b, s FROM $1 l;
     SELECT l.a, count(r.s) % 9 AS b, l.s FROM $NUMBERED LEFT JOIN $2 r ON r.s > l.s GROUP BY n, l.a, l.s",
    "SELECT a, b, (SELECT s FROM $2 r WHERE r.a < l.a ORDER BY s LIMIT 1) AS s FROM $1 l;
     SELECT l.a, l.b, min(r.s) AS s FROM $NUMBERED LEFT JOIN $2 r ON r.a < l.a GROUP BY n, l.a, l.b",
    "SELECT * FROM $1 l WHERE s NOT IN (SELECT s FROM $2 r WHERE r.a = l.a);
     SELECT * FROM $1 l WHERE NOT EXISTS (SELECT 1 FROM $2 r WHERE r.a = l.a AND (r.s = l.s) IS NOT FALSE)",
    "SELECT a, CASE WHEN a < 3 THEN (SELECT count(*) FROM $2 r WHERE r.b < l.a * $HUGE % 7) % 9 END AS b, s FROM $1 l;
     SELECT l.a, CASE WHEN l.a < 3 THEN count(r.b) % 9 END AS b, l.s
     FROM $NUMBERED LEFT JOIN $2 r ON r.b < l.a * $HUGE % 7 GROUP BY n, l.a, l.s",
    "SELECT * FROM $1 l WHERE a > 2 OR EXISTS (SELECT 1 FROM $2 r WHERE r.b = l.a * $HUGE % 7)",
    "SELECT a, (SELECT max(r.a * $HUGE % 7) FROM $2 r WHERE r.a = l.a) AS b, s FROM (SELECT a % 3 AS a, s FROM $1 t) l",
];

static DATABASE: LazyLock<(Database, TempDir)> = LazyLock::new(|| {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Gen::from_size_and_seed(1, 0));
    let numbers = ["", "0", "1", "2", "3", "4", "5", "6", "7"];
    let texts = ["", "a", "b", "c", "d", "a text that is too long to lie inside its view"];
    let days = ["", "1969-12-31", "2020-01-31", "2020-02-29", "2020-03-01", "2262-04-12"];
    let prices = ["", "-12.50", "0.00", "0.05", "1.00", "9999999.99"];
    let ratios = ["", "-1.5", "0", "0.25", "3", "1048576.5"];
    let ids: Vec<_> = (0..12).map(|id| id.to_string()).collect();
    let mut schema = String::new();
    for (name, rows) in
        [("even", 30), ("skewed", 24), ("sparse", 9), ("keyed", 12), ("one", 1), ("none", 0)]
    {
        let lines = (0..rows).map(|row| {
            let a = match name {
                "skewed" if row % 3 == 0 => "4",
                "sparse" if row % 2 == 0 => "",
                "keyed" => &ids[row],
                _ => random.choose(&numbers).unwrap(),
            };
            let typed =
                [texts, days, prices, ratios].map(|values| *random.choose(&values).unwrap());
            format!("{a},{},{}", random.choose(&numbers).unwrap(), typed.join(","))
        });
        write_csv(folder.path(), name, "a,b,word,day,price,ratio", lines);
        let key = if name == "keyed" { " PRIMARY KEY" } else { "" };
        let typed = "word VARCHAR, day DATE, price DECIMAL(9, 2), ratio DOUBLE";
        schema += &format!("CREATE TABLE {name} (a INT{key}, b INT, {typed});\n");
    }
    std::fs::write(folder.path().join("schema.sql"), schema).unwrap();
    (Database::open(folder.path()), folder)
});

#[derive(Clone, Debug)]
struct Query {
    text: &'static str,
    inputs: Vec<Query>,
}

impl Query {
    /// A query of so many operators. A join costs two, which bounds the size of the result.
    fn of_size(size: usize, random: &mut Gen) -> Self {
        let (texts, sizes) = match size {
            0 => (TABLES, vec![]),
            _ if size == 1 || bool::arbitrary(random) => (UNARY, vec![size - 1]),
            _ => {
                let left = usize::arbitrary(random) % (size - 1);
                (BINARY, vec![left, size - 2 - left])
            }
        };
        let inputs = sizes.into_iter().map(|size| Self::of_size(size, random)).collect();
        Self { text: random.choose(texts).unwrap(), inputs }
    }
}

impl Arbitrary for Query {
    fn arbitrary(random: &mut Gen) -> Self {
        Self::of_size(3 + usize::arbitrary(random) % 5, random)
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let mut smaller = self.inputs.clone();
        for (index, input) in self.inputs.iter().enumerate() {
            smaller.extend(input.shrink().map(|shrunk| {
                let mut query = self.clone();
                query.inputs[index] = shrunk;
                query
            }));
        }
        Box::new(smaller.into_iter())
    }
}

impl Query {
    /// The query in brackets, for us or for DataFusion.
    fn sql(&self, types @ [column, middle, changed, folded]: [&str; 4], is_ours: bool) -> String {
        if self.inputs.is_empty() {
            return format!("(SELECT a, b, {column} AS s FROM {})", self.text);
        }
        let (ours, theirs) = self.text.split_once(';').unwrap_or((self.text, self.text));
        let mut text = (if is_ours { ours } else { theirs })
            .replace("$NUMBERED", "(SELECT *, row_number() OVER () AS n FROM $1 t) l")
            .replace("$MIDDLE", middle)
            .replace("$CHANGED", changed)
            .replace("$FOLDED", folded)
            .replace("$HUGE", HUGE);
        for (number, input) in (1..).zip(&self.inputs) {
            text = text.replace(&format!("${number}"), &input.sql(types, is_ours));
        }
        format!("(SELECT CAST(a AS INT) AS a, CAST(b AS INT) AS b, s FROM ({text}) q)")
    }
}

/// Decides the type, the cluster and the costs. It does not shrink.
#[derive(Clone, Debug)]
struct Seed(u16);

impl Arbitrary for Seed {
    fn arbitrary(random: &mut Gen) -> Self {
        Self(u16::arbitrary(random))
    }
}

/// How many queries have run with a runtime filter.
static FILTERED: AtomicUsize = AtomicUsize::new(0);

/// Statistics under which the keys of most columns would filter those of others.
fn seem_large(table: &mut Table) {
    table.rows = Some(1e7);
    for (column, power) in table.columns.iter_mut().zip(table.name.len()..) {
        column.statistics.distinct = Some(10f64.powi(2 + power as i32 % 5));
        column.statistics.frequent.clear();
        if column.name.as_ref() == "a" {
            column.statistics.max = Literal::parse("10000000", DataType::Int).ok();
        } else {
            (column.statistics.min, column.statistics.max) = (None, None);
        }
    }
}

fn gives_the_rows_of_datafusion(query: Query, Seed(seed): Seed) -> TestResult {
    let (database, types) = (&DATABASE.0, TYPES[usize::from(seed) % TYPES.len()]);
    let Ok(expected) = database.oracle(&query.sql(types, false)) else {
        return TestResult::discard();
    };
    let sql = query.sql(types, true);
    let (workers, streams) = [(3, 2), (2, 3), (4, 1), (1, 3), (2, 2)][usize::from(seed % 5)];
    let engine = in_process(workers, streams);
    let optimizer = match seed % 7 {
        0 => optimizer(&engine),
        1 => optimizer(&engine).strategy(Strategy::Greedy),
        _ => optimizer(&engine).random_costs(seed.into()),
    };
    let filtered = || {
        let pinned = super::harness::optimizer(&engine).random_costs(seed.into()).pin("filter");
        let outcome = database.changed(seem_large).run_with(&engine, &sql, pinned);
        Some(outcome).filter(|it| !it.as_ref().is_err_and(|it| it.kind() == ErrorKind::NoPlan))
    };
    let filtered = (seed % 3 > 0).then(filtered).flatten();
    FILTERED.fetch_add(filtered.is_some().into(), Ordering::Relaxed);
    match filtered.unwrap_or_else(|| database.run_with(&engine, &sql, optimizer)) {
        Ok(outcome) => difference(outcome.rows, expected)
            .map_or_else(TestResult::passed, |difference| {
                TestResult::error(format!("{difference}\n{sql}\n{}", outcome.plan))
            }),
        Err(error) => TestResult::error(format!("{error}\n{sql}")),
    }
}

#[test]
fn random_queries_give_the_rows_of_datafusion() {
    for round in 0..rounds() {
        (QuickCheck::new().rng(Gen::from_size_and_seed(100, round)))
            .tests(100)
            .max_tests(120)
            .min_tests_passed(100)
            .quickcheck(gives_the_rows_of_datafusion as fn(Query, Seed) -> TestResult);
    }
    assert!(FILTERED.load(Ordering::Relaxed) > 10, "{FILTERED:?}");
}
