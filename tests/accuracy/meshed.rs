//! Beams in meshes with open faces, which get absorbing layers, and the mesh that fits a bowl.

use std::array::from_fn;
use std::collections::HashMap;
use std::f64::consts::{FRAC_PI_4, TAU};

use fem_core::vector::{add_scaled, unravel};
use fem_core::{Face, Group, Mesh};
use meshes::generate::{self, Bowl};
use rayon::prelude::*;
use sonofem::Simulation;
use sonofem::case::{Axis, Region, Solver};
use sonofem::exact::Stack;

use crate::beams::{bowl, expect_focus, piston, quarter, source};
use crate::*;

/// The mesh of the cells with these points, in mm, joined where they touch. Its faces in the planes x = 0 and y = 0
/// are the surface `symmetry`.
fn glued(order: usize, points: Vec<Point>) -> Mesh {
    let (mut numbers, n) = (HashMap::new(), order + 1);
    let mut number = |point: Point| {
        let next = numbers.len() as u32;
        *numbers.entry(point.map(|x| (1e6 * x).round() as i64)).or_insert(next)
    };
    let corner = |c| unravel(c, [2; 3]).iter().rev().fold(0, |index, bit| index * n + bit * order);
    let corners: Vec<[u32; 8]> = points.chunks(n.pow(3)).map(|cell| from_fn(|c| number(cell[corner(c)]))).collect();
    let mesh = Mesh::new(order, corners, points, Vec::new()).unwrap();
    let in_plane = |face: &Face, d: usize| {
        face.corners().iter().all(|&c| mesh.corner_points(face.cell as usize)[c][d].abs() < 1e-9)
    };
    let faces = mesh.boundary_faces().into_iter().filter(|face| in_plane(face, 0) || in_plane(face, 1)).collect();
    let group = Group { name: "symmetry".into(), tag: 1, dimension: 2, cells: Vec::new(), faces };
    generate::shuffled(&Mesh::new(order, mesh.corners().to_vec(), points_of(&mesh), vec![group]).unwrap(), 3).scaled(MM)
}

fn points_of(mesh: &Mesh) -> Vec<Point> {
    (0..mesh.cells()).flat_map(|cell| mesh.cell_points(cell).to_vec()).collect()
}

/// The points of a mapped cube of order 2.
fn block(cells: [usize; 3], map: impl Fn(Point) -> Point + Sync) -> Vec<Point> {
    points_of(&generate::mapped(cells, 2, map).unwrap())
}

/// Water in a mesh, with a grid all over it.
fn filled(mesh: Mesh) -> Case {
    let [min, max] = mesh.bounds();
    in_water(Domain::mesh(mesh)).grid(Grid::new("all", min, max, 0.5 * MM))
}

fn mirrored(mesh: Mesh) -> Case {
    filled(mesh).boundary("symmetry", Boundary::Rigid)
}

/// The mesh of a [`quarter`] 7 mm wide and 16 mm long.
fn brick() -> Case {
    let mesh = generate::shuffled(&generate::brick([0.0; 3], mm([7.0, 7.0, 16.0]), [2, 2, 8]).unwrap(), 2);
    filled(mesh).boundary("x_min", Boundary::Rigid).boundary("y_min", Boundary::Rigid)
}

fn fitted(diameter: f64, curvature_radius: f64, radius: f64, depth: f64) -> Bowl {
    let [diameter, curvature_radius, radius, depth] = [diameter, curvature_radius, radius, depth].map(|x| x * MM);
    Bowl { diameter, curvature_radius, radius, depth, cell_size: 3.5 * MM, focal_cell_size: None, quarter: true }
}

