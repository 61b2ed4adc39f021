//! Functions with each modifier, sort keys and pruning, on every type, against a plain computation.

use std::cmp::Reverse;

use datafusion::arrow::datatypes::DataType as Arrow;

use super::cases::assert_none;
use super::harness::{Database, Row, in_process, optimizer, rounds};
use super::samples::{Column, ROWS, Samples, is_kept};
use crate::Strategy;

type Fold = fn(&[f64]) -> f64;
type Combine = fn(i64, i64) -> i64;
type Test = fn(&usize, &usize) -> bool;

/// Queries, each with the rows that it must give in order.
type Checks = Vec<(String, Vec<Row>)>;

/// A call's arguments, as in `sum(x`, and its value for these ranks of `x`, which are in order.
type Function<'a> = (String, Box<dyn Fn(&[Option<usize>]) -> String + 'a>);

/// The greedy planner splits whatever it can, and on one stream nothing is split.
fn check(is_split_too: bool, checks: impl Fn(&Column, &mut fastrand::Rng) -> Checks) {
    let (engines, mut failures) = ([in_process(1, 1), in_process(2, 2)], Vec::new());
    for seed in 0..rounds() {
        let (samples, mut random) = (Samples::new(seed), fastrand::Rng::with_seed(seed));
        for (sql, expected) in samples.columns.iter().flat_map(|it| checks(it, &mut random)) {
            for (engine, strategy) in engines
                .iter()
                .zip([Strategy::Cost, Strategy::Greedy])
                .take(1 + usize::from(is_split_too))
            {
                let outcome =
                    samples.database.run_with(engine, &sql, optimizer(engine).strategy(strategy));
                let found = outcome.map_or_else(
                    |it| vec![it.to_string()],
                    |it| differences(&sql, &it.rows, &expected),
                );
                failures.extend(
                    found.iter().map(|it| format!("seed {seed}, {strategy:?}: {it} in {sql:.70}")),
                );
            }
        }
    }
    assert_none(&failures);
}

/// The first wrong cell of each column. The items of a query stand on lines of their own.
fn differences(sql: &str, ours: &[Row], expected: &[Row]) -> Vec<String> {
    if ours.len() != expected.len() {
        return vec![format!("{ours:?} is not {expected:?}")];
    }
    let is_same = |ours: &str, expected: &str| {
        ours == expected
            || matches!((ours.parse::<f64>(), expected.parse::<f64>()),
                (Ok(a), Ok(b)) if (a - b).abs() <= 1e-4 + b.abs() * 1e-6)
    };
    let wrong =
        sql.lines().take(ours.first().map_or(0, Vec::len)).enumerate().filter_map(|(at, item)| {
            let row = (0..ours.len()).find(|row| !is_same(&ours[*row][at], &expected[*row][at]))?;
            Some(format!("row {row} of `{item}` is {}, not {}", ours[row][at], expected[row][at]))
        });
    wrong.collect()
}

fn or_null(value: Option<impl ToString>) -> String {
    value.map_or("NULL".into(), |it| it.to_string())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn squares(values: &[f64]) -> f64 {
    values.iter().map(|it| (it - mean(values)).powi(2)).sum()
}

fn percentile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let at = share * (sorted.len() - 1) as f64;
    sorted[at as usize] + at.fract() * (sorted[at.ceil() as usize] - sorted[at as usize])
}

/// With how many values each needs. The second argument of a pair is the first again.
const OF_NUMBERS: [(&str, usize, Fold); 17] = [
    ("sum(#", 1, |all| all.iter().sum()),
    ("avg(#", 1, mean),
    ("var_pop(#", 1, |all| squares(all) / all.len() as f64),
    ("var_samp(#", 2, |all| squares(all) / (all.len() - 1) as f64),
    ("stddev_pop(#", 1, |all| (squares(all) / all.len() as f64).sqrt()),
    ("stddev(#", 2, |all| (squares(all) / (all.len() - 1) as f64).sqrt()),
    ("covar_pop(#, #", 1, |all| squares(all) / all.len() as f64),
    ("covar_samp(#, #", 2, |all| squares(all) / (all.len() - 1) as f64),
    ("median(# * 1e0", 1, |all| percentile(all, 0.5)),
    ("regr_count(#, #", 0, |all| all.len() as f64),
    ("regr_avgx(#, #", 1, mean),
    ("regr_avgy(#, #", 1, mean),
    ("regr_sxx(#, #", 1, squares),
    ("regr_sxy(#, #", 1, squares),
    ("regr_syy(#, #", 1, squares),
    ("approx_distinct(CAST(# * 8 AS BIGINT)", 0, |all| {
        (0..all.len()).filter(|at| !all[..*at].contains(&all[*at])).count() as f64
    }),
    ("approx_median(# * 0 + 1e0", 1, |_| 1.0),
];

