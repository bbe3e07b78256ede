//! The vector loops of the box operator, for one pencil.

use fearless_simd::prelude::*;

use super::lines::BoxSweep;
use super::memory::Ahead;
use super::simd::{Halves, MAX_LANES, Scalar, load, product, splat, store};
use crate::basis::MAX_DEGREE;

/// One pencil, with the numbers that scale each of its rows `[k][j]`.
pub struct Pencil<'a, T> {
    pub sweep: &'a BoxSweep<T>,
    /// The number of its first node.
    pub first: usize,
    /// How many rows it has along y and along z.
    pub rows: [usize; 2],
    /// The strides in its own cell, and in the one below, along y and along z. Zero where there is no such cell.
    pub own: [usize; 2],
    pub below: [usize; 2],
    /// Whether the shares of the cells below along y and along z are already in the carries.
    pub carried: [bool; 2],
    /// For the terms along x, y and z.
    pub scales: [[[T; 3]; MAX_DEGREE]; MAX_DEGREE],
    /// For the cell below along y (for each `k`) and along z (for each `j`).
    pub face_scales: [[T; MAX_DEGREE]; 2],
}

/// Where a pencil works.
pub struct Room<T> {
    /// Each plane has its rows one after another, and then room for a vector.
    pub result: *mut T,
    /// Along y and z, each with a row of whole vectors for every node along a cell's edge but the last.
    pub carries: [*mut T; 2],
    /// With a modulation, for every row.
    pub fluxes: *mut T,
}

impl<T> Pencil<'_, T> {
    pub fn is_modulated(&self) -> bool {
        self.sweep.modulation.is_some()
    }
}

