//! Jacobi's and Chebyshev's preconditioners.

use nalgebra::DMatrix;

use super::workspace::Node;
use super::{Preconditioner, System, Vector};
use crate::{Error, Field, Reduction, Result};

/// The steps of Lanczos' recurrence. They come within a few percent of the largest eigenvalue, from below.
const LANCZOS: usize = 20;

/// A preconditioner for the Jacobian at one state.
pub struct Inverse {
    /// The inverse `W` of the diagonal. It is zero at the nodes that are not unknowns.
    weights: Vector,
    /// The degree of a polynomial in `W J`, and the interval of eigenvalues on which it is closest to the inverse.
    polynomial: Option<(usize, [f64; 2])>,
    /// Whether no weight is negative.
    pub positive: bool,
    /// The factors `S` by which residuals are measured, so that a stiff material or equation hides no other. They are
    /// `|W|`, times the component's root and its boost.
    pub scales: Vector,
    /// The root of each component's least diagonal entry, which gives all of them the unit of a root of energy.
    pub roots: Vec<f64>,
    /// The largest of those roots.
    pub unit: f64,
    /// The largest ratio of two diagonal entries of one component, or 1 without a preconditioner.
    pub contrast: f64,
}

impl Inverse {
    pub fn new(system: &mut dyn System, kind: Preconditioner, diagonal: &Vector, boosts: &[f64]) -> Result<Self> {
        let work = system.work();
        let [weights, scales] = work.vectors("weights")?;
        // In place of the identity, a multiple that keeps products near 1 whatever the units.
        let plain = match kind {
            Preconditioner::None => Some(work.norm(diagonal)?).filter(|&norm| norm > 0.0).unwrap_or(1.0),
            _ => 0.0,
        };
        let sizes =
            work.apart("invert", [diagonal, &weights], &[plain], &|_, Node { pass, free, .. }, [diagonal, to]| {
                let (zero, plain) = (pass.constant(0.0), pass.parameter(0));
                let weight = free.select(1.0 / plain.select(plain, pass.load(diagonal)), zero);
                pass.store(to, weight);
                pass.reduce(Reduction::Largest, weight);
                pass.reduce(Reduction::Largest, weight.min(zero));
                pass.reduce(Reduction::Largest, free.select(plain.select(plain, pass.load(diagonal)), zero));
            })?;
        if !sizes.iter().all(|size| size.is_finite()) {
            let fault = "the Jacobian has a zero on its diagonal: start from another state, or use no preconditioner";
            return Err(Error::Unconverged(fault.into()));
        }
        // A component may have no unknowns.
        let roots: Vec<f64> =
            sizes.iter().step_by(3).map(|&size| if size > 0.0 { size.powf(-0.5) } else { 0.0 }).collect();
        let positive = sizes.iter().skip(1).step_by(3).all(|&size| size == 0.0);
        let unit = roots.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let contrast = sizes.chunks(3).map(|sizes| sizes[0] * sizes[2]).fold(1.0, f64::max);
        let mut inverse = Self { weights, polynomial: None, positive, scales, roots, unit, contrast };
        inverse.boost(system, boosts)?;
        if let Preconditioner::Chebyshev { degree } = kind {
            if !inverse.positive {
                return Err(Error::Unconverged("Chebyshev's preconditioner needs a positive diagonal".into()));
            }
            // An eigenvalue above the interval could make the polynomial negative.
            let top = 1.15 * inverse.largest_eigenvalue(system)?;
            inverse.polynomial = Some((degree, [top / (2.0 * (degree as f64 + 1.0)).powi(2), top]));
        }
        Ok(inverse)
    }

    /// Sets the scales, with a further factor for each component.
    pub fn boost(&self, system: &mut dyn System, boosts: &[f64]) -> Result<()> {
        let factors: Vec<f64> = self.roots.iter().zip(boosts).map(|(root, boost)| root * boost).collect();
        let scale = |c, Node { pass, .. }: Node, [weights, to]: [Field; 2]| {
            pass.store(to, pass.parameter(c) * pass.load(weights).abs());
        };
        system.work().apart("scales", [&self.weights, &self.scales], &factors, &scale).map(drop)
    }

