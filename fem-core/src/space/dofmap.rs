//! Numbers the nodes of any hexahedral mesh from its topology.
//!
//! A cell has 27 entities: 8 vertices, 12 edges, 6 faces and its inside. Entity `a + 3 b + 9 c` lies at the low end
//! of an axis for the digit 0, spans it for 1 and lies at its high end for 2. Cells are put in an order that keeps
//! neighbours close, and that order is cut into patches. The nodes inside cells come first, cell after cell: a sweep
//! can update them at once. Every other entity belongs to the last cell that touches it.

use std::array::from_fn;
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::MAX_NODES;
use crate::backend::Reach;
use crate::mesh::{Adjacency, Mesh};
use crate::vector::{Point, bounds, ravel, unravel};
use crate::{Error, Result, bulk};

/// Where an entity's nodes are: the cell's node `(i, j, k)` is `base + i s[0] + j s[1] + k s[2]`, modulo 2^32.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    /// The number that the cell's node `(0, 0, 0)` would have.
    pub base: u32,
    /// The steps `s`.
    pub strides: [i8; 3],
}

impl Block {
    #[inline]
    fn node(self, at: [usize; 3]) -> u32 {
        self.base.wrapping_add_signed((0..3).map(|d| at[d] as i32 * i32::from(self.strides[d])).sum())
    }

    /// The block with `strides` that gives the cell's node `at` the number `node`.
    fn through(at: [usize; 3], node: u32, strides: [i8; 3]) -> Self {
        Self { base: node.wrapping_sub(Self { base: 0, strides }.node(at)), strides }
    }
}

/// Neighbouring cells that fit in a cache, and the nodes that they are the last to touch.
#[derive(Clone, Debug)]
pub struct Patch {
    /// A range of [`DofMap::order`].
    pub cells: Range<usize>,
    /// The nodes that no other patch touches: those inside its cells, and those between them.
    pub interior: [Range<usize>; 2],
    /// The nodes that earlier patches, or other parts, touch too. They follow those between its cells.
    pub border: Range<usize>,
}

impl Patch {
    /// The number of its interior nodes.
    pub fn finished(&self) -> usize {
        self.interior[0].len() + self.interior[1].len()
    }
}

/// The numbers of each cell's nodes.
#[derive(Clone, Debug)]
pub struct DofMap {
    degree: usize,
    order: Vec<u32>,
    places: Vec<u32>,
    blocks: Vec<[Block; 27]>,
    patches: Vec<Patch>,
    /// The first patch that [`Reach::Inner`] sweeps, and those of the next two stages.
    stages: [usize; 3],
}

/// The entity that is a cell's inside.
const INSIDE: usize = 13;

/// The first and the last place, in the sweep's order, of the cells that touch an entity.
type Touch = [u32; 2];

/// For each entity, a bit for each of the cell's corners that it has.
fn corner_bits() -> [u8; 27] {
    let has = |entity, c: usize| (0..3).all(|d| [1, 2 * (c >> d & 1)].contains(&unravel(entity, [3; 3])[d]));
    from_fn(|entity| (0..8).filter(|&c| has(entity, c)).fold(0, |bits, c| bits | 1 << c))
}

/// Orders cells by halving their cloud across its longest side again and again, never inside a patch.
fn bisect(cells: &mut [(Point, u32)], patch: usize) {
    if cells.len() < 2 {
        return;
    }
    let [low, high] = bounds(cells.iter().map(|cell| cell.0));
    let axis = (0..3).max_by(|&a, &b| (high[a] - low[a]).total_cmp(&(high[b] - low[b]))).unwrap_or(0);
    let middle = if cells.len() > patch { (cells.len() / 2).next_multiple_of(patch) } else { cells.len() / 2 };
    // Checkpoints rely on the numbering, so no tie is left to the library's choice.
    let key = |&(centre, cell): &(Point, u32)| ([0, 1, 2].map(|d| centre[(axis + d) % 3]), cell);
    cells.select_nth_unstable_by(middle, |a, b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));
    let (first, second) = cells.split_at_mut(middle);
    if middle > patch {
        rayon::join(|| bisect(first, patch), || bisect(second, patch));
    } else {
        bisect(first, patch);
        bisect(second, patch);
    }
}

