//! What the fuzz targets share: a query to plan, and edits that keep a text well formed.

use std::ops::Range;
use std::sync::Arc;

use exchequer::Result;
use exchequer::catalog::Table;
use exchequer::plan::*;
use fastrand::Rng;

/// Filters the table, joins it with itself, groups the result, and keeps the first groups.
pub fn query(table: &Arc<Table>) -> Result<LogicalPlan> {
    let positions = Vec::from_iter(0..table.columns.len());
    let mut builder = PlanBuilder::new();
    let (mut left, own) = builder.scan_columns(table, "l", &positions)?;
    let (right, other) = builder.scan_columns(table, "r", &positions)?;
    for (column, stored) in own.iter().zip(&table.columns) {
        if let Some(max) = stored.statistics.max.clone() {
            left = builder.filter(left, Expr::from(*column).compare(Comparison::Less, max))?;
        }
    }
    let last = own.len() - 1;
    let joined =
        builder.join(left, right, Join::new(JoinKind::Inner, vec![(own[last], other[last])]))?;
    let call = builder.call("n", "count", Vec::new(), DataType::BigInt);
    let count = call.output;
    let grouped = builder.aggregate(joined, &own[..1], vec![call])?;
    let sorted = builder.sort(grouped, vec![SortKey::descending(count)])?;
    let first = builder.limit(sorted, 1, Some(10))?;
    builder.output(first, [("key", own[0]), ("n", count)])
}

/// Edits of single bytes seldom get past the syntax. So most edits put a copy of one word or
/// bracketed part in the place of another, or drop one.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let parts = parts(&data[..size]);
    let Some(old) = random.choice(&parts).filter(|_| random.u8(..4) > 0).cloned() else {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    };
    // What comes just before a part, such as a field's name, says what kind of part it is.
    let context = random.usize(..8);
    let before = |part: &Range<usize>| &data[part.start.saturating_sub(context)..=part.start];
    let alike = Vec::from_iter(parts.iter().filter(|part| before(part) == before(&old)));
    let new: &[u8] = match random.u8(..10) {
        0 => b"",
        1 => random.choice(EXTREMES).unwrap().as_bytes(),
        2 | 3 => &data[random.choice(&parts).unwrap().clone()],
        _ => &data[random.choice(alike).unwrap().clone()],
    };
    let edited = [&data[..old.start], new, &data[old.end..size]].concat();
    let size = edited.len().min(max_size);
    data[..size].copy_from_slice(&edited[..size]);
    size
}

const EXTREMES: [&str; 10] =
    ["0", "1", "-1", "1e308", "1e-308", "4294967295", "18446744073709551615", "null", "[]", "\"\""];

/// Where each word and each bracketed part lies, in JSON or in rules.
fn parts(text: &[u8]) -> Vec<Range<usize>> {
    let (mut parts, mut open, mut word) = (Vec::new(), Vec::new(), 0);
    for (at, byte) in text.iter().enumerate().filter(|(_, byte)| b"([{}]),: \n".contains(byte)) {
        // The name of a field stays.
        parts.extend((word < at && *byte != b':').then_some(word..at));
        word = at + 1;
        match byte {
            b'(' | b'[' | b'{' => open.push(at),
            b')' | b']' | b'}' => parts.extend(open.pop().map(|start| start..at + 1)),
            _ => {}
        }
    }
    parts
}
