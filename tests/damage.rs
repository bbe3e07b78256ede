//! Damages each kind of input file at random. It must then be read or be blamed, quickly and in little memory.
//!
//! `SONOFEM_DAMAGE=600` goes on for that many seconds with each kind. A failure leaves its file behind.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use fastrand::Rng;
use sonofem::case::{Hologram, PhaseConvention, Table, Waveform};
use sonofem::scan::{Grid, Volume, Voxels};
use sonofem::{Case, Device, Error, Simulation};

/// Notes the largest allocation.
struct Watched(AtomicUsize);

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_max(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static MEMORY: Watched = Watched(AtomicUsize::new(0));

const WORDS: &str = "0 -1 1 2 9 1e308 -1e308 1e-320 nan inf 4294967295 2147483648 18446744073709551615 99999999 \" , ; [ ] { } = # $ \u{feff} \u{b5} \0";

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(..=bytes.len());
    let end = bytes.len().min(start + random.usize(..40));
    let is_gap = |byte: &u8| !byte.is_ascii_alphanumeric() && !b".-".contains(byte);
    let word = bytes[..start].iter().rposition(is_gap).map_or(0, |gap| gap + 1)
        ..start + bytes[start..].iter().position(is_gap).unwrap_or(0);
    let (range, new): (_, Vec<u8>) = match random.u8(..8) {
        0 => (start..end, Vec::new()),
        1 => (start..start, bytes[start..end].to_vec()),
        2 => (start..end.min(start + 1), vec![random.u8(..)]),
        3 => {
            let number =
                random.choice([0, 1, u64::MAX, 0x7fff, 0x7fff_ffff, 1 << 28, 0x7fc0_0000, 0x7ff0 << 48]).unwrap();
            let end = bytes.len().min(start + (2 << random.usize(..3)));
            (start..end, number.to_le_bytes()[..end - start].to_vec())
        }
        4 if random.u8(..4) == 0 => (start..bytes.len(), Vec::new()),
        _ => (word, random.choice(WORDS.split(' ').collect::<Vec<_>>()).unwrap().into()),
    };
    bytes.splice(range, new);
}

/// Gives `read` damaged copies of some sound files, under a name.
fn survives(name: &str, samples: &[Vec<u8>], read: impl Fn(&Path) -> sonofem::Result<()>) {
    let seconds = std::env::var("SONOFEM_DAMAGE").map_or(0.0, |seconds| seconds.parse().unwrap());
    let (folder, start, mut random) = (tempfile::tempdir().unwrap().keep(), Instant::now(), Rng::with_seed(1));
    let (path, mut count) = (folder.join(name), 0);
    while count < 500 || start.elapsed().as_secs_f64() < seconds {
        let (mut bytes, is_sound) = (samples[count % samples.len()].clone(), count < samples.len());
        (0..if is_sound { 0 } else { random.u8(1..4) }).for_each(|_| damage(&mut bytes, &mut random));
        fs::write(&path, bytes).unwrap();
        let (begun, result) = (Instant::now(), std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read(&path))));
        let is_fair = matches!(&result, Ok(Ok(()))) || matches!(&result, Ok(Err(Error::Input(_)))) && !is_sound;
        let (time, bytes) = (begun.elapsed(), MEMORY.0.load(Relaxed));
        assert!(is_fair && time.as_secs() < 30 && bytes < 1 << 28, "{path:?}: {result:?}, {time:?}, {bytes} bytes");
        count += 1;
    }
    println!("{name}: {count} files");
    fs::remove_dir_all(folder).unwrap();
}

fn texts<const N: usize>(texts: [&str; N]) -> [Vec<u8>; N] {
    texts.map(Vec::from)
}

/// The keys that no demo has.
const RARE_KEYS: &str = r#"domain = { min = [-1, -1, 0], max = [1, 1, 1] }
materials.water = { tissue = "water", perfusion = "1 mL/min/kg" }
medium.background = "water"
medium.regions = [{ labels = "l.nii", materials = { 1 = "water" } }, { material = "water", maps.density = "d.nii" }, { ct = "c.nii", mapping = { hounsfield = [300, 2000], density = ["1.2 g/cm^3", 2200], sound_speed = 2800, attenuation = { value = "8 dB/cm", at = "500 kHz", power = 1 } } }]
sources = [{ kind = "annular", position = [0, 0, 0], direction = [0, 0, 1], curvature_radius = "2 in", rings = [[0, "9 mm"], ["10 mm", "20 mm"]], phases = [0, "30 deg"], power = "1 W", signal = { times = [0, 4e-7, 8e-7, 12e-7, 16e-7, 20e-7, 24e-7, 28e-7], values = [0, 1, 2, 1, -1, -2, -1, 0] } }]
outputs.grids = [{ name = "line", min = [0, 0, 0], max = [0, 0, 1], spacing = "1 cm", snapshots = { every = "1 us" } }]"#;

