//! The general operator's sweep. A task takes one patch of cells, in a numbering of its own that fits a cache.
//!
//! A patch updates its interior nodes at once. It leaves its sums for border nodes in slots of its own, and a second
//! round adds those up in a fixed order and updates the border. So no result depends on the number of threads.

mod forms;

use std::ops::Range;

use rayon::prelude::*;

pub use self::forms::FormSweep;
use super::batch::{Batches, Element, surface};
use super::memory::{Ahead, Aligned};
use super::metric;
use super::simd::Scalar;
use super::update::Job;
use crate::backend::{Poll, Reach};
use crate::space::{DofMap, Patch};
use crate::{Mesh, Operator};

/// Beyond all nodes.
const NOWHERE: u32 = u32::MAX;

struct Local<T> {
    patch: Patch,
    /// The other nodes that it touches. In its own numbering they follow those between its cells.
    others: Vec<Range<usize>>,
    /// Where its sums for those are left.
    slots: Range<usize>,
    /// Nodes of the patch's own border, and the first of the slots that hold sums for them.
    incoming: Vec<(Range<usize>, usize)>,
    nodes: Vec<u16>,
    geometry: Aligned<T>,
}

pub struct PatchSweep<T> {
    element: Element<T>,
    trilinear: bool,
    /// For the patches that are swept.
    locals: Vec<Local<T>>,
    /// Room for the nodes of any patch.
    pitch: usize,
    slots: Aligned<T>,
}

/// Sets one lane of the batch that starts at `start`, which grows to hold it.
fn set_lane<V: Copy + Default>(batches: &mut Vec<V>, start: usize, [lane, lanes]: [usize; 2], values: &[V]) {
    batches.resize(start + values.len() * lanes, V::default());
    batches[start + lane..].iter_mut().step_by(lanes).zip(values).for_each(|(to, &value)| *to = value);
}

impl<T: Scalar> Local<T> {
    fn new(operator: &Operator, mesh: &Mesh, cells: &[u32], patch: &Patch, lanes: usize) -> Self {
        let (mut all, mut nodes, mut geometry) = (Vec::new(), Vec::new(), Vec::new());
        let (surface, between): (Vec<usize>, _) =
            (surface(operator.space().basis().size()).collect(), &patch.interior[1]);
        for batch in cells.chunks(lanes) {
            let starts = [all.len(), geometry.len()];
            for lane in 0..lanes {
                // A lane without a cell repeats the last one, and sends its sums to a node that nothing reads.
                let cell = batch[lane.min(batch.len() - 1)] as usize;
                operator.space().cell_nodes(cell, &mut nodes);
                let nodes: Vec<u32> =
                    surface.iter().map(|&q| if lane < batch.len() { nodes[q] } else { NOWHERE }).collect();
                let values = if mesh.order() == 1 {
                    metric::polynomials(&operator.monomials(mesh, cell))
                } else {
                    operator.metric(mesh, cell)
                };
                set_lane(&mut all, starts[0], [lane, lanes], &nodes);
                set_lane(&mut geometry, starts[1], [lane, lanes], &values);
            }
        }
        let is_other = |&node: &u32| node != NOWHERE && !between.contains(&(node as usize));
        let mut others: Vec<u32> = all.iter().copied().filter(is_other).collect();
        others.sort_unstable();
        others.dedup();
        let local = |&node: &u32| match between.contains(&(node as usize)) {
            true => node as usize - between.start,
            false => between.len() + others.partition_point(|&other| other < node),
        };
        Self {
            patch: patch.clone(),
            others: others
                .chunk_by(|a, b| a + 1 == *b)
                .map(|run| run[0] as usize..run[0] as usize + run.len())
                .collect(),
            slots: 0..others.len(),
            incoming: Vec::new(),
            nodes: all.iter().map(|node| local(node) as u16).collect(),
            geometry: Aligned::collect(&geometry),
        }
    }

    /// Asks for what a sweep over the patch reads of `input`.
    fn ask_for(&self, input: *const T, ahead: &mut Ahead) {
        self.others
            .iter()
            .chain(&self.patch.interior)
            .for_each(|nodes| ahead.add(input.wrapping_add(nodes.start), nodes.len()));
    }
}

impl<T: Scalar> PatchSweep<T> {
    pub fn new(operator: &Operator, mesh: &Mesh, dofmap: &DofMap, lanes: usize) -> Self {
        let patches = &dofmap.patches()[dofmap.swept(Reach::All)];
        let local = |patch: &Patch| Local::new(operator, mesh, &dofmap.order()[patch.cells.clone()], patch, lanes);
        let mut locals: Vec<Local<T>> = patches.par_iter().map(local).collect();
        let (mut slot, mut incoming) = (0, vec![Vec::new(); locals.len()]);
        for local in &mut locals {
            local.slots = slot..slot + local.slots.len();
            for mut nodes in local.others.iter().cloned() {
                // A run of nodes crosses from one border to the next if a patch has no interior.
                while !nodes.is_empty() {
                    let owner = patches.partition_point(|patch| patch.border.end <= nodes.start);
                    let end = nodes.end.min(patches[owner].border.end);
                    incoming[owner].push((nodes.start..end, slot));
                    (slot, nodes.start) = (slot + end - nodes.start, end);
                }
            }
        }
        locals.iter_mut().zip(incoming).for_each(|(local, incoming)| local.incoming = incoming);
        let pitch = locals.iter().map(|local| local.patch.finished() + local.slots.len() + 1).max().unwrap_or(0);
        let (element, trilinear) = (Element::new(operator.space().basis()), mesh.order() == 1);
        Self { element, trilinear, locals, pitch: pitch.next_multiple_of(64) + 16, slots: Aligned::default() }
    }

