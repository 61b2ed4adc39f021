//! `IN` and `NOT IN` over a subquery, whose answer may be unknown.
//!
//! DataFusion's own operator takes one key, and lets any NULL reject every row, whatever its filter
//! says. Here the build side is stored, and three mark joins read it. They look for a row that passes
//! the filter and
//! 1. equals the probe row, or else
//! 2. has a NULL key, and no key that differs, or
//! 3. has no key that differs, where the probe row has a NULL key.
//!
//! The first makes `IN` true, and the others make it unknown.

use datafusion::common::{Result, exec_err};

use super::rows::Rows;
use super::{Lowering, distinct, shared};
use crate::engine::runtime::custom::stream_count;
use crate::optimizer::normalize::tree::scalar::is_null;
use crate::plan::{Aggregate, ColumnId, Comparison, DataType, Expr, Join, JoinKind, Literal, Step};

type Pairs = Vec<(ColumnId, ColumnId)>;

impl Lowering<'_> {
    pub(super) fn null_aware_join(
        &mut self,
        probe: Rows,
        build: Rows,
        join: &Join,
        wanted: &[ColumnId],
    ) -> Result<Rows> {
        if stream_count(&build.exec) != 1 {
            return exec_err!("a null-aware join must build from one stream");
        }
        let build = shared::stored(build);
        let (equalities, rest) = split_filter(join, &probe, &build);
        let all_keys = [&join.keys[..], &equalities].concat();
        let (rows, is_equal) = self.mark(probe, build.clone(), all_keys, rest.clone())?;

        // With one key, the NULL that the other two joins start from is all that there is to it.
        let mut no_key_differs = rest;
        if join.keys.len() > 1 {
            no_key_differs.extend(join.keys.iter().map(|&(left, right)| {
                let equal = Expr::from(left).compare(Comparison::Equal, right);
                Expr::Or(vec![equal, is_null(left), is_null(right)])
            }));
        }
        let mut read: Vec<_> = equalities.iter().map(|(_, right)| *right).collect();
        no_key_differs.iter().for_each(|part| part.for_each_column(&mut |c| read.push(c)));
        read.retain(|column| build.layout.contains(*column));
        let read = distinct(read);

        let any_null = |side: fn(&(ColumnId, ColumnId)) -> ColumnId| {
            Expr::Or(join.keys.iter().map(side).map(is_null).chain([false.into()]).collect())
        };
        let with_null = self.filter(build.clone(), &any_null(|pair| pair.1), &read)?;
        let (with_null, tag) = self.distinct_rows(with_null, &read)?;
        let (rows, always) = self.with_flag(rows, true.into())?;
        let keys = [&equalities[..], &[(always, tag)]].concat();
        let (rows, build_has_null) = self.mark(rows, with_null, keys, no_key_differs.clone())?;

        let (all, tag) = self.distinct_rows(build, &read)?;
        let (rows, has_null) = self.with_flag(rows, any_null(|pair| pair.0))?;
        let keys = [&equalities[..], &[(has_null, tag)]].concat();
        let (rows, probe_has_null) = self.mark(rows, all, keys, no_key_differs)?;

        let is_unknown = Expr::Or(vec![build_has_null.into(), probe_has_null.into()]);
        let unknown_or_false = Expr::And(vec![is_unknown, Literal::null(DataType::Boolean).into()]);
        let is_in = Expr::Or(vec![is_equal.into(), unknown_or_false]);
        match join.mark {
            Some(mark) => self.project(rows, &[(mark, is_in)], wanted),
            None => self.filter(rows, &Expr::Not(Box::new(is_in)), wanted),
        }
    }

    /// Adds a column that says whether a probe row has a match.
    fn mark(
        &mut self,
        probe: Rows,
        build: Rows,
        keys: Pairs,
        conditions: Vec<Expr>,
    ) -> Result<(Rows, ColumnId)> {
        let mark = self.scratch_column(DataType::Boolean);
        let wanted = [&probe.layout.columns[..], &[mark]].concat();
        let (filter, join) = (Expr::all(conditions), Join::new(JoinKind::Mark, keys));
        let marked =
            self.join(probe, build, &Join { filter, mark: Some(mark), ..join }, &wanted)?;
        Ok((self.settle(marked)?, mark))
    }

    /// The different values of `columns`, beside a new column that is always true. Without this,
    /// every probe row would meet every NULL.
    fn distinct_rows(&mut self, rows: Rows, columns: &[ColumnId]) -> Result<(Rows, ColumnId)> {
        let (rows, tag) = self.with_flag(self.pick(rows, columns, None)?, true.into())?;
        let keys = rows.layout.columns.clone();
        let grouping = Aggregate { step: Step::Single, keys, calls: Vec::new(), streaming: false };
        let groups = self.aggregate(rows, &grouping)?;
        Ok((self.settle(groups)?, tag))
    }
}

/// The filter's equalities between the two sides, which can be hashed on, and the rest of it.
fn split_filter(join: &Join, probe: &Rows, build: &Rows) -> (Pairs, Vec<Expr>) {
    let (mut equalities, mut rest) = (Vec::new(), Vec::new());
    let builds = |column| build.layout.contains(column) && !probe.layout.contains(column);
    for condition in join.filter.iter().flat_map(Expr::conjuncts) {
        match condition {
            Expr::Compare(Comparison::Equal, one, other)
                if let (Expr::Column(one), Expr::Column(other)) = (&**one, &**other)
                    && builds(*one) != builds(*other) =>
            {
                equalities.push(if builds(*other) { (*one, *other) } else { (*other, *one) });
            }
            other => rest.push(other.clone()),
        }
    }
    (equalities, rest)
}
