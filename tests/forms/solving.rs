//! The linear methods, and Newton's.

use crate::*;

#[test]
fn every_method_solves_with_the_built_in_operator() {
    // Two layers in series, with a kink between them. The source bends the solution by a parabola.
    let cube = Cartesian::new([vec![0.0, 0.2, 0.5, 1.0], vec![0.0, 0.4, 1.0], vec![0.0, 1.0]]).unwrap();
    let exact = |x: f64| if x < 0.5 { 1.0 + 3.0 * x - x * x } else { 2.25 + (3.0 * x - x * x - 1.25) / 4.0 };
    let (boxed, meshed) = (Space::on_box(cube.clone(), 3).unwrap(), Space::on_mesh(cube.mesh().unwrap(), 3).unwrap());
    let each = CellValues::Each([1.0, 1.0, 4.0].repeat(2));
    let operators = [
        Operator::with_mass(Arc::new(boxed), CellValues::Layers(0, vec![1.0, 1.0, 4.0]), CellValues::Uniform(3.0)),
        Operator::stiffness(Arc::new(meshed), each),
    ];
    for operator in operators {
        let mut problem = Problem::from_operator(operator.unwrap());
        let space = problem.space().clone();
        problem.dirichlet(0, &cube.side(0), |_| 5.0).unwrap().dirichlet(0, &cube.side(0), |_| 1.0).unwrap();
        problem.neumann(0, &cube.side(1), |_, _| 1.0).unwrap().loads(0, &space.mass(|_| 2.0)).unwrap();
        let wanted: Vec<f64> = space.positions().iter().map(|x| exact(x[0])).collect();
        for (device, (precision, tolerance)) in
            devices().iter().flat_map(|d| [(d, (Precision::F64, 1e-8)), (d, (Precision::F32, 1e-4))])
        {
            let mut solver = problem.on(&**device, precision).unwrap();
            for method in METHODS {
                let iterations = PRECONDITIONERS.map(|preconditioner| {
                    solver.write(&solver.state(), &[vec![0.0; space.nodes()]]).unwrap();
                    let report = solver.solve(&Settings { method, preconditioner, ..Settings::default() }).unwrap();
                    let gap = distance(&solver.solution().unwrap()[0], &wanted);
                    assert!(gap < tolerance, "{method:?}, {preconditioner:?}, {precision:?}: {gap}, {report:?}");
                    report.iterations
                });
                assert!(iterations[2] * 2 < iterations[1], "{method:?}: {iterations:?}");
            }
            // A solve from the solution has only rounding to work on.
            solver.solve(&Settings::default()).unwrap();
            assert!(distance(&solver.solution().unwrap()[0], &wanted) < tolerance);
        }
    }
}

#[test]
fn newton_converges_fast_and_from_afar() {
    // A quadratic is in the space, and the nodes integrate all terms that do not cancel.
    fn solution<'a>([x, y, z]: [Expr<'a>; 3]) -> [Expr<'a>; 1] {
        [x * x + y - z]
    }
    let form = Form::new(|at| [at.coefficient(0) * (at.u[0].exp() - solution(at.x)[0].exp()) + 2.0], |at| at.grad);
    let ((space, walls), exact) = (space(0, [2, 2, 2], 3), Exact::new(solution));
    let mut problem = Problem::new(space.clone(), form);
    problem.coefficient(0, Values::Uniform(1.0)).unwrap().dirichlet(0, &walls, |x| exact.at(0, x).0).unwrap();
    for device in devices() {
        let mut solver = problem.on(&*device, Precision::F64).unwrap();
        for (factor, guess, most) in [(50.0, 0.0, 7), (50.0, 35.0, 50), (5000.0, -8.0, 50)] {
            solver.set_coefficient(0, &Values::Uniform(factor)).unwrap();
            let inside =
                |x: &[f64; 3]| if x.iter().all(|x| (x - 0.5).abs() < 0.499) { guess } else { exact.at(0, *x).0 };
            solver.write(&solver.state(), &[space.positions().iter().map(inside).collect()]).unwrap();
            let report = solver.solve(&Settings::default()).unwrap();
            let error = exact.errors(&space, &solver.solution().unwrap()).unwrap()[0].l2;
            assert!(report.steps() <= most && error < 1e-6, "from {guess}: {error}, {report:?}");
        }
    }
}

#[test]
fn a_form_need_not_be_finite_for_every_slope() {
    // A maximal surface, whose slope must stay under 1. Every plane is one.
    let form = Form::new(
        |at| [at.constant(0.0)],
        |At { grad: [g], .. }| [g.map(|slope| slope / (1.0 - g[0] * g[0] - g[1] * g[1] - g[2] * g[2]).sqrt())],
    );
    let (space, walls) = space(0, [2; 3], 2);
    let wanted: Vec<f64> = space.positions().iter().map(|x| 0.5 * x[0]).collect();
    let mut problem = Problem::new(space, form);
    let mut solver = problem.dirichlet(0, &walls, |x| 0.5 * x[0]).unwrap().on(&Cpu, Precision::F64).unwrap();
    solver.solve(&Settings::default()).unwrap();
    assert!(distance(&solver.solution().unwrap()[0], &wanted) < 1e-8);
}

