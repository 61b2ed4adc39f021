//! Aggregates in their phases, and the copies that grouping sets make.

use serde_json::{Value as Json, json};

use super::expr::{field, sorts};
use super::operator::{SCRATCH, union_all};
use super::{Writer, Written};
use crate::Result;
use crate::frontend::substrait::unsupported;
use crate::plan::{Aggregate, AggregateCall, ColumnId, DataType, Expand, Expr, Step};

impl Writer<'_> {
    pub(super) fn aggregate(&mut self, input: Written, aggregate: &Aggregate) -> Result<Written> {
        let Aggregate { step, keys, calls, .. } = aggregate;
        let measures = calls.iter().map(|call| self.measure(call, *step, &input.columns));
        let measures = measures.collect::<Result<Vec<_>>>()?;
        let key_fields = keys.iter().map(|key| field(&input.columns, *key));
        let fields = json!({
            "groupingExpressions": key_fields.collect::<Result<Vec<_>>>()?,
            "groupings": [{"expressionReferences": Vec::from_iter(0..keys.len())}],
            "measures": measures,
        });
        let results =
            calls.iter().map(|call| if is_last(*step) { call.output } else { call.state });
        let columns = keys.iter().copied().chain(results).collect();
        Ok(Written { columns, ..input.then("aggregate", fields, []) })
    }

    fn measure(&mut self, call: &AggregateCall, step: Step, columns: &[ColumnId]) -> Result<Json> {
        let reads_rows = !call.reads_state(step);
        let from = if reads_rows { "INITIAL" } else { "INTERMEDIATE" };
        let to = if is_last(step) { "RESULT" } else { "INTERMEDIATE" };
        if step == Step::Partial {
            let state = self.state_type(call);
            self.states.insert(call.state, state);
        }
        let state = [Expr::from(call.state)];
        let mut function = json!({
            "functionReference": self.folding_function(&call.function, &call.args, call.ignore_nulls)?,
            "arguments": self.arguments(if reads_rows { &call.args } else { &state }, columns)?,
            "outputType": self.column_type(if is_last(step) { call.output } else { call.state }),
            "phase": format!("AGGREGATION_PHASE_{from}_TO_{to}"),
            "invocation": invocation(call.distinct),
        });
        let mut filter = None;
        if reads_rows {
            function["sorts"] = sorts(columns, &call.order)?.into();
            filter = call.filter.map(|filter| field(columns, filter)).transpose()?;
        }
        Ok(json!({"measure": function, "filter": filter}))
    }

    /// The anchor of an aggregate or window function.
    pub(super) fn folding_function(
        &mut self,
        name: &str,
        args: &[Expr],
        ignores_nulls: bool,
    ) -> Result<u32> {
        let types: Vec<_> = args.iter().map(|arg| arg.data_type(&self.plan.columns)).collect();
        match ignores_nulls {
            true => Err(unsupported("writing IGNORE NULLS as Substrait")),
            false => Ok(self.extensions.function(name, &types)),
        }
    }

    /// The standard's intermediate type, or bytes that only the engine can read.
    fn state_type(&mut self, call: &AggregateCall) -> Json {
        let (result, taken) =
            (call.output, call.args.first().map(|it| it.data_type(&self.plan.columns)));
        match (&*call.function, taken) {
            ("count" | "sum" | "min" | "max" | "bool_and" | "bool_or", _) if !call.distinct => {
                self.column_type(result)
            }
            ("avg", Some(taken)) if !call.distinct => {
                let sum = match taken {
                    DataType::Decimal { scale, .. } => DataType::Decimal { precision: 38, scale },
                    whole if whole.is_integer() => DataType::BigInt,
                    other => other,
                };
                let types = [sum, DataType::BigInt].map(|part| self.data_type(&part, true));
                json!({"struct": {"types": types, "nullability": "NULLABILITY_NULLABLE"}})
            }
            _ => self.data_type(&DataType::State, true),
        }
    }

    pub(super) fn expand(&mut self, input: Written, expand: &Expand) -> Result<Written> {
        let consistent = input
            .columns
            .iter()
            .map(|it| Ok(json!({"consistentField": field(&input.columns, *it)?})));
        let mut fields = consistent.collect::<Result<Vec<_>>>()?;
        let switching =
            |duplicates: Vec<Json>| json!({"switchingField": {"duplicates": duplicates}});
        for (position, (copy, key)) in expand.copies.iter().enumerate() {
            let (held, lacked) = (field(&input.columns, *key)?, self.null_of(*copy));
            let values = expand.sets.iter().map(|set| if set[position] { &held } else { &lacked });
            fields.push(switching(values.cloned().collect()));
        }
        let set_id = |number| json!({"literal": {"i32": number}});
        let flag = |is_present| json!({"literal": {"boolean": is_present}});
        fields.push(switching((0..expand.sets.len()).map(set_id).collect()));
        fields.extend(expand.present.map(|_| json!({"consistentField": flag(true)})));

        let added = expand
            .copies
            .iter()
            .map(|(copy, _)| *copy)
            .chain([expand.set_id])
            .chain(expand.present);
        let columns: Vec<_> = input.columns.iter().copied().chain(added.clone()).collect();
        // Substrait adds the number of the duplicate, in a type on which its versions disagree.
        let expanded = input.then("expand", json!({"fields": fields}), added.chain([SCRATCH]));
        let Some(present) = expand.present else { return Ok(expanded) };
        let mut placeholders = Vec::new();
        for (number, _) in expand.sets.iter().enumerate().filter(|(_, set)| !set.contains(&true)) {
            let cell = |&column| match column {
                _ if column == expand.set_id => set_id(number),
                _ if column == present => flag(false),
                _ => self.null_of(column),
            };
            placeholders.push(columns.iter().map(cell).collect());
        }
        let placeholders = self.virtual_table(&columns, placeholders)?;
        Ok(union_all(vec![expanded.emit(&columns)?.rel, placeholders.rel], columns))
    }
}

fn is_last(step: Step) -> bool {
    matches!(step, Step::Single | Step::Final)
}

pub(super) fn invocation(is_distinct: bool) -> &'static str {
    if is_distinct { "AGGREGATION_INVOCATION_DISTINCT" } else { "AGGREGATION_INVOCATION_ALL" }
}
