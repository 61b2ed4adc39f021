//! The movement of rows.

use super::needs::or_on_each_copy;
use super::node::Check;
use super::rows::{Function, Reach, Rows, Streams};
use crate::Result;
use crate::plan::{Exchange, ExchangeKind, Scope};
use crate::property::{Need, Ranges, StreamNeed, WorkerNeed};

impl<'a> Check<'a> {
    pub fn exchange(&self, exchange: &Exchange, mut rows: Rows<'a>) -> Result<Rows<'a>> {
        let (streams, sorted) = match &exchange.kind {
            ExchangeKind::Hash(hashing) | ExchangeKind::OwnShare(hashing)
                if hashing.keys.is_empty() =>
            {
                return Err(self.refuse("a hash needs keys"));
            }
            ExchangeKind::Hash(hashing) | ExchangeKind::OwnShare(hashing)
                if hashing.function.buckets == Some(0) =>
            {
                return Err(self.refuse("a hash needs a bucket"));
            }
            ExchangeKind::Merge(order) if order.is_empty() => {
                return Err(self.refuse("a merge needs an order"));
            }
            ExchangeKind::Custom(custom) if custom.keys.is_empty() => {
                return Err(self.refuse("a partitioning needs keys"));
            }
            ExchangeKind::Range(ranges) => {
                self.check_bounds(ranges)?;
                (self.parallel(), Vec::new())
            }
            ExchangeKind::OwnShare(_) if exchange.scope == Scope::Remote => {
                return Err(self.refuse("only a local exchange can keep a worker's own share"));
            }
            ExchangeKind::OwnShare(_) if self.tasks == 1 && self.plan.stated_version >= 2 => {
                return Ok(rows);
            }
            ExchangeKind::OwnShare(hashing) => {
                self.require(&rows, &Need::new(WorkerNeed::Replicated, StreamNeed::Any))?;
                let keys = self.vars(&rows, &hashing.keys)?;
                rows.move_to_workers(self.on_all_workers("it shares rows out")?, rows.streams);
                rows.worker.hash(&mut rows.facts, &Function::Hash(hashing.function.clone()), keys);
                return Ok(rows);
            }
            ExchangeKind::Concat(order) => {
                self.require(&rows, &Need::new(WorkerNeed::Any, StreamNeed::One))?;
                if !rows.workers_are_in_order(&self.order(&rows, order)?) {
                    let have = self.have_of(0, &rows);
                    return Err(self.refuse(format!("no ordered distribution has put its input's workers in that order\n  have: {have}")));
                }
                (Streams::One, order.clone())
            }
            ExchangeKind::Hash(_)
            | ExchangeKind::Custom(_)
            | ExchangeKind::Grid(_)
            | ExchangeKind::RoundRobin => (self.parallel(), Vec::new()),
            ExchangeKind::Broadcast | ExchangeKind::Gather | ExchangeKind::Relay => {
                (Streams::One, Vec::new())
            }
            ExchangeKind::Merge(order) | ExchangeKind::Collect(order) => {
                (Streams::One, order.clone())
            }
        };
        let mut need = Need { sorted, ..Need::default() };
        if exchange.kind == ExchangeKind::Relay && rows.reach != Reach::Single {
            need.workers = WorkerNeed::Replicated;
        }
        let order = self.order(&rows, &need.sorted)?;
        match exchange.scope {
            Scope::Remote => {
                self.require(&rows, &need)?;
                rows.move_to_workers(self.destination(&exchange.kind)?, streams);
            }
            Scope::Local if exchange.kind == ExchangeKind::Broadcast => {
                return Err(self.refuse("only a remote exchange can broadcast"));
            }
            Scope::Local
                if matches!(exchange.kind, ExchangeKind::Custom(_) | ExchangeKind::Concat(_))
                    || exchange.kind.plan_version() > 1 =>
            {
                return Err(self.refuse("only a remote exchange can be of this kind"));
            }
            Scope::Local => {
                self.require(&rows, &or_on_each_copy(need, &rows))?;
                rows.move_to_streams(streams);
            }
        }
        rows.order = order;
        if let ExchangeKind::Hash(hashing) = &exchange.kind {
            let keys = self.vars(&rows, &hashing.keys)?;
            let level = match exchange.scope {
                Scope::Remote => &mut rows.worker,
                Scope::Local => &mut rows.stream,
            };
            level.hash(&mut rows.facts, &Function::Hash(hashing.function.clone()), keys);
        }
        if let ExchangeKind::Custom(custom) = &exchange.kind {
            let keys = self.order(&rows, &custom.keys)?;
            rows.facts.determine(keys.iter().map(|key| key.var), [rows.worker.place]);
            rows.worker.custom = Some((custom.distribution.clone(), keys));
        }
        if let ExchangeKind::Range(Ranges { keys, bounds }) = &exchange.kind {
            let directions = keys.iter().map(|key| (key.descending, key.nulls_first)).collect();
            let keys = self.order(&rows, keys)?.iter().map(|key| key.var).collect();
            rows.worker.hash(&mut rows.facts, &Function::Ranges(directions, bounds.clone()), keys);
        }
        if let ExchangeKind::Grid(grid) = &exchange.kind {
            self.place_on_grid(grid, &mut rows)?;
        }
        Ok(rows)
    }

    fn check_bounds(&self, Ranges { keys, bounds }: &Ranges) -> Result<()> {
        if keys.is_empty() || bounds.iter().any(|bound| bound.len() != keys.len()) {
            return Err(self.refuse("ranges need keys, and each bound a value for every key"));
        }
        let mut values = bounds.iter().flat_map(|bound| keys.iter().zip(bound));
        values.try_for_each(|(key, value)| self.expect_type(key.column, &value.data_type))
    }

    fn destination(&self, kind: &ExchangeKind) -> Result<Reach> {
        let cause = "it delivers rows";
        Ok(match kind {
            _ if kind.is_to_one() => self.on_one_worker(cause)?,
            ExchangeKind::Broadcast | ExchangeKind::Relay if self.tasks > 1 => Reach::Replicated,
            _ => self.on_all_workers(cause)?,
        })
    }
}
