//! Joins, by nested loops.

use super::row::{Cell, Row};
use super::scalar::{all, any, compare};
use super::{Outcome, Run};
use crate::plan::{Comparison, Join, JoinKind};

impl Run<'_> {
    /// Joins each of the probe streams, of which there is at least one, with a build that they share.
    pub fn join(
        &mut self,
        join: &Join,
        probes: &[Vec<Row>],
        build: &[Row],
    ) -> Outcome<Vec<Vec<Row>>> {
        use JoinKind::*;
        let mut is_matched = vec![false; build.len()];
        let mut streams = vec![Vec::new(); probes.len()];
        for (probe, given) in probes.iter().zip(&mut streams) {
            for left in probe {
                let mut found = Some(false);
                for (right, is_matched) in build.iter().zip(&mut is_matched) {
                    let verdict = self.matches(join, left, right)?;
                    found = any([found, verdict]);
                    *is_matched |= verdict == Some(true);
                    if verdict == Some(true) && matches!(join.kind, Inner | Left | Right | Full) {
                        given.push(left.beside(right));
                    }
                }
                let is_given = match join.kind {
                    Left | Full | Anti | NullAwareAnti => found == Some(false),
                    Semi => found == Some(true),
                    kind => kind.has_mark(),
                };
                let mark = join.mark.map(|mark| (mark, Cell::from_truth(found)));
                given.extend(is_given.then(|| left.clone().with(mark)));
            }
        }
        let judges_build = matches!(join.kind, Right | Full | RightSemi | RightAnti);
        for (right, is_matched) in build.iter().zip(is_matched) {
            if judges_build && is_matched == (join.kind == RightSemi) {
                streams[self.random.usize(..probes.len())].push(right.clone());
            }
        }
        if judges_build || join.keys.is_empty() {
            streams.iter_mut().for_each(|stream| self.random.shuffle(stream));
        }
        Ok(streams)
    }

    /// Only a null-aware join can leave it unknown.
    fn matches(&mut self, join: &Join, left: &Row, right: &Row) -> Outcome<Option<bool>> {
        let equal = if join.nulls_equal { Comparison::NotDistinct } else { Comparison::Equal };
        let keys = all(join.keys.iter().map(|(a, b)| compare(equal, left.get(*a), right.get(*b))));
        let is_candidate = keys.unwrap_or(join.kind.is_null_aware());
        let passes = is_candidate && self.holds(join.filter.as_ref(), &left.beside(right))?;
        Ok(if passes { keys } else { Some(false) })
    }
}
