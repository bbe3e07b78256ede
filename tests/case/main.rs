//! Case files, overrides and the builder: what they mean, and what they say about bad input.

mod heating;
mod messages;
mod rules;
mod saved;
mod tables;
mod values;

use std::io::Write;
use std::path::PathBuf;

use sonofem::case::*;

const PLATE: &str = r#"[domain]
min = ["-16 mm", "-16 mm", 0]
max = ["16 mm", "16 mm", "45 mm"]

[materials.water]
sound_speed = 1500
density = "1000 kg/m^3"

[materials.bone]
sound_speed = "2800 m/s"
density = 1850
attenuation = { value = "46 Np/m", at = "500 kHz", power = 1 }

[medium]
background = "water"

[[medium.regions]]
material = "bone"
slab = { axis = "z", from = "30 mm", to = "36.5 mm" }

[[sources]]
kind = "bowl"
position = [0, 0, 0]
direction = [0, 0, 1]
diameter = "30 mm"
curvature_radius = "30 mm"
frequency = "500 kHz"
pressure = "60 kPa"

[[outputs.grids]]
name = "axis"
min = [0, 0, 0]
max = [0, 0, "45 mm"]
spacing = "0.1 mm"
"#;

/// What `PLATE` says.
fn plate() -> Case {
    Case::new(Domain::cuboid([-0.016, -0.016, 0.0], [0.016, 0.016, 0.045]), "water")
        .material("water", Material::new(1500.0, 1000.0))
        .material("bone", Material::new(2800.0, 1850.0).attenuation(46.0, 5e5, 1.0))
        .region(Region::slab("bone", Axis::Z, 0.03, 0.0365))
        .source(Source::bowl([0.0; 3], [0.0, 0.0, 1.0], 0.03, 0.03).frequency(5e5).pressure(6e4))
        .grid(Grid::new("axis", [0.0; 3], [0.0, 0.0, 0.045], 1e-4))
}

fn load(text: impl AsRef<[u8]>, overrides: &[&str]) -> sonofem::Result<Case> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plate.toml");
    std::fs::write(&path, text).unwrap();
    Case::load(path, &overrides.iter().map(|setting| setting.to_string()).collect::<Vec<_>>())
}

/// `PLATE` with one override.
fn set(setting: &str) -> Case {
    load(PLATE, &[setting]).unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: sonofem::Result<T>, parts: &[&str]) {
    let error = result.expect_err(&parts.join(" "));
    assert_eq!(error.exit_status(), 2);
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in:\n{error}");
    }
}

#[test]
fn a_file_and_the_builder_give_the_same_case() {
    assert_eq!(Case::parse(PLATE, ".").unwrap(), plate());
    assert_eq!(load(format!("\u{feff}{}", PLATE.replace('\n', "\r\n")), &[]).unwrap(), plate());
    assert_eq!(load(PLATE.replace("bowl", "Bowl").replace("\"z\"", "\"Z\""), &[]).unwrap(), plate());
}

#[test]
fn a_file_from_windows_is_read_unless_its_meaning_is_lost() {
    let wide: Vec<u8> = format!("\u{feff}{PLATE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin = |line: &[u8]| load([PLATE.as_bytes(), line].concat(), &[]);
    assert_eq!([load(wide, &[]).unwrap(), latin(b"# 20 \xb5s").unwrap()], [plate(), plate()]);
    assert_refused(latin(b"snapshots.every = '20 \xb5s'"), &["plate.toml:35", "not in UTF-8"]);
    assert_refused(latin(br#"ct = "C:\Users\head.nii""#), &["plate.toml:35", "write a path with `/`"]);
}

#[test]
fn the_shared_cases_load() {
    let Some(shared) = std::env::var_os("SONOFEM_SHARED").map(PathBuf::from) else {
        return writeln!(std::io::stderr(), "skipped: needs the shared cases, through SONOFEM_SHARED").unwrap();
    };
    let load = |name: &str| Case::load(shared.join(format!("cases/{name}.toml")), &[]);
    assert_eq!(load("quickstart").unwrap().equation(), Equation::Linear);
    assert_eq!(load("itrusst_bm3").unwrap().outputs.grids[0].shape(), [141, 1, 241]);
    assert_eq!(load("plane_wave_westervelt").unwrap().equation(), Equation::Westervelt);
    assert_eq!(load("h131").unwrap().sources[0].drive, Drive::Velocity(0.385575));
    std::assert_matches!(load("pipe").unwrap().domain, Domain::File { mesh, unit: 1e-3 } if mesh.is_file());
    assert_eq!(load("head").unwrap().sources[0].drive, Drive::Power(5.0));
    assert_eq!(load("heating").unwrap().heating, Some(Heating::new(2.0, 0.0)));
}

#[test]
fn overrides_replace_and_add() {
    let overrides = [
        "solver.degree=4",
        "solver.degree = 6",
        "solver.precision=F64",
        "materials.\"gel 1.5\"={ sound_speed = 1540, density = \"1.9 g/cm^3\" }",
        "sources.1={ kind = 'boundary', boundary = 'Z_max', frequency = 1e6, power = '20 mW', cycles = 5 }",
        "boundaries.x_min=Rigid",
        "outputs.harmonics=2",
        "outputs.probes.0.name=focus",
        "outputs.probes.0.position=[0, 0, '3 cm']",
    ];
    let expected = plate()
        .solver(Solver::default().degree(6).precision(Precision::F64))
        .material("gel 1.5", Material::new(1540.0, 1900.0))
        .source(Source::boundary("z_max").frequency(1e6).power(0.02).cycles(5.0))
        .boundary("x_min", Boundary::Rigid)
        .harmonics(2)
        .probe("focus", [0.0, 0.0, 0.03]);
    assert_eq!(load(PLATE, &overrides).unwrap(), expected);
}

#[test]
fn a_mesh_is_a_file_beside_the_case_or_in_memory() {
    let text = format!("[domain]\nmesh = 'pipe.msh'\nunit = 'mm'\n{}", &PLATE[PLATE.find("[materials").unwrap()..]);
    let path = std::env::current_dir().unwrap().join("study/pipe.msh");
    assert_eq!(Case::parse(&text, "study").unwrap().domain, Domain::file(path, 1e-3));

    let points = (0..8).map(|corner| [1, 2, 4].map(|bit| f64::from(corner & bit))).collect();
    let mesh = fem_core::Mesh::new(1, vec![[0, 1, 2, 3, 4, 5, 6, 7]], points, Vec::new()).unwrap();
    let mut case = plate().region(Region::group("bone", 2)).boundary("wall", Boundary::Rigid);
    case.domain = Domain::mesh(mesh);
    case.validate().unwrap();
    let json = serde_json::to_value(&case).unwrap();
    assert_eq!(json["domain"]["mesh"], "(1 cells in memory)");
    assert_eq!(json["medium"]["regions"][1], serde_json::json!({ "material": "bone", "group": 2 }));
    assert_eq!(json["sources"][0]["pressure"], 6e4);
}
