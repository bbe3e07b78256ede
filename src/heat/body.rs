//! The medium of the heat run: that of the region of interest, which goes on unchanged beyond it.

use std::array::from_fn;

use fem_core::space::{Contents, Painting};
use fem_core::{CellValues, Point, Space};

use crate::case::{BOX_FACES, Boundary, Case, Material, Perfusion, SourceKind};
use crate::measure::Medium;
use crate::setup::{Cells, layer_faces};

/// A void keeps its conductivity, but gets this share of the least heat capacity of any other kind. With that of air,
/// the nodes beside tissue would need several times as many stages.
const VOID_CAPACITY: f64 = 0.02;

/// A material as Pennes' equation sees it.
#[derive(Clone, Copy, Debug)]
pub struct Thermal {
    pub conductivity: f64,
    /// In J/m^3/K.
    pub capacity: f64,
    /// What blood carries off, in W/m^3/K.
    pub cooling: f64,
}

impl Thermal {
    /// For a material of a valid case with heating.
    fn of(material: &Material) -> Self {
        let flow = material.perfusion.map_or(0.0, |flow| flow.per_volume(material.density));
        Self {
            conductivity: material.conductivity.expect("heating needs a conductivity"),
            capacity: material.density * material.specific_heat.expect("heating needs a specific heat"),
            cooling: flow * Perfusion::BLOOD_DENSITY * Perfusion::BLOOD_SPECIFIC_HEAT,
        }
    }

    pub fn diffusivity(&self) -> f64 {
        self.conductivity / self.capacity
    }
}

/// What is heated.
pub struct Body<'a> {
    pub case: &'a Case,
    /// Those of the acoustic run.
    pub cells: &'a Cells,
    /// Their materials. On a mesh, those of the heat run's further cells follow.
    pub materials: CellValues<u16>,
    /// For each kind of material.
    pub thermals: Vec<Thermal>,
    /// The tissue of each kind.
    pub medium: Medium<'a>,
}

impl<'a> Body<'a> {
    pub fn new(case: &'a Case, cells: &'a Cells) -> Self {
        let thermals = cells.kinds(case).into_iter().map(Thermal::of).collect();
        let mut body =
            Self { case, cells, materials: cells.materials.clone(), thermals, medium: Medium::new(case, cells) };
        let floor = VOID_CAPACITY * body.range(|thermal| thermal.capacity)[0];
        body.thermals.iter_mut().for_each(|thermal| thermal.capacity = thermal.capacity.max(floor));
        body
    }

    /// The least and the most of a property, in what is not a void.
    pub fn range(&self, property: impl Fn(&Thermal) -> f64) -> [f64; 2] {
        let values = self.thermals.iter().zip(&self.medium.kinds).filter(|kind| !kind.1.is_void());
        values.map(|kind| property(kind.0)).fold([f64::INFINITY, 0.0], |[low, high], x| [low.min(x), high.max(x)])
    }

    /// Whether heat passes a side of a box.
    pub fn is_open(&self, side: usize) -> bool {
        let drives =
            |kind: &SourceKind| matches!(kind, SourceKind::Boundary { boundary } if boundary == BOX_FACES[side]);
        self.case.boundaries.get(BOX_FACES[side]).is_none_or(|&condition| condition == Boundary::Absorbing)
            && !self.case.sources.iter().any(|source| drives(&source.kind))
    }

    /// The ends of a box along an axis and the slabs' faces between them, in order.
    pub fn faces(&self, axis: usize) -> Vec<f64> {
        layer_faces(self.case, axis, self.cells.region)
    }

    /// A point beyond a side of the box is moved to just within it.
    fn nearest(&self, point: Point) -> Point {
        let [low, high] = self.cells.region;
        from_fn(|d| match point[d] {
            x if x < low[d] => low[d] + 1e-5 * (high[d] - low[d]),
            x if x > high[d] => high[d] - 1e-5 * (high[d] - low[d]),
            x => x,
        })
    }

    /// In a box, the acoustic cell whose slab or background is at a point.
    pub fn cell_at(&self, point: Point) -> usize {
        self.cells.space.locate(self.nearest(point)).map_or(0, |location| location.cell)
    }

    /// The kind of material in a cell of the heat run's space, unless paint makes it mixed.
    pub fn filling(&self, space: &Space, cell: usize) -> Option<u32> {
        if !self.cells.is_box {
            return Some(self.materials.at(space.whole(), space.whole_cell(cell)).into());
        }
        match self.contents([0.0, 1.0].map(|xi| space.map(cell, [xi; 3]).0)) {
            Contents::Uniform(kind) => Some(kind),
            _ => None,
        }
    }

    /// Whether a cell of the heat run's space is in the region of interest.
    pub fn holds(&self, space: &Space, cell: usize) -> bool {
        if self.cells.is_box {
            self.cells.contains(space.map(cell, [0.5; 3]).0)
        } else {
            self.cells.part(space.whole_cell(cell)).is_some()
        }
    }
}

/// For a box whose cell faces include [`Body::faces`].
impl Painting for Body<'_> {
    fn at(&self, point: Point) -> u32 {
        match &self.cells.paint {
            Some(paint) => paint.at(self.nearest(point)),
            None => self.cells.materials.at(&self.cells.space, self.cell_at(point)).into(),
        }
    }

    fn contents(&self, [low, high]: [Point; 2]) -> Contents {
        let centre: Point = from_fn(|d| low[d].midpoint(high[d]));
        let Some(paint) = &self.cells.paint else { return Contents::Uniform(self.at(centre)) };
        let nearest = self.nearest(centre);
        paint.contents(
            [low, high].map(|corner| from_fn(|d| if nearest[d] == centre[d] { corner[d] } else { nearest[d] })),
        )
    }
}
