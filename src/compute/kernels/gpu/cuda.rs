//! The kernels on CUDA, compiled by NVRTC.

use std::sync::LazyLock;

use candle_core::cuda::cudarc::driver::{DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg};
use candle_core::cuda::cudarc::nvrtc::compile_ptx;
use candle_core::cuda::{CudaDevice, CudaStorageSlice, WrapErr};
use candle_core::{DType, Device, Error, Result, Shape, Storage, Tensor, bail};

use super::{SOURCE, Sizes};

const BLOCK: u32 = 256;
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

/// For f32 and for f16.
static PTX: LazyLock<[std::result::Result<String, String>; 2]> = LazyLock::new(|| {
    VALUES.map(|values| {
        let compiled = compile_ptx(format!("{COMMON}{values}\n{SOURCE}"));
        compiled.map(|ptx| ptx.to_src()).map_err(|error| error.to_string())
    })
});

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
fn address(tensor: &Tensor) -> Result<u64> {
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

/// # Safety
/// As for [`super::launch`], with inputs that are contiguous and alike.
pub(super) unsafe fn launch(
    kernel: &'static str,
    inputs: [Tensor; 4],
    shape: Shape,
    sizes: Sizes,
) -> Result<Tensor> {
    let (dtype, device) = (inputs[0].dtype(), inputs[0].device());
    let ptx = PTX[usize::from(dtype == DType::F16)].as_ref().map_err(Error::msg)?;
    let module = format!("drivernet-{}", dtype.as_str());
    let function = device.as_cuda_device()?.get_or_load_custom_func(kernel, &module, ptx)?;
    // SAFETY: the kernel writes all of it.
    let output = unsafe { Tensor::empty(shape, dtype, device) }?;

    let addresses = inputs.iter().chain([&output]).map(address).collect::<Result<Vec<_>>>()?;
    let mut call = function.builder();
    for address in &addresses {
        call.arg(address);
    }
    let grid = LaunchConfig {
        grid_dim: (sizes.threads.div_ceil(BLOCK), 1, 1),
        block_dim: (BLOCK, 1, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: these are the arguments that `KERNEL` declares, and memory is freed in the stream's order.
    unsafe { call.arg(&sizes).launch(grid) }.w()?;
    Ok(output)
}

#[cfg(test)]
mod tests {
    /// It needs no GPU.
    #[test]
    fn the_kernels_compile() {
        for ptx in &*super::PTX {
            assert!(ptx.as_ref().unwrap().contains(".entry depthwise"));
        }
    }
}
