//! The columns of one query, and the means to compute new ones.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Node;
use crate::optimizer::normalize::Evaluator;
use crate::plan::*;

pub(crate) struct Workspace<'a> {
    pub columns: Columns,
    /// The names that the query gives to computed columns, after they were made.
    pub aliases: FxHashMap<ColumnId, Arc<str>>,
    /// The subplans that run only once. Each reads only earlier ones.
    pub shared: Vec<Node>,
    pub evaluator: &'a dyn Evaluator,
}

impl<'a> Workspace<'a> {
    pub fn new(evaluator: &'a dyn Evaluator) -> Self {
        Self {
            columns: Columns::default(),
            aliases: FxHashMap::default(),
            shared: Vec::new(),
            evaluator,
        }
    }

    pub fn new_column(&mut self, name: &str, data_type: DataType) -> ColumnId {
        self.columns.add_computed(name, data_type)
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
        AggregateCall::new(
            function,
            args,
            self.new_column(function, DataType::State),
            self.new_column(function, result),
        )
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
        (input.then(Operator::Window(Window { partition, order, calls })), number)
    }

    /// Groups once per set. Gives the column that holds each key, NULL where a set lacks it.
    pub fn grouping_sets(
        &mut self,
        input: Node,
        keys: &[ColumnId],
        (sets, set_id): (&[Vec<bool>], ColumnId),
        mut calls: Vec<AggregateCall>,
    ) -> (Node, Vec<ColumnId>) {
        let (expand, keys) = Expand::new(keys, sets, set_id, &mut calls, &mut self.columns);
        (
            input.then(Operator::Expand(expand)).aggregate([&keys[..], &[set_id]].concat(), calls),
            keys,
        )
    }

    /// The conditions that go below an operator, and those that stay above it. One that can fail
    /// does not overtake another, which may be its guard.
    pub fn sinking(
        &self,
        conditions: Vec<Expr>,
        can_sink: impl Fn(&Expr) -> bool,
    ) -> (Vec<Expr>, Vec<Expr>) {
        let mut is_guarded = false;
        conditions.into_iter().partition(|condition| {
            let sinks = can_sink(condition) && !(is_guarded && condition.can_fail(&self.columns));
            is_guarded |= !sinks;
            sinks
        })
    }

    /// Copies a subtree. Gives the new id of each column that it defines.
    pub fn copy(&mut self, node: &Node) -> (Node, FxHashMap<ColumnId, ColumnId>) {
        node.copy(|column| self.copy_column(column))
    }

    /// Makes a subtree run once. Gives a reader of it, which defines the same columns.
    pub fn store(&mut self, node: &Node) -> Node {
        let (stored, new) = self.copy(node);
        self.shared.push(stored);
        let columns = node.columns.iter().map(|column| (column, new[&column])).collect();
        Node::shared_scan(self.shared.len() - 1, columns)
    }
}
