//! Reading NIfTI-1.
//!
//! The `nifti` crate parses the header. Its affine panics on a bad qform and its volumes trust the header's sizes, so
//! both are done here.

use std::array::from_fn;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use fem_core::bulk;
use fem_core::vector::unravel;
use flate2::bufread::MultiGzDecoder;
use nalgebra::{Quaternion, UnitQuaternion};
use nifti::{Endianness, NiftiHeader, NiftiType};
use rayon::prelude::*;

use super::Grid;
use crate::Error;

/// A failure's cause, without the file's name.
type Result<T> = std::result::Result<T, String>;

pub(super) const HEADER_BYTES: usize = 348;
const MAX_VOXELS: u64 = 1 << 30;
/// One thread reads this many voxels at a time, and all threads decode them.
const BLOCK: usize = 1 << 20;
/// The voxels that a task takes.
const TASK: usize = 1 << 14;

/// One finite number for each voxel of a grid.
#[derive(Clone, Debug)]
pub struct Volume {
    /// Where the voxels lie.
    pub grid: Grid,
    /// After the file's scaling, first index fastest.
    pub values: Vec<f32>,
    /// The lowest value. This, `max` and `sum` are taken before the values are rounded to `f32`.
    pub min: f64,
    /// The highest value.
    pub max: f64,
    /// The sum of the values.
    pub sum: f64,
    /// How many bits the file has for each value.
    pub bits: usize,
}

impl Volume {
    /// Whether a path is named like a NIfTI file: `.nii` or `.nii.gz`.
    pub fn is_named(path: impl AsRef<Path>) -> bool {
        let name = path.as_ref().to_string_lossy().to_lowercase();
        name.ends_with(".nii") || name.ends_with(".nii.gz")
    }

    /// Reads a NIfTI-1 file, compressed or not. An error names the file and the cause.
    pub fn read(path: impl AsRef<Path>) -> crate::Result<Self> {
        let path = path.as_ref();
        let volume = open(path).map_err(cause).and_then(|(mut input, most)| read(&mut input, most));
        volume.map_err(|cause| Error::Input(format!("{}: {cause}", path.display())))
    }

    /// The first voxel whose value passes a test, in words.
    pub(super) fn find(&self, test: impl Fn(f32) -> bool + Sync) -> Option<String> {
        let task = self.values.par_chunks(TASK).position_first(|values| values.iter().any(|&value| test(value)))?;
        let index = (task * TASK..self.values.len()).find(|&index| test(self.values[index]))?;
        Some(format!("voxel {:?} holds {}", unravel(index, self.grid.shape), self.values[index]))
    }
}

/// A file's bytes, and the most that there can be.
fn open(path: &Path) -> io::Result<(Box<dyn Read>, u64)> {
    /// Deflate cannot shrink data further.
    const RATIO: u64 = 1032;
    let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
    let length = Some(file.get_ref().metadata()?).filter(|file| file.is_file()).map_or(u64::MAX, |file| file.len());
    Ok(match file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        true => (Box::new(MultiGzDecoder::new(file)), length.saturating_mul(RATIO)),
        false => (Box::new(file), length),
    })
}

fn cause(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "the file is cut off".into(),
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => format!("the file is damaged: {error}"),
        _ => format!("cannot read the file: {error}"),
    }
}

