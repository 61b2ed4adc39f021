//! Writers and their commit.

use super::needs::serial;
use super::node::Check;
use super::rows::Rows;
use super::unfinished::Owed;
use crate::Result;
use crate::plan::{Commit, DataType, Write};
use crate::property::{Need, StreamNeed, WorkerNeed};

impl<'a> Check<'a> {
    pub fn write(&self, write: &'a Write, input: Rows<'a>) -> Result<Rows<'a>> {
        self.admit_finished(&input)?;
        let ranged = || Need::new(WorkerNeed::Ranged(write.order.clone()), StreamNeed::One);
        let need = if write.order.is_empty() { Need::default() } else { ranged() };
        self.require(&input, &need.sorted_by(&write.order))?;
        write.columns.iter().try_for_each(|(_, column)| self.var(&input, *column).map(drop))?;
        self.expect_type(write.file, &DataType::Varchar)?;
        self.expect_type(write.rows, &DataType::BigInt)?;
        let mut files = Rows::new(input.reach, input.streams);
        let (file, rows) = (files.add_column(write.file), files.add_column(write.rows));
        self.owe(&mut files, Owed::Commit { target: &write.target, file, rows });
        Ok(files)
    }

    pub fn commit(&self, commit: &Commit, files: Rows<'a>) -> Result<Rows<'a>> {
        if files.unfinished.is_empty() {
            return Err(self.refuse("no writer is below it"));
        }
        let read = (&commit.target, self.var(&files, commit.file)?, self.var(&files, commit.rows)?);
        self.admit(&files, |owed| {
            matches!(owed, Owed::Commit { target, file, rows } if (*target, *file, *rows) == read)
        })?;
        self.require(&files, &serial(&[]))?;
        self.expect_type(commit.total, &DataType::BigInt)?;
        let mut total = Rows::new(files.reach, files.streams);
        total.add_column(commit.total);
        total.set_unique([]);
        Ok(total)
    }
}