/// Numbers the entities of a cell that have a bit in `entities`, from `next` on.
///
/// As many as form a brick are numbered as one lattice, which keeps a face and its edges together in memory.
fn number(degree: usize, mut entities: u32, next: &mut usize, blocks: &mut [Block; 27]) {
    while entities != 0 {
        // Faces first, those across z before the others.
        let seed = [4, 22, 10, 16, 12, 14]
            .into_iter()
            .find(|face| entities >> face & 1 == 1)
            .unwrap_or(entities.trailing_zeros() as usize);
        let mut digits = unravel(seed, [3; 3]).map(|digit| [digit, digit]);
        let members = |digits: [[usize; 2]; 3]| {
            let along = |d: usize, step: usize, bits: u32| {
                (digits[d][0]..=digits[d][1]).fold(0, |all, i| all | bits << (i * step))
            };
            along(2, 9, along(1, 3, along(0, 1, 1)))
        };
        for (d, end) in (0..3).flat_map(|d| [(d, 0), (d, 1)]) {
            let mut grown = digits;
            grown[d][end] = 2 * end;
            if digits[d][0] <= 1 && digits[d][1] >= 1 && members(grown) & !entities == 0 {
                digits = grown;
            }
        }
        let first = digits.map(|[low, _]| [0, 1, degree][low]);
        let sizes: [usize; 3] = from_fn(|d| [1, degree, degree + 1][digits[d][1]] - first[d]);
        let block = Block::through(first, *next as u32, [1, sizes[0], sizes[0] * sizes[1]].map(|s| s as i8));
        (0..27).filter(|entity| members(digits) >> entity & 1 == 1).for_each(|entity| blocks[entity] = block);
        *next += sizes.iter().product::<usize>();
        entities &= !members(digits);
    }
}

/// An entity's block as a cell sees it, from the blocks of the cell that owns it. `None` if the entity's vertices
/// are not an entity of the owner too.
fn turn(degree: usize, entity: usize, own: &[u32; 8], owner: (&[u32; 8], &[Block; 27])) -> Option<Block> {
    let theirs = |corner: usize| {
        let matches = (0..8).fold(0u8, |bits, c| bits | u8::from(owner.0[c] == own[corner]) << c);
        (matches != 0).then(|| matches.trailing_zeros() as usize)
    };
    let digits = unravel(entity, [3; 3]);
    let origin = (0..3).fold(0, |corner, d| corner | (digits[d] / 2) << d);
    // The owner's axis, as a bit, for each one that the entity spans.
    let (their_origin, mut moves) = (theirs(origin)?, [0; 3]);
    for d in (0..3).filter(|&d| digits[d] == 1) {
        moves[d] = Some(theirs(origin | 1 << d)? ^ their_origin).filter(|moved| moved.is_power_of_two())?;
    }
    let (spanned, last) = (moves[0] | moves[1] | moves[2], (0..3).fold(0, |c, d| c | digits[d].min(1) << d));
    if theirs(last)? != their_origin ^ spanned {
        return None;
    }
    let block =
        owner.1[ravel(from_fn(|d| if spanned >> d & 1 == 1 { 1 } else { 2 * (their_origin >> d & 1) }), [3; 3])];
    let strides = moves.map(|moved| {
        let stride = block.strides.get(moved.trailing_zeros() as usize).copied().unwrap_or(0);
        if their_origin & moved == 0 { stride } else { -stride }
    });
    let lattice = |corner| unravel(corner, [2; 3]).map(|i| i * degree);
    Some(Block::through(lattice(origin), block.node(lattice(their_origin)), strides))
}

impl DofMap {
    pub(crate) fn new(mesh: &Mesh, degree: usize) -> Result<Self> {
        let cells = mesh.cells();
        // A patch has under 2^16 nodes, and a small mesh still has enough patches to share among threads.
        let size = 1 << (32768 / (degree + 1).pow(3)).min(cells / 16).max(16).ilog2();
        let mut cloud: Vec<_> = (0..cells).into_par_iter().map(|c| (mesh.position(c, [0.5; 3]), c as u32)).collect();
        bisect(&mut cloud, size);
        let patches = cloud.chunks(size).map(|patch| patch.iter().map(|cell| cell.1).collect()).collect();
        Self::staged(mesh, degree, [Vec::new(), patches, Vec::new(), Vec::new()], &|_| 0)
    }

