//! A distributed plan as one tree, which is easier to build and to edit than its fragments.
//!
//! In the tree, a remote exchange or a shared scan holds its source as its input.

use crate::catalog::Layout;
use crate::plan::*;
use crate::property::WorkerHave;

/// A node with no estimates.
pub(super) fn node(operator: Operator, inputs: Vec<PlanNode>, columns: Vec<ColumnId>) -> PlanNode {
    let (cost, rule, enforcement, measured) = (Cost::default(), None, None, None);
    PlanNode {
        id: 0,
        operator,
        inputs,
        columns,
        rows: 0.0,
        bytes: 0.0,
        cost,
        rule,
        label: None,
        enforcement,
        measured,
    }
}

/// Puts an operator that changes no columns on top.
pub(super) fn over(input: PlanNode, operator: Operator) -> PlanNode {
    let columns = input.columns.clone();
    node(operator, vec![input], columns)
}

pub(super) fn exchange(input: PlanNode, scope: Scope, kind: ExchangeKind) -> PlanNode {
    over(input, Operator::Exchange(Exchange { scope, kind, source: None }))
}

pub(super) fn joined(plan: &DistributedPlan) -> PlanNode {
    let mut root = plan.fragments[0].root.clone();
    let mut pending = vec![&mut root];
    while let Some(node) = pending.pop() {
        node.inputs.extend(node.source().map(|source| plan.fragments[source].root.clone()));
        pending.extend(&mut node.inputs);
    }
    root
}

/// Cuts a tree into fragments. Each runs where its first leaf would.
pub(super) fn cut(root: PlanNode, cluster: Cluster, columns: Columns) -> DistributedPlan {
    let mut roots = vec![(root, None)];
    let (mut fragments, mut next_node) = (Vec::new(), 0);
    while let Some((mut root, output)) = roots.get(fragments.len()).cloned() {
        let (id, is_single) = (fragments.len(), runs_on_one_worker(&root));
        let mut pending = vec![&mut root];
        while let Some(node) = pending.pop() {
            (node.id, next_node) = (next_node, next_node + 1);
            match &mut node.operator {
                Operator::Exchange(Exchange { scope: Scope::Remote, kind, source }) => {
                    *source = Some(roots.len());
                    roots.push((node.inputs.remove(0), Some(kind.clone())));
                }
                Operator::SharedScan(scan) => {
                    let stored = (node.inputs.remove(0), None);
                    let known = (id + 1..roots.len()).find(|later| roots[*later] == stored);
                    scan.source = known.unwrap_or(roots.len());
                    roots.extend(known.is_none().then_some(stored));
                }
                _ => pending.extend(node.inputs.iter_mut().rev()),
            }
        }
        let tasks = if is_single { 1 } else { cluster.workers };
        let partitioning = if is_single { WorkerHave::Single } else { WorkerHave::Unknown };
        fragments.push(Fragment {
            id,
            tasks,
            first_worker: 0,
            partitioning,
            output,
            root,
            progress: Default::default(),
        });
    }
    let (cost, search) = Default::default();
    let mut plan = DistributedPlan {
        cluster,
        columns,
        fragments,
        cost,
        search,
        waived: Vec::new(),
        stated_version: 1,
    };
    plan.stated_version = plan.version();
    plan
}

fn runs_on_one_worker(mut node: &PlanNode) -> bool {
    loop {
        match &node.operator {
            Operator::Scan(scan) => {
                return scan.table.layout == Layout::Single || scan.mode == ScanMode::OneCopy;
            }
            Operator::Values(_) => return true,
            Operator::Exchange(Exchange { scope: Scope::Remote, kind, .. }) => {
                return kind.is_to_one();
            }
            _ => node = &node.inputs[0],
        }
    }
}

/// A logical plan in the text of a distributed one, for a message.
pub(super) fn logical_text(plan: &LogicalPlan) -> String {
    fn tree(plan: &LogicalPlan, position: usize) -> PlanNode {
        let LogicalNode { operator, inputs } = &plan.nodes[position];
        node(operator.clone(), inputs.iter().map(|input| tree(plan, *input)).collect(), Vec::new())
    }
    let root = tree(plan, plan.nodes.len() - 1);
    let text = cut(root, Cluster { workers: 1, streams: 1 }, plan.columns.clone()).to_string();
    let lines = text.lines().skip(1).take_while(|line| !line.is_empty());
    let lines = lines.filter(|line| !line.contains("columns:"));
    lines.map(|line| line.split("  [node").next().unwrap_or(line).to_owned() + "\n").collect()
}
