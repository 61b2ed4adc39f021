//! What a join's rows have. [`super::pairing`] checks that its inputs meet.

use super::aggregate::ignores_repeats;
use super::facts::{Facts, Var};
use super::node::Check;
use super::pairing::{Meeting, Side};
use super::rows::{Hash, Level, Reach, Rows};
use super::scalar::columns_of;
use super::unfinished::Owed;
use crate::Result;
use crate::plan::{DataType, Join, JoinKind};

/// Shared scans that are joined with themselves double the facts each time.
const MAX_VARIABLES: usize = 1 << 20;

impl<'a> Check<'a> {
    pub fn join(&self, join: &Join, left: Rows<'a>, right: Rows<'a>) -> Result<Rows<'a>> {
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.keys.iter().copied().unzip();
        let left = Side { keys: self.vars(&left, &left_keys)?, rows: left };
        let right = Side { keys: self.vars(&right, &right_keys)?, rows: right };
        self.check_condition(join, &left.rows, &right.rows)?;
        self.check_unfinished(join, &left.rows, &right.rows)?;
        let meeting = self.meeting(join, &left, &right)?;
        if let Some(algorithm) = &join.algorithm {
            self.check_algorithm(algorithm, [&left.rows, &right.rows])?;
        }

        // From here on the sides are the main one, whose rows are never padded, and the other.
        let mirrored =
            matches!(join.kind, JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti);
        let probe_streams = left.rows.streams;
        let (main, other) = if mirrored { (right, left) } else { (left, right) };
        let mut rows = match join.kind {
            JoinKind::Inner | JoinKind::Semi | JoinKind::RightSemi => {
                self.inner(join, main, other, &meeting)
            }
            JoinKind::Left | JoinKind::Right => self.outer(join, main, other, &meeting),
            JoinKind::Full => self.full(join, main, other, &meeting),
            _ => main.rows,
        };
        if mirrored && meeting.streams.is_none() {
            // A shared build side's rows come out in any of the probe's streams.
            rows.move_to_streams(probe_streams);
        }
        let keeps_order =
            join.algorithm.as_ref().map_or(!join.keys.is_empty(), |it| it.keeps_order);
        if mirrored || !keeps_order || join.kind.is_null_aware() {
            rows.order.clear();
        }
        if let Some(mark) = join.mark {
            rows.add_column(mark);
        }
        Ok(rows)
    }

    fn check_condition(&self, join: &Join, left: &Rows, right: &Rows) -> Result<()> {
        join.keys.iter().try_for_each(|(a, b)| self.expect_type(*b, self.data_type(*a)?))?;
        match join.mark {
            Some(mark) if join.kind.has_mark() => self.expect_type(mark, &DataType::Boolean)?,
            None if !join.kind.has_mark() => {}
            _ => return Err(self.refuse("a mark join, and no other, needs a mark column")),
        }
        if join.kind.is_null_aware() && (join.keys.is_empty() || join.nulls_equal) {
            return Err(self.refuse("a null-aware join needs keys that do not match on NULL"));
        }
        if left.facts.len() + right.facts.len() > MAX_VARIABLES {
            return Err(self.refuse("it joins too many columns to be verified"));
        }
        let gives_both = join.kind.gives_left() && join.kind.gives_right();
        let given = self.node.columns.iter().copied().filter(|_| gives_both);
        let in_both = |id: &_| left.columns.contains_key(id) && right.columns.contains_key(id);
        if let Some(column) = given.chain(join.filter.iter().flat_map(columns_of)).find(in_both) {
            return Err(self.refuse(format!("both its inputs give column `{}`", self.name(column))));
        }
        let Some(filter) = &join.filter else { return Ok(()) };
        // Each pair of rows is judged once, unless both are copies.
        let reach = if left.reach == right.reach { left.reach } else { Reach::Spread };
        let mut pairs = Rows::new(reach, left.streams);
        left.columns.keys().chain(right.columns.keys()).for_each(|id| _ = pairs.add_column(*id));
        pairs.unfinished = [&left.unfinished[..], &right.unfinished[..]].concat();
        self.check_expr(filter, &DataType::Boolean, &pairs)?;
        self.check_volatility(filter, &pairs)
    }

    /// Checks the partial steps that pass through the join.
    fn check_unfinished(&self, join: &Join, left: &Rows, right: &Rows) -> Result<()> {
        use JoinKind::{Full, Inner, Left, Mark, NullAwareMark, Right};
        let is_cross = join.kind == Inner && join.keys.is_empty() && join.filter.is_none();
        let sides = [
            (
                left,
                right,
                join.kind.gives_left(),
                matches!(join.kind, Right | Full),
                matches!(join.kind, Left | Mark | NullAwareMark),
            ),
            (
                right,
                left,
                join.kind.gives_right(),
                matches!(join.kind, Left | Full),
                join.kind == Right,
            ),
        ];
        for (side, opposite, is_given, is_padded, keeps_every_row) in sides {
            let gives_opposite = is_given && join.kind.gives_left() && join.kind.gives_right();
            let opposite = opposite.unfinished.iter().filter(|_| gives_opposite);
            let loses_repeats = opposite.clone().any(|step| step.owed.is_merge());
            let invents_rows = opposite.clone().any(|step| step.owed.has_defaults());
            self.admit(side, |owed| match owed {
                // A row that stands for no rows must not count as a match.
                Owed::Merge { has_defaults, .. } if !is_given => !has_defaults,
                // A padded state stands for no rows, and not for a padded row.
                Owed::Merge { states, has_defaults } if is_padded => {
                    states.iter().all(|(_, call)| call.ignores_null_rows()) && !has_defaults
                }
                Owed::Merge { states, .. } if invents_rows => states.is_empty(),
                Owed::Merge { states, .. } => {
                    !loses_repeats || states.iter().all(|(_, call)| ignores_repeats(call))
                }
                Owed::Limit { .. } => keeps_every_row || is_cross,
                _ => false,
            })?;
        }
        Ok(())
    }

    /// An inner join, or a semi join, whose rows take hidden values from one of their matches.
    fn inner(
        &self,
        join: &Join,
        main: Side<'a>,
        mut other: Side<'a>,
        meeting: &Meeting,
    ) -> Rows<'a> {
        let Side { mut rows, keys } = main;
        absorb(&mut rows, &mut other);
        for ((&own, &theirs), (column, _)) in keys.iter().zip(&other.keys).zip(&join.keys) {
            if self.is_exact(*column) {
                rows.facts.equate(own, theirs);
            } else {
                rows.facts.determine([own], [theirs]);
                rows.facts.determine([theirs], [own]);
            }
            if !join.nulls_equal {
                rows.facts.reject_null(own);
                rows.facts.reject_null(theirs);
            }
        }
        let other = other.rows;
        let grid = match (rows.worker.grid.take(), other.worker.grid) {
            (Some(own), Some(theirs)) if rows.reach == Reach::Replicated => Some(
                own.iter().zip(theirs).map(|(own, theirs)| (own.0, own.1.or(theirs.1))).collect(),
            ),
            (own, theirs) => own.or(theirs),
        };
        if other.reach == Reach::Spread {
            rows.reach = Reach::Spread;
        }
        rows.facts.equate(rows.worker.place, other.worker.place);
        add_hashes(&mut rows.worker, other.worker.hashes, &rows.facts);
        if meeting.streams.is_some() {
            rows.facts.equate(rows.stream.place, other.stream.place);
            add_hashes(&mut rows.stream, other.stream.hashes, &rows.facts);
        }
        let own_columns = rows.columns.clone();
        rows.columns.extend(other.columns);
        join.filter.iter().for_each(|filter| self.assume(filter, &mut rows));
        if join.kind == JoinKind::Inner {
            pair_rows(&mut rows, other.row);
            rows.unfinished.extend(other.unfinished);
        } else {
            rows.facts.determine([rows.row], [other.row]);
            rows.columns = own_columns;
        }
        grid.into_iter().for_each(|axes| rows.settle_on(axes));
        rows
    }

    fn outer(
        &self,
        join: &Join,
        main: Side<'a>,
        mut other: Side<'a>,
        meeting: &Meeting,
    ) -> Rows<'a> {
        let Side { mut rows, keys } = main;
        if !join.nulls_equal {
            other.keys.iter().for_each(|key| other.rows.facts.reject_null(*key));
        }
        let present = pad(&mut other.rows);
        let present = present.shifted(absorb(&mut rows, &mut other));

        // Whether a row matches, and with what keys, follows from what the condition reads of it.
        let outcome = || other.keys.iter().copied().chain([present]);
        rows.facts.determine([rows.row], outcome());
        if let Some(read) =
            join.filter.as_ref().map_or(Some(Vec::new()), |filter| self.arguments(filter, &rows))
        {
            rows.facts.determine(keys.iter().copied().chain(read), outcome());
        }
        let exact = join.keys.iter().map(|(column, _)| self.is_exact(*column));
        let pairs = keys.iter().copied().zip(other.keys.iter().copied()).zip(exact);
        let pairs = pairs.filter_map(|(pair, is_exact)| is_exact.then_some(pair));
        let same_worker = (rows.worker.place, other.rows.worker.place);
        rows.facts.equate_if_present(present, pairs.chain([same_worker]).collect());

        let other = other.rows;
        add_hashes(&mut rows.worker, other.worker.hashes, &rows.facts);
        if meeting.streams.is_some() {
            add_hashes(&mut rows.stream, other.stream.hashes, &rows.facts);
        }
        pair_rows(&mut rows, other.row);
        rows.columns.extend(other.columns);
        rows.unfinished.extend(other.unfinished);
        rows
    }

    fn full(
        &self,
        join: &Join,
        left: Side<'a>,
        mut right: Side<'a>,
        meeting: &Meeting,
    ) -> Rows<'a> {
        let mut rows = left.rows;
        let is_exact = |hashes: &&[Hash; 2]| {
            hashes.iter().all(|hash| hash.unless_null.is_empty())
                && join.keys.iter().all(|(column, _)| self.is_exact(*column))
        };
        let paired =
            [&meeting.workers, &meeting.streams].map(|hashes| hashes.as_ref().filter(is_exact));
        pad(&mut rows);
        pad(&mut right.rows);
        let offset = absorb(&mut rows, &mut right);
        let right = right.rows;
        pair_rows(&mut rows, right.row);
        let worker_hashes = [std::mem::take(&mut rows.worker.hashes), right.worker.hashes].concat();
        let stream_hashes = [std::mem::take(&mut rows.stream.hashes), right.stream.hashes].concat();
        rows.move_to_workers(rows.reach, rows.streams);
        rows.worker.hashes = worker_hashes;
        if meeting.streams.is_some() {
            rows.stream.hashes = stream_hashes;
        }
        // Every row is where the key of whichever side it has would put it.
        for (hashes, is_workers) in paired.into_iter().zip([true, false]) {
            let Some([own, theirs]) = hashes else { continue };
            let pairs = own.keys.iter().zip(&theirs.keys);
            let keys = pairs.map(|(a, b)| coalesce(&mut rows, *a, b.shifted(offset))).collect();
            let level = if is_workers { &mut rows.worker } else { &mut rows.stream };
            level.hash(&mut rows.facts, &own.function, keys);
        }
        rows.columns.extend(right.columns);
        rows.unfinished.extend(right.unfinished);
        rows
    }
}

