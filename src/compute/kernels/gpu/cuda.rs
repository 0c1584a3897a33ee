//! The kernels on CUDA, compiled by NVRTC.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use candle_core::cuda::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use candle_core::cuda::cudarc::driver::{
    CudaFunction, CudaGraph, CudaStream, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg, result,
};
use candle_core::cuda::cudarc::nvrtc::compile_ptx;
use candle_core::cuda::{CudaDevice, CudaStorageSlice, WrapErr};
use candle_core::{DType, Device, Error, Result, Storage, Tensor, bail};

use super::launch::{GROUP, Kernel, Launch, Sizes, Source};
use crate::kernels::with_values;

/// CUDA's handle for the stream of whichever thread calls.
const STREAM_PER_THREAD: usize = 2;

const COMMON: &str = r#"
#define GLOBAL
#define DEVICE __device__ __forceinline__
#define KERNEL(name) \
    DEVICE void name##_at(const Value *, const Value *, const Value *, const Value *, Value *, Sizes, unsigned); \
    extern "C" __global__ void name(const Value *a, const Value *b, const Value *c, const Value *d, Value *output, Sizes s) { \
        name##_at(a, b, c, d, output, s, blockIdx.x * blockDim.x + threadIdx.x); \
    } \
    DEVICE void name##_at(const Value *a, const Value *b, const Value *c, const Value *d, Value *output, Sizes s, unsigned index)
#define GROUP_KERNEL KERNEL
#define SHARED __shared__
#define EACH_LANE for (unsigned lane = index % GROUP, once = 1; once; once = 0, __syncthreads())
#define OWNERS 1
#define OWN 0
typedef uint4 Wide;
"#;
/// NVRTC has no headers, so f16 is converted by its own instructions.
const VALUES: [&str; 2] = [
    "typedef float Value;
     DEVICE float load(Value x) { return x; }
     DEVICE Value store(float x) { return x; }",
    r#"typedef unsigned short Value;
     DEVICE float load(Value x) { float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
     DEVICE Value store(float x) { Value y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }"#,
];

fn ptx(source: Source, dtype: DType) -> Result<&'static str> {
    static PTX: [[OnceLock<std::result::Result<String, String>>; 2]; 2] =
        [const { [const { OnceLock::new() }; 2] }; 2];
    let values = usize::from(dtype == DType::F16);
    let compiled = PTX[source as usize][values].get_or_init(|| {
        let compiled = compile_ptx(format!("{COMMON}{}\n{}", VALUES[values], source.text()));
        compiled.map(|ptx| ptx.to_src()).map_err(|error| error.to_string())
    });
    compiled.as_deref().map_err(Error::msg)
}

/// Every device on one GPU has the same context, so they share its functions.
fn function(&Launch { kernel, dtype, ref output, .. }: &Launch) -> Result<Arc<CudaFunction>> {
    type Functions = HashMap<(usize, DType, Kernel), Arc<CudaFunction>>;
    static FUNCTIONS: LazyLock<Mutex<Functions>> = LazyLock::new(Mutex::default);
    let device = output.device().as_cuda_device()?;
    let (key, Kernel(source, name)) = ((device.cuda_stream().context().ordinal(), dtype, kernel), kernel);
    let mut functions = FUNCTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(function) = functions.get(&key) {
        return Ok(function.clone());
    }
    let module = format!("drivernet-{source:?}-{}", dtype.as_str());
    let function = device.get_or_load_custom_func(name, &module, ptx(source, dtype)?)?.into_cuda_function();
    Ok(functions.entry(key).or_insert(function.into()).clone())
}

// SAFETY: it is `repr(C)`, of plain numbers, as the kernels declare it.
unsafe impl DeviceRepr for Sizes {}

