//! Pistons and bowls, against the Rayleigh integral.

use fem_core::vector::add_scaled;
use rayon::prelude::*;
use sonofem::case::{Axis, Drive, Region, Scheme, Solver};
use sonofem::exact::Stack;

use crate::*;

pub fn piston(diameter: f64) -> Radiator {
    Radiator::piston(diameter * MM, FREQUENCY, PRESSURE)
}

pub fn bowl(diameter: f64, curvature_radius: f64) -> Radiator {
    Radiator::bowl(diameter * MM, curvature_radius * MM, FREQUENCY, PRESSURE)
}

pub fn source(radiator: &Radiator) -> Source {
    let &Radiator { position, direction, diameter, hole_diameter, .. } = radiator;
    let source = match radiator.shape {
        Shape::Piston => Source::piston(position, direction, diameter),
        Shape::Bowl { curvature_radius } => {
            Source::bowl(position, direction, diameter, curvature_radius).hole_diameter(hole_diameter)
        }
    };
    source.frequency(radiator.frequency).pressure(radiator.pressure)
}

/// A box of water, in mm, with a grid all over it.
pub fn tank(min: Point, max: Point) -> Case {
    in_water(Domain::cuboid(mm(min), mm(max))).grid(Grid::new("all", mm(min), mm(max), 0.5 * MM))
}

/// The quarter of a tank that has mirrors in the planes x = 0 and y = 0.
pub fn quarter(width: f64, length: f64) -> Case {
    tank([0.0; 3], [width, width, length]).boundary("x_min", Boundary::Rigid).boundary("y_min", Boundary::Rigid)
}

/// Holds amplitude and phase to the promise, against the sum of some radiators' fields times their factors.
#[track_caller]
fn expect_rayleigh(run: &Run, terms: &[(Radiator, Complex64)]) {
    let sum = |&point: &Point| terms.iter().map(|(radiator, factor)| factor * radiator.rayleigh(WATER, point)).sum();
    let exact: Vec<Complex64> = run.points.par_iter().map(sum).collect();
    run.expect_within("field", &exact, |point| terms.iter().all(|term| is_clear(&term.0, point)), COMPLEX);
}

/// Runs a case with one radiator, which must give its free field.
#[track_caller]
fn free_field(case: Case, radiator: Radiator) -> Vec<Run> {
    let runs: Vec<Run> = runs(&case.source(source(&radiator))).collect();
    for run in &runs {
        expect_rayleigh(run, &[(radiator, Complex64::ONE)]);
    }
    runs
}

/// Checks the focus against the largest amplitude on a bowl's axis.
#[track_caller]
pub fn expect_focus(run: &Run, bowl: &Radiator) {
    let on_axis = (0..7000).map(|i| f64::from(i) * 0.01 * MM).map(|depth| (bowl.on_axis(WATER, depth).norm(), depth));
    let (pressure, depth) = on_axis.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    run.expect_spot("focus", run.summary.focus, pressure, add_scaled(bowl.position, depth, unit(bowl.direction)));
}

#[test]
fn a_tilted_bowl() {
    let bowl = bowl(18.0, 18.0).placed(mm([-3.1, 2.3, 4.2]), [0.4, -0.25, 1.0]);
    for run in free_field(tank([-12.0, -12.0, 0.0], [12.0, 12.0, 30.0]), bowl) {
        expect_focus(&run, &bowl);
    }
}

#[test]
fn a_sweep_shares_a_mesh_among_sources_of_one_signal_and_gives_each_its_own_field() {
    let at = |x: f64| bowl(10.0, 10.0).placed(mm([x, 0.0, -1.0]), [-0.1 * x, 0.0, 1.0]);
    let bowls = [at(-3.0), Radiator { pressure: 1e6, ..at(2.0) }, Radiator { frequency: 300e3, ..at(0.0) }];
    let (case, mut nodes) = (tank([-5.0, -5.0, 0.0], [5.0, 5.0, 12.0]), Vec::new());
    let sweep = case.sweep(bowls.iter().map(|bowl| vec![source(bowl)]), Device::Auto).unwrap();
    for (simulation, bowl) in sweep.zip(bowls) {
        let run = Run::of(simulation.unwrap().run(|_| ()).unwrap());
        expect_rayleigh(&run, &[(bowl, Complex64::ONE)]);
        assert_eq!(run.summary.case.sources, [source(&bowl)]);
        nodes.push(run.summary.nodes);
    }
    assert!(nodes[0] == nodes[1] && nodes[2] < nodes[1], "{nodes:?}");
    let fault = case.sweep([vec![source(&at(0.0))], Vec::new()], Device::Cpu).err().unwrap();
    assert!(fault.to_string().starts_with("set 1 of the sweep: sources"), "{fault}");
}

