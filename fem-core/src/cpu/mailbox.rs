//! Buffers that messages use.

use std::ops::Range;

use rayon::prelude::*;

use super::memory::Aligned;
use super::patches::PatchSweep;
use super::simd::Scalar;
use crate::backend::Way;
use crate::{Error, Result};

/// The values that a task copies.
const TASK: usize = 1 << 15;

/// The values of some nodes.
pub struct Letters<T> {
    pub values: Aligned<T>,
    /// Each with its place among the values.
    runs: Vec<(Range<usize>, usize)>,
    /// The least length of a field that has the nodes.
    reach: usize,
    /// Whether no node comes twice.
    distinct: bool,
    /// For sums: each value's place, with each of the slots that its node has. It is made when it is first needed.
    slots: Vec<[usize; 2]>,
}

impl<T: Scalar> Letters<T> {
    pub fn new(nodes: &[Range<usize>]) -> Self {
        let mut count = 0;
        let place = |nodes: Range<usize>| {
            count += nodes.len();
            (nodes.clone(), count - nodes.len())
        };
        let pieces = nodes.iter().flat_map(|nodes| nodes.clone().step_by(TASK).map(|at| at..nodes.end.min(at + TASK)));
        let runs = pieces.map(place).collect();
        let reach = nodes.iter().map(|nodes| nodes.end).max().unwrap_or(0);
        let mut sorted = nodes.to_vec();
        sorted.sort_unstable_by_key(|nodes| nodes.start);
        let distinct = sorted.is_sorted_by(|a, b| a.end <= b.start);
        Self { runs, values: Aligned::zeros(count), reach, distinct, slots: Vec::new() }
    }

    pub fn carry_sums(&mut self, sweep: &mut PatchSweep<T>, input: usize, way: Way) -> Result<()> {
        if self.slots.is_empty() {
            let sweep = &*sweep;
            let slots = self.runs.par_iter().flat_map_iter(|(nodes, start)| {
                sweep.slots_of(nodes.clone()).map(move |[node, slot]| [start + node - nodes.start, slot])
            });
            self.slots = slots.collect();
            self.slots.par_sort_unstable();
        }
        let sums = sweep.slots(input).ok_or_else(|| Error::Invalid("no pass with that input is under way".into()))?;
        let shares = self.slots.chunk_by(|a, b| a[0] == b[0]);
        match way {
            Way::Pack => shares.for_each(|shares| {
                self.values[shares[0][0]] = shares.iter().fold(T::default(), |sum, share| sum + sums[share[1]]);
            }),
            Way::Unpack => shares.for_each(|shares| sums[shares[0][1]] += self.values[shares[0][0]]),
        }
        Ok(())
    }

    pub fn carry(&mut self, field: &mut [T], way: Way) -> Result<()> {
        if field.len() < self.reach {
            return Err(Error::Invalid("a field lacks the nodes of a mailbox".into()));
        } else if way == Way::Unpack && !self.distinct {
            return Err(Error::Invalid("a mailbox has two values for one node".into()));
        }
        let (field, values) = (field.as_mut_ptr() as usize, self.values.pointer() as usize);
        let copy = |(nodes, start): &(Range<usize>, usize)| {
            let [field, values] =
                [(field, nodes.start), (values, *start)].map(|(at, i)| (at as *mut T).wrapping_add(i));
            let [from, to] = if way == Way::Pack { [field, values] } else { [values, field] };
            // SAFETY: both have room for the run. and no other run writes where it does.
            unsafe { to.copy_from_nonoverlapping(from, nodes.len()) }
        };
        self.runs.par_iter().with_min_len(TASK * self.runs.len() / self.values.len().max(1)).for_each(copy);
        Ok(())
    }
}
