//! The tissues of a synthetic head.

use fem_core::vector::{norm, sub};
use sonofem::case::{Domain, Mapping, Material, Perfusion, Region, Source};
use sonofem::scan::CLEAR;
use sonofem::{Case, Device, Simulation};

use crate::*;

const K_PLAN: &str = "ct = 'ct.nii'\nmapping = 'k-plan'\n";

/// The tissue and the Hounsfield units at a point in mm. The head is a ball with a dimple and a sealed air cell. A
/// sinus opens through a duct 12 mm wide, a wide throat runs down, and a couch stands close by.
fn head(point: Point) -> (&'static str, i16) {
    let ([x, y, z], radius) = (point, norm(point));
    let within = |centre: Point, reach: f64| norm(sub(point, centre)) < reach;
    let (duct, throat) = (x > 20.0 && y.hypot(z) < 6.0, z < -10.0 && x.hypot(y) < 13.0);
    match radius {
        _ if (-47.0..-44.0).contains(&y) => ("background", if y < -45.0 && x > 30.0 { 400 } else { 50 }),
        40.0.. => ("background", if z > 42.0 { -3024 } else { -1000 }),
        _ if within([0.0, 0.0, 41.0], 2.5) => ("background", -1000),
        _ if within([22.0, 0.0, 0.0], 11.0) || within([0.0, 33.0, 0.0], 2.0) || duct || throat => ("air", -1000),
        30.0..36.0 => ("skull", (1200.0 + 25.0 * x) as i16),
        _ => ("soft_tissue", (10.0 + y) as i16),
    }
}

fn scanned(grid: &Grid) -> Folder {
    let folder = Folder::new();
    folder.volume("ct.nii", grid, &centres(grid).map(|point| head(point).1).collect::<Vec<_>>());
    folder
}

#[test]
fn a_head_with_an_open_sinus_gives_its_tissues_and_values() {
    // This scan cuts through the throat, and ends just above the scalp.
    let cut = Grid::new([90, 96, 66], [-44.5 * MM, -49.5 * MM, -24.5 * MM], CUBES.map(|axis| axis.map(|x| x * MM)));
    for (grid, whole) in [(cut.unwrap(), false), (centred([181, 130, 70], OBLIQUE), true)] {
        let voxels = scanned(&grid).load(K_PLAN).unwrap();
        let (names, codes) = voxels.tissues();
        assert_eq!(names, ["background", "soft_tissue", "skull", "air"]);
        let used: std::collections::HashSet<_> = voxels.entries.iter().filter(|&&entry| entry != CLEAR).collect();
        assert_eq!(used.len(), voxels.palette.len());
        for ((point, code), &entry) in centres(&grid).zip(codes).zip(&voxels.entries) {
            let ((tissue, hounsfield), found) = (head(point), &names[usize::from(code)]);
            // The water reaches a little way into a narrow opening, and the ball rolls into a wide one.
            let (mouth, throat) = (point[0] > 30.0, whole && point[2] < -5.0 && point[0].hypot(point[1]) < 15.0);
            let open = tissue == "air" && (mouth || throat) && found == "background";
            assert!(found == tissue || open, "{found} at {point:?}");
            if tissue == "skull" {
                let (hounsfield, material) = (f64::from(hounsfield), &voxels.palette[entry as usize].material);
                let density = match hounsfield {
                    ..1000.0 => 1060.0 + (hounsfield - 60.0) * 470.0 / 940.0,
                    _ => (1530.0 + (hounsfield - 1000.0) * 620.0 / 950.0).min(2150.0),
                };
                assert_near(material.density / density, 1.0, 5e-4);
                assert_near(material.sound_speed / (1.33 * density + 167.0), 1.0, 5e-4);
                assert_near(material.attenuation_at(5e5), 76.561, 1e-3);
            }
        }
        let values = |point| entry_at(&voxels, point).map(|entry| (entry.material.sound_speed, entry.material.density));
        assert_eq!([values([0.0; 3]), values([25.0, 0.0, 0.0])], [Some((1550.0, 1045.0)), Some((343.0, 1.2))]);
    }
}