    /// The norm of each component of `W residual`.
    pub fn sizes(&self, system: &mut dyn System, residual: &Vector) -> Result<Vec<f64>> {
        let [weighted] = system.work().vectors("krylov")?;
        system.work().multiply(&self.weights, residual, &weighted)?;
        system.work().norms(&weighted)
    }

    /// That of `W J`, by Lanczos' recurrence in the scalar product that `W` weights. `z` is `W v`.
    fn largest_eigenvalue(&self, system: &mut dyn System) -> Result<f64> {
        let ([mut v, mut before, z, product], noise) = (system.work().vectors("krylov")?, system.work().noise(0)?);
        system.work().scale(1.0, &noise, &v)?;
        system.work().clear(&before)?;
        let (mut length, mut last_length) = (self.weigh(system, &v, &z)?.sqrt(), f64::INFINITY);
        let (mut matrix, mut coupling, mut size) = (DMatrix::<f64>::zeros(LANCZOS + 1, LANCZOS + 1), 0.0, 0);
        while size < LANCZOS && length > 0.0 && (size == 0 || coupling > 1e-4 * matrix[(0, 0)].abs()) {
            system.apply(&z, &product)?;
            let entry = system.work().dot(&z, &product)? / (length * length);
            let factors = [1.0 / length, -entry / length, -coupling / last_length];
            system.work().each("lanczos", [&product, &v, &before], &factors, &|Node { pass, .. }, fields| {
                let [a, b, c] = [0, 1, 2].map(|i| pass.parameter(i) * pass.load(fields[i]));
                pass.store(fields[2], a + b + c);
            })?;
            std::mem::swap(&mut v, &mut before);
            coupling = self.weigh(system, &v, &z)?.sqrt();
            (matrix[(size, size)], matrix[(size + 1, size)], matrix[(size, size + 1)]) = (entry, coupling, coupling);
            (last_length, length, size) = (length, coupling, size + 1);
        }
        if !matrix.iter().all(|entry| entry.is_finite()) {
            return Err(Error::Unconverged("the Jacobian's product is not finite".into()));
        }
        // The diagonal of `W J` is 1, so no estimate should be less.
        Ok(if size == 0 { 1.0 } else { matrix.view((0, 0), (size, size)).symmetric_eigenvalues().max().max(1.0) })
    }

    /// Sets `to` to `W from`, and returns its scalar product with `from`.
    pub fn weigh(&self, system: &mut dyn System, from: &Vector, to: &Vector) -> Result<f64> {
        let vectors = [&self.weights, from, to];
        system.work().each("weigh", vectors, &[], &|Node { pass, .. }, [weights, from, to]| {
            let value = pass.load(weights) * pass.load(from);
            pass.store(to, value);
            pass.reduce(Reduction::Sum, value * pass.load(from));
        })
    }

    /// Sets `z` to the preconditioner's product with `r`, and returns `r . z`.
    pub fn apply(&self, system: &mut dyn System, r: &Vector, z: &Vector) -> Result<f64> {
        let Some((degree, [low, high])) = self.polynomial else { return self.weigh(system, r, z) };
        let (centre, radius) = ((high + low) / 2.0, (high - low) / 2.0);
        let [step, product] = system.work().vectors("chebyshev")?;
        system.work().each(
            "chebyshev's start",
            [&self.weights, r, z, &step],
            &[1.0 / centre],
            &|Node { pass, .. }, fields| {
                let value = pass.parameter(0) * pass.load(fields[0]) * pass.load(fields[1]);
                fields[2..].iter().for_each(|&field| pass.store(field, value));
            },
        )?;
        let mut rho = radius / centre;
        for _ in 0..degree {
            let next = 1.0 / (2.0 * centre / radius - rho);
            system.apply(z, &product)?;
            let (vectors, factors) = ([&self.weights, r, &product, &step, z], [next * rho, 2.0 * next / radius]);
            system.work().each(
                "chebyshev",
                vectors,
                &factors,
                &|Node { pass, .. }, [weights, r, product, step, z]| {
                    let correction = pass.load(weights) * (pass.load(r) - pass.load(product));
                    let change = pass.parameter(0) * pass.load(step) + pass.parameter(1) * correction;
                    pass.store(step, change);
                    pass.store(z, pass.load(z) + change);
                },
            )?;
            rho = next;
        }
        system.work().dot(r, z)
    }
}
