//! Units, and the values of materials and tissues.

use std::f64::consts::PI;

use crate::*;

#[test]
fn units_convert_to_si() {
    for text in ["500kHz", "0.5 MHz", "5e5", "5E+2 khz", "0.5 MHZ", "500_000 Hz", "\" 500\u{a0}KHz \"", "\"5e5\""] {
        assert_eq!(set(&format!("sources.0.frequency={text}")), plate(), "{text}");
    }
    for text in ["1.85 g/cm^3", "1850 kg/m3", "1850 kg / m³"] {
        assert_eq!(set(&format!("materials.bone.density={text}")), plate(), "{text}");
    }
    for setting in ["domain.min.0=\u{2212}1.6 cm", "sources.0.pressure=60 KPa", "materials.water.sound_speed=1.5mm/µs"]
    {
        assert_eq!(set(setting), plate(), "{setting}");
    }
    for text in ["20 us", "20 \u{b5}s", "20 \u{3bc}s", "0.02 ms", "2e\u{2212}5 s"] {
        assert_eq!(set(&format!("solver.end_time={text}")).solver.end_time, Some(2e-5), "{text}");
    }
    assert_eq!(set("sources.0.diameter=30 Millimeters"), plate());
    assert_eq!(set("medium.regions.0.slab.from=1 in"), set("medium.regions.0.slab.from=25.4 mm"));
    for text in ["30 deg", "30°", "30 degrees"] {
        assert!((set(&format!("sources.0.phase={text}")).sources[0].phase - PI / 6.0).abs() < 1e-15);
    }
    assert_eq!(set("materials.water.diffusivity=4.3 mm^2/s").materials["water"].diffusivity, Some(4.3e-6));
}

#[test]
fn loss_and_nonlinearity_mean_the_same_in_each_form() {
    for value in ["13.3 dB/cm", "1.33 dB/mm", "1330 dB/m", "1.5312 Np/cm", "153.12"] {
        let case = set(&format!("materials.bone.attenuation={{ value = '{value}', at = '1 MHz', power = 1 }}"));
        let left = |frequency| (-0.01 * case.materials["bone"].attenuation_at(frequency)).exp();
        assert!((left(250e3) - 0.682).abs() < 1e-3 && (left(500e3) - 0.465).abs() < 1e-3, "{value}");
    }
    let water = Material::new(1500.0, 1000.0).diffusivity(4.3e-6).b_over_a(5.0);
    assert!((water.attenuation_at(1e6) - 0.02515).abs() < 1e-5);
    assert_eq!(water.nonlinearity(), Some(3.5));
}

#[test]
fn perfusion_needs_a_unit_and_means_the_same_in_each() {
    let flow = |text: &str| {
        let bone = &set(&format!("materials.bone.perfusion={text}")).materials["bone"];
        bone.perfusion.unwrap().per_volume(bone.density)
    };
    let units = ["0.0185 1/s", "0.0185/s", "1.11 1/min", "19.425 kg/m³/s", "600 ml/min/kg", "60 mL/100 g/min"];
    for text in units.into_iter().chain(["1e-5 m^3/kg/s"]) {
        assert!((flow(text) - 0.0185).abs() < 1e-15, "{text}");
    }
    assert_eq!(flow("0"), 0.0);
    for (text, cause) in [("0.01", "mL/min/kg"), ("'5'", "a unit"), ("5 Hz", "a unit"), ("-1/s", "zero or positive")] {
        let setting = format!("materials.bone.perfusion={text}");
        assert_refused(load(PLATE, &[&setting]), &["materials.bone.perfusion: ", cause]);
    }
    let thermal = set("materials.bone={ tissue = 'fat', conductivity = '0.3 W/m/°C', specific_heat = '2 kJ/kg/K' }");
    assert_eq!(thermal.materials["bone"], Material::from(Tissue::Fat).conductivity(0.3).specific_heat(2000.0));
}

#[test]
fn a_tissue_fills_in_what_is_left_out_and_leaves_the_run_linear() {
    let case = set("materials.bone={ tissue = 'Liver', density = 1100 }");
    assert_eq!(case, plate().material("bone", Material { density: 1100.0, ..Tissue::Liver.into() }));
    assert_eq!(case.equation(), Equation::Linear);
    assert_eq!(Case::parse(&toml::to_string(&case).unwrap(), ".").unwrap(), case);

    let liver = "materials.bone={ tissue = 'liver', diffusivity = 1e-3 }";
    for asking in [&["materials.water.beta=3.5"][..], &["materials.water.tissue=water", "solver.equation=westervelt"]] {
        let case = load(PLATE, &[&[liver], asking].concat()).unwrap();
        assert_eq!((case.equation(), case.materials["bone"].nonlinearity()), (Equation::Westervelt, Some(4.65)));
    }
    assert_refused(load(PLATE, &[liver, "solver.equation=westervelt"]), &["names no `tissue`"]);
    assert_refused(load(PLATE, &["materials.bone={ tissue = 'livre' }"]), &["bone.tissue", "did you mean `liver`?"]);
}

#[test]
fn the_library_has_the_values_of_its_page() {
    let rows =
        include_str!("../../docs/tissues.md").lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    assert_eq!(rows.clone().count(), 10);
    for (name, cells) in rows {
        let listed: Vec<f64> = cells.split(' ').filter_map(|word| word.parse().ok()).collect();
        let m = &set(&format!("materials.bone={{ tissue = '{name}' }}")).materials["bone"];
        let (loss, flow) = (m.attenuation.unwrap(), m.perfusion.unwrap().per_volume(6e7));
        let acoustic = [m.sound_speed, m.density, loss.value / 11.512925, loss.power, m.tissue.unwrap().b_over_a()];
        let values = [&acoustic[..], &[m.conductivity.unwrap(), m.specific_heat.unwrap(), flow]].concat();
        assert!(listed.len() == 8 && listed.iter().zip(values).all(|(a, b)| (a - b).abs() <= 1e-6 * b), "{name}");
    }
}

#[test]
fn doubtful_units_name_their_cause() {
    for (setting, cause) in [
        ("sources.0.frequency=1 mHz", "m is milli and M is mega; did you mean `MHz`?"),
        ("sources.0.frequency=1 mhz", "did you mean `MHz`?"),
        ("sources.0.pressure=1 mPa", "did you mean `MPa`?"),
        ("sources.0.diameter=30 Mm", "did you mean `mm`?"),
        ("sources.0.frequency=0,5 MHz", "has a comma"),
        ("sources.0.frequency=500 000 Hz", "write the digits together"),
        ("sources.0.frequency=3 mm", "`mm` is the unit of a length, but this is a frequency (Hz, kHz, MHz)"),
        ("materials.bone.attenuation.value=4 dB/cm/MHz", "is not a unit of an attenuation"),
        ("materials.bone.attenuation=4 dB/cm", "expected a table such as"),
    ] {
        assert_refused(load(PLATE, &[setting]), &[cause, &format!("--> --set {setting}")]);
    }
}
