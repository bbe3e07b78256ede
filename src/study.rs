//! Convergence studies: the wave equation on your own mesh, with its data given as functions.
//!
//! ```text
//! p_tt / (rho c^2) - div(grad(q) / rho) = beta / (rho^2 c^4) (p^2)_tt + f,    q = p + diffusivity / c^2 p_t
//! ```
//!
//! ```
//! use sonofem::case::Material;
//! use sonofem::exact::{Mode, Wall};
//! use sonofem::study::Study;
//!
//! let mode = Mode::new([0.0; 3], [1.0; 3], Wall::Rigid, [1, 1, 0], 1.0);
//! let mesh = sonofem::meshes::generate::brick([0.0; 3], [1.0; 3], [2, 2, 1])?;
//! let study = Study::new(mesh, 3, Material::new(1.0, 1.0)).initial(|x| (mode.value(x, 0.0), mode.rate(x, 0.0)));
//! let levels = study.converge(3, 0.4, |x, t| (mode.value(x, t), mode.gradient(x, t)))?;
//! assert!(levels[2].rates.unwrap().l2 > 3.7);
//! # Ok::<(), sonofem::Error>(())
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use fem_core::space::{Errors, FaceNode};
use fem_core::time::Equation as _;
use fem_core::time::{Forcing, INSTANTS, Scheme, Stepper};
use fem_core::vector::{add_scaled, sub};
use fem_core::{Backend, CellValues, Expr, Face, Field, Mesh, Pass, Point, Precision, Space};
use rayon::prelude::*;

use crate::case::Material;
use crate::setup::find_group;
use crate::wave::{Fluid, Walls, Wave};
use crate::{Device, Error, Result};

/// A function of position, outward unit normal and time.
type Data<'a> = Box<dyn Fn(Point, Point, f64) -> f64 + Sync + 'a>;

/// What the data `g` of a boundary prescribes. A boundary without data is rigid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// `p = g`. The data must be smooth in time from just before zero, and agree with the initial values.
    Pressure,
    /// `grad(q) . n = g`.
    Flux,
    /// `grad(q) . n + p_t / c = g`.
    Absorbing,
}

/// A problem to solve with RK4 in double precision.
pub struct Study<'a> {
    mesh: Arc<Mesh>,
    degree: usize,
    /// The first fills the mesh, and the others their groups.
    materials: Vec<(Option<String>, Material)>,
    initial: Box<dyn Fn(Point) -> (f64, f64) + Sync + 'a>,
    forcing: Option<Box<dyn Fn(Point, f64) -> f64 + Sync + 'a>>,
    boundaries: Vec<(Option<String>, Condition, Data<'a>)>,
    steps: Option<usize>,
    device: Device,
}

/// The field at the end time.
#[derive(Clone, Debug)]
pub struct Solution {
    /// The space, which knows where the nodes are.
    pub space: Arc<Space>,
    /// `p` at each node.
    pub pressure: Vec<f64>,
    /// The number of steps.
    pub steps: usize,
}

/// One row of a convergence table.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    /// The number of nodes.
    pub nodes: usize,
    /// The number of steps.
    pub steps: usize,
    /// The errors at the end time.
    pub errors: Errors,
    /// The orders at which they fell from the level before.
    pub rates: Option<Errors>,
}

impl<'a> Study<'a> {
    /// A mesh full of one material, at rest, with rigid walls. A material's loss must be a diffusivity.
    pub fn new(mesh: impl Into<Arc<Mesh>>, degree: usize, material: Material) -> Self {
        let (materials, initial) = (vec![(None, material)], Box::new(|_| (0.0, 0.0)));
        Self {
            mesh: mesh.into(),
            degree,
            materials,
            initial,
            forcing: None,
            boundaries: Vec::new(),
            steps: None,
            device: Device::Cpu,
        }
    }

