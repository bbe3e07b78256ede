//! Turns sources into loads on the nodes.

use std::cell::LazyCell;
use std::f64::consts::TAU;

use fem_core::pass::PAGE;
use fem_core::space::Location;
use fem_core::{Coefficient, Point};
use num_complex::Complex64;
use rayon::prelude::*;

use super::spread::{Shares, Spreader};
use super::{Cells, Emission, Site, material_of};
use crate::Result;
use crate::case::{Case, Material, SourceKind};
use crate::device::free_on_host;
use crate::signal::{Delayed, Load, Loads, Signal, expand};
use crate::transducer::{Scan, Transducer};
use crate::wave::Wave;

/// The most signals, of different frequency or length, that a case's sources may have.
const MAX_SIGNALS: usize = 16;
/// The most patterns that the delays of a case's sources may take.
const MAX_DELAYED: usize = 256;

/// If this rank owns the node with a key: its number here, and what its load is multiplied by to give its force per
/// unit mass.
fn per_mass(wave: &Wave, key: u32) -> Option<(u32, f64)> {
    let node = wave.operator.space().own_node(key as usize)?;
    Some((node as u32, wave.operator.inverse_mass_at(node) * f64::from(!wave.holds(node))))
}

/// This rank's share of some loads, as forces per unit mass.
fn forces(wave: &Wave, shares: Shares, strength: f64) -> Shares {
    shares
        .into_iter()
        .filter_map(|(key, area)| per_mass(wave, key).map(|(node, scale)| (node, strength * area * scale)))
        .collect()
}

fn locate_target(case: &Case, cells: &Cells, index: usize, target: Point) -> Result<Location> {
    let outside = || case.fault(&format!("sources.{index}.target"), format!("{target:?} m is outside the mesh"));
    if cells.paint.as_ref().is_some_and(|paint| paint.kinds[cells.kind(0, target)].is_void()) {
        return Err(
            case.fault(&format!("sources.{index}.target"), format!("{target:?} m is in air, which no sound reaches"))
        );
    }
    cells.space.locate(target).ok_or_else(outside)
}

/// The loads of sheets that send out different copies of a signal, given each sheet's shares and strength.
fn delayed(
    wave: &Wave,
    signal: &Signal,
    copies: &[Delayed],
    sheets: Vec<(Shares, f64)>,
    most: usize,
) -> std::result::Result<Vec<Load>, String> {
    let kept = expand(signal, copies, most).ok_or_else(|| {
        let periods = signal.frequency * copies.iter().map(|copy| copy.delay).fold(0.0, f64::max);
        let excess = format!("its delays of up to {periods:.0} periods take the case beyond {MAX_DELAYED} patterns");
        format!("{excess}: steer less far, or use a longer pulse")
    })?;
    let sheets: Vec<Shares> = sheets.into_par_iter().map(|(shares, strength)| forces(wave, shares, strength)).collect();
    // Each pattern stores every page that a sheet touches.
    let mut is_touched = vec![false; wave.operator.space().nodes().div_ceil(PAGE)];
    sheets.iter().flatten().for_each(|entry| is_touched[entry.0 as usize / PAGE] = true);
    let each: usize = is_touched.iter().map(|&is_touched| 4 + 8 * PAGE * usize::from(is_touched)).sum();
    let (needed, free) = ((kept.len() * each) as f64 / 1e9, free_on_host().map_err(|error| error.to_string())? / 1e9);
    if needed > free {
        return Err(format!("its {} delayed patterns need {needed:.1} GB, and {free:.1} GB are free", kept.len()));
    }
    let load = |(copy, shares): (Delayed, Vec<f64>)| {
        let entries =
            sheets.iter().zip(shares).flat_map(|(sheet, share)| sheet.iter().map(move |e| (e.0, share * e.1)));
        let pattern = Coefficient::sparse(wave.operator.space().nodes(), entries);
        Load { pattern, signal: signal.clone(), derivative: true, copy }
    };
    Ok(kept.into_par_iter().map(load).collect())
}

