//! Spaces that are parts of a larger one.
//!
//! A part claims some of the whole's cells, and owns some of their nodes: each cell and node has one such part. It also
//! has every other cell that touches a node of its own, so that sums over cells are whole at those nodes. Its other nodes
//! are ghosts, whose values come from their owners. A node's key is its number in the whole.
//!
//! Those further cells serve the set-up. A pass on a mesh sweeps only the claimed ones, and its sums at their ghosts go to
//! the owners.
//!
//! A space that is no part claims and owns everything, so the same code serves both.

use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Cartesian, CellValues, DofMap, Layout, Space};
use crate::backend::Reach;
use crate::mesh::{Face, Mesh};
use crate::vector::{ravel, unravel};
use crate::{Coefficient, Error, Result};

/// The cells of a part.
#[derive(Clone, Debug)]
pub enum Claim {
    /// On a box, these layers along each axis. A cell's nodes on its high faces belong to the cells beyond, if any.
    Block([Range<usize>; 3]),
    /// On a mesh, the cells of these [patches](DofMap::patches), with the nodes that they are the last to touch.
    Patches(Range<usize>),
}

/// Values in a row whose keys are in a row too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The first key.
    pub key: usize,
    /// The place of the first value.
    pub index: usize,
    /// The number of values.
    pub length: usize,
}

impl Run {
    /// The places of its values.
    pub fn indices(self) -> Range<usize> {
        self.index..self.index + self.length
    }

    /// Joins the runs that go on from each other.
    pub fn joined(runs: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut joined: Vec<Self> = Vec::new();
        for run in runs {
            match joined.last_mut() {
                Some(last) if [run.key, run.index] == [last.key, last.index].map(|first| first + last.length) => {
                    last.length += run.length;
                }
                _ => joined.extend((run.length > 0).then_some(run)),
            }
        }
        joined
    }

    /// Those of values that have the given keys.
    pub fn of(keys: impl IntoIterator<Item = usize>) -> Vec<Self> {
        Self::joined(keys.into_iter().enumerate().map(|(index, key)| Self { key, index, length: 1 }))
    }
}

#[derive(Debug)]
pub(super) struct Part {
    whole: Arc<Space>,
    claim: Claim,
    /// The whole's number for each cell, in increasing order.
    cells: Vec<u32>,
    /// On a box, the layers of the whole's cells below its own.
    below: [usize; 3],
    /// Its own nodes and its ghosts, each in the order of their keys.
    runs: [Vec<Run>; 2],
}

impl Space {
    /// The part that makes a claim. One that claims nothing has a single cell of ghosts.
    pub fn part(self: &Arc<Self>, claim: Claim) -> Result<Self> {
        let (layout, cells, below, mut runs) = match (&self.layout, &claim) {
            (Layout::Box { cells, axes }, Claim::Block(block))
                if (0..3).all(|d| block[d].start <= block[d].end && block[d].end <= cells.shape()[d]) =>
            {
                self.block(cells, *axes, block)?
            }
            (Layout::General { mesh, dofmap }, Claim::Patches(patches))
                if dofmap.patches().get(patches.clone()).is_some() =>
            {
                self.patches(mesh, dofmap, patches.clone())?
            }
            _ => return Err(Error::Invalid(format!("a space has no part {claim:?}"))),
        };
        runs.iter_mut().for_each(|runs| runs.par_sort_unstable_by_key(|run| run.key));
        let margin = cells.partition_point(|&cell| !self.is_margin(cell as usize));
        let part = Some(Part { whole: self.clone(), claim, cells, below, runs });
        Ok(Self { basis: self.basis.clone(), tree: super::locate::Tree::new(&layout), layout, margin, part })
    }

    /// The layout, the cells, the layers below and the runs of a block of a box.
    fn block(&self, whole: &Cartesian, axes: [usize; 3], block: &[Range<usize>; 3]) -> Result<Pieces> {
        let (degree, counts, is_empty) = (self.degree(), whole.shape(), block.iter().any(Range::is_empty));
        let layers = block.clone().map(|own| if is_empty { 0..1 } else { own.start.saturating_sub(1)..own.end });
        let cells = Cartesian::new(from_fn(|d| whole.planes(d)[layers[d].start..=layers[d].end].to_vec()))?;
        let (shape, below) = (cells.shape(), layers.map(|layers| layers.start));
        let number = |cell| ravel(from_fn(|d| unravel(cell, shape)[d] + below[d]), counts) as u32;
        let numbers = (0..shape.iter().product()).map(number).collect();

        let (owned, strides) = (owned_block(block, below, counts, degree), self.strides().unwrap_or_default());
        let ([nx, ny, nz], [x, y, z]) = (axes.map(|d| shape[d] * degree + 1), axes.map(|d| owned[d].clone()));
        let (corner, mut runs) =
            ((0..3).map(|d| below[d] * degree * strides[d]).sum::<usize>(), [Vec::new(), Vec::new()]);
        for (j, k) in (0..nz).flat_map(|k| (0..ny).map(move |j| (j, k))) {
            let (key, index) = (corner + j * strides[axes[1]] + k * strides[axes[2]], (k * ny + j) * nx);
            let own = if y.contains(&j) && z.contains(&k) { x.clone() } else { 0..0 };
            for (list, nodes) in [(1, 0..own.start), (0, own.clone()), (1, own.end..nx)] {
                runs[list].push(Run { key: key + nodes.start, index: index + nodes.start, length: nodes.len() });
            }
        }
        Ok((Layout::Box { cells, axes }, numbers, below, runs.map(Run::joined)))
    }

