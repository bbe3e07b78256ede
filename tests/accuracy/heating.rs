//! Temperatures in given tissue, and what all tests of heating share.

mod doses;
mod sources;

use sonofem::Simulation;
use sonofem::case::{Array, Axis, Heating, Perfusion, Region, Solver, Tissue};
use sonofem::exact::{Bioheat, NonlinearWave};
use sonofem::outcome::{HeatFields, HeatOutcome, HeatSummary, Temperatures};

use crate::*;

const PLANE_WAVE: &str = include_str!("../../demos/heating.toml");
const GEL: Bioheat = Bioheat { conductivity: 0.5, capacity: 3.6e6, perfusion: 0.0 };
/// The widths of a small focus.
const SPOT: Point = [0.3 * MM, 0.3 * MM, 1.5 * MM];

/// Water with the thermal values of `tissue` and a loss in Np/m at [`FREQUENCY`].
fn gel(tissue: Bioheat, loss: f64) -> Material {
    let flow = tissue.perfusion * tissue.capacity / (Perfusion::BLOOD_DENSITY * Perfusion::BLOOD_SPECIFIC_HEAT);
    let water = material(Fluid { attenuation: loss, ..WATER }, 2.0).perfusion(Perfusion::PerVolume(flow));
    water.conductivity(tissue.conductivity).specific_heat(tissue.capacity / WATER.density)
}

/// A box around the origin, whose cells suit 1.5 MHz.
fn block(tissue: Bioheat, [low, high]: [Point; 2], heating: Heating) -> Case {
    let source = Source::piston(mm([0.0, 0.0, low[2]]), [0.0, 0.0, 1.0], MM).frequency(1.5e6).pressure(PRESSURE);
    in_water(Domain::cuboid(mm(low), mm(high))).material("water", gel(tissue, 1.0)).source(source).heating(heating)
}

const AROUND: [Point; 2] = [[-3.0, -3.4, -7.0], [3.7, 3.0, 7.5]];

fn spot(power: f64) -> impl Fn(Point) -> f64 + Copy {
    move |x| power * (-(0..3).map(|d| (x[d] / SPOT[d]).powi(2) / 2.0).sum::<f64>()).exp()
}

/// Points from the origin to the edge of [`AROUND`] along each axis, and along a diagonal.
fn star() -> Vec<Point> {
    let ends = [[3.7, 0.0, 0.0], [0.0, 3.0, 0.0], [0.0, 0.0, 7.5], [1.0, 1.5, 4.0]];
    ends.iter().flat_map(|&end| (0..=100).map(move |i| mm(end).map(|x| x * f64::from(i) / 100.0))).collect()
}

/// A heat run on one device.
struct Heated(HeatSummary, Temperatures);

impl Heated {
    /// With a given power in place of the sound.
    fn by(case: &Case, power: impl Fn(Point) -> f64 + Copy + Send + Sync) -> impl Iterator<Item = Self> {
        let heated = DEVICES.iter().map(move |&device| Simulation::new(case, device)?.heat_with(power));
        heated.map(Result::unwrap).map(|HeatOutcome { summary, temperatures, .. }| Self(summary, temperatures))
    }

    fn of(run: &Run) -> Self {
        Self(run.summary.heating.clone().unwrap(), run.temperatures.clone().unwrap())
    }

    #[track_caller]
    fn expect(&self, what: &str, error: f64, limit: f64) {
        let HeatSummary { nodes, steps, seconds, .. } = self.0;
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let line = format!("{:7.3}%  {test}: {what} ({nodes} nodes, {steps} steps, {seconds:.2} s)", 100.0 * error);
        println!("{line}");
        assert!(error.abs() < limit, "over {}%: {line}", 100.0 * limit);
    }

    /// Holds the highest and the last rise above 37 Celsius to the promise, as shares of the highest of all.
    #[track_caller]
    fn expect_rises(&self, what: &str, points: &[Point], exact: impl Fn(Point) -> [f64; 2]) {
        let (HeatFields { max_temperature, final_temperature, .. }, exact) =
            (self.1.at(points), Vec::from_iter(points.iter().map(|&point| exact(point))));
        let peak = largest(exact.iter().map(|rises| rises[0]));
        for (index, (name, found)) in [("highest", max_temperature), ("last", final_temperature)].iter().enumerate() {
            let gaps = found.iter().zip(&exact).map(|(found, exact)| found - 37.0 - exact[index]);
            self.expect(&format!("{what}, {name}"), largest(gaps) / peak, PROMISE);
        }
    }
}

