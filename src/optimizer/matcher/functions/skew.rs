//! Functions that part a join's frequent keys from the rest.

use crate::optimizer::groups::{Condition, GroupId, Handle, Keys, On, Space};
use crate::plan::{ColumnId, Expr};

/// With fewer rows, the extra stages cost more than any skew.
const MIN_ROWS: f64 = 10_000.0;
/// A key is heavy if it alone is this part of a worker's even share...
const MIN_PART_OF_WORKER: f64 = 0.25;
/// ...and this many times as frequent as the mean key. Few keys of like size are no skew to cure.
const MIN_TIMES_MEAN: f64 = 10.0;

impl Space<'_> {
    /// The condition that the only key has one of its heavy values, if it has any.
    pub(super) fn heavy_keys(&mut self, plan: GroupId, keys: Keys) -> Option<Condition> {
        let estimate = &self[plan].estimate;
        let keys @ &[key] = self.terms.keys.get(keys) else { return None };
        let least = MIN_PART_OF_WORKER / f64::from(self.workers);
        if estimate.rows < MIN_ROWS || self.workers == 1 || estimate.top_share(keys) < least {
            return None;
        }
        let least = least.max(MIN_TIMES_MEAN / estimate.distinct(keys));
        let heavy = estimate
            .frequent(key, &self.columns[key].data_type)
            .into_iter()
            .filter(|(_, share)| *share >= least);
        let (nulls, values): (Vec<_>, Vec<_>) = heavy.partition(|(value, _)| value.is_null());
        let values: Vec<Expr> = values.into_iter().map(|(value, _)| Expr::Literal(value)).collect();
        let column = || Box::new(Expr::Column(key));
        let expr = match (values.is_empty(), nulls.is_empty()) {
            (true, true) => return None,
            (true, false) => Expr::IsNull(column()),
            (false, true) => Expr::InList(column(), values),
            (false, false) => {
                Expr::Or(vec![Expr::InList(column(), values), Expr::IsNull(column())])
            }
        };
        self.is_exact(key).then(|| self.terms.make_condition(Some(&expr)))
    }

    /// A condition on a join's left keys, put on its right keys.
    pub(super) fn same_values(
        &mut self,
        condition: Condition,
        on: Handle<On>,
    ) -> Option<Condition> {
        let [left, right] = self.terms.joins[on].keys.map(|keys| self.terms.keys.get(keys));
        let partner = |column| {
            let position = left.iter().position(|key| *key == column)?;
            self.is_exact(column).then(|| right[position])
        };
        let expr = with_columns(&self.terms.condition_expr(condition)?, &partner)?;
        Some(self.terms.make_condition(Some(&expr)))
    }

    /// The condition that keeps just the rows that `condition` drops.
    pub(super) fn all_but(&mut self, condition: Condition) -> Option<Condition> {
        let expr = self.terms.condition_expr(condition).filter(|expr| !expr.is_volatile())?;
        let is_known = |value: &Expr| matches!(value, Expr::Literal(value) if !value.is_null());
        let unknown_if_null = match &expr {
            Expr::IsNull(_) => None,
            Expr::InList(value, list) if list.iter().all(is_known) => Some(value.clone()),
            Expr::Or(parts) => match parts.as_slice() {
                [Expr::InList(value, list), Expr::IsNull(same)]
                    if value == same && list.iter().all(is_known) =>
                {
                    None
                }
                _ => Some(Box::new(expr.clone())),
            },
            _ => Some(Box::new(expr.clone())),
        };
        let opposite = Expr::Not(Box::new(expr));
        let rest = match unknown_if_null {
            Some(value) => Expr::Or(vec![opposite, Expr::IsNull(value)]),
            None => opposite,
        };
        Some(self.terms.make_condition(Some(&rest)))
    }
}

fn with_columns(expr: &Expr, map: &impl Fn(ColumnId) -> Option<ColumnId>) -> Option<Expr> {
    let one = |expr: &Expr| with_columns(expr, map).map(Box::new);
    let all =
        |exprs: &[Expr]| exprs.iter().map(|expr| with_columns(expr, map)).collect::<Option<_>>();
    Some(match expr {
        Expr::Column(column) => Expr::Column(map(*column)?),
        Expr::Literal(_) => expr.clone(),
        Expr::Compare(comparison, left, right) => {
            Expr::Compare(*comparison, one(left)?, one(right)?)
        }
        Expr::And(parts) => Expr::And(all(parts)?),
        Expr::Or(parts) => Expr::Or(all(parts)?),
        Expr::Not(value) => Expr::Not(one(value)?),
        Expr::IsNull(value) => Expr::IsNull(one(value)?),
        Expr::InList(value, list) => Expr::InList(one(value)?, all(list)?),
        // On rows that the query never gave them, these could fail.
        Expr::Cast(..) | Expr::Call { .. } => return None,
    })
}
