//! TPC-H at scale factor 1 gives the specification's answers.

use std::process::{Command, Stdio};

use crate::cluster::Cluster;

/// The binary that `EXCHEQUER_BINARY` names, or else this build's. It uses the user's cache.
fn exchequer(arguments: &str) -> Command {
    let binary = std::env::var_os("EXCHEQUER_BINARY");
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_exchequer").into()));
    command.args(arguments.split_whitespace()).stdout(Stdio::piped()).stderr(Stdio::inherit());
    command
}

/// The answers are padded, and rounded to cents. Two of them have flaws.
fn agree(number: i32, column: usize, ours: &str, answer: &str) -> bool {
    match (ours.parse::<f64>(), answer.trim().parse::<f64>()) {
        // These keys have lost their last two digits.
        (Ok(ours), Ok(answer)) if (number, column) == (11, 0) => (ours / 100.0).floor() == answer,
        // This one is 348406.02, where the exact sum over 7 is 348406.054.
        (Ok(ours), Ok(answer)) if number == 17 => (ours - answer).abs() <= 0.04,
        (Ok(ours), Ok(answer)) => (ours - answer).abs() <= 0.00501 + answer.abs() * 1e-15,
        _ => ours.trim() == answer.trim(),
    }
}

fn difference(number: i32, options: &str) -> Option<String> {
    let run = format!("run tpch/q{number} --data tpch:1 --format csv {options}");
    let output = exchequer(&run).output().unwrap();
    assert!(output.status.success(), "{run}");
    let rows = csv::Reader::from_reader(&output.stdout[..]).into_records();
    let rows: Vec<_> = rows.map(Result::unwrap).collect();
    let answer = tpchgen::q_and_a::answers_sf1::answer(number).unwrap().trim();
    let expected: Vec<Vec<_>> = answer.lines().skip(1).map(|l| l.split('|').collect()).collect();
    if rows.len() != expected.len() {
        return Some(format!("{run}: {} rows, not {}", rows.len(), expected.len()));
    }
    let (row, expected) = rows.iter().zip(&expected).find(|(row, expected)| {
        let mut cells = row.iter().zip(*expected).enumerate();
        row.len() != expected.len() || !cells.all(|(column, (a, b))| agree(number, column, a, b))
    })?;
    Some(format!("{run}: {row:?} is not {expected:?}"))
}

#[test]
#[ignore = "needs a release build"]
fn in_process_and_on_three_worker_processes() {
    let cluster = Cluster::start(3, exchequer);
    let mut differences = Vec::new();
    for options in ["", &cluster.option()] {
        differences.extend((1..=22).filter_map(|number| difference(number, options)));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
