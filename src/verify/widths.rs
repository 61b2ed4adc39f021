//! Whether each fragment runs on workers that can run it.
//!
//! A placement is one among the tasks of a fragment. So fragments whose rows meet without an
//! exchange must have the same tasks.

use super::fragments::checks;
use super::node::Check;
use crate::Result;
use crate::catalog::Layout;
use crate::format::counted;
use crate::plan::{DistributedPlan, Extension, Fragment, Operator};
use crate::property::{Need, WorkerHave, WorkerNeed};

pub(crate) fn check(plan: &DistributedPlan) -> Result<()> {
    for fragment in &plan.fragments {
        checks(plan, fragment).try_for_each(|check| check.workers(fragment))?;
    }
    Ok(())
}

impl Check<'_> {
    fn workers(&self, fragment: &Fragment) -> Result<()> {
        let (workers, own) = (self.plan.cluster.workers, (fragment.tasks, fragment.first_worker));
        let describe = |(tasks, first)| format!("{} from worker {first}", counted(tasks, "task"));
        if self.plan.stated_version < 2 {
            return match own {
                (tasks, 0) if tasks == 1 || tasks == workers => Ok(()),
                (tasks, 0) => Err(self.refuse(format!(
                    "its fragment has {tasks} tasks, but runs either on one worker or on all \
                     {workers}, unless the plan is of version 2"
                ))),
                _ => Err(self.refuse("only in version 2 may its fragment have a first worker")),
            };
        }
        if !(1..=workers).contains(&own.0) || own.1 >= workers {
            let (own, workers) = (describe(own), counted(workers, "worker"));
            return Err(self.refuse(format!("its fragment has {own}, and the cluster {workers}")));
        }
        let means_all = |need: &Need| {
            !matches!(
                need.workers,
                WorkerNeed::Any
                    | WorkerNeed::Single
                    | WorkerNeed::Clustered(_)
                    | WorkerNeed::Ranged(_)
            )
        };
        let (cause, needed) = match &self.node.operator {
            Operator::Scan(scan) => match scan.table.layout {
                Layout::Spread | Layout::Replicated => return Ok(()),
                Layout::Single => ("the table is stored on", (1, 0)),
                Layout::Hash(..) | Layout::Range(..) => ("the table is stored on", (workers, 0)),
            },
            Operator::SharedScan(scan) => {
                let stored = &self.plan.fragments[scan.source];
                ("the shared rows are stored on", (stored.tasks, stored.first_worker))
            }
            Operator::Extension(Extension { origin: Some(origin), .. }) => (
                "its rows come out on",
                (if *origin == WorkerHave::Single { 1 } else { workers }, 0),
            ),
            Operator::Extension(it) if it.needs.iter().any(means_all) => {
                ("it asks for", (workers, 0))
            }
            Operator::Output(it) if it.need.iter().any(means_all) => ("it asks for", (workers, 0)),
            Operator::Output(_) => ("the result is read from", (own.0, 0)),
            _ => return Ok(()),
        };
        match own == needed {
            true => Ok(()),
            false => Err(self.refuse(format!(
                "{cause} {}, but its fragment has {}",
                describe(needed),
                describe(own)
            ))),
        }
    }
}
