//! What rows have on a grid.

use super::{Candidate, Placer, Workers};
use crate::optimizer::groups::{GroupId, Hash, Op, Route, View};
use crate::plan::{JoinKind, Scope};
use crate::rule::OpKind;

impl Placer<'_> {
    /// Rows that have the key of every axis are in one cell, and so are hashed like any others.
    pub(super) fn in_cells(&self, grid: Hash) -> Workers {
        if self.space.terms.copies(grid) > 1 {
            Workers::Copied(grid)
        } else {
            Workers::Hashed(grid)
        }
    }

    /// Whether an operator can run on the copies of rows in a grid.
    pub(super) fn takes_copies(&self, op: Op) -> bool {
        let terms = &self.space.terms;
        let is_stable = |condition| !terms.conjuncts(condition).any(|part| part.is_volatile);
        match op.view() {
            View::Join(kind, on) => kind == JoinKind::Inner && is_stable(terms.joins[on].filter),
            View::Filter(condition) => is_stable(condition),
            View::Whole(details) => {
                op.kind == OpKind::Project && !terms.details(details).is_volatile
            }
            View::Exchange(scope, route) => {
                scope == Scope::Local
                    && !matches!(self.space.terms.routes[route], Route::OwnShare(_))
            }
            _ => false,
        }
    }

    /// Where the pairs of an inner join are, if its inputs meet on one grid.
    pub(super) fn joined_on_grid(
        &mut self,
        group: GroupId,
        inputs: [&Candidate; 2],
    ) -> Option<Workers> {
        let [mut grid, other] = [
            self.space.terms.grid(inputs[0].have.workers.grid()?)?,
            self.space.terms.grid(inputs[1].have.workers.grid()?)?,
        ];
        let facts = &self.space[group].facts;
        (grid.axes.len() == other.axes.len()).then_some(())?;
        for (own, other) in grid.axes.iter_mut().zip(other.axes) {
            let keys = own.key.zip(other.key);
            let differ =
                keys.is_some_and(|(a, b)| facts.representative(a) != facts.representative(b));
            (own.share == other.share && !differ).then_some(())?;
            own.key = own.key.or(other.key);
        }
        let grid = self.space.terms.on_grid(&grid);
        Some(self.in_cells(grid))
    }
}
