//! GROUP BY, with or without grouping sets.

use datafusion::common::DFSchema;
use datafusion::logical_expr::expr::{AggregateFunction, AggregateFunctionParams, NullTreatment};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{self as df, Expr as Df, ExprSchemable, GroupingSet, lit};
use rustc_hash::FxHashSet;

use super::{Converter, Names, Rows, sort_keys};
use crate::Result;
use crate::frontend::sql::bridge::functions::is_order_free;
use crate::frontend::sql::bridge::types::{from_arrow, widened};
use crate::frontend::sql::syntax::{DISTINCT_SETS, END_OF_KEYS};
use crate::frontend::sql::{invalid, refused, unsupported};
use crate::optimizer::normalize::grouping_id;
use crate::optimizer::normalize::tree::Node;
use crate::optimizer::normalize::tree::scalar::{self, columns_of};
use crate::plan::{AggregateCall, ColumnId, DataType, Expr};

/// A call of an aggregate or window function, as DataFusion has it.
pub(super) struct BoundCall<'e> {
    pub function: &'e str,
    pub args: &'e [Df],
    pub distinct: bool,
    pub filter: Option<&'e Df>,
    /// What it partitions and orders by.
    pub others: Vec<&'e Df>,
}

/// The columns and literals that a [`BoundCall`] reads.
pub(super) struct Operands {
    pub args: Vec<Expr>,
    pub filter: Option<ColumnId>,
    pub others: Vec<ColumnId>,
}

impl Converter<'_, '_> {
    pub(super) fn aggregate(&mut self, aggregate: &df::Aggregate) -> Result<Rows> {
        let (node, names, _) = self.input(&aggregate.input)?;
        let mut grouped = grouping_set_to_exprlist(&aggregate.group_expr).map_err(refused)?;
        let mark = grouped.pop_if(|key| (*key).clone().unalias() == lit(DISTINCT_SETS));
        let (node, keys) = self.compute(node, &names, grouped.iter().copied())?;
        let functions =
            aggregate.aggr_expr.iter().map(aggregate_function).collect::<Result<Vec<_>>>()?;
        let calls = functions.iter().map(|call| bound(call, aggregate.input.schema()));
        let (node, operands) = self.operands(node, &names, calls.collect())?;

        let sets = match aggregate.group_expr.as_slice() {
            [Df::GroupingSet(GroupingSet::GroupingSets(sets))] => {
                let flags = |set: &Vec<Df>| grouped.iter().map(|key| set.contains(key)).collect();
                let mut sets: Vec<Vec<bool>> = sets.iter().map(flags).collect();
                if mark.is_some() {
                    sets.pop();
                    let mut seen = FxHashSet::default();
                    sets.retain(|set| seen.insert(set.clone()));
                }
                Some((sets, self.workspace.new_column("grouping_set", DataType::Int)))
            }
            _ => None,
        };
        let fields = aggregate.schema.fields();
        let fields = &fields[fields.len() - functions.len()..];
        let (mut calls, mut results, mut derived) =
            (Vec::<AggregateCall>::new(), Vec::new(), Vec::new());
        for ((function, operands), field) in functions.iter().zip(operands).zip(fields) {
            let data_type = from_arrow(field.data_type())?;
            if function.func.name() == "grouping" {
                let AggregateFunctionParams { distinct, filter, order_by, .. } = &function.params;
                if *distinct || filter.is_some() || !order_by.is_empty() {
                    return Err(invalid("GROUPING takes no DISTINCT, FILTER or ORDER BY"));
                }
                let result = self.workspace.new_column("grouping", data_type);
                derived.push((result, grouping(&function.params.args, &grouped, sets.as_ref())?));
                results.push(result);
            } else {
                calls.push(self.aggregate_call(function, operands, data_type));
                results.extend(calls.last().map(|call| call.output));
            }
        }

        // DataFusion's own analyzer computes GROUPING from a hidden column after the keys.
        let mut hidden = Vec::new();
        if let Some((sets, set_id)) = &sets {
            let bits = grouping_id(sets, *set_id, &Vec::from_iter(0..keys.len()), true);
            // With that many keys it has no value in DataFusion either.
            let bits = bits.ok().filter(|_| sets.len() > 1).unwrap_or(0i64.into());
            let count = usize::from(mark.is_some());
            let data_type = from_arrow(aggregate.schema.field(keys.len() + count).data_type())?;
            // Nothing reads the mark's column, so any will do for it.
            hidden = vec![self.workspace.new_column("grouping_id", data_type.clone()); 1 + count];
            derived.push((hidden[0], scalar::cast(bits, data_type, &self.workspace.columns)));
        }
        let (node, mut columns) = match sets {
            Some((sets, _)) if sets.len() == 1 => {
                (node.aggregate(keys.clone(), calls), [keys, hidden].concat())
            }
            Some((sets, set_id)) => {
                let (node, keys) =
                    self.workspace.grouping_sets(node, &keys, (&sets, set_id), calls);
                (node, [keys, hidden].concat())
            }
            None => {
                let mut columns = keys.clone();
                let is_end = |key: &&Df| (*key).clone().unalias() == lit(END_OF_KEYS);
                let written = grouped.iter().position(is_end).unwrap_or(keys.len());
                for (at, column) in columns.iter_mut().enumerate().skip(written) {
                    // The end mark must not make a WITH query seem to depend on the order of its rows.
                    let function = if at == written { "max" } else { "first_value" };
                    let data_type = self.workspace.type_of(*column);
                    let mut any = self.workspace.call(function, vec![(*column).into()], data_type);
                    any.output = self.workspace.copy_column(*column);
                    *column = any.output;
                    calls.push(any);
                }
                (node.aggregate(keys[..written].to_vec(), calls), columns)
            }
        };
        columns.extend(results);
        Ok(Rows::unordered(node.project(derived), columns))
    }