/// These are NULL unless the values differ.
const OF_LINES: [(&str, u8); 4] =
    [("corr", 1), ("regr_slope", 1), ("regr_r2", 1), ("regr_intercept", 0)];

const OF_BITS: [(&str, Combine); 3] =
    [("bit_and", |a, b| a & b), ("bit_or", |a, b| a | b), ("bit_xor", |a, b| a ^ b)];

/// The aggregate functions that take the column, and whose result is the same in any order.
fn order_free(column: &Column) -> Vec<Function<'_>> {
    let (name, arrow) = (column.name, column.array.data_type());
    let known = |ranks: &[Option<usize>]| ranks.iter().flatten().copied().collect::<Vec<_>>();
    let least = move |ranks: &[_]| column.cell(known(ranks).into_iter().min());
    let greatest = move |ranks: &[_]| column.cell(known(ranks).into_iter().max());
    let mut all: Vec<Function> = vec![
        (format!("count({name}"), Box::new(move |ranks| known(ranks).len().to_string())),
        (format!("min({name}"), Box::new(least)),
        (format!("max({name}"), Box::new(greatest)),
    ];
    if *arrow == Arrow::Boolean {
        all.push((format!("bool_and({name}"), Box::new(least)));
        all.push((format!("bool_or({name}"), Box::new(greatest)));
        let count = |ranks: &[_]| ranks.iter().filter(|it| **it == Some(1)).count().to_string();
        all.push((format!("count_if({name}"), Box::new(count)));
    }
    let numbers = move |ranks: &[_]| -> Vec<f64> {
        known(ranks).iter().map(|rank| column.cells[*rank].parse().unwrap()).collect()
    };
    let is_tame = matches!(name, "big" | "cents" | "finite");
    // The others take doubles, whatever they are given.
    let count = if is_tame {
        OF_NUMBERS.len()
    } else if matches!(name, "tiny" | "whole" | "wide") {
        2
    } else {
        0
    };
    for (call, least, compute) in OF_NUMBERS.into_iter().take(count) {
        let value = move |ranks: &[_]| {
            or_null(Some(numbers(ranks)).filter(|it| it.len() >= least).map(|it| compute(&it)))
        };
        all.push((call.replace('#', name), Box::new(value)));
    }
    for (function, value) in OF_LINES.into_iter().filter(|_| is_tame) {
        let value = move |ranks: &[_]| or_null((least(ranks) != greatest(ranks)).then_some(value));
        all.push((format!("{function}({name}, {name}"), Box::new(value)));
    }
    for (function, step) in OF_BITS.into_iter().filter(|_| arrow.is_integer()) {
        let value =
            move |ranks: &[_]| or_null(numbers(ranks).iter().map(|it| *it as i64).reduce(step));
        all.push((format!("{function}({name}"), Box::new(value)));
    }
    all
}

fn ordered(column: &Column) -> Vec<Function<'_>> {
    let name = column.name;
    let item = |rank: &Option<usize>| or_null(rank.map(|rank| &column.items[rank]));
    let joined = move |ranks: &[_], gap| {
        (!ranks.is_empty()).then(|| ranks.iter().map(item).collect::<Vec<_>>().join(gap))
    };
    let at = |rank: Option<&Option<usize>>| column.cell(rank.copied().flatten());
    let mut all: Vec<Function> = vec![
        (
            format!("array_agg({name}"),
            Box::new(move |ranks| or_null(joined(ranks, ", ").map(|it| format!("[{it}]")))),
        ),
        (format!("first_value({name}"), Box::new(move |ranks| at(ranks.first()))),
        (format!("last_value({name}"), Box::new(move |ranks| at(ranks.last()))),
        (format!("nth_value({name}, 2"), Box::new(move |ranks| at(ranks.get(1)))),
    ];
    if name == "words" {
        let known = |ranks: &[Option<usize>]| {
            ranks.iter().copied().filter(Option::is_some).collect::<Vec<_>>()
        };
        all.push((
            format!("string_agg({name}, '+'"),
            Box::new(move |ranks| or_null(joined(&known(ranks), "+"))),
        ));
    }
    all
}

