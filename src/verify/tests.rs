//! Each right plan stands beside the smallest change that makes it wrong.

use crate::ErrorKind;
use crate::plan::JoinKind::*;
use crate::plan::Step::{Final, Intermediate, Partial, Single};
use crate::plan::*;
use crate::property::{Need, StreamNeed, WorkerHave, WorkerNeed};
use crate::testing::placed::{Draft, Placed};

const WORKERS: &str = "on the wrong workers";
const STREAMS: &str = "in the wrong streams";
const ORDER: &str = "in the wrong order";
const APART: &str = "may be on different workers";
const COPIES: &str = "once per worker";

#[track_caller]
fn accepts(plan: DistributedPlan) {
    if let Err(error) = plan.verify() {
        panic!("{error}\n{plan}");
    }
}

#[track_caller]
fn refuses(plan: DistributedPlan, fault: &str) {
    let Err(error) = plan.verify() else { panic!("accepted:\n{plan}") };
    assert_eq!(error.kind(), ErrorKind::Verification);
    assert!(error.to_string().contains(fault), "{error}\n{plan}");
}

#[track_caller]
fn accepts_if(is_right: bool, plan: DistributedPlan, fault: &str) {
    if is_right { accepts(plan) } else { refuses(plan, fault) }
}

/// Two tables, `t(a, b, c)` and `u(x, y, z)`, with what follows their columns.
fn tables(t: &str, u: &str) -> (Placed, Placed) {
    let draft = Draft::new(4, 2);
    (draft.scan(&format!("t(a, b, c){t}")), draft.scan(&format!("u(x, y, z){u}")))
}

fn table(rest: &str) -> Placed {
    tables(rest, "").0
}

/// Groups on `keys` without moving rows between workers.
fn grouped_in_place(input: Placed, keys: &str) -> DistributedPlan {
    input.local("gather").group(keys).gathered()
}

#[test]
fn an_error_names_the_node_the_rules_the_need_and_the_have() {
    let mut plan = table("").shuffle("a, b").group("a").gathered();
    plan.fragments[1].root.rule = Some("aggregate-in-place".into());
    plan.fragments[1].root.inputs[0].rule = Some("local-hash".into());
    plan.search.rewrites = vec!["split-distinct".into()];
    assert_eq!(
        plan.verify().unwrap_err().to_string(),
        "node 2 (aggregate by a, by rule `aggregate-in-place`): its input's rows are on the wrong \
         workers\n  need: workers clustered(a); streams clustered(a)\n  have: workers hash(a, b); \
         streams hash(a, b), from node 3 (local hash(a, b), by rule `local-hash`)\n  rewritten by: \
         split-distinct"
    );
}

#[test]
fn grouping_takes_a_hash_on_a_subset_at_both_levels() {
    accepts(table("").shuffle("a").group("b, a").gathered());
    refuses(table("").shuffle("a, b").group("a").gathered(), WORKERS);
    refuses(table("").remote("hash a").group("a").gathered(), STREAMS);
    refuses(table("").local("hash a").group("a").gathered(), WORKERS);
    accepts(Draft::new(1, 1).scan("t(a)").group("a").output(""));
}

#[test]
fn labels_are_not_trusted() {
    let mut plan = grouped_in_place(table(""), "a");
    plan.fragments[1].partitioning = WorkerHave::Single;
    refuses(plan, WORKERS);
}

#[test]
fn constants_equalities_and_keys_stand_in_for_hash_keys() {
    accepts(grouped_in_place(table("hash(a, b)").filter("b = 7"), "a"));
    refuses(grouped_in_place(table("hash(a, b)").filter("b < 7"), "a"), WORKERS);
    accepts(grouped_in_place(table("hash(a)").filter("a = b").keep("b"), "b"));
    accepts(grouped_in_place(table("hash(a)").project("d", "a").keep("d"), "d"));
    refuses(grouped_in_place(table("hash(a)").project("d", "a + b"), "d"), WORKERS);
    accepts(grouped_in_place(table("").project("d", "a + b").remote("hash d"), "a, b"));
    refuses(grouped_in_place(table("").project("d", "a + random").remote("hash d"), "a"), WORKERS);
    accepts(table("key(a)").group("a, b").gathered());
    refuses(table("key(a, c)").group("a, b").gathered(), WORKERS);
}

