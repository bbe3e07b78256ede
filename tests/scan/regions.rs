//! The keys of regions, and what labels and maps give.

use sonofem::case::{Attenuation, Ct, Domain, Mapping, MappingTable, Maps, Region};
use sonofem::scan::CLEAR;

use crate::*;

const TABLE: &str = "ct = 'ct.nii'
mapping.hounsfield = [0, 2000]
mapping.density = [1000, '2 g/cm^3']
mapping.sound_speed = 2500
mapping.attenuation = { value = [10, '1 Np/cm'], at = '1 MHz', power = 1 }";

#[test]
fn a_file_and_the_builder_give_the_same_regions_which_load_again() {
    let folder = Folder::new();
    let path = |name: &str| folder.0.path().join(name);
    let table = MappingTable {
        hounsfield: vec![0.0, 2000.0],
        sound_speed: vec![2500.0],
        density: vec![1000.0, 2000.0],
        attenuation: Attenuation { value: vec![10.0, 100.0], at: 1e6, power: 1.0 },
    };
    let maps = "material = 'bone'
        maps = { density = 'd.nii', attenuation = { file = 'a.nii', unit = 'Np/cm', at = '1 MHz', power = 1 } }";
    for (text, region) in [
        (
            "material = 'bone'\nsphere = { centre = [0, 0, '1 cm'], radius = '5 mm' }",
            Region::sphere("bone", [0.0, 0.0, 0.01], 0.005),
        ),
        (
            "labels = 'l.nii'\nmaterials = { -1 = 'water', 10 = 'bone' }",
            Region::labels(path("l.nii"), [(-1, "water"), (10, "bone")]),
        ),
        (
            "ct = 'ct.nii'\nmapping = 'k-Plan'\nskull_threshold = 300",
            Ct::new(path("ct.nii"), Mapping::KPlan).skull_threshold(300.0).into(),
        ),
        (TABLE, Region::ct(path("ct.nii"), Mapping::Table(table))),
        (
            maps,
            Region::maps("bone", Maps::default().density(path("d.nii")).attenuation(path("a.nii"), 100.0, 1e6, 1.0)),
        ),
    ] {
        let mut case = folder.case(text).unwrap();
        assert_eq!(case.medium.regions, [region]);
        assert_eq!(Case::parse(&toml::to_string(&case).unwrap(), "elsewhere").unwrap(), case);
        case.domain = Domain::file("pipe.msh", MM);
        assert_refused(case.validate(), &["medium.regions.0", "needs a box"]);
    }
}

#[test]
fn a_bad_region_is_refused_by_key_and_cause() {
    let folder = Folder::new();
    let (labels, ct) = ("labels = 'l.nii'\n", "ct = 'ct.nii'\nmapping = 'k-plan'\n");
    for (text, cause) in [
        ("sphere = { centre = [0, 0, 0], radius = 1 }".into(), "material: is missing"),
        ("material = 'bone'\nsphere = { centre = [0, 0, 0], radius = 0 }".into(), "sphere.radius: must be positive"),
        ("material = 'bone'\nsphere = { center = [0, 0, 0], radius = 1 }".into(), "did you mean `centre`?"),
        ("material = 'bone'\nmaps = {}".into(), "maps: needs `sound_speed`"),
        (labels.into(), "needs `materials`"),
        (format!("{labels}materials = {{}}"), "1 to 255"),
        (format!("{labels}materials.one = 'bone'"), "not a whole number"),
        (format!("{labels}materials = {{ 1 = 'bone', 01 = 'water' }}"), "twice"),
        (format!("{labels}materials.1 = 'bones'"), "materials.1: no material is named `bones`"),
        (format!("{labels}mapping = 'k-plan'"), "only for a region with `ct`"),
        (format!("{labels}{ct}"), "exclude each other"),
        (format!("{ct}material = 'bone'"), "exclude each other"),
        (format!("{ct}air_threshold = 300"), "must exceed that of air"),
        ("ct = 'ct.nii'".into(), "needs a `mapping`"),
        (ct.replace("k-plan", "kplan"), "did you mean `k-plan`?"),
        (TABLE.replace("[0, 2000]", "[0, 0]"), "mapping.hounsfield: needs at least two"),
        (TABLE.replace("2500", "[1, 2, 3]"), "mapping.sound_speed: has 3 values"),
        (TABLE.replace("[1000,", "[-1,"), "mapping.density: must be positive"),
        (TABLE.replace("[1000, '2 g/cm^3']", "[1, 2]"), "a bare number is in kg/m^3"),
        (TABLE.replace("2500", "2.5"), "a bare number is in m/s"),
        (TABLE.replace("g/cm^3", "mm"), "mapping.density: in \"2 mm\""),
    ] {
        assert_refused(folder.case(&text), &["medium.regions.0", cause, "--> case:"]);
    }
    let mut case = folder.case(ct).unwrap();
    case.materials.values_mut().for_each(|material| material.beta = Some(3.5));
    case.validate().unwrap();
}

