//! Meshes written and read back.

mod common;

use common::{assert_close, assert_connected, measure};
use fem_core::{Group, Mesh, Point};
use meshes::generate::{brick, mapped, shuffled};
use meshes::gmsh::{read, write};

fn bent([x, y, z]: Point) -> Point {
    [x + 0.1 * (2.0 * y).sin(), y + 0.1 * (x * z).exp(), z + 0.1 * (x + y).cos()]
}

fn with_groups(mesh: &Mesh, more: impl IntoIterator<Item = Group>) -> Mesh {
    let points = (0..mesh.cells()).flat_map(|cell| mesh.cell_points(cell)).copied().collect();
    let groups = mesh.groups().iter().cloned().chain(more).collect();
    Mesh::new(mesh.order(), mesh.corners().to_vec(), points, groups).unwrap()
}

fn round_trip(mesh: &Mesh) -> Mesh {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(&file, mesh).unwrap();
    read(&file).unwrap().mesh
}

#[test]
fn a_shuffled_mesh_of_any_order_comes_back_bit_for_bit() {
    for seed in 0..18 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (cells, order) = ([(); 3].map(|()| rng.usize(1..4)), seed as usize % 9 + 1);
        let mesh = shuffled(&mapped(cells, order, bent).unwrap(), seed);
        let back = round_trip(&mesh);
        assert_eq!(back.corners(), mesh.corners());
        assert!((0..mesh.cells()).all(|cell| back.cell_points(cell) == mesh.cell_points(cell)));
        assert_eq!(format!("{:?}", back.groups()), format!("{:?}", mesh.groups()));
    }
}

#[test]
fn overlapping_groups_come_back() {
    for seed in 0..5 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mesh = shuffled(&mapped([3, 2, 2], 2, bent).unwrap(), seed);
        let faces = (0..6).map(|side| fem_core::Face { cell: 5, side }).collect();
        let shell = Group { name: "around one cell".into(), tag: 7, dimension: 2, faces, ..Group::default() };
        let mut volume =
            |tag| Group { tag, dimension: 3, cells: (0..12).filter(|_| rng.bool()).collect(), ..Group::default() };
        let mesh = with_groups(&mesh, [shell, volume(0), volume(1), volume(2)]);
        let back = round_trip(&mesh);
        assert_connected(&back);
        assert_eq!((back.cells(), back.groups().len()), (12, 10));
        for (new, old) in back.groups().iter().zip(mesh.groups()) {
            assert_eq!((&new.name, new.tag, new.dimension), (&old.name, old.tag, old.dimension));
            assert_close(measure(&back, new), measure(&mesh, old), 1e-13);
        }
    }
}

#[test]
fn neighbours_share_their_nodes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(&file, &shuffled(&mapped([2, 3, 4], 3, bent).unwrap(), 0)).unwrap();
    let bytes = std::fs::read(&file).unwrap();
    let header = &bytes[memchr::memmem::find(&bytes, b"$Nodes\n").unwrap() + 7..];
    assert_eq!(header[8..16], (7_u64 * 10 * 13).to_le_bytes());
}

#[test]
fn a_failed_write_says_whose_fault_it_is() {
    let (folder, cube) = (tempfile::tempdir().unwrap(), brick([0.0; 3], [1.0; 3], [1; 3]).unwrap());
    assert!(!write(folder.path().join("absent/cube.msh"), &cube).unwrap_err().is_input());
    let two_lines = with_groups(&cube, [Group { name: "a\nb".into(), ..Group::default() }]);
    for mesh in [two_lines, mapped([1; 3], 10, bent).unwrap()] {
        assert!(write(folder.path().join("cube.msh"), &mesh).unwrap_err().is_input());
    }
}
