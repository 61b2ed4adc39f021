//! Estimators and cost models in Python, and what they are shown.

use std::collections::BTreeMap;

use exchequer::cli::workbench::{NodeWork, SubplanEstimate};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::calls::attached;

pub fn estimate(estimator: &Py<PyAny>, subplan: SubplanEstimate) -> Option<f64> {
    attached(|py| number(&estimator.bind(py).call1((Subplan(subplan),))?, "the estimator"))?
}

pub fn estimate_all(estimator: &Py<PyAny>, subplans: Vec<SubplanEstimate>) -> Vec<Option<f64>> {
    let asked = subplans.len();
    let answers = attached(|py| {
        let answers =
            estimator.bind(py).call1((Vec::from_iter(subplans.into_iter().map(Subplan)),))?;
        let answers = answers.try_iter()?.map(|answer| number(&answer?, "the batch estimator"));
        match answers.collect::<PyResult<Vec<_>>>()? {
            answers if answers.len() == asked => Ok(answers),
            answers => Err(PyValueError::new_err(format!(
                "the batch estimator was asked about {asked} subplans, and answered for {}",
                answers.len()
            ))),
        }
    });
    answers.unwrap_or_default()
}

pub fn price(model: &Py<PyAny>, node: NodeWork) -> Option<f64> {
    attached(|py| number(&model.bind(py).call1((Node(node),))?, "the cost model"))?
}

fn number(answer: &Bound<PyAny>, source: &str) -> PyResult<Option<f64>> {
    answer.extract().map_err(|_| {
        PyTypeError::new_err(format!("{source} gave {answer:?}, and must give a number or None"))
    })
}

/// A part of a query whose rows must be estimated.
#[pyclass(frozen, module = "exchequer")]
pub struct Subplan(pub SubplanEstimate);

#[pymethods]
impl Subplan {
    #[getter]
    fn id(&self) -> String {
        format!("{:016x}", self.0.id)
    }

    #[getter]
    fn operator(&self) -> &str {
        self.0.operator
    }

    #[getter]
    fn tables(&self) -> Vec<String> {
        self.0.tables.clone()
    }

    #[getter]
    fn aliases(&self) -> Vec<String> {
        self.0.aliases.clone()
    }

    #[getter]
    fn sql(&self) -> Option<&str> {
        self.0.sql.as_deref()
    }

    #[getter]
    fn estimate(&self) -> f64 {
        self.0.rows
    }

    fn __repr__(&self) -> String {
        let SubplanEstimate { operator, aliases, rows, .. } = &self.0;
        format!("<Subplan {}: {operator} of {}, {rows:.0} rows>", self.id(), aliases.join(", "))
    }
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
