//! Memory, modules and launches, over cudarc.

use std::ffi::{CString, c_void};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use cudarc::driver::sys::{CUdevice_attribute, CUfunction, CUfunction_attribute, CUmodule, CUstream};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, DriverError, result};
use fem_core::{Error, Precision, Result, bulk};
use rayon::prelude::*;

/// Memory on the device.
pub struct Buffer {
    bytes: ManuallyDrop<CudaSlice<u8>>,
    /// Whether it is a caller's, and so must not be freed.
    lent: bool,
}

impl Buffer {
    /// In bytes.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: nothing uses it afterwards.
        let bytes = unsafe { ManuallyDrop::take(&mut self.bytes) };
        if self.lent {
            bytes.leak();
        }
    }
}

pub fn fault(error: DriverError) -> Error {
    let text = error.error_string().map_or(format!("{:?}", error.0), |text| text.to_string_lossy().into_owned());
    Error::Device(format!("CUDA: {text}"))
}

/// A stream on a device, and the precision of the real numbers that go through it.
#[derive(Clone)]
pub struct Queue {
    stream: Arc<CudaStream>,
    pub precision: Precision,
    pub architecture: u32,
    pub processors: usize,
    /// The most shared memory that a block can have.
    pub shared_limit: usize,
}

/// The bytes of a C structure, built field by field. Pointers must come first, since nothing is padded.
#[derive(Clone, Default)]
pub struct Argument(Vec<u8>);

impl Argument {
    pub fn pointers(mut self, addresses: impl IntoIterator<Item = u64>) -> Self {
        self.0.extend(addresses.into_iter().flat_map(u64::to_ne_bytes));
        self
    }

    pub fn counts(mut self, counts: impl IntoIterator<Item = usize>) -> Self {
        self.0.extend(counts.into_iter().flat_map(|count| (count as u32).to_ne_bytes()));
        self
    }

    pub fn reals(mut self, precision: Precision, values: impl IntoIterator<Item = f64>) -> Self {
        match precision {
            Precision::F32 => self.0.extend(values.into_iter().flat_map(|value| (value as f32).to_ne_bytes())),
            Precision::F64 => self.0.extend(values.into_iter().flat_map(f64::to_ne_bytes)),
        }
        self
    }
}

/// The size of a launch.
#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: [usize; 2],
    pub threads: usize,
    pub shared: usize,
}

/// Kernels that are compiled in the background until they are first needed.
pub struct Module {
    context: Arc<CudaContext>,
    compiling: Option<JoinHandle<Result<Vec<u8>>>>,
    loaded: Option<CUmodule>,
    functions: Vec<(&'static str, CUfunction)>,
}

// SAFETY: a module belongs to its context, which is bound to the calling thread before each use.
unsafe impl Send for Module {}

impl Drop for Module {
    fn drop(&mut self) {
        // A process must not end while the compiler runs.
        _ = self.compiling.take().map(JoinHandle::join);
        if let (Some(module), Ok(())) = (self.loaded, self.context.synchronize()) {
            // SAFETY: nothing that uses the module is still running.
            _ = unsafe { result::module::unload(module) };
        }
    }
}

impl Module {
    /// Waits for the compiler, if it still runs.
    pub fn load(&mut self) -> Result<CUmodule> {
        self.context.bind_to_thread().map_err(fault)?;
        if let Some(thread) = self.compiling.take() {
            let binary = thread.join().map_err(|_| Error::Device("the kernel compiler failed".into()))??;
            // SAFETY: the bytes are a whole image from NVRTC.
            self.loaded = Some(unsafe { result::module::load_data(binary.as_ptr().cast()) }.map_err(fault)?);
        }
        self.loaded.ok_or_else(|| Error::Device("a kernel did not compile".into()))
    }

    fn function(&mut self, name: &'static str, shared: usize) -> Result<CUfunction> {
        let module = self.load()?;
        if let Some(known) = self.functions.iter().find(|known| known.0 == name) {
            return Ok(known.1);
        }
        // SAFETY: the module is loaded.
        let function = unsafe {
            let function =
                result::module::get_function(module, CString::new(name).unwrap_or_default()).map_err(fault)?;
            let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            result::function::set_function_attribute(function, attribute, shared as i32).map_err(fault)?;
            function
        };
        self.functions.push((name, function));
        Ok(function)
    }
}

impl Queue {
    pub fn new(context: &Arc<CudaContext>, precision: Precision) -> Result<Self> {
        let attribute = |which| context.attribute(which).map(|value| value as usize).map_err(fault);
        let (major, minor) = context.compute_capability().map_err(fault)?;
        Ok(Self {
            stream: context.new_stream().map_err(fault)?,
            precision,
            architecture: (10 * major + minor) as u32,
            processors: attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_limit: attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        })
    }

    /// The same stream.
    pub fn in_precision(&self, precision: Precision) -> Self {
        Self { precision, ..self.clone() }
    }

    pub fn handle(&self) -> CUstream {
        self.stream.cu_stream()
    }

    pub fn module(&self, source: String) -> Module {
        let architecture = self.architecture;
        let compiling = Some(std::thread::spawn(move || crate::nvrtc::cached(&source, architecture)));
        Module { context: self.stream.context().clone(), compiling, loaded: None, functions: Vec::new() }
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream.context()
    }

    pub fn wait(&self) -> Result<()> {
        self.stream.synchronize().map_err(fault)
    }

