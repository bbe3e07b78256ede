//! What can go wrong with a mesh file.

use std::path::PathBuf;

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

/// A file that could not be read or written. The message names the file and the cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is at fault: a file is missing or damaged, or holds something that cannot be used.
    #[error("{}: {message}", path.display())]
    Input {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where in the file.
        message: String,
    },
    /// The machine is at fault: a write failed, or the `gmsh` program is missing or was killed.
    #[error("{}: {message}", path.display())]
    System {
        /// The file.
        path: PathBuf,
        /// What failed.
        message: String,
    },
}

impl Error {
    /// Whether the input is at fault.
    pub fn is_input(&self) -> bool {
        matches!(self, Self::Input { .. })
    }

    pub(crate) fn input(path: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        Self::Input { path: path.into(), message: message.into() }
    }

    pub(crate) fn system(path: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        Self::System { path: path.into(), message: message.into() }
    }
}
