//! The one HTTP client, with TLS in pure Rust and the system's certificates and proxy settings.

use std::time::Duration;

use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig, TlsConfigBuilder};

use crate::{Error, Result};

const CONNECT_WITHIN: Duration = Duration::from_secs(15);

/// A client for `url`, which gives up on a server that is silent for as long as its `patience`.
pub(crate) fn agent(url: &str, patience: Duration) -> Result<Agent> {
    let tls = with_ciphers(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier));
    if tls.is_none() && !url.starts_with("http://") {
        return Err(Error::Unsupported("this processor lacks the instructions that our HTTPS needs".into()));
    }
    let config = Agent::config_builder()
        .tls_config(tls.map(TlsConfigBuilder::build).unwrap_or_default())
        .user_agent(concat!("drivernet/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(CONNECT_WITHIN))
        .timeout_per_read(Some(patience));
    Ok(config.build().new_agent())
}

/// Graviola panics on a processor without these, such as a Raspberry Pi 4's.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn with_ciphers(tls: TlsConfigBuilder) -> Option<TlsConfigBuilder> {
    #[cfg(target_arch = "x86_64")]
    let is_able = is_x86_feature_detected!("aes")
        && is_x86_feature_detected!("adx")
        && is_x86_feature_detected!("avx2");
    #[cfg(target_arch = "aarch64")]
    let is_able =
        std::arch::is_aarch64_feature_detected!("aes") && std::arch::is_aarch64_feature_detected!("sha2");
    is_able.then(|| tls.unversioned_rustls_crypto_provider(rustls_graviola::default_provider().into()))
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn with_ciphers(_: TlsConfigBuilder) -> Option<TlsConfigBuilder> {
    None
}
