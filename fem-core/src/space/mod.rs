//! Continuous Lagrange elements on a box or on any hexahedral mesh.

mod cartesian;
mod dofmap;
mod integrate;
mod limit;
mod locate;
mod part;
mod project;
mod trilinear;

use std::array::from_fn;
use std::sync::Arc;

use rayon::prelude::*;

pub use cartesian::Cartesian;
pub use dofmap::{Block, DofMap, Patch};
pub use integrate::{Errors, FaceNode};
pub use locate::{Lattice, Location};
pub use part::{Claim, Run};
pub use project::{Contents, Painting, Property};

use crate::basis::Basis;
use crate::mesh::{Jacobian, Mesh};
use crate::pass::Coefficient;
use crate::vector::{Point, unravel};
use crate::{Error, Result};

/// The most nodes that a space can have.
pub const MAX_NODES: usize = 4_000_000_000;

fn too_many_nodes(nodes: f64) -> Error {
    Error::Invalid(format!("{nodes:.3e} nodes are more than the limit of {:.0e}", MAX_NODES as f64))
}

/// The cells of a space, and how its nodes are numbered.
#[derive(Debug)]
pub enum Layout {
    /// The nodes form a lattice.
    Box {
        /// The cells.
        cells: Cartesian,
        /// The axes, from the one that runs fastest in memory to the slowest.
        axes: [usize; 3],
    },
    /// The nodes are numbered by a dofmap.
    General {
        /// The cells.
        mesh: Arc<Mesh>,
        /// The numbers.
        dofmap: DofMap,
    },
}

/// Something that is constant in each cell.
#[derive(Clone, Debug)]
pub enum CellValues<T> {
    /// The same everywhere.
    Uniform(T),
    /// One value for each layer of cells across an axis of a box.
    Layers(usize, Vec<T>),
    /// One value for each cell.
    Each(Vec<T>),
}

impl<T: Copy> CellValues<T> {
    /// Applies a function to every value.
    pub fn map<U: Copy + PartialEq>(&self, function: impl Fn(T) -> U) -> CellValues<U> {
        let values: Vec<U> = self.values().iter().copied().map(function).collect();
        match self {
            _ if values.iter().all(|value| *value == values[0]) => CellValues::Uniform(values[0]),
            Self::Layers(axis, _) => CellValues::Layers(*axis, values),
            _ => CellValues::Each(values),
        }
    }

    /// The values as they are stored.
    pub fn values(&self) -> &[T] {
        match self {
            Self::Uniform(value) => std::slice::from_ref(value),
            Self::Layers(_, values) | Self::Each(values) => values,
        }
    }

    /// The value in one cell of `space`.
    #[inline]
    pub fn at(&self, space: &Space, cell: usize) -> T {
        match (self, &space.layout) {
            (Self::Layers(axis, values), Layout::Box { cells, .. }) => values[unravel(cell, cells.shape())[*axis]],
            (Self::Uniform(value), _) => *value,
            _ => self.values()[cell],
        }
    }
}

/// Continuous piecewise polynomials, each given by its values at the Gauss-Lobatto-Legendre nodes.
#[derive(Debug)]
pub struct Space {
    basis: Basis,
    layout: Layout,
    /// The first cell of the margin.
    margin: usize,
    tree: locate::Tree,
    part: Option<part::Part>,
}

impl Space {
    /// The space of `degree` on any mesh.
    pub fn on_mesh(mesh: impl Into<Arc<Mesh>>, degree: usize) -> Result<Self> {
        let (basis, mesh) = (Basis::new(degree)?, mesh.into());
        let layout = Layout::General { dofmap: DofMap::new(&mesh, degree)?, mesh };
        Ok(Self { basis, tree: locate::Tree::new(&layout), layout, margin: usize::MAX, part: None })
    }

    /// The space of `degree` on a box, whose operator is several times faster than that of a mesh.
    pub fn on_box(cells: Cartesian, degree: usize) -> Result<Self> {
        let (basis, shape) = (Basis::new(degree)?, cells.shape().map(|n| n * degree + 1));
        let nodes: f64 = shape.iter().map(|&n| n as f64).product();
        if nodes > MAX_NODES as f64 {
            return Err(too_many_nodes(nodes));
        }
        // Short rows would leave vector lanes and threads idle, so a thin box turns its longest axis into rows.
        let mut axes = [0, 1, 2];
        if shape[0] < 64 {
            axes.sort_by_key(|&d| std::cmp::Reverse(shape[d]));
            axes.swap(1, 2);
        }
        let layout = Layout::Box { cells, axes };
        Ok(Self { basis, tree: locate::Tree::new(&layout), layout, margin: usize::MAX, part: None })
    }

    /// On a mesh, makes the cells from `first` on a margin. They are computed like any others, but no point is located
    /// in them, so they may overlap the rest.
    #[must_use]
    pub fn with_margin(self, first: usize) -> Self {
        Self { margin: first, ..self }
    }

