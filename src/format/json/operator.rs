//! The fields that each operator adds to its node. The comments are the descriptions in the schema.

use std::sync::Arc;

use super::expr::{Column, Columns, Expr, Literal, Order};
use super::malformed;
use super::mirror::{Mirror, Reader, Writer, mirror};
use super::property::{Axis, Need, WorkerHave};
use crate::catalog::Reference;
use crate::error::{At, did_you_mean};
use crate::json::{Amount, file_type, kept, omitted};
use crate::{Result, plan, property};

type Pairs = Vec<(Column, Column)>;

mirror! {
    enum Operator for plan::Operator, tag "op" {
        Scan(it: Scan),
        SharedScan(it: SharedScan),
        Values(it: Values),
        /// It keeps the rows for which `filter` is true.
        Filter { filter: Expr },
        /// `computes` pairs each new column with its expression.
        Project { computes: Vec<(Column, Expr)> = "kept" },
        Aggregate(it: Aggregate),
        Expand(it: Expand),
        Join(it: Join),
        /// It sorts each stream.
        Sort { order: Order = "kept" },
        /// It sorts its input.
        TopN(it: Limit),
        /// It relies on the order of its input.
        Limit(it: Limit),
        Window(it: Window),
        PartitionTopN(it: PartitionTopN),
        Union(it: Union),
        SingleRow {},
        Unnest(it: Unnest),
        Write(it: Write),
        Commit(it: Commit),
        Output(it: Output),
        Exchange(it: Exchange),
        Extension(it: Extension),
        BuildFilter(it: BuildFilter),
        RuntimeFilter(it: RuntimeFilter),
    }

    enum FrameBound for plan::FrameBound, tag "side" {
        /// Without a distance, it is unbounded.
        Preceding { distance: Option<Literal> = "omitted" },
        CurrentRow {},
        Following { distance: Option<Literal> = "omitted" },
    }
}

mirror! {
    words Step for plan::Step { Single, Partial, Intermediate, Final }
    words Scope for plan::Scope { Remote, Local }
    words ScanMode for plan::ScanMode { Stored, OneCopy, Share }
    words FilterKind for plan::FilterKind { Bitmap, Bloom }
    words Promise for plan::Promise { Order, Streams }
    words OperatorKind for plan::OperatorKind {
        SharedScan, Values, Filter, Project, HashAggregate, StreamingAggregate, Expand, HashJoin,
        LoopJoin, Sort, TopN, Limit, Window, PartitionTopN, Union, SingleRow, Unnest, RuntimeFilter,
    }
    words FrameUnit for plan::FrameUnit { Rows, Range, Groups }
    words JoinKind for plan::JoinKind {
        Inner, Left, Right, Full, Semi, Anti, RightSemi, RightAnti, Mark, NullAwareAnti,
        NullAwareMark,
    }
}

