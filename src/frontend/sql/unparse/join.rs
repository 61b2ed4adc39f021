//! Joins as SQL.

use super::Writer;
use super::block::Block;
use super::scalar::expression;
use crate::plan::{Join, JoinKind};

impl Writer<'_> {
    pub(super) fn join(&mut self, join: &Join, [mut left, mut right]: [Block; 2]) -> Option<Block> {
        let is_outer = matches!(join.kind, JoinKind::Left | JoinKind::Right | JoinKind::Full);
        if is_outer {
            (left, right) = (self.closed(left), self.closed(right));
        }
        let column = |id| left.column(id).or_else(|| right.column(id));
        let sign = if join.nulls_equal { "IS NOT DISTINCT FROM" } else { "=" };
        let keys = join
            .keys
            .iter()
            .map(|key| Some(format!("({} {sign} {})", column(key.0)?, column(key.1)?)));
        let keys: Vec<_> = keys.collect::<Option<_>>()?;
        let rest = join.filter.iter().flat_map(|filter| filter.conjuncts());
        let rest: Vec<_> =
            rest.map(|part| expression(part, self.columns, &column)).collect::<Option<_>>()?;
        let condition = [&keys[..], &rest].concat();
        if join.kind == JoinKind::Inner {
            let mut joined = left.beside(right);
            joined.conditions.extend(condition);
            return Some(joined);
        }
        if is_outer {
            let on = if condition.is_empty() { "TRUE".into() } else { condition.join(" AND ") };
            let kind = join.kind.name().to_uppercase();
            let from = format!("{} {kind} JOIN {} ON {on}", left.from[0], right.from[0]);
            return Some(self.closed(Block { from: vec![from], ..left.beside(right) }));
        }
        let (mut kept, other) = if join.kind.gives_left() { (left, right) } else { (right, left) };
        let exists = |condition: &[String]| {
            let conditions = [&other.conditions[..], condition].concat();
            let tested = Block { from: other.from.clone(), conditions, columns: Vec::new() };
            format!("EXISTS ({})", tested.select(Vec::new(), "", self.columns).0)
        };
        let has_match = exists(&condition);
        // A pair might match if none of its keys are known to differ.
        let may_match = || {
            let keys = keys.iter().map(|key| format!("({key} IS NOT FALSE)"));
            exists(&Vec::from_iter(keys.chain(rest.iter().cloned())))
        };
        let test = match join.kind {
            JoinKind::Anti | JoinKind::RightAnti => format!("NOT {has_match}"),
            JoinKind::NullAwareAnti => format!("NOT {}", may_match()),
            JoinKind::NullAwareMark => {
                format!("CASE WHEN {has_match} THEN TRUE WHEN NOT {} THEN FALSE END", may_match())
            }
            _ => has_match,
        };
        let Some(mark) = join.mark else {
            kept.conditions.push(test);
            return Some(kept);
        };
        let values = [&kept.columns[..], &[(mark, test)]].concat();
        Some(self.derived(kept.select(values, "", self.columns)))
    }
}
