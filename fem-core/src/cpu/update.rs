//! Runs a pass's pointwise part on ranges of nodes.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::lower::Instruction;
use super::memory::Aligned;
use super::pointwise::Formula;
use super::simd::{Loops, MAX_LANES, Scalar, flushing_subnormals};
use crate::Field;
use crate::pass::{Coefficient, Op, PAGE, Program, Reduction};

/// The most nodes in a run.
pub const RUN: usize = 2048;
/// The fewest nodes that an instruction can work on.
const LEAST: usize = 2 * MAX_LANES;
/// The distance between buffers. It is no power of two, so that they fall in different cache sets.
const PITCH: usize = RUN + 3 * MAX_LANES;

/// Values that programs share.
pub type Values<T> = Arc<dyn AsRef<[T]> + Send + Sync>;

/// A coefficient's stored values in the working precision. Those of the fastest axis repeat for a run's length.
pub fn convert<T: Scalar>(coefficient: &Coefficient) -> Values<T> {
    // In double precision, pages need no copy.
    if let Coefficient::Nodal(pages) = coefficient
        && let Some(own) = (&(pages.clone() as Values<f64>) as &dyn std::any::Any).downcast_ref::<Values<T>>()
    {
        return own.clone();
    }
    let values = coefficient.values();
    let extra = if matches!(coefficient, Coefficient::Line(line) if line.stride == 1) { RUN } else { 0 };
    let value = |i: usize| T::of(*values.get(i).unwrap_or_else(|| &values[i % values.len()]));
    Arc::new((0..values.len() + extra).into_par_iter().map(value).collect::<Vec<T>>())
}

/// One run of a pass.
pub struct Job<'a, T> {
    pub loops: &'a dyn Loops<T>,
    pub program: &'a Program,
    pub instructions: Vec<(usize, Instruction<T>)>,
    pub coefficients: &'a [Values<T>],
    /// Each of the program's fields, inputs first, which the back end has borrowed mutably for the job.
    pub fields: Vec<(Field, *mut T)>,
    pub spare: &'a Mutex<Vec<Scratch<T>>>,
}

// SAFETY: tasks use the fields' pointers on ranges of nodes that do not overlap, and only read the inputs.
unsafe impl<T: Scalar> Sync for Job<'_, T> {}

/// One piece of a pass: it gets its number, an updater, room for its sweep, and whether that is as the task before left it.
type Task<'a, T> = dyn Fn(usize, &mut Updater<T>, &mut Aligned<T>, bool) + Sync + 'a;

/// A thread's working memory, kept from one pass to the next.
#[derive(Default)]
pub struct Scratch<T> {
    buffers: Aligned<T>,
    pub sweep: Aligned<T>,
    /// The task after the one that has had it, among the present ones.
    next: Option<usize>,
}

impl<T: Scalar> Job<'_, T> {
    pub fn pointer(&self, field: Field) -> *mut T {
        self.fields.iter().find(|entry| entry.0 == field).expect("the job has all of its program's fields").1
    }

    /// The share of the fields other than the inputs that is fetched ahead during the sweep of one input.
    pub fn others(&self, input: usize) -> impl Iterator<Item = *const T> {
        let inputs = self.program.inputs.len();
        self.fields.iter().skip(inputs + input).step_by(inputs).map(|field| field.1.cast_const())
    }

    /// Runs `count` tasks in parallel, each with an updater and `room` values of scratch for its sweep, and returns
    /// the reductions.
    pub fn tasks(&self, count: usize, room: usize, task: &Task<T>) -> Vec<f64> {
        let spare = || self.spare.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        spare().iter_mut().for_each(|scratch| scratch.next = None);
        let run = |index| {
            let mut scratch = spare().pop().unwrap_or_default();
            for (buffer, length) in [(&mut scratch.buffers, self.program.ops.len() * PITCH), (&mut scratch.sweep, room)]
            {
                if buffer.len() < length {
                    *buffer = Aligned::zeros(length);
                }
            }
            let mut updater = Updater::new(self, &mut scratch.buffers);
            let follows = scratch.next.replace(index + 1) == Some(index);
            flushing_subnormals(|| task(index, &mut updater, &mut scratch.sweep, follows));
            let results = updater.results;
            spare().push(scratch);
            results
        };
        let parts: Vec<Vec<f64>> = match self.fields.first() {
            Some((field, _)) if field.len() <= super::Cpu::SERIAL => (0..count).map(run).collect(),
            _ => (0..count).into_par_iter().with_max_len(1).map(run).collect(),
        };
        let reduce = |(i, &(reduction, _)): (usize, &(Reduction, usize))| {
            parts.iter().fold(0.0, |all, part| reduction.combine(all, part[i]))
        };
        self.program.reductions.iter().enumerate().map(reduce).collect()
    }
}

/// Where a step's values come from, if no instruction gives them.
enum Source<'a, T> {
    Field(*const T),
    Applied(usize),
    /// With what its buffer held for the last run, if that can be told.
    Coefficient(&'a Coefficient, &'a [T], Option<u64>),
}

