//! How a fault names its key, its line and its cause.

use sonofem::Error;

use crate::*;

#[test]
fn each_material_value_in_turn_is_negative_nan_infinite_or_text() {
    let attenuation = ["attenuation.value", "attenuation.at", "attenuation.power"];
    let others = ["diffusivity", "beta", "b_over_a", "conductivity", "specific_heat", "absorbed_fraction", "perfusion"];
    for key in ["sound_speed", "density"].into_iter().chain(others).chain(attenuation) {
        for (value, shown) in [("-7.5", "-7.5"), ("nan", "NaN"), ("inf", "inf"), ("\"fast\"", "\"fast\"")] {
            let shown = if key == "perfusion" { value } else { shown };
            let mut lines = vec![format!("{key} = {value}")];
            let needed = ["sound_speed", "density"].into_iter().chain(attenuation);
            lines.extend(needed.filter(|other| *other != key).map(|other| format!("{other} = 1")));
            let text = format!("[materials.gel]\n{}\n{PLATE}", lines.join("\n"));
            let text =
                if key.starts_with('b') { text.replace("density = 1850", "density = 1850\nbeta = 0") } else { text };
            let text = text.replace("power = 1 }", "power = 2 }");
            let parts = [&format!("materials.gel.{key}: "), &format!("not {shown}"), "plate.toml:2\n", &lines[0]];
            assert_refused(load(&text, &[]), &parts);
        }
    }
}

#[test]
fn an_unknown_key_shows_its_line_and_the_nearest_key() {
    let expected = "materials.water.sound_sped: unknown key `sound_sped`; did you mean `sound_speed`?
  --> case:6
   6 | sound_sped = 1500
     | ^^^^^^^^^^^^^^^^^";
    let text = PLATE.replacen("sound_speed", "sound_sped", 1);
    for text in [text.replace('\n', "\r\n"), text] {
        assert_eq!(Case::parse(&text, ".").unwrap_err().to_string(), expected);
    }
}

#[test]
fn faults_in_a_file_show_their_line() {
    for (from, to, line, cause) in [
        ("[domain]", "[domian]", 1, "did you mean `domain`?"),
        ("[domain]", "[domain]\nunit = 'mm'", 2, "`unit` is for a mesh"),
        ("density = 1850", "density = 1850,5", 11, "decimal point"),
        ("power = 1 }", "power = 1,1 }", 12, "decimal point"),
        ("density = 1850", "density =\u{a0}1850", 11, "typographic space, quote or minus (U+00A0)"),
        ("density = 1850", "", 9, "missing key `density`"),
        ("density = 1850", "density = 1850\ndensity = 1900", 12, "duplicate key"),
        ("background = \"water\"", "background = \"Water\"", 15, "did you mean `water`?"),
        ("axis = \"z\"", "axis = \"w\"", 19, "expected one of `x`, `y`, `z`"),
        ("[[sources]]", "[sources]", 21, "write [[sources]]"),
        ("\"bowl\"", "\"bolw\"", 22, "did you mean `bowl`?"),
        ("\"bowl\"", "\"piston\"", 26, "`curvature_radius` does not apply"),
        ("curvature_radius", "radius", 26, "did you mean `curvature_radius`?"),
        ("curvature_radius = \"30 mm\"", "", 21, "missing key `curvature_radius`"),
        ("direction = [0, 0, 1]", "direction = [0, 1]", 24, "expected three values"),
        ("frequency = \"500 kHz\"", "frequency = 500 kHz", 27, "quoted"),
        ("\"60 kPa\"", "\"60 kHz\"", 28, "this is a pressure"),
        ("\"60 kPa\"", "\"60 kPa\"\npower = 1", 29, "`power` and `pressure` exclude each other"),
        ("pressure = \"60 kPa\"", "", 21, "give one of `pressure`, `velocity`, `power`"),
        ("\"0.1 mm\"\n", "\"0.1 m", 34, "not valid TOML"),
    ] {
        assert_refused(load(PLATE.replace(from, to), &[]), &[&format!("plate.toml:{line}\n"), cause]);
    }
    assert_refused(load("", &[]), &["missing key `domain`", "plate.toml"]);
    assert_refused(Case::load("no such case.toml", &[]), &["cannot read the case file no such case.toml"]);
}

#[test]
fn a_later_fault_shows_the_key_or_its_nearest_parent() {
    let case = load(PLATE, &["solver.degree=4"]).unwrap();
    let fault = |key| Err::<(), _>(case.fault(key, "no good"));
    assert_refused(fault("sources.0.diameter"), &["sources.0.diameter: no good", "  25 | diameter = \"30 mm\""]);
    assert_refused(fault("sources.0.cycles"), &["sources.0.cycles: no good", "  21 | [[sources]]"]);
    assert_refused(fault("solver.degree"), &["--> --set solver.degree=4"]);
    assert_refused(fault("boundaries.wall"), &["boundaries.wall: no good", "plate.toml"]);
    assert_eq!(plate().fault("solver.time_step", "too long").to_string(), "solver.time_step: too long");
}

#[test]
fn errors_of_the_core_keep_their_blame() {
    let status = |error: fem_core::Error| Error::from(error).exit_status();
    assert_eq!(status(fem_core::Error::Invalid("bad".into())), 2);
    assert_eq!(status(fem_core::Error::Tangled { cell: 0, centre: [0.0; 3] }), 2);
    assert_eq!(status(fem_core::Error::Device("gone".into())), 1);
}
