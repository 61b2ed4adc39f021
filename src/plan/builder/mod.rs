//! Builds logical plans, and refuses malformed ones.

mod check;

use std::sync::Arc;

use self::check::malformed;
use super::*;
use crate::Result;
use crate::catalog::Table;
use crate::error::did_you_mean;
use crate::property::Need;

/// Builds one [`LogicalPlan`], from the leaves up.
#[derive(Debug, Default)]
pub struct PlanBuilder {
    columns: Columns,
    nodes: Vec<LogicalNode>,
    shared: Vec<Vec<LogicalNode>>,
    labels: Vec<(usize, u64)>,
}

/// The rows of a subplan under construction. It can be the input of only one operator.
///
/// Columns are never dropped while building. The optimizer prunes those that nothing reads.
#[derive(Debug)]
pub struct Relation {
    node: usize,
    available: ColumnSet,
    /// The order asked for with [`PlanBuilder::sort`], until a limit or the output takes it up.
    order: Vec<SortKey>,
}

impl PlanBuilder {
    /// Starts an empty plan.
    pub fn new() -> Self {
        Self::default()
    }

    /// The columns made so far.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// Makes a column for an operator to give.
    pub fn new_column(&mut self, name: &str, data_type: DataType) -> ColumnId {
        self.columns.add(Column { name: name.into(), qualifier: None, data_type })
    }

    /// Finds a column of `input` by `name` or `qualifier.name`.
    pub fn column(&self, input: &Relation, name: &str) -> Result<ColumnId> {
        let is_named = |id: &ColumnId| {
            let column = &self.columns[*id];
            let qualifier =
                name.strip_suffix(&*column.name).and_then(|rest| rest.strip_suffix('.'));
            *column.name == *name
                || (qualifier.is_some() && qualifier == column.qualifier.as_deref())
        };
        let mut found = input.available.iter().filter(is_named);
        match (found.next(), found.next()) {
            (Some(column), None) => Ok(column),
            (Some(_), Some(_)) => Err(malformed(format!("column `{name}` is ambiguous"))),
            (None, _) => {
                let hint =
                    did_you_mean(name, input.available.iter().map(|id| &*self.columns[id].name));
                Err(malformed(format!("there is no column `{name}`{hint}")))
            }
        }
    }

    /// Reads all columns of a table.
    pub fn scan(&mut self, table: &Arc<Table>) -> Result<Relation> {
        let positions: Vec<usize> = (0..table.columns.len()).collect();
        Ok(self.scan_columns(table, &table.name, &positions)?.0)
    }

    /// Reads the columns at `positions` of a table, and gives their ids in that order.
    pub fn scan_columns(
        &mut self,
        table: &Arc<Table>,
        alias: &str,
        positions: &[usize],
    ) -> Result<(Relation, Vec<ColumnId>)> {
        table.check_fields()?;
        let alias: Arc<str> = alias.into();
        let mut columns = Vec::with_capacity(positions.len());
        for &position in positions {
            let Some(stored) = table.columns.get(position) else {
                return Err(malformed(format!("table `{}` has no column {position}", table.name)));
            };
            let (name, data_type) = (stored.name.clone(), stored.data_type.clone());
            let column = Column { name, qualifier: Some(alias.clone()), data_type };
            columns.push((self.columns.add(column), position));
        }
        let ids: Vec<ColumnId> = columns.iter().map(|(id, _)| *id).collect();
        let scan =
            Scan { table: table.clone(), alias, columns, filter: None, mode: ScanMode::Stored };
        Ok((self.push(Operator::Scan(scan), Vec::new(), ids.iter().copied().collect()), ids))
    }

    /// Gives constant rows in new columns.
    pub fn values(&mut self, columns: Vec<ColumnId>, rows: Vec<Vec<Expr>>) -> Result<Relation> {
        let mut available = ColumnSet::default();
        self.add_new("values", &mut available, columns.iter().copied())?;
        for row in &rows {
            if row.len() != columns.len() {
                return Err(malformed(format!("each row of values needs {} cells", columns.len())));
            }
            for (cell, column) in row.iter().zip(&columns) {
                self.check_typed(
                    "values",
                    cell,
                    &self.columns[*column].data_type,
                    &ColumnSet::default(),
                )?;
            }
        }
        Ok(self.push(Operator::Values(Values { columns, rows }), Vec::new(), available))
    }