/// Updates nodes for one thread. Steps that depend only on coefficients are skipped while those stay the same.
pub struct Updater<'a, T> {
    job: &'a Job<'a, T>,
    /// [`PITCH`] values for each step.
    buffers: *mut T,
    sources: Vec<(usize, Source<'a, T>)>,
    /// For each instruction, the field to which it can write at once, because no later one needs its old values.
    outputs: Vec<Option<*mut T>>,
    stores: Vec<(usize, *mut T)>,
    operands: Vec<*const T>,
    changed: Vec<bool>,
    /// Whether a step is known to be zero throughout the run, as sources and sponges mostly are.
    zero: Vec<bool>,
    multiples: Vec<(T, *const T)>,
    products: Vec<(T, *const T, *const T)>,
    /// The length of the last run.
    length: usize,
    results: Vec<f64>,
}

impl<'a, T: Scalar> Updater<'a, T> {
    fn new(job: &'a Job<'a, T>, buffers: &'a mut Aligned<T>) -> Self {
        let (program, buffers) = (job.program, buffers.pointer());
        let source = |(step, op): (usize, &Op)| match *op {
            Op::Load(field) => Some((step, Source::Field(job.pointer(field)))),
            Op::Applied(index) => Some((step, Source::Applied(index))),
            Op::Coefficient(i) => {
                Some((step, Source::Coefficient(&program.coefficients[i], (*job.coefficients[i]).as_ref(), None)))
            }
            _ => None,
        };
        let output = |index: usize| {
            let &(field, _) = program.stores.iter().find(|store| store.1 == job.instructions[index].0)?;
            let needs =
                |later: &(usize, Instruction<T>)| later.1.any_operand(|step| program.ops[step] == Op::Load(field));
            let reduced = program.reductions.iter().any(|reduction| program.ops[reduction.1] == Op::Load(field));
            (!reduced && !job.instructions[index + 1..].iter().any(needs)).then(|| job.pointer(field))
        };
        Self {
            job,
            outputs: (0..job.instructions.len()).map(output).collect(),
            buffers,
            sources: program.ops.iter().enumerate().filter_map(source).collect(),
            stores: program.stores.iter().map(|&(field, step)| (step, job.pointer(field))).collect(),
            operands: (0..program.ops.len()).map(|step| buffers.wrapping_add(step * PITCH).cast_const()).collect(),
            changed: vec![true; program.ops.len()],
            zero: vec![false; program.ops.len()],
            multiples: Vec::new(),
            products: Vec::new(),
            length: 0,
            results: vec![0.0; program.reductions.len()],
        }
    }

    /// Updates a range of nodes. The operator's results for input `c` start at `applied + c * pitch`.
    ///
    /// # Safety
    /// The nodes must lie in the fields, no other task may update them, and `applied` must be valid for them.
    pub unsafe fn update(&mut self, nodes: Range<usize>, applied: *const T, pitch: usize) {
        let length = nodes.len().div_ceil(nodes.len().div_ceil(RUN).max(1)).max(1);
        for start in nodes.clone().step_by(length) {
            // SAFETY: the caller's promise.
            unsafe { self.run(start, length.min(nodes.end - start), applied.wrapping_add(start - nodes.start), pitch) };
        }
    }

