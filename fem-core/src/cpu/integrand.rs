//! The integral of a form by sum factorisation, with one cell in each vector lane.
//!
//! It gathers and scatters as the stiffness does. In between, the integrand's instructions run on one row of nodes at
//! a time, so that their operands stay in the first cache and a sum stays in registers.

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::batch::{Batches, Cube, Element, Places, ROWS};
use super::frames::{Frame, Frames, dot};
use super::lower::{Instruction, lower};
use super::memory::Ahead;
use super::metric::{self, Plane};
use super::pointwise::{Formula, execute};
use super::simd::{Scalar, product, splat};
use crate::Result;
use crate::forms::Integrand;
use crate::pass::{Binary, Function, Local, Op, Unary};

/// An integrand, ready to run. Each of its steps has a row of vectors, and a spare row takes what nothing reads.
pub struct Plan<T> {
    /// The nodal inputs, from [`Integrand::gathered`]. Each has a slot.
    pub gathered: Vec<usize>,
    /// For the slots with a gradient, the rows of its entries.
    gradients: Vec<[usize; 3]>,
    /// A row, and the slot whose values it takes.
    values: Vec<(usize, usize)>,
    /// A row, and the input with a value for each cell that it takes.
    cells: Vec<(usize, usize)>,
    /// What only a diagonal reads.
    geometric: Vec<(usize, Local)>,
    /// Those that are the same throughout a cell, and the others.
    instructions: [Vec<(usize, Instruction<T>)>; 2],
    /// The rows of `f0`, unless it is zero, and of `f1`.
    outputs: Vec<(Option<usize>, [usize; 3])>,
    diagonal: bool,
    /// Whether the instructions give [`Integrand::factors`].
    pub scaled: bool,
    /// The slot of the first output. Outputs take the place of the inputs, except for a diagonal.
    first_output: usize,
    slots: usize,
    rows: usize,
}

impl<T: Scalar> Plan<T> {
    pub fn new(integrand: &Integrand, factors: Option<&Function>, parameters: &[f64]) -> Result<Self> {
        let (function, (gathered, sloped), mut numbers) =
            (factors.unwrap_or(integrand.function()), integrand.gathered(), Vec::new());
        function.program().evaluate(parameters, |_| 0.0, &mut numbers)?;
        let varies = function.reached(|_, op| matches!(op, Op::Local(local) if !matches!(local, Local::Cell(_))));
        let output = |[f0, f1 @ ..]: [usize; 4]| (Some(f0).filter(|&step| !function.is_zero(step)), f1);
        let outputs: Vec<_> = function.results().as_chunks().0.iter().copied().map(output).collect();
        let (spare, first_output) = (varies.len(), if integrand.is_diagonal() { gathered.len() } else { 0 });
        let (mut gradients, mut values, mut cells, mut geometric) = (vec![[spare; 3]; sloped], vec![], vec![], vec![]);
        let slot = |input| gathered.iter().position(|&known| known == input).unwrap_or(0);
        for (step, local) in function.locals() {
            match local {
                Local::Value(input) => values.push((step, slot(input))),
                Local::Slope(input, d) => gradients[slot(input)][d] = step,
                Local::Cell(input) => cells.push((step, input)),
                Local::Frame(..) | Local::Own(_) => geometric.push((step, local)),
            }
        }
        let instructions = lower(function.program(), &numbers).into_iter().partition(|entry| !varies[entry.0]);
        Ok(Self {
            slots: gathered.len().max(first_output + outputs.len()),
            rows: spare + 1,
            instructions: instructions.into(),
            diagonal: integrand.is_diagonal(),
            scaled: factors.is_some(),
            gathered,
            gradients,
            values,
            cells,
            geometric,
            outputs,
            first_output,
        })
    }

    /// How many vectors of room it needs, for cells with `n` nodes along an edge.
    pub fn room(&self, n: usize) -> usize {
        self.slots * (2 * ROWS + 1) * n * n + self.rows * n
    }
}

