//! Reading and writing NIfTI.

use std::io::Write;

use serde_json::Value;

use crate::*;

/// Six voxels, with some bytes of the file replaced.
fn patched(patches: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = nifti_bytes(&centred([3, 2, 1], OBLIQUE), &[-3_i16, 1, 4, 1, 5, 9]);
    patches.iter().for_each(|&(offset, patch)| bytes[offset..][..patch.len()].copy_from_slice(patch));
    bytes
}

fn read(bytes: &[u8]) -> sonofem::Result<Volume> {
    Volume::read(Folder::new().write("scan.nii", bytes))
}

fn compressed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn assert_affine(grid: &Grid, wanted: [[f64; 4]; 4]) {
    assert_near(common::distance(grid.affine().as_flattened(), wanted.as_flattened()), 0.0, 1e-6);
}

#[test]
fn every_public_volume_matches_its_facts_or_is_refused_for_what_it_holds() {
    let Some(folder) = common::shared("data/volumes") else { return };
    let all: Value = serde_json::from_slice(&std::fs::read(folder.join("facts.json")).unwrap()).unwrap();
    for (name, known) in all.as_object().unwrap() {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_sonofem"));
        let output = command.args(["inspect", "--json"]).arg(folder.join(name)).output().unwrap();
        let frames = known["shape"].get(3).is_some();
        let causes = [(known["nifti_version"] == 2, "NIfTI-2"), (frames, "4D"), (known["nan_count"] != 0, "NaN")];
        if let Some((_, cause)) = causes.into_iter().find(|cause| cause.0) {
            let said = String::from_utf8(output.stderr).unwrap();
            assert!(output.status.code() == Some(2) && said.contains(name) && said.contains(cause), "{said}");
            continue;
        }
        let facts: Value = serde_json::from_slice(&output.stdout).unwrap();
        for key in ["shape", "affine", "min", "max"] {
            assert_eq!(facts[key], known[key], "{name}: {key}");
        }
        assert_near(facts["sum"].as_f64().unwrap() / known["sum"].as_f64().unwrap(), 1.0, 1e-11);
        let volume = Volume::read(folder.join(name)).unwrap();
        for sample in known["samples"].as_array().unwrap() {
            let index = serde_json::from_value(sample["index"].clone()).unwrap();
            assert_eq!(volume.values[ravel(index, volume.grid.shape)], sample["value"].as_f64().unwrap() as f32);
        }
        if known["qform_code"] != 0 {
            let mut bytes = nifti_bytes(&volume.grid, &volume.values);
            bytes[254] = 0;
            assert_affine(&read(&bytes).unwrap().grid, serde_json::from_value(known["qform"].clone()).unwrap());
        }
    }
}

#[test]
fn a_written_volume_reads_back_by_either_form() {
    let (half_turn, sheared) = ([[0.6, 0.8, 0.0], [0.8, -0.6, 0.0], [0.0, 0.0, -2.0]], [CUBES[0], CUBES[1], [0.3; 3]]);
    for axes in [CUBES, OBLIQUE, half_turn, sheared] {
        let grid = centred([50, 40, 35], axes);
        let values: Vec<f32> = centres(&grid).map(|[x, y, z]| (x + y * z) as f32).collect();
        let mut bytes = nifti_bytes(&grid, &values);
        let volume = read(&compressed(&bytes)).unwrap();
        assert_eq!((volume.grid.shape, &volume.values), (grid.shape, &values));
        assert_affine(&volume.grid, grid.affine());
        assert_near(common::distance(&grid.to_index(grid.to_world([1.5, -2.0, 7.0])), &[1.5, -2.0, 7.0]), 0.0, 1e-12);
        bytes[254] = 0;
        match axes == sheared {
            true => assert_refused(read(&bytes), &["neither an sform nor a qform"]),
            false => assert_affine(&read(&bytes).unwrap().grid, grid.affine()),
        }
    }
    assert!(Volume::write(&centred([2; 3], CUBES), &[0_u8; 7], Vec::new()).is_err());
}

#[test]
fn units_scaling_and_a_single_frame_are_honoured() {
    let plain = read(&patched(&[])).unwrap();
    for (code, size) in [(0, 1.0), (1 + 8, 1e3), (3, 1e-3)] {
        let grid = read(&patched(&[(123, &[code])])).unwrap().grid;
        assert_near(grid.to_world([2.0; 3])[1] / plain.grid.to_world([2.0; 3])[1], size, 1e-12 * size);
    }
    let scaled = |slope: f32| read(&patched(&[(112, &slope.to_le_bytes()), (116, &10_f32.to_le_bytes())])).unwrap();
    assert_eq!((scaled(-2.0).min, scaled(-2.0).max, scaled(-2.0).sum), (-8.0, 16.0, 26.0));
    for volume in [scaled(0.0), scaled(f32::NAN), read(&patched(&[(40, &[4])])).unwrap()] {
        assert_eq!(volume.values, plain.values);
    }
}

#[test]
fn a_bad_file_is_refused_by_name_and_cause() {
    let mut corrupt = compressed(&patched(&[]));
    let checksum = corrupt.len() - 6;
    corrupt[checksum] ^= 1;
    for (bytes, cause) in [
        (patched(&[(40, &[4]), (48, &[2])]), "4D"),
        (patched(&[(42, &[0x70; 6])]), "over the limit"),
        (patched(&[(42, &[0, 4, 0, 4, 0, 1])]), "cut off"),
        (patched(&[(42, &[0, 0])]), "dimensions"),
        (patched(&[(70, &[128])]), "Rgb24"),
        (patched(&[(108, &9_f32.to_le_bytes())]), "cannot start at byte 9"),
        (patched(&[(280, &[0; 16])]), "singular"),
        (patched(&[(280, &f32::NAN.to_le_bytes())]), "not finite"),
        (patched(&[(254, &[0]), (256, &2_f32.to_le_bytes())]), "qform is damaged"),
        (patched(&[(344, b"ni1")]), "pair"),
        (nifti_bytes(&centred([1, 2, 1], CUBES), &[0.0, f32::NAN]), "voxel [0, 1, 0] holds NaN"),
        (b"some text".to_vec(), "not NIfTI"),
        (corrupt, "damaged"),
    ] {
        assert_refused(read(&bytes), &["scan.nii", cause]);
    }
    for whole in [patched(&[]), compressed(&patched(&[]))] {
        (4..whole.len()).for_each(|length| assert_refused(read(&whole[..length]), &["scan.nii", "cut off"]));
    }
    assert_refused(Volume::read("absent.nii"), &["absent.nii", "cannot read"]);
}

#[test]
fn no_damage_to_a_header_causes_a_panic() {
    for (offset, byte) in (0..352).flat_map(|offset| [0, 0x7f, 0xff].map(|byte| (offset, byte))) {
        for sform in [0, 1] {
            _ = read(&patched(&[(254, &[sform]), (offset, &[byte])]));
        }
    }
}
