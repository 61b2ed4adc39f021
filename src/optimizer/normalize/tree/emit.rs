//! Hands a finished tree to the [`PlanBuilder`], which checks it.
//!
//! Columns get new ids on the way. So those that were pruned leave no gaps in the optimizer's bit
//! sets, and a column that only renames another is that other.

use rustc_hash::{FxHashMap, FxHashSet};

use super::scalar::{equated, operands_mut, substitute};
use super::{GroupingSets, Join, Node, Op, Workspace, only, sides};
use crate::Result;
use crate::plan::{
    self, AggregateCall, ColumnId, ColumnSet, Comparison, DataType, Expr, LogicalPlan, PlanBuilder,
    Relation, SortKey, WriteTarget,
};

/// What a query does with the rows of its tree.
pub(crate) struct Root {
    pub columns: Vec<(String, ColumnId)>,
    pub order: Vec<SortKey>,
    /// Where to write the rows, if they are not the result.
    pub target: Option<WriteTarget>,
}

/// A shared subplan, and the columns that its readers use.
pub(crate) struct Stored {
    pub source: usize,
    pub node: Node,
    pub columns: ColumnSet,
}

impl Root {
    pub fn finish(
        self,
        node: Node,
        shared: Vec<Stored>,
        workspace: &Workspace,
    ) -> Result<LogicalPlan> {
        let mut emitter = Emitter {
            workspace,
            builder: PlanBuilder::new(),
            ids: FxHashMap::default(),
            sources: FxHashMap::default(),
        };
        for Stored { source, node, columns } in shared {
            let rows = emitter.node(node)?;
            let columns = columns.iter().map(|column| emitter.id(column)).collect();
            emitter.sources.insert(source, emitter.builder.store(rows, &columns));
        }
        let rows = emitter.node(node)?;
        let columns: Vec<_> =
            self.columns.iter().map(|(name, id)| (name, emitter.id(*id))).collect();
        let order = emitter.order(&self.order);
        let mut builder = emitter.builder;
        if let Some(WriteTarget { path, format }) = self.target {
            let (commit, count) = builder.write(rows, columns, &path, &format)?;
            return builder.output(commit, [("count", count)]);
        }
        let rows = builder.sort(rows, order)?;
        builder.output(rows, columns)
    }
}

struct Emitter<'a> {
    workspace: &'a Workspace<'a>,
    builder: PlanBuilder,
    /// The builder's id for each of the tree's.
    ids: FxHashMap<ColumnId, ColumnId>,
    /// The builder's number for each shared subplan.
    sources: FxHashMap<usize, usize>,
}

