//! The surface of a piston or a bowl.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};

use fem_core::Point;
use fem_core::basis::Rule;
use fem_core::vector::{add_scaled, bounds, frame, unit};
use rayon::prelude::*;

use crate::case::{Source, SourceKind};
use crate::exact::Radiator;

/// A ring of a plane or of a sphere, about an axis. Its points are given by their distance from the apex along the
/// surface, and their angle about the axis.
#[derive(Clone, Copy, Debug)]
pub struct Sheet {
    pub apex: Point,
    /// A unit vector.
    pub axis: Point,
    /// Zero for a plane.
    pub curvature: f64,
    /// The radii of the hole and of the aperture.
    pub radii: [f64; 2],
}

impl Sheet {
    pub fn of(source: &Source) -> Option<Self> {
        let (apex, direction, curvature, diameters) = match source.kind {
            SourceKind::Piston { position, direction, diameter } => (position, direction, 0.0, [0.0, diameter]),
            SourceKind::Bowl { position, direction, diameter, curvature_radius, hole_diameter } => {
                (position, direction, 1.0 / curvature_radius, [hole_diameter, diameter])
            }
            SourceKind::Boundary { .. } => return None,
        };
        Some(Self { apex, axis: unit(direction), curvature, radii: diameters.map(|diameter| diameter / 2.0) })
    }

    pub fn radiator(&self, frequency: f64, pressure: f64) -> Radiator {
        let radiator = match self.curvature {
            0.0 => Radiator::piston(2.0 * self.radii[1], frequency, pressure),
            curvature => Radiator::bowl(2.0 * self.radii[1].min(1.0 / curvature), 1.0 / curvature, frequency, pressure),
        };
        radiator.with_hole(2.0 * self.radii[0]).placed(self.apex, self.axis)
    }

    fn arcs(&self) -> [f64; 2] {
        self.radii.map(|radius| {
            if self.curvature == 0.0 { radius } else { (radius * self.curvature).min(1.0).asin() / self.curvature }
        })
    }

    /// The distance from the axis, and the height above the apex, at an arc length.
    fn profile(&self, arc: f64) -> [f64; 2] {
        match self.curvature {
            0.0 => [arc, 0.0],
            curvature => [(arc * curvature).sin() / curvature, 2.0 * (arc * curvature / 2.0).sin().powi(2) / curvature],
        }
    }

    fn point(&self, arc: f64, angle: f64) -> Point {
        let ([radius, height], [first, second]) = (self.profile(arc), frame(self.axis));
        add_scaled(
            add_scaled(add_scaled(self.apex, height, self.axis), radius * angle.cos(), first),
            radius * angle.sin(),
            second,
        )
    }

    pub fn area(&self) -> f64 {
        // A cap has the area of the disc whose radius is the chord from its apex to its rim.
        let [hole, whole] =
            self.arcs().map(|arc| self.profile(arc)).map(|[radius, height]| PI * (radius * radius + height * height));
        whole - hole
    }

    /// The corners of the box around it.
    pub fn bounds(&self) -> [Point; 2] {
        let ([inner, outer], [first, second]) = (self.arcs(), frame(self.axis));
        // Along each axis the extremes lie on one meridian: at its ends, or where the surface faces that way.
        let extremes = (0..3).flat_map(|d| {
            let (angle, facing) = (second[d].atan2(first[d]), self.axis[d].abs().min(1.0).acos() / self.curvature);
            let arcs = [inner, outer, if facing.is_finite() { facing.clamp(inner, outer) } else { outer }];
            arcs.into_iter().flat_map(move |arc| [self.point(arc, angle), self.point(arc, angle + PI)])
        });
        bounds(extremes)
    }

