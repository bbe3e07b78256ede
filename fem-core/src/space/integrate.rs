//! Integrals over cells and faces, done once on the host.

use std::array::from_fn;

use rayon::prelude::*;

use super::trilinear::Trilinear;
use super::{CellValues, Layout, Location, Patch, Space};
use crate::basis::{Rule, contract};
use crate::mesh::{Face, Jacobian};
use crate::pass::Coefficient;
use crate::vector::{Point, add_scaled, dot, norm, ravel, sub, unravel};

/// A node on a face.
#[derive(Clone, Copy, Debug)]
pub struct FaceNode {
    /// Its number.
    pub node: u32,
    /// Where it is.
    pub position: Point,
    /// The unit normal, pointing out of the face's cell.
    pub normal: Point,
    /// Its share of the face's area.
    pub area: f64,
    /// Its share of the cell's volume, over that area.
    pub depth: f64,
}

/// The distance between a field and a function.
#[derive(Clone, Copy, Debug)]
pub struct Errors {
    /// The L2 norm of the difference.
    pub l2: f64,
    /// The L2 norm of the difference's gradient: the H1 seminorm.
    pub h1: f64,
}

/// The weights of the product of three copies of a rule.
fn cube_weights(rule: &Rule) -> Vec<f64> {
    let n = rule.weights.len();
    (0..n.pow(3)).map(|q| unravel(q, [n; 3]).map(|i| rule.weights[i]).iter().product()).collect()
}

impl Space {
    /// Sums the values that `local` gives for the nodes of each cell, always in the same order.
    pub(crate) fn assemble(&self, local: impl Fn(usize) -> Vec<f64> + Sync) -> Vec<f64> {
        let mut sums = vec![0.0; self.nodes()];
        // Adds to the nodes of the `parts`, each given with its first node, and returns what falls on other nodes.
        let add = |cells: &mut dyn Iterator<Item = usize>, parts: &mut [(usize, &mut [f64])]| {
            let (mut nodes, mut others) = (Vec::new(), Vec::new());
            for cell in cells {
                self.cell_nodes(cell, &mut nodes);
                for (&node, value) in nodes.iter().zip(local(cell)) {
                    match parts.iter_mut().find_map(|(first, part)| part.get_mut((node as usize).wrapping_sub(*first)))
                    {
                        Some(sum) => *sum += value,
                        None => others.push((node, value)),
                    }
                }
            }
            others
        };
        let Layout::General { dofmap, .. } = &self.layout else {
            add(&mut (0..self.cells()), &mut [(0, &mut sums)]);
            return sums;
        };
        let mut rests: [&mut [f64]; 2] = sums.split_at_mut(dofmap.patches()[0].interior[1].start).into();
        let parts = dofmap.patches().iter().map(|Patch { interior: [inside, between], border, .. }| {
            let ranges = [inside.clone(), between.start..border.end];
            from_fn(|i| (ranges[i].start, rests[i].split_off_mut(..ranges[i].len()).unwrap_or_default()))
        });
        let others = dofmap.patches().par_iter().zip(parts.collect::<Vec<[_; 2]>>()).map(|(patch, mut parts)| {
            add(&mut dofmap.order()[patch.cells.clone()].iter().map(|&cell| cell as usize), &mut parts)
        });
        others.collect::<Vec<_>>().into_iter().flatten().for_each(|(node, value)| sums[node as usize] += value);
        sums
    }

    /// The diagonal mass matrix for a density that is constant in each cell.
    pub fn mass(&self, density: impl Fn(usize) -> f64 + Sync) -> Vec<f64> {
        let weights = cube_weights(&self.basis.rule);
        self.assemble(|cell| {
            let (density, mut masses) = (density(cell), self.determinants(cell));
            masses.iter_mut().zip(&weights).for_each(|(mass, weight)| *mass *= density * weight);
            masses
        })
    }

