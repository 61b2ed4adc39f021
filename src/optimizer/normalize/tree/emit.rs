//! Takes normalized trees out of their normal form: joins get keys, and scans get filters.
//!
//! Columns get new ids on the way. So those that were pruned leave no gaps in the optimizer's bit
//! sets, and a column that only renames another is that other. A host's plan keeps its ids.

use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};

use super::scalar::{depends_only_on, equated};
use super::{Forest, Node, Workspace, only, take_conditions};
use crate::Result;
use crate::plan::*;

/// What a query does with the rows of its tree.
pub(crate) struct Root {
    pub columns: Vec<(String, ColumnId)>,
    pub order: Vec<SortKey>,
    /// Where to write the rows, if they are not the result.
    pub target: Option<WriteTarget>,
}

impl Root {
    /// The tree, ended by an output.
    pub fn over(self, node: Node, workspace: &mut Workspace) -> Node {
        let columns = self.columns.into_iter().map(|(name, id)| (name.into(), id)).collect();
        let Some(target) = self.target else {
            return node.then(Operator::Output(Output::new(columns, self.order)));
        };
        let (write, commit) = target.operators((columns, self.order), &mut workspace.columns);
        let output = Output::new(vec![("count".into(), commit.total)], Vec::new());
        let operators =
            [Operator::Write(write), Operator::Commit(commit), Operator::Output(output)];
        operators.into_iter().fold(node, Node::then)
    }
}

impl Workspace<'_> {
    /// Each tree reads only earlier ones, and the last is the main one.
    pub fn emit(&self, trees: Vec<Node>, keeps_ids: bool) -> Result<LogicalPlan> {
        let columns = if keeps_ids { self.columns.clone() } else { Columns::default() };
        let ids = columns.iter().map(|(id, _)| (id, id)).collect();
        let mut emitter = Emitter { workspace: self, columns, ids, keeps_ids };
        let trees: Vec<_> = trees.into_iter().map(|it| emitter.node(it)).collect::<Result<_>>()?;
        Ok(Forest { columns: emitter.columns, main: trees.len() - 1, trees }.into_plan())
    }
}

struct Emitter<'a> {
    workspace: &'a Workspace<'a>,
    columns: Columns,
    /// The plan's id for each of the workspace's.
    ids: FxHashMap<ColumnId, ColumnId>,
    keeps_ids: bool,
}

