//! The interpreter against answers worked out by hand, and against plans that are known to be wrong.

use fastrand::Rng;

use super::{Answer, Cell, Data, Run};
use crate::plan::JoinKind::*;
use crate::plan::Step::{Final, Partial, Single};
use crate::plan::*;
use crate::testing::placed::{Draft, Placed};
use crate::testing::random::Case;

/// `t(a, b)` and `u(x)`, each on one worker and in one stream.
fn tables() -> (Placed, Placed) {
    let draft = Draft::new(3, 2);
    let serial = |text| draft.scan(text).remote("gather");
    (serial("t(a, b)"), serial("u(x)"))
}

fn data() -> Data {
    let rows = |text: &str| {
        let cell = |word: &str| word.parse().map_or(Cell::Null, Cell::Number);
        text.split(", ").map(|row| row.split(' ').map(cell).collect()).collect()
    };
    [("t".into(), rows("1 5, 1 5, 1 7, 2 NULL, NULL 3")), ("u".into(), rows("2, 4, NULL"))].into()
}

/// The plan's rows, sorted.
fn rows(plan: &DistributedPlan, seed: u64) -> String {
    let (data, columns) = (data(), &plan.fragments[0].root.columns);
    let rows = Run::new(&data, &mut Rng::with_seed(seed))
        .distributed(plan, &mut |_, _, _| Ok(None))
        .unwrap();
    let mut rows = Vec::from_iter(rows.iter().map(|row| row.cells(columns.iter().copied())));
    rows.sort();
    format!("{rows:?}").replace("], [", "; ").replace(['[', ']', ','], "")
}

#[test]
fn each_kind_of_join_gives_the_rows_of_sql() {
    for (kind, expected) in [
        (Inner, "2 2"),
        (Left, "NULL NULL; 1 NULL; 2 2"),
        (Right, "NULL NULL; NULL 4; 2 2"),
        (Full, "NULL NULL; NULL NULL; NULL 4; 1 NULL; 2 2"),
        (Semi, "2"),
        (Anti, "NULL; 1"),
        (RightSemi, "2"),
        (RightAnti, "NULL; 4"),
        (Mark, "NULL 0; 1 0; 2 1"),
        (NullAwareAnti, ""),
        (NullAwareMark, "NULL NULL; 1 NULL; 2 1"),
    ] {
        let (t, u) = tables();
        let joined = t.aggregate(Single, "a", "").join(kind, u, "a = x");
        assert_eq!(rows(&joined.output(""), 0), expected, "{kind:?}");
    }
}

#[test]
fn groups_windows_and_limits_give_the_rows_of_sql() {
    let t = || tables().0;
    let ranked = |function| t().sort("a, b").window(function, "a", "b").filter("a = 1");
    for (placed, expected) in [
        (t().aggregate(Single, "a", "sum b, count b, count"), "NULL 3 1 1; 1 17 3 3; 2 NULL 0 1"),
        (t().filter("b < 0").aggregate(Single, "", "max a, count"), "NULL 0"),
        (t().filter("b < 0").expand("a", true).aggregate(Single, "copy, set", ""), "NULL 1"),
        (ranked("rank"), "1 5 1; 1 5 1; 1 7 3"),
        (ranked("dense_rank"), "1 5 1; 1 5 1; 1 7 2"),
        (ranked("row_number"), "1 5 1; 1 5 2; 1 7 3"),
        (t().top(Single, "-b", 1, 2), "1 5; 1 7"),
    ] {
        assert_eq!(rows(&placed.output(""), 0), expected);
    }
}

#[test]
fn misplaced_rows_give_wrong_results() {
    let partial = || Draft::new(3, 2).scan("t(a, b)").aggregate(Partial, "a", "count");
    let is_always_right = |input: Placed| {
        let plan = input.merge(Final, "a").gathered();
        (0..20).all(|seed| rows(&plan, seed) == "NULL 1; 1 3; 2 1")
    };
    assert!(is_always_right(partial().shuffle("a")));
    assert!(!is_always_right(partial().remote("hash a")));
    assert!(!is_always_right(partial().local("hash a")));
    assert!(!is_always_right(partial().remote("broadcast")));
}

#[test]
fn most_random_queries_have_an_answer_with_rows() {
    let has_rows = |seed: &u64| {
        let case = Case::new(*seed);
        let answer = Answer::new(&case.plan(), case.data(&mut Rng::with_seed(*seed)));
        answer.is_some_and(|answer| answer.row_count() > 0)
    };
    let count = (0..500).filter(has_rows).count();
    assert!(count > 250, "{count}");
}
