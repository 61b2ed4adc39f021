//! Finds the row groups that cannot hold a wanted row.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType as Arrow, Schema};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::file::metadata::RowGroupMetaData;
use datafusion::physical_optimizer::pruning::PruningPredicate;

use super::part::{Part, Source};

impl Part {
    /// For each row group, whether any of its rows may meet the predicate.
    pub fn may_match(&self, predicate: &PruningPredicate) -> Vec<bool> {
        let groups = self.footer.metadata.metadata().row_groups();
        let statistics = Statistics { part: self, table: predicate.schema(), groups };
        predicate.prune(&statistics).unwrap_or_else(|_| vec![true; groups.len()])
    }
}

struct Statistics<'a> {
    part: &'a Part,
    table: &'a Schema,
    groups: &'a [RowGroupMetaData],
}

impl Statistics<'_> {
    fn source(&self, column: &Column) -> Option<(&Source, usize)> {
        let position = self.table.index_of(&column.name).ok()?;
        Some((&self.part.sources[position], position))
    }

    fn stored(&self, column: &Column) -> Option<StatisticsConverter<'_>> {
        let (Source::Field(at), position) = self.source(column)? else { return None };
        let (metadata, field) = (&self.part.footer.metadata, &self.part.footer.fields()[*at]);
        let data_type = field.data_type();
        if !bounds_hold(data_type, self.table.field(position).data_type()) {
            return None;
        }
        let converter = StatisticsConverter::try_new(
            field.name(),
            metadata.schema(),
            metadata.parquet_schema(),
        );
        let converter = converter.ok()?.with_missing_null_counts_as_zero(false);
        // Old writers compared bytes as signed numbers.
        let leaf = converter.parquet_column_index()?;
        let mut bounds = self.groups.iter().filter_map(|group| group.column(leaf).statistics());
        let is_signed = data_type.is_signed_integer() || data_type.is_temporal();
        (is_signed || !bounds.any(|bounds| bounds.is_min_max_deprecated())).then_some(converter)
    }

    /// A bound that the declared type cannot hold becomes unknown.
    fn declared(&self, column: &Column, bounds: &ArrayRef) -> Option<ArrayRef> {
        cast(bounds, self.table.field_with_name(&column.name).ok()?.data_type()).ok()
    }

    fn constant(&self, column: &Column) -> Option<ArrayRef> {
        let (Source::Constant(value), _) = self.source(column)? else { return None };
        value.to_array_of_size(self.groups.len()).ok()
    }
}

/// Most casts may change the order, and the bounds of floats leave NaN out.
fn bounds_hold(stored: &Arrow, declared: &Arrow) -> bool {
    let is_exact = |arrow: &Arrow| arrow.is_integer() || matches!(arrow, Arrow::Decimal128(..));
    match (stored, declared) {
        (Arrow::Timestamp(_, None), Arrow::Timestamp(_, None)) => true,
        _ => is_exact(stored) && is_exact(declared) || stored == declared && !stored.is_floating(),
    }
}

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.constant(column).or_else(|| {
            self.declared(column, &self.stored(column)?.row_group_mins(self.groups).ok()?)
        })
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.constant(column).or_else(|| {
            self.declared(column, &self.stored(column)?.row_group_maxes(self.groups).ok()?)
        })
    }

    fn num_containers(&self) -> usize {
        self.groups.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.stored(column)?.row_group_null_counts(self.groups).ok()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        let counts = self.part.groups.iter().map(|rows| rows.end - rows.start);
        Some(Arc::new(UInt64Array::from_iter_values(counts)))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
