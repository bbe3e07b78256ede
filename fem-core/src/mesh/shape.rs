//! The map from the reference cube to a cell.

use std::array::from_fn;

use super::Mesh;
use crate::vector::{Point, add_scaled, bounds, cross, dot, norm, sub};

/// The highest polynomial order of a cell's shape.
pub const MAX_ORDER: usize = 10;

/// The derivatives of position along the three reference axes.
#[derive(Clone, Copy, Debug)]
pub struct Jacobian(pub [Point; 3]);

impl Jacobian {
    /// Volume over reference volume.
    #[inline]
    pub fn determinant(&self) -> f64 {
        dot(self.0[0], cross(self.0[1], self.0[2]))
    }

    /// For each reference coordinate, its gradient times the determinant. That is also the area vector of the
    /// surface on which the coordinate is constant.
    #[inline]
    pub fn cofactors(&self) -> [Point; 3] {
        from_fn(|d| cross(self.0[(d + 1) % 3], self.0[(d + 2) % 3]))
    }

    /// Whether the axes are clearly not in one plane, and turn the way that `sign` does.
    pub(super) fn has_sign(&self, sign: f64) -> bool {
        let determinant = sign * self.determinant();
        determinant > 0.0
            && determinant * determinant > 1e-18 * self.0.iter().map(|&axis| dot(axis, axis)).product::<f64>()
    }
}

impl Mesh {
    /// Where the reference point `xi` of a cell lies.
    pub fn position(&self, cell: usize, xi: Point) -> Point {
        self.map(cell, xi).0
    }

    /// The position of the reference point `xi` of a cell, and the Jacobian there.
    pub fn map(&self, cell: usize, xi: Point) -> (Point, Jacobian) {
        match self.order() {
            1 => self.map_of::<2>(2, cell, xi),
            2 => self.map_of::<3>(3, cell, xi),
            order => self.map_of::<{ MAX_ORDER + 1 }>(order + 1, cell, xi),
        }
    }

    /// For `n` points along an edge, with room for `ROOM`.
    #[inline(always)]
    fn map_of<const ROOM: usize>(&self, n: usize, cell: usize, xi: Point) -> (Point, Jacobian) {
        let (points, mut shapes) = (&self.cell_points(cell)[..n * n * n], [[(0.0, 0.0); ROOM]; 3]);
        for (shape, x) in shapes.iter_mut().zip(xi) {
            (0..n).for_each(|i| shape[i] = self.shape.evaluate_of(n, i, x));
        }
        // Sums are taken relative to one corner, so that a small cell far from the origin loses no digits.
        let (mut position, mut axes) = (points[0], [[0.0; 3]; 3]);
        for k in 0..n {
            for j in 0..n {
                let ((y, dy), (z, dz), mut value, mut slope) = (shapes[1][j], shapes[2][k], [0.0; 3], [0.0; 3]);
                for i in 0..n {
                    let ((x, dx), offset) = (shapes[0][i], sub(points[(k * n + j) * n + i], points[0]));
                    (value, slope) = (add_scaled(value, x, offset), add_scaled(slope, dx, offset));
                }
                position = add_scaled(position, y * z, value);
                axes = [
                    add_scaled(axes[0], y * z, slope),
                    add_scaled(axes[1], dy * z, value),
                    add_scaled(axes[2], y * dz, value),
                ];
            }
        }
        (position, Jacobian(axes))
    }

    /// The terms of a cell's shape as a polynomial in the reference coordinates less one half, with the power of the
    /// first running fastest. The constant term is measured from the cell's first corner.
    pub fn monomials(&self, cell: usize) -> Vec<Point> {
        let (n, points) = (self.order() + 1, self.cell_points(cell));
        let mut terms: Vec<Point> = points.iter().map(|&point| sub(point, points[0])).collect();
        let x = |m: usize| self.shape.nodes()[m] - 0.5;
        for stride in [1, n, n * n] {
            for first in (0..n * n).map(|line| line / stride * stride * n + line % stride) {
                // Newton's divided differences along the line, and then his form multiplied out.
                let at = |m: usize| first + m * stride;
                for (level, m) in (1..n).flat_map(|level| (level..n).rev().map(move |m| (level, m))) {
                    terms[at(m)] = sub(terms[at(m)], terms[at(m - 1)]).map(|step| step / (x(m) - x(m - level)));
                }
                for (level, m) in (0..n - 1).rev().flat_map(|level| (level..n - 1).map(move |m| (level, m))) {
                    terms[at(m)] = add_scaled(terms[at(m)], -x(level), terms[at(m + 1)]);
                }
            }
        }
        terms
    }