    /// The same for some patches of a mesh.
    fn patches(&self, mesh: &Mesh, whole: &DofMap, patches: Range<usize>) -> Result<Pieces> {
        let (degree, (places, owned)) = (self.degree(), whole.span(patches.clone()));
        let is_owned = |key: u32| owned.iter().any(|range| range.contains(&(key as usize)));
        // A node of each of a cell's vertices, edges and faces.
        let keys =
            |cell: u32| (0..27).map(move |e| whole.node(cell as usize, unravel(e, [3; 3]).map(|i| [0, 1, degree][i])));
        let touching = whole.order()[..places.start].par_iter().filter(|&&cell| keys(cell).any(is_owned));
        let mut touching: Vec<u32> = touching.copied().collect();
        touching.extend(places.is_empty().then_some(0));
        let mut cells = [&touching, &whole.order()[places]].concat();
        cells.par_sort_unstable();

        let corners: Vec<[u32; 8]> = cells.iter().map(|&cell| mesh.corners()[cell as usize]).collect();
        let mut vertices = corners.as_flattened().to_vec();
        vertices.par_sort_unstable();
        vertices.dedup();
        let renumber = |corners: &[u32; 8]| corners.map(|vertex| vertices.partition_point(|&v| v < vertex) as u32);
        let points = cells.iter().flat_map(|&cell| mesh.cell_points(cell as usize)).copied().collect();
        let mesh = Arc::new(Mesh::new(mesh.order(), corners.par_iter().map(renumber).collect(), points, Vec::new())?);
        let local =
            |patch: &[u32]| Vec::from_iter(patch.iter().map(|&cell| cells.partition_point(|&c| c < cell) as u32));
        let foreign: Vec<u32> = cells
            .par_iter()
            .map(|&cell| keys(cell).rfold(0, |bits, key| bits << 1 | u32::from(!is_owned(key))))
            .collect();
        let claimed = whole.patches()[patches.clone()].iter().map(|patch| local(&whole.order()[patch.cells.clone()]));
        let (mut inner, outer): (Vec<_>, _) =
            claimed.partition(|patch| patch.iter().all(|&c| foreign[c as usize] == 0));
        // Parts that wait for each other's values get there at the same time.
        let rest = inner.split_off(inner.len().min(patches.len() / 4));
        let unswept = touching.chunks(whole.patches()[0].cells.len()).map(local).collect();
        let dofmap = DofMap::staged(&mesh, degree, [unswept, inner, outer, rest], &|cell| foreign[cell as usize])?;

        let (mut keys, mut nodes, mut theirs) = (vec![0; dofmap.nodes()], Vec::new(), Vec::new());
        for (cell, &number) in cells.iter().enumerate() {
            dofmap.extend(cell, &mut nodes);
            whole.extend(number as usize, &mut theirs);
            nodes.drain(..).zip(theirs.drain(..)).for_each(|(node, key)| keys[node as usize] = key);
        }
        let runs = [true, false].map(|own| {
            let nodes = keys.iter().enumerate().filter(|(_, key)| is_owned(**key) == own);
            Run::joined(nodes.map(|(index, &key)| Run { key: key as usize, index, length: 1 }))
        });
        Ok((Layout::General { mesh, dofmap }, cells, [0; 3], runs))
    }

    /// The space that it is a part of.
    pub fn whole(&self) -> &Self {
        self.part.as_ref().map_or(self, |part| &part.whole)
    }

    /// Whether it is a part of another.
    pub fn is_part(&self) -> bool {
        self.part.is_some()
    }

    /// The nodes that it owns, in the order of their keys.
    pub fn owned(&self) -> Vec<Run> {
        let all = || vec![Run { key: 0, index: 0, length: self.nodes() }];
        self.part.as_ref().map_or_else(all, |part| part.runs[0].clone())
    }

    /// The others.
    pub fn ghosts(&self) -> &[Run] {
        self.part.as_ref().map_or(&[], |part| &part.runs[1])
    }

    /// The ghosts that a sweep reads.
    pub fn swept_ghosts(&self) -> Vec<Run> {
        let Layout::General { dofmap, .. } = &self.layout else { return self.ghosts().to_vec() };
        let [_, between] = dofmap.span(dofmap.swept(Reach::All)).1;
        let trim = |run: &Run| {
            let index = run.index.max(between.start);
            let length = run.indices().end.min(between.end).saturating_sub(index);
            (length > 0).then_some(Run { key: run.key + index - run.index, index, length })
        };
        self.ghosts().iter().filter_map(trim).collect()
    }

