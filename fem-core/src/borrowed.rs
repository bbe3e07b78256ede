//! Linear maps that work in the caller's own buffers, on the host or on a device.
//!
//! ```
//! use std::sync::Arc;
//! use fem_core::{Cartesian, CellValues, Cpu, LinearMap, Precision, Space};
//!
//! let cube = Cartesian::new([vec![0.0, 0.5, 1.0], vec![0.0, 1.0], vec![0.0, 1.0]])?.mesh()?;
//! let space = Arc::new(Space::on_mesh(cube, 4)?);
//! let mut mass = LinearMap::mass(space.clone(), CellValues::Uniform(2.0))?.load(&Cpu, Precision::F32)?;
//!
//! let (ones, mut weights) = (vec![1.0_f32; space.nodes()], vec![0.0; space.nodes()]);
//! mass.apply(&ones, &mut weights)?;
//! assert!((weights.iter().sum::<f32>() - 2.0).abs() < 1e-5);
//! # Ok::<(), fem_core::Error>(())
//! ```

use std::sync::Arc;

use rayon::prelude::*;

use crate::backend::Address;
use crate::sample::Gather;
use crate::space::{Layout, Location};
use crate::{
    Backend, CellValues, Coefficient, Device, Error, Field, Interpolation, Kernel, Operator, Point, Precision, Program,
    Result, Space,
};

/// `f32` or `f64`.
pub trait Float: sealed::Sealed + Copy {
    /// Which of them.
    const PRECISION: Precision;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

impl Float for f32 {
    const PRECISION: Precision = Precision::F32;
}

impl Float for f64 {
    const PRECISION: Precision = Precision::F64;
}

/// A matrix that acts on the nodal values of a space, and is never assembled.
#[derive(Clone, Debug)]
pub struct LinearMap {
    operator: Arc<Operator>,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Operator,
    /// With the operator's coefficient as the density.
    Mass,
    Points(Arc<[Location]>),
}

impl From<Operator> for LinearMap {
    fn from(operator: Operator) -> Self {
        Self { operator: operator.into(), kind: Kind::Operator }
    }
}

impl LinearMap {
    /// The integrals of `coefficient grad u . grad phi`, with the nodes as the quadrature points.
    pub fn stiffness(space: Arc<Space>, coefficient: CellValues<f64>) -> Result<Self> {
        Operator::stiffness(space, coefficient).map(Self::from)
    }

    /// The integrals of `coefficient u phi`. With the nodes as the quadrature points, the matrix is diagonal.
    pub fn mass(space: Arc<Space>, coefficient: CellValues<f64>) -> Result<Self> {
        Ok(Self { kind: Kind::Mass, ..Self::stiffness(space, coefficient)? })
    }

    /// A field's values at points, which must lie in the mesh or [just beside it](Space::locate_near).
    pub fn evaluation(space: Arc<Space>, points: &[Point]) -> Result<Self> {
        let locations = locate(&space, points, "points: point")?;
        Self::at(space, locations)
    }

    /// A field's values at the nodes of the space `to`. On the same [`Arc`] of a mesh, no search is needed.
    pub fn interpolation(space: Arc<Space>, to: &Space) -> Result<Self> {
        let locations = match (space.layout(), to.layout()) {
            (Layout::General { mesh, .. }, Layout::General { mesh: other, .. }) if Arc::ptr_eq(mesh, other) => {
                node_locations(to)
            }
            _ => locate(&space, &to.positions(), "to: node")?,
        };
        Self::at(space, locations)
    }

    fn at(space: Arc<Space>, locations: Vec<Location>) -> Result<Self> {
        Ok(Self { kind: Kind::Points(locations.into()), ..Self::stiffness(space, CellValues::Uniform(1.0))? })
    }

    /// The lengths of its output and of its input.
    pub fn shape(&self) -> [usize; 2] {
        let nodes = self.operator.space().nodes();
        [if let Kind::Points(locations) = &self.kind { locations.len() } else { nodes }, nodes]
    }

