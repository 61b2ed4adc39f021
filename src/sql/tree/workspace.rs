//! The columns of one query, and the means to compute new ones.

use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr as Df, ident};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use rustc_hash::FxHashMap;

use super::scalar::{cast, columns_of};
use super::{Node, Op};
use crate::Result;
use crate::plan::{
    AggregateCall, Column, ColumnId, Columns, DataType, Expr, SortKey, Window, WindowCall,
};
use crate::sql::expr::{Scope, from_datafusion, to_datafusion};
use crate::sql::types::to_arrow;
use crate::sql::{refused, unsupported};

pub(in crate::sql) struct Workspace<'a> {
    pub columns: Columns,
    /// The names that the query gives to computed columns, after they were made.
    pub aliases: FxHashMap<ColumnId, Arc<str>>,
    /// The subplans that run only once. Each reads only earlier ones.
    pub shared: Vec<Node>,
    pub session: &'a SessionState,
    /// Holds the one time that `now()` has in this query.
    clock: SimplifyContext,
}

impl<'a> Workspace<'a> {
    pub fn new(session: &'a SessionState) -> Self {
        let clock = SimplifyContext::builder().with_current_time().build();
        Self {
            columns: Columns::default(),
            aliases: FxHashMap::default(),
            shared: Vec::new(),
            session,
            clock,
        }
    }

    pub fn new_column(&mut self, name: &str, data_type: DataType) -> ColumnId {
        self.columns.add(Column { name: name.into(), qualifier: None, data_type })
    }

    /// A new column of the same name and type.
    pub fn copy_column(&mut self, column: ColumnId) -> ColumnId {
        self.columns
            .add(Column { name: self.name_of(column).clone(), ..self.columns[column].clone() })
    }

    pub fn type_of(&self, column: ColumnId) -> DataType {
        self.columns[column].data_type.clone()
    }

    /// Gives a column of the result for each expression. Equal ones share a column.
    pub fn compute(&mut self, input: Node, exprs: Vec<Expr>) -> (Node, Vec<ColumnId>) {
        let (mut definitions, mut known) = (Vec::new(), FxHashMap::default());
        let mut column_of = |expr: Expr| match expr {
            Expr::Column(column) if input.columns.contains(column) => column,
            _ if !expr.is_volatile() && known.contains_key(&expr) => known[&expr],
            _ => {
                let column = self.column_for(&expr);
                known.insert(expr.clone(), column);
                definitions.push((column, expr));
                column
            }
        };
        let columns = exprs.into_iter().map(&mut column_of).collect();
        (input.project(definitions), columns)
    }

    pub fn compute_one(&mut self, input: Node, expr: Expr) -> (Node, ColumnId) {
        let (node, columns) = self.compute(input, vec![expr]);
        (node, columns[0])
    }

    /// A new column to hold an expression, named after it.
    pub fn column_for(&mut self, expr: &Expr) -> ColumnId {
        let mut named = expr;
        while let Expr::Cast(value, _) = named {
            named = value;
        }
        let name = match named {
            Expr::Column(column) => self.name_of(*column).clone(),
            Expr::Call { function, .. } if function.starts_with(char::is_alphabetic) => {
                function.replace(' ', "_").into()
            }
            _ => "expr".into(),
        };
        self.new_column(&name, expr.data_type(&self.columns))
    }

    pub fn name_of(&self, column: ColumnId) -> &Arc<str> {
        self.aliases.get(&column).unwrap_or(&self.columns[column].name)
    }

    /// A plain call of an aggregate function.
    pub fn call(&mut self, function: &str, args: Vec<Expr>, result: DataType) -> AggregateCall {
        AggregateCall {
            function: function.into(),
            args,
            distinct: false,
            filter: None,
            order: Vec::new(),
            ignore_nulls: false,
            mergeable: true,
            state: self.new_column(function, DataType::State),
            output: self.new_column(function, result),
        }
    }

    /// Numbers the rows of each partition from 1.
    pub fn number_rows(
        &mut self,
        input: Node,
        partition: Vec<ColumnId>,
        order: Vec<SortKey>,
    ) -> (Node, ColumnId) {
        let number = self.new_column("row_number", DataType::BigInt);
        let calls = vec![WindowCall::new("row_number", Vec::new(), number)];
        (input.then(Op::Window(Window { partition, order, calls })), number)
    }

    /// Copies a subtree. Gives the new id of each column that it defines.
    pub fn copy(&mut self, node: &Node) -> (Node, FxHashMap<ColumnId, ColumnId>) {
        fn renamed(node: &Node, new: &FxHashMap<ColumnId, ColumnId>) -> Node {
            let mut op = node.op.clone();
            op.rename(&mut |column| new.get(&column).copied().unwrap_or(column));
            Node::new(op, node.inputs.iter().map(|input| renamed(input, new)).collect())
        }
        let mut new = FxHashMap::default();
        node.for_each(&mut |node| {
            new.extend(
                node.op.defined().into_iter().map(|column| (column, self.copy_column(column))),
            );
        });
        (renamed(node, &new), new)
    }

    /// Folds constants, takes casts off columns, and factors what the arms of an OR share.
    ///
    /// Some functions, such as `now()`, can be evaluated only after this.
    pub fn simplify(&self, expr: Expr) -> Result<Expr> {
        if is_plain(&expr) {
            return Ok(expr);
        }
        // DataFusion holds some columns to be never NULL that are, so it is told of none.
        let field =
            |id: ColumnId| Ok(Field::new(id.0.to_string(), to_arrow(&self.type_of(id))?, true));
        let fields = columns_of([&expr]).iter().map(field).collect::<Result<_>>()?;
        let schema =
            DFSchema::from_unqualified_fields(fields, Default::default()).map_err(refused)?;
        let context = SimplifyContext::builder()
            .with_schema(Arc::new(schema))
            .with_config_options(self.session.config_options().clone())
            .with_query_execution_start_time(self.clock.query_execution_start_time())
            .build();
        let exported =
            to_datafusion(&expr, &self.columns, self.session, &|id| Ok(ident(id.0.to_string())))?;
        let simplified = ExprSimplifier::new(context).simplify(exported).map_err(refused)?;
        let imported = from_datafusion(&simplified, &mut Numbered(&self.columns))?;
        Ok(cast(imported, expr.data_type(&self.columns), &self.columns))
    }
}

/// Whether there is surely nothing to simplify.
fn is_plain(expr: &Expr) -> bool {
    match expr {
        Expr::Column(_) | Expr::Literal(_) => true,
        Expr::Compare(_, left, right) => match (&**left, &**right) {
            (Expr::Column(left), Expr::Column(right)) => left != right,
            (Expr::Column(_), Expr::Literal(value)) => {
                !value.is_null() && value.data_type != DataType::Boolean
            }
            _ => false,
        },
        _ => false,
    }
}

/// A scope in which the name of a column is its id.
struct Numbered<'a>(&'a Columns);

impl Scope for Numbered<'_> {
    fn columns(&self) -> &Columns {
        self.0
    }

    fn resolve(&mut self, expr: &Df) -> Result<Expr> {
        let id = expr.try_as_col().and_then(|column| column.name.parse().ok());
        id.map(|id| ColumnId(id).into()).ok_or_else(|| unsupported(expr.variant_name()))
    }
}
