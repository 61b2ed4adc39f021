//! Rows on a grid.
//!
//! While they are copied along some axis, they count as replicated, and little but a join on the same
//! grid may read them.

use super::facts::{Facts, Var};
use super::node::Check;
use super::rows::{Reach, Rows};
use crate::Result;
use crate::plan::{Exchange, ExchangeKind, JoinKind, Operator, Scope};
use crate::property::Grid;

/// An axis's share, and what gives a row's position on it, unless it is copied to all.
type Axis = (u32, Option<Var>);
pub(super) type Axes = Vec<Axis>;

impl<'a> Check<'a> {
    /// Puts rows that have just arrived into their cells.
    pub fn place_on_grid(&self, grid: &Grid, rows: &mut Rows<'a>) -> Result<()> {
        if !(1..=self.tasks).contains(&grid.cells()) {
            let (cells, tasks) = (grid.cells(), self.tasks);
            return Err(
                self.refuse(format!("its grid has {cells} cells, and may have from 1 to {tasks}"))
            );
        }
        let mut axes = Vec::new();
        for axis in &grid.axes {
            if let Some(key) = axis.key.filter(|key| !self.is_exact(*key)) {
                return Err(self.refuse(format!("equal values of `{}` may differ", self.name(key))));
            }
            axes.push((axis.share, axis.key.map(|key| self.var(rows, key)).transpose()?));
        }
        if self.tasks > 1 {
            rows.move_to_workers(Reach::Replicated, rows.streams);
            rows.settle_on(axes);
        }
        Ok(())
    }

    /// Refuses an operator that would count each copy in a grid, or take them for all rows.
    pub fn admit_copies(&self, input: &Rows) -> Result<()> {
        let takes_them = match &self.node.operator {
            Operator::Join(join) => join.kind == JoinKind::Inner,
            Operator::Exchange(Exchange { kind: ExchangeKind::OwnShare(_), .. }) => false,
            Operator::Exchange(exchange) => exchange.scope == Scope::Local,
            Operator::Filter(_) | Operator::Project(_) => true,
            Operator::SharedScan(_) | Operator::BuildFilter(_) => true,
            _ => false,
        };
        match input.is_copied_in_grid() && !takes_them {
            true => {
                Err(self.refuse("its input has copies in a grid, which only an inner join can use"))
            }
            false => Ok(()),
        }
    }
}

impl Rows<'_> {
    pub fn is_copied_in_grid(&self) -> bool {
        self.worker.grid.is_some() && self.reach == Reach::Replicated
    }

    /// Records the rows' grid. Once every axis has a key, each row is in one cell.
    pub fn settle_on(&mut self, axes: Axes) {
        let keys = axes.iter().filter(|(share, _)| *share > 1).map(|(_, key)| *key);
        if let Some(keys) = keys.collect::<Option<Vec<_>>>() {
            self.reach = Reach::Spread;
            self.facts.determine(keys, [self.worker.place]);
            self.tie_places();
        }
        self.worker.grid = Some(axes);
    }
}

/// Whether a pair that has these facts has the same position on each axis where both have one.
pub(super) fn meet(left: &Axes, right: &Axes, (pair, offset): (&Facts, usize)) -> bool {
    let agree = |(own, other): (&Axis, &Axis)| {
        own.0 == other.0 && own.1.zip(other.1).is_none_or(|(a, b)| pair.same(a, b.shifted(offset)))
    };
    left.len() == right.len() && left.iter().zip(right).all(agree)
}