    /// The diagonal of a stiffness or a mass.
    pub fn diagonal(&self) -> Result<Vec<f64>> {
        match self.kind {
            Kind::Operator => Ok(self.operator.diagonal()),
            Kind::Mass => Ok(self.operator.space().mass(|cell| self.operator.diffusion(cell))),
            Kind::Points(_) => Err(Error::Invalid("only a stiffness or a mass has a diagonal".into())),
        }
    }

    /// Sets it up on a device, for buffers of one precision.
    pub fn load(&self, device: &dyn Device, precision: Precision) -> Result<LoadedMap> {
        check_range(&self.operator, if let Kind::Mass = self.kind { 3 } else { 1 }, precision)?;
        let mut backend = device.load(self.operator.clone(), precision)?;
        let [output, input] = [backend.zeros(self.shape()[0])?, backend.nodal()?];
        let steps = match &self.kind {
            Kind::Operator => {
                let (mut source, mut steps) = (input, Vec::new());
                // A box's sweep may read a little beyond its input, so that must be the back end's own.
                if self.operator.space().strides().is_some() {
                    source = backend.nodal()?;
                    steps.push(backend.compile(Program::trace(|pass| pass.store(source, pass.load(input))))?);
                }
                let sweep = Program::trace(|pass| pass.store(output, self.operator.apply(pass, source)));
                steps.push(backend.compile(sweep)?);
                Steps::Passes(steps)
            }
            Kind::Mass => {
                let mass = Coefficient::nodal(self.diagonal()?);
                let scale = Program::trace(|pass| pass.store(output, pass.coefficient(&mass) * pass.load(input)));
                Steps::Passes(vec![backend.compile(scale)?])
            }
            Kind::Points(locations) => Steps::Gather(backend.prepare(Gather::Points(locations.to_vec()))?),
        };
        backend.ready()?;
        Ok(LoadedMap { map: self.clone(), backend, precision, input, output, steps, diagonal: None })
    }
}

/// Checks that `precision` holds a matrix whose entries are of the order of the operator's coefficient, times a `power`
/// of the cells' size. The shape of the cells and their basis may take up a factor of `ROOM`.
pub(crate) fn check_range(operator: &Operator, power: i32, precision: Precision) -> Result<()> {
    const ROOM: f64 = 1e5;
    let (space, largest) = (operator.space(), precision.largest() / ROOM);
    let scale = space.map(0, [0.5; 3]).1.determinant().cbrt().powi(power);
    match (0..space.cells()).map(|cell| operator.diffusion(cell)).find(|b| (b * scale).max(1.0 / (b * scale)) > largest)
    {
        Some(b) => Err(Error::Invalid(format!(
            "coefficient: {b:e} gives entries of about {:.0e}, which are beyond the range of {precision:?}",
            b * scale
        ))),
        None => Ok(()),
    }
}

fn locate(space: &Space, points: &[Point], name: &str) -> Result<Vec<Location>> {
    let find = |&point: &Point| point.iter().all(|x| x.is_finite()).then(|| space.locate_near(point))?;
    let found: Vec<Option<Location>> = points.par_iter().map(find).collect();
    let outside = |index: usize| Error::Invalid(format!("{name} {index}, at {:?}, is outside the mesh", points[index]));
    found.into_iter().enumerate().map(|(index, location)| location.ok_or_else(|| outside(index))).collect()
}

fn node_locations(space: &Space) -> Vec<Location> {
    let (mut locations, mut nodes) = (vec![Location { cell: 0, xi: [0.0; 3] }; space.nodes()], Vec::new());
    for cell in 0..space.cells() {
        space.cell_nodes(cell, &mut nodes);
        for (q, &node) in nodes.iter().enumerate() {
            locations[node as usize] = Location { cell, xi: space.reference_point(q) };
        }
    }
    locations
}

enum Steps {
    Passes(Vec<Kernel>),
    Gather(Interpolation),
}

/// A [`LinearMap`] on a device.
pub struct LoadedMap {
    map: LinearMap,
    /// Private, because between calls its fields still point to the last caller's buffers.
    backend: Box<dyn Backend>,
    precision: Precision,
    input: Field,
    output: Field,
    steps: Steps,
    diagonal: Option<Kernel>,
}

impl LoadedMap {
    /// Sets `output` to the map of `input`, on the host. Only a box's stiffness copies its input first.
    pub fn apply<T: Float>(&mut self, input: &[T], output: &mut [T]) -> Result<()> {
        self.check("input", input, self.input)?;
        self.check("output", output, self.output)?;
        // SAFETY: the slices fit, and the host has finished when the call returns.
        unsafe { self.apply_at(Address::Host(input.as_ptr().cast_mut().cast()), host(output)) }
    }

