//! Meshes from other projects, against what Gmsh says of them.

mod common;

use common::{assert_close, assert_connected, assert_refused, measure, shared};
use meshes::gmsh::{Import, read};
use serde_json::Value;

fn assert_matches(name: &str, import: &Import, facts: &Value) {
    let (mesh, number) = (&import.mesh, |value: &Value| value.as_f64().unwrap());
    let tetrahedra = facts["other_cells"]["tetrahedron10"].as_u64().map(|count| count as usize);
    assert_eq!(import.split_tetrahedra, tetrahedra);
    assert_eq!(mesh.cells(), tetrahedra.map_or(number(&facts["hexahedra"]) as usize, |count| 4 * count));
    // The rule behind the facts is not exact for cells of order 5.
    let tolerance = if facts["nodes_per_cell"] == 216 { 1e-6 } else { 1e-9 };
    assert_close(mesh.volume(), number(&facts["volume"]), tolerance);
    assert_connected(mesh);

    let groups = facts["groups"].as_array().unwrap();
    assert_eq!(mesh.groups().len(), groups.len());
    for (group, facts) in mesh.groups().iter().zip(groups) {
        assert!(facts["dim"] == group.dimension && facts["tag"] == group.tag && facts["name"] == group.name);
        let loose = group.dimension < 2 || (name, &*group.name) == ("arcane-loose-items.msh", "plan");
        let [elements, size] = ["elements", "measure"].map(|key| if loose { 0.0 } else { number(&facts[key]) });
        assert_eq!(group.cells.len() + group.faces.len(), elements as usize);
        assert_close(measure(mesh, group), size, tolerance);
    }
}

#[test]
fn every_mesh_matches_its_facts_or_is_refused_for_what_it_holds() {
    let Some(folder) = shared("data/meshes") else { return };
    let facts: Value = serde_json::from_slice(&std::fs::read(folder.join("facts.json")).unwrap()).unwrap();
    for (name, facts) in facts.as_object().unwrap() {
        println!("{name}");
        let result = read(folder.join(name));
        match name.as_str() {
            "nektar-cube-hex-v40.msh" => assert_refused(result, &[name, "line 2", "MSH 4.0"]),
            "petsc-hybrid-hexwedge.msh" => {
                assert_refused(result, &[name, "byte", "mixed", "84 hexahedra", "18 prisms"])
            }
            "nektar-cube-all.msh" => assert_refused(result, &[name, "line", "66 tetrahedra", "69 pyramids"]),
            "pyfr-euler-vortex-2d.msh" => assert_refused(result, &[name, "2D", "400 quadrilaterals"]),
            "petsc-quad-2d-crlf.msh" => assert_refused(result, &[name, "2D", "196 quadrilaterals"]),
            _ => assert_matches(name, &result.unwrap(), facts),
        }
    }
}

#[test]
fn only_curved_meshes_keep_their_order() {
    let Some(folder) = shared("data/meshes") else { return };
    for (name, file_order, order) in [
        ("ferrite-hex20.msh", 2, 1),
        ("fenris-cube-hex27.msh", 2, 1),
        ("arcanefem-cube-hex27.msh", 2, 1),
        ("gridap-cube-order3.msh", 3, 1),
        ("petsc-hex-20node.msh", 2, 2),
        ("skfem-sphere-tet10.msh", 2, 2),
        ("horses3d-cylinder.msh", 5, 5),
    ] {
        let import = read(folder.join(name)).unwrap();
        assert_eq!((import.geometry_order, import.mesh.order()), (file_order, order), "{name}");
    }
}