    pub fn zeros(&self, bytes: usize) -> Result<Buffer> {
        Ok(Buffer { bytes: ManuallyDrop::new(self.stream.alloc_zeros(bytes.max(1)).map_err(fault)?), lent: false })
    }

    /// A caller's `count` real numbers.
    ///
    /// # Safety
    /// They must be valid whenever work on them runs.
    pub unsafe fn lent(&self, address: u64, count: usize) -> Buffer {
        // SAFETY: the caller's promise, and they are never freed here.
        let bytes = unsafe { self.stream.upgrade_device_ptr(address, count * self.precision.bytes()) };
        Buffer { bytes: ManuallyDrop::new(bytes), lent: true }
    }

    /// Zeroes a buffer from its real number `first` on.
    pub fn clear(&self, buffer: &mut Buffer, first: usize) -> Result<()> {
        self.stream.memset_zeros(&mut buffer.bytes.slice_mut(first * self.precision.bytes()..)).map_err(fault)
    }

    pub fn address(&self, buffer: &Buffer) -> u64 {
        buffer.bytes.device_ptr(&self.stream).0
    }

    pub fn upload(&self, words: &[u32]) -> Result<Buffer> {
        let mut buffer = self.zeros(size_of_val(words))?;
        self.stream
            .memcpy_htod(bytemuck::cast_slice::<_, u8>(words), &mut *buffer.bytes)
            .map_err(fault)
            .map(|()| buffer)
    }

    pub fn upload_reals(&self, values: &[f64]) -> Result<Buffer> {
        let mut buffer = self.zeros(values.len() * self.precision.bytes())?;
        self.write_reals(&mut buffer, 0, values).map(|()| buffer)
    }

    /// Writes real numbers, from the buffer's value `offset` on.
    pub fn write_reals(&self, buffer: &mut Buffer, offset: usize, values: &[f64]) -> Result<()> {
        let buffer = Mutex::new(buffer);
        values.par_chunks(CHUNK).enumerate().try_for_each_init(Vec::new, |narrow: &mut Vec<f32>, (index, part)| {
            let bytes: &[u8] = match self.precision {
                Precision::F64 => bytemuck::cast_slice(part),
                Precision::F32 => {
                    narrow.clear();
                    narrow.extend(part.iter().map(|&value| value as f32));
                    bytemuck::cast_slice(narrow)
                }
            };
            let (first, mut buffer) = (offset + index * CHUNK, buffer.lock().expect("no holder panics"));
            let mut target = buffer.bytes.slice_mut(first * self.precision.bytes()..);
            self.stream.memcpy_htod(bytes, &mut target).and_then(|()| self.stream.synchronize()).map_err(fault)
        })
    }

    /// The first `count` real numbers of a buffer that holds them in `precision`.
    pub fn read_reals(&self, buffer: &Buffer, count: usize, precision: Precision) -> Result<Vec<f64>> {
        self.read_as(buffer, count, precision, |x| x)
    }

    /// As [`Self::read_reals`], with each number converted.
    pub fn read_as<T: Copy + Default + Send>(
        &self,
        buffer: &Buffer,
        count: usize,
        precision: Precision,
        convert: impl Fn(f64) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (mut values, buffer) = (bulk::huge(vec![T::default(); count]), Mutex::new(buffer));
        values.par_chunks_mut(CHUNK).enumerate().try_for_each_init(
            Vec::new,
            |staged: &mut Vec<u64>, (index, part)| {
                let [first, length] = [index * CHUNK, part.len()].map(|values| values * precision.bytes());
                staged.resize(length.div_ceil(8), 0);
                let (bytes, held) = (&mut bytemuck::cast_slice_mut::<_, u8>(staged)[..length], buffer.lock());
                let source = held.as_ref().expect("no holder panics").bytes.slice(first..first + length);
                self.stream.memcpy_dtoh(&source, bytes).and_then(|()| self.stream.synchronize()).map_err(fault)?;
                drop(held);
                match precision {
                    Precision::F64 => part.iter_mut().zip(staged).for_each(|(to, x)| *to = convert(f64::from_bits(*x))),
                    Precision::F32 => {
                        let narrow: &[f32] = bytemuck::cast_slice(staged);
                        part.iter_mut().zip(narrow).for_each(|(to, &x)| *to = convert(x.into()))
                    }
                }
                Ok(())
            },
        )?;
        Ok(values)
    }

    /// Queues a kernel.
    ///
    /// # Safety
    /// The arguments must be the kernel's parameters, and what they point to must be as large as it assumes.
    pub unsafe fn launch<const K: usize>(
        &self,
        module: &mut Module,
        name: &'static str,
        shape: Shape,
        mut arguments: [Argument; K],
    ) -> Result<()> {
        if shape.blocks.contains(&0) {
            return Ok(());
        }
        let function = module.function(name, shape.shared)?;
        // The driver copies whole structures, which C pads to the size of a pointer.
        let mut pointers = arguments.each_mut().map(|argument| {
            argument.0.resize(argument.0.len() + 16, 0);
            argument.0.as_mut_ptr().cast::<c_void>()
        });
        let (grid, block) = ((shape.blocks[0] as u32, shape.blocks[1] as u32, 1), (shape.threads as u32, 1, 1));
        // SAFETY: the caller's promise.
        unsafe {
            result::launch_kernel(function, grid, block, shape.shared as u32, self.stream.cu_stream(), &mut pointers)
        }
        .map_err(fault)
    }
}

/// How many values cross to or from the device at a time. Other threads convert theirs meanwhile.
const CHUNK: usize = 1 << 20;
