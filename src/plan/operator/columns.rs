//! Which columns each operator reads, defines and passes through.

use super::*;
use crate::plan::ColumnSet;
use crate::property::{Axis, Hashing, Partitioning, Ranges, StreamNeed, WorkerHave, WorkerNeed};

/// A place in an operator that names columns.
enum Slot<Id, E> {
    Read(Id),
    Defined(Id),
    /// Neither: a column of a shared subplan, or one that only another step of a call uses.
    Named(Id),
    /// An expression that is evaluated for each row.
    Evaluated(E),
    /// An argument of a call, and whether this step reads it.
    Argument(E, bool),
}

/// Defines a walk over the slots of an operator, by shared or by mutable reference.
macro_rules! walk {
    ($name:ident $(, $mut:tt)?) => {
        #[expect(for_loops_over_fallibles, reason = "a loop takes either kind of reference")]
        fn $name<'a>(
            &'a $($mut)? self,
            visit: &mut dyn FnMut(Slot<&'a $($mut)? ColumnId, &'a $($mut)? Expr>),
        ) {
            use Slot::*;
            macro_rules! each {
                ($pattern:pat in $items:expr => $slot:expr) => {
                    for $pattern in $items {
                        visit($slot);
                    }
                };
            }
            macro_rules! grid {
                ($grid:expr) => {
                    for Axis { key, .. } in &$($mut)? $grid.axes {
                        each!(key in key => Read(key));
                    }
                };
            }
            macro_rules! need {
                ($need:expr) => {{
                    let Need { workers, streams, grouped, sorted } = $need;
                    match workers {
                        WorkerNeed::Clustered(keys) | WorkerNeed::Hashed(Hashing { keys, .. }) => {
                            each!(key in keys => Read(key))
                        }
                        WorkerNeed::Custom(Partitioning { keys, .. }) | WorkerNeed::Ranged(keys) => {
                            each!(SortKey { column, .. } in keys => Read(column))
                        }
                        WorkerNeed::Grid(grid) => grid!(grid),
                        WorkerNeed::Any
                        | WorkerNeed::Single
                        | WorkerNeed::Replicated
                        | WorkerNeed::Spread => {}
                    }
                    match streams {
                        StreamNeed::Clustered(keys) | StreamNeed::Hashed(Hashing { keys, .. }) => {
                            each!(key in keys => Read(key))
                        }
                        StreamNeed::Any | StreamNeed::One | StreamNeed::Fixed => {}
                    }
                    each!(key in grouped => Read(key));
                    each!(SortKey { column, .. } in sorted => Read(column));
                }};
            }
            match self {
                Self::Scan(Scan { columns, filter, .. }) => {
                    each!((column, _) in columns => Defined(column));
                    each!(filter in filter => Evaluated(filter));
                }
                Self::SharedScan(SharedScan { columns, .. }) => {
                    for (column, stored) in columns {
                        visit(Defined(column));
                        visit(Named(stored));
                    }
                }
                Self::Values(Values { columns, rows }) => {
                    each!(column in columns => Defined(column));
                    for row in rows {
                        each!(cell in row => Evaluated(cell));
                    }
                }
                Self::Filter(condition) => visit(Evaluated(condition)),
                Self::Project(definitions) => {
                    for (column, value) in definitions {
                        visit(Evaluated(value));
                        visit(Defined(column));
                    }
                }
                Self::Aggregate(Aggregate { step, keys, calls, .. }) => {
                    each!(key in keys => Read(key));
                    let is_last = matches!(step, Step::Single | Step::Final);
                    for call in calls {
                        let reads_rows = !call.reads_state(*step);
                        let AggregateCall { args, filter, order, state, output, .. } = call;
                        let operand = if reads_rows { Read } else { Named };
                        each!(arg in args => Argument(arg, reads_rows));
                        each!(filter in filter => operand(filter));
                        each!(SortKey { column, .. } in order => operand(column));
                        visit(match (reads_rows, is_last) {
                            (false, _) => Read(state),
                            (true, false) => Defined(state),
                            (true, true) => Named(state),
                        });
                        visit(if is_last { Defined(output) } else { Named(output) });
                    }
                }
                Self::Expand(Expand { copies, set_id, present, .. }) => {
                    for (copy, key) in copies {
                        visit(Read(key));
                        visit(Defined(copy));
                    }
                    visit(Defined(set_id));
                    each!(present in present => Defined(present));
                }
                Self::Join(Join { keys, filter, mark, algorithm, .. }) => {
                    for JoinAlgorithm { probe_order, build_order, .. } in algorithm {
                        each!(SortKey { column, .. } in probe_order => Read(column));
                        each!(SortKey { column, .. } in build_order => Read(column));
                    }
                    for (left, right) in keys {
                        each!(key in [left, right] => Read(key));
                    }
                    each!(filter in filter => Evaluated(filter));
                    each!(mark in mark => Defined(mark));
                }
                Self::Sort(order)
                | Self::TopN(Limit { order, .. })
                | Self::Limit(Limit { order, .. }) => {
                    each!(SortKey { column, .. } in order => Read(column))
                }
                Self::Window(Window { partition, order, calls }) => {
                    each!(key in partition => Read(key));
                    each!(SortKey { column, .. } in order => Read(column));
                    for WindowCall { args, filter, output, .. } in calls {
                        each!(arg in args => Argument(arg, true));
                        each!(filter in filter => Read(filter));
                        visit(Defined(output));
                    }
                }
                Self::PartitionTopN(PartitionTopN { partition, order, .. }) => {
                    each!(key in partition => Read(key));
                    each!(SortKey { column, .. } in order => Read(column));
                }
                Self::Union(Union { columns, sources, .. }) => {
                    for branch in sources {
                        each!(source in branch => Read(source));
                    }
                    each!(column in columns => Defined(column));
                }
                Self::BuildFilter(BuildFilter { keys, output, .. }) => {
                    each!(key in keys => Read(key));
                    visit(Defined(output));
                }
                Self::RuntimeFilter(RuntimeFilter { keys, filter, .. }) => {
                    each!(key in keys => Read(key));
                    visit(Read(filter));
                }
                Self::SingleRow => {}
                Self::Unnest(Unnest { elements, .. }) => {
                    for (element, list) in elements {
                        visit(Read(list));
                        visit(Defined(element));
                    }
                }
                Self::Write(Write { columns, order, file, rows, .. }) => {
                    each!(SortKey { column, .. } in order => Read(column));
                    each!((_, column) in columns => Read(column));
                    each!(column in [file, rows] => Defined(column));
                }
                Self::Commit(Commit { file, rows, total, .. }) => {
                    each!(column in [file, rows] => Read(column));
                    visit(Defined(total));
                }
                Self::Output(Output { columns, order, need }) => {
                    each!((_, column) in columns => Read(column));
                    each!(SortKey { column, .. } in order => Read(column));
                    if let Some(need) = need {
                        need!(need);
                    }
                }
                Self::Exchange(Exchange { kind, .. }) => match kind {
                    ExchangeKind::Hash(Hashing { keys, .. }) | ExchangeKind::OwnShare(Hashing { keys, .. }) => each!(key in keys => Read(key)),
                    ExchangeKind::Custom(Partitioning { keys, .. })
                    | ExchangeKind::Range(Ranges { keys, .. })
                    | ExchangeKind::Collect(keys)
                    | ExchangeKind::Merge(keys)
                    | ExchangeKind::Concat(keys) => {
                        each!(SortKey { column, .. } in keys => Read(column))
                    }
                    ExchangeKind::Grid(grid) => grid!(grid),
                    ExchangeKind::RoundRobin | ExchangeKind::Broadcast => {}
                    ExchangeKind::Gather | ExchangeKind::Relay => {}
                },
                Self::Extension(Extension {
                    needs, reads, adds, sorts_by, passes_filters_on, origin, ..
                }) => {
                    each!(column in passes_filters_on => Named(column));
                    if let Some(WorkerHave::Hashed(Hashing { keys, .. })) = origin {
                        each!(key in keys => Named(key));
                    }
                    each!(column in reads => Read(column));
                    for need in needs {
                        need!(need);
                    }
                    each!(column in adds => Defined(column));
                    each!(SortKey { column, .. } in sorts_by => Read(column));
                }
            }
        }
    };
}

