//! Telling what a file holds, and opening it.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use infer::MatcherType;

use super::depth::UsedBits;
use super::input::Input;
use super::pictures::{self, Folder};
use super::play::{Player, Schedule};
use super::{DecodedFrame, FOLDER_RATE, Select, Shots, check_length, container, y4m};
use crate::error::in_file;
use crate::{Error, Result, file};

/// One camera's recording, opened but not yet decoded.
pub struct Recording {
    name: PathBuf,
    source: Source,
}

enum Source {
    Still(DecodedFrame),
    /// With its frames a second.
    Folder(Folder, f64),
    Animation(PathBuf),
    Video(Box<Schedule>),
    Y4m(y4m::Stream),
    #[cfg(target_os = "linux")]
    Camera(super::device::Capture),
}

/// The file and the number in `FILE#N`, unless a file has that very name.
pub fn split_track(path: &Path) -> (PathBuf, Option<usize>) {
    let split = || {
        let (name, number) = path.file_name()?.to_str()?.rsplit_once('#')?;
        Some((path.with_file_name(name), Some(number.parse().ok()?)))
            .filter(|_| !name.is_empty() && !path.exists())
    };
    split().unwrap_or_else(|| (path.to_owned(), None))
}

impl Source {
    fn open(path: &Path, track: Option<usize>, rate: f64) -> Result<Self> {
        let metadata = path.metadata()?;
        #[cfg(target_os = "linux")]
        if super::device::is_camera(&metadata) {
            return super::device::Capture::open(path).map(Self::Camera);
        }
        if metadata.is_dir() {
            return Ok(Self::Folder(Folder::open(path, rate)?, rate));
        }
        if !metadata.is_file() {
            return y4m::Stream::open(Input::pipe(File::open(path)?)).map(Self::Y4m);
        }
        let mut input = Input::file(File::open(path)?)?;
        let start = input.peek(512)?.to_vec();
        let kind = infer::get(&start).map(|kind| (kind.matcher_type(), kind.extension()));
        match kind {
            _ if start.starts_with(y4m::MAGIC) => y4m::Stream::open(input).map(Self::Y4m),
            Some((MatcherType::Image, _)) if !pictures::is_motion_jpeg(&mut input)? => {
                Ok(match pictures::is_animated(path)? {
                    true => Self::Animation(path.to_owned()),
                    false => Self::Still(pictures::decode(path, &mut UsedBits::default())?),
                })
            }
            Some((MatcherType::Video, name @ ("flv" | "wmv"))) | Some((_, name @ "ogg")) => {
                Err(foreign(name))
            }
            _ if start.starts_with(&[0, 0, 1, 0xBA]) => Err(foreign("MPEG program stream")),
            _ if start.starts_with(b"DKIF") => Err(foreign("ivf")),
            _ => match container::open(input, track)? {
                Some(opened) => Self::video(opened, rate),
                None => Err(file::wrong_kind("a video or a picture", &start)),
            },
        }
    }

    fn video(opened: container::Opened, rate: f64) -> Result<Self> {
        Ok(Self::Video(Box::new(Schedule::open(opened, rate)?)))
    }
}

fn foreign(container: &str) -> Error {
    Error::Unsupported(format!("its container, {container}, is not built in"))
}