/// The rise at evenly spaced times through the bursts, from that of a source which stays on.
fn history(heating: &Heating, count: usize, steady: impl Fn(f64) -> f64) -> Vec<f64> {
    let starts = || (0..heating.repeats).map(|burst| burst as f64 * (heating.on + heating.off));
    let at = |time: f64| starts().map(|start| steady(time - start) - steady(time - start - heating.on)).sum::<f64>();
    (0..=count).map(|i| heating.duty_cycle * at(heating.duration() * i as f64 / count as f64)).collect()
}

fn extremes(history: &[f64]) -> [f64; 2] {
    [largest(history.iter().copied()), history[history.len() - 1]]
}

#[test]
fn the_plane_wave_case() {
    let case = Case::parse(PLANE_WAVE, ".").unwrap();
    if let Some(path) = common::shared("cases/heating.toml") {
        assert_eq!(Case::load(path, &[]).unwrap(), case);
    }
    let (tissue, loss) = (Bioheat { conductivity: 0.51, capacity: 1040.0 * 3630.0, perfusion: 0.0 }, 6.9078);
    let rise = |z: f64| tissue.plane_wave(loss * 4e12 / (1040.0 * 1560.0), loss, z, 2.0);
    assert!((rise(15.0 * MM) - 7.334).abs() < 1e-3);
    for run in runs(&case) {
        let (heated, fields) = (Heated::of(&run), run.grids[0].fields.heat.as_ref().unwrap());
        heated.expect("at 15 mm", (fields.max_temperature[30] - 37.0) / 7.334 - 1.0, PROMISE);
        heated.expect_rises("along the axis", &run.points, |point| [rise(point[2]); 2]);
        heated.expect("peak", (heated.0.overall.max_temperature - 37.0) / rise(0.0) - 1.0, PROMISE);
        // 1.233 W through a square millimetre, which is as large as a disc of 0.1128 cm.
        heated.expect("index", heated.0.cranial_thermal_index / (1232.7 / 40.0 / 0.11284) - 1.0, 1e-3);
        assert_eq!((heated.0.overall.lesion_volume, heated.0.boiled_at, run.summary.warnings.len()), (0.0, None, 0));
    }
}

#[test]
fn a_gaussian_spot_for_an_instant_or_for_minutes() {
    for (on, power, perfusion) in [(0.02, 1e9, 0.0), (2.0, 3e7, 0.0), (300.0, 1e7, 0.0), (300.0, 1e7, 0.02)] {
        let (tissue, heating) = (Bioheat { perfusion, ..GEL }, Heating::new(on, on / 2.0));
        for heated in Heated::by(&block(tissue, AROUND, heating.clone()), spot(power)) {
            let exact = |x| extremes(&history(&heating, 30, |time| tissue.gaussian(power, SPOT, x, time)));
            heated.expect_rises(&format!("{on} s, perfusion {perfusion}"), &star(), exact);
            heated.expect("peak", (heated.0.overall.max_temperature - 37.0) / exact([0.0; 3])[0] - 1.0, PROMISE);
            assert!((0..3).all(|d| heated.0.overall.position[d].abs() < 0.15 * SPOT[d]), "{:?}", heated.0);
        }
    }
}

#[test]
fn the_focus_of_a_bowl() {
    const SPACING: f64 = 0.05 * MM;
    let (bowl, fluid) = (Radiator::bowl(14.0 * MM, 10.0 * MM, FREQUENCY, 2e5), Fluid { attenuation: 5.0, ..WATER });
    let (time, depth) = (5.0, 9.0 * MM);
    // The sum over rings of the rise that a steady point source gives.
    let ring = |index: u32| {
        let [r, z] = [index % 70, index / 70].map(|i| SPACING * (f64::from(i) + 0.5));
        let power = 5.0 * bowl.rayleigh(fluid, [r, 0.0, depth + z - 3.5 * MM]).norm_sqr() / 1.5e6;
        let distance = r.hypot(z - 3.5 * MM);
        let share = libm::erfc(distance / (4.0 * GEL.conductivity / GEL.capacity * time).sqrt());
        power * share * r * SPACING * SPACING / (2.0 * GEL.conductivity * distance)
    };
    let exact: f64 = (0..70 * 140).map(ring).sum();
    let source = Source::bowl([0.0; 3], [0.0, 0.0, 1.0], 14.0 * MM, 10.0 * MM).frequency(FREQUENCY).pressure(2e5);
    let case = in_water(Domain::cuboid(mm([0.0; 3]), mm([7.0, 7.0, 14.0]))).material("water", gel(GEL, 5.0));
    let quarter = case.boundary("x_min", Boundary::Rigid).boundary("y_min", Boundary::Rigid);
    for run in runs(&quarter.source(source).heating(Heating::new(time, 0.0))) {
        Heated::of(&run).expect_rises("on the axis", &[[0.0, 0.0, depth]], |_| [exact; 2]);
    }
}

