//! The host's side of `general.cu`.

use fem_core::operator::TRILINEAR;
use fem_core::space::DofMap;
use fem_core::{Mesh, Operator, Precision, Result};
use rayon::prelude::*;

use crate::driver::{Argument, Buffer, Queue, Shape};
use crate::source::defines;
use crate::tune;

/// How a kernel shares out the cells.
#[derive(Clone, Copy)]
pub struct Split {
    /// In a block.
    cells: usize,
    /// The blocks in a group.
    group: usize,
    /// By how many groups the update trails the sums.
    lag: usize,
    threads: usize,
    shared: usize,
    residents: usize,
    trilinear: bool,
    pub mode: usize,
    pub finish: usize,
}

impl Split {
    pub fn new(degree: usize, precision: Precision, inputs: usize, trilinear: bool, shared_limit: usize) -> Self {
        let n = degree + 1;
        let each = 2 * n * n * (n | 1) * inputs * precision.bytes();
        let cells = tune("CELLS", [32, 14, 8, 5, 7, 3, 2, 3][degree - 1]).min(shared_limit / each).max(1);
        let threads = (cells * n * n).next_multiple_of(32);
        Self {
            cells,
            group: tune("GROUP", 128),
            lag: tune("LAG", 12),
            threads,
            shared: cells * each,
            residents: tune("BLOCKS", (512 / threads).max(1)),
            trilinear,
            mode: tune("MODE", 0),
            finish: tune("FINISH", 3),
        }
    }

    pub fn source(self) -> String {
        let constants = [
            ("CELLS", self.cells),
            ("GROUP", self.group),
            ("LAG", self.lag),
            ("BLOCKS", self.residents),
            ("TRILINEAR", self.trilinear.into()),
            ("PREFETCH", tune("PREFETCH", 1)),
            ("MODE", self.mode),
            ("FINISH", self.finish),
        ];
        defines(&constants) + include_str!("../kernels/general.cu")
    }
}

/// The general operator on the device.
pub struct CellSweep {
    pub blocks: Buffer,
    geometry: Buffer,
    sums: Buffer,
}

/// What one kernel needs to keep its update behind its sums.
pub struct Schedule {
    pub shape: Shape,
    ranges: Buffer,
    finished: Buffer,
    cells: usize,
}

impl CellSweep {
    pub fn new(queue: &Queue, operator: &Operator, mesh: &Mesh, dofmap: &DofMap) -> Result<Self> {
        let words = |block: &fem_core::space::Block| {
            let [x, y, z] = block.strides.map(i8::cast_unsigned);
            [block.base, u32::from_le_bytes([x, y, z, 0])]
        };
        let blocks: Vec<[u32; 2]> = dofmap.blocks().as_flattened().par_iter().map(words).collect();
        // Trilinear cells are padded for wide loads.
        let each = if mesh.order() == 1 { TRILINEAR + 2 } else { 6 * operator.space().basis().size().pow(3) };
        let mut geometry = queue.zeros(mesh.cells() * each * queue.precision.bytes())?;
        let batch = (1 << 22) / each;
        let mut values = vec![0.0; batch.min(mesh.cells()) * each];
        for (index, cells) in dofmap.order().chunks(batch).enumerate() {
            values.par_chunks_mut(each).zip(cells).for_each(|(values, &cell)| {
                values.iter_mut().zip(operator.geometry(mesh, cell as usize)).for_each(|(to, value)| *to = value);
            });
            queue.write_reals(&mut geometry, index * batch * each, &values[..cells.len() * each])?;
        }
        Ok(Self { blocks: queue.upload(blocks.as_flattened())?, geometry, sums: queue.zeros(0)? })
    }

    pub fn schedule(&mut self, queue: &Queue, dofmap: &DofMap, split: Split, inputs: usize) -> Result<Schedule> {
        let bytes = dofmap.nodes() * inputs * queue.precision.bytes();
        if self.sums.len() < bytes {
            self.sums = queue.zeros(0)?;
            self.sums = queue.zeros(bytes)?;
        }
        let (cells, patches) = (dofmap.order().len(), dofmap.patches());
        // A group may update the nodes of the patches that lie wholly in the groups up to `lag` before it. The last
        // groups have no cells.
        let groups = cells.div_ceil(split.cells * split.group) + split.lag;
        let complete = |group: usize| {
            let summed = group.saturating_sub(split.lag) * split.cells * split.group;
            match patches.get(patches.partition_point(|patch| patch.cells.end <= summed)) {
                Some(patch) => patch.interior.start as u32 / 32 * 32,
                None => dofmap.nodes() as u32,
            }
        };
        let ranges: Vec<u32> = (0..=groups).map(complete).collect();
        let blocks = if split.mode == 0 { groups * split.group } else { cells.div_ceil(split.cells) };
        let shape = Shape { blocks: [blocks, 1], threads: split.threads, shared: split.shared };
        Ok(Schedule { shape, ranges: queue.upload(&ranges)?, finished: queue.zeros(4 * groups)?, cells })
    }

    /// Readies a schedule for a launch, and returns the kernel's argument.
    pub fn start(&self, queue: &Queue, schedule: &mut Schedule) -> Result<Argument> {
        queue.clear(&mut schedule.finished)?;
        let buffers = [&self.blocks, &self.geometry, &self.sums, &schedule.ranges, &schedule.finished];
        Ok(Argument::default().pointers(buffers.map(|buffer| queue.address(buffer))).counts([schedule.cells]))
    }
}
