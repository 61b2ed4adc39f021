//! The FROM clause: its tables, and the columns that they make visible.

use std::mem::{replace, take};
use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, DataType, Expr, Function, FunctionArguments, JoinConstraint, JoinOperator,
    ObjectName, Spanned, TableAlias, TableFactor, TableWithJoins,
};
use datafusion::sql::sqlparser::tokenizer::Span;
use rustc_hash::FxHashSet;

use super::build::{
    alias, balanced, binary, call, cast, column, last_name, name_of, number, plain_arguments,
    quoted,
};
use super::{Definition, Reader, Result, Size, refuse_any, rename};
use crate::catalog::find_name;
use crate::error::did_you_mean;
use crate::frontend::sql::{Fault, invalid, limits, unsupported};

/// A column that a bare name or a `*` stands for.
#[derive(Clone)]
pub(super) struct Visible {
    pub name: String,
    pub origin: Origin,
}

#[derive(Clone)]
pub(super) enum Origin {
    Table(Rc<str>),
    /// The one value of a pair of columns in `USING`.
    Merged(Box<Expr>),
    /// Several tables have it. The binder would look on, and take that of an enclosing query.
    Ambiguous,
}

/// What a FROM clause, or a part of one, gives.
#[derive(Default)]
pub(super) struct Sources {
    pub visible: Vec<Visible>,
    /// Each table with all its columns.
    pub tables: Vec<(String, Vec<String>)>,
}

impl Visible {
    pub fn value(&self) -> Expr {
        match &self.origin {
            Origin::Table(table) => column(table, &self.name),
            Origin::Merged(value) => (**value).clone(),
            Origin::Ambiguous => Expr::Identifier(quoted(&self.name)),
        }
    }

    pub fn is_merged(&self) -> bool {
        matches!(self.origin, Origin::Merged(_))
    }
}

/// The names that several of the columns have.
pub(super) fn ambiguous<'a>(
    columns: impl Iterator<Item = &'a Visible>,
) -> impl Iterator<Item = Visible> {
    let (mut seen, mut noted) = (FxHashSet::default(), FxHashSet::default());
    let repeats =
        columns.map(|it| &it.name).filter(move |name| !seen.insert(*name) && noted.insert(*name));
    repeats.map(|name| Visible { name: name.clone(), origin: Origin::Ambiguous })
}

impl Sources {
    fn of_table(table: String, columns: Vec<String>) -> Self {
        let origin = Origin::Table(table.as_str().into());
        let visible =
            columns.iter().map(|name| Visible { name: name.clone(), origin: origin.clone() });
        Self { visible: visible.collect(), tables: vec![(table, columns)] }
    }

    fn append(&mut self, other: Self) -> crate::Result<()> {
        self.visible.extend(other.visible);
        self.tables.extend(other.tables);
        limits::JOINED_TABLES.check(self.tables.len())
    }

    /// The position of a column that `USING` names.
    fn find(&self, name: &str) -> crate::Result<usize> {
        let names = self.visible.iter().map(|column| &*column.name);
        if names.clone().filter(|other| *other == name).count() > 1 {
            return Err(invalid(format!("column `{name}` of USING is ambiguous")));
        }
        find_name("column", name, names)
            .map_err(|error| invalid(format!("on one side of USING, {error}")))
    }
}

