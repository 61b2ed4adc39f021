//! Settles how each column writes its values, or says what the user must settle.

use super::evidence::{Evidence, Example, Kind};
use super::moment::DateOrder;
use super::nulls::Nulls;
use super::number::Mark;
use crate::Result;
use crate::engine::storage::fault;

/// How a column writes its values.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spelling {
    pub mark: Mark,
    pub order: DateOrder,
    pub nulls: Nulls,
}

/// How each column is spelled. One whose own values leave it open follows the others.
pub(super) fn spellings(
    columns: &[(&str, Kind, &Evidence)],
    separator: Option<u8>,
) -> Result<Vec<Spelling>> {
    let of_kinds = |kinds: &'static [Kind]| {
        columns.iter().filter(move |(_, kind, _)| kinds.contains(kind)).map(|column| column.2)
    };
    let numeric = of_kinds(&[Kind::Integer, Kind::Number]);
    let common_mark = unanimous(numeric.filter_map(|column| column.marks.only));
    let common_order = unanimous(of_kinds(&[Kind::Moment]).filter_map(|column| column.orders.only));

    let spelling = |&(name, kind, evidence): &(&str, Kind, &Evidence)| {
        let refuse = |example: &Example, cause: &str| {
            fault(example.file, format!("{example} in column `{name}` {cause}"))
        };
        let mark = match (evidence.marks.only.or(common_mark), &evidence.marks.open) {
            (None, Some(open)) if matches!(kind, Kind::Integer | Kind::Number) => {
                match (separator, open.text.contains(','), kind) {
                    (Some(b';'), false, Kind::Integer) => Mark::Comma,
                    (Some(b','), ..) | (_, true, Kind::Integer) => Mark::Point,
                    (Some(b';'), ..) | (_, true, _) => return Err(refuse(open, OPEN_MARK)),
                    _ => Mark::Point,
                }
            }
            (mark, _) => mark.unwrap_or_default(),
        };
        let order = match (evidence.orders.only.or(common_order), &evidence.orders.open) {
            (None, Some(open)) if kind == Kind::Moment => return Err(refuse(open, OPEN_ORDER)),
            (order, _) => order.unwrap_or_default(),
        };
        Ok(Spelling { mark, order, ..Spelling::default() })
    };
    columns.iter().map(spelling).collect()
}

const OPEN_MARK: &str = "may have a fraction or a thousands separator, and no other number shows \
    which; save the file without thousands separators and with commas between its cells, or declare \
    the column in schema.sql as INT or VARCHAR";

const OPEN_ORDER: &str = "may have the day or the month first, and no other date shows which; write \
    the dates as YYYY-MM-DD, or declare the column in schema.sql as VARCHAR";

fn unanimous<T: Copy + PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}
