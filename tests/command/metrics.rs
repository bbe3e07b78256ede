//! The numbers that a run reports, against exact values.

use std::f64::consts::{PI, TAU};

use fem_core::Point;
use fem_core::vector::{add_scaled, dot, frame, norm, sub, unit, unravel};
use sonofem::case::{Axis, Domain, Material, Region, Solver, Source};
use sonofem::exact::{Fluid, Radiator};
use sonofem::outcome::{Metrics, Summary};
use sonofem::scan::{Grid, Volume};
use sonofem::{Case, Device};

use crate::*;

const MM: f64 = 1e-3;
const WATER: Fluid = Fluid::lossless(1500.0, 1000.0);
const BONE: &str = "materials.bone={ sound_speed = 2800, density = 1850 }";

fn tank(min: Point, max: Point, source: Source) -> Case {
    Case::new(Domain::cuboid(min.map(|x| x * MM), max.map(|x| x * MM)), "water")
        .material("water", Material::new(1500.0, 1000.0))
        .material("bone", Material::new(2800.0, 1850.0))
        .source(source.frequency(500e3).pressure(60e3))
}

/// The metrics that do not depend on the field.
fn of_geometry(case: Case) -> Metrics {
    let solver = Solver { degree: Some(4), nodes_per_wavelength: Some(4.0), steps: Some(150), ..Solver::default() };
    case.solver(solver).run(Device::Auto).unwrap().summary.metrics
}

fn tube(overrides: &[&str]) -> sonofem::Outcome {
    let (folder, overrides) = (Folder::with_tube(), overrides.iter().map(|&text| text.into()).collect::<Vec<_>>());
    Case::load(folder.path("case.toml"), &overrides).unwrap().run(Device::Auto).unwrap()
}

#[track_caller]
fn assert_within(value: f64, wanted: f64, share: f64) {
    assert_near(value, wanted, share * wanted);
}

#[test]
fn a_tilted_bowl_has_the_focal_region_and_the_indices_of_its_exact_field() {
    let (axis, bowl) = (unit([0.3, 0.2, 1.0]), Radiator::bowl(16.0 * MM, 10.0 * MM, 500e3, 60e3));
    let mut case = tank([-3.0, -3.0, 2.0], [8.0, 7.0, 19.0], Source::bowl([0.0; 3], axis, 16.0 * MM, 10.0 * MM));
    case.outputs.duty_cycle = 0.25;
    let Summary { focus, metrics, .. } = case.run(Device::Auto).unwrap().summary;

    let exact = |radius: f64, depth: f64| bowl.rayleigh(WATER, [radius, 0.0, depth]).norm();
    let on_axis = (6000..12000).map(|i| 1e-6 * f64::from(i)).map(|depth| (exact(0.0, depth), depth));
    let (peak, depth) = on_axis.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let region = metrics.focal_region.unwrap();
    for (size, level) in [(region.minus_3db, peak / 2f64.sqrt()), (region.minus_6db, peak / 2.0)] {
        let reach = |amplitude: &dyn Fn(f64) -> f64| {
            let halve =
                |x: f64, k: i32| x + Some(MM * 2f64.powi(-k)).filter(|d| amplitude(x + d) > level).unwrap_or(0.0);
            (0..14).fold((0..).map(|i| f64::from(i) * MM).find(|x| amplitude(x + MM) < level).unwrap(), halve)
        };
        let [back, forth] = [-1.0, 1.0].map(|sign| reach(&|x| exact(0.0, depth + sign * x)));
        let (length, radius) = (back + forth, |depth: f64| reach(&|x| exact(x, depth)));
        let discs = (0..40).map(|i| PI * radius(depth - back + (f64::from(i) + 0.5) * length / 40.0).powi(2));
        assert_within(size.length, length, 0.01);
        size.widths.iter().for_each(|&width| assert_within(width, 2.0 * radius(depth), 0.01));
        assert_within(size.volume, discs.sum::<f64>() * length / 40.0, 0.02);
        assert!(!size.cut);
    }

    let target = metrics.target.unwrap();
    assert!(norm(sub(target.position, axis.map(|x| 10.0 * MM * x))) < 1e-12);
    assert_within(target.pressure.unwrap(), exact(0.0, 10.0 * MM), 0.01);
    assert_near(target.along, depth - 10.0 * MM, 0.05 * MM);
    assert!(target.across < 0.02 * MM && target.shift == sub(focus.position, target.position));

    // The rim is 4 mm from the apex, and 0.3 dB/cm/MHz is 15 dB/m.
    let (water, index, isppa) = (metrics.free_water[0], 1e-6 * peak / 0.5f64.sqrt(), peak * peak / 3e6);
    assert_within(water.pressure, peak, 1e-4);
    assert_near(water.depth, depth - 4.0 * MM, 0.03 * MM);
    assert_within(water.ispta, isppa / 4.0, 2e-4);
    assert_within(metrics.mechanical_index.derated.unwrap(), index * 10f64.powf(-0.75 * (depth - 4.0 * MM)), 2e-4);
    assert_within(metrics.mechanical_index.in_place, index, 0.01);
    let [tissue] = &metrics.tissues[..] else { panic!("{:?}", metrics.tissues) };
    assert_eq!((tissue.name.as_str(), tissue.pressure, tissue.ispta), ("water", focus.pressure, tissue.isppa / 4.0));
    assert_within(tissue.isppa, isppa, 0.02);
    assert!(metrics.incidence.is_none() && metrics.notes.is_empty());
}

