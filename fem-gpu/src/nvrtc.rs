//! Compiles CUDA C to machine code, and keeps the results on disk.

use std::ffi::{CStr, CString};
use std::io::Write;
use std::path::PathBuf;

use cudarc::nvrtc::{result, sys};
use fem_core::{Error, Result};
use sha2::{Digest, Sha256};

/// Checks that the compiler's library can be loaded. Without it, cudarc would panic.
pub fn check() -> Result<()> {
    // SAFETY: only tries to open NVIDIA's library.
    match unsafe { sys::is_culib_present() } {
        true => Ok(()),
        false => Err(Error::Device(
            "NVRTC (libnvrtc) was not found: install the CUDA toolkit, or pip's nvidia-cuda-nvrtc with its lib folder in LD_LIBRARY_PATH".into(),
        )),
    }
}

fn options(architecture: u32) -> Vec<String> {
    // Division and roots in single precision to 2 units in the last place take a third of the instructions.
    let fixed = ["--std=c++17", "--ftz=true", "--prec-div=false", "--prec-sqrt=false", "-default-device", "-w"];
    fixed.map(String::from).into_iter().chain([format!("--gpu-architecture=sm_{architecture}")]).collect()
}

/// Machine code for the compute capability `architecture` (90 for an H100).
pub fn compile(source: &str, architecture: u32) -> Result<Vec<u8>> {
    let fault = |what: String| Error::Device(format!("NVRTC cannot compile a kernel for sm_{architecture}: {what}"));
    let text = CString::new(source).map_err(|error| fault(error.to_string()))?;
    let program = result::create_program(&text, Some(c"kernel.cu")).map_err(|error| fault(error.to_string()))?;
    // SAFETY: the program is valid until it is destroyed below, and the buffer has the size that NVRTC asks for.
    unsafe {
        let binary = result::compile_program(program, &options(architecture)).and_then(|()| {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut binary = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, binary.as_mut_ptr().cast()).result().map(|()| binary)
        });
        let binary = binary.map_err(|error| match result::get_program_log(program) {
            Ok(log) => fault(CStr::from_ptr(log.as_ptr()).to_string_lossy().into_owned()),
            Err(_) => fault(error.to_string()),
        });
        _ = result::destroy_program(program);
        binary
    }
}

/// As [`compile`], through the user's cache folder. A cache that cannot be used only costs time.
pub fn cached(source: &str, architecture: u32) -> Result<Vec<u8>> {
    cached_in(dirs::cache_dir().map(|cache| cache.join("sonofem/kernels")), source, architecture)
}

fn cached_in(folder: Option<PathBuf>, source: &str, architecture: u32) -> Result<Vec<u8>> {
    let name =
        String::from_iter(Sha256::digest(options(architecture).concat() + source).iter().map(|b| format!("{b:02x}")));
    // A file is the code's checksum, then the code: the driver trusts what it is given.
    if let Some(Ok(mut file)) = folder.as_ref().map(|folder| std::fs::read(folder.join(&name)))
        && let Some((checksum, binary)) = file.split_at_checked(32)
        && Sha256::digest(binary)[..] == *checksum
    {
        return Ok(file.split_off(32));
    }
    let binary = compile(source, architecture)?;
    _ = folder.map(|folder| -> std::io::Result<()> {
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(&[&Sha256::digest(&binary)[..], &binary].concat())?;
        Ok(file.persist(folder.join(name)).map(drop)?)
    });
    Ok(binary)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    #[allow(clippy::explicit_write, reason = "`eprintln!` is captured")]
    fn the_cache_gives_what_it_holds_unless_that_is_damaged() {
        if let Err(error) = check() {
            return writeln!(std::io::stderr(), "skipped: the cache of kernels needs NVRTC: {error}").unwrap();
        }
        let (folder, source) = (tempfile::tempdir().unwrap(), "__global__ void one(float *x) { *x = 1; }");
        let get = |architecture| cached_in(Some(folder.path().into()), source, architecture).unwrap();
        let binary = get(90);
        let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        assert!(binary.starts_with(b"\x7fELF") && fs::read(&file).unwrap().ends_with(&binary));

        fs::write(&file, [&Sha256::digest("other")[..], b"other"].concat()).unwrap();
        assert_eq!(get(90), b"other");
        assert!(get(75).starts_with(b"\x7fELF"));
        fs::write(&file, [&Sha256::digest("other")[..], b"othe"].concat()).unwrap();
        assert_eq!(get(90), binary);
    }
}
