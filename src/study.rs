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

mod solve;

use std::sync::Arc;

use fem_core::space::Errors;
use fem_core::{Mesh, Point, Space};
use rayon::prelude::*;

use crate::case::Material;
use crate::stop::Stop;
use crate::{Device, Result};

/// Functions of many positions at once: alone, with a time, and with outward unit normals and a time.
type Initial<'a> = Box<dyn Fn(&[Point]) -> Result<Vec<(f64, f64)>> + Sync + 'a>;
type Source<'a> = Box<dyn Fn(&[Point], f64) -> Result<Vec<f64>> + Sync + 'a>;
type Data<'a> = Box<dyn Fn(&[Point], &[Point], f64) -> Result<Vec<f64>> + Sync + 'a>;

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
///
/// The methods that end in `_batched` take functions of all points at once, which give a value for each point or an
/// error that ends the study. They are called on the thread that solves.
pub struct Study<'a> {
    mesh: Arc<Mesh>,
    degree: usize,
    /// The first fills the mesh, and the others their groups.
    materials: Vec<(Option<String>, Material)>,
    initial: Option<Initial<'a>>,
    forcing: Option<Source<'a>>,
    boundaries: Vec<(Option<String>, Condition, Data<'a>)>,
    steps: Option<usize>,
    device: Device,
    stop: Stop,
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
        Self {
            mesh: mesh.into(),
            degree,
            materials: vec![(None, material)],
            initial: None,
            forcing: None,
            boundaries: Vec::new(),
            steps: None,
            device: Device::Cpu,
            stop: Stop::default(),
        }
    }

    /// Fills a volume group, given by name or tag, with another material.
    pub fn region(mut self, group: &str, material: Material) -> Self {
        self.materials.push((Some(group.into()), material));
        self
    }

    /// Sets `p` and `p_t` at time zero.
    pub fn initial(self, values: impl Fn(Point) -> (f64, f64) + Sync + 'a) -> Self {
        self.initial_batched(move |points| Ok(points.par_iter().copied().map(&values).collect()))
    }

    /// As [`Self::initial`], for all points at once.
    pub fn initial_batched(self, values: impl Fn(&[Point]) -> Result<Vec<(f64, f64)>> + Sync + 'a) -> Self {
        Self { initial: Some(Box::new(values)), ..self }
    }

    /// Sets `f`, as a function of position and time. Like boundary data, it may jump where materials meet.
    pub fn forcing(self, forcing: impl Fn(Point, f64) -> f64 + Sync + 'a) -> Self {
        self.forcing_batched(move |points, time| Ok(points.par_iter().map(|&x| forcing(x, time)).collect()))
    }

    /// As [`Self::forcing`], for all points at once.
    pub fn forcing_batched(self, forcing: impl Fn(&[Point], f64) -> Result<Vec<f64>> + Sync + 'a) -> Self {
        Self { forcing: Some(Box::new(forcing)), ..self }
    }

    /// Sets the condition on a surface group, given by name or tag, or with `None` on all faces that have none yet.
    /// `data` is a function of position, outward unit normal and time.
    pub fn boundary(
        self,
        group: Option<&str>,
        condition: Condition,
        data: impl Fn(Point, Point, f64) -> f64 + Sync + 'a,
    ) -> Self {
        self.boundary_batched(group, condition, move |points, normals, time| {
            Ok(points.par_iter().zip(normals).map(|(&x, &normal)| data(x, normal, time)).collect())
        })
    }

    /// As [`Self::boundary`], for all points at once.
    pub fn boundary_batched(
        mut self,
        group: Option<&str>,
        condition: Condition,
        data: impl Fn(&[Point], &[Point], f64) -> Result<Vec<f64>> + Sync + 'a,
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

    /// Makes the study fail at the first step before which `wanted` returns true.
    pub fn stop_when(self, wanted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { stop: Stop::when(wanted, Default::default()), ..self }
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
        self.converge_by(levels, end_time, |found| Ok(found.space.errors(&found.pressure, |x| exact(x, end_time))))
    }

    /// As [`Self::converge`], with a `measure` of your own for each level's errors.
    pub fn converge_by(
        &self,
        levels: usize,
        end_time: f64,
        measure: impl Fn(&Solution) -> Result<Errors>,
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
            let solution = self.solve_on(mesh.clone(), end_time, steps)?;
            let errors = measure(&solution)?;
            let rates = table.last().map(|last| Errors {
                l2: (last.errors.l2 / errors.l2).log2(),
                h1: (last.errors.h1 / errors.h1).log2(),
            });
            table.push(Level { nodes: solution.space.nodes(), steps: solution.steps, errors, rates });
        }
        Ok(table)
    }
}