    /// Integrates over panels no larger than `size`. `place` says where a point lies, or `None` if it does not
    /// count; panels across the edge of what counts are split. Returns the places with their shares of the area.
    pub fn quadrature<T: Send>(&self, size: f64, place: &(impl Fn(Point) -> Option<T> + Sync)) -> Vec<(T, f64)> {
        let ([inner, outer], rule) = (self.arcs(), Rule::gauss(3));
        let rings = ((outer - inner) / size).ceil().max(1.0) as usize;
        let in_ring = |ring: usize| {
            let arcs: [f64; 2] = from_fn(|end| inner + (outer - inner) * (ring + end) as f64 / rings as f64);
            // With a multiple of four panels, mirror planes through the axis fall between them.
            let (count, mut points) =
                (4 * (TAU * self.profile(arcs[1])[0] / size / 4.0).ceil().max(2.0) as usize, Vec::new());
            for panel in 0..count {
                self.panel(
                    [arcs, from_fn(|end| TAU * (panel + end) as f64 / count as f64)],
                    5,
                    &rule,
                    place,
                    &mut points,
                );
            }
            points
        };
        (0..rings).into_par_iter().flat_map_iter(in_ring).collect()
    }

    fn panel<T>(
        &self,
        [arcs, angles]: [[f64; 2]; 2],
        splits: usize,
        rule: &Rule,
        place: &impl Fn(Point) -> Option<T>,
        points: &mut Vec<(T, f64)>,
    ) {
        let between = |[from, to]: [f64; 2], share: f64| from + share * (to - from);
        let at = |s, t| place(self.point(between(arcs, s), between(angles, t)));
        // A straight cut can pass between the corners of a curved panel, so the middles of its edges count too.
        let marks = [0.001, 0.5, 0.999];
        let counted: [bool; 9] = from_fn(|i| at(marks[i % 3], marks[i / 3]).is_some());
        if splits > 0 && counted.contains(&true) && counted.contains(&false) {
            for part in [[0.0, 0.0], [0.0, 0.5], [0.5, 0.0], [0.5, 0.5]] {
                let half = |d: usize, ends| [between(ends, part[d]), between(ends, part[d] + 0.5)];
                self.panel([half(0, arcs), half(1, angles)], splits - 1, rule, place, points);
            }
            return;
        }
        let nodes = || rule.points.iter().copied().zip(&rule.weights);
        for ((s, along), (t, around)) in nodes().flat_map(|first| nodes().map(move |second| (first, second))) {
            let area =
                along * around * (arcs[1] - arcs[0]) * (angles[1] - angles[0]) * self.profile(between(arcs, s))[0];
            points.extend(at(s, t).map(|place| (place, area)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quadrature_covers_the_area_and_stays_in_the_bounds() {
        let mut random = fastrand::Rng::with_seed(1);
        for case in 0..30 {
            let axis = unit(from_fn(|_| random.f64() - 0.5));
            let curvature = [0.0, 1.0, random.f64()][case % 3];
            let sheet = Sheet { apex: [1.0, 2.0, 3.0], axis, curvature, radii: [0.5 * (case % 2) as f64, 1.0] };
            let points = sheet.quadrature(0.05, &Some);
            assert!((points.iter().map(|point| point.1).sum::<f64>() / sheet.area() - 1.0).abs() < 1e-9);
            let (found, wanted) = (bounds(points.iter().map(|point| point.0)), sheet.bounds());
            for d in 0..3 {
                assert!(
                    (0.0..0.01).contains(&(found[0][d] - wanted[0][d]))
                        && (0.0..0.01).contains(&(wanted[1][d] - found[1][d]))
                );
            }
        }
    }

    #[test]
    fn a_panel_is_split_along_a_cut() {
        let disc = Sheet { apex: [0.0; 3], axis: [0.0, 0.0, 1.0], curvature: 0.0, radii: [0.0, 1.0] };
        let square =
            disc.quadrature(0.1, &|[x, y, _]| ((0.1..0.4).contains(&x) && (-0.13..0.3).contains(&y)).then_some(()));
        assert!((square.iter().map(|point| point.1).sum::<f64>() / (0.3 * 0.43) - 1.0).abs() < 1e-3);
    }
}
