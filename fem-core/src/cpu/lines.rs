//! The box operator. Vector lanes run along the rows, and a pencil is the rows of one line of cells.
//!
//! A pencil owns the nodes on its low faces and not those on its high ones, so it needs the shares of the cells below it.
//! Those are carried over from the pencil before, or worked out again where a task begins. The last nodes of each axis
//! form a layer of their own.

use std::array::from_fn;
use std::ops::Range;

use super::memory::{Ahead, Aligned};
use super::pencil::{Pencil, Room};
use super::simd::{Halves, MAX_LANES, Scalar, halves};
use super::update::{Job, RUN};
use crate::Operator;
use crate::backend::{Poll, Reach};
use crate::basis::MAX_DEGREE;
use crate::operator::{BoxAxis, balance, derivative_halves, stiffness_halves};

/// The operator, laid out for vectors.
pub struct BoxSweep<T> {
    pub degree: usize,
    pub shape: [usize; 3],
    pub axes: [BoxAxis; 3],
    pub halves: Halves<T>,
    pub modulation: Option<Modulation<T>>,
    /// Along a row the operator is a banded matrix, which acts on the fluxes if there is a modulation. For each vector of its rows: the first column, and the number.
    pub bands: Vec<[usize; 2]>,
    /// For each band, `across` and then the columns, a vector each.
    pub entries: Aligned<T>,
}

/// With a factor at each node, a line's stiffness is two products: to the fluxes, and from them.
pub struct Modulation<T> {
    pub factors: Aligned<T>,
    /// The derivative, and its transpose with the weights.
    pub halves: [Halves<T>; 2],
    /// The derivative's columns.
    pub columns: [[T; MAX_LANES]; MAX_DEGREE + 1],
}

