//! A case that is saved and loaded again.

use crate::*;

/// A valid case that may use any key.
fn random_case(seed: u64) -> Case {
    fastrand::seed(seed);
    fn pick<T, const N: usize>(choices: [T; N]) -> T {
        choices.into_iter().nth(fastrand::usize(..N)).unwrap()
    }
    let size = || 10f64.powf(12.0 * fastrand::f64() - 6.0);
    let point = || [(); 3].map(|()| fastrand::f64() - 0.5);
    let (meshed, nonlinear) = (fastrand::bool(), fastrand::bool());
    let file = Domain::file(std::env::temp_dir().join("a \"b\".msh"), size());
    let mut case = Case::new(if meshed { file } else { Domain::cuboid([-1.0; 3], [1.0; 3]) }, "m.0");
    for index in 0..fastrand::usize(1..4) {
        let name = format!("m.{index}");
        let fluid = || Material::new(size(), size());
        let power = if nonlinear { 2.0 } else { 2.0 * fastrand::f64() };
        let fluid = pick([fluid(), fluid().diffusivity(size()), fluid().attenuation(size(), size(), power)]);
        let fluid = if nonlinear { pick([fluid.clone().beta(size()), fluid.b_over_a(size())]) } else { fluid };
        let flow = pick([Perfusion::PerMass, Perfusion::PerVolume])(size());
        let fluid = pick([fluid.clone(), fluid.conductivity(size()).perfusion(flow).absorbed_fraction(0.5)]);
        let slab = Region::slab(&name, pick([Axis::X, Axis::Y, Axis::Z]), -size(), size());
        let region = if meshed { pick([slab, Region::group(&name, 7), Region::group(&name, "7")]) } else { slab };
        let bowl = Source::bowl(point(), point(), 1.0, 0.5 + size()).hole_diameter(fastrand::f64());
        let source = pick([bowl, Source::piston(point(), point(), size()), Source::boundary("z_min")]);
        let source = pick([Source::pressure, Source::velocity, Source::power])(source.frequency(size()), size());
        let source = pick([source.clone(), source.phase(-size()).cycles(1.5)]);
        let grid = Grid::new(&name, point(), [0.5; 3], 1.0).spacing(point().map(|x| x + 0.6));
        let wall = pick([Boundary::Absorbing, Boundary::Rigid, Boundary::Soft]);
        case = case.material(&name, fluid).region(region).source(source).boundary(BOX_FACES[index], wall);
        case = pick([case.clone(), case.grid(grid).probe(name, point())]);
    }
    let solver = Solver::default().equation(case.equation()).degree(fastrand::usize(1..=8)).time_step(size());
    let solver = solver.nodes_per_wavelength(3.0 + fastrand::f64()).scheme(pick([Scheme::Rk4, Scheme::Leapfrog]));
    let solver = solver.precision(pick([Precision::F32, Precision::F64]));
    let solver = pick([Solver::default(), solver.clone().steps(1500), solver.end_time(size())]);
    case.solver(solver).harmonics(if nonlinear { fastrand::usize(1..=32) } else { 1 }).vtu(fastrand::bool())
}

#[test]
fn a_saved_case_loads_again_unchanged() {
    for seed in 0..300 {
        let case = random_case(seed);
        let text = toml::to_string(&case).unwrap();
        assert_eq!(Case::parse(&text, "elsewhere").unwrap(), case, "seed {seed}:\n{text}");
    }
}
