//! The kernels on Metal.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use candle_core::metal_backend::DeviceId;
use candle_core::{DType, Error, MetalDevice, Result, Shape, Storage, Tensor, bail};
use candle_metal_kernels::metal::ComputePipeline;
use objc2_metal::MTLSize;

use super::{SOURCE, Sizes};

const GROUP: usize = 256;

const COMMON: &str = "
#include <metal_stdlib>
using namespace metal;
#define GLOBAL device
#define DEVICE inline
#define KERNEL(name) kernel void name( \\
    device const Value *a [[buffer(0)]], device const Value *b [[buffer(1)]], \\
    device const Value *c [[buffer(2)]], device const Value *d [[buffer(3)]], \\
    device Value *output [[buffer(4)]], constant Sizes &s [[buffer(5)]], uint index [[thread_position_in_grid]])
typedef uint4 Wide;
DEVICE float load(Value x) { return float(x); }
DEVICE Value store(float x) { return Value(x); }
";

type Pipelines = HashMap<(DeviceId, DType, &'static str), ComputePipeline>;

static PIPELINES: LazyLock<Mutex<Pipelines>> = LazyLock::new(Mutex::default);

fn pipeline(device: &MetalDevice, dtype: DType, kernel: &'static str) -> Result<ComputePipeline> {
    let mut pipelines = PIPELINES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pipeline) = pipelines.get(&(device.id(), dtype, kernel)) {
        return Ok(pipeline.clone());
    }
    let source =
        format!("typedef {} Value;{COMMON}{SOURCE}", if dtype == DType::F16 { "half" } else { "float" });
    let library = device.metal_device().new_library_with_source(&source, None).map_err(Error::msg)?;
    let function = library.get_function(kernel, None).map_err(Error::msg)?;
    let pipeline =
        device.metal_device().new_compute_pipeline_state_with_function(&function).map_err(Error::msg)?;
    pipelines.insert((device.id(), dtype, kernel), pipeline.clone());
    Ok(pipeline)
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
    let pipeline = pipeline(device.as_metal_device()?, dtype, kernel)?;
    // SAFETY: the kernel writes all of it.
    let output = unsafe { Tensor::empty(shape, dtype, device) }?;

    let commands = device.as_metal_device()?.command_encoder()?;
    let encoder = commands.as_ref();
    encoder.set_compute_pipeline_state(&pipeline);
    for (index, tensor) in inputs.iter().chain([&output]).enumerate() {
        let (storage, layout) = tensor.storage_and_layout();
        let Storage::Metal(storage) = &*storage else {
            bail!("a Metal kernel got a tensor on another device")
        };
        let (buffer, offset) = (Some(storage.buffer()), layout.start_offset() * dtype.size_in_bytes());
        if index < inputs.len() {
            encoder.set_input_buffer(index, buffer, offset);
        } else {
            encoder.set_output_buffer(index, buffer, offset);
        }
    }
    encoder.set_bytes(inputs.len() + 1, &sizes);
    let (line, group) = (
        |width| MTLSize { width, height: 1, depth: 1 },
        GROUP.min(pipeline.max_total_threads_per_threadgroup()),
    );
    encoder.dispatch_thread_groups(line((sizes.threads as usize).div_ceil(group)), line(group));
    Ok(output)
}