    /// The Jacobian's determinant at each node of a cell.
    fn determinants(&self, cell: usize) -> Vec<f64> {
        let points = &self.basis.rule.points;
        match &self.layout {
            Layout::General { mesh, .. } if let Some(cell) = Trilinear::new(mesh, cell) => cell.determinants(points),
            _ => self.jacobians(cell, points).iter().map(Jacobian::determinant).collect(),
        }
    }

    /// At each node, the mean of `values` over the cells around it, weighted by their shares of its mass.
    pub fn average(&self, density: &CellValues<f64>, values: &CellValues<f64>) -> Coefficient {
        let (sums, masses, axis) = match (values, &self.layout) {
            (CellValues::Uniform(value), _) => return Coefficient::Constant(*value),
            (CellValues::Layers(axis, values), Layout::Box { cells, .. }) if density.is_layered(*axis) => {
                let density = |layer| density.in_layer(*axis, layer);
                let sums = cells.line_mass(&self.basis, *axis, |layer| density(layer) * values[layer]);
                (sums, cells.line_mass(&self.basis, *axis, density), Some(*axis))
            }
            _ => {
                let sums = self.mass(|cell| density.at(self, cell) * values.at(self, cell));
                (sums, self.mass(|cell| density.at(self, cell)), None)
            }
        };
        // Inside a material the mean should be its value to the last bit, so that equal pages are stored once.
        let mut levels = values.values().to_vec();
        levels.par_sort_unstable_by(f64::total_cmp);
        levels.dedup();
        let snap = |mean: f64| {
            let level = levels.get(levels.partition_point(|&level| level < mean - 1e-13 * mean.abs()));
            level.copied().filter(|level| (level - mean).abs() <= 1e-13 * mean.abs()).unwrap_or(mean)
        };
        let means = sums.par_iter().zip(masses).map(|(sum, mass)| snap(sum / mass)).collect();
        match axis {
            Some(axis) => self.line(axis, means),
            None => Coefficient::nodal(means),
        }
    }

    /// The nodes of a face, with the weights that integrate over it.
    pub fn face_nodes(&self, face: Face) -> Vec<FaceNode> {
        let (n, axis, high) = (self.basis.size(), face.axis(), usize::from(face.side % 2));
        let mut nodes = Vec::new();
        self.cell_nodes(face.cell as usize, &mut nodes);
        let face_node = |index: usize| {
            let mut at = [high * self.degree(); 3];
            (at[(axis + 1) % 3], at[(axis + 2) % 3]) = (index % n, index / n);
            let (position, jacobian) = self.map(face.cell as usize, at.map(|i| self.basis.rule.points[i]));
            let vector = jacobian.cofactors()[axis];
            let area = norm(vector) * self.basis.rule.weights[index % n] * self.basis.rule.weights[index / n];
            let normal = vector.map(|x| x / norm(vector) * [-1.0, 1.0][high]);
            let depth = jacobian.determinant() * self.basis.rule.weights[0] / norm(vector);
            FaceNode { node: nodes[ravel(at, [n; 3])], position, normal, area, depth }
        };
        (0..n * n).map(face_node).collect()
    }

    /// The sum of point loads against each basis function, as node numbers and values. A node may be listed
    /// more than once.
    pub fn point_loads(&self, mut loads: Vec<(Location, f64)>) -> Vec<(u32, f64)> {
        loads.par_sort_by_key(|load| load.0.cell);
        let n = self.basis.size();
        let in_cell = |loads: &[(Location, f64)]| {
            let (mut sums, mut nodes) = (vec![0.0; n.pow(3)], Vec::new());
            for (location, load) in loads {
                let [x, y, z] = self.shapes(location.xi);
                for (row, sums) in sums.chunks_exact_mut(n).enumerate() {
                    let scale = load * y[row % n] * z[row / n];
                    sums.iter_mut().zip(&x).for_each(|(sum, shape)| *sum += scale * shape);
                }
            }
            self.cell_nodes(loads[0].0.cell, &mut nodes);
            nodes.into_iter().zip(sums).filter(|entry| entry.1 != 0.0)
        };
        loads.par_chunk_by(|a, b| a.0.cell == b.0.cell).flat_map_iter(in_cell).collect()
    }