    fn aggregate_call(
        &mut self,
        function: &AggregateFunction,
        operands: Operands,
        result: DataType,
    ) -> AggregateCall {
        let AggregateFunctionParams { distinct, order_by, null_treatment, .. } = &function.params;
        let name = function.func.name();
        let mut call = self.workspace.call(name, operands.args, result);
        call.distinct = *distinct && !matches!(name, "min" | "max");
        call.filter = operands.filter;
        if !is_order_free(name) {
            call.order = sort_keys(order_by, operands.others);
        }
        call.ignore_nulls = *null_treatment == Some(NullTreatment::IgnoreNulls);
        // Every built-in function has a state that merges, but not one that was fed in order.
        call.mergeable = call.order.is_empty();
        call
    }

    /// Computes, in one projection, all that the calls read.
    pub(super) fn operands(
        &mut self,
        mut node: Node,
        names: &Names,
        calls: Vec<BoundCall>,
    ) -> Result<(Node, Vec<Operands>)> {
        let (mut converted, mut wanted) = (Vec::new(), Vec::new());
        for call in calls {
            let (mut args, rest);
            (node, args) = self.expressions(node, names, call.args)?;
            (node, rest) =
                self.expressions(node, names, call.filter.into_iter().chain(call.others))?;
            let read = columns_of(&args);
            if !read.is_empty() && !read.intersects(&node.columns) {
                return Err(unsupported(format!(
                    "`{}` over only the columns of an enclosing query",
                    call.function
                )));
            }
            if call.function == "count"
                && !call.distinct
                && matches!(args.as_slice(), [Expr::Literal(one)] if !one.is_null())
            {
                args.clear();
            }
            if call.distinct {
                let plain = |arg| scalar::with_plain_zero(arg, &self.workspace.columns);
                args = args.into_iter().map(plain).collect();
            }
            if let (Some(_), Some(filter)) =
                (call.filter, rest.first().filter(|it| !it.is_volatile()))
            {
                let guarded =
                    |arg| scalar::only_if(Some(filter.clone()), arg, &self.workspace.columns);
                args = args.into_iter().map(guarded).collect();
            }
            wanted.extend(args.iter().filter(|arg| !matches!(arg, Expr::Literal(_))).cloned());
            converted.push((args, call.filter.is_some(), rest.len()));
            wanted.extend(rest);
        }
        let (node, columns) = self.workspace.compute(node, wanted);
        let mut columns = columns.into_iter();
        let operands = converted.into_iter().map(|(mut args, has_filter, count)| {
            let computed = args.iter_mut().filter(|arg| !matches!(arg, Expr::Literal(_)));
            computed.zip(&mut columns).for_each(|(arg, column)| *arg = column.into());
            let mut others: Vec<_> = columns.by_ref().take(count).collect();
            Operands { args, filter: has_filter.then(|| others.remove(0)), others }
        });
        Ok((node, operands.collect()))
    }
}

fn aggregate_function(expr: &Df) -> Result<&AggregateFunction> {
    match expr {
        Df::Alias(alias) => aggregate_function(&alias.expr),
        Df::AggregateFunction(function) => Ok(function),
        other => Err(unsupported(format!("the aggregate `{other}`"))),
    }
}

fn bound<'e>(
    AggregateFunction { func, params }: &'e AggregateFunction,
    input: &DFSchema,
) -> BoundCall<'e> {
    // These functions widen integers themselves. A projection for that would keep the call from
    // moving below a join, and would make rows wider.
    let args = match (func.name(), &params.args[..]) {
        (name @ ("sum" | "avg"), [cast @ Df::Cast(df::Cast { expr: value, .. })])
            if value.get_type(input).is_ok_and(|own| own.is_signed_integer())
                && cast.get_type(input).ok() == widened(name) =>
        {
            std::slice::from_ref(&**value)
        }
        (_, args) => args,
    };
    let others = params.order_by.iter().map(|key| &key.expr).collect();
    BoundCall {
        function: func.name(),
        args,
        distinct: params.distinct,
        filter: params.filter.as_deref(),
        others,
    }
}

/// The value of `GROUPING(args)`: a bit for each argument, set if the row's set lacks it.
fn grouping(args: &[Df], keys: &[&Df], sets: Option<&(Vec<Vec<bool>>, ColumnId)>) -> Result<Expr> {
    let position = |arg: &Df| {
        let position =
            keys.iter().position(|key| (*key).clone().unalias() == arg.clone().unalias());
        position
            .ok_or_else(|| invalid(format!("GROUPING is given `{arg}`, which is not in GROUP BY")))
    };
    let positions = args.iter().map(position).collect::<Result<Vec<_>>>()?;
    if positions.len() >= i32::BITS as usize {
        return Err(invalid("GROUPING takes at most 31 arguments"));
    }
    let Some((sets, set_id)) = sets.filter(|(sets, _)| sets.len() > 1) else { return Ok(0.into()) };
    Ok(Expr::Cast(grouping_id(sets, *set_id, &positions, false)?.into(), DataType::Int))
}
