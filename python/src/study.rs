//! Convergence studies, with Python's functions as their data. Those get and give flat arrays.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use sonofem::case::Material;
use sonofem::fem_core::space::Errors;
use sonofem::fem_core::vector::ravel;
use sonofem::fem_core::{self, Point};
use sonofem::meshes::{arrays, generate, gmsh};
use sonofem::study::{Condition, Level, Solution, Study};
use sonofem::{Error, Result};

use crate::error::{InputError, unlocked};
use crate::threads::pooled;

type Flat<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen)]
pub struct Mesh(pub Arc<fem_core::Mesh>);

#[pymethods]
impl Mesh {
    #[staticmethod]
    fn from_arrays(
        py: Python,
        points: PyReadonlyArray1<f64>,
        cells: PyReadonlyArray1<i64>,
        nodes_per_cell: usize,
        node_order: &str,
    ) -> PyResult<Self> {
        let (points, cells) = (points.as_slice()?.as_chunks().0, cells.as_slice()?);
        let order = crate::space::node_order(node_order)?;
        pooled(py, || Ok(Self(arrays::mesh(points, cells, nodes_per_cell, order)?.into())))
    }

    #[staticmethod]
    fn read(py: Python, path: PathBuf, unit: f64) -> PyResult<Self> {
        pooled(py, || Ok(Self(gmsh::read(path)?.mesh.scaled(unit).into())))
    }

    #[staticmethod]
    fn brick(py: Python, min: Point, max: Point, cells: [usize; 3]) -> PyResult<Self> {
        pooled(py, || Ok(Self(generate::brick(min, max, cells)?.into())))
    }

    /// `points` are the images of the unit cube's lattice, first axis fastest.
    #[staticmethod]
    fn mapped(py: Python, cells: [usize; 3], order: usize, points: PyReadonlyArray1<f64>) -> PyResult<Self> {
        let (points, steps) = (points.as_slice()?.as_chunks::<3>().0, cells.map(|count| count * order));
        let index =
            |x: Point| ravel([0, 1, 2].map(|d| (x[d] * steps[d] as f64).round() as usize), steps.map(|n| n + 1));
        pooled(py, || Ok(Self(generate::mapped(cells, order, |x| points[index(x)])?.into())))
    }

    fn cells(&self) -> usize {
        self.0.cells()
    }

    fn cells_in<'py>(&self, py: Python<'py>, group: &str) -> PyResult<Bound<'py, PyArray1<u32>>> {
        Ok(unlocked(py, || Ok(self.0.group(3, group)?.cells.clone()))?.into_pyarray(py))
    }
}

/// A study as Python lays it out. Materials are TOML.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Problem {
    mesh: Py<Mesh>,
    degree: usize,
    material: String,
    regions: Vec<(String, String)>,
    initial: Option<Py<PyAny>>,
    forcing: Option<Py<PyAny>>,
    boundaries: Vec<(Option<String>, String, Py<PyAny>)>,
    steps: Option<usize>,
    device: String,
}

/// Calls Python, and keeps its exception while the study ends.
#[derive(Clone, Default)]
struct Caller(Arc<Mutex<Option<PyErr>>>);

impl Caller {
    fn attempt<T>(&self, call: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
        Python::attach(call).map_err(|error| {
            *self.0.lock().expect("no holder panics") = Some(error);
            Error::Failure("a function raised an exception".into())
        })
    }

    fn call(&self, function: &Py<PyAny>, lists: &[&[Point]], time: Option<f64>) -> Result<Vec<f64>> {
        self.attempt(|py| {
            let arrays: Vec<Flat> = lists.iter().map(|list| PyArray1::from_slice(py, list.as_flattened())).collect();
            let values: PyReadonlyArray1<f64> = function.bind(py).call1((arrays, time))?.extract()?;
            Ok(values.to_vec()?)
        })
    }

