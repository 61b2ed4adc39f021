//! Whether an operator reads columns that its input has, of the right types, and gives new ones.

use std::sync::Arc;

use super::{PlanBuilder, Relation};
use crate::plan::{ColumnId, ColumnSet, DataType, Expr};
use crate::property::{Need, WorkerNeed};
use crate::{Error, ErrorKind, Result};

impl PlanBuilder {
    pub(super) fn check_need(&self, place: &str, need: &Need, input: &Relation) -> Result<()> {
        if matches!(&need.workers, WorkerNeed::Custom(custom) if custom.keys.is_empty()) {
            return Err(malformed(format!("{place} needs a partitioning without keys")));
        }
        if matches!(need.workers, WorkerNeed::Grid(_)) {
            return Err(malformed(format!("{place} needs a grid, on which only joins run")));
        }
        self.check_columns(place, need.columns(), &input.available)
    }

    pub(super) fn named<N: AsRef<str>>(
        &self,
        place: &str,
        columns: impl IntoIterator<Item = (N, ColumnId)>,
        input: &Relation,
    ) -> Result<Vec<(Arc<str>, ColumnId)>> {
        let named: Vec<_> =
            columns.into_iter().map(|(name, id)| (name.as_ref().into(), id)).collect();
        self.check_columns(place, named.iter().map(|(_, id)| *id), &input.available)?;
        Ok(named)
    }

    pub(super) fn add_new(
        &self,
        place: &str,
        available: &mut ColumnSet,
        added: impl IntoIterator<Item = ColumnId>,
    ) -> Result<()> {
        match added.into_iter().find(|&id| self.columns.get(id).is_none() || !available.insert(id))
        {
            Some(id) => {
                Err(malformed(format!("{place} gives {}, which is not new", self.describe(id))))
            }
            None => Ok(()),
        }
    }

    pub(super) fn check_columns(
        &self,
        place: &str,
        read: impl IntoIterator<Item = ColumnId>,
        available: &ColumnSet,
    ) -> Result<()> {
        match read.into_iter().find(|&id| !available.contains(id) || self.columns.get(id).is_none())
        {
            Some(id) => Err(malformed(format!(
                "{place} reads {}, which its input lacks",
                self.describe(id)
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn check_expr(&self, place: &str, expr: &Expr, available: &ColumnSet) -> Result<()> {
        let column = |part: &Expr| if let Expr::Column(id) = part { Some(*id) } else { None };
        self.check_columns(place, expr.parts().filter_map(column), available)?;
        let fault = expr.mistyped_operand(&self.columns);
        fault.map_or(Ok(()), |fault| Err(malformed(format!("{place} {fault}"))))
    }

    pub(super) fn check_typed(
        &self,
        place: &str,
        expr: &Expr,
        expected: &DataType,
        available: &ColumnSet,
    ) -> Result<()> {
        self.check_expr(place, expr, available)?;
        match expr.data_type(&self.columns) {
            found if found == *expected => Ok(()),
            found => Err(malformed(format!("{place} has a {found} where it needs a {expected}"))),
        }
    }

    pub(super) fn check_arguments(
        &self,
        function: &str,
        args: &[Expr],
        filter: Option<ColumnId>,
        available: &ColumnSet,
    ) -> Result<()> {
        if !args.iter().all(|arg| matches!(arg, Expr::Column(_) | Expr::Literal(_))) {
            return Err(malformed(format!(
                "{function} takes columns and literals; project others first"
            )));
        }
        args.iter().try_for_each(|arg| self.check_expr(function, arg, available))?;
        filter.map_or(Ok(()), |filter| {
            self.check_typed(function, &filter.into(), &DataType::Boolean, available)
        })
    }

    pub(super) fn describe(&self, id: ColumnId) -> String {
        self.columns
            .get(id)
            .map_or("a column of another plan".into(), |column| format!("column `{}`", column.name))
    }
}

pub(super) fn malformed(message: String) -> Error {
    Error::new(ErrorKind::Plan, message)
}

pub(super) fn stranger() -> Error {
    malformed("a relation comes from another PlanBuilder".into())
}
