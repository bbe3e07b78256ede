//! Bad input gets exit status 2 and its cause, before any step and without a file.

use common::{Element, msh};
use fem_core::Point;

use crate::*;

#[track_caller]
fn assert_refused(folder: &Folder, overrides: &[&str], words: &[&str]) {
    let before = folder.contents();
    for reply in [folder.call(&["check", "case.toml"], overrides), folder.run(overrides)] {
        // A run announces itself before it steps.
        let reply = reply.failed(2, words);
        assert!(reply.err.starts_with("error: "), "{}", reply.err);
    }
    assert!(folder.contents() == before);
}

#[test]
fn a_fault_in_the_file_shows_its_line() {
    let folder = Folder::with_tube();
    for (right, wrong, words) in [
        ("sound_speed", "sound_sped", ["case.toml:6", "sound_sped", "did you mean `sound_speed`"]),
        ("500 kHz", "500 mm", ["case.toml:15", "sources.0.frequency", "500 mm"]),
        ("density = 1000", "density = -1000", ["case.toml:7", "materials.water.density", "-1000"]),
        ("[medium]", "[medium", ["case.toml:9", "[medium", "not valid TOML"]),
    ] {
        folder.write("case.toml", TUBE.replace(right, wrong));
        assert_refused(&folder, &[], &words);
    }
    fs::remove_file(folder.path("case.toml")).unwrap();
    assert_refused(&folder, &[], &["cannot read", "case.toml"]);
}

