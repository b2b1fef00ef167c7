//! Fetching a file from the web. No credential of the client's is ever sent.

use std::io::{Read, Write};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use crate::{Error, Result};

const REDIRECTS: u32 = 5;
/// How long the server may stay silent. A slow download that moves is never given up.
const SILENCE: Duration = Duration::from_secs(30);

/// How far a download has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received {
    /// The bytes so far.
    pub bytes: u64,
    /// How many the server announced.
    pub total: Option<u64>,
}

/// Writes the file at `url` to `sink`, and fails rather than write more than `limit` bytes.
///
/// It follows redirects and the proxy variables. Every hop must be HTTPS under the system's roots, unless
/// `url` itself is a loopback address. What was written before an error is the caller's to discard.
pub fn download(
    url: &str,
    limit: u64,
    sink: &mut dyn Write,
    progress: &mut dyn FnMut(Received),
) -> Result<()> {
    let mut fetch = || -> Result<(), Box<dyn std::error::Error>> {
        let uri: Uri = url.parse()?;
        let mut response = agent(&uri).get(uri).call()?;
        let mut received = Received { bytes: 0, total: response.body().content_length() };
        let (mut body, mut chunk) = (response.body_mut().as_reader(), vec![0; 64 << 10]);
        loop {
            let length = body.read(&mut chunk)?;
            received.bytes += length as u64;
            if received.bytes.max(received.total.unwrap_or_default()) > limit {
                return Err(format!("it is larger than {limit} bytes").into());
            }
            if length == 0 {
                return Ok(());
            }
            sink.write_all(&chunk[..length])?;
            progress(received);
        }
    };
    fetch().map_err(|why| Error::Download(url.into(), why.to_string()))
}

fn agent(uri: &Uri) -> Agent {
    let address = uri.host().and_then(|host| host.trim_matches(['[', ']']).parse::<IpAddr>().ok());
    let is_local = address.is_some_and(|address| address.is_loopback());
    let config = web_config(is_local)
        .max_redirects(REDIRECTS)
        .timeout_resolve(Some(SILENCE))
        .timeout_connect(Some(SILENCE))
        .timeout_per_read(Some(SILENCE));
    config.build().into()
}

/// HTTPS under the system's roots and through the user's proxy, unless the server is on this machine.
pub(crate) fn web_config(is_local: bool) -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    Agent::config_builder()
        .tls_config(tls.build())
        .https_only(!is_local)
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .user_agent(format!("hermes-relay/{}", hermes_relay_core::VERSION))
}

/// The digest by which a download is checked, as `sha256sum` prints it.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}
