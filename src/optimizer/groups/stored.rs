//! The rows of a finished stage, as a leaf of the search for the rest of its plan.
//!
//! Rules see a scan of a table that stands for those rows. All that was known of them stays known.

use std::sync::Arc;

use super::traits::Traits;
use super::{GroupId, Op, Space, View};
use crate::catalog::{Layout, Table, TableColumn};
use crate::cost::cardinality::Estimate;
use crate::plan::{ColumnId, ColumnSet, DataType, Scan};
use crate::property::{Have, WorkerHave};

/// The workers of a stage: how many, and the first.
pub(crate) type Site = (u32, u32);

pub(crate) struct Stored {
    pub table: Arc<Table>,
    /// By position in the table. All else here speaks of these ids.
    pub columns: Vec<ColumnId>,
    pub have: Have,
    pub site: Site,
    /// Of the busiest worker, and of the busiest stream.
    pub skews: [f32; 2],
    estimate: Estimate,
    pub(super) traits: Traits,
    /// The aliases of the tables that its rows come from.
    pub(super) aliases: Vec<Arc<str>>,
    pub(super) equal: Vec<[ColumnId; 2]>,
    /// Rows that agree on the first list agree on the second.
    pub(super) dependencies: Vec<[Vec<ColumnId>; 2]>,
    pub(super) key: Option<Vec<ColumnId>>,
}

impl Stored {
    /// The id under which `scan` reads one of its columns, if it does.
    pub fn read_by(&self, scan: &Scan, column: ColumnId) -> Option<ColumnId> {
        scan.columns.iter().find(|(_, at)| self.columns[*at] == column).map(|(id, _)| *id)
    }

    /// Each column that `scan` gives, with the one that it holds.
    pub fn pairs(&self, scan: &Scan) -> Vec<(ColumnId, ColumnId)> {
        scan.columns.iter().map(|(id, at)| (*id, self.columns[*at])).collect()
    }

    /// Keeps rules from reading it twice.
    pub fn read_once(&mut self) {
        self.traits.is_deterministic = false;
    }

    pub(super) fn estimate_of(&self, scan: &Scan, wanted: &ColumnSet) -> Estimate {
        self.estimate.read_as(&self.pairs(scan), wanted)
    }
}

impl<'a> Space<'a> {
    /// Makes this the search for the rest of a plan.
    pub fn resume(&mut self, stored: &'a [Stored]) {
        self.stored = stored;
        self.adopt_filter_column();
    }

    /// Builds filters in the column that those of a given plan have.
    pub fn adopt_filter_column(&mut self) {
        let filter = self.columns.iter().find(|(_, it)| it.data_type == DataType::Filter);
        self.terms.filter_column = filter.map_or(self.terms.filter_column, |it| it.0);
    }

    /// Whether part of the query has run, so that hints about its tables may match nothing.
    pub fn is_resumed(&self) -> bool {
        !self.stored.is_empty()
    }

    /// The finished stage that a scan stands for.
    #[inline]
    pub fn stored(&self, scan: &Scan) -> Option<&'a Stored> {
        self.stored.iter().find(|stored| Arc::ptr_eq(&stored.table, &scan.table))
    }

    /// The same for an operator.
    #[inline]
    pub fn stored_by(&self, op: Op) -> Option<&'a Stored> {
        match op.view() {
            View::Scan(_, details) if self.is_resumed() => self.stored(self.terms.scan(details)),
            _ => None,
        }
    }

    /// Sums up so many `rows` of a group, for another search.
    pub fn store(
        &self,
        (group, rows): (GroupId, f64),
        name: &str,
        columns: &[ColumnId],
        (have, site, skews): (Have, Site, [f32; 2]),
    ) -> Stored {
        let (facts, traits) = (&self[group].facts, self[group].traits);
        let declared = columns.iter().map(|id| &self.columns[*id]);
        let declared = declared.map(|it| TableColumn::new(&it.name, it.data_type.clone()));
        // Bounds on cost take a spread table to need a stage of its own.
        let layout = match have.workers {
            WorkerHave::Unknown => Layout::Spread,
            WorkerHave::Replicated => Layout::Replicated,
            _ => Layout::Single,
        };
        let traits = Traits {
            is_deterministic: !traits.is_partial,
            is_stored_everywhere: layout == Layout::Replicated,
            may_be_ordered: !have.sorted.is_empty(),
            is_summary: false,
            is_join: false,
            ..traits
        };

        let is_key = |key: &[ColumnId]| facts.is_unique(&facts.closure(key.iter().copied()));
        let mut key = is_key(columns).then(|| columns.to_vec());
        if let Some(key) = &mut key {
            for at in (0..key.len()).rev() {
                let left_out = key.remove(at);
                if !is_key(key) {
                    key.insert(at, left_out);
                }
            }
        }
        let decided = |from: &[ColumnId]| {
            let closure = facts.closure(from.iter().copied());
            let to = columns.iter().filter(|it| closure.contains(**it) && !from.contains(it));
            Some([from.to_vec(), to.copied().collect()]).filter(|[_, to]| !to.is_empty())
        };
        let causes = [&[][..]].into_iter().chain(columns.chunks(1)).chain(key.as_deref());
        let equal = columns.iter().enumerate().flat_map(|(at, own)| {
            let is_equal = |it: &&_| facts.representative(**it) == facts.representative(*own);
            columns[..at].iter().filter(is_equal).map(|other| [*own, *other])
        });
        Stored {
            table: Table { rows: Some(rows), layout, ..Table::new(name, declared.collect()) }
                .into(),
            columns: columns.to_vec(),
            have,
            site,
            skews,
            estimate: self[group].estimate.clone().with_rows(rows),
            traits,
            aliases: self.tables(group),
            equal: equal.collect(),
            dependencies: causes.filter_map(decided).collect(),
            key,
        }
    }
}
