//! Guesses which columns refer to the key of another table, from declarations, names and statistics.
//!
//! A wrong guess costs only room: a link is used when a query joins its two columns.

use crate::catalog::{Cells, ForeignKey, Table, TableColumn};
use crate::plan::DataType;

/// A column with no declaration or name to go by gets this many guesses.
const MOST_GUESSES: usize = 2;
const MOST_KEYS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Reference {
    pub evidence: Evidence,
    pub child: usize,
    pub column: usize,
    pub parent: usize,
    pub key: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    Declared,
    Name,
    Values,
}

/// A column that could hold keys.
struct Candidate<'a> {
    table: &'a Table,
    position: usize,
    column: &'a TableColumn,
    /// The different values in its sample, in rising order.
    values: Values<'a>,
}

enum Values<'a> {
    Numbers(Vec<f64>),
    Texts(Vec<&'a str>),
}

/// The likely references among sampled tables. They form no cycle.
pub(super) fn find(tables: &[&Table]) -> Vec<Reference> {
    let columns = tables.iter().map(|table| {
        Vec::from_iter((0..table.columns.len()).filter_map(|at| Candidate::of(table, at)))
    });
    let columns = Vec::from_iter(columns);
    let keys = Vec::from_iter(columns.iter().map(|columns| keys(columns)));
    let mut all = Vec::new();
    for (child, own) in
        columns.iter().enumerate().flat_map(|(at, own)| own.iter().map(move |it| (at, it)))
    {
        let is_own_key = keys[child].first().is_some_and(|key| key.position == own.position);
        let mut guesses = Vec::new();
        for (parent, keys) in keys.iter().enumerate().filter(|(parent, _)| *parent != child) {
            for key in keys {
                let judged = judge(own, key).filter(|it| !is_own_key || it.0 != Evidence::Values);
                let (column, key) = (own.position, key.position);
                guesses.extend(judged.map(|(evidence, fit)| {
                    (Reference { evidence, child, column, parent, key }, fit)
                }));
            }
        }
        guesses.sort_by(|a, b| a.0.evidence.cmp(&b.0.evidence).then(b.1.total_cmp(&a.1)));
        let best = guesses.first().map(|(reference, _)| reference.evidence);
        let guesses = guesses.into_iter().map(|(reference, _)| reference);
        all.extend(guesses.take_while(|it| Some(it.evidence) == best).take(MOST_GUESSES));
    }
    // Of the references in a cycle, the least sure one goes, or else that of the smallest table.
    all.sort_by_key(|it| (it.evidence, std::cmp::Reverse(tables[it.child].rows.map(f64::to_bits))));
    let mut kept = Vec::new();
    for reference in all {
        if !ancestors(reference.parent, &kept).contains(&reference.child) {
            kept.push(reference);
        }
    }
    kept
}

/// The table, and all that it refers to, directly or not.
pub(super) fn ancestors(table: usize, references: &[Reference]) -> Vec<usize> {
    let (mut found, mut next) = (vec![table], 0);
    while let Some(&table) = found.get(next) {
        for reference in references.iter().filter(|it| it.child == table) {
            if !found.contains(&reference.parent) {
                found.push(reference.parent);
            }
        }
        next += 1;
    }
    found
}

impl<'a> Candidate<'a> {
    fn of(table: &'a Table, position: usize) -> Option<Self> {
        let column = &table.columns[position];
        let Cells { values, texts } = table.sample.as_ref()?.column(&column.name)?;
        let mut numbers = Vec::from_iter(values.iter().copied().filter(|it| !it.is_nan()));
        let may_hold_keys = match &column.data_type {
            DataType::Varchar => column.statistics.width? <= 64.0,
            DataType::Date | DataType::Decimal { scale: 0, .. } => true,
            // Data frames write whole numbers so if some are missing.
            DataType::Double => numbers.iter().all(|it| it.fract() == 0.0),
            other => other.is_integer(),
        };
        numbers.sort_unstable_by(f64::total_cmp);
        numbers.dedup();
        (may_hold_keys && !numbers.is_empty()).then(|| {
            let values = texts.as_ref().map_or(Values::Numbers(numbers), |texts| {
                let mut texts = Vec::from_iter(texts.iter().map(|text| &**text));
                texts.sort_unstable();
                Values::Texts(texts)
            });
            Self { table, position, column, values }
        })
    }

