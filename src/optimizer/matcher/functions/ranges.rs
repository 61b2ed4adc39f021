//! Ranges of an order, and the parts of a window that runs range by range.

use crate::optimizer::groups::{
    Calls, Condition, Details, GroupId, Handle, Keys, On, Order, Route, Space,
};
use crate::optimizer::normalize::tree::scalar::{cast, is_null};
use crate::plan::{
    AggregateCall, Comparison, DataType, Expr, Frame, FrameBound, FrameUnit, Literal, Operator,
    Window, WindowCall,
};

/// Each range takes a branch of a `CASE`, which rows try in turn.
const MOST_NUMBERED_RANGES: u32 = 64;
const NUMBERED_RANGES_PER_WORKER: u32 = 8;

/// A window in four parts.
pub(super) struct Carry {
    /// Its own calls, within a range.
    pub within: Handle<Details>,
    /// A grouping's calls for each range, and a window that adds up those of the earlier ones.
    pub totals: Calls,
    pub earlier: Handle<Details>,
    /// A projection that makes its results of both windows'.
    pub results: Handle<Details>,
}

impl Space<'_> {
    pub(super) fn ranges(&mut self, group: GroupId, order: Order) -> Option<Handle<Route>> {
        let keys = self.range_keys(group, self.terms.orders.get(order));
        let ranges = (!keys.is_empty()).then(|| self.terms.by_ranges(keys, None))?;
        Some(self.terms.routes.intern(Route::Hash(ranges)))
    }

    /// A projection that numbers the ranges of the order's first key. Each `tag` gives another column.
    pub(super) fn range_number(
        &mut self,
        group: GroupId,
        order: Order,
        tag: u32,
    ) -> Option<Handle<Details>> {
        let key = *self.terms.orders.get(order).first()?;
        let ranges = (NUMBERED_RANGES_PER_WORKER * self.workers).min(MOST_NUMBERED_RANGES);
        let mut bounds = self.bounds(group, &[key], ranges).concat();
        // A comparison with zero would tell -0.0 from 0.0, which tie in an order.
        bounds.retain(|it| !it.is_null() && (self.is_exact(key.column) || it.point() != Some(0.0)));
        bounds.dedup();
        let before = if key.descending { Comparison::Greater } else { Comparison::Less };
        let tests = bounds.into_iter().map(|bound| Expr::from(key.column).compare(before, bound));
        let tests = key.nulls_first.then(|| is_null(key.column)).into_iter().chain(tests);
        let mut branches =
            Vec::from_iter(tests.zip(0..).flat_map(|(test, at): (_, i32)| [test, at.into()]));
        (branches.len() > 2).then_some(())?;
        branches.push((branches.len() as i32 / 2).into());
        let number =
            self.derived_column("range", [key.column, crate::plan::ColumnId(tag)], DataType::Int);
        let computed = vec![(number, Expr::call("case", branches, DataType::Int))];
        Some(self.terms.make_details(Operator::Project(computed)))
    }

    /// Each call must be `row_number`, `rank`, or a total from the first row to its own.
    pub(super) fn carry(&mut self, window: Handle<Details>) -> Option<Carry> {
        let Operator::Window(window) = &*self.terms.details(window).value else { return None };
        let (mut within, mut totals, mut earlier, mut results) = (vec![], vec![], vec![], vec![]);
        for call in window.calls.clone() {
            let result = self.columns[call.output].data_type.clone();
            let is_running = call.frame.start == FrameBound::Preceding(None)
                && call.frame.end == FrameBound::CurrentRow
                && !call.distinct
                && !call.ignore_nulls
                && !matches!(result, DataType::Other(_));
            let (total, args, merge) = match &*call.function {
                "row_number" | "rank" if call.filter.is_none() => ("count", Vec::new(), "sum"),
                "count" if is_running => ("count", call.args.clone(), "sum"),
                own @ ("sum" | "min" | "max") if is_running => (own, call.args.clone(), own),
                _ => return None,
            };
            let wide = match result {
                DataType::Decimal { precision, scale } if merge == "sum" => {
                    DataType::Decimal { precision: (precision + 10).min(38), scale }
                }
                _ => result.clone(),
            };
            let own = self.derived_column("in_range", [call.output; 2], result.clone());
            let of_range = self.derived_column("of_range", [call.output; 2], result.clone());
            let before = self.derived_column("before", [call.output; 2], wide);
            let state = self.state_of(of_range);
            totals.push(AggregateCall {
                filter: call.filter,
                ..AggregateCall::new(total, args, state, of_range)
            });
            let frame = Frame::new(
                FrameUnit::Rows,
                FrameBound::Preceding(None),
                FrameBound::Preceding(Some(Literal::from(1i64))),
            );
            earlier.push(WindowCall {
                frame,
                ..WindowCall::new(merge, vec![of_range.into()], before)
            });
            let [inner, outer] = [own.into(), cast(before.into(), result.clone(), &self.columns)];
            let both = match merge {
                "sum" => Expr::call("+", vec![inner.clone(), outer.clone()], result.clone()),
                _ => {
                    let beats = if merge == "min" { Comparison::Less } else { Comparison::Greater };
                    Expr::call(
                        "case",
                        vec![outer.clone().compare(beats, own), outer.clone()],
                        result.clone(),
                    )
                }
            };
            results.push((call.output, Expr::call("coalesce", vec![both, inner, outer], result)));
            within.push(WindowCall { output: own, ..call });
        }
        let mut window = |calls| {
            let (partition, order) = Default::default();
            self.terms.make_details(Operator::Window(Window { partition, order, calls }))
        };
        Some(Carry {
            within: window(within),
            earlier: window(earlier),
            totals: self.terms.add_calls(totals),
            results: self.terms.make_details(Operator::Project(results)),
        })
    }

    /// The condition that two lists of keys are equal, pair by pair.
    pub(super) fn on_keys(&mut self, keys: [Keys; 2]) -> Option<Handle<On>> {
        let [left, right] = keys.map(|keys| self.terms.keys.get(keys).len());
        let on = On { keys, filter: Condition::NONE, nulls_equal: false, mark: None };
        (left == right).then(|| self.terms.joins.intern(on))
    }
}
