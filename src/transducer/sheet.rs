//! A flat or spherical piece of a transducer's surface.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

use fem_core::Point;
use fem_core::basis::Rule;
use fem_core::vector::{add_scaled, bounds, cross, frame, norm, sub};
use num_complex::Complex64;
use rayon::prelude::*;

use crate::exact::{Fluid, Radiator};

static RULE: LazyLock<Rule> = LazyLock::new(|| Rule::gauss(3));

/// A ring or a rectangle of a plane or of a sphere, about an axis.
///
/// A ring's points are given by their distance from the apex along the surface, and their angle about the axis. A
/// rectangle's are given by their offsets along its sides, as seen along the axis.
#[derive(Clone, Copy, Debug)]
pub struct Sheet {
    pub apex: Point,
    /// A unit vector.
    pub axis: Point,
    /// Zero for a plane.
    curvature: f64,
    /// The least and the largest distance from the axis.
    pub radii: [f64; 2],
    /// Two unit vectors across the axis.
    frame: [Point; 2],
    /// Half the sides, if it is a rectangle.
    halves: Option<[f64; 2]>,
}

impl Sheet {
    pub fn ring(apex: Point, axis: Point, curvature: f64, diameters: [f64; 2]) -> Self {
        let radii = diameters.map(|diameter| diameter / 2.0);
        Self { apex, axis, curvature, radii, frame: frame(axis), halves: None }
    }

    /// It faces along the vector product of the directions of its sides.
    pub fn rectangle(apex: Point, frame: [Point; 2], curvature: f64, sides: [f64; 2]) -> Self {
        let (axis, halves) = (cross(frame[0], frame[1]), sides.map(|side| side / 2.0));
        Self { apex, axis, curvature, radii: [0.0, halves[0].hypot(halves[1])], frame, halves: Some(halves) }
    }

    /// The Rayleigh integral at a point, for a source of 1 Pa.
    pub fn field(&self, fluid: Fluid, frequency: f64, point: Point) -> Complex64 {
        if self.halves.is_some() {
            let k = fluid.wavenumber(frequency);
            let term = |(at, area): (Point, f64)| {
                let distance = norm(sub(point, at)).max(area.sqrt() / 4.0);
                area / distance * (-Complex64::I * k * distance).exp()
            };
            let points = self.quadrature((PI / k.re).max(self.radii[1] / 100.0), &Some);
            return Complex64::I * k.re / TAU * points.into_iter().map(term).sum::<Complex64>();
        }
        let radiator = match self.curvature {
            0.0 => Radiator::piston(2.0 * self.radii[1], frequency, 1.0),
            curvature => Radiator::bowl(2.0 * self.radii[1].min(1.0 / curvature), 1.0 / curvature, frequency, 1.0),
        };
        radiator.with_hole(2.0 * self.radii[0]).placed(self.apex, self.axis).rayleigh(fluid, point)
    }

    /// The radius of the largest circle about the axis within its outer edge.
    pub fn inradius(&self) -> f64 {
        self.halves.map_or(self.radii[1], |[a, b]| a.min(b))
    }

