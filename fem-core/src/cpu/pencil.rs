//! The box operator. Vector lanes run along the rows, and a pencil is the rows of one line of cells.
//!
//! A pencil owns the nodes on its low faces and not those on its high ones, so it needs the shares of the cells below it.
//! Those are carried over from the pencil before, or worked out again where a task begins. The last nodes of each axis
//! form a layer of their own.

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::memory::{Ahead, Aligned};
use super::simd::{Halves, MAX_LANES, Scalar, halves, load, product, store};
use super::update::{Job, RUN};
use crate::Operator;
use crate::basis::MAX_DEGREE;
use crate::operator::{BoxAxis, balance, stiffness_halves};

/// The operator, laid out for vectors.
pub struct BoxSweep<T> {
    degree: usize,
    shape: [usize; 3],
    axes: [BoxAxis; 3],
    halves: Halves<T>,
    /// Along a row the operator is a banded matrix. For each vector of its rows: the first column, and the number.
    bands: Vec<[usize; 2]>,
    /// For each band, `across` and then the columns, a vector each.
    entries: Aligned<T>,
}

/// One pencil, with the numbers that scale each of its rows `[k][j]`.
pub struct Pencil<'a, T> {
    sweep: &'a BoxSweep<T>,
    /// How many rows it has along y and along z.
    rows: [usize; 2],
    /// The strides in its own cell, and in the one below, along y and along z. Zero where there is no such cell.
    own: [usize; 2],
    below: [usize; 2],
    /// Whether the shares of the cells below along y and along z are already in the carries.
    carried: [bool; 2],
    /// For the terms along x, y and z.
    scales: [[[T; 3]; MAX_DEGREE]; MAX_DEGREE],
    /// For the cell below along y (for each `k`) and along z (for each `j`).
    face_scales: [[T; MAX_DEGREE]; 2],
}

impl<T: Scalar> BoxSweep<T> {
    pub fn new(operator: &Operator, axes: [BoxAxis; 3], lanes: usize) -> Self {
        let (basis, x) = (operator.space().basis(), &axes[0]);
        let (degree, n, length) = (basis.degree, basis.size(), x.along.len());
        let (mut bands, mut entries) = (Vec::new(), Vec::new());
        for first in (0..length).step_by(lanes).rev() {
            let last = (first + lanes).min(length) - 1;
            let cells = first.saturating_sub(1) / degree..x.scale.len().min(last / degree + 1);
            let (start, count) = (cells.start * degree, cells.len() * degree + 1);
            let mut band = vec![0.0; (1 + count) * lanes];
            for node in first..=last {
                let mut row = vec![0.0; count];
                for cell in cells.clone().filter(|cell| (cell * degree..cell * degree + n).contains(&node)) {
                    let reference = &basis.stiffness[(node - cell * degree) * n..][..n];
                    let scale = x.along[node] * x.scale[cell];
                    row[cell * degree - start..]
                        .iter_mut()
                        .zip(reference)
                        .for_each(|(sum, entry)| *sum += scale * entry);
                }
                balance(&mut row, T::PRECISION);
                let values = [x.across[node]].into_iter().chain(row);
                band[node - first..].iter_mut().step_by(lanes).zip(values).for_each(|(to, value)| *to = value);
            }
            bands.push([start, count]);
            entries.extend(band);
        }
        Self {
            degree,
            shape: from_fn(|d| axes[d].along.len()),
            halves: halves(stiffness_halves(operator.space(), T::PRECISION)),
            bands,
            entries: Aligned::collect(&entries),
            axes,
        }
    }

