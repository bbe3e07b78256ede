//! Files that the `gmsh` program makes.

mod common;

use std::f64::consts::PI;
use std::fs;
use std::process::Command;

use common::*;
use fem_core::Point;
use fem_core::vector::{norm, sub};
use meshes::generate::{mapped, shuffled};
use meshes::gmsh::{read, write};

/// The unit cube, as tetrahedra unless [`HEXAHEDRA`] follows.
const CUBE: &str = r#"
Point(1) = {0, 0, 0};
Extrude {1, 0, 0} { Point{1}; }
Extrude {0, 1, 0} { Curve{1}; }
Extrude {0, 0, 1} { Surface{5}; }
Transfinite Curve{:} = 3;
Physical Point("origin") = {1};
Physical Surface("floor") = {-5};
Physical Surface("skin") = Surface{:};
Physical Volume("cube") = {1};
Physical Volume("again") = {1};
"#;

const HEXAHEDRA: &str = "Transfinite Surface{:}; Recombine Surface{:}; Transfinite Volume{1};\n";

/// What `gmsh` saves, given a file and options.
fn gmsh(name: &str, input: impl AsRef<[u8]>, options: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), input).unwrap();
    let mut gmsh = Command::new("gmsh");
    let output = gmsh.current_dir(&folder).args([name, "-o", "out.msh"]).args(options.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    fs::read(folder.path().join("out.msh")).unwrap()
}

/// An ASCII MSH 2.2 file with its nodes moved.
fn moved(file: &[u8], map: impl Fn(Point) -> Point) -> String {
    let mut in_nodes = false;
    let line = |line: &str| {
        in_nodes = line == "$Nodes" || in_nodes && line != "$EndNodes";
        match line.split(' ').collect::<Vec<_>>()[..] {
            [tag, x, y, z] if in_nodes => {
                let [x, y, z] = map([x, y, z].map(|text| text.parse().unwrap()));
                format!("{tag} {x} {y} {z}\n")
            }
            _ => format!("{line}\n"),
        }
    };
    str::from_utf8(file).unwrap().lines().map(line).collect()
}

#[test]
fn the_pipe_is_meshed_from_its_script() {
    let Some(script) = shared("cases/pipe.geo").filter(|_| has_gmsh()) else { return };
    let mesh = read(script).unwrap().mesh;
    assert_eq!((mesh.cells(), mesh.order()), (20 * 19, 2));
    // An octagon of radius 2, with a parabola on each side.
    let (sin, cos) = (PI / 8.0).sin_cos();
    let section = 8.0 * (4.0 * sin * cos + 2.0 / 3.0 * 4.0 * sin * 2.0 * (1.0 - cos));
    for (name, size) in [("transducer", section), ("water", 12.0 * section), ("bone", 12.0 * section)] {
        assert_close(measure_of(&mesh, name), size, 1e-9);
    }
    assert_close(measure_of(&mesh, "wall"), 24.0 * 4.0 * PI, 1e-3);
}

#[test]
fn every_format_gives_the_same_cube() {
    if !has_gmsh() {
        return;
    }
    for cells in [HEXAHEDRA, ""] {
        for format in ["msh22", "msh41"] {
            for options in ["", " -bin", " -save_parametric", " -bin -save_parametric"] {
                let file = gmsh("cube.geo", [CUBE, cells].concat(), &format!("-3 -order 2 -format {format}{options}"));
                let import = read_bytes(file).unwrap();
                assert_eq!(import.mesh.cells(), import.split_tetrahedra.map_or(8, |count| 4 * count));
                assert_eq!(import.split_tetrahedra.is_some(), cells.is_empty());
                assert_connected(&import.mesh);
                for (name, size) in [("origin", 0.0), ("floor", 1.0), ("skin", 6.0), ("cube", 1.0), ("again", 1.0)] {
                    assert_close(measure_of(&import.mesh, name), size, 1e-12);
                }
            }
        }
    }
}

