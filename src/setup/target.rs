//! Finds the tissue that the first source aims at, behind any bone.

use fem_core::CellValues;
use fem_core::space::{Layout, Painting};
use fem_core::vector::{add_scaled, dot, norm, ravel, sub, unravel};
use rayon::prelude::*;

use super::{Cells, Site};
use crate::case::Case;
use crate::transducer::Transducer;

/// A material counts as bone from this speed up, in m/s.
pub const BONE_SPEED: f64 = 2000.0;

/// Whether each cell is in the target: the connected stretch of soft material at the source's aim, or the next one
/// along its axis if the aim is in bone. A source with no aim of its own aims just behind the first bone.
/// If nothing soft follows, the target is that bone.
///
/// The second set is where the field must settle against its own peak: the target again, or the stretch behind the
/// first bone if the aim falls short of that. Without scans it is that behind the last bone, which settles last.
pub fn target(case: &Case, cells: &Cells, site: &Site) -> [CellValues<bool>; 2] {
    const SAMPLES: usize = 4000;
    let (space, is_bone) = (&cells.space, cells.bones(case));
    // A painted cell counts as bone if any of some points in it is. Those of a lattice come close to its faces, and the
    // others share no plane, so that a thin plate cannot lie between them.
    let has_bone = |cell: usize| {
        let lattice = (0..125).map(|q| unravel(q, [5; 3]).map(|i| i as f64 / 4.0));
        let scattered = (1..200).map(|q| [2.0, 3.0, 5.0].map(|prime: f64| (f64::from(q) * prime.sqrt()).fract()));
        let mut points = lattice.chain(scattered).map(|xi| space.map(cell, xi.map(|x| 0.002 + 0.996 * x)).0);
        let corners = [0.0, 1.0].map(|xi| space.map(cell, [xi; 3]).0);
        cells.paint.as_ref().is_some_and(|paint| paint.may_hold(corners, &is_bone))
            && points.any(|point| is_bone[cells.kind(cell, point)])
    };
    // Mapping makes values that are all alike uniform.
    let bone = match cells.paint {
        Some(_) => CellValues::Each((0..space.cells()).into_par_iter().map(has_bone).collect()).map(|bone: bool| bone),
        None => cells.materials.map(|material| is_bone[usize::from(material)]),
    };
    if let CellValues::Uniform(_) = bone {
        return [true; 2].map(CellValues::Uniform);
    }
    let step = cells.region.map(|corner| norm(sub(corner, site.centre))).iter().sum::<f64>() / SAMPLES as f64;
    let on_axis = (1..=SAMPLES).map(|i| (i as f64 * step, add_scaled(site.centre, i as f64 * step, site.axis)));
    let ray: Vec<(f64, usize)> = on_axis
        .filter(|(_, point)| cells.contains(*point))
        .filter_map(|(depth, point)| Some((depth, space.locate(point)?.cell)))
        .collect();
    let first_bone = ray.iter().position(|sample| bone.at(space, sample.1));
    let aim = match Transducer::of(&case.sources[0]).and_then(|transducer| transducer.aim) {
        Some(depth) => ray.iter().rposition(|sample| sample.0 <= depth),
        None => first_bone,
    };
    let leaves_bone = |pair: &[(f64, usize)]| bone.at(space, pair[0].1) && !bone.at(space, pair[1].1);
    // The last bone of a scan is the far side of a head, behind which the faint field would take far longer to settle.
    let has_scan = cells.paint.as_ref().is_some_and(|paint| paint.scans().next().is_some());
    let last_bone = ray.windows(2).rposition(leaves_bone).filter(|_| !has_scan);
    [aim, aim.max(first_bone).max(last_bone)].map(|aim| stretch(cells, site, &bone, &ray, aim.unwrap_or(0)))
}

/// The connected stretch at or after sample `aim` of a `ray` of depths and cells along the source's axis.
fn stretch(cells: &Cells, site: &Site, bone: &CellValues<bool>, ray: &[(f64, usize)], aim: usize) -> CellValues<bool> {
    let (space, ahead) = (&cells.space, &ray[aim..]);
    let in_bone = |sample: &(f64, usize)| bone.at(space, sample.1);
    let Some(&(aimed, seed)) = ahead.iter().find(|sample| !in_bone(sample)).or(ahead.first()) else {
        return CellValues::Uniform(true);
    };
    match (bone, space.layout()) {
        (CellValues::Layers(axis, layers), Layout::Box { cells, .. }) => {
            let own = unravel(seed, cells.shape())[*axis];
            let joined = |layer: usize| layers[own.min(layer)..=own.max(layer)].iter().all(|&kind| kind == layers[own]);
            CellValues::Layers(*axis, (0..layers.len()).map(joined).collect())
        }
        (_, Layout::General { mesh, .. }) => {
            CellValues::Each(mesh.connected(seed, |cell| bone.at(space, cell) == bone.at(space, seed)))
        }
        (_, Layout::Box { cells: lattice, .. }) => {
            // Scanned bone has holes and ends, so the target may not reach back past the last bone before the aim.
            let behind =
                ray.iter().rfind(|sample| sample.0 < aimed && in_bone(sample)).map_or(f64::MIN, |sample| sample.0);
            let deep = |cell| dot(sub(space.map(cell, [0.5; 3]).0, site.centre), site.axis) >= behind;
            let open = |cell| bone.at(space, cell) == bone.at(space, seed) && cells.part(cell).is_some() && deep(cell);
            CellValues::Each(flood(lattice.shape(), seed, open))
        }
    }
}

/// For each cell of a box, whether it can be reached from `seed` through the faces of `open` cells.
fn flood(shape: [usize; 3], seed: usize, open: impl Fn(usize) -> bool) -> Vec<bool> {
    let (mut reached, mut front) = (vec![false; shape.iter().product()], vec![seed]);
    reached[seed] = true;
    while let Some(cell) = front.pop() {
        for (d, step) in (0..3).flat_map(|d| [(d, -1), (d, 1)]) {
            let mut at = unravel(cell, shape);
            at[d] = at[d].wrapping_add_signed(step);
            if at[d] < shape[d] && !reached[ravel(at, shape)] && open(ravel(at, shape)) {
                reached[ravel(at, shape)] = true;
                front.push(ravel(at, shape));
            }
        }
    }
    reached
}