#[test]
fn a_case_sets_its_own_table_thresholds_and_tissues() {
    let folder = scanned(&centred([50; 3], CUBES.map(|axis| axis.map(|x| 2.0 * x))));
    let table = "ct = 'ct.nii'\nskull_threshold = 600\nskull_absorbed_fraction = 0.2\n[medium.regions.mapping]\nhounsfield = [0, 2000]
        density = [1000, 2000]\nsound_speed = 2500\nattenuation = { value = [0, 80], at = 5e5, power = 1 }";
    let voxels = folder.load(table).unwrap();
    let wanted = Material::new(2500.0, 1612.5).attenuation(49.0, 5e5, 1.0).b_over_a(374.0);
    let wanted = wanted.conductivity(0.315).specific_heat(1793.5).perfusion(Perfusion::ml_per_min_per_kg(20.0));
    assert_eq!(entry_at(&voxels, [1.0, 1.0, 33.0]).unwrap().material, wanted.absorbed_fraction(0.2));
    assert_eq!(entry_at(&voxels, [-33.0, 1.0, 1.0]).unwrap().tissue, "soft_tissue");

    let own = [("soft_tissue", 1560.0), ("skull", 2800.0), ("air", 1500.0)]
        .map(|(name, speed)| Entry { material: Material::new(speed, 1000.0), tissue: name.into() });
    let case = own.iter().fold(folder.case(K_PLAN).unwrap(), |case, e| case.material(&e.tissue, e.material.clone()));
    assert_eq!(Voxels::load(&case, 0).unwrap().palette, own);
}

#[test]
fn zeros_that_shut_in_the_air_around_a_head_are_refused() {
    let (folder, grid) = (Folder::new(), centred([60; 3], CUBES.map(|axis| axis.map(|x| 2.0 * x))));
    let padded = |padding| {
        let value = |p: Point| if p[2] < -25.0 || p.iter().any(|x| x.abs() > 54.0) { padding } else { head(p).1 };
        folder.volume("ct.nii", &grid, &centres(&grid).map(value).collect::<Vec<_>>());
        folder.load(K_PLAN)
    };
    assert_refused(padded(0), &["ct.nii", "padded with 0", "-1000"]);
    assert!(entry_at(&padded(-1000).unwrap(), [1.0, 1.0, 47.0]).is_none());
}

#[test]
fn a_scan_that_is_not_in_hounsfield_units_is_refused() {
    let (folder, grid) = (Folder::new(), centred([1, 1, 4], CUBES));
    for (values, cause) in [
        ([-1000_i16, 0, 40, 90], "no bone"),
        ([-900, 5000, 9000, 300], "denser"),
        ([-2000, 24, 1060, 2500], "no air"),
        ([24, 1024, 1060, 2500], "no air"),
    ] {
        folder.volume("ct.nii", &grid, &values);
        assert_refused(folder.load(K_PLAN), &["medium.regions.0.ct", "ct.nii", "Hounsfield", cause]);
    }
    assert_eq!(folder.load(&format!("{K_PLAN}air_threshold = -250")).unwrap().tissues().1, [1, 2, 2, 2]);
    let Some(shared) = common::shared("data/volumes") else { return };
    for (name, cause) in [("clinical-scct.nii", "8-bit"), ("anatomical.nii", "no air")] {
        let path = std::path::absolute(shared.join(name)).unwrap();
        assert_refused(folder.load(&format!("ct = {path:?}\nmapping = 'k-plan'")), &[name, "Hounsfield", cause]);
    }
}

#[test]
fn a_material_that_misses_a_tissues_name_brings_a_warning() {
    let folder = scanned(&centred([100; 3], CUBES));
    let case = Case::new(Domain::cuboid([0.0, 0.0, 30.0 * MM], [5.0 * MM, 5.0 * MM, 45.0 * MM]), "water")
        .material("water", Material::new(1500.0, 1000.0))
        .region(Region::ct(folder.0.path().join("ct.nii"), Mapping::KPlan))
        .source(Source::piston([0.0, 0.0, 45.0 * MM], [0.0, 0.0, -1.0], 4.0 * MM).frequency(1e5).pressure(1e4));
    for (name, is_idle) in [("skull", false), ("skul", true)] {
        let case = case.clone().material(name, Material::new(2800.0, 1850.0));
        let warnings = Simulation::new(&case, Device::Cpu).unwrap().estimate().warnings.concat();
        assert_eq!(warnings.contains(&format!("materials.{name}: lies nowhere")), is_idle, "{warnings}");
    }
}
