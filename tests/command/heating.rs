//! The heat in the result files.

use sonofem::scan::{Grid, Volume};
use sonofem::{Case, Device, Simulation};

use crate::*;

const HEATED: [&str; 3] = ["materials.water.tissue=brain", "sources.0.pressure=2MPa", "heating={ on = 2, off = 1 }"];

#[test]
fn every_file_has_the_heat() {
    // Bone from 5 to 7 mm and air from 8 mm on, in a scan that is longer than the box.
    let (folder, axes) = (Folder::with_tube(), [[1e-3, 0.0, 0.0], [0.0, 1e-3, 0.0], [0.0, 0.0, 1e-3]]);
    let (grid, labels) = (Grid::new([1, 1, 12], [5e-4; 3], axes).unwrap(), [0_i16, 0, 0, 0, 0, 1, 1, 0, 2, 2, 2, 2]);
    Volume::write(&grid, &labels, fs::File::create(folder.path("labels.nii")).unwrap()).unwrap();
    let scan = [
        "materials.bone={ tissue = 'cortical_bone', absorbed_fraction = 0.5 }",
        "materials.air={ sound_speed = 343, density = 1.2, diffusivity = 0, conductivity = 0.026, specific_heat = 1006 }",
        "medium.regions=[{ labels = 'labels.nii', materials = { 1 = 'bone', 2 = 'air' } }]",
        "outputs.vtu=true",
    ];
    let overrides = [&HEATED[..], &scan].concat();
    let reply = folder.run(&overrides).succeeded();
    let heat = &folder.summary("result")["heating"];
    let hottest = format!("{:.2}", number(&heat["max_temperature"]));
    assert!(reply.out.contains(&format!("heat   {hottest} degC in bone")), "{}", reply.out);
    let tissues = heat["tissues"].as_array().unwrap();
    assert_eq!(Vec::from_iter(tissues.iter().map(|tissue| &tissue["tissue"])), ["bone", "water"]);
    assert_eq!((&heat["cem43"], number(&heat["duration"]), heat.get("boiled_at")), (&tissues[0]["cem43"], 3.0, None));

    let text = |name| String::from_utf8_lossy(&fs::read(folder.path("result").join(name)).unwrap()).into_owned();
    assert!(text("report.html").contains(&format!("<td>{hottest}\u{a0}°C</td>")));
    for file in ["field.vti", "field.vtu"].map(text) {
        assert!(file.contains("Name=\"max_temperature\"") && file.contains("Name=\"cem43\""));
    }
    let case = Case::load(folder.path("case.toml"), &Vec::from_iter(overrides.into_iter().map(String::from))).unwrap();
    let temperatures = case.run(Device::Auto).unwrap().temperatures.unwrap();
    let wanted = temperatures.at(&Vec::from_iter((0..8).map(|k| grid.to_world([0.0, 0.0, k.into()]))));
    for (name, wanted) in [("max_temperature", wanted.max_temperature), ("cem43", wanted.cem43)] {
        let values = Volume::read(folder.path(&format!("result/{name}.nii.gz"))).unwrap().values;
        wanted.iter().zip(&values).for_each(|(&wanted, &value)| assert_near(value.into(), wanted, 1e-4 * wanted));
        assert!(values[8].is_finite() && values[9..] == [0.0; 3], "{values:?}");
    }
}

#[test]
fn the_heat_run_reports_its_progress_after_the_sound() {
    let folder = Folder::with_tube();
    let (case, mut calls) = (Case::load(folder.path("case.toml"), &HEATED.map(String::from)).unwrap(), Vec::new());
    let summary =
        Simulation::new(&case, Device::Auto).unwrap().run(|now| calls.push([now.step, now.steps])).unwrap().summary;
    let (heat, steps) =
        (calls.rsplit(|&call| call == [summary.steps; 2]).next().unwrap(), summary.heating.unwrap().steps);
    assert_eq!((heat.len(), heat[steps]), (steps + 1, [steps; 2]));
    assert!(heat[..steps].iter().zip(1..).all(|(call, step)| call[0] == step && call[1] > step), "{heat:?}");
    // The sound goes off after two of the three seconds.
    assert!(heat.iter().any(|&[step, steps]| (3 * step).abs_diff(2 * steps) <= 2), "{heat:?}");
}

#[test]
fn boiling_ends_the_run_with_a_warning() {
    let folder = Folder::with_tube();
    let reply = folder.run(&[&HEATED[..], &["heating.on=60"]].concat()).succeeded();
    assert!(reply.err.contains("warning: tissue reached 100 degC after"), "{}", reply.err);
    // The wall at which the wave enters is insulated, and it is hottest there.
    let heat = &folder.summary("result")["heating"];
    assert!((25.0..30.0).contains(&number(&heat["boiled_at"])) && number(&heat["position"][2]) < 1e-4, "{heat}");
    assert_near(number(&heat["lesion_volume"]), 9e-9, 1e-15);
}

#[test]
fn a_target_that_cannot_be_reached_is_refused() {
    let folder = Folder::with_tube();
    folder.write("one.csv", "x,y,z\n0.5,0.5,1\n");
    let array = "sources.0={ kind = 'array', elements = 'one.csv', unit = 'mm', element_diameter = 5e-4, frequency = 5e5, power = 1 }";
    let run = |more: &[&str]| folder.run(&[&HEATED[..], &[array], more].concat());
    run(&["heating.targets=[[0, 0, '5 mm'], [0, 0, 5]]"]).failed(2, &["heating.targets.1", "outside the domain"]);
    let fixed = ["heating.targets=[[0, 0, 0]]", "sources.0.target=[0, 0, '5 mm']", "sources.0.phasing=none"];
    run(&fixed).failed(2, &["heating.targets", "cannot steer"]);
    run(&["heating.offsets=[[0, 0, 0], ['5 mm', 0, 0]]"]).failed(2, &["heating.offsets.1: sources.0"]);
    assert!(!folder.path("result").exists());
}

#[test]
fn an_open_face_of_a_mesh_that_warms_brings_a_warning() {
    let reply = Folder::with_tube().run(&[&HEATED[..], &[ON_MESH]].concat()).succeeded();
    assert!(reply.err.contains("heat reaches an open face"), "{}", reply.err);
}
