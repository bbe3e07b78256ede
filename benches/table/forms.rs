//! Times the Jacobians of forms, beside the built-in operator on the same cells.

use std::array::from_fn;
use std::sync::Arc;

use fem_core::forms::{At, Form, Problem, Values};
use fem_core::{CellValues, Cpu, Device, Expr, Operator, Precision, Program};
use rayon::prelude::*;

use crate::apply::{seconds, space};
use crate::head;
use crate::work::Cells;

/// Hooke's law with both of Lamé's parameters 1.
fn stress(At { grad, .. }: At<'_, 3>) -> [[Expr<'_>; 3]; 3] {
    let swelling = grad[0][0] + grad[1][1] + grad[2][2];
    from_fn(|i| from_fn(|j| if i == j { 2.0 * grad[i][i] + swelling } else { grad[i][j] + grad[j][i] }))
}

/// Each form, with `u . J u` over a unit volume for the state `u = x + 2 y + 3 z` in every component. Coefficient 0 is 2 in
/// every cell, and coefficient 1 is 2 at every node; the sweeps cannot tell.
fn forms() -> [(&'static str, Form, f64); 6] {
    fn scalar(f1: impl for<'a> FnOnce(At<'a, 1>, [Expr<'a>; 3]) -> [Expr<'a>; 3]) -> Form {
        Form::new(|at| [-at.x[0].sin()], |at| [f1(at, at.grad[0])])
    }
    [
        ("Poisson", scalar(|_, grad| grad), 14.0),
        ("a coefficient in each cell", scalar(|at, grad| grad.map(|slope| at.coefficient(0) * slope)), 28.0),
        ("a coefficient at each node", scalar(|at, grad| grad.map(|slope| at.coefficient(1) * slope)), 28.0),
        ("anisotropic", scalar(|_, [x, y, z]| [2.0 * x + y, x + 2.0 * y, 3.0 * z]), 41.0),
        ("elasticity", Form::new(|at| [at.constant(0.0); 3], stress), 114.0),
        (
            "minimal surface",
            scalar(|_, [x, y, z]| {
                let factor = 1.0 / (1.0 + x * x + y * y + z * z).sqrt();
                [factor * x, factor * y, factor * z]
            }),
            14.0 / 15f64.powf(1.5),
        ),
    ]
}

pub fn one_core() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| table(&Cpu, 2.1e6));
}

pub fn table(device: &dyn Device, nodes: f64) {
    println!("Each form's unknowns a second, over the built-in operator's, in double precision.\n");
    head(&format!("cells | degree | built in, M/s | {}", forms().map(|form| form.0).join(" | ")));
    for (cells, degree) in [Cells::Trilinear, Cells::Curved, Cells::Box].into_iter().flat_map(|c| [(c, 4), (c, 6)]) {
        let space = Arc::new(space(cells, degree, nodes));
        let linear: Vec<f64> = space.positions().par_iter().map(|[x, y, z]| x + 2.0 * y + 3.0 * z).collect();
        let operator = Arc::new(Operator::stiffness(space.clone(), CellValues::Uniform(1.0)).unwrap());
        let mut backend = device.load(operator.clone(), Precision::F64).unwrap();
        let (x, y) = (backend.nodal().unwrap(), backend.nodal().unwrap());
        backend.write(x, &linear).unwrap();
        let kernel = backend.compile(Program::trace(|pass| pass.store(y, operator.apply(pass, x)))).unwrap();
        let (mut fastest, mut ratios) = (f64::INFINITY, String::new());
        // A GPU's kernels are compiled side by side.
        let solvers = forms().into_par_iter().map(|(name, form, energy)| {
            let (components, mut problem) = (form.components(), Problem::new(space.clone(), form));
            problem.coefficient(0, Values::Cells(vec![2.0; space.cells()])).unwrap();
            problem.coefficient(1, Values::Nodes(vec![2.0; space.nodes()])).unwrap();
            let mut solver = problem.on(device, Precision::F64).unwrap();
            solver.wait().unwrap();
            (name, solver, components, energy)
        });
        for (name, mut solver, components, energy) in solvers.collect::<Vec<_>>() {
            let state = vec![linear.clone(); components];
            let (direction, product) = (solver.vector().unwrap(), solver.vector().unwrap());
            [solver.state(), direction.clone()].iter().for_each(|vector| solver.write(vector, &state).unwrap());
            // The two take turns, so that other work on the machine slows both alike.
            let (mut own, mut built_in) = (f64::INFINITY, f64::INFINITY);
            for _ in 0..5 {
                own = own.min(seconds(2, |runs| {
                    (0..runs).for_each(|_| solver.jacobian(&direction, &product).unwrap());
                    solver.wait().unwrap();
                }));
                built_in = built_in.min(seconds(2, |runs| {
                    (0..runs).for_each(|_| drop(backend.run(kernel, &[]).unwrap()));
                    backend.ready().unwrap();
                }));
            }
            let found: f64 =
                solver.read(&product).unwrap().iter().flatten().zip(linear.iter().cycle()).map(|(a, b)| a * b).sum();
            assert!(
                (found / energy - 1.0).abs() < 1e-7,
                "{name}, {cells}, degree {degree}: u.Ju is {found}, not {energy}"
            );
            ratios += &format!(" {:.0}% |", 100.0 * state.len() as f64 * built_in / own);
            fastest = fastest.min(built_in);
        }
        println!("| {cells} | {degree} | {:.0} |{ratios}", space.nodes() as f64 / fastest / 1e6);
    }
}
