//! The stiffness of any cells by sum factorisation, with one cell in each vector lane.

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::memory::Ahead;
use super::metric::{self, Plane};
use super::simd::{Halves, MAX_LANES, Scalar, halves, product};
use crate::basis::{Basis, MAX_DEGREE};
use crate::operator::derivative_halves;
use crate::vector::ravel;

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
        let [derivative, transpose] = derivative_halves(basis, false).map(halves);
        let weight = |i: usize| basis.rule.weights.get(i).copied().unwrap_or(0.0);
        Self {
            derivative,
            transpose,
            points: from_fn(|i| T::of(basis.rule.points.get(i).map_or(0.0, |x| x - 0.5))),
            weights: from_fn(|k| from_fn(|j| from_fn(|i| T::of(weight(i) * weight(j) * weight(k))))),
        }
    }
}

/// Cells in batches of one for each lane. In both arrays the lane runs fastest and the batch slowest.
pub struct Batches<'a, T> {
    pub element: &'a Element<T>,
    pub cells: usize,
    /// Where the nodes on each cell's surface are among those between cells, in the order of [`surface`].
    pub nodes: &'a [u16],
    /// Each cell's [`metric::polynomials`] if it is trilinear, and otherwise its metric at each node.
    pub geometry: &'a [T],
    pub trilinear: bool,
}

/// The nodes on the surface of a cell with `n` along an edge, in the order in which a sweep takes them.
pub fn surface(n: usize) -> impl Iterator<Item = usize> {
    let columns = (0..n.pow(3)).map(move |q| [q / n % n, q / n / n, q % n]);
    columns.filter(move |at| at.iter().any(|&i| i == 0 || i == n - 1)).map(move |at| ravel(at, [n; 3]))
}

/// Applies the stiffness of the cells. `input` and `result` each have the nodes inside the cells, cell after cell, and
/// the nodes between them. The first results are set, and the others added to.
///
/// # Safety
/// The cells' nodes must lie in both slices, and the batches must be whole and have their geometry.
#[inline(always)]
pub unsafe fn apply<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    batches: &Batches<T>,
    input: [&[T]; 2],
    result: [&mut [T]; 2],
    ahead: &mut Ahead,
) {
    let (lanes, zero) = (T::Lanes::<S>::LEN, T::Lanes::<S>::splat(simd, T::default()));
    let Element { derivative, transpose, .. } = batches.element;
    let each = if batches.trilinear { metric::TERMS } else { 6 * N.pow(3) } * lanes;
    // Indexed [k][j][i]. `u` turns into the sum of the terms along x and y; `z` is the slope, then the flux, along z.
    let (mut u, mut z, mut y) = ([[[zero; N]; N]; N], [[[zero; N]; N]; N], [[zero; N]; N]);
    let (share, mut plane) = (ahead.lines() / (batches.geometry.len() / each * N * N) + 1, Plane::<_, N>::new(zero));
    let (side, [inside_input, between_input], [inside_result, between_result]) = (N - 2, input, result);
    let surfaces = batches.nodes.chunks_exact((N.pow(3) - side.pow(3)) * lanes);
    for (batch, (surfaces, geometry)) in surfaces.zip(batches.geometry.chunks_exact(each)).enumerate() {
        // A lane without a cell takes the last one's inside, and is overwritten by that cell's own lane.
        let insides: [usize; MAX_LANES] = from_fn(|lane| (batch * lanes + lane).min(batches.cells - 1) * side.pow(3));
        let mut nodes = surfaces.as_ptr();
        for (j, i) in (0..N * N).map(|q| (q / N, q % N)) {
            let (mut line, inner) = ([zero; N], i.wrapping_sub(1) < side && j.wrapping_sub(1) < side);
            for k in 0..N {
                // SAFETY: the caller's promise.
                unsafe {
                    if inner && k > 0 && k < N - 1 {
                        let first = inside_input.as_ptr().add(ravel([i - 1, j - 1, k - 1], [side; 3]));
                        line[k] = T::Lanes::<S>::from_fn(simd, |lane| *first.add(insides[lane]));
                    } else {
                        line[k] = T::Lanes::<S>::from_fn(simd, |lane| {
                            *between_input.get_unchecked(usize::from(*nodes.add(lane)))
                        });
                        nodes = nodes.add(lanes);
                    }
                }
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
        let mut nodes = surfaces.as_ptr();
        for (j, i) in (0..N * N).map(|q| (q / N, q % N)) {
            let terms = product::<S, _, N, true>(transpose, from_fn(|k| z[k][j][i]));
            let inner = i.wrapping_sub(1) < side && j.wrapping_sub(1) < side;
            for k in 0..N {
                let sums = u[k][j][i] + terms[k];
                // SAFETY: the caller's promise.
                unsafe {
                    if inner && k > 0 && k < N - 1 {
                        let first = inside_result.as_mut_ptr().add(ravel([i - 1, j - 1, k - 1], [side; 3]));
                        (0..lanes).rev().for_each(|lane| *first.add(insides[lane]) = sums[lane]);
                    } else {
                        (0..lanes).for_each(|lane| {
                            *between_result.get_unchecked_mut(usize::from(*nodes.add(lane))) += sums[lane]
                        });
                        nodes = nodes.add(lanes);
                    }
                }
            }
        }
    }
}
