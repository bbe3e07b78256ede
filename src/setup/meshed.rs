//! Fits a case to a mesh of the user's: its groups, its boundary, its layers and its resolution.

mod layered;
mod open;
mod plates;

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::sync::Arc;

use fem_core::mesh::Division;
use fem_core::vector::{add_scaled, dot, norm, sub, unit};
use fem_core::{CellValues, Face, Group, Mesh, Point, Space};
use fem_mpi::{Share, Team};
use rayon::prelude::*;

pub use self::layered::{Cut, Layered};
use super::bowl::Graded;
use super::needs::{EIGENVALUE, wavenumber};
use super::{Cells, Needs, Site, Size, bowl, material_index};
use crate::Result;
use crate::case::{Boundary, Case, Extent, Material, Source, SourceKind, suggest};
use crate::transducer::Transducer;
use crate::wave::Walls;

/// A mesh with the case's materials and conditions laid on it.
pub struct Meshed<'a> {
    case: &'a Case,
    mesh: Arc<Mesh>,
    pub bounds: [Point; 2],
    materials: Vec<u16>,
    conditions: BTreeMap<Face, Boundary>,
    /// Each source's faces, if it is a boundary source.
    driven: Vec<Vec<Face>>,
    /// For each material: the longest edge of its cells, and the largest sum over a cell's axes of `1 / height^2`.
    extents: Vec<[f64; 2]>,
    graded: Option<Graded>,
}

/// The group of a dimension with the given name or tag, or a message.
pub fn find_group<'m>(mesh: &'m Mesh, dimension: usize, name: &str) -> std::result::Result<&'m Group, String> {
    let (kind, groups) =
        (["surface", "volume"][dimension - 2], || mesh.groups().iter().filter(|group| group.dimension == dimension));
    match mesh.group(dimension, name).ok() {
        Some(group) if group.cells.is_empty() && group.faces.is_empty() => {
            Err(format!("the mesh's {kind} `{name}` is empty"))
        }
        Some(group) => Ok(group),
        None if groups().next().is_none() => {
            Err(format!("the mesh has no {kind} `{name}`: it has no physical {kind}s at all"))
        }
        None => Err(format!("the mesh has no {kind} `{name}`; {}", suggest(name, groups().map(Group::label)))),
    }
}

/// A face's centre, and its outward area vector as judged there.
fn face_vector(mesh: &Mesh, face: Face) -> [Point; 2] {
    let (mut xi, high) = ([0.5; 3], f64::from(face.side % 2));
    xi[face.axis()] = high;
    let (centre, jacobian) = mesh.map(face.cell as usize, xi);
    [centre, jacobian.cofactors()[face.axis()].map(|x| x * (2.0 * high - 1.0))]
}

/// A cell's longest edge, and the largest sum over its axes of `1 / height^2`.
fn extent(mesh: &Mesh, cell: usize) -> [f64; 2] {
    let coordinates: &[f64] = if mesh.order() == 1 { &[0.0, 1.0] } else { &[0.0, 0.5, 1.0] };
    mesh.jacobians(cell, coordinates).iter().fold([0.0; 2], |[longest, fastest], jacobian| {
        let rates = jacobian.cofactors().map(|cofactor| dot(cofactor, cofactor)).iter().sum::<f64>()
            / jacobian.determinant().powi(2);
        [jacobian.0.map(norm).into_iter().fold(longest, f64::max), rates.max(fastest)]
    })
}

impl<'a> Meshed<'a> {
    pub fn new(case: &'a Case, mesh: Arc<Mesh>) -> Result<Self> {
        let materials = materials(case, &mesh)?;
        let mut conditions: BTreeMap<Face, Option<Boundary>> =
            mesh.boundary_faces().into_iter().map(|face| (face, None)).collect();
        let mut mark = |key: String, name: &str, condition: Boundary| {
            let group = find_group(&mesh, 2, name).map_err(|message| case.fault(&key, message))?;
            for face in &group.faces {
                let fault = match conditions.get_mut(face).map(|slot| slot.replace(condition)) {
                    None => "lies between two cells, not on the boundary",
                    Some(Some(other)) if other != condition => "already has another condition",
                    _ => continue,
                };
                return Err(
                    case.fault(&key, format!("the face of `{name}` at {:.6?} m {fault}", face_vector(&mesh, *face)[0]))
                );
            }
            Ok(group.faces.clone())
        };
        for (name, &condition) in &case.boundaries {
            mark(format!("boundaries.{name}"), name, condition)?;
        }
        let driven = case.sources.iter().enumerate().map(|(index, source)| match &source.kind {
            SourceKind::Boundary { boundary } => {
                mark(format!("sources.{index}.boundary"), boundary, Boundary::Absorbing)
            }
            _ => Ok(Vec::new()),
        });
        let driven = driven.collect::<Result<_>>()?;
        for face in mesh.groups().iter().filter(|group| bowl::is_rigid(case, group)).flat_map(|group| &group.faces) {
            conditions.entry(*face).or_default().get_or_insert(Boundary::Rigid);
        }
        let conditions =
            conditions.into_iter().map(|(face, condition)| (face, condition.unwrap_or_default())).collect();
        let mut extents = vec![[0.0f64; 2]; case.materials.len()];
        let each: Vec<[f64; 2]> = (0..mesh.cells()).into_par_iter().map(|cell| extent(&mesh, cell)).collect();
        for (&material, [longest, fastest]) in materials.iter().zip(each) {
            let known = &mut extents[usize::from(material)];
            *known = [known[0].max(longest), known[1].max(fastest)];
        }
        Ok(Self { case, bounds: mesh.bounds(), mesh, materials, conditions, driven, extents, graded: None })
    }

