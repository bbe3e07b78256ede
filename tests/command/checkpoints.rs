//! Runs that are ended early, and go on.
#![cfg(unix)]

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::compare::{CURVED, SCANNED, WESTERVELT};
use crate::*;

const RUN: [&str; 7] = ["run", "case.toml", "--device", "cpu", "--out", "result", "--resume"];
const OFTEN: &str = "solver.checkpoint_every=5ms";

impl Folder {
    fn whole_run(&self, ranks: usize, overrides: &[&str]) -> Option<Reply> {
        Some(Reply::of(&mut self.launcher(ranks, &[&RUN[..5], &["whole"]].concat(), overrides)?).succeeded())
    }

    fn resume(&self, ranks: usize, overrides: &[&str]) -> Reply {
        Reply::of(&mut self.launcher(ranks, &RUN, overrides).unwrap())
    }

    /// The step at which a run of the job was last saved.
    fn saved_at(&self, run: usize) -> Option<u64> {
        let text = fs::read_to_string(self.path(&format!("result/checkpoint/run-{run}.txt"))).ok()?;
        serde_json::from_str::<Value>(text.split_once('\n')?.1).unwrap()["step"].as_u64()
    }

    /// Saves a run's manifest with one value changed, and the checksum that goes with that.
    fn forge(&self, run: usize, text: &str, pointer: &str, value: &str) {
        let mut manifest: Value = serde_json::from_str(text.split_once('\n').unwrap().1).unwrap();
        *manifest.pointer_mut(pointer).unwrap() = value.parse().unwrap();
        let sum = crc32fast::hash(manifest.to_string().as_bytes());
        self.write(&format!("result/checkpoint/run-{run}.txt"), format!("sonofem checkpoint 1 {sum:08x}\n{manifest}"));
    }

    /// Starts or resumes the job in a process group of its own, and waits until one of its runs is saved beyond a step.
    fn start_until(&self, ranks: usize, overrides: &[&str], run: usize, step: u64) -> Child {
        let mut command = self.launcher(ranks, &RUN, &[overrides, &[OFTEN]].concat()).unwrap();
        let (mut child, start) =
            (command.process_group(0).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap(), Instant::now());
        while self.saved_at(run).is_none_or(|saved| saved <= step) {
            assert!(
                child.try_wait().unwrap().is_none() && start.elapsed().as_secs() < 300,
                "{:?}",
                child.wait_with_output()
            );
            std::thread::sleep(Duration::from_millis(1));
        }
        child
    }
}

/// Sends a signal to a process and to its children, which are the ranks if it is a launcher. Returns what they said.
fn end(child: Child, signal: &str) -> String {
    let script = "ranks=$(cat /proc/$1/task/*/children 2>/dev/null); kill -$0 ${ranks:-$1}";
    Command::new("sh").args(["-c", script, signal, &child.id().to_string()]).status().unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap()
}

/// Kills a job at random moments, each after it has come a little further. Returns how many fell within a checkpoint.
fn kill_and_resume(ranks: usize, kills: usize, overrides: &[&str]) -> Option<usize> {
    let (folder, mut random) = (Folder::with_beam(), fastrand::Rng::with_seed(7));
    folder.whole_run(ranks, overrides)?;
    let mut torn = 0;
    for _ in 0..kills {
        let child = folder.start_until(ranks, overrides, 0, folder.saved_at(0).unwrap_or(0));
        std::thread::sleep(Duration::from_micros(random.u64(..15_000)));
        end(child, "KILL");
        let pieces =
            list(&folder.path("result/checkpoint")).into_iter().filter(|path| path.extension().unwrap() == "bin");
        torn += usize::from(pieces.count() > ranks);
    }
    let step = folder.saved_at(0);
    folder.resume(ranks, overrides).succeeded();
    assert_eq!(folder.summary("result")["resumed_at"].as_u64(), step);
    folder.assert_identical("result", "whole");
    Some(torn)
}

#[test]
fn a_run_that_is_killed_twenty_times_ends_with_the_same_bits() {
    let overrides = [&WESTERVELT[..], &["solver.steps=600", "outputs.vtu=true", "sources.0.cycles=9"]].concat();
    let torn = kill_and_resume(1, 20, &overrides).unwrap();
    println!("{torn} of the kills fell within a checkpoint");
    assert!(torn > 0);
}

