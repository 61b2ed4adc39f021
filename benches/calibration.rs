//! Fits the cost model's CPU weights to this machine, and prints them as a file for `--weights`.
//!
//! `cargo bench --bench calibration` runs it, on Linux. `docs/benchmarks.md` gives the method.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Map, Value};

const WORKERS: usize = 4;
const RUNS: usize = 3;
/// How much a weight's distance from its default counts, beside one probe's error. It settles the
/// weights that the probes hardly tell apart.
const PULL_TO_DEFAULT: f64 = 0.03;
const FITTED: [&str; 14] = [
    "scan_byte_ns",
    "operation_ns",
    "function_ns",
    "copy_byte_ns",
    "partition_row_ns",
    "encode_byte_ns",
    "build_row_ns",
    "probe_row_ns",
    "match_row_ns",
    "group_ns",
    "call_ns",
    "distinct_row_ns",
    "compare_ns",
    "window_call_ns",
];

/// Queries whose estimates are nearly exact, and whose work lies evenly on all workers. Each has the
/// choice that it is pinned to, if any.
const PROBES: [(&str, &str); 22] = [
    ("", "select max(l_partkey) from lineitem"),
    ("", "select max(l_tax), max(l_extendedprice), max(l_shipdate) from lineitem"),
    ("", "select max(l_comment) from lineitem"),
    ("", "select max(l_partkey * 3 + l_partkey % 7 - l_partkey / 5) from lineitem"),
    ("", "select max(l_extendedprice * (1 - l_discount) * (1 + l_tax)) from lineitem"),
    ("", "select max(l_partkey) from lineitem where l_shipdate > '1995-01-01' and l_quantity < 30"),
    ("", "select l_linenumber, count(*) from lineitem group by 1"),
    (
        "",
        "select l_linenumber, sum(l_tax), avg(l_tax), min(l_tax), max(l_tax) from lineitem group by 1",
    ),
    ("", "select l_shipmode, l_shipinstruct, count(*) from lineitem group by 1, 2"),
    ("split", "select max(n) from (select count(*) n from lineitem group by l_suppkey)"),
    ("split", "select max(n) from (select count(*) n from lineitem group by l_partkey)"),
    (
        "hash l_partkey, l_suppkey",
        "select max(n) from (select count(*) n from lineitem group by l_partkey, l_suppkey)",
    ),
    ("", "select max(n) from (select count(*) n from orders group by o_comment)"),
    (
        "broadcast supplier",
        "select max(l_partkey + s_nationkey) from lineitem join supplier on l_suppkey = s_suppkey",
    ),
    (
        "no broadcast",
        "select max(l_partkey + s_nationkey) from lineitem join supplier on l_suppkey = s_suppkey",
    ),
    (
        "broadcast supplier",
        "select max(l_partkey + s_nationkey) from lineitem join supplier on l_suppkey = s_suppkey where s_nationkey = 3",
    ),
    (
        "broadcast orders",
        "select max(l_partkey + o_custkey) from lineitem join orders on l_orderkey = o_orderkey",
    ),
    (
        "no broadcast",
        "select max(l_partkey + o_custkey) from lineitem join orders on l_orderkey = o_orderkey",
    ),
    (
        "no broadcast",
        "select count(*) from lineitem join orders on l_orderkey = o_orderkey and l_comment < o_comment",
    ),
    (
        "no broadcast",
        "select max(l_tax + ps_supplycost) from lineitem join partsupp on l_partkey = ps_partkey and l_suppkey = ps_suppkey",
    ),
    (
        "",
        "select max(r) from (select rank() over (partition by o_clerk order by o_totalprice) r from orders)",
    ),
    (
        "",
        "select max(r + n + s) from (select rank() over w r, row_number() over w n, sum(o_custkey) over w s from orders window w as (partition by o_clerk order by o_totalprice))",
    ),
];

struct Worker {
    process: Child,
    address: String,
}

