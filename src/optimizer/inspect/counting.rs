//! Plans that measure the true rows of the joins that a search estimates.

use std::collections::BTreeMap;

use bumpalo::Bump;

use crate::Result;
use crate::optimizer::Optimizer;
use crate::optimizer::explore::explore;
use crate::optimizer::groups::{GroupId, RowCount, RowCounts, Space};
use crate::plan::*;
use crate::rule::RuleSet;
use crate::stack::descend;

impl Optimizer {
    /// Each set of tables whose join the search estimates: their aliases, the estimate, and a plan
    /// that gives the true count as its only value.
    ///
    /// Aliases that stand for more than one join of the query are left out, since no entry could
    /// tell those apart.
    pub(crate) fn counting_plans(
        &self,
        plan: &LogicalPlan,
    ) -> Result<Vec<(Vec<String>, f64, LogicalPlan)>> {
        self.each_join(plan, &[], |space, tables, group| {
            (tables, space[group].estimate.rows, count(space, group))
        })
    }

    /// The same sets, each with what this optimizer believes, after its row counts.
    pub(crate) fn join_estimates(&self, plan: &LogicalPlan) -> Result<Vec<(Vec<String>, f64)>> {
        self.each_join(plan, &self.settings.row_counts, |space, tables, group| {
            (tables, space[group].estimate.rows)
        })
    }

    fn each_join<T>(
        &self,
        plan: &LogicalPlan,
        counts: &[RowCount],
        describe: impl Fn(&Space, Vec<String>, GroupId) -> T,
    ) -> Result<Vec<T>> {
        let arena = Bump::new();
        let mut space = Space::new(&arena, &plan.columns, self.settings.cluster.workers);
        space.row_counts = RowCounts::new(counts);
        let space =
            explore(space, &RuleSet::built_in().index(|_| false), (&plan.shared, plan), None)?
                .space;
        let mut joins = BTreeMap::<_, Vec<GroupId>>::new();
        for group in (0..space.groups.len() as u32).map(GroupId) {
            if let Some(tables) = space.joined_tables(group) {
                let tables: Vec<String> = tables.iter().map(ToString::to_string).collect();
                joins.entry((tables.len(), tables)).or_default().push(group);
            }
        }
        let unique = joins.into_iter().filter(|(_, groups)| groups.len() == 1);
        Ok(unique.map(|((_, tables), groups)| describe(&space, tables, groups[0])).collect())
    }
}

fn count(space: &Space, group: GroupId) -> LogicalPlan {
    let mut plan = LogicalPlan::new(space.columns.clone().into_owned(), Vec::new());
    let joined = copy(space, group, &mut plan.nodes);
    let mut column = |data_type| plan.columns.add_computed("rows", data_type);
    let call =
        AggregateCall::new("count", Vec::new(), column(DataType::State), column(DataType::BigInt));
    let output = Output::new(vec![("rows".into(), call.output)], Vec::new());
    let counted =
        Aggregate { step: Step::Single, keys: Vec::new(), calls: vec![call], streaming: false };
    plan.nodes.push(LogicalNode { operator: Operator::Aggregate(counted), inputs: vec![joined] });
    plan.nodes.push(LogicalNode { operator: Operator::Output(output), inputs: vec![joined + 1] });
    plan
}

fn copy(space: &Space, group: GroupId, nodes: &mut Vec<LogicalNode>) -> usize {
    let origin = space[group].origin.node;
    let inputs =
        origin.inputs().iter().map(|input| descend(|| copy(space, *input, nodes))).collect();
    nodes.push(LogicalNode { operator: space.terms.operator(origin.op).into_owned(), inputs });
    nodes.len() - 1
}
