//! CG, GMRES and the choice of a method, for `J x = b`. A residual `r` is measured by `|S r|`, with the preconditioner's scales, and `|S b| = 1`.

use super::precondition::Inverse;
use super::workspace::Node;
use super::{Method, System, Vector};
use crate::{Error, Reduction, Result};

/// That of [`Method::Auto`].
const RESTART: usize = 50;
/// It leaves GMRES for IDR once the rate so far foretells more iterations than these.
const PATIENCE: f64 = 500.0;

/// Linear solves with the Jacobian at one state.
pub struct Krylov<'s> {
    pub system: &'s mut dyn System,
    pub inverse: &'s Inverse,
    /// For the norm of the residual.
    pub tolerance: f64,
    pub max_iterations: usize,
    /// Counts those of every attempt.
    pub iterations: &'s mut usize,
}

impl Krylov<'_> {
    /// Sets `x`, and returns the norm of the residual that its recurrence leaves.
    pub fn solve(&mut self, method: Method, b: &Vector, x: &Vector) -> Result<f64> {
        match method {
            Method::Cg => self.cg(b, x),
            Method::Idr => self.idr(b, x),
            Method::Gmres { restart } => self.gmres(restart, f64::INFINITY, b, x),
            Method::Auto => {
                if self.inverse.positive && self.is_symmetric()? {
                    let last = self.iterations.saturating_add(self.max_iterations);
                    match self.cg(b, x) {
                        // Where CG is only slow, no other method is faster.
                        Err(Error::Unconverged(_)) if *self.iterations < last => {}
                        result => return result,
                    }
                }
                match self.gmres(RESTART, PATIENCE, b, x) {
                    Err(Error::Unconverged(_)) => {}
                    result => return result,
                }
                match self.idr(b, x) {
                    Err(Error::Unconverged(_)) => self.gmres(RESTART, f64::INFINITY, b, x),
                    result => result,
                }
            }
        }
    }

    /// Sets `to` to `S J from`.
    pub(super) fn product(&mut self, from: &Vector, to: &Vector) -> Result<()> {
        self.system.apply(from, to)?;
        self.system.work().multiply(&self.inverse.scales, to, to)
    }

    /// Whether `y . J x` is `x . J y`, for noise `x` and `y = W J x`.
    fn is_symmetric(&mut self) -> Result<bool> {
        let ([x, y, product], noise) = (self.system.work().vectors("krylov")?, self.system.work().noise(0)?);
        self.system.work().scale(1.0, &noise, &x)?;
        self.system.apply(&x, &product)?;
        let forwards = self.inverse.weigh(self.system, &product, &y)?;
        self.system.apply(&y, &product)?;
        let backwards = self.system.work().dot(&x, &product)?;
        Ok((forwards - backwards).abs() <= 100.0 * self.system.work().epsilon * forwards)
    }

    /// Whether the residual is small enough after `done` iterations. It is an error if it never will be.
    pub(super) fn is_done(&mut self, name: &str, norm: f64, done: usize) -> Result<bool> {
        let fault = match norm {
            _ if norm <= self.tolerance => return Ok(true),
            // Beyond this the recurrences have lost every digit of the right-hand side.
            _ if norm.is_nan() || norm * self.system.work().epsilon > self.inverse.contrast => {
                format!("{name} broke down after {done} iterations: the Jacobian is singular or not finite")
            }
            _ if done < self.max_iterations => return Ok(false),
            _ => format!(
                "after {done} iterations {name} left {norm:.1e} of the residual, and {:.1e} was wanted",
                self.tolerance
            ),
        };
        let contrast = self.inverse.contrast;
        Err(Error::Unconverged(match contrast * self.system.work().epsilon > 1e-4 {
            true => format!("{fault}. A contrast of {contrast:.0e} may be too much for this precision"),
            false => fault,
        }))
    }

    fn cg(&mut self, b: &Vector, x: &Vector) -> Result<f64> {
        // `q` is the product with `p`, and then the preconditioned residual.
        let [r, p, q] = self.system.work().vectors("krylov")?;
        self.system.work().clear(x)?;
        self.system.work().scale(1.0, b, &r)?;
        let (mut rz, mut done) = (self.inverse.apply(self.system, &r, &p)?, 0);
        loop {
            self.system.apply(&p, &q)?;
            let curvature = self.system.work().dot(&p, &q)?;
            if curvature <= 0.0 || rz <= 0.0 {
                return Err(Error::Unconverged(
                    "CG needs a Jacobian that is positive definite: use IDR or GMRES".into(),
                ));
            }
            let vectors = [x, &r, &p, &q, &self.inverse.scales];
            let squares = self.system.work().each(
                "descend",
                vectors,
                &[rz / curvature],
                &|Node { pass, .. }, [x, r, p, q, scales]| {
                    let residual = pass.load(r) - pass.parameter(0) * pass.load(q);
                    pass.store(x, pass.load(x) + pass.parameter(0) * pass.load(p));
                    pass.store(r, residual);
                    pass.reduce(Reduction::Sum, (pass.load(scales) * residual).powi(2));
                },
            )?;
            (done, *self.iterations) = (done + 1, *self.iterations + 1);
            if self.is_done("CG", squares.sqrt(), done)? {
                return Ok(squares.sqrt());
            }
            let next = self.inverse.apply(self.system, &r, &q)?;
            self.system.work().each("turn", [&p, &q], &[next / rz], &|Node { pass, .. }, [p, z]| {
                pass.store(p, pass.load(z) + pass.parameter(0) * pass.load(p));
            })?;
            rz = next;
        }
    }

    /// Sets `z` to the preconditioner's product with `v / S`, which is left in `room`.
    pub(super) fn precondition(&mut self, v: &Vector, room: &Vector, z: &Vector) -> Result<()> {
        self.system.work().each(
            "unscale",
            [v, &self.inverse.scales, room],
            &[],
            &|Node { pass, .. }, [v, scales, to]| {
                pass.store(to, pass.load(scales).select(pass.load(v) / pass.load(scales), pass.constant(0.0)));
            },
        )?;
        self.inverse.apply(self.system, room, z).map(drop)
    }

    /// On the equations times `S`, and preconditioned from the right, so that it minimises what is measured. It gives up
    /// at a restart if it is on course for more iterations than its `patience`.
    fn gmres(&mut self, restart: usize, patience: f64, b: &Vector, x: &Vector) -> Result<f64> {
        // `x` is `sum`, preconditioned.
        let [sum, w, z] = self.system.work().vectors("krylov")?;
        let mut basis = vec![self.system.work().indexed("basis", 0)?];
        self.system.work().clear(&sum)?;
        self.system.work().multiply(&self.inverse.scales, b, &basis[0])?;
        let (mut norm, mut done) = (1.0, 0);
        loop {
            let (mut least, mut converged) = (LeastSquares::new(norm), false);
            basis.truncate(1);
            // A basis loses its orthogonality as the fall of the residual nears the rounding.
            let spent = norm * self.system.work().epsilon.powf(0.7);
            while basis.len() <= restart && !converged && norm > spent {
                self.precondition(&basis[basis.len() - 1], &w, &z)?;
                self.product(&z, &w)?;
                let column = self.orthogonalise(&basis, &w)?;
                let (length, next) = (column[basis.len()], self.system.work().indexed("basis", basis.len())?);
                self.system.work().scale(if length > 0.0 { 1.0 / length } else { 0.0 }, &w, &next)?;
                basis.push(next);
                (norm, done, *self.iterations) = (least.push(column), done + 1, *self.iterations + 1);
                converged = self.is_done("GMRES", norm, done)?;
            }
            // The residual too is put together from the basis. Worked out anew, it would stall at the rounding of `J x`.
            self.system.work().clear(&w)?;
            for ((v, weight), share) in basis.iter().zip(least.solution()).zip(least.residual_direction()) {
                self.system.work().each(
                    "combine",
                    [v, &sum, &w],
                    &[weight, share],
                    &|Node { pass, .. }, [v, sum, w]| {
                        pass.store(sum, pass.load(sum) + pass.parameter(0) * pass.load(v));
                        pass.store(w, pass.load(w) + pass.parameter(1) * pass.load(v));
                    },
                )?;
            }
            if converged {
                return self.precondition(&sum, &w, x).map(|()| norm);
            }
            if norm.powf(patience / done as f64) > self.tolerance && patience.is_finite() {
                return Err(Error::Unconverged("GMRES is slow".into()));
            }
            let length = self.system.work().dot(&w, &w)?.sqrt();
            self.system.work().scale(1.0 / length, &w, &basis[0])?;
            norm *= length;
        }
    }

    /// Takes the basis out of `w` by the modified method of Gram and Schmidt. Returns the share of each vector, and
    /// then the length of what is left. A pass takes one vector out and measures the share of the next.
    fn orthogonalise(&mut self, basis: &[Vector], w: &Vector) -> Result<Vec<f64>> {
        let work = self.system.work();
        let mut column = vec![work.dot(&basis[0], w)?];
        for (index, v) in basis.iter().enumerate() {
            let vectors = [w, v, basis.get(index + 1).unwrap_or(w)];
            column.push(work.each("project", vectors, &column[index..], &|Node { pass, .. }, [w, v, next]| {
                let rest = pass.load(w) - pass.parameter(0) * pass.load(v);
                pass.store(w, rest);
                pass.reduce(Reduction::Sum, rest * if next == w { rest } else { pass.load(next) });
            })?);
        }
        column[basis.len()] = column[basis.len()].sqrt();
        Ok(column)
    }
}

