//! Samples the field at the centres of a scan's voxels.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;

use fem_core::sample::Sampler;
use fem_core::space::{Lattice, Location};
use fem_core::vector::{chord, unravel};
use fem_core::{Backend, Field, Point, bulk};
use rayon::prelude::*;

use super::medium::Medium;
use super::solution::{Levels, Measure, parts_at};
use crate::Result;
use crate::case::Case;
use crate::outcome::ScanField;
use crate::scan::Grid;
use crate::setup::Cells;

/// How many of a scan's voxels get results, which is known before there are any cells.
#[derive(Clone, Copy, Debug)]
pub struct ScanSize {
    all: f64,
    /// The number in the domain.
    inside: f64,
    is_aligned: bool,
}

impl ScanSize {
    pub fn new(grid: &Grid, region: [Point; 2]) -> Self {
        let inside = row_ranges(grid, region).map(|range| range.len() as f64).sum();
        Self { all: grid.count() as f64, inside, is_aligned: grid.aligned_axes().is_some() }
    }

    /// The bytes needed on a device whose numbers have `value` bytes, and those needed on the host.
    pub fn bytes(self, value: f64) -> [f64; 2] {
        let [device, host] = if self.is_aligned { [3.0 * value, 16.0] } else { [32.0 + value, 64.0] };
        [self.inside * device, self.inside * host + self.all * 14.0]
    }
}

/// The voxels of one row of a scan that are in the domain, and their samples.
#[derive(Default)]
struct Row {
    inside: Range<usize>,
    /// The sample of the first of them.
    first: usize,
    /// From each one's sample to the next one's.
    stride: usize,
}

/// The field on the grid of a case's first scan, if it has one, and the codes of its tissues.
pub fn on_scan(
    backend: &mut dyn Backend,
    case: &Case,
    medium: &Medium,
    parts: &[Field],
) -> Result<Option<(BTreeMap<String, i16>, ScanField)>> {
    let cells = medium.cells;
    let Some((paint, grid)) = cells.paint.as_ref().and_then(|paint| Some((paint, paint.scans().next()?))) else {
        return Ok(None);
    };
    let (sampler, rows) = match grid.aligned_axes() {
        Some(axes) => aligned(backend, cells, grid, axes)?,
        None => oblique(backend, cells, grid)?,
    };
    let (team, mut samples) = (cells.share.team(), Vec::new());
    if let Some(sampler) = sampler {
        let read = |&part: &Field| Ok(team.arrange(&sampler, sampler.read(backend, part)?, 0.0));
        samples = parts.iter().map(read).collect::<Result<_>>()?;
        sampler.free(backend);
    }

    // The background is 0, as in a file of labels.
    let background = medium.tissues.iter().position(|name| *name == case.medium.background).unwrap_or(0);
    let code = |tissue: usize| if tissue == background { 0 } else { tissue as i16 + i16::from(tissue < background) };
    let (length, count) = (grid.shape[0], if team.is_first() { grid.count() } else { 0 });
    let ([mut amplitude, mut negative, mut intensity], mut tissues) =
        (from_fn(|_| bulk::huge(vec![0.0; count])), bulk::huge(vec![0; count]));
    let fields = [&mut amplitude, &mut negative, &mut intensity].map(|field| field.par_chunks_mut(length));
    let ([first, second, third], is_sine) = (fields, parts.len() == 2);
    (first, second, third, tissues.par_chunks_mut(length), &rows).into_par_iter().enumerate().for_each(
        |(index, (amplitude, negative, intensity, tissues, row))| {
            let [_, j, k] = unravel(index * length, grid.shape).map(|i| i as f64);
            for (i, tissue) in tissues.iter_mut().enumerate() {
                let matter = medium.kinds[paint.anywhere(grid.to_world([i as f64, j, k])) as usize];
                *tissue = code(matter.tissue.into());
                if row.inside.contains(&i) {
                    let sample = row.first + (i - row.inside.start) * row.stride;
                    let levels = Levels::new(parts_at(&samples, sample), matter);
                    (amplitude[i], intensity[i]) = (levels.of(Measure::Amplitude) as f32, levels.intensity() as f32);
                    if !is_sine {
                        negative[i] = levels.of(Measure::PeakNegative) as f32;
                    }
                }
            }
        },
    );
    let codes = medium.tissues.iter().enumerate().map(|(tissue, name)| (name.clone(), code(tissue))).collect();
    let peak_negative = (!is_sine).then_some(negative);
    Ok(Some((
        codes,
        ScanField {
            grid: grid.clone(),
            amplitude,
            peak_negative,
            intensity,
            max_temperature: None,
            cem43: None,
            tissues,
        },
    )))
}