    /// The Jacobians of a cell on the lattice that has `coordinates` along each reference axis.
    pub fn jacobians(&self, cell: usize, coordinates: &[f64]) -> Vec<Jacobian> {
        // The usual orders get loops of known length.
        match self.order() {
            1 => self.jacobians_of::<2>(2, cell, coordinates),
            2 => self.jacobians_of::<3>(3, cell, coordinates),
            order => self.jacobians_of::<{ MAX_ORDER + 1 }>(order + 1, cell, coordinates),
        }
    }

    /// Sum factorisation for `n` points along an edge, with room for `ROOM`.
    #[inline(always)]
    fn jacobians_of<const ROOM: usize>(&self, n: usize, cell: usize, coordinates: &[f64]) -> Vec<Jacobian> {
        let shape = |&x: &f64| from_fn(|i| if i < n { self.shape.evaluate(i, x) } else { (0.0, 0.0) });
        let (points, shapes): (_, Vec<[(f64, f64); ROOM]>) =
            (self.cell_points(cell), coordinates.iter().map(shape).collect());
        // The value and the slope of the polynomial through `n` points.
        #[inline(always)]
        fn line(n: usize, shape: &[(f64, f64)], point: impl Fn(usize) -> Point) -> [Point; 2] {
            (0..n).fold([[0.0; 3]; 2], |[value, slope], m| {
                [add_scaled(value, shape[m].0, point(m)), add_scaled(slope, shape[m].1, point(m))]
            })
        }
        let mut jacobians = Vec::with_capacity(shapes.len().pow(3));
        let (mut plane, mut row) = ([[[[0.0; 3]; 2]; ROOM]; ROOM], [[[0.0; 3]; 3]; ROOM]);
        for z in &shapes {
            for (j, i) in (0..n).flat_map(|j| (0..n).map(move |i| (j, i))) {
                plane[j][i] = line(n, z, |k| sub(points[(k * n + j) * n + i], points[0]));
            }
            for y in &shapes {
                for i in 0..n {
                    let [value, along_y] = line(n, y, |j| plane[j][i][0]);
                    row[i] = [value, along_y, line(n, y, |j| plane[j][i][1])[0]];
                }
                let axes = |x: &[_; ROOM]| {
                    [line(n, x, |i| row[i][0])[1], line(n, x, |i| row[i][1])[0], line(n, x, |i| row[i][2])[0]]
                };
                jacobians.extend(shapes.iter().map(|x| Jacobian(axes(x))));
            }
        }
        jacobians
    }

    /// The reference point at which a cell reaches `point`, if it does.
    pub fn invert(&self, cell: usize, point: Point) -> Option<Point> {
        // A point meant to lie on a wall may miss it by the rounding of the file that held the mesh.
        self.invert_within(cell, point, 1e-5)
    }

    /// As [`Self::invert`], where a point up to `slack` (under 0.02) beyond the reference cell is moved onto it.
    pub(crate) fn invert_within(&self, cell: usize, point: Point, slack: f64) -> Option<Point> {
        let mut xi = [0.5; 3];
        for _ in 0..30 {
            let (position, jacobian) = self.map(cell, xi);
            let (miss, scale) = (sub(point, position), 1.0 / jacobian.determinant());
            let step = jacobian.cofactors().map(|cofactor| dot(cofactor, miss) * scale);
            // Beyond the cell its map may fold, so the search stays close to it.
            let next: Point = from_fn(|d| (xi[d] + step[d]).clamp(-0.02, 1.02));
            let moved = norm(sub(next, xi));
            xi = next;
            let outside = xi.iter().map(|x| (x - 0.5).abs() - 0.5).fold(0.0, f64::max);
            if moved < 1e-7 || moved < 0.1 * outside {
                return (outside < slack).then(|| xi.map(|x| x.clamp(0.0, 1.0)));
            }
        }
        None
    }

    /// The lowest and highest corner of a box that holds a cell.
    pub fn cell_bounds(&self, cell: usize) -> [Point; 2] {
        let points = self.cell_points(cell);
        // A curved cell bulges between its points, but stays among its Bezier points. Those of a quadratic one are cheap,
        // and leave only the margin for points just beside it.
        let ([low, high], share) = match <[Point; 27]>::try_from(points) {
            Ok(mut net) => {
                for stride in [1, 3, 9] {
                    for q in (0..27).filter(|q| q / stride % 3 == 1) {
                        net[q] = from_fn(|d| 2.0 * net[q][d] - (net[q - stride][d] + net[q + stride][d]) / 2.0);
                    }
                }
                (bounds(net), 0.025)
            }
            Err(_) => (bounds(points.iter().copied()), if self.order() == 1 { 1e-5 } else { 0.1 }),
        };
        let margin = share * norm(sub(high, low));
        [low.map(|x| x - margin), high.map(|x| x + margin)]
    }
}
