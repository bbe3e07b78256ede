//! The medium of a case with spheres or scans, which ignore the cells.

mod layer;
mod spheres;

use std::array::from_fn;
use std::sync::OnceLock;

use fem_core::Point;
use fem_core::space::{Contents, Painting};
use fem_core::vector::unravel;

use self::layer::{Cover, Layer};
use self::spheres::{Ball, Spheres};
use super::material_index;
use super::target::BONE_SPEED;
use crate::Result;
use crate::case::{Case, Ct, Extent, Material};
use crate::scan::{Grid, Voxels};

/// A material lighter than this, in kg/m^3, is a void in a sphere or a scan: the pressure in it is held at zero. Air
/// reflects all but a thousandth of the power, and its own waves are too short to resolve.
pub const VOID: f64 = 100.0;
/// The largest ratio of densities. The projection's overshoot takes ever longer to hand on, and soon cannot be.
const CONTRAST: f64 = 5e4;

/// A material that a point can have.
pub struct Kind {
    pub material: Material,
    /// The key of the case that gives it.
    pub key: String,
    /// The same for all materials of one tissue.
    pub tissue: u16,
    /// Whether a sphere or a scan has it.
    painted: bool,
    /// Whether it is as fast as bone, or is the skull of a CT.
    pub is_bone: bool,
}

impl Kind {
    pub fn is_void(&self) -> bool {
        self.painted && self.material.density < VOID
    }
}

/// Every region of a case, point by point.
pub struct Paint {
    /// The case's own materials in their order, then those that only scans have.
    pub kinds: Vec<Kind>,
    /// The name of each tissue.
    pub tissues: Vec<String>,
    background: u32,
    /// The top one first.
    layers: Vec<Layer>,
    extremes: Vec<usize>,
    /// Beyond these corners the slabs do not change.
    hull: OnceLock<[Point; 2]>,
    /// And beyond these, nothing does.
    reach: OnceLock<[Point; 2]>,
}

impl Paint {
    /// Reads a case's scans. A case that has neither them nor spheres needs no paint.
    pub fn load(case: &Case) -> Result<Option<Self>> {
        let own = |((name, material), tissue): ((&String, &Material), u16)| Kind {
            material: material.clone(),
            key: format!("materials.{name}"),
            tissue,
            painted: false,
            is_bone: material.sound_speed >= BONE_SPEED,
        };
        let mut kinds: Vec<Kind> = case.materials.iter().zip(0..).map(own).collect();
        let (mut tissues, mut layers): (Vec<String>, _) = (case.materials.keys().cloned().collect(), Vec::new());
        let (regions, mut balls) = (&case.medium.regions, Vec::new());
        for (index, region) in regions.iter().enumerate().rev() {
            let named = |kinds: &mut [Kind], name: &str, painted: bool| {
                let kind = material_index(case, name);
                kinds[usize::from(kind)].painted |= painted;
                u32::from(kind)
            };
            layers.push(match &region.extent {
                Extent::Slab(slab) => {
                    Layer::Slab(*slab, named(&mut kinds, region.material.as_deref().unwrap_or_default(), false))
                }
                &Extent::Sphere(sphere) => {
                    let kind = named(&mut kinds, region.material.as_deref().unwrap_or_default(), true);
                    balls.push(Ball { sphere, kind, region: index as u32 });
                    if regions[..index].last().is_some_and(|beneath| matches!(beneath.extent, Extent::Sphere(_))) {
                        continue;
                    }
                    Layer::Spheres(Spheres::new(std::mem::take(&mut balls)))
                }
                Extent::Group(_) => continue,
                Extent::Scan(_) => {
                    let voxels = Voxels::load(case, index)?;
                    let kind = |entry: &crate::scan::Entry| {
                        if case.materials.get(&entry.tissue) == Some(&entry.material) {
                            return named(&mut kinds, &entry.tissue, true);
                        }
                        tissues.extend((!tissues.contains(&entry.tissue)).then(|| entry.tissue.clone()));
                        let tissue = tissues.iter().position(|name| *name == entry.tissue).unwrap_or(0) as u16;
                        kinds.push(Kind {
                            material: entry.material.clone(),
                            key: format!("medium.regions.{index}"),
                            tissue,
                            painted: true,
                            is_bone: entry.material.sound_speed >= BONE_SPEED || entry.tissue == Ct::SKULL,
                        });
                        kinds.len() as u32 - 1
                    };
                    let palette = voxels.palette.iter().map(kind).collect();
                    Layer::Scan(Box::new(voxels), palette)
                }
            });
        }
        // A material that is defined but lies nowhere must not set the limits of those that do.
        let background = u32::from(material_index(case, &case.medium.background));
        for unused in 0..case.materials.len() {
            if !kinds[unused].painted
                && !layers.iter().any(|layer| matches!(layer, Layer::Slab(_, kind) if *kind as usize == unused))
            {
                let Kind { ref material, is_bone, .. } = kinds[background as usize];
                (kinds[unused].material, kinds[unused].is_bone) = (material.clone(), is_bone);
            }
        }
        if layers.iter().all(|layer| matches!(layer, Layer::Slab(..))) {
            return Ok(None);
        }
        let (density, carrying) = (|kind: &Kind| kind.material.density, || kinds.iter().filter(|kind| !kind.is_void()));
        let lightest = carrying().map(density).fold(f64::INFINITY, f64::min);
        if let Some(kind) = carrying().find(|kind| density(kind) > CONTRAST * lightest) {
            let densities = format!("its density is {:.3e} kg/m^3, and another's is {lightest:.3e}", density(kind));
            let limit = format!("with spheres or scans they may differ by a factor of {CONTRAST} at most");
            return Err(case.fault(&kind.key, format!("{densities}: {limit}")));
        }
        Ok(Some(Self {
            extremes: extremes(&kinds),
            kinds,
            tissues,
            background,
            layers,
            hull: OnceLock::new(),
            reach: OnceLock::new(),
        }))
    }

