//! Reading recordings: H.264 and HEVC in MP4 or MOV, Y4M, GIF, pictures, and folders of them.

mod codec;
mod decoded;
mod live;
mod merge;
mod mp4;
mod pictures;
mod y4m;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::decoded::DecodedFrame;
pub use self::live::{Event, Opener, live};
pub use self::merge::merged;
pub use self::pictures::open_picture;
use crate::camera::Camera;
use crate::error::{check_limit, in_file};
use crate::{Error, Result, file};

/// The longest recording, in seconds: two days.
pub const MAX_SECONDS: u64 = 48 * 3600;
/// The frame rate of a folder of pictures, unless another is given.
pub const FOLDER_RATE: f64 = 30.0;

/// A recording's frames in order of time. An error is the last item.
pub type Shots = Box<dyn Iterator<Item = Result<DecodedFrame>>>;

/// Is asked once about each frame's time, in order, and says whether the frame is wanted.
type Select = Box<dyn FnMut(Duration) -> bool>;

/// One camera's recording, opened but not yet decoded.
pub struct Recording {
    path: PathBuf,
    source: Source,
}

enum Source {
    Still(DecodedFrame),
    Folder(pictures::Folder),
    Gif,
    Mp4(mp4::Movie),
    Y4m(y4m::Stream),
}

impl Recording {
    /// Opens a file, a named pipe or a folder. What it holds is told from its contents.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_at_rate(path, FOLDER_RATE)
    }

    /// Like [`Recording::open`], with the frames a second that a folder of pictures has.
    pub fn open_at_rate(path: impl AsRef<Path>, folder_rate: f64) -> Result<Self> {
        let path = path.as_ref();
        let source = in_file(path, || {
            if path.is_dir() {
                return Ok(Source::Folder(pictures::Folder::open(path, folder_rate)?));
            }
            let mut file = File::open(path)?;
            let mut start = Vec::new();
            file.by_ref().take(512).read_to_end(&mut start)?;
            if start.starts_with(y4m::MAGIC) {
                let len =
                    Some(file.metadata()?).filter(std::fs::Metadata::is_file).map(|metadata| metadata.len());
                return Ok(Source::Y4m(y4m::Stream::open(
                    Box::new(BufReader::new(std::io::Cursor::new(start).chain(file))),
                    len,
                )?));
            }
            let kind = infer::get(&start);
            match kind.map(|kind| (kind.matcher_type(), kind.extension())) {
                _ if !path.is_file() => Err(file::wrong_kind("Y4M, which is what a pipe must carry", &start)),
                Some((_, "gif")) => Ok(pictures::lone_gif_frame(path)?.map_or(Source::Gif, Source::Still)),
                Some((infer::MatcherType::Image, _)) => Ok(Source::Still(pictures::decode(path)?)),
                _ if mp4::is_movie(&start) => {
                    Ok(Source::Mp4(mp4::Movie::open(file).map_err(|error| with_advice(error, path))?))
                }
                Some((infer::MatcherType::Video, container)) => {
                    let container = if container == "webm" { "mkv or webm" } else { container };
                    Err(with_advice(
                        Error::Unsupported(format!("the {container} container is not supported")),
                        path,
                    ))
                }
                _ => Err(file::wrong_kind("a video or a picture", &start)),
            }
        })?;
        let recording = Self { path: path.to_owned(), source };
        in_file(path, || check_length(recording.last_time().unwrap_or_default()))?;
        Ok(recording)
    }

    /// Reads Y4M from anything, such as standard input. `name` stands for it in errors.
    pub fn from_y4m(reader: impl Read + Send + 'static, name: impl Into<PathBuf>) -> Result<Self> {
        let path = name.into();
        Ok(Self { source: Source::Y4m(in_file(&path, || y4m::Stream::open(Box::new(reader), None))?), path })
    }

    /// Reads an MP4 or MOV file that is in memory. `name` stands for it in errors.
    pub fn from_mp4(bytes: impl AsRef<[u8]> + Send + 'static, name: impl Into<PathBuf>) -> Result<Self> {
        let path = name.into();
        Ok(Self {
            source: Source::Mp4(in_file(&path, || mp4::Movie::open(std::io::Cursor::new(bytes)))?),
            path,
        })
    }

    /// The picture, if the recording is just one.
    pub fn still(&self) -> Option<&DecodedFrame> {
        if let Source::Still(shot) = &self.source { Some(shot) } else { None }
    }

    /// The time of the last frame, where that is known without decoding.
    pub fn last_time(&self) -> Option<Duration> {
        match &self.source {
            Source::Still(_) => Some(Duration::ZERO),
            Source::Folder(folder) => Some(folder.last_time()),
            Source::Gif => None,
            Source::Mp4(movie) => Some(movie.last_time()),
            Source::Y4m(stream) => stream.last_time(),
        }
    }

    /// An MP4's mean number of frames a second.
    pub fn frame_rate(&self) -> Option<f64> {
        let Source::Mp4(movie) = &self.source else { return None };
        Some(movie.frames().checked_sub(1)? as f64 / movie.last_time().as_secs_f64())
            .filter(|rate| rate.is_finite())
    }

    /// The frames that `select` wants. It is asked once about each frame's time, in order, and
    /// only what those frames depend on is decoded.
    pub fn shots(self, select: impl FnMut(Duration) -> bool + 'static) -> Shots {
        let (Self { path, source }, mut select) = (self, Box::new(select) as Select);
        let shots: Shots = match source {
            Source::Still(shot) => Box::new(select(shot.time).then_some(Ok(shot)).into_iter()),
            Source::Folder(folder) => folder.shots(select),
            Source::Gif => pictures::gif_shots(&path, select),
            Source::Mp4(movie) => Box::new(movie.shots(select)),
            Source::Y4m(stream) => stream.shots(select),
        };
        let mut shots = Some(shots);
        Box::new(std::iter::from_fn(move || {
            let shot = shots.as_mut()?.next()?;
            let shot = in_file(&path, || shot.map_err(|error| with_advice(error, &path)));
            shots.take_if(|_| shot.is_err());
            Some(shot)
        }))
    }

    /// The frames that a monitor would use of this camera: the first of each tick.
    pub fn ticks(self, camera: Camera) -> Shots {
        let mut last = None;
        self.shots(move |time| camera.tick(time).is_some_and(|tick| last.replace(tick) != Some(tick)))
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Recording").field(&self.path).finish()
    }
}

fn check_length(time: Duration) -> Result<()> {
    check_limit("the recording's length in seconds", time.as_secs(), MAX_SECONDS)
}

/// Says how to play what we cannot decode.
fn with_advice(error: Error, path: &Path) -> Error {
    let Error::Unsupported(cause) = error else { return error };
    let quoted = path.to_string_lossy().replace('\'', r"'\''");
    Error::Unsupported(format!(
        "{cause}; pipe it in with: ffmpeg -i '{quoted}' -pix_fmt yuv420p -f yuv4mpegpipe - | drivernet run --recorded --front -"
    ))
}