impl Recording {
    /// Opens a file, a named pipe, a folder or a camera. What it holds is told from its contents.
    ///
    /// Of a file with several video tracks, `FILE#2` is the second. A codec that is not built in
    /// gives [`Error::Unsupported`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_at_rate(path, FOLDER_RATE)
    }

    /// Like [`Recording::open`], with the frames a second of a recording that does not state them,
    /// such as a folder of pictures. The default is 30.
    pub fn open_at_rate(path: impl AsRef<Path>, rate: f64) -> Result<Self> {
        let (file, track) = split_track(path.as_ref());
        Self::named(path.as_ref(), || match (Source::open(&file, track, rate)?, track) {
            (source @ Source::Video(_), _) | (source, None | Some(1)) => Ok(source),
            (_, Some(number)) => Err(Error::Invalid(format!("it has no video track #{number}, only #1"))),
        })
    }

    fn named(name: impl Into<PathBuf>, open: impl FnOnce() -> Result<Source>) -> Result<Self> {
        let name = name.into();
        let recording = Self { source: in_file(&name, open)?, name };
        in_file(&recording.name, || check_length(recording.last_time().unwrap_or_default()))?;
        Ok(recording)
    }

    /// Reads Y4M from anything, such as standard input. `name` stands for it in errors.
    pub fn from_y4m(reader: impl Read + Send + 'static, name: impl Into<PathBuf>) -> Result<Self> {
        Self::named(name, || y4m::Stream::open(Input::pipe(reader)).map(Source::Y4m))
    }

    /// Reads Matroska as it comes, which is how another program can hand over frames with their times.
    #[doc(hidden)]
    pub fn from_matroska(reader: impl Read + Send + 'static, name: impl Into<PathBuf>) -> Result<Self> {
        Self::named(name, || Source::video(container::open_stream(Input::pipe(reader))?, FOLDER_RATE))
    }

    /// Reads a video file that is in memory. `name` stands for it in errors.
    #[doc(hidden)]
    pub fn from_mp4(bytes: impl AsRef<[u8]> + Send + 'static, name: impl Into<PathBuf>) -> Result<Self> {
        Self::named(name, || {
            let opened = container::open(Input::file(Cursor::new(bytes))?, None)?;
            Source::video(opened.ok_or_else(|| file::wrong_kind("a video", &[0]))?, FOLDER_RATE)
        })
    }

    /// The picture, if the recording is just one.
    pub fn still(&self) -> Option<&DecodedFrame> {
        if let Source::Still(frame) = &self.source { Some(frame) } else { None }
    }

    /// The time of the last frame, where that is known without reading the whole recording.
    pub fn last_time(&self) -> Option<Duration> {
        match &self.source {
            Source::Still(_) => Some(Duration::ZERO),
            Source::Folder(folder, _) => Some(folder.last_time()),
            Source::Video(video) => video.track.extent.map(|(_, last)| last),
            Source::Y4m(stream) => stream.last_time(),
            _ => None,
        }
    }

    /// When an MP4, MOV or Matroska file says that it was made. Many dashcams write their local time there as if
    /// it were UTC.
    pub fn recorded_at(&self) -> Option<SystemTime> {
        if let Source::Video(video) = &self.source { video.track.recorded } else { None }
    }

    /// An MP4's mean number of frames a second.
    #[doc(hidden)]
    pub fn frame_rate(&self) -> Option<f64> {
        let Source::Video(video) = &self.source else { return None };
        let (frames, last) = video.track.extent?;
        Some(frames.checked_sub(1)? as f64 / last.as_secs_f64()).filter(|rate| rate.is_finite())
    }

    /// The frames a second that it is played at, if it does not state them itself.
    #[doc(hidden)]
    pub fn assumed_rate(&self) -> Option<f64> {
        match &self.source {
            Source::Folder(_, rate) => Some(*rate),
            Source::Video(video) => video.assumed_rate,
            _ => None,
        }
    }

    /// The same recording, but frames that are well before `time` may be left out to save reading them.
    #[doc(hidden)]
    #[must_use]
    pub fn skipping_towards(mut self, time: Duration) -> Self {
        if let Source::Video(video) = &mut self.source {
            video.skip_towards(time);
        }
        self
    }

    /// The frames that `select` wants. It is asked once about each frame's time, in order, and
    /// only what those frames depend on is decoded.
    pub fn shots(self, select: impl FnMut(Duration) -> bool + 'static) -> Shots {
        let (Self { name, source }, mut select) = (self, Box::new(select) as Select);
        let is_folder = matches!(source, Source::Folder(..));
        let mut frames = Some(match source {
            Source::Still(frame) => Box::new(select(frame.time).then_some(Ok(frame)).into_iter()),
            Source::Folder(folder, _) => folder.shots(select),
            Source::Animation(path) => pictures::play_animation(&path, select),
            Source::Video(video) => Box::new(Player::new(*video, select)),
            Source::Y4m(stream) => stream.shots(select),
            #[cfg(target_os = "linux")]
            Source::Camera(capture) => capture.shots(name.clone(), select),
        });
        Box::new(std::iter::from_fn(move || {
            let frame = frames.as_mut()?.next()?;
            let goes_on = is_folder || matches!(frame, Ok(_) | Err(Error::Damaged(_) | Error::CameraLost(_)));
            frames.take_if(|_| !goes_on);
            Some(in_file(&name, || frame))
        }))
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Recording").field(&self.name).finish()
    }
}
