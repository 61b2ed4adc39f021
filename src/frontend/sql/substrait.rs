//! DataFusion as the engine that Substrait plans are read for.

use datafusion::arrow::datatypes::{Field, FieldRef};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::WindowFunctionDefinition;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;

use super::bridge::expr::{result_type, window_function};
use super::bridge::types::{from_arrow, to_arrow};
use super::constants::Constants;
use super::{SqlPlanner, invalid, refused};
use crate::Result;
use crate::catalog::Catalog;
use crate::frontend::substrait::Engine;
use crate::optimizer::normalize::Evaluator;
use crate::plan::{Columns, DataType, Expr, Literal, LogicalPlan};

impl SqlPlanner {
    /// Reads a Substrait plan, whose functions must be among those that SQL has.
    pub(crate) fn plan_substrait(&self, bytes: &[u8], catalog: &Catalog) -> Result<LogicalPlan> {
        let engine = Functions { session: &self.session, constants: Constants::new(&self.session) };
        LogicalPlan::from_substrait_for(&engine, bytes, catalog)
    }
}

struct Functions<'a> {
    session: &'a SessionState,
    constants: Constants<'a>,
}

impl Evaluator for Functions<'_> {
    fn evaluate(&self, constant: &Expr, columns: &Columns) -> Result<Option<Literal>> {
        self.constants.evaluate(constant, columns)
    }
}

impl Engine for Functions<'_> {
    fn scalar_type(&self, function: &str, args: &[Expr], columns: &Columns) -> Result<DataType> {
        result_type(function, args, columns, self.session)
    }

    fn call_types(
        &self,
        function: &str,
        args: &[DataType],
        is_window: bool,
    ) -> Result<(Vec<DataType>, DataType)> {
        let found = window_function(function, self.session)?;
        if !is_window && self.session.udaf(function).is_err() {
            return Err(invalid(format!("`{function}` is not an aggregate function")));
        }
        let fields = args.iter().map(|arg| Ok(Field::new("", to_arrow(arg)?, true).into()));
        let fields: Vec<FieldRef> = fields.collect::<Result<_>>()?;
        let taken = match &found {
            WindowFunctionDefinition::AggregateUDF(it) => fields_with_udf(&fields, &**it),
            WindowFunctionDefinition::WindowUDF(it) => fields_with_udf(&fields, &**it),
        };
        let taken = taken.map_err(refused)?;
        let result = found.return_field(&taken, function).map_err(refused)?;
        let taken = taken.iter().map(|field| from_arrow(field.data_type()));
        Ok((taken.collect::<Result<_>>()?, from_arrow(result.data_type())?))
    }
}