    fn is_primary_key(&self) -> bool {
        self.table.primary_key == [self.position]
    }
}

/// A table's primary key, and then the first other columns that never repeat.
fn keys<'c, 'a>(columns: &'c [Candidate<'a>]) -> Vec<&'c Candidate<'a>> {
    let is_unique = |it: &&Candidate| it.column.statistics.distinct == it.table.rows;
    let mut keys = Vec::from_iter(columns.iter().filter(is_unique));
    keys.sort_by_key(|key| !key.is_primary_key());
    keys.truncate(MOST_KEYS);
    keys
}

/// Why a column may refer to a key, and how well their values fit, up to 1.
fn judge(own: &Candidate, key: &Candidate) -> Option<(Evidence, f64)> {
    let is_declared = |it: &ForeignKey| it.columns == [own.position] && it.table == key.table.name;
    if key.is_primary_key() && own.table.foreign_keys.iter().any(is_declared) {
        return Some((Evidence::Declared, 1.0));
    }
    let [is_date, is_key_date] = [own, key].map(|it| it.column.data_type == DataType::Date);
    let (mine, theirs) = (&own.column.statistics, &key.column.statistics);
    if is_date != is_key_date || mine.distinct? > 2.0 * key.table.rows? {
        return None;
    }
    let is_named = || is_named_after(&own.column.name, &key.table.name, &key.column.name);
    let (is_likely, fit) = match (&own.values, &key.values) {
        (Values::Texts(values), Values::Texts(keys)) => {
            let alike = mine.width?.min(theirs.width?) / mine.width?.max(theirs.width?);
            // Where the samples share a value, the column is no mere look-alike.
            let meets = values.iter().take(128).any(|text| keys.binary_search(text).is_ok());
            (alike > 0.6 || meets, alike.midpoint(meets.into()))
        }
        (Values::Numbers(values), Values::Numbers(_)) => {
            let (low, high) = (theirs.min.as_ref()?.point()?, theirs.max.as_ref()?.point()?);
            let inside =
                values.partition_point(|it| *it <= high) - values.partition_point(|it| *it < low);
            if inside * 2 <= values.len() {
                return None;
            }
            let place = |value: f64| (value - low) / (high - low).max(1.0);
            let reach = place(mine.max.as_ref()?.point()?);
            // Counts and amounts lie within a range of ids too, but crowd at its start.
            let is_spread =
                (0.3..1.1).contains(&reach) && place(values[values.len() * 9 / 10]) > 0.02;
            (is_date || is_spread, 1.0 - (1.0 - reach).abs())
        }
        _ => return None,
    };
    if is_named() {
        Some((Evidence::Name, fit))
    } else {
        is_likely.then_some((Evidence::Values, fit))
    }
}

/// Whether the names go together as `l_orderkey` and `o_orderkey` do, or `OwnerUserId` and `users.Id`.
fn is_named_after(column: &str, table: &str, key: &str) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    let stem = match key.split_once('_') {
        Some((prefix, rest)) if prefix.len() <= 3 && rest.len() > 4 => plain(rest),
        _ => plain(key),
    };
    let (column, table) = (plain(column), plain(table));
    let singular = match table.strip_suffix("ies") {
        Some(start) => format!("{start}y"),
        None => table.strip_suffix('s').unwrap_or(&table).into(),
    };
    let is_telling = stem.len() > 4 && column.ends_with(&stem);
    is_telling
        || column == singular
        || [singular, table].iter().any(|it| column.ends_with(&format!("{it}{stem}")))
}

#[cfg(test)]
mod tests {
    use super::is_named_after;

    #[test]
    fn names_tell_a_reference_in_the_usual_styles() {
        for (column, table, key, expected) in [
            ("l_orderkey", "orders", "o_orderkey", true),
            ("OwnerUserId", "users", "Id", true),
            ("company_id", "companies", "id", true),
            ("sold_date_sk", "date_dim", "d_date_sk", true),
            ("shop", "shops", "code", true),
            ("PostTypeId", "posts", "Id", false),
            ("id", "users", "id", false),
        ] {
            assert_eq!(is_named_after(column, table, key), expected, "{column}");
        }
    }
}
