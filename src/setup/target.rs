//! Finds the tissue that the first source aims at, behind any bone.

use fem_core::CellValues;
use fem_core::space::Layout;
use fem_core::vector::{add_scaled, norm, sub};

use super::surface::Sheet;
use super::{Cells, Site};
use crate::case::Case;

/// A material counts as bone from this speed up, in m/s.
const BONE_SPEED: f64 = 2000.0;

/// Whether each cell is in the target: the connected stretch of soft material at the source's aim, or the next one
/// along its axis if the aim is in bone. A bowl aims at its centre of curvature, and other sources just behind the
/// first bone. If nothing soft follows, the target is that bone.
pub fn target(case: &Case, cells: &Cells, site: &Site) -> CellValues<bool> {
    const SAMPLES: usize = 4000;
    let is_bone: Vec<bool> = case.materials.values().map(|material| material.sound_speed >= BONE_SPEED).collect();
    let (space, bone) = (&cells.space, cells.materials.map(|material| is_bone[usize::from(material)]));
    if let CellValues::Uniform(_) = bone {
        return CellValues::Uniform(true);
    }
    let step = cells.region.map(|corner| norm(sub(corner, site.centre))).iter().sum::<f64>() / SAMPLES as f64;
    let on_axis = (1..=SAMPLES).map(|i| (i as f64 * step, add_scaled(site.centre, i as f64 * step, site.axis)));
    let ray: Vec<(f64, usize)> = on_axis
        .filter(|(_, point)| cells.contains(*point))
        .filter_map(|(depth, point)| Some((depth, space.locate(point)?.cell)))
        .collect();
    let in_bone = |sample: &(f64, usize)| bone.at(space, sample.1);
    let aim = match Sheet::of(&case.sources[0]).filter(|sheet| sheet.curvature > 0.0) {
        Some(bowl) => ray.iter().rposition(|sample| sample.0 <= 1.0 / bowl.curvature),
        None => ray.iter().position(in_bone),
    };
    let ahead = &ray[aim.unwrap_or(0)..];
    let Some(&(_, seed)) = ahead.iter().find(|sample| !in_bone(sample)).or(ahead.first()) else {
        return CellValues::Uniform(true);
    };
    match (&bone, space.layout()) {
        (CellValues::Layers(axis, layers), Layout::Box { cells, .. }) => {
            let own = fem_core::vector::unravel(seed, cells.shape())[*axis];
            let joined = |layer: usize| layers[own.min(layer)..=own.max(layer)].iter().all(|&kind| kind == layers[own]);
            CellValues::Layers(*axis, (0..layers.len()).map(joined).collect())
        }
        (_, Layout::General { mesh, .. }) => {
            CellValues::Each(mesh.connected(seed, |cell| bone.at(space, cell) == bone.at(space, seed)))
        }
        _ => CellValues::Uniform(true),
    }
}