    /// The errors of a solution. They are integrated twice: the first time only finds the points to ask for.
    fn errors(&self, Solution { space, pressure, .. }: &Solution, exact: &Py<PyAny>, time: f64) -> Result<Errors> {
        let (points, key) = (Mutex::new(Vec::new()), |point: &Point| point.map(f64::to_bits));
        space.errors(pressure, |point| {
            points.lock().expect("no holder panics").push(point);
            Default::default()
        });
        let mut points = points.into_inner().expect("no holder panics");
        points.sort_unstable_by_key(key);
        let values = self.call(exact, &[&points], Some(time))?;
        Ok(space.errors(pressure, |point| {
            let index = points.binary_search_by_key(&key(&point), key).expect("the points are the same");
            let [value, gradient @ ..] = values.as_chunks::<4>().0[index];
            (value, gradient)
        }))
    }
}

pub fn material(name: &str, text: &str) -> PyResult<Material> {
    let table = toml::Deserializer::parse(text).map_err(|error| InputError::new_err(format!("{name}: {error}")))?;
    serde_path_to_error::deserialize(table).map_err(|error| {
        let key = format!("{name}.{}", error.path());
        InputError::new_err(format!("{}: {}", key.trim_end_matches('.'), error.inner().message()))
    })
}

impl Problem {
    /// Does `work` with the study, without the interpreter's lock.
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&Study, &Caller) -> Result<T> + Send) -> PyResult<T> {
        let caller = &Caller::default();
        let listener = caller.clone();
        let mut study = Study::new(self.mesh.get().0.clone(), self.degree, material("material", &self.material)?)
            .device(crate::run::device(&self.device)?)
            .stop_when(move || listener.attempt(|py| py.check_signals()).is_err());
        for (group, text) in &self.regions {
            study = study.region(group, material(&format!("regions.{group}"), text)?);
        }
        if let Some(initial) = &self.initial {
            study = study.initial_batched(move |points| {
                Ok(caller.call(initial, &[points], None)?.as_chunks().0.iter().map(|&[p, rate]| (p, rate)).collect())
            });
        }
        if let Some(forcing) = &self.forcing {
            study = study.forcing_batched(move |points, time| caller.call(forcing, &[points], Some(time)));
        }
        for (group, condition, data) in &self.boundaries {
            let condition = match condition.as_str() {
                "pressure" => Condition::Pressure,
                "flux" => Condition::Flux,
                "absorbing" => Condition::Absorbing,
                other => {
                    let known = r#""pressure", "flux" or "absorbing""#;
                    return Err(InputError::new_err(format!("boundaries: expected {known}, not {other:?}")));
                }
            };
            let data =
                move |points: &[Point], normals: &[Point], time| caller.call(data, &[points, normals], Some(time));
            study = study.boundary_batched(group.as_deref(), condition, data);
        }
        if let Some(steps) = self.steps {
            study = study.steps(steps);
        }
        let result = unlocked(py, || work(&study, caller));
        caller.0.lock().expect("no holder panics").take().map_or(result, Err)
    }
}

/// The nodes' positions, their pressures, and the number of steps.
#[pyfunction]
pub fn solve(py: Python<'_>, problem: Problem, end_time: f64) -> PyResult<(Flat<'_>, Flat<'_>, usize)> {
    let Solution { space, pressure, steps } = problem.with(py, |study, _| study.solve(end_time))?;
    Ok((space.positions().into_flattened().into_pyarray(py), pressure.into_pyarray(py), steps))
}

/// The nodes, the steps, the errors in L2 and H1, and their rates.
type Row = (usize, usize, f64, f64, Option<f64>, Option<f64>);

#[pyfunction]
pub fn converge(py: Python, problem: Problem, levels: usize, end_time: f64, exact: Py<PyAny>) -> PyResult<Vec<Row>> {
    let table = problem.with(py, |study, caller| {
        study.converge_by(levels, end_time, |found| caller.errors(found, &exact, end_time))
    })?;
    let row = |Level { nodes, steps, errors, rates }| {
        (nodes, steps, errors.l2, errors.h1, rates.map(|rates| rates.l2), rates.map(|rates| rates.h1))
    };
    Ok(table.into_iter().map(row).collect())
}
