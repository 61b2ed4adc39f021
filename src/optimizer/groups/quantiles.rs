//! How the rows of a group can be cut into ranges.

use super::{GroupId, Space};
use crate::cost::cardinality::Quantiles;
use crate::plan::{ColumnId, Literal, SortKey};

/// Further keys are needless once no value has over this share of a range.
const SHARE_OF_RANGE: f64 = 0.25;

impl Space<'_> {
    /// The first keys of an order: enough to tell the ranges apart, as far as their values are known.
    pub fn range_keys<'o>(&self, group: GroupId, order: &'o [SortKey]) -> &'o [SortKey] {
        let mut columns = Vec::new();
        for key in order.iter().take_while(|key| self.quantiles(group, key.column).is_some()) {
            columns.push(key.column);
            if self[group].estimate.top_share(&columns) * f64::from(self.workers) < SHARE_OF_RANGE {
                break;
            }
        }
        &order[..columns.len()]
    }

    /// The bounds between so many ranges of these keys. There are none if a key's values are unknown.
    pub fn bounds(&self, group: GroupId, keys: &[SortKey], ranges: u32) -> Vec<Vec<Literal>> {
        let known = keys.iter().map(|key| Some((*key, self.quantiles(group, key.column)?)));
        let known: Option<Vec<_>> = known.collect();
        known.map_or(Vec::new(), |keys| Quantiles::bounds(&keys, ranges as usize))
    }

    pub fn quantiles(&self, group: GroupId, column: ColumnId) -> Option<Quantiles<'_>> {
        let stored = self.scans().find_map(|scan| {
            scan.columns.iter().find(|(own, _)| *own == column).map(|(_, at)| (&*scan.table, *at))
        });
        self[group].estimate.quantiles(column, &self.columns[column].data_type, stored)
    }
}