#[test]
fn floats_that_are_equal_need_not_be_the_same() {
    let floats = || Draft::new(4, 2).scan("t(a:DOUBLE, b:DOUBLE) hash(a)");
    accepts(grouped_in_place(floats(), "a"));
    refuses(grouped_in_place(floats().filter("a = b"), "b"), WORKERS);
    refuses(grouped_in_place(floats().project("d", "b + b").remote("hash d"), "b"), WORKERS);
}

#[test]
fn a_hash_on_a_constant_is_not_single() {
    refuses(grouped_in_place(table("hash(a)").filter("a = 7"), ""), WORKERS);
    accepts(table("").remote("gather").group("").output(""));
}

#[test]
fn a_key_survives_a_join_that_does_not_repeat_its_rows() {
    for kind in [Inner, Left] {
        for (key, is_right) in [("key(x)", true), ("key(x, y)", false)] {
            let (t, u) = tables("key(a)", key);
            let joined = t.join(kind, u.remote("broadcast"), "b = x").remote("round_robin");
            accepts_if(is_right, joined.group("a").gathered(), WORKERS);
        }
    }
    // The key of `u` determines the column that the rows are hashed on.
    let (t, u) = tables("", "key(x)");
    accepts(grouped_in_place(t.join(Inner, u.remote("broadcast"), "b = x").remote("hash y"), "b"));
}

#[test]
fn joins_take_exact_pairs() {
    for (left, right, is_right) in [
        ("hash(a)", "hash(x)", true),
        ("hash(b, a)", "hash(y, x)", true),
        ("hash(a) buckets(8)", "hash(x) buckets(8)", true),
        ("hash(a)", "hash(x, y)", false),
        ("hash(a, b)", "hash(y, x)", false),
        ("hash(a)", "hash(y)", false),
        ("hash(c)", "hash(z)", false),
        ("hash(a) buckets(8)", "hash(x)", false),
        ("key(a)", "key(x)", false),
    ] {
        let (t, u) = tables(left, right);
        accepts_if(is_right, t.join(Inner, u.local("gather"), "a = x, b = y").gathered(), APART);
    }
    for (constant, is_right) in [("z = 7", true), ("z = 8", false)] {
        let (t, u) = tables("hash(a, c)", "hash(x, z)");
        let joined = t.filter("c = 7").join(Left, u.filter(constant).local("gather"), "a = x");
        accepts_if(is_right, joined.gathered(), APART);
    }
    let draft = Draft::new(4, 2);
    let (t, u) = (draft.scan("t(a) hash(a)"), draft.scan("u(x:INT) hash(x)"));
    refuses(t.join(Inner, u.local("gather"), "a = x").gathered(), "is of type INT");
}

#[test]
fn a_build_side_is_one_stream_or_paired_streams() {
    let join = |left: &str, right: &str| {
        let (t, u) = tables("hash(a)", "hash(x)");
        t.local(left).join(Inner, u.local(right), "a = x, b = y").gathered()
    };
    accepts(join("round_robin", "gather"));
    accepts(join("hash b", "hash y"));
    refuses(join("hash b", "hash x"), "different streams");
    refuses(join("gather", "hash x"), "different streams");
}

#[test]
fn a_preserved_side_is_not_replicated() {
    for (kind, _) in JoinKind::NAMES {
        let keeps_right = matches!(kind, Right | RightSemi | RightAnti);
        let (t, u) = tables("", "");
        let right_copied = t.clone().join(kind, u.clone().remote("broadcast"), "a = x");
        accepts_if(
            !keeps_right && kind != Full,
            right_copied.gathered(),
            "right side is replicated",
        );
        let left_copied = t.remote("broadcast").join(kind, u.local("gather"), "a = x");
        accepts_if(keeps_right || kind == Inner, left_copied.gathered(), "left side is replicated");
        let (t, u) = tables("hash(a)", "hash(x)");
        accepts_if(
            !kind.is_null_aware(),
            t.join(kind, u.local("gather"), "a = x").gathered(),
            APART,
        );
    }
    let (t, u) = tables("", "hash(x)");
    accepts(t.remote("broadcast").join(Semi, u.local("gather"), "a = x").gathered());
}

