//! Where the rows of a finished stage are. Whatever reads them in place runs on the same workers.

use super::{Have, Inputs, Placer, Streams, Workers};
use crate::optimizer::groups::{Hash, Op, Route, Site, Stored, View, Whole};
use crate::plan::{ColumnId, Scan, SortKey};
use crate::property::{StreamHave, WorkerHave};
use crate::stack::descend;

impl Placer<'_> {
    /// What the rows have, as far as the columns that `scan` reads can say it.
    pub(super) fn stored_have(&mut self, stored: &Stored, scan: &Scan) -> Option<Have> {
        let read = |column: ColumnId| stored.read_by(scan, column);
        let site = Some(stored.site).filter(|site| *site != (self.cluster.workers, 0));
        let terms = &mut self.space.terms;
        let mut workers = match &stored.have.workers {
            WorkerHave::Single => Workers::Single,
            WorkerHave::Hashed(hashing) => Workers::Hashed(terms.hash_at(hashing, site)),
            WorkerHave::Custom(custom) => Workers::Hashed(terms.custom(custom)),
            WorkerHave::Ranged(order) => Workers::Hashed(terms.by_ranges(order, None)),
            WorkerHave::Grid(grid) => Workers::Hashed(terms.on_grid(grid)),
            WorkerHave::Replicated => Workers::Replicated,
            WorkerHave::Unknown => Workers::Unknown,
        };
        let streams = match &stored.have.streams {
            StreamHave::One => Streams::One,
            StreamHave::Hashed(hashing) => Streams::Hashed(terms.hash(hashing)),
            StreamHave::Fixed => Streams::Fixed,
            StreamHave::Multiple => Streams::Multiple,
        };
        let key = |key: &SortKey| Some(SortKey { column: read(key.column)?, ..*key });
        let order = terms.orders.collect(stored.have.sorted.iter().map_while(key));
        let has_copies = workers.grid().is_some_and(|grid| terms.copies(grid) > 1);
        let have = Have { workers, streams, order }.map_hashes(|hash| {
            let keys = terms.keys.get(hash.keys).iter().map(|key| read(*key));
            let keys = keys.collect::<Option<Vec<_>>>()?;
            Some(Hash { keys: terms.keys.intern(&keys), ..hash })
        });
        workers = if has_copies { Workers::Copied(have.workers.grid()?) } else { have.workers };
        Some(Have { workers, ..have })
    }

    /// The workers that the stage of an operator is bound to, if any. `None` if there are several.
    pub(super) fn site_of(&self, op: Op, inputs: Inputs) -> Option<Option<Site>> {
        let all = Some((self.cluster.workers, 0));
        let is_single = inputs[0].is_some_and(|it| it.have.workers == Workers::Single);
        let mut site = match op.view() {
            View::Exchange(_, route) if op.is_remote() => {
                let terms = &self.space.terms;
                let is_custom = matches!(terms.routes[route], Route::Hash(it) if it.is_custom());
                return Some(all.filter(|_| is_custom));
            }
            _ if is_single => return Some(None),
            _ if let Some(stored) = self.space.stored_by(op) => Some(stored.site),
            View::Scan(_, details) => {
                all.filter(|_| !self.space.terms.scan(details).table.layout.keys().is_empty())
            }
            View::Whole(details) => match self.space.terms.whole(details) {
                Whole::SharedScan(scan) => {
                    let shared = self.shared.get(scan.source)?;
                    descend(|| self.site_of(shared.op, shared.inputs))?
                }
                Whole::Extension(_) => all,
                _ => None,
            },
            View::Output(..) => all,
            _ => None,
        };
        for input in inputs.into_iter().flatten() {
            let own = descend(|| self.site_of(input.op, input.inputs))?;
            (own.is_none() || site.is_none() || own == site).then_some(())?;
            site = site.or(own);
        }
        Some(site)
    }
}
