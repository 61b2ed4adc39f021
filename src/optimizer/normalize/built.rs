//! Normalizes a plan that a host has built, as the front ends do theirs.

use std::mem::take;

use super::condition::tested_for_unknown;
use super::decorrelate::{SINGLE_VALUE, Subquery, SubqueryKind, lateral_join};
use super::operands::{align, reveal};
use super::simplify::as_condition;
use super::tree::scalar::{cast, conjuncts, depends_only_on, equal, not_distinct};
use super::tree::{Forest, Node, Workspace, only, sides};
use super::{NoFunctions, pushdown};
use crate::plan::*;
use crate::stack::with_room_for;
use crate::{Error, ErrorKind, Result};

impl LogicalPlan {
    /// The same query after the rewrites that always win, which every plan from SQL has had.
    ///
    /// Subqueries become joins, filters sink and are inferred, outer joins that can be become inner,
    /// and what nothing reads is dropped. A small shared subplan that gives the same rows each time
    /// is copied to its readers, so that cost decides whether to share it.
    ///
    /// Columns keep their ids. A label stays on its operator, which may now give fewer rows. That of
    /// a filter goes to the operator that it has sunk below, unless that has its own.
    ///
    /// It takes the functions that [`Expr::Call`] lists to mean what they do in SQL, and may add
    /// calls of its own: `docs/embedding.md` names them.
    ///
    /// # Errors
    /// If two operators give one column, or a subquery cannot be decorrelated.
    pub fn normalize(&self) -> Result<Self> {
        let normalized = with_room_for(self.depth() + self.nodes.len(), || normalize(self));
        normalized.map_err(|error| Error::new(ErrorKind::Plan, error.to_string()))
    }
}

fn normalize(plan: &LogicalPlan) -> Result<LogicalPlan> {
    let Forest { columns, mut trees, main } = Forest::new(plan);
    let (three_valued, readers) = survey(&trees, &columns)?;
    let workspace = Workspace { columns, ..Workspace::new(&NoFunctions) };
    let mut importer = Importer { workspace, three_valued, sources: Vec::new() };
    let main = trees.remove(main);
    for (tree, readers) in trees.into_iter().zip(readers) {
        let tree = importer.node(tree, Vec::new())?;
        let Workspace { columns, shared, .. } = &mut importer.workspace;
        if readers == 1 || (tree.is_repeatable(columns) && !tree.is_too_large_to_copy()) {
            importer.sources.push(Source::Copied(Box::new(tree)));
        } else {
            importer.sources.push(Source::Stored(shared.len()));
            shared.push(tree);
        }
    }
    let main = importer.node(main, Vec::new())?;
    let mut trees = pushdown::normalize(main, &mut importer.workspace)?;
    recover_labels(plan, &mut trees);
    let mut plan = importer.workspace.emit(trees, true)?;
    let shared = plan.shared.iter_mut().flat_map(|part| &mut part.nodes);
    shared.chain(&mut plan.nodes).for_each(|node| node.operator.for_each_expression(&mut reveal));
    Ok(plan)
}

/// The columns for which NULL is not as good as false, and how many readers each tree has.
fn survey(trees: &[Node], columns: &Columns) -> Result<(ColumnSet, Vec<usize>)> {
    let (mut three_valued, mut readers) = (ColumnSet::default(), vec![0; trees.len()]);
    let (mut defined, mut repeated) = (ColumnSet::default(), None);
    for node in trees.iter().flat_map(Node::descendants) {
        node.op.for_each_defined(&mut |id| {
            repeated = repeated.or((!defined.insert(id)).then_some(id))
        });
        match &node.op {
            Operator::Filter(condition) => tested_for_unknown(condition, &mut three_valued),
            Operator::SharedScan(scan) => {
                readers[scan.source] += 1;
                three_valued.extend(scan.columns.iter().map(|(_, stored)| *stored));
            }
            other => other.for_each_read(&mut |column| _ = three_valued.insert(column)),
        }
    }
    let Some(column) = repeated else { return Ok((three_valued, readers)) };
    let name = &columns[column].name;
    let message = format!("two operators give column `{name}`; make a new column for each");
    Err(Error::new(ErrorKind::Plan, message))
}

/// Decorrelation makes the operators of a subquery anew.
fn recover_labels(plan: &LogicalPlan, trees: &mut [Node]) {
    let kept = trees.iter().flat_map(Node::descendants).filter_map(|node| node.label);
    let kept = rustc_hash::FxHashSet::from_iter(kept);
    for part in plan.shared.iter().chain([plan]) {
        for &(at, label) in part.labels.iter().filter(|(_, label)| !kept.contains(label)) {
            _ = trees.iter_mut().any(|tree| tree.recover_label(label, &part.nodes[at].operator));
        }
    }
}

/// Brings trees into the normal form.
struct Importer<'a> {
    workspace: Workspace<'a>,
    three_valued: ColumnSet,
    sources: Vec<Source>,
}

/// What has become of a shared subplan.
enum Source {
    Copied(Box<Node>),
    Stored(usize),
}