/// The ranks that a call sees among these rows.
fn seen(column: &Column, ids: &[usize], distinct: &str, filter: &str) -> Vec<Option<usize>> {
    let mut ranks = Vec::new();
    for id in ids.iter().filter(|id| filter.is_empty() || is_kept(**id)) {
        if distinct.is_empty() || !ranks.contains(&column.ranks[*id]) {
            ranks.push(column.ranks[*id]);
        }
    }
    ranks
}

const FILTERS: [&str; 2] = ["", " FILTER (WHERE keep)"];

#[test]
fn aggregates() {
    check(true, |column, random| {
        let (name, mut checks) = (column.name, Checks::new());
        for (functions, distinct) in
            [order_free, ordered].into_iter().flat_map(|it| [(it, ""), (it, "DISTINCT ")])
        {
            let functions = functions(column);
            // One shape for each column and modifier keeps the test quick. `min` has its own code for groups.
            let count =
                if random.bool() || functions.len() == 3 && distinct.is_empty() { 5 } else { 1 };
            let (mut items, mut rows) = (Vec::new(), vec![Row::new(); count]);
            for ((call, value), filter) in
                functions.iter().flat_map(|it| FILTERS.map(|filter| (it, filter)))
            {
                let by_value = random.bool();
                let order = if by_value { format!("{name} DESC, id") } else { "id DESC".into() };
                items.push(format!(
                    "{} ORDER BY {order}){filter}",
                    call.replacen('(', &format!("({distinct}"), 1)
                ));
                for (group, row) in rows.iter_mut().enumerate() {
                    let mut ids: Vec<_> = (group..ROWS).step_by(count).collect();
                    ids.sort_by_key(|id| Reverse(if by_value { column.key(*id) } else { *id }));
                    row.push(value(&seen(column, &ids, distinct, filter)));
                }
            }
            let groups = if count > 1 { " GROUP BY g ORDER BY g" } else { "" };
            checks.push((format!("SELECT {} FROM t{groups}", items.join(",\n")), rows));
        }
        checks
    });
}

/// Each with its first and last row, counted from the current one.
const FRAMES: [(&str, isize, isize); 4] = [
    ("UNBOUNDED PRECEDING AND CURRENT ROW", -99, 0),
    ("UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING", -99, 99),
    ("2 PRECEDING AND 1 FOLLOWING", -2, 1),
    ("1 FOLLOWING AND 3 FOLLOWING", 1, 3),
];

#[test]
fn windows() {
    check(false, |column, random| {
        let (name, mut items, mut rows) = (column.name, Vec::new(), vec![Row::new(); ROWS]);
        let mut add = |item: String, value: &dyn Fn(usize) -> String| {
            items.push(item);
            rows.iter_mut().enumerate().for_each(|(id, row)| row.push(value(id)));
        };
        let within = |id: usize, from: isize, to: isize| -> Vec<usize> {
            let is_near =
                |other: &usize| (from..=to).contains(&((*other as isize - id as isize) / 5));
            (id % 5..ROWS).step_by(5).filter(is_near).collect()
        };
        for (frame, from, to) in FRAMES {
            let over = format!("OVER (PARTITION BY g ORDER BY id ROWS BETWEEN {frame})");
            for (call, value) in order_free(column).iter().chain(&ordered(column)) {
                let (mut call, mut distinct, mut filter) = (call.clone(), "", "");
                let skips_nulls = call.contains("_value(") && random.bool();
                // With DISTINCT, the order of a list is open.
                if !call.contains("_value(") {
                    distinct =
                        if random.bool() && !call.contains("_agg(") { "DISTINCT " } else { "" };
                    (call, filter) = (
                        call.replacen('(', &format!("({distinct}"), 1),
                        FILTERS[random.usize(..2)],
                    );
                }
                let nulls = if skips_nulls { " IGNORE NULLS" } else { "" };
                add(format!("{call}){filter}{nulls} {over}"), &|id| {
                    let mut ranks = seen(column, &within(id, from, to), distinct, filter);
                    ranks.retain(|rank| rank.is_some() || !skips_nulls);
                    value(&ranks)
                });
            }
        }
        for (function, from, to) in [("lag", -99, -1), ("lead", 1, 99)] {
            for nulls in ["", " IGNORE NULLS"] {
                add(
                    format!("{function}({name}, 2){nulls} OVER (PARTITION BY g ORDER BY id)"),
                    &|id| {
                        let mut ids = within(id, from, to);
                        ids.sort_by_key(|other| other.abs_diff(id));
                        ids.retain(|id| column.ranks[*id].is_some() || nulls.is_empty());
                        column.cell(ids.get(1).and_then(|id| column.ranks[*id]))
                    },
                );
            }
        }
        let count = |id, is: fn(&usize, &usize) -> bool| {
            (0..ROWS).filter(|it| is(&column.key(*it), &column.key(id))).count()
        };
        let is_first = |id: &usize| (0..*id).all(|it| column.key(it) != column.key(*id));
        let by = format!("OVER (ORDER BY {name})");
        add(format!("rank() {by}"), &|id| (count(id, usize::lt) + 1).to_string());
        add(format!("dense_rank() {by}"), &|id| {
            (0..ROWS)
                .filter(is_first)
                .filter(|it| column.key(*it) <= column.key(id))
                .count()
                .to_string()
        });
        add(format!("percent_rank() {by}"), &|id| {
            (count(id, usize::lt) as f64 / (ROWS - 1) as f64).to_string()
        });
        add(format!("cume_dist() {by}"), &|id| {
            (count(id, usize::le) as f64 / ROWS as f64).to_string()
        });
        add(format!("count(*) {by}"), &|id| count(id, usize::le).to_string());
        add(format!("count(*) OVER (PARTITION BY {name})"), &|id| count(id, usize::eq).to_string());
        vec![(format!("SELECT {} FROM t ORDER BY id", items.join(",\n")), rows)]
    });
}

