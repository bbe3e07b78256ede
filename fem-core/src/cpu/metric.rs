//! Turns slopes along a cell's reference axes into fluxes.
//!
//! With `a`, `b` and `c` the Jacobian's axes, the metric is its determinant times the inverse of their matrix of scalar
//! products. In a trilinear cell all of those are polynomials of low degree, which are evaluated plane by plane and row
//! by row. `a.a` is constant along a row, so eliminating x with it is cheap, and leaves a system of two unknowns.

use fearless_simd::prelude::*;

use super::batch::Element;
use super::simd::{Scalar, load};
use crate::vector::{Point, cross, dot, ravel, unravel};

/// The numbers of terms along x, y and z of `a.a`, `a.b`, `a.c`, `b.b`, `b.c`, `c.c` and the determinant.
const SHAPES: [[usize; 3]; 7] = [[1, 3, 3], [2, 2, 3], [2, 3, 2], [3, 1, 3], [3, 2, 2], [3, 3, 1], [3, 3, 3]];
/// How many numbers [`polynomials`] gives.
pub const TERMS: usize = 91;

/// The terms of those polynomials about a trilinear cell's centre, with z running fastest and x slowest, from its
/// [`crate::Operator::monomials`]. Last is the factor that scales the metric.
pub fn polynomials(terms: &[Point]) -> Vec<f64> {
    // An axis' terms, each with the place of its monomial in a cube of powers. Places add when monomials multiply.
    let axis = |d: usize| {
        (0..8).filter(move |s| s >> d & 1 == 1).map(move |s| (ravel(unravel(s ^ 1 << d, [2; 3]), [3; 3]), terms[s]))
    };
    let mut sums = [[0.0; 27]; 7];
    for (sum, (first, second)) in sums.iter_mut().zip([(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)]) {
        axis(first).for_each(|(m, u)| axis(second).for_each(|(n, v)| sum[m + n] += dot(u, v)));
    }
    for ((m, a), (n, b)) in axis(0).flat_map(|a| axis(1).map(move |b| (a, b))) {
        axis(2).for_each(|(o, c)| sums[6][m + n + o] += dot(cross(a, b), c));
    }
    let packed = |(sum, [nx, ny, nz]): ([f64; 27], [usize; 3])| {
        (0..nx * ny * nz).map(move |t| sum[ravel([t / nz / ny, t / nz % ny, t % nz], [3; 3])])
    };
    sums.into_iter().zip(SHAPES).flat_map(packed).chain([terms[0][0]]).collect()
}

/// The polynomial with the first `count` of `terms`, at `x`.
#[inline(always)]
fn horner<S: Simd, V: SimdFloat<S>>(terms: [V; 3], count: usize, x: V::Element) -> V {
    match count {
        1 => terms[0],
        2 => terms[1].mul_add(x, terms[0]),
        _ => terms[2].mul_add(x, terms[1]).mul_add(x, terms[0]),
    }
}

#[inline(always)]
fn scaled<S: Simd, V: SimdFloat<S>>([first, second, third]: [V; 3], factor: V) -> [V; 3] {
    [first * factor, second * factor, third * factor]
}

/// The polynomials in one plane of nodes.
pub struct Plane<V, const N: usize> {
    /// For each polynomial, its terms by the powers of x and then of y.
    terms: [[[V; 3]; 3]; 7],
    /// Values that do not depend on one axis: `1 / a.a` as `[j]`, `b.b` as `[i]`, and `c.c` as `[j][i]`.
    inverses: [V; N],
    bb: [V; N],
    cc: [[V; N]; N],
    factor: V,
}

impl<V: Copy, const N: usize> Plane<V, N> {
    #[inline(always)]
    pub fn new(zero: V) -> Self {
        Self { terms: [[[zero; 3]; 3]; 7], inverses: [zero; N], bb: [zero; N], cc: [[zero; N]; N], factor: zero }
    }

