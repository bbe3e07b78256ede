//! Spaces, and the maps on them.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use sonofem::fem_core::{self, CellValues, LinearMap};
use sonofem::meshes::arrays::{self, NodeOrder};

use crate::error::InputError;
use crate::map::Map;
use crate::study::Mesh;
use crate::threads::pooled;

pub fn node_order(name: &str) -> PyResult<NodeOrder> {
    match name {
        "gmsh" => Ok(NodeOrder::Gmsh),
        "vtk" => Ok(NodeOrder::Vtk),
        "basix" => Ok(NodeOrder::Basix),
        "lattice" => Ok(NodeOrder::Lattice),
        _ => Err(InputError::new_err(format!(
            r#"node_order: expected "gmsh", "vtk", "basix" or "lattice", not {name:?}"#
        ))),
    }
}

#[pyclass(frozen)]
pub struct Space {
    mesh: Arc<fem_core::Mesh>,
    space: Arc<fem_core::Space>,
}

#[pymethods]
impl Space {
    #[new]
    fn new(py: Python, mesh: &Mesh, degree: usize) -> PyResult<Self> {
        let mesh = mesh.0.clone();
        pooled(py, || Ok(Self { space: fem_core::Space::on_mesh(mesh.clone(), degree)?.into(), mesh }))
    }

    fn nodes(&self) -> usize {
        self.space.nodes()
    }

    fn points<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(pooled(py, || Ok(self.space.positions()))?.into_flattened().into_pyarray(py))
    }

    fn dofmap<'py>(&self, py: Python<'py>, node_order: &str) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let order = self::node_order(node_order)?;
        Ok(pooled(py, || Ok(arrays::dofmap(&self.space, order)))?.into_pyarray(py))
    }

    /// The nodes of a surface, or else of the whole boundary, with repeats.
    fn boundary<'py>(&self, py: Python<'py>, group: Option<&str>) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let nodes = || {
            let faces = match group {
                Some(name) => self.mesh.group(2, name)?.faces.clone(),
                None => self.mesh.boundary_faces(),
            };
            Ok(faces.into_iter().flat_map(|face| self.space.face_nodes(face)).map(|at| at.node).collect::<Vec<_>>())
        };
        Ok(pooled(py, nodes)?.into_pyarray(py))
    }

    /// `coefficient` has one value, or one for each cell.
    fn integral(&self, py: Python, mass: bool, coefficient: PyReadonlyArray1<f64>) -> PyResult<Map> {
        let values = match coefficient.to_vec()? {
            values if values.len() == 1 => CellValues::Uniform(values[0]),
            values => CellValues::Each(values),
        };
        let build = if mass { LinearMap::mass } else { LinearMap::stiffness };
        pooled(py, || Ok(Map::new(build(self.space.clone(), values)?, true)))
    }

    fn evaluation(&self, py: Python, points: PyReadonlyArray1<f64>) -> PyResult<Map> {
        let points = points.as_slice()?.as_chunks().0;
        pooled(py, || Ok(Map::new(LinearMap::evaluation(self.space.clone(), points)?, false)))
    }

    fn interpolation(&self, py: Python, to: &Self) -> PyResult<Map> {
        pooled(py, || Ok(Map::new(LinearMap::interpolation(self.space.clone(), &to.space)?, false)))
    }
}
