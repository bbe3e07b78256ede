//! Tables of elements and scans, the phases that a run writes, and what is refused.

use crate::*;

const CASE: &str = r#"[domain]
min = ["-2 mm", "-2 mm", 0]
max = ["2 mm", "2 mm", "8 mm"]

[materials.water]
sound_speed = 1500
density = 1000

[materials.bone]
sound_speed = 2800
density = 1850

[medium]
background = "water"

[[sources]]
kind = "array"
elements = "elements.csv"
unit = "mm"
element_diameter = "2 mm"
table_focus = [0, 0, "7 mm"]
frequency = "200 kHz"
isppa = "2 W/cm^2"
"#;

const ELEMENTS: &str = "x,y,z\n-1.5,0,0.25\n1.5,0.5,0\n0,-2.125,0\n";
const RINGS: &str = r#"sources.0={ kind = "annular", position = [0, 0, 0], direction = [0, 0, 1], curvature_radius = "16 mm", rings = [[0, "12 mm"], ["13 mm", "20 mm"]], frequency = "500 kHz", pressure = 1 }"#;
const HOLOGRAM: &str = r#"sources.0={ kind = "hologram", scan = "scan.csv", unit = "mm", position = [0, 0, 0], direction = [0, 0, 1], phase_convention = "exp(-iwt)", frequency = "200 kHz" }"#;
const SCAN: &str = "x,y,real,imaginary\n0,0,1,0\n1,0,1,0\n0,1,1,0\n1,1,1,0\n";

fn folder() -> Folder {
    let folder = Folder::with_tube();
    folder.write("case.toml", CASE);
    folder.write("elements.csv", ELEMENTS);
    folder.write("scan.csv", SCAN);
    folder
}

fn check(folder: &Folder, overrides: &[&str]) -> Reply {
    folder.call(&["check", "case.toml", "--device", "cpu"], overrides)
}

#[test]
fn a_spreadsheets_table_reads_as_a_clean_one() {
    let folder = folder();
    let wide: Vec<u8> = format!("\u{feff}{ELEMENTS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        ELEMENTS,
        &ELEMENTS.replace("z\n", "z\nmm,mm,mm\n"),
        "-1.5 0  0.25\r 1.5 0.5 0\r0 -2.125 0",
        "\u{feff}Array 7;;;\r\n\r\nNo.;X (mm);Y [mm];z_mm\r\n1;-1,5;0;0,25\r\n;;;\r\n2;1,5;0,5;0\r\n3;0;-2,125;0\r\n",
        "# z\ty\tx\n\"0.25\"\t0\t\u{2212}1.5\t\n0\t5E-1\t+1.5\t\n# the last\n0\t-2.125\t0\t\n",
    ];
    for bytes in texts.map(str::as_bytes).into_iter().chain([&*wide]) {
        folder.write("table.csv", bytes);
        let facts: Value =
            serde_json::from_str(&folder.call(&["inspect", "table.csv", "--json"], &[]).succeeded().out).unwrap();
        assert_eq!(facts["elements"], 3);
        assert_eq!(facts["bounds"], serde_json::json!([[-1.5, -2.125, 0.0], [1.5, 0.5, 0.25]]));
    }
}

#[test]
fn public_tables_are_counted_and_the_polar_one_is_refused() {
    let Some(arrays) = common::shared("data/arrays") else { return };
    let all: Value = serde_json::from_slice(&fs::read(arrays.join("facts.json")).unwrap()).unwrap();
    for (name, known) in all.as_object().unwrap() {
        let path = std::path::absolute(arrays.join(name)).unwrap().display().to_string();
        let reply = folder().call(&["inspect", &path, "--json"], &[]);
        if name == "H301.csv" {
            reply.failed(2, &[name, "x, y and z"]);
            check(&folder(), &[&format!("sources.0.elements={path}")]).failed(2, &[name, "x, y and z"]);
        } else {
            assert_eq!(serde_json::from_str::<Value>(&reply.succeeded().out).unwrap()["elements"], known["elements"]);
        }
    }
}

