//! Grouping, and the pairing of its steps.

use super::needs::{or_on_each_copy, together};
use super::node::Check;
use super::rows::Rows;
use super::scalar::columns_of;
use super::unfinished::Owed;
use crate::Result;
use crate::plan::{Aggregate, AggregateCall, ColumnId, DataType, Expand, Expr, Step};
use crate::property::Need;

impl<'a> Check<'a> {
    pub fn aggregate(&self, aggregate: &'a Aggregate, mut rows: Rows<'a>) -> Result<Rows<'a>> {
        let Aggregate { step, keys, calls, streaming } = aggregate;
        let finishes = matches!(step, Step::Single | Step::Final);
        self.check_step(aggregate, &rows)?;
        let need = if finishes { together(keys) } else { Need::default() };
        let need = Need { grouped: if *streaming { keys.clone() } else { Vec::new() }, ..need };
        self.require(&rows, &or_on_each_copy(need, &rows))?;
        if let Some(call) =
            calls.iter().find(|call| !self.is_repeatable(&call.function, call.output))
        {
            self.forbid_drift(&rows, &format!("the order in which `{}` sees them", call.function))?;
        }

        // A group takes its place, and the values of hidden variables, from one of its rows.
        let key_vars = self.vars(&rows, keys)?;
        if keys.is_empty() {
            rows = Rows::new(rows.reach, rows.streams);
        }
        rows.columns = keys.iter().copied().zip(key_vars.iter().copied()).collect();
        rows.unfinished.clear();
        if !streaming {
            rows.order.clear();
        }
        if finishes {
            rows.set_unique(key_vars);
            calls.iter().for_each(|call| _ = rows.add_column(call.output));
        } else {
            let states = calls.iter().map(|call| (rows.add_column(call.state), call)).collect();
            self.owe(&mut rows, Owed::Merge { states, has_defaults: keys.is_empty() });
        }
        Ok(rows)
    }

    /// Checks that the step reads what it should: rows, or the states of the same calls.
    fn check_step(&self, aggregate: &Aggregate, input: &Rows) -> Result<()> {
        let Aggregate { step, keys, calls, .. } = aggregate;
        let merges = matches!(step, Step::Intermediate | Step::Final);
        self.admit(input, |owed| owed.is_merge() && (merges || calls.iter().all(ignores_repeats)))?;
        if let Some(partial) = input.unfinished.iter().find(|step| step.owed.has_defaults())
            && !(merges && keys.is_empty())
        {
            return Err(self.refuse(format!(
                "{} gives rows even for no input, so only a final step without keys may follow it",
                self.describe(partial.node)
            )));
        }
        for call in calls {
            // Grouping on a distinct call's arguments leaves each of their values, and adds none
            // but the NULLs of a row that stands for no rows.
            let waits = *step == Step::Final && call.distinct && call.ignores_null_rows();
            if *step != Step::Single && !waits {
                self.check_splittable(call)?;
            }
            if merges && !waits {
                self.check_state(call, input)?;
            } else {
                self.check_call_columns(&call.args, call.filter, input)?;
                self.order(input, &call.order)?;
            }
        }
        Ok(())
    }

    fn check_splittable(&self, call: &AggregateCall) -> Result<()> {
        let obstacle = match call {
            AggregateCall { distinct: true, .. } => "is DISTINCT",
            AggregateCall { order, .. } if !order.is_empty() => "has an ORDER BY",
            AggregateCall { mergeable: false, .. } => "has no mergeable state",
            _ => return self.expect_type(call.state, &DataType::State),
        };
        Err(self.refuse(format!("it is split, but its call of `{}` {obstacle}", call.function)))
    }

    fn check_state(&self, call: &AggregateCall, input: &Rows) -> Result<()> {
        if input.unfinished.is_empty() {
            return Err(self.refuse("it merges states, but no partial step below it makes any"));
        }
        let var = self.carried(input, call.state)?;
        match input.state(var) {
            Some(maker) if self.states_merge(maker, call) => Ok(()),
            _ => Err(self.refuse(format!(
                "`{}` does not hold the state of its call of `{}`",
                self.name(call.state),
                call.function
            ))),
        }
    }

    /// Whether two calls keep the same kind of state.
    pub fn states_merge(&self, first: &AggregateCall, second: &AggregateCall) -> bool {
        let signature = |call: &AggregateCall| {
            let known = |arg| columns_of(arg).all(|column| self.data_type(column).is_ok());
            let args =
                call.args.iter().map(|arg| known(arg).then(|| arg.data_type(&self.plan.columns)));
            (args.collect::<Vec<_>>(), self.data_type(call.output).ok(), call.ignore_nulls)
        };
        first.function == second.function && signature(first) == signature(second)
    }

    pub fn check_call_columns(
        &self,
        args: &[Expr],
        filter: Option<ColumnId>,
        input: &Rows,
    ) -> Result<()> {
        let read = args.iter().flat_map(columns_of).chain(filter);
        self.vars(input, &read.collect::<Vec<_>>())?;
        filter.map_or(Ok(()), |filter| self.expect_type(filter, &DataType::Boolean))
    }

    /// Whether an aggregate function gives the same result in whatever order it sees its rows.
    pub fn is_repeatable(&self, function: &str, result: ColumnId) -> bool {
        match function {
            // Floating-point sums round differently in another order.
            "sum" | "avg" => self.is_exact(result),
            "count" | "bit_xor" => true,
            other => IGNORE_REPEATS.contains(&other),
        }
    }

    pub fn expand(&self, expand: &Expand, mut rows: Rows<'a>) -> Result<Rows<'a>> {
        self.admit(&rows, Owed::is_merge)?;
        if expand.sets.is_empty() || expand.sets.iter().any(|set| set.len() != expand.copies.len())
        {
            return Err(self.refuse(format!("it needs sets of {} flags each", expand.copies.len())));
        }
        self.expect_type(expand.set_id, &DataType::Int)?;
        let mut sources = Vec::with_capacity(expand.copies.len());
        for &(copy, source) in &expand.copies {
            self.expect_type(copy, self.data_type(source)?)?;
            sources.push(self.var(&rows, source)?);
        }
        if let Some(present) = expand.present {
            self.expect_type(present, &DataType::Boolean)?;
            // Every stream adds placeholders, of which nothing that was known is true.
            let mut expanded = rows.forgotten();
            let added = expand.copies.iter().map(|(copy, _)| *copy).chain([expand.set_id, present]);
            added.for_each(|column| _ = expanded.add_column(column));
            for step in &mut expanded.unfinished {
                if let Owed::Merge { has_defaults, .. } = &mut step.owed {
                    // If every set is empty, each has a group whatever the input.
                    *has_defaults &= !expand.copies.is_empty();
                }
            }
            return Ok(expanded);
        }
        let original = rows.row;
        rows.multiply();
        rows.order.clear();
        let set_id = rows.add_column(expand.set_id);
        rows.set_unique([original, set_id]);
        for (&(copy, _), source) in expand.copies.iter().zip(sources) {
            let copy = rows.add_column(copy);
            rows.facts.determine([source, set_id], [copy]);
        }
        Ok(rows)
    }
}

const IGNORE_REPEATS: [&str; 6] = ["min", "max", "bool_and", "bool_or", "bit_and", "bit_or"];

/// Whether a call's result is the same however often each row comes.
pub(super) fn ignores_repeats(call: &AggregateCall) -> bool {
    call.distinct || IGNORE_REPEATS.contains(&&*call.function)
}
