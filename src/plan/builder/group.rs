//! Operators that work on groups of rows.

use super::check::malformed;
use super::{PlanBuilder, Relation};
use crate::Result;
use crate::plan::*;

impl PlanBuilder {
    /// Makes a plain, mergeable call whose result is a new column. Set its fields for other kinds.
    pub fn call(
        &mut self,
        name: &str,
        function: &str,
        args: Vec<Expr>,
        result: DataType,
    ) -> AggregateCall {
        AggregateCall::new(
            function,
            args,
            self.new_column(name, DataType::State),
            self.new_column(name, result),
        )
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
        let set_id = self.new_column("grouping_set", DataType::Int);
        let (expand, mut grouped) = Expand::new(keys, sets, set_id, &mut calls, &mut self.columns);
        let expanded = self.extend(input, Operator::Expand(expand))?;
        grouped.push(set_id);
        Ok((self.aggregate(expanded, &grouped, calls)?, grouped))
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
        self.extend(input.unordered(), Operator::Window(Window { partition, order, calls }))
    }
}
