//! Quadrature rules and Lagrange polynomials on the reference interval [0, 1].

use std::f64::consts::PI;

/// The highest polynomial degree of a space.
pub const MAX_DEGREE: usize = 8;

/// A quadrature rule on [0, 1].
#[derive(Clone, Debug)]
pub struct Rule {
    /// In increasing order.
    pub points: Vec<f64>,
    /// They sum to 1.
    pub weights: Vec<f64>,
}

/// The Legendre polynomials of degrees `n` and `n - 1` at `x`.
fn legendre(n: usize, x: f64) -> (f64, f64) {
    (1..=n).fold((1.0, 0.0), |(last, before), m| {
        let m = m as f64;
        (((2.0 * m - 1.0) * x * last - (m - 1.0) * before) / m, last)
    })
}

impl Rule {
    /// The Gauss-Legendre rule with `count` points, exact to degree `2 count - 1`.
    pub fn gauss(count: usize) -> Self {
        let n = count as f64;
        Self::by_newton((0..count).map(|i| -(PI * (i as f64 + 0.75) / (n + 0.5)).cos()), |x| {
            let (value, lower) = legendre(count, x);
            let slope = n * (lower - x * value) / (1.0 - x * x);
            (value / slope, 1.0 / ((1.0 - x * x) * slope * slope))
        })
    }

    /// The Gauss-Lobatto-Legendre rule with `degree + 1` points, exact to degree `2 degree - 1`.
    pub fn lobatto(degree: usize) -> Self {
        let p = degree as f64;
        Self::by_newton((0..=degree).map(|i| -(PI * i as f64 / p).cos()), |x| {
            let (value, lower) = legendre(degree, x);
            ((x * value - lower) / ((p + 1.0) * value), 1.0 / (p * (p + 1.0) * value * value))
        })
    }

    /// Polishes guesses on [-1, 1]. `step` gives Newton's correction and the weight at a point.
    fn by_newton(guesses: impl Iterator<Item = f64>, step: impl Fn(f64) -> (f64, f64)) -> Self {
        let roots = guesses.map(|guess| (0..10).fold(guess, |x, _| x - step(x).0));
        let (points, weights) = roots.map(|x| ((x + 1.0) / 2.0, step(x).1)).unzip();
        Self { points, weights }
    }
}

/// The Lagrange polynomials through a set of nodes.
#[derive(Clone, Debug)]
pub struct Lagrange {
    nodes: Vec<f64>,
    /// `1 / prod (x_i - x_j)` over `j != i`.
    scales: Vec<f64>,
}

impl Lagrange {
    /// The polynomials through `nodes`, which must differ.
    pub fn new(nodes: Vec<f64>) -> Self {
        let scale = |&x: &f64| 1.0 / nodes.iter().filter(|&&y| y != x).map(|y| x - y).product::<f64>();
        Self { scales: nodes.iter().map(scale).collect(), nodes }
    }

    /// The polynomials of `degree` through evenly spaced nodes.
    pub fn equispaced(degree: usize) -> Self {
        Self::new((0..=degree).map(|i| i as f64 / degree as f64).collect())
    }

    /// The nodes.
    pub fn nodes(&self) -> &[f64] {
        &self.nodes
    }

    /// The value and the derivative of polynomial `i` at `x`.
    #[inline]
    pub fn evaluate(&self, i: usize, x: f64) -> (f64, f64) {
        self.evaluate_of(self.nodes.len(), i, x)
    }

    /// The same for a caller that knows the `count` of the nodes, so that the loop can be unrolled.
    #[inline(always)]
    pub(crate) fn evaluate_of(&self, count: usize, i: usize, x: f64) -> (f64, f64) {
        let others = (0..count).filter(|&j| j != i).map(|j| self.nodes[j]);
        others.fold((self.scales[i], 0.0), |(value, slope), node| (value * (x - node), slope * (x - node) + value))
    }

    /// The values of all polynomials at each of `points`: one row for each point.
    pub fn values(&self, points: &[f64]) -> Vec<f64> {
        points.iter().flat_map(|&x| (0..self.nodes.len()).map(move |i| self.evaluate(i, x).0)).collect()
    }