    /// The slots for each input.
    fn total(&self) -> usize {
        self.locals.last().map_or(0, |local| local.slots.end)
    }

    pub fn run(&mut self, job: &Job<T>, dofmap: &DofMap, reach: Reach, poll: Poll) {
        let (total, first, swept) = (self.total(), dofmap.swept(Reach::All).start, dofmap.swept(reach));
        if self.slots.len() < job.program.inputs.len() * total {
            self.slots = Aligned::zeros(job.program.inputs.len() * total);
        }
        let slots = self.slots.pointer() as usize;
        self.sweep_patches(job, &self.locals[swept.start - first..swept.end - first], slots, total, poll);
        if matches!(reach, Reach::All | Reach::Finish) {
            self.finish_borders(job, total);
        }
    }

    /// Those of some nodes that lie on borders, each with every slot that holds a sum for it.
    pub fn slots_of(&self, Range { start, end }: Range<usize>) -> impl Iterator<Item = [usize; 2]> {
        let owners = &self.locals[self.locals.partition_point(|local| local.patch.border.end <= start)..];
        let shares = owners.iter().take_while(move |local| local.patch.border.start < end).flat_map(|l| &l.incoming);
        shares.flat_map(move |(nodes, slot)| {
            (nodes.start.max(start)..nodes.end.min(end)).map(move |node| [node, slot + node - nodes.start])
        })
    }

    /// The slots of an input, once a pass with that many has begun.
    pub fn slots(&mut self, input: usize) -> Option<&mut [T]> {
        let total = self.total();
        self.slots.get_mut(input * total..(input + 1) * total)
    }

    /// The slots start at the address `slots`, and there are `total` for each input.
    fn sweep_patches(&self, job: &Job<T>, locals: &[Local<T>], slots: usize, total: usize, poll: Poll) {
        let (inputs, pitch) = (job.program.inputs.len(), self.pitch);
        job.tasks(locals.len(), (1 + inputs) * pitch, &|index, updater, room, _| {
            let local @ Local { patch, others, nodes, geometry, .. } = &locals[index];
            let bare = job.program.only_applies().map(|field| job.pointer(field));
            let batches = Batches {
                element: &self.element,
                cells: patch.cells.len(),
                nodes,
                geometry,
                trilinear: self.trilinear,
            };
            let ((input, results), inner, mut ahead) = (room.split_at_mut(pitch), patch.finished(), Ahead::default());
            for (c, result) in results.chunks_mut(pitch).take(inputs).enumerate() {
                poll();
                // What the next sweep reads, and a share of what this patch's update does.
                ahead.clear();
                if c + 1 < inputs {
                    local.ask_for(job.fields[c + 1].1, &mut ahead);
                } else if let Some(next) = locals.get(index + 1) {
                    next.ask_for(job.fields[0].1, &mut ahead);
                    ahead.add(next.nodes.as_ptr(), next.nodes.len());
                    ahead.add(next.geometry.as_ptr(), if self.trilinear { next.geometry.len() } else { 0 });
                }
                let own_slots = (slots as *mut T).wrapping_add(c * total + local.slots.start);
                ahead.add(own_slots, local.slots.len());
                job.others(c).for_each(|field| {
                    patch.interior.iter().for_each(|nodes| ahead.add(field.wrapping_add(nodes.start), nodes.len()))
                });
                // SAFETY: nothing writes to an input during its pass. The patch's own numbers are below the pitch, and
                // no other task has its slots or its interior.
                unsafe {
                    let mut to = input.as_mut_ptr();
                    for nodes in [&patch.interior[1]].into_iter().chain(others) {
                        job.loops.copy(job.fields[c].1.add(nodes.start), to, nodes.len());
                        to = to.add(nodes.len());
                    }
                    let inside = &patch.interior[0];
                    result[inside.len()..inner + local.slots.len()].fill(T::default());
                    let inputs = [std::slice::from_raw_parts(job.fields[c].1.add(inside.start), inside.len()), input];
                    let mut sums: [&mut [T]; 2] = result.split_at_mut(inside.len()).into();
                    // What needs no update goes straight to its field.
                    if let Some(field) = bare {
                        sums[0] = std::slice::from_raw_parts_mut(field.add(inside.start), inside.len());
                    }
                    job.loops.batches(&batches, inputs, sums, &mut ahead);
                    job.loops.copy(result[inner..].as_ptr(), own_slots, local.slots.len());
                }
            }
            // SAFETY: the interior is this patch's alone.
            unsafe {
                if bare.is_none() {
                    updater.update(patch.interior[0].clone(), results.as_ptr(), pitch);
                }
                updater.update(patch.interior[1].clone(), results.as_ptr().add(patch.interior[0].len()), pitch);
            }
        });
    }

    fn finish_borders(&self, job: &Job<T>, total: usize) {
        const GROUP: usize = 8;
        let (inputs, pitch) = (job.program.inputs.len(), self.pitch);
        job.tasks(self.locals.len().div_ceil(GROUP), inputs * pitch, &|group, updater, sums, _| {
            for Local { patch, incoming, .. } in self.locals.iter().skip(group * GROUP).take(GROUP) {
                for (c, sums) in sums.chunks_mut(pitch).take(inputs).enumerate() {
                    sums[..patch.border.len()].fill(T::default());
                    for (nodes, slot) in incoming {
                        let shares = &self.slots[c * total + slot..][..nodes.len()];
                        sums[nodes.start - patch.border.start..]
                            .iter_mut()
                            .zip(shares)
                            .for_each(|(sum, &share)| *sum += share);
                    }
                }
                // SAFETY: each border node belongs to one patch.
                unsafe { updater.update(patch.border.clone(), sums.as_ptr(), pitch) };
            }
        });
    }
}