/// One patch's share of an integral.
pub struct Task<'a, T> {
    pub plan: &'a Plan<T>,
    pub batches: Batches<'a, T>,
    /// The monomials of the cells, batch after batch.
    pub shapes: &'a [T],
    pub order: usize,
    /// Whether each cell has one Jacobian throughout.
    pub affine: bool,
    /// For each gathered input, the nodes inside the cells and those between them.
    pub inputs: &'a [[*const T; 2]],
    /// The same for each output.
    pub results: &'a [[*mut T; 2]],
    /// All of the integral's inputs, and the place of the patch's first cell in those that have a value for each.
    pub fields: (&'a [*const T], usize),
    /// [`Plan::room`] vectors, aligned.
    pub room: *mut T,
}

/// One field in a batch. `u` has its values and then its sums. `z` and `y`, for one plane, have slopes and then fluxes.
#[repr(C)]
struct Slot<V, const N: usize> {
    u: Cube<V, N>,
    z: Cube<V, N>,
    y: [[V; N]; N],
}

/// Sets the results inside the task's cells, and adds to those between them.
///
/// # Safety
/// The task must be as its fields say, with whole batches whose nodes lie in the inputs and the results.
#[inline(always)]
pub unsafe fn integrate<T: Scalar, S: Simd, const N: usize>(simd: S, task: &Task<T>, ahead: &mut Ahead) {
    let (lanes, zero) = (T::Lanes::<S>::LEN, T::Lanes::<S>::splat(simd, T::default()));
    let Task { plan, batches: Batches { element, cells, nodes, geometry, trilinear }, .. } = *task;
    let (derivative, transpose) = (&splat(simd, &element.derivative), &splat(simd, &element.transpose));
    // SAFETY: the room holds the slots and then the rows, and any bits are a vector.
    let (slots, rows) = unsafe {
        let slots = task.room.cast::<Slot<T::Lanes<S>, N>>();
        (std::slice::from_raw_parts_mut(slots, plan.slots), Rows::<T::Lanes<S>, N>(slots.add(plan.slots).cast()))
    };
    let shapes = task.shapes.chunks_exact(3 * (task.order + 1).pow(3) * lanes);
    let (share, mut frames) = (ahead.lines() / (shapes.len() * N * N) + 1, Frames::new(zero));
    let (mut plane, each) = (Plane::<_, N>::new(zero), geometry.len() / shapes.len());
    let outputs = plan.first_output..plan.first_output + plan.outputs.len();
    for (batch, (surfaces, shapes)) in nodes.chunks_exact((N.pow(3) - (N - 2).pow(3)) * lanes).zip(shapes).enumerate() {
        let places = Places::new::<N>(batch * lanes, cells, surfaces);
        for (index, (slot, &input)) in slots.iter_mut().zip(task.inputs).enumerate() {
            let z = (index < plan.gradients.len()).then_some(&mut slot.z);
            // SAFETY: the caller's promise.
            unsafe { places.gather::<T, S, N>(simd, derivative, input, &mut slot.u, z) };
        }
        for &(row, input) in &plan.cells {
            let place = |lane: usize| task.fields.1 + (batch * lanes + lane).min(cells - 1);
            // SAFETY: the caller's promise.
            unsafe { *rows.at(row) = [T::Lanes::<S>::from_fn(simd, |lane| *task.fields.0[input].add(place(lane))); N] };
        }
        if plan.diagonal {
            // SAFETY: zero bits are a vector.
            unsafe { slots[outputs.clone()].as_mut_ptr().write_bytes(0, outputs.len()) };
        }
        let metric = geometry[batch * each..].as_ptr();
        for k in 0..N {
            if plan.scaled && trilinear {
                // SAFETY: the batch has its geometry.
                unsafe { plane.set::<T, S>(simd, element, metric, k) };
            }
            for Slot { u, y, .. } in &mut slots[..plan.gradients.len()] {
                for i in 0..N {
                    let slopes = product::<S, _, N, true>(derivative, from_fn(|j| u[k][j][i]));
                    (0..N).for_each(|j| y[j][i] = slopes[j]);
                }
            }
            for j in 0..N {
                ahead.fetch(share);
                let starts = j == 0 && k == 0;
                // SAFETY: the batch has its shapes, and the plan's rows are in the room.
                unsafe {
                    if !plan.scaled && (starts || !task.affine) {
                        frames.set::<T, S>(simd, shapes.as_ptr(), task.order, &element.points[..N], [j, k]);
                    }
                    for (slot, targets) in slots.iter().zip(if plan.scaled { &[][..] } else { &plan.gradients }) {
                        let x = product::<S, _, N, true>(derivative, slot.u[k][j]);
                        for (i, Frame { cofactors: [a, b, c], reciprocal, .. }) in frames.row[..N].iter().enumerate() {
                            let slopes =
                                [x[i] * *reciprocal, slot.y[j][i] * *reciprocal, slot.z[k][j][i] * *reciprocal];
                            for d in 0..3 {
                                (*rows.at(targets[d]))[i] = dot([a[d], b[d], c[d]], slopes);
                            }
                        }
                    }
                    for &(row, slot) in &plan.values {
                        *rows.at(row) = slots[slot].u[k][j];
                    }
                    if plan.diagonal {
                        describe(simd, task, &frames.row[..N], [j, k], rows.0.cast());
                    }
                    for instructions in &plan.instructions[usize::from(!starts)..] {
                        rows.run(simd, instructions);
                    }
                    if plan.diagonal {
                        for (slot, output) in slots[outputs.clone()].iter_mut().zip(&plan.outputs) {
                            let sums = slot.u.as_flattened_mut().as_flattened_mut();
                            spread(simd, element, &frames.row[..N], [j, k], rows.0.cast(), output, sums);
                        }
                        continue;
                    }
                    for (slot, &(f0, f1)) in slots.iter_mut().zip(&plan.outputs) {
                        let (mut x, weights) = ([zero; N], &element.weights[k][j]);
                        if plan.scaled {
                            x = product::<S, _, N, true>(derivative, slot.u[k][j]);
                            let (y, z, factors) = (&mut slot.y[j], &mut slot.z[k][j], &*rows.at(f1[0]));
                            if trilinear {
                                plane.flux::<T, S>(element, j, k, Some(factors), [&mut x, y, z]);
                            } else {
                                for i in 0..N {
                                    (x[i], y[i], z[i]) = (x[i] * factors[i], y[i] * factors[i], z[i] * factors[i]);
                                }
                                metric::stored_flux::<T, S, N>(
                                    simd,
                                    metric.add((k * N + j) * N * lanes),
                                    [&mut x, y, z],
                                );
                            }
                        } else {
                            for (i, Frame { cofactors: [a, b, c], .. }) in frames.row[..N].iter().enumerate() {
                                let flux = [(*rows.at(f1[0]))[i], (*rows.at(f1[1]))[i], (*rows.at(f1[2]))[i]];
                                let flux = [flux[0] * weights[i], flux[1] * weights[i], flux[2] * weights[i]];
                                (x[i], slot.y[j][i], slot.z[k][j][i]) = (dot(*a, flux), dot(*b, flux), dot(*c, flux));
                            }
                        }
                        let mut sums = product::<S, _, N, true>(transpose, x);
                        if let Some(f0) = f0 {
                            for i in 0..N {
                                sums[i] = (*rows.at(f0))[i].mul_add(frames.row[i].determinant * weights[i], sums[i]);
                            }
                        }
                        slot.u[k][j] = sums;
                    }
                }
            }
            for Slot { u, y, .. } in &mut slots[outputs.clone()] {
                for i in 0..N {
                    let terms = product::<S, _, N, true>(transpose, from_fn(|j| y[j][i]));
                    (0..N).for_each(|j| u[k][j][i] += terms[j]);
                }
            }
        }
        for (slot, &result) in slots[outputs.clone()].iter().zip(task.results) {
            // SAFETY: the caller's promise.
            unsafe { places.scatter::<T, S, N>(transpose, &slot.u, &slot.z, result) };
        }
    }
}

