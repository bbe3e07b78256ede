//! Results on a scan's own grid.

use rayon::prelude::*;

use super::folder::Folder;
use crate::Result;
use crate::scan::{Grid, Volume};

pub(super) const STEMS: [&str; 5] = ["amplitude", "peak_negative", "intensity", "max_temperature", "cem43"];

/// The field at the centres of the voxels of a case's first scan. It is zero outside the domain.
#[derive(Clone, Debug)]
pub struct ScanField {
    /// That of the scan.
    pub grid: Grid,
    /// Of the fundamental, in Pa.
    pub amplitude: Vec<f32>,
    /// How far the pressure falls below zero, unless the wave is a sine and that is the amplitude.
    pub peak_negative: Option<Vec<f32>>,
    /// As [`super::Fields::intensity`].
    pub intensity: Vec<f32>,
    /// After heating: the highest temperature, in Celsius.
    pub max_temperature: Option<Vec<f32>>,
    /// After heating: the thermal dose, in minutes.
    pub cem43: Option<Vec<f32>>,
    /// One of [`super::Metrics::tissue_codes`], outside the domain too.
    pub tissues: Vec<i16>,
}

impl ScanField {
    /// Each list of numbers but the tissues, with the stem of its file's name.
    pub fn arrays(&self) -> Vec<(&'static str, &Vec<f32>)> {
        let Self { amplitude, peak_negative, intensity, max_temperature, cem43, .. } = self;
        let fields =
            [Some(amplitude), peak_negative.as_ref(), Some(intensity), max_temperature.as_ref(), cem43.as_ref()];
        STEMS.into_iter().zip(fields).filter_map(|(name, values)| Some((name, values?))).collect()
    }

    /// Writes its NIfTI files, and returns their names.
    pub(super) fn stage(&self, folder: &Folder) -> Result<Vec<String>> {
        let field = |(name, values): (_, &Vec<f32>)| {
            folder.stage(&format!("{name}.nii.gz"), |file| Volume::write_gzip(&self.grid, values, file))
        };
        let tissues = |name| folder.stage(name, |file| Volume::write_gzip(&self.grid, &self.tissues, file));
        self.arrays().into_par_iter().map(field).chain(rayon::iter::once("tissues.nii.gz").map(tissues)).collect()
    }
}