mirror! {
    struct SharedScan for plan::SharedScan {
        /// The fragment that it reads.
        source: usize,
        /// Each column, with the source's column that it holds.
        reads(columns): Pairs = "kept",
    }

    struct Values for plan::Values {
        adds(columns): Columns = "kept",
        /// Each row has a cell for each of `adds`.
        values(rows): Vec<Vec<Expr>> = "kept",
    }

    struct Aggregate for plan::Aggregate {
        step: Step,
        keys: Columns = "kept",
        /// Whether it relies on equal keys being adjacent.
        streaming: bool = "omitted",
        calls: Vec<AggregateCall> = "kept",
    }

    struct AggregateCall for plan::AggregateCall {
        function: Arc<str>,
        args: Vec<Expr> = "kept",
        distinct: bool = "omitted",
        filter: Option<Column> = "omitted",
        order: Order = "omitted",
        ignore_nulls: bool = "omitted",
        mergeable: bool = "kept",
        /// What a partial or an intermediate step gives.
        state: Column,
        /// What a single or a final step gives.
        output: Column,
    }

    struct Expand for plan::Expand {
        /// Each new column, with the key that it copies.
        copies: Pairs = "kept",
        /// Each set says which of the copies it holds.
        sets: Vec<Vec<bool>> = "kept",
        set_id: Column,
        present: Option<Column> = "omitted",
    }

    struct Join for plan::Join {
        kind: JoinKind,
        /// Each pairs a column of the first input, which probes, with one of the second, which builds.
        keys: Pairs = "kept",
        nulls_equal: bool = "omitted",
        filter: Option<Expr> = "omitted",
        mark: Option<Column> = "omitted",
        /// Whether it tests probe rows against a bitmap first. Since version 2.
        filters_probe: bool = "omitted",
        algorithm: Option<JoinAlgorithm> = "omitted",
    }

    /// A host's own way to run a join. Since version 2.
    struct JoinAlgorithm for plan::JoinAlgorithm {
        name: Arc<str>,
        probe_order: Order = "omitted",
        build_order: Order = "omitted",
        /// Whether each probe stream needs a build stream of its own.
        pairs_streams: bool = "omitted",
        keeps_order: bool = "omitted",
        holds_build: bool = "omitted",
        nanos_per_probe_row: Amount,
        nanos_per_build_row: Amount,
    }

    /// It sums up the keys of each worker's rows. Since version 2.
    struct BuildFilter for plan::BuildFilter {
        kind: FilterKind,
        keys: Columns,
        output: Column,
    }

    /// It drops rows of its first input whose keys the second lacks. Since version 2.
    struct RuntimeFilter for plan::RuntimeFilter {
        keys: Columns,
        filter_column(filter): Column,
        /// Whether it may stop testing if it drops little.
        may_stop: bool = "omitted",
    }

    struct Limit for plan::Limit {
        step: Step,
        order: Order = "omitted",
        offset: u64 = "kept",
        /// Without it, all rows after the offset are kept.
        count: Option<u64> = "omitted",
    }

    /// It relies on each partition being adjacent and in order.
    struct Window for plan::Window {
        partition: Columns = "kept",
        order: Order = "kept",
        calls: Vec<WindowCall> = "kept",
    }

    struct WindowCall for plan::WindowCall {
        function: Arc<str>,
        args: Vec<Expr> = "kept",
        distinct: bool = "omitted",
        filter: Option<Column> = "omitted",
        ignore_nulls: bool = "omitted",
        frame: Frame,
        output: Column,
    }

    struct Frame for plan::Frame {
        unit: FrameUnit,
        start: FrameBound,
        end: FrameBound,
    }

    /// It keeps the rows of each stream whose rank is at most `count`.
    struct PartitionTopN for plan::PartitionTopN {
        partition: Columns = "kept",
        order: Order = "kept",
        count: u64,
        /// Whether it needs and gives no order, and may keep other rows too. Since version 2.
        hashed: bool = "omitted",
    }

    struct Union for plan::Union {
        adds(columns): Columns = "kept",
        /// For each input, the column that feeds each of `adds`.
        branches(sources): Vec<Columns> = "kept",
        /// Whether it gives one stream.
        concatenates: bool = "omitted",
    }

    struct Unnest for plan::Unnest {
        /// Each new column, with its list.
        elements: Pairs = "kept",
        keep_nulls: bool = "omitted",
    }

    struct WriteTarget for plan::WriteTarget {
        path: Arc<str>,
        format: Arc<str>,
    }

    struct Write for plan::Write {
        #[serde(flatten)]
        target: WriteTarget,
        /// Each name in the files, with its column.
        names(columns): Vec<(Arc<str>, Column)>,
        /// The order of the rows, from file to file by their names.
        order: Order = "omitted",
        file_column(file): Column,
        rows_column(rows): Column,
    }

    /// It publishes the files of all writers.
    struct Commit for plan::Commit {
        #[serde(flatten)]
        target: WriteTarget,
        file_column(file): Column,
        rows_column(rows): Column,
        total_column(total): Column,
    }

    struct Output for plan::Output {
        /// Each name in the result, with its column.
        names(columns): Vec<(Arc<str>, Column)>,
        order: Order = "omitted",
        /// At most one. With it, the result stays on the workers.
        needs(need): Vec<Need> = "omitted",
    }

    /// What a host's operator declared.
    struct Extension for plan::Extension {
        name: Arc<str>,
        /// What the host attached to it.
        details: Arc<str> = "omitted",
        /// One for each input.
        needs: Vec<Need> = "kept",
        reads: Columns = "kept",
        adds: Columns = "kept",
        keeps_placement: bool = "kept",
        keeps_order: bool = "kept",
        order(sorts_by): Order = "omitted",
        row_factor: Amount,
        nanos_per_row: Amount,
        /// Since version 2, as are the next two.
        deterministic(is_deterministic): bool = "omitted",
        passes_filters_on: Columns = "omitted",
        /// Where the rows of a leaf come out.
        origin: Option<WorkerHave> = "omitted",
    }
}

