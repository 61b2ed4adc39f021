//! Functions that part a join's condition into cases, each of which can be hashed.

use crate::optimizer::groups::{Condition, Details, GroupId, Handle, Keys, On, Space};
use crate::optimizer::normalize::tree::scalar::{equal, is_null, not, null, possibly_equal};
use crate::plan::{ColumnId, Comparison, DataType, Expr, Operator};

/// Each arm reads both inputs again.
const MOST_ARMS: usize = 8;

/// Which arms of a disjunction a pair of rows must meet.
pub(super) enum Arms {
    First,
    Others,
    /// Some other, and not the first.
    OnlyOthers,
}

impl Space<'_> {
    /// The condition with only some arms of a disjunction whose arms all have keys.
    pub(super) fn on_arms(
        &mut self,
        on: Handle<On>,
        left: GroupId,
        arms: Arms,
    ) -> Option<Handle<On>> {
        let on = self.terms.joins[on];
        let has_key =
            |arm: &Expr| arm.conjuncts().iter().any(|it| self.key_pair(it, left).is_some());
        let (at, all) = self.terms.conjuncts(on.filter).enumerate().find_map(|(at, part)| {
            let Expr::Or(all) = &*part.value else { return None };
            let is_usable = (2..=MOST_ARMS).contains(&all.len()) && all.iter().all(has_key);
            (is_usable && !on.nulls_equal && !part.value.can_fail(&self.columns))
                .then_some((at, all))
        })?;
        let first = all[0].clone();
        let others =
            if let [_, only] = &all[..] { only.clone() } else { Expr::Or(all[1..].to_vec()) };
        let is_first = matches!(arms, Arms::First);
        let chosen = match arms {
            Arms::First => vec![first],
            Arms::Others => vec![others],
            Arms::OnlyOthers => vec![others, Expr::Or(vec![not(first.clone()), is_null(first)])],
        };
        let mut conditions = self.filter_of(on);
        conditions.splice(at..=at, chosen);
        let mark = on.mark.map(|mark| self.partial_mark(mark, is_first));
        Some(self.with_keys(On { mark, ..on }, conditions, left))
    }

    /// The pairs for which the one comparison of a null-aware join is true, or else is NULL.
    pub(super) fn on_null_aware(
        &mut self,
        on: Handle<On>,
        left: GroupId,
        is_known: bool,
    ) -> Option<Handle<On>> {
        let on = self.terms.joins[on];
        let [&[value], &[candidate]] = on.keys.map(|keys| self.terms.keys.get(keys)) else {
            return None;
        };
        let mut conditions = self.filter_of(on);
        conditions.insert(
            0,
            match is_known {
                true => equal(value, candidate),
                false => Expr::Or(vec![is_null(value), is_null(candidate)]),
            },
        );
        let mark = on.mark.map(|mark| self.partial_mark(mark, is_known));
        Some(self.with_keys(On { keys: [Keys::NONE; 2], mark, ..on }, conditions, left))
    }

    /// Computes a join's mark from those of its two cases. The second makes it true, or only NULL.
    pub(super) fn mark_of_two(
        &mut self,
        on: Handle<On>,
        is_known: bool,
    ) -> Option<Handle<Details>> {
        let mark = self.terms.joins[on].mark?;
        let [first, second] =
            [true, false].map(|is_first| self.partial_mark(mark, is_first).into());
        let second =
            if is_known { second } else { Expr::And(vec![second, null(DataType::Boolean)]) };
        Some(
            self.terms.make_details(Operator::Project(vec![(mark, Expr::Or(vec![first, second]))])),
        )
    }

    /// For a join without keys, makes a key of each `(a = b) IS NOT FALSE`.
    pub(super) fn surely_equal(&mut self, on: Handle<On>, left: GroupId) -> Option<Handle<On>> {
        let on = Some(self.terms.joins[on]).filter(|on| on.keys[0].is_empty())?;
        let sure = |part: Expr| {
            possibly_equal(&part)
                .filter(|it| self.key_pair(it, left).is_some())
                .cloned()
                .unwrap_or(part)
        };
        let conditions: Vec<Expr> = self.filter_of(on).into_iter().map(sure).collect();
        (conditions != self.filter_of(on)).then(|| self.with_keys(on, conditions, left))
    }

    /// The same condition, with each `(a = b) IS NOT FALSE` spelled out.
    pub(super) fn equal_or_null(&mut self, on: Handle<On>) -> Handle<On> {
        let on = self.terms.joins[on];
        let spelled = self.filter_of(on).into_iter().map(|part| match possibly_equal(&part) {
            Some(test) => {
                Expr::Or(test.operands().cloned().map(is_null).chain([test.clone()]).collect())
            }
            None => part,
        });
        let filter = self.terms.make_condition(Expr::all(spelled).as_ref());
        self.terms.joins.intern(On { filter, ..on })
    }

    pub(super) fn any_null(&mut self, keys: Keys) -> Condition {
        let tests = self.terms.keys.get(keys).iter().copied().map(is_null);
        let any = tests.reduce(|one, other| Expr::Or(vec![one, other]));
        self.terms.make_condition(Some(&any.unwrap_or(false.into())))
    }

    /// Makes NULL of each column of the plan.
    pub(super) fn padding(&mut self, plan: GroupId) -> Option<Handle<Details>> {
        let nulls =
            self[plan].columns.iter().map(|id| (id, null(self.columns[id].data_type.clone())));
        let nulls = Some(nulls.collect::<Vec<_>>()).filter(|all| !all.is_empty())?;
        Some(self.terms.make_details(Operator::Project(nulls)))
    }

    pub(super) fn filter_of(&self, on: On) -> Vec<Expr> {
        self.terms.conjuncts(on.filter).map(|part| Expr::clone(&part.value)).collect()
    }

    fn partial_mark(&mut self, mark: ColumnId, is_first: bool) -> ColumnId {
        self.derived_column(if is_first { "1" } else { "2" }, [mark; 2], DataType::Boolean)
    }

    /// `on` with `conditions` for its filter, but for those that can be keys.
    fn with_keys(&mut self, on: On, conditions: Vec<Expr>, left: GroupId) -> Handle<On> {
        let mut keys = on.keys.map(|keys| self.terms.keys.get(keys).to_vec());
        let mut rest = Vec::new();
        for part in conditions.iter().flat_map(Expr::conjuncts) {
            match self.key_pair(part, left) {
                Some(pair) => keys.iter_mut().zip(pair).for_each(|(keys, key)| keys.push(key)),
                None => rest.push(part.clone()),
            }
        }
        let keys = keys.map(|keys| self.terms.keys.intern(&keys));
        let filter = self.terms.make_condition(Expr::all(rest).as_ref());
        self.terms.joins.intern(On { keys, filter, ..on })
    }

    /// The left and the right column of an equality between the two sides.
    fn key_pair(&self, condition: &Expr, left: GroupId) -> Option<[ColumnId; 2]> {
        let Expr::Compare(Comparison::Equal, one, other) = condition else { return None };
        let (&Expr::Column(one), &Expr::Column(other)) = (&**one, &**other) else { return None };
        let is_left = |column| self[left].columns.contains(column);
        [[one, other], [other, one]].into_iter().find(|&[one, other]| {
            is_left(one)
                && !is_left(other)
                && self.columns[one].data_type == self.columns[other].data_type
        })
    }
}
