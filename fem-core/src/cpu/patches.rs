//! The general operator's sweep. A task takes one patch of cells, in a numbering of its own that fits a cache.
//!
//! A patch updates its interior nodes at once. It leaves its sums for border nodes in slots of its own, and a second
//! round adds those up in a fixed order and updates the border. So no result depends on the number of threads.

use std::ops::Range;

use rayon::prelude::*;

use super::batch::{Batches, Element};
use super::metric;
use super::simd::{Ahead, Aligned, Scalar};
use super::update::Job;
use crate::space::{DofMap, Patch};
use crate::{Mesh, Operator};

/// Beyond all nodes.
const NOWHERE: u32 = u32::MAX;

struct Local<T> {
    patch: Patch,
    /// The other nodes that it touches. In its own numbering they follow the interior ones.
    others: Vec<u32>,
    /// Where its sums for those are left.
    slots: Range<usize>,
    /// For the patch's own border: a node, counted from the first, and a slot with a sum for it.
    incoming: Vec<[u32; 2]>,
    nodes: Vec<u16>,
    geometry: Aligned<T>,
}

pub struct PatchSweep<T> {
    element: Element<T>,
    trilinear: bool,
    locals: Vec<Local<T>>,
    slots: Vec<T>,
}

impl<T: Scalar> Local<T> {
    fn new(operator: &Operator, mesh: &Mesh, cells: &[u32], patch: &Patch, lanes: usize) -> Self {
        let (mut all, mut nodes, mut geometry) = (Vec::new(), Vec::new(), Vec::new());
        let trilinear = mesh.order() == 1;
        for batch in cells.chunks(lanes) {
            let starts = [all.len(), geometry.len()];
            for lane in 0..lanes {
                // A lane without a cell repeats the last one, and sends its sums to a node that nothing reads.
                let cell = batch[lane.min(batch.len() - 1)] as usize;
                let values = operator.geometry(mesh, cell);
                let values = if trilinear { metric::polynomials(&values) } else { values };
                operator.space().cell_nodes(cell, &mut nodes);
                if lane >= batch.len() {
                    nodes.fill(NOWHERE);
                }
                all.resize(starts[0] + nodes.len() * lanes, 0);
                geometry.resize(starts[1] + values.len() * lanes, 0.0);
                all[starts[0] + lane..].iter_mut().step_by(lanes).zip(&nodes).for_each(|(to, &node)| *to = node);
                geometry[starts[1] + lane..].iter_mut().step_by(lanes).zip(values).for_each(|(to, value)| *to = value);
            }
        }
        let mut others: Vec<u32> =
            all.iter().copied().filter(|&node| !patch.interior.contains(&(node as usize))).collect();
        others.sort_unstable();
        others.dedup();
        let local = |&node: &u32| match patch.interior.contains(&(node as usize)) {
            true => node as usize - patch.interior.start,
            false => patch.interior.len() + others.partition_point(|&other| other < node),
        };
        let nodes = all.iter().map(|node| local(node) as u16).collect();
        others.pop_if(|node| *node == NOWHERE);
        Self {
            patch: patch.clone(),
            others,
            slots: 0..0,
            incoming: Vec::new(),
            nodes,
            geometry: Aligned::collect(&geometry),
        }
    }
}

impl<T: Scalar> PatchSweep<T> {
    pub fn new(operator: &Operator, mesh: &Mesh, dofmap: &DofMap, lanes: usize) -> Self {
        let local = |patch: &Patch| Local::new(operator, mesh, &dofmap.order()[patch.cells.clone()], patch, lanes);
        let mut locals: Vec<Local<T>> = dofmap.patches().par_iter().map(local).collect();
        let (mut slot, mut incoming) = (0, vec![Vec::new(); locals.len()]);
        for local in &mut locals {
            local.slots = slot..slot + local.others.len();
            let mut owner = 0;
            for &node in &local.others {
                if node as usize >= dofmap.patches()[owner].border.end {
                    owner = dofmap.patches().partition_point(|patch| patch.border.end <= node as usize);
                }
                incoming[owner].push([node - dofmap.patches()[owner].border.start as u32, slot as u32]);
                slot += 1;
            }
        }
        locals.iter_mut().zip(incoming).for_each(|(local, incoming)| local.incoming = incoming);
        Self {
            element: Element::new(operator.space().basis()),
            trilinear: mesh.order() == 1,
            locals,
            slots: Vec::new(),
        }
    }

    pub fn run(&mut self, job: &Job<T>) {
        let (inputs, total) = (&job.program.inputs, self.locals.last().map_or(0, |local| local.slots.end));
        self.slots.resize(self.slots.len().max(inputs.len() * total), T::default());
        let pitch =
            self.locals.iter().map(|local| local.patch.interior.len() + local.others.len() + 1).max().unwrap_or(0);
        let slots = self.slots.as_mut_ptr() as usize;
        job.tasks(self.locals.len(), (1 + inputs.len()) * pitch, &|index, updater, room| {
            let Local { patch, others, nodes, geometry, slots: own, .. } = &self.locals[index];
            let batches = Batches { element: &self.element, nodes, geometry, trilinear: self.trilinear };
            let (input, results) = room.split_at_mut(pitch);
            let (inner, all) = (patch.interior.len(), patch.interior.len() + others.len());
            for (c, (&field, result)) in inputs.iter().zip(results.chunks_mut(pitch)).enumerate() {
                // SAFETY: nothing writes to an input during its pass.
                let field = unsafe { std::slice::from_raw_parts(job.pointer(field), field.len()) };
                input[..inner].copy_from_slice(&field[patch.interior.clone()]);
                input[inner..].iter_mut().zip(others).for_each(|(to, &node)| *to = field[node as usize]);
                result[..all].fill(T::default());
                // The input's next patch, and a share of the other fields of this one.
                let mut ahead = Ahead::default();
                let next =
                    inputs.get(c + 1).map_or((inputs[0], patch.border.end), |&next| (next, patch.interior.start));
                let others = job
                    .fields
                    .iter()
                    .skip(inputs.len() + c)
                    .step_by(inputs.len())
                    .map(|other| (other.0, patch.interior.start));
                [next]
                    .into_iter()
                    .chain(others)
                    .for_each(|(field, start)| ahead.add(job.pointer(field).wrapping_add(start), inner));
                // SAFETY: the patch's own numbers are at most `all`, and no other task has its slots.
                unsafe {
                    job.loops.batches(&batches, input, result, &mut ahead);
                    std::ptr::copy_nonoverlapping(
                        result[inner..].as_ptr(),
                        (slots as *mut T).add(c * total + own.start),
                        own.len(),
                    );
                }
            }
            // SAFETY: the interior is this patch's alone.
            unsafe { updater.update(patch.interior.clone(), results.as_ptr(), pitch) };
        });
        const GROUP: usize = 8;
        job.tasks(self.locals.len().div_ceil(GROUP), inputs.len() * pitch, &|group, updater, sums| {
            for Local { patch, incoming, .. } in self.locals.iter().skip(group * GROUP).take(GROUP) {
                for (c, sums) in sums.chunks_mut(pitch).take(inputs.len()).enumerate() {
                    sums[..patch.border.len()].fill(T::default());
                    incoming
                        .iter()
                        .for_each(|&[node, slot]| sums[node as usize] += self.slots[c * total + slot as usize]);
                }
                // SAFETY: each border node belongs to one patch.
                unsafe { updater.update(patch.border.clone(), sums.as_ptr(), pitch) };
            }
        });
    }
}
