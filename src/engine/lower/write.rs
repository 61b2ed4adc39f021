//! Writing a table. Writers fill a hidden folder beside the target, and the commit renames it.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Int64Array, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::{Int64Type, Schema, SchemaRef};
use datafusion::arrow::{csv, json};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, exec_err};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use futures::{StreamExt, TryStreamExt, stream};

use super::Lowering;
use super::job::Job;
use super::rows::Rows;
use super::simple::renamed;
use crate::engine::runtime::custom::{
    Batches, claiming_nothing, new_batch, per_stream, stream_count,
};
use crate::plan::{Commit, Operator, Write, WriteTarget};
use crate::{Error, ErrorKind};

/// The hidden folder of a write. Dropping it removes whatever was not committed.
pub(crate) struct Staging(PathBuf);

impl Staging {
    /// Makes the folder if the job writes. Only the coordinator does, so that a writer which
    /// outlives a failed query cannot make it again.
    pub fn prepare(job: &Job) -> crate::Result<Option<Self>> {
        let target = job.plan.nodes().find_map(|node| match &node.operator {
            Operator::Commit(commit) => Some(&commit.target),
            _ => None,
        });
        let Some(target) = target else { return Ok(None) };
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Usage, format!("cannot write to {}: {cause}", target.path))
        };
        let (staging, path) = folders(job, target);
        let is_empty_folder = fs::read_dir(&path).is_ok_and(|mut files| files.next().is_none());
        if path.symlink_metadata().is_ok() && !is_empty_folder {
            return Err(refuse(&"it already exists"));
        }
        fs::create_dir_all(&staging).map_err(|cause| refuse(&cause))?;
        Ok(Some(Self(staging)))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // A writer that is only now stopping may add a file while the folder is emptied.
        while fs::remove_dir_all(&self.0)
            .is_err_and(|e| e.kind() == io::ErrorKind::DirectoryNotEmpty)
        {}
    }
}

/// The hidden folder, and the one that it becomes.
fn folders(job: &Job, target: &WriteTarget) -> (PathBuf, PathBuf) {
    let path: PathBuf = job.directory.join(&*target.path).components().collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (path.with_file_name(format!(".{name}.{}.partial", job.id.simple())), path)
}

impl Lowering<'_> {
    pub(super) fn write(&self, input: Rows, write: &Write) -> Result<Rows> {
        let columns: Vec<_> = write.columns.iter().map(|(_, column)| *column).collect();
        let fields = self.layout(&columns)?.fields.into_iter().zip(&write.columns);
        let fields: Vec<_> = fields.map(|(field, (name, _))| field.with_name(&**name)).collect();
        let table = Arc::new(Schema::new(fields));
        let named = renamed(&input, &columns, table.clone())?;

        let layout = self.layout(&[write.file, write.rows])?;
        let (schema, task) = (layout.schema(), self.task);
        let (staging, format) = (folders(self.job, &write.target).0, write.target.format.clone());
        let properties = claiming_nothing(schema.clone(), stream_count(&named));
        let exec = per_stream("Write", named, properties, move |stream, batches| {
            let name = format!("part-{task:05}-{stream:05}.{format}");
            let (path, format) = (staging.join(&name), format.clone());
            let (table, schema) = (table.clone(), schema.clone());
            let written = async move {
                // A table without rows still has one file, which holds its columns.
                let empty = (task == 0 && stream == 0).then(|| Ok(RecordBatch::new_empty(table)));
                let batches = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
                let rows =
                    write_file(stream::iter(empty).chain(batches).boxed(), &path, &format).await?;
                let files = StringViewArray::from_iter_values(rows.map(|_| name));
                let count = files.iter().len();
                new_batch(
                    &schema,
                    vec![Arc::new(files), Arc::new(Int64Array::from_iter_values(rows))],
                    count,
                )
            };
            stream::once(written).boxed()
        });
        Ok(Rows { exec, layout })
    }

    pub(super) fn commit(&self, input: Rows, commit: &Commit) -> Result<Rows> {
        self.require_one_task("a commit")?;
        if stream_count(&input.exec) != 1 {
            return exec_err!("a commit must see all writers in one stream");
        }
        let files = self.pick(input, &[commit.file, commit.rows], None)?.exec;
        let layout = self.layout(&[commit.total])?;
        let (schema, folders) = (layout.schema(), folders(self.job, &commit.target));
        let exec =
            per_stream("Commit", files, claiming_nothing(schema.clone(), 1), move |_, files| {
                stream::once(publish(files, folders.clone(), schema.clone())).boxed()
            });
        Ok(Rows { exec, layout })
    }
}