#[test]
fn padding_breaks_placement_until_a_filter_removes_it() {
    let joined = |kind| {
        let (t, u) = tables("hash(a)", "hash(x)");
        t.join(kind, u.local("gather"), "a = x")
    };
    for (kind, on_left, on_right) in
        [(Inner, true, true), (Left, true, false), (Right, false, true), (Full, false, false)]
    {
        accepts_if(on_left, grouped_in_place(joined(kind), "a"), WORKERS);
        accepts_if(on_right, grouped_in_place(joined(kind), "x"), WORKERS);
        accepts(grouped_in_place(joined(kind).filter("y < 5"), "x"));
    }
    accepts(grouped_in_place(joined(Full).project("k", "a coalesce x"), "k"));
    refuses(grouped_in_place(joined(Full).project("k", "a coalesce y"), "k"), WORKERS);

    let (t, u) = tables("", "");
    let constant = t.join(Left, u.filter("x = 1").remote("broadcast"), "a = y").remote("hash b, x");
    refuses(grouped_in_place(constant, "b"), WORKERS);
}

#[test]
fn a_padded_key_still_pairs_unless_nulls_match() {
    for nulls_equal in [false, true] {
        let draft = Draft::new(4, 2);
        let [t, u, v] =
            ["t(a) hash(a)", "u(x) hash(x)", "v(k) hash(k)"].map(|text| draft.scan(text));
        let chain = t.join(Left, u.local("gather"), "a = x").join(Left, v.local("gather"), "x = k");
        let chain = chain.edit(|operator| {
            let Operator::Join(join) = operator else { unreachable!() };
            join.nulls_equal = nulls_equal;
        });
        accepts_if(!nulls_equal, chain.gathered(), APART);
    }
}

#[test]
fn unmatched_rows_of_a_shared_build_side_lose_stream_and_order() {
    let joined = |kind| {
        let (t, u) = tables("single()", "single()");
        t.local("hash a").sort("a").join(kind, u.local("gather"), "a = x")
    };
    for (kind, is_right) in [(Inner, true), (Left, true), (Right, false), (Full, false)] {
        accepts_if(is_right, joined(kind).group("a").output(""), STREAMS);
        accepts_if(is_right, joined(kind).local("merge a").output("a"), ORDER);
    }
}

#[test]
fn replicated_rows_count_once() {
    let copies = || table("replicated()");
    let read = |mode| {
        copies().edit(|scan| {
            if let Operator::Scan(scan) = scan {
                scan.mode = mode
            }
        })
    };
    accepts(read(ScanMode::OneCopy).output(""));
    accepts(read(ScanMode::Share).gathered());
    for kind in ["gather", "hash a", "broadcast", "round_robin"] {
        refuses(copies().remote(kind).gathered(), COPIES);
    }
    refuses(copies().output(""), COPIES);
    refuses(copies().write().remote("gather").commit().output(""), COPIES);
    let (t, u) = tables("replicated()", "replicated()");
    refuses(t.join(Inner, u.local("gather"), "a = x").gathered(), COPIES);
    let (t, u) = tables("", "replicated()");
    refuses(t.union(u).gathered(), COPIES);
}

#[test]
fn copies_must_not_drift_apart() {
    let probe = |build: fn(Placed) -> Placed| {
        let (t, u) = tables("", "key(z) replicated()");
        t.join(Inner, build(u.local("gather")), "a = x").gathered()
    };
    let drift = "would make the copies differ";
    accepts(probe(|u| u.filter("y < 3").group("x")));
    accepts(probe(|u| u.top(Single, "y, z", 0, 3)));
    accepts(probe(|u| u.sort("y").window("rank", "", "y")));
    refuses(probe(|u| u.filter("y < random")), drift);
    refuses(probe(|u| u.project("r", "random")), drift);
    refuses(probe(|u| u.top(Single, "y", 0, 3)), drift);
    refuses(probe(|u| u.aggregate(Single, "x", "first_value y")), drift);
    refuses(probe(|u| u.sort("y").window("row_number", "", "y")), drift);
}

