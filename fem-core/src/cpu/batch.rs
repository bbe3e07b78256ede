//! The stiffness of any cells by sum factorisation, with one cell in each vector lane.

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::simd::{Halves, Scalar, halves, load, product};
use crate::basis::{Basis, MAX_DEGREE};
use crate::operator::{TRILINEAR, even_odd};

/// The one-dimensional element in the working precision.
pub struct Element<T> {
    derivative: Halves<T>,
    transpose: Halves<T>,
    points: [T; MAX_DEGREE + 1],
    weights: [T; MAX_DEGREE + 1],
}

impl<T: Scalar> Element<T> {
    pub fn new(basis: &Basis) -> Self {
        let n = basis.size();
        let padded = |values: &[f64]| from_fn(|i| T::of(values.get(i).copied().unwrap_or(0.0)));
        Self {
            derivative: halves(even_odd(n, |i, j| basis.derivative[i * n + j])),
            transpose: halves(even_odd(n, |i, j| basis.derivative[j * n + i])),
            points: padded(&basis.rule.points),
            weights: padded(&basis.rule.weights),
        }
    }
}

/// Cells in batches of one for each lane. In both arrays the lane runs fastest and the batch slowest.
pub struct Batches<'a, T> {
    pub element: &'a Element<T>,
    /// Where each node of each cell is in the input and the result.
    pub nodes: &'a [u16],
    /// Each cell's [`crate::Operator::geometry`].
    pub geometry: &'a [T],
    pub trilinear: bool,
}

type Vector<V> = [V; 3];

#[inline(always)]
fn cross<S: Simd, V: SimdFloat<S>>(a: Vector<V>, b: Vector<V>) -> Vector<V> {
    [a[1].mul_sub(b[2], a[2] * b[1]), a[2].mul_sub(b[0], a[0] * b[2]), a[0].mul_sub(b[1], a[1] * b[0])]
}

#[inline(always)]
fn dot<S: Simd, V: SimdFloat<S>>(a: Vector<V>, b: Vector<V>) -> V {
    a[2].mul_add(b[2], a[1].mul_add(b[1], a[0] * b[0]))
}

/// `a + s b`.
#[inline(always)]
fn along<S: Simd, V: SimdFloat<S>>(a: Vector<V>, s: V, b: Vector<V>) -> Vector<V> {
    [b[0].mul_add(s, a[0]), b[1].mul_add(s, a[1]), b[2].mul_add(s, a[2])]
}

/// Adds the stiffness of the cells, applied to `input`, to `result`.
///
/// # Safety
/// The cells' nodes must lie in both slices, and the batches must be whole and have their geometry.
#[inline(always)]
pub unsafe fn apply<T: Scalar, S: Simd, const N: usize>(simd: S, batches: &Batches<T>, input: &[T], result: &mut [T]) {
    let (lanes, zero) = (T::Lanes::<S>::LEN, T::Lanes::<S>::splat(simd, T::default()));
    let Element { derivative, transpose, .. } = batches.element;
    let each = if batches.trilinear { TRILINEAR } else { 6 * N.pow(3) } * lanes;
    // Indexed [k][j][i]. `u` turns into the sum of the terms along x and y; `z` is the slope, then the flux, along z.
    let (mut u, mut z, mut y) = ([[[zero; N]; N]; N], [[[zero; N]; N]; N], [[zero; N]; N]);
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
            for i in 0..N {
                let slopes = product::<S, _, N, true>(derivative, from_fn(|j| u[k][j][i]));
                (0..N).for_each(|j| y[j][i] = slopes[j]);
            }
            for j in 0..N {
                let mut x = product::<S, _, N, true>(derivative, u[k][j]);
                let slopes = [&mut x, &mut y[j], &mut z[k][j]];
                // SAFETY: the batch has its geometry.
                unsafe {
                    match batches.trilinear {
                        true => trilinear_flux::<T, S, N>(simd, batches.element, geometry.as_ptr(), [j, k], slopes),
                        false => stored_flux::<T, S, N>(simd, geometry.as_ptr().add((k * N + j) * N * lanes), slopes),
                    }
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

/// Turns the slopes along one row of nodes into fluxes, with the metric that starts at `metric`.
#[inline(always)]
unsafe fn stored_flux<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    metric: *const T,
    [x, y, z]: [&mut [T::Lanes<S>; N]; 3],
) {
    for i in 0..N {
        // SAFETY: the caller's promise.
        let [xx, xy, xz, yy, yz, zz] =
            from_fn(|e| unsafe { load(simd, metric.add((e * N.pow(3) + i) * T::Lanes::<S>::LEN)) });
        let slope = [x[i], y[i], z[i]];
        (x[i], y[i], z[i]) = (dot([xx, xy, xz], slope), dot([xy, yy, yz], slope), dot([xz, yz, zz], slope));
    }
}

/// Turns the slopes along row `[j, k]` into fluxes, working the metric out from the cells' monomials.
#[inline(always)]
unsafe fn trilinear_flux<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    element: &Element<T>,
    geometry: *const T,
    [j, k]: [usize; 2],
    [x, y, z]: [&mut [T::Lanes<S>; N]; 3],
) {
    let splat = |value| T::Lanes::<S>::splat(simd, value);
    // SAFETY: the caller's promise.
    let entry = |index: usize| unsafe { load::<S, T::Lanes<S>>(simd, geometry.add(index * T::Lanes::<S>::LEN)) };
    let term = |s: usize| [entry(3 * s - 3), entry(3 * s - 2), entry(3 * s - 1)];
    let (eta, zeta) = (splat(element.points[j]), splat(element.points[k]));
    // Along the row, the first axis of the Jacobian is constant and the other two are linear.
    let (b0, b1) = (along(term(2), zeta, term(6)), along(term(3), zeta, term(7)));
    let (c0, c1) = (along(term(4), eta, term(6)), along(term(5), eta, term(7)));
    let a = along(along(term(1), zeta, term(5)), eta, b1);
    let scale = entry(TRILINEAR - 1) * (element.weights[j] * element.weights[k]);
    for i in 0..N {
        let xi = splat(element.points[i]);
        let (b, c) = (along(b0, xi, b1), along(c0, xi, c1));
        let rows = [cross(b, c), cross(c, a), cross(a, b)];
        let scale = scale * element.weights[i] / dot(a, rows[0]);
        let slope = [x[i], y[i], z[i]];
        let gradient = from_fn(|d| dot([rows[0][d], rows[1][d], rows[2][d]], slope));
        (x[i], y[i], z[i]) =
            (dot(rows[0], gradient) * scale, dot(rows[1], gradient) * scale, dot(rows[2], gradient) * scale);
    }
}
