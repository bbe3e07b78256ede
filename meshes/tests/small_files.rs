//! Small files, as people write and damage them.

mod common;

use common::{assert_close, assert_connected, assert_refused, measure_of, read_bytes};
use meshes::generate::brick;
use meshes::gmsh::{read, write};

/// Two unit cubes along x. The second is in two volume groups, and the face between them is a surface.
const TWO: &str = r#"$MeshFormat
2.2 0 8
$EndMeshFormat
$PhysicalNames
3
2 1 "middle"
3 1 "all"
3 2 "Schädel & "bone""
$EndPhysicalNames
$Nodes
12
1 0 0 0
2 1 0 0
3 2 0 0
4 0 1 0
5 1 1 0
6 2 1 0
7 0 0 1
8 1 0 1
9 2 0 1
10 0 1 1
11 1 1 1
9000000000 2 1 1
$EndNodes
$Elements
5
1 3 2 1 1 2 5 11 8
2 3 2 1 1 1 3 6 4
70 5 2 2 2 2 3 6 5 8 9 9000000000 11
80 5 2 1 1 1 2 5 4 7 8 11 10
90 5 2 1 2 2 3 6 5 8 9 9000000000 11
$EndElements
"#;

/// One tetrahedron, whose slanted face is a surface held in reverse.
const FOUR: &str = r#"$MeshFormat
4.1 0 8
$EndMeshFormat
$PhysicalNames
1
2 5 "slope"
$EndPhysicalNames
$Entities
0 0 1 1
1 0 0 0 1 1 1 1 -5 0
1 0 0 0 1 1 1 0 1 1
$EndEntities
$Nodes
2 4 1 40
2 1 1 3
20
30
40
1 0 0 0.5 0.5
0 1 0 0.5 0.5
0 0 1 0.5 0.5
3 1 0 1
1
0 0 0
$EndNodes
$Elements
2 2 1 2
2 1 2 1
1 20 30 40
3 1 4 1
2 1 20 30 40
$EndElements
"#;

fn binary() -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(&file, &brick([0.0; 3], [1.0; 3], [1; 3]).unwrap()).unwrap();
    std::fs::read(&file).unwrap()
}

/// One cell of 1 x 2 x 3, with the first `count` of a triquadratic hexahedron's nodes.
fn one_brick(code: usize, count: usize, mirror: f64) -> String {
    let halves = "000 200 220 020 002 202 222 022 100 010 001 210 201 120 221 021 102 012 212 122 \
                  110 101 011 211 121 112 111";
    let node = |(i, digits): (usize, &str)| {
        let [x, y, z] = [0, 1, 2].map(|d| f64::from(digits.as_bytes()[d] - b'0') / 2.0);
        format!("{} {} {} {}\n", i + 1, mirror * x, 2.0 * y, 3.0 * z)
    };
    let nodes: String = halves.split(' ').take(count).enumerate().map(node).collect();
    let tags: String = (1..=count).map(|tag| format!(" {tag}")).collect();
    format!(
        "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{count}\n{nodes}$EndNodes\n\
         $Elements\n2\n1 3 1 7 1 4 8 5\n2 {code} 0{tags}\n$EndElements\n"
    )
}

#[test]
fn a_brick_has_its_volume_with_any_nodes_and_mirrored() {
    for (code, count, order) in [(5, 8, 1), (17, 20, 2), (12, 27, 2)] {
        for mirror in [1.0, -1.0] {
            let import = read_bytes(one_brick(code, count, mirror)).unwrap();
            assert_eq!((import.geometry_order, import.mesh.order(), import.split_tetrahedra), (order, 1, None));
            assert_close(import.mesh.volume(), 6.0, 1e-14);
            let face = import.mesh.groups()[0].faces[0];
            assert_eq!(face.corners().map(|c| import.mesh.corner_points(0)[c][0]), [0.0; 4]);
        }
    }
}

#[test]
fn rounding_is_straightened_and_a_slight_curve_is_kept() {
    for (bulge, order) in [("1e-11", 1), ("1e-7", 2)] {
        let text = one_brick(12, 27, 1.0).replace("\n9 0.5 0 0\n", &format!("\n9 0.5 {bulge} 0\n"));
        assert_eq!(read_bytes(text).unwrap().mesh.order(), order);
    }
}

