//! Meshes of straight or curved hexahedra.
//!
//! The reference cell is the cube [0, 1]^3. Whatever lies on a lattice in it is listed with the first axis running
//! fastest, so corner `c` is at `(c & 1, c >> 1 & 1, c >> 2)`.

mod division;
mod shape;
mod topology;

use rayon::prelude::*;

pub use division::Division;
pub use shape::{Jacobian, MAX_ORDER};
pub(crate) use topology::Adjacency;

use crate::basis::{Lagrange, Rule};
use crate::vector::{self, Point, ravel, unravel};
use crate::{Error, Result};

/// One of a cell's six faces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Face {
    /// The cell.
    pub cell: u32,
    /// `2 axis` where that reference coordinate is 0, and `2 axis + 1` where it is 1.
    pub side: u8,
}

impl Face {
    /// The reference axis across the face.
    pub fn axis(self) -> usize {
        usize::from(self.side / 2)
    }

    /// The face's four corners among the cell's eight, in lattice order.
    pub fn corners(self) -> [usize; 4] {
        let mut corners = (0..8).filter(|c| c >> self.axis() & 1 == usize::from(self.side % 2));
        std::array::from_fn(|_| corners.next().unwrap_or(0))
    }
}

/// A named set of cells (dimension 3) or faces (dimension 2). Groups of lower dimension hold nothing.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// May be empty.
    pub name: String,
    /// Unique among the groups of one dimension.
    pub tag: i64,
    /// From 0 to 3.
    pub dimension: usize,
    /// The cells of a volume.
    pub cells: Vec<u32>,
    /// The faces of a surface. A face between two cells is listed for either of them.
    pub faces: Vec<Face>,
}

impl Group {
    /// Its name, or its tag if it has none.
    pub fn label(&self) -> String {
        if self.name.is_empty() { self.tag.to_string() } else { self.name.clone() }
    }
}

/// Hexahedra that meet face to face, none of them tangled or inside out.
#[derive(Clone, Debug)]
pub struct Mesh {
    shape: Lagrange,
    corners: Vec<[u32; 8]>,
    points: Vec<Point>,
    groups: Vec<Group>,
    mirrored: Vec<bool>,
}

impl Mesh {
    /// Checks cells and makes a mesh of them, in the order given.
    ///
    /// `corners` holds each cell's vertex numbers, which only say how cells connect and should not have large gaps.
    /// `points` holds, cell after cell, the positions of an evenly spaced lattice of `(order + 1)^3` reference
    /// points. Cells that are inside out are mirrored, and tangled ones are refused.
    pub fn new(order: usize, corners: Vec<[u32; 8]>, points: Vec<Point>, groups: Vec<Group>) -> Result<Self> {
        let invalid = |message: String| Err(Error::Invalid(message));
        if !(1..=MAX_ORDER).contains(&order) {
            return invalid(format!("the geometry order must be from 1 to {MAX_ORDER}, not {order}"));
        }
        let (cells, each) = (corners.len(), (order + 1).pow(3));
        if cells == 0 || points.len() != cells * each {
            return invalid(format!("a mesh needs cells with {each} points each: got {cells} and {}", points.len()));
        }
        if let Some(vertex) = corners.as_flattened().iter().find(|&&v| v as usize > 8 * points.len() + (1 << 20)) {
            return invalid(format!("vertex number {vertex} is far beyond the size of the mesh"));
        }
        let strays = |g: &&Group| {
            g.cells.iter().any(|&c| c as usize >= cells)
                || g.faces.iter().any(|f| f.cell as usize >= cells || f.side > 5)
        };
        if let Some(group) = groups.iter().find(strays) {
            return invalid(format!("group {} holds a cell or face that is not in the mesh", group.tag));
        }
        let mut mesh = Self { shape: Lagrange::equispaced(order), corners, points, groups, mirrored: Vec::new() };
        mesh.orient()?;
        Ok(mesh)
    }