    /// A cell's share of a vector of nodal values, in lattice order.
    pub fn cell_values(&self, cell: usize, values: &[f64]) -> Vec<f64> {
        let mut nodes = Vec::new();
        self.cell_nodes(cell, &mut nodes);
        nodes.iter().map(|&node| values[node as usize]).collect()
    }

    /// The value at one location of the field with the given nodal values.
    pub fn evaluate(&self, location: Location, values: &[f64]) -> f64 {
        let [x, y, z] = self.shapes(location.xi);
        contract([&x, &y, &z], [self.basis.size(); 3], &self.cell_values(location.cell, values))[0]
    }

    /// Its gradient there, within the location's cell.
    pub fn gradient(&self, Location { cell, xi }: Location, values: &[f64]) -> Point {
        let (shapes, local, jacobian) = (self.shapes(xi), self.cell_values(cell, values), self.map(cell, xi).1);
        (0..3).fold([0.0; 3], |sum, axis| {
            let slopes = self.basis.lagrange.derivatives(&[xi[axis]]);
            let matrices = from_fn(|d| if d == axis { &*slopes } else { &*shapes[d] });
            let slope = contract(matrices, [self.basis.size(); 3], &local)[0];
            add_scaled(sum, slope / jacobian.determinant(), jacobian.cofactors()[axis])
        })
    }

    /// How far the field with the given nodal values is from a function, which returns its value and gradient.
    /// The integrals use Gauss points, not the nodes.
    pub fn errors(&self, values: &[f64], exact: impl Fn(Point) -> (f64, Point) + Sync) -> Errors {
        let (rule, n) = (Rule::gauss(self.degree() + 3), self.basis.size());
        let (shapes, slopes) =
            (self.basis.lagrange.values(&rule.points), self.basis.lagrange.derivatives(&rule.points));
        let weights = cube_weights(&rule);
        let squares = |cell| {
            let local = self.cell_values(cell, values);
            let sample = |axis| contract(from_fn(|d| if d == axis { &*slopes } else { &*shapes }), [n; 3], &local);
            let [dx, dy, dz, value] = from_fn(sample);
            weights.iter().enumerate().fold([0.0; 2], |[l2, h1], (q, weight)| {
                let (position, jacobian) = self.map(cell, unravel(q, [rule.points.len(); 3]).map(|i| rule.points[i]));
                let (determinant, (wanted, wanted_gradient)) = (jacobian.determinant(), exact(position));
                let terms = jacobian.cofactors().into_iter().zip([dx[q], dy[q], dz[q]]);
                let gradient =
                    terms.fold([0.0; 3], |sum, (cofactor, slope)| add_scaled(sum, slope / determinant, cofactor));
                let miss = sub(gradient, wanted_gradient);
                [l2 + weight * determinant * (value[q] - wanted).powi(2), h1 + weight * determinant * dot(miss, miss)]
            })
        };
        let squares: Vec<[f64; 2]> = (0..self.cells()).into_par_iter().map(squares).collect();
        let [l2, h1] = from_fn(|i| squares.iter().map(|square| square[i]).sum::<f64>().sqrt());
        Errors { l2, h1 }
    }
}

impl CellValues<f64> {
    /// Whether the values change along no other axis of a box.
    pub(crate) fn is_layered(&self, axis: usize) -> bool {
        matches!(self, Self::Uniform(_)) || matches!(self, Self::Layers(own, _) if *own == axis)
    }

    /// The factor for one layer across an axis, such that the three axes' factors multiply to a cell's value.
    pub(crate) fn in_layer(&self, axis: usize, layer: usize) -> f64 {
        match self {
            Self::Layers(own, values) if *own == axis => values[layer],
            Self::Uniform(value) => value.cbrt(),
            _ => 1.0,
        }
    }
}