/// Of `count` points in a line, those in the box between two corners. A thousandth of a step is taken for rounding.
fn within(start: Point, step: Point, count: usize, [low, high]: [Point; 2]) -> Range<usize> {
    let margin = 1e-3 * fem_core::vector::norm(step);
    let [from, to] = chord(start, step, [low.map(|x| x - margin), high.map(|x| x + margin)]).unwrap_or([-1.0; 2]);
    let end = ((to.floor() + 1.0) as usize).min(count);
    (from.ceil() as usize).min(end)..end
}

/// For each row of a scan, its voxels in the box between two corners.
fn row_ranges(grid: &Grid, region: [Point; 2]) -> impl Iterator<Item = Range<usize>> {
    let (step, length) = (grid.axes()[0], grid.shape[0]);
    (0..grid.count()).step_by(length).map(move |voxel| within(centre(grid, voxel), step, length, region))
}

fn centre(grid: &Grid, voxel: usize) -> Point {
    grid.to_world(unravel(voxel, grid.shape).map(|i| i as f64))
}

/// For a scan whose indices run along the given `axes`: its voxels in the domain are a lattice.
fn aligned(
    backend: &mut dyn Backend,
    cells: &Cells,
    grid: &Grid,
    axes: [usize; 3],
) -> Result<(Option<Sampler>, Vec<Row>)> {
    let ([low, high], origin, steps) = (cells.region, grid.to_world([0.0; 3]), grid.axes());
    let mut lattice = Lattice { origin: low, spacing: [1.0; 3], shape: [0; 3] };
    let ranges: [Range<usize>; 3] = from_fn(|index| {
        let (d, step) = (axes[index], steps[index][axes[index]]);
        let range = within([origin[d]; 3], [step; 3], grid.shape[index], [[low[d]; 3], [high[d]; 3]]);
        let [first, last] =
            [range.start as f64, range.end as f64 - 1.0].map(|i| (origin[d] + i * step).clamp(low[d], high[d]));
        let spacing = (last - first) / (range.len() as f64 - 1.0).max(1.0);
        (lattice.origin[d], lattice.spacing[d], lattice.shape[d]) = (first, spacing, range.len());
        range
    });
    let strides = axes.map(|d| lattice.shape[..d].iter().product::<usize>());
    let row = |index: usize| {
        let at = unravel(index * grid.shape[0], grid.shape);
        let first = (1..3).map(|d| ranges[d].contains(&at[d]).then(|| (at[d] - ranges[d].start) * strides[d]));
        let row = |first| Row { inside: ranges[0].clone(), first, stride: strides[0] };
        first.sum::<Option<usize>>().map(row).unwrap_or_default()
    };
    let sampler = (lattice.count() > 0).then(|| Sampler::new(backend, lattice)).transpose()?;
    Ok((sampler, (0..grid.shape[1] * grid.shape[2]).map(row).collect()))
}

/// For any scan: its voxels in the domain are located one by one.
fn oblique(backend: &mut dyn Backend, cells: &Cells, grid: &Grid) -> Result<(Option<Sampler>, Vec<Row>)> {
    let ([low, high], mut count) = (cells.region, 0);
    let row = |inside: Range<usize>| {
        count += inside.len();
        Row { first: count - inside.len(), inside, stride: 1 }
    };
    let rows: Vec<Row> = row_ranges(grid, cells.region).map(row).collect();
    let locate = |sample: usize| -> Location {
        let index = rows.partition_point(|row| row.first <= sample) - 1;
        let point = centre(grid, index * grid.shape[0] + rows[index].inside.start + sample - rows[index].first);
        cells.space.locate(from_fn(|d| point[d].clamp(low[d], high[d]))).expect("the cells cover the box")
    };
    Ok(((count > 0).then(|| Sampler::among(backend, count, locate)).transpose()?, rows))
}
