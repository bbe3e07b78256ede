//! Gmsh's element types, and the order of their nodes.

use std::array::from_fn;

use Shape::{Hexahedron, Line, Prism, Pyramid, Quadrilateral, Tetrahedron, Triangle, Vertex};

/// An element's shape, whatever its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Vertex,
    Line,
    Triangle,
    Quadrilateral,
    Tetrahedron,
    Pyramid,
    Prism,
    Hexahedron,
}

/// Each shape's type numbers: those of complete elements from order 1 up, and of incomplete ones from order 2 up.
const CODES: [(Shape, &[i32], &[i32]); 8] = [
    (Vertex, &[15], &[]),
    (Line, &[1, 8, 26, 27, 28, 62, 63, 64, 65, 66], &[]),
    (Triangle, &[2, 9, 21, 23, 25, 42, 43, 44, 45, 46], &[9, 20, 22, 24, 52, 53, 54, 55, 56]),
    (Quadrilateral, &[3, 10, 36, 37, 38, 47, 48, 49, 50, 51], &[16, 39, 40, 41, 57, 58, 59, 60, 61]),
    (Tetrahedron, &[4, 11, 29, 30, 31, 71, 72, 73, 74, 75], &[11, 137, 32, 33, 79, 80, 81, 82, 83]),
    (Pyramid, &[7, 14, 118, 119, 120, 121, 122, 123, 124], &[19, 125, 126, 127, 128, 129, 130, 131]),
    (Prism, &[6, 13, 90, 91, 106, 107, 108, 109, 110], &[18, 111, 112, 113, 114, 115, 116, 117]),
    (Hexahedron, &[5, 12, 92, 93, 94, 95, 96, 97, 98], &[17, 99, 100, 101, 102, 103, 104, 105]),
];

/// A node's place in an element, in steps of one over the element's order.
pub(super) type Node = [usize; 3];

/// The corners of a hexahedron, in Gmsh's order.
pub(super) const CUBE: [Node; 8] =
    [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]];

/// The corners of a tetrahedron, in Gmsh's order.
pub(super) const SIMPLEX: [Node; 4] = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]];

impl Shape {
    pub fn dimension(self) -> usize {
        match self {
            Vertex => 0,
            Line => 1,
            Triangle | Quadrilateral => 2,
            Tetrahedron | Pyramid | Prism | Hexahedron => 3,
        }
    }

    pub fn corners(self) -> usize {
        Kind { shape: self, order: 1, complete: true }.nodes()
    }

