//! Integrates a transducer's surface against the basis.

use std::collections::HashMap;

use fem_core::space::{FaceNode, Location};
use fem_core::vector::{dot, norm, sub};
use fem_core::{Face, Point};
use num_complex::Complex64;
use rayon::prelude::*;

use super::Cells;
use crate::case::{Array, Case, SourceKind};
use crate::transducer::{LAYERS, Scan, Sheet, Transducer};

/// Nodes, with their shares of an area. A node may be listed more than once.
pub type Shares = Vec<(u32, f64)>;

/// Lays surfaces on the cells. An error is a message about the source.
///
/// A rigid or soft wall through a surface is a mirror, so what lies beyond it is left out. What lies in a wall is its
/// own image: it counts half in a rigid one, and not at all in a soft one.
pub struct Spreader<'a> {
    cells: &'a Cells,
    /// Whether each kind of material is bone.
    is_bone: Vec<bool>,
    /// The rigid and soft faces of each cell, with how much a point in them counts.
    walls: HashMap<usize, Vec<(Face, f64)>>,
    /// The middle and the size of each of those faces.
    mirrors: Vec<(FaceNode, f64)>,
}

impl<'a> Spreader<'a> {
    pub fn new(case: &Case, cells: &'a Cells) -> Self {
        let mut walls: HashMap<usize, Vec<(Face, f64)>> = HashMap::new();
        for (faces, share) in [(&cells.rigid, 0.5), (&cells.walls.held, 0.0)] {
            faces.iter().for_each(|&face| walls.entry(face.cell as usize).or_default().push((face, share)));
        }
        let mirror = |&face: &Face| {
            let nodes = cells.space.face_nodes(face);
            (nodes[nodes.len() / 2], norm(sub(nodes[0].position, nodes[nodes.len() - 1].position)))
        };
        let mirrors = cells.rigid.par_iter().chain(&cells.walls.held).map(mirror).collect();
        let is_bone = cells.bones(case);
        Self { cells, is_bone, walls, mirrors }
    }

    /// What no transducer can lie in, if a point is in it. Only an array's elements may not be in a slab of bone.
    fn obstacle(&self, location: Location, is_array: bool) -> Option<String> {
        let point = self.cells.space.map(location.cell, location.xi).0;
        let (kind, paint) = (self.cells.kind(location.cell, point), self.cells.paint.as_ref());
        if paint.is_some_and(|paint| paint.kinds[kind].is_void()) {
            return Some(format!("is in air at {point:.6?} m"));
        }
        let barred = self.is_bone[kind] && (is_array || paint.is_some_and(|paint| paint.is_painted_bone(point)));
        barred.then(|| format!("is in bone at {point:.6?} m"))
    }

    /// How much a point counts.
    fn share(&self, location: Location) -> f64 {
        let lies_in = |(face, _): &&(Face, f64)| (location.xi[face.axis()] - f64::from(face.side % 2)).abs() < 1e-6;
        self.walls.get(&location.cell).into_iter().flatten().filter(lies_in).map(|wall| wall.1).fold(1.0, f64::min)
    }

    /// Refuses a sheet with a point that lies outside the mesh, and behind none of the mirrors nearest to it.
    fn check_mirrored(&self, sheet: &Sheet) -> Result<(), String> {
        let mirrored = |point: Point| {
            let offset = |node: &FaceNode| sub(point, node.position);
            let nearest = self.mirrors.iter().map(|(node, _)| norm(offset(node))).fold(f64::INFINITY, f64::min);
            // One node stands for a face, so any face within its own size of the nearest may really be nearer.
            let near = self.mirrors.iter().filter(|(node, size)| norm(offset(node)) <= nearest + size);
            near.into_iter().any(|(node, _)| dot(offset(node), node.normal) > 0.0)
        };
        let points = sheet.quadrature(sheet.radii[1] / 4.0, &Some);
        let lost = |&point: &Point| self.cells.space.locate(point).is_none() && !mirrored(point);
        points.par_iter().map(|point| point.0).find_first(lost).map_or(Ok(()), |point| {
            Err(format!("reaches {point:.6?} m, beyond an absorbing face: enlarge the domain to hold it"))
        })
    }

