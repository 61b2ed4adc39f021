//! Aggregates: whole, in phases, and over grouping sets.

use ::substrait::proto::aggregate_rel::Measure;
use ::substrait::proto::{AggregateFunction, AggregateRel, AggregationPhase as Phase};

use super::call::{Call, Written};
use super::expr::Place;
use super::{Reader, check_limit, column_at, malformed, required, unsupported};
use crate::Result;
use crate::optimizer::normalize::tree::Node;
use crate::optimizer::normalize::tree::scalar::{is_null, not};
use crate::optimizer::normalize::{Rows, grouping_id};
use crate::plan::{AggregateCall, ColumnId, DataType, Expr};

const MAX_SETS: usize = 4096;

/// The keys of an aggregate, and which of them each of its sets holds.
struct Groups {
    keys: Vec<ColumnId>,
    sets: Vec<Vec<bool>>,
    set_id: ColumnId,
}

impl Reader<'_> {
    pub(super) fn aggregate(&mut self, aggregate: &AggregateRel) -> Result<Rows> {
        let Rows { node, columns, .. } = self.input(aggregate.input.as_deref())?;
        let (mut node, keys) = self.compute(node, &columns, &aggregate.grouping_expressions)?;
        // Unless it maps its output, DataFusion counts on the columns of its own aggregate.
        let is_mapped = aggregate.common.as_ref().is_some_and(|it| it.emit_kind.is_some());
        let has_own_layout = self.is_from_datafusion && !is_mapped && aggregate.groupings.len() > 1;
        let groups = self.groups(aggregate, keys, has_own_layout)?;
        let functions =
            aggregate.measures.iter().map(|it| required(it.measure.as_ref(), "a measure"));
        let functions = functions.collect::<Result<Vec<_>>>()?;
        let partial = functions.iter().filter(|function| gives_state(function)).count();
        if partial > 0 && (partial < functions.len() || groups.sets.len() > 1) {
            return Err(unsupported("a partial phase beside a last one, or over grouping sets,"));
        }

        let (mut calls, mut results) = (Vec::new(), Vec::new());
        for (number, (measure, function)) in aggregate.measures.iter().zip(functions).enumerate() {
            let mut place = Place::over(node, &columns);
            results.push(self.within(format!("measure {number}"), |this| {
                this.measure((measure, function), &groups, &mut place, &mut calls)
            })?);
            node = place.finish(&mut self.workspace)?;
        }
        // One projection computes the arguments of all calls.
        let args = calls.iter().flat_map(|call| call.args.clone()).collect();
        let (node, args) = self.operands(node, args);
        let places = calls.iter_mut().flat_map(|call| &mut call.args);
        places.zip(args).for_each(|(place, arg)| *place = arg);

        let Groups { keys, sets, set_id } = groups;
        if partial > 0 {
            let states: Vec<_> = results.iter().map(|it| self.workspace.column_for(it)).collect();
            self.states.extend(states.iter().copied());
            let node = node.project(states.iter().copied().zip(results).collect());
            return Ok(Rows::unordered(node, [keys, states].concat()));
        }
        let (node, keys) = if let [_] = sets[..] {
            (node.aggregate(keys.clone(), calls), keys)
        } else {
            match has_own_layout {
                true => results.insert(
                    0,
                    grouping_id(&sets, set_id, &(0..keys.len()).collect::<Vec<_>>(), true)?,
                ),
                false => results.push(set_id.into()),
            }
            self.workspace.grouping_sets(node, &keys, (&sets, set_id), calls)
        };
        let (node, results) = self.workspace.compute(node, results);
        Ok(Rows::unordered(node, [keys, results].concat()))
    }

    fn groups(
        &mut self,
        aggregate: &AggregateRel,
        written: Vec<ColumnId>,
        has_own_layout: bool,
    ) -> Result<Groups> {
        check_limit(aggregate.groupings.len(), MAX_SETS, "grouping sets")?;
        let mut keys = written.clone();
        if has_own_layout {
            let exprs = &aggregate.grouping_expressions;
            let firsts = (0..exprs.len()).filter(|at| !exprs[..*at].contains(&exprs[*at]));
            keys = firsts.map(|at| written[at]).collect();
        }
        let mut sets = Vec::new();
        for grouping in &aggregate.groupings {
            let held = grouping.expression_references.iter().map(|at| column_at(&written, *at));
            let held = held.collect::<Result<Vec<_>>>().map_err(|error| error.at("grouping"))?;
            sets.push(keys.iter().map(|key| held.contains(key)).collect::<Vec<_>>());
        }
        if (0..keys.len()).any(|key| !sets.iter().any(|set| set[key])) {
            return Err(malformed("a grouping expression is in no grouping"));
        }
        sets.resize(sets.len().max(1), Vec::new());
        Ok(Groups { keys, sets, set_id: self.workspace.new_column("grouping_set", DataType::Int) })
    }

    /// Adds the call that a measure needs, if any, with its arguments yet to be computed. Gives its value.
    fn measure(
        &mut self,
        (measure, function): (&Measure, &AggregateFunction),
        groups: &Groups,
        place: &mut Place,
        calls: &mut Vec<AggregateCall>,
    ) -> Result<Expr> {
        let written = Written {
            reference: function.function_reference,
            arguments: &function.arguments,
            options: &function.options,
            output_type: function.output_type.as_ref().filter(|_| !gives_state(function)),
        };
        if self.name(written.reference)?.text == "grouping" {
            let (args, _) = self.arguments(written.arguments, place, false)?;
            return self.grouping(args, groups);
        }
        let mut read = self.call(written, function.invocation(), place, false)?;
        let filter =
            measure.filter.as_ref().map(|filter| self.condition(filter, place)).transpose()?;
        let takes_state = self.takes_state(&read);
        let merges = matches!(
            function.phase(),
            Phase::IntermediateToResult | Phase::IntermediateToIntermediate
        );
        if merges && !takes_state {
            return Err(unsupported(
                "merging the states of an aggregate that the plan does not hold",
            ));
        }
        if takes_state && !merges && function.phase() != Phase::Unspecified {
            return Err(unsupported("a use of a partial aggregate other than its next phase"));
        }
        if gives_state(function) {
            return self.state(read, filter);
        }
        if let Some(filter) = filter.as_ref().filter(|filter| !filter.is_volatile()) {
            for arg in read.args.iter_mut().filter(|arg| arg.can_fail(&self.workspace.columns)) {
                *arg = Expr::call("case", vec![filter.clone(), arg.clone()], self.type_of(arg));
            }
        }
        let node = place.take_node(&mut self.workspace)?;
        let (node, filter) = self.workspace.compute(node, Vec::from_iter(filter));
        let ignores_order = matches!(&*read.function, "count" | "sum" | "avg" | "min" | "max");
        let sorts = if ignores_order { &[][..] } else { &function.sorts };
        let (node, order) = self.sort_keys(node, place.columns, sorts)?;
        place.node = Some(node);
        let made = AggregateCall {
            distinct: read.distinct,
            filter: filter.first().copied(),
            mergeable: order.is_empty(),
            order,
            ignore_nulls: read.ignores_nulls,
            ..self.workspace.call(&read.function, read.args.clone(), read.result.clone())
        };
        let value = self.value_of(&read, made.output);
        calls.push(made);
        value
    }

    fn takes_state(&self, read: &Call) -> bool {
        let mut found = false;
        read.args
            .iter()
            .for_each(|arg| arg.for_each_column(&mut |it| found |= self.states.contains(it)));
        found
    }

    /// A partial phase need not fold any rows, so each is left as a state of its own: the value
    /// that the last phase will see, or NULL if it will see none.
    fn state(&self, read: Call, filter: Option<Expr>) -> Result<Expr> {
        let Call { function, mut args, distinct, .. } = read;
        let skips_nulls =
            matches!(&*function, "count" | "sum" | "avg" | "min" | "max" | "bool_and" | "bool_or")
                || function.starts_with("stddev")
                || function.starts_with("var");
        if distinct || !skips_nulls || args.len() > 1 {
            return Err(unsupported(format_args!("a partial phase of this call of `{function}`")));
        }
        let (mut conditions, mut value) = (Vec::from_iter(filter), args.pop());
        if function == "count" {
            conditions.extend(value.take().map(|value| not(is_null(value))));
        }
        let value = value.unwrap_or(1i64.into());
        let data_type = self.type_of(&value);
        self.workspace.simplify(Expr::call("case", vec![Expr::And(conditions), value], data_type))
    }

    /// Gives a column for each argument that is no literal.
    pub(super) fn operands(&mut self, node: Node, mut args: Vec<Expr>) -> (Node, Vec<Expr>) {
        let is_computed = |arg: &Expr| !matches!(arg, Expr::Literal(_));
        let computed = args.iter().filter(|arg| is_computed(arg)).cloned().collect();
        let (node, columns) = self.workspace.compute(node, computed);
        args.iter_mut()
            .filter(|arg| is_computed(arg))
            .zip(columns)
            .for_each(|(arg, it)| *arg = it.into());
        (node, args)
    }

    fn grouping(&self, args: Vec<Expr>, groups: &Groups) -> Result<Expr> {
        let position = |arg: &Expr| groups.keys.iter().position(|key| *arg == (*key).into());
        let positions: Option<Vec<_>> = args.iter().map(position).collect();
        let positions =
            positions.ok_or_else(|| unsupported("`grouping` of anything but a key column"))?;
        match groups.sets.len() {
            1 => Ok(0.into()),
            _ => self
                .cast(grouping_id(&groups.sets, groups.set_id, &positions, false)?, DataType::Int),
        }
    }
}

fn gives_state(function: &AggregateFunction) -> bool {
    matches!(function.phase(), Phase::InitialToIntermediate | Phase::IntermediateToIntermediate)
}