/// The values of each step along a row of nodes.
struct Rows<V, const N: usize>(*mut [V; N]);

impl<V, const N: usize> Rows<V, N> {
    #[inline(always)]
    fn at(&self, step: usize) -> *mut [V; N] {
        self.0.wrapping_add(step)
    }

    /// # Safety
    /// The instructions' steps must have rows.
    #[inline(always)]
    unsafe fn run<T: Scalar, S: Simd>(&self, simd: S, instructions: &[(usize, Instruction<T>)])
    where
        V: SimdFloat<S, Element = T>,
    {
        for (step, instruction) in instructions {
            // SAFETY: the caller's promise.
            unsafe {
                match instruction {
                    Instruction::Sum(number, terms) => {
                        let mut sums = [V::splat(simd, *number); N];
                        for term in terms {
                            let a = &*self.at(term.a);
                            if let Some(b) = term.b {
                                for i in 0..N {
                                    sums[i] = (a[i] * term.scale).mul_add((*self.at(b))[i], sums[i]);
                                }
                            } else {
                                for i in 0..N {
                                    sums[i] = a[i].mul_add(term.scale, sums[i]);
                                }
                            }
                        }
                        *self.at(*step) = sums;
                    }
                    Instruction::Other(Op::Binary(Binary::Div, a, b)) => {
                        for i in 0..N {
                            (*self.at(*step))[i] = (*self.at(*a))[i] / (*self.at(*b))[i];
                        }
                    }
                    Instruction::Other(Op::Unary(Unary::Sqrt, a)) => {
                        for i in 0..N {
                            (*self.at(*step))[i] = (*self.at(*a))[i].sqrt();
                        }
                    }
                    Instruction::Other(Op::Select(test, a, b)) => {
                        for i in 0..N {
                            let positive = (*self.at(*test))[i].simd_gt(T::default());
                            (*self.at(*step))[i] = positive.select((*self.at(*a))[i], (*self.at(*b))[i]);
                        }
                    }
                    Instruction::Other(op) => other(simd, *op, *step, self.0.cast::<T>(), N * V::LEN),
                }
            }
        }
    }
}