    /// Has it judged by where the harmonics are strongest, which it was made to follow, and not by its longest edge.
    pub fn graded(self, graded: Graded) -> Self {
        Self { graded: Some(graded), ..self }
    }

    fn used(&self) -> impl Iterator<Item = (&'a Material, [f64; 2])> {
        self.case.materials.values().zip(self.extents.iter().copied()).filter(|(_, extent)| extent[0] > 0.0)
    }

    pub fn materials(&self) -> Vec<&'a Material> {
        self.used().map(|(material, _)| material).collect()
    }

    /// Where a source is, and its area.
    pub fn site(&self, index: usize, source: &Source) -> Site {
        let mesh = &*self.mesh;
        if let Some(transducer) = Transducer::of(source) {
            let Transducer { centre, axis, .. } = transducer;
            // The cell that holds a point just in front of the apex or, failing that, the nearest one.
            let ahead = add_scaled(centre, 1e-3 * transducer.radius(), axis);
            let holds = |cell| {
                let [low, high] = mesh.cell_bounds(cell);
                (0..3).all(|d| (low[d]..=high[d]).contains(&ahead[d])) && mesh.invert(cell, ahead).is_some()
            };
            let distance = |cell| if holds(cell) { 0.0 } else { norm(sub(mesh.cell_points(cell)[0], ahead)) };
            let cell = (0..mesh.cells())
                .into_par_iter()
                .map(|cell| (distance(cell).to_bits(), cell))
                .min()
                .map_or(0, |best| best.1);
            return Site { centre, axis, area: transducer.area(), material: self.materials[cell] };
        }
        let faces = &self.driven[index];
        let vectors: Vec<[Point; 2]> = faces.iter().map(|&face| face_vector(mesh, face)).collect();
        let (weights, outward) = vectors
            .iter()
            .fold((0.0, [0.0; 3]), |(sum, all), [_, area]| (sum + norm(*area), add_scaled(all, 1.0, *area)));
        let middle =
            vectors.iter().fold([0.0; 3], |sum, [centre, area]| add_scaled(sum, norm(*area) / weights, *centre));
        let nearest = (0..faces.len()).min_by_key(|&f| norm(sub(vectors[f][0], middle)).to_bits()).unwrap_or(0);
        // A closed surface faces no way as a whole.
        let axis = unit(if norm(outward) > 0.1 * weights { outward } else { vectors[nearest][1] }).map(|x| -x);
        let area = faces.par_iter().map(|&face| mesh.area(face)).collect::<Vec<f64>>().iter().sum();
        Site { centre: middle, axis, area, material: self.materials[faces[nearest].cell as usize] }
    }

    /// The fewest cells along a wavelength.
    fn cells_per_wavelength(&self, frequency: f64) -> f64 {
        self.used()
            .map(|(material, [longest, _])| TAU / wavenumber(material, frequency) / longest)
            .fold(f64::INFINITY, f64::min)
    }

    /// How to cut the mesh and its layers for a degree, and the size that comes of it.
    pub fn cut(&self, layered: &Layered, needs: &Needs, degree: usize) -> (Size, Cut) {
        let (solver, needed) = (&self.case.solver, needs.nodes_per_wavelength(degree));
        let unsplit = degree as f64
            * self
                .graded
                .map_or_else(|| self.cells_per_wavelength(needs.frequency), |graded| graded.cells_per_wavelength);
        // Whoever gives only a degree has chosen the mesh too.
        let wanted =
            solver.nodes_per_wavelength.unwrap_or(if solver.degree.is_none() { needed } else { needed.min(unsplit) });
        let parts = (wanted / unsplit - 1e-6).ceil().clamp(1.0, 1e6);
        let cut = Cut { parts, across: wanted / degree as f64 };
        let [cells, faces, in_layers] = layered.measure(cut);
        let fastest = self.used().map(|(material, [_, rate])| material.sound_speed.powi(2) * rate).fold(0.0, f64::max);
        let size = Size {
            degree,
            nodes_per_wavelength: parts * unsplit,
            cells,
            nodes: (cells * degree as f64 + faces / 2.0) * degree.pow(2) as f64,
            eigenvalue: EIGENVALUE[degree - 1] * in_layers.max(fastest * parts.powi(2)),
            slowed: None,
            geometry_order: Some(self.mesh.order()),
        };
        (size, cut)
    }

    pub fn build(self, layered: &Layered, degree: usize, cut: Cut, team: Team) -> Result<Cells> {
        let whole = &layered.layers.mesh;
        let counts = |cell| layered.counts(cell, cut).map(|count| count as usize);
        let division = Division::new((0..whole.cells()).map(counts).collect())?;
        let is_whole = division.parts(whole.cells() - 1).end == whole.cells();
        let mesh = if is_whole { whole.clone() } else { Arc::new(whole.divided(&division)?) };
        let space = Space::on_mesh(mesh, degree)?.with_margin(division.parts(layered.own() - 1).end);
        // A face that seems to be on the boundary but has a cell beyond it would be a wall that nobody meant.
        let hidden = self.conditions.par_iter().find_map_first(|(&face, &condition)| {
            let [centre, area] = face_vector(&self.mesh, face);
            let beyond = space.locate(add_scaled(centre, 2e-3 / cut.parts / norm(area).sqrt(), area))?;
            (division.parent(beyond.cell).0 != face.cell as usize && condition == Boundary::Absorbing).then_some(centre)
        });
        if let Some(centre) = hidden {
            let message = format!(
                "the cells at {centre:.6?} m touch but do not share their vertices: merge duplicate nodes (Gmsh: Coherence), and avoid hanging ones"
            );
            return Err(self.case.fault("domain.mesh", message));
        }
        let faces = |wanted| {
            let condition = |origin: Option<Face>| origin.map_or(Boundary::Absorbing, |face| self.conditions[&face]);
            let faces = layered.layers.boundary.iter().filter(|(_, origin)| condition(*origin) == wanted);
            faces.flat_map(|&(face, _)| division.faces(face)).collect()
        };
        let outsides = layered.layers.boundary.iter().filter(|(_, origin)| origin.is_none());
        let material = |cell: usize| {
            let material = self.materials[layered.block(cell).map_or(cell, |block| block.cell)];
            division.parts(cell).map(move |_| material)
        };
        let driven = |faces: &Vec<Face>| faces.iter().flat_map(|&face| division.faces(face)).collect();
        let space = Arc::new(space);
        let share = Share::new(team, space.clone())?;
        Ok(Cells {
            materials: CellValues::Each((0..whole.cells()).flat_map(material).collect()).map(|material| material),
            paint: None,
            walls: Walls { absorbing: faces(Boundary::Absorbing), held: faces(Boundary::Soft), capped: true },
            rigid: faces(Boundary::Rigid),
            outsides: outsides.flat_map(|&(face, _)| division.faces(face)).collect(),
            driven: self.driven.iter().map(driven).collect(),
            sponge: vec![layered.sponge(share.space(), &division)],
            space,
            share,
            region: self.bounds,
            is_box: false,
            is_faint: false,
        })
    }
}

