//! Reading recordings and cameras: H.264, HEVC and Motion JPEG in MP4, MOV, MPEG-TS, Matroska and AVI
//! or bare; Y4M; pictures, animations and folders of pictures; and on Linux, V4L2 devices.

mod codec;
mod container;
mod decoded;
mod depth;
#[cfg(target_os = "linux")]
mod device;
mod input;
mod lane;
mod live;
mod merge;
mod pictures;
mod plane;
mod play;
mod recording;
mod ticks;
mod y4m;

use std::time::Duration;

pub use self::decoded::DecodedFrame;
#[doc(hidden)]
pub use self::live::{Event, Opener, live};
#[doc(hidden)]
pub use self::merge::merged;
pub use self::pictures::open_picture;
pub use self::recording::Recording;
#[doc(hidden)]
pub use self::recording::split_track;
use crate::Result;
use crate::error::check_limit;

/// The longest recording, in seconds: two days.
const MAX_SECONDS: u64 = 48 * 3600;
/// The frame rate of a recording that states none, unless another is given.
#[doc(hidden)]
pub const FOLDER_RATE: f64 = 30.0;

/// A recording's frames in order of time. Damage is an error in its place, and the frames go on
/// from the next that can be decoded.
pub type Shots = Box<dyn Iterator<Item = Result<DecodedFrame>>>;

/// Is asked once about each frame's time, in order, and says whether the frame is wanted.
type Select = Box<dyn FnMut(Duration) -> bool>;

fn check_length(time: Duration) -> Result<()> {
    check_limit("the recording's length in seconds", time.as_secs(), MAX_SECONDS)
}
