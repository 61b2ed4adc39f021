//! TPC-H at scale factor 1 gives the specification's answers.

use std::process::{Command, Stdio};

use crate::cluster::Cluster;
use crate::sandbox::{items, parse};

/// The binary that `EXCHEQUER_BINARY` names, or else this build's. It uses the user's cache.
fn exchequer(arguments: &str) -> Command {
    let binary = std::env::var_os("EXCHEQUER_BINARY");
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_exchequer").into()));
    command.args(arguments.split_whitespace()).stdout(Stdio::piped()).stderr(Stdio::inherit());
    command
}

#[test]
#[ignore = "needs a release build"]
fn in_process_and_on_three_worker_processes() {
    let cluster = Cluster::start(3, exchequer);
    for options in ["", &cluster.option()] {
        let bench = format!("bench tpch --execute --repeat 1 --format json {options}");
        let output = exchequer(&bench).output().unwrap();
        let report = parse(str::from_utf8(&output.stdout).unwrap());
        assert!(output.status.success(), "{bench}: {}", report["failures"]);
        let matching = items(&report["queries"]).iter().filter(|it| it["matches_answer"] == true);
        assert_eq!(matching.count(), 22, "{bench}");
    }
}
