//! Values that vary in space and not in time, stored as compactly as they allow.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use crate::bulk;

/// The number of nodes on a page.
pub const PAGE: usize = 32;

/// A value at every node. A pass cannot tell one kind from another.
#[derive(Clone, Debug)]
pub enum Coefficient {
    /// The same everywhere.
    Constant(f64),
    /// Changes along one axis of a box.
    Line(Arc<Line>),
    /// Any values.
    Nodal(Arc<Pages>),
}

/// Node `n` has the value `values[n / stride % values.len()]`.
#[derive(Debug)]
pub struct Line {
    /// The axis' stride in the numbering of the nodes.
    pub stride: usize,
    /// One for each node along the axis.
    pub values: Vec<f64>,
}

/// Nodal values cut into pages, where pages that hold one value throughout are stored once. A few materials, a
/// source or a boundary then cost almost no memory and no traffic.
#[derive(Debug)]
pub struct Pages {
    /// For each [`PAGE`] nodes, which stored page holds their values. Empty if every page is stored, in order.
    pub table: Vec<u32>,
    /// The stored pages.
    pub values: Vec<f64>,
    /// How many of the stored pages, at the front, hold one value throughout.
    pub flat: usize,
    /// The number of nodes.
    pub nodes: usize,
}

impl AsRef<[f64]> for Pages {
    fn as_ref(&self) -> &[f64] {
        &self.values
    }
}

impl Coefficient {
    pub(crate) fn line(stride: usize, values: Vec<f64>) -> Self {
        // A NaN is not equal to itself.
        match values.iter().all(|&value| value == values[0] || value.to_bits() == values[0].to_bits()) {
            true => Self::Constant(values[0]),
            false => Self::Line(Arc::new(Line { stride, values })),
        }
    }

    /// The coefficient with one value for each node.
    pub fn nodal(mut values: Vec<f64>) -> Self {
        let nodes = values.len();
        values.reserve_exact(nodes.next_multiple_of(PAGE) - nodes);
        values.resize(nodes.next_multiple_of(PAGE), values.last().copied().unwrap_or(0.0));
        match Self::paged(nodes, |page| values.as_chunks().0[page]) {
            Some(paged) => {
                bulk::discard(values);
                paged
            }
            None => Self::dense(nodes, values),
        }
    }

    /// The same from a function of the node, which may be called twice for each.
    pub fn from_fn(nodes: usize, value: impl Fn(usize) -> f64 + Sync) -> Self {
        let page = |page: usize| -> [f64; PAGE] { std::array::from_fn(|i| value((page * PAGE + i).min(nodes - 1))) };
        Self::paged(nodes, page).unwrap_or_else(|| {
            Self::dense(nodes, (0..nodes.div_ceil(PAGE)).into_par_iter().map(page).collect::<Vec<_>>().into_flattened())
        })
    }

    fn dense(nodes: usize, values: Vec<f64>) -> Self {
        Self::Nodal(Arc::new(Pages { table: Vec::new(), values, flat: 0, nodes }))
    }

