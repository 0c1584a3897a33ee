//! Handing a recording whose codec is not built in to an installed ffmpeg.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use drivernet::video::{Recording, split_track};
use drivernet::{Error, Result};

use crate::progress::notice;

/// No playlist is among them, so no file can lead ffmpeg to another.
const CONTAINERS: &str =
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,ivf,h264,hevc,m4v,mpegvideo,mjpeg,jpeg_pipe,apng,yuv4mpegpipe";
/// Times go on from where they were if the clock steps back, as ffmpeg would drop those frames.
const FILTERS: &str = "setpts='if(eq(N,0),0,PREV_OUTPTS+if(lt(PTS,PREV_INPTS),1/30/TB,PTS-PREV_INPTS))',\
    scale=out_range=tv:out_color_matrix=bt601,format=yuv420p";

/// Opens a recording with the library if it can, and else through ffmpeg.
pub fn open(path: &Path, rate: f64) -> Result<Recording> {
    static TOLD: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let (file, track) = split_track(path);
    let refusal = match Recording::open_at_rate(path, rate) {
        Err(error) if matches!(error.innermost(), Error::Unsupported(_)) && file.is_file() => error,
        outcome => return outcome,
    };
    let decoding = Decoding::start(&file, track.unwrap_or(1)).map_err(|error| {
        Error::Unsupported(match error.kind() {
            io::ErrorKind::NotFound => {
                format!("{refusal}; install ffmpeg, and it will be used for such files")
            }
            _ => format!("{refusal}, and ffmpeg could not be started: {error}"),
        })
    })?;
    let recording = Recording::from_matroska(decoding, path)
        .map_err(|error| Error::Unsupported(format!("{refusal}, and {}", error.innermost())))?;
    if TOLD.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned()) {
        notice(&format!("{refusal}, so ffmpeg decodes it"));
    }
    Ok(recording)
}

/// Uncompressed frames with their times, as Matroska. It ends in an error if ffmpeg met one.
struct Decoding {
    child: Child,
    frames: ChildStdout,
    complaints: File,
}

impl Decoding {
    fn start(file: &Path, track: usize) -> io::Result<Self> {
        // With its protocol spelt out, no name can be taken for an option or for another protocol.
        let mut input = OsString::from("file:");
        input.push(std::path::absolute(file)?);
        let (mut command, complaints) = (Command::new("ffmpeg"), tempfile::tempfile()?);
        command.args([
            "-nostdin",
            "-v",
            "error",
            "-protocol_whitelist",
            "file",
            "-format_whitelist",
            CONTAINERS,
        ]);
        command.arg("-i").arg(input).args([
            "-map",
            &format!("0:V:{}", track.saturating_sub(1)),
            "-vf",
            FILTERS,
        ]);
        command.args([
            "-c:v",
            "rawvideo",
            "-enc_time_base",
            "1:1000",
            "-write_crc32",
            "0",
            "-f",
            "matroska",
            "pipe:1",
        ]);
        // Ctrl-C is for this program to answer. ffmpeg ends when its pipe is closed.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(complaints.try_clone()?).spawn()?;
        let frames = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, frames, complaints })
    }

    fn finish(&mut self) -> io::Result<()> {
        let (status, mut said) = (self.child.wait()?, Vec::new());
        self.complaints.rewind()?;
        self.complaints.by_ref().take(500).read_to_end(&mut said)?;
        match String::from_utf8_lossy(&said).lines().next() {
            None if status.success() => Ok(()),
            None => Err(io::Error::other(format!("ffmpeg failed, with {status}"))),
            Some(first) => Err(io::Error::other(format!("ffmpeg could not decode all of it: {first}"))),
        }
    }
}

impl Read for Decoding {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.frames.read(buffer)? {
            0 if !buffer.is_empty() => self.finish().map(|()| 0),
            count => Ok(count),
        }
    }
}

impl Drop for Decoding {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