/// Moves the other side's facts into those of `rows`, and gives the offset of its variables.
fn absorb(rows: &mut Rows, other: &mut Side) -> usize {
    let offset = rows.facts.absorb(std::mem::take(&mut other.rows.facts));
    other.rows.shift(offset);
    other.keys.iter_mut().for_each(|key| *key = key.shifted(offset));
    rows.coalesced.append(&mut other.rows.coalesced);
    offset
}

/// Makes a side that an outer join pads. Gives the variable that is NULL where it does.
fn pad(side: &mut Rows) -> Var {
    let present = side.facts.pad();
    let hashes = side.worker.hashes.iter_mut().chain(&mut side.stream.hashes);
    hashes.for_each(|hash| hash.unless_null.push(present));
    present
}

/// Makes each row a pair: of what it was, and of a row of the other side.
fn pair_rows(rows: &mut Rows, other: Var) {
    let own = rows.row;
    rows.multiply();
    rows.facts.determine([rows.row], [other]);
    rows.set_unique([own, other]);
}

fn add_hashes(level: &mut Level, hashes: Vec<Hash>, facts: &Facts) {
    for hash in hashes {
        if !level.exact(facts).any(|own| own.is(&hash.function, &hash.keys, facts)) {
            level.hashes.push(hash);
        }
    }
}

fn coalesce(rows: &mut Rows, left: Var, right: Var) -> Var {
    let known = rows
        .coalesced
        .iter()
        .find(|[a, b, _]| rows.facts.same(*a, left) && rows.facts.same(*b, right));
    if let Some([.., either]) = known {
        return *either;
    }
    let either = rows.facts.fresh();
    rows.facts.determine([left, right], [either]);
    rows.coalesced.push([left, right, either]);
    either
}