impl Reader<'_> {
    pub(super) fn from(&mut self, from: &mut [TableWithJoins]) -> Result<Sources> {
        let (mut sources, outer) = (Sources::default(), self.special.clone());
        for item in from {
            let added = self.joins(item)?;
            self.enter(&added);
            sources.append(added)?;
        }
        self.special = outer;
        Ok(sources)
    }

    /// Brings merged columns into scope. Any column hides an outer one of its name.
    pub(super) fn enter(&mut self, sources: &Sources) {
        let count = |name: &str| sources.visible.iter().filter(|other| other.name == name).count();
        self.special.retain(|outer| count(&outer.name) == 0);
        let merged = sources.visible.iter().filter(|it| it.is_merged() && count(&it.name) == 1);
        self.special.extend(merged.cloned());
    }

    fn joins(&mut self, item: &mut TableWithJoins) -> Result<Sources> {
        let (mut left, outer) = (self.factor(&mut item.relation)?, self.special.clone());
        for join in &mut item.joins {
            self.enter(&left);
            let right = self.factor(&mut join.relation)?;
            self.enter(&right);
            if self.nesting.is_in_expression() {
                self.special.extend(ambiguous(left.visible.iter().chain(&right.visible)));
            }
            let operator = &mut join.join_operator;
            self.expressions(operator)?;
            left = join_sources(left, right, operator)?;
        }
        self.special = outer;
        Ok(left)
    }

    fn factor(&mut self, factor: &mut TableFactor) -> Result<Sources> {
        series_as_unnest(factor);
        let first_table = self.scanned.len();
        let (mut columns, alias) = match factor {
            TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } => {
                let error = unsupported(format!("the table function `{name}`"));
                return Err(Fault::at(name.span(), error));
            }
            TableFactor::Table {
                name,
                alias,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                ..
            } => {
                refuse_any([
                    ("TABLESAMPLE", "TABLESAMPLE", sample.is_some()),
                    ("ORDINALITY", "WITH ORDINALITY", *with_ordinality),
                    ("PARTITION", "PARTITION after a table", !partitions.is_empty()),
                    (
                        "FROM",
                        "a version or path of a table",
                        version.is_some() || json_path.is_some(),
                    ),
                ])?;
                let span = name.span();
                let columns = self.table(name, alias).map_err(|error| Fault::at(span, error))?;
                if alias.is_none() {
                    return Ok(Sources::of_table(last_name(name), columns));
                }
                (columns, alias)
            }
            TableFactor::Derived { subquery, alias, sample, .. } => {
                refuse_any([("TABLESAMPLE", "TABLESAMPLE", sample.is_some())])?;
                (self.query(subquery)?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let sources = self.joins(table_with_joins)?;
                match alias {
                    None => return Ok(sources),
                    Some(alias) if sources.visible.iter().any(Visible::is_merged) => {
                        let error = unsupported("an alias for a join with USING");
                        return Err(Fault::at(alias.name.span, error));
                    }
                    Some(_) => (
                        super::select::marked(sources.visible.into_iter().map(|it| it.name)),
                        alias,
                    ),
                }
            }
            TableFactor::UNNEST { alias, array_exprs, with_ordinality, with_offset, .. } => {
                refuse_any([("OFFSET", "WITH OFFSET", *with_offset)])?;
                if take(with_ordinality) {
                    let lengths = array_exprs.iter().map(|it| call("array_length", [it.clone()]));
                    let longest = cast(call("greatest", lengths), DataType::BigInt(None));
                    array_exprs.push(call("generate_series", [number(1), longest]));
                }
                self.expressions(array_exprs)?;
                self.grow(Size { operators: 1, ..Size::default() })?;
                // How many columns there are depends on types, which only the binder knows.
                let Some(alias) = alias else {
                    return Ok(Sources::of_table(String::new(), Vec::new()));
                };
                let columns = alias.columns.iter().map(|column| name_of(&column.name)).collect();
                return Ok(Sources::of_table(name_of(&alias.name), columns));
            }
            other => {
                let construct = match other {
                    TableFactor::Pivot { .. } => "PIVOT",
                    TableFactor::Unpivot { .. } => "UNPIVOT",
                    TableFactor::MatchRecognize { .. } => "MATCH_RECOGNIZE",
                    _ => "this kind of table function",
                };
                return Err(Fault::at(other.span(), unsupported(construct)));
            }
        };
        let alias =
            alias.get_or_insert_with(|| self::alias(&self.generate_name("subquery#"), Vec::new()));
        if !alias.columns.is_empty() {
            self.cover(first_table);
        }
        rename(&mut columns, alias)?;
        Ok(Sources::of_table(name_of(&alias.name), columns))
    }

    /// The columns of a table, a view or a `WITH` query.
    fn table(
        &mut self,
        written: &mut ObjectName,
        alias: &mut Option<TableAlias>,
    ) -> crate::Result<Vec<String>> {
        // A dump's tables of one name are told apart as `SCHEMA_TABLE`.
        if let [.., schema, _] = &written.0[..]
            && let Some(schema) = schema.as_ident().map(name_of)
            && let whole = format!("{schema}_{}", last_name(written))
            && self.tables.get(&whole).is_some()
        {
            alias.get_or_insert_with(|| self::alias(&last_name(written), Vec::new()));
            *written = vec![quoted(&whole)].into();
        }
        let (name, is_bare) = (last_name(written), written.0.len() == 1);
        let common = self.common.iter().rfind(|common| is_bare && common.name == name);
        let Definition { columns, size } = if let Some(common) = common {
            *written = vec![quoted(&common.bound_name)].into();
            alias.get_or_insert_with(|| self::alias(&name, Vec::new()));
            common.definition.clone()
        } else if let Some(view) = self.views.get(&name) {
            view.clone()
        } else if let Some(table) = self.tables.get(&name) {
            let columns = table.column_names();
            self.scanned.push(name);
            Definition {
                size: Size { tables: 1, operators: 1, terms: columns.len(), depth: 0 },
                columns,
            }
        } else {
            let defined = self.common.iter().map(|common| &common.name).chain(self.views.keys());
            let hint = did_you_mean(&name, defined.map(String::as_str).chain(self.tables.names()));
            return Err(invalid(format!("there is no table `{name}`{hint}")));
        };
        self.grow(size)?;
        Ok(columns)
    }
}

