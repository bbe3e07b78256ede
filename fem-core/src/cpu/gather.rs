//! Interpolation.

use rayon::prelude::*;

use super::simd::Scalar;
use crate::Space;
use crate::basis::MAX_DEGREE;
use crate::sample::{Gather, Lines};
use crate::space::Location;

pub fn interpolate<T: Scalar>(space: &Space, gather: &Gather, from: &[T], to: &mut [T]) {
    const TASK: usize = 256;
    match gather {
        Gather::Points(locations) => {
            to.par_chunks_mut(TASK)
                .zip(locations.par_chunks(TASK))
                .for_each(|(to, locations)| points(space, locations, from, to));
        }
        Gather::Lines(lines) => {
            let rows = to.par_chunks_mut(lines.shape[0]).with_min_len(TASK.div_ceil(lines.shape[0]) * 16);
            rows.enumerate().for_each(|(index, to)| row(lines, space.basis().size(), index * to.len(), from, to));
        }
    }
}

fn points<T: Scalar>(space: &Space, locations: &[Location], from: &[T], to: &mut [T]) {
    let (n, lagrange) = (space.basis().size(), &space.basis().lagrange);
    let (mut held, mut nodes, mut values) = (None, Vec::new(), Vec::<f64>::new());
    for (location, to) in locations.iter().zip(to) {
        if held.replace(location.cell) != Some(location.cell) {
            space.cell_nodes(location.cell, &mut nodes);
            values.clear();
            values.extend(nodes.iter().map(|&node| from[node as usize].into()));
        }
        let shapes = |x| -> [f64; MAX_DEGREE + 1] {
            std::array::from_fn(|i| if i < n { lagrange.evaluate(i, x).0 } else { 0.0 })
        };
        let ([x, y, z], mut plane) = (location.xi.map(shapes), [0.0; (MAX_DEGREE + 1).pow(2)]);
        for (values, weight) in values.chunks_exact(n * n).zip(z) {
            plane.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        }
        let along_x = |row: &[f64]| row.iter().zip(x).map(|(value, weight)| weight * value).sum::<f64>();
        *to = T::of(plane.chunks_exact(n).zip(&y[..n]).map(|(row, weight)| weight * along_x(row)).sum());
    }
}

/// Fills the row of the output that starts at its value `first`.
fn row<T: Scalar>(lines: &Lines, n: usize, first: usize, from: &[T], to: &mut [T]) {
    let ((sheet, source), [step, across]) = (lines.source(first), [lines.strides[0], lines.strides[lines.axis]]);
    if lines.axis == 0 {
        let from = &from[source - lines.starts[0] as usize * step..];
        for ((to, weights), &start) in to.iter_mut().zip(lines.weights.chunks_exact(n)).zip(&lines.starts) {
            let values = from[start as usize * step..].iter().step_by(step);
            *to = T::of(weights.iter().zip(values).map(|(weight, &value)| weight * value.into()).sum());
        }
        return;
    }
    to.fill(T::default());
    for (m, &weight) in lines.weights[sheet * n..][..n].iter().enumerate() {
        let (weight, from) = (T::of(weight), &from[source + m * across..]);
        match step {
            1 => to.iter_mut().zip(from).for_each(|(sum, &value)| *sum += weight * value),
            _ => to.iter_mut().zip(from.iter().step_by(step)).for_each(|(sum, &value)| *sum += weight * value),
        }
    }
}
