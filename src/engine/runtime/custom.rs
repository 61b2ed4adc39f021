//! The boilerplate of an operator that DataFusion lacks, written once.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use futures::stream::BoxStream;

pub(crate) type Exec = Arc<dyn ExecutionPlan>;
pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// What a [`Custom`] operator does.
pub(crate) trait Body: Send + Sync + 'static {
    fn run(&self, inputs: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches>;

    fn metrics(&self) -> Option<MetricsSet> {
        None
    }

    /// What `EXPLAIN` shows after its name.
    fn details(&self) -> String {
        String::new()
    }
}

pub(crate) struct Custom<B> {
    name: &'static str,
    properties: Arc<PlanProperties>,
    inputs: Vec<Exec>,
    pub body: Arc<B>,
}

impl<B: Body> Custom<B> {
    pub fn exec(
        name: &'static str,
        properties: Arc<PlanProperties>,
        inputs: Vec<Exec>,
        body: B,
    ) -> Exec {
        Arc::new(Self { name, properties, inputs, body: Arc::new(body) })
    }
}

/// An operator that reads no other.
pub(crate) fn source(
    name: &'static str,
    schema: SchemaRef,
    streams: usize,
    open: impl Fn(usize, Arc<TaskContext>) -> Batches + Send + Sync + 'static,
) -> Exec {
    struct Source<F>(F);
    impl<F: Fn(usize, Arc<TaskContext>) -> Batches + Send + Sync + 'static> Body for Source<F> {
        fn run(&self, _: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
            Ok(self.0(stream, context))
        }
    }
    Custom::exec(name, claiming_nothing(schema, streams), Vec::new(), Source(open))
}

/// An operator that changes each stream of its input on its own. It is told the stream's number.
pub(crate) fn per_stream(
    name: &'static str,
    input: Exec,
    properties: Arc<PlanProperties>,
    change: impl Fn(usize, Batches) -> Batches + Send + Sync + 'static,
) -> Exec {
    struct PerStream<F>(F);
    impl<F: Fn(usize, Batches) -> Batches + Send + Sync + 'static> Body for PerStream<F> {
        fn run(&self, inputs: &[Exec], stream: usize, ctx: Arc<TaskContext>) -> Result<Batches> {
            Ok(self.0(stream, inputs[0].execute(stream, ctx)?.boxed()))
        }
    }
    Custom::exec(name, properties, vec![input], PerStream(change))
}

/// An operator that changes each batch of its input on its own.
pub(crate) fn per_batch(
    name: &'static str,
    input: Exec,
    schema: SchemaRef,
    change: impl Fn(&RecordBatch) -> Result<Vec<ArrayRef>> + Send + Sync + 'static,
) -> Exec {
    let properties = claiming_nothing(schema.clone(), stream_count(&input));
    let change = Arc::new(change);
    per_stream(name, input, properties, move |_, batches| {
        let (schema, change) = (schema.clone(), change.clone());
        let changed = batches.map(move |batch| {
            let batch = batch?;
            new_batch(&schema, change(&batch)?, batch.num_rows())
        });
        changed.boxed()
    })
}

/// Properties that claim no order, constant or placement.
pub(crate) fn claiming_nothing(schema: SchemaRef, streams: usize) -> Arc<PlanProperties> {
    claiming(EquivalenceProperties::new(schema), streams)
}

pub(crate) fn claiming(facts: EquivalenceProperties, streams: usize) -> Arc<PlanProperties> {
    let partitioning = Partitioning::UnknownPartitioning(streams);
    let emission = EmissionType::Incremental;
    Arc::new(PlanProperties::new(facts, partitioning, emission, Boundedness::Bounded))
}

pub(crate) fn stream_count(exec: &Exec) -> usize {
    exec.output_partitioning().partition_count()
}

/// A batch that may have no columns.
pub(crate) fn new_batch(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

pub(crate) fn with_config(context: &TaskContext, config: SessionConfig) -> Arc<TaskContext> {
    Arc::new(TaskContext::new(
        context.task_id(),
        context.session_id(),
        config,
        context.scalar_functions().clone(),
        context.higher_order_functions().clone(),
        context.aggregate_functions().clone(),
        context.window_functions().clone(),
        context.runtime_env(),
    ))
}

impl<B> fmt::Debug for Custom<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl<B: Body> DisplayAs for Custom<B> {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.body.details())
    }
}

impl<B: Body> ExecutionPlan for Custom<B> {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Exec> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Exec>) -> Result<Exec> {
        let (properties, body) = (self.properties.clone(), self.body.clone());
        Ok(Arc::new(Self { name: self.name, properties, inputs, body }))
    }

    fn execute(&self, stream: usize, ctx: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = self.body.run(&self.inputs, stream, ctx)?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.body.metrics()
    }
}
