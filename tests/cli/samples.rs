//! Estimates on skewed and correlated tables, against the rows that the queries give.

use serde_json::Value;

use crate::estimates::{assert_near, rows};
use crate::sandbox::{Sandbox, items, number, parse};

const USERS: usize = 5000;

/// With the folder `forum`, which declares no key. A few users write most posts and win most
/// badges. They joined early, and their posts score well. A city lies in one country.
fn forum() -> Sandbox {
    let (sandbox, random) = (Sandbox::new(), &mut fastrand::Rng::with_seed(3));
    let mut ids = Vec::from_iter(1..=USERS);
    random.shuffle(&mut ids);
    let mut users = String::from("id,karma,joined,city,country,bio,handle\n");
    for (rank, id) in ids.iter().enumerate() {
        let (karma, joined) =
            (100_000 / (rank + 1), 2010 + (rank * 10 / USERS + random.usize(..2)));
        let (city, bio) = (random.usize(..12), if rank % 3 == 0 { "likes rust" } else { "reads" });
        users += &format!(
            "{id},{karma},{joined}-06-01,city{city},land{},{bio} {id},secret{id}\n",
            city / 2
        );
    }
    let mut rank = || (random.f64().powi(5) * USERS as f64) as usize;
    let mut posts = String::from("id,author,score,topic\n");
    for id in 0..12_000 {
        let (author, topic) = (rank(), rank());
        posts +=
            &format!("{id},{},{},t{topic}\n", ids[author], id % 5 + usize::from(author < 50) * 10);
    }
    let badges =
        (0..6000).map(|level| format!("secret{},{},{}\n", ids[rank()], ids[rank()], level % 3));
    sandbox
        .write("forum/badges.csv", format!("giver,user_id,level\n{}", String::from_iter(badges)));
    sandbox.write("forum/users.csv", users);
    sandbox.write("forum/posts.csv", posts);
    sandbox
}

fn count(sandbox: &Sandbox, sql: &str) -> f64 {
    sandbox.write("count.sql", format!("select count(*) from ({sql})"));
    let csv = sandbox.ok("run count.sql --data forum --format csv --workers 1 --streams 1");
    csv.lines().last().unwrap().parse().unwrap()
}

#[test]
fn estimates_see_skew_and_correlation() {
    let sandbox = forum();
    let written = "users u join posts on u.id = author";
    let has_post = "exists (select 1 from posts where author = u.id and score = 1)";
    for (from, factor) in [
        ("users where karma <= 100".into(), 1.03),
        ("users where karma > 5000".into(), 1.5),
        ("users where city = 'city3' and country = 'land1'".into(), 1.25),
        ("users where karma > 100 and joined < date '2013-01-01'".into(), 1.2),
        ("users where upper(bio) like '%RUST%'".into(), 1.15),
        (format!("{written} where karma > 1000"), 1.1),
        (format!("{written} where karma < 100 and score < 10"), 1.25),
        (format!("{written} join badges on user_id = u.id where karma < 10000 and level = 1"), 1.4),
        ("posts join badges on author = user_id where score < 10".into(), 2.0),
        ("users join badges on handle = giver where joined < date '2012-01-01'".into(), 1.15),
        ("posts a join posts b on a.topic = b.topic where a.score = 10".into(), 1.4),
        (format!("users u where karma > 500 and {has_post}"), 1.5),
        ("posts where author in (select id from users where karma > 1000)".into(), 1.1),
        ("users group by city, country".into(), 1.01),
        ("users where country = 'land1' group by city".into(), 1.01),
        ("posts where score % 5 = 0 group by author".into(), 1.2),
    ] {
        let sql = format!("select 1 from {from}");
        assert_near(rows(&sandbox, "--data forum", &sql), count(&sandbox, &sql), factor, &from);
    }
}

const THREE: &str = "select 1 from users u, posts, badges where u.id = author and u.id = user_id \
                     and karma between 200 and 9000 and bio like '%rust%' and score < 12";

#[test]
fn a_catalog_and_a_recording_give_the_estimates_of_their_folder() {
    let sandbox = forum();
    let expected = rows(&sandbox, "--data forum --record case.json", THREE);
    sandbox.write("catalog.json", sandbox.ok("analyze --data forum"));
    assert_eq!(rows(&sandbox, "--data catalog.json", THREE), expected);
    let replayed = sandbox.json("explain case.json");
    assert_eq!(number(&replayed["fragments"][0]["root"]["rows"]), expected);
    for order in ["((u posts) badges)", "((posts badges) u)"] {
        let pinned = rows(&sandbox, &format!("--data forum --pin 'join {order}'"), THREE);
        assert_near(pinned, expected, 1.000_001, order);
    }

    // Only the least, the greatest and the most frequent values may show.
    assert!(sandbox.read("catalog.json").matches("secret").count() > 1000);
    for file in [sandbox.read("case.json"), replayed.to_string()] {
        assert!(file.matches("secret").count() < 40);
    }
}

#[test]
fn an_edited_catalog_is_not_overruled_by_its_samples() {
    let sandbox = forum();
    let catalog = parse(&sandbox.ok("analyze --data forum"));
    let users = items(&catalog["tables"]).iter().position(|it| it["name"] == "users").unwrap();
    let estimate = |edit: &dyn Fn(&mut Value)| {
        let mut edited = catalog.clone();
        edit(&mut edited["tables"][users]);
        sandbox.write("catalog.json", edited.to_string());
        rows(&sandbox, "--data catalog.json", "select 1 from users u join posts on u.id = author")
    };
    // Each of the 5,000 ids now stands for ten users.
    assert_near(estimate(&|users| users["rows"] = 50_000.into()), 120_000.0, 1.01, "more rows");
    let shorten = |users: &mut Value| users["columns"].as_array_mut().unwrap().truncate(1);
    assert_near(estimate(&shorten), 12_000.0, 1.01, "fewer columns");
    assert_near(estimate(&|users| users["sample"] = Value::Null), 12_000.0, 1.01, "no sample");
}

#[test]
fn links_follow_a_change_in_any_table() {
    let sandbox = forum();
    let sql = "select 1 from users u join badges on user_id = u.id where karma > 1000";
    assert!(rows(&sandbox, "--data forum", sql) > 2000.0);
    let even = String::from_iter((1..=USERS).map(|id| format!("{id},{}\n", id % 2)));
    sandbox.write("forum/badges.csv", format!("user_id,level\n{even}"));
    assert_near(rows(&sandbox, "--data forum", sql), 99.0, 1.3, "a badge each");
}