fn read(input: &mut dyn Read, most_bytes: u64) -> Result<Volume> {
    let header = header(input)?;
    let grid = grid(&header)?;
    if grid.count() as u64 > most_bytes {
        return Err(cause(io::ErrorKind::UnexpectedEof.into()));
    }
    let offset = header.vox_offset;
    // Some writers leave the offset at zero, and start the voxels as early as they can.
    if offset != 0.0 && (offset < 352.0 || offset.fract() != 0.0) {
        return Err(format!("the header is damaged: the voxels cannot start at byte {offset}"));
    }
    io::copy(&mut input.take((offset as u64).max(352) - HEADER_BYTES as u64), &mut io::sink()).map_err(cause)?;
    let volume = match header.data_type() {
        Ok(NiftiType::Uint8) => decode(input, &header, grid, |bytes| u8::from_le_bytes(bytes).into()),
        Ok(NiftiType::Int8) => decode(input, &header, grid, |bytes| i8::from_le_bytes(bytes).into()),
        Ok(NiftiType::Uint16) => decode(input, &header, grid, |bytes| u16::from_le_bytes(bytes).into()),
        Ok(NiftiType::Int16) => decode(input, &header, grid, |bytes| i16::from_le_bytes(bytes).into()),
        Ok(NiftiType::Uint32) => decode(input, &header, grid, |bytes| u32::from_le_bytes(bytes).into()),
        Ok(NiftiType::Int32) => decode(input, &header, grid, |bytes| i32::from_le_bytes(bytes).into()),
        Ok(NiftiType::Uint64) => decode(input, &header, grid, |bytes| u64::from_le_bytes(bytes) as f64),
        Ok(NiftiType::Int64) => decode(input, &header, grid, |bytes| i64::from_le_bytes(bytes) as f64),
        Ok(NiftiType::Float32) => decode(input, &header, grid, |bytes| f32::from_le_bytes(bytes).into()),
        Ok(NiftiType::Float64) => decode(input, &header, grid, f64::from_le_bytes),
        Ok(other) => Err(format!("the voxels are of type {other:?}, and only real numbers of up to 64 bits are read")),
        Err(_) => Err(format!("the header is damaged: {} is not a data type", header.datatype)),
    }?;
    // A compressed file's checksum comes last.
    io::copy(&mut input.take(1 << 20), &mut io::sink()).map_err(cause)?;
    match volume.find(|value| !value.is_finite()) {
        Some(voxel) => Err(format!("{voxel}, and every value must be a finite number")),
        None => Ok(volume),
    }
}

fn header(input: &mut dyn Read) -> Result<NiftiHeader> {
    let mut bytes = Vec::new();
    input.take(HEADER_BYTES as u64).read_to_end(&mut bytes).map_err(cause)?;
    let starts_with = |size: u32| bytes.starts_with(&size.to_le_bytes()) || bytes.starts_with(&size.to_be_bytes());
    if starts_with(540) {
        return Err("the file is NIfTI-2, which is not read: save it as NIfTI-1".into());
    }
    match NiftiHeader::from_reader(&bytes[..]) {
        Ok(header) if &header.magic == b"n+1\0" => Ok(header),
        Ok(_) => Err("the file is the header of a .hdr and .img pair: save both as one .nii file".into()),
        Err(_) if starts_with(348) && bytes.len() < HEADER_BYTES => Err(cause(io::ErrorKind::UnexpectedEof.into())),
        Err(_) => Err("the file is not NIfTI".into()),
    }
}

fn grid(header: &NiftiHeader) -> Result<Grid> {
    let sizes = header.dim.get(1..=usize::from(header.dim[0])).unwrap_or_default();
    if sizes.is_empty() || sizes.iter().any(|&size| size as i16 <= 0) {
        return Err(format!("the header is damaged: its dimensions are {:?}", header.dim.map(|size| size as i16)));
    }
    if sizes.iter().skip(3).any(|&size| size > 1) {
        return Err(format!("the volume is {}D, of shape {sizes:?}, and must be 3D", sizes.len()));
    }
    if sizes.iter().map(|&size| u64::from(size)).product::<u64>() > MAX_VOXELS {
        return Err(format!("a shape of {sizes:?} is over the limit of 2^30 voxels"));
    }
    let millimetres = match header.xyzt_units & 7 {
        0 | 2 => 1.0,
        1 => 1e3,
        3 => 1e-3,
        code => return Err(format!("the header is damaged: {code} is not a unit of length")),
    };
    let (rows, system) = match (header.sform_code, header.qform_code) {
        (code @ 1.., _) => ([header.srow_x, header.srow_y, header.srow_z].map(|row| row.map(f64::from)), code),
        (_, code @ 1..) => (qform(header)?, code),
        _ => return Err("the header has neither an sform nor a qform, so the voxels have no position".into()),
    };
    let shape = from_fn(|d| sizes.get(d).map_or(1, |&size| size.into()));
    Grid::from_affine(shape, rows.map(|row| row.map(|x| millimetres * x)), system)
}

