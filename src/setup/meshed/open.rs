//! Which of a mesh's faces get an absorbing layer, and how thick.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use fem_core::vector::{bounds, cross, dot, norm, sub, unit};
use fem_core::{Face, Point};
use rayon::prelude::*;

use super::plates::Plates;
use super::{Layered, Meshed, face_vector};
use crate::Result;
use crate::case::{Boundary, Source};
use crate::setup::guide::Guide;
use crate::setup::needs::wavenumber;
use crate::setup::paint::VOID;
use crate::setup::sponge::{Echoes, for_mode};
use crate::setup::{Site, material_of};

/// The cosine between the normals of walls that may trap a wave. Those of a triangular duct have -0.5 or less.
const FACING: f64 = -0.4;

impl Meshed<'_> {
    /// Whether the only wave is a plane one: the mesh is a straight rigid pipe, driven over one whole end, and its
    /// medium changes only along it.
    fn is_pipe(&self, axis: Point) -> bool {
        let along = |points: &[Point]| {
            let depths = points.iter().map(|&point| dot(point, axis));
            depths.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)])
        };
        let mut ends = [Vec::new(), Vec::new()];
        for (&face, &condition) in &self.conditions {
            let [centre, area] = face_vector(&self.mesh, face);
            match (condition, dot(unit(area), axis)) {
                (Boundary::Rigid, cosine) if cosine.abs() < 1e-3 => {}
                (Boundary::Absorbing, cosine) if cosine.abs() > 0.999 => ends[usize::from(cosine > 0.0)].push(centre),
                _ => return false,
            }
        }
        let slack = 1e-4 * norm(sub(self.bounds[1], self.bounds[0]));
        let is_flat = |end: &Vec<Point>| along(end)[1] - along(end)[0] < slack;
        let is_whole = |faces: &Vec<Face>| !faces.is_empty() && faces.len() == ends[0].len();
        if !ends.iter().all(is_flat) || !self.driven.iter().all(is_whole) {
            return false;
        }
        let span = |cell| (along(self.mesh.cell_points(cell)), self.materials[cell]);
        let mut spans: Vec<([f64; 2], u16)> = (0..self.mesh.cells()).into_par_iter().map(span).collect();
        spans.par_sort_unstable_by(|a, b| a.0[0].total_cmp(&b.0[0]));
        let stack = |(top, last): (f64, u16), &([low, high], material): &([f64; 2], u16)| {
            (material == last || low > top - slack).then_some((top.max(high), material))
        };
        spans.iter().try_fold((f64::NEG_INFINITY, 0), stack).is_some()
    }

    /// Whether walls that go on along the layers face each other, as in a duct or a gap, so that waves stand between them.
    /// Air in the layers is taken to be such walls.
    pub fn has_facing_walls(&self, layered: &Layered) -> bool {
        let airy = |cell: usize| material_of(self.case, self.materials[cell]).density < VOID;
        if [true, false].iter().all(|&is_air| layered.layers.blocks.iter().any(|block| airy(block.cell) == is_air)) {
            return true;
        }
        let is_wall = |(face, origin): &&(Face, Option<Face>)| {
            layered.block(face.cell as usize).is_some()
                && origin.is_some_and(|origin| self.conditions[&origin] != Boundary::Absorbing)
        };
        let walls = layered.layers.boundary.iter().filter(is_wall);
        let mut normals = Vec::from_iter(walls.map(|&(face, _)| unit(face_vector(&layered.layers.mesh, face)[1])));
        // Rounding leaves few to compare.
        let rounded = |normal: &Point| normal.map(|x| (20.0 * x).round() as i8);
        normals.sort_by_key(rounded);
        normals.dedup_by_key(|normal| rounded(normal));
        normals.iter().any(|&a| normals.iter().any(|&b| dot(a, b) < FACING))
    }

    /// The mesh with a layer on each open face that no source drives. A plane wave in a pipe needs none, and
    /// modes up to the length that is `trapped` need a thick one.
    pub fn layered(&self, sources: &[Source], sites: &[Site], frequency: f64, trapped: Option<f64>) -> Result<Layered> {
        let (case, materials) = (self.case, self.case.materials.values().collect::<Vec<_>>());
        let material = |cell: usize| materials[usize::from(self.materials[cell])];
        let (driven, region) = (self.driven.iter().flatten().collect::<BTreeSet<_>>(), self.bounds);
        let beam = |(source, site)| {
            (source, site, Echoes::new(case, source, site, region), Plates::new(self, site, source.frequency))
        };
        let beams =
            if self.is_pipe(sites[0].axis) { Vec::new() } else { sources.iter().zip(sites).map(beam).collect() };
        let thickness = |face: Face| {
            let normal = unit(face_vector(&self.mesh, face)[1]);
            let corners = face.corners().map(|corner| self.mesh.corner_points(face.cell as usize)[corner]);
            let guide = Guide { layers: vec![(material(face.cell as usize), f64::INFINITY)], ends: [0.0; 2] };
            // The flattest echo goes from a source's middle to the far end of the face.
            let asked = |(source, site, echoes, plates): &(&Source, &Site, Echoes, Option<Plates>)| {
                let offsets = corners.map(|corner| sub(corner, site.centre));
                let run = offsets.iter().map(|&offset| norm(cross(offset, normal))).fold(0.0, f64::max);
                let rise = offsets.iter().map(|&offset| dot(offset, normal) / 4.0).sum::<f64>().abs();
                let mode = trapped.map_or(0.0, for_mode) * guide.layers[0].0.sound_speed / source.frequency;
                let way = (rise - echoes.radius).max(0.0);
                let guided = plates.as_ref().map_or(0.0, |plates| plates.longest_wave(normal, way));
                let longest = guide.longest_wave(source.frequency, rise, 0.0).max(guided);
                echoes.thickness(longest, normal, run, rise).max(mode)
            };
            beams.iter().map(asked).fold(0.0, f64::max)
        };
        let wanted = |(&face, &condition): (&Face, &Boundary)| {
            (face, if condition == Boundary::Absorbing && !driven.contains(&face) { thickness(face) } else { 0.0 })
        };
        let layers = meshes::layers::extrude(&self.mesh, &self.conditions.par_iter().map(wanted).collect::<Vec<_>>())?;
        let medium = |cell| [material(cell).sound_speed, TAU / wavenumber(material(cell), frequency)];
        Ok(Layered::new(layers, medium, self.graded.map_or([1.0; 3], |graded| graded.shares)))
    }

    /// Warns of open faces that could get no layer.
    pub fn warning(&self, layered: &Layered) -> Option<String> {
        let centres: Vec<Point> = layered.layers.bare.iter().map(|&face| face_vector(&self.mesh, face)[0]).collect();
        let (count, [low, high]) = (centres.len(), bounds(centres));
        (count > 0).then(|| format!(
            "the mesh is too concave or too sharp for an absorbing layer at {count} of its open faces, between {low:.6?} and {high:.6?} m: they reflect waves that meet them at a slant, which can put the field several percent off"
        ))
    }
}
