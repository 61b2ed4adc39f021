//! The bits that tell which keys a row's grouping set lacks.

use super::unsupported;
use crate::Result;
use crate::plan::{ColumnId, DataType, Expr};

/// A `BIGINT` with a bit for each of the keys at `positions`, set if the row's set lacks it.
///
/// DataFusion's hidden column also `numbers_repeats` of a set, in the bits above those.
pub(crate) fn grouping_id(
    sets: &[Vec<bool>],
    set_id: ColumnId,
    positions: &[usize],
    numbers_repeats: bool,
) -> Result<Expr> {
    let mut args = vec![set_id.into()];
    for (number, set) in sets.iter().enumerate() {
        let repeats =
            sets[..number].iter().filter(|other| numbers_repeats && *other == set).count();
        let bits = positions.iter().try_fold(repeats as i64, |bits, &key| {
            Some(bits.checked_mul(2)? + i64::from(!set[key]))
        });
        let bits =
            bits.ok_or_else(|| unsupported("a grouping set that lacks one of over 63 keys"))?;
        args.extend([Expr::from(number as i32), bits.into()]);
    }
    Ok(Expr::call("case of", args, DataType::BigInt))
}
