//! Meshes a box: cell faces on the slabs' faces, room for the sources, and a sponge outside each open side.

mod crossing;
mod cut;
mod duct;
mod grading;

use std::array::from_fn;
use std::collections::BTreeSet;
use std::sync::Arc;

use fem_core::space::{Contents, Painting};
use fem_core::vector::{bounds, unravel};
use fem_core::{Cartesian, CellValues, Face, Point, Space};
use fem_mpi::{Share, Team};

use self::crossing::Crossing;
pub use self::cut::Cut;
use self::grading::Stretch;
use super::guide::Guide;
use super::slabs::{self, layer_faces};
use super::sponge::{self, Echoes};
use super::{Cells, Needs, Paint, Site, material_index, material_of};
use crate::Result;
use crate::case::{BOX_FACES, Boundary, Case, Extent, Material, Source, SourceKind};
use crate::transducer::Transducer;
use crate::wave::Walls;

/// A box and what surrounds it, before it is cut into cells.
pub struct Boxed<'a> {
    case: &'a Case,
    paint: Option<&'a Arc<Paint>>,
    /// The region of interest.
    corners: [Point; 2],
    /// That region with the sources that stick out of it. Beyond it the medium does not change.
    hull: [Point; 2],
    conditions: [Boundary; 6],
    /// Whether a side has a boundary source.
    driven: [bool; 6],
    /// Whether nothing changes along an axis.
    invariant: [bool; 3],
    crossings: Vec<Crossing>,
    /// The least thickness of each side's sponge.
    thinnest: [f64; 6],
    /// Each source's [`sponge::faintness`].
    faintness: Vec<f64>,
}

fn side_of(name: &str) -> Option<usize> {
    BOX_FACES.iter().position(|&face| face == name)
}

impl<'a> Boxed<'a> {
    pub fn new(case: &'a Case, paint: Option<&'a Arc<Paint>>, corners: [Point; 2]) -> Result<Self> {
        let conditions = BOX_FACES.map(|name| case.boundaries.get(name).copied().unwrap_or_default());
        let drives = |side, kind: &SourceKind| matches!(kind, SourceKind::Boundary { boundary } if side_of(boundary) == Some(side));
        let driven: [bool; 6] = from_fn(|side| case.sources.iter().any(|source| drives(side, &source.kind)));
        let sheets = || case.sources.iter().filter_map(Transducer::of);
        let reach = bounds(sheets().flat_map(|sheet| sheet.bounds()).chain(corners));
        let (hull, invariant, crossings) = (corners, [false; 3], Vec::new());
        let (thinnest, faintness) = ([0.0; 6], vec![1.0; case.sources.len()]);
        let mut boxed =
            Self { case, paint, corners, hull, conditions, driven, invariant, crossings, thinnest, faintness };
        boxed.hull = from_fn(|end| from_fn(|d| if boxed.is_open(2 * d + end) { reach } else { corners }[end][d]));
        let walled = |d: usize| conditions[2 * d..][..2] == [Boundary::Rigid; 2];
        boxed.invariant =
            from_fn(|d| walled(d) && sheets().next().is_none() && paint.is_none() && boxed.interfaces(d).is_empty());
        let Some(paint) = paint else { return Ok(boxed) };
        paint.extend(boxed.hull, &Vec::from_iter(case.sources.iter().map(|source| boxed.site(source).axis)));
        match case.sources.iter().position(|source| usize::from(boxed.site(source).material) >= case.materials.len()) {
            Some(index) => Err(case.fault(
                &format!("sources.{index}"),
                "lies in a scan's tissue: a source must lie in one of the case's materials",
            )),
            None => {
                let crossing = |source| Crossing::of(case, paint, source, &boxed.site(source), boxed.hull);
                Ok(Self { crossings: case.sources.iter().filter_map(crossing).collect(), ..boxed })
            }
        }
    }

    /// The same, if the field is to be right against its own peak in the box, however far away the sources are.
    pub fn with_faintness(self) -> Self {
        let faintness = |source| sponge::faintness(self.case, source, &self.site(source), self.corners);
        Self { faintness: self.case.sources.iter().map(faintness).collect(), ..self }
    }

    /// Whether the medium goes on beyond a side.
    fn is_open(&self, side: usize) -> bool {
        self.conditions[side] == Boundary::Absorbing && !self.driven[side]
    }

    pub fn hull(&self) -> [Point; 2] {
        self.hull
    }

    /// Distances below this are rounding.
    fn tolerance(&self, axis: usize) -> f64 {
        slabs::tolerance(axis, self.hull)
    }

    /// The slabs' faces inside the hull, in order and each once.
    fn interfaces(&self, axis: usize) -> Vec<f64> {
        let faces = layer_faces(self.case, axis, self.hull);
        faces[1..faces.len() - 1].to_vec()
    }

    /// The ends of each layer between interfaces.
    fn layers(&self, axis: usize) -> Vec<[f64; 2]> {
        layer_faces(self.case, axis, self.hull).windows(2).map(|ends| [ends[0], ends[1]]).collect()
    }