#[test]
fn each_tissue_has_its_own_peak_and_bone_cuts_the_focal_region() {
    let slab = r#"medium.regions=[{ material = "bone", slab = { axis = "z", from = "4.5 mm", to = "10 mm" } }]"#;
    let transmitted = 60e3 * 2.0 * 5.18 / (5.18 + 1.5);
    for overrides in [&[BONE, slab][..], &[BONE, slab, "solver.precision=f64"]] {
        let metrics = tube(overrides).summary.metrics;
        // The standing wave's crests are as high as the wave in the bone.
        for (tissue, (name, impedance)) in metrics.tissues.iter().zip([("bone", 5.18e6), ("water", 1.5e6)]) {
            assert_eq!(tissue.name, name);
            assert_within(tissue.pressure, transmitted, 0.01);
            assert_within(tissue.isppa, transmitted.powi(2) / (2.0 * impedance), 0.02);
        }
        let (size, incidence) = (metrics.focal_region.unwrap().minus_6db, metrics.incidence.unwrap());
        assert_within(size.length, 4.5 * MM, 1e-3);
        assert_within(size.volume, 4.5e-9, 1e-3);
        assert!(size.cut && incidence.share == 1.0 && incidence.largest_angle < 1e-6);
        assert!(
            metrics.target.is_none() && metrics.free_water.is_empty() && metrics.mechanical_index.derated.is_none()
        );
    }
}

#[test]
fn a_curved_mesh_is_measured_too() {
    let size = tube(&[ON_MESH]).summary.metrics.focal_region.unwrap().minus_3db;
    assert_within(size.length, 9.0 * MM, 1e-3);
    assert_within(size.volume, 9e-9, 1e-3);
}

#[test]
fn a_steepened_wave_keeps_its_negative_peak_and_its_intensity() {
    let slab = r#"medium.regions=[{ material = "far", slab = { axis = "z", from = "8 mm", to = "10 mm" } }]"#;
    let far = "materials.far={ sound_speed = 1500, density = 1000, beta = 350 }";
    // At 8 mm the wave has gone half its shock distance, where Fubini's fundamental has fallen by 3%.
    let drive = 0.5 * 1000.0 * 1500f64.powi(3) / (350.0 * TAU * 500e3 * 8.0 * MM);
    let outcome =
        tube(&["materials.water.beta=350", far, slab, &format!("sources.0.pressure={drive}"), "outputs.harmonics=4"]);
    let tissue = &outcome.summary.metrics.tissues[0];
    let grid = &outcome.grids[0];
    let in_far = (0..grid.lattice.count()).filter(|&i| grid.lattice.point(i)[2] >= 8.0 * MM);
    assert_within(tissue.pressure, 0.969 * drive, 0.01);
    assert_within(tissue.peak_negative, in_far.map(|i| grid.fields.peak_negative[i]).fold(0.0, f64::max), 0.005);
    assert_within(tissue.isppa, drive * drive / 3e6, 0.02);
    assert_within(tissue.mechanical_index, 1e-6 * tissue.peak_negative / 0.5f64.sqrt(), 1e-12);
    assert!((tissue.peak_negative / tissue.pressure - 1.0).abs() > 0.01, "{tissue:?}");
}

#[test]
fn the_index_of_a_burst_is_that_of_its_deepest_trough() {
    let probe = r#"outputs.probes=[{ name = "middle", position = [0, 0, "4 mm"] }]"#;
    let outcome = tube(&["sources.0.cycles=2", "sources.0.phase=90deg", probe]);
    let trough = -outcome.probes[0].pressure.iter().copied().fold(0.0, f64::min);
    assert_within(outcome.summary.metrics.mechanical_index.in_place, 1e-6 * trough / 0.5f64.sqrt(), 0.01);
    assert!((trough / outcome.summary.focus.pressure - 1.0).abs() > 0.05, "{trough}");
}

