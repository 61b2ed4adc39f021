//! Counts of the rows and bytes that running operators give, and of what they use.
//!
//! DataFusion's own byte counts measure buffers, not values, so we keep ours.

use std::sync::{Arc, Mutex, Once, Weak};

use cpu_time::ProcessTime;
use datafusion::arrow::array::{Array, AsArray, ByteView, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet,
};
use futures::StreamExt;

use super::account::Account;
use super::custom::{Batches, Body, Custom, Exec};
use super::lock;

pub(crate) const ROWS: &str = "node_rows";
pub(crate) const ENDS: &str = "node_ends";
pub(crate) const STREAMS: &str = "node_streams";
pub(crate) const BYTES: &str = "node_bytes";
pub(crate) const WIRE_BYTES: &str = "node_wire_bytes";
pub(crate) const CPU_NANOS: &str = "node_cpu_nanos";
#[cfg(feature = "cli")]
pub(crate) const PEAK_BYTES: &str = "node_peak_bytes";
/// Of the worker's whole process, and not of a node.
pub(crate) const PROCESS_NANOS: &str = "process_cpu_nanos";

/// The counts of one query on one worker. They travel as metrics, with the node's id in the place of
/// a partition.
#[derive(Default)]
pub(crate) struct Meter {
    metrics: ExecutionPlanMetricsSet,
    /// Each running receiver of a remote exchange, with its node.
    receivers: Arc<Mutex<Vec<(usize, Exec)>>>,
    /// When the query came, if its CPU time is taken.
    started: Option<ProcessTime>,
}

impl Meter {
    /// One that takes CPU time too.
    #[cfg(feature = "cli")]
    pub fn timed() -> Self {
        Account::follow_tasks();
        Self { started: Some(ProcessTime::now()), ..Self::default() }
    }

    pub fn account(&self, node: usize) -> Account {
        Account { node, nanos: self.count(CPU_NANOS, node) }
    }

    /// Charges an operator to a node, less the nodes below it.
    pub fn charged(&self, node: usize, exec: Exec) -> Exec {
        if self.started.is_some() { self.account(node).operator(exec) } else { exec }
    }

    /// Makes the count of the most bytes that a node has held.
    #[cfg(feature = "cli")]
    pub fn peaks(&self) -> impl Fn(usize) -> Count + Send + Sync + use<> {
        let metrics = self.metrics.clone();
        move |node| MetricBuilder::new(&metrics).counter(PEAK_BYTES, node)
    }

    pub fn rows(&self, node: usize) -> Counter {
        let [rows, streams, ends] = [ROWS, STREAMS, ENDS].map(|name| self.count(name, node));
        Counter { rows, streams, ends, bytes: None, is_in_words: false }
    }

    pub fn rows_and_bytes(&self, node: usize) -> Counter {
        Counter { bytes: Some(self.count(BYTES, node)), ..self.rows(node) }
    }

    /// Counts the bytes that reach a receiver over the network.
    pub fn wire(&self, node: usize, receiver: Exec) -> Exec {
        let wire = Wire { node, receivers: Arc::downgrade(&self.receivers), started: Once::new() };
        Custom::exec("Wire", receiver.properties().clone(), vec![receiver], wire)
    }

    /// The counts so far. It lets go of the receivers.
    pub fn read(&self) -> MetricsSet {
        for (node, receiver) in lock(&self.receivers).drain(..) {
            let own = receiver.metrics().unwrap_or_default();
            let sent =
                own.iter().map(|it| it.value()).filter(|it| it.name() == "bytes_transferred");
            self.count(WIRE_BYTES, node).add(sent.map(|bytes| bytes.as_usize()).sum());
        }
        if let Some(started) = self.started {
            self.count(PROCESS_NANOS, 0).add(started.elapsed().as_nanos() as usize);
        }
        self.metrics.clone_inner()
    }

    fn count(&self, name: &'static str, node: usize) -> Count {
        MetricBuilder::new(&self.metrics).counter(name, node)
    }
}

/// The scheduler may replace a receiver with a copy, so only the one that runs is of interest.
struct Wire {
    node: usize,
    receivers: Weak<Mutex<Vec<(usize, Exec)>>>,
    started: Once,
}

impl Body for Wire {
    fn run(&self, inputs: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
        if let Some(receivers) = self.receivers.upgrade() {
            self.started.call_once(|| lock(&receivers).push((self.node, inputs[0].clone())));
        }
        Ok(inputs[0].execute(stream, context)?.boxed())
    }
}

/// The counts of one node on one worker.
#[derive(Clone)]
pub(crate) struct Counter {
    rows: Count,
    /// How many streams the node has, and how many of them were read to their end.
    streams: Count,
    ends: Count,
    bytes: Option<Count>,
    is_in_words: bool,
}

impl Counter {
    pub fn expect_streams(&self, streams: usize) {
        self.streams.add(streams);
    }

    pub fn end_stream(&self) {
        self.ends.add(1);
    }

    /// A runtime filter counts a row for each 8 bytes.
    pub fn in_words(self, is_in_words: bool) -> Self {
        Self { is_in_words, ..self }
    }

    pub fn add(&self, batch: &RecordBatch) {
        self.rows.add(if self.is_in_words {
            batch_bytes(batch).div_ceil(8)
        } else {
            batch.num_rows()
        });
        if let Some(bytes) = &self.bytes {
            bytes.add(batch_bytes(batch));
        }
    }
}

/// The size of a batch's values: fixed-width ones at their width, strings and lists at their length.
pub(crate) fn batch_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| value_bytes(column)).sum()
}

pub(super) fn value_bytes(array: &dyn Array) -> usize {
    if let Some(width) = array.data_type().primitive_width() {
        return width * array.len();
    }
    match array.data_type() {
        DataType::Null => 0,
        DataType::Boolean => array.len(),
        DataType::Utf8View => view_bytes(array, array.as_string_view().views()),
        DataType::BinaryView => view_bytes(array, array.as_binary_view().views()),
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets()).1,
        DataType::LargeUtf8 => span(array.as_string::<i64>().value_offsets()).1,
        DataType::Binary => span(array.as_binary::<i32>().value_offsets()).1,
        DataType::LargeBinary => span(array.as_binary::<i64>().value_offsets()).1,
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            element_bytes(list.values(), list.value_offsets())
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            element_bytes(list.values(), list.value_offsets())
        }
        DataType::Map(..) => {
            element_bytes(array.as_map().entries(), array.as_map().value_offsets())
        }
        DataType::FixedSizeList(..) => value_bytes(array.as_fixed_size_list().values()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|c| value_bytes(c)).sum(),
        DataType::Dictionary(_, values) => cast(array, values).map_or(0, |all| value_bytes(&all)),
        _ => array.to_data().get_slice_memory_size().unwrap_or(0),
    }
}

fn view_bytes(array: &dyn Array, views: &[u128]) -> usize {
    let length = |view: &u128| ByteView::from(*view).length as usize;
    match array.nulls() {
        None => views.iter().map(length).sum(),
        Some(nulls) => nulls.valid_indices().map(|row| length(&views[row])).sum(),
    }
}

fn element_bytes(elements: &dyn Array, offsets: &[impl ArrowNativeType]) -> usize {
    let (start, length) = span(offsets);
    value_bytes(&elements.slice(start, length))
}

fn span(offsets: &[impl ArrowNativeType]) -> (usize, usize) {
    let start = offsets[0].as_usize();
    (start, offsets[offsets.len() - 1].as_usize() - start)
}