#[test]
fn a_rigid_wall_is_insulated() {
    let case = block(GEL, [[0.0, -3.4, -7.0], AROUND[1]], Heating::new(20.0, 0.0)).boundary("x_min", Boundary::Rigid);
    for heated in Heated::by(&case, spot(1e7)) {
        heated.expect_rises("half a spot", &star(), |x| [GEL.gaussian(1e7, SPOT, x, 20.0); 2]);
    }
}

/// A tube without loss, and with no way out for heat but by blood.
fn closed_tube(tissue: Bioheat, heating: Heating) -> Case {
    let case = tube(6.0 * MM).material("water", gel(tissue, 0.0)).source(inlet());
    case.boundary("z_max", Boundary::Rigid).heating(heating)
}

#[test]
fn a_perfused_block_cools_to_its_blood() {
    let tissue = Bioheat { perfusion: 0.01, ..GEL };
    assert!((tissue.block(5.0, 0.0, 100.0) - 1.839).abs() < 1e-3);
    for run in runs(&closed_tube(tissue, Heating::new(40.0, 60.0).initial_temperature(Heating::ZERO_CELSIUS + 42.0))) {
        let fields = run.grids[0].fields.heat.as_ref().unwrap();
        let gaps = fields.final_temperature.iter().map(|found| (found - 37.0) / 1.839 - 1.0);
        Heated::of(&run).expect("after 100 s", largest(gaps), PROMISE);
        assert!(fields.max_temperature.iter().all(|found| (found - 42.0).abs() < 1e-4));
    }
}

/// The rise in a long row of thin cells, by Euler's steps. `tissue` gives the values and the power at each depth.
fn in_a_row(length: f64, time: f64, tissue: impl Fn(f64) -> (Bioheat, f64)) -> impl Fn(Point) -> [f64; 2] {
    const WIDTH: f64 = 0.01 * MM;
    let cells: Vec<_> = (0..(length / WIDTH) as usize).map(|i| tissue((i as f64 + 0.5) * WIDTH)).collect();
    let (mut rise, steps) = (vec![0.0; cells.len()], (time / 2e-4).ceil());
    for _ in 0..steps as usize {
        let resistance = |i: usize| WIDTH * (1.0 / cells[i].0.conductivity).midpoint(1.0 / cells[i + 1].0.conductivity);
        let flux = |i: usize| if i < cells.len() - 1 { (rise[i] - rise[i + 1]) / resistance(i) } else { 0.0 };
        let slope = |i: usize| (cells[i].1 + (flux(i.wrapping_sub(1)) - flux(i)) / WIDTH) / cells[i].0.capacity;
        rise = (0..cells.len()).map(|i| rise[i] + time / steps * (slope(i) - cells[i].0.perfusion * rise[i])).collect();
    }
    move |point| [rise[(point[2] / WIDTH) as usize]; 2]
}

#[test]
fn a_plate_of_bone_with_its_standing_wave() {
    let (bone, loss, [from, to]) =
        (Bioheat { conductivity: 0.32, capacity: 2.4e6, perfusion: 0.0 }, 46.0, [6.0 * MM, 10.0 * MM]);
    let (soft, fluid) = (Bioheat { perfusion: 0.01, ..GEL }, Fluid { attenuation: loss, ..BONE });
    let stack = sonofem::exact::Stack::new(WATER).then(from, fluid).then(to, WATER);
    let plate = material(fluid, 1.0).conductivity(0.32).specific_heat(2.4e6 / BONE.density).absorbed_fraction(0.5);
    let tissue = |z: f64| match (from..to).contains(&z) {
        true => {
            (bone, 0.5 * loss * (10.0 * PRESSURE * stack.plane_wave(FREQUENCY, z).norm()).powi(2) / (1850.0 * 2800.0))
        }
        false => (soft, 0.0),
    };
    let case = tube(16.0 * MM).material("water", gel(soft, 0.0)).material("bone", plate);
    let case = case.source(inlet().pressure(10.0 * PRESSURE));
    let slab = || Region::slab("bone", Axis::Z, from, to);
    // Spheres this large are flat across the tube.
    let sphere = |name, top: f64| Region::sphere(name, [0.5 * MM, 0.5 * MM, top + 100.0], 100.0);
    let crossed = [Region::slab("water", Axis::X, 0.0, 0.4 * MM), slab()];
    let mesh = meshes::generate::mapped([1, 1, 8], 1, |[x, y, z]| mm([x, y, 16.0 * z])).unwrap();
    let mut meshed = case.clone();
    meshed.domain = Domain::mesh(mesh);
    for (name, case, regions, times) in [
        ("slab", &case, &[slab()][..], &[0.05, 1.0, 10.0][..]),
        ("crossed slabs", &case, &crossed, &[10.0]),
        ("spheres", &case, &[sphere("bone", from), sphere("water", to)], &[1.0, 10.0]),
        ("mesh", &meshed, &[slab()], &[1.0, 2.0, 10.0]),
    ] {
        for &time in times {
            let (case, exact) =
                (regions.iter().cloned().fold(case.clone(), Case::region), in_a_row(16.0 * MM, time, tissue));
            let points = Vec::from_iter((0..320).map(|i| mm([0.3, 0.6, 0.005 + 0.05 * f64::from(i)])));
            for run in runs(&case.heating(Heating::new(time, 0.0))) {
                let heated = Heated::of(&run);
                heated.expect_rises(&format!("{name}, {time} s"), &points, &exact);
                let peak = largest(points.iter().map(|&point| exact(point)[0]));
                heated.expect(
                    "peak in bone",
                    (heated.0.tissue("bone").unwrap().max_temperature - 37.0) / peak - 1.0,
                    PROMISE,
                );
                assert!(
                    heated.0.tissue("water").unwrap().max_temperature
                        < heated.0.tissue("bone").unwrap().max_temperature
                );
            }
        }
    }
}

