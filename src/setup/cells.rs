//! The cells of a run, with their materials and boundaries.

use std::sync::Arc;

use fem_core::space::Painting;
use fem_core::{CellValues, Coefficient, Face, Point, Space};
use fem_mpi::Share;

use super::{Paint, target};
use crate::case::{Case, Material};
use crate::wave::Walls;

/// A domain cut into cells. Every rank knows all of those, but has values only at the nodes of its share.
pub struct Cells {
    pub space: Arc<Space>,
    pub share: Arc<Share>,
    pub materials: CellValues<u16>,
    /// Spheres and scans, which lie over those materials.
    pub paint: Option<Arc<Paint>>,
    pub walls: Walls,
    pub rigid: Vec<Face>,
    /// The far sides of the layers around a mesh.
    pub outsides: Vec<Face>,
    /// Each source's faces, if it is a boundary source.
    pub driven: Vec<Vec<Face>>,
    pub sponge: Vec<Coefficient>,
    /// The corners of the region of interest.
    pub region: [Point; 2],
    /// Whether the cells are aligned with the axes, and may reach beyond that region. Otherwise the region is a mesh,
    /// and the layers around it are the space's margin.
    pub is_box: bool,
    /// Whether a source's field is far weaker in that region than outside it.
    pub is_faint: bool,
}

impl Cells {
    /// The kind of material at a point of a cell: one of the case's, or of the paint's.
    pub fn kind(&self, cell: usize, point: Point) -> usize {
        self.paint
            .as_ref()
            .map_or_else(|| self.materials.at(&self.space, cell).into(), |paint| paint.at(point) as usize)
    }

    /// The material of each kind.
    pub fn kinds<'a>(&'a self, case: &'a Case) -> Vec<&'a Material> {
        match &self.paint {
            Some(paint) => paint.kinds.iter().map(|kind| &kind.material).collect(),
            None => case.materials.values().collect(),
        }
    }

    /// At each node of this rank's share, the mean of some values over the cells around it.
    pub fn average(&self, values: &CellValues<f64>) -> Coefficient {
        let space = self.share.space();
        space.average(&CellValues::Uniform(1.0), &space.local_values(values))
    }

    /// Whether each kind is bone.
    pub fn bones(&self, case: &Case) -> Vec<bool> {
        match &self.paint {
            Some(paint) => paint.kinds.iter().map(|kind| kind.is_bone).collect(),
            None => case.materials.values().map(|material| material.sound_speed >= target::BONE_SPEED).collect(),
        }
    }

    /// Whether a point is between the corners of the region of interest, within rounding.
    pub fn contains(&self, point: Point) -> bool {
        let [low, high] = self.region;
        (0..3).all(|d| (low[d] - point[d]).max(point[d] - high[d]) <= 1e-6 * (high[d] - low[d]))
    }

    /// The lowest and highest reference coordinates of a cell's part in the region of interest, if it has one.
    pub fn part(&self, cell: usize) -> Option<[Point; 2]> {
        if !self.is_box {
            return (!self.space.is_margin(cell)).then_some([[0.0; 3], [1.0; 3]]);
        }
        let (origin, jacobian) = self.space.map(cell, [0.0; 3]);
        let part = self
            .region
            .map(|corner| std::array::from_fn(|d| ((corner[d] - origin[d]) / jacobian.0[d][d]).clamp(0.0, 1.0)));
        (0..3).all(|d| part[1][d] - part[0][d] > 1e-9).then_some(part)
    }
}
