//! A rank's share of some lists of values, each of which has a key that is the same on any number of ranks.
//!
//! For each list a piece has the number of runs of keys, the first key and the length of each, and then their values in
//! the run's precision. Counts have 64 bits, and everything is little-endian.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use fem_core::space::Run;
use fem_mpi::Team;

use super::manifest::Sealed;
use crate::case::Precision;
use crate::{Error, Result};

/// The values that are converted at a time.
const CHUNK: usize = 1 << 16;

/// Writes a piece. A fault waits for [`Self::finish`], so that all ranks go through the same steps.
pub struct Writer {
    file: io::Result<File>,
    name: String,
    precision: Precision,
    sum: crc32fast::Hasher,
    waiting: Vec<u8>,
}

impl Writer {
    pub(super) fn create(folder: &Path, name: String, precision: Precision) -> Self {
        let file = fs::create_dir_all(folder).and_then(|()| File::create_new(folder.join(&name)));
        Self { file, name, precision, sum: crc32fast::Hasher::new(), waiting: Vec::new() }
    }

    fn flush(&mut self) {
        self.sum.update(&self.waiting);
        if let Ok(Err(error)) = self.file.as_mut().map(|file| file.write_all(&self.waiting)) {
            self.file = Err(error);
        }
        self.waiting.clear();
    }

    /// Adds those values of a list that are in some runs.
    pub fn list(&mut self, runs: &[Run], values: &[f64]) {
        let counts = [runs.len()].into_iter().chain(runs.iter().flat_map(|run| [run.key, run.length]));
        self.waiting.extend(counts.flat_map(|count| (count as u64).to_le_bytes()));
        for chunk in runs.iter().flat_map(|run| values[run.indices()].chunks(CHUNK)) {
            match self.precision {
                Precision::F32 => self.waiting.extend(chunk.iter().flat_map(|&value| (value as f32).to_le_bytes())),
                Precision::F64 => self.waiting.extend(chunk.iter().flat_map(|value| value.to_le_bytes())),
            }
            if self.waiting.len() > 16 * CHUNK {
                self.flush();
            }
        }
    }

    pub(super) fn finish(mut self) -> io::Result<Sealed> {
        self.flush();
        self.file?.sync_all().map(|()| Sealed { name: self.name, crc32: self.sum.finalize() })
    }
}

/// Reads lists in the order in which they were written, from pieces whose checksums are right.
pub struct Reader {
    pieces: Vec<(PathBuf, BufReader<File>)>,
    precision: Precision,
}

impl Reader {
    /// As many ranks as wrote the pieces each need only their own.
    pub(super) fn open(mut paths: Vec<PathBuf>, team: Team, precision: Precision) -> Result<Self> {
        if paths.len() == team.size() {
            paths = vec![paths.swap_remove(team.rank())];
        }
        let open = |path: PathBuf| {
            File::open(&path).map_err(|error| fault(&path, error)).map(|file| (path, BufReader::new(file)))
        };
        Ok(Self { pieces: paths.into_iter().map(open).collect::<Result<_>>()?, precision })
    }

    /// The next list, as `length` values with the given keys. The others are zero.
    pub fn list(&mut self, runs: &[Run], length: usize) -> Result<Vec<f64>> {
        // The length of a probe's run comes from the manifest, so it is not trusted with an allocation.
        let bytes: u64 = self.pieces.iter().flat_map(|piece| piece.1.get_ref().metadata()).map(|file| file.len()).sum();
        let lacking = fault(&self.pieces[0].0, "it lacks some of this run's values");
        if runs.iter().any(|run| run.length as u64 > bytes) {
            return Err(lacking);
        }
        let (mut values, mut is_found) = (vec![0.0; length], vec![false; length]);
        let mut sorted = runs.to_vec();
        sorted.sort_by_key(|run| run.key);
        // Runs may overlap, so each comes with the furthest that it or an earlier one reaches.
        let mut reaches: Vec<usize> = sorted.iter().map(|run| run.key + run.length).collect();
        (1..reaches.len()).for_each(|i| reaches[i] = reaches[i].max(reaches[i - 1]));
        for (path, file) in &mut self.pieces {
            let mut read = || {
                let stored =
                    (0..count(file)?).map(|_| Ok([count(file)?, count(file)?])).collect::<io::Result<Vec<_>>>()?;
                // A point on a face is sampled from each side, and each gets its own bits back if it can.
                let is_same = stored.iter().copied().eq(runs.iter().map(|run| [run.key, run.length]));
                for (index, [first, length]) in stored.into_iter().enumerate() {
                    for key in (first..first.saturating_add(length)).step_by(CHUNK) {
                        let chunk = numbers(file, self.precision, CHUNK.min(length - (key - first)))?;
                        let end = key.saturating_add(chunk.len());
                        let near = if is_same {
                            &runs[index..=index]
                        } else {
                            &sorted[reaches.partition_point(|&end| end <= key)..]
                        };
                        for run in near.iter().take_while(|run| run.key < end) {
                            for shared in run.key.max(key)..(run.key + run.length).min(end) {
                                let place = run.index + shared - run.key;
                                (values[place], is_found[place]) = (chunk[shared - key], true);
                            }
                        }
                    }
                }
                Ok(())
            };
            read().map_err(|error: io::Error| fault(path, error))?;
        }
        match runs.iter().all(|run| !is_found[run.indices()].contains(&false)) {
            true => Ok(values),
            false => Err(lacking),
        }
    }
}

fn fault(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("{}: the checkpoint cannot be read: {cause}", path.display()))
}

fn count(file: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 8];
    file.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes) as usize)
}

fn numbers(file: &mut impl Read, precision: Precision, count: usize) -> io::Result<Vec<f64>> {
    let mut bytes = vec![0; count * if precision == Precision::F32 { 4 } else { 8 }];
    file.read_exact(&mut bytes)?;
    Ok(match precision {
        Precision::F32 => bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
        Precision::F64 => bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect(),
    })
}