/// Each cell's material.
fn materials(case: &Case, mesh: &Mesh) -> Result<Vec<u16>> {
    let mut materials = vec![material_index(case, &case.medium.background); mesh.cells()];
    for (index, region) in case.medium.regions.iter().enumerate() {
        let material = material_index(case, region.material.as_deref().unwrap_or_default());
        match &region.extent {
            Extent::Sphere(_) | Extent::Scan(_) => unreachable!("a valid case has these only in a box"),
            Extent::Group(name) => {
                let group = find_group(mesh, 3, &name.to_string())
                    .map_err(|message| case.fault(&format!("medium.regions.{index}.group"), message))?;
                group.cells.iter().for_each(|&cell| materials[cell as usize] = material);
            }
            Extent::Slab(slab) => {
                for (cell, own) in materials.iter_mut().enumerate() {
                    let [low, high] = fem_core::vector::bounds(mesh.cell_points(cell).iter().copied())
                        .map(|corner| corner[slab.axis as usize]);
                    let share = (high.min(slab.to) - low.max(slab.from)) / (high - low);
                    if share > 1.0 - 1e-4 {
                        *own = material;
                    } else if share > 1e-4 {
                        let message = format!(
                            "cuts through the cell at {:.6?} m: on a mesh, a slab's faces must be cell faces",
                            mesh.position(cell, [0.5; 3])
                        );
                        return Err(case.fault(&format!("medium.regions.{index}.slab"), message));
                    }
                }
            }
        }
    }
    Ok(materials)
}
