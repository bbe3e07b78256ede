//! What `inspect` says of meshes.

use crate::*;

fn facts_of(folder: &Folder, file: &str) -> Value {
    serde_json::from_str(&folder.call(&["inspect", file, "--json"], &[]).succeeded().out).unwrap()
}

#[test]
fn a_mesh_is_described_in_words_and_in_json() {
    let folder = Folder::with_tube();
    let text = folder.call(&["inspect", "tube.msh"], &[]).succeeded().out;
    assert!(text.contains("24 hexahedra of order 2") && text.contains(r#"surface 5 "z_min""#), "{text}");
    let facts = facts_of(&folder, "tube.msh");
    assert_eq!((&facts["cells"], &facts["geometry_order"]), (&24.into(), &2.into()));
    assert_near(number(&facts["volume"]), 9e-9, 1e-20);
    assert_near(number(&facts["bounds"][1][2]), 9e-3, 1e-15);
    assert_eq!(facts["groups"][4], serde_json::json!({ "name": "z_min", "tag": 5, "dimension": 2 }));
    folder.call(&["inspect", "case.toml"], &[]).failed(2, &["case.toml"]);
    folder.call(&["inspect", "absent.msh", "--json"], &[]).failed(2, &["absent.msh"]);
}

#[test]
fn every_public_mesh_matches_its_facts_or_is_refused_for_what_it_holds() {
    let Some(meshes) = common::shared("data/meshes") else { return };
    let all: Value = serde_json::from_slice(&fs::read(meshes.join("facts.json")).unwrap()).unwrap();
    let folder = Folder::with_tube();
    for (name, known) in all.as_object().unwrap() {
        println!("{name}");
        let path = std::path::absolute(meshes.join(name)).unwrap().display().to_string();
        let others = known["other_cells"].as_object().unwrap();
        let mixed = known["hexahedra"] != 0 && !others.is_empty();
        let causes = [(known["dimension"] == 2, "2D"), (known["version"] == "4", "MSH 4.0"), (mixed, "mixed")];
        if let Some((_, cause)) = causes.into_iter().find(|cause| cause.0) {
            folder.call(&["inspect", &path, "--json"], &[]).failed(2, &[name, cause]);
            continue;
        }
        let (facts, volume) = (facts_of(&folder, &path), number(&known["volume"]));
        assert_eq!(
            number(&facts["cells"]),
            number(&known["hexahedra"]) + 4.0 * others.values().map(number).sum::<f64>()
        );
        // Incomplete hexahedra and the tetrahedra here are of order 2.
        let order = (1..=5_u64).find(|order| known["nodes_per_cell"] == (order + 1).pow(3)).unwrap_or(2);
        assert_eq!(facts["geometry_order"], order);
        // The rule behind the facts is not exact for cells of order 5.
        assert_near(number(&facts["volume"]), volume, volume * if order == 5 { 1e-6 } else { 1e-9 });
        // The facts' box also holds nodes that belong to no cell, which one file has.
        for (end, axis) in (0..6).map(|side| (side % 2, side / 2)).filter(|_| name != "arcane-loose-items.msh") {
            // Curved cells may bulge past their nodes.
            let tolerance = volume.cbrt() * if order == 1 { 1e-12 } else { 0.01 };
            assert_near(number(&facts["bounds"][end][axis]), number(&known["bounding_box"][end][axis]), tolerance);
        }
        let groups = |facts: &Value, dimension: &str| -> Vec<_> {
            let groups = facts["groups"].as_array().unwrap().iter();
            groups.map(|group| ["name", "tag", dimension].map(|key| group[key].clone())).collect()
        };
        assert_eq!(groups(&facts, "dimension"), groups(known, "dim"));
    }
}
