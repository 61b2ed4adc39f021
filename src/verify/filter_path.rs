//! Whether a runtime filter drops only rows that a join above would drop.
//!
//! Such a join must read the filter's stored source as its other input, and every operator on the way
//! up must keep rows with different keys apart. Readers that only build other filters do not count:
//! each of those is right whatever its source holds.

use rustc_hash::FxHashMap;

use super::node::Check;
use crate::Result;
use crate::plan::*;
use crate::stack::descend;

/// For each key of a filter, the columns that hold its value.
type Keys = Vec<Vec<ColumnId>>;

struct Paths<'a> {
    plan: &'a DistributedPlan,
    /// By node, those that read it, each with the position of that input.
    readers: FxHashMap<usize, Vec<(&'a PlanNode, usize)>>,
}

/// The keys that a filter holds, as columns of a stored fragment.
struct Source {
    fragment: usize,
    keys: Vec<ColumnId>,
}

pub(super) fn check(plan: &DistributedPlan) -> Result<()> {
    let is_of_filter = |node: &&PlanNode| {
        matches!(node.operator, Operator::BuildFilter(_) | Operator::RuntimeFilter(_))
    };
    // One that has run was checked in the plan that it ran in. Its join may since have moved.
    let pending = plan.fragments.iter().filter(|fragment| !fragment.is_finished());
    let mut nodes = pending.flat_map(|it| it.root.descendants()).filter(is_of_filter).peekable();
    if nodes.peek().is_none() {
        return Ok(());
    }
    let mut paths = Paths { plan, readers: FxHashMap::default() };
    for node in plan.nodes() {
        for (position, input) in paths.inputs(node).enumerate() {
            paths.readers.entry(input.id).or_default().push((node, position));
        }
    }
    // No message here tells a fragment's tasks.
    nodes.try_for_each(|node| paths.check(&Check { plan, tasks: 0, node }))
}

impl<'a> Paths<'a> {
    fn check(&self, check: &Check<'a>) -> Result<()> {
        let Operator::RuntimeFilter(filter) = &check.node.operator else {
            let readers = std::iter::successors(self.reader(check.node), |it| self.reader(it.0));
            let mut others = readers.filter(|it| !matches!(it.0.operator, Operator::Exchange(_)));
            return match others.next() {
                Some((PlanNode { operator: Operator::RuntimeFilter(_), .. }, 1)) => Ok(()),
                _ => Err(check.refuse("only a runtime filter may read it, through exchanges")),
            };
        };
        let Some(source) = self.source(&check.node.inputs[1]) else {
            return Err(check.refuse("its second input must build a filter from a shared scan"));
        };
        if source.keys.len() != filter.keys.len() {
            return Err(check.refuse(format!("its filter holds {} keys", source.keys.len())));
        }
        for (own, held) in filter.keys.iter().zip(&source.keys) {
            check.expect_type(*own, check.data_type(*held)?)?;
        }
        let keys = filter.keys.iter().map(|key| vec![*key]).collect();
        self.climb(check.node, &keys, &source, filter.may_stop).map_err(|(node, cause)| {
            check.refuse(format!("it may drop rows that count: {} {cause}", check.describe(node)))
        })
    }

    fn inputs(&self, node: &'a PlanNode) -> impl Iterator<Item = &'a PlanNode> + use<'a> {
        node.inputs.iter().chain(node.source().map(|source| &self.plan.fragments[source].root))
    }

