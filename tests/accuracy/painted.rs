//! Voxels and spheres, which ignore the cells.

use std::array::from_fn;
use std::fs::File;

use fem_core::vector::{add_scaled, frame};
use sonofem::case::{Axis, Region, Scheme, Solver};
use sonofem::exact::Stack;
use sonofem::scan::{self, Volume};
use tempfile::TempDir;

use crate::beams::{bowl, quarter, source, tank};
use crate::*;

/// How far from the exact field's peak bone that ignores the cells may put the amplitude.
const VOXEL_PROMISE: f64 = 0.015;
const SKULL: Fluid = BONE.with_db_per_cm(4.0);

/// A region with a scan of a plate that lies between two depths along `normal`, and reaches 40 mm to each side. The
/// file's indices run along the directions `order`, of which 2 is the normal, and backwards where they are `flipped`.
fn plate(
    folder: &TempDir,
    normal: Point,
    [from, to]: [f64; 2],
    material: &str,
    order: [usize; 3],
    flipped: [bool; 3],
) -> Region {
    let ([first, second], layers) = (frame(normal), 3 + order[0]);
    let (directions, steps, counts) =
        ([first, second, normal], [2.0 * MM, 1.6 * MM, (to - from) / layers as f64], [40, 50, layers + 2]);
    let (middle, shape) = (normal.map(|x| x * (from + to) / 2.0), order.map(|d| counts[d]));
    let axes: [Point; 3] =
        from_fn(|i| directions[order[i]].map(|x| x * steps[order[i]] * if flipped[i] { -1.0 } else { 1.0 }));
    let origin = (0..3).fold(middle, |at, i| add_scaled(at, (1.0 - shape[i] as f64) / 2.0, axes[i]));
    let grid = scan::Grid::new(shape, origin, axes).unwrap();
    let depth = |voxel| dot(grid.to_world(fem_core::vector::unravel(voxel, shape).map(|i| i as f64)), normal);
    let labels: Vec<u8> = (0..grid.count()).map(|voxel| (from..to).contains(&depth(voxel)).into()).collect();
    let path = folder.path().join(format!("{order:?}{flipped:?}.nii"));
    Volume::write(&grid, &labels, File::create(&path).unwrap()).unwrap();
    Region::labels(path, [(0, "water"), (1, material)])
}

/// Holds the amplitude behind a plate of skull to the promise for voxels.
#[track_caller]
fn expect_behind(run: &Run, radiator: &Radiator, [from, to]: [f64; 2]) {
    let exact = Stack::new(WATER).then(from, SKULL).then(to, WATER).field(radiator, &run.points);
    let behind = (0..exact.len()).filter(|&i| dot(run.points[i], radiator.direction) > to + MM);
    let (gaps, sizes): (Vec<f64>, Vec<f64>) =
        behind.map(|i| (run.grids[0].fields.amplitudes[0][i] - exact[i].norm(), exact[i].norm())).unzip();
    run.expect("behind the plate", largest(gaps) / largest(sizes), VOXEL_PROMISE);
    assert!(
        dot(run.summary.focus.position, radiator.direction) > to,
        "the focus, {}, is not behind the plate",
        run.summary.focus
    );
}

#[test]
fn a_plate_of_voxels_tilted_against_the_cells_gives_the_exact_field() {
    let (folder, normal, depths) = (TempDir::new().unwrap(), unit([0.25, 0.15, 1.0]), [6.0 * MM, 9.7 * MM]);
    let radiator = bowl(14.0, 16.0).placed([0.0; 3], normal);
    let case =
        tank([-6.0, -7.0, 0.0], [9.0, 8.0, 20.0]).material("bone", material(SKULL, 1.0)).source(source(&radiator));
    for run in runs(&case.region(plate(&folder, normal, depths, "bone", [2, 0, 1], [true, false, false]))) {
        expect_behind(&run, &radiator, depths);
    }
}

