//! Puts a medium that ignores the cells onto the nodes of a box.
//!
//! A node's value is the integral of the property against its basis function, over its lumped mass. That is ten times
//! more accurate than sampling, but it overshoots beside a jump, and [`Space::limit`] hands the excess on.

use std::array::from_fn;

use rayon::prelude::*;

use super::{Cartesian, Layout, Space};
use crate::basis::{Rule, contract};
use crate::vector::{Point, ravel, unravel};
use crate::{Error, Result, bulk};

/// The samples along a cell's edge where its contents are not aligned with it.
const SAMPLES: usize = 24;

/// What fills a cell.
#[derive(Clone, Debug)]
pub enum Contents {
    /// One kind throughout.
    Uniform(u32),
    /// Bricks of one kind each, between planes at these coordinates, in increasing order inside the cell.
    Bricks([Vec<f64>; 3]),
    /// Anything else.
    Mixed,
}

/// A property to put on the nodes.
#[derive(Clone, Debug)]
pub struct Property {
    /// Its value for every kind of material.
    pub values: Vec<f64>,
    /// Whether a node takes the mean over its share of the cells instead. That is less accurate, but never overshoots.
    pub averaged: bool,
}

/// Space painted with numbered kinds of material.
pub trait Painting: Sync {
    /// The kind at a point.
    fn at(&self, point: Point) -> u32;

    /// What lies between two corners. It may be taken for more mixed than it is.
    fn contents(&self, corners: [Point; 2]) -> Contents;

    /// Whether any of the kinds that are `wanted` may lie between two corners or on their faces. It is quicker to ask
    /// than to sample.
    fn may_hold(&self, _corners: [Point; 2], _wanted: &[bool]) -> bool {
        true
    }
}

impl Space {
    pub(super) fn cartesian(&self) -> Result<(&Cartesian, [usize; 3])> {
        match &self.layout {
            Layout::Box { cells, axes } => Ok((cells, *axes)),
            Layout::General { .. } => Err(Error::Invalid("a medium can be projected only onto a box".into())),
        }
    }

    /// On a box, gives each node the value of the cell that has it inside or on a low face; at the high ends, of the last.
    pub fn by_cell<T: Copy + Default + Send>(&self, value: impl Fn(usize) -> T + Sync) -> Result<Vec<T>> {
        let ((cells, axes), degree) = (self.cartesian()?, self.degree());
        let mut values = bulk::huge(vec![T::default(); self.nodes()]);
        let counts = axes.map(|d| cells.shape()[d]);
        values.par_chunks_mut(counts[0] * degree + 1).enumerate().for_each(|(row, values)| {
            let (rows, mut at) = (counts[1] * degree + 1, [0; 3]);
            for (d, line) in [(1, row % rows), (2, row / rows)] {
                at[axes[d]] = (line / degree).min(counts[d] - 1);
            }
            let (first, step) = (ravel(at, cells.shape()), cells.shape()[..axes[0]].iter().product::<usize>());
            for (layer, values) in values.chunks_mut(degree).enumerate() {
                values.fill(value(first + layer.min(counts[0] - 1) * step));
            }
        });
        Ok(values)
    }