#[test]
fn air_hardly_cools_the_tissue_beside_it() {
    let air = Material::new(343.0, 1.2).diffusivity(0.0).conductivity(0.026).specific_heat(1006.0);
    // The standing wave before air.
    let (end, points) = (4.3 * MM, Vec::from_iter((0..=42).map(|i| mm([0.3, 0.6, 0.1 * f64::from(i)]))));
    let power = move |z: f64| GEL.capacity * (std::f64::consts::TAU * (end - z).max(0.0) / WAVELENGTH).sin().powi(2);
    for time in [1.0, 30.0] {
        let case = closed_tube(GEL, Heating::new(time, 0.0)).material("air", air.clone());
        let case = case.region(Region::sphere("air", [0.0, 0.0, 100.0 + end], 100.0));
        let insulated = in_a_row(end, time, |z| (GEL, power(z)));
        for heated in Heated::by(&case, move |x| power(x[2])) {
            let found = Vec::from_iter(heated.1.at(&points).max_temperature.iter().map(|found| found - 37.0));
            let exact = Vec::from_iter(points.iter().map(|&point| insulated(point)[0]));
            // The air has more heat capacity than it should.
            heated.expect(&format!("{time} s"), common::distance(&found, &exact), 2.0 * PROMISE);
            assert!(heated.0.tissue("air").is_none());
        }
    }
}

#[test]
fn heat_goes_on_beyond_the_absorbing_layers_of_a_mesh() {
    let (widths, power, heating) = ([0.7 * MM; 3], 1e6, Heating::new(900.0, 300.0));
    let mut case = block(GEL, AROUND, heating.clone());
    case.domain = Domain::mesh(meshes::generate::brick(mm([-3.0; 3]), mm([3.0; 3]), [2; 3]).unwrap());
    case.sources = vec![Source::piston([0.0; 3], [0.0, 0.0, 1.0], MM).frequency(FREQUENCY).pressure(PRESSURE)];
    let points = Vec::from_iter((0..30).map(|i| mm([0.1, 0.05, 0.08]).map(|x| x * f64::from(i))));
    for heated in Heated::by(&case, |x| power * (-dot(x, x) / (2.0 * widths[0].powi(2))).exp()) {
        let exact = |x| extremes(&history(&heating, 4, |time| GEL.gaussian(power, widths, x, time)));
        heated.expect_rises("20 minutes", &points, exact);
    }
}

#[test]
fn a_curved_mesh() {
    let case = duct(Domain::mesh(common::curved_tube(12.0 * MM, 6)), 12.0 * MM).material("water", gel(GEL, 200.0));
    let case = case.source(inlet().pressure(4e5)).vtu(true).heating(Heating::new(3.0, 0.0));
    let rise = |point: Point| GEL.plane_wave(200.0 * 16e10 / 1.5e6, 200.0, point[2], 3.0);
    for run in runs(&case) {
        let (heated, mesh) = (Heated::of(&run), run.mesh.as_ref().unwrap());
        heated.expect_rises("along the axis", &run.points, |point| [rise(point); 2]);
        let found = Vec::from_iter(mesh.fields.heat.as_ref().unwrap().max_temperature.iter().map(|found| found - 37.0));
        heated.expect(
            "on the mesh",
            common::distance(&found, &Vec::from_iter(mesh.points.iter().map(|&x| rise(x)))),
            PROMISE,
        );
        assert_eq!(run.summary.warnings, [""; 0]);
    }
}