    /// Sets `output` to the diagonal of a stiffness or a mass, on the host.
    pub fn diagonal<T: Float>(&mut self, output: &mut [T]) -> Result<()> {
        self.check("output", output, self.output)?;
        // SAFETY: as in `apply`.
        unsafe { self.diagonal_at(host(output)) }
    }

    /// As [`Self::apply`], for buffers anywhere. A device only queues the work.
    ///
    /// # Safety
    /// The buffers must have the lengths of [`LinearMap::shape`] in the precision that was loaded, and be on the device
    /// that it was loaded on. Until the work is done, nothing else may write to the input or use the output.
    pub unsafe fn apply_at(&mut self, input: Address, output: Address) -> Result<()> {
        if self.output.len() == 0 {
            return Ok(());
        }
        let bytes = self.precision.bytes() as u64;
        let ends = |at: Address, field: Field| [at.number(), at.number().saturating_add(field.len() as u64 * bytes)];
        let ([from, from_end], [to, to_end]) = (ends(input, self.input), ends(output, self.output));
        if from < to_end && to < from_end {
            return Err(Error::Invalid("output: it overlaps the input".into()));
        }
        // SAFETY: the caller's promise. No step stores to the input.
        unsafe {
            self.lend("input", self.input, input)?;
            self.lend("output", self.output, output)?;
        }
        match &self.steps {
            Steps::Passes(kernels) => kernels.iter().try_for_each(|&kernel| self.backend.run(kernel, &[]).map(drop)),
            Steps::Gather(gather) => self.backend.interpolate(*gather, self.input, self.output, 0),
        }
    }

    /// As [`Self::diagonal`], for a buffer anywhere.
    ///
    /// # Safety
    /// As for the output of [`Self::apply_at`].
    pub unsafe fn diagonal_at(&mut self, output: Address) -> Result<()> {
        let kernel = match self.diagonal {
            Some(kernel) => kernel,
            None => {
                let values = Coefficient::nodal(self.map.diagonal()?);
                let fill = Program::trace(|pass| pass.store(self.output, pass.coefficient(&values)));
                *self.diagonal.insert(self.backend.compile(fill)?)
            }
        };
        // SAFETY: the caller's promise.
        unsafe { self.lend("output", self.output, output)? };
        self.backend.run(kernel, &[]).map(drop)
    }

    /// Waits until the queued work is done.
    pub fn wait(&mut self) -> Result<()> {
        self.backend.ready()
    }

    fn check<T: Float>(&self, name: &str, values: &[T], field: Field) -> Result<()> {
        let (wanted, found) = ((field.len(), self.precision), (values.len(), T::PRECISION));
        let describe = |(length, precision): (usize, Precision)| format!("{length} values in {precision:?}");
        match wanted == found {
            true => Ok(()),
            false => Err(Error::Invalid(format!("{name}: expected {}, not {}", describe(wanted), describe(found)))),
        }
    }

    /// # Safety
    /// As for [`Backend::lend`].
    unsafe fn lend(&mut self, name: &str, field: Field, address: Address) -> Result<()> {
        if address.number() == 0 || !address.number().is_multiple_of(self.precision.bytes() as u64) {
            return Err(Error::Invalid(format!("{name}: the address {:#x} is null or misaligned", address.number())));
        }
        // SAFETY: the caller's promise.
        unsafe { self.backend.lend(field, address) }
    }
}

fn host<T>(values: &mut [T]) -> Address {
    Address::Host(values.as_mut_ptr().cast())
}