    /// The shares of each of a transducer's sheets.
    pub fn sheets(&self, transducer: &Transducer, wavelength: f64) -> Result<Vec<Shares>, String> {
        let (space, [low, high]) = (&self.cells.space, self.cells.region);
        let narrowest = sub(high, low).into_iter().fold(f64::INFINITY, f64::min);
        let size = if self.cells.rigid.is_empty() { wavelength } else { wavelength.min(narrowest) } / 4.0;
        // The rule below has at most a thousand strips, which must not step over a wave or over the domain.
        let (least, most) = (1e-6 * wavelength, 8000.0 * size);
        let mut widths = transducer.sheets.iter().map(|sheet| 2.0 * sheet.radii[1]);
        if let Some(width) = widths.find(|width| !(least..=most).contains(width)) {
            return Err(format!(
                "is {width:.3e} m across, and here may be {least:.1e} to {most:.1e} m: check the units"
            ));
        }
        // Whether a sheet has a point in the domain, whether it was cut, and its shares.
        let spread = |(row, sheet): (usize, &Sheet)| {
            let mut points = sheet.quadrature(size.max(sheet.radii[1] / 1000.0), &|point| space.locate(point));
            let array = if let SourceKind::Array(array) = &transducer.source.kind { Some(array) } else { None };
            if let Some(cause) = points.iter().find_map(|point| self.obstacle(point.0, array.is_some())) {
                let about = |array: &Array| array.elements.about(Some(row), format!("the element {cause}"));
                return Err(array.map_or(format!("its surface {cause}"), |array| about(array)));
            }
            let (found, area) = (!points.is_empty(), points.iter().map(|point| point.1).sum::<f64>());
            points.iter_mut().for_each(|(location, area)| *area *= self.share(*location));
            Ok((found, area < 0.9999 * sheet.area(), space.point_loads(points)))
        };
        let spread: Vec<Result<_, String>> = transducer.sheets.par_iter().enumerate().map(spread).collect();
        let spread: Vec<(bool, bool, Shares)> = spread.into_iter().collect::<Result<_, _>>()?;
        if !spread.iter().any(|sheet| sheet.0) {
            return Err("lies wholly outside the domain".into());
        }
        let mut cut = transducer.sheets.iter().zip(&spread).filter(|(_, spread)| spread.1);
        cut.try_for_each(|(sheet, _)| self.check_mirrored(sheet))?;
        if spread.iter().all(|sheet| sheet.2.is_empty()) {
            return Err("lies in a soft wall, which cancels its sound: make the wall rigid, or move it".into());
        }
        Ok(spread.into_iter().map(|sheet| sheet.2).collect())
    }

    /// The shares of the real and of the imaginary part of a scan's monopoles.
    pub fn scan(&self, scan: &Scan, wavelength: f64) -> Result<Vec<Shares>, String> {
        let (space, mut points) = (&self.cells.space, Vec::<(Location, Complex64)>::new());
        for column in scan.monopoles(wavelength)? {
            let located = column.map(|(point, weight)| space.locate(point).map(|at| (at, weight * self.share(at))));
            if !matches!(located.iter().flatten().count(), 0 | LAYERS) {
                let point = column[LAYERS / 2].0;
                return Err(format!("needs half a wavelength of room on each side of its plane, at {point:.6?} m"));
            }
            points.extend(located.into_iter().flatten());
        }
        if points.is_empty() {
            return Err("lies wholly outside the domain".into());
        }
        self.check_mirrored(&scan.outline())?;
        let part = |part: fn(Complex64) -> f64| space.point_loads(points.iter().map(|p| (p.0, part(p.1))).collect());
        Ok(vec![part(|weight| weight.re), part(|weight| weight.im)])
    }
}
