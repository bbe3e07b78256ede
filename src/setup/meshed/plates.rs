//! The plates that a beam crosses in a mesh, which carry waves along them to its open faces.

use fem_core::Point;
use fem_core::vector::{add_scaled, cross, dot, norm, sub};
use rayon::prelude::*;

use super::Meshed;
use crate::setup::guide::Guide;
use crate::setup::{Site, material_of};

/// A guided wave that is no longer than so many free ones suits the layer of its material.
const LONG: f64 = 1.7;
/// The points in a wavelength at which the material is looked up.
const SAMPLES: f64 = 200.0;

/// The materials along a beam's axis, taken as flat layers across it.
pub struct Plates<'a> {
    guide: Guide<'a>,
    axis: Point,
    frequency: f64,
    /// The longest wave along them that needs no thicker layer.
    suited: f64,
}

impl<'a> Plates<'a> {
    /// Those of a source, unless they carry no long wave.
    pub fn new(meshed: &Meshed<'a>, &Site { centre, axis, .. }: &Site, frequency: f64) -> Option<Self> {
        let (mesh, materials) = (&*meshed.mesh, meshed.materials());
        let fastest = materials.iter().map(|material| material.sound_speed).fold(0.0, f64::max);
        let spacing = (fastest / frequency / SAMPLES).max(1e-5 * norm(sub(meshed.bounds[1], meshed.bounds[0])));
        let samples = |cell: usize| {
            let [low, high] = mesh.cell_bounds(cell);
            let reach = norm(sub(high, low)) / 2.0;
            let offset = sub(add_scaled(low, 0.5, sub(high, low)), centre);
            let [first, end] = [-reach, reach].map(|shift| ((dot(offset, axis) + shift) / spacing).ceil() as i64);
            let holds = move |&i: &i64| mesh.invert(cell, add_scaled(centre, i as f64 * spacing, axis)).is_some();
            let is_near = norm(cross(offset, axis)) <= reach;
            (first..if is_near { end } else { first }).filter(holds).map(move |i| (i, meshed.materials[cell]))
        };
        let cells = if materials.len() > 1 { mesh.cells() } else { 0 };
        let mut samples: Vec<(i64, u16)> = (0..cells).into_par_iter().flat_map_iter(samples).collect();
        samples.sort_unstable();
        samples.dedup_by_key(|sample| sample.0);
        let layer = |run: &[(i64, u16)]| (material_of(meshed.case, run[0].1), run.len() as f64 * spacing);
        let mut layers = Vec::from_iter(samples.chunk_by(|a, b| a.1 == b.1).map(layer));
        layers.first_mut()?.1 = f64::INFINITY;
        layers.last_mut()?.1 = f64::INFINITY;
        let (guide, suited) = (Guide { layers, ends: [0.0; 2] }, LONG * fastest / frequency);
        (guide.longest_wave(frequency, 0.0, 0.0) > suited).then_some(Self { guide, axis, frequency, suited })
    }

    /// The length of the longest such wave that reaches a face at a distance from the beam's edge, or zero.
    pub fn longest_wave(&self, normal: Point, distance: f64) -> f64 {
        let is_beside = dot(normal, self.axis).abs() < 0.7;
        let longest = if is_beside { self.guide.longest_wave(self.frequency, distance, 0.0) } else { 0.0 };
        if longest > self.suited { longest } else { 0.0 }
    }
}