    /// Fills a volume group, given by name or tag, with another material.
    pub fn region(mut self, group: &str, material: Material) -> Self {
        self.materials.push((Some(group.into()), material));
        self
    }

    /// Sets `p` and `p_t` at time zero.
    pub fn initial(self, values: impl Fn(Point) -> (f64, f64) + Sync + 'a) -> Self {
        Self { initial: Box::new(values), ..self }
    }

    /// Sets `f`, as a function of position and time. Like boundary data, it may jump where materials meet.
    pub fn forcing(self, forcing: impl Fn(Point, f64) -> f64 + Sync + 'a) -> Self {
        Self { forcing: Some(Box::new(forcing)), ..self }
    }

    /// Sets the condition on a surface group, given by name or tag, or with `None` on all faces that have none yet.
    /// `data` is a function of position, outward unit normal and time.
    pub fn boundary(
        mut self,
        group: Option<&str>,
        condition: Condition,
        data: impl Fn(Point, Point, f64) -> f64 + Sync + 'a,
    ) -> Self {
        self.boundaries.push((group.map(String::from), condition, Box::new(data)));
        self
    }

    /// Fixes the number of steps on the mesh as given. By default there are twice as many as stability needs.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps: Some(steps), ..self }
    }

    /// Sets where to compute. The default is the CPU.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Solves up to exactly `end_time`.
    pub fn solve(&self, end_time: f64) -> Result<Solution> {
        self.solve_on(self.mesh.clone(), end_time, self.steps)
    }

    /// Solves on the mesh and on `levels - 1` uniform refinements, each of which halves the cells. The steps shrink
    /// fast enough to keep up with the error in space. `exact` gives `p` and its gradient at a position and time.
    pub fn converge(
        &self,
        levels: usize,
        end_time: f64,
        exact: impl Fn(Point, f64) -> (f64, Point) + Sync,
    ) -> Result<Vec<Level>> {
        let (mut table, mut mesh) = (Vec::<Level>::new(), self.mesh.clone());
        for _ in 0..levels {
            let mut steps = self.steps;
            if let Some(last) = table.last() {
                mesh = Arc::new(mesh.refined(2)?);
                let viscous =
                    self.materials.iter().any(|(_, material)| material.diffusivity.is_some_and(|value| value > 0.0));
                let power = ((self.degree + 1) as f64 / 4.0).max(if viscous { 2.0 } else { 1.0 });
                steps = Some((last.steps as f64 * power.exp2()).ceil() as usize);
            }
            let Solution { space, pressure, steps } = self.solve_on(mesh.clone(), end_time, steps)?;
            let errors = space.errors(&pressure, |x| exact(x, end_time));
            let rates = table.last().map(|last| Errors {
                l2: (last.errors.l2 / errors.l2).log2(),
                h1: (last.errors.h1 / errors.h1).log2(),
            });
            table.push(Level { nodes: space.nodes(), steps, errors, rates });
        }
        Ok(table)
    }

    /// Each cell's material, and the fluids that the materials are.
    fn medium(&self, mesh: &Mesh) -> Result<(CellValues<u16>, Vec<Fluid>)> {
        let mut cells = vec![0; mesh.cells()];
        for (index, (group, material)) in (0..).zip(&self.materials) {
            if material.attenuation.is_some() || !material.diffusivity.is_none_or(|value| value >= 0.0) {
                return Err(Error::Input("in a study, a material's loss must be a diffusivity of zero or more".into()));
            }
            if ![material.sound_speed, material.density].iter().all(|&value| value > 0.0 && value.is_finite()) {
                return Err(Error::Input(format!("a sound speed and a density must be positive: {material:?}")));
            }
            if let Some(name) = group {
                find_group(mesh, 3, name)
                    .map_err(Error::Input)?
                    .cells
                    .iter()
                    .for_each(|&cell| cells[cell as usize] = index);
            }
        }
        Ok((CellValues::Each(cells), self.materials.iter().map(|(_, material)| Fluid::plain(material, true)).collect()))
    }

    /// The faces of each boundary.
    fn faces(&self, mesh: &Mesh) -> Result<Vec<Vec<Face>>> {
        let mut free: BTreeSet<Face> = mesh.boundary_faces().into_iter().collect();
        let faces = |(group, ..): &(Option<String>, _, _)| {
            let Some(name) = group else { return Ok(std::mem::take(&mut free).into_iter().collect()) };
            let faces = find_group(mesh, 2, name).map_err(Error::Input)?.faces.clone();
            let fault = || {
                Error::Input(format!("surface `{name}` has a face that is inside the mesh, or has a condition already"))
            };
            faces.iter().all(|face| free.remove(face)).then_some(faces).ok_or_else(fault)
        };
        self.boundaries.iter().map(faces).collect()
    }

    fn solve_on(&self, mesh: Arc<Mesh>, end_time: f64, steps: Option<usize>) -> Result<Solution> {
        if !(end_time > 0.0 && end_time.is_finite()) {
            return Err(Error::Input(format!("the end time must be positive, not {end_time}")));
        }
        let ((materials, fluids), faces) = (self.medium(&mesh)?, self.faces(&mesh)?);
        let space = Arc::new(Space::on_mesh(mesh, self.degree)?);
        let with = |wanted| {
            self.boundaries
                .iter()
                .zip(&faces)
                .filter(|(boundary, _)| boundary.1 == wanted)
                .flat_map(|(_, faces)| faces.clone())
                .collect()
        };
        let walls = Walls { absorbing: with(Condition::Absorbing), held: with(Condition::Pressure), capped: false };
        let wave = Wave::new(space.clone(), &materials, &fluids, &walls, Vec::new())?;
        let mut backend = self.device.open().finish()?.device.load(wave.operator.clone(), Precision::F64)?;
        let backend = &mut *backend;

        let fewest = (end_time / Scheme::Rk4.longest_step(wave.measure_rates(backend)?)).ceil() as usize;
        let steps = steps.unwrap_or(fewest.saturating_mul(2));
        if steps < fewest {
            return Err(Error::Input(format!("{steps} steps are too long to be stable: at least {fewest} are needed")));
        }
        let (step, positions) = (end_time / steps as f64, space.positions());
        let face_nodes = |&face: &Face| {
            let density = fluids[usize::from(materials.at(&space, face.cell as usize))].density;
            let centre = space.map(face.cell as usize, [0.5; 3]).0;
            space.face_nodes(face).into_iter().map(move |node| FaceNode {
                area: node.area / density,
                position: nudged(node.position, centre),
                ..node
            })
        };
        let mut drive = Drive {
            study: self,
            wave: &wave,
            volumes: (0..)
                .zip(&fluids)
                .flat_map(|(index, _)| volumes(&space, &positions, |cell| materials.at(&space, cell) == index))
                .collect(),
            boundaries: faces.iter().map(|faces| faces.iter().flat_map(face_nodes).collect()).collect(),
            fields: [backend.nodal()?, backend.nodal()?, backend.nodal()?],
            step,
        };
        let mut stepper = Stepper::new(backend, Scheme::Rk4, step, &wave, &drive)?;
        let (value, rate) = (stepper.value(), stepper.rate().expect("RK4 keeps the rate"));
        let initial = positions.par_iter().map(|&x| (self.initial)(x)).enumerate();
        let (values, rates): (Vec<f64>, Vec<f64>) =
            initial.map(|(node, (p, p_t))| (p + wave.delay().at(node) * p_t, p_t)).unzip();
        backend.write(value, &values)?;
        backend.write(rate, &rates)?;
        (0..steps).try_for_each(|index| stepper.advance(backend, &mut drive, index as f64 * step))?;

        let (values, rates) = (backend.read(value)?, backend.read(rate)?);
        let pressure: Vec<f64> =
            (0..values.len()).map(|node| values[node] - wave.delay().at(node) * rates[node]).collect();
        match pressure.iter().all(|p| p.is_finite()) {
            true => Ok(Solution { space, pressure, steps }),
            false => Err(Error::Failure("the field blew up, or a function gave a value that is not finite".into())),
        }
    }
}

