//! Plane waves through interfaces and lossy layers, in boxes and on meshes.

use meshes::generate;
use sonofem::case::{Axis, Region, Scheme, Solver};
use sonofem::exact::Stack;

use crate::*;

fn plane_wave(run: &Run, stack: &Stack) -> Vec<Complex64> {
    run.along(|z| PRESSURE * stack.plane_wave(FREQUENCY, z))
}

fn bricks(length: f64, cells: [usize; 3]) -> fem_core::Mesh {
    generate::shuffled(&generate::brick([0.0; 3], [MM, MM, length], cells).unwrap(), 2)
}

#[test]
fn an_interface_reflects_and_transmits_in_a_box_and_on_a_mesh() {
    let (length, depth) = (12.0 * MM, 6.0 * MM);
    let mesh = common::with_volume(&bricks(length, [2, 1, 8]), "far", |centre| centre[2] > depth);
    let cases = [
        ("box", tube(length).region(Region::slab("other", Axis::Z, depth, 1.0))),
        ("mesh", duct(Domain::mesh(mesh), length).region(Region::group("other", "far"))),
    ];
    for (name, case) in cases {
        for other in [BONE, Fluid::lossless(1000.0, 500.0)] {
            let [near, far] = [WATER, other].map(|fluid| fluid.density * fluid.sound_speed);
            for run in runs(&case.clone().material("other", material(other, 1.0)).source(inlet())) {
                run.expect_field(name, &plane_wave(&run, &Stack::new(WATER).then(depth, other)));
                // The source absorbs the echo, and the way to the interface and back is four wavelengths.
                let (field, reflection) = (run.field(1), (far - near) / (far + near));
                run.expect("reflection", (field[0] / PRESSURE - 1.0 - reflection).norm(), PROMISE);
                let (last, transmitted) = (field.len() - 1, PRESSURE * (1.0 + reflection));
                run.expect("transmission", field[last].norm() / transmitted - 1.0, PROMISE);
                let intensity = run.grids[0].fields.intensity[last];
                run.expect("intensity", intensity * 2.0 * far / transmitted.powi(2) - 1.0, 2.0 * PROMISE);
            }
        }
    }
}

#[test]
fn rigid_and_soft_ends_make_standing_waves() {
    let (length, free) = (7.0 * MM, Stack::new(WATER));
    for (name, case) in [("box", tube(length)), ("mesh", duct(Domain::mesh(bricks(length, [1, 2, 4])), length))] {
        for (end, sign) in [(Boundary::Rigid, 1.0), (Boundary::Soft, -1.0)] {
            let wave =
                |z| PRESSURE * (free.plane_wave(FREQUENCY, z) + sign * free.plane_wave(FREQUENCY, 2.0 * length - z));
            for run in runs(&case.clone().boundary("z_max", end).source(inlet())) {
                run.expect_field(&format!("{name}, {end:?}"), &run.along(wave));
                run.expect("peak", run.summary.peak.pressure / (2.0 * PRESSURE) - 1.0, PROMISE);
            }
        }
    }
}

#[test]
fn a_piston_wider_than_a_rigid_duct_sends_a_plane_wave_each_way() {
    let (length, depth) = (18.0 * MM, 8.3 * MM);
    let piston =
        Source::piston([0.2 * MM, 0.0, depth], [0.0, 0.0, 1.0], 4.0 * MM).frequency(FREQUENCY).pressure(PRESSURE);
    for (name, case) in [("box", tube(length)), ("mesh", duct(Domain::mesh(common::curved_tube(length, 12)), length))] {
        for run in runs(&case.source(piston.clone())) {
            let exact = run.along(|z| PRESSURE * Stack::new(WATER).plane_wave(FREQUENCY, (z - depth).abs()));
            run.expect_within(name, &exact, |point| (point[2] - depth).abs() > 2.0 * WAVELENGTH, COMPLEX);
        }
    }
}

#[test]
fn a_piston_on_a_face_of_bone_drives_the_water_alike_in_both_directions() {
    let (depth, transmitted) = (4.5 * MM, PRESSURE * 2.0 * 5.18 / (5.18 + 1.5));
    for (direction, [from, to]) in [(1.0, [-1.0, depth]), (-1.0, [depth, 1.0])] {
        let piston = Source::piston([0.0, 0.0, depth], [0.0, 0.0, direction], 4.0 * MM);
        let case = tube(9.0 * MM).material("bone", material(BONE, 1.0)).region(Region::slab("bone", Axis::Z, from, to));
        for run in runs(&case.source(piston.frequency(FREQUENCY).pressure(PRESSURE))) {
            run.expect("peak", run.summary.peak.pressure / transmitted - 1.0, PROMISE);
        }
    }
}

/// Water with a plate from 6 to 9 mm.
fn plate(bone: Material) -> Case {
    tube(15.0 * MM).material("bone", bone).region(Region::slab("bone", Axis::Z, 6.0 * MM, 9.0 * MM))
}

#[track_caller]
fn expect_plate(run: &Run, what: &str, exact: &[Complex64]) {
    run.expect_field(what, exact);
    run.expect_within(&format!("{what}, behind the bone"), exact, |point| point[2] >= 9.0 * MM, AMPLITUDE);
}

