//! A box cut into cells by planes across each axis.

use std::array::from_fn;

use crate::basis::Basis;
use crate::mesh::{Face, Jacobian, Mesh};
use crate::vector::{Point, ravel, unravel};
use crate::{Error, Result};

/// A Cartesian box, graded or not. Its cells are numbered with x running fastest.
#[derive(Clone, Debug)]
pub struct Cartesian {
    planes: [Vec<f64>; 3],
}

impl Cartesian {
    /// The box whose cell faces lie at the coordinates `planes`, which must increase along each axis.
    pub fn new(planes: [Vec<f64>; 3]) -> Result<Self> {
        let sound =
            |axis: &Vec<f64>| axis.len() > 1 && axis.windows(2).all(|w| w[1] > w[0] && (w[1] - w[0]).is_finite());
        match planes.iter().position(|axis| !sound(axis)) {
            Some(axis) => Err(Error::Invalid(format!("axis {axis} of a box needs two or more increasing coordinates"))),
            None => Ok(Self { planes }),
        }
    }

    /// The coordinates of the cell faces across an axis.
    pub fn planes(&self, axis: usize) -> &[f64] {
        &self.planes[axis]
    }

    /// The number of cells along each axis.
    pub fn shape(&self) -> [usize; 3] {
        from_fn(|d| self.planes[d].len() - 1)
    }

    /// The width of the cells in a layer across an axis.
    pub fn width(&self, axis: usize, layer: usize) -> f64 {
        self.planes[axis][layer + 1] - self.planes[axis][layer]
    }

    /// The lowest and the highest corner.
    pub fn bounds(&self) -> [Point; 2] {
        [from_fn(|d| self.planes[d][0]), from_fn(|d| self.planes[d][self.shape()[d]])]
    }

    /// The position of the reference point `xi` of a cell, and the Jacobian there.
    pub fn map(&self, cell: usize, xi: Point) -> (Point, Jacobian) {
        let at = unravel(cell, self.shape());
        let position = from_fn(|d| self.planes[d][at[d]] + xi[d] * self.width(d, at[d]));
        (position, Jacobian(from_fn(|axis| from_fn(|d| if d == axis { self.width(d, at[d]) } else { 0.0 }))))
    }

    /// The layer of cells that holds a coordinate, and the reference coordinate in it.
    pub fn locate(&self, axis: usize, x: f64) -> Option<(usize, f64)> {
        let planes = &self.planes[axis];
        let layer = planes.partition_point(|&plane| plane <= x).clamp(1, planes.len() - 1) - 1;
        let xi = (x - planes[layer]) / self.width(axis, layer);
        ((xi - 0.5).abs() < 0.5 + 1e-5).then(|| (layer, xi.clamp(0.0, 1.0)))
    }

    /// The cell faces on one of the box's six sides, numbered as [`Face::side`].
    pub fn side(&self, side: u8) -> Vec<Face> {
        let (axis, mut sheet) = (usize::from(side / 2), self.shape());
        sheet[axis] = 1;
        let face = |index| {
            let mut at = unravel(index, sheet);
            at[axis] = usize::from(side % 2) * (self.shape()[axis] - 1);
            Face { cell: ravel(at, self.shape()) as u32, side }
        };
        (0..sheet.iter().product()).map(face).collect()
    }

    /// The same cells as a general mesh, without groups.
    pub fn mesh(&self) -> Result<Mesh> {
        let shape = self.shape();
        let cells = 0..shape.iter().product();
        let vertex = |cell, c: usize| -> [usize; 3] { from_fn(|d| unravel(cell, shape)[d] + (c >> d & 1)) };
        let corners = cells.clone().map(|cell| from_fn(|c| ravel(vertex(cell, c), shape.map(|n| n + 1)) as u32));
        let points = cells.flat_map(|cell| (0..8).map(move |c| from_fn(|d| self.planes[d][vertex(cell, c)[d]])));
        Mesh::new(1, corners.collect(), points.collect(), Vec::new())
    }

    /// The coordinates of the nodes along an axis.
    pub fn coordinates(&self, basis: &Basis, axis: usize) -> Vec<f64> {
        let in_layer =
            |w: &[f64]| basis.rule.points[1..].iter().map(|xi| w[0] + xi * (w[1] - w[0])).collect::<Vec<_>>();
        self.planes[axis][..1].iter().copied().chain(self.planes[axis].windows(2).flat_map(in_layer)).collect()
    }

    /// The lumped mass of the nodes along an axis, for a density that has one value in each layer of cells.
    pub fn line_mass(&self, basis: &Basis, axis: usize, density: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut mass = vec![0.0; self.shape()[axis] * basis.degree + 1];
        for layer in 0..self.shape()[axis] {
            let scale = density(layer) * self.width(axis, layer);
            mass[layer * basis.degree..].iter_mut().zip(&basis.rule.weights).for_each(|(m, w)| *m += scale * w);
        }
        mass
    }
}