    fn pencil(&self, layers: [usize; 2], carried: [bool; 2]) -> Pencil<'_, T> {
        let ([_, y, z], p) = (&self.axes, self.degree);
        let strides = [self.shape[0], self.shape[0] * self.shape[1]];
        let scale = |d: usize, layer: usize| self.axes[d + 1].scale.get(layer).copied().unwrap_or(0.0);
        let (own, below): ([f64; 2], [f64; 2]) =
            (from_fn(|d| scale(d, layers[d])), from_fn(|d| scale(d, layers[d].wrapping_sub(1))));
        let rows = own.map(|scale| if scale > 0.0 { p } else { 1 });
        let (mut scales, mut face_scales) =
            ([[[T::default(); 3]; MAX_DEGREE]; MAX_DEGREE], [[T::default(); MAX_DEGREE]; 2]);
        let [j0, k0] = layers.map(|layer| layer * p);
        for (j, k) in (0..rows[1]).flat_map(|k| (0..rows[0]).map(move |j| (j, k))) {
            let (across_y, across_z) = (y.across[j0 + j], z.across[k0 + k]);
            scales[k][j] =
                [across_y * across_z, own[0] * y.along[j0 + j] * across_z, own[1] * z.along[k0 + k] * across_y]
                    .map(T::of);
            face_scales[0][k] = T::of(below[0] * y.along[j0] * across_z);
            face_scales[1][j] = T::of(below[1] * z.along[k0] * across_y);
        }
        let [own, below] = [own, below].map(|scales| from_fn(|d| if scales[d] > 0.0 { strides[d] } else { 0 }));
        Pencil { sweep: self, rows, own, below, carried, scales, face_scales }
    }

    pub fn run(&self, job: &Job<T>) {
        let ([nx, ny, _], p) = (self.shape, self.degree);
        let layers = [1, 2].map(|d| self.axes[d].scale.len() + 1);
        // A task is a block of pencils, so that the cells below a pencil are mostly still in a cache.
        let side = (layers[0] * layers[1] / (8 * rayon::current_num_threads())).isqrt().clamp(1, (48 / p).max(8));
        let blocks = layers.map(|count| count.div_ceil(side));
        let plane = (p * nx + MAX_LANES).next_multiple_of(MAX_LANES);
        let inputs = job.program.inputs.len();
        // For each input: the results, the carry along y, and one along z for each pencil across the block.
        let carry = p * nx.next_multiple_of(MAX_LANES);
        let room = p * plane + (1 + side) * carry;
        job.tasks(blocks[0] * blocks[1], inputs * room, &|task, updater, results| {
            let [ys, zs] = [(0, task % blocks[0]), (1, task / blocks[0])]
                .map(|(d, b)| b * layers[d] / blocks[d]..(b + 1) * layers[d] / blocks[d]);
            let mut ahead = Ahead::default();
            for (y, z) in zs.clone().flat_map(|z| ys.clone().map(move |y| (y, z))) {
                let (pencil, first, results) =
                    (self.pencil([y, z], [y > ys.start, z > zs.start]), (z * p * ny + y * p) * nx, results.pointer());
                // Runs of equal length let the updater keep what it worked out from the coefficients.
                let rows = (1..=pencil.rows[0])
                    .rfind(|&rows| pencil.rows[0].is_multiple_of(rows) && rows * nx <= RUN)
                    .unwrap_or(1);
                // SAFETY: the pencil lies in the fields, which have room for a vector after their ends. Its nodes are
                // its own, and the results have `p` planes for each input.
                unsafe {
                    for c in 0..inputs {
                        // The input's next pencil, and a share of the other fields of this one.
                        let input = job.fields[c].1.add(first).cast_const();
                        let others = job.others(c).map(|field| field.add(first));
                        ahead.clear();
                        for start in [input.wrapping_add(p * nx + nx + nx * ny)].into_iter().chain(others) {
                            (0..p).for_each(|k| ahead.add(start.wrapping_add(k * nx * ny), p * nx));
                        }
                        let carries =
                            [0, 1 + y - ys.start].map(|slot| results.add(c * room + p * plane + slot * carry));
                        job.loops.pencil(&pencil, input, results.add(c * room), carries, &mut ahead);
                    }
                    for j in (0..pencil.rows[0]).step_by(rows) {
                        for k in 0..pencil.rows[1] {
                            let start = first + (k * ny + j) * nx;
                            updater.update(start..start + rows * nx, results.add(k * plane + j * nx), room);
                        }
                    }
                }
            }
        });
    }
}