file_type! {
    #[serde(deny_unknown_fields)]
    struct Scan {
        table: Arc<str>,
        /// Its place in `tables`, if an earlier table has the same name.
        table_position: Option<usize> = "omitted",
        alias: Option<Arc<str>> = "omitted",
        mode: Option<ScanMode> = "omitted",
        /// Each column, with its name in the table.
        reads: Vec<(Column, Reference)> = "kept",
        filter: Option<Expr> = "omitted",
    }

    /// A hash has `keys`, a merge or a concat has `order`, and a custom one has `distribution` and
    /// `order`. The others are passed over, so that changing only the kind is a valid edit.
    #[serde(deny_unknown_fields)]
    struct Exchange {
        scope: Scope,
        kind: ExchangeKind,
        keys: Option<Columns> = "omitted",
        function: Option<Arc<str>> = "omitted",
        buckets: Option<u32> = "omitted",
        distribution: Option<Arc<str>> = "omitted",
        ordered: bool = "omitted",
        order: Option<Order> = "omitted",
        /// Of a `range`: the least row of each range but the first, with a value for each key of `order`.
        bounds: Option<Vec<Vec<Literal>>> = "omitted",
        /// Of a `grid`.
        axes: Option<Vec<Axis>> = "omitted",
        /// The fragment that a remote exchange reads. It has no inputs.
        source: Option<usize> = "omitted",
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum ExchangeKind {
    Hash,
    RoundRobin,
    Broadcast,
    Gather,
    Merge,
    Custom,
    Concat,
    OwnShare,
    Range,
    Grid,
    Collect,
    Relay,
}

impl Mirror<plan::Scan> for Scan {
    fn of(scan: &plan::Scan, writer: &Writer) -> Self {
        let first_of_name = writer.tables.iter().position(|table| table.name == scan.table.name);
        let read = |(column, at): &_| (Column::of(column, writer), Reference::of(&scan.table, *at));
        Self {
            table: scan.table.name.clone(),
            table_position: writer.position_of(&scan.table).filter(|it| Some(*it) != first_of_name),
            alias: Some(scan.alias.clone()),
            mode: Some(Mirror::of(&scan.mode, writer)),
            reads: scan.columns.iter().map(read).collect(),
            filter: Mirror::of(&scan.filter, writer),
        }
    }

    fn read(self, reader: &Reader) -> Result<plan::Scan> {
        let mut tables = reader.tables.iter().skip(self.table_position.unwrap_or(0));
        let Some(table) = tables.find(|table| table.name == self.table) else {
            let hint = did_you_mean(&self.table, reader.tables.iter().map(|table| &*table.name));
            return Err(malformed(format!("`tables` has no table `{}`{hint}", self.table)));
        };
        let read = |(column, stored): (Column, Reference)| {
            Ok((
                column.read(reader)?,
                stored.read(table).at(format_args!("table `{}`", table.name))?,
            ))
        };
        Ok(plan::Scan {
            table: table.clone(),
            alias: self.alias.unwrap_or(self.table),
            columns: self.reads.into_iter().map(read).collect::<Result<_>>().at("`reads`")?,
            filter: self.filter.read(reader).at("`filter`")?,
            mode: self.mode.read(reader)?.unwrap_or(plan::ScanMode::Stored),
        })
    }
}

impl Mirror<plan::Exchange> for Exchange {
    fn of(plan::Exchange { scope, kind, source }: &plan::Exchange, writer: &Writer) -> Self {
        use plan::ExchangeKind as Kind;
        let (mut bounds, mut axes) = (None, None);
        let (kind, hashing, custom, order) = match kind {
            Kind::Range(ranges) => {
                bounds = Some(ranges.bounds.iter().map(|it| Mirror::of(it, writer)).collect());
                (ExchangeKind::Range, None, None, Some(&ranges.keys))
            }
            Kind::Grid(grid) => {
                axes = Some(Mirror::of(&grid.axes, writer));
                (ExchangeKind::Grid, None, None, None)
            }
            Kind::Collect(order) => (ExchangeKind::Collect, None, None, Some(order)),
            Kind::Relay => (ExchangeKind::Relay, None, None, None),
            Kind::Hash(hashing) => (ExchangeKind::Hash, Some(hashing), None, None),
            Kind::OwnShare(hashing) => (ExchangeKind::OwnShare, Some(hashing), None, None),
            Kind::RoundRobin => (ExchangeKind::RoundRobin, None, None, None),
            Kind::Broadcast => (ExchangeKind::Broadcast, None, None, None),
            Kind::Gather => (ExchangeKind::Gather, None, None, None),
            Kind::Merge(order) => (ExchangeKind::Merge, None, None, Some(order)),
            Kind::Custom(it) => {
                (ExchangeKind::Custom, None, Some(&it.distribution), Some(&it.keys))
            }
            Kind::Concat(order) => (ExchangeKind::Concat, None, None, Some(order)),
        };
        Self {
            scope: Mirror::of(scope, writer),
            kind,
            keys: hashing.map(|it| Mirror::of(&it.keys, writer)),
            function: hashing.and_then(|it| it.function.name.clone()),
            buckets: hashing.and_then(|it| it.function.buckets),
            distribution: custom.map(|it| it.name.clone()),
            ordered: custom.is_some_and(|it| it.is_ordered),
            order: order.map(|order| Mirror::of(order, writer)),
            bounds,
            axes,
            source: *source,
        }
    }

    fn read(self, reader: &Reader) -> Result<plan::Exchange> {
        use plan::ExchangeKind as Kind;
        let keys = self.keys.unwrap_or_default().read(reader).at("`keys`")?;
        let order = self.order.unwrap_or_default().read(reader).at("`order`")?;
        let function = property::HashFunction { name: self.function, buckets: self.buckets };
        let kind = match self.kind {
            ExchangeKind::Hash => Kind::Hash(property::Hashing { keys, function }),
            ExchangeKind::OwnShare => Kind::OwnShare(property::Hashing { keys, function }),
            ExchangeKind::RoundRobin => Kind::RoundRobin,
            ExchangeKind::Broadcast => Kind::Broadcast,
            ExchangeKind::Gather => Kind::Gather,
            ExchangeKind::Merge => Kind::Merge(order),
            ExchangeKind::Concat => Kind::Concat(order),
            ExchangeKind::Collect => Kind::Collect(order),
            ExchangeKind::Relay => Kind::Relay,
            ExchangeKind::Range => {
                let bounds = self.bounds.ok_or_else(|| malformed("`bounds` is missing"))?;
                let bounds: Vec<Vec<plan::Literal>> = bounds.read(reader).at("`bounds`")?;
                Kind::Range(property::Ranges { keys: order, bounds: bounds.into() })
            }
            ExchangeKind::Grid => {
                let axes = self.axes.ok_or_else(|| malformed("`axes` is missing"))?;
                Kind::Grid(property::Grid { axes: axes.read(reader).at("`axes`")? })
            }
            ExchangeKind::Custom => {
                let name =
                    self.distribution.ok_or_else(|| malformed("`distribution` is missing"))?;
                Kind::Custom(property::Distribution { name, is_ordered: self.ordered }.on(order))
            }
        };
        Ok(plan::Exchange { scope: self.scope.read(reader)?, kind, source: self.source })
    }
}

impl Mirror<Option<property::Need>> for Vec<Need> {
    fn of(need: &Option<property::Need>, writer: &Writer) -> Self {
        need.iter().map(|need| Need::of(need, writer)).collect()
    }

    fn read(mut self, reader: &Reader) -> Result<Option<property::Need>> {
        if self.len() > 1 {
            return Err(malformed("an output has at most one"));
        }
        self.pop().read(reader)
    }
}