/// The blocks of a quarter of a ball about (0, 0, 7): the shell from a brick, 4 mm out, to a radius of 9 mm.
fn shell() -> Vec<Point> {
    let side = |cells: [usize; 3], place: fn(f64, f64) -> Point| {
        block(cells, move |[u, v, w]| {
            let (inner, outer) = (place(u, v).map(|x| 4.0 * x), unit(place(u, v).map(|x| (FRAC_PI_4 * x).tan())));
            from_fn(|d| (1.0 - w) * inner[d] + w * 9.0 * outer[d] + [0.0, 0.0, 7.0][d])
        })
    };
    let sides = [
        side([2, 4, 2], |u, v| [1.0, u, 2.0 * v - 1.0]),
        side([2, 4, 2], |u, v| [u, 1.0, 2.0 * v - 1.0]),
        side([2, 2, 2], |u, v| [u, v, 1.0]),
        side([2, 2, 2], |u, v| [u, v, -1.0]),
    ];
    sides.concat()
}

fn ball() -> Mesh {
    glued(2, [shell(), block([2, 2, 4], |[x, y, z]| [4.0 * x, 4.0 * y, 3.0 + 8.0 * z])].concat())
}

/// Holds the field in the mesh to the promise, against that of a radiator and its images, times their factors.
#[track_caller]
fn expect_free(case: Case, terms: &[(Radiator, f64)]) -> Vec<Run> {
    let runs: Vec<Run> = runs(&case.source(source(&terms[0].0))).collect();
    for run in &runs {
        let sum = |(&point, &inside): (&Point, &bool)| {
            terms.iter().filter(|_| inside).map(|(radiator, factor)| factor * radiator.rayleigh(WATER, point)).sum()
        };
        let exact: Vec<Complex64> = run.points.par_iter().zip(&run.grids[0].fields.inside).map(sum).collect();
        run.expect_within("field", &exact, |point| is_clear(&terms[0].0, point), COMPLEX);
        assert_eq!(run.summary.warnings, [""; 0]);
    }
    runs
}

fn expect_piston_and_bowl(case: Case, position: Point) {
    let [piston, bowl] = [piston(8.0), bowl(10.0, 9.0)].map(|radiator| radiator.placed(mm(position), [0.0, 0.0, 1.0]));
    expect_free(case.clone(), &[(piston, 1.0)]);
    expect_free(case, &[(bowl, 1.0)]).iter().for_each(|run| expect_focus(run, &bowl));
}

#[test]
fn a_piston_and_a_bowl_in_a_brick() {
    expect_piston_and_bowl(brick(), [0.0; 3]);
}

#[test]
fn a_piston_and_a_bowl_in_a_cylinder() {
    let mesh = generate::bowl(fitted(14.0, 1e9, 7.0, 17.0), 2).unwrap();
    expect_piston_and_bowl(mirrored(mesh), [0.0, 0.0, 1.0]);
}

#[test]
fn a_piston_and_a_bowl_in_a_ball() {
    expect_piston_and_bowl(mirrored(ball()), [0.0, 0.0, 0.5]);
}

#[test]
fn a_tilted_piston_in_a_cube_that_is_open_all_around() {
    let mesh = generate::shuffled(&generate::brick(mm([-5.0; 3]), mm([5.0; 3]), [3; 3]).unwrap(), 4);
    expect_free(filled(mesh), &[(piston(5.0).placed(mm([-2.0, 1.0, -3.0]), [0.6, -0.3, 1.0]), 1.0)]);
}

#[test]
fn a_beam_that_skims_a_long_narrow_mesh_has_no_echo() {
    let mesh = generate::bowl(fitted(12.0, 1e9, 6.0, 42.0), 2).unwrap();
    expect_free(mirrored(mesh), &[(piston(9.0).placed(mm([0.0, 0.0, 0.5]), [0.0, 0.0, 1.0]), 1.0)]);
}

#[test]
fn rigid_and_soft_walls_go_on_along_the_layers() {
    let (piston, image) = (piston(8.0), piston(8.0).placed(mm([0.0, 0.0, 32.0]), [0.0, 0.0, -1.0]));
    expect_free(brick().boundary("z_min", Boundary::Rigid), &[(piston, 1.0)]);
    expect_free(brick().boundary("z_max", Boundary::Soft), &[(piston, 1.0), (image, -1.0)]);
}