    /// The numbering for given patches: those that are not swept, and those of each stage of a pass. For each cell,
    /// `foreign` has a bit for each entity whose sums another part needs.
    pub(super) fn staged(
        mesh: &Mesh,
        degree: usize,
        patches: [Vec<Vec<u32>>; 4],
        foreign: &(dyn Fn(u32) -> u32 + Sync),
    ) -> Result<Self> {
        let (cells, stages) = (mesh.cells(), from_fn(|stage| patches[..=stage].iter().map(Vec::len).sum()));
        let (patches, mut end) = (patches.concat(), 0);
        let span = |patch: &Vec<u32>| {
            end += patch.len();
            end - patch.len()..end
        };
        let (spans, order) = (Vec::from_iter(patches.iter().map(span)), patches.concat());
        let mut places = vec![0; cells];
        order.iter().enumerate().for_each(|(place, &cell)| places[cell as usize] = place as u32);
        let corners: Vec<[u32; 8]> = order.par_iter().map(|&cell| mesh.corners()[cell as usize]).collect();

        let touches = touches(&corners, &|place| foreign(order[place]));
        let (owned, patches) = number_patches(degree, &spans, &touches)?;
        let misfit = OnceLock::new();
        let cell_blocks = |place: usize| {
            let mut blocks = owned[place];
            for (entity, [_, last]) in touches[place].into_iter().enumerate().filter(|(_, t)| t[1] as usize != place) {
                match turn(degree, entity, &corners[place], (&corners[last as usize], &owned[last as usize])) {
                    Some(block) => blocks[entity] = block,
                    None => _ = misfit.set(mesh.position(order[place] as usize, [0.5; 3])),
                }
            }
            blocks
        };
        let blocks = (0..cells).into_par_iter().map(cell_blocks).collect();
        if let Some(centre) = misfit.get() {
            return Err(Error::Invalid(format!("the cell at {centre:.6?} does not meet its neighbours face to face")));
        }
        bulk::discard((touches, owned));
        Ok(Self { degree, order, places, blocks, patches, stages })
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.patches.last().map_or(0, |patch| patch.border.end)
    }

    /// The cells in the order in which a sweep should visit them.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// Where a cell stands in [`Self::order`].
    pub fn place(&self, cell: usize) -> usize {
        self.places[cell] as usize
    }

    /// The blocks of each cell's entities, in [`Self::order`].
    pub fn blocks(&self) -> &[[Block; 27]] {
        &self.blocks
    }

    /// The patches, which cover the cells and the nodes in order.
    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    /// The patches that a stage of a pass sweeps. A part sweeps only the cells that it claims, which come last.
    pub fn swept(&self, reach: Reach) -> Range<usize> {
        let ([inner, outer, rest], end) = (self.stages, self.patches.len());
        match reach {
            Reach::All => inner..end,
            Reach::Inner => inner..outer,
            Reach::Outer => outer..rest,
            Reach::Rest => rest..end,
            Reach::Finish => end..end,
        }
    }

    /// For some patches: their cells' places, and the nodes inside and between cells that they are the last to touch.
    pub fn span(&self, patches: Range<usize>) -> (Range<usize>, [Range<usize>; 2]) {
        let patches = &self.patches[patches];
        let Some((first, last)) = patches.first().zip(patches.last()) else { return Default::default() };
        let nodes = [first.interior[0].start..last.interior[0].end, first.interior[1].start..last.border.end];
        (first.cells.start..last.cells.end, nodes)
    }

    /// The number of a cell's node.
    #[inline]
    pub fn node(&self, cell: usize, at: [usize; 3]) -> u32 {
        self.blocks[self.place(cell)][ravel(at.map(|i| self.digit(i)), [3; 3])].node(at)
    }

    #[inline]
    fn digit(&self, index: usize) -> usize {
        usize::from(index > 0) + usize::from(index == self.degree)
    }

