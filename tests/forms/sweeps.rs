//! The residual, the Jacobian and its diagonal, on every back end.

use crate::*;

fn noise(random: &mut Rng, components: usize, length: usize) -> Vec<Vec<f64>> {
    (0..components).map(|_| (0..length).map(|_| 0.5 + random.f64()).collect()).collect()
}

/// Coupled, nonlinear and not symmetric, with every function and every kind of coefficient and boundary term.
fn tangle(space: &Arc<Space>, walls: &[Face], random: &mut Rng) -> Problem {
    fn f0(at @ At { u, grad, x, .. }: At<'_, 2>) -> [Expr<'_>; 2] {
        let branch = (u[0] - 1.0).select(u[1].powi(-2), u[1].min(u[0]).abs());
        [
            u[0].pow(u[1]) + x[1].sin() * grad[1][2] + branch,
            u[1].ln() * at.coefficient(7) + at.coefficient_gradient(2)[1] * u[0],
        ]
    }
    fn f1(at @ At { u, grad, x, .. }: At<'_, 2>) -> [[Expr<'_>; 3]; 2] {
        let length = (1.0 + grad[0][0].powi(2) + grad[1][1].powi(2)).sqrt();
        let first = from_fn(|d| at.coefficient(0) * (u[1].exp() + x[d]) * grad[0][d] + grad[1][(d + 1) % 3] / length);
        [
            first,
            [
                u[0].cos() * grad[1][0],
                at.coefficient(2) * grad[1][1] + u[1].tanh(),
                u[0].max(u[1]).powf(1.5) * grad[1][0],
            ],
        ]
    }
    let mut problem = Problem::new(space.clone(), Form::new(f0, f1));
    problem.coefficient(0, Values::Cells(noise(random, 1, space.cells()).concat())).unwrap();
    problem.coefficient(2, Values::Nodes(noise(random, 1, space.nodes()).concat())).unwrap();
    problem.coefficient(7, Values::Uniform(0.7)).unwrap();
    problem.neumann(0, walls, |x, normal| x[0] + normal[1]).unwrap();
    problem.robin([1, 0], walls, |x| x[2]).unwrap().robin([1, 1], walls, |_| 2.0).unwrap();
    problem
}

/// The residual at a state, and there the Jacobian's product with a direction and its diagonal.
fn evaluate(solver: &mut Solver, state: &[Vec<f64>], direction: &[Vec<f64>]) -> [Vec<f64>; 3] {
    let [from, residual, product, diagonal] = from_fn(|_| solver.vector().unwrap());
    solver.write(&solver.state(), state).unwrap();
    solver.write(&from, direction).unwrap();
    solver.residual(&residual).unwrap();
    solver.jacobian(&from, &product).unwrap();
    solver.diagonal(&diagonal).unwrap();
    [residual, product, diagonal].map(|vector| solver.read(&vector).unwrap().concat())
}

#[test]
fn every_back_end_matches_the_reference() {
    let (random, devices) = (&mut Rng::with_seed(1), devices());
    for (degree, turn) in (1..=8).flat_map(|degree| [(degree, 0), (degree, 1)]) {
        // Several patches, and a last batch that is not full.
        let (space, walls) = space((degree + 2 * turn) % 4, if degree < 5 { [5, 3, 3] } else { [3, 3, 2] }, degree);
        let (problem, [state, direction]) =
            (tangle(&space, &walls, random), from_fn(|_| noise(random, 2, space.nodes())));
        let wanted = evaluate(&mut problem.on(&Reference, Precision::F64).unwrap(), &state, &direction);
        let (precision, tolerance) = [(Precision::F64, 1e-12), (Precision::F32, 1e-4)][(turn + degree / 4) % 2];
        for device in &devices {
            let found = evaluate(&mut problem.on(&**device, precision).unwrap(), &state, &direction);
            let gaps: [f64; 3] = from_fn(|i| distance(&found[i], &wanted[i]));
            assert!(
                gaps.iter().all(|&gap| gap < tolerance),
                "{}, degree {degree}, {precision:?}: {gaps:?}",
                device.name()
            );
        }
    }
}