pub(super) fn with_one_stream(device: &CudaDevice) -> Result<Device> {
    let stream = device.cuda_stream();
    if stream.cu_stream().addr() != STREAM_PER_THREAD {
        return Ok(Device::Cuda(device.clone()));
    }
    let device = CudaDevice::new_with_stream(stream.context().ordinal())?;
    // SAFETY: events only order one stream after another, and this device has just the one.
    unsafe { device.disable_event_tracking() };
    Ok(Device::Cuda(device))
}

/// Where a tensor's first value is on its device.
pub(super) fn address(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else { bail!("a CUDA kernel got a tensor on another device") };
    let stream = storage.device.cuda_stream();
    let start = match &storage.slice {
        CudaStorageSlice::F32(values) => values.device_ptr(&stream).0,
        CudaStorageSlice::F16(values) => values.device_ptr(&stream).0,
        _ => bail!("a CUDA kernel got a tensor of {:?}", tensor.dtype()),
    };
    Ok(start + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

pub(super) fn launch(launch: &Launch, stream: &Arc<CudaStream>) -> Result<()> {
    let ([a, b, c, d], function) = (launch.inputs.each_ref().map(address), function(launch)?);
    let (addresses, mut call) =
        ([a?, b?, c?, d?, address(&launch.output)?], stream.launch_builder(&function));
    for address in &addresses {
        call.arg(address);
    }
    let grid = LaunchConfig {
        grid_dim: (launch.sizes.threads.div_ceil(GROUP as u32), 1, 1),
        block_dim: (GROUP as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: these are the arguments that `KERNEL` declares, and memory is freed in the stream's order.
    unsafe { call.arg(&launch.sizes).launch(grid) }.w().map(drop)
}

/// Copies a tensor of the host's over a contiguous one on the device.
pub(super) fn upload(values: &Tensor, place: &Tensor, device: &CudaDevice) -> Result<()> {
    if (values.shape(), place.dtype(), place.is_contiguous()) != (place.shape(), DType::F32, true) {
        bail!("{values:?} does not fit {place:?}");
    }
    let (stream, to) = (device.cuda_stream(), address(place)?);
    stream.context().bind_to_thread().w()?;
    // SAFETY: the sizes agree, and the driver has read memory that is not pinned by the time that it returns.
    with_values([values], |[values]| unsafe { result::memcpy_htod_async(to, values, stream.cu_stream()) }.w())
}

/// Launches that the driver runs as one, on the device's stream. Their tensors must outlive it.
pub(super) struct Graph(CudaGraph, Arc<CudaStream>);

// SAFETY: a graph may be used from any thread, one at a time, and a `Plan` is replayed only `exclusively`.
unsafe impl Send for Graph {}
// SAFETY: as above.
unsafe impl Sync for Graph {}

impl Graph {
    pub(super) fn of(launches: &[Launch], device: &CudaDevice) -> Result<Self> {
        // No module can be loaded during a capture.
        launches.iter().try_for_each(|launch| function(launch).map(drop))?;
        // On a stream of its own, so that what other threads free meanwhile is not captured.
        let captured = device.cuda_stream().context().new_stream().w()?;
        captured.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).w()?;
        let launched = launches.iter().try_for_each(|each| launch(each, &captured));
        let graph = captured.end_capture(CUgraphInstantiate_flags(0)).w();
        let graph = launched.and(graph)?.ok_or_else(|| Error::msg("CUDA captured no graph"))?;
        Ok(Self(graph, device.cuda_stream()))
    }

    pub(super) fn launch(&self) -> Result<()> {
        self.1.context().bind_to_thread().w()?;
        // SAFETY: the graph, its memory and the stream are all alive.
        unsafe { result::graph::launch(self.0.cu_graph_exec(), self.1.cu_stream()) }.w()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It needs no GPU.
    #[test]
    fn the_kernels_compile() {
        for dtype in [DType::F32, DType::F16] {
            assert!(ptx(Source::Layers, dtype).unwrap().contains(".entry depthwise"));
            assert!(ptx(Source::Fused, dtype).unwrap().contains(".entry to_gates"));
        }
    }
}