impl<T: Scalar> BoxSweep<T> {
    pub fn new(operator: &Operator, axes: [BoxAxis; 3], lanes: usize) -> Self {
        let (basis, x) = (operator.space().basis(), &axes[0]);
        let (degree, n, length) = (basis.degree, basis.size(), x.along.len());
        let (mut bands, mut entries) = (Vec::new(), Vec::new());
        for first in (0..length).step_by(lanes).rev() {
            let last = (first + lanes).min(length) - 1;
            let cells = first.saturating_sub(1) / degree..x.scale.len().min(last / degree + 1);
            // Neighbouring cells share a node, but each has a flux of its own there.
            let each = if operator.modulation().is_some() { n } else { degree };
            let (start, count) = (cells.start * each, (cells.len() - 1) * each + n);
            let mut band = vec![0.0; (1 + count) * lanes];
            for node in first..=last {
                let mut row = vec![0.0; count];
                for cell in cells.clone().filter(|cell| (cell * degree..cell * degree + n).contains(&node)) {
                    let (i, scale) = (node - cell * degree, x.along[node] * x.scale[cell]);
                    let entry = |m: usize| {
                        if each == n {
                            basis.rule.weights[m] * basis.derivative[m * n + i]
                        } else {
                            basis.stiffness[i * n + m]
                        }
                    };
                    (0..n).for_each(|m| row[cell * each - start + m] += scale * entry(m));
                }
                if each == degree {
                    balance(&mut row, T::PRECISION);
                }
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
            modulation: operator.modulation().map(|factors| Modulation {
                factors: Aligned::collect(factors),
                halves: derivative_halves(basis, true).map(halves),
                columns: from_fn(|m| {
                    from_fn(|q| T::of(if q < n && m < n { basis.derivative[q * n + m] } else { 0.0 }))
                }),
            }),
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
        Pencil { sweep: self, first: j0 * strides[0] + k0 * strides[1], rows, own, below, carried, scales, face_scales }
    }

    /// The room for a row's fluxes, and for a vector that overhangs them.
    pub fn flux_pitch(&self) -> usize {
        self.axes[0].scale.len() * (self.degree + 1) + MAX_LANES
    }

    /// Whether the pencils in some layers along an axis read no ghost along it.
    fn is_inner(&self, axis: usize, layers: &Range<usize>) -> bool {
        let read =
            [layers.start.saturating_sub(1), layers.end].map(|layer| (layer * self.degree).min(self.shape[axis] - 1));
        read.iter().all(|node| self.axes[axis].owned.contains(node))
    }

    /// Along the second and the third axis: the layers at which blocks of pencils begin, and the end. Those that read ghosts
    /// are one layer thick, so that most can be swept while these travel.
    fn blocks(&self) -> [Vec<usize>; 2] {
        /// The nodes that are worth a task.
        const TASK: usize = 1 << 16;
        let p = self.degree;
        let owned = [1, 2].map(|d| self.axes[d].owned.start / p..self.axes[d].owned.end.div_ceil(p));
        let fewest = if rayon::current_num_threads() > 1 { 8 * rayon::current_num_threads() } else { 1 };
        let pencils = (owned[0].len() * owned[1].len() / fewest).max(1);
        // The shares that a block carries along the third axis must stay in a cache. The next block takes them over, so
        // blocks can be shallow, which lets the threads finish together.
        let width = pencils.min(owned[0].len()).clamp(1, (48 / p).max(8));
        let sides = [width, (pencils.min(TASK / (p * p * self.shape[0])) / width).max(1)];
        from_fn(|d| {
            let (Range { start, end }, nodes) = (owned[d].clone(), &self.axes[d + 1].owned);
            let [low, high] = [nodes.start > 0, nodes.end < self.shape[d + 1]].map(usize::from);
            let (layers, first) = (owned[d].len(), end.min(start + low));
            let (inner, count) =
                (layers.saturating_sub(low + high), layers.div_ceil(sides[d]).saturating_sub(low + high).max(1));
            let mut ends = vec![start];
            ends.extend((0..=count).map(|block| first + block * inner / count).chain([end]));
            ends.dedup();
            ends
        })
    }

    pub fn run(&self, job: &Job<T>, reach: Reach, poll: Poll) {
        let ([nx, ny, _], p, [along_y, along_z]) = (self.shape, self.degree, self.blocks());
        let side = along_y.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0);
        let plane = (p * nx + MAX_LANES).next_multiple_of(MAX_LANES);
        let inputs = job.program.inputs.len();
        // For each input: the results, the carry along y, and one along z for each pencil across the block.
        let carry = p * nx.next_multiple_of(MAX_LANES);
        let room = p * plane + (1 + side) * carry;
        let fluxes = self.modulation.as_ref().map_or(0, |_| p * p * self.flux_pitch());
        let blocks = along_y.windows(2).flat_map(|y| along_z.windows(2).map(move |z| [y[0]..y[1], z[0]..z[1]]));
        let is_wanted = |[ys, zs]: &[Range<usize>; 2]| {
            let is_inner = self.axes[0].owned.len() == nx && self.is_inner(1, ys) && self.is_inner(2, zs);
            reach == Reach::All || is_inner == (reach == Reach::Inner)
        };
        let tasks: Vec<_> = blocks.filter(is_wanted).collect();
        job.tasks(tasks.len(), inputs * room + fluxes, &|task, updater, results, follows| {
            let ([ys, zs], mut ahead) = (tasks[task].clone(), Ahead::default());
            let goes_on = follows && tasks[task - 1][0] == ys && tasks[task - 1][1].end == zs.start;
            for (y, z) in zs.clone().flat_map(|z| ys.clone().map(move |y| (y, z))) {
                let (pencil, results) =
                    (self.pencil([y, z], [y > ys.start, z > zs.start || goes_on]), results.pointer());
                let first = pencil.first;
                poll();
                // What the next pencil is the first to read in each plane. At a block's side that includes the cells below.
                let (next, reads) = match y + 1 < ys.end {
                    true => ((p + 1 + ny) * nx, p * nx),
                    false => (((p + 1) * ny).saturating_sub(ys.len() * p) * nx, (2 * p + 1) * nx),
                };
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
                        ahead.clear();
                        let others = job.others(c).map(|field| (field.add(first), p * nx));
                        for (start, length) in [(input.wrapping_add(next), reads)].into_iter().chain(others) {
                            (0..p).for_each(|k| ahead.add(start.wrapping_add(k * nx * ny), length));
                        }
                        let carries =
                            [0, 1 + y - ys.start].map(|slot| results.add(c * room + p * plane + slot * carry));
                        let room = Room { result: results.add(c * room), carries, fluxes: results.add(inputs * room) };
                        if let Some(modulation) = self.modulation.as_ref().filter(|_| c == 0) {
                            let factors = modulation.factors.start().wrapping_add(first + next);
                            (0..p).for_each(|k| ahead.add(factors.wrapping_add(k * nx * ny), reads));
                        }
                        job.loops.pencil(&pencil, input, room, &mut ahead);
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