#[test]
fn one_plate_saved_with_other_voxels_axis_orders_and_flips_gives_the_same_field() {
    let (folder, depths, radiator) = (TempDir::new().unwrap(), [5.3 * MM, 9.4 * MM], bowl(12.0, 14.0));
    let case = quarter(6.0, 18.0).material("bone", material(SKULL, 1.0)).source(source(&radiator));
    let saved = [([0, 1, 2], [false; 3]), ([2, 1, 0], [true, false, true]), ([1, 2, 0], [false, true, false])];
    let cases = saved
        .map(|(order, flipped)| case.clone().region(plate(&folder, [0.0, 0.0, 1.0], depths, "bone", order, flipped)));
    let run = runs(&cases[0]).last().unwrap();
    expect_behind(&run, &radiator, depths);
    // The others need only show that they step alike.
    let [first, others @ ..] = cases.map(|case| Run::new(&case.solver(Solver::default().steps(500)), Device::Cpu));
    others.iter().for_each(|other| {
        other.expect(
            "against the first",
            common::distance(&other.grids[0].fields.amplitudes[0], &first.grids[0].fields.amplitudes[0]),
            1e-3,
        )
    });
}

#[test]
fn a_plane_wave_crosses_voxels_that_lie_over_a_slab_and_heats_them_by_their_own_impedance() {
    let (folder, fat) = (TempDir::new().unwrap(), Fluid::lossless(1450.0, 920.0));
    let case =
        tube(20.0 * MM).material("bone", material(SKULL, 1.0)).material("fat", material(fat, 1.0)).source(inlet());
    let voxels = plate(&folder, [0.0, 0.0, 1.0], [7.1 * MM, 11.3 * MM], "bone", [0, 1, 2], [false; 3]);
    // The scan's own water covers a voxel on each side of its bone, and the slab shows from there on.
    let stack =
        Stack::new(WATER).then(7.1 * MM, SKULL).then(11.3 * MM, WATER).then(12.7 * MM, fat).then(16.0 * MM, WATER);
    for run in runs(&case.region(Region::slab("fat", Axis::Z, 9.0 * MM, 16.0 * MM)).region(voxels)) {
        run.expect_within(
            "behind",
            &run.along(|z| PRESSURE * stack.plane_wave(FREQUENCY, z)),
            |x| x[2] > 12.0 * MM,
            AMPLITUDE,
        );
        let (fields, in_bone) = (&run.grids[0].fields, 180);
        run.expect(
            "impedance",
            fields.amplitudes[0][in_bone].powi(2) / (2.0 * fields.intensity[in_bone]) / (2800.0 * 1850.0) - 1.0,
            1e-6,
        );
    }
}

#[test]
fn air_in_a_scan_reflects_everything_and_is_stable() {
    let folder = TempDir::new().unwrap();
    let air = plate(&folder, [0.0, 0.0, 1.0], [10.0 * MM, 14.0 * MM], "air", [0, 1, 2], [false; 3]);
    for run in runs(&tube(20.0 * MM).material("air", Material::new(343.0, 1.2)).region(air).source(inlet())) {
        run.expect("standing wave", run.summary.peak.pressure / (2.0 * PRESSURE) - 1.0, PROMISE);
        let beyond =
            run.points.iter().zip(&run.grids[0].fields.amplitudes[0]).filter(|(point, _)| point[2] > 14.5 * MM);
        run.expect("beyond", largest(beyond.map(|(_, amplitude)| amplitude / PRESSURE)), PROMISE);
    }
}

#[test]
fn a_film_of_air_is_found_wherever_it_lies_and_leaks_no_more_than_the_manual_says() {
    let folder = TempDir::new().unwrap();
    for step in 0..24 {
        let (thickness, leak) = [(0.1 * MM, 0.07), (0.5 * MM, 0.016), (MM, PROMISE)][step as usize % 3];
        let face = (8.0 + 0.113 * f64::from(step)) * MM;
        let case = tube(16.0 * MM).material("air", Material::new(343.0, 1.2)).source(inlet());
        let shell = |name, from: f64| Region::sphere(name, [0.0, 0.0, 10.0 + from], 10.0);
        let case = match step % 2 {
            0 => case.region(plate(&folder, [0.0, 0.0, 1.0], [face, face + thickness], "air", [0, 1, 2], [false; 3])),
            _ => case.region(shell("air", face)).region(shell("water", face + thickness)),
        };
        for run in runs(&case) {
            let behind = run.points.iter().zip(run.field(1)).filter(|(point, _)| point[2] > face + 3.0 * MM);
            let share = largest(behind.map(|(_, p)| p.norm())) / (2.0 * PRESSURE);
            run.expect(&format!("behind {thickness:.4} m at {face:.6} m"), share, leak);
        }
    }
}

