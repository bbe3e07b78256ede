//! Which cells touch which, and uniform refinement.

use std::array::from_fn;

use rayon::prelude::*;

use super::{Face, Group, Mesh};
use crate::space::DofMap;
use crate::vector::{ravel, unravel};
use crate::{Error, Result};

/// The cells around each vertex.
pub(crate) struct Adjacency<'a> {
    corners: &'a [[u32; 8]],
    offsets: Vec<usize>,
    cells: Vec<u32>,
}

impl<'a> Adjacency<'a> {
    pub fn new(corners: &'a [[u32; 8]]) -> Self {
        let vertices = corners.as_flattened();
        let mut offsets = vec![0; vertices.iter().max().map_or(0, |&last| last as usize) + 2];
        vertices.iter().for_each(|&vertex| offsets[vertex as usize] += 1);
        (1..offsets.len()).for_each(|vertex| offsets[vertex] += offsets[vertex - 1]);
        let mut cells = vec![0; vertices.len()];
        for (slot, &vertex) in vertices.iter().enumerate() {
            offsets[vertex as usize] -= 1;
            cells[offsets[vertex as usize]] = (slot / 8) as u32;
        }
        Self { corners, offsets, cells }
    }

    /// The cells around one corner of `cell`, itself included, each with a bit for every corner of `cell` that it has.
    pub fn around(&self, cell: usize, corner: usize) -> impl Iterator<Item = (u32, u8)> {
        let own = self.corners[cell];
        let vertex = own[corner] as usize;
        self.cells[self.offsets[vertex]..self.offsets[vertex + 1]].iter().map(move |&other| {
            let theirs = self.corners[other as usize];
            let has = |vertex| theirs.iter().fold(false, |found, &v| found | (v == vertex));
            (other, (0..8).fold(0, |bits, c| bits | u8::from(has(own[c])) << c))
        })
    }
}

impl Mesh {
    /// The faces that belong to one cell only, sorted.
    pub fn boundary_faces(&self) -> Vec<Face> {
        let adjacency = Adjacency::new(&self.corners);
        let lonely = |face: &Face| {
            let corners = face.corners();
            let bits = corners.iter().fold(0, |bits, c| bits | 1 << c);
            adjacency.around(face.cell as usize, corners[0]).filter(|(_, shared)| shared & bits == bits).count() == 1
        };
        let faces =
            (0..self.cells() as u32).into_par_iter().flat_map_iter(|cell| (0..6).map(move |side| Face { cell, side }));
        faces.filter(lonely).collect()
    }

    /// For each cell, whether it can be reached from `seed` by way of shared vertices, through `open` cells only.
    pub fn connected(&self, seed: usize, open: impl Fn(usize) -> bool) -> Vec<bool> {
        let Adjacency { offsets, cells, .. } = Adjacency::new(&self.corners);
        let (mut reached, mut front) = (vec![false; self.cells()], vec![seed]);
        reached[seed] = true;
        while let Some(cell) = front.pop() {
            for vertex in self.corners[cell].map(|vertex| vertex as usize) {
                for other in cells[offsets[vertex]..offsets[vertex + 1]].iter().map(|&other| other as usize) {
                    if !reached[other] && open(other) {
                        reached[other] = true;
                        front.push(other);
                    }
                }
            }
        }
        reached
    }

    /// Splits every cell into `parts` along each axis, from 1 to 8. Shapes and groups are kept exactly.
    pub fn refined(&self, parts: usize) -> Result<Self> {
        if !(1..=8).contains(&parts) {
            return Err(Error::Invalid(format!("a cell can be split into 1 to 8 parts along an axis, not {parts}")));
        }
        // The nodes of a space of that degree are the new vertices.
        let dofmap = DofMap::new(self, parts)?;
        let (order, each) = (self.order(), parts.pow(3));
        let children = || (0..self.cells() * each).into_par_iter().map(|c| (c / each, unravel(c % each, [parts; 3])));
        let corners = children().map(|(cell, at)| from_fn(|c| dofmap.node(cell, from_fn(|d| at[d] + (c >> d & 1)))));
        let points = children().flat_map_iter(|(cell, at)| {
            (0..(order + 1).pow(3)).map(move |q| {
                let step = unravel(q, [order + 1; 3]);
                self.position(cell, from_fn(|d| (at[d] * order + step[d]) as f64 / (parts * order) as f64))
            })
        });
        let child = |cell: u32, at| cell * each as u32 + ravel(at, [parts; 3]) as u32;
        let lattice = || (0..each).map(|c| unravel(c, [parts; 3]));
        let on_face = |face: Face| {
            let touching = lattice().filter(move |at| at[face.axis()] == usize::from(face.side % 2) * (parts - 1));
            touching.map(move |at| Face { cell: child(face.cell, at), side: face.side })
        };
        let groups = self.groups.iter().map(|group| Group {
            cells: group.cells.iter().flat_map(|&cell| lattice().map(move |at| child(cell, at))).collect(),
            faces: group.faces.iter().copied().flat_map(on_face).collect(),
            name: group.name.clone(),
            ..*group
        });
        Self::new(order, corners.collect(), points.collect(), groups.collect())
    }
}
