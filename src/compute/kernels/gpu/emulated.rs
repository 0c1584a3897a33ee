//! The kernels built by the host's C++ compiler and run one thread after another, so that their
//! arithmetic, their sizes and their number are tested with no GPU.

use std::error::Error;
use std::process::Command;
use std::sync::OnceLock;

use candle_core::{CpuStorage, DType, Device, Result, Shape, Storage, Tensor, bail};
use half::f16;
use libloading::Library;

use super::launch::{GROUP, Launch, Sizes, Source};

/// Values past the end of an output, which must stay as they were.
const GUARD: usize = 8;

/// Every other group runs its lanes backwards, so that one which reads what another has yet to write shows up.
const COMMON: &str = r#"
#include <cmath>
using std::exp;
using std::sqrt;
#define GLOBAL
#define DEVICE static inline __attribute__((always_inline))
#define ARGUMENTS const Value *a, const Value *b, const Value *c, const Value *d, Value *output
#define EVERY(step, name) \
    DEVICE void name##_at(ARGUMENTS, Sizes s, unsigned index); \
    extern "C" void emulated_##name(ARGUMENTS, const Sizes *s, unsigned first, unsigned end) { \
        for (unsigned index = first; index < end; index += step) name##_at(a, b, c, d, output, *s, index); \
    } \
    DEVICE void name##_at(ARGUMENTS, Sizes s, unsigned index)
#define KERNEL(name) EVERY(1, name)
#define GROUP_KERNEL(name) EVERY(GROUP, name)
#define SHARED
#define EACH_LANE for (unsigned back = index / GROUP % 2, lane = back * (GROUP - 1); lane < GROUP; lane += 1 - 2 * back)
#define OWNERS GROUP
#define OWN lane
struct Wide { unsigned char bytes[16]; };
DEVICE float load(Value x) { return x; }
DEVICE Value store(float x) { return x; }
"#;

fn build(value: &str) -> std::result::Result<Library, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let [source, library] = ["kernels.cpp", "kernels.so"].map(|name| folder.path().join(name));
    std::fs::write(&source, format!("typedef {value} Value;{COMMON}{}", Source::Fused.text()))?;
    let options = ["-O3", "-march=native", "-fno-strict-aliasing", "-shared", "-fPIC", "-std=c++14", "-o"];
    let built = Command::new("c++").args(options).args([&library, &source]).output()?;
    if !built.status.success() {
        return Err(String::from_utf8_lossy(&built.stderr).into());
    }
    // SAFETY: it is the source above, which runs nothing when it is loaded.
    Ok(unsafe { Library::new(library) }?)
}

fn library(dtype: DType) -> Result<&'static Library> {
    static LIBRARIES: [OnceLock<std::result::Result<Library, String>>; 2] = [const { OnceLock::new() }; 2];
    let (index, value) = if dtype == DType::F16 { (1, "_Float16") } else { (0, "float") };
    let built = LIBRARIES[index].get_or_init(|| {
        build(value).map_err(|cause| format!("an emulated GPU needs a C++ compiler, c++: {cause}"))
    });
    built.as_ref().map_err(candle_core::Error::msg)
}

/// It is all NaN, which shows up any value that is not written, and so is its guard.
pub(super) fn empty(shape: Shape, dtype: DType) -> Result<Tensor> {
    let (len, device) = (shape.elem_count(), &Device::Cpu);
    let guarded = match dtype {
        DType::F16 => Tensor::from_vec(vec![f16::NAN; len + GUARD], len + GUARD, device),
        _ => Tensor::from_vec(vec![f32::NAN; len + GUARD], len + GUARD, device),
    };
    guarded?.narrow(0, 0, len)?.reshape(shape)
}

/// The address of its first value, and whether all that follows its last is NaN.
fn inspect(tensor: &Tensor) -> Result<(usize, bool)> {
    let (storage, layout) = tensor.storage_and_layout();
    let (start, len) = (layout.start_offset(), tensor.elem_count());
    Ok(match &*storage {
        Storage::Cpu(CpuStorage::F32(all)) => (
            all.as_ptr().wrapping_add(start).expose_provenance(),
            all.iter().skip(len).take(GUARD).all(|it| it.is_nan()),
        ),
        Storage::Cpu(CpuStorage::F16(all)) => (
            all.as_ptr().wrapping_add(start).expose_provenance(),
            all.iter().skip(len).take(GUARD).all(|it| it.is_nan()),
        ),
        _ => bail!("an emulated kernel got {tensor:?}"),
    })
}

pub(super) fn launch(launch: &Launch) -> Result<()> {
    type Emulated = unsafe extern "C" fn(usize, usize, usize, usize, usize, &Sizes, u32, u32);
    let Launch { kernel, dtype, ref inputs, ref output, ref sizes } = *launch;
    // SAFETY: that is what `EVERY` declares, with addresses as numbers.
    let emulated = unsafe { library(dtype)?.get::<Emulated>(format!("emulated_{}", kernel.1).as_bytes()) };
    let emulated = *emulated.map_err(candle_core::Error::msg)?;
    let [a, b, c, d] = inputs.each_ref().map(inspect);
    let [a, b, c, d, to] = [a?, b?, c?, d?, inspect(output)?].map(|(address, _)| address);

    // A GPU runs whole groups. These threads are not rayon's, whose waiting would take up another stream's work.
    let (groups, threads) = (sizes.threads.div_ceil(GROUP as u32), rayon::current_num_threads() as u32);
    std::thread::scope(|scope| {
        for share in 0..threads {
            let [first, end] =
                [share, share + 1].map(|edge| groups.min(edge * groups.div_ceil(threads)) * GROUP as u32);
            // SAFETY: a `Launch` stays inside its tensors, and nothing else reads its output meanwhile.
            scope.spawn(move || unsafe { emulated(a, b, c, d, to, sizes, first, end) });
        }
    });
    if !inspect(output)?.1 {
        bail!("{} wrote past its output", kernel.1);
    }
    Ok(())
}
