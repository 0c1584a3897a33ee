//! An OpenAI-compatible chat server, at an address that the user gave.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use ureq::http::{StatusCode, Uri};

use super::question::Question;
use crate::opaque::opaque_debug;
use crate::train::cache;
use crate::transitions::{Progress, Report};
use crate::{Error, Result};

const ENDPOINT: &str = "/chat/completions";
const TIMEOUT: Duration = Duration::from_secs(600);
const MAX_WAIT_S: u64 = 60;
const MAX_REPLY_BYTES: u64 = 1 << 22;

/// Where questions go. Nothing is sent anywhere else: a redirection is an error.
#[derive(Clone)]
pub struct Server {
    url: Uri,
    model: String,
    agent: ureq::Agent,
    /// Sent as a bearer token.
    pub key: Option<String>,
    /// How often a question is put again, after a failure that may pass.
    pub retries: u32,
    /// The longest reply, in tokens.
    pub max_tokens: u32,
}

opaque_debug!(Server, model);

/// Why a request got no reply.
struct Failure {
    cause: String,
    may_pass: bool,
    /// What the server asked for.
    wait_s: Option<u64>,
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error::{ConnectionFailed, Io, Timeout};
        Self {
            may_pass: matches!(error, ConnectionFailed | Io(_) | Timeout(_)),
            cause: error.to_string(),
            wait_s: None,
        }
    }
}

impl Server {
    /// `url` is the base of the API, such as `http://localhost:8080/v1`, and `model` the server's name
    /// for its model.
    pub fn new(url: &str, model: &str) -> Result<Self> {
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let whole = format!("{}{ENDPOINT}{query}", base.trim_end_matches('/').trim_end_matches(ENDPOINT));
        let is_web = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.host().is_some_and(|host| !host.is_empty())
        };
        let url = whole.parse().ok().filter(is_web).ok_or_else(|| {
            Error::Invalid(
                "a server's address starts with http:// or https://, as in http://localhost:8080/v1".into(),
            )
        })?;
        Ok(Self {
            url,
            model: model.to_owned(),
            agent: crate::http::agent(&whole, TIMEOUT)?,
            key: None,
            retries: 5,
            max_tokens: 512,
        })
    }

    /// Its host and port, without any password that the address has.
    pub fn host(&self) -> &str {
        self.url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default()
    }

    fn is_local(&self) -> bool {
        let host = self.url.host().unwrap_or_default().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    /// The text of the reply: from `folder`, if this server was ever asked the very same.
    pub(super) fn ask(&self, question: &Question, folder: &Path, report: Report) -> Result<String> {
        let messages = json!([{ "role": "user", "content": question }]);
        let request =
            json!({ "model": self.model, "messages": messages, "temperature": 0, "max_tokens": self.max_tokens }).to_string();
        let key = Sha256::new_with_prefix(self.url.to_string()).chain_update(&request).finalize();
        let kept = folder.join("replies").join(format!("{key:.32x}"));
        if let Some(reply) = cache::load(&kept) {
            return Ok(reply);
        }
        let mut failures = 0;
        loop {
            match self.post(&request) {
                Ok(reply) => return cache::store(&kept, &reply).map(|()| reply),
                Err(Failure { cause, may_pass: true, wait_s }) if failures < self.retries => {
                    let wait_s = wait_s.unwrap_or(2u64.saturating_pow(failures)).min(MAX_WAIT_S);
                    report(Progress::Notice(format!("{}: {cause}; trying again in {wait_s} s", self.host())));
                    std::thread::sleep(Duration::from_secs(wait_s));
                    failures += 1;
                }
                Err(Failure { cause, .. }) => {
                    return Err(std::io::Error::other(format!("{}: {cause}", self.host())).into());
                }
            }
        }
    }

    fn post(&self, request: &str) -> Result<String, Failure> {
        let config = self.agent.post(&self.url).config();
        let config = config.http_status_as_error(false).max_redirects(0).timeout_global(Some(TIMEOUT));
        // Footage for this machine must not go out to a proxy.
        let mut post = if self.is_local() { config.proxy(None) } else { config }.build();
        if let Some(key) = &self.key {
            post = post.header("Authorization", format!("Bearer {key}"));
        }
        let mut response = post.content_type("application/json").send(request)?;
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        let (status, answer) =
            (response.status(), serde_json::from_slice::<Value>(&body).unwrap_or_default());
        let message = &answer["choices"][0]["message"];
        if status.is_success() && message.is_object() {
            // A refusal has no content.
            return Ok(message["content"].as_str().unwrap_or_default().to_owned());
        }
        let mut said = answer["error"]["message"]
            .as_str()
            .map_or_else(|| String::from_utf8_lossy(&body).into_owned(), str::to_owned);
        self.key.iter().filter(|key| !key.is_empty()).for_each(|key| said = said.replace(key, "..."));
        let is_busy = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
        Err(Failure {
            cause: format!(
                "it answered {status} and no chat completion: {:?}",
                String::from_iter(said.chars().take(200))
            ),
            may_pass: is_busy || status.is_server_error(),
            wait_s: response.headers().get("Retry-After").and_then(|wait| wait.to_str().ok()?.parse().ok()),
        })
    }
}
