//! Meshing a script with the `gmsh` program.

use std::fs;
use std::io::ErrorKind;
use std::path::{self, Path};
use std::process::Command;

use crate::{Error, Result};

/// The MSH file that `gmsh -3` makes of a script.
pub(super) fn mesh(script: &Path) -> Result<Vec<u8>> {
    let failed = |error| Error::system(script, format!("cannot run gmsh: {error}"));
    let folder = tempfile::tempdir().map_err(failed)?;
    let target = folder.path().join("mesh.msh");
    // An absolute path cannot be taken for an option. Verbosity 1 prints only errors.
    let mut gmsh = Command::new("gmsh");
    gmsh.arg(path::absolute(script).map_err(failed)?).args(["-3", "-format", "msh41", "-bin", "-v", "1", "-o"]);
    let output = gmsh.arg(&target).output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::system(
            script,
            "a .geo file needs the gmsh program, which is not on the PATH: install Gmsh, or give a .msh file",
        ),
        _ => failed(error),
    })?;
    if output.status.success() {
        return fs::read(&target).map_err(|error| Error::input(script, format!("gmsh wrote no mesh: {error}")));
    }
    let log = String::from_utf8_lossy(&output.stderr);
    let first_lines: String = log.lines().take(5).flat_map(|line| ["\n  ", line]).collect();
    let message = format!("gmsh could not mesh it ({}){first_lines}", output.status);
    // Gmsh exits with 1 after an error in a script. Anything else is a crash or a broken installation.
    Err(if output.status.code() == Some(1) { Error::input(script, message) } else { Error::system(script, message) })
}
