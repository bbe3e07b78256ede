//! The stiffness of any cells by sum factorisation, with one cell in each vector lane.

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::memory::Ahead;
use super::metric::{self, Plane};
use super::simd::{Halves, Scalar, halves, product};
use crate::basis::{Basis, MAX_DEGREE};
use crate::operator::even_odd;

/// The one-dimensional element in the working precision.
pub struct Element<T> {
    derivative: Halves<T>,
    transpose: Halves<T>,
    /// From the cell's centre.
    pub points: [T; MAX_DEGREE + 1],
    pub weights: [[[T; MAX_DEGREE + 1]; MAX_DEGREE + 1]; MAX_DEGREE + 1],
}

impl<T: Scalar> Element<T> {
    pub fn new(basis: &Basis) -> Self {
        let n = basis.size();
        let weight = |i: usize| basis.rule.weights.get(i).copied().unwrap_or(0.0);
        Self {
            derivative: halves(even_odd(n, |i, j| basis.derivative[i * n + j])),
            transpose: halves(even_odd(n, |i, j| basis.derivative[j * n + i])),
            points: from_fn(|i| T::of(basis.rule.points.get(i).map_or(0.0, |x| x - 0.5))),
            weights: from_fn(|k| from_fn(|j| from_fn(|i| T::of(weight(i) * weight(j) * weight(k))))),
        }
    }
}

/// Cells in batches of one for each lane. In both arrays the lane runs fastest and the batch slowest.
pub struct Batches<'a, T> {
    pub element: &'a Element<T>,
    /// Where each node of each cell is in the input and the result.
    pub nodes: &'a [u16],
    /// Each cell's [`metric::polynomials`] if it is trilinear, and otherwise its metric at each node.
    pub geometry: &'a [T],
    pub trilinear: bool,
}

/// Adds the stiffness of the cells, applied to `input`, to `result`.
///
/// # Safety
/// The cells' nodes must lie in both slices, and the batches must be whole and have their geometry.
#[inline(always)]
pub unsafe fn apply<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    batches: &Batches<T>,
    input: &[T],
    result: &mut [T],
    ahead: &mut Ahead,
) {
    let (lanes, zero) = (T::Lanes::<S>::LEN, T::Lanes::<S>::splat(simd, T::default()));
    let Element { derivative, transpose, .. } = batches.element;
    let each = if batches.trilinear { metric::TERMS } else { 6 * N.pow(3) } * lanes;
    // Indexed [k][j][i]. `u` turns into the sum of the terms along x and y; `z` is the slope, then the flux, along z.
    let (mut u, mut z, mut y) = ([[[zero; N]; N]; N], [[[zero; N]; N]; N], [[zero; N]; N]);
    let (share, mut plane) = (ahead.lines() / (batches.geometry.len() / each * N * N) + 1, Plane::<_, N>::new(zero));
    for (nodes, geometry) in batches.nodes.chunks_exact(N.pow(3) * lanes).zip(batches.geometry.chunks_exact(each)) {
        for (j, i) in (0..N * N).map(|q| (q / N, q % N)) {
            let mut line = [zero; N];
            for k in 0..N {
                let nodes = &nodes[((k * N + j) * N + i) * lanes..][..lanes];
                // SAFETY: the caller's promise.
                line[k] =
                    T::Lanes::<S>::from_fn(simd, |lane| unsafe { *input.get_unchecked(usize::from(nodes[lane])) });
                u[k][j][i] = line[k];
            }
            let slopes = product::<S, _, N, true>(derivative, line);
            (0..N).for_each(|k| z[k][j][i] = slopes[k]);
        }
        for k in 0..N {
            if batches.trilinear {
                // SAFETY: the batch has its geometry.
                unsafe { plane.set::<T, S>(simd, batches.element, geometry.as_ptr(), k) };
            }
            for i in 0..N {
                let slopes = product::<S, _, N, true>(derivative, from_fn(|j| u[k][j][i]));
                (0..N).for_each(|j| y[j][i] = slopes[j]);
            }
            for j in 0..N {
                let mut x = product::<S, _, N, true>(derivative, u[k][j]);
                let slopes = [&mut x, &mut y[j], &mut z[k][j]];
                ahead.fetch(share);
                match batches.trilinear {
                    true => plane.flux::<T, S>(batches.element, j, k, slopes),
                    // SAFETY: the batch has its geometry.
                    false => unsafe {
                        metric::stored_flux::<T, S, N>(simd, geometry.as_ptr().add((k * N + j) * N * lanes), slopes)
                    },
                }
                u[k][j] = product::<S, _, N, true>(transpose, x);
            }
            for i in 0..N {
                let terms = product::<S, _, N, true>(transpose, from_fn(|j| y[j][i]));
                (0..N).for_each(|j| u[k][j][i] += terms[j]);
            }
        }
        for (j, i) in (0..N * N).map(|q| (q / N, q % N)) {
            let terms = product::<S, _, N, true>(transpose, from_fn(|k| z[k][j][i]));
            for k in 0..N {
                let (nodes, sums) = (&nodes[((k * N + j) * N + i) * lanes..][..lanes], u[k][j][i] + terms[k]);
                for lane in 0..lanes {
                    // SAFETY: the caller's promise.
                    unsafe { *result.get_unchecked_mut(usize::from(nodes[lane])) += sums[lane] };
                }
            }
        }
    }
}