impl Emitter<'_> {
    fn node(&mut self, Node { op, inputs, .. }: Node) -> Result<Relation> {
        match op {
            Op::Scan { table, alias, columns } => {
                let (old, positions): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
                let (rows, new) = self.builder.scan_columns(&table, &alias, &positions)?;
                self.ids.extend(old.into_iter().zip(new));
                Ok(rows)
            }
            Op::Shared { source, columns } => {
                let scan = plan::SharedScan {
                    source: self.sources[&source],
                    columns: self.pairs(columns),
                };
                Ok(self.builder.shared_scan(scan))
            }
            Op::Values { columns, rows } => {
                let columns = self.ids(columns);
                self.builder.values(columns, rows)
            }
            Op::Filter(mut conditions) => {
                self.put_guards_first(&mut conditions);
                let (input, condition) =
                    (self.node(only(inputs))?, self.expr(Expr::And(conditions)));
                self.builder.filter(input, condition)
            }
            Op::Project(definitions) => {
                let input = self.node(only(inputs))?;
                self.project(input, definitions)
            }
            Op::Aggregate { keys, calls } => {
                let (input, keys, calls) =
                    (self.node(only(inputs))?, self.ids(keys), self.calls(calls));
                self.builder.aggregate(input, &keys, calls)
            }
            Op::GroupingSets(GroupingSets { keys, sets, set_id, calls }) => {
                let (copies, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
                let (input, keys, calls) =
                    (self.node(only(inputs))?, self.ids(keys), self.calls(calls));
                let (rows, new) = self.builder.grouping_sets(input, &keys, &sets, calls)?;
                self.ids.extend(copies.into_iter().chain([set_id]).zip(new));
                Ok(rows)
            }
            Op::Join(join) => self.join(join, sides(inputs)),
            Op::Limit { order, offset, count } => {
                let (input, order) = (self.node(only(inputs))?, self.order(&order));
                let sorted = self.builder.sort(input, order)?;
                self.builder.limit(sorted, offset, count)
            }
            Op::Window(plan::Window { partition, order, mut calls }) => {
                let (input, order) = (self.node(only(inputs))?, self.order(&order));
                for call in &mut calls {
                    self.arguments(&mut call.args, &mut call.filter);
                    call.output = self.id(call.output);
                }
                let partition = distinct_by(self.ids(partition), |key| *key);
                self.builder.window(input, partition, order, calls)
            }
            Op::Union { columns, sources } => {
                let branch = |(input, sources)| Ok((self.node(input)?, self.ids(sources)));
                let branches =
                    inputs.into_iter().zip(sources).map(branch).collect::<Result<_>>()?;
                let (rows, new) = self.builder.union_all(branches)?;
                self.ids.extend(columns.into_iter().zip(new));
                Ok(rows)
            }
            Op::SingleRow => {
                let input = self.node(only(inputs))?;
                Ok(self.builder.single_row(input))
            }
            Op::Unnest(plan::Unnest { elements, keep_nulls }) => {
                let (input, elements) = (self.node(only(inputs))?, self.pairs(elements));
                self.builder.unnest(input, elements, keep_nulls)
            }
        }
    }

    /// A condition that cannot fail may be what keeps another from failing.
    fn put_guards_first(&self, conditions: &mut [Expr]) {
        conditions.sort_by_cached_key(|condition| condition.can_fail(&self.workspace.columns));
    }

    fn calls(&mut self, mut calls: Vec<AggregateCall>) -> Vec<AggregateCall> {
        for call in &mut calls {
            self.arguments(&mut call.args, &mut call.filter);
            call.order = self.order(&call.order);
            call.state =
                self.builder.new_column(self.workspace.name_of(call.output), DataType::State);
            call.output = self.id(call.output);
        }
        calls
    }

    fn arguments(&mut self, args: &mut Vec<Expr>, filter: &mut Option<ColumnId>) {
        *args = args.drain(..).map(|arg| self.expr(arg)).collect();
        *filter = filter.map(|filter| self.id(filter));
    }

    fn ids(&mut self, columns: Vec<ColumnId>) -> Vec<ColumnId> {
        columns.into_iter().map(|column| self.id(column)).collect()
    }

    fn pairs(&mut self, pairs: Vec<(ColumnId, ColumnId)>) -> Vec<(ColumnId, ColumnId)> {
        pairs.into_iter().map(|(first, second)| (self.id(first), self.id(second))).collect()
    }

    fn id(&mut self, column: ColumnId) -> ColumnId {
        let Self { workspace, builder, ids, .. } = self;
        *ids.entry(column).or_insert_with(|| {
            builder.new_column(workspace.name_of(column), workspace.type_of(column))
        })
    }

    fn expr(&mut self, mut expr: Expr) -> Expr {
        substitute(&mut expr, &mut |column| Some(self.id(column).into()));
        expr
    }

    fn order(&mut self, order: &[SortKey]) -> Vec<SortKey> {
        let order = order.iter().map(|key| SortKey { column: self.id(key.column), ..*key });
        distinct_by(order.collect(), |key| key.column)
    }

    /// An expression that is also part of another is computed first, and once.
    fn project(&mut self, input: Relation, definitions: Vec<(ColumnId, Expr)>) -> Result<Relation> {
        fn reuse(expr: &mut Expr, whole: &FxHashMap<Expr, ColumnId>) -> bool {
            operands_mut(expr).into_iter().fold(false, |is_changed, operand| {
                match whole.get(operand) {
                    Some(column) => {
                        *operand = (*column).into();
                        true
                    }
                    None => reuse(operand, whole) || is_changed,
                }
            })
        }
        let is_reusable = |expr: &Expr| expr.operands().next().is_some() && !expr.is_volatile();
        let whole = definitions.iter().filter(|(_, expr)| is_reusable(expr));
        let whole: FxHashMap<_, _> = whole.map(|(column, expr)| (expr.clone(), *column)).collect();
        let (mut first, mut later) = (Vec::new(), Vec::new());
        for (column, expr) in definitions {
            if reuse(&mut expr.clone(), &whole) { &mut later } else { &mut first }
                .push((column, expr));
        }
        let computed = first.iter().filter(|(_, expr)| is_reusable(expr));
        let computed: FxHashMap<_, _> =
            computed.map(|(column, expr)| (expr.clone(), *column)).collect();
        later.iter_mut().for_each(|(_, expr)| _ = reuse(expr, &computed));
        [first, later].into_iter().try_fold(input, |input, definitions| {
            let (old, exprs): (Vec<_>, Vec<_>) = definitions.into_iter().unzip();
            let workspace = self.workspace;
            let named =
                old.iter().zip(exprs).map(|(id, expr)| (workspace.name_of(*id), self.expr(expr)));
            let named: Vec<_> = named.collect();
            let (rows, new) = self.builder.project(input, named)?;
            self.ids.extend(old.into_iter().zip(new));
            Ok(rows)
        })
    }

    fn join(&mut self, mut join: Join, (left, right): (Node, Node)) -> Result<Relation> {
        self.put_guards_first(&mut join.condition);
        let key = |condition: &Expr| match equated(condition, &left.columns, &right.columns)? {
            (comparison, Expr::Column(left), Expr::Column(right)) if join.tested.is_none() => {
                Some((comparison, (*left, *right)))
            }
            _ => None,
        };
        let found: Vec<_> = join.condition.iter().map(key).collect();
        // All keys of a join treat NULL alike. Any others stay in its filter.
        let has = |wanted| found.iter().flatten().any(|(comparison, _)| *comparison == wanted);
        let nulls_equal = has(Comparison::NotDistinct) && !has(Comparison::Equal);
        let (left, right) = (self.node(left)?, self.node(right)?);
        let (mut keys, mut rest) = (Vec::from_iter(join.tested), Vec::new());
        for (condition, key) in join.condition.into_iter().zip(found) {
            match key {
                Some((comparison, pair)) if nulls_equal || comparison == Comparison::Equal => {
                    keys.push(pair)
                }
                _ => rest.push(self.expr(condition)),
            }
        }
        let (keys, mark) =
            (distinct_by(self.pairs(keys), |pair| *pair), join.mark.map(|mark| self.id(mark)));
        let join = plan::Join { kind: join.kind, keys, nulls_equal, filter: Expr::all(rest), mark };
        self.builder.join(left, right, join)
    }
}

/// Keeps the first of the items that share a key.
fn distinct_by<T, K: Eq + std::hash::Hash>(mut items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = FxHashSet::default();
    items.retain(|item| seen.insert(key(item)));
    items
}