#[test]
fn a_tilted_piston() {
    let piston = piston(12.0).placed(mm([2.7, -1.9, 3.6]), [-0.3, 0.45, 1.0]);
    free_field(tank([-12.0, -12.0, 0.0], [12.0, 12.0, 30.0]), piston);
}

#[test]
fn a_bowl_with_a_hole_sticks_out_of_the_box_and_all_of_it_radiates() {
    let bowl = bowl(18.0, 14.0).with_hole(5.0 * MM).placed(mm([-4.0, 0.0, 0.0]), [1.0, 0.0, 0.0]);
    for run in free_field(tank([0.0, -4.0, -4.0], [16.0, 4.0, 4.0]), bowl) {
        expect_focus(&run, &bowl);
    }
}

#[test]
fn a_box_far_from_its_source_is_right_against_its_own_faint_peak() {
    for distance in [30.0, 60.0] {
        free_field(quarter(4.0, 11.0), piston(4.0).placed(mm([0.0, 0.0, -distance]), [0.0, 0.0, 1.0]));
    }
}

#[test]
fn a_weak_bowl_has_its_focus_far_short_of_its_centre() {
    let bowl = bowl(20.0, 64.0);
    for run in runs(&quarter(10.0, 70.0).source(source(&bowl))) {
        let focus = run.summary.focus;
        run.expect("focus", focus.pressure / bowl.on_axis(WATER, 25.0 * MM).norm() - 1.0, PROMISE);
        // The peak is so flat that the amplitude 1.5 mm from it is still within the promise.
        assert!(norm(sub(focus.position, mm([0.0, 0.0, 25.0]))) < 1.5 * MM, "{focus}");
    }
}

#[test]
fn a_beam_that_skims_the_sides_of_a_long_narrow_box_has_no_echo() {
    free_field(quarter(10.0, 70.0), bowl(20.0, 64.0));
}

#[test]
fn one_source_off_the_nodes_gives_the_same_on_two_meshes() {
    let piston = piston(7.0).placed(mm([0.37, -0.21, 0.83]), [0.0, 0.0, 1.0]);
    let case = tank([-5.0, -5.0, 0.0], [5.0, 5.0, 14.0]);
    let [low, high] = [5, 8].map(|degree| free_field(case.clone().solver(Solver::default().degree(degree)), piston));
    for (low, high) in low.iter().zip(&high) {
        assert_ne!(low.summary.cells, high.summary.cells);
        low.expect_within("against degree 8", &high.field(1), |point| is_clear(&piston, point), COMPLEX);
    }
}

#[test]
fn a_piston_in_a_rigid_wall_gives_the_rayleigh_integral_once() {
    free_field(tank([-6.0, -6.0, 0.0], [6.0, 6.0, 18.0]).boundary("z_min", Boundary::Rigid), piston(9.0));
}

#[test]
fn a_rigid_wall_through_a_bowl_is_a_mirror() {
    let bowl = bowl(14.0, 12.0).placed(mm([0.0, -1.0, 0.0]), [0.0, 0.2, 1.0]);
    for run in free_field(tank([0.0, -7.0, 0.0], [7.0, 7.0, 18.0]).boundary("x_min", Boundary::Rigid), bowl) {
        expect_focus(&run, &bowl);
    }
}

#[test]
fn a_soft_wall_returns_an_inverted_image() {
    let (piston, image) = (piston(8.0), piston(8.0).placed(mm([0.0, 0.0, 28.0]), [0.0, 0.0, -1.0]));
    for run in runs(&quarter(7.0, 14.0).boundary("z_max", Boundary::Soft).source(source(&piston))) {
        expect_rayleigh(&run, &[(piston, Complex64::ONE), (image, -Complex64::ONE)]);
    }
}

