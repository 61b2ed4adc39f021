//! Aggregates in their phases, and the copies that grouping sets make.

use ::substrait::proto::aggregate_function::AggregationInvocation;
use ::substrait::proto::aggregate_rel::{Grouping, Measure};
use ::substrait::proto::expand_rel::{ExpandField, SwitchingField, expand_field::FieldType};
use ::substrait::proto::rel::RelType;
use ::substrait::proto::{self, AggregateFunction, AggregationPhase as Phase, Expression};

use super::expr::{argument, field, fields, sorts};
use super::extensions::standard;
use super::message::new;
use super::operator::union_all;
use super::{SCRATCH, Writer, Written};
use crate::Result;
use crate::frontend::substrait::unsupported;
use crate::plan::{Aggregate, AggregateCall, ColumnId, DataType, Expand, Expr, Literal, Step};

/// A call of an aggregate or window function, as Substrait has it.
pub(super) struct Folding {
    pub anchor: u32,
    pub args: Vec<Expr>,
    pub invocation: i32,
    result: DataType,
    is_nullable: bool,
}

impl Writer<'_> {
    pub(super) fn aggregate(&mut self, input: Written, aggregate: &Aggregate) -> Result<Written> {
        let (mut columns, mut measures, mut casts) =
            (aggregate.keys.clone(), Vec::new(), Vec::new());
        let is_last = matches!(aggregate.step, Step::Single | Step::Final);
        let mut results = Vec::new();
        for call in &aggregate.calls {
            let folding = self.folding(
                &call.function,
                &call.args,
                call.distinct,
                call.ignore_nulls,
                call.output,
            )?;
            columns.push(if is_last { call.output } else { call.state });
            measures.push(self.measure(call, &folding, aggregate.step, &input.columns)?);
            results.extend(is_last.then_some((call.output, folding)));
        }
        for (output, folding) in results {
            casts.extend(self.cast_back(output, &folding, &columns)?);
        }
        let grouping_expressions = fields(&input.columns, &aggregate.keys)?;
        let expression_references = (0..aggregate.keys.len() as u32).collect();
        let groupings = vec![Grouping { expression_references }];
        let input = input.rel();
        let rel = new!(proto::AggregateRel, input, grouping_expressions, groupings, measures);
        Ok(Written::new(RelType::Aggregate(rel.into()), columns).replace(casts))
    }

    fn measure(
        &mut self,
        call: &AggregateCall,
        folding: &Folding,
        step: Step,
        columns: &[ColumnId],
    ) -> Result<Measure> {
        let reads_rows = !call.reads_state(step);
        if step == Step::Partial {
            self.states.insert(call.state, state_parts(call, folding));
        }
        let (phase, output_type) = match step {
            Step::Single | Step::Final if reads_rows => {
                (Phase::InitialToResult, self.result_type(folding))
            }
            Step::Single | Step::Final => (Phase::IntermediateToResult, self.result_type(folding)),
            _ => {
                let is_pair = self.states.get(&call.state).is_some_and(|parts| parts.len() > 1);
                self.declare(call.state, folding.is_nullable && !is_pair);
                let phase = if reads_rows {
                    Phase::InitialToIntermediate
                } else {
                    Phase::IntermediateToIntermediate
                };
                (phase, self.column_type(call.state))
            }
        };
        let state = [Expr::from(call.state)];
        let args = self.all(if reads_rows { &folding.args[..] } else { &state }, columns)?;
        let measure = AggregateFunction {
            function_reference: folding.anchor,
            arguments: args.into_iter().map(argument).collect(),
            options: Vec::new(),
            output_type: Some(output_type),
            phase: phase.into(),
            sorts: sorts(columns, if reads_rows { &call.order } else { &[] })?,
            invocation: folding.invocation,
        };
        let filter = call.filter.filter(|_| reads_rows).map(|it| field(columns, it)).transpose()?;
        Ok(new!(Measure, measure, filter))
    }

    /// The standard's `avg` has the scale of its argument, so that is given the scale of our result.
    pub(super) fn folding(
        &mut self,
        name: &str,
        args: &[Expr],
        is_distinct: bool,
        ignores_nulls: bool,
        output: ColumnId,
    ) -> Result<Folding> {
        if ignores_nulls {
            return Err(unsupported("writing IGNORE NULLS as Substrait"));
        }
        let own = self.plan.columns.get(output).map_or(DataType::BigInt, |it| it.data_type.clone());
        let mut args = args.to_vec();
        if let ("avg", [value]) = (name, &mut args[..])
            && value.data_type(&self.plan.columns) != own
            && matches!(own, DataType::Double | DataType::Decimal { precision: ..38, .. })
        {
            *value = Expr::Cast(value.clone().into(), own.clone());
        }
        let found = standard(name, &self.types_of(&args), &own);
        let invocation =
            if is_distinct { AggregationInvocation::Distinct } else { AggregationInvocation::All };
        Ok(Folding {
            anchor: self.extensions.function(name, found.as_ref()),
            args,
            invocation: invocation.into(),
            is_nullable: found.as_ref().is_none_or(|it| it.is_nullable != Some(false)),
            result: found.map_or(own, |it| it.result),
        })
    }

    pub(super) fn result_type(&mut self, folding: &Folding) -> proto::Type {
        self.data_type(&folding.result, folding.is_nullable)
    }

    /// The result in `output` as a value of our type, if the standard derives another.
    pub(super) fn cast_back(
        &mut self,
        output: ColumnId,
        folding: &Folding,
        columns: &[ColumnId],
    ) -> Result<Option<(ColumnId, Expression)>> {
        self.declare(output, folding.is_nullable);
        let own = self.plan.columns.get(output).filter(|it| it.data_type != folding.result);
        let cast = own.map(|it| {
            self.expr(&Expr::Cast(Expr::from(output).into(), it.data_type.clone()), columns)
        });
        Ok(cast.transpose()?.map(|cast| (output, cast)))
    }

    pub(super) fn expand(&mut self, input: Written, expand: &Expand) -> Result<Written> {
        let switching = |duplicates| FieldType::SwitchingField(SwitchingField { duplicates });
        let kept = fields(&input.columns, &input.columns)?;
        let mut fields = Vec::from_iter(kept.into_iter().map(FieldType::ConsistentField));
        for (at, (copy, key)) in expand.copies.iter().enumerate() {
            self.copy_type(*copy, &[*key]);
            if expand.sets.iter().any(|set| !set[at]) {
                self.declare(*copy, true);
            }
            let value = |set: &Vec<bool>| match set[at] {
                true => field(&input.columns, *key),
                false => self.cell(&self.null_of(*copy), *copy, true),
            };
            fields.push(switching(expand.sets.iter().map(value).collect::<Result<_>>()?));
        }
        let set_ids = Vec::from_iter((0..expand.sets.len() as i32).map(Expr::from));
        fields.push(switching(self.all(&set_ids, &[])?));
        if expand.present.is_some() {
            fields.push(FieldType::ConsistentField(self.expr(&true.into(), &[])?));
        }
        let fields =
            Vec::from_iter(fields.into_iter().map(|field_type| new!(ExpandField, field_type)));
        let marks = Vec::from_iter([expand.set_id].into_iter().chain(expand.present));
        self.never_null.extend(&marks);

        // Substrait adds the number of the duplicate, in a type on which its versions disagree.
        let added = expand.copies.iter().map(|(copy, _)| *copy).chain(marks).chain([SCRATCH]);
        let over = |input| RelType::Expand(new!(proto::ExpandRel, input, fields).into());
        let expanded = input.then(&Vec::from_iter(added), over);
        let Some(present) = expand.present else { return Ok(expanded) };
        let columns = Vec::from_iter(expanded.columns.iter().copied().filter(|it| *it != SCRATCH));
        let mut placeholders = Vec::new();
        for (set_id, _) in set_ids.iter().zip(&expand.sets).filter(|(_, set)| !set.contains(&true))
        {
            let cell = |&column| match column {
                _ if column == expand.set_id => set_id.clone(),
                _ if column == present => false.into(),
                _ => self.null_of(column),
            };
            placeholders.push(columns.iter().map(cell).collect());
        }
        let placeholders = self.virtual_table(&columns, &placeholders)?;
        Ok(union_all(vec![expanded.emit(&columns)?.rel(), placeholders.rel()], columns))
    }

    fn null_of(&self, column: ColumnId) -> Expr {
        Expr::Literal(Literal::null(self.plan.columns[column].data_type.clone()))
    }
}

/// The standard's intermediate type, or bytes that only the engine can read.
fn state_parts(call: &AggregateCall, folding: &Folding) -> Vec<DataType> {
    match &*call.function {
        _ if call.distinct => vec![DataType::State],
        "count" | "sum" | "min" | "max" | "bool_and" | "bool_or" => vec![folding.result.clone()],
        "avg" => vec![folding.result.clone(), DataType::BigInt],
        _ => vec![DataType::State],
    }
}
