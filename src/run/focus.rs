//! Finds the largest amplitude between the nodes, and slices the field through it.

use std::array::from_fn;

use fem_core::basis::contract;
use fem_core::sample::Sampler;
use fem_core::space::Lattice;
use fem_core::vector::{dot, sub, unravel};
use fem_core::{Backend, CellValues, Field, Point};
use rayon::prelude::*;

use crate::Result;
use crate::outcome::Spot;
use crate::picture::Slice;
use crate::setup::{Cells, Site};

/// The focus, in the `target`, and the peak, anywhere in the region of interest. `parts` are the real and imaginary
/// parts of the amplitude at the nodes.
pub fn focus_and_peak(cells: &Cells, target: &CellValues<bool>, site: &Site, parts: &[Vec<f64>; 2]) -> [Spot; 2] {
    let space = &cells.space;
    let strongest_node = |nodes: &mut Vec<u32>, cell: usize| {
        cells.part(cell)?;
        space.cell_nodes(cell, nodes);
        let square = |&node: &u32| parts[0][node as usize].powi(2) + parts[1][node as usize].powi(2);
        Some((nodes.iter().map(square).fold(0.0, f64::max).sqrt(), cell))
    };
    let mut ranked: Vec<(f64, usize)> =
        (0..space.cells()).into_par_iter().map_init(Vec::new, strongest_node).flatten_iter().collect();
    ranked.par_sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = |wanted: &(dyn Fn(usize) -> bool + Sync)| {
        // A crest between nodes can be 40% above them. In a field that is even all over, a few hundred cells do.
        let (mut ranked, mut spots) = (ranked.iter().filter(|cell| wanted(cell.1)).take(512), Vec::<Spot>::new());
        let highest = |spots: &[Spot]| spots.iter().map(|spot| spot.pressure).fold(0.0, f64::max);
        loop {
            let batch: Vec<_> = ranked.by_ref().take(32).filter(|cell| 1.4 * cell.0 >= highest(&spots)).collect();
            if batch.is_empty() {
                break;
            }
            spots.par_extend(batch.par_iter().filter_map(|cell| summit(cells, cell.1, parts)));
        }
        // Of equal peaks, such as a piston has along its axis, the last is the one that is meant.
        let depth = |spot: &&Spot| dot(sub(spot.position, site.centre), site.axis);
        let equal = spots.iter().filter(|spot| spot.pressure >= (1.0 - 1e-4) * highest(&spots));
        equal
            .max_by(|a, b| depth(a).total_cmp(&depth(b)))
            .copied()
            .unwrap_or(Spot { pressure: 0.0, position: site.centre })
    };
    let focus = best(&|cell| target.at(space, cell));
    let peak = if target.values() == [true] { focus } else { best(&|_| true) };
    [focus, if peak.pressure > focus.pressure { peak } else { focus }]
}

/// The largest amplitude in a cell's part of the region of interest, by ever finer lattices.
fn summit(cells: &Cells, cell: usize, parts: &[Vec<f64>; 2]) -> Option<Spot> {
    let (space, [low, high]) = (&cells.space, cells.part(cell)?);
    let values = parts.each_ref().map(|part| space.cell_values(cell, part));
    let (mut xi, mut reach, mut pressure): (Point, Point, f64) =
        (from_fn(|d| (low[d] + high[d]) / 2.0), from_fn(|d| (high[d] - low[d]) / 2.0), 0.0);
    for count in [17, 7, 7, 7, 7, 7, 7] {
        let offset = |i: usize| 2.0 * i as f64 / (count - 1) as f64 - 1.0;
        let lines: [Vec<f64>; 3] =
            from_fn(|d| (0..count).map(|i| (xi[d] + reach[d] * offset(i)).clamp(low[d], high[d])).collect());
        let [x, y, z] = lines.each_ref().map(|line| space.basis().lagrange.values(line));
        let [real, imaginary] =
            values.each_ref().map(|values| contract([&x, &y, &z], [space.basis().size(); 3], values));
        let squares = real.iter().zip(&imaginary).map(|(a, b)| a * a + b * b);
        let (index, square) = squares.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        (xi, pressure) = (from_fn(|d| lines[d][unravel(index, [count; 3])[d]]), square.sqrt());
        reach = reach.map(|reach| reach * 2.5 / (count - 1) as f64);
    }
    Some(Spot { pressure, position: space.map(cell, xi).0 })
}

/// The three planes through a point, with the axis along which the source radiates drawn upwards.
pub fn slices(
    backend: &mut dyn Backend,
    cells: &Cells,
    site: &Site,
    wavelength: f64,
    focus: Point,
    parts: [Field; 2],
) -> Result<Vec<Slice>> {
    let along = (0..3).max_by(|&a, &b| site.axis[a].abs().total_cmp(&site.axis[b].abs())).unwrap_or(2);
    let ([low, high], [first, second]) = (cells.region, [[1, 2], [0, 2], [0, 1]][along]);
    let mut slice = |axes: [usize; 2]| {
        let mut lattice = Lattice { origin: focus, spacing: [1.0; 3], shape: [1; 3] };
        for d in axes {
            let intervals = (10.0 * (high[d] - low[d]) / wavelength).clamp(64.0, 500.0).round();
            (lattice.origin[d], lattice.spacing[d], lattice.shape[d]) =
                (low[d], (high[d] - low[d]) / intervals, intervals as usize + 1);
        }
        let sampler = Sampler::new(backend, lattice)?;
        let mut read = |part| sampler.sample(backend, part).and_then(|()| backend.read(sampler.samples()));
        let (real, imaginary) = (read(parts[0])?, read(parts[1])?);
        let amplitude =
            sampler.arrange(real.iter().zip(&imaginary).map(|(a, b)| (a * a + b * b).sqrt() as f32).collect(), 0.0);
        let material = (0..real.len()).into_par_iter().map(|sample| match &cells.paint {
            Some(paint) => Some(paint.kinds[cells.kind(0, lattice.point(sample))].tissue),
            None => Some(cells.materials.at(&cells.space, sampler.cell(&cells.space, sample))),
        });
        let (material, shape) = (sampler.arrange(material.collect(), None), axes.map(|d| lattice.shape[d]));
        sampler.free(backend);
        // The lattice has its lower axis running fastest.
        let order = || {
            (0..shape[0] * shape[1]).map(|i| if axes[0] < axes[1] { i } else { i % shape[0] * shape[1] + i / shape[0] })
        };
        let [min, max, focus] = [low, high, focus].map(|point| axes.map(|d| point[d]));
        Ok(Slice {
            axes,
            min,
            max,
            shape,
            focus,
            amplitude: order().map(|i| amplitude[i]).collect(),
            material: order().map(|i| material[i]).collect(),
        })
    };
    [[first, along], [second, along], [first, second]].into_iter().map(&mut slice).collect()
}