/// The affine's rows, from a quaternion, the voxel's sides and an offset.
fn qform(header: &NiftiHeader) -> Result<[[f64; 4]; 3]> {
    let [b, c, d] = [header.quatern_b, header.quatern_c, header.quatern_d].map(f64::from);
    let [handedness, x, y, z, ..] = header.pixdim.map(f64::from);
    let rest = 1.0 - (b * b + c * c + d * d);
    if rest < -1e-5 || x.min(y).min(z) < 0.0 {
        return Err(format!("the qform is damaged: its quaternion is {:?}, and its voxel {:?}", [b, c, d], [x, y, z]));
    }
    // The root would magnify the rounding of a half turn's components.
    let a = if rest < 3.0 * f64::from(f32::EPSILON) { 0.0 } else { rest.sqrt() };
    let rotation = UnitQuaternion::from_quaternion(Quaternion::new(a, b, c, d)).to_rotation_matrix();
    let sides = [x, y, if handedness < 0.0 { -z } else { z }];
    let origin = [header.quatern_x, header.quatern_y, header.quatern_z];
    Ok(from_fn(|i| from_fn(|j| if j < 3 { rotation[(i, j)] * sides[j] } else { origin[i].into() })))
}

/// Reads the voxels. `number` takes the little-endian bytes of one.
fn decode<const N: usize>(
    input: &mut dyn Read,
    header: &NiftiHeader,
    grid: Grid,
    number: impl Fn([u8; N]) -> f64 + Sync,
) -> Result<Volume> {
    let scaled = header.scl_slope != 0.0 && header.scl_slope.is_finite();
    let intercept = if header.scl_inter.is_nan() { 0.0 } else { header.scl_inter.into() };
    let (slope, intercept) = if scaled { (header.scl_slope.into(), intercept) } else { (1.0, 0.0) };
    let (count, mut values, mut buffer) = (grid.count(), Vec::new(), vec![[0; N]; BLOCK.min(grid.count())]);
    values.try_reserve_exact(count).map_err(|_| format!("its {count} voxels do not fit in memory"))?;
    let mut values = bulk::huge(values);
    let value = |&bytes: &[u8; N]| slope * number(bytes) + intercept;
    // The least, the largest and the sum.
    let mut totals = [f64::INFINITY, f64::NEG_INFINITY, 0.0];
    let (nothing, join) = (totals, |a: [f64; 3], b: [f64; 3]| {
        [if b[0] < a[0] { b[0] } else { a[0] }, if b[1] > a[1] { b[1] } else { a[1] }, a[2] + b[2]]
    });
    while values.len() < count {
        let block = &mut buffer[..BLOCK.min(count - values.len())];
        input.read_exact(block.as_flattened_mut()).map_err(cause)?;
        if header.endianness == Endianness::Big {
            block.iter_mut().for_each(|bytes| bytes.reverse());
        }
        values.par_extend(block.par_iter().with_min_len(TASK).map(|bytes| value(bytes) as f32));
        let of_task = |task: &[[u8; N]]| task.iter().map(|bytes| [value(bytes); 3]).fold(nothing, join);
        totals = block.par_chunks(TASK).map(of_task).collect::<Vec<_>>().into_iter().fold(totals, join);
    }
    let [min, max, sum] = totals;
    Ok(Volume { grid, values, min, max, sum, bits: 8 * N })
}