/// Applies the operator to the pencil whose first node is at `input`. Each plane of the result has its rows one
/// after another, and then room for a vector.
///
/// # Safety
/// `input` must point into a field of the sweep's shape, with room for a vector after its end. Each of the `carries`
/// must have room for `N - 1` rows of whole vectors.
#[inline(always)]
pub unsafe fn apply<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    pencil: &Pencil<T>,
    input: *const T,
    result: *mut T,
    mut carries: [*mut T; 2],
    ahead: &mut Ahead,
) {
    let (sweep, lanes, zero) = (pencil.sweep, T::Lanes::<S>::LEN, T::Lanes::<S>::splat(simd, T::default()));
    let (nx, [dy, dz]) = (sweep.shape[0], pencil.own);
    let plane = ((N - 1) * nx + MAX_LANES).next_multiple_of(MAX_LANES);
    let (mut sums, mut entries) = ([[zero; N]; N], sweep.entries.as_ptr());
    let share = ahead.lines() / (sweep.bands.len() * pencil.rows[1]) + 2;
    // Bands go from the rows' ends to their starts, so a vector that overhangs a row is overwritten by the next row.
    for (band, &[start, count]) in sweep.bands.iter().enumerate() {
        let x = (sweep.bands.len() - 1 - band) * lanes;
        // SAFETY: strides are zero where a cell is missing, so all rows are in the field.
        unsafe {
            let across: T::Lanes<S> = load(simd, entries);
            for k in 0..pencil.rows[1] {
                ahead.fetch(share);
                let (first, mut along_x) = (input.add(k * dz), [zero; N]);
                for column in 0..count {
                    let entry: T::Lanes<S> = load(simd, entries.add((1 + column) * lanes));
                    for j in 0..N - 1 {
                        along_x[j] = entry.mul_add(*first.add(j * dy + start + column), along_x[j]);
                    }
                }
                let (along_y, face) = line::<T, S, N>(simd, pencil, 0, first.add(x), carries[0].add(k * lanes));
                let across_y = |j: usize| along_y[j] * pencil.scales[k][j][1];
                for j in 0..N - 1 {
                    let along_y =
                        if j == 0 { face.mul_add(pencil.face_scales[0][k], across_y(0)) } else { across_y(j) };
                    sums[k][j] = along_y.mul_add(across, along_x[j] * pencil.scales[k][j][0]);
                }
            }
            for j in 0..pencil.rows[0] {
                let (along_z, face) =
                    line::<T, S, N>(simd, pencil, 1, input.add(j * dy + x), carries[1].add(j * lanes));
                for k in 0..N - 1 {
                    let mut along_z = along_z[k] * pencil.scales[k][j][2];
                    if k == 0 {
                        along_z = face.mul_add(pencil.face_scales[1][j], along_z);
                    }
                    store(result.add(k * plane + j * nx + x), along_z.mul_add(across, sums[k][j]));
                }
            }
            entries = entries.add((1 + count) * lanes);
            carries = [carries[0].add((N - 1) * lanes), carries[1].add((N - 1) * lanes)];
        }
    }
}

/// The reference stiffness of the line of vectors from `at` along y (0) or z (1), and the last row of that of the line
/// that ends there. Leaves its own last row in `carry`.
#[inline(always)]
unsafe fn line<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    pencil: &Pencil<T>,
    axis: usize,
    at: *const T,
    carry: *mut T,
) -> ([T::Lanes<S>; N], T::Lanes<S>) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut u = [load::<S, T::Lanes<S>>(simd, at); N];
        let face = if pencil.carried[axis] {
            load(simd, carry)
        } else {
            let mut below = u;
            for m in 1..N {
                below[N - 1 - m] = load(simd, at.sub(m * pencil.below[axis]));
            }
            product::<S, _, N, false>(&pencil.sweep.halves, below)[N - 1]
        };
        for m in 1..N {
            u[m] = load(simd, at.add(m * pencil.own[axis]));
        }
        let rows = product::<S, _, N, false>(&pencil.sweep.halves, u);
        store(carry, rows[N - 1]);
        (rows, face)
    }
}
