//! Air in spheres and scans, where the pressure is zero.
//!
//! Holding the nodes in the air would move its face to the next of them, and put every echo out of phase. So the last
//! free node of each line gets a spring, with which a wave along that line is reflected as by the true face.

use std::array::from_fn;
use std::f64::consts::TAU;

use fem_core::basis::Basis;
use fem_core::space::{Contents, Layout, Painting};
use fem_core::vector::{add_scaled, sub, unravel};
use fem_core::{Coefficient, Point, Space};
use nalgebra::DMatrix;
use rayon::prelude::*;

/// A node is held if the air begins within this share of the way to the next.
const NEAR: f64 = 0.1;
/// The points at which air is sought between two nodes.
const SAMPLES: usize = 10;

pub struct Voids<'a> {
    pub space: &'a Space,
    pub painting: &'a dyn Painting,
    /// For each kind of material.
    pub is_void: Vec<bool>,
}

impl Voids<'_> {
    fn at(&self, point: Point) -> bool {
        self.is_void[self.painting.at(point) as usize]
    }

    /// The share of the way between two points at which air begins.
    fn first(&self, from: Point, to: Point) -> Option<f64> {
        let (at, step) = (|share| self.at(add_scaled(from, share, sub(to, from))), 1.0 / SAMPLES as f64);
        let inside = (0..=SAMPLES).map(|i| i as f64 * step).find(|&share| at(share))?;
        let halve =
            |inside: f64, i| Some(inside - step / 2f64.powi(i)).filter(|&s| s >= 0.0 && at(s)).unwrap_or(inside);
        Some((1..=7).fold(inside, halve))
    }

    /// The nodes to hold, in order: those in or very near air, and the nearer of two that have a film of it between them.
    pub fn held(&self) -> Vec<u32> {
        let (space, n) = (self.space, self.space.basis().size());
        let in_cell = |cell: usize| {
            let (point, mut nodes) = (|local| space.map(cell, space.reference_point(local)).0, Vec::new());
            let corners = [0, n.pow(3) - 1].map(point);
            let has_air = self.painting.may_hold(corners, &self.is_void)
                && !matches!(self.painting.contents(corners), Contents::Uniform(kind) if !self.is_void[kind as usize]);
            if has_air {
                space.cell_nodes(cell, &mut nodes);
            }
            let holds = |local: usize| {
                let ways = (0..3).flat_map(|d| [(d, -1), (d, 1)]);
                let ways = ways.filter(|&(d, way)| unravel(local, [n; 3])[d].wrapping_add_signed(way) < n);
                ways.map(|(d, way)| point(local.wrapping_add_signed(way * n.pow(d as u32) as isize))).any(|next| {
                    let back = || self.first(next, point(local)).unwrap_or(1.0);
                    self.first(point(local), next).is_some_and(|share| share < NEAR || share <= back())
                })
            };
            (0..nodes.len()).filter(|&local| holds(local)).map(|local| nodes[local]).collect::<Vec<_>>()
        };
        let mut held: Vec<u32> = (0..space.cells()).into_par_iter().flat_map_iter(in_cell).collect();
        held.par_sort_unstable();
        held.dedup();
        held
    }

    /// The springs per unit mass, for waves of a `frequency`. `medium` gives a node's density and compressibility.
    pub fn springs(&self, held: &[u32], frequency: f64, medium: impl Fn(usize) -> [f64; 2] + Sync) -> Coefficient {
        let (space, basis) = (self.space, self.space.basis());
        let (Layout::Box { cells, .. }, Some(strides)) = (space.layout(), space.strides()) else {
            return Coefficient::Constant(0.0);
        };
        let places: [Vec<f64>; 3] = from_fn(|d| cells.coordinates(basis, d));
        let masses: [Vec<f64>; 3] = from_fn(|d| cells.line_mass(basis, d, |_| 1.0));
        let index = |node: usize, d: usize| node / strides[d] % places[d].len();
        let beside = |(node, d, way): (usize, usize, isize)| {
            let (own, free) = (index(node, d), node.wrapping_add_signed(way * strides[d] as isize));
            let other = own.checked_add_signed(way).filter(|&other| other < places[d].len())?;
            held.binary_search(&(free as u32)).err()?;
            let (layer, gap) = (own.min(other) / basis.degree, places[d][own] - places[d][other]);
            let (width, first) = (cells.width(d, layer), layer * basis.degree);
            let from: Point = from_fn(|e| places[e][index(free, e)]);
            let to = from_fn(|e| from[e] + if e == d { 2.0 * gap } else { 0.0 });
            // Half steps are fine enough for a film.
            let middle = add_scaled(from, 0.5, sub(to, from));
            let gaps = self.first(from, middle).or_else(|| Some(1.0 + self.first(middle, to)?)).unwrap_or(2.0);
            let [density, compressibility] = medium(free);
            let line = (first..=first + basis.degree).map(|i| medium(free - other * strides[d] + i * strides[d])[0]);
            let wavenumber = TAU * frequency * (density * compressibility).sqrt() * width;
            let local = if way < 0 { other - first } else { first + basis.degree - other };
            let spring = spring(basis, local, gaps * gap.abs() / width, wavenumber, density / line.fold(0.0, f64::max));
            Some((free as u32, spring / (width * masses[d][other] * density * compressibility)))
        };
        let ways = |&node: &u32| (0..6).map(move |way| (node as usize, way / 2, [-1, 1][way % 2]));
        Coefficient::sparse(space.nodes(), held.par_iter().flat_map_iter(ways).filter_map(beside).collect::<Vec<_>>())
    }
}

/// For a cell of unit length whose nodes beyond `last` are held: the spring on that node with which the cell's first
/// face feels a soft wall at a `distance` beyond it. The line's stiffness may be as low as `weakest` times the node's.
fn spring(basis: &Basis, last: usize, distance: f64, wavenumber: f64, weakest: f64) -> f64 {
    let (n, rule) = (basis.size(), &basis.rule);
    let stiffness = DMatrix::from_row_slice(n, n, &basis.stiffness);
    let mut dynamic = stiffness.view((0, 0), (last + 1, last + 1)).into_owned();
    (0..=last).for_each(|i| dynamic[(i, i)] -= wavenumber * wavenumber * rule.weights[i]);
    dynamic[(0, 0)] -= wavenumber / (wavenumber * (rule.points[last] + distance)).tan();
    let spring = -dynamic.determinant() / dynamic.view((0, 0), (last, last)).determinant();
    // A line may have two negative springs and only one held node, and must stay stable.
    let loose = stiffness.clone().remove_row(last + 1).remove_column(last + 1).try_inverse();
    let least = loose.map_or(0.0, |compliance| -0.5 * weakest / compliance[(last, last)]);
    spring.max(least).min(1.5 / (NEAR * (rule.points[last + 1] - rule.points[last])))
}