impl Operator {
    walk!(slots);
    walk!(slots_mut, mut);

    /// Calls `visit` for each column that it reads. A scan's filter and an extension's order may
    /// read what the operator itself defines.
    pub(crate) fn for_each_read(&self, visit: &mut impl FnMut(ColumnId)) {
        self.slots(&mut |slot| match slot {
            Slot::Read(column) => visit(*column),
            Slot::Evaluated(expr) | Slot::Argument(expr, true) => expr.for_each_column(visit),
            Slot::Defined(_) | Slot::Named(_) | Slot::Argument(_, false) => {}
        });
    }

    /// Calls `visit` for each column that it adds.
    pub(crate) fn for_each_defined(&self, visit: &mut impl FnMut(ColumnId)) {
        self.slots(&mut |slot| {
            if let Slot::Defined(column) = slot {
                visit(*column);
            }
        });
    }

    /// The expressions that it evaluates, beside the arguments of calls.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        let mut found = Vec::new();
        self.slots(&mut |slot| {
            if let Slot::Evaluated(expr) = slot {
                found.push(expr);
            }
        });
        found
    }

    /// Calls `change` for each of [`Self::expressions`].
    pub(crate) fn for_each_expression(&mut self, change: &mut impl FnMut(&mut Expr)) {
        self.slots_mut(&mut |slot| {
            if let Slot::Evaluated(expr) = slot {
                change(expr);
            }
        });
    }

    /// How deep its expressions nest, found without recursion.
    pub(crate) fn expression_depth(&self) -> usize {
        let (mut level, mut depth) = (self.expressions(), 0);
        while !level.is_empty() {
            (level, depth) = (level.into_iter().flat_map(Expr::operands).collect(), depth + 1);
        }
        depth
    }

    /// Replaces each id that it names.
    pub(crate) fn rename(&mut self, new: &mut impl FnMut(ColumnId) -> ColumnId) {
        self.slots_mut(&mut |slot| match slot {
            Slot::Read(id) | Slot::Defined(id) | Slot::Named(id) => *id = new(*id),
            Slot::Evaluated(expr) | Slot::Argument(expr, _) => expr.rename(new),
        });
    }

    /// Whether all columns of the input at this position pass through it.
    pub(crate) fn passes(&self, input: usize) -> bool {
        match self {
            Self::Filter(_)
            | Self::Project(_)
            | Self::Expand(_)
            | Self::Sort(_)
            | Self::TopN(_)
            | Self::Limit(_)
            | Self::Window(_)
            | Self::PartitionTopN(_)
            | Self::SingleRow
            | Self::Unnest(_)
            | Self::Exchange(_)
            | Self::RuntimeFilter(_)
            | Self::Extension(_) => input == 0,
            Self::Join(join) if input == 0 => join.kind.gives_left(),
            Self::Join(join) => join.kind.gives_right(),
            Self::Scan(_)
            | Self::SharedScan(_)
            | Self::Values(_)
            | Self::Aggregate(_)
            | Self::Union(_)
            | Self::Write(_)
            | Self::Commit(_)
            | Self::BuildFilter(_)
            | Self::Output(_) => false,
        }
    }

    /// The columns that it gives, over inputs that give these.
    pub(crate) fn output_columns<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a ColumnSet>,
    ) -> ColumnSet {
        let mut columns = ColumnSet::default();
        let passed = inputs.into_iter().enumerate().filter(|(position, _)| self.passes(*position));
        passed.for_each(|(_, input)| columns.add_all(input));
        self.for_each_defined(&mut |column| _ = columns.insert(column));
        // These two pass just some of the columns that they read.
        if let Self::Aggregate(Aggregate { step, keys, calls, .. }) = self {
            let merged = calls.iter().filter(|_| *step == Step::Intermediate);
            columns.extend(keys.iter().copied().chain(merged.map(|call| call.state)));
        } else if let Self::Output(_) = self {
            self.for_each_read(&mut |column| _ = columns.insert(column));
        }
        columns
    }
}
