//! The native half of the Python package: `exchequer::cli::workbench`, a call for a call.

mod callbacks;
mod calls;

use std::path::PathBuf;
use std::sync::Arc;

use calls::detached;
use exchequer::cli::workbench;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyclass(frozen, module = "exchequer._native")]
struct Additions(workbench::Additions);

#[pymethods]
impl Additions {
    #[new]
    fn new(
        tables: Option<PathBuf>,
        rules: Vec<String>,
        estimator: Option<Py<PyAny>>,
        batch_estimator: Option<Py<PyAny>>,
        cost_model: Option<Py<PyAny>>,
    ) -> Self {
        let mut additions = workbench::Additions::default();
        additions.tables(tables);
        additions.rules(rules);
        if let Some(function) = estimator {
            additions.estimator(move |subplan| callbacks::estimate(&function, subplan));
        }
        if let Some(function) = batch_estimator {
            additions.batch_estimator(move |all| callbacks::estimate_all(&function, all));
        }
        if let Some(function) = cost_model {
            additions.cost_model(move |node| callbacks::price(&function, node));
        }
        Self(additions)
    }
}

#[pyclass(frozen, module = "exchequer._native")]
struct Session(Arc<workbench::Session>);

#[pymethods]
impl Session {
    #[new]
    fn new(
        py: Python,
        arguments: Vec<String>,
        additions: &Additions,
        earlier: Option<&Self>,
    ) -> PyResult<Self> {
        let earlier = earlier.map(|session| &*session.0);
        detached(py, || workbench::Session::open(&arguments, &additions.0, earlier)).map(Self)
    }

    fn queries(&self, py: Python, suite: PathBuf) -> PyResult<Vec<(String, String)>> {
        detached(py, || self.0.queries(suite))
    }

    fn catalog(&self, py: Python) -> PyResult<String> {
        detached(py, || Ok(self.0.catalog()))
    }

    fn plan(&self, py: Python, name: &str, sql: &str) -> PyResult<Plan> {
        detached(py, || self.0.plan(name, sql)).map(Plan)
    }

    fn sample(
        &self,
        py: Python,
        name: &str,
        sql: &str,
        count: usize,
        seed: u64,
    ) -> PyResult<Vec<Plan>> {
        Ok(detached(py, || self.0.sample(name, sql, count, seed))?.into_iter().map(Plan).collect())
    }

    fn why(
        &self,
        py: Python,
        name: &str,
        sql: &str,
        question: Option<&str>,
    ) -> PyResult<(String, String)> {
        detached(py, || self.0.why(name, sql, question)).map(|answer| (answer.text, answer.json))
    }

    fn subplans<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        sql: &str,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        callbacks::subplans(py, detached(py, || self.0.subplans(name, sql))?)
    }

    fn load(&self, py: Python, name: &str, json: &str) -> PyResult<Plan> {
        detached(py, || self.0.load(name, json)).map(Plan)
    }
}

#[pyclass(frozen, module = "exchequer._native")]
struct Plan(workbench::Plan);

#[pymethods]
impl Plan {
    fn cost(&self) -> f64 {
        self.0.cost()
    }

    fn show(&self, py: Python, view: &str) -> PyResult<String> {
        detached(py, || Ok(self.0.show(view.parse()?)))
    }

    fn summary(&self, py: Python) -> PyResult<String> {
        detached(py, || Ok(self.0.summary()))
    }

    fn nodes(&self, py: Python) -> PyResult<String> {
        detached(py, || Ok(self.0.nodes()))
    }

    fn features(&self, py: Python) -> PyResult<String> {
        detached(py, || self.0.features())
    }

    fn measure(&self, py: Python) -> PyResult<Self> {
        detached(py, || self.0.run(None)).map(Self)
    }

    fn run<'py>(&self, py: Python<'py>) -> PyResult<(Self, Bound<'py, PyBytes>)> {
        let mut rows = workbench::Rows::default();
        let (measured, stream) =
            detached(py, || Ok((self.0.run(Some(&mut rows))?, rows.into_bytes()?)))?;
        Ok((Self(measured), PyBytes::new(py, &stream)))
    }
}

/// The report as text, JSON and HTML, and any failure.
#[pyfunction]
fn benchmark(
    py: Python,
    arguments: Vec<String>,
    additions: Vec<PyRef<Additions>>,
) -> PyResult<(String, String, String, Option<String>)> {
    let additions = Vec::from_iter(additions.iter().map(|it| it.0.clone()));
    let report = detached(py, || workbench::Benchmark::measure(&arguments, &additions))?;
    Ok((report.text, report.json, report.html, report.failure))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    workbench::embed(calls::is_interrupted, calls::keep_warning);
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Additions>()?;
    module.add_class::<Session>()?;
    module.add_class::<Plan>()?;
    module.add_class::<callbacks::Node>()?;
    module.add_function(wrap_pyfunction!(benchmark, module)?)
}
