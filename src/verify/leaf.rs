//! The operators that rows start from.

use rustc_hash::FxHashMap;

use super::node::Check;
use super::rows::{Function, OrderKey, Reach, Rows, Streams};
use crate::Result;
use crate::catalog::Layout;
use crate::plan::{Expr, Scan, ScanMode, SharedScan, Values};

impl<'a> Check<'a> {
    pub fn scan(&self, scan: &Scan) -> Result<Rows<'a>> {
        let table = &*scan.table;
        let reach = match (&table.layout, scan.mode) {
            (Layout::Replicated, ScanMode::Stored) if self.tasks > 1 => Reach::Replicated,
            (Layout::Replicated, ScanMode::Stored) => Reach::Single,
            (Layout::Replicated, ScanMode::OneCopy) => self.on_one_worker("one copy is read")?,
            (Layout::Replicated, ScanMode::Share) => self.on_all_workers("the shares are read")?,
            (_, ScanMode::OneCopy | ScanMode::Share) => {
                return Err(self.refuse("the table is not replicated, so it has no copies"));
            }
            (Layout::Single, _) => self.on_one_worker("the table is stored")?,
            (Layout::Spread | Layout::Hash(..) | Layout::Range(..), _) => {
                self.on_all_workers("the table is stored")?
            }
        };
        let mut rows = Rows::new(reach, self.parallel());
        let mut vars = FxHashMap::default();
        let mut stored = |rows: &mut Rows, position: usize| {
            *vars.entry(position).or_insert_with(|| {
                let var = rows.hidden_value();
                let is_nullable = table.columns.get(position).is_none_or(|column| column.nullable);
                if !is_nullable || table.primary_key.contains(&position) {
                    rows.facts.reject_null(var);
                }
                var
            })
        };
        for &(column, position) in &scan.columns {
            let Some(declared) = table.columns.get(position) else {
                return Err(self.refuse(format!("the table has no column {position}")));
            };
            self.expect_type(column, &declared.data_type)?;
            let var = stored(&mut rows, position);
            rows.columns.insert(column, var);
        }
        if !table.primary_key.is_empty() {
            let key: Vec<_> = table.primary_key.iter().map(|key| stored(&mut rows, *key)).collect();
            rows.set_unique(key);
        }
        let function = match &table.layout {
            Layout::Hash(_, function) => Some(Function::Hash(function.clone())),
            Layout::Range(keys, bounds) => {
                Some(Function::Ranges(vec![(false, false); keys.len()], bounds.clone()))
            }
            Layout::Spread | Layout::Replicated | Layout::Single => None,
        };
        if let (Some(function), Reach::Spread) = (function, reach) {
            let keys = table.layout.keys().iter().map(|key| stored(&mut rows, *key)).collect();
            rows.worker.hash(&mut rows.facts, &function, keys);
        }
        for key in &table.sorted_by {
            let var = stored(&mut rows, key.column);
            rows.order.push(OrderKey {
                var,
                descending: key.descending,
                nulls_first: key.nulls_first,
            });
        }
        match &scan.filter {
            Some(condition) => self.filter(condition, rows),
            None => Ok(rows),
        }
    }

    pub fn shared_scan(&self, scan: &SharedScan, mut stored: Rows<'a>) -> Result<Rows<'a>> {
        let cause = "the shared rows are stored";
        match stored.reach {
            Reach::Single => self.on_one_worker(cause)?,
            Reach::Spread | Reach::Replicated => self.on_all_workers(cause)?,
        };
        let mut columns = FxHashMap::default();
        for &(new, old) in &scan.columns {
            self.expect_type(new, self.data_type(old)?)?;
            columns.insert(new, self.carried(&stored, old)?);
        }
        stored.columns = columns;
        Ok(stored)
    }

    pub fn values(&self, values: &Values) -> Result<Rows<'a>> {
        let mut rows = Rows::new(self.on_one_worker("values are made")?, Streams::One);
        for row in &values.rows {
            if row.len() != values.columns.len() {
                return Err(self.refuse(format!("each row needs {} cells", values.columns.len())));
            }
            for (cell, column) in row.iter().zip(&values.columns) {
                self.check_expr(cell, self.data_type(*column)?, &rows)?;
            }
        }
        for (position, &column) in values.columns.iter().enumerate() {
            let var = rows.add_column(column);
            let mut cells = values.rows.iter().map(|row| &row[position]);
            if let Some(first @ Expr::Literal(literal)) = cells.next()
                && literal.data_type.has_exact_equality()
                && cells.all(|cell| first == cell)
            {
                let constant = rows.facts.literal(literal);
                rows.facts.equate(var, constant);
            }
        }
        if values.rows.len() <= 1 {
            rows.set_unique([]);
        }
        Ok(rows)
    }

    /// Checks that the node's fragment runs on one worker, because that is where `cause` says.
    pub fn on_one_worker(&self, cause: &str) -> Result<Reach> {
        match self.tasks {
            1 => Ok(Reach::Single),
            tasks => {
                Err(self.refuse(format!("{cause} on one worker, but its fragment runs on {tasks}")))
            }
        }
    }

    /// Checks that the node's fragment runs on all workers, because that is where `cause` says.
    /// From version 2, a fragment's own tasks stand for all.
    pub fn on_all_workers(&self, cause: &str) -> Result<Reach> {
        match self.plan.cluster.workers {
            workers if workers == self.tasks || self.plan.stated_version >= 2 => Ok(self.reach()),
            workers => Err(self.refuse(format!(
                "{cause} on all {workers} workers, but its fragment runs on one; the rows need a \
                 gather to get there"
            ))),
        }
    }
}
