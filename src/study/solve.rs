//! Solves a study on one mesh.

use std::collections::BTreeSet;
use std::sync::Arc;

use fem_core::space::FaceNode;
use fem_core::time::Equation as _;
use fem_core::time::{Forcing, INSTANTS, Scheme, Stepper};
use fem_core::vector::{add_scaled, sub};
use fem_core::{Backend, CellValues, Expr, Face, Field, Mesh, Pass, Point, Precision, Space};

use super::{Condition, Solution, Study};
use crate::setup::find_group;
use crate::wave::{Fluid, Walls, Wave};
use crate::{Error, Result};

impl Study<'_> {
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

    pub(super) fn solve_on(&self, mesh: Arc<Mesh>, end_time: f64, steps: Option<usize>) -> Result<Solution> {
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
        let wave = Wave::new(
            fem_mpi::Share::new(Default::default(), space.clone())?,
            &materials,
            &fluids,
            &walls,
            Vec::new(),
        )?;
        let mut backend =
            self.device.open(Default::default()).finish()?.device.load(wave.operator.clone(), Precision::F64)?;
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
            fault: None,
        };
        let mut stepper = Stepper::new(backend, Scheme::Rk4, step, &wave, &drive)?;
        let (value, rate) = (stepper.value(), stepper.rate().expect("RK4 keeps the rate"));
        if let Some(initial) = &self.initial {
            let initial = one_each(&positions, initial(&positions)?)?.into_iter().enumerate();
            let (values, rates): (Vec<f64>, Vec<f64>) =
                initial.map(|(node, (p, p_t))| (p + wave.delay().at(node) * p_t, p_t)).unzip();
            backend.write(value, &values)?;
            backend.write(rate, &rates)?;
        }
        for index in 0..steps {
            self.stop.check()?;
            let advanced = stepper.advance(backend, &mut drive, index as f64 * step);
            advanced.map_err(|error| drive.fault.take().unwrap_or(error.into()))?;
        }

        let (values, rates) = (backend.read(value)?, backend.read(rate)?);
        let pressure: Vec<f64> =
            (0..values.len()).map(|node| values[node] - wave.delay().at(node) * rates[node]).collect();
        match pressure.iter().all(|p| p.is_finite()) {
            true => Ok(Solution { space, pressure, steps }),
            false => Err(Error::Failure("the field blew up, or a function gave a value that is not finite".into())),
        }
    }
}

/// What a function gave, if that is a value for each point.
fn one_each<T>(points: &[Point], values: Vec<T>) -> Result<Vec<T>> {
    match values.len() == points.len() {
        true => Ok(values),
        false => Err(Error::Input(format!("a function gave {} values for {} points", values.len(), points.len()))),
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
    /// The error of a function, which a time scheme's own type of error cannot carry.
    fault: Option<Error>,
}

impl Drive<'_> {
    /// The force per unit mass at each node.
    fn at(&self, time: f64) -> Result<Vec<f64>> {
        let inverse_mass = |node: usize| self.wave.operator.inverse_mass_at(node);
        let mut force = vec![0.0; self.fields[0].len()];
        if let Some(forcing) = &self.study.forcing {
            let points: Vec<Point> = self.volumes.iter().map(|volume| volume.1).collect();
            for (&(node, _, volume), value) in self.volumes.iter().zip(one_each(&points, forcing(&points, time)?)?) {
                force[node] += value * volume * inverse_mass(node);
            }
        }
        for ((_, condition, data), nodes) in self.study.boundaries.iter().zip(&self.boundaries) {
            let (points, normals): (Vec<_>, Vec<_>) = nodes.iter().map(|node| (node.position, node.normal)).unzip();
            let at = |steps: f64| one_each(&points, data(&points, &normals, time + steps * self.step)?);
            let (nodes, now) = (nodes.iter().map(|node| (node.node as usize, node.area)).enumerate(), at(0.0)?);
            if *condition == Condition::Pressure {
                // The second derivative, to the order of the scheme.
                let [next, last, ahead, behind] = [at(1.0)?, at(-1.0)?, at(2.0)?, at(-2.0)?];
                for (i, (node, _)) in nodes {
                    let difference = 16.0 * (next[i] + last[i]) - ahead[i] - behind[i] - 30.0 * now[i];
                    force[node] = difference / (12.0 * self.step.powi(2));
                }
            } else {
                for (i, (node, area)) in nodes.filter(|(_, (node, _))| !self.wave.holds(*node)) {
                    force[node] += now[i] * area * inverse_mass(node);
                }
            }
        }
        Ok(force)
    }
}

impl Forcing for Drive<'_> {
    fn force<'a>(&self, pass: &'a Pass, instant: usize) -> Expr<'a> {
        pass.load(self.fields[instant])
    }

    fn set(&mut self, backend: &mut dyn Backend, instant: usize, time: f64, _: &mut Vec<f64>) -> fem_core::Result<()> {
        if self.study.forcing.is_none() && self.study.boundaries.is_empty() {
            return Ok(());
        } else if instant == 0 && time > 0.0 {
            // A step starts where the last one ended.
            return backend.swap(self.fields[0], self.fields[INSTANTS - 1]);
        }
        let force = self.at(time).map_err(|error| fem_core::Error::Invalid(self.fault.insert(error).to_string()))?;
        backend.write(self.fields[instant], &force)
    }
}
