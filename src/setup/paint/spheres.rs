//! Spheres in a tree of planes, so that a point or a cell tries only the few that are near it.

use std::array::from_fn;

use fem_core::Point;
use fem_core::vector::{dot, norm, sub};

use crate::case::Sphere;

/// So many spheres are quicker to try than to split.
const FEW: usize = 2;

#[derive(Clone, Copy)]
pub struct Ball {
    pub sphere: Sphere,
    pub kind: u32,
    /// The number of its region. A later one lies on top.
    pub region: u32,
}

impl Ball {
    #[inline]
    pub fn has(&self, point: Point) -> bool {
        let Sphere { centre, radius } = self.sphere;
        dot(sub(point, centre), sub(point, centre)) < radius * radius
    }

    /// Whether its surface passes between two corners.
    pub fn cuts(&self, [low, high]: [Point; 2]) -> bool {
        let Sphere { centre, radius } = self.sphere;
        let nearest = norm(from_fn(|d| centre[d].clamp(low[d], high[d]) - centre[d]));
        nearest < radius && norm(from_fn(|d| (centre[d] - low[d]).max(high[d] - centre[d]))) > radius
    }

    /// Its ends along an axis, with room for rounding.
    fn span(&self, axis: usize) -> [f64; 2] {
        [-1.0, 1.0].map(|sign| self.sphere.centre[axis] + sign * (1.0 + 1e-9) * self.sphere.radius)
    }
}

pub enum Spheres {
    /// The top one first.
    Few(Vec<Ball>),
    /// Those that reach below a plane across an axis, and those that reach it or lie above.
    Split { axis: usize, plane: f64, sides: Box<[Spheres; 2]> },
}

impl Spheres {
    /// From balls with the top one first.
    pub fn new(balls: Vec<Ball>) -> Self {
        let levels = balls.len().next_power_of_two().ilog2();
        Self::split(balls, levels)
    }

    fn split(balls: Vec<Ball>, levels: u32) -> Self {
        if levels == 0 || balls.len() <= FEW {
            return Self::Few(balls);
        }
        let across = |axis: usize| {
            let mut ends = Vec::from_iter(balls.iter().flat_map(|ball| ball.span(axis)));
            let plane = *ends.select_nth_unstable_by(balls.len(), f64::total_cmp).1;
            let reaches = |ball: &Ball, side: usize| usize::from(ball.span(axis)[side] >= plane) == side;
            (axis, plane, [0, 1].map(|side| Vec::from_iter(balls.iter().copied().filter(|ball| reaches(ball, side)))))
        };
        // A ball on the plane is on both sides, and no plane parts those that overlap a lot.
        let count = |(.., sides): &(_, _, [Vec<Ball>; 2])| sides[0].len() + sides[1].len();
        match (0..3).map(across).min_by_key(count).filter(|best| 2 * count(best) <= 3 * balls.len()) {
            Some((axis, plane, sides)) => {
                Self::Split { axis, plane, sides: Box::new(sides.map(|side| Self::split(side, levels - 1))) }
            }
            None => Self::Few(balls),
        }
    }

    /// The top one that has a point.
    #[inline]
    pub fn at(mut self: &Self, point: Point) -> Option<&Ball> {
        loop {
            match self {
                Self::Few(balls) => return balls.iter().find(|ball| ball.has(point)),
                Self::Split { axis, plane, sides } => self = &sides[usize::from(point[*axis] >= *plane)],
            }
        }
    }

    /// The top one of a `wanted` kind that reaches between two corners.
    pub fn between(&self, corners @ [low, high]: [Point; 2], wanted: &impl Fn(&u32) -> bool) -> Option<&Ball> {
        match self {
            Self::Few(balls) => {
                let reaches = |ball: &Ball| ball.cuts(corners) || ball.has(from_fn(|d| (low[d] + high[d]) / 2.0));
                balls.iter().find(|ball| wanted(&ball.kind) && reaches(ball))
            }
            Self::Split { axis, plane, sides } => {
                let [first, last] = corners.map(|corner| usize::from(corner[*axis] >= *plane));
                sides[first..=last]
                    .iter()
                    .filter_map(|side| side.between(corners, wanted))
                    .max_by_key(|ball| ball.region)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn longest_list(spheres: &Spheres) -> usize {
        match spheres {
            Spheres::Few(balls) => balls.len(),
            Spheres::Split { sides, .. } => longest_list(&sides[0]).max(longest_list(&sides[1])),
        }
    }

    #[test]
    fn the_tree_finds_what_a_list_does_among_far_fewer() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, largest, most) in [(1, 0.5, 1), (40, 0.5, 40), (300, 0.1, 40), (3000, 0.02, 20)] {
            let ball = |region| {
                // The lowest holds most of the others, as a skull would.
                let radius = if region == 0 { 0.8 } else { largest * random.f64() };
                Ball { sphere: Sphere { centre: from_fn(|_| random.f64()), radius }, kind: 0, region }
            };
            let balls = Vec::from_iter((0..count).rev().map(ball));
            let (tree, list) = (Spheres::new(balls.clone()), Spheres::Few(balls));
            assert!(longest_list(&tree) <= most, "{}", longest_list(&tree));
            for _ in 0..2000 {
                let low: Point = from_fn(|_| 1.2 * random.f64() - 0.1);
                let corners = [low, low.map(|x| x + 0.1 * random.f64())];
                let found = |spheres: &Spheres| {
                    [spheres.at(low), spheres.between(corners, &|_| true)].map(|ball| Some(ball?.region))
                };
                assert_eq!(found(&tree), found(&list));
            }
        }
    }
}