#[test]
fn a_waisted_mesh_has_layers_in_its_hollows() {
    let waist = |z: f64| 7.0 + 1.2 * (6.0 * z).cos();
    let mesh = glued(2, block([3, 3, 6], |[x, y, z]| [x * waist(z), y * waist(z), 18.0 * z]));
    expect_free(mirrored(mesh), &[(piston(8.0), 1.0)]);
}

#[test]
fn split_tetrahedra_have_layers() {
    let mut points = Vec::new();
    let paths = [[1, 3], [1, 5], [2, 3], [2, 6], [4, 5], [4, 6]];
    for [path, first, cube] in (0..6 * 4 * 2).map(|index| unravel(index, [6, 4, 2])) {
        let tips = [0, paths[path][0], paths[path][1], 7].map(|bits| unravel(bits, [2; 3]));
        let tips = tips.map(|[x, y, z]| [x, y, z + cube].map(|i| 5.0 * i as f64));
        points.extend((0..8_usize).map(|corner| {
            let members = (0..4).filter(|i| (2 * corner + 1) >> i & 1 == 1).map(|i| tips[(first + i) % 4]);
            members.fold([0.0; 3], |sum, tip| add_scaled(sum, 1.0 / f64::from(corner.count_ones() + 1), tip))
        }));
    }
    expect_free(mirrored(glued(1, points)), &[(piston(6.0), 1.0)]);
}

#[test]
fn a_plate_goes_on_into_the_layers() {
    let (bowl, bone, [from, to]) = (bowl(12.0, 12.0), BONE.with_db_per_cm(4.0), [8.0 * MM, 10.0 * MM]);
    let case = brick().material("bone", material(bone, 1.0)).region(Region::slab("bone", Axis::Z, from, to));
    for run in runs(&case.source(source(&bowl))) {
        let exact = Stack::new(WATER).then(from, bone).then(to, WATER).field(&bowl, &run.points);
        run.expect_within("everywhere", &exact, |point| is_clear(&bowl, point), AMPLITUDE);
        run.expect_within("behind the bone", &exact, |point| point[2] >= to, AMPLITUDE);
    }
}

#[test]
fn a_heavy_plate_near_its_cut_off_gets_a_thicker_layer() {
    let (heavy, planes) = (Fluid::lossless(2000.0, 22000.0), [0.0, 2.0, 4.0, 6.07, 8.0]);
    let mesh = generate::mapped([2, 2, 4], 1, |[x, y, z]| mm([6.0 * x, 6.0 * y, planes[(4.0 * z).round() as usize]]));
    let [from, to] = [planes[2] * MM, planes[3] * MM];
    let case = filled(mesh.unwrap()).boundary("x_min", Boundary::Rigid).boundary("y_min", Boundary::Rigid);
    let case = case.material("heavy", material(heavy, 1.0)).region(Region::slab("heavy", Axis::Z, from, to));
    for run in runs(&case.source(source(&piston(8.0)))) {
        let exact = Stack::new(WATER).then(from, heavy).then(to, WATER).field(&piston(8.0), &run.points);
        run.expect_within("behind the plate", &exact, |point| point[2] >= to, AMPLITUDE);
    }
}

#[test]
fn a_boundary_source_between_open_faces_gives_what_it_does_in_a_box() {
    let boxed = Run::new(&quarter(7.0, 16.0).source(inlet()), Device::Cpu);
    for run in runs(&brick().source(inlet())) {
        run.expect_within("against the box", &boxed.field(1), |point| point[2] > 2.0 * WAVELENGTH, COMPLEX);
    }
}