    /// Keeps the rows for which `condition` is true. Directly above a scan, it becomes part of it.
    pub fn filter(&mut self, input: Relation, condition: Expr) -> Result<Relation> {
        self.check_typed("filter", &condition, &DataType::Boolean, &input.available)?;
        if let Some(LogicalNode { operator: Operator::Scan(scan), .. }) =
            self.nodes.get_mut(input.node)
        {
            scan.filter = Expr::all(scan.filter.take().into_iter().chain([condition]));
            return Ok(input);
        }
        match Expr::all([condition]) {
            Some(condition) => self.extend(input, Operator::Filter(condition), []),
            None => Ok(input),
        }
    }

    /// Computes named expressions, and gives a column for each. A bare column stands for itself.
    pub fn project<N: AsRef<str>>(
        &mut self,
        input: Relation,
        expressions: impl IntoIterator<Item = (N, Expr)>,
    ) -> Result<(Relation, Vec<ColumnId>)> {
        let (mut ids, mut computed) = (Vec::new(), Vec::new());
        for (name, expr) in expressions {
            self.check_expr("project", &expr, &input.available)?;
            if let Expr::Column(column) = expr {
                ids.push(column);
                continue;
            }
            let column = self.new_column(name.as_ref(), expr.data_type(&self.columns));
            ids.push(column);
            computed.push((column, expr));
        }
        if computed.is_empty() {
            return Ok((input, ids));
        }
        let added: Vec<ColumnId> = computed.iter().map(|(column, _)| *column).collect();
        Ok((self.extend(input, Operator::Project(computed), added)?, ids))
    }

    /// Makes a plain, mergeable call whose result is a new column. Set its fields for other kinds.
    pub fn call(
        &mut self,
        name: &str,
        function: &str,
        args: Vec<Expr>,
        result: DataType,
    ) -> AggregateCall {
        AggregateCall {
            function: function.into(),
            args,
            distinct: false,
            filter: None,
            order: Vec::new(),
            ignore_nulls: false,
            mergeable: true,
            state: self.new_column(name, DataType::State),
            output: self.new_column(name, result),
        }
    }

    /// Groups on `keys`, or folds all rows into one if there are none.
    pub fn aggregate(
        &mut self,
        input: Relation,
        keys: &[ColumnId],
        calls: Vec<AggregateCall>,
    ) -> Result<Relation> {
        self.check_columns("aggregate", keys.iter().copied(), &input.available)?;
        for call in &calls {
            self.check_arguments(&call.function, &call.args, call.filter, &input.available)?;
            self.check_columns(
                "aggregate",
                call.order.iter().map(|key| key.column),
                &input.available,
            )?;
        }
        let mut available = ColumnSet::default();
        let keys = keys.iter().copied().filter(|key| available.insert(*key)).collect();
        self.add_new("aggregate", &mut available, calls.iter().map(|call| call.output))?;
        let aggregate = Aggregate { step: Step::Single, keys, calls, streaming: false };
        Ok(self.push(Operator::Aggregate(aggregate), vec![input.node], available))
    }