#[test]
fn so_does_one_that_waits_to_settle_and_one_on_three_ranks() {
    kill_and_resume(1, 5, &["solver.precision=f32"]);
    kill_and_resume(
        3,
        3,
        &[&CURVED[..], &WESTERVELT, &["solver.steps=600", "outputs.vtu=true", "sources.0.cycles=9"]].concat(),
    );
}

#[test]
fn a_signal_saves_the_step_that_it_meets_in_any_run_of_a_job() {
    let (folder, overrides) = (Folder::with_beam(), [&SCANNED[..], &["heating={ on = 0.2, off = 0.1 }"]].concat());
    folder.whole_run(1, &overrides);
    for (run, signal) in [(0, "TERM"), (1, "INT")] {
        let said = end(folder.start_until(1, &overrides, run, 20), signal);
        assert!(said.contains(&format!("stopped at step {}: `--resume`", folder.saved_at(run).unwrap())), "{said}");
    }
    folder.resume(1, &overrides).succeeded();
    folder.assert_identical("result", "whole");
}

#[test]
fn the_runs_that_a_job_has_ended_are_kept() {
    let offsets = format!(
        "heating={{ on = 0.1, off = 0, offsets = [{}] }}",
        Vec::from_iter((1..=12).map(|i| format!("[0, 0, {i}e-5]"))).join(",")
    );
    let (folder, overrides) =
        (Folder::with_beam(), [&offsets, "solver.degree=3", "solver.nodes_per_wavelength=3", "solver.steps=40"]);
    folder.whole_run(1, &overrides);
    end(folder.start_until(1, &overrides, 6, 0), "KILL");
    assert!((0..6).all(|run| folder.saved_at(run) == Some(40)));
    folder.resume(1, &overrides).succeeded();
    folder.assert_identical("result", "whole");
}

#[test]
fn so_is_one_that_showed_the_need_for_another() {
    let piston = "sources.0={ kind = 'piston', position = [0, 0, 0], direction = [0, 0, 1], diameter = 2e-3, frequency = 5e5, pressure = 6e4 }";
    let (folder, overrides) = (Folder::with_tube(), [piston, "domain.max=[1.53e-3, 1e-3, 9e-3]"]);
    folder.whole_run(1, &overrides);
    end(folder.start_until(1, &overrides, 1, 0), "KILL");
    let text = fs::read_to_string(folder.path("result/checkpoint/run-0.txt")).unwrap();
    let manifest: Value = serde_json::from_str(text.split_once('\n').unwrap().1).unwrap();
    assert_eq!(manifest["step"], manifest["state"]["last"]);
    folder.resume(1, &overrides).succeeded();
    folder.assert_identical("result", "whole");

    // As if a version with other rules had set the second run up.
    end(folder.start_until(1, &overrides, 1, 0), "KILL");
    let (first, second) = (folder.saved_at(0), fs::read_to_string(folder.path("result/checkpoint/run-1.txt")).unwrap());
    folder.forge(1, &second, "/discretisation/nodes", "1000");
    folder.resume(1, &overrides).succeeded();
    let [resumed, whole] = ["result", "whole"].map(|name| folder.summary(name));
    assert_eq!((resumed["resumed_at"].as_u64(), &resumed["peak"]), (first, &whole["peak"]));
    assert!(resumed["warnings"].to_string().contains("began from rest"));
}

#[test]
fn another_number_of_ranks_goes_on_from_it() {
    for domain in [&[][..], &CURVED] {
        let overrides = [domain, &WESTERVELT, &["solver.steps=400", "outputs.vtu=true", "sources.0.cycles=9"]].concat();
        let folder = Folder::with_beam();
        let Some(_) = folder.launcher(2, &[], &[]).and_then(|_| folder.whole_run(1, &overrides)) else { return };
        for (ranks, step) in [(1, 40), (3, 120)] {
            assert_eq!(end(folder.start_until(ranks, &overrides, 0, step), "TERM").matches("error:").count(), 1);
        }
        folder.resume(2, &overrides).succeeded();
        folder.assert_agree("result", "whole", 1e-11);
    }
}