/// All sources' loads. Those with one signal and no delays share at most four patterns, however many they are.
pub fn loads(case: &Case, cells: &Cells, wave: &Wave, emissions: &[Emission]) -> Result<Loads> {
    let materials: Vec<&Material> = case.materials.values().collect();
    let spreader = LazyCell::new(|| Spreader::new(case, cells));
    // For each signal: the phase that the others are measured from, and the entries that follow the signal and its
    // derivative, in phase and a quarter period ahead.
    type Entries = [[Vec<(u32, f64)>; 2]; 2];
    let mut groups: Vec<(Signal, f64, Entries)> = Vec::new();
    let mut loads = Vec::new();
    for (index, (source, emission)) in case.sources.iter().zip(emissions).enumerate() {
        let Emission { site, pressure, weights, .. } = emission;
        let (signal, fault) = (Signal::of(source), |message| case.fault(&format!("sources.{index}"), message));
        let group = groups.iter().position(|group| group.0 == signal).unwrap_or_else(|| {
            groups.push((signal.clone(), source.phase, Entries::default()));
            groups.len() - 1
        });
        if group == MAX_SIGNALS {
            return Err(fault(format!(
                "a case can have {MAX_SIGNALS} different signals, or pairs of frequency and cycles"
            )));
        }
        let (_, phase, entries) = &mut groups[group];
        let drive = Complex64::from_polar(2.0 * pressure, source.phase - *phase);
        let mut add = |order: usize, key: u32, load: Complex64| {
            let Some((node, scale)) = per_mass(wave, key) else { return };
            let value = drive * load * scale;
            let parts = [value.re, value.im].into_iter().zip(&mut entries[order]);
            parts.for_each(|(part, list)| list.extend((part != 0.0).then_some((node, part))));
        };
        if let SourceKind::Array(array) = &source.kind {
            array.target.map(|target| locate_target(case, cells, index, target)).transpose()?;
        }
        if let Some(transducer) = Transducer::of(source) {
            // A sheet of monopoles makes the normal velocity jump by twice its own.
            let Material { density, sound_speed, .. } = *materials[usize::from(site.material)];
            let wavelength = sound_speed / source.frequency;
            let (parts, weights) = match &source.kind {
                SourceKind::Hologram(hologram) => {
                    (spreader.scan(&Scan::new(hologram), wavelength), &[Complex64::ONE, Complex64::I][..])
                }
                _ => (spreader.sheets(&transducer, wavelength), &weights[..]),
            };
            let sheets = parts.map_err(fault)?.into_iter().zip(weights);
            if let Some(copies) = emission.copies(source) {
                let sheets = sheets.map(|(shares, w)| (shares, 2.0 * pressure * w.norm() / (density * sound_speed)));
                let most = MAX_DELAYED - loads.len();
                loads.extend(delayed(wave, &signal, &copies, sheets.collect(), most).map_err(fault)?);
                continue;
            }
            for (shares, weight) in sheets {
                shares.into_iter().for_each(|(node, area)| add(1, node, weight * (area / (density * sound_speed))));
            }
        }
        let driven: Vec<_> = cells.driven[index].par_iter().map(|&face| (face, cells.space.face_nodes(face))).collect();
        for (face, nodes) in driven {
            // The wave that comes in has the slope (d/dt + alpha c) p / c. The wall takes as much again away.
            let material = materials[usize::from(cells.materials.at(&cells.space, face.cell as usize))];
            for node in nodes {
                add(0, node.node, (node.area * material.attenuation_at(source.frequency) / material.density).into());
                add(1, node.node, (node.area / (material.density * material.sound_speed)).into());
            }
        }
    }
    for (signal, phase, entries) in groups {
        for (order, parts) in entries.into_iter().enumerate() {
            for (quarters, entries) in parts.into_iter().enumerate() {
                let (pattern, signal) = (Coefficient::sparse(cells.share.space().nodes(), entries), signal.clone());
                let copy = Delayed::turned(phase + quarters as f64 * TAU / 4.0);
                loads.extend((!pattern.is_zero()).then_some(Load { pattern, signal, derivative: order == 1, copy }));
            }
        }
    }
    Ok(Loads(loads))
}

/// For a case of one array: the load of a point at its target that moves as its elements do, and their shares.
pub fn reverse(case: &Case, cells: &Cells, wave: &Wave, site: &Site, target: Point) -> Result<(Loads, Vec<Shares>)> {
    let (source, Material { density, sound_speed, .. }) = (&case.sources[0], material_of(case, site.material));
    let (wavelength, transducer) = (sound_speed / source.frequency, Transducer::of(source).expect("it is an array"));
    let shares = Spreader::new(case, cells).sheets(&transducer, wavelength);
    // This gives about 1 Pa a wavelength away.
    let point = (locate_target(case, cells, 0, target)?, 2.0 * wavelength * wavelength / (density * sound_speed));
    let pattern =
        Coefficient::sparse(cells.share.space().nodes(), forces(wave, cells.space.point_loads(vec![point]), 1.0));
    let load = Load { pattern, signal: Signal::of(source), derivative: true, copy: Delayed::turned(0.0) };
    Ok((Loads(vec![load]), shares.map_err(|message| case.fault("sources", message))?))
}