#[test]
fn the_focus_is_sought_behind_thin_bone_wherever_it_lies() {
    let folder = TempDir::new().unwrap();
    for face in (0..8).map(|step| (8.0 + 0.11 * f64::from(step)) * MM) {
        let voxels = plate(&folder, [0.0, 0.0, 1.0], [face, face + 0.1 * MM], "bone", [0, 1, 2], [false; 3]);
        for run in runs(&tube(16.0 * MM).material("bone", material(SKULL, 1.0)).source(inlet()).region(voxels)) {
            assert!(run.summary.focus.position[2] > face, "{}, with bone at {face} m", run.summary.focus);
        }
    }
}

#[test]
fn a_shell_of_spheres_gives_the_field_of_a_finer_run() {
    let shell =
        |case: Case, (name, radius): (&str, f64)| case.region(Region::sphere(name, mm([0.0, 0.0, 25.0]), radius * MM));
    let case = quarter(6.0, 17.0).material("bone", material(SKULL, 1.0)).source(source(&bowl(12.0, 14.0)));
    let case = [("bone", 20.0), ("water", 16.5)].into_iter().fold(case, shell);
    let (run, device) = (runs(&case).last().unwrap(), DEVICES[DEVICES.len() - 1]);
    let finer = Run::new(&case.solver(Solver::default().degree(7).nodes_per_wavelength(12.0)), device);
    let inside = |run: &Run| {
        run.points
            .iter()
            .zip(run.field(1))
            .filter(|(x, _)| norm(sub(**x, mm([0.0, 0.0, 25.0]))) < 15.5 * MM)
            .map(|(_, p)| p.norm())
            .collect::<Vec<_>>()
    };
    run.expect("inside the shell", common::distance(&inside(&run), &inside(&finer)), VOXEL_PROMISE);
}

#[test]
fn an_unfocused_wave_is_right_up_to_the_face_of_the_bone() {
    let folder = TempDir::new().unwrap();
    for [from, to] in [[5.2, 11.7], [6.1, 9.4], [4.45, 12.3]].map(|depths| depths.map(|depth| depth * MM)) {
        let voxels = plate(&folder, [0.0, 0.0, 1.0], [from, to], "bone", [0, 1, 2], [false; 3]);
        let stack = Stack::new(WATER).then(from, SKULL).then(to, WATER);
        for run in runs(&tube(18.0 * MM).material("bone", material(SKULL, 1.0)).source(inlet()).region(voxels)) {
            let exact = run.along(|z| PRESSURE * stack.plane_wave(FREQUENCY, z));
            run.expect_within("from the face on", &exact, |x| x[2] >= to, AMPLITUDE);
        }
    }
}

#[test]
fn the_echo_of_air_comes_from_its_true_face_wherever_that_lies() {
    let folder = TempDir::new().unwrap();
    for (face, thickness) in [(10.0, 4.0), (10.13, 4.0), (10.31, 4.0), (10.42, 4.0), (10.7, 1.0), (11.05, 1.0)] {
        let air = plate(&folder, [0.0, 0.0, 1.0], [face * MM, (face + thickness) * MM], "air", [0, 1, 2], [false; 3]);
        let case = tube(16.0 * MM).material("air", Material::new(343.0, 1.2)).region(air).source(inlet());
        for run in [Scheme::Leapfrog, Scheme::Rk4]
            .into_iter()
            .flat_map(|scheme| runs(&case.clone().solver(Solver::default().scheme(scheme))).collect::<Vec<_>>())
        {
            let wave = |z| PRESSURE * Stack::new(WATER).plane_wave(FREQUENCY, z);
            let exact = run.along(|z| wave(z) - wave(2.0 * face * MM - z));
            run.expect_within(&format!("face at {face} mm"), &exact, |x| x[2] < (face - 2.0) * MM, AMPLITUDE);
        }
    }
}

#[test]
fn scanned_bone_beyond_the_box_sends_no_echo() {
    let (folder, radiator) = (TempDir::new().unwrap(), bowl(10.0, 12.0));
    let case = quarter(5.0, 12.0).material("bone", material(SKULL, 1.0)).source(source(&radiator));
    for run in
        runs(&case.region(plate(&folder, [0.0, 0.0, 1.0], [12.5 * MM, 15.0 * MM], "bone", [0, 1, 2], [false; 3])))
    {
        let exact = Stack::new(WATER).field(&radiator, &run.points);
        run.expect_within("free field", &exact, |x| is_clear(&radiator, x), AMPLITUDE);
    }
}