#[test]
fn a_faulty_table_is_refused_by_line_and_cause() {
    let folder = folder();
    for (text, place, cause) in [
        ("", "", "no rows of numbers"),
        ("x,y,z\n", "", "no rows of numbers"),
        ("r,theta,phi\n1,2,3\n", "", "the header is `r, theta, phi`"),
        ("1,0,0,0\n2,3,0,0\n", "", "may number the rows"),
        ("x,y,z\n0,0,0\n\n\n3,nan,0\n", ":5", "`y` is \"nan\""),
        ("0,0,0\n#DIV/0!,3,0\n", ":2", "`x` is \"#DIV/0!\""),
        (",0,0,9\n3,0,0,9\n", ":1", "`x` is \"\""),
        ("0,0,0\n3,0\n", ":2", "`z` is \"\""),
        ("x,y,z\n0,0,0,5\n", ":2", "has 4 cells"),
        ("x,y,z,X\n0,0,0,5\n", ":1", "the second that gives `x`"),
        ("x (cm),y,z\n0,0,0\n", ":1", "not the source's `unit`"),
        ("x,y,z,phase\n0,0,0,90\n", ":2", "may be degrees"),
        ("x,y,z,nx\n0,0,0,1\n", "", "nx, ny and nz"),
        ("x,y,z,nx,ny,nz\n0,0,0,0,0,0\n", ":2", "faces no way"),
        ("x,y,z,amplitude\n0,0,0,-1\n", ":2", "zero or positive"),
        ("x,y,z,amplitude\n0,0,0,0\n", "", "every amplitude is zero"),
        ("x,y,z,diameter\n0,0,0,1\n", "", "both give the elements' size"),
    ] {
        folder.write("elements.csv", text);
        check(&folder, &[]).failed(2, &["case.toml:18", &format!("elements.csv{place}: "), cause]);
    }
    for (text, cause) in [
        ("0,0,1,0\n1,0,1,0\n", "no header"),
        (&SCAN.replace("imaginary", "other"), "either amplitude and phase"),
        (&SCAN.replace("1,1,1,0\n", ""), "do not fill a plane"),
        (&SCAN.replace("1,1,1,0", "0,1,1,0"), "scan.csv:5: the point is listed twice"),
        (&SCAN.replace(",1,0\n", ",0,0\n"), "largest amplitude is 0"),
    ] {
        folder.write("scan.csv", text);
        check(&folder, &[HOLOGRAM]).failed(2, &["scan.csv", cause]);
    }
}

#[test]
fn no_result_replaces_an_input_but_the_phases_that_a_run_wrote() {
    let (folder, own) = (folder(), "sources.0.elements=phases.csv");
    let run = |overrides: &[&str]| folder.call(&["run", "case.toml", "--device", "cpu", "--out", "."], overrides);
    let grid =
        sonofem::scan::Grid::new([1; 3], [0.0, 0.0, 6e-3], [[1e-3, 0.0, 0.0], [0.0, 1e-3, 0.0], [0.0, 0.0, 1e-3]]);
    sonofem::scan::Volume::write_gzip(&grid.unwrap(), &[7u8], fs::File::create(folder.path("tissues.nii.gz")).unwrap())
        .unwrap();
    folder.write("phases.csv", ELEMENTS);
    let (before, labels) =
        (folder.contents(), "medium.regions=[{ labels = 'tissues.nii.gz', materials = { 7 = 'bone' } }]");
    run(&[own]).failed(2, &["sources.0.elements", "may replace", "phases.csv"]);
    run(&[labels]).failed(2, &["medium.regions.0.labels", "may replace", "tissues.nii.gz"]);
    assert_eq!(folder.contents(), before);
    run(&[]).succeeded();
    run(&["sources.0.phases=phases.csv"]).succeeded();
}

