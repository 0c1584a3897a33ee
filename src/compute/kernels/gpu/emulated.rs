//! The kernels built by the host's C++ compiler and run one thread after another, so that their
//! arithmetic and the sizes that they are given are tested with no GPU.

use std::process::Command;
use std::sync::LazyLock;

use candle_core::{DType, Device, Result, Shape, Tensor};
use libloading::Library;
use safetensors::View;

use super::{SOURCE, Sizes, WIDE};

const COMMON: &str = r#"
#include <cmath>
using std::exp;
#define GLOBAL
#define DEVICE inline
#define KERNEL(name) extern "C" void name( \
    const Value *a, const Value *b, const Value *c, const Value *d, Value *output, Sizes s, unsigned index)
struct Wide { unsigned char bytes[16]; };
DEVICE float load(Value x) { return x; }
DEVICE Value store(float x) { return x; }
"#;

/// For f32 and for f16.
static LIBRARIES: LazyLock<[Library; 2]> = LazyLock::new(|| {
    ["float", "_Float16"].map(|value| {
        let folder = tempfile::tempdir().unwrap();
        let [source, library] = ["kernels.cpp", "kernels.so"].map(|name| folder.path().join(name));
        std::fs::write(&source, format!("typedef {value} Value;{COMMON}{SOURCE}")).unwrap();
        let options = ["-O1", "-shared", "-fPIC", "-std=c++14", "-o"];
        assert!(Command::new("c++").args(options).args([&library, &source]).status().unwrap().success());
        // SAFETY: it is the source above, which runs nothing when it is loaded.
        unsafe { Library::new(library) }.unwrap()
    })
});

/// # Safety
/// As for [`super::launch`], with inputs that are contiguous and alike.
pub(super) unsafe fn launch(
    kernel: &'static str,
    inputs: [Tensor; 4],
    shape: Shape,
    sizes: Sizes,
) -> Result<Tensor> {
    type Kernel = unsafe extern "C" fn(*const u8, *const u8, *const u8, *const u8, *mut u8, Sizes, u32);
    let dtype = inputs[0].dtype();
    let len = shape.elem_count() * dtype.size_in_bytes();
    // These bytes are NaN, which shows up any that is not written.
    let (inputs, mut output) = (inputs.each_ref().map(|input| input.data().to_vec()), vec![0xFF; len + WIDE]);
    let [a, b, c, d] = inputs.each_ref().map(|input| input.as_ptr());
    // SAFETY: that is what `KERNEL` declares, and the caller vouches for the sizes.
    unsafe {
        let kernel = LIBRARIES[usize::from(dtype == DType::F16)].get::<Kernel>(kernel.as_bytes()).unwrap();
        // A GPU runs whole groups of threads.
        (0..sizes.threads.next_multiple_of(256))
            .for_each(|index| kernel(a, b, c, d, output.as_mut_ptr(), sizes, index));
    }
    assert_eq!(output[len..], [0xFF; WIDE], "{kernel} wrote past its output");
    Tensor::from_raw_buffer(&output[..len], dtype, shape.dims(), &Device::Cpu)
}
