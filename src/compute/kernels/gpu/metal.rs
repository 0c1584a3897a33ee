//! The kernels on Metal.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use candle_core::metal_backend::DeviceId;
use candle_core::{DType, Error, MetalDevice, Result, Storage, bail};
use candle_metal_kernels::metal::ComputePipeline;
use objc2_metal::MTLSize;

use super::launch::{GROUP, Kernel, Launch, Source};

const COMMON: &str = "
#include <metal_stdlib>
using namespace metal;
#define GLOBAL device
#define DEVICE inline
#define KERNEL(name) kernel void name( \\
    device const Value *a [[buffer(0)]], device const Value *b [[buffer(1)]], \\
    device const Value *c [[buffer(2)]], device const Value *d [[buffer(3)]], \\
    device Value *output [[buffer(4)]], constant Sizes &s [[buffer(5)]], uint index [[thread_position_in_grid]])
#define GROUP_KERNEL KERNEL
#define SHARED threadgroup
#define EACH_LANE for (uint lane = index % GROUP, once = 1; once; once = 0, threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device))
#define OWNERS 1
#define OWN 0
typedef uint4 Wide;
DEVICE float load(Value x) { return float(x); }
DEVICE Value store(float x) { return Value(x); }
";

type Pipelines = HashMap<(DeviceId, DType, Kernel), ComputePipeline>;

static PIPELINES: LazyLock<Mutex<Pipelines>> = LazyLock::new(Mutex::default);

fn pipeline(device: &MetalDevice, dtype: DType, kernel: Kernel) -> Result<ComputePipeline> {
    let mut pipelines = PIPELINES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pipeline) = pipelines.get(&(device.id(), dtype, kernel)) {
        return Ok(pipeline.clone());
    }
    let source = format!(
        "typedef {} Value;{COMMON}{}",
        if dtype == DType::F16 { "half" } else { "float" },
        kernel.0.text()
    );
    let library = device.metal_device().new_library_with_source(&source, None).map_err(Error::msg)?;
    let function = library.get_function(kernel.1, None).map_err(Error::msg)?;
    let pipeline =
        device.metal_device().new_compute_pipeline_state_with_function(&function).map_err(Error::msg)?;
    pipelines.insert((device.id(), dtype, kernel), pipeline.clone());
    Ok(pipeline)
}

pub(super) fn launch(
    &Launch { kernel, dtype, ref inputs, ref output, ref sizes }: &Launch,
    device: &MetalDevice,
) -> Result<()> {
    let pipeline = pipeline(device, dtype, kernel)?;
    let group = GROUP.min(pipeline.max_total_threads_per_threadgroup());
    if group < GROUP && kernel.0 == Source::Fused {
        bail!("{} needs groups of {GROUP} threads, and this GPU allows {group}", kernel.1);
    }
    let commands = device.command_encoder()?;
    let encoder = commands.as_ref();
    encoder.set_compute_pipeline_state(&pipeline);
    for (index, tensor) in inputs.iter().chain([output]).enumerate() {
        let (storage, layout) = tensor.storage_and_layout();
        let Storage::Metal(storage) = &*storage else {
            bail!("a Metal kernel got a tensor on another device")
        };
        let (buffer, offset) =
            (Some(storage.buffer()), layout.start_offset() * tensor.dtype().size_in_bytes());
        if index < inputs.len() {
            encoder.set_input_buffer(index, buffer, offset);
        } else {
            encoder.set_output_buffer(index, buffer, offset);
        }
    }
    encoder.set_bytes(inputs.len() + 1, sizes);
    let line = |width| MTLSize { width, height: 1, depth: 1 };
    encoder.dispatch_thread_groups(line((sizes.threads as usize).div_ceil(group)), line(group));
    Ok(())
}