    /// The nodal values of each property's projection. Inside a stretch of one
    /// kind they are that kind's value to the last bit.
    pub fn project(&self, painting: &dyn Painting, properties: &[Property]) -> Result<Vec<Vec<f64>>> {
        let ((cells, axes), basis, n) = (self.cartesian()?, &self.basis, self.basis.size());
        let (shape, corners) = (cells.shape(), |cell| [0.0, 1.0].map(|xi| cells.map(cell, [xi; 3]).0));
        // Nodes start with the value at the centre of their own cell, and only cells that differ from that add anything.
        let survey = |cell| {
            (painting.at(cells.map(cell, [0.5; 3]).0), matches!(painting.contents(corners(cell)), Contents::Uniform(_)))
        };
        let (kinds, uniform): (Vec<u32>, Vec<bool>) = (0..self.cells()).into_par_iter().map(survey).unzip();
        let start = |property: &Property| self.by_cell(|cell| property.values[kinds[cell] as usize]);
        let mut fields: Vec<Vec<f64>> = properties.iter().map(start).collect::<Result<_>>()?;
        let above = |cell, by: [usize; 3]| {
            kinds[ravel(from_fn(|d| (unravel(cell, shape)[d] + by[d]).min(shape[d] - 1)), shape)]
        };
        let differs = |&cell: &usize| !uniform[cell] || (1..8).any(|c| above(cell, unravel(c, [2; 3])) != kinds[cell]);
        let masses: [Vec<f64>; 3] = from_fn(|d| cells.line_mass(basis, d, |_| 1.0));

        let changes = |&cell: &usize| {
            let (layers, (weights, samples)) =
                (unravel(cell, shape), self.sample(painting, corners(cell), self.whole_cell(cell)));
            let owners: [u32; 8] = from_fn(|c| above(cell, unravel(c, [2; 3])));
            // The cell's length over the node's share of the axis.
            let scales: [Vec<f64>; 3] = from_fn(|d| {
                (0..n).map(|i| cells.width(d, layers[d]) / masses[d][layers[d] * basis.degree + i]).collect()
            });
            let of_property = |Property { values: table, averaged }: &Property| {
                let weights = &weights[usize::from(*averaged)];
                let values: Vec<f64> = samples.iter().map(|&kind| table[kind as usize]).collect();
                let mut moments =
                    contract(weights.each_ref().map(Vec::as_slice), weights.each_ref().map(|w| w.len() / n), &values);
                let (starts, rule) = (owners.map(|kind| table[kind as usize]), &basis.rule.weights);
                let high = |i: usize| usize::from(i == basis.degree);
                for (row, (j, k)) in moments.chunks_exact_mut(n).zip((0..n).flat_map(|k| (0..n).map(move |j| (j, k)))) {
                    let starts = &starts[2 * high(j) + 4 * high(k)..];
                    let (weight, scale) = (rule[j] * rule[k], scales[1][j] * scales[2][k]);
                    for (i, moment) in row.iter_mut().enumerate() {
                        *moment = (*moment - starts[high(i)] * (rule[i] * weight)) * (scales[0][i] * scale);
                    }
                }
                moments
            };
            (axes.map(|d| layers[d] * basis.degree), properties.iter().map(of_property).collect::<Vec<_>>())
        };
        // A task adds to one plane of nodes. All here is in the order of the axes in memory.
        let ([length, rows, _], steps) = (axes.map(|d| masses[d].len()), axes.map(|d| n.pow(d as u32)));
        for batch in (0..self.cells()).into_par_iter().filter(differs).collect::<Vec<_>>().chunks(2048) {
            let changes: Vec<_> = batch.par_iter().map(changes).collect();
            let planes = changes.iter().map(|change| change.0[2]);
            let (lowest, highest) = (planes.clone().min().unwrap_or(0), planes.max().unwrap_or(0) + n);
            fields.par_iter_mut().enumerate().for_each(|(property, field)| {
                field.par_chunks_mut(length * rows).enumerate().take(highest).skip(lowest).for_each(|(z, plane)| {
                    for (first, changes) in changes.iter().filter(|change| z.wrapping_sub(change.0[2]) < n) {
                        for j in 0..n {
                            let row = &mut plane[(first[1] + j) * length + first[0]..][..n];
                            let changes = &changes[property][j * steps[1] + (z - first[2]) * steps[2]..];
                            row.iter_mut().enumerate().for_each(|(i, value)| *value += changes[i * steps[0]]);
                        }
                    }
                });
            });
        }
        Ok(fields)
    }

