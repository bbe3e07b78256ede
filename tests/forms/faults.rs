//! What is refused, and solves that fail.

use crate::*;

fn poisson(space: &Arc<Space>, walls: &[Face]) -> Problem {
    let mut problem = Problem::new(space.clone(), Form::new(|at| [at.constant(-1.0)], |at| at.grad));
    problem.dirichlet(0, walls, |x| x[0]).unwrap();
    problem
}

#[test]
fn a_solve_that_fails_says_so() {
    let (space, walls) = space(1, [2; 3], 3);
    let fault = |problem: &Problem, settings: Settings| match problem.on(&Cpu, Precision::F64).unwrap().solve(&settings)
    {
        Err(error @ Error::Unconverged(_)) => error.to_string(),
        other => panic!("{other:?}"),
    };
    let held = |form: Form| Problem::new(space.clone(), form).dirichlet(0, &walls, |_| 0.0).unwrap().clone();
    let usual = Settings { max_iterations: 1000, ..Settings::default() };
    for method in METHODS {
        assert!(
            fault(&poisson(&space, &walls), Settings { method, max_iterations: 3, ..usual })
                .contains("after 3 iterations")
        );
        // A source with no way out.
        let closed = Problem::new(space.clone(), Form::new(|at| [at.x[0] - 0.5], |at| at.grad));
        assert!(fault(&closed, Settings { method, ..usual }).contains("sources and fluxes miss each other"));
    }
    let indefinite = held(Form::new(|at| [-60.0 * at.u[0] - 1.0], |at| at.grad));
    assert!(fault(&indefinite, Settings { method: Method::Cg, ..usual }).contains("positive definite"));
    indefinite.on(&Cpu, Precision::F64).unwrap().solve(&usual).unwrap();
    // Bratu's problem has no solution beyond a factor of about 10.
    fault(&held(Form::new(|at| [-30.0 * at.u[0].exp()], |at| at.grad)), usual);
    let cubic = held(Form::new(|at| [at.u[0].powi(3) - 900.0], |at| at.grad));
    assert!(fault(&cubic, Settings { max_steps: 2, ..usual }).contains("in 2 steps"));
    assert!(
        fault(&held(Form::new(|at| [at.u[0].ln()], |at| at.grad)), usual).contains("not finite at the first state")
    );
    let degenerate = held(Form::new(|at| [at.constant(1.0)], |at| [at.grad[0].map(|g| at.u[0] * g)]));
    assert!(fault(&degenerate, usual).contains("zero on its diagonal"));
}

#[test]
fn bad_input_is_named() {
    fn says<T>(result: fem_core::Result<T>, words: &str) {
        let message = result.err().map(|error| error.to_string());
        assert!(message.as_ref().is_some_and(|message| message.contains(words)), "{message:?} lacks {words:?}");
    }
    let (space, walls) = space(1, [2; 3], 2);
    let mut problem = poisson(&space, &walls);
    says(problem.dirichlet(1, &walls, |_| 0.0), "no component 1");
    says(problem.robin([0, 2], &walls, |_| 0.0), "no component 2");
    says(problem.dirichlet(0, &[Face { cell: 8, side: 0 }], |_| 0.0), "`faces`");
    says(problem.neumann(0, &walls, |_, _| f64::NAN), "`flux` must be finite");
    says(problem.loads(0, &[1.0]), "`loads` needs 125 values");
    says(problem.coefficient(3, Values::Cells(vec![1.0; 7])), "coefficient 3 needs 8 values");
    says(problem.coefficient(3, Values::Uniform(f64::INFINITY)), "coefficient 3 must be finite");
    says(problem.neumann(0, &[], |_, _| 0.0), "`faces` is empty");
    says(generate::jittered([1; 3], 0.0, 0).unwrap().group(2, "left"), "x_min");
    let vast = || poisson(&space, &walls);
    says(
        vast().coefficient(2, Values::Uniform(1e300)).unwrap().on(&Cpu, Precision::F32),
        "coefficient 2 must be finite in F32",
    );
    says(vast().dirichlet(0, &walls, |_| 1e39).unwrap().on(&Cpu, Precision::F32), "prescribed value");
    for (build, value) in
        [LinearMap::mass, LinearMap::stiffness].into_iter().flat_map(|map| [(map, 1e300), (map, 1e-50)])
    {
        let map = build(space.clone(), CellValues::Uniform(value)).unwrap();
        says(map.load(&Cpu, Precision::F32), &format!("coefficient: {value:e}"));
        map.load(&Cpu, Precision::F64).unwrap();
    }
    let lacking = Problem::new(space.clone(), Form::new(|at| [at.coefficient(4)], |at| at.grad));
    says(lacking.on(&Cpu, Precision::F64), "coefficient 4");

    problem.coefficient(0, Values::Uniform(1.0)).unwrap();
    let [mut solver, other] = from_fn(|_| problem.on(&Cpu, Precision::F64).unwrap());
    let (state, vector) = (solver.state(), solver.vector().unwrap());
    says(solver.set_coefficient(1, &Values::Uniform(1.0)), "coefficient 1");
    says(solver.set_coefficient(0, &Values::Cells(vec![1.0; 8])), "keep the kind");
    says(solver.write(&state, &[]), "`values` needs 1 components");
    says(solver.write(&state, &[vec![0.0; 3]]), "needs 125 values");
    says(solver.read(&other.state()), "another solver");
    says(solver.jacobian(&vector, &vector), "`to`");
    says(solver.residual(&state), "`to`");
    says(solver.solve(&Settings { tolerance: f64::NAN, ..Settings::default() }), "`tolerance`");
    says(solver.solve(&Settings { method: Method::Gmres { restart: 0 }, ..Settings::default() }), "`restart`");
    says(Exact::new(|x| x).errors(&space, &solver.solution().unwrap()), "`solution`");
}