    /// Groups once per set. A set says which of `keys` it holds.
    ///
    /// Gives the column that holds each key in the result, NULL where a set lacks it, and then an
    /// `INT` column with the position of the row's set.
    pub fn grouping_sets(
        &mut self,
        input: Relation,
        keys: &[ColumnId],
        sets: &[Vec<bool>],
        mut calls: Vec<AggregateCall>,
    ) -> Result<(Relation, Vec<ColumnId>)> {
        self.check_columns("grouping sets", keys.iter().copied(), &input.available)?;
        if sets.is_empty() || sets.iter().any(|set| set.len() != keys.len()) {
            return Err(malformed(format!("grouping needs sets of {} flags each", keys.len())));
        }
        let copied: Vec<usize> =
            (0..keys.len()).filter(|&key| !sets.iter().all(|set| set[key])).collect();
        let mut grouped = keys.to_vec();
        for &key in &copied {
            grouped[key] = self.columns.add(self.columns[keys[key]].clone());
        }
        let set_id = self.new_column("grouping_set", DataType::Int);
        let has_empty_set = sets.iter().any(|set| !set.contains(&true));
        let present = has_empty_set.then(|| self.new_column("present", DataType::Boolean));
        for call in calls.iter_mut().filter(|call| !call.ignores_null_rows()) {
            call.filter = present;
        }
        let expand = Expand {
            copies: copied.iter().map(|&key| (grouped[key], keys[key])).collect(),
            sets: sets.iter().map(|set| copied.iter().map(|&key| set[key]).collect()).collect(),
            set_id,
            present,
        };
        let added: Vec<ColumnId> =
            copied.iter().map(|&key| grouped[key]).chain([set_id]).chain(present).collect();
        let expanded = self.extend(input, Operator::Expand(expand), added)?;
        grouped.push(set_id);
        Ok((self.aggregate(expanded, &grouped, calls)?, grouped))
    }

    /// Joins two relations. The optimizer may swap the sides, and reorder inner joins.
    pub fn join(&mut self, left: Relation, right: Relation, mut join: Join) -> Result<Relation> {
        for &(left_key, right_key) in &join.keys {
            self.check_columns("the left side of a join", [left_key], &left.available)?;
            let key_type = &self.columns[left_key].data_type;
            self.check_typed(
                "the right side of a join",
                &right_key.into(),
                key_type,
                &right.available,
            )?;
        }
        let mut both = left.available.clone();
        self.add_new("join", &mut both, right.available.iter())?;
        join.filter = Expr::all(join.filter);
        if let Some(filter) = &join.filter {
            self.check_typed("join", filter, &DataType::Boolean, &both)?;
        }
        if join.mark.is_some() != join.kind.has_mark() {
            return Err(malformed("a mark join, and no other, needs a mark column".into()));
        }
        if join.kind.is_null_aware() && (join.keys.is_empty() || join.nulls_equal) {
            return Err(malformed("a null-aware join needs keys that do not match on NULL".into()));
        }
        let mut available = match (join.kind.gives_left(), join.kind.gives_right()) {
            (true, true) => both,
            (true, false) => left.available,
            (false, _) => right.available,
        };
        self.add_new("join", &mut available, join.mark)?;
        Ok(self.push(Operator::Join(join), vec![left.node, right.node], available))
    }

    /// Adds the columns of a subquery's only row to every row of `input`, or NULL if it has none.
    pub fn scalar_subquery(&mut self, input: Relation, subquery: Relation) -> Result<Relation> {
        let row = self.single_row(subquery);
        let order = input.order.clone();
        Ok(Relation { order, ..self.join(input, row, Join::new(JoinKind::Inner, Vec::new()))? })
    }

    /// Gives the only row of `input`, or NULLs if it has none.
    pub(crate) fn single_row(&mut self, input: Relation) -> Relation {
        self.push(Operator::SingleRow, vec![input.node], input.available)
    }

    /// Asks for an order. It holds for a limit or the output above, through filters and
    /// projections. Any other operator discards it, as SQL allows.
    pub fn sort(&mut self, input: Relation, order: Vec<SortKey>) -> Result<Relation> {
        self.check_columns("sort", order.iter().map(|key| key.column), &input.available)?;
        Ok(Relation { order, ..input })
    }

    /// Skips `offset` rows, then keeps `count` rows, or all.
    pub fn limit(&mut self, input: Relation, offset: u64, count: Option<u64>) -> Result<Relation> {
        let limit = Limit { step: Step::Single, order: input.order.clone(), offset, count };
        let is_top_n = count.is_some() && !limit.order.is_empty();
        self.extend(
            input,
            if is_top_n { Operator::TopN(limit) } else { Operator::Limit(limit) },
            [],
        )
    }