/// One probe: what each fitted weight is multiplied by in its cost, and its measured microseconds.
struct Sample {
    amounts: Vec<f64>,
    measured: f64,
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let plan = folder.path().join("plan.json").display().to_string();
    let workers: Vec<Worker> = (0..WORKERS).map(|_| Worker::start()).collect();
    let mut weights: Map<String, Value> = serde_json::from_str(&output(&["weights"])).unwrap();
    let samples = PROBES.map(|(pin, sql)| {
        let size = format!("--workers={WORKERS}");
        let mut explain =
            vec!["explain", "--data=tpch:1", &size, "--streams=1", "--format=json", "-c", sql];
        explain.extend(["--pin", pin].into_iter().filter(|_| !pin.is_empty()));
        std::fs::write(&plan, output(&explain)).expect("the plan is saved");
        Sample { amounts: amounts(&plan), measured: measure(&plan, &workers) }
    });
    let defaults = FITTED.map(|name| weights[name].as_f64().unwrap());
    let fitted = fit(&samples, &defaults);
    eprintln!("measured ms  default   fitted");
    for (sample, (pin, sql)) in samples.iter().zip(PROBES) {
        let [measured, before, after] =
            [sample.measured, sample.cost(&defaults), sample.cost(&fitted)].map(|us| us / 1e3);
        eprintln!("{measured:11.0} {before:8.0} {after:8.0}  {sql:.70} {pin}");
    }
    for (name, weight) in FITTED.into_iter().zip(fitted) {
        weights[name] = ((weight * 100.0).round() / 100.0).into();
    }
    println!("{:#}", Value::from(weights));
}

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_exchequer"));
    command.args(arguments).stderr(Stdio::inherit());
    command
}

fn output(arguments: &[&str]) -> String {
    let output = command(arguments).output().expect("exchequer starts");
    assert!(output.status.success(), "{arguments:?} failed");
    String::from_utf8(output.stdout).expect("its output is text")
}

/// CPU cost is linear in the weights, so costing a plan with one of them at 1 gives its amount.
fn amounts(plan: &str) -> Vec<f64> {
    let amount = |only: &str| {
        let weights = FITTED.map(|name| format!("--weight={name}={}", u8::from(name == only)));
        let mut explain = vec!["explain", plan, "--format=json"];
        explain.extend(weights.iter().map(String::as_str));
        let costed: Value = serde_json::from_str(&output(&explain)).unwrap();
        costed["cost_parts"]["cpu"].as_f64().unwrap()
    };
    FITTED.map(amount).into()
}

/// The mean worker's CPU time for a run, after one to warm up. Unlike the time on the clock, it
/// does not depend on how many cores the workers share.
fn measure(plan: &str, workers: &[Worker]) -> f64 {
    let addresses: Vec<&str> = workers.iter().map(|worker| &*worker.address).collect();
    let run = || output(&["run", plan, "--data=tpch:1", "--cluster", &addresses.join(",")]);
    let spent = || workers.iter().map(Worker::cpu_micros).sum::<f64>();
    run();
    let before = spent();
    (0..RUNS).for_each(|_| drop(run()));
    (spent() - before) / (RUNS * WORKERS) as f64
}

/// Makes the squared logarithms of all ratios least, one weight at a time, in ever smaller steps.
fn fit(samples: &[Sample], defaults: &[f64]) -> Vec<f64> {
    let error = |weights: &[f64]| {
        let misses = samples.iter().map(|it| (it.cost(weights) / it.measured).ln().powi(2));
        let moves = weights.iter().zip(defaults).map(|(own, default)| (own / default).ln().powi(2));
        misses.sum::<f64>() + PULL_TO_DEFAULT * moves.sum::<f64>()
    };
    let mut weights = defaults.to_vec();
    for step in (1..=400).map(|round| 1.0 + 1.0 / f64::from(round)) {
        for (at, factor) in (0..weights.len()).flat_map(|at| [(at, step), (at, 1.0 / step)]) {
            let mut tried = weights.clone();
            tried[at] *= factor;
            if error(&tried) < error(&weights) {
                weights = tried;
            }
        }
    }
    weights
}

impl Sample {
    fn cost(&self, weights: &[f64]) -> f64 {
        self.amounts.iter().zip(weights).map(|(amount, weight)| amount * weight).sum()
    }
}

impl Worker {
    fn start() -> Self {
        let mut listening = command(&["worker", "--listen", "127.0.0.1:0"]);
        let process = listening.stdout(Stdio::piped()).spawn().expect("a worker starts");
        let mut worker = Self { process, address: String::new() };
        let mut line = String::new();
        let greeting = worker.process.stdout.as_mut().expect("it is piped");
        BufReader::new(greeting).read_line(&mut line).expect("it says where it listens");
        worker.address = line.split_whitespace().last().expect("an address").into();
        worker
    }

    fn cpu_micros(&self) -> f64 {
        const MICROS_PER_TICK: f64 = 10_000.0;
        let status = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id()));
        let status = status.expect("Linux reports a process's times");
        let user_and_system = status.split_whitespace().skip(13).take(2);
        MICROS_PER_TICK * user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
