//! The stiffness of any cells by sum factorisation, with one cell in each vector lane.

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::memory::Ahead;
use super::metric::{self, Plane};
use super::simd::{Halves, MAX_LANES, Scalar, halves, product, splat};
use crate::basis::{Basis, MAX_DEGREE};
use crate::operator::derivative_halves;
use crate::vector::ravel;

/// The one-dimensional element in the working precision.
pub struct Element<T> {
    pub derivative: Halves<T>,
    pub transpose: Halves<T>,
    /// The slope of polynomial `i` at point `q`, as `[q][i]`.
    pub slopes: [[T; MAX_DEGREE + 1]; MAX_DEGREE + 1],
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
            slopes: from_fn(|q| from_fn(|i| T::of(basis.derivative.get(q * basis.size() + i).copied().unwrap_or(0.0)))),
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
    let (derivative, transpose) = (&splat(simd, &batches.element.derivative), &splat(simd, &batches.element.transpose));
    let each = if batches.trilinear { metric::TERMS } else { 6 * N.pow(3) } * lanes;
    // Indexed [k][j][i]. `u` turns into the sum of the terms along x and y; `z` is the slope, then the flux, along z.
    let (mut u, mut z, mut y) = ([[[zero; N]; ROWS]; N], [[[zero; N]; ROWS]; N], [[zero; N]; N]);
    let (share, mut plane) = (ahead.lines() / (batches.geometry.len() / each * N * N) + 1, Plane::<_, N>::new(zero));
    let (input, result) = (input.map(<[T]>::as_ptr), result.map(<[T]>::as_mut_ptr));
    let surfaces = batches.nodes.chunks_exact((N.pow(3) - (N - 2).pow(3)) * lanes);
    for (batch, (surfaces, geometry)) in surfaces.zip(batches.geometry.chunks_exact(each)).enumerate() {
        let places = Places::new::<N>(batch * lanes, batches.cells, surfaces);
        // SAFETY: the caller's promise.
        unsafe { places.gather::<T, S, N>(simd, derivative, input, &mut u, Some(&mut z)) };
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
                    true => plane.flux::<T, S>(batches.element, j, k, None, slopes),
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
        // SAFETY: the caller's promise.
        unsafe { places.scatter::<T, S, N>(transpose, &u, &z, result) };
    }
}

/// Values at the nodes of a batch of cells, indexed `[k][j][i]`.
pub type Cube<V, const N: usize> = [[[V; N]; ROWS]; N];

/// The rows that a plane has room for. With exactly eight, the planes of degree 7 would fall in the same cache sets.
pub const ROWS: usize = MAX_DEGREE + 1;

/// Where the nodes of a batch are, among those inside a patch's cells and those between them.
pub struct Places<'a> {
    insides: [usize; MAX_LANES],
    surfaces: &'a [u16],
}

impl<'a> Places<'a> {
    /// For the batch that starts at the cell `first` of a patch of `cells`.
    #[inline(always)]
    pub fn new<const N: usize>(first: usize, cells: usize, surfaces: &'a [u16]) -> Self {
        // A lane without a cell takes the last one's inside, and is overwritten by that cell's own lane.
        Self { insides: from_fn(|lane| (first + lane).min(cells - 1) * (N - 2).pow(3)), surfaces }
    }

    /// Reads the values `u`, and works out their slopes along `z` if those are wanted.
    ///
    /// # Safety
    /// The nodes must lie in both parts of the input.
    #[inline(always)]
    pub unsafe fn gather<T: Scalar, S: Simd, const N: usize>(
        &self,
        simd: S,
        derivative: &Halves<T::Lanes<S>>,
        [inside, between]: [*const T; 2],
        u: &mut Cube<T::Lanes<S>, N>,
        mut z: Option<&mut Cube<T::Lanes<S>, N>>,
    ) {
        let (mut nodes, side, zero) = (self.surfaces.as_ptr(), N - 2, T::Lanes::<S>::splat(simd, T::default()));
        for (j, i) in (0..N * N).map(|q| (q / N, q % N)) {
            let (mut line, inner) = ([zero; N], i.wrapping_sub(1) < side && j.wrapping_sub(1) < side);
            for k in 0..N {
                // SAFETY: the caller's promise.
                unsafe {
                    if inner && k > 0 && k < N - 1 {
                        let first = inside.add(ravel([i - 1, j - 1, k - 1], [side; 3]));
                        line[k] = T::Lanes::<S>::from_fn(simd, |lane| *first.add(self.insides[lane]));
                    } else {
                        line[k] = T::Lanes::<S>::from_fn(simd, |lane| *between.add(usize::from(*nodes.add(lane))));
                        nodes = nodes.add(T::Lanes::<S>::LEN);
                    }
                }
                u[k][j][i] = line[k];
            }
            if let Some(z) = &mut z {
                let slopes = product::<S, _, N, true>(derivative, line);
                (0..N).for_each(|k| z[k][j][i] = slopes[k]);
            }
        }
    }

    /// Completes the sums `u` with the terms of the fluxes along `z`. Sets the results inside the cells, and adds to
    /// those between them.
    ///
    /// # Safety
    /// The nodes must lie in both parts of the result.
    #[inline(always)]
    pub unsafe fn scatter<T: Scalar, S: Simd, const N: usize>(
        &self,
        transpose: &Halves<T::Lanes<S>>,
        u: &Cube<T::Lanes<S>, N>,
        z: &Cube<T::Lanes<S>, N>,
        [inside, between]: [*mut T; 2],
    ) {
        let (mut nodes, side, lanes) = (self.surfaces.as_ptr(), N - 2, T::Lanes::<S>::LEN);
        for (j, i) in (0..N * N).map(|q| (q / N, q % N)) {
            let terms = product::<S, _, N, true>(transpose, from_fn(|k| z[k][j][i]));
            let inner = i.wrapping_sub(1) < side && j.wrapping_sub(1) < side;
            for k in 0..N {
                let sums = u[k][j][i] + terms[k];
                // SAFETY: the caller's promise.
                unsafe {
                    if inner && k > 0 && k < N - 1 {
                        let first = inside.add(ravel([i - 1, j - 1, k - 1], [side; 3]));
                        (0..lanes).rev().for_each(|lane| *first.add(self.insides[lane]) = sums[lane]);
                    } else {
                        (0..lanes).for_each(|lane| *between.add(usize::from(*nodes.add(lane))) += sums[lane]);
                        nodes = nodes.add(lanes);
                    }
                }
            }
        }
    }
}