#[test]
fn a_damaged_or_foreign_checkpoint_is_refused_and_kept_and_a_full_disk_keeps_the_last() {
    let folder = Folder::with_beam();
    end(folder.start_until(1, &SCANNED, 0, 3), "TERM");
    let before = folder.contents();
    let refused = |status, overrides: &[&str], words: &[&str]| {
        let before = folder.contents();
        folder.resume(1, &[&SCANNED, overrides].concat()).failed(status, words);
        assert!(folder.contents() == before);
    };
    refused(2, &["sources.0.pressure=2MPa"], &["run-0.txt", "another case", "`sources.0.pressure`"]);
    for (path, bytes) in before.iter().filter_map(|(path, bytes)| Some((path, bytes.clone()?))) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let mut flipped = bytes.clone();
        flipped[bytes.len() - 2] ^= 1;
        let words = match name {
            "elements.csv" | "labels.nii" => vec!["another case"],
            _ if name.starts_with("run-") => vec![name, "damaged"],
            _ => continue,
        };
        for damaged in [&flipped[..], &bytes[..bytes.len() / 2], &[]].into_iter().take(2 * words.len() - 1) {
            fs::write(path, damaged).unwrap();
            refused(2, &[], &words);
        }
        fs::write(path, bytes).unwrap();
    }
    // A limit on the size of a file fails a write as a full disk does.
    let (run, mut limited) = (folder.command(&RUN, &[&SCANNED[..], &[OFTEN]].concat()), Command::new("sh"));
    limited.current_dir(folder.path("")).args(["-c", "trap '' XFSZ; ulimit -f 64; exec \"$@\"", "sh"]);
    Reply::of(limited.arg(run.get_program()).args(run.get_args()))
        .failed(1, &["cannot be written", "last one is still there"]);
    assert!(folder.contents() == before);
}

#[test]
fn a_checkpoint_of_version_1_still_opens_unless_its_state_is_impossible() {
    let (folder, overrides) =
        (Folder::with_tube(), include_str!("version-1/overrides.txt").lines().collect::<Vec<_>>());
    folder.whole_run(1, &overrides);
    fs::create_dir_all(folder.path("result/checkpoint")).unwrap();
    folder.write("result/checkpoint/run-0.18f79bb8b0482c0e.0.bin", include_bytes!("version-1/piece.bin"));
    let text = include_str!("version-1/run-0.txt");
    for (key, value) in [
        ("last", "5"),
        ("last", "18446744073709551615"),
        ("recorded", "18446744073709551615"),
        ("seen/largest/2", "1e300"),
        ("seen/comparisons", "[]"),
        ("seen/comparisons/0/shares", "[]"),
        ("seen/comparisons/1/covered", "18446744073709551615"),
        ("seen/history", "[[999, [1, 1]]]"),
        ("snapshots", r#"[{"times": [], "is_cut": false}]"#),
    ] {
        folder.forge(0, text, &format!("/state/{key}"), value);
        folder.resume(1, &overrides).failed(2, &["run-0.txt", "damaged", "at step 203"]);
    }
    folder.write("result/checkpoint/run-0.txt", text);
    folder.resume(1, &overrides).succeeded();
    assert!(number(&folder.summary("result")["resumed_at"]) > 0.0);
    folder.assert_agree("result", "whole", 1e-11);
}

#[test]
fn a_checkpoint_goes_on_with_its_own_layers_and_precision_where_the_defaults_differ() {
    // The focus is what the version that saved it gives without a stop.
    for (name, key, step, focus) in [("distant", "nodes", 4044, 546.2515), ("shock", "precision", 1557, 4014677.8)] {
        let (folder, kept) = (Folder::with_tube(), Path::new("tests/command/version-1").join(name));
        let overrides = fs::read_to_string(kept.join("overrides.txt")).unwrap();
        let overrides = Vec::from_iter(overrides.lines());
        fs::create_dir_all(folder.path("result/checkpoint")).unwrap();
        for file in list(&kept) {
            fs::copy(&file, folder.path("result/checkpoint").join(file.file_name().unwrap())).unwrap();
        }
        folder.resume(1, &overrides).succeeded();
        folder.whole_run(1, &overrides);
        let [resumed, whole] = ["result", "whole"].map(|out| folder.summary(out));
        assert_eq!(resumed["resumed_at"], step);
        assert_ne!(resumed[key], whole[key]);
        assert_near(number(&resumed["focus"]["pressure"]) / focus, 1.0, 1e-5);
    }
}
