//! The `sonofem` command, which the binary and the Python package both call.

mod inspect;
mod progress;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::{Args, Parser};
use fem_mpi::Team;
use indicatif::{HumanCount, HumanDuration};
use serde_json::json;

use crate::{Case, Device, Error, Estimate, Result, Simulation, checkpoint};

/// Simulates focused ultrasound with high-order, matrix-free finite elements.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 done, 2 the input is at fault, 1 anything else.")]
enum Command {
    /// Runs a case and writes its results
    Run {
        #[command(flatten)]
        input: Input,
        /// The folder for the results [default: out/NAME for the case NAME.toml]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Goes on from the checkpoint in that folder, if there is one
        #[arg(long)]
        resume: bool,
    },
    /// Validates a case and prints what it would take, without running it
    Check(Input),
    /// Describes a Gmsh mesh, a NIfTI volume or a table of elements
    Inspect {
        /// A .msh, .geo, .nii, .nii.gz, .csv, .tsv or .txt file
        file: PathBuf,
        /// Prints JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
struct Input {
    /// The case file
    case: PathBuf,
    /// Where to compute
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    /// The number of threads [default: one for each core, shared among the ranks on a machine]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Overrides a key of the case, as in solver.degree=6
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
}

impl Input {
    /// Calls `work` with the case, set up, on one of the threads that share the work.
    fn with_simulation(&self, team: Team, work: impl FnOnce(Simulation) -> Result<String> + Send) -> Result<String> {
        let threads = self.threads.map_or(if team.size() > 1 { team.threads() } else { 0 }, usize::from);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Failure(format!("cannot start threads: {error}")))?;
        pool.install(|| work(Simulation::shared(&Case::load(&self.case, &self.overrides)?, self.device, team)?))
    }
}

/// Carries out a command line, whose first word is the program's name, and returns the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let (command, team) = match (Command::try_parse_from(arguments), Team::join()) {
        (Ok(command), Ok(team)) => (command, team),
        // The help and the version come this way too.
        (Err(message), team) => {
            let (team, status) = (team.unwrap_or_default(), if message.use_stderr() { 2 } else { 0 });
            team.leave(0, &|| ());
            _ = Team::is_first_started().then(|| message.print());
            return status;
        }
        (_, Err(error)) => {
            // A launcher ends all copies as soon as one fails, so the others must not be quicker than the first.
            match Team::is_first_started() {
                true => note(format!("error: {error}")),
                false => std::thread::sleep(Duration::from_secs(1)),
            }
            return 1;
        }
    };
    let report = match command {
        Command::Run { input, out, resume } => run(&input, team, out, resume),
        Command::Check(input) => input.with_simulation(team, |simulation| Ok(check(team, &simulation))),
        Command::Inspect { file, json } => inspect::file(&file, json),
    };
    let status = match &report {
        Ok(report) if team.is_first() => writeln!(std::io::stdout(), "{report}").map_or(1, |()| 0),
        Ok(_) => 0,
        Err(error) => error.exit_status(),
    };
    team.leave(status, &|| report.as_ref().err().into_iter().for_each(|error| note(format!("error: {error}"))));
    status
}

