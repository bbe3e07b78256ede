//! Cases and volumes. A case comes from Python as TOML, and goes to it as JSON.

use std::fs::File;
use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use serde_json::json;
use sonofem::fem_core::Point;
use sonofem::scan::{Grid, Volume};
use sonofem::{Case, Error};

use crate::error::{raise, unlocked};
use crate::threads::pooled;

/// A volume's shape, and its affine to mm.
pub type Voxels = ([usize; 3], [[f64; 4]; 4]);

#[pyfunction]
pub fn load_case(py: Python, path: PathBuf, overrides: Vec<String>) -> PyResult<String> {
    unlocked(py, || Ok(json!(Case::load(path, &overrides)?).to_string()))
}

#[pyfunction]
pub fn parse_case(py: Python, text: &str) -> PyResult<String> {
    unlocked(py, || Ok(json!(Case::parse(text, "")?).to_string()))
}

#[pyfunction]
pub fn read_volume(py: Python<'_>, path: PathBuf) -> PyResult<(Voxels, Bound<'_, PyArray1<f32>>)> {
    let Volume { grid, values, .. } = unlocked(py, || Volume::read(path))?;
    Ok(((grid.shape, grid.affine()), values.into_pyarray(py)))
}

#[pyfunction]
pub fn write_volume(py: Python, path: PathBuf, voxels: Voxels, values: PyReadonlyArray1<f32>) -> PyResult<()> {
    let column = |index: usize| -> Point { std::array::from_fn(|d| voxels.1[d][index] / 1e3) };
    let (grid, values) = (Grid::new(voxels.0, column(3), [0, 1, 2].map(column)).map_err(raise)?, values.as_slice()?);
    let write = if path.extension().is_some_and(|end| end == "gz") { Volume::write_gzip } else { Volume::write };
    pooled(py, || {
        let written = File::create(&path).and_then(|file| write(&grid, values, file));
        written.map_err(|error| Error::Input(format!("{}: cannot be written: {error}", path.display())))
    })
}