    /// The corners of each face of a hexahedron or a tetrahedron, anticlockwise from outside.
    pub fn faces(self) -> &'static [&'static [usize]] {
        match self {
            Hexahedron => &[&[0, 4, 7, 3], &[1, 2, 6, 5], &[0, 1, 5, 4], &[2, 3, 7, 6], &[0, 3, 2, 1], &[4, 5, 6, 7]],
            Tetrahedron => &[&[3, 1, 2], &[0, 3, 2], &[0, 1, 3], &[0, 2, 1]],
            _ => &[],
        }
    }

    /// Gmsh's order of the faces. [`Self::faces`] has a hexahedron's by side, and a tetrahedron's by opposite corner.
    fn face_order(self) -> &'static [usize] {
        match self {
            Hexahedron => &[4, 2, 0, 1, 3, 5],
            Tetrahedron => &[3, 2, 1, 0],
            _ => &[],
        }
    }

    #[rustfmt::skip]
    fn edges(self) -> &'static [[usize; 2]] {
        match self {
            Triangle => &[[0, 1], [1, 2], [2, 0]],
            Quadrilateral => &[[0, 1], [1, 2], [2, 3], [3, 0]],
            Tetrahedron => &[[0, 1], [1, 2], [2, 0], [3, 0], [3, 2], [3, 1]],
            Hexahedron => &[
                [0, 1], [0, 3], [0, 4], [1, 2], [1, 5], [2, 3], [2, 6], [3, 7], [4, 5], [4, 7], [5, 6], [6, 7],
            ],
            _ => &[],
        }
    }

    /// The nodes of a complete triangle, quadrilateral, tetrahedron or hexahedron with the given corners of the unit
    /// cube, in Gmsh's order. An incomplete element has the first of these.
    pub fn lattice(self, corners: &[Node], order: usize) -> Vec<Node> {
        self.nodes_between(&corners.iter().map(|corner| corner.map(|i| i * order)).collect::<Vec<_>>(), order)
    }

    /// Corners come first, then the nodes inside each edge, inside each face, and inside the element.
    fn nodes_between(self, corners: &[Node], order: usize) -> Vec<Node> {
        if order == 0 {
            return vec![corners[0]];
        }
        let mut nodes = corners.to_vec();
        for &[a, b] in self.edges() {
            nodes.extend((1..order).map(|i| from_fn(|d| ((order - i) * corners[a][d] + i * corners[b][d]) / order)));
        }
        for &face in self.face_order() {
            let corners: Vec<Node> = self.faces()[face].iter().map(|&c| corners[c]).collect();
            nodes.extend(if self == Hexahedron { Quadrilateral } else { Triangle }.nodes_inside(&corners, order));
        }
        nodes.extend(self.nodes_inside(corners, order));
        nodes
    }

    /// Inner nodes form a smaller element of the same shape, whose corners lie one step in along every edge.
    fn nodes_inside(self, corners: &[Node], order: usize) -> Vec<Node> {
        let lost = if matches!(self, Triangle | Tetrahedron) { corners.len() } else { 2 };
        let Some(inner_order) = order.checked_sub(lost) else { return Vec::new() };
        let inset = |c: usize| -> Node {
            let neighbours = self.edges().iter().filter(|edge| edge.contains(&c)).map(|[a, b]| corners[a + b - c]);
            neighbours.fold(corners[c], |node, far| from_fn(|d| (order * node[d] + far[d] - corners[c][d]) / order))
        };
        self.nodes_between(&(0..corners.len()).map(inset).collect::<Vec<_>>(), inner_order)
    }
}

/// An element type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kind {
    pub shape: Shape,
    pub order: usize,
    /// An incomplete element has nodes only on its edges.
    pub complete: bool,
}

impl Kind {
    pub fn from_code(code: i32) -> Option<Self> {
        CODES.iter().find_map(|&(shape, complete, incomplete)| {
            let find = |codes: &[i32]| codes.iter().position(|&c| c == code);
            let kind = find(complete).map(|i| Self { shape, order: i + 1, complete: true });
            kind.or(find(incomplete).map(|i| Self { shape, order: i + 2, complete: false }))
        })
    }

    /// The type number of a complete element.
    pub fn code(shape: Shape, order: usize) -> Option<i32> {
        CODES.iter().find(|row| row.0 == shape)?.1.get(order - 1).copied()
    }

    /// The number of nodes.
    pub fn nodes(self) -> usize {
        let n = self.order + 1;
        let (corners, edges, all) = match self.shape {
            Vertex => (1, 0, 1),
            Line => (2, 1, n),
            Triangle => (3, 3, n * (n + 1) / 2),
            Quadrilateral => (4, 4, n * n),
            Tetrahedron => (4, 6, n * (n + 1) * (n + 2) / 6),
            Pyramid => (5, 8, n * (n + 1) * (2 * n + 1) / 6),
            Prism => (6, 9, n * n * (n + 1) / 2),
            Hexahedron => (8, 12, n * n * n),
        };
        if self.complete { all } else { corners + edges * (self.order - 1) }
    }

    /// As in "84 hexahedra of 8 nodes".
    pub fn describe(self, count: usize) -> String {
        let names = match self.shape {
            Vertex => return format!("{count} point{}", if count == 1 { "" } else { "s" }),
            Line => ["line", "lines"],
            Triangle => ["triangle", "triangles"],
            Quadrilateral => ["quadrilateral", "quadrilaterals"],
            Tetrahedron => ["tetrahedron", "tetrahedra"],
            Pyramid => ["pyramid", "pyramids"],
            Prism => ["prism", "prisms"],
            Hexahedron => ["hexahedron", "hexahedra"],
        };
        format!("{count} {} of {} nodes", names[usize::from(count != 1)], self.nodes())
    }
}