#[test]
fn a_faulty_transducer_is_refused_by_key_and_cause() {
    let folder = folder();
    folder.write("phases.csv", "phase\n0.5\n1\n");
    let bone = r#"medium.regions.0={ material = "bone", slab = { axis = "x", from = "2 mm", to = "3 mm" } }"#;
    let (target, corrected) = ("sources.0.target=[0, 0, 0.006]", "sources.0.phasing=corrected");
    for (overrides, cause) in [
        (&["sources.0.elements=absent.csv"][..], "absent.csv: cannot be read"),
        (&["sources.0.unit=0"], "`unit` must be positive"),
        (&["sources.0.element_width=1mm"], "give either `element_diameter`"),
        (&["sources.0.element_curvature_radius=0.5mm"], "too wide"),
        (&["sources.0.element_diameter=6"], "square wavelengths, and the limit is 2e5"),
        (&["sources.0.rings=[]"], "`rings` does not apply"),
        (&["sources.0.isppa=-1"], "isppa: must be positive"),
        (&["sources.0.power=1"], "exclude each other"),
        (&["sources.0.phases=phases.csv"], "has 2 phases, for 3 elements"),
        (&[corrected], "needs a `target`"),
        (&[corrected, "sources.0.target=[0, 0, 0.009]"], "sources.0.target: [0.0, 0.0, 0.009] m is outside the domain"),
        (&[ON_MESH, target, "sources.0.target.0=1"], "is outside the mesh"),
        (&[corrected, target, bone], "elements.csv:3: the element is in bone"),
        (&[RINGS, "sources.0.rings.1.0=11mm"], "no overlap"),
        (&[RINGS, "sources.0.phases=['90 deg']"], "has 1 values, for 2 rings"),
        (&[RINGS, "sources.0.phases=[0, 1]", "sources.0.focal_depth=9mm"], "exclude each other"),
        (&[RINGS, "sources.0.focal_depth=200mm"], "focal_depth: the rings cannot focus there"),
        (&[&HOLOGRAM.replace(r#"phase_convention = "exp(-iwt)","#, "")], "missing key `phase_convention`"),
        (&[HOLOGRAM, "sources.0.frequency=1MHz"], "more than half a wavelength"),
        (&[HOLOGRAM, "boundaries.z_min=rigid"], "room on each side"),
    ] {
        check(&folder, overrides).failed(2, &[cause]);
    }
}

#[test]
fn likely_slips_bring_warnings() {
    let folder = folder();
    assert_eq!(check(&folder, &[]).succeeded().err, "");
    folder.write("elements.csv", "x,y,z,phse\n0,0,0,1\n1,0,0,2\n");
    let warnings = check(&folder, &["sources.0.table_focus=[0, 0, 7]"]).succeeded().err;
    for words in ["elements.csv:3: the element overlaps number 1", "not used: `phse`", "a bare number is in metres"] {
        assert!(warnings.contains(words), "{warnings}");
    }
    assert!(check(&folder, &[HOLOGRAM]).succeeded().err.contains("the scan's edge has 100%"));
}

#[test]
fn the_estimate_counts_a_reverse_run_and_the_patterns_of_a_steered_burst() {
    let (folder, target) = (folder(), "sources.0.target=[0.002, 0, 0.007]");
    assert!(check(&folder, &[target, "sources.0.phasing=corrected"]).succeeded().out.contains("in each of 2 runs"));
    let bytes = |phasing: &str| {
        let overrides = [target, "sources.0.cycles=3", phasing].map(String::from);
        let case = sonofem::Case::load(folder.path("case.toml"), &overrides).unwrap();
        sonofem::Simulation::new(&case, sonofem::Device::Cpu).unwrap().estimate().bytes
    };
    assert!(bytes("sources.0.phasing=geometric") > bytes("sources.0.phasing=none"));
}

#[test]
fn in_water_corrected_phases_are_geometric_and_their_file_is_a_table_of_elements() {
    let folder = folder();
    folder.write("case.toml", CASE.replace(r#"isppa = "2 W/cm^2""#, "pressure = 1"));
    let run = |overrides: &[&str]| {
        folder.run(&[&["sources.0.target=[0.002, 0, 0.007]"], overrides].concat()).succeeded();
        let table = sonofem::case::Table::of_phases(folder.path("result/phases.csv")).unwrap();
        (table.column("phase").unwrap().to_vec(), folder.summary("result"))
    };
    let ((geometric, _), (corrected, summary)) = (run(&[]), run(&["sources.0.phasing=corrected"]));
    assert!(fs::read_to_string(folder.path("result/report.html")).unwrap().contains("corrected for the medium"));
    // An element's middle is a little nearer than the rest of it, which shifts all phases alike.
    (1..3).for_each(|i| assert_near(corrected[i] - corrected[0], geometric[i] - geometric[0], 0.05));
    let (_, again) = run(&["sources.0.elements=result/phases.csv", "sources.0.unit=m", "sources.0.phasing=none"]);
    assert_near(number(&again["focus"]["pressure"]) / number(&summary["focus"]["pressure"]), 1.0, 0.005);
    folder.write("case.toml", toml::to_string(&summary["case"]).unwrap());
    check(&folder, &[]).succeeded();
}