#[test]
fn steep_incidence_is_noted_on_slabs_and_on_voxels() {
    // Of a bowl's area, the share beyond an angle goes as the cosine.
    let bowl = Source::bowl([0.0; 3], [0.0, 0.0, 1.0], 8.0 * MM, 8.0 * MM);
    let plate = Region::slab("bone", Axis::Z, 3.0 * MM, 4.0 * MM);
    let metrics = of_geometry(tank([-3.0, -3.0, 0.0], [3.0, 3.0, 6.0], bowl).region(plate));
    let (incidence, [steep, rim]) = (metrics.incidence.unwrap(), [20f64, 30.0].map(f64::to_radians));
    assert_near(incidence.steep_share, (steep.cos() - rim.cos()) / (1.0 - rim.cos()), 0.02);
    assert_near(incidence.largest_angle, rim, 0.01);
    assert_near(incidence.position[2], 3.0 * MM, 1e-6);
    std::assert_matches!(&metrics.notes[..], [note] if note.contains("over 20 degrees") && note.contains("shear"));

    let (folder, cubes) = (Folder::with_tube(), [0, 1, 2].map(|i| [0, 1, 2].map(|d| f64::from(d == i) * 0.5 * MM)));
    let grid = Grid::new([32; 3], [-7.75 * MM, -7.75 * MM, 0.25 * MM], cubes).unwrap();
    for (tilt, notes) in [(10f64.to_radians(), 0), (35f64.to_radians(), 1)] {
        let normal = add_scaled([0.0, 0.0, tilt.cos()], tilt.sin(), [0.8, 0.6, 0.0]);
        let in_plate = |point| u8::from((0.0..3.0 * MM).contains(&dot(sub(point, [0.0, 0.0, 5.0 * MM]), normal)));
        let labels = Region::labels(write_scan(&folder, &grid, in_plate), [(1, "bone")]);
        let piston = Source::piston([0.0; 3], [0.0, 0.0, 1.0], 4.0 * MM);
        let metrics = of_geometry(tank([-3.0, -3.0, 0.0], [3.0, 3.0, 12.0], piston).region(labels));
        assert_near(metrics.incidence.unwrap().mean_angle, tilt, 2f64.to_radians());
        assert_eq!(metrics.notes.len(), notes, "{:?}", metrics.notes);
    }
}

#[test]
fn bone_that_the_box_leaves_out_is_noted() {
    let piston = Source::piston([0.0; 3], [0.0, 0.0, 1.0], 4.0 * MM);
    // It shades a quarter of the piston.
    let ball = Region::sphere("bone", [0.0, 0.0, 20.0 * MM], 1.0 * MM);
    let metrics = of_geometry(tank([-3.0, -3.0, 0.0], [3.0, 3.0, 4.0], piston).region(ball));
    let [bone] = &metrics.bone_beyond[..] else { panic!("{metrics:?}") };
    assert_near(bone.share, 0.25, 0.02);
    assert!(bone.side == "z_max" && norm(sub(bone.position, [0.0, 0.0, 19.4 * MM])) < 0.2 * MM, "{bone:?}");
    assert!(metrics.incidence.is_none() && metrics.notes[0].contains("through z_max"), "{metrics:?}");
}

