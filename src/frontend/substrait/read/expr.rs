//! Expressions, in the place where they stand.

use ::substrait::proto::Expression;
use ::substrait::proto::expression::cast::FailureBehavior;
use ::substrait::proto::expression::field_reference::outer_reference::OuterReferenceType;
use ::substrait::proto::expression::field_reference::{ReferenceType, RootType};
use ::substrait::proto::expression::{
    Cast, FieldReference, IfThen, MultiOrList, RexType, SwitchExpression, reference_segment,
};
use ::substrait::proto::function_argument::ArgType;
use ::substrait::proto::r#type::{FixedChar, Kind, VarChar};

use super::value::retained;
use super::{Reader, column_at, malformed, required, unsupported};
use crate::Result;
use crate::frontend::substrait::interval::Interval;
use crate::optimizer::normalize::tree::scalar::{size, with_plain_zero};
use crate::optimizer::normalize::tree::{Node, Workspace};
use crate::optimizer::normalize::{Condition, Subqueries};
use crate::plan::{ColumnId, Comparison, DataType, Expr, Literal, Value};

/// What an expression sees, and what it leaves to be added to the rows.
pub(super) struct Place<'p> {
    pub columns: &'p [ColumnId],
    /// The rows, if window functions may be added to them.
    pub node: Option<Node>,
    pub subqueries: Subqueries,
    /// Whether the expression at hand may be left unevaluated.
    pub is_guarded: bool,
}

impl<'p> Place<'p> {
    pub fn among(columns: &'p [ColumnId]) -> Self {
        Self { columns, node: None, subqueries: Subqueries::default(), is_guarded: false }
    }

    pub fn over(node: Node, columns: &'p [ColumnId]) -> Self {
        Self { node: Some(node), ..Self::among(columns) }
    }

    /// The rows, joined to the subqueries found so far.
    pub fn take_node(&mut self, workspace: &mut Workspace) -> Result<Node> {
        let node =
            self.node.take().ok_or_else(|| malformed("a window function cannot stand here"))?;
        std::mem::take(&mut self.subqueries).join_to(node, workspace)
    }

    pub fn finish(mut self, workspace: &mut Workspace) -> Result<Node> {
        self.take_node(workspace)
    }
}