/// A point moved by a hair towards its cell's centre, so that a function that jumps there takes that cell's value.
fn nudged(point: Point, centre: Point) -> Point {
    add_scaled(point, 1e-11, sub(centre, point))
}

/// The nodes of the cells that a material fills, each with its position and its share of those cells' volume.
fn volumes(space: &Space, positions: &[Point], fills: impl Fn(usize) -> bool + Sync) -> Vec<(usize, Point, f64)> {
    let (mut left, mut nodes, mut found) = (space.mass(|cell| fills(cell).into()), Vec::new(), Vec::new());
    for cell in (0..space.cells()).filter(|&cell| fills(cell)) {
        let centre = space.map(cell, [0.5; 3]).0;
        space.cell_nodes(cell, &mut nodes);
        for node in nodes.iter().map(|&node| node as usize) {
            let volume = std::mem::take(&mut left[node]);
            found.extend((volume > 0.0).then(|| (node, nudged(positions[node], centre), volume)));
        }
    }
    found
}

/// A study's forcing and boundary data, worked out on the host for each instant.
struct Drive<'s> {
    study: &'s Study<'s>,
    wave: &'s Wave,
    /// The [`volumes`] of one material after another.
    volumes: Vec<(usize, Point, f64)>,
    /// Each boundary's nodes, with their areas over the density.
    boundaries: Vec<Vec<FaceNode>>,
    fields: [Field; INSTANTS],
    step: f64,
}

