//! The operator's largest eigenvalue, which sets the longest stable time step.

use nalgebra::DMatrix;

use crate::pass::{Coefficient, Expr, Pass, Program, Reduction};
use crate::space::Layout;
use crate::{Backend, Field, Kernel, Result, Space};

/// Enough to find, to about 1%, a mode that lives in one cell among millions.
const STEPS: usize = 36;

/// A value at each node.
pub(crate) type Diagonal<'s> = &'s dyn Fn(&Pass) -> Expr<'_>;

/// Lanczos' recurrence for the symmetric matrix `S (K + M D) S`, where `S^2 = W M^-1`. Its vectors are kept times `S`,
/// ready to be the operator's input, so their products are weighted by `1 / S^2`.
pub(crate) struct Lanczos {
    vectors: [Field; 2],
    start: Kernel,
    apply: Kernel,
    project: Kernel,
    orthogonalise: Kernel,
}

/// Fills a field with noise that is the same on every device and in every part, and returns the factors that are still
/// to be applied.
fn noise(backend: &mut dyn Backend, space: &Space, field: Field) -> Result<Vec<Coefficient>> {
    let value = |seed: usize| {
        let mut random = fastrand::Rng::with_seed((seed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        (0.5 + random.f64()) * if random.bool() { 1.0 } else { -1.0 }
    };
    match space.layout() {
        Layout::Box { .. } => Ok((0..3).map(|d| space.numbered_line(d, |i| value(3 * i + d))).collect()),
        Layout::General { .. } => backend.write(field, &space.by_key(value)).map(|()| Vec::new()),
    }
}

/// The largest magnitude of a value at the nodes.
fn largest(backend: &mut dyn Backend, value: Diagonal) -> Result<f64> {
    Ok(backend.once(Program::trace(|pass| pass.reduce(Reduction::Largest, value(pass))))?[0])
}

/// Estimates, from below, the largest eigenvalue of `L W`, where `L` is the back end's operator and `W` is a
/// `weight` that is nowhere negative. It uses three nodal fields while it runs.
pub fn largest_eigenvalue(backend: &mut dyn Backend, weight: &Coefficient) -> Result<f64> {
    let heaviest = match backend.operator().space().is_part() {
        true => largest(backend, &|pass| pass.coefficient(weight))?,
        false => weight.values().iter().copied().fold(0.0, f64::max),
    };
    if heaviest == 0.0 {
        return Ok(0.0);
    }
    let relative: Diagonal = &|pass| pass.coefficient(weight) * (1.0 / heaviest);
    let fields = [backend.nodal()?, backend.nodal()?, backend.nodal()?];
    let eigenvalue = Lanczos::new(backend, relative, &|pass| pass.constant(0.0), fields)?.largest(backend);
    fields.into_iter().for_each(|field| backend.free(field));
    Ok(heaviest * eigenvalue?)
}

impl Lanczos {
    /// For `W (L + D)`, with a `weight` from 0 to 1 and a `shift` that is nowhere negative. It works in three nodal fields,
    /// of which the last may be used for other things until it runs.
    pub fn new(backend: &mut dyn Backend, weight: Diagonal, shift: Diagonal, fields: [Field; 3]) -> Result<Self> {
        let (operator, [current, previous, applied]) = (backend.operator().clone(), fields);
        // Any of the entries of `M^-1` will do that all parts agree on.
        let scale = match operator.space().is_part() {
            true => largest(backend, &|pass| operator.inverse_mass(pass))?,
            false => operator.inverse_mass_at(0),
        };
        // The floor keeps `1 / S^2` finite, and the scale keeps it near 1 so that single precision holds it.
        let weight: Diagonal = &|pass| weight(pass) * (1.0 - 1e-6) + 1e-6;
        let squared: Diagonal = &|pass| weight(pass) * (operator.inverse_mass(pass) * (1.0 / scale));
        let factors = noise(backend, operator.space(), previous)?;
        let start = backend.compile(Program::trace(|pass| {
            let noise =
                factors.iter().map(|f| pass.coefficient(f)).reduce(|a, b| a * b).unwrap_or_else(|| pass.load(previous));
            pass.store(current, noise * squared(pass).sqrt());
            pass.reduce(Reduction::Sum, noise * noise);
        }))?;
        let apply = backend.compile(Program::trace(|pass| {
            let shifted = operator.apply(pass, current) + shift(pass) * pass.load(current);
            pass.store(applied, weight(pass) * (pass.parameter(0) * shifted))
        }))?;
        let project = backend.compile(Program::trace(|pass| {
            pass.reduce(Reduction::Sum, pass.load(applied) * pass.load(current) / squared(pass));
            pass.reduce(Reduction::Largest, pass.load(applied));
        }))?;
        let orthogonalise = backend.compile(Program::trace(|pass| {
            let next = pass.parameter(0) * pass.load(applied)
                - pass.parameter(1) * pass.load(current)
                - pass.parameter(2) * pass.load(previous);
            pass.store(previous, next);
            pass.reduce(Reduction::Sum, next * next / squared(pass));
        }))?;
        Ok(Self { vectors: [current, previous], start, apply, project, orthogonalise })
    }

    /// Estimates the largest eigenvalue from below.
    pub fn largest(self, backend: &mut dyn Backend) -> Result<f64> {
        let Self { vectors: [current, previous], start, apply, project, orthogonalise } = self;
        // Vectors stay unnormalised, with their lengths kept here. Eigenvalues are in units of the first result's size.
        let (mut length, mut last_length) = (backend.run(start, &[])?[0].sqrt(), f64::INFINITY);
        backend.run(apply, &[1.0])?;
        let unit = backend.run(project, &[])?[1];
        let (mut matrix, mut coupling, mut size) = (DMatrix::zeros(STEPS + 1, STEPS + 1), 0.0, 0);
        while size < STEPS && (size == 0 || coupling > 1e-4 * matrix[(0, 0)]) {
            backend.run(apply, &[1.0 / unit])?;
            let diagonal = backend.run(project, &[])?[0] / (length * length);
            let factors = [1.0 / length, diagonal / length, coupling / last_length];
            coupling = backend.run(orthogonalise, &factors)?[0].sqrt();
            (matrix[(size, size)], matrix[(size + 1, size)], matrix[(size, size + 1)]) = (diagonal, coupling, coupling);
            backend.swap(current, previous)?;
            (last_length, length, size) = (length, coupling, size + 1);
        }
        if !matrix.iter().all(|entry| entry.is_finite()) {
            return Err(crate::Error::Invalid(
                "the sizes of the cells and coefficients are beyond the range of this precision".into(),
            ));
        }
        Ok(matrix.view((0, 0), (size, size)).symmetric_eigenvalues().max() * unit)
    }
}
