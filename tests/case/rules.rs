//! The limits of each key.

use crate::*;

#[test]
fn checkpoints_come_at_a_positive_interval() {
    assert_eq!(load(PLATE, &["solver.checkpoint_every=1.5 h"]).unwrap().solver.checkpoint_every, Some(5400.0));
    assert_refused(load(PLATE, &["solver.checkpoint_every=0"]), &["solver.checkpoint_every"]);
}

#[test]
fn each_rule_refuses_its_fault_and_names_the_override() {
    for (setting, cause) in [
        ("solver.degree", "expected KEY=VALUE"),
        ("=6", "expected KEY=VALUE"),
        ("sources.2.phase=1", "`sources` is a list of 1"),
        ("sources.phase=1", "`sources` is a list of 1"),
        ("medium.background.x=1", "is a single value"),
        ("solvr.degree=6", "did you mean `solver`?"),
        ("domain={ mesh = 'pipe.msh' }", "needs the `unit`"),
        ("domain={ mesh = 'pipe.msh', unit = 0 }", "domain.unit: must be positive"),
        ("domain.mesh=pipe.msh", "give either"),
        ("domain.max.2=0", "must exceed `min`"),
        ("domain.min.2=-inf", "domain.min: must be a finite number, not -inf"),
        ("materials.water.density=0", "must be positive, not 0"),
        ("materials.water.density=1e-40", "from 1e-6 to 1e12, not 1e-40"),
        ("materials.bone.sound_speed=1e40", "from 1e-6 to 1e12, not 1e40"),
        ("materials.bone.diffusivity=1e-3", "exclude each other"),
        ("materials.bone={ sound_speed = 1, density = 1, beta = 1, b_over_a = 1 }", "exclude each other"),
        ("materials.bone={ sound_speed = 1, density = 1, beta = 1 }", "materials.water.beta: is missing"),
        ("materials.bone.attenuation.power=2.5", "from 0 to 2"),
        ("medium.regions.0.material=bones", "did you mean `bone`?"),
        ("medium.regions.0.slab.to=30mm", "must exceed `from`"),
        ("medium.regions.0.group=2", "exclude each other"),
        ("medium.regions.0={ material = 'bone', group = 2 }", "only a mesh has groups"),
        ("sources=[]", "at least one source"),
        ("sources.0.direction=[0, 0, 0]", "length above zero"),
        ("sources.0.diameter=61mm", "more than twice"),
        ("sources.0.hole_diameter=30mm", "less than the `diameter`"),
        ("sources.0.cycles=0.5", "must be from 1"),
        ("sources.0.phase=nan", "not NaN"),
        ("sources.0={ kind = 'boundary', boundary = 'zmin', frequency = 1, power = 1 }", "did you mean `z_min`?"),
        ("boundaries.top=rigid", "a box has no face `top`"),
        ("boundaries.x_min=ridgid", "boundaries.x_min: unknown word `ridgid`; did you mean `rigid`?"),
        ("solver.degree=9", "from 1 to 8, not 9"),
        ("solver.degree=4.5", "whole number, not 4.5"),
        ("solver.steps=-1", "whole number, not -1"),
        ("solver.nodes_per_wavelength=2.9", "from 3"),
        ("solver.time_step=0", "must be positive"),
        ("solver={ steps = 10, end_time = 1e-5 }", "exclude each other"),
        ("solver.equation=westervelt", "needs `beta`"),
        ("outputs.harmonics=33", "from 1 to 32"),
        ("outputs.harmonics=2", "need a Westervelt run"),
        ("outputs.grids.0.max.2=45.01mm", "outside the domain"),
        ("outputs.grids.0.min.0=1mm", "must not be below `min`"),
        ("outputs.grids.0.spacing=[1, 0, 1]", "must be positive"),
        ("outputs.grids.0.spacing=1e-300", "the limit is 2^31"),
        ("outputs.grids.0.name=a/b", "cannot name a file"),
        ("outputs.grids.0.name=.a", "cannot name a file"),
        ("outputs.grids.0.name=", "cannot name a file"),
        ("outputs.grids.0.name=\"a\\tb\"", "cannot name a file"),
        ("outputs.grids.1={ name = 'Axis', min = [0, 0, 0], max = [0, 0, 0], spacing = 1 }", "another grid"),
        ("outputs.probes.0={ name = 'time', position = [0, 0, 0] }", "already has a column"),
        ("outputs.probes.0={ name = 'far', position = [0, 0, 1] }", "outside the domain"),
    ] {
        assert_refused(load(PLATE, &[setting]), &[cause, &format!("--set {setting}")]);
    }
}

#[test]
fn the_builder_is_held_to_the_same_rules() {
    let error = plate().material("bone", Material::new(-1.0, 1850.0)).validate().unwrap_err();
    assert_eq!(error.to_string(), "materials.bone.sound_speed: must be positive, not -1.0");
    let wall = Source::boundary("z_min");
    assert_refused(plate().source(wall.clone().pressure(1.0)).validate(), &["sources.1.frequency"]);
    assert_refused(plate().source(wall.clone().frequency(1.0)).validate(), &["sources.1.pressure"]);
    let both = plate().source(wall.frequency(1.0).pressure(1.0)).boundary("z_min", Boundary::Soft);
    assert_refused(both.validate(), &["sources.1.boundary", "cannot be a source too"]);
    assert_refused(plate().probe("a", [0.0; 3]).probe("a", [0.0; 3]).validate(), &["outputs.probes.1.name"]);
    let crowd = (0..10_001).fold(plate(), |case, index| case.probe(index.to_string(), [0.0; 3]));
    assert_refused(crowd.validate(), &["outputs.probes: has 10001 entries"]);
}

#[test]
fn the_edges_of_the_rules_are_allowed() {
    for overrides in [
        &["medium.regions.0.slab={ axis = 'z', from = '50 mm', to = '60 mm' }"][..],
        &["sources.0.diameter=60mm", "sources.0.cycles=1", "solver.nodes_per_wavelength=3"],
        &["outputs.grids.0.max.2=0.04500000000001"],
        &["materials.water.beta=0", "materials.bone.beta=5", "materials.bone.attenuation.value=0"],
        &["materials.water.beta=3.5", "materials.bone.b_over_a=8", "solver.equation=linear"],
    ] {
        assert_eq!(load(PLATE, overrides).map(|_| ()).map_err(|error| error.to_string()), Ok(()));
    }
}

#[test]
fn grids_reach_their_far_corner_within_rounding() {
    assert_eq!(Grid::new("g", [0.0; 3], [0.3, 0.0, 0.399], 0.1).shape(), [4, 1, 4]);
    assert_eq!(Grid::new("g", [-0.5; 3], [0.5; 3], 1.0).spacing([0.1, 0.3, 2.0]).shape(), [11, 4, 1]);
}
