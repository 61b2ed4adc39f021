//! Help, completions, and what bad arguments get.

use crate::sandbox::{Sandbox, assert_has};

#[test]
fn help_version_and_completions_go_to_standard_output() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.ok("--help"), "Exit status");
    assert_has(&sandbox.ok("bench --help"), "exchequer bench tpch");
    assert_eq!(sandbox.ok("--version"), format!("exchequer {}\n", env!("CARGO_PKG_VERSION")));
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&sandbox.ok(&format!("completions {shell}")), "disable-rule");
    }
}

#[test]
fn the_manual_names_every_command_and_option() {
    let (sandbox, manual) = (Sandbox::new(), include_str!("../../docs/commands.md"));
    let help = sandbox.ok("--help");
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|l| !l.is_empty());
    for command in listed.filter_map(|line| line.split_whitespace().next()).filter(|c| *c != "help")
    {
        assert_has(manual, &format!("`{command}"));
        let help = sandbox.ok(&format!("{command} --help"));
        for option in help.split_whitespace().filter(|word| word.starts_with("--")) {
            assert_has(manual, option.trim_end_matches(|c: char| !c.is_alphabetic()));
        }
    }
}

#[test]
fn bad_input_exits_with_2_names_its_cause_and_prints_no_result() {
    let sandbox = Sandbox::new();
    sandbox.write("query.sql", "select 1");
    sandbox.write("typo.sql", "select o_orderkee from orders");
    sandbox.write("broken.json", "{\"version\": 1, \"fragments\": [");
    sandbox.write("empty/readme.txt", "");
    for (arguments, message) in [
        ("", "Usage"),
        ("explian tpch/q1", "explain"),
        ("explain", "QUERY"),
        ("explain query.sql -c 'select 1'", "cannot be used with"),
        ("explain tpch/q1 --wokers 2", "--workers"),
        ("explain tpch/q1 --workers 0", "--workers"),
        ("explain tpch/q1 --streams none", "--streams"),
        ("explain tpch/q1 --format jsno", "json"),
        ("explain tpch/q1 --strategy gredy", "greedy"),
        ("explain tpch/q1 --strategy cost,greedy", "only `bench` takes a list"),
        ("explain tpch/q1 --strategy datafusion", "only `run` and `bench`"),
        ("explain tpch/q1 --disable-rule split-agregate", "did you mean `split-aggregate`?"),
        ("explain tpch/q1 --rules empty", "no *.rules file"),
        ("explain tpch/q1 --rules emtpy", "did you mean `empty`?"),
        ("explain tpch/q1 --seed 1", "--sample"),
        ("explain tpch/q1 --record nowhere/q1.json", "no folder nowhere"),
        ("explain tpch/q23", "no query `q23`"),
        ("explain q3", "did you mean `tpch/q3`?"),
        ("explain tpch/q1 --workers -1", "--workers"),
        ("bench tpch --execute --sample 3 --strategy greedy --data tpch:0.001", "`cost`"),
        ("explain tpch", "is a suite"),
        ("explain querry.sql", "did you mean `query.sql`?"),
        ("explain typo.sql --data tpch:1", "typo.sql"),
        ("explain typo.sql --data tpch:1", "o_orderkey"),
        ("explain typo.sql", "--data"),
        ("explain query.sql --data nowhere", "nowhere"),
        ("explain query.sql --data tpch:-1", "-1"),
        ("explain broken.json", "broken.json"),
        ("verify broken.json", "broken.json"),
        ("run -c 'select $1::int'", "the parameter $1 has no value"),
        ("run query.sql --timeout 0", "above 0"),
        ("run query.sql --memory-limit 3parsecs", "GiB"),
        ("run query.sql --strategy datafusion --metrics m.json", "--metrics"),
        ("run query.sql --strategy datafusion --pin split", "no rule or pin"),
        ("bench tpch --repeat 0", "--repeat"),
        ("bench tpch --only q1,Q2", "did you mean `q2`?"),
        ("bench tpch --strategy cost,cost", "named `cost`"),
        ("bench tpch --disable-rule nothing", "nothing"),
        ("bench tpch --variant 'mine=--forbd split'", "--forbid"),
        ("bench tpch --max-ratio cots=1", "did you mean `cost`?"),
        ("bench tpch --max-ratio cost=1", "needs --baseline"),
        ("bench tpch --strategy cost,greedy --max-mean execute_ms=1", "--execute"),
        ("bench tpch --sample 3", "--execute"),
        ("bench empty", "--data"),
        ("bench empty --data tpch:1", "no query in `empty`"),
        ("sweep tpch --over wrokers=1", "did you mean `workers`?"),
        ("sweep tpch --over workers=1.5", "whole numbers"),
        ("sweep tpch --over workers=8..2", "backwards"),
        ("rules split-agregate", "did you mean `split-aggregate`?"),
        ("analyze", "--data"),
        ("worker --listen 127.0.0.1:port", "127.0.0.1:port"),
    ] {
        assert_eq!(sandbox.fails(2, arguments, message).stdout, "", "{arguments}");
    }
}
