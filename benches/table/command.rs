//! Runs cases through the `sonofem` command.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;
use sonofem::Case;
use sonofem::case::Precision;

/// A folder for one case and its results.
pub struct Workshop(tempfile::TempDir);

/// A run's summary, and the time that its process took.
pub struct Report {
    summary: Value,
    pub process: f64,
}

impl Report {
    pub fn number(&self, pointer: &str) -> f64 {
        self.summary.pointer(pointer).and_then(Value::as_f64).unwrap()
    }

    /// Node-steps a second.
    pub fn rate(&self) -> f64 {
        self.number("/nodes") * self.number("/steps") / self.number("/seconds/stepping")
    }
}

impl Workshop {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn run(&self, case: &Case, arguments: &[&str]) -> Report {
        self.run_on(1, case, arguments)
    }

    /// Several ranks are started by `mpirun`.
    pub fn run_on(&self, ranks: usize, case: &Case, arguments: &[&str]) -> Report {
        std::fs::write(self.path("case.toml"), toml::to_string(case).unwrap()).unwrap();
        // A benchmark that was copied to another machine finds the command beside it.
        let beside = std::env::current_exe().unwrap().with_file_name("sonofem");
        let program = if beside.is_file() { beside } else { env!("CARGO_BIN_EXE_sonofem").into() };
        let mut command = Command::new(if ranks == 1 { program.as_os_str() } else { "mpirun".as_ref() });
        if ranks > 1 {
            // Open MPI would count two hyperthreads as one place, and bind a rank with threads to a single core.
            command.env("OMPI_MCA_rmaps_base_oversubscribe", "1").env("OMPI_MCA_hwloc_base_binding_policy", "none");
            command.args(["-n", &ranks.to_string()]).arg(&program);
        }
        let start = Instant::now();
        let output = command
            .current_dir(self.0.path())
            .args(["run", "case.toml", "--out", "."])
            .args(arguments)
            .output()
            .unwrap();
        let process = start.elapsed().as_secs_f64();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Report { summary: serde_json::from_slice(&std::fs::read(self.path("summary.json")).unwrap()).unwrap(), process }
    }

    /// The first array of a grid's file.
    pub fn amplitudes(&self, grid: &str, precision: Precision) -> Vec<f64> {
        self.arrays(grid, precision).swap_remove(0)
    }

    /// The arrays of a grid's file, in order.
    pub fn arrays(&self, grid: &str, precision: Precision) -> Vec<Vec<f64>> {
        let (file, mut arrays) = (std::fs::read(self.path(&format!("{grid}.vti"))).unwrap(), Vec::new());
        let mut rest = &file[file.windows(2).position(|pair| pair == b"\n_").unwrap() + 2..];
        // The closing tags make no length that fits.
        while let Some((bytes, after)) =
            rest[8..].split_at_checked(u64::from_ne_bytes(rest[..8].try_into().unwrap()) as usize)
        {
            rest = after;
            arrays.push(match precision {
                Precision::F32 => bytes.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes).into()).collect(),
                Precision::F64 => bytes.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)).collect(),
            });
        }
        arrays
    }

    /// The first probe's pressures.
    pub fn trace(&self) -> Vec<f64> {
        let mut table = csv::Reader::from_path(self.path("probes.csv")).unwrap();
        table.deserialize().map(|row: csv::Result<(f64, f64)>| row.unwrap().1).collect()
    }
}