    unsafe fn run(&mut self, start: usize, length: usize, applied: *const T, pitch: usize) {
        let fresh = std::mem::replace(&mut self.length, length) != length;
        for (step, source) in &mut self.sources {
            // SAFETY: each step has a buffer of its own.
            let buffer = unsafe { std::slice::from_raw_parts_mut(self.buffers.add(*step * PITCH), length) };
            let (mut values, changed) = match source {
                Source::Field(field) => (field.wrapping_add(start), true),
                Source::Applied(index) => (applied.wrapping_add(*index * pitch), true),
                Source::Coefficient(coefficient, stored, held) => {
                    let before = held.take().filter(|_| !fresh);
                    let values;
                    (values, *held) = fetch(coefficient, stored, start, buffer, before);
                    self.zero[*step] = *held == Some(0);
                    (values, held.is_none() || *held != before)
                }
            };
            // A short run is padded by what its buffers happen to hold. And a store must not change the values
            // that a later store of the same run copies.
            let moved = matches!(source, Source::Field(_)) && self.stores.iter().any(|store| store.0 == *step);
            if (length < LEAST || moved) && values != buffer.as_ptr() {
                // SAFETY: the source is valid for the run.
                buffer.copy_from_slice(unsafe { std::slice::from_raw_parts(values, length) });
                values = buffer.as_ptr();
            }
            (self.operands[*step], self.changed[*step]) = (values, changed);
        }
        for ((step, instruction), output) in self.job.instructions.iter().zip(&self.outputs) {
            let output = output.filter(|_| length >= LEAST);
            self.changed[*step] = fresh || output.is_some() || instruction.any_operand(|operand| self.changed[operand]);
            if !self.changed[*step] {
                continue;
            }
            let formula = match instruction {
                Instruction::Sum(number, terms) => {
                    self.multiples.clear();
                    self.products.clear();
                    for term in terms.iter().filter(|term| !self.zero[term.a] && !term.b.is_some_and(|b| self.zero[b]))
                    {
                        match term.b {
                            Some(b) => self.products.push((term.scale, self.operands[term.a], self.operands[b])),
                            None => self.multiples.push((term.scale, self.operands[term.a])),
                        }
                    }
                    self.zero[*step] = *number == T::default() && self.multiples.is_empty() && self.products.is_empty();
                    Formula::Sum(*number, &self.multiples, &self.products)
                }
                Instruction::Other(op) => {
                    let mut operands = op.operands().map(|operand| self.operands[operand]);
                    Formula::Other(*op, std::array::from_fn(|_| operands.next().unwrap_or_default()))
                }
            };
            let to = output.map_or(self.buffers.wrapping_add(step * PITCH), |field| field.wrapping_add(start));
            // SAFETY: the operands were set above or by earlier instructions, and the run's nodes are this task's alone.
            unsafe { self.job.loops.execute(&formula, to, length.max(LEAST)) };
            self.operands[*step] = to;
        }
        for (result, &(reduction, step)) in self.results.iter_mut().zip(&self.job.program.reductions) {
            // SAFETY: the step's values are valid for the run.
            let values = unsafe { std::slice::from_raw_parts(self.operands[step], length) };
            *result = reduction.combine(*result, reduce(reduction, values));
        }
        for &(step, field) in &self.stores {
            if self.operands[step] != field.wrapping_add(start) {
                // SAFETY: the values are elsewhere, and the run's nodes are this task's alone.
                unsafe { self.job.loops.copy(self.operands[step], field.add(start), length) };
            }
        }
    }
}

/// A coefficient's values for the run that starts at a node, in `buffer` if they are not stored in a row. Also a
/// key that is the same whenever the values are, if there is a cheap one; `before` is the last run's.
#[inline]
fn fetch<T: Scalar>(
    coefficient: &Coefficient,
    stored: &[T],
    start: usize,
    buffer: &mut [T],
    before: Option<u64>,
) -> (*const T, Option<u64>) {
    // The coefficient is a row of pieces, which lines and pages find in their own ways.
    let (size, last) = match coefficient {
        Coefficient::Line(line) if line.stride == 1 => {
            let offset = start % line.values.len();
            return (stored[offset..].as_ptr(), Some(!(offset as u64)));
        }
        Coefficient::Line(line) => (line.stride, start + buffer.len() - 1),
        Coefficient::Nodal(pages) if !pages.table.is_empty() => (PAGE, start + buffer.len() - 1),
        _ => return (stored[start..].as_ptr(), None),
    };
    let pieces = start / size..last / size + 1;
    let level = match coefficient {
        Coefficient::Nodal(pages) => {
            let (table, first) = (&pages.table[pieces.clone()], pages.table[pieces.start]);
            ((first as usize) < pages.flat && table.iter().all(|&page| page == first))
                .then(|| stored[first as usize * PAGE])
        }
        _ => Some(stored[pieces.start % stored.len()])
            .filter(|&first| pieces.clone().skip(1).all(|i| stored[i % stored.len()] == first)),
    };
    let place = match coefficient {
        Coefficient::Line(line) => Some(!(start % (line.stride * line.values.len())) as u64),
        _ => None,
    };
    // No finite value has the bits of such a place.
    let key = level.map(|value| value.into().to_bits()).or(place);
    match level {
        _ if key.is_some() && key == before => {}
        Some(value) => buffer.fill(value),
        None => {
            for piece in pieces {
                let nodes = start.max(piece * size)..(last + 1).min((piece + 1) * size);
                let part = &mut buffer[nodes.start - start..nodes.end - start];
                match coefficient {
                    Coefficient::Nodal(pages) => {
                        part.copy_from_slice(
                            &stored[pages.table[piece] as usize * PAGE + nodes.start % PAGE..][..nodes.len()],
                        );
                    }
                    _ => part.fill(stored[piece % stored.len()]),
                }
            }
        }
    }
    (buffer.as_ptr(), key)
}

/// Reduces in separate lanes, so that the loop needs no result of its last turn.
fn reduce<T: Scalar>(reduction: Reduction, values: &[T]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let (mut sums, mut largest) = ([0.0; 8], [0.0; 8]);
    for chunk in chunks {
        for lane in 0..8 {
            let value: f64 = chunk[lane].into();
            sums[lane] += value;
            largest[lane] = if value.abs() > largest[lane] { value.abs() } else { largest[lane] };
        }
    }
    // The sums keep a NaN, which a comparison drops.
    let lanes = if reduction == Reduction::Sum || sums.iter().any(|sum| sum.is_nan()) { sums } else { largest };
    lanes
        .into_iter()
        .chain(rest.iter().map(|&value| value.into()))
        .fold(0.0, |all, value| reduction.combine(all, value))
}