#[test]
fn outputs_cover_only_the_mesh() {
    let mut case = mirrored(ball()).source(source(&piston(8.0).placed(mm([0.0, 0.0, 2.0]), [0.0, 0.0, 1.0])));
    (case.outputs.vtu, case.solver.steps) = (true, Some(20));
    case.outputs.grids.clear();
    let radius = |point: Point| norm(sub(point, mm([0.0, 0.0, 7.0]))) / (9.0 * MM);
    for run in runs(&case) {
        assert!(norm(sub(run.grids[0].lattice.origin, mm([0.0, 0.0, -2.0]))) < 1e-9);
        let mut flags = run.points.iter().zip(&run.grids[0].fields.inside);
        assert!(flags.all(|(&point, &inside)| if inside { radius(point) < 1.001 } else { radius(point) > 0.999 }));
        assert!((largest(run.mesh.as_ref().unwrap().points.iter().map(|&point| radius(point))) - 1.0).abs() < 1e-3);
    }
    let refusal = case.probe("in a layer", mm([7.0, 7.0, 7.0])).run(Device::Cpu).err().unwrap().to_string();
    assert!(refusal.contains("outside the mesh"), "{refusal}");
}

#[test]
fn a_plane_wave_in_a_pipe_gets_no_layer_but_a_beam_does() {
    let pipe = duct(Domain::mesh(generate::brick([0.0; 3], mm([1.0, 1.0, 6.0]), [2, 2, 4]).unwrap()), 6.0 * MM);
    let cells = |case: Case| Simulation::new(&case, Device::Cpu).unwrap().estimate().cells;
    let with_slab = |axis, to| {
        pipe.clone().material("bone", material(BONE, 1.0)).region(Region::slab("bone", axis, 0.0, to)).source(inlet())
    };
    assert_eq!(cells(with_slab(Axis::Z, 3.0 * MM)), 16);
    assert!(cells(with_slab(Axis::X, 0.5 * MM)) > 16);
    assert!(cells(pipe.boundary("z_min", Boundary::Rigid).source(source(&piston(1.0)))) > 16);
}

#[test]
fn a_cavity_that_is_too_small_for_a_layer_is_named_in_a_warning() {
    let case = mirrored(glued(2, shell())).source(source(&piston(4.0)));
    let warnings = Simulation::new(&case, Device::Cpu).unwrap().estimate().warnings.concat();
    assert!(warnings.contains("too concave or too sharp for an absorbing layer"), "{warnings}");
    assert!(warnings.contains("0.003000] and [0.004000, 0.004000, 0.011000] m"), "{warnings}");
}

/// O'Neil's formula has each point of the cap radiate as if it lay in a flat rigid wall. A boundary source sends less at
/// a slant, and the cap and its baffle meet each other's waves. Only towards the centre of curvature does all of the cap
/// radiate at right angles, so the two agree there, and part on the way back to the cap: by 0.5% at the peak, which is
/// 4 mm short of the centre, and by 7% at the crest before it. A finer run shows that this is no error of the mesh.
#[test]
fn a_fitted_bowl_has_the_focus_of_oneil() {
    let (exact, shape) = (bowl(24.0, 24.0), fitted(24.0, 24.0, 14.0, 30.0));
    let axis = Grid::new("axis", [0.0; 3], mm([0.0, 0.0, 30.0]), 0.25 * MM);
    // The power is that of the whole cap, though a quarter is meshed.
    let power = TAU * 24.0 * (24.0 - 432f64.sqrt()) * (MM * PRESSURE).powi(2) / (2.0 * 1500.0 * 1000.0);
    let case = |shape| {
        in_water(Domain::Bowl(shape))
            .source(Source::boundary("source").frequency(FREQUENCY).power(power))
            .grid(axis.clone())
    };
    let fine = Run::new(&case(Bowl { cell_size: 2.6 * MM, ..shape }).solver(Solver::default().degree(8)), Device::Cpu);
    for run in runs(&case(shape)) {
        let oneil = run.along(|z| exact.on_axis(WATER, z));
        run.expect("at the centre", run.field(1)[96].norm() / oneil[96].norm() - 1.0, 0.002);
        run.expect_within("from the peak on", &oneil, |point| point[2] >= 20.0 * MM, AMPLITUDE);
        run.expect_within("against the finer run", &fine.field(1), |point| point[2] > 2.0 * WAVELENGTH, COMPLEX);
        expect_focus(&run, &exact);
    }
}