#[test]
fn a_case() {
    let samples = texts([
        include_str!("../demos/quickstart.toml"),
        include_str!("../demos/heating.toml"),
        include_str!("../demos/h131_fitted.toml"),
        include_str!("../demos/head_ct.toml"),
        include_str!("../demos/pipe.toml"),
        RARE_KEYS,
    ]);
    survives("case.toml", &samples, |path| Case::load(path, &[]).map(drop));
}

#[test]
fn overrides() {
    let samples = texts([
        "solver.degree=6\nsources.0.frequency=1MHz\nmaterials.\"bone\".density=1.9 g/cm^3",
        "outputs.probes.0.name=a\noutputs.probes.0.position=[0, 0, '3 cm']\nboundaries={ x_min = 'rigid' }",
    ]);
    survives("overrides.txt", &samples, |path| {
        let lines = Vec::from_iter(String::from_utf8_lossy(&fs::read(path).unwrap()).lines().map(String::from));
        Case::load(concat!(env!("CARGO_MANIFEST_DIR"), "/demos/quickstart.toml"), &lines).map(drop)
    });
}

#[test]
fn a_table() {
    const ARRAY: &str = r#"domain = { min = [-1, -1, 0], max = [1, 1, 1] }
        materials.water = { sound_speed = 1500, density = 1000 }
        medium.background = "water"
        sources = [{ kind = "array", elements = "table.csv", unit = "mm", element_diameter = 1e-3, table_focus = [0, 0, 0.01], frequency = 1e5, pressure = 1 }]"#;
    let wave: String = (0..40)
        .map(|i| format!("{:e},{:.4}\n", 1e-7 * f64::from(i), f64::from(i * (39 - i)) * f64::from(i).sin()))
        .collect();
    let samples = texts([
        "x,y,z,amplitude,phase\n-1.5,0,0.25,1,0\n1.5,0.5,0,0.5,1\n0,-2.125,0,1,2\n",
        "\u{feff}An array\r\n\"x (mm)\";y;z\r\n\r\n-1,5;0;0,25\r\n1,5;0,5;0\r\n",
        "x\ty\treal\timaginary\n0\t0\t1\t0\n1\t0\t1\t0\n0\t1\t1\t0\n1\t1\t1\t0\n",
        "% n x (mm) y (mm) z (mm)\n1 -1.5 0\t0.25\n2 1.5 0.5 0\n",
        "2\n-1.5 0 0.25\n1.5 0.5 0\n",
        "Phase (degrees)\n10,5\n-90\n",
        &format!("time,pressure\n{wave}"),
    ]);
    survives("table.csv", &samples, |path| {
        let array = Case::parse(ARRAY, path.parent().unwrap()).map(drop);
        let array = array.or(Table::of_phases(path).map(drop));
        array.or(Hologram::read(path, 1e-3, PhaseConvention::Positive).map(drop)).or(Waveform::read(path).map(drop))
    });
}

#[test]
fn a_mesh() {
    let (folder, mesh) = (tempfile::tempdir().unwrap(), common::curved_tube(9e-3, 1));
    meshes::gmsh::write(folder.path().join("binary.msh"), &mesh).unwrap();
    let corners = [0, 1, 3, 2, 4, 5, 7, 6].map(|c| [c & 1, c >> 1 & 1, c >> 2].map(f64::from));
    let old = common::msh(&[(5, 1, corners.to_vec()), (3, 2, corners[..4].to_vec())]);
    let tetrahedron = common::msh(&[(4, 1, [0, 1, 3, 4].map(|c| corners[c]).to_vec())]);
    let nodes: String = corners.iter().map(|[x, y, z]| format!("{x} {y} {z}\n")).collect();
    let new = format!(
        "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$PhysicalNames\n1\n3 1 \"all\"\n$EndPhysicalNames\n\
        $Entities\n0 0 0 1\n1 0 0 0 1 1 1 1 1 0\n$EndEntities\n$Nodes\n1 8 1 8\n3 1 0 8\n1\n2\n3\n4\n5\n6\n7\n8\n{nodes}$EndNodes\n\
        $Elements\n1 1 1 1\n3 1 5 1\n1 1 2 3 4 5 6 7 8\n$EndElements\n"
    );
    let samples = [fs::read(folder.path().join("binary.msh")).unwrap(), old.into(), tetrahedron.into(), new.into()];
    survives("mesh.msh", &samples, |path| Ok(meshes::gmsh::read(path).map(drop)?));
}