    /// Adds the results of window functions.
    pub fn window(
        &mut self,
        input: Relation,
        partition: Vec<ColumnId>,
        order: Vec<SortKey>,
        calls: Vec<WindowCall>,
    ) -> Result<Relation> {
        let keys = partition.iter().copied().chain(order.iter().map(|key| key.column));
        self.check_columns("window", keys, &input.available)?;
        for call in &calls {
            self.check_arguments(&call.function, &call.args, call.filter, &input.available)?;
        }
        let added: Vec<ColumnId> = calls.iter().map(|call| call.output).collect();
        self.extend(input.unordered(), Operator::Window(Window { partition, order, calls }), added)
    }

    /// Concatenates branches, each with the columns that it contributes. Gives the new columns.
    pub fn union_all(
        &mut self,
        branches: Vec<(Relation, Vec<ColumnId>)>,
    ) -> Result<(Relation, Vec<ColumnId>)> {
        let [(first, first_sources), _, ..] = branches.as_slice() else {
            return branches
                .into_iter()
                .next()
                .ok_or_else(|| malformed("a union needs a branch".into()));
        };
        self.check_columns("union", first_sources.iter().copied(), &first.available)?;
        let columns: Vec<ColumnId> = first_sources
            .iter()
            .map(|&source| {
                self.columns.add(Column { qualifier: None, ..self.columns[source].clone() })
            })
            .collect();
        for (branch, sources) in &branches {
            if sources.len() != columns.len() {
                return Err(malformed(format!(
                    "each branch of the union needs {} columns",
                    columns.len()
                )));
            }
            for (&source, &column) in sources.iter().zip(&columns) {
                self.check_typed(
                    "union",
                    &source.into(),
                    &self.columns[column].data_type,
                    &branch.available,
                )?;
            }
        }
        let (inputs, sources) =
            branches.into_iter().map(|(branch, sources)| (branch.node, sources)).unzip();
        let union = Operator::Union(Union::new(columns.clone(), sources));
        Ok((self.push(union, inputs, columns.iter().copied().collect()), columns))
    }

    /// Gives a row per list element. See [`Unnest`] for the arguments.
    pub fn unnest(
        &mut self,
        input: Relation,
        elements: Vec<(ColumnId, ColumnId)>,
        keep_nulls: bool,
    ) -> Result<Relation> {
        self.check_columns("unnest", elements.iter().map(|(_, list)| *list), &input.available)?;
        let added: Vec<ColumnId> = elements.iter().map(|(element, _)| *element).collect();
        self.extend(input.unordered(), Operator::Unnest(Unnest { elements, keep_nulls }), added)
    }

    /// Applies an operator of the host's to one input, or two.
    pub fn extension(
        &mut self,
        first: Relation,
        second: Option<Relation>,
        extension: Extension,
    ) -> Result<Relation> {
        let inputs: Vec<&Relation> = [&first].into_iter().chain(&second).collect();
        let name = &*extension.name;
        if extension.needs.len() != inputs.len() {
            return Err(malformed(format!("{name} must declare one need per input")));
        }
        if ![extension.row_factor, extension.nanos_per_row]
            .iter()
            .all(|x| x.is_finite() && *x >= 0.0)
        {
            return Err(malformed(format!(
                "{name} needs a finite row factor and cost, at least 0"
            )));
        }
        let mut readable = ColumnSet::default();
        for (input, need) in inputs.iter().zip(&extension.needs) {
            self.check_need(name, need, input)?;
            readable.add_all(&input.available);
        }
        self.check_columns(name, extension.reads.iter().copied(), &readable)?;
        let inputs = inputs.iter().map(|input| input.node).collect();
        let mut available = first.available;
        self.add_new(name, &mut available, extension.adds.iter().copied())?;
        self.check_columns(name, extension.sorts_by.iter().map(|key| key.column), &available)?;
        Ok(self.push(Operator::Extension(extension), inputs, available))
    }

    /// Writes named columns to a new folder, and commits it. Gives one row, and the column that
    /// counts the rows written.
    pub fn write<N: AsRef<str>>(
        &mut self,
        input: Relation,
        columns: impl IntoIterator<Item = (N, ColumnId)>,
        path: &str,
        format: &str,
    ) -> Result<(Relation, ColumnId)> {
        let columns = self.named("write", columns, &input)?;
        let target = WriteTarget { path: path.into(), format: format.into() };
        let file = self.new_column("file", DataType::Varchar);
        let rows = self.new_column("rows", DataType::BigInt);
        let total = self.new_column("count", DataType::BigInt);
        let write = Operator::Write(Write { target: target.clone(), columns, file, rows });
        let files = self.push(write, vec![input.node], ColumnSet::default());
        let commit = Operator::Commit(Commit { target, file, rows, total });
        Ok((self.push(commit, vec![files.node], [total].into_iter().collect()), total))
    }

