//! Orders of convergence in space and in time. `--nocapture` shows each measured rate.

mod common;

use std::f64::consts::PI;

use fem_core::space::Errors;
use fem_core::vector::dot;
use fem_core::{Mesh, Point};
use meshes::generate::{self, SIDES};
use sonofem::case::{Boundary, Domain, Material, Solver, Source};
use sonofem::exact::{Mode, Wall};
use sonofem::study::{Condition, Study};
use sonofem::{Case, Device, Error};

const CONDITIONS: [Condition; 3] = [Condition::Pressure, Condition::Flux, Condition::Absorbing];
/// How far a rate between two finite meshes may fall short of the order.
const SLACK: f64 = 0.25;
const END: f64 = 0.3;

/// Moves the points of the unit cube about in it.
fn distort([x, y, z]: Point) -> Point {
    let [a, b, c] = [x, y, z].map(|s| 0.06 * (PI * s).sin());
    [x + a * (2.0 * y + z).cos(), y + b * (2.0 * z - x).sin(), z + c * (x + 2.0 * y).cos()]
}

/// A piece of a twisted ring.
fn curved() -> Mesh {
    let bend =
        |[x, y, z]: Point| [(1.0 + x) * (0.7 * y).cos(), (1.0 + x) * (0.7 * y).sin(), z + 0.2 * x * y + 0.1 * x * x];
    generate::shuffled(&generate::mapped([2; 3], 3, bend).unwrap(), 5)
}

#[track_caller]
fn expect_rates(what: &str, [coarse, fine]: [Errors; 2], [l2, h1]: [usize; 2]) {
    let rates = [coarse.l2 / fine.l2, coarse.h1 / fine.h1].map(f64::log2);
    println!("{what}: L2 {:.2e} at the rate {:.2}, H1 {:.2e} at {:.2}", fine.l2, rates[0], fine.h1, rates[1]);
    assert!(rates[0] > l2 as f64 - SLACK && rates[1] > h1 as f64 - SLACK, "{what}: {rates:?}, not {l2} and {h1}");
}

/// Refines twice, and checks the last rates against those of the degree.
#[track_caller]
fn expect_order(what: &str, study: &Study, degree: usize, exact: impl Fn(Point, f64) -> (f64, Point) + Sync) {
    let levels = study.converge(3, END, exact).unwrap();
    assert_eq!(levels[2].rates.unwrap().l2, (levels[1].errors.l2 / levels[2].errors.l2).log2());
    expect_rates(&format!("{what}, degree {degree}"), [levels[1].errors, levels[2].errors], [degree + 1, degree]);
}

/// The errors of a standing wave on two meshes of the unit cube, whose cells are turned at random.
fn standing_wave(degree: usize, wall: Wall, mesh: impl Fn(usize) -> Mesh) -> [Errors; 2] {
    let (mode, cells) = (Mode::new([0.0; 3], [1.0; 3], wall, [1, 2, 1], 1.0), [8, 6, 4, 4, 3, 3, 3, 3][degree - 1]);
    [cells, 2 * cells].map(|cells| {
        let study = Study::new(generate::shuffled(&mesh(cells), degree as u64), degree, Material::new(1.0, 1.0));
        let study = study.initial(|x| (mode.value(x, 0.0), mode.rate(x, 0.0)));
        let study = if wall == Wall::Soft { study.boundary(None, Condition::Pressure, |_, _, _| 0.0) } else { study };
        // Enough steps to leave only the error in space.
        let study = study.steps(cells * degree * degree);
        study.converge(1, END, |x, t| (mode.value(x, t), mode.gradient(x, t))).unwrap()[0].errors
    })
}

#[test]
fn smoothly_distorted_meshes_give_the_full_order() {
    for degree in 1..=8 {
        let wall = [Wall::Rigid, Wall::Soft][degree % 2];
        let errors = standing_wave(degree, wall, |cells| generate::mapped([cells; 3], 1, distort).unwrap());
        expect_rates(&format!("distorted, degree {degree}"), errors, [degree + 1, degree]);
    }
}

#[test]
fn jittered_meshes_lose_at_most_one_order() {
    for degree in 1..=5 {
        let errors = standing_wave(degree, Wall::Rigid, |cells| generate::jittered([cells; 3], 0.16, 7).unwrap());
        expect_rates(&format!("jittered, degree {degree}"), errors, [degree, degree - 1]);
    }
}

