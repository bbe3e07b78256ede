//! Units, contrasts and components of any size.

use crate::*;

#[test]
fn single_precision_holds_any_units() {
    for (size, modulus) in [(1e-6, 1e-9), (1e3, 1e11)] {
        let mesh = generate::jittered([3; 3], 0.15, 1).unwrap().scaled(size);
        let (walls, space) = (mesh.boundary_faces(), Arc::new(Space::on_mesh(mesh, 3).unwrap()));
        let form = Form::new(|at| [at.constant(0.0)], |at| [from_fn(|d| modulus * (1.0 + d as f64) * at.grad[0][d])]);
        let mut problem = Problem::new(space.clone(), form);
        problem.dirichlet(0, &walls, |x| 1e-3 * (x[0] - x[2])).unwrap();
        let wanted: Vec<f64> = space.positions().iter().map(|x| 1e-3 * (x[0] - x[2])).collect();
        for (device, preconditioner) in devices().iter().flat_map(|device| PRECONDITIONERS.map(|kind| (device, kind))) {
            let mut solver = problem.on(&**device, Precision::F32).unwrap();
            solver.solve(&Settings { preconditioner, ..Settings::default() }).unwrap();
            assert!(distance(&solver.solution().unwrap()[0], &wanted) < 1e-5, "{size}, {preconditioner:?}");
        }
    }
}

#[test]
fn a_stiff_material_hides_no_soft_one() {
    let cube = Cartesian::new([(); 3].map(|()| vec![0.0, 0.25, 0.5, 1.0])).unwrap();
    let form = Form::new(|at| [at.constant(0.0)], |at| [at.grad[0].map(|slope| at.coefficient(0) * slope)]);
    let mut problem = Problem::new(Space::on_box(cube.clone(), 3).unwrap(), form);
    problem.coefficient(0, Values::Cells([1e11, 1.0, 1.0].repeat(9))).unwrap();
    problem.dirichlet(0, &cube.side(0), |_| 1.0).unwrap().dirichlet(0, &cube.side(1), |_| 0.0).unwrap();
    let wanted: Vec<f64> = problem.space().positions().iter().map(|x| ((1.0 - x[0]) / 0.75).min(1.0)).collect();
    for (method, (precision, tolerance)) in METHODS.into_iter().zip([
        (Precision::F32, 1e-4),
        (Precision::F64, 1e-8),
        (Precision::F64, 1e-8),
        (Precision::F64, 1e-8),
    ]) {
        let mut solver = problem.on(&Cpu, precision).unwrap();
        solver.solve(&Settings { method, ..Settings::default() }).unwrap();
        assert!(distance(&solver.solution().unwrap()[0], &wanted) < tolerance, "{method:?}");
    }
}

#[test]
fn a_large_component_hides_no_small_one() {
    // The second has this `modulus` and this `size`. It is on its own, or driven by the first, or carried and nonlinear.
    let (space, walls) = space(0, [3; 3], 3);
    let cases = [(1e-12, 1.0), (1.0, 1e-7), (1e-9, 1e-7), (1e6, 1e7)];
    for ((modulus, size), kind) in cases.into_iter().flat_map(|case| (0..3).map(move |kind| (case, kind))) {
        let form = Form::new(
            |At { u, grad, x, .. }| {
                let (first, second) = (x[0] * x[0] + x[1], x[2] * x[2] - x[0]);
                let terms =
                    [0.0 * u[0], u[0] - first, (u[1] / size).powi(3) - second.powi(3) + grad[1][0] / size + 1.0];
                [u[0] - first + 2.0, modulus * size * (terms[kind] + 2.0)]
            },
            |at| [at.grad[0], at.grad[1].map(|slope| modulus * slope)],
        );
        let exact = Exact::new(|[x, y, z]| [x * x + y, size * (z * z - x)]);
        let mut problem = Problem::new(space.clone(), form);
        (0..2).for_each(|c| _ = problem.dirichlet(c, &walls, |x| exact.at(c, x).0).unwrap());
        for (precision, tolerance) in [(Precision::F32, 1e-4), (Precision::F64, 1e-7)] {
            let mut solver = problem.on(&Cpu, precision).unwrap();
            let report = solver.solve(&Settings::default()).unwrap();
            let errors = exact.errors(&space, &solver.solution().unwrap()).unwrap();
            let worst = errors[0].l2.max(errors[1].l2 / size);
            assert!(worst < tolerance, "{modulus}, {size}, {kind}, {precision:?}: {worst}, {report:?}");
        }
    }
}

#[test]
fn a_component_may_vanish() {
    // The second starts at 1, or has a source only while Newton's method overshoots the first.
    let (space, walls) = space(1, [2; 3], 3);
    let form = Form::new(
        |At { u, .. }| [100.0 * (u[0].exp() - 1f64.exp()), u[1] - (u[0] - 1.1).max(0.0 * u[0]).powi(2)],
        |at| at.grad,
    );
    let mut problem = Problem::new(space.clone(), form);
    problem.dirichlet(1, &walls, |_| 0.0).unwrap();
    for (precision, guess) in [Precision::F32, Precision::F64].into_iter().flat_map(|p| [(p, 0.0), (p, 1.0)]) {
        let mut solver = problem.on(&Cpu, precision).unwrap();
        solver.write(&solver.state(), &[0.0, guess].map(|value| vec![value; space.nodes()])).unwrap();
        let (report, solution) = (solver.solve(&Settings::default()).unwrap(), solver.solution().unwrap());
        assert!(solution[0].iter().zip(&solution[1]).all(|(a, b)| (a - 1.0).abs() < 1e-5 && b.abs() < 1e-5));
        assert!(report.steps() < 15, "{precision:?}, {guess}: {report:?}");
    }
}

