//! Estimators and cost models in Python, and what they are shown.

use std::collections::BTreeMap;

use exchequer::cli::workbench::{NodeWork, SubplanEstimate};
use exchequer::{Error, ErrorKind};
use pyo3::prelude::*;
use pyo3::types::PyMapping;

use crate::calls::{attached, exception};

pub fn subplans(py: Python, all: Vec<SubplanEstimate>) -> PyResult<Vec<Bound<PyAny>>> {
    let class = py.import("exchequer._subplan")?.getattr("Subplan")?;
    let subplans = all.into_iter().map(|it| {
        class.call1((
            format!("{:016x}", it.id),
            it.operator,
            it.tables,
            it.aliases,
            it.sql,
            it.rows,
        ))
    });
    subplans.collect()
}

pub fn estimate(estimator: &Py<PyAny>, subplan: SubplanEstimate) -> Option<f64> {
    attached(|py| {
        let answer = estimator.bind(py).call1((subplans(py, vec![subplan])?.pop(),))?;
        number(&answer, "the estimator")
    })?
}

pub fn estimate_all(estimator: &Py<PyAny>, all: Vec<SubplanEstimate>) -> Vec<Option<f64>> {
    const SOURCE: &str = "the batch estimator";
    let asked = all.len();
    let answers = attached(|py| {
        let given = estimator.bind(py).call1((subplans(py, all)?,))?;
        // A mapping would be read by its keys.
        let Some(answers) = given.try_iter().ok().filter(|_| given.cast::<PyMapping>().is_err())
        else {
            let kind = given.get_type().name()?;
            return Err(refusal(py, format!("{SOURCE} gave a {kind}, and must give a list")));
        };
        let answers: Vec<_> = answers.map(|it| number(&it?, SOURCE)).collect::<PyResult<_>>()?;
        match answers.len() {
            count if count == asked => Ok(answers),
            count => Err(refusal(py, format!("{SOURCE} answered for {count} of {asked} subplans"))),
        }
    });
    answers.unwrap_or_default()
}

pub fn price(model: &Py<PyAny>, node: NodeWork) -> Option<f64> {
    attached(|py| number(&model.bind(py).call1((Node(node),))?, "the cost model"))?
}

fn number(answer: &Bound<PyAny>, source: &str) -> PyResult<Option<f64>> {
    answer.extract().map_err(|_| {
        refusal(answer.py(), format!("{source} gave {answer:?}, and must give a number or None"))
    })
}

fn refusal(py: Python, message: String) -> PyErr {
    exception(py, &Error::new(ErrorKind::Host, message))
}

/// An operator that must be priced.
#[pyclass(frozen, module = "exchequer")]
pub struct Node(NodeWork);

#[pymethods]
impl Node {
    #[getter]
    fn operator(&self) -> &str {
        self.0.operator
    }

    #[getter]
    fn cost(&self) -> f64 {
        self.0.cost.total()
    }

    #[getter]
    fn cpu_cost(&self) -> f64 {
        self.0.cost.cpu
    }

    #[getter]
    fn network_cost(&self) -> f64 {
        self.0.cost.network
    }

    #[getter]
    fn rows(&self) -> f64 {
        self.0.work.output.rows
    }

    #[getter]
    fn input_rows(&self) -> f64 {
        self.0.work.input.rows
    }

    #[getter]
    fn build_rows(&self) -> f64 {
        self.0.work.build.rows
    }

    #[getter]
    fn features(&self) -> BTreeMap<&'static str, f64> {
        self.0.features().into_iter().collect()
    }

    #[getter]
    fn parallelism(&self) -> f64 {
        self.0.parallelism()
    }

    fn __repr__(&self) -> String {
        format!("<Node {}: {:.0} rows, cost {:.1}>", self.operator(), self.rows(), self.cost())
    }
}
