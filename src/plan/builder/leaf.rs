//! Operators without inputs.

use std::sync::Arc;

use super::check::malformed;
use super::{PlanBuilder, Relation};
use crate::Result;
use crate::catalog::Table;
use crate::plan::*;

impl PlanBuilder {
    /// Reads all columns of a table.
    pub fn scan(&mut self, table: &Arc<Table>) -> Result<Relation> {
        let positions: Vec<usize> = (0..table.columns.len()).collect();
        Ok(self.scan_columns(table, &table.name, &positions)?.0)
    }

    /// Reads the columns at `positions` of a table, and gives their ids in that order.
    pub fn scan_columns(
        &mut self,
        table: &Arc<Table>,
        alias: &str,
        positions: &[usize],
    ) -> Result<(Relation, Vec<ColumnId>)> {
        table.check_fields()?;
        let alias: Arc<str> = alias.into();
        let mut columns = Vec::with_capacity(positions.len());
        for &position in positions {
            let Some(stored) = table.columns.get(position) else {
                return Err(malformed(format!("table `{}` has no column {position}", table.name)));
            };
            let (name, data_type) = (stored.name.clone(), stored.data_type.clone());
            let column = Column { name, qualifier: Some(alias.clone()), data_type };
            columns.push((self.columns.add(column), position));
        }
        let ids: Vec<ColumnId> = columns.iter().map(|(id, _)| *id).collect();
        let scan =
            Scan { table: table.clone(), alias, columns, filter: None, mode: ScanMode::Stored };
        Ok((self.push(Operator::Scan(scan), Vec::new(), ids.iter().copied().collect()), ids))
    }

    /// Gives constant rows in new columns.
    pub fn values(&mut self, columns: Vec<ColumnId>, rows: Vec<Vec<Expr>>) -> Result<Relation> {
        let mut available = ColumnSet::default();
        self.add_new("values", &mut available, columns.iter().copied())?;
        for row in &rows {
            if row.len() != columns.len() {
                return Err(malformed(format!("each row of values needs {} cells", columns.len())));
            }
            for (cell, column) in row.iter().zip(&columns) {
                self.check_typed(
                    "values",
                    cell,
                    &self.columns[*column].data_type,
                    &ColumnSet::default(),
                )?;
            }
        }
        Ok(self.push(Operator::Values(Values { columns, rows }), Vec::new(), available))
    }
}
