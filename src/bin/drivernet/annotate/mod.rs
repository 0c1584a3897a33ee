//! What was found and decided, drawn on the cameras' pictures: as shapes for a page, as a still, and as video.

mod canvas;
mod drawing;
pub mod findings;
mod labels;
mod moment;
mod mp4;
mod sheet;
mod spool;
mod video;

pub use self::canvas::jpeg;
pub use self::drawing::Drawing;
pub use self::moment::{Moment, Shots};
pub use self::spool::Spool;
pub use self::video::Video;