#[test]
fn components_that_are_only_rounding_are_not_chased() {
    // Couette's flow has one velocity, which drives the pressure, which drives the other two.
    let form = Form::new(
        |at| from_fn(|c| if c == 3 { at.grad[0][0] + at.grad[1][1] + at.grad[2][2] } else { at.constant(0.0) }),
        |At { u, grad, .. }: At<'_, 4>| {
            from_fn(|c| from_fn(|d| if c == 3 { grad[3][d] / 200.0 } else { grad[c][d] - f64::from(c == d) * u[3] }))
        },
    );
    let (space, walls) = space(0, [4; 3], 1);
    let closed: Vec<Face> = walls.into_iter().filter(|face| face.side != 5).collect();
    let mut problem = Problem::new(space.clone(), form);
    (0..3).for_each(|c| _ = problem.dirichlet(c, &closed, |x| f64::from(c == 0) * x[1]).unwrap());
    let mut wanted: Vec<f64> = space.positions().iter().map(|x| x[1]).collect();
    wanted.resize(4 * space.nodes(), 0.0);
    for (precision, tolerance) in [(Precision::F32, 1e-4), (Precision::F64, 1e-8)] {
        let mut solver = problem.on(&Cpu, precision).unwrap();
        assert!(solver.solve(&Settings::default()).unwrap().steps() <= 2);
        assert!(distance(&solver.solution().unwrap().concat(), &wanted) < tolerance);
    }
}

#[test]
fn a_stiff_island_finds_its_level_or_the_solve_fails() {
    let cube = Cartesian::new([(); 3].map(|()| vec![0.0, 0.3, 0.7, 1.0])).unwrap();
    let form = Form::new(|at| [at.constant(-1.0)], |at| [at.grad[0].map(|slope| at.coefficient(0) * slope)]);
    let mut problem = Problem::new(Space::on_box(cube.clone(), 2).unwrap(), form);
    problem.dirichlet(0, &cube.side(0), |_| 0.0).unwrap();
    let mut solve = |contrast: f64, method, precision| {
        problem.coefficient(0, Values::Cells((0..27).map(|cell| if cell == 13 { contrast } else { 1.0 }).collect()))?;
        let mut solver = problem.on(&Cpu, precision)?;
        solver.solve(&Settings { method, max_iterations: 500, ..Settings::default() }).and_then(|_| solver.solution())
    };
    let wanted = solve(1e6, Method::Cg, Precision::F64).unwrap();
    for (contrast, precision) in [(1e6, Precision::F32), (1e9, Precision::F32), (1e12, Precision::F64)] {
        for method in [Method::Cg, Method::Gmres { restart: 50 }] {
            match solve(contrast, method, precision) {
                Ok(found) => assert!(distance(&found[0], &wanted[0]) < 1e-3, "{contrast}, {method:?}"),
                Err(error) => assert!(method != Method::Cg && matches!(error, Error::Unconverged(_)), "{error}"),
            }
        }
    }
}

#[test]
fn layers_in_series_are_right_or_refused_at_any_contrast() {
    // One stiff layer is held and two float. A drift along the layers changes nothing, but spoils the symmetry.
    let planes = [0.0, 0.13, 0.3, 0.45, 0.5, 0.62, 0.8, 1.0];
    let cube = Cartesian::new([planes.into(), vec![0.0, 0.2, 0.5], vec![0.0, 0.5]]).unwrap();
    let space = Arc::new(Space::on_box(cube.clone(), 3).unwrap());
    for (contrast, drifts) in [1e3, 1e6, 1e9, 1e12].into_iter().flat_map(|c| [(c, false), (c, true)]) {
        let layers = vec![contrast, 1.0, contrast, 1.0, 1.0, contrast, 1.0];
        let resistance = |x: f64| (0..7).map(|i| (x.min(planes[i + 1]) - planes[i]).max(0.0) / layers[i]).sum::<f64>();
        let wanted: Vec<f64> = space.positions().iter().map(|x| 1.0 + resistance(x[0]) / resistance(1.0)).collect();
        let mut problem = if drifts {
            let form = Form::new(|at| [at.grad[0][1]], |at| [at.grad[0].map(|slope| at.coefficient(0) * slope)]);
            Problem::new(space.clone(), form).coefficient(0, Values::Cells(layers.repeat(2))).unwrap().clone()
        } else {
            Problem::from_operator(Operator::stiffness(space.clone(), CellValues::Layers(0, layers.clone())).unwrap())
        };
        problem.dirichlet(0, &cube.side(0), |_| 1.0).unwrap().dirichlet(0, &cube.side(1), |_| 2.0).unwrap();
        for (precision, tolerance, reach) in [(Precision::F32, 2e-3, 1e3), (Precision::F64, 1e-5, 1e9)] {
            let mut solver = problem.on(&Cpu, precision).unwrap();
            let solved = solver.solve(&Settings { max_iterations: 1500, ..Settings::default() });
            match solved.map(|_| distance(&solver.solution().unwrap()[0], &wanted)) {
                Ok(gap) => assert!(gap < tolerance, "{contrast:e}, {drifts}, {precision:?}: {gap}"),
                Err(error) => {
                    assert!(contrast > reach && error.to_string().contains("contrast"), "{contrast:e}: {error}")
                }
            }
        }
    }
}