impl Importer<'_> {
    /// The rows of `node` that meet the conditions from `above`, none of which is volatile.
    ///
    /// Those sink below subqueries at once, so that one that needs the outer values gets few.
    fn node(&mut self, node: Node, above: Vec<Expr>) -> Result<Node> {
        let labels = node.top_labels();
        self.convert(node, above).map(|node| labels.put_on(node))
    }

    fn convert(&mut self, Node { mut op, inputs, .. }: Node, mut above: Vec<Expr>) -> Result<Node> {
        match op {
            Operator::Join(join) => return self.join(join, sides(inputs), above),
            Operator::Filter(condition) => {
                let mut own = self.conditions(Some(condition))?;
                if own.iter().any(Expr::is_volatile) {
                    return Ok(self.node(only(inputs), Vec::new())?.filter(own).filter(above));
                }
                own.append(&mut above);
                return self.node(only(inputs), own);
            }
            Operator::Project(mut definitions) => {
                for (column, value) in &mut definitions {
                    let simple = self.simplified(std::mem::replace(value, false.into()))?;
                    *value = cast(simple, self.workspace.type_of(*column), &self.workspace.columns);
                }
                let (input, above) = self.filtered(only(inputs), above)?;
                return Ok(input.project(definitions).filter(above));
            }
            Operator::Scan(ref mut scan) => {
                _ = above.splice(..0, self.conditions(scan.filter.take())?)
            }
            Operator::SharedScan(ref mut scan) => match &self.sources[scan.source] {
                Source::Stored(position) => scan.source = *position,
                Source::Copied(tree) => {
                    return Ok(tree
                        .read_as(&scan.columns, &mut self.workspace.columns)
                        .filter(above));
                }
            },
            Operator::TopN(limit) => op = Operator::Limit(limit),
            _ => {}
        }
        let inputs = inputs.into_iter().map(|input| self.node(input, Vec::new()));
        Ok(Node::new(op, inputs.collect::<Result<_>>()?).filter(above))
    }

    /// Converts an input, with the conditions that read only it. Gives the others too.
    fn filtered(&mut self, input: Node, conditions: Vec<Expr>) -> Result<(Node, Vec<Expr>)> {
        let (own, others) =
            self.workspace.sinking(conditions, |it| depends_only_on(it, &input.columns));
        Ok((self.node(input, own)?, others))
    }

    fn join(
        &mut self,
        mut join: Join,
        (left, right): (Node, Node),
        above: Vec<Expr>,
    ) -> Result<Node> {
        if let Some(kind) = join.kind.mirrored().filter(|_| join.kind.is_right()) {
            return self.join(join.swapped(kind), (right, left), above);
        }
        let (left, above) = match join.kind {
            JoinKind::Full => (self.node(left, Vec::new())?, above),
            _ => self.filtered(left, above)?,
        };
        if join.mark.is_some_and(|mark| !self.three_valued.contains(mark)) {
            join.kind = JoinKind::Mark;
        }
        let mut on = self.conditions(join.filter.take())?;
        if !join.kind.is_null_aware() {
            let compare = if take(&mut join.nulls_equal) { not_distinct } else { equal };
            on.splice(..0, join.keys.drain(..).map(|(own, other)| compare(own, other)));
        }
        let joined = match (join.kind, join.mark) {
            (JoinKind::Inner, _) if on.is_empty() && right.op == Operator::SingleRow => {
                let rows = self.node(only(right.inputs), Vec::new())?;
                self.scalar(left, rows)?
            }
            (JoinKind::Mark, Some(mark)) if on.is_empty() => {
                let (rows, kind) = (self.node(right, Vec::new())?, SubqueryKind::Exists { mark });
                Subquery { rows, kind, guards: Vec::new() }.join_to(left, &mut self.workspace)?
            }
            _ => {
                let right = self.node(right, Vec::new())?;
                lateral_join(left, right, join, on, &mut self.workspace)?
            }
        };
        Ok(joined.filter(above))
    }

    /// A correlated subquery that may have a second row counts its rows, and that is checked after
    /// the join. So rows that no outer row asks for cannot fail the query.
    fn scalar(&mut self, outer: Node, rows: Node) -> Result<Node> {
        let workspace = &mut self.workspace;
        let subquery = |rows| Subquery { rows, kind: SubqueryKind::Scalar, guards: Vec::new() };
        if rows.free_columns().is_empty() || rows.is_at_most_one_row(&workspace.columns) {
            return subquery(rows).join_to(outer, workspace);
        }
        let count = workspace.new_column("count", DataType::BigInt);
        let calls = vec![WindowCall::new("count", Vec::new(), count)];
        let counted =
            rows.then(Operator::Window(Window { partition: Vec::new(), order: Vec::new(), calls }));
        let count = Expr::call("coalesce", vec![count.into(), 0i64.into()], DataType::BigInt);
        let check = Expr::call(SINGLE_VALUE, vec![true.into(), count], DataType::Boolean);
        let joined = subquery(counted).join_to(outer, workspace)?;
        let (checked, passes) = workspace.compute_one(joined, check);
        Ok(checked.filter(vec![passes.into()]))
    }

    fn conditions(&self, condition: Option<Expr>) -> Result<Vec<Expr>> {
        let Some(condition) = condition else { return Ok(Vec::new()) };
        Ok(conjuncts(as_condition(self.simplified(condition)?, &self.workspace.columns)))
    }

    /// Simplifying relies on aligned types, and can make other comparisons.
    fn simplified(&self, mut expr: Expr) -> Result<Expr> {
        align(&mut expr, &self.workspace.columns);
        expr = self.workspace.simplify(expr)?;
        align(&mut expr, &self.workspace.columns);
        Ok(expr)
    }
}