/// Spells the table functions `generate_series` and `range` by their namesakes that give a list.
fn series_as_unnest(factor: &mut TableFactor) {
    let (name, args, own, with_ordinality) = match factor {
        TableFactor::Table {
            name, args: Some(args), alias, with_ordinality, sample: None, ..
        } if args.settings.is_none() => (last_name(name), &args.args, alias, *with_ordinality),
        TableFactor::Function { name, args, alias, with_ordinality, .. } => {
            (last_name(name), &*args, alias, *with_ordinality)
        }
        _ => return,
    };
    if let ("generate_series" | "range", Some(args)) = (&*name, plain_arguments(args)) {
        let mut named = own.take().unwrap_or_else(|| alias(&name, Vec::new()));
        if named.columns.is_empty() {
            named.columns = alias("", vec![quoted(&name)]).columns;
        }
        if with_ordinality && named.columns.len() == 1 {
            named.columns.extend(alias("", vec![quoted("ordinality")]).columns);
        }
        *factor = TableFactor::UNNEST {
            alias: Some(named),
            array_exprs: vec![call(&name, args.into_iter().cloned())],
            with_offset: false,
            with_offset_alias: None,
            with_ordinality,
        };
    }
}

/// The first of two columns that is not NULL. One that is itself such a choice is spliced in, since
/// each level of `coalesce` would double the expression.
fn either(pair: [Expr; 2]) -> Expr {
    let mut columns = Vec::new();
    for value in &pair {
        match value {
            Expr::Function(Function { args: FunctionArguments::List(list), .. }) => {
                columns.extend(plain_arguments(&list.args).into_iter().flatten());
            }
            column => columns.push(column),
        }
    }
    call("coalesce", columns.into_iter().cloned())
}

/// Spells `USING` and `NATURAL` as `ON`. The binder would take a merged column from one side, even
/// where that side is padded.
fn join_sources(
    mut left: Sources,
    mut right: Sources,
    operator: &mut JoinOperator,
) -> Result<Sources> {
    use JoinOperator as J;
    match operator {
        J::Semi(constraint) => *operator = J::LeftSemi(replace(constraint, JoinConstraint::None)),
        J::Anti(constraint) => *operator = J::LeftAnti(replace(constraint, JoinConstraint::None)),
        _ => {}
    }
    let (merge, constraint): (fn([Expr; 2]) -> Expr, _) = match operator {
        J::Join(it) | J::Inner(it) | J::CrossJoin(it) | J::Left(it) | J::LeftOuter(it) => {
            (|[left, _]| left, it)
        }
        J::LeftSemi(it) | J::LeftAnti(it) => (|[left, _]| left, it),
        J::Right(it) | J::RightOuter(it) | J::RightSemi(it) | J::RightAnti(it) => {
            (|[_, right]| right, it)
        }
        J::FullOuter(it) => (either, it),
        J::AsOf { .. } => return Err(Fault::at_word("ASOF", unsupported("ASOF JOIN"))),
        J::CrossApply | J::OuterApply => return Err(Fault::at_word("APPLY", unsupported("APPLY"))),
        _ => return Err(unsupported("this kind of join").into()),
    };
    let names: Vec<_> = match constraint {
        JoinConstraint::Using(names) => {
            names.iter().map(|name| (last_name(name), name.span())).collect()
        }
        JoinConstraint::Natural => {
            let is_shared = |it: &&Visible| right.visible.iter().any(|other| other.name == it.name);
            left.visible
                .iter()
                .filter(is_shared)
                .map(|it| (it.name.clone(), Span::empty()))
                .collect()
        }
        JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
    };
    let whole = (!names.is_empty()).then(|| (left.visible.clone(), right.visible.clone()));
    let mut equalities = Vec::new();
    for (name, span) in names {
        let find = |side: &Sources| side.find(&name).map_err(|error| Fault::at(span, error));
        let (kept, hidden) = (find(&left)?, find(&right)?);
        let pair = [left.visible[kept].value(), right.visible.remove(hidden).value()];
        equalities.push(binary(pair[0].clone(), BinaryOperator::Eq, pair[1].clone()));
        left.visible[kept].origin = Origin::Merged(Box::new(merge(pair)));
    }
    if !equalities.is_empty() {
        *constraint = JoinConstraint::On(balanced(equalities, &BinaryOperator::And));
    }
    match (operator, whole) {
        (J::LeftSemi(_) | J::LeftAnti(_), whole) => {
            Ok(Sources { visible: whole.map_or(left.visible, |(left, _)| left), ..left })
        }
        (J::RightSemi(_) | J::RightAnti(_), whole) => {
            Ok(Sources { visible: whole.map_or(right.visible, |(_, right)| right), ..right })
        }
        _ => {
            left.append(right)?;
            Ok(left)
        }
    }
}