#[test]
fn a_partial_step_reaches_a_final_one() {
    let partial = |keys| table("").aggregate(Partial, keys, "sum c, count");
    accepts(partial("a").shuffle("a").merge(Final, "a").gathered());
    accepts(
        partial("a, b")
            .local("hash a")
            .merge(Intermediate, "a")
            .shuffle("a")
            .merge(Final, "a")
            .gathered(),
    );
    accepts(partial("").remote("gather").merge(Final, "").output(""));
    refuses(partial("a").merge(Final, "a").gathered(), WORKERS);
    refuses(partial("a").gathered(), "a final aggregate must see first");
    refuses(partial("a").shuffle("a").group("a").gathered(), "a final aggregate must see first");
    refuses(partial("a").shuffle("sum").merge(Final, "a").gathered(), "only an aggregate can read");
    refuses(
        partial("a").filter("a < random").shuffle("a").merge(Final, "a").gathered(),
        "must see first",
    );
    refuses(table("").shuffle("a").aggregate(Final, "a", "count").gathered(), "no partial step");

    let change = |change: fn(&mut AggregateCall)| {
        move |operator: &mut Operator| {
            let Operator::Aggregate(aggregate) = operator else { unreachable!() };
            change(&mut aggregate.calls[0]);
        }
    };
    let split = || partial("a").shuffle("a").merge(Final, "a");
    let distinct = || change(|call| call.distinct = true);
    refuses(partial("a").edit(distinct()).shuffle("a").merge(Final, "a").gathered(), "is DISTINCT");
    refuses(split().edit(distinct()).gathered(), "it reads column `c`");
    refuses(split().edit(change(|call| call.mergeable = false)).gathered(), "no mergeable state");
    refuses(
        split().edit(change(|call| call.function = "max".into())).gathered(),
        "does not hold the state",
    );
}

#[test]
fn states_pass_only_where_they_stand_for_their_rows() {
    let finish = |rows: Placed| rows.shuffle("a").merge(Final, "a").gathered();
    let eager = |kind, right: fn(Placed) -> Placed| {
        let (t, u) = tables("", "");
        let partial = t.aggregate(Partial, "a", "count").shuffle("a");
        finish(partial.join(kind, right(u).shuffle("x"), "a = x"))
    };
    let distinct = |u: Placed| u.aggregate(Partial, "x", "");
    accepts(eager(Inner, |u| u));
    accepts(eager(Left, |u| u));
    accepts(eager(Semi, distinct));
    refuses(eager(Right, |u| u), "must see first");
    refuses(eager(Inner, distinct), "must see first");

    let union = |call| {
        let (t, u) = tables("", "");
        finish(t.aggregate(Partial, "a", "sum b").union(u.aggregate(Partial, "x", call)))
    };
    accepts(union("sum y"));
    refuses(union("max y"), "different states");

    let rollup = table("").aggregate(Partial, "a", "count").expand("a", true);
    accepts(rollup.shuffle("copy, set").merge(Final, "copy, set").gathered());
    let keyless = table("").aggregate(Partial, "", "count").project("a", "1");
    refuses(finish(keyless), "even for no input");
    for (keys, is_right) in [("x", true), ("", false)] {
        let (t, u) = tables("", "");
        let other = u.aggregate(Partial, keys, "max y").remote("broadcast");
        let crossed = t.aggregate(Partial, "a", "min b").join(Inner, other, "");
        accepts_if(
            is_right,
            crossed.remote("gather").merge(Final, "").output(""),
            "must see first",
        );
    }
}

#[test]
fn expansion_keeps_placement_only_without_placeholders() {
    accepts(grouped_in_place(table("hash(b)").expand("a", false), "b, copy, set"));
    refuses(grouped_in_place(table("hash(a)").expand("a", true), "copy, set"), WORKERS);
    refuses(grouped_in_place(table("hash(b)").expand("a", true), "b, copy, set"), WORKERS);
}

#[test]
fn only_a_merge_keeps_an_order() {
    accepts(table("").sort("a, -b").remote("merge a, -b").output("a"));
    accepts(table("sorted(a, b)").filter("a = 1").remote("merge b").output("a, b"));
    accepts(table("key(a) sorted(a)").remote("merge a, b").output("a, b"));
    refuses(table("").sort("a").remote("gather").output("a"), ORDER);
    refuses(table("").sort("a").remote("merge -a").output("-a"), ORDER);
    refuses(table("sorted(a, b)").keep("b").remote("merge b").output("b"), ORDER);
    refuses(table("").sort("a").local("round_robin").remote("merge a").output("a"), ORDER);
    refuses(table("single()").sort("a").output("a"), STREAMS);
}