#[test]
fn several_sources_add_with_their_phases() {
    let sources = [
        (piston(5.0).placed(mm([-3.0, 0.0, 0.0]), [0.0, 0.0, 1.0]), 0.7),
        (Radiator { pressure: 40e3, ..piston(4.0) }.placed(mm([3.5, 1.0, 0.5]), [-0.2, 0.0, 1.0]), -2.0),
        (bowl(6.0, 5.0).placed(mm([0.0, -4.0, 1.0]), [0.0, 0.5, 1.0]), 3.0),
    ];
    let empty = tank([-6.0, -6.0, 0.0], [6.0, 6.0, 16.0]);
    let case = sources.iter().fold(empty, |case, (radiator, phase)| case.source(source(radiator).phase(*phase)));
    for run in runs(&case) {
        expect_rayleigh(&run, &sources.map(|(radiator, phase)| (radiator, Complex64::cis(phase))));
    }
}

#[test]
fn pressure_velocity_and_power_drive_alike() {
    let (bowl, impedance) = (bowl(12.0, 10.0), WATER.density * WATER.sound_speed);
    // A cap has the area 2 pi R h, and this one is 2 mm deep.
    let cap = std::f64::consts::TAU * 10.0 * 2.0 * MM * MM;
    let drives = |area: f64| {
        let power = area * PRESSURE * PRESSURE / (2.0 * impedance);
        [Drive::Pressure(PRESSURE), Drive::Velocity(PRESSURE / impedance), Drive::Power(power)]
    };
    for drive in drives(cap) {
        for run in runs(&quarter(6.0, 14.0).source(Source { drive, ..source(&bowl) })) {
            expect_rayleigh(&run, &[(bowl, Complex64::ONE)]);
        }
    }
    for drive in drives(MM * MM) {
        for run in runs(&tube(6.0 * MM).source(Source { drive, ..inlet() })) {
            run.expect_field("plane wave", &run.along(|z| PRESSURE * Stack::new(WATER).plane_wave(FREQUENCY, z)));
        }
    }
}

#[test]
fn a_long_burst_has_the_focus_of_a_steady_wave() {
    let bowl = bowl(12.0, 10.0);
    for run in runs(&quarter(6.0, 14.0).source(source(&bowl).cycles(10.0))) {
        expect_focus(&run, &bowl);
        assert_eq!(run.summary.warnings, [""; 0]);
    }
}

#[test]
fn the_peaks_count_a_burst_beside_a_continuous_source() {
    let case = tube(12.0 * MM).source(inlet()).source(inlet().pressure(9.0 * PRESSURE).cycles(14.0));
    for run in runs(&case) {
        let fields = &run.grids[0].fields;
        let off = |values: &[f64], times: f64| largest(values.iter().map(|value| value / (times * PRESSURE) - 1.0));
        run.expect("the steady amplitude", off(&fields.amplitudes[0], 1.0), PROMISE);
        run.expect(
            "its intensity",
            off(&fields.intensity, PRESSURE / 2.0 / (WATER.density * WATER.sound_speed)),
            PROMISE,
        );
        run.expect("the peaks", off(&fields.peak_positive, 10.0).max(off(&fields.peak_negative, 10.0)), PROMISE);
        assert_eq!(run.summary.warnings, [""; 0]);
        let index = 10.0 * PRESSURE / 1e6 / (FREQUENCY / 1e6).sqrt();
        run.expect("the mechanical index", run.summary.metrics.mechanical_index.in_place / index - 1.0, PROMISE);
    }
}

/// Runs a small bowl behind a plate of bone, which lies on top of the regions that the case has.
fn through_a_plate(case: Case) -> Vec<Run> {
    let (bowl, bone, [from, to]) = (bowl(12.0, 12.0), BONE.with_db_per_cm(4.0), [8.0 * MM, 10.0 * MM]);
    let case = case.material("bone", material(bone, 1.0)).region(Region::slab("bone", Axis::Z, from, to));
    let runs: Vec<Run> = runs(&case.source(source(&bowl))).collect();
    for run in &runs {
        let exact = Stack::new(WATER).then(from, bone).then(to, WATER).field(&bowl, &run.points);
        run.expect_within("everywhere", &exact, |point| is_clear(&bowl, point), AMPLITUDE);
        run.expect_within("behind the bone", &exact, |point| point[2] >= to, AMPLITUDE);
        assert!(run.summary.focus.position[2] > 0.999 * to, "{}", run.summary.focus);
    }
    runs
}

