//! Writes the result files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Instant;

use fem_core::space::Lattice;
use meshes::vtk::{self, Array};
use rayon::iter::once;
use rayon::prelude::*;
use serde::Serialize;

use super::folder::Folder;
use super::{Fields, GridField, MeshField, Outcome, Summary};
use crate::case::Precision;
use crate::picture::focus_png;
use crate::{Result, report};

impl Fields {
    /// Hands the named arrays to `write`, in the precision in which they were computed.
    fn with_arrays(&self, precision: Precision, write: impl FnOnce(&[Array]) -> io::Result<()>) -> io::Result<()> {
        let named = self.arrays();
        let narrow = |values: &[f64]| {
            (precision == Precision::F32).then(|| values.par_iter().map(|&x| x as f32).collect::<Vec<_>>())
        };
        let narrowed: Vec<_> = named.iter().map(|(_, values)| narrow(values)).collect();
        let mask: Option<Vec<u8>> =
            self.inside.contains(&false).then(|| self.inside.iter().map(|&inside| inside.into()).collect());
        let arrays = named.iter().zip(&narrowed).map(|((name, wide), narrow)| match narrow {
            Some(narrow) => Array::new(name, narrow),
            None => Array::new(name, wide),
        });
        write(&arrays.chain(mask.as_ref().map(|mask| Array::new("inside", mask))).collect::<Vec<_>>())
    }
}

impl MeshField {
    fn stage(&self, folder: &Folder, name: &str, precision: Precision) -> Result<String> {
        let Self { degree, points, connectivity, fields } = self;
        folder.stage(name, |file| {
            fields.with_arrays(precision, |arrays| vtk::write_lagrange(file, *degree, points, connectivity, arrays))
        })
    }
}

impl Outcome {
    /// Writes the result files into a folder, and returns their names. A `.pvd` file stands for its frames, and a
    /// `.pvtu` file for its pieces.
    pub fn save(&self, folder: impl Into<PathBuf>) -> Result<Vec<String>> {
        let folder = Folder::new(folder, self.team)?;
        super::check_inputs(&self.summary.case, &folder.path)?;
        let (start, precision) = (Instant::now(), self.summary.precision);
        let pieces = self.stage_pieces(&folder)?;
        if !self.team.is_first() {
            return Ok(Vec::new());
        }
        let image = |GridField { name, lattice, fields }: &GridField| {
            let Lattice { origin, spacing, shape } = *lattice;
            folder.stage(&format!("{name}.vti"), |file| {
                fields.with_arrays(precision, |arrays| vtk::write_image(file, origin, spacing, shape, arrays))
            })
        };
        let cells = |mesh: &MeshField| match &pieces[..] {
            [] => mesh.stage(&folder, "field.vtu", precision),
            pieces => folder.stage("field.pvtu", |file| {
                mesh.fields.with_arrays(precision, |arrays| vtk::write_pieces(file, pieces, arrays))
            }),
        };
        let probes = |_| folder.stage("probes.csv", |file| self.write_probes(file));
        let picture = |name| {
            folder.stage(name, |file| {
                file.write_all(&focus_png(&self.figures.slices, &self.title()).map_err(io::Error::other)?)
            })
        };
        let report = |name| folder.stage(name, |file| file.write_all(report::html(self)?.as_bytes()));
        let files = self.grids.par_iter().map(image).chain(self.mesh.par_iter().map(cells));
        let files = files.chain(self.probes.first().into_par_iter().map(probes));
        let files = files.chain(once("focus.png").map(picture)).chain(once("report.html").map(report));
        let (names, volumes) =
            rayon::join(|| files.collect::<Result<Vec<_>>>(), || self.scan.as_ref().map(|scan| scan.stage(&folder)));
        let mut names = [names?, volumes.transpose()?.unwrap_or_default()].concat();
        for series in &self.snapshots {
            names.push(series.stage(&folder)?);
        }
        for phases in &self.phases {
            names.push(folder.stage(&super::phases::file_name(phases.source), |file| phases.write(file))?);
        }

        #[derive(Serialize)]
        struct Listed<'a> {
            #[serde(flatten)]
            summary: Summary,
            files: &'a [String],
        }
        let (mut summary, writing) = (self.summary.clone(), start.elapsed().as_secs_f64());
        (summary.seconds.output, summary.seconds.total) =
            (summary.seconds.output + writing, summary.seconds.total + writing);
        let json = |file: &mut BufWriter<File>| {
            serde_json::to_writer_pretty(&mut *file, &Listed { summary, files: &names })
                .map_err(io::Error::from)
                .and_then(|()| writeln!(file))
        };
        names.push(folder.stage("summary.json", json)?);
        fs::create_dir_all(&folder.path).map_err(|error| folder.fault("", error))?;
        self.snapshots.iter().try_for_each(|series| series.publish(&folder))?;
        pieces.iter().chain(&names).try_for_each(|name| folder.publish(name))?;
        self.checkpoints.iter().for_each(|checkpoints| checkpoints.discard());
        Ok(names)
    }

    /// If several ranks have the field on the mesh, each stages its piece. Returns their names.
    fn stage_pieces(&self, folder: &Folder) -> Result<Vec<String>> {
        let (team, Some(mesh)) = (self.team, self.mesh.as_ref().filter(|_| self.team.size() > 1)) else {
            return Ok(Vec::new());
        };
        let name = format!("field_{}.vtu", team.rank());
        let staged =
            (!mesh.connectivity.is_empty()).then(|| mesh.stage(folder, &name, self.summary.precision)).transpose()?;
        Ok(team.all(staged).into_iter().flatten().collect())
    }

    fn title(&self) -> String {
        format!("Focus: {}", self.summary.focus)
    }

    fn write_probes(&self, file: impl Write) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(file);
        table.write_record(["time"].into_iter().chain(self.probes.iter().map(|probe| probe.name.as_str())))?;
        for step in 0..=self.summary.steps {
            let pressures = self.probes.iter().map(|probe| probe.pressure[step]);
            table
                .serialize([step as f64 * self.summary.time_step].into_iter().chain(pressures).collect::<Vec<f64>>())?;
        }
        table.flush()
    }
}
