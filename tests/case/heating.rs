//! The `[heating]` table.

use crate::*;

/// `PLATE` with heating, and one more override.
fn heated(setting: &str) -> sonofem::Result<Case> {
    let tissues = ["materials.water.tissue=water", "materials.bone.tissue=cortical_bone"];
    load(PLATE, &[&tissues[..], &["heating={ on = '2 s', off = '0.5 min' }", setting]].concat())
}

#[test]
fn heating_reads_as_it_is_built_and_loads_again() {
    let plain = || Heating::new(2.0, 30.0);
    for (setting, heating) in [
        ("heating.repeats=3", plain().repeats(3)),
        ("heating.duty_cycle=0.1", plain().duty_cycle(0.1)),
        ("heating.initial_temperature=20 °C", plain().initial_temperature(293.15)),
        ("heating.blood_temperature=0degc", plain().blood_temperature(273.15)),
        ("heating.blood_temperature=300 K", plain().blood_temperature(300.0)),
        ("heating.offsets=[[0, 0, 0], ['1 mm', 0, 0]]", plain().offsets([[0.0; 3], [1e-3, 0.0, 0.0]])),
    ] {
        let case = heated(setting).unwrap();
        assert_eq!((case.duty_cycle(), case.heating.as_ref()), (heating.duty_cycle, Some(&heating)));
        assert_eq!(Case::parse(&toml::to_string(&case).unwrap(), ".").unwrap(), case);
    }
}

#[test]
fn each_rule_of_heating_refuses_its_fault() {
    let gel = |values: &str| format!("materials.gel={{ sound_speed = 1500, density = 1000, {values} }}");
    for (setting, cause) in [
        ("heating={ off = 1 }", "missing key `on`"),
        ("heating.on=0", "heating.on: must be from"),
        ("heating.off=nan", "heating.off: must be from"),
        ("heating.repeat=1", "did you mean `repeats`?"),
        ("heating.repeats=0", "from 1 to 100000"),
        ("heating.repeats=4000", "last 128000 s, and the limit"),
        ("heating.duty_cycle=0", "must be positive"),
        ("heating.duty_cycle=50", "from 0 to 1, not 50"),
        ("outputs.duty_cycle=0.5", "heating.duty_cycle: differs"),
        ("heating.initial_temperature=37", "a bare number is in kelvin"),
        ("heating.blood_temperature=100 degC", "from 0 to 99 degC"),
        ("heating.blood_temperature=98 degF", "not a unit of a temperature"),
        ("heating.targets=[[0, 0, 0.03]]", "`offsets` moves any source"),
        ("heating.offsets=[[0, 0, inf]]", "heating.offsets.0: must be a finite"),
        ("heating={ on = 1, targets = [[0, 0, 0]], offsets = [[0, 0, 0]] }", "exclude each other"),
        ("sources.0.cycles=10", "give `heating.duty_cycle`"),
        (
            "sources.0.signal={ times = [0, 4e-7, 8e-7, 12e-7, 16e-7, 20e-7, 24e-7, 28e-7], values = [0, 1, 2, 1, -1, -2, -1, 0] }",
            "leave `signal` out",
        ),
        ("materials.bone.conductivity=1e9", "materials.bone.conductivity: must be from"),
        ("materials.bone.specific_heat=1.3", "materials.bone.specific_heat: must be from 10"),
        ("materials.bone.perfusion=500/s", "the limit is 10"),
        (&gel("conductivity = 1, specific_heat = 4000"), "materials.gel.attenuation: is missing"),
        (&gel("diffusivity = 0, specific_heat = 4000"), "materials.gel.conductivity: is missing"),
        (&gel("diffusivity = 0, conductivity = 1"), "materials.gel.specific_heat: is missing"),
    ] {
        assert_refused(heated(setting), &[cause]);
    }
    let moved = heated("heating.offsets=[[0, 0, 0]]").unwrap();
    let driven = moved.source(Source::boundary("z_max").frequency(5e5).pressure(1.0));
    assert_refused(driven.validate(), &["cannot move a boundary source"]);
}
