//! The heat of harmonics, of shocks and of sources that move.

use super::*;

#[test]
fn every_harmonic_heats() {
    let (loss, length) = (2.0, 20.0 * MM);
    let wave =
        NonlinearWave { fluid: Fluid { attenuation: loss, ..WATER }, beta: 3.5, frequency: FREQUENCY, pressure: 8e6 };
    let power = |z: f64| {
        let harmonics = (1..).zip(wave.mendousse_harmonics(z, 20));
        harmonics.map(|(n, p)| loss * f64::from(n * n) * p.norm_sqr() / 1.5e6).sum::<f64>()
    };
    assert!(power(length) > 1.1 * power(0.0));
    let case = tube(length).material("water", gel(GEL, loss).beta(3.5)).source(inlet().pressure(wave.pressure));
    for run in runs(&case.heating(Heating::new(0.2, 0.0))) {
        Heated::of(&run).expect_rises("Mendousse", &run.points, |point| [power(point[2]) * 0.2 / GEL.capacity; 2]);
    }
}

#[test]
fn the_heat_is_the_power_that_shocks_and_power_laws_take_from_the_wave() {
    let wave = NonlinearWave { fluid: WATER, beta: 3.5, frequency: FREQUENCY, pressure: 24e6 };
    let (length, time) = (3.0 * wave.shock_distance(), 1e-4);
    for (loss, pressure) in [(0.0, wave.pressure), (12.0, 0.3 * wave.pressure)] {
        let tissue = gel(GEL, 0.0).attenuation(loss, FREQUENCY, 1.1).beta(wave.beta);
        let case = tube(length).material("water", tissue).source(inlet().pressure(pressure));
        for run in runs(&case.heating(Heating::new(time, 0.0))) {
            let (fields, heated) = (&run.grids[0].fields, Heated::of(&run).1.at(&run.points));
            let rises: Vec<f64> = heated.max_temperature.iter().map(|temperature| temperature - 37.0).collect();
            let heat =
                GEL.capacity / time * 0.05 * MM * rises.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0).sum::<f64>();
            let lost = fields.intensity[0] - fields.intensity[rises.len() - 1];
            run.expect(&format!("heat over power lost, {loss} Np/m"), heat / lost - 1.0, 2.0 * PROMISE);
        }
    }
}

#[test]
fn a_source_moves_on_a_mesh_as_in_a_box() {
    // The line passes through the piston, where the power has a cusp.
    let ([low, high], source) =
        ([mm([-5.0; 3]), mm([5.0, 5.0, 10.0])], Source::piston([0.0; 3], [0.0, 0.0, 1.0], 4.0 * MM));
    let points = Vec::from_iter((0..=30).map(|i| mm([1.0, 0.0, 0.2 * f64::from(i)])));
    let case = |domain| {
        let case =
            in_water(domain).material("water", gel(GEL, 20.0)).source(source.clone().frequency(250e3).pressure(5e5));
        case.heating(Heating::new(8.0, 0.0).offsets([[0.0; 3], mm([1.5, 0.0, 5.0])]))
    };
    let rises = |heated: &Heated| {
        let HeatFields { max_temperature, final_temperature, .. } = heated.1.at(&points);
        [max_temperature, final_temperature].map(|celsius| Vec::from_iter(celsius.iter().map(|found| found - 37.0)))
    };
    let boxed = rises(&Heated::of(&Run::new(&case(Domain::cuboid(low, high)), Device::Cpu)));
    for run in runs(&case(Domain::mesh(meshes::generate::brick(low, high, [2, 2, 3]).unwrap()))) {
        let heated = Heated::of(&run);
        let [highest, last] = rises(&heated);
        heated.expect("last", common::distance(&last, &boxed[1]), PROMISE);
        // The mesh's cells smooth over the crease between the two places.
        heated.expect("highest", common::distance(&highest, &boxed[0]), 2.0 * PROMISE);
    }
}

#[test]
fn successive_targets_add_up() {
    let folder = tempfile::tempdir().unwrap();
    let rows = (0..9).map(|i| format!("{},{},0\n", 3 * (i % 3 - 1), 3 * (i / 3 - 1)));
    std::fs::write(folder.path().join("grid.csv"), format!("x,y,z\n{}", rows.collect::<String>())).unwrap();
    let aims = [mm([-1.5, 0.0, 6.0]), mm([1.5, 1.0, 6.0])];
    let array = Array { element_diameter: Some(2.5 * MM), ..Array::read(folder.path().join("grid.csv"), MM).unwrap() };
    let steered = |aim: usize| Source::array(Array { target: Some(aims[aim]), ..array.clone() });
    let moved = |aim: usize| Source::bowl(sub(aims[aim], aims[0]), [0.0, 0.0, 1.0], 9.0 * MM, 6.0 * MM);
    let case = Case::new(Domain::cuboid(mm([-5.0, -5.0, 0.0]), mm([5.0, 5.0, 9.0])), "brain")
        .material("brain", Tissue::Brain.into());
    let case = case.solver(Solver::default().nodes_per_wavelength(5.0));
    let with = |source: Source, heating| case.clone().source(source.frequency(250e3).pressure(5e5)).heating(heating);
    let points = Vec::from_iter((-20..=20).map(|i| mm([0.25 * f64::from(i), 0.5, 5.0])));
    let both = Heating::new(2.0, 1.0);
    for (source, heating) in [
        (&steered as &dyn Fn(usize) -> Source, both.clone().targets(aims)),
        (&moved, both.offsets([[0.0; 3], sub(aims[1], aims[0])])),
    ] {
        let alone =
            [(0, 4.0), (1, 1.0)].map(|(aim, off)| Run::new(&with(source(aim), Heating::new(2.0, off)), Device::Cpu));
        let [first, second] = alone.map(|run| Heated::of(&run).1.at(&points).final_temperature);
        let sum = Vec::from_iter(first.iter().zip(&second).map(|(a, b)| a + b - 74.0));
        for run in runs(&with(source(0), heating)) {
            let heated = Heated::of(&run);
            let found = Vec::from_iter(heated.1.at(&points).final_temperature.iter().map(|found| found - 37.0));
            heated.expect("two targets", common::distance(&found, &sum), PROMISE);
            let [first, second] = heated.0.foci[..] else { panic!("{:?}", heated.0.foci) };
            assert!(heated.0.duration == 6.0 && second.focus.position[0] > first.focus.position[0] + MM);
            assert!(second.max_temperature > 37.0 && second.max_temperature <= heated.0.overall.max_temperature);
        }
    }
}
