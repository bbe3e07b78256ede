//! The file that describes a run's checkpoint: a line with its version and its checksum, and then JSON.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Discretisation;
use crate::{Error, Result};

/// The version of a checkpoint's layout.
const VERSION: u32 = 1;
const TITLE: &str = "sonofem checkpoint";

/// A file beside the manifest, with its checksum.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sealed {
    pub name: String,
    pub crc32: u32,
}

/// The CRC-32 of a file.
pub fn checksum(path: &Path) -> io::Result<u32> {
    let (mut file, mut sum) = (BufReader::with_capacity(1 << 20, File::open(path)?), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        let count = bytes.len();
        sum.update(bytes);
        file.consume(count);
    }
    Ok(sum.finalize())
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("{}: the checkpoint is damaged: {cause}. Leave `--resume` out to start again", path.display()))
}

impl Sealed {
    /// Gives a file a lasting name in a folder.
    pub fn keep(from: &Path, folder: &Path, name: String) -> io::Result<Self> {
        let path = folder.join(&name);
        crate::outcome::link(from, &path)?;
        File::open(&path)?.sync_all()?;
        Ok(Self { name, crc32: checksum(&path)? })
    }

    pub fn check(&self, folder: &Path) -> Result<()> {
        let path = folder.join(&self.name);
        match checksum(&path).map_err(|error| damaged(&path, error))? == self.crc32 {
            true => Ok(()),
            false => Err(damaged(&path, "its checksum is wrong")),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// See [`super::identity::of_case`].
    pub case: Value,
    pub discretisation: Discretisation,
    pub step: usize,
    /// What the run keeps on the host.
    pub state: Value,
    /// One for each rank.
    pub pieces: Vec<Sealed>,
    /// The snapshots, by the names that they will have among the results.
    pub frames: BTreeMap<String, Sealed>,
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(|error| damaged(path, error))?;
        let parts = text.split_once('\n').and_then(|(head, body)| {
            let (version, sum) = head.strip_prefix(TITLE)?.trim_start().split_once(' ')?;
            Some((version.parse::<u32>().ok()?, u32::from_str_radix(sum, 16).ok()?, body))
        });
        let manifest: Self = match parts.ok_or_else(|| damaged(path, "its first line is not that of one"))? {
            (version, ..) if version != VERSION => {
                let cause = format!("is a checkpoint of version {version}, and this sonofem reads version {VERSION}");
                return Err(Error::Input(format!("{}: {cause}", path.display())));
            }
            (_, sum, body) if sum != crc32fast::hash(body.as_bytes()) => {
                return Err(damaged(path, "its checksum is wrong"));
            }
            (.., body) => serde_json::from_str(body).map_err(|error| damaged(path, error))?,
        };
        if manifest.pieces.is_empty() || manifest.step as u64 > 1 << 40 {
            return Err(damaged(path, format!("it has {} pieces, at step {}", manifest.pieces.len(), manifest.step)));
        }
        let files = manifest.pieces.iter().chain(manifest.frames.values()).map(|file| &file.name);
        match files.chain(manifest.frames.keys()).find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
            Some(name) => Err(damaged(path, format!("{name:?} is no file's name"))),
            None => Ok(manifest),
        }
    }

    /// Writes it under a `temporary` name, and moves it to its `path` once the disk has it.
    pub fn write(&self, temporary: &Path, path: &Path) -> io::Result<()> {
        let (body, mut file) = (serde_json::to_string(self)? + "\n", File::create(temporary)?);
        file.write_all(format!("{TITLE} {VERSION} {:08x}\n{body}", crc32fast::hash(body.as_bytes())).as_bytes())?;
        file.sync_all()?;
        fs::rename(temporary, path)?;
        // The move should reach the disk before the pieces that it replaces are removed. Not every system can ask that.
        _ = path.parent().map(|folder| File::open(folder).and_then(|folder| folder.sync_all()));
        Ok(())
    }

    /// Whether a file is one of its own.
    pub fn names(&self, name: &str) -> bool {
        let frame = name.splitn(3, '.').nth(2).and_then(|frame| self.frames.get(frame));
        self.pieces.iter().chain(frame).any(|file| file.name == name)
    }
}