impl Forcing for Drive<'_> {
    fn force<'a>(&self, pass: &'a Pass, instant: usize) -> Expr<'a> {
        pass.load(self.fields[instant])
    }

    fn set(&mut self, backend: &mut dyn Backend, instant: usize, time: f64, _: &mut Vec<f64>) -> fem_core::Result<()> {
        let (forcing, boundaries) = (&self.study.forcing, &self.study.boundaries);
        if forcing.is_none() && boundaries.is_empty() {
            return Ok(());
        } else if instant == 0 && time > 0.0 {
            // A step starts where the last one ended.
            return backend.swap(self.fields[0], self.fields[INSTANTS - 1]);
        }
        let inverse_mass = |node: usize| self.wave.operator.inverse_mass_at(node);
        let mut force = vec![0.0; self.fields[instant].len()];
        if let Some(f) = forcing {
            let share = |&(node, x, volume): &(usize, Point, f64)| (node, f(x, time) * volume * inverse_mass(node));
            let shares: Vec<(usize, f64)> = self.volumes.par_iter().map(share).collect();
            shares.into_iter().for_each(|(node, share)| force[node] += share);
        }
        for ((_, condition, data), nodes) in boundaries.iter().zip(&self.boundaries) {
            let value = |node: &FaceNode| {
                let at = |steps: f64| data(node.position, node.normal, time + steps * self.step);
                match condition {
                    // The second derivative, to the order of the scheme.
                    Condition::Pressure => {
                        (16.0 * (at(1.0) + at(-1.0)) - at(2.0) - at(-2.0) - 30.0 * at(0.0)) / (12.0 * self.step.powi(2))
                    }
                    _ => at(0.0) * node.area * inverse_mass(node.node as usize),
                }
            };
            for (node, value) in
                nodes.iter().map(|node| node.node as usize).zip(nodes.par_iter().map(value).collect::<Vec<_>>())
            {
                match condition {
                    Condition::Pressure => force[node] = value,
                    _ if self.wave.holds(node) => {}
                    _ => force[node] += value,
                }
            }
        }
        backend.write(self.fields[instant], &force)
    }
}
