//! Merges the operators that look at groups of rows.

use super::{Merger, Part, agreed, as_set};
use crate::plan::*;

impl Merger<'_> {
    /// A residual on the keys keeps or drops whole groups, so it passes. Any other becomes the
    /// filter of its copy's calls.
    pub(super) fn aggregate(&mut self, copies: &[&Aggregate], input: Part) -> Option<Part> {
        let keys = agreed(copies.iter().map(|copy| self.key_set(&copy.keys)))?;
        let (mut masks, mut calls, mut residuals) = (Vec::new(), Vec::new(), Vec::new());
        for (copy, residual) in copies.iter().zip(input.residuals) {
            let (mut passed, masked): (Vec<_>, Vec<_>) =
                residual.into_iter().partition(|conjunct| self.is_about_groups(conjunct, &keys));
            for call in &copy.calls {
                let own = call.filter.map(|filter| self.ids.of(filter).into());
                // It must not fail on a group that only other copies want.
                let is_exposed = call_can_fail(&call.function, &call.args, self.columns)
                    && !copies.iter().all(|other| other.calls.iter().any(|it| self.same(it, call)));
                let guards = passed.iter().filter(|_| is_exposed).chain(&masked).cloned();
                let call = AggregateCall {
                    args: call.args.iter().map(|arg| self.ids.in_expr(arg)).collect(),
                    filter: self.mask(&mut masks, guards.chain(own)),
                    order: self.ids.in_order(&call.order),
                    ..call.clone()
                };
                self.ids.set(call.output, add_call(&mut calls, call));
            }
            // A copy has a group only if some of the group's rows are its own.
            if !keys.is_empty() && !masked.is_empty() {
                let count = AggregateCall { filter: self.mask(&mut masks, masked), ..self.count() };
                passed.push(
                    Expr::Column(add_call(&mut calls, count)).compare(Comparison::Greater, 0_i64),
                );
            }
            residuals.push(passed);
        }
        Some(Part { node: input.node.project(masks).aggregate(keys, calls), residuals })
    }

    /// Whether two calls fold the same values.
    fn same(&self, one: &AggregateCall, other: &AggregateCall) -> bool {
        let operands = |call: &AggregateCall| {
            let args: Vec<_> = call.args.iter().map(|arg| self.ids.in_expr(arg)).collect();
            (args, call.distinct, call.filter.map(|filter| self.ids.of(filter)))
        };
        one.function == other.function && operands(one) == operands(other)
    }

    pub(super) fn window(&mut self, copies: &[&Window], input: &Part) -> Option<Operator> {
        let layout =
            |copy: &&Window| (self.key_set(&copy.partition), self.ids.in_order(&copy.order));
        let (partition, order) = agreed(copies.iter().map(layout))?;
        if !input.residuals.iter().flatten().all(|it| self.is_about_groups(it, &partition)) {
            return None;
        }
        let mut calls: Vec<WindowCall> = Vec::new();
        for call in copies.iter().flat_map(|copy| &copy.calls) {
            let mut call = WindowCall {
                args: call.args.iter().map(|arg| self.ids.in_expr(arg)).collect(),
                filter: call.filter.map(|filter| self.ids.of(filter)),
                ..call.clone()
            };
            let own = call.output;
            let same = calls.iter().find(|other| {
                call.output = other.output;
                call == **other
            });
            match same {
                Some(same) => self.ids.set(own, same.output),
                None => calls.push(WindowCall { output: own, ..call }),
            }
        }
        // A call must not fail on a partition that only other copies want.
        let is_exposed = |call: &WindowCall| {
            let has_it =
                |copy: &&Window| copy.calls.iter().any(|it| self.ids.of(it.output) == call.output);
            call_can_fail(&call.function, &call.args, self.columns) && !copies.iter().all(has_it)
        };
        let is_safe = input.is_same_for_all() || !calls.iter().any(is_exposed);
        is_safe.then_some(Operator::Window(Window { partition, order, calls }))
    }

    pub(super) fn expand(&mut self, copies: &[&Expand], input: &Part) -> Option<Operator> {
        let first = copies[0];
        let keys = |copy: &Expand| copy.copies.iter().map(|(_, key)| self.ids.of(*key)).collect();
        let (keys, ..): (Vec<_>, _, _) =
            agreed(copies.iter().map(|copy| (keys(copy), &copy.sets, copy.present.is_some())))?;
        // A placeholder row belongs to every copy, but would pass no residual.
        if first.present.is_some() && !input.is_same_for_all() {
            return None;
        }
        self.ids.unite(copies.iter().flat_map(|copy| {
            let keys = copy.copies.iter().map(|(id, _)| *id);
            keys.chain([copy.set_id]).chain(copy.present).zip(0..)
        }));
        let copies = first.copies.iter().map(|(id, _)| *id).zip(keys).collect();
        Some(Operator::Expand(Expand { copies, ..first.clone() }))
    }

    fn key_set(&self, keys: &[ColumnId]) -> Vec<ColumnId> {
        as_set(keys.iter().map(|key| self.ids.of(*key)).collect())
    }

    /// Whether a condition has one value in all the rows of a group, and every group has rows.
    fn is_about_groups(&self, condition: &Expr, keys: &[ColumnId]) -> bool {
        let mut is_on_keys = !keys.is_empty();
        condition.for_each_column(&mut |id| {
            is_on_keys &= keys.contains(&id) && self.columns[id].data_type.has_exact_equality();
        });
        is_on_keys
    }

    /// A column that is true where all the conjuncts are, unless there are none.
    fn mask(
        &mut self,
        masks: &mut Vec<(ColumnId, Expr)>,
        conjuncts: impl IntoIterator<Item = Expr>,
    ) -> Option<ColumnId> {
        let condition = Expr::all(conjuncts)?;
        if let Expr::Column(column) = condition {
            return Some(column);
        }
        let known = masks.iter().find(|(_, other)| *other == condition).map(|(id, _)| *id);
        known.or_else(|| {
            masks.push((self.columns.add_computed("wanted", DataType::Boolean), condition));
            masks.last().map(|(id, _)| *id)
        })
    }

    fn count(&mut self) -> AggregateCall {
        AggregateCall::new(
            "count",
            Vec::new(),
            self.columns.add_computed("count", DataType::State),
            self.columns.add_computed("count", DataType::BigInt),
        )
    }
}

/// Adds a call unless an equal one is there, and gives the column of its result.
fn add_call(calls: &mut Vec<AggregateCall>, mut call: AggregateCall) -> ColumnId {
    let (state, output) = (call.state, call.output);
    for other in calls.iter() {
        (call.state, call.output) = (other.state, other.output);
        if call == *other {
            return other.output;
        }
    }
    calls.push(AggregateCall { state, output, ..call });
    output
}
