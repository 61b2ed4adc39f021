//! Worker processes on loopback, and the faults of real processes.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::sandbox::{Sandbox, assert_has};

/// Gives no row for hours, and keeps every worker busy.
const ENDLESS: &str = "SELECT max(a.id + b.id + c.id + d.id + e.id) AS most \
    FROM sales a, sales b, sales c, sales d, sales e";

/// Far more than any wait below should take.
const PATIENCE: Duration = Duration::from_secs(120);

/// A process that does not outlive its test.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Process {
    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// The processor time that it has used, in hundredths of a second.
    fn ticks(&self) -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id())).unwrap();
        let after_name = stat.rsplit(')').next().unwrap().split_whitespace();
        after_name.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }

    fn wait_until_busy(&self) {
        let before = self.ticks();
        wait_until("the process works", || self.ticks() > before + 50);
    }

    fn wait_until_idle(&self) {
        wait_until("the process rests", || {
            let before = self.ticks();
            std::thread::sleep(Duration::from_secs(1));
            self.ticks() == before
        });
    }

    /// Its exit status, standard output and standard error.
    fn end(mut self) -> (Option<i32>, String, String) {
        wait_until("the process ends", || self.0.try_wait().unwrap().is_some());
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.0.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        self.0.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        (self.0.wait().unwrap().code(), stdout, stderr)
    }
}

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Cluster {
    workers: Vec<Process>,
    urls: Vec<String>,
}