    /// Marks the rows of a relation with an id of the host's, which the node that gives them in the
    /// finished plan carries as its [`PlanNode::label`].
    ///
    /// Rows that the optimizer finds no need to compute have no such node. Of a tree of inner joins,
    /// only the top and the leaves keep their labels.
    pub fn label(&mut self, relation: &Relation, label: u64) {
        self.labels.retain(|(node, _)| *node != relation.node);
        self.labels.push((relation.node, label));
    }

    /// Ends the plan with its result's named columns, which one worker hands to the user.
    pub fn output<N: AsRef<str>>(
        self,
        input: Relation,
        columns: impl IntoIterator<Item = (N, ColumnId)>,
    ) -> Result<LogicalPlan> {
        let columns = self.named("output", columns, &input)?;
        Ok(self.finish(input.node, Output::new(columns, input.order)))
    }

    /// Ends the plan with a result that stays on the workers, placed as `need` says.
    ///
    /// It refuses an input that [`Self::sort`] has ordered, since the need states any order.
    pub fn partitioned_output<N: AsRef<str>>(
        self,
        input: Relation,
        columns: impl IntoIterator<Item = (N, ColumnId)>,
        need: Need,
    ) -> Result<LogicalPlan> {
        let columns = self.named("output", columns, &input)?;
        self.check_need("output", &need, &input)?;
        if !input.order.is_empty() {
            return Err(malformed("a partitioned output takes its order from its need".into()));
        }
        Ok(self.finish(input.node, Output { columns, order: Vec::new(), need: Some(need) }))
    }

    fn finish(mut self, input: usize, output: Output) -> LogicalPlan {
        self.push(Operator::Output(output), vec![input], ColumnSet::default());
        let Self { columns, nodes, shared, labels } = self;
        let shared = shared.into_iter().map(|nodes| LogicalPlan::new(columns.clone(), nodes));
        LogicalPlan { shared: shared.collect(), columns, nodes, labels }
    }

    /// Makes all that has been built, which `input` ends, a subplan that runs once. Gives its number.
    #[cfg(any(feature = "sql", feature = "substrait"))]
    pub(crate) fn store(&mut self, input: Relation, columns: &ColumnSet) -> usize {
        let columns = columns.iter().map(|id| (self.columns[id].name.clone(), id)).collect();
        let output = Operator::Output(Output::new(columns, Vec::new()));
        self.push(output, vec![input.node], ColumnSet::default());
        self.shared.push(std::mem::take(&mut self.nodes));
        self.shared.len() - 1
    }

    /// Reads what [`Self::store`] keeps.
    #[cfg(any(feature = "sql", feature = "substrait"))]
    pub(crate) fn shared_scan(&mut self, scan: SharedScan) -> Relation {
        let available = scan.columns.iter().map(|(column, _)| *column).collect();
        self.push(Operator::SharedScan(scan), Vec::new(), available)
    }

    fn push(&mut self, operator: Operator, inputs: Vec<usize>, available: ColumnSet) -> Relation {
        self.nodes.push(LogicalNode { operator, inputs });
        Relation { node: self.nodes.len() - 1, available, order: Vec::new() }
    }

    /// Adds an operator that its input's columns and order pass through.
    fn extend(
        &mut self,
        input: Relation,
        operator: Operator,
        added: impl IntoIterator<Item = ColumnId>,
    ) -> Result<Relation> {
        let Relation { node, mut available, order } = input;
        self.add_new(operator.name(), &mut available, added)?;
        Ok(Relation { order, ..self.push(operator, vec![node], available) })
    }
}

impl Relation {
    fn unordered(self) -> Self {
        Self { order: Vec::new(), ..self }
    }
}