#[test]
fn a_solution_stands_although_the_form_rounds_it() {
    // The sum with 1 drops the last digits of a small slope, as a deformation gradient does.
    let (space, walls) = space(1, [2; 3], 3);
    let form = Form::new(|at| [at.constant(-1e-3)], |at| [at.grad[0].map(|slope| (1.0 + slope).ln())]);
    let mut solver = Problem::new(space, form).dirichlet(0, &walls, |_| 0.0).unwrap().on(&Cpu, Precision::F64).unwrap();
    let [first, second] = from_fn(|_| solver.solve(&Settings::default()).and_then(|_| solver.solution()).unwrap());
    assert!(distance(&second[0], &first[0]) < 1e-9);
}

#[test]
fn rubber_takes_a_large_strain_from_rest() {
    // Neo-Hookean, with the stress from the energy. A uniform strain is in equilibrium.
    fn stress(at: At<'_, 3>) -> [[Expr<'_>; 3]; 3] {
        let f: [[Expr; 3]; 3] = from_fn(|i| from_fn(|j| at.grad[i][j] + f64::from(i == j)));
        let minor = |i: usize| f[1][(i + 1) % 3] * f[2][(i + 2) % 3] - f[1][(i + 2) % 3] * f[2][(i + 1) % 3];
        let swelling = (f[0][0] * minor(0) + f[0][1] * minor(1) + f[0][2] * minor(2)).ln();
        let energy = f.as_flattened().iter().fold(2.0 * swelling.powi(2) - swelling, |sum, &x| sum + 0.5 * x * x);
        at.grad.map(|row| row.map(|entry| energy.derivative(entry)))
    }
    let ((space, walls), exact) = (space(1, [3, 2, 2], 3), Exact::new(|[x, y, z]| [-0.4 * (x + y), 0.5 * z, -0.4 * z]));
    let mut problem = Problem::new(space.clone(), Form::new(|at| [at.constant(0.0); 3], stress));
    (0..3).for_each(|c| _ = problem.dirichlet(c, &walls, |x| exact.at(c, x).0).unwrap());
    for device in devices() {
        let mut solver = problem.on(&*device, Precision::F64).unwrap();
        assert!(solver.solve(&Settings::default()).unwrap().steps() <= 3);
        assert!(exact.errors(&space, &solver.solution().unwrap()).unwrap().iter().all(|errors| errors.h1 < 1e-7));
    }
}

#[test]
fn fluxes_on_all_walls_leave_only_the_level_open() {
    // On curved cells the quadrature upsets the balance of source and flux by far more than the tolerance.
    let exact = Exact::new(|[x, y, z]| [(x + y).sin() * z.exp()]);
    let form = Form::new(|At { x, .. }| [-(x[0] + x[1]).sin() * x[2].exp()], |at| at.grad);
    let errors = [(2, Precision::F64), (4, Precision::F64), (2, Precision::F32)].map(|(cells, precision)| {
        let (space, walls) = space(2, [cells; 3], 3);
        let mut problem = Problem::new(space.clone(), form.clone());
        problem.neumann(0, &walls, |x, normal| fem_core::vector::dot(exact.at(0, x).1, normal)).unwrap();
        let errors = devices().into_iter().flat_map(|device| {
            let mut solver = problem.on(&*device, precision).unwrap();
            METHODS.map(|method| {
                solver.write(&solver.state(), &[vec![1.0; space.nodes()]]).unwrap();
                solver.solve(&Settings { method, ..Settings::default() }).unwrap();
                exact.errors(&space, &solver.solution().unwrap()).unwrap()[0].h1
            })
        });
        errors.fold(0.0, f64::max)
    });
    assert!(errors[0] / errors[1] > 7.0 && (errors[2] / errors[0] - 1.0).abs() < 0.01, "{errors:?}");
}

#[test]
fn the_default_goes_on_where_gmres_stalls() {
    // A slender beam, heated evenly, grows freely. The temperature drives it, so the Jacobian is not symmetric.
    let form = Form::new(
        |at| [at.constant(0.0); 4],
        |At { u, grad: g, .. }: At<'_, 4>| {
            let mean = g[0][0] + g[1][1] + g[2][2] - 0.05 * u[3];
            from_fn(|i| from_fn(|j| if i == 3 { g[3][j] } else { g[i][j] + g[j][i] + f64::from(i == j) * mean }))
        },
    );
    let mesh = generate::brick([0.0; 3], [20.0, 1.0, 1.0], [8, 1, 1]).unwrap();
    let (exact, root) = (Exact::new(|[x, y, z]| [0.01 * x, 0.01 * y, 0.01 * z, 0.0 * x + 1.0]), mesh.group(2, "x_min"));
    let (root, mut problem) = (root.unwrap(), Problem::new(Space::on_mesh(mesh.clone(), 2).unwrap(), form));
    (0..4).for_each(|c| _ = problem.dirichlet(c, &root.faces, |x| exact.at(c, x).0).unwrap());
    let settings = Settings { max_iterations: 2000, ..Settings::default() };
    let stalled = Settings { method: Method::Gmres { restart: 50 }, ..settings };
    assert!(problem.on(&Cpu, Precision::F64).unwrap().solve(&stalled).is_err());
    for device in devices() {
        let mut solver = problem.on(&*device, Precision::F64).unwrap();
        solver.solve(&settings).unwrap();
        let (space, solution) = (problem.space(), solver.solution().unwrap());
        let strain = space.gradient(space.locate([19.0, 0.3, 0.6]).unwrap(), &solution[1]);
        assert!(distance(&strain, &[0.0, 0.01, 0.0]) < 1e-4, "{strain:?}");
        assert!(exact.errors(space, &solution).unwrap().iter().all(|errors| errors.l2 < 1e-5));
    }
}