/// Works out a step that is no sum, for rows of `length` values.
#[inline(never)]
unsafe fn other<T: Scalar, S: Simd>(simd: S, op: Op, step: usize, rows: *mut T, length: usize) {
    let mut operands = op.operands().map(|operand| rows.wrapping_add(operand * length).cast_const());
    let formula = Formula::Other(op, from_fn(|_| operands.next().unwrap_or_default()));
    // SAFETY: the caller's promise, and a row has two vectors or more.
    unsafe { execute(simd, &formula, rows.add(step * length), length) }
}

/// For a diagonal, fills the rows that describe the cell and the basis along row `j` of plane `k`.
#[inline(never)]
unsafe fn describe<T: Scalar, S: Simd>(
    simd: S,
    task: &Task<T>,
    frames: &[Frame<T::Lanes<S>>],
    [j, k]: [usize; 2],
    rows: *mut T::Lanes<S>,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            for &(row, local) in &task.plan.geometric {
                for (i, frame) in frames.iter().enumerate() {
                    let value = match local {
                        Local::Frame(axis, d) => frame.cofactors[axis][d] * frame.reciprocal,
                        Local::Own(axis) => {
                            T::Lanes::<S>::splat(simd, task.batches.element.slopes[[i, j, k][axis]][[i, j, k][axis]])
                        }
                        _ => continue,
                    };
                    // SAFETY: the caller's promise.
                    unsafe { *rows.add(row * frames.len() + i) = value };
                }
            }
        },
    );
}

/// Adds an output's terms along row `j` of plane `k` to the `sums` of a [diagonal](Integrand::is_diagonal).
#[inline(never)]
unsafe fn spread<T: Scalar, S: Simd>(
    simd: S,
    element: &Element<T>,
    frames: &[Frame<T::Lanes<S>>],
    [j, k]: [usize; 2],
    rows: *const T::Lanes<S>,
    &(f0, f1): &(Option<usize>, [usize; 3]),
    sums: &mut [T::Lanes<S>],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let n = frames.len();
            for (i, frame) in frames.iter().enumerate() {
                let (own, weight) = ((k * ROWS + j) * n + i, frame.determinant * element.weights[k][j][i]);
                if let Some(f0) = f0 {
                    // SAFETY: the caller's promise.
                    sums[own] += unsafe { *rows.add(f0 * n + i) } * weight;
                }
                for (row, (q, stride)) in f1.into_iter().zip([(i, 1), (j, n), (k, ROWS * n)]) {
                    // SAFETY: the caller's promise.
                    let term = unsafe { *rows.add(row * n + i) } * weight;
                    for (m, &slope) in element.slopes[q][..n].iter().enumerate().filter(|entry| entry.0 != q) {
                        sums[own + m * stride - q * stride] += term * slope * slope;
                    }
                }
            }
        },
    );
}