#[test]
fn a_volume() {
    let grid = Grid::new([3, 2, 2], [0.0; 3], [[1e-3, 0.0, 0.0], [0.0, 1e-3, 2e-4], [0.0, 0.0, -1e-3]]).unwrap();
    let mut samples = [(); 4].map(|()| Vec::new());
    let head = [-1000_i16, 40, 900, -1000, 40, 1500, -1000, 40, 40, -1000, -500, 300];
    Volume::write(&grid, &head, &mut samples[0]).unwrap();
    let turned = Grid::new([3, 2, 2], [0.0; 3], [[0.0, 1e-3, 0.0], [2e-3, 0.0, 0.0], [0.0, 0.0, 1e-3]]).unwrap();
    Volume::write(&turned, &[1500.5_f32; 12], &mut samples[1]).unwrap();
    Volume::write(&grid, &[1_i16; 12], &mut samples[2]).unwrap();
    Volume::write_gzip(&grid, &head, &mut samples[3]).unwrap();
    // Without an sform, the qform is read.
    samples[1][254] = 0;
    const SCANS: &str = r#"domain = { min = [-1, -1, -1], max = [1, 1, 1] }
        materials.water = { sound_speed = 1500, density = 1000 }
        medium.background = "water"
        medium.regions = [{ ct = "volume.nii", mapping = "k-plan" }, { labels = "volume.nii", materials = { 1 = "water" } }, { material = "water", maps.density = "volume.nii" }]
        sources = [{ kind = "boundary", boundary = "z_min", frequency = 1e5, pressure = 1 }]"#;
    survives("volume.nii", &samples, |path| {
        let case = Case::parse(SCANS, path.parent().unwrap())?;
        let [ct, labels, map] = [0, 1, 2].map(|region| Voxels::load(&case, region).map(drop));
        ct.or(labels).or(map)
    });
}

const MANIFEST: &str = include_str!("command/version-1/run-0.txt");
const PIECE: &[u8] = include_bytes!("command/version-1/piece.bin");

/// The JSON of that manifest, with the checksum of another piece.
fn body(piece: &[u8]) -> String {
    let [old, new] = [PIECE, piece].map(|bytes| format!("\"crc32\":{}", crc32fast::hash(bytes)));
    MANIFEST.split_once('\n').unwrap().1.replace(&old, &new)
}

/// A manifest whose checksum is right, so that damage gets past it.
fn sealed(body: &[u8]) -> Vec<u8> {
    [format!("sonofem checkpoint 1 {:08x}\n", crc32fast::hash(body)).as_bytes(), body].concat()
}

/// Takes up a checkpoint that is written beside a file, and stops before the next step.
fn resume(beside: &Path, manifest: &[u8], piece: &[u8]) -> sonofem::Result<()> {
    let (results, folder) = (beside.parent().unwrap(), beside.with_file_name("checkpoint"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("run-0.txt"), manifest).unwrap();
    fs::write(folder.join("run-0.18f79bb8b0482c0e.0.bin"), piece).unwrap();
    let sound: serde_json::Value = serde_json::from_str(&body(PIECE)).unwrap();
    let case = Case::parse(&toml::to_string(&sound["case"]).unwrap(), results)?;
    match Simulation::new(&case, Device::Cpu)?.checkpoints(results, true)?.stop_when(|| true).run(|_| ()) {
        Err(Error::Failure(message)) if message.contains("was stopped") => Ok(()),
        other => other.map(drop),
    }
}

#[test]
fn a_checkpoint() {
    survives("manifest.txt", &[MANIFEST.into()], |path| resume(path, &fs::read(path).unwrap(), PIECE));
    survives("body.json", &[body(PIECE).into()], |path| resume(path, &sealed(&fs::read(path).unwrap()), PIECE));
    survives("piece.bin", &[PIECE.into()], |path| {
        let piece = fs::read(path).unwrap();
        resume(path, &sealed(body(&piece).as_bytes()), &piece)
    });
}