#[test]
fn leapfrog_and_rk4_give_the_same_field() {
    let with = |scheme| through_a_plate(quarter(7.0, 16.0).solver(Solver::default().scheme(scheme)));
    for (leapfrog, rk4) in with(Scheme::Leapfrog).iter().zip(&with(Scheme::Rk4)) {
        assert_eq!((leapfrog.summary.scheme, rk4.summary.scheme), (Scheme::Leapfrog, Scheme::Rk4));
        leapfrog.expect_field("against RK4", &rk4.field(1));
    }
}

#[test]
fn a_plate_lies_on_top_of_a_slab_that_crosses_it() {
    let crossing = Region::slab("saline", Axis::X, 2.0 * MM, 4.5 * MM);
    through_a_plate(quarter(7.0, 16.0).material("saline", material(WATER, 1.0)).region(crossing));
}

#[test]
fn a_beam_enters_a_far_faster_material_and_leaves_the_box_without_an_echo() {
    let (radiator, steel) = (piston(9.0), Fluid::lossless(5900.0, 7800.0));
    let case = quarter(6.0, 18.0).material("steel", material(steel, 1.0)).source(source(&radiator));
    for run in runs(&case.region(Region::slab("steel", Axis::Z, 8.0 * MM, 1.0))) {
        let behind = |point: Point| point[2] > 8.0 * MM;
        let points: Vec<Point> = run.points.iter().map(|&[x, y, z]| [x, y, z.max(8.0 * MM)]).collect();
        run.expect_within("steel", &Stack::new(WATER).then(8.0 * MM, steel).field(&radiator, &points), behind, COMPLEX);
    }
}

#[test]
fn waves_that_run_along_a_lossless_plate_leave_without_an_echo() {
    let (radiator, faces) = (piston(3.0), [4.0 * MM, 10.4 * MM]);
    let case = quarter(9.0, 21.0).material("bone", material(BONE, 1.0)).source(source(&radiator));
    for run in runs(&case.region(Region::slab("bone", Axis::Z, faces[0], faces[1]))) {
        let points: Vec<Point> = run.points.iter().map(|&[x, y, z]| [x, y, z.max(faces[1])]).collect();
        let exact = Stack::new(WATER).then(faces[0], BONE).then(faces[1], WATER).field(&radiator, &points);
        run.expect_within("behind", &exact, |point| point[2] > faces[1], COMPLEX);
    }
}

#[test]
fn the_faint_field_behind_a_plate_settles_when_the_focus_is_in_front_of_it() {
    let (radiator, bone, faces) = (bowl(4.7, 2.6), BONE.with_db_per_cm(4.0), [13.1 * MM, 20.9 * MM]);
    let case = quarter(5.0, 48.0).material("bone", material(bone, 1.0)).source(source(&radiator));
    for run in runs(&case.region(Region::slab("bone", Axis::Z, faces[0], faces[1]))) {
        let points: Vec<Point> = run.points.iter().map(|&[x, y, z]| [x, y, z.max(faces[1])]).collect();
        let exact = Stack::new(WATER).then(faces[0], bone).then(faces[1], WATER).field(&radiator, &points);
        run.expect_within("behind", &exact, |point| point[2] > faces[1], COMPLEX);
    }
}

#[test]
fn a_boundary_source_narrower_than_a_cell_drives_its_own_area() {
    let case = tank([0.0; 3], [1.0, 1.0, 9.0]).source(inlet());
    let fine = Run::new(&case.clone().solver(Solver::default().degree(4).nodes_per_wavelength(12.0)), Device::Cpu);
    for run in runs(&case) {
        run.expect_within("field", &fine.field(1), |point| point[2] > 2.0 * WAVELENGTH, COMPLEX);
    }
}
