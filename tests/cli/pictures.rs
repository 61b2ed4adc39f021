//! DOT, SVG and HTML. The ignored tests need Chromium and Graphviz, which `.ci/run` installs.

use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, items, nodes, parse};

/// It would end an attribute, a DOT string and an element, and then run.
const MARKUP: &str = r#"x"]'\N&amp;</text><script>document.title=1</script>"#;

/// With the suite `suite`, whose query and column are named in markup.
fn with_markup() -> Sandbox {
    let sandbox = Sandbox::with_shop();
    let column = MARKUP.replace('"', "\"\"");
    let sql = format!(
        "select name as \"{column}\", sum(amount) from sales join stores on store = stores.id \
         group by 1 order by 1 -- </pre><script>"
    );
    sandbox.write("suite/<script>.sql", sql);
    sandbox
}

const EXPLAIN: &str = "explain 'suite/<script>.sql' --data shop --strategy greedy --analyze";
const BENCH: &str = "bench suite --data shop --execute --repeat 1 --strategy cost,greedy";

#[test]
fn names_stay_text_and_pages_fetch_nothing() {
    let sandbox = with_markup();
    for command in [EXPLAIN, BENCH] {
        let page = sandbox.ok(&format!("{command} --format html"));
        assert_has(&page, "&lt;script&gt;");
        for part in ["<script", "<link", "src=", "href=\"http"] {
            assert!(!page.contains(part), "{part} in {command}");
        }
    }
    assert!(!sandbox.ok(&format!("{EXPLAIN} --format svg")).contains("<script"));
    assert_has(&sandbox.ok(&format!("{EXPLAIN} --format dot")), r#"x\"]'\\N&amp;amp;"#);
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_finds_every_operator_and_edge() {
    let sandbox = with_markup();
    sandbox.write("plan.dot", sandbox.ok(&format!("{EXPLAIN} --format dot")));
    let output = Command::new("dot").arg("-Tjson0").arg(sandbox.path("plan.dot")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let (graph, plan) = (parse(str::from_utf8(&output.stdout).unwrap()), sandbox.json(EXPLAIN));
    let (operators, fragments) = (nodes(&plan).len(), items(&plan["fragments"]).len());
    assert_eq!(items(&graph["objects"]).len(), operators + fragments);
    assert_eq!(items(&graph["edges"]).len(), operators - 1);
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_text_fits_and_a_click_shows_need_and_have() {
    let sandbox = with_markup();
    let plan = sandbox.json(EXPLAIN);
    let shuffle = nodes(&plan).into_iter().find(|n| n["scope"] == "remote" && n["kind"] == "hash");
    let seen = browse(&sandbox, EXPLAIN, &format!("a[href='#node-{}']", shuffle.unwrap()["id"]));
    assert_eq!((&seen["title"], &seen["outside"]), (&json!("Plan of <script>"), &json!([])));
    assert_eq!(seen["fragments"], items(&plan["fragments"]).len());
    assert_has(seen["text"].as_str().unwrap(), MARKUP);
    assert_eq!((&seen["before"], items(&seen["after"]).len()), (&json!([]), 1));
    for part in ["Need\nworkers clustered(", "Have\nworkers ", " estimated, 48 actual"] {
        assert_has(seen["after"][0].as_str().unwrap(), part);
    }

    let seen = browse(&sandbox, BENCH, "h1");
    assert_eq!((&seen["title"], &seen["outside"]), (&json!("Benchmark of suite"), &json!([])));
    assert_has(seen["text"].as_str().unwrap(), "<script>, greedy: ");
}

/// Opens a command's page, clicks on an element, and gives what `browse.html` saw.
fn browse(sandbox: &Sandbox, command: &str, selector: &str) -> Value {
    sandbox.write("page.html", sandbox.ok(&format!("{command} --format html")));
    sandbox.write("browse.html", include_str!("browse.html").replace("SELECTOR", selector));
    let user = Command::new("id").arg("-u").output().unwrap().stdout;
    let output = Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()))
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(["--allow-file-access-from-files", "--virtual-time-budget=5000", "--dump-dom"])
        // Chromium has no sandbox for root, and refuses to start unless that is acknowledged.
        .args((user == b"0\n").then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", sandbox.path("profile").display()))
        .arg(sandbox.path("browse.html"))
        .output()
        .unwrap();
    let page = String::from_utf8(output.stdout).unwrap();
    let report = page.split_once("<xmp>").and_then(|(_, rest)| rest.split_once("</xmp>"));
    parse(report.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr))).0)
}