/// The wave `sin(k . x - omega t + 0.3)`, kept up by a forcing in any material. It may bend at `x = 0.5`.
struct Manufactured {
    /// Below that plane, and above it.
    materials: [Material; 2],
}

impl Manufactured {
    const OMEGA: f64 = 2.5;

    fn uniform(material: Material) -> Self {
        Self { materials: [material.clone(), material] }
    }

    /// The material, the wave vector and the phase. The slope across the plane goes as the density.
    fn at(&self, [x, y, z]: Point, t: f64) -> (&Material, Point, f64) {
        let material = &self.materials[usize::from(x > 0.5)];
        let k = [1.2 * material.density, -1.5, 2.0];
        (material, k, dot(k, [x - 0.5, y, z]) - Self::OMEGA * t + 0.3)
    }

    fn exact(&self, x: Point, t: f64) -> (f64, Point) {
        let (_, k, phase) = self.at(x, t);
        (phase.sin(), k.map(|k| k * phase.cos()))
    }

    /// `omega` times the delay.
    fn lag(material: &Material) -> f64 {
        Self::OMEGA * material.diffusivity.unwrap_or(0.0) / material.sound_speed.powi(2)
    }

    fn forcing(&self, x: Point, t: f64) -> f64 {
        let (material, k, phase) = self.at(x, t);
        let (modulus, (sin, cos)) = (material.density * material.sound_speed.powi(2), phase.sin_cos());
        let nonlinear = 2.0 * material.beta.unwrap_or(0.0) / modulus * (cos * cos - sin * sin);
        dot(k, k) * (sin - Self::lag(material) * cos) / material.density
            - Self::OMEGA.powi(2) * (sin + nonlinear) / modulus
    }

    fn data(&self, condition: Condition, x: Point, normal: Point, t: f64) -> f64 {
        let (material, k, phase) = self.at(x, t);
        let flux = dot(k, normal) * (phase.cos() + Self::lag(material) * phase.sin());
        match condition {
            Condition::Pressure => phase.sin(),
            Condition::Flux => flux,
            Condition::Absorbing => flux - Self::OMEGA * phase.cos() / material.sound_speed,
        }
    }

    /// The conditions take turns on the mesh's sides.
    fn study(&self, mesh: Mesh, degree: usize, conditions: &[Condition]) -> Study<'_> {
        let study = Study::new(mesh, degree, self.materials[0].clone())
            .initial(|x| (self.exact(x, 0.0).0, -Self::OMEGA * self.at(x, 0.0).2.cos()))
            .forcing(|x, t| self.forcing(x, t));
        SIDES.iter().zip(conditions.iter().cycle()).fold(study, |study, (side, &condition)| {
            study.boundary(Some(side), condition, move |x, normal, t| self.data(condition, x, normal, t))
        })
    }
}

fn plain() -> Material {
    Material::new(1.3, 1.1)
}

#[test]
fn curved_meshes_give_the_full_order() {
    let wave = Manufactured::uniform(plain());
    for degree in 1..=5 {
        let mesh = if degree == 1 { curved().refined(2).unwrap() } else { curved() };
        expect_order("curved", &wave.study(mesh, degree, &CONDITIONS), degree, |x, t| wave.exact(x, t));
    }
}

#[test]
fn each_boundary_condition_keeps_the_order() {
    let wave = Manufactured::uniform(plain());
    for condition in CONDITIONS {
        expect_order(&format!("{condition:?}"), &wave.study(curved(), 3, &[condition]), 3, |x, t| wave.exact(x, t));
    }
}

#[test]
fn diffusivity_and_nonlinearity_keep_the_order() {
    for (what, material) in [
        ("diffusivity", plain().diffusivity(0.01)),
        ("nonlinearity", plain().beta(0.2)),
        ("both", plain().diffusivity(0.01).beta(0.2)),
    ] {
        let wave = Manufactured::uniform(material);
        expect_order(what, &wave.study(curved(), 3, &CONDITIONS), 3, |x, t| wave.exact(x, t));
    }
}

