//! Times the bare operator, `y = K x`, and a copy.

use std::sync::Arc;
use std::time::Instant;

use fem_core::{Backend, Cartesian, CellValues, Device, Operator, Precision, Program, Reduction, Space};
use rayon::prelude::*;

use crate::work::{Cells, cells_along, cube};

/// The best time of one run, over some `batches` that last a few milliseconds each. `work` does a number of runs and
/// waits for them.
pub fn seconds(batches: usize, mut work: impl FnMut(usize)) -> f64 {
    let mut time = |runs: usize| {
        work(0);
        let start = Instant::now();
        work(runs);
        start.elapsed().as_secs_f64() / runs as f64
    };
    let runs = (0.01 / time(1).min(time(1))).ceil() as usize;
    (0..batches).map(|_| time(runs)).fold(f64::INFINITY, f64::min)
}

fn best_time(backend: &mut dyn Backend, program: Program) -> f64 {
    let kernel = backend.compile(program).unwrap();
    seconds(10, |runs| {
        (0..runs).for_each(|_| drop(backend.run(kernel, &[]).unwrap()));
        backend.ready().unwrap();
    })
}

/// A space on the unit cube, with about that many nodes.
pub fn space(cells: Cells, degree: usize, nodes: f64) -> Space {
    let side = cells_along(degree, nodes);
    let space = match cells {
        Cells::Box => Space::on_box(
            Cartesian::new([(); 3].map(|()| (0..=side).map(|i| i as f64 / side as f64).collect())).unwrap(),
            degree,
        ),
        _ => Space::on_mesh(cube(cells, degree, nodes), degree),
    };
    space.unwrap()
}

/// Nodes a second for an apply in double precision, and bytes a second, read and written, for a copy.
pub fn rates(device: &dyn Device, cells: Cells, degree: usize, nodes: f64) -> [f64; 2] {
    let operator =
        Arc::new(Operator::stiffness(Arc::new(space(cells, degree, nodes)), CellValues::Uniform(1.0)).unwrap());
    let (mut backend, positions) =
        (device.load(operator.clone(), Precision::F64).unwrap(), operator.space().positions());
    let (x, y) = (backend.nodal().unwrap(), backend.nodal().unwrap());
    backend.write(x, &positions.par_iter().map(|[x, y, z]| x + 2.0 * y + 3.0 * z).collect::<Vec<_>>()).unwrap();
    let copy = best_time(&mut *backend, Program::trace(|pass| pass.store(y, pass.load(x))));
    let apply = best_time(&mut *backend, Program::trace(|pass| pass.store(y, operator.apply(pass, x))));
    // The square of the gradient is 14 throughout a unit volume.
    let energy =
        backend.once(Program::trace(|pass| pass.reduce(Reduction::Sum, pass.load(x) * pass.load(y)))).unwrap()[0];
    assert!((energy / 14.0 - 1.0).abs() < 1e-8, "{cells}, degree {degree}: x.Kx is {energy}, not 14");
    [positions.len() as f64 / apply, 16.0 * positions.len() as f64 / copy]
}

/// The fewest bytes that an apply moves for each node: two fields, and each cell's node numbers and shape.
pub fn bytes(cells: Cells, degree: usize) -> f64 {
    16.0 + [0.0, 216.0 + 192.0, 216.0 + 672.0][cells as usize] / degree.pow(3) as f64
}

/// The operations of an apply on a mesh, for each node. At each of a cell's points there are six products with the
/// derivative, split into even and odd halves, and the metric is worked out from the cell's shape and applied.
pub fn flops(cells: Cells, degree: usize) -> f64 {
    let (n, metric) = (degree as f64 + 1.0, if cells == Cells::Curved { 103.0 } else { 82.0 });
    (6.0 * (n + 2.0) + metric) * (n / degree as f64).powi(3)
}