/// Applies the operator to the pencil whose first node is at `input`.
///
/// # Safety
/// `input` must point into a field of the sweep's shape, with room for a vector after its end, and `room` must be as
/// it says.
#[inline(always)]
pub unsafe fn apply<T: Scalar, S: Simd, const N: usize, const MODULATED: bool>(
    simd: S,
    pencil: &Pencil<T>,
    input: *const T,
    room: Room<T>,
    ahead: &mut Ahead,
) {
    let (sweep, lanes, zero) = (pencil.sweep, T::Lanes::<S>::LEN, T::Lanes::<S>::splat(simd, T::default()));
    let (nx, [dy, dz], Room { result, mut carries, fluxes }) = (sweep.shape[0], pencil.own, room);
    let plane = ((N - 1) * nx + MAX_LANES).next_multiple_of(MAX_LANES);
    let (mut sums, mut entries) = ([[zero; N]; N], sweep.entries.as_ptr());
    let share = ahead.lines() / (sweep.bands.len() * pencil.rows[1]) + 2;
    let matrices: &[_] = match sweep.modulation.as_ref().filter(|_| MODULATED) {
        Some(modulation) => &[splat(simd, &modulation.halves[0]), splat(simd, &modulation.halves[1])],
        None => &[splat(simd, &sweep.halves)],
    };
    // What the bands act on, and its strides along y and z.
    let mut rows = (input, dy, dz);
    if MODULATED && let Some(modulation) = &sweep.modulation {
        rows = (fluxes.cast_const(), sweep.flux_pitch(), (N - 1) * sweep.flux_pitch());
        for (j, k) in (0..pencil.rows[1]).flat_map(|k| (0..N - 1).map(move |j| (j, k))) {
            // SAFETY: the caller's promise. Strides are zero where a cell is missing.
            unsafe {
                let factors = modulation.factors.start().add(pencil.first + j * dy + k * dz);
                row_fluxes::<T, S, N>(
                    simd,
                    &modulation.columns,
                    (nx - 1) / (N - 1),
                    [input.add(j * dy + k * dz), factors],
                    fluxes.add(j * rows.1 + k * rows.2),
                );
            }
        }
    }
    // Bands go from the rows' ends to their starts, so a vector that overhangs a row is overwritten by the next row.
    for (band, &[start, count]) in sweep.bands.iter().enumerate() {
        let x = (sweep.bands.len() - 1 - band) * lanes;
        // SAFETY: strides are zero where a cell is missing, so all rows are in the field.
        unsafe {
            let across: T::Lanes<S> = load(simd, entries);
            for k in 0..pencil.rows[1] {
                ahead.fetch(share);
                let (first, mut along_x) = (rows.0.add(k * rows.2 + start), [zero; N]);
                for column in 0..count {
                    let entry: T::Lanes<S> = load(simd, entries.add((1 + column) * lanes));
                    for j in 0..N - 1 {
                        along_x[j] = entry.mul_add(*first.add(j * rows.1 + column), along_x[j]);
                    }
                }
                let (along_y, face) =
                    line::<T, S, N, MODULATED>(simd, pencil, matrices, 0, input, k * dz + x, carries[0].add(k * lanes));
                for j in 0..N - 1 {
                    let mut along_y = along_y[j] * pencil.scales[k][j][1];
                    if j == 0 {
                        along_y = face.mul_add(pencil.face_scales[0][k], along_y);
                    }
                    sums[k][j] = along_y.mul_add(across, along_x[j] * pencil.scales[k][j][0]);
                }
            }
            for j in 0..pencil.rows[0] {
                let (along_z, face) =
                    line::<T, S, N, MODULATED>(simd, pencil, matrices, 1, input, j * dy + x, carries[1].add(j * lanes));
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

/// The slope times the factor at each node of each cell along a row, with a cell's nodes in the lanes.
#[inline(always)]
unsafe fn row_fluxes<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    columns: &[[T; MAX_LANES]],
    cells: usize,
    [input, factors]: [*const T; 2],
    to: *mut T,
) {
    for cell in 0..cells {
        for q in (0..N).step_by(T::Lanes::<S>::LEN) {
            // SAFETY: the caller's promise. A vector may overhang its cell, and the next cell overwrites that.
            unsafe {
                let mut slopes = T::Lanes::<S>::splat(simd, T::default());
                for m in 0..N {
                    slopes = load::<S, T::Lanes<S>>(simd, columns[m].as_ptr().add(q))
                        .mul_add(*input.add(cell * (N - 1) + m), slopes);
                }
                store(to.add(cell * N + q), slopes * load::<S, T::Lanes<S>>(simd, factors.add(cell * (N - 1) + q)));
            }
        }
    }
}

/// The reference stiffness of the line of vectors from the pencil's node `at` along y (0) or z (1), and the last row of
/// that of the line that ends there. Leaves its own last row in `carry`.
#[inline(always)]
unsafe fn line<T: Scalar, S: Simd, const N: usize, const MODULATED: bool>(
    simd: S,
    pencil: &Pencil<T>,
    matrices: &[Halves<T::Lanes<S>>],
    axis: usize,
    input: *const T,
    at: usize,
    carry: *mut T,
) -> ([T::Lanes<S>; N], T::Lanes<S>) {
    let (at, [own, below]) = (at as isize, [pencil.own[axis] as isize, pencil.below[axis] as isize]);
    // SAFETY: the caller's promise.
    unsafe {
        let face = match pencil.carried[axis] {
            true => load(simd, carry),
            false => {
                stiffness::<T, S, N, MODULATED>(simd, pencil, matrices, input, at - (N as isize - 1) * below, below)
                    [N - 1]
            }
        };
        let rows = stiffness::<T, S, N, MODULATED>(simd, pencil, matrices, input, at, own);
        store(carry, rows[N - 1]);
        (rows, face)
    }
}

/// The reference stiffness of the vectors at every `stride` from the pencil's node `at`. `matrices` has that stiffness or,
/// if it is modulated, its two factors.
#[inline(always)]
unsafe fn stiffness<T: Scalar, S: Simd, const N: usize, const MODULATED: bool>(
    simd: S,
    pencil: &Pencil<T>,
    matrices: &[Halves<T::Lanes<S>>],
    input: *const T,
    at: isize,
    stride: isize,
) -> [T::Lanes<S>; N] {
    let mut u = [T::Lanes::<S>::splat(simd, T::default()); N];
    // SAFETY: the caller's promise.
    unsafe {
        for m in 0..N {
            u[m] = load(simd, input.offset(at + m as isize * stride));
        }
        let Some(modulation) = pencil.sweep.modulation.as_ref().filter(|_| MODULATED) else {
            return product::<S, _, N, false>(&matrices[0], u);
        };
        let mut fluxes = product::<S, _, N, true>(&matrices[0], u);
        for m in 0..N {
            fluxes[m] *= load::<S, T::Lanes<S>>(
                simd,
                modulation.factors.start().add(pencil.first).offset(at + m as isize * stride),
            );
        }
        product::<S, _, N, true>(&matrices[1], fluxes)
    }
}