impl Cluster {
    /// `exchequer` makes the command with the given arguments.
    pub fn start(count: usize, exchequer: impl Fn(&str) -> Command) -> Self {
        let start = |_| Process(exchequer("worker --listen 127.0.0.1:0").spawn().unwrap());
        let mut workers: Vec<_> = (0..count).map(start).collect();
        let urls = workers.iter_mut().map(|worker| {
            let mut line = String::new();
            BufReader::new(worker.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
            line.trim().strip_prefix("listening on ").expect("the worker's address").to_owned()
        });
        Self { urls: urls.collect(), workers }
    }

    pub fn option(&self) -> String {
        format!("--cluster {}", self.urls.join(","))
    }

    /// Starts a statement that holds [`ENDLESS`], and waits until the workers run it.
    fn occupy(&self, sandbox: &Sandbox, sql: &str) -> Process {
        let run = format!("run --data shop --streams 1 {} -c \"{sql}\"", self.option());
        let coordinator = Process(sandbox.command(&run).spawn().unwrap());
        self.workers.iter().for_each(Process::wait_until_busy);
        coordinator
    }

    fn assert_serves(&self, sandbox: &Sandbox) {
        let sql = "SELECT name, count(*) AS n FROM sales JOIN stores ON store = stores.id \
            GROUP BY name ORDER BY name";
        let run = format!("run --data shop --format csv {} -c '{sql}'", self.option());
        assert_eq!(sandbox.ok(&run), "name,n\nLima,50\nOslo,50\nPune,50\n");
    }
}

fn shop(workers: usize) -> (Sandbox, Cluster) {
    let sandbox = Sandbox::with_shop();
    let cluster = Cluster::start(workers, |arguments| sandbox.command(arguments));
    (sandbox, cluster)
}

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(sandbox.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn workers_with_empty_caches_convert_the_files_themselves() {
    let sandbox = Sandbox::with_shop();
    let cluster = Cluster::start(2, |arguments| {
        let mut worker = sandbox.command(arguments);
        worker.env("EXCHEQUER_CACHE", sandbox.path("cold"));
        worker
    });
    cluster.assert_serves(&sandbox);
    assert_eq!(names(&sandbox, "cold/v1/derived").len(), 2);
}

#[test]
fn bytes_on_the_wire_are_shown_only_where_there_is_one() {
    let (sandbox, cluster) = shop(2);
    let query = "--data shop --workers 2 --strategy greedy -c 'SELECT id FROM sales'";
    for (command, field) in [
        ("explain --analyze", "on the wire"),
        ("explain --analyze --format json", "actual_wire_bytes"),
        ("bench --execute --repeat 1", "wire bytes"),
        ("bench --execute --repeat 1 --format json", "wire_bytes"),
    ] {
        assert_has(&sandbox.ok(&format!("{command} {query} {}", cluster.option())), field);
        assert!(!sandbox.ok(&format!("{command} {query}")).contains(field), "{command}");
    }
}

#[test]
fn the_baseline_takes_options() {
    let (sandbox, cluster) = shop(2);
    let run = format!(
        "run --data shop --format csv {} -c 'SELECT arrow_typeof(0.5) AS x'",
        cluster.option()
    );
    let option = "--datafusion-option datafusion.sql_parser.parse_float_as_decimal=false";
    assert_eq!(sandbox.ok(&format!("{run} --strategy datafusion {option}")), "x\nFloat64\n");
    sandbox.fails(2, &format!("{run} {option}"), "needs --strategy datafusion");
    let unknown = "--datafusion-option distributed.speed=11";
    sandbox.fails(2, &format!("{run} --strategy datafusion {unknown}"), "`distributed.speed`");
}

#[test]
fn a_worker_that_is_down_is_named() {
    let (sandbox, mut cluster) = shop(3);
    cluster.assert_serves(&sandbox);
    cluster.workers.remove(1);
    let run = format!("run --data shop {} -c 'SELECT id FROM sales'", cluster.option());
    assert_eq!(sandbox.fails(1, &run, &cluster.urls[1]).stdout, "");
}

#[test]
fn a_worker_that_dies_or_freezes_is_named_and_the_others_stop() {
    for (signal, victim) in [("KILL", 0), ("KILL", 1), ("STOP", 1)] {
        let (sandbox, cluster) = shop(2);
        let coordinator = cluster.occupy(&sandbox, ENDLESS);
        cluster.workers[victim].signal(signal);
        let (status, stdout, stderr) = coordinator.end();
        assert_eq!((status, &*stdout), (Some(1), ""), "{signal}: {stderr}");
        assert_has(&stderr, &format!("worker {}", cluster.urls[victim]));
        cluster.workers[1 - victim].wait_until_idle();
    }
}

#[test]
fn rows_that_a_death_cuts_short_are_no_success() {
    let (sandbox, cluster) = shop(2);
    let sql = "SELECT a.id, b.id, c.id, d.id FROM sales a, sales b, sales c, sales d";
    let run = format!("run --data shop --format csv {} -c '{sql}'", cluster.option());
    let mut coordinator = Process(sandbox.command(&run).spawn().unwrap());
    let mut rows = coordinator.0.stdout.as_mut().unwrap();
    rows.read_exact(&mut [0; 100]).unwrap();
    cluster.workers[1].signal("KILL");
    std::io::copy(&mut rows, &mut std::io::sink()).unwrap();
    let (status, _, stderr) = coordinator.end();
    assert_eq!(status, Some(1));
    assert_has(&stderr, &cluster.urls[1]);
}

#[test]
fn ctrl_c_or_a_dead_coordinator_stops_every_worker_and_publishes_nothing() {
    let (sandbox, cluster) = shop(2);
    let write = format!("COPY ({ENDLESS}) TO 'out/most'");
    for (signal, expected, left_hidden) in [("INT", Some(130), 0), ("KILL", None, 1)] {
        let coordinator = cluster.occupy(&sandbox, &write);
        coordinator.signal(signal);
        assert_eq!(coordinator.end().0, expected);
        cluster.workers.iter().for_each(Process::wait_until_idle);
        let left = names(&sandbox, "out");
        assert!(left.len() == left_hidden && left.iter().all(|n| n.starts_with('.')), "{left:?}");
    }
    cluster.assert_serves(&sandbox);
}

/// A limit on the size of files stands in for the disk.
#[test]
fn a_full_disk_fails_a_write_and_leaves_nothing() {
    let sandbox = Sandbox::with_shop();
    sandbox.ok("run --data shop -c 'SELECT count(*) FROM sales'");
    for format in ["parquet", "csv", "json"] {
        let pairs = "SELECT a.id * 1000 + b.id AS id FROM sales a, sales b";
        let sql = format!("COPY ({pairs}) TO 'out/pairs' STORED AS {format}");
        let output = Command::new("sh")
            .args(["-c", "trap '' XFSZ; ulimit -f 16; exec \"$@\"", "sh"])
            .args([env!("CARGO_BIN_EXE_exchequer"), "run", "--data", "shop", "-c", &sql])
            .args(["--workers", "2", "--streams", "1"])
            .current_dir(sandbox.path(""))
            .env("EXCHEQUER_CACHE", sandbox.path(".cache"))
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{format}: {stderr}");
        assert_has(&stderr, "cannot write");
        assert_eq!(names(&sandbox, "out"), [""; 0]);
    }
}
