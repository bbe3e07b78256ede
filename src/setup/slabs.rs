//! Where a case's slabs lie between two corners.

use fem_core::Point;

use crate::case::{Case, Extent, Region};

/// Distances along an axis below this are rounding.
pub fn tolerance(axis: usize, [low, high]: [Point; 2]) -> f64 {
    1e-7 * (high[axis] - low[axis])
}

/// The coordinates of the slabs' faces across an axis, wherever they are.
pub fn faces(case: &Case, axis: usize) -> impl Iterator<Item = f64> {
    let faces = move |region: &Region| match region.extent {
        Extent::Slab(slab) if slab.axis as usize == axis => vec![slab.from, slab.to],
        _ => Vec::new(),
    };
    case.medium.regions.iter().flat_map(faces)
}

/// The corners' coordinates on an axis and the slabs' faces between them, in order and each once.
pub fn layer_faces(case: &Case, axis: usize, corners: [Point; 2]) -> Vec<f64> {
    let ([low, high], margin) = (corners.map(|corner| corner[axis]), tolerance(axis, corners));
    let mut inner: Vec<f64> = faces(case, axis).filter(|x| (low + margin..high - margin).contains(x)).collect();
    inner.sort_by(f64::total_cmp);
    inner.dedup_by(|a, b| *a - *b < margin);
    [vec![low], inner, vec![high]].concat()
}

/// Warns of each slab that lies wholly outside the given corners, as one does whose unit was forgotten.
pub fn strays(case: &Case, [low, high]: [Point; 2]) -> impl Iterator<Item = String> {
    case.medium.regions.iter().enumerate().filter_map(move |(index, region)| {
        let Extent::Slab(slab) = region.extent else { return None };
        let (from, to, d) = (slab.from, slab.to, slab.axis as usize);
        let margin = tolerance(d, [low, high]);
        (to <= low[d] + margin || from >= high[d] - margin).then(|| {
            format!("medium.regions.{index}: the slab from {from} to {to} m is outside the domain, and has no effect")
        })
    })
}
