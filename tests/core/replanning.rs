//! Planning again in mid-query, and the check that a host's engine can run.

#[path = "../../examples/own_engine.rs"]
#[allow(dead_code)]
mod own_engine;

use exchequer::catalog::Catalog;
use exchequer::conformance::{Trial, check};
use exchequer::plan::*;
use exchequer::{ErrorKind, FinishedStage, Optimizer, Result};

/// The sales, which are taken to be few, joined to their shops and counted by region.
fn query(limit: Option<u64>) -> Result<LogicalPlan> {
    let catalog = Catalog::from_json(
        r#"{"version": 1, "tables": [
            {"name": "sales", "rows": 1000, "columns": [{"name": "shop", "type": "INT", "distinct": 900}]},
            {"name": "shops", "rows": 2e6, "primary_key": ["id"], "columns": [
                {"name": "id", "type": "INT"}, {"name": "region", "type": "INT", "distinct": 9}]}]}"#,
    )?;
    let mut builder = PlanBuilder::new();
    let (sales, sold) = builder.scan_columns(&catalog.tables()[0], "sales", &[0])?;
    let (shops, own) = builder.scan_columns(&catalog.tables()[1], "shops", &[0, 1])?;
    let joined = builder.join(sales, shops, Join::new(JoinKind::Inner, vec![(sold[0], own[0])]))?;
    let count = builder.call("sold", "count", vec![], DataType::BigInt);
    let rows = match limit {
        Some(_) => builder.limit(joined, 0, limit)?,
        None => builder.aggregate(joined, &own[1..], vec![count])?,
    };
    builder.output(rows, [("region", own[1])])
}

/// The plan, and its fragment that broadcasts the sales.
fn planned() -> Result<(Optimizer, DistributedPlan, usize)> {
    let optimizer = Optimizer::builder().workers(16).build()?;
    let plan = optimizer.optimize(&query(None)?)?;
    let [stage] = plan.checkpoints()[..] else { panic!("{plan}") };
    assert_eq!(plan.fragments[stage].output, Some(ExchangeKind::Broadcast));
    Ok((optimizer, plan, stage))
}

#[test]
fn a_stage_that_proves_large_is_not_broadcast_and_keeps_its_id() -> Result<()> {
    let (optimizer, plan, stage) = planned()?;
    let new = optimizer.replan(&plan, &[FinishedStage::new(stage, 900_000_000)])?;
    let held = new.fragment(stage).unwrap();
    assert_eq!((held.progress, held.root.id), (Progress::Held, plan.fragments[stage].root.id));
    assert_ne!(held.output, Some(ExchangeKind::Broadcast), "{new}");
    let text = new.to_string();
    assert!(text.contains("(sales) gave 900M rows, not 1000; dropped partial aggregate"), "{text}");

    let read = DistributedPlan::from_json(&new.to_json())?;
    read.verify()?;
    assert_eq!((read.version(), read.to_string()), (2, text));
    Ok(())
}

#[test]
fn a_right_estimate_changes_nothing() -> Result<()> {
    let (optimizer, plan, stage) = planned()?;
    let new = optimizer.replan(&plan, &[FinishedStage::new(stage, 1000).bytes(4000)])?;
    let shape = |plan: &DistributedPlan| {
        Vec::from_iter(plan.nodes().map(|it| (it.id, it.operator.clone())))
    };
    assert_eq!(shape(&new), shape(&plan));
    assert!(new.search.replans.is_empty() && !new.checkpoints().contains(&stage));
    Ok(())
}

#[test]
fn rows_that_are_sent_keep_their_exchange_and_correct_the_estimates_above() -> Result<()> {
    let (optimizer, plan, stage) = planned()?;
    let new = optimizer.replan(&plan, &[FinishedStage::new(stage, 50_000_000).sent()])?;
    let sent = new.fragment(stage).unwrap();
    assert_eq!((sent.progress, &sent.output), (Progress::Sent, &Some(ExchangeKind::Broadcast)));
    let received = new.nodes().find(|node| node.source() == Some(stage)).unwrap();
    assert_eq!(received.rows, 16.0 * 50e6, "{new}");
    Ok(())
}

#[test]
fn rows_that_stream_to_a_limit_are_not_waited_for() -> Result<()> {
    let optimizer = Optimizer::builder().workers(16).forbid("broadcast").build()?;
    let plan = optimizer.optimize(&query(Some(5))?)?;
    let join = plan.nodes().find(|node| matches!(node.operator, Operator::Join(_))).unwrap();
    let build = join.inputs[1].descendants().find_map(PlanNode::source);
    assert_eq!(plan.checkpoints(), Vec::from_iter(build), "{plan}");
    Ok(())
}

#[test]
fn a_wrong_call_is_refused_by_name() -> Result<()> {
    let (optimizer, plan, stage) = planned()?;
    let other = Optimizer::builder().build()?;
    for (optimizer, stage, cause) in [
        (&optimizer, 99, "no fragment 99"),
        (&optimizer, 0, "is the root"),
        (&other, stage, "for 16 workers"),
    ] {
        let error = optimizer.replan(&plan, &[FinishedStage::new(stage, 1)]).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn the_check_finds_an_engine_that_breaks_an_assumption() {
    type Fault = fn(&mut Operator);
    let faults: [Fault; 3] = [
        |it| {
            if let Operator::Exchange(Exchange { kind: kind @ ExchangeKind::Merge(_), .. }) = it {
                *kind = ExchangeKind::Gather;
            }
        },
        |it| {
            if let Operator::Exchange(Exchange {
                kind: ExchangeKind::Hash(hashing),
                source: Some(source),
                ..
            }) = it
            {
                hashing.function.name = Some(source.to_string().into());
            }
        },
        |it| {
            if let Operator::Expand(expand) = it {
                expand.present = None;
            }
        },
    ];
    for fault in faults {
        let outcome = check(&Optimizer::builder(), 0..300, |trial, _, plan| {
            let mut plan = plan.clone();
            let mut pending = Vec::from_iter(plan.fragments.iter_mut().map(|it| &mut it.root));
            while let Some(node) = pending.pop() {
                fault(&mut node.operator);
                pending.extend(&mut node.inputs);
            }
            Result::<_>::Ok(own_engine::Engine::new(trial, plan.cluster).result(&plan))
        });
        let error = outcome.unwrap_err().to_string();
        assert!(error.starts_with("seed ") && error.contains("and should be"), "{error}");
    }
}

#[test]
fn a_trial_takes_its_own_expected_rows() {
    let trials = Vec::from_iter((0..30).map(Trial::new));
    assert!(trials.iter().all(|trial| trial.check(&trial.expected()).is_ok()));
    assert!(trials.iter().filter(|trial| trial.check(&[]).is_err()).count() > 10);
}