    /// The derivatives of all polynomials at each of `points`: one row for each point.
    pub fn derivatives(&self, points: &[f64]) -> Vec<f64> {
        points.iter().flat_map(|&x| (0..self.nodes.len()).map(move |i| self.evaluate(i, x).1)).collect()
    }
}

/// The one-dimensional element: Lagrange polynomials on Gauss-Lobatto-Legendre nodes, integrated on those nodes.
#[derive(Clone, Debug)]
pub struct Basis {
    /// The polynomial degree.
    pub degree: usize,
    /// The nodes and their weights.
    pub rule: Rule,
    /// The polynomials.
    pub lagrange: Lagrange,
    /// Row `q`, column `i`: the derivative of polynomial `i` at node `q`.
    pub derivative: Vec<f64>,
    /// Row `i`, column `j`: the integral of the product of the derivatives of polynomials `i` and `j`.
    pub stiffness: Vec<f64>,
}

impl Basis {
    /// The element of `degree`, from 1 to [`MAX_DEGREE`].
    pub fn new(degree: usize) -> crate::Result<Self> {
        if !(1..=MAX_DEGREE).contains(&degree) {
            return Err(crate::Error::Invalid(format!("the degree must be from 1 to {MAX_DEGREE}, not {degree}")));
        }
        let (n, rule) = (degree + 1, Rule::lobatto(degree));
        let lagrange = Lagrange::new(rule.points.clone());
        let derivative = lagrange.derivatives(&rule.points);
        let entry = |i, j| (0..n).map(|q| rule.weights[q] * derivative[q * n + i] * derivative[q * n + j]).sum();
        let stiffness = (0..n * n).map(|e| entry(e / n, e % n)).collect();
        Ok(Self { degree, rule, lagrange, derivative, stiffness })
    }

    /// The number of nodes along a cell's edge.
    pub fn size(&self) -> usize {
        self.degree + 1
    }
}

/// Applies one matrix along each axis of an array of the given shape, first axis fastest. The matrices are stored by
/// rows, and the result has their numbers of rows as its shape.
pub fn contract(matrices: [&[f64]; 3], shape: [usize; 3], values: &[f64]) -> Vec<f64> {
    // Each stage contracts the slowest axis, so that its inner loop is long, and makes it the fastest.
    let (mut data, mut sums) = (values.to_vec(), Vec::new());
    for (matrix, n) in matrices.into_iter().zip(shape).rev() {
        let (rows, inner) = (matrix.len() / n, data.len() / n);
        let mut next = vec![0.0; inner * rows];
        for (index, row) in matrix.chunks_exact(n).enumerate() {
            sums.clear();
            sums.resize(inner, 0.0);
            for (weight, line) in row.iter().zip(data.chunks_exact(inner)) {
                sums.iter_mut().zip(line).for_each(|(sum, value)| *sum += weight * value);
            }
            next.chunks_exact_mut(rows).zip(&sums).for_each(|(to, &sum)| to[index] = sum);
        }
        data = next;
    }
    data
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_integrate_polynomials_exactly() {
        for n in 1..=16 {
            for rule in [Rule::gauss(n), Rule::lobatto(n)] {
                for power in 0..2 * n as i32 {
                    let sum: f64 = rule.points.iter().zip(&rule.weights).map(|(x, w)| w * x.powi(power)).sum();
                    assert!((sum - 1.0 / f64::from(power + 1)).abs() < 1e-14, "{n} {power}");
                }
            }
        }
    }

    #[test]
    fn contraction_differentiates_a_polynomial() {
        let basis = Basis::new(4).unwrap();
        let x = &basis.rule.points;
        let cube: Vec<f64> = (0..125).map(|q| x[q % 5].powi(4) * x[q / 5 % 5] * x[q / 25].powi(2)).collect();
        let along =
            [basis.lagrange.derivatives(&[0.3]), basis.lagrange.values(&[0.5, 1.0]), basis.lagrange.values(&[0.9])];
        let result = contract([&along[0], &along[1], &along[2]], [5; 3], &cube);
        for (value, y) in result.iter().zip([0.5, 1.0]) {
            assert!((value - 4.0 * 0.027 * y * 0.81).abs() < 1e-14);
        }
    }
}
