//! Saved benchmarks load again, whoever wrote them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Entry, Metric, Report};
use crate::Result;
use crate::cli::output;

const FIXTURE: &str = include_str!("fixtures/version-1.json");

fn read(text: &str) -> Result<Report> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Report::read(file.path())
}

/// Whether `whole` has every field of `part`, so that fields may be added.
fn holds(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, field)| holds(&whole[name], field)),
        Value::Array(items) => items.iter().enumerate().all(|(at, item)| holds(&whole[at], item)),
        _ => whole == part,
    }
}

#[test]
fn a_file_of_the_first_version_always_loads() {
    assert!(holds(&json!(read(FIXTURE).unwrap()), &FIXTURE.parse().unwrap()));
}

#[test]
fn a_file_past_a_limit_or_of_another_version_is_refused() {
    let fault = |text: &str| read(text).unwrap_err().to_string();
    assert!(fault(&FIXTURE.replacen('1', "2", 1)).contains("version 2 is unknown"));
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    assert!(fault(&format!(r#"{{"version": {nested}}}"#)).contains("recursion limit"));
    assert!(fault(&"{".repeat((64 << 20) + 1)).contains("longer than 64 MiB"));
}

fn random_entry(number: usize, random: &mut Rng) -> Entry {
    let pieces = ["q", "é", ",", "\"", "=", "-", "'a", "a b", "a\nb"];
    let mut text = || (0..3).map(|_| random.choice(pieces).unwrap()).collect::<String>();
    let (name, strategy, error) = (text(), text(), text());
    let mut amount = || random.bool().then(|| random.f64() * 10f64.powi(random.i32(-9..18)));
    Entry {
        name: format!("{name}{number}"),
        strategy,
        frontend_us: amount(),
        optimize_us: amount(),
        cost: amount(),
        execute_ms: amount(),
        estimated_rows_moved: amount(),
        rows_moved: random.bool().then(|| random.u64(..1 << 53)),
        bytes_moved: random.bool().then(|| random.u64(..1 << 53)),
        error: (random.u8(..4) == 0).then_some(error),
        ..Entry::default()
    }
}

#[test]
fn random_reports_survive_a_round_trip_in_json_and_in_csv() {
    let figures = |entry: &Entry| {
        let Entry { name, strategy, error, .. } = entry.clone();
        (name, strategy, error, Metric::ALL.map(|metric| metric.of(entry)))
    };
    for seed in 0..50 {
        let mut random = Rng::with_seed(seed);
        let queries = (0..5).map(|number| random_entry(number, &mut random)).collect();
        let report = Report { version: 1, setup: None, queries };
        assert_eq!(json!(read(&output::json(&report)).unwrap()), json!(report), "seed {seed}");

        let mut csv = output::csv_header(&Entry::default(), &[]);
        csv.extend(report.queries.iter().map(|entry| output::csv_record(entry, &[])));
        let again = read(&csv).unwrap();
        assert!(again.queries.iter().map(figures).eq(report.queries.iter().map(figures)), "{csv}");
    }
}