    /// The only reader of a node that is not stored.
    fn reader(&self, node: &PlanNode) -> Option<(&'a PlanNode, usize)> {
        match self.readers.get(&node.id)?[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    fn source(&self, mut parts: &'a PlanNode) -> Option<Source> {
        while let Operator::Exchange(_) = parts.operator {
            parts = self.inputs(parts).next()?;
        }
        let Operator::BuildFilter(build) = &parts.operator else { return None };
        let Operator::SharedScan(scan) = &parts.inputs[0].operator else { return None };
        let keys = build.keys.iter().map(|key| stored_column(scan, *key)).collect::<Option<_>>()?;
        Some(Source { fragment: scan.source, keys })
    }

    /// Follows the rows of `node` up every path, until a join drops those that the source lacks.
    fn climb(
        &self,
        node: &'a PlanNode,
        keys: &Keys,
        source: &Source,
        may_stop: bool,
    ) -> Result<(), (&'a PlanNode, &'static str)> {
        for &(reader, side) in self.readers.get(&node.id).into_iter().flatten() {
            let is_last = match &reader.operator {
                Operator::BuildFilter(_) => true,
                Operator::Join(join) => {
                    self.drops(join, side, &reader.inputs[1 - side], keys, source)
                }
                _ => false,
            };
            if !is_last {
                let keys = above(reader, side, keys, may_stop).map_err(|cause| (reader, cause))?;
                descend(|| self.climb(reader, &keys, source, may_stop))?;
            }
        }
        Ok(())
    }

    /// Whether a join ignores the rows of one side whose keys the source lacks.
    fn drops(
        &self,
        join: &Join,
        side: usize,
        other: &'a PlanNode,
        keys: &Keys,
        source: &Source,
    ) -> bool {
        let is_matched = |(own, held): (&Vec<ColumnId>, &ColumnId)| {
            join.keys.iter().map(|pair| [pair.0, pair.1]).any(|pair| {
                own.contains(&pair[side])
                    && self.origin(other, pair[1 - side], source.fragment) == Some(*held)
            })
        };
        join.kind.ignores_unmatched(side) && keys.iter().zip(&source.keys).all(is_matched)
    }

    /// The column of a stored fragment that `column` holds, if all rows of `node` are rows of that.
    fn origin(
        &self,
        mut node: &'a PlanNode,
        mut column: ColumnId,
        stored: usize,
    ) -> Option<ColumnId> {
        loop {
            match &node.operator {
                Operator::SharedScan(scan) if scan.source == stored => {
                    return stored_column(scan, column);
                }
                Operator::SharedScan(scan) => column = stored_column(scan, column)?,
                Operator::Exchange(_) | Operator::Sort(_) => {}
                Operator::Filter(_) | Operator::RuntimeFilter(_) => {}
                _ => return None,
            }
            node = self.inputs(node).next()?;
        }
    }
}

/// The columns of `node` that hold the keys, if dropping rows of this input by them drops only rows
/// of its own with the same keys, and changes no other.
fn above(node: &PlanNode, side: usize, keys: &Keys, may_stop: bool) -> Result<Keys, &'static str> {
    let mapped = |map: &dyn Fn(ColumnId) -> Vec<ColumnId>| -> Keys {
        keys.iter().map(|holders| holders.iter().flat_map(|it| map(*it)).collect()).collect()
    };
    let among =
        |grouped: &[ColumnId]| mapped(&|it| Vec::from_iter(grouped.contains(&it).then_some(it)));
    let paired = |pairs: &[(ColumnId, ColumnId)], from: ColumnId| {
        Vec::from_iter(pairs.iter().filter(|pair| pair.1 == from).map(|pair| pair.0))
    };
    let (within_groups, mut kept) = match &node.operator {
        Operator::Aggregate(aggregate) => (Some(among(&aggregate.keys)), among(&aggregate.keys)),
        Operator::Window(Window { partition, .. })
        | Operator::PartitionTopN(PartitionTopN { partition, .. }) => {
            (Some(among(partition)), keys.clone())
        }
        Operator::Join(join) => (None, across(join, side, keys)?),
        Operator::SharedScan(scan) => (None, mapped(&|it| paired(&scan.columns, it))),
        Operator::Union(union) => {
            let pairs = union.columns.iter().copied().zip(union.sources[side].iter().copied());
            (None, mapped(&|it| paired(&Vec::from_iter(pairs.clone()), it)))
        }
        Operator::Filter(_) | Operator::Project(_) | Operator::Unnest(_) => (None, keys.clone()),
        Operator::Sort(_) | Operator::Exchange(_) => (None, keys.clone()),
        Operator::RuntimeFilter(_) if side == 0 => (None, keys.clone()),
        Operator::Output(_) => return Err("is reached before any join with the filter's source"),
        Operator::TopN(_) | Operator::Limit(_) | Operator::SingleRow => {
            return Err("would keep other rows in their place");
        }
        Operator::Expand(_)
        | Operator::Write(_)
        | Operator::Commit(_)
        | Operator::Extension(_)
        | Operator::BuildFilter(_)
        | Operator::RuntimeFilter(_)
        | Operator::Scan(_)
        | Operator::Values(_) => return Err("needs all rows of its input"),
    };
    match within_groups {
        Some(grouped) if grouped.iter().any(Vec::is_empty) => {
            return Err("combines rows whose keys differ");
        }
        Some(_) if may_stop => return Err("could see a part of a group, if the filter stops"),
        _ => {}
    }
    kept.iter_mut().for_each(|holders| holders.retain(|it| node.columns.contains(it)));
    Ok(kept)
}

/// The same for a join.
fn across(join: &Join, side: usize, keys: &Keys) -> Result<Keys, &'static str> {
    use JoinKind::*;
    let gives_only_matches = matches!(join.kind, Inner | Semi | RightSemi);
    let is_preserved = match join.kind {
        Left | Anti | Mark | NullAwareAnti | NullAwareMark => side == 0,
        Right | RightAnti => side == 1,
        Inner | Semi | RightSemi | Full => false,
    };
    if !gives_only_matches && !is_preserved {
        return Err("would then take rows of its other input for unmatched");
    }
    let mut keys = keys.clone();
    for pair in join.keys.iter().filter(|_| gives_only_matches).map(|pair| [pair.0, pair.1]) {
        let holding = keys.iter_mut().filter(|holders| holders.contains(&pair[side]));
        holding.for_each(|holders| holders.push(pair[1 - side]));
    }
    Ok(keys)
}

fn stored_column(scan: &SharedScan, column: ColumnId) -> Option<ColumnId> {
    scan.columns.iter().find(|(new, _)| *new == column).map(|(_, old)| *old)
}