async fn publish(
    mut files: Batches,
    (staging, path): (PathBuf, PathBuf),
    schema: SchemaRef,
) -> Result<RecordBatch> {
    let mut total = 0;
    while let Some(batch) = files.try_next().await? {
        for name in batch.column(0).as_string_view().iter().flatten() {
            if !staging.join(name).is_file() {
                return exec_err!("{name} is missing: all workers must share {}", path.display());
            }
        }
        total += batch.column(1).as_primitive::<Int64Type>().iter().flatten().sum::<i64>();
    }
    // A rename replaces nothing but an empty folder, so of two runs at once only one succeeds.
    fs::rename(&staging, &path).map_err(|cause| cannot_write(&path, &cause))?;
    new_batch(&schema, vec![Arc::new(Int64Array::from(vec![total]))], 1)
}

/// Gives the number of rows written. Without a batch there is no file.
async fn write_file(mut batches: Batches, path: &Path, format: &str) -> Result<Option<i64>> {
    let failed = |cause: DataFusionError| cannot_write(path, &cause.message());
    let (mut open, mut rows) = (None, 0);
    while let Some(batch) = batches.try_next().await? {
        let writer = match &mut open {
            Some(writer) => writer,
            None => open.insert(Writer::create(path, format, batch.schema()).map_err(failed)?),
        };
        writer.write(&batch).map_err(failed)?;
        rows += batch.num_rows() as i64;
    }
    open.map(|writer| writer.finish().map(|()| rows).map_err(failed)).transpose()
}

fn cannot_write(path: &Path, cause: &dyn std::fmt::Display) -> DataFusionError {
    exec_datafusion_err!("cannot write {}: {cause}", path.display())
}

enum Writer {
    Parquet(Box<ArrowWriter<File>>),
    Csv(Box<csv::Writer<File>>),
    Json(json::LineDelimitedWriter<BufWriter<File>>),
}

impl Writer {
    fn create(path: &Path, format: &str, schema: SchemaRef) -> Result<Self> {
        let file = File::create_new(path)?;
        Ok(match format {
            "parquet" => {
                let options = WriterProperties::builder().set_compression(Compression::SNAPPY);
                Self::Parquet(Box::new(ArrowWriter::try_new(file, schema, Some(options.build()))?))
            }
            "csv" => Self::Csv(Box::new(csv::Writer::new(file))),
            "json" => Self::Json(json::LineDelimitedWriter::new(BufWriter::new(file))),
            _ => return exec_err!("the format `{format}` is none of parquet, csv and json"),
        })
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Parquet(writer) => writer.write(batch)?,
            Self::Csv(writer) => writer.write(batch)?,
            Self::Json(writer) => writer.write(batch)?,
        }
        Ok(())
    }

    /// Returns once the file is on disk, since a full disk may show only then.
    fn finish(self) -> Result<()> {
        let file = match self {
            Self::Parquet(writer) => writer.into_inner()?,
            Self::Csv(writer) => writer.into_inner(),
            Self::Json(writer) => writer.into_inner().into_inner().map_err(|e| e.into_error())?,
        };
        Ok(file.sync_all()?)
    }
}