impl Reader<'_> {
    /// Reads expressions, and joins their subqueries to `node`.
    pub(super) fn expressions<'e>(
        &mut self,
        node: Node,
        columns: &[ColumnId],
        exprs: impl IntoIterator<Item = &'e Expression>,
    ) -> Result<(Node, Vec<Expr>)> {
        let mut place = Place::among(columns);
        let exprs = self.all(exprs, &mut place)?;
        let subqueries = place.subqueries.used_by(&exprs, &self.workspace.columns);
        Ok((subqueries.join_to(node, &mut self.workspace)?, exprs))
    }

    /// Gives a column for each expression.
    pub(super) fn compute<'e>(
        &mut self,
        node: Node,
        columns: &[ColumnId],
        exprs: impl IntoIterator<Item = &'e Expression>,
    ) -> Result<(Node, Vec<ColumnId>)> {
        let (node, exprs) = self.expressions(node, columns, exprs)?;
        Ok(self.workspace.compute(node, exprs))
    }

    /// Reads each conjunct of a predicate.
    pub(super) fn conditions(
        &mut self,
        columns: &[ColumnId],
        predicate: Option<&Expression>,
    ) -> Result<Vec<Condition>> {
        let conjuncts = predicate.map(|predicate| self.chain("and", predicate)).unwrap_or_default();
        self.within("condition", |this| {
            let read = |conjunct| {
                let mut place = Place::among(columns);
                let condition = this.condition(conjunct, &mut place)?;
                Ok(Condition::new(condition, place.subqueries, &this.workspace.columns))
            };
            conjuncts.into_iter().map(read).collect()
        })
    }

    /// The operands of a chain of calls of one function, however it is bracketed.
    pub(super) fn chain<'e>(&self, function: &str, expr: &'e Expression) -> Vec<&'e Expression> {
        let (mut operands, mut pending) = (Vec::new(), vec![expr]);
        while let Some(next) = pending.pop() {
            let arguments: Option<Vec<_>> = match &next.rex_type {
                Some(RexType::ScalarFunction(it))
                    if self.name(it.function_reference).is_ok_and(|it| it.stem() == function) =>
                {
                    let values =
                        it.arguments.iter().rev().map(|argument| match &argument.arg_type {
                            Some(ArgType::Value(value)) => Some(value),
                            _ => None,
                        });
                    values.collect()
                }
                _ => None,
            };
            match arguments {
                Some(arguments) => pending.extend(arguments),
                None => operands.push(next),
            }
        }
        operands
    }

    pub(super) fn all<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expression>,
        place: &mut Place,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr, place)).collect()
    }

    pub(super) fn condition(&mut self, expr: &Expression, place: &mut Place) -> Result<Expr> {
        let condition = self.expr(expr, place)?;
        self.boolean(condition)
    }

    /// As [`Self::expr`], where a bare column may also be the state of an aggregate.
    pub(super) fn passed_on(&mut self, expr: &Expression, place: &mut Place) -> Result<Expr> {
        match &expr.rex_type {
            Some(RexType::Selection(field)) => self.field(field, place).map(Expr::from),
            _ => self.expr(expr, place),
        }
    }

    pub(super) fn expr(&mut self, expr: &Expression, place: &mut Place) -> Result<Expr> {
        self.count_terms(1)?;
        let expr = required(expr.rex_type.as_ref(), "an expression")?;
        let expr = self.nested(|this| this.unsimplified(expr, place))?;
        // A constant that is guarded may never be evaluated, so it is no error if it cannot be.
        match place.is_guarded {
            true => Ok(self.workspace.simplify(expr.clone()).unwrap_or(expr)),
            false => self.workspace.simplify(expr),
        }
    }

    fn unsimplified(&mut self, expr: &RexType, place: &mut Place) -> Result<Expr> {
        match expr {
            RexType::Literal(literal) => self.literal(literal).map(Expr::Literal),
            RexType::Selection(field) => {
                let column = self.field(field, place)?;
                self.refuse_states(&[column]).map(|()| column.into())
            }
            RexType::ScalarFunction(function) => self.scalar_function(function, place),
            RexType::WindowFunction(function) => self.window_function(function, place),
            RexType::IfThen(choice) => {
                self.guarded(place, |this, place| this.if_then(choice, place))
            }
            RexType::SwitchExpression(it) => {
                self.guarded(place, |this, place| this.switch(it, place))
            }
            RexType::SingularOrList(list) => {
                let value = required(list.value.as_deref(), "the value to look for")?;
                let values = self.all([value].into_iter().chain(&list.options), place)?;
                let plain = |value| with_plain_zero(value, &self.workspace.columns);
                let mut values: Vec<_> = self.comparable(values)?.into_iter().map(plain).collect();
                Ok(Expr::InList(values.remove(0).into(), values))
            }
            RexType::MultiOrList(list) => self.rows_in_list(list, place),
            RexType::Cast(cast) => self.written_cast(cast, place),
            RexType::Subquery(subquery) => {
                self.within("subquery", |this| this.subquery(subquery, place))
            }
            RexType::DynamicParameter(parameter) => {
                let (number, bindings) =
                    (parameter.parameter_reference, &self.plan.parameter_bindings);
                let data_type =
                    self.data_type(required(parameter.r#type.as_ref(), "a parameter's type")?)?;
                match bindings
                    .iter()
                    .find(|it| it.parameter_anchor == number)
                    .and_then(|it| it.value.as_ref())
                {
                    Some(value) => self.cast(Expr::Literal(self.literal(value)?), data_type),
                    None if self.engine.is_some() => {
                        Err(malformed(format!("parameter {number} has no value")))
                    }
                    None => Ok(Expr::parameter(number.saturating_add(1), data_type)),
                }
            }
            RexType::Nested(_) => Err(unsupported("building a struct, a list or a map")),
            RexType::Lambda(_) | RexType::LambdaInvocation(_) => Err(unsupported("a lambda")),
            RexType::ExecutionContextVariable(_) => {
                Err(unsupported("an execution context variable"))
            }
        }
    }

    pub(super) fn guarded<T>(
        &mut self,
        place: &mut Place,
        read: impl FnOnce(&mut Self, &mut Place) -> Result<T>,
    ) -> Result<T> {
        let was_guarded = std::mem::replace(&mut place.is_guarded, true);
        let result = read(self, place);
        place.is_guarded = was_guarded;
        result
    }

    /// A copy of a value that is evaluated twice, which must then give the same.
    pub(super) fn again(&mut self, value: &mut Expr, place: &mut Place) -> Result<Expr> {
        self.count_terms(size(value))?;
        *value = place.subqueries.once(std::mem::replace(value, false.into()), &mut self.workspace);
        Ok(value.clone())
    }

    #[expect(deprecated, reason = "producers still count steps")]
    pub(super) fn field(&self, field: &FieldReference, place: &mut Place) -> Result<ColumnId> {
        let position = match required(field.reference_type.as_ref(), "the field")? {
            ReferenceType::DirectReference(segment) => match &segment.reference_type {
                Some(reference_segment::ReferenceType::StructField(it)) if it.child.is_none() => {
                    it.field
                }
                _ => return Err(unsupported("a reference to a part of a column")),
            },
            ReferenceType::MaskedReference(_) => return Err(unsupported("a masked reference")),
        };
        let outer = match &field.root_type {
            None | Some(RootType::RootReference(_)) => return column_at(place.columns, position),
            Some(RootType::OuterReference(outer)) => outer.outer_reference_type,
            Some(_) => return Err(unsupported("a reference into an expression or a lambda")),
        };
        let columns = match required(outer, "the target of an outer reference")? {
            OuterReferenceType::StepsOut(steps) => {
                self.outer.iter().rev().nth((steps as usize).wrapping_sub(1))
            }
            OuterReferenceType::RelReference(anchor) => {
                let lateral = self.lateral.iter().find(|(known, _)| *known == anchor);
                lateral.map(|(_, columns)| columns).or(self.anchors.get(&anchor))
            }
        };
        let column = columns.map(|columns| column_at(columns, position)).transpose()?;
        let mut visible = self.outer.iter().chain(self.lateral.iter().map(|(_, columns)| columns));
        let column = column.filter(|column| visible.any(|columns| columns.contains(column)));
        column.ok_or_else(|| malformed("an outer reference leads to no enclosing relation"))
    }

    /// DataFusion writes `CASE value WHEN` with the value as a first clause that has no result.
    fn if_then(&mut self, choice: &IfThen, place: &mut Place) -> Result<Expr> {
        let (value, clauses) = match choice.ifs.split_first() {
            Some((first, rest)) if first.then.is_none() => (first.r#if.as_ref(), rest),
            _ => (None, &choice.ifs[..]),
        };
        let tests = clauses.iter().map(|clause| required(clause.r#if.as_ref(), "an `if`"));
        let tests = self.all(value.into_iter().chain(tests.collect::<Result<Vec<_>>>()?), place)?;
        let results = clauses.iter().map(|clause| clause.then.as_ref()).collect();
        self.case(value.is_some(), tests, (results, choice.r#else.as_deref()), place)
    }

    fn switch(&mut self, switch: &SwitchExpression, place: &mut Place) -> Result<Expr> {
        let mut tests =
            vec![self.expr(required(switch.r#match.as_deref(), "the `match`")?, place)?];
        for clause in &switch.ifs {
            tests.push(Expr::Literal(self.literal(required(clause.r#if.as_ref(), "an `if`")?)?));
        }
        let results = switch.ifs.iter().map(|clause| clause.then.as_ref()).collect();
        self.case(true, tests, (results, switch.r#else.as_deref()), place)
    }

    /// If it `has_value`, that is the first of the tests, and the others are compared with it.
    fn case(
        &mut self,
        has_value: bool,
        tests: Vec<Expr>,
        (results, default): (Vec<Option<&Expression>>, Option<&Expression>),
        place: &mut Place,
    ) -> Result<Expr> {
        required(results.first(), "an `if`")?;
        let results = results.into_iter().map(|result| required(result, "a `then`"));
        let results =
            self.all(results.collect::<Result<Vec<_>>>()?.into_iter().chain(default), place)?;
        let (results, data_type) = self.alike(results)?;
        let tests = match has_value {
            true => self.comparable(tests)?,
            false => tests.into_iter().map(|test| self.boolean(test)).collect::<Result<_>>()?,
        };
        let mut tests = tests.into_iter();
        let mut args: Vec<_> = tests.by_ref().take(has_value.into()).collect();
        results
            .into_iter()
            .for_each(|result| args.extend(tests.next().into_iter().chain([result])));
        Ok(Expr::call(if has_value { "case of" } else { "case" }, args, data_type))
    }

    fn rows_in_list(&mut self, list: &MultiOrList, place: &mut Place) -> Result<Expr> {
        let (mut values, mut options) = (self.all(&list.value, place)?, Vec::new());
        for option in &list.options {
            if option.fields.len() != values.len() {
                return Err(malformed(format!(
                    "each option of the list needs {} fields",
                    values.len()
                )));
            }
            let mut equalities = Vec::new();
            for (value, field) in values.iter_mut().zip(&option.fields) {
                let (value, field) = (self.again(value, place)?, self.expr(field, place)?);
                equalities.push(self.compare(Comparison::Equal, value, field)?);
            }
            options.push(Expr::And(equalities));
        }
        Ok(Expr::Or(options))
    }

    fn written_cast(&mut self, cast: &Cast, place: &mut Place) -> Result<Expr> {
        let value = self.expr(required(cast.input.as_deref(), "the input of a cast")?, place)?;
        let declared = required(cast.r#type.as_ref(), "the type of a cast")?;
        let from = self.type_of(&value);
        let to = retained(self.data_type(declared)?, std::slice::from_ref(&from));
        let value = match cast.failure_behavior() {
            FailureBehavior::ReturnNull if from != to => {
                Expr::call("try_cast", vec![value], to.clone())
            }
            _ => Expr::Cast(value.into(), to.clone()),
        };
        // Our types have no precision or length, so what lies beyond is cut off here.
        let precision = match &declared.kind {
            Some(Kind::PrecisionTimestamp(it)) => it.precision,
            Some(Kind::PrecisionTimestampTz(it)) => it.precision,
            Some(Kind::PrecisionTime(it)) => it.precision,
            &Some(
                Kind::Varchar(VarChar { length, .. }) | Kind::FixedChar(FixedChar { length, .. }),
            ) if length > 0 => {
                return Ok(match self.workspace.simplify(value.clone()).unwrap_or(value) {
                    Expr::Literal(Literal { value: Value::Text(text), .. }) => {
                        String::from_iter(text.chars().take(length as usize)).as_str().into()
                    }
                    text => Expr::call("left", vec![text, i64::from(length).into()], to),
                });
            }
            _ => return Ok(value),
        };
        let is_whole = |text: &Expr| matches!(text, Expr::Literal(Literal { value: Value::Text(it), .. }) if !it.contains('.'));
        if self.is_from_us || from == DataType::Date || value.operands().all(is_whole) {
            return Ok(value);
        }
        let (function, step) = match precision {
            0 => ("date_trunc", "second".into()),
            3 => ("date_trunc", "millisecond".into()),
            6 => ("date_trunc", "microsecond".into()),
            1..9 => {
                let nanos = 10i64.pow(9 - precision as u32);
                ("date_bin", Expr::Literal(Interval { nanos, ..Interval::default() }.literal()))
            }
            _ => return Ok(value),
        };
        Ok(Expr::call(function, vec![step, value], to))
    }
}