    /// Cuts a cell into bricks. Returns, for each axis, the integral over each slice of each basis function, then the length that
    /// each slice has in each node's share of the axis, and the
    /// kind in each brick.
    fn sample(&self, painting: &dyn Painting, [low, high]: [Point; 2], seed: usize) -> ([[Vec<f64>; 3]; 2], Vec<u32>) {
        let contents = painting.contents([low, high]);
        let cuts: [Vec<f64>; 3] = from_fn(|d| match &contents {
            Contents::Uniform(_) => vec![0.0, 1.0],
            Contents::Bricks(planes) => [0.0]
                .into_iter()
                .chain(planes[d].iter().map(|x| (x - low[d]) / (high[d] - low[d])))
                .chain([1.0])
                .collect(),
            Contents::Mixed => (0..=SAMPLES).map(|i| i as f64 / SAMPLES as f64).collect(),
        });
        let (rule, lagrange) = (Rule::gauss(self.degree() / 2 + 1), &self.basis.lagrange);
        let integral = |i, ends: &[f64]| {
            let at = |(x, weight): (&f64, &f64)| weight * lagrange.evaluate(i, ends[0] + x * (ends[1] - ends[0])).0;
            (ends[1] - ends[0]) * rule.points.iter().zip(&rule.weights).map(at).sum::<f64>()
        };
        let overlap = |i: usize, ends: &[f64]| {
            let from: f64 = self.basis.rule.weights[..i].iter().sum();
            (ends[1].min(from + self.basis.rule.weights[i]) - ends[0].max(from)).max(0.0)
        };
        let matrix = |cuts: &Vec<f64>, entry: &dyn Fn(usize, &[f64]) -> f64| {
            (0..=self.degree()).flat_map(|i| cuts.windows(2).map(move |ends| entry(i, ends))).collect()
        };
        let weights =
            [cuts.each_ref().map(|cuts| matrix(cuts, &integral)), cuts.each_ref().map(|cuts| matrix(cuts, &overlap))];
        // A sample at a random place in its brick has no bias, even for a face that is almost aligned with the cell.
        let (counts, mut random) = (cuts.each_ref().map(|cuts| cuts.len() - 1), fastrand::Rng::with_seed(seed as u64));
        let (scatter, mut kinds) = (matches!(contents, Contents::Mixed), Vec::with_capacity(counts.iter().product()));
        for (j, k) in (0..counts[2]).flat_map(|k| (0..counts[1]).map(move |j| (j, k))) {
            kinds.extend((0..counts[0]).map(|i| {
                let (at, bits) = ([i, j, k], random.u64(..));
                let share =
                    |d: usize| if scatter { (f64::from((bits >> (16 * d)) as u16) + 0.5) / 65536.0 } else { 0.5 };
                painting.at(from_fn(|d| {
                    low[d] + (high[d] - low[d]) * (cuts[d][at[d]] + share(d) * (cuts[d][at[d] + 1] - cuts[d][at[d]]))
                }))
            }));
        }
        (weights, kinds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::{dot, sub};

    /// Kind 1 in a ball, or above a plane.
    struct Shape(bool);

    impl Painting for Shape {
        fn at(&self, x: Point) -> u32 {
            let offset = sub(x, [0.5, 0.45, 1.1]);
            u32::from(if self.0 { dot(offset, offset) < 0.16 } else { x[2] > 0.84 })
        }

        fn contents(&self, [low, high]: [Point; 2]) -> Contents {
            match self.0 {
                true => Contents::Mixed,
                false if (low[2]..high[2]).contains(&0.84) => Contents::Bricks([vec![], vec![], vec![0.84]]),
                false => Contents::Uniform(self.at(low)),
            }
        }
    }

    #[test]
    fn projection_and_limiting_keep_the_amount_and_its_centre() {
        let planes = [vec![0.0, 0.3, 0.7, 1.0], vec![0.0, 0.5, 1.0], (0..=8).map(|i| f64::from(i) / 4.0).collect()];
        let space = Space::on_box(Cartesian::new(planes).unwrap(), 7).unwrap();
        let (mass, positions) = (space.mass(|_| 1.0), space.positions());
        for (ball, volume, centre, tolerance) in
            [(true, 4.0 / 3.0 * std::f64::consts::PI * 0.064, 1.1, 2e-3), (false, 1.16, 1.42, 1e-12)]
        {
            let mut values = space
                .project(&Shape(ball), &[Property { values: vec![11.0, 1.0], averaged: false }])
                .unwrap()
                .remove(0);
            assert!(values.iter().any(|&value| value < 0.8));
            space.limit(&mut values, 0.8, |_, found| found).unwrap();
            assert!(values.iter().all(|&value| value >= 0.8));
            let moment = |power| {
                (0..values.len())
                    .map(|i| (11.0 - values[i]) / 10.0 * mass[i] * positions[i][2].powi(power))
                    .sum::<f64>()
            };
            assert!((moment(0) / volume - 1.0).abs() < tolerance && (moment(1) / moment(0) - centre).abs() < tolerance);
            assert!(ball || (0..values.len()).all(|i| positions[i][2] < 1.6 || values[i] == 1.0));
        }
    }
}
