//! Fetching SigLIP from its makers on the Hugging Face hub, into the cache that the hub's own clients use.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::base_strategy::{BaseStrategy, Xdg};

use super::files::{Pinned, REPOSITORY, REVISION, TOKENIZER, WEIGHTS};
use crate::error::in_file;
use crate::{Error, Result, http};

/// After this many tries running that bring nothing, it gives up.
const FRUITLESS_TRIES: usize = 3;
const PATIENCE: Duration = Duration::from_secs(60);

/// Where SigLIP comes from, and where it is kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hub {
    /// The hub's address, or a mirror's.
    pub endpoint: String,
    /// The folder that holds a folder for each model.
    pub cache: PathBuf,
    /// Whether to fail rather than use the network.
    pub offline: bool,
}

impl Hub {
    /// As `HF_ENDPOINT`, `HF_HUB_CACHE`, `HF_HOME` and `HF_HUB_OFFLINE` say.
    pub fn from_env() -> Result<Self> {
        let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let in_home = || Some(Path::new(&setting("HF_HOME")?).join("hub"));
        let usual = || Some(Xdg::new().ok()?.cache_dir().join("huggingface/hub"));
        let cache = setting("HF_HUB_CACHE").map(PathBuf::from).or_else(in_home).or_else(usual);
        let is_on = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        Ok(Self {
            endpoint: setting("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            cache: cache.ok_or_else(|| Error::Invalid("there is no home folder; set HF_HOME".into()))?,
            offline: setting("HF_HUB_OFFLINE").is_some_and(is_on),
        })
    }

    /// The folder with SigLIP's files, after downloading any that it lacks. `progress` is given the
    /// bytes that a file has so far and the bytes that it will have.
    pub fn siglip(&self, mut progress: impl FnMut(u64, u64)) -> Result<PathBuf> {
        let model = format!("models--{}", REPOSITORY.replace('/', "--"));
        let folder = self.cache.join(model).join("snapshots").join(REVISION);
        let url = |file: &Pinned| {
            format!("{}/{REPOSITORY}/resolve/{REVISION}/{}", self.endpoint.trim_end_matches('/'), file.name)
        };
        let missing = || [TOKENIZER, WEIGHTS].into_iter().filter(|file| !folder.join(file.name).exists());
        let fetched = missing().try_for_each(|file| match self.offline {
            true => Err(Error::Invalid("HF_HUB_OFFLINE is set".into())),
            false => download(&url(&file), &folder, file, &mut progress),
        });
        match fetched {
            Ok(()) => Ok(folder),
            Err(cause) => Err(Error::Download {
                cause: cause.into(),
                urls: missing().map(|file| url(&file)).collect(),
                folder,
            }),
        }
    }
}

/// Carries on from what an earlier try left. The file gets its name only once it is whole and right.
fn download(url: &str, folder: &Path, file: Pinned, progress: &mut dyn FnMut(u64, u64)) -> Result<()> {
    let (path, draft) = (folder.join(file.name), folder.join(format!("{}.part", file.name)));
    let mut part = in_file(&draft, || {
        fs::create_dir_all(folder)?;
        let part = File::options().read(true).write(true).create(true).truncate(false).open(&draft)?;
        // Another process may be at it, and is then waited for.
        Ok(part.lock().map(|()| part)?)
    })?;
    if path.exists() {
        return Ok(());
    }
    let (agent, mut fruitless, mut most) = (http::agent(url, PATIENCE)?, 0, part.metadata()?.len());
    while part.metadata()?.len() < file.bytes {
        let outcome = append(&agent, url, &mut part, file.bytes, progress);
        let len = part.metadata()?.len();
        (fruitless, most) = (if len > most { 0 } else { fruitless + 1 }, most.max(len));
        if fruitless == FRUITLESS_TRIES {
            outcome?;
            break;
        }
    }
    part.rewind()?;
    if let Some(difference) = file.difference(&part)? {
        part.set_len(0)?;
        return Err(Error::Invalid(format!("the server's {} is wrong: {difference}", file.name)));
    }
    in_file(&path, || Ok(part.sync_all().and_then(|()| fs::rename(&draft, &path))?))
}

/// Asks for the rest of a file, and adds as much of it as comes.
fn append(
    agent: &ureq::Agent,
    url: &str,
    part: &mut File,
    bytes: u64,
    progress: &mut dyn FnMut(u64, u64),
) -> io::Result<()> {
    let mut len = part.seek(io::SeekFrom::End(0))?;
    let response =
        agent.get(url).header("Range", format!("bytes={len}-")).call().map_err(ureq::Error::into_io)?;
    if response.status() != ureq::http::StatusCode::PARTIAL_CONTENT {
        part.set_len(0)?;
        len = part.seek(io::SeekFrom::Start(0))?;
    }
    let mut body = response.into_body().into_reader().take(bytes - len);
    loop {
        progress(len, bytes);
        match io::copy(&mut body.by_ref().take(1 << 20), part)? {
            0 => return Ok(()),
            count => len += count,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, Write};
    use std::net::TcpListener;
    use std::sync::mpsc::{Receiver, channel};

    use sha2::{Digest, Sha256};

    use super::*;

    fn contents() -> Vec<u8> {
        (0..100_000u32).map(|index| (index % 251) as u8).collect()
    }

    /// Serves a body, cutting each connection after so many bytes, and tells where each request starts.
    fn serve(body: Vec<u8>, cuts: Vec<usize>, knows_ranges: bool) -> (String, Receiver<usize>) {
        let (listener, (tell, starts)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for cut in cuts {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = io::BufReader::new(&stream).lines().map(|line| line.unwrap().to_lowercase());
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let range = head.iter().find_map(|line| line.strip_prefix("range: bytes=")).unwrap();
                let start = range.trim_end_matches('-').parse().unwrap();
                tell.send(start).unwrap();
                let (status, rest) = if knows_ranges { (206, &body[start..]) } else { (200, &body[..]) };
                write!(stream, "HTTP/1.1 {status} OK\r\nContent-Length: {}\r\n\r\n", rest.len()).unwrap();
                stream.write_all(&rest[..cut.min(rest.len())]).unwrap();
            }
        });
        (url, starts)
    }

    fn fetch(url: &str, folder: &Path) -> Result<Vec<u8>> {
        let sha256 = &format!("{:x}", Sha256::digest(contents()));
        download(url, folder, Pinned { name: "file", bytes: 100_000, sha256 }, &mut |_, _| {})?;
        Ok(fs::read(folder.join("file"))?)
    }

    #[test]
    fn a_cut_connection_is_resumed_at_once_or_by_the_next_run() {
        let folder = tempfile::tempdir().unwrap();
        let (url, starts) = serve(contents(), vec![30_000, 10_000, 0, 0, 0, usize::MAX], true);
        assert!(fetch(&url, folder.path()).is_err() && !folder.path().join("file").exists());
        assert_eq!(fetch(&url, folder.path()).unwrap(), contents());
        assert_eq!(Vec::from_iter(starts), [0, 30_000, 40_000, 40_000, 40_000, 40_000]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_server_with_no_ranges_starts_again() {
        let (folder, (url, _starts)) =
            (tempfile::tempdir().unwrap(), serve(contents(), vec![500, usize::MAX], false));
        assert_eq!(fetch(&url, folder.path()).unwrap(), contents());
    }

    #[test]
    fn wrong_bytes_are_refused_and_not_resumed_from() {
        let (folder, mut wrong) = (tempfile::tempdir().unwrap(), contents());
        wrong[7] ^= 1;
        let (url, _starts) = serve(wrong, vec![usize::MAX], true);
        assert!(fetch(&url, folder.path()).unwrap_err().to_string().contains("SHA-256"));
        assert!(!folder.path().join("file").exists());
        let (url, _starts) = serve(contents(), vec![usize::MAX], true);
        assert_eq!(fetch(&url, folder.path()).unwrap(), contents());
    }
}
