//! Pushes conditions through a tree of inner joins, taken as a whole.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::implied::{across_equalities, from_disjunction, guarantees};
use super::push::{Pusher, can_inline, is_inner_join_region, rejected_below, with_rejected};
use crate::Result;
use crate::optimizer::normalize::tree::Node;
use crate::optimizer::normalize::tree::scalar::{
    columns_of, conjuncts, is_never_true, is_null, not,
};
use crate::plan::*;

/// From this share of NULLs in a join key, dropping them in the scan repays the test.
const MANY_NULLS: f64 = 0.1;

/// The product of `leaves`, filtered by `conditions`, under `projections`.
#[derive(Default)]
struct Region {
    leaves: Vec<Node>,
    conditions: Vec<Expr>,
    /// Those that stood between joins, the highest first.
    projections: Vec<Vec<(ColumnId, Expr)>>,
}

impl Pusher<'_, '_> {
    pub(super) fn inner_joins(
        &mut self,
        node: Node,
        conditions: Vec<Expr>,
        rejected: ColumnSet,
    ) -> Result<Node> {
        let (columns, mut region) =
            (node.columns.clone(), Region { conditions, ..Region::default() });
        self.flatten(node, &mut region)?;
        let Region { leaves, mut conditions, projections } = region;
        let mut owners = FxHashMap::default();
        for (position, leaf) in leaves.iter().enumerate() {
            owners.extend(leaf.columns.iter().map(|column| (column, position)));
        }
        let leaves_of = |condition: &Expr| -> BTreeSet<usize> {
            let mut read = BTreeSet::new();
            condition.for_each_column(&mut |column| _ = read.insert(owners[&column]));
            read
        };

        let mut implied = Vec::new();
        for condition in conditions.iter().filter(|condition| matches!(condition, Expr::Or(_))) {
            let read = leaves_of(condition);
            for &leaf in read.iter().filter(|_| read.len() > 1) {
                implied.extend(from_disjunction(condition, &leaves[leaf].columns, self.workspace)?);
            }
        }
        conditions.extend(implied);
        let joined = columns_of(&conditions);
        let known: Vec<_> = leaves.iter().flat_map(|leaf| guarantees(leaf, &joined)).collect();
        conditions.extend(across_equalities(
            &conditions,
            &conditions,
            &known,
            &self.workspace.columns,
        ));
        if conditions.iter().any(is_never_true) {
            return Ok(Node::empty(&columns));
        }

        let rejected =
            projections.iter().fold(rejected, |rejected, above| rejected_below(rejected, above));
        let rejected = with_rejected(rejected, &conditions);
        let (mut local, mut spanning) = (vec![Vec::new(); leaves.len()], Vec::new());
        for condition in conditions {
            match leaves_of(&condition) {
                read if read.len() > 1 => spanning.push((read, condition)),
                read => local[read.first().copied().unwrap_or(0)].push(condition),
            }
        }
        let keys =
            with_rejected(ColumnSet::default(), spanning.iter().map(|(_, condition)| condition));
        let mut pushed = Vec::new();
        for (leaf, mut conditions) in leaves.into_iter().zip(local) {
            conditions.extend(null_tests(&leaf, &keys, &conditions));
            pushed.push(self.push(leaf, conditions, rejected.clone())?);
        }
        if pushed.iter().any(Node::is_empty) {
            return Ok(Node::empty(&columns));
        }
        Ok(projections.into_iter().rev().fold(assemble(pushed, spanning), Node::project))
    }

    fn flatten(&self, node: Node, region: &mut Region) -> Result<()> {
        if !is_inner_join_region(&node)
            && !can_hoist(&node, &region.conditions, &self.workspace.columns)
        {
            region.leaves.push(node);
            return Ok(());
        }
        let own = match node.op {
            Operator::Project(definitions) => {
                for condition in std::mem::take(&mut region.conditions) {
                    region.conditions.extend(self.inline(condition, &definitions)?);
                }
                region.projections.push(definitions);
                None
            }
            Operator::Filter(own) => Some(own),
            Operator::Join(join) => join.filter,
            _ => unreachable!("a region holds only joins, filters and projections"),
        };
        // What stood lower may guard what stood higher, so it goes first.
        region.conditions.splice(..0, own.into_iter().flat_map(conjuncts));
        node.inputs.into_iter().try_for_each(|input| self.flatten(input, region))
    }
}

/// Whether it is a projection that keeps the joins below it from those above, and need not.
fn can_hoist(node: &Node, conditions: &[Expr], columns: &Columns) -> bool {
    fn stands_on_joins(node: &Node) -> bool {
        match node.op {
            Operator::Project(_) => stands_on_joins(&node.inputs[0]),
            _ => is_inner_join_region(node),
        }
    }
    matches!(&node.op, Operator::Project(definitions) if stands_on_joins(node)
        && !definitions.iter().any(|(_, value)| value.is_volatile())
        && conditions.iter().all(|condition| can_inline(condition, definitions, node, columns)))
}

/// `IS NOT NULL` for those of the `keys` of a table that are often NULL.
fn null_tests(leaf: &Node, keys: &ColumnSet, conditions: &[Expr]) -> Vec<Expr> {
    let Operator::Scan(Scan { table, columns, .. }) = &leaf.op else { return Vec::new() };
    let tested = with_rejected(ColumnSet::default(), conditions);
    let is_worth_it = |(column, position): &&(ColumnId, usize)| {
        let nulls = table.columns[*position].statistics.null_fraction.unwrap_or(0.0);
        keys.contains(*column) && !tested.contains(*column) && nulls >= MANY_NULLS
    };
    columns.iter().filter(is_worth_it).map(|(column, _)| not(is_null(*column))).collect()
}

/// Joins the leaves in their order, except that none waits for an equality in a cross join.
fn assemble(leaves: Vec<Node>, conditions: Vec<(BTreeSet<usize>, Expr)>) -> Node {
    let mut neighbours = vec![Vec::new(); leaves.len()];
    for (read, condition) in &conditions {
        if let (2, Some(&a), Some(&b), Expr::Compare(Comparison::Equal, ..)) =
            (read.len(), read.first(), read.last(), condition)
        {
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
    }
    let (mut waiting, mut connected): (BTreeSet<_>, BTreeSet<_>) =
        ((0..leaves.len()).collect(), BTreeSet::new());
    let mut turns = vec![0; leaves.len()];
    while let Some(next) = connected.pop_first().or(waiting.first().copied()) {
        turns[next] = leaves.len() - waiting.len();
        waiting.remove(&next);
        connected.extend(neighbours[next].iter().filter(|leaf| waiting.contains(leaf)));
    }
    let mut steps: Vec<_> =
        leaves.into_iter().zip(&turns).map(|(leaf, turn)| (*turn, leaf, Vec::new())).collect();
    steps.sort_by_key(|(turn, ..)| *turn);
    for (read, condition) in conditions {
        let (_, _, of_last) =
            &mut steps[read.into_iter().map(|leaf| turns[leaf]).max().unwrap_or(0)];
        of_last.push(condition);
    }
    steps.into_iter().fold(Node::unit(), |joined, (_, leaf, conditions)| {
        if joined.is_unit() {
            leaf
        } else if leaf.is_unit() {
            joined
        } else {
            joined.join(leaf, JoinKind::Inner, conditions)
        }
    })
}
