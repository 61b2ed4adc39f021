//! Needs, haves and the movements between them, in words.

use crate::format::Names;
use crate::plan::{ExchangeKind, SortKey};
use crate::property::{
    Axis, Grid, Hashing, Have, Need, Partitioning, Ranges, StreamHave, StreamNeed, WorkerHave,
    WorkerNeed,
};

impl Names {
    /// A need, without the levels at which anything will do.
    pub fn need(&self, need: &Need) -> String {
        let workers = match &need.workers {
            WorkerNeed::Any => None,
            WorkerNeed::Single => Some("single".into()),
            WorkerNeed::Clustered(keys) => Some(format!("clustered({})", self.columns(keys))),
            WorkerNeed::Hashed(hashing) => Some(self.hashing(hashing)),
            WorkerNeed::Replicated => Some("replicated".into()),
            WorkerNeed::Spread => Some("spread".into()),
            WorkerNeed::Custom(custom) => Some(self.partitioning(custom)),
            WorkerNeed::Ranged(order) => Some(format!("ranged({})", self.order(order))),
            WorkerNeed::Grid(grid) => Some(self.grid(grid)),
        };
        let streams = match &need.streams {
            StreamNeed::Any => None,
            StreamNeed::One => Some("one".into()),
            StreamNeed::Fixed => Some("fixed".into()),
            StreamNeed::Clustered(keys) => Some(format!("clustered({})", self.columns(keys))),
            StreamNeed::Hashed(hashing) => Some(self.hashing(hashing)),
        };
        let grouped = (!need.grouped.is_empty()).then(|| self.columns(&need.grouped));
        levels([
            ("workers", workers),
            ("streams", streams),
            ("grouped on", grouped),
            ("sorted by", self.any_order(&need.sorted)),
        ])
    }

    /// A have.
    pub fn have(&self, have: &Have) -> String {
        let streams = match &have.streams {
            StreamHave::One => "one".into(),
            StreamHave::Hashed(hashing) => self.hashing(hashing),
            StreamHave::Fixed => "fixed".into(),
            StreamHave::Multiple => "multiple".into(),
        };
        levels([
            ("workers", Some(self.placement(&have.workers))),
            ("streams", Some(streams)),
            ("sorted by", self.any_order(&have.sorted)),
        ])
    }

    /// How rows lie across workers.
    pub fn placement(&self, workers: &WorkerHave) -> String {
        match workers {
            WorkerHave::Single => "single".into(),
            WorkerHave::Hashed(hashing) => self.hashing(hashing),
            WorkerHave::Replicated => "replicated".into(),
            WorkerHave::Unknown => "unknown".into(),
            WorkerHave::Custom(custom) => self.partitioning(custom),
            WorkerHave::Ranged(order) => format!("ranged({})", self.order(order)),
            WorkerHave::Grid(grid) => self.grid(grid),
        }
    }

    /// A hash: `hash(a, b)`, and its function unless that is the engine's own.
    pub fn hashing(&self, hashing: &Hashing) -> String {
        let mut text = format!("hash({})", self.columns(&hashing.keys));
        if let Some(name) = &hashing.function.name {
            text += &format!(" by {name}");
        }
        if let Some(buckets) = hashing.function.buckets {
            text += &format!(" in {buckets} buckets");
        }
        text
    }

    /// Where an exchange sends rows: `gather`, `hash(a)`, `merge(a DESC)`.
    pub fn movement(&self, kind: &ExchangeKind) -> String {
        match kind {
            ExchangeKind::Hash(hashing) => self.hashing(hashing),
            ExchangeKind::OwnShare(hashing) => format!("own share of {}", self.hashing(hashing)),
            ExchangeKind::Custom(custom) => self.partitioning(custom),
            ExchangeKind::Grid(grid) => self.grid(grid),
            ExchangeKind::Collect(order) if order.is_empty() => kind.name().into(),
            ExchangeKind::Merge(order)
            | ExchangeKind::Concat(order)
            | ExchangeKind::Collect(order)
            | ExchangeKind::Range(Ranges { keys: order, .. }) => {
                format!("{}({})", kind.name(), self.order(order))
            }
            other => other.name().replace('_', " "),
        }
    }

    /// An order. NULL counts as the largest value unless it says otherwise.
    pub fn order(&self, order: &[SortKey]) -> String {
        let keys = order.iter().map(|key| {
            let direction = match (key.descending, key.nulls_first) {
                (false, false) => "",
                (false, true) => " NULLS FIRST",
                (true, true) => " DESC",
                (true, false) => " DESC NULLS LAST",
            };
            format!("{}{direction}", self.column(key.column))
        });
        keys.collect::<Vec<_>>().join(", ")
    }

    /// `grid(a: 4, *: 4)`, where `*` is an axis along which rows are copied.
    fn grid(&self, grid: &Grid) -> String {
        let axis =
            |it: &Axis| format!("{}: {}", it.key.map_or("*", |key| self.column(key)), it.share);
        format!("grid({})", Vec::from_iter(grid.axes.iter().map(axis)).join(", "))
    }

    fn partitioning(&self, custom: &Partitioning) -> String {
        format!("{}({})", custom.distribution.name, self.order(&custom.keys))
    }

    fn any_order(&self, order: &[SortKey]) -> Option<String> {
        (!order.is_empty()).then(|| self.order(order))
    }
}

fn levels<const N: usize>(levels: [(&str, Option<String>); N]) -> String {
    let stated = levels.into_iter().filter_map(|(level, text)| Some(format!("{level} {}", text?)));
    stated.reduce(|all, next| format!("{all}; {next}")).unwrap_or_else(|| "any".into())
}