    /// The node that has a key, if it owns that node.
    #[inline]
    pub fn own_node(&self, key: usize) -> Option<usize> {
        let Some(Part { runs: [runs, _], .. }) = &self.part else { return Some(key) };
        let run = runs[..runs.partition_point(|run| run.key <= key)].last()?;
        (key - run.key < run.length).then(|| run.index + key - run.key)
    }

    /// Gives each node a function of its key.
    pub fn by_key<T: Copy + Default + Send>(&self, value: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
        let Some(part) = &self.part else { return (0..self.nodes()).into_par_iter().map(value).collect() };
        let mut values = vec![T::default(); self.nodes()];
        for run in part.runs.iter().flatten() {
            values[run.indices()].iter_mut().zip(run.key..).for_each(|(slot, key)| *slot = value(key));
        }
        values
    }

    /// The whole's number for one of its cells.
    pub fn whole_cell(&self, cell: usize) -> usize {
        self.part.as_ref().map_or(cell, |part| part.cells[cell] as usize)
    }

    /// Its number for one of the whole's cells, if it has that cell.
    pub fn local_cell(&self, cell: usize) -> Option<usize> {
        self.part.as_ref().map_or(Some(cell), |part| part.cells.binary_search(&(cell as u32)).ok())
    }

    /// The same, if it claims that cell.
    pub fn claimed_cell(&self, cell: usize) -> Option<usize> {
        let claims = match (self.part.as_ref().map(|part| &part.claim), &self.whole().layout) {
            (Some(Claim::Block(block)), Layout::Box { cells, .. }) => {
                block.iter().zip(unravel(cell, cells.shape())).all(|(layers, layer)| layers.contains(&layer))
            }
            (_, Layout::General { dofmap, .. }) => self.claimed_places().contains(&dofmap.place(cell)),
            _ => true,
        };
        claims.then(|| self.local_cell(cell))?
    }

    /// The cells that it claims, each with the whole's number for it, in increasing order.
    pub fn claimed(&self) -> Vec<[usize; 2]> {
        let both = |cell| [cell, self.whole_cell(cell)];
        (0..self.cells()).into_par_iter().map(both).filter(|cell| self.claimed_cell(cell[1]).is_some()).collect()
    }

    /// On a mesh, where the cells that it claims stand in the whole's [order](DofMap::order).
    pub(super) fn claimed_places(&self) -> Range<usize> {
        match (self.part.as_ref().map(|part| &part.claim), &self.whole().layout) {
            (Some(Claim::Patches(patches)), Layout::General { dofmap, .. }) => dofmap.span(patches.clone()).0,
            _ => 0..self.cells(),
        }
    }

    /// On a box, the whole's layers of cells that lie below its own, along each axis.
    pub fn layers_below(&self) -> [usize; 3] {
        self.part.as_ref().map_or([0; 3], |part| part.below)
    }

    /// On a box, the nodes that it owns along each axis.
    pub fn owned_block(&self) -> [Range<usize>; 3] {
        let Layout::Box { cells, .. } = &self.whole().layout else { return Default::default() };
        match &self.part {
            Some(Part { claim: Claim::Block(block), below, .. }) => {
                owned_block(block, *below, cells.shape(), self.degree())
            }
            _ => cells.shape().map(|count| 0..count * self.degree() + 1),
        }
    }

    /// On a box, the coefficient whose value depends on a node's number along an axis of the whole.
    pub fn numbered_line(&self, axis: usize, value: impl Fn(usize) -> f64) -> Coefficient {
        let Layout::Box { cells, .. } = &self.layout else { return Coefficient::Constant(value(0)) };
        let first = self.layers_below()[axis] * self.degree();
        self.line(axis, (first..=first + cells.shape()[axis] * self.degree()).map(value).collect())
    }

    /// Its share of some values for the whole's cells.
    pub fn local_values<T: Copy>(&self, values: &CellValues<T>) -> CellValues<T> {
        match (values, &self.part, &self.layout) {
            (CellValues::Layers(axis, layers), Some(part), Layout::Box { cells, .. }) => {
                CellValues::Layers(*axis, layers[part.below[*axis]..][..cells.shape()[*axis]].to_vec())
            }
            (CellValues::Each(each), Some(part), _) => {
                CellValues::Each(part.cells.iter().map(|&cell| each[cell as usize]).collect())
            }
            _ => values.clone(),
        }
    }

    /// Its share of some of the whole's faces.
    pub fn local_faces(&self, faces: &[Face]) -> Vec<Face> {
        faces
            .iter()
            .filter_map(|&Face { cell, side }| Some(Face { cell: self.local_cell(cell as usize)? as u32, side }))
            .collect()
    }
}

type Pieces = (Layout, Vec<u32>, [usize; 3], [Vec<Run>; 2]);

/// The nodes along each axis that a block owns in a box of `counts` cells, counted from those of the layer `below`.
fn owned_block(block: &[Range<usize>; 3], below: [usize; 3], counts: [usize; 3], degree: usize) -> [Range<usize>; 3] {
    from_fn(|d| match block.iter().any(Range::is_empty) {
        true => 0..0,
        false => {
            (block[d].start - below[d]) * degree
                ..(block[d].end - below[d]) * degree + usize::from(block[d].end == counts[d])
        }
    })
}
