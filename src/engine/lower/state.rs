//! The unfinished results of aggregate calls.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, new_null_array};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{AggregateUDF, EmitTo};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::{cast, col, lit};

use super::modifiers::{Modifiers, honouring};
use super::origin::Origin;
use super::rows::{Physical, name};
use super::{distinct, order, sum};
use crate::engine::runtime::failure::to_engine;
use crate::frontend::sql::bridge::functions::is_order_free;
use crate::frontend::sql::bridge::types::{to_arrow, to_scalar, widened};
use crate::plan::{
    Aggregate, AggregateCall, ColumnId, Columns, DistributedPlan, Expr, Operator, Step,
};

/// What each state column of a plan holds.
pub(crate) struct States {
    columns: HashMap<ColumnId, Arc<State>>,
    /// Whether states have the form that aggregates with keys give them.
    ///
    /// The engine has other code for aggregates without keys, and the two cannot always merge each
    /// other's states: a grouped `avg` divides by the other's count of zero. Our states may pass
    /// from one to the other through a join, so a plan keeps to one form.
    pub are_grouped: bool,
}

pub(super) struct State {
    pub function: Arc<AggregateFunctionExpr>,
    /// The state of no rows.
    pub empty: Vec<ScalarValue>,
}

impl State {
    fn new(
        session: &SessionState,
        call: &AggregateCall,
        columns: &Columns,
        is_grouped: bool,
    ) -> Result<Self> {
        let schema = argument_schema(call, columns)?;
        let function = function(session, call, &schema)?;
        let empty = match is_grouped && function.groups_accumulator_supported() {
            true => grouped_empty(&function, &schema)?,
            false => function.create_accumulator()?.state()?,
        };
        Ok(Self { function, empty })
    }
}

impl States {
    pub fn new(plan: &DistributedPlan, session: &SessionState) -> Result<Self> {
        let are_grouped = plan.nodes().any(|node| {
            matches!(&node.operator, Operator::Aggregate(Aggregate { step, keys, calls, .. })
                if *step != Step::Single && !keys.is_empty() && !calls.is_empty())
        });
        let mut states = HashMap::new();
        // A union or a projection may give a state another id.
        let mut copies = Vec::new();
        for node in plan.nodes() {
            match &node.operator {
                Operator::Aggregate(aggregate) if aggregate.step == Step::Partial => {
                    for call in &aggregate.calls {
                        states.insert(
                            call.state,
                            Arc::new(State::new(session, call, &plan.columns, are_grouped)?),
                        );
                    }
                }
                Operator::Union(union) => {
                    for sources in &union.sources {
                        copies.extend(union.columns.iter().copied().zip(sources.iter().copied()));
                    }
                }
                Operator::SharedScan(scan) => copies.extend(&scan.columns),
                Operator::Project(computed) => {
                    copies.extend(computed.iter().filter_map(|(copy, value)| match value {
                        Expr::Column(source) => Some((*copy, *source)),
                        _ => None,
                    }));
                }
                _ => {}
            }
        }
        loop {
            let known = states.len();
            for (copy, source) in copies.iter().rev() {
                if let Some(state) = states.get(source).cloned() {
                    states.entry(*copy).or_insert(state);
                }
            }
            if states.len() == known {
                return Ok(Self { columns: states, are_grouped });
            }
        }
    }

    pub(super) fn of(&self, state: ColumnId) -> Result<Arc<State>> {
        match self.columns.get(&state) {
            Some(state) => Ok(state.clone()),
            None => internal_err!("no partial aggregate gives column {}", state.index()),
        }
    }
}

/// The engine's form of a call whose columns are in `schema`.
pub(super) fn function(
    session: &SessionState,
    call: &AggregateCall,
    schema: &SchemaRef,
) -> Result<Arc<AggregateFunctionExpr>> {
    let mut args = arguments(&call.args, schema)?;
    if let ([value], Some(wide)) = (&mut args[..], widened(&call.function))
        && value.data_type(schema)?.is_signed_integer()
    {
        *value = cast(value.clone(), schema, wide)?;
    }
    if args.is_empty() {
        args.push(lit(1i64));
    }
    let function = aggregate_function(session, &call.function, call.distinct, &mut args, schema)?;
    // An application's function may take another encoding than ours.
    if Origin::of_aggregate(&function) == Origin::Application {
        let fields = args.iter().map(|arg| arg.return_field(schema)).collect::<Result<Vec<_>>>()?;
        let taken = args.into_iter().zip(fields_with_udf(&fields, &*function)?);
        args = taken
            .map(|(arg, to)| cast(arg, schema, to.data_type().clone()))
            .collect::<Result<_>>()?;
    }
    let order = call.order.iter().filter(|_| !is_order_free(&call.function));
    let order = order.map(|key| order::key(key, schema)).collect::<Result<Vec<_>>>()?;
    let modifiers =
        Modifiers { distinct: call.distinct, order: &order, ignore_nulls: call.ignore_nulls };
    let function = honouring(function, &args, modifiers, schema)?;
    let function = AggregateExprBuilder::new(function, args)
        .schema(schema.clone())
        .alias(name(call.output))
        .order_by(order)
        .with_distinct(call.distinct)
        .with_ignore_nulls(call.ignore_nulls);
    Ok(Arc::new(function.build()?))
}

/// It may widen the arguments. The result is then cast back, which fails if it does not fit.
pub(super) fn aggregate_function(
    session: &SessionState,
    name: &str,
    is_distinct: bool,
    args: &mut [Physical],
    schema: &Schema,
) -> Result<Arc<AggregateUDF>> {
    if let ("sum", [value]) = (name, args)
        && let Some(roomy) = sum::roomy_type(&value.data_type(schema)?)
    {
        if !is_distinct {
            return Ok(sum::checked().into());
        }
        *value = cast(value.clone(), schema, roomy)?;
    }
    session.udaf(name)
}

/// The arguments of an aggregate or window call.
pub(super) fn arguments(args: &[Expr], schema: &Schema) -> Result<Vec<Physical>> {
    let argument = |arg: &Expr| match arg {
        Expr::Column(column) => col(&name(*column), schema),
        Expr::Literal(literal) => Ok(lit(to_scalar(literal).map_err(to_engine)?)),
        _ => internal_err!("an argument of a call is neither a column nor a literal"),
    };
    args.iter().map(argument).collect()
}

fn argument_schema(call: &AggregateCall, columns: &Columns) -> Result<SchemaRef> {
    let mut read = Vec::new();
    call.for_each_column(&mut |column| read.push(column));
    let fields = distinct(read).into_iter().map(|column| {
        let data_type = to_arrow(&columns[column].data_type).map_err(to_engine)?;
        Ok(Field::new(name(column), data_type, true))
    });
    Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
}

fn grouped_empty(function: &AggregateFunctionExpr, schema: &Schema) -> Result<Vec<ScalarValue>> {
    let order = function.order_bys().iter().map(|key| key.expr.clone());
    let row = (function.expressions().into_iter().chain(order))
        .map(|value| Ok(new_null_array(&value.data_type(schema)?, 1)))
        .collect::<Result<Vec<_>>>()?;
    let mut groups = function.create_groups_accumulator()?;
    groups.update_batch(&row, &[0], Some(&BooleanArray::from(vec![false])), 1)?;
    groups.state(EmitTo::All)?.iter().map(|part| ScalarValue::try_from_array(part, 0)).collect()
}
