//! The width at which the search prices an operator.
//!
//! It is no property that a need can name, and the inputs of an operator may differ in it. The true
//! widths are fitted to the finished plan.

use super::{Candidate, Inputs, Origin, Placer};
use crate::cost::cardinality::table_rows;
use crate::optimizer::groups::{GroupId, Op, Route, View, Whole};
use crate::plan::Scan;
use crate::rule::OpKind;

impl<'a> Placer<'a> {
    /// `None` if the operator cannot run there at all, such as on inputs of different workers.
    #[inline]
    pub fn place(
        &mut self,
        op: Op,
        group: GroupId,
        inputs: Inputs<'a>,
        origin: Origin<'a>,
    ) -> Option<Candidate<'a>> {
        let usual = self.space.workers;
        let tasks = match inputs {
            _ if self.space.is_resumed()
                && let Some((tasks, _)) = self.site_of(op, inputs)? =>
            {
                tasks
            }
            _ if op.is_narrowing() => usual.isqrt().max(2).min(usual),
            _ if let Some(asked) = op.asked_width() => asked.min(usual),
            _ if self.space.widths_vary => return self.place_by_size(op, group, inputs, origin),
            [Some(left), Some(right)] => left.tasks.max(right.tasks),
            [Some(input), _] if !op.is_remote() => input.tasks,
            _ => usual,
        };
        self.place_on(tasks, op, group, inputs, origin)
    }

    /// The tasks that it takes to read a table.
    pub(super) fn scan_width(&self, scan: &Scan) -> u32 {
        match self.space.widths_vary && scan.table.layout.keys().is_empty() {
            true => self.width_for(table_rows(&scan.table)),
            false => self.space.workers,
        }
    }

    /// A stage starts as wide as its rows call for, and widens for an operator that is worth it.
    fn place_by_size(
        &mut self,
        op: Op,
        group: GroupId,
        inputs: Inputs<'a>,
        origin: Origin<'a>,
    ) -> Option<Candidate<'a>> {
        let (space, usual) = (&self.space, self.space.workers);
        let tasks = match (op.view(), inputs) {
            (View::Scan(_, details), _) => self.scan_width(space.terms.scan(details)),
            (View::BuildFilter(.., source), _) => self.width_for(space[source].estimate.rows),
            (View::Whole(it), _) if let Whole::SharedScan(scan) = space.terms.whole(it) => {
                self.shared.get(scan.source)?.tasks
            }
            (View::Exchange(_, route), [Some(input), _]) if op.is_remote() => {
                match space.terms.routes[route] {
                    // The readers of copies are not known yet.
                    Route::Broadcast | Route::Relay => usual,
                    Route::Hash(hash) if hash.is_grid() => usual,
                    _ => self.width_for(input.load.rows),
                }
            }
            _ => {
                let spread = inputs.into_iter().flatten().filter(|it| it.have.workers.is_spread());
                spread.map(|input| input.tasks).max().unwrap_or(usual)
            }
        };
        let placed = self.place_on(tasks, op, group, inputs, origin)?;
        if !placed.have.workers.is_spread() || inputs[0].is_none() || op.kind == OpKind::Exchange {
            return Some(placed);
        }
        let own = placed.cost - placed.inputs().map(|input| input.cost).sum::<f64>();
        let wider = self.settings.width_for_time(own * f64::from(tasks)).min(usual);
        if wider <= tasks {
            return Some(placed);
        }
        // Its inputs' loads are shares of an even one, which holds at any width.
        let arena = self.space.arena;
        let widened =
            inputs.map(|input| input.map(|it| &*arena.alloc(Candidate { tasks: wider, ..*it })));
        let other = self.place_on(wider, op, group, widened, origin)?;
        let added = self.settings.price_of_task() * f64::from(wider - tasks);
        Some(if other.cost + added < placed.cost { Candidate { inputs, ..other } } else { placed })
    }

    fn width_for(&self, rows: f64) -> u32 {
        self.settings.width_for_rows(rows).min(self.space.workers)
    }
}
