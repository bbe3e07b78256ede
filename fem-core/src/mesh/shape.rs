//! The map from the reference cube to a cell.

use std::array::from_fn;

use super::Mesh;
use crate::basis::contract;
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

    /// The determinant over the lengths of the axes: 1 for right angles, 0 if flat, negative if inside out.
    pub(super) fn skewness(&self) -> f64 {
        self.determinant() / self.0.map(norm).iter().product::<f64>()
    }
}

impl Mesh {
    /// Where the reference point `xi` of a cell lies.
    pub fn position(&self, cell: usize, xi: Point) -> Point {
        self.map(cell, xi).0
    }

    /// The position of the reference point `xi` of a cell, and the Jacobian there.
    pub fn map(&self, cell: usize, xi: Point) -> (Point, Jacobian) {
        let (n, points) = (self.order() + 1, self.cell_points(cell));
        let mut shapes = [[(0.0, 0.0); MAX_ORDER + 1]; 3];
        for (shape, x) in shapes.iter_mut().zip(xi) {
            (0..n).for_each(|i| shape[i] = self.shape.evaluate(i, x));
        }
        // Sums are taken relative to one corner, so that a small cell far from the origin loses no digits.
        let (mut position, mut axes) = (points[0], [[0.0; 3]; 3]);
        for (plane, (z, dz)) in points.chunks_exact(n * n).zip(shapes[2]) {
            for (line, (y, dy)) in plane.chunks_exact(n).zip(shapes[1]) {
                let (mut value, mut slope) = ([0.0; 3], [0.0; 3]);
                for (&point, (x, dx)) in line.iter().zip(shapes[0]) {
                    value = add_scaled(value, x, sub(point, points[0]));
                    slope = add_scaled(slope, dx, sub(point, points[0]));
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

    /// The Jacobians of a cell on the lattice that has `coordinates` along each reference axis.
    pub fn jacobians(&self, cell: usize, coordinates: &[f64]) -> Vec<Jacobian> {
        let (count, points) = (coordinates.len(), self.cell_points(cell));
        if self.order() == 1 {
            // The derivative along an axis is bilinear in the other two coordinates.
            let slope = |axis: usize, s: f64, t: f64| {
                let [a, b] = [1 << ((axis + 1) % 3), 1 << ((axis + 2) % 3)];
                let edges = [(0, (1.0 - s) * (1.0 - t)), (a, s * (1.0 - t)), (b, (1.0 - s) * t), (a + b, s * t)];
                edges.iter().fold([0.0; 3], |sum, &(c, w)| add_scaled(sum, w, sub(points[c + (1 << axis)], points[c])))
            };
            let mut jacobians = Vec::with_capacity(count.pow(3));
            for &z in coordinates {
                for &y in coordinates {
                    let along = slope(0, y, z);
                    jacobians.extend(coordinates.iter().map(|&x| Jacobian([along, slope(1, z, x), slope(2, x, y)])));
                }
            }
            return jacobians;
        }
        let (values, slopes) = (self.shape.values(coordinates), self.shape.derivatives(coordinates));
        let entries: [[Vec<f64>; 3]; 3] = from_fn(|d| {
            let component: Vec<f64> = points.iter().map(|point| point[d] - points[0][d]).collect();
            from_fn(|axis| {
                contract(from_fn(|a| if a == axis { &*slopes } else { &*values }), self.order() + 1, &component)
            })
        });
        (0..count.pow(3)).map(|q| Jacobian(from_fn(|axis| from_fn(|d| entries[d][axis][q])))).collect()
    }

    /// The reference point at which a cell reaches `point`, if it does.
    pub fn invert(&self, cell: usize, point: Point) -> Option<Point> {
        // A point meant to lie on a wall may miss it by the rounding of the file that held the mesh.
        const SLACK: f64 = 1e-5;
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
                return (outside < SLACK).then(|| xi.map(|x| x.clamp(0.0, 1.0)));
            }
        }
        None
    }

    /// The lowest and highest corner of a box that holds a cell.
    pub fn cell_bounds(&self, cell: usize) -> [Point; 2] {
        let [low, high] = bounds(self.cell_points(cell).iter().copied());
        // A curved cell bulges between its points.
        let margin = norm(sub(high, low)) * if self.order() == 1 { 1e-5 } else { 0.1 };
        [low.map(|x| x - margin), high.map(|x| x + margin)]
    }
}
