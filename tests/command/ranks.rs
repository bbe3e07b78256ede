//! Runs that the ranks of an MPI job share.

use crate::compare::{CURVED, SCANNED, WESTERVELT};
use crate::*;

const HEATED: &str = "heating={ on = 0.2, off = 0.1 }";

impl Folder {
    /// The command under `mpirun`, if it was built for that.
    pub fn launcher(&self, ranks: usize, arguments: &[&str], overrides: &[&str]) -> Option<Command> {
        let alone = self.command(arguments, overrides);
        if ranks == 1 {
            return Some(alone);
        } else if !cfg!(feature = "mpi") {
            common::skip("the feature `mpi`");
            return None;
        }
        let mut command = Command::new("mpirun");
        command
            .current_dir(self.path(""))
            .args(["-n", &ranks.to_string()])
            .arg(alone.get_program())
            .args(alone.get_args());
        // Open MPI has to be allowed more ranks than cores, and to run in a container. Ranks that wait then yield.
        let allowed = [
            "MCA_rmaps_base_oversubscribe",
            "MCA_mpi_yield_when_idle",
            "ALLOW_RUN_AS_ROOT",
            "ALLOW_RUN_AS_ROOT_CONFIRM",
        ];
        command
            .env("MPIEXEC_TIMEOUT", "300")
            .envs(allowed.map(|name| (format!("OMPI_{name}"), "1")))
            .env("OMPI_MCA_hwloc_base_binding_policy", "none");
        Some(command)
    }

    fn run_on(&self, ranks: usize, out: &str, overrides: &[&str]) -> Option<Reply> {
        Some(Reply::of(&mut self.launcher(ranks, &["run", "case.toml", "--out", out], overrides)?))
    }
}

/// Runs a case alone and on each number of ranks, into folders with that number as their name.
#[track_caller]
fn agree(folder: &Folder, counts: &[usize], overrides: &[&str]) -> Option<()> {
    folder.launcher(2, &[], &[])?;
    let alone = folder.run_on(1, "1", overrides)?.succeeded();
    for &ranks in counts {
        let (out, reply) = (ranks.to_string(), folder.run_on(ranks, &ranks.to_string(), overrides)?.succeeded());
        folder.assert_agree(&out, "1", 1e-11);
        assert_eq!(folder.summary(&out)["ranks"], ranks);
        assert_eq!(reply.out.lines().count(), alone.out.lines().count(), "{}", reply.out);
    }
    Some(())
}

// The source and the grid lie at one end, so some ranks have neither.
#[test]
fn a_box_gives_the_same_on_any_number_of_ranks() {
    for overrides in [&[][..], &WESTERVELT] {
        agree(&Folder::with_beam(), &[2, 3, 4], overrides);
    }
}

// Its rows are long enough to be sent straight from the fields.
#[test]
fn so_does_a_wide_box() {
    agree(
        &Folder::with_beam(),
        &[4],
        &[&WESTERVELT[..], &["domain.max=[0.035, 0.04, 0.04]", "solver.steps=40"]].concat(),
    );
}

#[test]
fn a_mesh_gives_the_same_on_any_number_of_ranks() {
    for overrides in [&["solver.end_time=15us"][..], &WESTERVELT] {
        agree(&Folder::with_beam(), &[2, 3, 4], &[&CURVED, overrides].concat());
    }
}

#[test]
fn so_do_a_scan_with_air_a_corrected_array_and_its_heat() {
    agree(&Folder::with_beam(), &[4], &[&SCANNED[..], &[HEATED]].concat());
}

#[test]
fn so_does_the_heat_of_harmonics_on_a_mesh_and_between_crossing_slabs() {
    let beside = "medium.regions.1={ material = 'bone', slab = { axis = 'x', from = 2.8e-3, to = 1 } }";
    let viscous = "materials.bone.attenuation={ value = '2 dB/cm', at = '500 kHz', power = 2 }";
    for domain in [&CURVED[..], &[beside, viscous]] {
        agree(&Folder::with_beam(), &[3], &[domain, &WESTERVELT[..3], &[HEATED]].concat());
    }
}

#[test]
fn a_rank_may_be_left_without_cells() {
    let short = "domain.max=[1e-3, 1e-3, 2e-3]";
    for domain in [short, ON_MESH] {
        agree(&Folder::with_tube(), &[4], &[domain, "solver.precision=f64", "sources.0.cycles=3", "outputs.vtu=true"]);
    }
}

#[test]
fn the_field_on_the_mesh_comes_in_pieces() {
    let (Some(python), folder) = (common::path_from("SONOFEM_PYTHON", "a Python with vtk"), Folder::with_beam()) else {
        return;
    };
    let overrides = [&CURVED[..], &["outputs.vtu=true", "solver.steps=100", HEATED]].concat();
    let Some(()) = agree(&folder, &[3], &overrides) else { return };
    let [whole, pieces] = ["1/field.vtu", "3/field.pvtu"].map(|name| {
        let reply = Reply::of(Command::new(&python).args(["-c", include_str!("read_vtk.py")]).arg(folder.path(name)));
        assert_eq!(reply.err, "");
        serde_json::from_str::<Value>(&reply.succeeded().out).unwrap()[1]["arrays"].take()
    });
    for name in ["amplitude", "max_temperature"] {
        let [whole, pieces] =
            [&whole, &pieces].map(|arrays| Vec::from_iter(arrays[name].as_array().unwrap().iter().map(number)));
        assert!(common::distance(&pieces, &whole) < 1e-4, "{name}");
    }
}

#[test]
fn a_fault_on_all_ranks_or_on_one_ends_them_with_one_message() {
    let folder = Folder::with_beam();
    let Some(reply) = folder.run_on(3, "result", &["solver.degree=9"]) else { return };
    assert_eq!(reply.failed(2, &["solver.degree"]).err.matches("error:").count(), 1);
    // Only the first rank writes the picture, and only the last is given a bad case.
    fs::create_dir_all(folder.path("result/focus.png")).unwrap();
    let reply = folder.run_on(3, "result", &["solver.steps=3"]).unwrap();
    assert_eq!(reply.failed(1, &["focus.png: cannot be written"]).err.matches("error:").count(), 1);
    let (mut mixed, last) =
        (folder.launcher(2, &["run", "case.toml"], &[]).unwrap(), folder.command(&["run", "none.toml"], &[]));
    let reply = Reply::of(mixed.args([":", "-n", "1"]).arg(last.get_program()).args(last.get_args()));
    assert_eq!(reply.failed(2, &["none.toml"]).err.matches("error:").count(), 1);
    let (mut mixed, last) = (
        folder.launcher(2, &["run", "case.toml"], &[]).unwrap(),
        folder.command(&["run", "case.toml"], &["solver.steps=9"]),
    );
    Reply::of(mixed.args([":", "-n", "1"]).arg(last.get_program()).args(last.get_args()))
        .failed(2, &["rank 2", "`solver.steps`"]);
}

#[cfg(not(feature = "mpi"))]
#[test]
fn without_mpi_a_launched_copy_says_so() {
    let folder = Folder::with_tube();
    let mut command = folder.command(&["run", "case.toml"], &[]);
    Reply::of(command.env("OMPI_COMM_WORLD_SIZE", "2").env("OMPI_COMM_WORLD_RANK", "0"))
        .failed(1, &["built without MPI"]);
}