    /// Mirrors the cells whose Jacobian is negative throughout, along their first axis.
    fn orient(&mut self) -> Result<()> {
        let samples = Rule::lobatto(2 * self.order()).points;
        let signs: Vec<Option<bool>> = (0..self.cells())
            .into_par_iter()
            .map(|cell| {
                let (corners, jacobians) = (self.corners[cell], self.jacobians(cell, &samples));
                let distinct = (1..8).all(|c| !corners[..c].contains(&corners[c]));
                let all = |sign: f64| jacobians.iter().all(|j| j.has_sign(sign));
                [false, true].into_iter().find(|&mirrored| distinct && all(if mirrored { -1.0 } else { 1.0 }))
            })
            .collect();
        let n = self.order() + 1;
        for (cell, sign) in signs.iter().enumerate() {
            if sign.ok_or_else(|| Error::Tangled { cell, centre: self.position(cell, [0.5; 3]) })? {
                self.corners[cell].chunks_mut(2).for_each(<[u32]>::reverse);
                self.points[cell * n.pow(3)..][..n.pow(3)].chunks_mut(n).for_each(<[Point]>::reverse);
            }
        }
        for face in self.groups.iter_mut().flat_map(|group| &mut group.faces) {
            face.side ^= u8::from(face.axis() == 0 && signs[face.cell as usize] == Some(true));
        }
        self.mirrored = signs.into_iter().flatten().collect();
        Ok(())
    }

    /// Whether a cell was given inside out, so that its first axis has been reversed.
    pub fn is_mirrored(&self, cell: usize) -> bool {
        self.mirrored[cell]
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        self.corners.len()
    }

    /// The polynomial order of the cells' shapes: 1 if they are trilinear.
    pub fn order(&self) -> usize {
        self.shape.nodes().len() - 1
    }

    /// Each cell's vertex numbers.
    pub fn corners(&self) -> &[[u32; 8]] {
        &self.corners
    }

    /// The lattice of points that shapes a cell.
    pub fn cell_points(&self, cell: usize) -> &[Point] {
        let each = (self.order() + 1).pow(3);
        &self.points[cell * each..][..each]
    }

    /// The named sets of cells and faces.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The surface (`dimension` 2) or volume (3) with a name, or else with a tag that is written so.
    pub fn group(&self, dimension: usize, name: &str) -> Result<&Group> {
        let groups = || self.groups.iter().filter(|group| group.dimension == dimension);
        let found = groups().find(|group| group.name == name);
        found.or_else(|| groups().find(|group| group.tag.to_string() == name)).ok_or_else(|| {
            let known: Vec<String> = groups().map(Group::label).collect();
            Error::Invalid(format!("the mesh has no group {name:?} of dimension {dimension}, only {known:?}"))
        })
    }

    /// The lowest and highest corner of the box around the cells' points.
    pub fn bounds(&self) -> [Point; 2] {
        vector::bounds(self.points.iter().copied())
    }

    /// The volume, integrated exactly.
    pub fn volume(&self) -> f64 {
        let Rule { points, weights } = Rule::gauss((3 * self.order()).div_ceil(2));
        let weight = |q| unravel(q, [points.len(); 3]).map(|i| weights[i]).iter().product::<f64>();
        let volume = |cell| -> f64 {
            self.jacobians(cell, &points).iter().enumerate().map(|(q, j)| weight(q) * j.determinant()).sum()
        };
        (0..self.cells()).into_par_iter().map(volume).collect::<Vec<_>>().iter().sum()
    }

    /// The area of a face.
    pub fn area(&self, face: Face) -> f64 {
        let Rule { points, weights } = Rule::gauss(self.order() + 3);
        let (axis, n) = (face.axis(), points.len());
        let share = |q: usize| {
            let mut xi = [f64::from(face.side % 2); 3];
            (xi[(axis + 1) % 3], xi[(axis + 2) % 3]) = (points[q % n], points[q / n]);
            weights[q % n] * weights[q / n] * vector::norm(self.map(face.cell as usize, xi).1.cofactors()[axis])
        };
        (0..n * n).map(share).sum()
    }

    /// The mesh with every coordinate multiplied by a positive `factor`.
    #[must_use]
    pub fn scaled(mut self, factor: f64) -> Self {
        self.points.par_iter_mut().for_each(|point| *point = point.map(|x| x * factor));
        self
    }

    /// A cell's eight corners.
    pub fn corner_points(&self, cell: usize) -> [Point; 8] {
        let (order, points) = (self.order(), self.cell_points(cell));
        std::array::from_fn(|c| points[ravel(unravel(c, [2; 3]).map(|i| i * order), [order + 1; 3])])
    }
}