    /// The grid of each scan, in the order of the regions.
    pub fn scans(&self) -> impl Iterator<Item = &Grid> {
        self.layers
            .iter()
            .rev()
            .filter_map(|layer| if let Layer::Scan(voxels, _) = layer { Some(&voxels.grid) } else { None })
    }

    /// Lets what reaches a side of the box between two corners go on unchanged beyond it, so that nothing reflects from
    /// inside a sponge. Where a side cuts through bone or air and none of the beams along `axes` heads for it, spheres
    /// and scans go on as they are, since a bend in them would scatter.
    pub fn extend(&self, [low, high]: [Point; 2], axes: &[Point]) {
        const SAMPLES: usize = 100;
        let hull: [Point; 2] =
            [(low, 2e-7), (high, -2e-7)].map(|(corner, margin)| from_fn(|d| corner[d] + margin * (high[d] - low[d])));
        _ = self.hull.set(hull);
        let cuts = |end: usize, axis: usize| {
            let shape = from_fn(|d| if d == axis { 1 } else { SAMPLES });
            let place = |d: usize, i: usize| low[d] + (i as f64 + 0.5) / SAMPLES as f64 * (high[d] - low[d]);
            let point = |q| from_fn(|d| if d == axis { hull[end][d] } else { place(d, unravel(q, shape)[d]) });
            let kinds = (0..SAMPLES * SAMPLES).map(|q| &self.kinds[self.anywhere(point(q)) as usize]);
            kinds.into_iter().any(|kind| kind.painted && kind.is_bone || kind.is_void())
        };
        let free = |end, d: usize| axes.iter().all(|axis| axis[d].abs() < 0.5) && cuts(end, d);
        _ = self
            .reach
            .set(from_fn(|end| from_fn(|d| if free(end, d) { [f64::MIN, f64::MAX][end] } else { hull[end][d] })));
    }

    /// The kind at a point, with spheres and scans as they are beyond the box too.
    #[inline]
    pub fn anywhere(&self, point: Point) -> u32 {
        self.layers.iter().find_map(|layer| layer.at(point, self.hull.get())).unwrap_or(self.background)
    }

    #[inline]
    fn within_reach(&self, point: Point) -> Point {
        self.reach.get().map_or(point, |[low, high]| from_fn(|d| point[d].max(low[d]).min(high[d])))
    }

    pub fn has_void(&self) -> bool {
        self.kinds.iter().any(Kind::is_void)
    }

    /// Whether a point is in bone that a sphere or a scan brings.
    pub fn is_painted_bone(&self, point: Point) -> bool {
        let kind = &self.kinds[self.at(point) as usize];
        kind.painted && kind.is_bone
    }

    /// Of the materials that spheres and scans bring and that carry sound: the slowest, the fastest and the most nonlinear.
    pub fn extremes(&self) -> impl Iterator<Item = &Material> {
        self.extremes.iter().map(|&kind| &self.kinds[kind].material)
    }
}

fn extremes(kinds: &[Kind]) -> Vec<usize> {
    let measures: [fn(&Material) -> f64; 3] = [
        |m| -m.sound_speed,
        |m| m.sound_speed,
        |m| m.nonlinearity().unwrap_or(0.0) / (m.density * m.sound_speed.powi(3)),
    ];
    let carrying = || (0..kinds.len()).filter(|&kind| kinds[kind].painted && !kinds[kind].is_void());
    measures
        .into_iter()
        .filter_map(|measure| {
            carrying().max_by(|&a, &b| measure(&kinds[a].material).total_cmp(&measure(&kinds[b].material)))
        })
        .collect()
}

impl Painting for Paint {
    #[inline]
    fn at(&self, point: Point) -> u32 {
        self.anywhere(self.within_reach(point))
    }

    fn contents(&self, corners: [Point; 2]) -> Contents {
        let (mut planes, mut beneath) = (<[Vec<f64>; 3]>::default(), self.background);
        for layer in &self.layers {
            match layer.cover(corners.map(|corner| self.within_reach(corner)), self.hull.get()) {
                Cover::Not => {}
                Cover::Wholly(kind) => {
                    beneath = kind;
                    break;
                }
                Cover::Bricks(more) => planes.iter_mut().zip(more).for_each(|(planes, more)| planes.extend(more)),
                Cover::Anyhow => return Contents::Mixed,
            }
        }
        planes.iter_mut().for_each(|planes| planes.sort_by(f64::total_cmp));
        if planes.iter().all(Vec::is_empty) { Contents::Uniform(beneath) } else { Contents::Bricks(planes) }
    }

    fn may_hold(&self, corners: [Point; 2], wanted: &[bool]) -> bool {
        let (corners, wanted) = (corners.map(|corner| self.within_reach(corner)), |&kind: &u32| wanted[kind as usize]);
        wanted(&self.background) || self.layers.iter().any(|layer| layer.may_hold(corners, wanted))
    }
}