    /// Whether a cell is in the [margin](Self::with_margin).
    pub fn is_margin(&self, cell: usize) -> bool {
        cell >= self.margin
    }

    /// The one-dimensional element.
    pub fn basis(&self) -> &Basis {
        &self.basis
    }

    /// The polynomial degree.
    pub fn degree(&self) -> usize {
        self.basis.degree
    }

    /// The cells and the numbering.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        match &self.layout {
            Layout::Box { cells, .. } => cells.shape().iter().product(),
            Layout::General { mesh, .. } => mesh.cells(),
        }
    }

    /// The cell at a place in an order that keeps both neighbours and their nodes close together.
    pub fn cell_in_order(&self, place: usize) -> usize {
        match &self.layout {
            Layout::Box { .. } => place,
            Layout::General { dofmap, .. } => dofmap.order()[place] as usize,
        }
    }

    /// The number of nodes, each counted once.
    pub fn nodes(&self) -> usize {
        match &self.layout {
            Layout::Box { cells, .. } => cells.shape().iter().map(|n| n * self.degree() + 1).product(),
            Layout::General { dofmap, .. } => dofmap.nodes(),
        }
    }

    /// For a box, the difference between the numbers of neighbouring nodes along each axis.
    pub fn strides(&self) -> Option<[usize; 3]> {
        let Layout::Box { cells, axes } = &self.layout else { return None };
        let length = |&axis: &usize| cells.shape()[axis] * self.degree() + 1;
        Some(from_fn(|d| axes.iter().take_while(|&&axis| axis != d).map(length).product()))
    }

    /// Replaces the contents of `nodes` by the numbers of a cell's nodes, in lattice order.
    pub fn cell_nodes(&self, cell: usize, nodes: &mut Vec<u32>) {
        nodes.clear();
        match &self.layout {
            Layout::General { dofmap, .. } => dofmap.extend(cell, nodes),
            Layout::Box { cells, .. } => {
                let (strides, at, n) =
                    (self.strides().unwrap_or_default(), unravel(cell, cells.shape()), self.basis.size());
                let first: usize = (0..3).map(|d| at[d] * self.degree() * strides[d]).sum();
                for row in (0..n).flat_map(|k| (0..n).map(move |j| first + j * strides[1] + k * strides[2])) {
                    nodes.extend((0..n).map(|i| (row + i * strides[0]) as u32));
                }
            }
        }
    }

    /// The position of the reference point `xi` of a cell, and the Jacobian there.
    pub fn map(&self, cell: usize, xi: Point) -> (Point, Jacobian) {
        match &self.layout {
            Layout::Box { cells, .. } => cells.map(cell, xi),
            Layout::General { mesh, .. } => mesh.map(cell, xi),
        }
    }

    /// The Jacobians of a cell on the lattice that has `coordinates` along each reference axis.
    pub fn jacobians(&self, cell: usize, coordinates: &[f64]) -> Vec<Jacobian> {
        match &self.layout {
            Layout::Box { cells, .. } => vec![cells.map(cell, [0.5; 3]).1; coordinates.len().pow(3)],
            Layout::General { mesh, .. } => mesh.jacobians(cell, coordinates),
        }
    }

    /// The reference point of a cell's node.
    pub fn reference_point(&self, local: usize) -> Point {
        unravel(local, [self.basis.size(); 3]).map(|i| self.basis.rule.points[i])
    }

    /// The position of every node.
    pub fn positions(&self) -> Vec<Point> {
        let (mut positions, mut nodes) = (vec![[0.0; 3]; self.nodes()], Vec::new());
        for first in (0..self.cells()).step_by(4096) {
            let in_cell =
                |cell| (0..self.basis.size().pow(3)).map(|q| self.map(cell, self.reference_point(q)).0).collect();
            let batch: Vec<Vec<Point>> = (first..self.cells().min(first + 4096)).into_par_iter().map(in_cell).collect();
            for (cell, points) in (first..).zip(batch) {
                self.cell_nodes(cell, &mut nodes);
                nodes.iter().zip(points).for_each(|(&node, point)| positions[node as usize] = point);
            }
        }
        positions
    }

    /// The coefficient that depends on one coordinate only.
    pub fn along(&self, axis: usize, function: impl Fn(f64) -> f64 + Sync) -> Coefficient {
        match &self.layout {
            Layout::Box { cells, .. } => {
                self.line(axis, cells.coordinates(&self.basis, axis).into_iter().map(function).collect())
            }
            Layout::General { .. } => {
                Coefficient::nodal(self.positions().par_iter().map(|x| function(x[axis])).collect())
            }
        }
    }

    /// On a box, the coefficient with a value for each node along an axis.
    pub fn line(&self, axis: usize, values: Vec<f64>) -> Coefficient {
        Coefficient::line(self.strides().unwrap_or_default()[axis], values)
    }
}
