//! Plans that measure the true rows of the subplans that a search estimates.

use std::collections::BTreeMap;

use bumpalo::Bump;

use crate::Result;
use crate::optimizer::Optimizer;
use crate::optimizer::explore::explore;
use crate::optimizer::groups::{GroupId, Naming, Reading, RowCount, RowCounts, Space};
use crate::plan::*;
use crate::rule::RuleSet;
use crate::stack::descend;

impl Optimizer {
    /// Each subplan that the search estimates: the parts of its name, the estimate, and a plan
    /// that gives the true count as its only value.
    ///
    /// A name that stands for more than one subplan of the query is left out, since no entry could
    /// tell those apart. So is whatever reads a shared subplan of the query as it is given.
    pub(crate) fn counting_plans(
        &self,
        plan: &LogicalPlan,
    ) -> Result<Vec<(Vec<String>, f64, LogicalPlan)>> {
        let all = self.each_subplan(plan, &[], |space, tables, group| {
            (tables, space[group].estimate.rows, count(space, group))
        });
        let is_shared = |node: &LogicalNode| matches!(node.operator, Operator::SharedScan(_));
        Ok(all?.into_iter().filter(|(.., plan)| !plan.nodes.iter().any(is_shared)).collect())
    }

    /// The same subplans, each with what this optimizer believes, after its row counts.
    pub(crate) fn join_estimates(&self, plan: &LogicalPlan) -> Result<Vec<(Vec<String>, f64)>> {
        self.each_subplan(plan, &self.settings.row_counts, |space, tables, group| {
            (tables, space[group].estimate.rows)
        })
    }

    fn each_subplan<T>(
        &self,
        plan: &LogicalPlan,
        counts: &[RowCount],
        describe: impl Fn(&Space, Vec<String>, GroupId) -> T,
    ) -> Result<Vec<T>> {
        let arena = Bump::new();
        let mut space = Space::new(&arena, &plan.columns, self.settings.cluster.workers);
        space.row_counts = RowCounts::new(counts);
        space.naming = Naming::new(Reading::all(plan.scans()));
        let no_rules = RuleSet::built_in().index(|_| false);
        let mut space = explore(space, &no_rules, (&plan.shared, plan), None)?.space;
        let mut named = BTreeMap::<_, Vec<GroupId>>::new();
        for group in (0..space.groups.len() as u32).map(GroupId) {
            if let Some(name) = space.name(group).filter(|name| !name.tables.is_empty()) {
                named.entry((name.tables.len(), name.parts.clone())).or_default().push(group);
            }
        }
        let unique = named.into_iter().filter(|(_, groups)| groups.len() == 1);
        Ok(unique.map(|((_, parts), groups)| describe(&space, parts, groups[0])).collect())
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