#[test]
fn streaming_and_windows_get_the_adjacency_that_they_claim() {
    let streaming = |order| {
        let grouped = table("").shuffle("a").sort(order).group("a, b");
        grouped.edit(|operator| {
            if let Operator::Aggregate(own) = operator {
                own.streaming = true
            }
        })
    };
    accepts(streaming("-b, a").remote("merge -b").output("-b"));
    refuses(streaming("a, c, b").gathered(), ORDER);
    accepts(table("").shuffle("a").sort("-a, b").window("rank", "a", "b").gathered());
    refuses(table("").shuffle("a").sort("b, a").window("rank", "a", "b").gathered(), ORDER);
    refuses(table("").shuffle("a").sort("a").window("rank", "a", "b").gathered(), ORDER);
    refuses(table("").local("gather").sort("b").window("rank", "", "b").gathered(), WORKERS);
}

#[test]
fn a_partial_limit_keeps_all_that_the_final_one_needs() {
    let top = |partial: fn(Placed) -> Placed| {
        partial(table("")).remote("gather").top(Final, "a", 2, 3).output("a")
    };
    let lost = "a final step in the same order";
    accepts(top(|t| t.top(Partial, "a, b", 0, 5)));
    accepts(top(|t| t.clone().top(Partial, "a", 0, 5).union(t.top(Partial, "a", 0, 5))));
    refuses(top(|t| t.top(Partial, "a", 0, 4)), lost);
    refuses(top(|t| t.top(Partial, "b", 0, 5)), lost);
    refuses(top(|t| t.limit(Partial, "", 0, 5)), lost);
    refuses(top(|t| t.top(Partial, "a", 0, 5).filter("b < 1")), lost);
    refuses(top(|t| t.top(Partial, "a", 2, 3)), "only the final step may skip");
    refuses(top(|t| t.limit(Partial, "a", 0, 5)), ORDER);
    refuses(table("").limit(Partial, "", 0, 5).gathered(), lost);
    refuses(table("").local("gather").limit(Single, "", 0, 5).gathered(), WORKERS);
    refuses(table("single()").then(Operator::SingleRow, &[]).output(""), STREAMS);
}

#[test]
fn a_partial_rank_filter_is_followed_by_the_real_one() {
    let ranked = |function, order| {
        let partial = table("").sort("a, b").partition_top("a", "b", 3).shuffle("a");
        partial.sort(&format!("a, {order}")).window(function, "a", order)
    };
    accepts(ranked("rank", "b").filter("rank < 4").gathered());
    accepts(ranked("row_number", "b, c").filter("row_number = 1").gathered());
    refuses(ranked("rank", "b").filter("rank < 5").gathered(), "a rank of at most 3");
    refuses(ranked("dense_rank", "b").filter("dense_rank < 3").gathered(), "a rank of at most 3");
    refuses(ranked("rank", "c").filter("rank < 3").gathered(), "only ranks them in the same way");
    refuses(ranked("count", "b").filter("count < 3").gathered(), "only ranks them in the same way");
}

#[test]
fn a_union_keeps_what_its_branches_share() {
    for (left, right, is_right) in [
        ("hash(a)", "hash(x)", true),
        ("hash(a)", "hash(y)", false),
        ("hash(a, b)", "hash(y, x)", false),
        ("hash(a)", "hash(x) buckets(3)", false),
        ("key(a)", "key(x)", false),
    ] {
        let (t, u) = tables(left, right);
        accepts_if(is_right, grouped_in_place(t.union(u), "a, b"), WORKERS);
    }
    for (constant, is_right) in [("y = 1", true), ("y = 2", false)] {
        let (t, u) = tables("hash(a, b)", "hash(x, y)");
        let union = t.filter("b = 1").union(u.filter(constant));
        accepts_if(is_right, grouped_in_place(union, "a"), WORKERS);
    }
    let (t, u) = tables("", "");
    refuses(t.shuffle("a").union(u.shuffle("x")).group("a").gathered(), STREAMS);
}

#[test]
fn a_union_gives_several_streams_even_in_a_cluster_of_one() {
    let draft = Draft::new(1, 1);
    let union = draft.scan("t(a)").union(draft.scan("u(x)"));
    refuses(union.clone().group("a").output(""), STREAMS);
    accepts(union.local("gather").group("a").output(""));
}

#[test]
fn one_commit_sees_every_writer() {
    accepts(table("").write().remote("gather").commit().output(""));
    refuses(table("").write().gathered(), "a commit");
    refuses(table("").write().local("gather").commit().gathered(), WORKERS);
}

