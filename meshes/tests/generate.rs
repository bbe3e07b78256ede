//! The generators.

use std::collections::{HashMap, HashSet};

use fem_core::Mesh;
use fem_core::vector::sub;
use meshes::generate::{SIDES, brick, jittered, mapped, shuffled};

/// Checks that vertex numbers and positions correspond, and that each side's group covers that side of the box.
fn assert_is_a_box(mesh: &Mesh, cells: [usize; 3]) {
    let mut vertices = HashMap::new();
    for (cell, corners) in mesh.corners().iter().enumerate() {
        for (vertex, point) in corners.iter().zip(mesh.corner_points(cell)) {
            assert_eq!(*vertices.entry(vertex).or_insert(point), point);
        }
    }
    assert_eq!(vertices.len(), cells.map(|n| n + 1).iter().product());
    assert_eq!(mesh.groups().iter().map(|group| &group.name).collect::<Vec<_>>(), SIDES);
    for (side, group) in mesh.groups().iter().enumerate() {
        assert_eq!(group.faces.iter().collect::<HashSet<_>>().len(), mesh.cells() / cells[side / 2]);
        let level = mesh.bounds()[side % 2][side / 2];
        for face in &group.faces {
            assert!(face.corners().iter().all(|&c| mesh.corner_points(face.cell as usize)[c][side / 2] == level));
        }
    }
}

#[test]
fn a_brick_fills_its_box() {
    let mesh = brick([-0.1, 0.0, 0.7], [0.9, 2.0, 3.7], [2, 3, 4]).unwrap();
    assert_eq!(mesh.bounds(), [[-0.1, 0.0, 0.7], [0.9, 2.0, 3.7]]);
    assert!((mesh.volume() - 6.0).abs() < 1e-13);
    assert_is_a_box(&mesh, [2, 3, 4]);
}

#[test]
fn a_polynomial_map_is_held_exactly_and_survives_shuffling() {
    let mesh = mapped([3, 2, 2], 3, |[x, y, z]| [x, y * (1.0 + x.powi(3)), z]).unwrap();
    for mesh in [shuffled(&mesh, 1), mesh] {
        assert!((mesh.volume() - 1.25).abs() < 1e-13);
    }
}

#[test]
fn jitter_moves_interior_vertices_within_its_reach() {
    let (mesh, plain) = (jittered([4; 3], 0.16, 7).unwrap(), jittered([4; 3], 0.0, 7).unwrap());
    assert_is_a_box(&mesh, [4; 3]);
    let shifts = (0..64).flat_map(|cell| sub(mesh.cell_points(cell)[0], plain.cell_points(cell)[0]));
    assert!((0.03..=0.04).contains(&shifts.map(f64::abs).fold(0.0, f64::max)));
}

#[test]
fn shuffling_uses_every_rotation_and_carries_the_groups() {
    let mesh = shuffled(&brick([0.0; 3], [8.0, 8.0, 4.0], [8, 8, 4]).unwrap(), 3);
    assert_is_a_box(&mesh, [8, 8, 4]);
    let axes = |cell| mesh.map(cell, [0.5; 3]).1.0.map(|axis| axis.map(|x| x.round() as i32));
    assert_eq!((0..mesh.cells()).map(axes).collect::<HashSet<_>>().len(), 24);
}

#[test]
fn impossible_requests_are_refused() {
    let message = |result: fem_core::Result<Mesh>| result.unwrap_err().to_string();
    assert!(message(brick([0.0; 3], [1.0, 0.0, 1.0], [1; 3])).contains("below"));
    assert!(message(brick([0.0; 3], [1.0; 3], [1, 0, 1])).contains("[1, 0, 1]"));
    assert!(message(jittered([usize::MAX; 3], 0.1, 0)).contains("2^32"));
    assert!(message(mapped([1; 3], 0, |x| x)).contains("order"));
    assert!(message(jittered([4; 3], 2.0, 0)).contains("tangled"));
}