#[test]
fn very_lossy_bone_gives_the_right_field_with_each_scheme() {
    for (loss, scheme) in [13.0, 130.0].into_iter().flat_map(|loss| [(loss, Scheme::Leapfrog), (loss, Scheme::Rk4)]) {
        let bone = BONE.with_db_per_cm(loss);
        let stack = Stack::new(WATER).then(6.0 * MM, bone).then(9.0 * MM, WATER);
        for run in runs(&plate(material(bone, 1.0)).source(inlet()).solver(Solver::default().scheme(scheme))) {
            expect_plate(&run, &format!("{loss} dB/cm, {scheme:?}"), &plane_wave(&run, &stack));
        }
    }
}

#[test]
fn a_weak_westervelt_run_agrees_with_a_linear_one_through_a_lossy_plate() {
    for loss in [4.0, 13.0] {
        let (bone, weak) = (BONE.with_db_per_cm(loss), inlet().pressure(100.0));
        let linear = plate(material(bone, 2.0)).source(weak.clone());
        let westervelt = plate(material(bone, 2.0).beta(6.0)).material("water", material(WATER, 2.0).beta(3.5));
        let stack = Stack::new(WATER).then(6.0 * MM, bone).then(9.0 * MM, WATER);
        for (run, linear) in runs(&westervelt.source(weak)).zip(runs(&linear)) {
            let exact = run.along(|z| 100.0 * stack.plane_wave(FREQUENCY, z));
            expect_plate(&run, &format!("{loss} dB/cm, against the linear run"), &linear.field(1));
            expect_plate(&run, &format!("{loss} dB/cm"), &exact);
        }
    }
}

#[test]
fn a_power_law_is_met_at_each_drive_frequency() {
    let bone = Material::new(2800.0, 1850.0).attenuation(BONE.with_db_per_cm(13.3).attenuation, 1e6, 1.0);
    for (frequency, left) in [(250e3, 0.682), (500e3, 0.465)] {
        let mut case = tube(10.0 * MM).material("bone", bone.clone()).source(inlet().frequency(frequency));
        case.medium.background = "bone".into();
        let stack = Stack::new(BONE.with_db_per_cm(13.3 * frequency / 1e6));
        for run in runs(&case) {
            run.expect_field("field", &run.along(|z| PRESSURE * stack.plane_wave(frequency, z)));
            run.expect("after 1 cm", run.field(1)[200].norm() / (left * PRESSURE) - 1.0, PROMISE);
        }
    }
}

#[test]
fn crossing_slabs_give_the_field_of_a_far_finer_mesh() {
    let corners = [[0.0; 3], mm([5.0, 1.0, 14.0])];
    let mut case = duct(Domain::cuboid(corners[0], corners[1]), 14.0 * MM)
        .material("bone", material(BONE.with_db_per_cm(8.0), 1.0))
        .material("brain", material(Fluid::lossless(1560.0, 1040.0).with_db_per_cm(3.0), 1.0))
        .region(Region::slab("brain", Axis::X, 2.0 * MM, 1.0))
        .region(Region::slab("bone", Axis::Z, 7.0 * MM, 9.0 * MM))
        .source(inlet());
    case.outputs.grids = vec![Grid::new("all", corners[0], corners[1], 0.25 * MM)];
    let fine = case.clone().solver(Solver::default().degree(6).nodes_per_wavelength(18.0));
    for (run, fine) in runs(&case).zip(runs(&fine)) {
        expect_plate(&run, "against the fine mesh", &fine.field(1));
    }
}

#[test]
fn the_defaults_refine_a_mesh_that_is_too_coarse() {
    let length = 24.0 * MM;
    for run in runs(&duct(Domain::mesh(common::curved_tube(length, 4)), length).source(inlet())) {
        assert!(run.summary.cells >= 8 * 16, "{} cells", run.summary.cells);
        run.expect_field("field", &plane_wave(&run, &Stack::new(WATER)));
        assert_eq!(run.summary.warnings, [""; 0]);
    }
}

/// A column of cubes, each cut into six tetrahedra. Surface 1 is its lower end, and surface 2 its sides.
fn tetrahedra(cubes: u32) -> Vec<common::Element> {
    let mut elements = Vec::new();
    for (cube, [first, second]) in
        (0..cubes).flat_map(|z| [[1, 3], [1, 5], [2, 3], [2, 6], [4, 5], [4, 6]].map(|path| (z, path)))
    {
        let corners = [0, first, second, 7].map(|bits| [bits & 1, bits >> 1 & 1, cube + (bits >> 2)].map(f64::from));
        for omitted in 0..4 {
            let face: Vec<Point> = (0..4).filter(|&corner| corner != omitted).map(|corner| corners[corner]).collect();
            let flat = |axis: usize| face.iter().all(|point| point[axis] == face[0][axis]);
            if flat(0) || flat(1) || (flat(2) && face[0][2] == 0.0) {
                elements.push((2, if flat(2) { 1 } else { 2 }, face));
            }
        }
        elements.push((4, 3, corners.to_vec()));
    }
    elements
}

#[test]
fn a_tetrahedral_mesh_is_split_and_the_run_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("column.msh");
    std::fs::write(&path, common::msh(&tetrahedra(8))).unwrap();
    let mut case =
        duct(Domain::file(path, MM), 8.0 * MM).source(Source::boundary("1").frequency(FREQUENCY).pressure(PRESSURE));
    case.boundaries = [("2".into(), Boundary::Rigid)].into();
    for run in runs(&case) {
        run.expect_field("field", &plane_wave(&run, &Stack::new(WATER)));
        std::assert_matches!(&run.summary.warnings[..], [warning] if warning.contains("48 tetrahedra"));
    }
}