#[test]
fn a_missing_group_is_named() {
    let (folder, region) = (Folder::with_tube(), r#"medium.regions=[{ material = "water", group = "skull" }]"#);
    assert_refused(&folder, &[ON_MESH, region], &["medium.regions.0.group", "no volume `skull`"]);
    assert_refused(&folder, &[ON_MESH, "sources.0.boundary=zmin"], &["no surface `zmin`", "`z_min`"]);
    assert_refused(&folder, &[ON_MESH, "boundaries.lid=soft"], &["boundaries.lid", "no surface `lid`"]);
}

/// A cube in mm, in Gmsh's order.
fn cube(low: Point, side: f64) -> Element {
    let corner = |bits: u8| std::array::from_fn(|d| low[d] + side * f64::from(bits >> d & 1));
    (5, 2, [0, 1, 3, 2, 4, 5, 7, 6].map(corner).to_vec())
}

/// Checks the refusal of a mesh that has the given elements, and the unit cube with a source on its lower face.
#[track_caller]
fn assert_mesh_refused(others: &[Element], more: &[&str], words: &[&str]) {
    let (folder, first) = (Folder::with_tube(), cube([0.0; 3], 1.0));
    folder.write("mesh.msh", msh(&[&[(3, 1, first.2[..4].to_vec()), first], others].concat()));
    let overrides = [r#"domain={ mesh = "mesh.msh", unit = "mm" }"#, "boundaries={}", "sources.0.boundary=1"];
    assert_refused(&folder, &[&overrides, more].concat(), words);
}

#[test]
fn a_cut_off_missing_or_flat_mesh_is_refused() {
    let folder = Folder::with_tube();
    let bytes = fs::read(folder.path("tube.msh")).unwrap();
    folder.write("tube.msh", &bytes[..bytes.len() / 2]);
    assert_refused(&folder, &[ON_MESH], &["tube.msh", "cut off"]);
    folder.write("tube.msh", msh(&[(3, 1, cube([0.0; 3], 1.0).2[..4].to_vec())]));
    assert_refused(&folder, &[ON_MESH], &["tube.msh", "2D"]);
    fs::remove_file(folder.path("tube.msh")).unwrap();
    assert_refused(&folder, &[ON_MESH], &["tube.msh", "cannot read"]);
}

#[test]
fn a_tangled_or_mixed_mesh_is_refused() {
    let (_, _, corners) = cube([0.0, 0.0, 1.0], 1.0);
    let picked = |picks: &[usize]| picks.iter().map(|&corner| corners[corner]).collect();
    assert_mesh_refused(&[(5, 2, picked(&[0, 1, 2, 3, 5, 4, 6, 7]))], &[], &["mesh.msh", "tangled"]);
    assert_mesh_refused(&[(4, 2, picked(&[0, 1, 3, 4]))], &[], &["mesh.msh", "mixed", "tetrahedr"]);
}

#[test]
fn unmerged_and_hanging_nodes_are_refused() {
    assert_mesh_refused(&[cube([0.0, 0.0, 1.0 + 1e-12], 1.0)], &[], &["do not share", "merge"]);
    let quarters = [[0.0, 0.0], [0.5, 0.0], [0.0, 0.5], [0.5, 0.5]].map(|[x, y]| cube([x, y, 1.0], 0.5));
    assert_mesh_refused(&quarters, &[], &["do not share", "hanging"]);
}

#[test]
fn an_impossible_bowl_is_refused() {
    let folder = Folder::with_tube();
    let bowl = "domain={ bowl = { diameter = 0.006, curvature_radius = 0.006, radius = 0.004, depth = 0.008, cell_size = 0.003 } }";
    let case = [bowl, "boundaries={}", "sources.0.boundary=source"];
    folder.call(&["check", "case.toml"], &case).succeeded();
    for (wrong, words) in [
        ("domain.bowl.diameter=12mm", ["domain.bowl.diameter", "at most 1.75 times"]),
        ("domain.bowl.radius=nan", ["domain.bowl.radius", "NaN"]),
        ("domain.bowl.depth=0.5mm", ["domain.bowl.depth", "beyond the rim"]),
        ("domain.bowl.cell_size=1e-9", ["domain.bowl.cell_size", "too large"]),
        ("domain.bowl.cell_sise=1mm", ["cell_sise", "did you mean `cell_size`"]),
        ("boundaries.symmetry=rigid", ["boundaries.symmetry", "no surface"]),
    ] {
        assert_refused(&folder, &[&case[..], &[wrong]].concat(), &words);
    }
}

#[test]
fn an_output_outside_the_domain_is_refused() {
    let folder = Folder::with_tube();
    let probe = r#"outputs.probes=[{ name = "far", position = [0, 0, "10 mm"] }]"#;
    let grid = r#"outputs.grids=[{ name = "long", min = [0, 0, 0], max = [0, 0, "10 mm"], spacing = "1 mm" }]"#;
    for (output, key) in [(probe, "outputs.probes.0.position"), (grid, "outputs.grids.0.max")] {
        assert_refused(&folder, &[output], &[key, "outside"]);
        assert_refused(&folder, &[output, ON_MESH], &[key, "outside"]);
    }
    // In the notch of an L.
    let arms = [cube([1.0, 0.0, 0.0], 1.0), cube([0.0, 1.0, 0.0], 1.0)];
    let probe = r#"outputs.probes=[{ name = "notch", position = [0.0015, 0.0015, 0] }]"#;
    let grid =
        r#"outputs.grids=[{ name = "notch", min = [0.0015, 0.0015, 0], max = [0.002, 0.002, 0], spacing = 1e-4 }]"#;
    assert_mesh_refused(&arms, &[probe], &["outputs.probes.0.position", "outside"]);
    assert_mesh_refused(&arms, &[grid], &["outputs.grids.0", "none of its points"]);
}

#[test]
fn a_source_outside_the_domain_or_through_an_open_face_of_a_mesh_is_refused() {
    let folder = Folder::with_tube();
    let piston = r#"sources.0={ kind = "piston", position = [0, 0, 4e-3], direction = [0, 0, 1], diameter = 3e-3, frequency = 5e5, pressure = 1 }"#;
    assert_refused(&folder, &[piston, "sources.0.position=[0.01, 0, 4e-3]"], &["sources.0", "wholly outside"]);
    assert_refused(&folder, &[piston, ON_MESH, "boundaries.x_max=absorbing"], &["sources.0", "absorbing face"]);
}

#[test]
fn a_piston_in_a_soft_wall_is_refused() {
    let piston = r#"sources.0={ kind = "piston", position = [0, 0, 0], direction = [0, 0, 1], diameter = 3e-3, frequency = 5e5, pressure = 1 }"#;
    assert_refused(&Folder::with_tube(), &[piston, "boundaries.z_min=soft"], &["sources.0", "soft wall"]);
}

#[test]
#[cfg(unix)]
fn a_broken_link_cannot_hold_results() {
    let folder = Folder::with_tube();
    std::os::unix::fs::symlink("gone/away", folder.path("result")).unwrap();
    folder.run(&[]).failed(2, &["result: cannot hold results"]);
}

#[test]
fn a_step_that_is_too_long_is_refused() {
    let folder = Folder::with_tube();
    for more in ["solver.scheme=rk4", "solver.scheme=leapfrog", ON_MESH] {
        assert_refused(&folder, &["solver.time_step=0.4us", more], &["solver.time_step", "too long", "longest stable"]);
    }
}

#[test]
fn under_three_nodes_a_wavelength_are_refused() {
    let folder = Folder::with_tube();
    assert_refused(&folder, &["solver.nodes_per_wavelength=2.9"], &["solver.nodes_per_wavelength", "2.9"]);
    assert_refused(&folder, &[ON_MESH, "solver.degree=1"], &["solver.degree", "nodes a wavelength", "at least 3"]);
}

#[test]
fn a_run_that_is_too_large_or_too_small_is_refused() {
    let folder = Folder::with_tube();
    assert_refused(&folder, &["sources.0.frequency=1e-9"], &["sources", "wavelengths across"]);
    // Millimetres taken for metres.
    assert_refused(&folder, &["domain.max=[30, 30, 45]", "boundaries={}"], &["too large", "nodes"]);
    assert_refused(&folder, &[r#"domain={ mesh = "tube.msh", unit = 1000 }"#], &["too large", "nodes"]);
    let grid = |name| format!(r#"{{ name = "{name}", min = [0, 0, 0], max = [1e-3, 1e-3, 9e-3], spacing = 2e-6 }}"#);
    let grids = format!("outputs.grids=[{}]", (0..1000).map(grid).collect::<Vec<_>>().join(","));
    assert_refused(&folder, &[&grids], &["too large", "GB of memory"]);
}

#[test]
fn absurd_sizes_drives_and_densities_are_refused() {
    let folder = Folder::with_tube();
    let piston = r#"sources.0={ kind = "piston", position = [0, 0, 0], direction = [0, 0, 1], diameter = 3e-3, frequency = 5e5, pressure = 1 }"#;
    for wrong in ["sources.0.diameter=100", "sources.0.diameter=1e-40"] {
        assert_refused(&folder, &[piston, wrong], &["sources.0", "m across", "check the units"]);
    }
    for wrong in ["sources.0.pressure=1e40", "sources.0.pressure=1e-40"] {
        assert_refused(&folder, &[wrong], &["sources", "Pa, and the limits"]);
    }
    let ball = r#"medium.regions=[{ material = "ball", sphere = { centre = [0, 0, 5e-3], radius = 1e-3 } }]"#;
    let heavy = "materials.ball={ sound_speed = 2800, density = 1e9 }";
    assert_refused(&folder, &[ball, heavy], &["materials.ball", "factor of 50000"]);
    let light = folder.call(&["check", "case.toml"], &[ball, heavy, "materials.ball.density=1.85"]).succeeded();
    assert!(light.err.contains("is it in g/cm^3?"), "{}", light.err);
}

#[test]
fn bad_arguments_are_refused() {
    let folder = Folder::with_tube();
    let before = folder.contents();
    folder.call(&["run"], &[]).failed(2, &["<CASE>"]);
    folder.call(&["run", "case.toml", "--device", "tpu"], &[]).failed(2, &["tpu", "auto, cpu, gpu"]);
    folder.call(&["run", "case.toml", "--threads", "0"], &[]).failed(2, &["--threads"]);
    folder.call(&["run", "case.toml", "--out", "tube.msh"], &[]).failed(2, &["tube.msh", "cannot hold results"]);
    folder.run(&["solver.degree"]).failed(2, &["KEY=VALUE"]);
    assert!(folder.contents() == before);
}