/// Writes a line to standard error. A run goes on even if that is closed.
fn note(line: String) {
    _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// The same for what all ranks would say.
fn tell(team: Team, line: String) {
    if team.is_first() {
        note(line);
    }
}

/// From now on, a signal to end the process only sets the flag that this returns. A second Ctrl-C ends it at once.
fn catch_signals() -> Result<Arc<AtomicBool>> {
    use signal_hook::{consts, flag};
    let (caught, interrupted) = <(Arc<AtomicBool>, Arc<AtomicBool>)>::default();
    let mut signals = vec![consts::SIGINT, consts::SIGTERM];
    // Open MPI's launcher kills the ranks a second after the first two, and only passes this one on.
    #[cfg(unix)]
    signals.push(consts::SIGUSR1);
    let registered = flag::register_conditional_default(consts::SIGINT, interrupted.clone())
        .and_then(|_| flag::register(consts::SIGINT, interrupted))
        .and_then(|_| signals.into_iter().try_for_each(|signal| flag::register(signal, caught.clone()).map(drop)));
    registered.map(|()| caught).map_err(|error| Error::Failure(format!("cannot catch signals: {error}")))
}

/// The word that a case file has for a choice.
fn word(choice: impl serde::Serialize) -> String {
    json!(choice).as_str().unwrap_or_default().to_owned()
}

fn run(input: &Input, team: Team, out: Option<PathBuf>, resume: bool) -> Result<String> {
    let out = out.unwrap_or_else(|| Path::new("out").join(input.case.file_stem().unwrap_or_default()));
    input.with_simulation(team, |simulation| {
        // Now, so that a long run is not lost to a folder that cannot be written.
        simulation.check_folder(&out)?;
        let (simulation, note) = (simulation.checkpoints(&out, resume)?, |line| tell(team, line));
        let Estimate { device, solver, nodes, warnings, .. } = simulation.estimate();
        let (degree, scheme, precision) = (solver.degree.unwrap_or(0), word(solver.scheme), word(solver.precision));
        let (nodes, device) = (HumanCount(nodes as u64), on_ranks(team, &device));
        note(format!("{nodes} nodes of degree {degree}, {scheme} in {precision}, on {device}"));
        match (resume, checkpoint::exists(&out)) {
            (true, true) => note(format!("going on from the checkpoint in {}", out.display())),
            (true, false) => note(format!("{} has no checkpoint, so the run starts from rest", out.display())),
            (false, true) => {
                note(format!("{} has a checkpoint, but without `--resume` the run starts from rest", out.display()))
            }
            (false, false) => (),
        }
        warnings.iter().for_each(|warning| note(format!("warning: {warning}")));

        let (caught, progress) = (catch_signals()?, progress::shown(team, simulation.all_runs()));
        let outcome = simulation.stop_when(move || caught.load(Ordering::Relaxed)).run(progress)?;
        let (summary, files) = (&outcome.summary, outcome.save(&out)?);
        summary
            .warnings
            .iter()
            .filter(|warning| !warnings.contains(warning))
            .for_each(|warning| note(format!("warning: {warning}")));
        let heat = summary.heating.as_ref().map_or(String::new(), |heat| format!("heat   {}\n", heat.overall));
        let is_corrected = summary.case.sources.iter().any(|source| source.correction().is_some());
        let reverse = if is_corrected { ", counting the time of the reverse run" } else { "" };
        let work = format!("{} steps in {:.2} s{reverse}", summary.steps, summary.seconds.stepping);
        Ok(format!(
            "focus  {}\npeak   {}\n{heat}ran    {work}\nwrote  {} in {}",
            summary.focus,
            summary.peak,
            files.join(", "),
            out.display()
        ))
    })
}

fn on_ranks(team: Team, device: &str) -> String {
    if team.size() > 1 { format!("{} ranks, the first with {device}", team.size()) } else { device.into() }
}

fn check(team: Team, simulation: &Simulation) -> String {
    let Estimate { device, solver, cells, nodes, bytes, steps, seconds, warnings } = &simulation.estimate();
    let runs = if simulation.runs() > 1 { format!(", in each of {} runs", simulation.runs()) } else { String::new() };
    warnings.iter().for_each(|warning| tell(team, format!("warning: {warning}")));
    let [cells, nodes, steps] = [cells, nodes, steps].map(|&count| HumanCount(count as u64));
    [
        format!("device   {}", on_ranks(team, device)),
        format!("method   {}, {} in {}", word(solver.equation), word(solver.scheme), word(solver.precision)),
        format!("cells    {cells} of degree {}", solver.degree.unwrap_or(0)),
        format!("nodes    {nodes}, {:.1} a wavelength", solver.nodes_per_wavelength.unwrap_or(0.0)),
        format!("memory   {}", indicatif::DecimalBytes(*bytes as u64)),
        format!("steps    about {steps}, of {:.3e} s{runs}", solver.time_step.unwrap_or(0.0)),
        format!("time     about {}", HumanDuration(Duration::from_secs_f64(seconds.clamp(1.0, 1e12)))),
    ]
    .join("\n")
}