/// The least `|norm e1 - H y|` for a Hessenberg matrix `H`, which Givens' rotations make triangular as it grows.
struct LeastSquares {
    columns: Vec<Vec<f64>>,
    /// The cosine and the sine of each.
    rotations: Vec<[f64; 2]>,
    right: Vec<f64>,
}

fn rotate(values: &mut [f64], [cos, sin]: [f64; 2]) {
    (values[0], values[1]) = (cos * values[0] + sin * values[1], cos * values[1] - sin * values[0]);
}

impl LeastSquares {
    fn new(norm: f64) -> Self {
        Self { columns: Vec::new(), rotations: Vec::new(), right: vec![norm] }
    }

    /// Adds a column, and returns the norm that is left.
    fn push(&mut self, mut column: Vec<f64>) -> f64 {
        let last = self.columns.len();
        self.rotations.iter().enumerate().for_each(|(i, &rotation)| rotate(&mut column[i..], rotation));
        let length = column[last].hypot(column[last + 1]);
        let rotation = [column[last] / length, column[last + 1] / length];
        self.right.push(0.0);
        rotate(&mut column[last..], rotation);
        rotate(&mut self.right[last..], rotation);
        self.rotations.push(rotation);
        self.columns.push(column);
        self.right[last + 1].abs()
    }

    /// `y`, and a zero for the last vector of the basis.
    fn solution(&self) -> Vec<f64> {
        let mut y = self.right.clone();
        y[self.columns.len()] = 0.0;
        for (j, column) in self.columns.iter().enumerate().rev() {
            y[j] /= column[j];
            (0..j).for_each(|i| y[i] -= column[i] * y[j]);
        }
        y
    }

    /// `norm e1 - H y`, scaled to length 1.
    fn residual_direction(&self) -> Vec<f64> {
        let mut direction = vec![0.0; self.columns.len()];
        direction.push(self.right[self.columns.len()].signum());
        self.rotations.iter().enumerate().rev().for_each(|(i, &[cos, sin])| rotate(&mut direction[i..], [cos, -sin]));
        direction
    }
}