#[test]
fn an_element_in_two_groups_is_one_cell_however_the_file_is_saved() {
    for text in [
        TWO.to_owned(),
        TWO.replace('\n', "\r\n"),
        TWO.replace('\n', " \t\n\n  "),
        format!("\u{feff}{}", TWO.trim_end()),
        format!("$Comments\nMade by hand\n$EndComments\n{TWO}$NodeData\n1\n\"$Nodes\"\n$EndNodeData\nThe end\n"),
        TWO.replace("2.2 0 8", "2 0 8").replace("\n3 2 0 0", "\n+3\t2.0E+000 -0. .0"),
    ] {
        let mesh = read_bytes(text).unwrap().mesh;
        assert_eq!(mesh.cells(), 2);
        assert_connected(&mesh);
        for (name, size) in [("middle", 1.0), ("all", 2.0), ("Schädel & \"bone\"", 1.0)] {
            assert_close(measure_of(&mesh, name), size, 1e-13);
        }
    }
}

#[test]
fn a_tetrahedron_is_split_whichever_way_it_turns() {
    for text in [FOUR.to_owned(), FOUR.replace("2 1 20 30 40", "2 30 20 1 40")] {
        let import = read_bytes(text).unwrap();
        assert_eq!((import.split_tetrahedra, import.mesh.cells()), (Some(1), 4));
        assert_connected(&import.mesh);
        assert_close(import.mesh.volume(), 1.0 / 6.0, 1e-14);
        assert_close(measure_of(&import.mesh, "slope"), 0.75_f64.sqrt(), 1e-13);
    }
}

#[test]
fn faults_are_named_with_their_place() {
    let cases: [(&str, &str, &str, &[&str]); 16] = [
        (TWO, "1 2 5 4 7", "1 2 4 5 7", &["sample.msh", "line 30", "element 80", "tangled"]),
        (TWO, "1 2 5 4 7", "1 2 5 5 7", &["line 30", "element 80", "tangled"]),
        (TWO, "7 8 11 10", "7 8 11 77", &["line 30", "element 80", "node 77"]),
        (TWO, "7 8 11 10", "7 8 11 10 3", &["line 30", "end of the line", "\"3\""]),
        (TWO, "80 5 2", "80 555 2", &["line 30", "type 555"]),
        (TWO, "5 1 1 0", "5 1 nan 0", &["line 16", "NaN"]),
        (TWO, "5 1 1 0", "5 1,0 1 0", &["line 16", "\"1,0\""]),
        (TWO, "5 1 1 0", "4 1 1 0", &["node 4 is defined twice"]),
        (TWO, "\n12\n", "\n18446744073709551615\n", &["line 24", "$EndNodes"]),
        (TWO, "\n5\n", "\n4\n", &["line 31", "expected $EndElements"]),
        (TWO, "2.2 0 8", "3 0 8", &["line 2", "MSH 3.0"]),
        (TWO, "$MeshFormat", "solid", &["not a Gmsh MSH file"]),
        (TWO, "2.2 0 8\n", "2.2 1 8\n\0\0\0\x01\n", &["byte 20", "big-endian"]),
        (FOUR, "0 0 1 0.5", "1 1 0 0.5", &["line 31", "element 2", "tangled or flat"]),
        (FOUR, "3 1 4 1", "2 1 4 1", &["line 30", "dimension 2 holds 1 tetrahedron"]),
        (FOUR, "3 1 4 1\n2 1 20 30 40", "3 1 4 0", &["line 29", "2D mesh of 1 triangle"]),
    ];
    for (text, old, new, words) in cases {
        assert_refused(read_bytes(text.replacen(old, new, 1)), words);
    }
    let folder = tempfile::tempdir().unwrap();
    assert_refused(read(folder.path().join("absent.geo")), &["absent.geo", "cannot read"]);
    assert_refused(read(folder.path()), &["not a regular file"]);
}

#[test]
fn a_file_cut_off_at_any_length_is_refused() {
    for bytes in [TWO.as_bytes(), FOUR.as_bytes(), &binary()] {
        for length in 0..bytes.len() - 1 {
            let cause = if length < "$MeshFormat".len() { "not a Gmsh" } else { "cut off" };
            assert_refused(read_bytes(&bytes[..length]), &["sample.msh", cause]);
        }
    }
}

#[test]
fn a_damaged_byte_gives_a_mesh_or_blames_the_input() {
    for bytes in [TWO.as_bytes(), FOUR.as_bytes(), &binary()] {
        for (position, value) in (0..bytes.len()).flat_map(|i| [0, 0x7f, 0xff, b'9', b' '].map(|value| (i, value))) {
            let mut damaged = bytes.to_vec();
            damaged[position] = value;
            match read_bytes(damaged) {
                Ok(import) => assert!(import.mesh.volume() > 0.0),
                Err(error) => assert!(error.is_input(), "{error}"),
            }
        }
    }
}
