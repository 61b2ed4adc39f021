//! Whether the rows that a join should match ever meet: on a worker, and in a stream of it.

use super::facts::{Facts, Var};
use super::grid::meet;
use super::node::Check;
use super::rows::{Hash, Level, Reach, Rows, Streams};
use crate::plan::{Join, JoinKind};
use crate::{Error, Result};

/// One input of a join.
pub(super) struct Side<'a> {
    pub rows: Rows<'a>,
    pub keys: Vec<Var>,
}

/// The hashes that bring matching rows together, as a left and a right one, where hashes do.
pub(super) struct Meeting {
    pub workers: Option<[Hash; 2]>,
    pub streams: Option<[Hash; 2]>,
}

impl Check<'_> {
    pub fn meeting(&self, join: &Join, left: &Side, right: &Side) -> Result<Meeting> {
        let unmet = |fault: &str, need: &str| -> Error {
            let (left, right) = (self.have_of(0, &left.rows), self.have_of(1, &right.rows));
            self.refuse(format!(
                "{fault}\n  need: {need}\n  have, left: {left}\n  have, right: {right}"
            ))
        };
        let (may_copy_left, may_copy_right, choices) = worker_choices(join);
        let is_on_grid = || {
            let grids = left.rows.worker.grid.as_ref().zip(right.rows.worker.grid.as_ref());
            let (pair, offset) = matched(left, right);
            join.kind == JoinKind::Inner
                && grids.is_some_and(|(own, other)| meet(own, other, (&pair, offset)))
        };
        let workers = match (left.rows.reach, right.rows.reach) {
            _ if left.rows.worker.grid.is_some() && is_on_grid() => None,
            _ if left.rows.is_copied_in_grid() || right.rows.is_copied_in_grid() => {
                let need = "one grid on both sides, with paired keys on each axis that both hash";
                return Err(unmet("rows that match may be in different cells", need));
            }
            (Reach::Spread, Reach::Spread) => {
                match paired(join, left, right, |rows| &rows.worker) {
                    None => {
                        return Err(unmet("rows that match may be on different workers", &choices));
                    }
                    hashes => hashes,
                }
            }
            // A copied row can find a match on only one worker if the other side is clustered.
            (Reach::Replicated, Reach::Spread)
                if join.kind == JoinKind::Semi && right.rows.workers_cluster(&right.keys) =>
            {
                None
            }
            (Reach::Spread, Reach::Replicated)
                if join.kind == JoinKind::RightSemi && left.rows.workers_cluster(&left.keys) =>
            {
                None
            }
            (Reach::Replicated, Reach::Spread) if !may_copy_left => {
                return Err(unmet(&judged_in_part("left"), &choices));
            }
            (Reach::Spread, Reach::Replicated) if !may_copy_right => {
                return Err(unmet(&judged_in_part("right"), &choices));
            }
            _ => None,
        };
        if right.rows.streams == Streams::One {
            return Ok(Meeting { workers, streams: None });
        }
        match paired(join, left, right, |rows| &rows.stream) {
            None => Err(unmet(
                "rows that match may be in different streams",
                if can_pair(join) {
                    "streams one on the right, or hashed alike on the keys on both sides"
                } else {
                    "streams one on the right"
                },
            )),
            streams => Ok(Meeting { workers, streams }),
        }
    }
}

/// Whether the left side may be replicated, whether the right may, and all the choices in words.
fn worker_choices(join: &Join) -> (bool, bool, String) {
    use JoinKind::{Full, Inner, Right, RightAnti, RightSemi};
    let keeps_right = matches!(join.kind, Right | RightSemi | RightAnti);
    let (left, right) = (keeps_right || join.kind == Inner, !keeps_right && join.kind != Full);
    let mut words = String::from("workers single");
    for (is_legal, choice) in [
        (can_pair(join), ", or hashed alike on the keys on both sides"),
        (right, ", or replicated on the right"),
        (left, ", or replicated on the left"),
    ] {
        words.extend(is_legal.then_some(choice));
    }
    (left, right, words)
}

fn judged_in_part(side: &str) -> String {
    format!(
        "its {side} side is replicated, so each worker would judge those rows by only some of their matches"
    )
}

/// A null-aware join must also see the right rows that do not match.
fn can_pair(join: &Join) -> bool {
    !join.kind.is_null_aware() && !join.keys.is_empty()
}

/// What is equal in a pair of rows that match, and the offset of the right one's variables.
fn matched(left: &Side, right: &Side) -> (Facts, usize) {
    let mut matched = left.rows.facts.equalities();
    let offset = matched.absorb(right.rows.facts.equalities());
    left.keys.iter().zip(&right.keys).for_each(|(a, b)| matched.equate(*a, b.shifted(offset)));
    (matched, offset)
}

/// A hash of each side at one level, such that matching rows get the same place.
fn paired(
    join: &Join,
    left: &Side,
    right: &Side,
    level: impl for<'r> Fn(&'r Rows) -> &'r Level,
) -> Option<[Hash; 2]> {
    if join.kind.is_null_aware() {
        return None;
    }
    let (matched, offset) = matched(left, right);

    // Padded rows are out of place, which does no harm if a NULL key keeps them from matching.
    let usable = |side: &Side| -> Vec<Hash> {
        let facts = &side.rows.facts;
        let is_harmless = |present: &Var| {
            facts.is_not_null(*present)
                || (!join.nulls_equal
                    && side.keys.iter().any(|key| facts.is_padded_with(*key, *present)))
        };
        let hashes = level(&side.rows).hashes.iter();
        hashes.filter(|hash| hash.unless_null.iter().all(is_harmless)).cloned().collect()
    };
    let left_hashes = usable(left);
    usable(right).into_iter().find_map(|other| {
        let keys: Vec<Var> = other.keys.iter().map(|key| key.shifted(offset)).collect();
        let own = left_hashes.iter().find(|own| own.is(&other.function, &keys, &matched))?;
        Some([own.clone(), other])
    })
}