#[test]
fn an_extension_is_held_to_what_it_declares() {
    let sessionize = |input: Placed, keeps_placement| {
        let (user, sorted) = (input.ids("a"), input.order("b"));
        let (workers, streams) =
            (WorkerNeed::Clustered(user.clone()), StreamNeed::Clustered(user.clone()));
        let needs = vec![Need { workers, streams, grouped: user, sorted }];
        let extension = Extension { keeps_placement, ..Extension::new("sessionize", needs) };
        input.then(Operator::Extension(extension), &[])
    };
    let ready = || table("").shuffle("a").sort("a, b");
    accepts(sessionize(ready(), true).group("a").gathered());
    refuses(sessionize(ready(), false).group("a").gathered(), WORKERS);
    refuses(sessionize(ready(), true).remote("merge a").output("a"), ORDER);
    refuses(sessionize(table("").shuffle("a"), true).gathered(), ORDER);
}

#[test]
fn shared_rows_are_read_where_they_are() {
    let stored = table("").shuffle("a").group("a");
    let both = |keys| stored.shared("1").join(Inner, stored.shared("2"), keys).gathered();
    assert_eq!(both("a1 = a2").fragments.len(), 4);
    accepts(both("a1 = a2"));
    refuses(both("a1 = count2"), APART);
    let mut plan = both("a1 = a2");
    plan.fragments[1].tasks = 1;
    refuses(plan, "stored on all 4 workers");
}

#[test]
fn fragments_fit_together() {
    let damaged = |damage: fn(&mut DistributedPlan)| {
        let mut plan = table("").shuffle("a").group("a").gathered();
        damage(&mut plan);
        plan
    };
    fn gather(plan: &mut DistributedPlan) -> &mut Exchange {
        let Operator::Exchange(exchange) = &mut plan.fragments[0].root.inputs[0].operator else {
            unreachable!()
        };
        exchange
    }
    refuses(damaged(|plan| _ = plan.fragments.pop()), "no fragment 2");
    refuses(damaged(|plan| plan.fragments.clear()), "no fragment 0");
    refuses(damaged(|plan| gather(plan).source = Some(2)), "reads fragment 1");
    refuses(damaged(|plan| gather(plan).kind = ExchangeKind::Broadcast), "in another way");
    refuses(damaged(|plan| gather(plan).scope = Scope::Local), "from another fragment");
    refuses(damaged(|plan| plan.fragments[2].tasks = 1), "stored on all 4 workers");
    refuses(damaged(|plan| plan.fragments[1].tasks = 3), "has 3 tasks");
    refuses(damaged(|plan| plan.fragments[0].tasks = 4), "delivers rows on one worker");
    refuses(damaged(|plan| plan.fragments[1].root.inputs.clear()), "should be 1");
    refuses(damaged(|plan| plan.fragments[2].root.columns.clear()), "reads column `a`");
    refuses(damaged(|plan| plan.fragments[2].root.columns.push(ColumnId(99))), "not the plan's");
    let (t, u) = tables("", "single()");
    refuses(t.union(u).gathered(), "stored on one worker");
    let draft = Draft::new(4, 2);
    refuses(draft.scan("t(a)").union(draft.values("v", &[1])).gathered(), "made on one worker");
}

#[test]
fn a_plan_that_doubles_at_each_fragment_verifies_in_time() {
    let stored = Draft::new(1, 1).scan("t(a)");
    let mut plan = stored.shared("1").join(Inner, stored.shared("2"), "").keep("").output("");
    let (mut join, scan) = (plan.fragments[0].clone(), plan.fragments.pop().unwrap());
    join.root = join.root.inputs.remove(0);
    plan.fragments.extend(vec![join; 40].into_iter().chain([scan]));
    let mut ids = 100..;
    for (id, fragment) in plan.fragments.iter_mut().enumerate() {
        fragment.id = id;
        let mut pending = vec![&mut fragment.root];
        while let Some(node) = pending.pop() {
            node.id = ids.next().unwrap();
            if let Operator::SharedScan(scan) = &mut node.operator {
                (*scan, node.columns) = (SharedScan { source: id + 1, columns: vec![] }, vec![]);
            }
            pending.extend(&mut node.inputs);
        }
    }
    assert_eq!(plan.verify(), Ok(()));
}
