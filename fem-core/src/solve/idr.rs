//! Induced dimension reduction, IDR(s), with biorthogonal vectors as van Gijzen and Sonneveld have it.
//!
//! It needs no symmetry and never restarts, so it keeps what it has learnt of the slowest modes. GMRES loses that at each
//! restart, and stalls on stiff islands and slender bodies.

use super::Vector;
use super::krylov::Krylov;
use crate::Result;

/// The `s` of the name. More take fewer iterations, and three vectors each.
const SHADOWS: usize = 4;
/// The least cosine that a minimising step is taken to have. A shorter step would cost the recurrences their digits.
const COSINE: f64 = 0.7;

impl Krylov<'_> {
    /// On the equations times `S`. Each of the `images` is the product with one of the `steps`.
    pub(super) fn idr(&mut self, b: &Vector, x: &Vector) -> Result<f64> {
        let work = self.system.work();
        let [r, v, z] = work.vectors("krylov")?;
        let [steps, images]: [[Vector; SHADOWS]; 2] = [work.vectors("steps")?, work.vectors("images")?];
        let shadows: Vec<Vector> = (0..SHADOWS).map(|index| work.noise(index)).collect::<Result<_>>()?;
        steps.iter().chain(&images).chain([x]).try_for_each(|vector| work.clear(vector))?;
        work.multiply(&self.inverse.scales, b, &r)?;
        // `shares[k][i]` is `shadows[i] . images[k]`, which is zero for `i < k`.
        let mut shares: [[f64; SHADOWS]; SHADOWS] = std::array::from_fn(|k| std::array::from_fn(|i| f64::from(i == k)));
        let (mut omega, mut done) = (1.0, 0);
        loop {
            let mut seen = self.dots(&shadows, &r)?;
            for k in 0..SHADOWS {
                // The mix of the older images that leaves the shadows nothing of the residual.
                let mix = forwards(&shares, &seen, k..SHADOWS);
                let terms = |vectors, sign: f64| (k..SHADOWS).map(move |i| sign * mix[i]).zip(vectors);
                self.system.work().combine(terms(&images[k..], -1.0).chain([(1.0, &r)]), &v)?;
                self.precondition(&v, &v, &z)?;
                self.system.work().combine(terms(&steps[k..], 1.0).chain([(omega, &z)]), &steps[k])?;
                self.product(&steps[k], &images[k])?;

                let mut dots = self.dots(&shadows, &images[k])?;
                let mix = forwards(&shares, &dots, 0..k);
                for vectors in [&steps, &images].into_iter().filter(|_| k > 0) {
                    let terms = (0..k).map(|i| (-mix[i], &vectors[i]));
                    self.system.work().combine(terms.chain([(1.0, &vectors[k])]), &vectors[k])?;
                }
                (k..SHADOWS).for_each(|i| dots[i] -= (0..k).map(|j| mix[j] * shares[j][i]).sum::<f64>());
                shares[k] = dots;

                let length = seen[k] / shares[k][k];
                (k + 1..SHADOWS).for_each(|i| seen[i] -= length * shares[k][i]);
                let norm = self.advance(length, [x, &r, &steps[k], &images[k]], &mut done)?;
                if self.is_done("IDR", norm, done)? {
                    return Ok(norm);
                }
            }
            self.precondition(&r, &v, &z)?;
            self.product(&z, &v)?;
            let work = self.system.work();
            let (along, [image, residual]) = (work.dot(&v, &r)?, [work.norm(&v)?, work.norm(&r)?]);
            omega = (along / (image * residual)).abs().max(COSINE).copysign(along) * residual / image;
            let norm = self.advance(omega, [x, &r, &z, &v], &mut done)?;
            if self.is_done("IDR", norm, done)? {
                return Ok(norm);
            }
        }
    }

    fn dots(&mut self, shadows: &[Vector], vector: &Vector) -> Result<[f64; SHADOWS]> {
        let mut dots = [0.0; SHADOWS];
        for (dot, shadow) in dots.iter_mut().zip(shadows) {
            *dot = self.system.work().dot(shadow, vector)?;
        }
        Ok(dots)
    }

    /// Moves `x` along a step and the residual against its image. Returns the residual's norm.
    fn advance(&mut self, length: f64, vectors: [&Vector; 4], done: &mut usize) -> Result<f64> {
        (*done, *self.iterations) = (*done + 1, *self.iterations + 1);
        let squares = self.system.work().each("advance", vectors, &[length], &|node, [x, r, step, image]| {
            let (pass, length) = (node.pass, node.pass.parameter(0));
            let residual = pass.load(r) - length * pass.load(image);
            pass.store(x, pass.load(x) + length * pass.load(step));
            pass.store(r, residual);
            pass.reduce(crate::Reduction::Sum, residual * residual);
        })?;
        Ok(squares.sqrt())
    }
}

/// Solves some `rows` of a lower triangular system, given by its columns, for the same unknowns.
fn forwards(columns: &[[f64; SHADOWS]], right: &[f64; SHADOWS], rows: std::ops::Range<usize>) -> [f64; SHADOWS] {
    let mut solution = [0.0; SHADOWS];
    for i in rows.clone() {
        solution[i] = (right[i] - (rows.start..i).map(|j| columns[j][i] * solution[j]).sum::<f64>()) / columns[i][i];
    }
    solution
}
