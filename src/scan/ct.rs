//! From Hounsfield units to tissues and their materials.

use std::array::from_fn;
use std::ops::RangeInclusive;

use fem_core::vector::{ravel, unravel};
use rayon::prelude::*;

use super::head::{self, Tissue};
use super::voxels::Sample;
use super::{Entry, Volume, Voxels};
use crate::case::{Attenuation, Case, Ct, Material, Perfusion};

/// A scan in Hounsfield units has air in this range. Lower values are padding, which a scan with an offset has too.
const AIR: RangeInclusive<f32> = -1200.0..=-800.0;
/// Only teeth and metal are above this.
const DENSEST_BONE: f32 = 3500.0;

pub fn voxels(case: &Case, ct: &Ct, volume: Volume) -> Result<Voxels, String> {
    let [air, skull] = ct.thresholds().map(|threshold| threshold as f32);
    check_scale(ct, &volume)?;
    let classify = |&value: &f32| match value {
        _ if value < air => Tissue::Air,
        _ if value < skull => Tissue::Soft,
        _ => Tissue::Skull,
    };
    let mut tissues: Vec<Tissue> = volume.values.par_iter().map(classify).collect();
    head::isolate(&volume.grid, &mut tissues);
    check_padding(&volume, &tissues)?;

    let (table, mapped) = (ct.mapping.table(), !case.materials.contains_key(Ct::SKULL));
    let sample = |voxel: usize| match tissues[voxel] {
        Tissue::Outside => None,
        Tissue::Skull if mapped => {
            let values = table.at(volume.values[voxel].into()).map(|value| value as f32);
            Some(Sample { tissue: Tissue::Skull as u8, values })
        }
        tissue => Some(Sample::uniform(tissue as u8)),
    };
    Voxels::gather(&volume.grid, sample, |tissue, [sound_speed, density, loss]| {
        let Attenuation { at, power, .. } = table.attenuation;
        // docs/scans.md has the sources of these values.
        let (name, standard) = match tissue {
            _ if tissue == Tissue::Air as u8 => (Ct::AIR, Material::new(343.0, 1.2).b_over_a(0.4)),
            _ if tissue == Tissue::Soft as u8 => {
                (Ct::SOFT_TISSUE, Material::new(1550.0, 1045.0).attenuation(0.59 * Ct::DB_CM, 1e6, 1.2).b_over_a(6.7))
            }
            _ => (Ct::SKULL, Material::new(sound_speed, density).attenuation(loss, at, power).b_over_a(374.0)),
        };
        let [conductivity, specific_heat, perfusion] = match name {
            Ct::AIR => [0.026, 1006.0, 0.0],
            Ct::SOFT_TISSUE => [0.51, 3630.0, 559.0],
            _ => [0.315, 1793.5, 20.0],
        };
        let absorbed_fraction = ct.skull_absorbed_fraction.filter(|_| name == Ct::SKULL);
        let standard =
            Material { absorbed_fraction, ..standard }.conductivity(conductivity).specific_heat(specific_heat);
        let standard = standard.perfusion(Perfusion::ml_per_min_per_kg(perfusion));
        Entry { material: case.materials.get(name).cloned().unwrap_or(standard), tissue: name.into() }
    })
}

/// Refuses a scan whose values cannot be what the mapping takes them for.
fn check_scale(ct: &Ct, volume: &Volume) -> Result<(), String> {
    let ([air, skull], &Volume { min, max, bits, .. }) = (ct.thresholds(), volume);
    let count_from = |level: f32| volume.values.par_iter().filter(|&&value| value >= level).count();
    let cause = if bits == 8 {
        "it is 8-bit, which cannot hold them".into()
    } else if ct.air_threshold.is_none() && !volume.values.par_iter().any(|value| AIR.contains(value)) {
        format!("it has no air, which is near -1000; if it is a CT without air, give `air_threshold = {air}`")
    } else if max < skull {
        format!("it has no bone, which starts at {skull}")
    } else if 2 * count_from(DENSEST_BONE) > count_from(air as f32) {
        format!("most of its tissue is above {DENSEST_BONE}, denser than any bone")
    } else {
        return Ok(());
    };
    Err(format!("the mapping needs Hounsfield units, but the scan runs from {min:.0} to {max:.0} and {cause}"))
}

/// Refuses a scan that was resliced with zeros beyond its field of view, if they shut in the air around the head. They
/// pass for soft tissue, so that air would stay air and reflect the whole beam.
fn check_padding(volume: &Volume, tissues: &[Tissue]) -> Result<(), String> {
    let shape = volume.grid.shape;
    let corner = |index| ravel(from_fn(|d| unravel(index, [2; 3])[d] * (shape[d] - 1)), shape);
    let count = |wanted| tissues.par_iter().filter(|&&tissue| tissue == wanted).count();
    if (0..8).any(|index| volume.values[corner(index)] == 0.0) && count(Tissue::Air) > count(Tissue::Skull) {
        return Err(
            "the scan is padded with 0, which is tissue and shuts in the air around the head: pad it with -1000".into(),
        );
    }
    Ok(())
}