    /// With each level of the flat pages stored once, if over a quarter of the pages are flat.
    fn paged(nodes: usize, page: impl Fn(usize) -> [f64; PAGE] + Sync) -> Option<Self> {
        /// The pages that a task takes.
        const TASK: usize = 1 << 10;
        let count = nodes.div_ceil(PAGE);
        // Runs of pages, each with its length and, if they are flat, their level.
        let survey = |task: usize| {
            let mut runs: Vec<(usize, Option<u64>)> = Vec::new();
            for values in (task * TASK..count.min((task + 1) * TASK)).map(&page) {
                let level = values.iter().all(|&value| value == values[0]).then(|| values[0].to_bits());
                match runs.last_mut() {
                    Some(run) if run.1 == level => run.0 += 1,
                    _ => runs.push((1, level)),
                }
            }
            runs
        };
        let tasks: Vec<_> = (0..count.div_ceil(TASK)).into_par_iter().map(survey).collect();
        let uneven =
            |runs: &Vec<(usize, Option<u64>)>| runs.iter().filter(|run| run.1.is_none()).map(|run| run.0).sum();
        let counts: Vec<usize> = tasks.par_iter().map(uneven).collect();
        let all_uneven: usize = counts.iter().sum();
        if count - all_uneven <= count / 4 {
            return None;
        }
        let (mut places, mut levels, mut last) = (HashMap::new(), Vec::new(), None);
        for level in tasks.iter().flatten().filter_map(|run| run.1).filter(|&level| last.replace(level) != Some(level))
        {
            places.entry(level).or_insert_with(|| {
                levels.push(f64::from_bits(level));
                levels.len() as u32 - 1
            });
        }
        let flat = levels.len();
        if flat + all_uneven == 1 {
            return Some(Self::Constant(levels[0]));
        }
        let (mut table, mut values) = (vec![0; count], bulk::huge(vec![0.0; (flat + all_uneven) * PAGE]));
        let (front, mut rest) = values.as_chunks_mut().0.split_at_mut(flat);
        front.iter_mut().zip(levels).for_each(|(page, level)| *page = [level; PAGE]);
        let share =
            |&uneven: &usize| (flat + all_uneven - rest.len(), rest.split_off_mut(..uneven).unwrap_or_default());
        let shares: Vec<(usize, &mut [[f64; PAGE]])> = counts.iter().map(share).collect();
        let work = (table.par_chunks_mut(TASK), tasks, shares).into_par_iter().enumerate();
        work.for_each(|(task, (table, runs, (first, stored)))| {
            let (mut next, mut free) = (0, (first as u32..).zip(stored));
            for (length, level) in runs {
                match level {
                    Some(level) => table[next..][..length].fill(places[&level]),
                    None => (next..next + length).zip(&mut free).for_each(|(index, (place, values))| {
                        (table[index], *values) = (place, page(task * TASK + index));
                    }),
                }
                next += length;
            }
        });
        Some(Self::Nodal(Arc::new(Pages { table, values, flat, nodes })))
    }

    /// The coefficient that is zero but at the listed nodes. The values of a node listed several times are added.
    pub fn sparse(nodes: usize, entries: impl IntoIterator<Item = (u32, f64)>) -> Self {
        let (mut table, mut values) = (vec![0; nodes.div_ceil(PAGE)], vec![0.0; PAGE]);
        for (node, value) in entries.into_iter().filter(|entry| entry.1 != 0.0) {
            let page = &mut table[node as usize / PAGE];
            if *page == 0 {
                *page = (values.len() / PAGE) as u32;
                values.extend([0.0; PAGE]);
            }
            values[*page as usize * PAGE + node as usize % PAGE] += value;
        }
        match values.len() {
            PAGE => Self::Constant(0.0),
            _ => Self::Nodal(Arc::new(Pages { table, values, flat: 1, nodes })),
        }
    }

    /// The value at one node.
    #[inline]
    pub fn at(&self, node: usize) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::Line(line) => line.values[node / line.stride % line.values.len()],
            Self::Nodal(pages) => match pages.table.get(node / PAGE) {
                Some(&page) => pages.values[page as usize * PAGE + node % PAGE],
                None => pages.values[node],
            },
        }
    }

    /// The values as they are stored.
    pub fn values(&self) -> &[f64] {
        match self {
            Self::Constant(value) => std::slice::from_ref(value),
            Self::Line(line) => &line.values,
            Self::Nodal(pages) => &pages.values,
        }
    }

    /// Whether it is zero everywhere.
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Constant(0.0))
    }

    /// An address that tells stored values apart while they live, so that a back end can keep one copy of each.
    pub fn identity(&self) -> usize {
        self.values().as_ptr() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_hold_any_values_and_store_each_level_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for (nodes, rough) in [(1, 0.0), (70, 0.0), (100_010, 0.0), (100_010, 0.3), (100_010, 1.0)] {
            let mut values = Vec::new();
            while values.len() < nodes {
                let (level, is_rough) = (f64::from(random.u8(..3)), random.f64() < rough);
                values.extend((0..random.usize(..500)).map(|_| if is_rough { random.f64() } else { level }));
            }
            values.truncate(nodes);
            let uneven = values.chunks(PAGE).filter(|page| page.iter().any(|&value| value != page[0])).count();
            for coefficient in [Coefficient::nodal(values.clone()), Coefficient::from_fn(nodes, |node| values[node])] {
                assert!((0..nodes).all(|node| coefficient.at(node) == values[node]));
                assert!(coefficient.values().len() <= (3 + uneven) * PAGE);
            }
        }
    }
}