impl Emitter<'_> {
    fn node(&mut self, Node { mut op, inputs, label, .. }: Node) -> Result<Node> {
        if let Operator::Join(join) = &mut op {
            self.find_keys(join, &inputs);
        }
        let mut inputs: Vec<_> =
            inputs.into_iter().map(|it| self.node(it)).collect::<Result<_>>()?;
        let workspace = self.workspace;
        match &mut op {
            Operator::Project(definitions) => {
                return Ok(self.project(only(inputs), take(definitions)).labelled(label));
            }
            Operator::Filter(Expr::And(conditions)) => self.put_guards_first(conditions),
            Operator::Scan(scan) => {
                scan.table.check_fields()?;
                scan.columns
                    .iter()
                    .for_each(|(id, _)| self.define(*id, workspace.columns[*id].clone()));
            }
            Operator::Aggregate(aggregate) => {
                merge_projections(&mut inputs[0]);
                let keeps_ids = self.keeps_ids;
                for call in aggregate.calls.iter().filter(|_| !keeps_ids) {
                    let state =
                        self.columns.add_computed(workspace.name_of(call.output), DataType::State);
                    self.ids.insert(call.state, state);
                    self.id(call.output);
                }
            }
            Operator::Expand(expand) => {
                expand.copies.iter().for_each(|(id, key)| self.define(*id, self.column(*key)));
            }
            Operator::Union(union) => {
                for (id, source) in union.columns.iter().zip(&union.sources[0]) {
                    self.define(*id, Column { qualifier: None, ..self.column(*source) });
                }
            }
            _ => {}
        }
        op.rename(&mut |column| self.id(column));
        // Two columns may have become one.
        match &mut op {
            Operator::Filter(condition) if let Operator::Scan(scan) = &mut inputs[0].op => {
                scan.filter = Expr::all(scan.filter.take().into_iter().chain([condition.clone()]));
                return Ok(only(inputs).labelled(label));
            }
            Operator::Aggregate(Aggregate { keys, calls, .. }) => {
                dedup_by(keys, |key| *key);
                calls.iter_mut().for_each(|call| dedup_by(&mut call.order, |key| key.column));
            }
            Operator::Window(Window { partition, order, .. }) => {
                dedup_by(partition, |key| *key);
                dedup_by(order, |key| key.column);
            }
            Operator::Join(join) => dedup_by(&mut join.keys, |pair| *pair),
            Operator::Output(output) => dedup_by(&mut output.order, |key| key.column),
            Operator::Limit(limit) => {
                dedup_by(&mut limit.order, |key| key.column);
                op = limit.clone().into_operator();
            }
            _ => {}
        }
        Ok(Node::new(op, inputs).labelled(label))
    }

    /// A condition that cannot fail may be what keeps another from failing.
    fn put_guards_first(&self, conditions: &mut [Expr]) {
        conditions.sort_by_cached_key(|condition| condition.can_fail(&self.workspace.columns));
    }

    fn define(&mut self, id: ColumnId, column: Column) {
        if !self.keeps_ids {
            self.ids.insert(id, self.columns.add(column));
        }
    }

    fn column(&self, id: ColumnId) -> Column {
        self.columns[self.ids[&id]].clone()
    }

    fn id(&mut self, column: ColumnId) -> ColumnId {
        let Self { workspace, columns, ids, .. } = self;
        let new = || columns.add_computed(workspace.name_of(column), workspace.type_of(column));
        *ids.entry(column).or_insert_with(new)
    }

    /// An expression that is also part of another is computed first, and once.
    fn project(&mut self, input: Node, definitions: Vec<(ColumnId, Expr)>) -> Node {
        fn reuse(expr: &mut Expr, whole: &FxHashMap<Expr, ColumnId>) -> bool {
            expr.operands_mut().fold(false, |is_changed, operand| match whole.get(operand) {
                Some(column) => {
                    *operand = (*column).into();
                    true
                }
                None => reuse(operand, whole) || is_changed,
            })
        }
        let reusable = |definitions: &[(ColumnId, Expr)]| -> FxHashMap<_, _> {
            let is_reusable = |expr: &Expr| expr.operands().next().is_some() && !expr.is_volatile();
            let whole = definitions.iter().filter(|(_, expr)| is_reusable(expr));
            whole.map(|(column, expr)| (expr.clone(), *column)).collect()
        };
        let whole = reusable(&definitions);
        let (mut later, first): (Vec<_>, Vec<_>) =
            definitions.into_iter().partition(|(_, expr)| reuse(&mut expr.clone(), &whole));
        let computed = reusable(&first);
        later.iter_mut().for_each(|(_, expr)| _ = reuse(expr, &computed));
        [first, later].into_iter().fold(input, |input, mut definitions| {
            definitions.retain_mut(|(column, expr)| {
                expr.rename(&mut |column| self.id(column));
                match expr {
                    _ if self.keeps_ids => return true,
                    Expr::Column(source) => _ = self.ids.insert(*column, *source),
                    _ => *column = self.id(*column),
                }
                !matches!(expr, Expr::Column(_))
            });
            input.project(definitions)
        })
    }

    fn find_keys(&self, join: &mut Join, sides: &[Node]) {
        let mut conditions = take_conditions(join);
        self.put_guards_first(&mut conditions);
        let may_hash = !join.kind.is_null_aware();
        let key = |condition: &Expr| match equated(condition, &sides[0].columns, &sides[1].columns)?
        {
            (comparison, Expr::Column(left), Expr::Column(right)) if may_hash => {
                Some((comparison, (*left, *right)))
            }
            _ => None,
        };
        // All keys of a join treat NULL alike. Any others stay in its filter.
        let has = |wanted| conditions.iter().filter_map(key).any(|(own, _)| own == wanted);
        join.nulls_equal = has(Comparison::NotDistinct) && !has(Comparison::Equal);
        conditions.retain(|condition| {
            let key = key(condition).filter(|(it, _)| join.nulls_equal || *it == Comparison::Equal);
            join.keys.extend(key.map(|(_, pair)| pair));
            key.is_none()
        });
        join.filter = Expr::all(conditions);
    }
}

/// Makes one of the projections on top that do not read each other, so that the rules that move a
/// grouping below a join find its keys and its arguments together.
fn merge_projections(node: &mut Node) {
    while let (Operator::Project(upper), [Node { op: Operator::Project(lower), inputs, .. }]) =
        (&mut node.op, &mut node.inputs[..])
        && upper.iter().all(|(_, value)| depends_only_on(value, &inputs[0].columns))
    {
        upper.splice(..0, take(lower));
        node.inputs = take(inputs);
    }
}

/// Keeps the first of the items that share a key.
fn dedup_by<T, K: Eq + std::hash::Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let mut seen = FxHashSet::default();
    items.retain(|item| seen.insert(key(item)));
}