    /// Appends the numbers of all of a cell's nodes.
    pub(super) fn extend(&self, cell: usize, nodes: &mut Vec<u32>) {
        let (blocks, n, start) = (&self.blocks[self.place(cell)], self.degree + 1, nodes.len());
        nodes.resize(start + n.pow(3), 0);
        let mut rows = nodes[start..].chunks_exact_mut(n);
        for k in 0..n {
            for (j, row) in (0..n).zip(&mut rows) {
                let [low, middle, high] = from_fn(|a| blocks[a + 3 * self.digit(j) + 9 * self.digit(k)]);
                let mut node = middle.node([0, j, k]);
                row[1..].fill_with(|| {
                    node = node.wrapping_add_signed(middle.strides[0].into());
                    node
                });
                (row[0], row[n - 1]) = (low.node([0, j, k]), high.node([n - 1, j, k]));
            }
        }
    }
}

/// An entity that has a bit in `foreign` counts as first touched beyond all patches.
fn touches(corners: &[[u32; 8]], foreign: &(dyn Fn(usize) -> u32 + Sync)) -> Vec<[Touch; 27]> {
    let (adjacency, bits) = (Adjacency::new(corners), corner_bits());
    // For each set of a cell's corners, a bit for each entity that has no others.
    let within: [u32; 256] =
        from_fn(|shared| (0..27).filter(|&e| bits[e] & !(shared as u8) == 0).fold(0, |all, e| all | 1 << e));
    let cell_touches = |place: usize| {
        let mut touches = [[place as u32; 2]; 27];
        for corner in 0..8 {
            for (other, shared) in adjacency.around(place, corner) {
                // Each neighbour counts once, at the first corner that it shares.
                let counts = shared.trailing_zeros() as usize == corner && other as usize != place;
                let mut entities = if counts { within[usize::from(shared)] } else { 0 };
                while entities != 0 {
                    let touch = &mut touches[entities.trailing_zeros() as usize];
                    (*touch, entities) = ([touch[0].min(other), touch[1].max(other)], entities & (entities - 1));
                }
            }
        }
        let foreign = foreign(place);
        (0..27).filter(|entity| foreign >> entity & 1 == 1).for_each(|entity| touches[entity][0] = u32::MAX);
        touches
    };
    (0..corners.len()).into_par_iter().map(cell_touches).collect()
}

/// Numbers the entities that each cell owns, patch by patch.
fn number_patches(
    degree: usize,
    spans: &[Range<usize>],
    touches: &[[Touch; 27]],
) -> Result<(Vec<[Block; 27]>, Vec<Patch>)> {
    let mut owned: Vec<_> = rayon::iter::repeat_n([Block::default(); 27], touches.len()).collect();
    let mut rest = &mut owned[..];
    let mut shares = Vec::from_iter(spans.iter().map(|cells| rest.split_off_mut(..cells.len()).unwrap_or_default()));
    let number_patch = |(blocks, cells): (&mut &mut [[Block; 27]], &Range<usize>)| {
        let mut next = 0;
        [true, false].map(|interior| {
            for (place, blocks) in cells.clone().zip(blocks.iter_mut()) {
                let wanted =
                    |[first, last]: Touch| last as usize == place && cells.contains(&(first as usize)) == interior;
                let entities =
                    (0..27).filter(|&e| e != INSIDE && wanted(touches[place][e])).fold(0, |bits, e| bits | 1 << e);
                number(degree, entities, &mut next, blocks);
            }
            next
        })
    };
    let counts: Vec<[usize; 2]> = shares.par_iter_mut().zip(spans).map(number_patch).collect();
    let inside = (degree - 1).pow(3);
    let (mut patches, mut start) = (Vec::new(), touches.len() * inside);
    for (cells, [interior, all]) in spans.iter().cloned().zip(counts) {
        let (border, interior) =
            (start + interior..start + all, [cells.start * inside..cells.end * inside, start..start + interior]);
        patches.push(Patch { cells, interior, border });
        start += all;
    }
    if start > MAX_NODES {
        return Err(super::too_many_nodes(start as f64));
    }
    shares.into_par_iter().zip(&patches).for_each(|(blocks, patch)| {
        for (place, blocks) in patch.cells.clone().zip(blocks) {
            blocks.iter_mut().for_each(|block| block.base = block.base.wrapping_add(patch.interior[1].start as u32));
            number(degree, 1 << INSIDE, &mut (place * inside), blocks);
        }
    });
    Ok((owned, patches))
}
