//! VTK files, read back by VTK.

mod common;

use std::array::from_fn;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use common::{assert_close, python};
use fem_core::Point;
use fem_core::vector::{norm, ravel, sub, unravel};
use meshes::vtk::{Array, write_image, write_lagrange, write_space};
use serde_json::{Value, from_value, json};

/// What `probe_vtk.py` finds at some points of a file.
fn probe(name: &str, points: &[Point], write: impl FnOnce(File) -> std::io::Result<()>) -> Option<Value> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    write(File::create(&path).unwrap()).unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/probe_vtk.py");
    let output = python()?.arg(script).arg(path).arg(json!(points).to_string()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

fn linear([x, y, z]: Point) -> f64 {
    x + 10.0 * y + 100.0 * z
}

#[test]
fn an_image_keeps_its_geometry_names_and_values() {
    const NAME: &str = "<AppendedData> \"p\" & 'µ' &amp;";
    let (origin, spacing) = ([0.1 + 0.2, -1e-7 / 3.0, 1.0 / 7.0], [1e-3 / 3.0, 0.5e-3, 0.7e-3]);
    for shape in [[4, 3, 5], [4, 1, 5]] {
        let position = |index: Point| from_fn(|d| origin[d] + index[d] * spacing[d]);
        let count = shape.iter().product();
        let double: Vec<f64> = (0..count).map(|q| linear(position(unravel(q, shape).map(|i| i as f64)))).collect();
        let single: Vec<f32> = double.iter().map(|&value| value as f32).collect();
        let layer: Vec<u8> = (0..count).map(|q| 60 * unravel(q, shape)[2] as u8).collect();
        let arrays = [Array::new("layer", &layer), Array::new(NAME, &double), Array::new("single", &single)];
        let point = position([0.3 * (shape[0] - 1) as f64, 0.8 * (shape[1] - 1) as f64, 2.5]);
        let Some(found) = probe("a.vti", &[point], |file| write_image(file, origin, spacing, shape, &arrays)) else {
            return;
        };
        assert_eq!([&found["origin"], &found["spacing"]], [&json!(origin), &json!(spacing)]);
        assert_eq!(found["arrays"]["layer"], json!({"type": "unsigned char", "values": [150.0]}));
        for (name, kind, tolerance) in [(NAME, "double", 1e-13), ("single", "float", 2e-7)] {
            assert_eq!(found["arrays"][name]["type"], kind);
            assert_close(found["arrays"][name]["values"][0].as_f64().unwrap(), linear(point), tolerance);
        }
    }
}

#[test]
fn lagrange_cells_hold_their_polynomials_between_the_nodes() {
    for degree in [1, 2, 3, 4, 8] {
        // Two unit cubes along x.
        let (shape, each) = ([2 * degree + 1, degree + 1, degree + 1], (degree + 1_usize).pow(3));
        let points: Vec<Point> =
            (0..shape.iter().product()).map(|q| unravel(q, shape).map(|i| i as f64 / degree as f64)).collect();
        let node = |q| (ravel(unravel(q % each, [degree + 1; 3]), shape) + q / each * degree) as u32;
        let connectivity: Vec<u32> = (0..2 * each).map(node).collect();
        let field = |point: Point| linear(point) + point.iter().product::<f64>().powi(degree as i32);
        let values: Vec<f64> = points.iter().map(|&point| field(point)).collect();
        let targets = [[0.13, 0.92, 0.4], [0.95, 0.9, 0.21], [1.7, 0.55, 0.83], [1.06, 0.07, 0.66]];
        let write = |file| write_lagrange(file, degree, &points, &connectivity, &[Array::new("p", &values)]);
        let Some(found) = probe("a.vtu", &targets, write) else { return };
        assert_eq!(found["cells"], 2);
        for (i, &target) in targets.iter().enumerate() {
            assert_close(found["arrays"]["p"]["values"][i].as_f64().unwrap(), field(target), 1e-10);
        }
        let nodes: Vec<Point> = from_value(found["nodes"].clone()).unwrap();
        let reference: Vec<f64> = from_value(found["reference"].clone()).unwrap();
        assert_eq!([3 * nodes.len(), reference.len()], [3 * each; 2]);
        assert!(nodes.iter().zip(reference.as_chunks().0).all(|(&node, &xi)| norm(sub(node, xi)) < 1e-14));
    }
}

#[test]
fn the_fields_of_a_space_hold_between_its_nodes() {
    let mesh = meshes::generate::brick([0.0; 3], [2.0, 1.0, 1.0], [2, 1, 2]).unwrap();
    let space = fem_core::Space::on_mesh(meshes::generate::shuffled(&mesh, 1), 4).unwrap();
    let field = |point: Point| linear(point) + point.iter().product::<f64>().powi(4);
    let values = [space.positions().into_iter().map(field).collect()];
    assert!(write_space(Vec::new(), &space, &[("p", &[vec![0.0; 3]])]).is_err());
    let targets = [[0.13, 0.92, 0.4], [1.7, 0.55, 0.83]];
    let Some(found) = probe("a.vtu", &targets, |file| write_space(file, &space, &[("p", &values)])) else { return };
    for (i, &target) in targets.iter().enumerate() {
        assert_close(found["arrays"]["p"]["values"][i].as_f64().unwrap(), field(target), 1e-10);
    }
}

#[test]
fn arguments_that_do_not_fit_are_refused_before_anything_is_written() {
    let (mut out, values, points) = (Vec::new(), [0_u8; 8], [[0.0; 3]; 8]);
    let array = |name| Array::new(name, &values);
    for (result, cause) in [
        (write_image(&mut out, [0.0; 3], [1.0; 3], [3; 3], &[array("p")]), "8 values for 27 points"),
        (write_image(&mut out, [0.0; 3], [1.0; 3], [2, 0, 2], &[]), "shape"),
        (write_image(&mut out, [f64::NAN; 3], [1.0; 3], [2; 3], &[]), "NaN"),
        (write_image(&mut out, [0.0; 3], [1.0; 3], [2; 3], &[array("p"), array("p")]), "two arrays"),
        (write_image(&mut out, [0.0; 3], [1.0; 3], [2; 3], &[array("\0")]), "cannot name"),
        (write_lagrange(&mut out, 2, &points, &[0; 8], &[]), "whole cells"),
        (write_lagrange(&mut out, 1, &points, &[8; 8], &[]), "point 8"),
    ] {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause), "{error}");
    }
    assert!(out.is_empty());
}