    /// The radius and the height of the circle that about halves a ring's area.
    pub fn middle(&self) -> [f64; 2] {
        let [inner, outer] = self.arcs();
        self.profile(inner.hypot(outer) / 2f64.sqrt())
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

    /// The point with two coordinates, and the area there for a unit of each.
    fn point(&self, s: f64, t: f64) -> (Point, f64) {
        let ([x, y, height], stretch) = if self.halves.is_some() {
            let square = s * s + t * t;
            let cosine = (1.0 - self.curvature.powi(2) * square).sqrt();
            ([s, t, self.curvature * square / (1.0 + cosine)], 1.0 / cosine)
        } else {
            let [radius, height] = self.profile(s);
            ([radius * t.cos(), radius * t.sin(), height], radius)
        };
        (from_fn(|d| self.apex[d] + x * self.frame[0][d] + y * self.frame[1][d] + height * self.axis[d]), stretch)
    }

    pub fn area(&self) -> f64 {
        if self.halves.is_some() {
            let size = (0.1 / self.curvature).min(2.0 * self.radii[1]);
            return self.quadrature(size, &Some).iter().map(|point| point.1).sum();
        }
        // A cap has the area of the disc whose radius is the chord from its apex to its rim.
        let [hole, whole] =
            self.arcs().map(|arc| self.profile(arc)).map(|[radius, height]| PI * (radius * radius + height * height));
        whole - hole
    }

    /// The corners of the box around it.
    pub fn bounds(&self) -> [Point; 2] {
        if let Some([a, b]) = self.halves {
            let corners = [[a, b], [a, -b], [-a, b], [-a, -b]].map(|[s, t]| self.point(s, t).0);
            let sunk = corners.map(|corner| add_scaled(corner, -self.profile(self.arcs()[1])[1], self.axis));
            return bounds(corners.into_iter().chain(sunk));
        }
        let ([inner, outer], [first, second]) = (self.arcs(), self.frame);
        // Along each axis the extremes lie on one meridian: at its ends, or where the surface faces that way.
        let extremes = (0..3).flat_map(|d| {
            let (angle, facing) = (second[d].atan2(first[d]), self.axis[d].abs().min(1.0).acos() / self.curvature);
            let arcs = [inner, outer, if facing.is_finite() { facing.clamp(inner, outer) } else { outer }];
            arcs.into_iter().flat_map(move |arc| [self.point(arc, angle).0, self.point(arc, angle + PI).0])
        });
        bounds(extremes)
    }

    /// Integrates over panels no larger than `size`. `place` says where a point lies, or `None` if it does not
    /// count; panels across the edge of what counts are split. Returns the places with their shares of the area.
    pub fn quadrature<T: Send>(&self, size: f64, place: &(impl Fn(Point) -> Option<T> + Sync)) -> Vec<(T, f64)> {
        let across = self.halves.map_or_else(|| self.arcs(), |[a, _]| [-a, a]);
        let count = |length: f64| (length / size).ceil().max(1.0) as usize;
        let part = |[from, to]: [f64; 2], index: usize, count: usize| -> [f64; 2] {
            from_fn(|end| from + (to - from) * (index + end) as f64 / count as f64)
        };
        let strips = count(across[1] - across[0]);
        let in_strip = |strip: usize| {
            let (ends, mut points) = (part(across, strip, strips), Vec::new());
            let (along, panels) = match self.halves {
                Some([_, b]) => ([-b, b], count(2.0 * b)),
                // With a multiple of four panels, mirror planes through the axis fall between them.
                None => ([0.0, TAU], 4 * count(TAU * self.profile(ends[1])[0] / 4.0).max(2)),
            };
            (0..panels).for_each(|panel| self.panel([ends, part(along, panel, panels)], 5, place, &mut points));
            points
        };
        (0..strips).into_par_iter().flat_map_iter(in_strip).collect()
    }

    fn panel<T>(
        &self,
        [firsts, seconds]: [[f64; 2]; 2],
        splits: usize,
        place: &impl Fn(Point) -> Option<T>,
        points: &mut Vec<(T, f64)>,
    ) {
        let between = |[from, to]: [f64; 2], share: f64| from + share * (to - from);
        let at = |s, t| self.point(between(firsts, s), between(seconds, t));
        // A straight cut can pass between the corners of a curved panel, so the middles of its edges count too.
        let marks = [0.001, 0.5, 0.999];
        let counted: [bool; 9] = from_fn(|i| place(at(marks[i % 3], marks[i / 3]).0).is_some());
        if splits > 0 && counted.contains(&true) && counted.contains(&false) {
            for part in [[0.0, 0.0], [0.0, 0.5], [0.5, 0.0], [0.5, 0.5]] {
                let half = |d: usize, ends| [between(ends, part[d]), between(ends, part[d] + 0.5)];
                self.panel([half(0, firsts), half(1, seconds)], splits - 1, place, points);
            }
            return;
        }
        let nodes = || RULE.points.iter().copied().zip(&RULE.weights);
        for ((s, along), (t, around)) in nodes().flat_map(|first| nodes().map(move |second| (first, second))) {
            let (point, stretch) = at(s, t);
            let area = along * around * (firsts[1] - firsts[0]) * (seconds[1] - seconds[0]) * stretch;
            points.extend(place(point).map(|place| (place, area)));
        }
    }
}

#[cfg(test)]
mod tests {
    use fem_core::vector::unit;

    use super::*;

    #[test]
    fn quadrature_covers_the_area_and_stays_in_the_bounds() {
        let mut random = fastrand::Rng::with_seed(1);
        for case in 0..30 {
            let axis = unit(from_fn(|_| random.f64() - 0.5));
            let curvature = [0.0, 1.0, random.f64()][case % 3];
            let sheet = Sheet::ring([1.0, 2.0, 3.0], axis, curvature, [(case % 2) as f64, 2.0]);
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
    fn a_square_on_a_sphere_has_its_area() {
        let square = Sheet::rectangle([0.0; 3], [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], 1.0, [1.0, 1.0]);
        let exact = 4.0 * ((0.5 / 0.5f64.sqrt()).atan() - (0.25 / 0.5f64.sqrt()).atan());
        assert!((square.area() / exact - 1.0).abs() < 1e-7);
    }

    #[test]
    fn a_panel_is_split_along_a_cut() {
        let disc = Sheet::ring([0.0; 3], [0.0, 0.0, 1.0], 0.0, [0.0, 2.0]);
        let square =
            disc.quadrature(0.1, &|[x, y, _]| ((0.1..0.4).contains(&x) && (-0.13..0.3).contains(&y)).then_some(()));
        assert!((square.iter().map(|point| point.1).sum::<f64>() / (0.3 * 0.43) - 1.0).abs() < 1e-3);
    }
}