#[test]
fn the_focus_is_sought_up_to_the_face_of_scanned_bone_but_not_beyond_it() {
    // The wave dies away behind the plate, so it is strongest at the plate's face, and stronger yet before it.
    let (folder, cubes) = (Folder::with_tube(), [0, 1, 2].map(|i| [0, 1, 2].map(|d| f64::from(d == i) * 0.2 * MM)));
    let grid = Grid::new([9, 9, 70], [-0.3 * MM, -0.3 * MM, 4.1 * MM], cubes).unwrap();
    write_scan(&folder, &grid, |point| if point[2] < 4.6 * MM { 1 } else { 2 });
    let gel =
        "materials.gel={ sound_speed = 1500, density = 1000, attenuation = { value = 100, at = 5e5, power = 1 } }";
    folder
        .run(&[BONE, gel, r#"medium.regions=[{ labels = "scan.nii", materials = { 1 = "bone", 2 = "gel" } }]"#])
        .succeeded();
    let summary = folder.summary("result");
    assert_near(number(&summary["focus"]["position"][2]), 4.6 * MM, 0.2 * MM);
    assert_eq!([&summary["focal_tissue"]["name"], &summary["tissues"][1]["name"]], ["gel"; 2]);
    assert_within(number(&summary["focus"]["pressure"]), number(&summary["tissues"][1]["pressure"]), 1e-4);
    assert!(number(&summary["peak"]["pressure"]) > 1.5 * number(&summary["focus"]["pressure"]));
}

fn centre(grid: &Grid, voxel: usize) -> Point {
    grid.to_world(unravel(voxel, grid.shape).map(|i| i as f64))
}

fn write_scan(folder: &Folder, grid: &Grid, label: impl Fn(Point) -> u8) -> PathBuf {
    let labels: Vec<u8> = (0..grid.count()).map(|voxel| label(centre(grid, voxel))).collect();
    Volume::write(grid, &labels, fs::File::create(folder.path("scan.nii")).unwrap()).unwrap();
    folder.path("scan.nii")
}

#[test]
fn results_lie_on_the_scan_however_its_axes_run() {
    let (position, axis) = ([-MM, 0.0, -4.0 * MM], unit([0.3, 0.1, 1.0]));
    let (exact, [across, other]) = (Radiator::piston(5.0 * MM, 500e3, 60e3).placed(position, axis), frame(axis));
    let flipped = [[0.0, 0.0, -0.9], [0.7, 0.0, 0.0], [0.0, -0.8, 0.0]];
    for axes in [flipped, [across, axis.map(|x| -0.9 * x), other]] {
        let (folder, shape, axes) = (Folder::with_tube(), [13, 12, 11], axes.map(|axis| axis.map(|x| x * MM)));
        let origin = (0..3).fold([0.1 * MM, 0.1 * MM, 6.0 * MM], |origin, d| add_scaled(origin, -5.5, axes[d]));
        let grid = Grid::new(shape, origin, axes).unwrap();
        let labels = Region::labels(write_scan(&folder, &grid, |point| u8::from(point[0] > 0.0)), [(1, "gel")]);
        let case = tank([-3.0, -2.0, 3.0], [3.0, 3.0, 9.0], Source::piston(position, axis, 5.0 * MM));
        let solver = Solver { degree: Some(6), nodes_per_wavelength: Some(6.0), ..Solver::default() };
        let case = case.material("gel", Material::new(1500.0, 1000.0)).region(labels).solver(solver);
        let outcome = case.run(Device::Auto).unwrap();
        let files = outcome.save(folder.path("result")).unwrap();
        assert_eq!(files.iter().filter(|name| name.ends_with(".nii.gz")).count(), 3);

        let read = |name: &str| Volume::read(folder.path(name)).unwrap();
        let [amplitude, intensity, tissues] =
            ["amplitude", "intensity", "tissues"].map(|name| read(&format!("result/{name}.nii.gz")));
        assert_eq!(amplitude.grid, read("scan.nii").grid);
        let (codes, peak) = (&folder.summary("result")["tissue_codes"], outcome.summary.peak.pressure);
        for voxel in 0..grid.count() {
            let (point @ [x, y, z], found) = (centre(&grid, voxel), f64::from(amplitude.values[voxel]));
            assert_eq!(f64::from(tissues.values[voxel]), number(&codes[if x > 0.0 { "gel" } else { "water" }]));
            assert_within(intensity.values[voxel].into(), found * found / 3e6, 1e-6);
            match x.abs() < 3.0 * MM && (-2.0 * MM..3.0 * MM).contains(&y) && (z - 6.0 * MM).abs() < 3.0 * MM {
                true => assert_near(found, exact.rayleigh(WATER, point).norm(), 0.01 * peak),
                false => assert_eq!(found, 0.0),
            }
        }
        assert_eq!(codes["water"], 0);
    }
}

#[test]
fn the_report_needs_no_other_file_and_keeps_names_as_text() {
    let (folder, name) = (Folder::with_tube(), "<script>gel</script>");
    folder.write("case.toml", TUBE.replace("materials.water", "materials.\"water\"").replace("water", name));
    folder.run(&["outputs.duty_cycle=0.3"]).succeeded();
    let page = fs::read_to_string(folder.path("result/report.html")).unwrap();
    assert!(!page.contains("<script") && page.contains("&lt;script&gt;gel"));
    assert!(page.matches("href=").count() == 6 && page.matches("href=\"data:image/png").count() == 6);
    assert!(
        !["src=", "://", "NaN", "inf"]
            .iter()
            .any(|text| page.split('"').any(|part| part.len() < 200 && part.contains(text)))
    );
    assert!(page.contains("duty cycle of 30%") && page.contains("0.120\u{a0}W&#x2f;cm²"));
    assert_within(number(&folder.summary("result")["tissues"][0]["ispta"]), 0.3 * 1200.0, 0.02);
    for value in ["0", "1.5", "nan", "\"half\""] {
        folder.run(&[&format!("outputs.duty_cycle={value}")]).failed(2, &["duty_cycle"]);
    }
}
