//! Runs the manual's commands. `REWRITE=1` updates the output and the picture that it shows.

use std::path::Path;

use crate::sandbox::{Sandbox, assert_has};

/// Compares a file of the repository with what it should hold.
#[track_caller]
fn assert_current(file: &str, current: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("REWRITE").is_some() {
        std::fs::write(&path, current).unwrap();
    }
    let kept = std::fs::read_to_string(path).unwrap();
    let difference = kept.lines().zip(current.lines()).find(|(kept, current)| kept != current);
    assert!(kept == current, "{file} is stale, and REWRITE=1 updates it: {difference:#?}");
}

/// Runs a page's `console` blocks, and gives the page with their real output. A block of SQL or of
/// rules is saved under the last file name before it.
fn replay(sandbox: &Sandbox, page: &str) -> String {
    let (mut parts, mut prose) = (Vec::new(), "");
    for (position, part) in page.split("```").enumerate() {
        let mut part_now = part.to_owned();
        match part.split_once('\n').filter(|_| position % 2 == 1) {
            None => prose = part,
            Some(("console", lines)) => {
                let commands = lines.lines().filter_map(|line| line.strip_prefix("$ "));
                let runs = commands.map(|line| format!("$ {line}\n{}", sandbox.shell(line)));
                part_now = format!("console\n{}", runs.collect::<String>());
            }
            Some((_, text)) => sandbox.write(prose.rsplit('`').nth(1).unwrap(), text),
        }
        parts.push(part_now);
    }
    parts.join("```")
}

#[test]
fn the_worked_experiment_gives_what_its_page_shows() {
    let sandbox = Sandbox::new();
    let page = replay(&sandbox, include_str!("../../docs/experiments.md"));
    // What the prose claims must survive a rewrite too.
    for claim in ["The cheapest plan has `rule", "flip", "\nsame\n"] {
        assert_has(&page, claim);
    }
    let report = crate::sandbox::parse(&sandbox.read("run.json"));
    for (entry, shuffled) in [(0, 16_000), (1, 4_000)] {
        let ties = report["queries"][entry]["rows_moved"].as_i64().unwrap() - shuffled - 1_000;
        assert!((0..50).contains(&ties), "{ties}");
    }
    assert_current("docs/experiments.md", &page);
}

#[test]
fn the_commands_of_the_reference_run_and_draw_its_picture() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/plan.svg", "");
    for block in include_str!("../../docs/commands.md").split("```sh\n").skip(1) {
        sandbox.shell(block.split_once("```").unwrap().0);
    }
    assert_current("docs/plan.svg", &sandbox.read("docs/plan.svg"));
}