#[test]
fn the_jacobian_is_the_residuals_derivative_and_has_that_diagonal() {
    let (random, (space, walls)) = (&mut Rng::with_seed(2), space(2, [2, 1, 2], 3));
    let mut solver = tangle(&space, &walls, random).on(&Cpu, Precision::F64).unwrap();
    let [state, direction] = from_fn(|_| noise(random, 2, space.nodes()));
    let [_, product, diagonal] = evaluate(&mut solver, &state, &direction);
    let [ahead, behind] = [1e-6, -1e-6].map(|step| {
        let moved = |c: usize| state[c].iter().zip(&direction[c]).map(|(u, d)| u + step * d).collect();
        evaluate(&mut solver, &[moved(0), moved(1)], &direction)[0].clone()
    });
    let differences: Vec<f64> = ahead.iter().zip(behind).map(|(a, b)| (a - b) / 2e-6).collect();
    assert!(distance(&differences, &product) < 1e-8);
    for index in (0..2 * space.nodes()).step_by(3) {
        let mut unit = vec![vec![0.0; space.nodes()]; 2];
        unit[index / space.nodes()][index % space.nodes()] = 1.0;
        let entry = evaluate(&mut solver, &state, &unit)[1][index];
        assert!((entry - diagonal[index]).abs() < 1e-12, "{index}: {entry} and {}", diagonal[index]);
    }
}

#[test]
fn shortcuts_give_what_the_general_sweep_gives() {
    // Two Laplacians, and fluxes that are multiples of the gradients. A term that is zero hides that from the analysis.
    fn forms(general: bool) -> [Form; 3] {
        fn f0(At { u, x, .. }: At<'_, 2>) -> [Expr<'_>; 2] {
            [u[0].powi(3) * x[0].cos() - u[1], u[1].exp() + x[2]]
        }
        fn hide<'a>(general: bool, at: At<'a, 2>, f1: [[Expr<'a>; 3]; 2]) -> [[Expr<'a>; 3]; 2] {
            let nothing = at.coefficient(1) * f64::from(general);
            f1.map(|[x, y, z]| [x + nothing * y, y, z])
        }
        [
            Form::new(f0, |at| {
                hide(general, at, [at.grad[0].map(|g| 3.0 * g), at.grad[1].map(|g| g / at.coefficient(0))])
            }),
            Form::new(f0, |at| hide(general, at, [at.grad[0].map(|g| at.coefficient(0) * g), at.grad[1].map(|g| -g)])),
            Form::new(
                |at| [at.x[0], at.x[1].sin()],
                |at| {
                    hide(
                        general,
                        at,
                        [at.grad[0].map(|g| at.x[1].exp() * g), at.grad[1].map(|g| g * at.coefficient(2))],
                    )
                },
            ),
        ]
    }
    let random = &mut Rng::with_seed(3);
    for (order, device) in (0..3).flat_map(|order| devices().into_iter().map(move |device| (order, device))) {
        let (space, walls) = space(order, [3, 2, 3], 3);
        let [state, direction] = from_fn(|_| noise(random, 2, space.nodes()));
        for index in 0..3 {
            let [quick, general] = [false, true].map(|general| {
                let mut problem = Problem::new(space.clone(), forms(general)[index].clone());
                problem.coefficient(0, Values::Uniform(4.0)).unwrap().coefficient(1, Values::Uniform(0.0)).unwrap();
                problem.coefficient(2, Values::Cells((0..space.cells()).map(|cell| cell as f64).collect())).unwrap();
                problem.robin([0, 1], &walls, |x| x[0]).unwrap().robin([0, 0], &walls, |x| x[1]).unwrap();
                let mut solver = problem.neumann(1, &walls, |x, _| x[1]).unwrap().on(&*device, Precision::F64).unwrap();
                if order == 1 {
                    solver.set_coefficient(0, &Values::Uniform(5.0)).unwrap();
                }
                assert_eq!(solver.integrands().is_empty(), !general && index < 2);
                evaluate(&mut solver, &state, &direction)
            });
            assert!((0..3).all(|i| distance(&quick[i], &general[i]) < 1e-12), "form {index} on order {order}");
        }
    }
}

#[test]
fn every_cuda_kernel_of_a_form_compiles() {
    let compile = |degree: usize| -> fem_core::Result<()> {
        let (space, walls) = space(1 + degree % 3, [1; 3], degree);
        let bare = Problem::new(space.clone(), Form::new(|at| at.u, |at| [[at.constant(1.0); 3]]));
        let problem = if degree == 7 { bare } else { tangle(&space, &walls, &mut Rng::with_seed(0)) };
        let solver = problem.on(&Reference as &dyn Device, Precision::F64)?;
        let (precision, architecture) = ([Precision::F32, Precision::F64][degree % 2], [75, 90][degree / 2 % 2]);
        let integrand = &solver.integrands()[degree / 3];
        assert!(fem_gpu::integral_code(&space, precision, integrand, architecture)?.starts_with(b"\x7fELF"));
        Ok(())
    };
    match (1..=8).try_for_each(compile) {
        Err(error) if error.to_string().contains("was not found") && std::env::var_os("CI").is_none() => skip(error),
        result => result.unwrap(),
    }
}