    fn middles(&self, axis: usize) -> Vec<f64> {
        self.layers(axis).iter().map(|[from, to]| (from + to) / 2.0).collect()
    }

    /// The layers across an axis that a line through a point meets.
    fn guide(&self, axis: usize, point: Point) -> Guide<'a> {
        let layer = |[from, to]: [f64; 2]| {
            let middle = from_fn(|d| if d == axis { (from + to) / 2.0 } else { point[d] });
            (material_of(self.case, self.material_at(middle)), to - from)
        };
        let mut layers: Vec<_> = self.layers(axis).into_iter().map(layer).collect();
        let ends = from_fn(|end| match self.conditions[2 * axis + end] {
            Boundary::Rigid => 1.0,
            Boundary::Soft => -1.0,
            Boundary::Absorbing => {
                let outermost = end * (layers.len() - 1);
                layers[outermost].1 = f64::INFINITY;
                0.0
            }
        });
        Guide { layers, ends }
    }

    pub fn material_at(&self, point: Point) -> u16 {
        let within = |d: usize| {
            point[d].clamp(self.hull[0][d] + 2.0 * self.tolerance(d), self.hull[1][d] - 2.0 * self.tolerance(d))
        };
        let holds = |extent: &Extent| matches!(extent, Extent::Slab(slab) if (slab.from..slab.to).contains(&within(slab.axis as usize)));
        let region = self.case.medium.regions.iter().rfind(|region| holds(&region.extent));
        material_index(
            self.case,
            region.and_then(|region| region.material.as_ref()).unwrap_or(&self.case.medium.background),
        )
    }

    /// The materials that occur; if `sheet` is given, in the plane at that coordinate of that axis.
    pub fn materials(&self, sheet: Option<(usize, f64)>) -> Vec<&'a Material> {
        let middles: [Vec<f64>; 3] =
            from_fn(|d| sheet.filter(|sheet| sheet.0 == d).map_or_else(|| self.middles(d), |sheet| vec![sheet.1]));
        let shape = middles.each_ref().map(Vec::len);
        let at = |index| self.material_at(from_fn(|d| middles[d][unravel(index, shape)[d]]));
        let found: BTreeSet<u16> = (0..shape.iter().product()).map(at).collect();
        let painted = self.paint.into_iter().flat_map(|paint| paint.extremes());
        found.into_iter().map(|index| material_of(self.case, index)).chain(painted).collect()
    }

    /// Where a source is, and its area.
    pub fn site(&self, source: &Source) -> Site {
        let (centre, axis, area) = match (&source.kind, Transducer::of(source)) {
            (_, Some(transducer)) => (transducer.centre, transducer.axis, transducer.area()),
            (kind, None) => {
                let side =
                    if let SourceKind::Boundary { boundary } = kind { side_of(boundary).unwrap_or(0) } else { 0 };
                let (across, [low, high]) = (side / 2, self.corners);
                let centre =
                    from_fn(|d| if d == across { self.corners[side % 2][d] } else { (low[d] + high[d]) / 2.0 });
                let axis = from_fn(|d| if d == across { [1.0, -1.0][side % 2] } else { 0.0 });
                (centre, axis, (0..3).filter(|&d| d != across).map(|d| high[d] - low[d]).product())
            }
        };
        // On a slab's face, a source belongs to the side that it radiates into.
        let ahead = from_fn(|d| centre[d] + self.tolerance(d) * axis[d]);
        let painted = self.paint.map(|paint| u16::try_from(paint.at(ahead)).unwrap_or(u16::MAX));
        Site { centre, axis, area, material: painted.unwrap_or_else(|| self.material_at(ahead)) }
    }

    /// The thickness of the sponge outside a side. A wave that runs along one axis needs none.
    fn sponge(&self, side: usize) -> f64 {
        let (axis, end) = (side / 2, side % 2);
        if !self.is_open(side) || (0..3).all(|d| d == axis || self.invariant[d]) {
            return 0.0;
        }
        let thickness = |(source, &faintness): (&Source, _)| {
            let (site, [low, high]) = (self.site(source), self.corners);
            // The flattest echo goes from the source's middle, by way of this side, to the far end of the box.
            let along = (0..3).filter(|&d| d != axis).map(|d| (site.centre[d] - low[d]).max(high[d] - site.centre[d]));
            let (run, rise) = (along.fold(0.0, f64::max), (site.centre[axis] - self.hull[end][axis]).abs());
            let beside = from_fn(|d| if d == axis { self.hull[end][d] } else { site.centre[d] });
            let echoes = Echoes::new(self.case, source, &site, self.corners).fainter(faintness);
            let way = (rise - echoes.radius).max(0.0);
            let guided =
                (0..3).filter(|&d| d != axis).map(|d| self.guide(d, beside).longest_wave(source.frequency, way, 0.0));
            let normal = from_fn(|d| if d == axis { [-1.0, 1.0][end] } else { 0.0 });
            echoes.thickness(guided.fold(0.0, f64::max), normal, run, rise)
        };
        self.case.sources.iter().zip(&self.faintness).map(thickness).fold(self.thinnest[side], f64::max)
    }

    fn layered_axes(&self) -> Vec<usize> {
        let axes: Vec<usize> = (0..3).filter(|&d| !self.interfaces(d).is_empty()).collect();
        // Paint needs the box operator, and can take crossing slabs along.
        if self.paint.is_some() && axes.len() > 1 { Vec::new() } else { axes }
    }

    pub fn build(&self, cut: &Cut, team: Team) -> Result<Cells> {
        let planes = cut.stretches.each_ref().map(|stretches| {
            let inner = |&([from, to], count): &Stretch| {
                (1..=count as usize).map(move |i| to - (to - from) * (1.0 - i as f64 / count))
            };
            [stretches[0].0[0]].into_iter().chain(stretches.iter().flat_map(inner)).collect()
        });
        let cells = Cartesian::new(planes)?;
        let (shape, outer, degree) = (cells.shape(), cells.bounds(), cut.size.degree);
        let material = |cell| self.material_at(cells.map(cell, [0.5; 3]).0);
        // Slabs across one axis keep the box operator. Across several, the medium is no product of lines.
        let (materials, space) = match self.layered_axes()[..] {
            [] => (CellValues::Uniform(material(0)), Space::on_box(cells.clone(), degree)?),
            [axis] => {
                let layers = (0..shape[axis]).map(|layer| material(layer * shape[..axis].iter().product::<usize>()));
                (CellValues::Layers(axis, layers.collect()), Space::on_box(cells.clone(), degree)?)
            }
            _ => (
                CellValues::Each((0..shape.iter().product()).map(material).collect()),
                Space::on_mesh(cells.mesh()?, degree)?,
            ),
        };
        let sides = |condition| {
            (0..6)
                .filter(move |&side| self.conditions[usize::from(side)] == condition)
                .flat_map(|side| cells.side(side))
        };
        let walls = Walls {
            absorbing: sides(Boundary::Absorbing).collect(),
            held: sides(Boundary::Soft).collect(),
            capped: true,
        };
        let profile = |axis: usize, x: f64| {
            let in_layer = |end: usize| {
                let (start, thickness) = (self.hull[end][axis], outer[end][axis] - self.hull[end][axis]);
                let rate = sponge::rate((x - start) / thickness, thickness.abs());
                if thickness.abs() > self.tolerance(axis) { rate } else { 0.0 }
            };
            in_layer(0) + in_layer(1)
        };
        let space = Arc::new(space);
        let share = Share::new(team, space.clone())?;
        let sponge = (0..3).map(|axis| share.space().along(axis, |x| profile(axis, x))).collect();
        let in_box = |face: &Face| {
            let centre = cells.map(face.cell as usize, [0.5; 3]).0;
            (0..3).all(|d| d == face.axis() || (self.corners[0][d]..self.corners[1][d]).contains(&centre[d]))
        };
        let driven = |kind: &SourceKind| match kind {
            SourceKind::Boundary { boundary } => {
                cells.side(side_of(boundary).unwrap_or(0) as u8).into_iter().filter(in_box).collect()
            }
            _ => Vec::new(),
        };
        let driven: Vec<Vec<Face>> = self.case.sources.iter().map(|source| driven(&source.kind)).collect();
        let is_painted = |face: &Face| {
            let (cell, corners) = (face.cell as usize, [0.0, 1.0].map(|xi| cells.map(face.cell as usize, [xi; 3]).0));
            let own = u32::from(materials.at(&space, cell));
            self.paint.is_some_and(|paint| !matches!(paint.contents(corners), Contents::Uniform(kind) if kind == own))
        };
        if let Some(index) = driven.iter().position(|faces| faces.iter().any(is_painted)) {
            return Err(self.case.fault(
                &format!("sources.{index}"),
                "a boundary source must lie a cell or more clear of the materials of spheres and scans",
            ));
        }
        let rigid = sides(Boundary::Rigid).collect();
        Ok(Cells {
            space,
            share,
            materials,
            paint: self.paint.cloned(),
            walls,
            rigid,
            outsides: Vec::new(),
            driven,
            sponge,
            region: self.corners,
            is_box: true,
            is_faint: self.faintness.iter().any(|&faintness| faintness > 1.0),
        })
    }

    /// Warns of slabs' faces that are near enough to matter but lie where the medium is taken not to change.
    pub fn warnings(&self, needs: &Needs) -> Vec<String> {
        let near = 10.0 * self.materials(None).iter().map(|material| material.sound_speed).fold(0.0, f64::max)
            / needs.frequency;
        let mut warnings = Vec::new();
        for (axis, x) in (0..3).flat_map(|axis| slabs::faces(self.case, axis).map(move |x| (axis, x))) {
            let (end, gap) =
                if x < self.hull[0][axis] { (0, self.hull[0][axis] - x) } else { (1, x - self.hull[1][axis]) };
            if self.is_open(2 * axis + end) && (self.tolerance(axis)..near).contains(&gap) {
                let side = BOX_FACES[2 * axis + end];
                warnings.push(format!(
                    "a slab's face at {x} m lies beyond {side}, so it reflects nothing: enlarge the box to include it"
                ));
            }
        }
        warnings
    }
}