#[test]
fn labels_share_entries_and_an_unlisted_zero_is_clear() {
    let (folder, grid) = (Folder::new(), centred([1, 2, 2], OBLIQUE));
    folder.volume("l.nii", &grid, &[0_u8, 7, 2, 0]);
    let load = |materials: &str| folder.load(&format!("labels = 'l.nii'\nmaterials = {{ {materials} }}"));
    let voxels = load("2 = 'bone', 7 = 'bone', 9 = 'water'").unwrap();
    assert_eq!(voxels.entries, [CLEAR, 0, 0, CLEAR]);
    let bone = Material::new(2800.0, 1850.0).diffusivity(1e-3);
    assert_eq!(voxels.palette, [Entry { material: bone, tissue: "bone".into() }]);
    let (names, codes) = load("0 = 'water', 2 = 'bone', 7 = 'water'").unwrap().tissues();
    assert_eq!((names.join(" "), codes), ("background bone water".into(), vec![2, 2, 1, 2]));

    assert_refused(load("2 = 'bone'"), &["l.nii", "voxel [0, 1, 0] holds 7", "no material", "case:7"]);
    folder.volume("l.nii", &grid, &[0.0_f32, 2.0, 1.5, 0.0]);
    assert_refused(load("2 = 'bone'"), &["holds 1.5", "whole number"]);
    folder.volume("l.nii", &Grid::new([1; 3], [5.0; 3], CUBES).unwrap(), &[2_u8]);
    assert_refused(load("2 = 'bone'"), &["l.nii", "outside the domain"]);
}

#[test]
fn maps_replace_values_within_a_twentieth_of_a_percent() {
    let (folder, grid) = (Folder::new(), centred([30, 30, 30], OBLIQUE));
    let speeds: Vec<f32> = (0..grid.count()).map(|i| if i < 99 { 1482.3 } else { 1600.0 + 0.05 * i as f32 }).collect();
    folder.volume("c.nii", &grid, &speeds);
    folder.volume("a.nii", &grid, &vec![3_u8; grid.count()]);
    let region = "material = 'bone'\nmaps.sound_speed = 'c.nii'\n";
    let loss = "maps.attenuation = { file = 'a.nii', unit = 'Np/cm', at = '1 MHz', power = 1 }";
    let voxels = folder.load(&format!("{region}{loss}")).unwrap();
    assert!(voxels.palette.len() < 1000);
    let material = |voxel: usize| &voxels.palette[voxels.entries[voxel] as usize].material;
    assert_eq!(*material(0), Material::new(speeds[0].into(), 1850.0).attenuation(300.0, 1e6, 1.0));
    (0..grid.count()).for_each(|i| assert_near(material(i).sound_speed / f64::from(speeds[i]), 1.0, 5e-4));

    for (axes, density, cause) in [(CUBES, 1850_f32, "differs"), (OBLIQUE, 1.85, "kg/m^3"), (OBLIQUE, 0.0, "holds 0")] {
        folder.volume("d.nii", &centred(grid.shape, axes), &vec![density; grid.count()]);
        assert_refused(folder.load(&format!("{region}maps.density = 'd.nii'")), &["maps.density", "d.nii", cause]);
    }
}