    /// Moves to plane `k` of a batch. Its planes must come in order.
    ///
    /// # Safety
    /// `polynomials` must be valid for [`TERMS`] vectors.
    #[inline(always)]
    pub unsafe fn set<T: Scalar, S: Simd>(&mut self, simd: S, element: &Element<T>, mut polynomials: *const T, k: usize)
    where
        V: SimdFloat<S, Element = T>,
    {
        macro_rules! reduce {
            ($($index:literal)*) => {$(
                for x in 0..SHAPES[$index][0] {
                    for y in 0..SHAPES[$index][1] {
                        let mut along_z = self.terms[0][0];
                        for term in &mut along_z[..SHAPES[$index][2]] {
                            // SAFETY: the caller's promise.
                            (*term, polynomials) = unsafe { (load(simd, polynomials), polynomials.add(V::LEN)) };
                        }
                        self.terms[$index][x][y] = horner(along_z, SHAPES[$index][2], element.points[k]);
                    }
                }
            )*};
        }
        reduce!(0 1 2 3 4 5 6);
        let bb = self.row::<T, S, 3>(T::default());
        for i in 0..N {
            self.inverses[i] = V::splat(simd, T::of(1.0)) / self.row::<T, S, 0>(element.points[i])[0];
            self.bb[i] = horner(bb, 3, element.points[i]);
        }
        if k == 0 {
            // SAFETY: the caller's promise.
            self.factor = unsafe { load(simd, polynomials) };
            for j in 0..N {
                let cc = self.row::<T, S, 5>(element.points[j]);
                for i in 0..N {
                    self.cc[j][i] = horner(cc, 3, element.points[i]);
                }
            }
        }
    }

    /// The terms in x of one polynomial, along the row at `y`.
    #[inline(always)]
    fn row<T: Scalar, S: Simd, const INDEX: usize>(&self, y: T) -> [V; 3]
    where
        V: SimdFloat<S, Element = T>,
    {
        let [first, second, third] = self.terms[INDEX];
        [horner(first, SHAPES[INDEX][1], y), horner(second, SHAPES[INDEX][1], y), horner(third, SHAPES[INDEX][1], y)]
    }

    /// Turns the slopes along row `j` of the plane into fluxes, each times one of the `factors` if there are any.
    #[inline(always)]
    pub fn flux<T: Scalar, S: Simd>(
        &self,
        element: &Element<T>,
        j: usize,
        k: usize,
        factors: Option<&[V; N]>,
        [x, y, z]: [&mut [V; N]; 3],
    ) where
        V: SimdFloat<S, Element = T>,
    {
        let (eta, inverse) = (element.points[j], self.inverses[j]);
        let (ab, ac, bc) = (self.row::<T, S, 1>(eta), self.row::<T, S, 2>(eta), self.row::<T, S, 4>(eta));
        let (p, q, determinant) = (scaled(ab, inverse), scaled(ac, inverse), scaled(self.row::<T, S, 6>(eta), inverse));
        // `yy`, `yz` and `zz` are the adjugate of the smaller system. This is `p a.c - b.c`.
        let yz =
            [p[0].mul_sub(ac[0], bc[0]), p[0].mul_add(ac[1], p[1].mul_sub(ac[0], bc[1])), p[1].mul_sub(ac[1], bc[2])];
        // The divisions go first, since they take long.
        let (mut scales, mut xx) = ([inverse; N], [inverse; N]);
        for i in 0..N {
            let weight = self.factor * element.weights[k][j][i];
            let weight = if let Some(factors) = factors { weight * factors[i] } else { weight };
            let determinant = horner(determinant, 3, element.points[i]);
            (scales[i], xx[i]) = (weight / determinant, weight * determinant);
        }
        for i in 0..N {
            let xi = element.points[i];
            let (p, q, yz) = (-horner(p, 2, xi), -horner(q, 2, xi), horner(yz, 3, xi));
            let (yy, zz) = (q.mul_add(horner(ac, 2, xi), self.cc[j][i]), p.mul_add(horner(ab, 2, xi), self.bb[i]));
            let (v, w) = (p.mul_add(x[i], y[i]) * scales[i], q.mul_add(x[i], z[i]) * scales[i]);
            (y[i], z[i]) = (yz.mul_add(w, yy * v), zz.mul_add(w, yz * v));
            x[i] = q.mul_add(z[i], p.mul_add(y[i], x[i] * xx[i]));
        }
    }
}

/// Turns the slopes along one row of nodes into fluxes, with the stored metric of its first node at `metric`.
///
/// # Safety
/// The batch's whole metric must lie there.
#[inline(always)]
pub unsafe fn stored_flux<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    metric: *const T,
    [x, y, z]: [&mut [T::Lanes<S>; N]; 3],
) {
    for i in 0..N {
        let mut entries = [x[i]; 6];
        for e in 0..6 {
            // SAFETY: the caller's promise.
            entries[e] = unsafe { load(simd, metric.add((e * N.pow(3) + i) * T::Lanes::<S>::LEN)) };
        }
        let ([xx, xy, xz, yy, yz, zz], u, v, w) = (entries, x[i], y[i], z[i]);
        x[i] = xz.mul_add(w, xy.mul_add(v, xx * u));
        y[i] = yz.mul_add(w, yy.mul_add(v, xy * u));
        z[i] = zz.mul_add(w, yz.mul_add(v, xz * u));
    }
}