/// A straight cube is only found straight if every node is in its place. Bent by a polynomial that its elements
/// hold, it must then follow that polynomial between the nodes.
#[test]
fn elements_of_every_order_keep_their_shape() {
    if !has_gmsh() {
        return;
    }
    // Gmsh 4.8 crashes on incomplete elements above order 4, and is very slow on tetrahedra of high order.
    let incomplete = [HEXAHEDRA, "Mesh.SecondOrderIncomplete = 1;\n"].concat();
    for (cells, highest) in [(HEXAHEDRA, 9), (&incomplete, 4), ("Transfinite Curve{:} = 2;\n", 6)] {
        for order in 2..=highest {
            let file = gmsh("cube.geo", [CUBE, cells].concat(), &format!("-3 -format msh22 -order {order}"));
            let straight = read_bytes(&file).unwrap();
            assert_eq!((straight.geometry_order, straight.mesh.order()), (order, 1), "{cells}");
            let power = |x: f64, lower: usize| 0.2 * x.powi((order - lower) as i32);
            let map = |[x, y, z]: Point| [x + power(y, 0), y + power(z, 1) * x, z + power(x, 0)];
            let bent = read_bytes(moved(&file, map)).unwrap().mesh;
            for cell in 0..bent.cells() {
                let xi = [0.13, 0.58, 0.81];
                let error = norm(sub(bent.position(cell, xi), map(straight.mesh.position(cell, xi))));
                assert!(error < 1e-10, "{cells} {order}: {error}");
            }
        }
    }
}

#[test]
fn gmsh_reads_what_is_written() {
    if !has_gmsh() {
        return;
    }
    let mesh = shuffled(&mapped([2; 3], 3, |[x, y, z]| [x, y * (1.0 + x.powi(3)), z]).unwrap(), 5);
    let file = tempfile::NamedTempFile::new().unwrap();
    write(&file, &mesh).unwrap();
    let back = read_bytes(gmsh("in.msh", fs::read(&file).unwrap(), "-save -save_all -format msh41")).unwrap().mesh;
    assert_close(back.volume(), 1.25, 1e-13);
    assert_close(measure_of(&back, "x_max"), 2.0, 1e-13);
}

#[test]
fn partitions_are_read_in_the_old_format_and_refused_in_the_new() {
    if !has_gmsh() {
        return;
    }
    let saved = |format| read_bytes(gmsh("cube.geo", CUBE, &format!("-3 -part 3 -format {format}")));
    let mesh = saved("msh22").unwrap().mesh;
    assert_close(mesh.volume(), 1.0, 1e-12);
    assert_close(measure_of(&mesh, "skin"), 6.0, 1e-12);
    assert_refused(saved("msh41"), &["line", "partitioned"]);
}

#[test]
fn a_binary_file_of_the_old_format_is_refused_at_every_shorter_length() {
    if !has_gmsh() {
        return;
    }
    let file = gmsh("cube.geo", [CUBE, HEXAHEDRA].concat(), "-3 -format msh22 -bin");
    for length in "$MeshFormat".len()..file.len() - 1 {
        assert_refused(read_bytes(&file[..length]), &["cut off"]);
    }
}

#[test]
fn scripts_are_known_in_any_case_and_their_faults_are_passed_on() {
    if !has_gmsh() {
        return;
    }
    assert_eq!(read_as("my cube.GEO", [CUBE, HEXAHEDRA].concat()).unwrap().mesh.cells(), 8);
    assert_refused(read_as("bad.geo", "Point(1) = {0, 0, 0};\nPont(2) = {1, 0, 0};\n"), &["bad.geo", "line 2"]);
    assert_refused(read_as("hollow.geo", CUBE.replace("Physical Volume", "//")), &["hollow.geo", "2D", "triangles"]);
}

#[test]
fn a_missing_program_is_not_the_fault_of_the_input() {
    // The test runs itself again with an empty search path, which it cannot safely set beside other threads.
    if std::env::var_os("PATH").is_some_and(|path| path.is_empty()) {
        let error = read_as("cube.geo", CUBE).unwrap_err();
        assert!(!error.is_input() && error.to_string().contains("install Gmsh"), "{error}");
    } else {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.arg("a_missing_program").env("PATH", "").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    }
}
