//! Turns distinct calls into two groupings, of which the first drops the repeats.

use crate::optimizer::groups::{Calls, Details, Handle, Keys, Space};
use crate::optimizer::normalize::tree::scalar::cast;
use crate::plan::{AggregateCall, ColumnId, DataType, Expand, Expr, Operator};

/// An expand, and two groupings above it.
pub(super) struct DistinctSets {
    pub expand: Handle<Details>,
    /// What the first grouping adds to the keys, and its calls.
    pub keys: Keys,
    pub within: Calls,
    /// The calls of the second, which give the results.
    pub across: Calls,
}

/// A grouping on the argument of the distinct calls too, another above it, and a projection.
pub(super) struct Subtotals {
    pub within: Calls,
    pub across: Calls,
    pub results: Handle<Details>,
}

impl Space<'_> {
    /// The distinct calls must share their arguments, and each other must add up its own results.
    pub(super) fn subtotals(&mut self, calls: Calls) -> Option<Subtotals> {
        let first = self.terms.calls_of(calls).find(|call| call.distinct)?.clone();
        let (mut within, mut across, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for call in Vec::from_iter(self.terms.calls_of(calls).cloned()) {
            call.order.is_empty().then_some(())?;
            if call.distinct {
                (call.args == first.args && call.filter == first.filter).then_some(())?;
                across.push(AggregateCall { distinct: false, ..call });
                continue;
            }
            let result = self.columns[call.output].data_type.clone();
            let (function, wide) = match (&*call.function, &result) {
                ("sum", &DataType::Decimal { precision, scale }) => {
                    ("sum", DataType::Decimal { precision: (precision + 10).min(38), scale })
                }
                ("sum" | "count", DataType::BigInt | DataType::Double) => ("sum", result.clone()),
                (extreme @ ("min" | "max"), _) => (extreme, result.clone()),
                _ => return None,
            };
            let part = self.derived_column("subtotal", [call.output; 2], result.clone());
            let total = self.derived_column("total", [call.output; 2], wide);
            across.push(AggregateCall::new(
                function,
                vec![part.into()],
                self.state_of(total),
                total,
            ));
            results.push((
                call.output,
                match &*call.function {
                    "count" => Expr::call("coalesce", vec![total.into(), 0i64.into()], result),
                    _ => cast(total.into(), result, &self.columns),
                },
            ));
            within.push(AggregateCall { output: part, state: self.state_of(part), ..call });
        }
        (!within.is_empty()).then(|| Subtotals {
            within: self.terms.add_calls(within),
            across: self.terms.add_calls(across),
            results: self.terms.make_details(Operator::Project(results)),
        })
    }

    /// The plain calls share one more set, which has one row for each group. Each call reads copies
    /// that are NULL in all sets but its own.
    pub(super) fn distinct_sets(&mut self, calls: Calls) -> Option<DistinctSets> {
        let first = self.terms.calls_of(calls).find(|call| call.distinct)?.output;
        let calls: Vec<AggregateCall> = self.terms.calls_of(calls).cloned().collect();
        // By set, what its distinct calls read, and the first of its calls.
        let mut sets: Vec<(Vec<ColumnId>, ColumnId)> = Vec::new();
        let (mut copies, mut within, mut across) = (Vec::new(), Vec::new(), Vec::new());
        let set_id = self.derived_column("set", [first; 2], DataType::Int);
        let mut keys = vec![set_id];
        for mut call in calls {
            let is_usable = match call.distinct {
                true => call.ignores_null_rows(),
                false => {
                    matches!(&*call.function, "count")
                        || (call.ignores_null_rows()
                            && matches!(&*call.function, "sum" | "avg" | "min" | "max"))
                }
            };
            let result = self.columns[call.output].data_type.clone();
            (is_usable && call.order.is_empty() && !matches!(result, DataType::Other(_)))
                .then_some(())?;
            let mut read = Vec::new();
            call.for_each_column(&mut |column| read.extend(call.distinct.then_some(column)));
            let set = sets.iter().position(|(known, _)| *known == read).unwrap_or(sets.len());
            sets.extend((set == sets.len()).then_some((read, call.output)));
            let is_distinct = std::mem::take(&mut call.distinct);
            let mut copy = |column: ColumnId| {
                let data_type = self.columns[column].data_type.clone();
                let copy = self.derived_column("in_set", [column, sets[set].1], data_type);
                if !copies.contains(&(copy, column, set)) {
                    copies.push((copy, column, set));
                    keys.extend(is_distinct.then_some(copy));
                }
                copy
            };
            call.args.iter_mut().for_each(|argument| argument.rename(&mut copy));
            call.filter = call.filter.map(copy);
            if is_distinct {
                across.push(call);
                continue;
            }
            // In the other sets it gives NULL, or a count that is no higher.
            let output = self.derived_column("of_set", [call.output; 2], result);
            let state = self.derived_column("across_sets", [call.output; 2], DataType::State);
            across.push(AggregateCall::new("max", vec![output.into()], state, call.output));
            within.push(AggregateCall { output, state: self.state_of(output), ..call });
        }
        (sets.len() > 1).then_some(())?;
        let holds = |set| copies.iter().map(|(.., own)| *own == set).collect();
        let sets = (0..sets.len()).map(holds).collect();
        let copies = copies.iter().map(|&(copy, column, _)| (copy, column)).collect();
        Some(DistinctSets {
            expand: self.terms.make_details(Operator::Expand(Expand {
                copies,
                sets,
                set_id,
                present: None,
            })),
            keys: self.terms.keys.intern(&keys),
            within: self.terms.add_calls(within),
            across: self.terms.add_calls(across),
        })
    }
}