fn id_rows(ids: impl IntoIterator<Item = usize>) -> Vec<Row> {
    ids.into_iter().map(|id| vec![id.to_string()]).collect()
}

#[test]
fn sorts_merges_and_top_n() {
    check(true, |column, random| {
        let check = |(direction, limit): (&str, usize)| {
            let mut ids: Vec<_> = (0..ROWS).collect();
            ids.sort_by_key(
                |id| if direction == "ASC" { column.key(*id) } else { !column.key(*id) },
            );
            let sql = format!("SELECT id FROM t ORDER BY {} {direction}, id", column.name);
            let sql = if limit < ROWS { format!("{sql} LIMIT {limit}") } else { sql };
            (sql, id_rows(ids.into_iter().take(limit)))
        };
        let whole = (["ASC", "DESC"][random.usize(..2)], ROWS);
        [whole, ("ASC", random.usize(1..12)), ("DESC", random.usize(5..12))].map(check).into()
    });
}

#[test]
fn pruning() {
    const TESTS: [(&str, Test); 6] = [
        ("<", usize::lt),
        ("<=", usize::le),
        ("=", usize::eq),
        ("<>", usize::ne),
        (">=", usize::ge),
        (">", usize::gt),
    ];
    check(false, |column, random| {
        let (name, mut scans, mut rows) = (column.name, Vec::new(), Vec::new());
        let mut add = |condition: String, holds: &dyn Fn(Option<usize>) -> bool| {
            scans.push(format!("(SELECT sum(id + 1) FROM t WHERE {condition})"));
            let ids = (0..ROWS).filter(|id| holds(column.ranks[*id]));
            rows.push(or_null(ids.map(|id| id + 1).reduce(|a, b| a + b)));
        };
        for (operator, holds) in TESTS {
            let rank = random.usize(..column.constants.len());
            add(format!("{name} {operator} {}", column.constants[rank]), &|it| {
                it.is_some_and(|it| holds(&it, &rank))
            });
        }
        add(format!("{name} IS NULL"), &|rank| rank.is_none());
        add(format!("{name} IS DISTINCT FROM {}", column.constants[0]), &|rank| rank != Some(0));
        let mut only = |condition: &str, ranks: &[usize]| {
            add(condition.into(), &|it| it.is_some_and(|it| ranks.contains(&it)))
        };
        match name {
            "big" => only("try_cast(big AS BOOLEAN) = false", &[2]),
            "tiny" => only("try_cast(tiny AS INT UNSIGNED) >= 0", &[2, 3, 4]),
            "micros" => only("try_cast(micros AS TIME) > TIME '20:00:00'", &[1, 3]),
            "words" => {
                only(r"words LIKE 'a\_%'", &[4, 5]);
                only(r"words LIKE 'a\%'", &[3]);
                only("words NOT LIKE 'a%'", &[0, 1, 6]);
            }
            _ => {}
        }
        vec![(format!("SELECT {}", scans.join(",\n")), vec![rows])]
    });
}

#[test]
fn the_baseline_finds_names_in_any_letter_case() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.csv"), "OrderID,Unit Price\n1,5\n").unwrap();
    let sql = r#"SELECT orderid, "OrderID" + 1, unit_price FROM T"#;
    let (rows, _) = Database::open(folder.path()).distributed_baseline(&in_process(1, 1), sql);
    assert_eq!(rows, [["1", "2", "5"]]);
}