#[test]
fn two_materials_keep_the_order() {
    let wave = Manufactured { materials: [plain().beta(0.2), Material::new(2.0, 1.9).beta(0.5)] };
    let bricks = generate::shuffled(&generate::brick([0.0; 3], [1.0; 3], [2; 3]).unwrap(), 3);
    let mesh = common::with_volume(&bricks, "upper", |centre| centre[0] > 0.5);
    for degree in [2, 4] {
        let study = wave.study(mesh.clone(), degree, &CONDITIONS).region("upper", wave.materials[1].clone());
        expect_order("two materials", &study, degree, |x, t| wave.exact(x, t));
    }
}

/// Checks the order at which results settle as the step is halved twice.
#[track_caller]
fn expect_fourth_order(what: &str, result: impl Fn(usize) -> Vec<f64>) {
    let [coarse, middle, fine] = [1, 2, 4].map(result);
    let rate = (common::distance(&coarse, &middle) / common::distance(&middle, &fine)).log2();
    println!("{what}: order {rate:.2} in time");
    assert!((rate - 4.0).abs() < SLACK, "{what}: {rate}");
}

fn devices() -> Vec<Device> {
    [Device::Cpu, Device::Gpu][..common::devices().len()].to_vec()
}

#[test]
fn a_driven_study_has_order_four_in_time() {
    for device in devices() {
        for (what, material) in [("linear", plain()), ("Westervelt", plain().diffusivity(0.01).beta(0.2))] {
            let wave = Manufactured::uniform(material);
            let study = |factor: usize| wave.study(curved(), 2, &CONDITIONS).device(device).steps(80 * factor);
            expect_fourth_order(what, |factor| study(factor).solve(1.0).unwrap().pressure);
        }
    }
}

#[test]
fn a_case_has_order_four_in_time() {
    let water = Material::new(1500.0, 1000.0);
    let piston = Source::piston([4e-4, 5e-4, 2e-3], [0.0, 0.3, 1.0], 6e-4).cycles(4.0);
    for device in devices() {
        for (what, material, source) in [
            ("a boundary source", water.clone(), Source::boundary("z_min")),
            ("a piston's burst", water.clone(), piston.clone()),
            ("Westervelt", water.clone().diffusivity(1e-3).beta(3.5), Source::boundary("z_min")),
        ] {
            let case = Case::new(Domain::cuboid([0.0; 3], [1e-3, 1e-3, 6e-3]), "water").material("water", material);
            let case = SIDES[..4].iter().fold(case, |case, &side| case.boundary(side, Boundary::Rigid));
            let case = case.source(source.frequency(500e3).pressure(5e6)).probe("probe", [2e-4, 3e-4, 5e-3]);
            let solver =
                Solver::default().degree(4).nodes_per_wavelength(10.0).precision(sonofem::case::Precision::F64);
            expect_fourth_order(what, |factor| {
                let solver = solver.clone().time_step(4e-8 / factor as f64).end_time(16e-6);
                let outcome = case.clone().solver(solver).run(device).unwrap();
                outcome.probes[0].pressure.iter().copied().step_by(factor).collect()
            });
        }
    }
}

#[test]
fn a_study_refuses_what_it_cannot_solve() {
    let (study, zero) = (|material| Study::new(curved(), 2, material), |_, _, _| 0.0);
    for (study, end_time, cause) in [
        (study(plain()), 0.0, "end time"),
        (study(plain()).steps(2), 1.0, "at least"),
        (study(plain()).region("bone", plain()), 1.0, "no volume `bone`"),
        (study(plain()).boundary(Some("top"), Condition::Flux, zero), 1.0, "no surface `top`"),
        (
            study(plain()).boundary(None, Condition::Flux, zero).boundary(Some("x_min"), Condition::Flux, zero),
            1.0,
            "already",
        ),
        (study(plain().attenuation(1.0, 1.0, 1.0)), 1.0, "diffusivity"),
        (study(Material::new(0.0, 1.0)), 1.0, "positive"),
        (study(Material::new(1.0, f64::NAN)), 1.0, "positive"),
    ] {
        let result = study.solve(end_time).map(|solution| solution.steps);
        std::assert_matches!(&result, Err(Error::Input(message)) if message.contains(cause), "{cause}");
    }
}
