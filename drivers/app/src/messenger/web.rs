//! HTTP requests to the messenger, on connections that are kept open.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use hermes_relay_core::limits;
use hermes_relay_core::messenger::{Origin, Outcome, Request, Response};
use ureq::config::Config;
use ureq::http::uri::Authority;
use ureq::http::{self, Method, Uri, header};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use crate::download::web_config;

/// For each direction of each connection. It must hold a whole head.
const BUFFER: usize = 32 << 10;
/// How long the addresses of a name are used.
const ADDRESS_AGE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Web {
    agent: ureq::Agent,
    origin: String,
}

/// ureq looks a name up for each request, on a new thread, even when it has a connection open.
#[derive(Debug, Default)]
struct LastLookUp(Mutex<Option<(Option<Authority>, Instant, ResolvedSocketAddrs)>>);

impl Web {
    pub(super) fn new(origin: &Origin) -> Self {
        let config = web_config(origin.is_loopback())
            // A redirect could lead the token anywhere.
            .max_redirects(0)
            .http_status_as_error(false)
            .input_buffer_size(BUFFER)
            .output_buffer_size(BUFFER);
        let agent =
            ureq::Agent::with_parts(config.build(), DefaultConnector::default(), LastLookUp::default());
        Self { agent, origin: origin.to_string() }
    }

    /// Blocks for no longer than the request's limit.
    pub(super) fn send(&self, request: &Request) -> Outcome {
        self.exchange(request).map_err(|error| error.to_string())
    }

    fn exchange(
        &self,
        Request { path, body, bearer, key, limit }: &Request,
    ) -> Result<Response, ureq::Error> {
        let mut head = http::Request::builder().uri(format!("{}{path}", self.origin));
        if let Some(token) = bearer {
            head = head.header(header::AUTHORIZATION, format!("Bearer {}", token.expose()));
        }
        if let Some(key) = key {
            head = head.header("idempotency-key", key);
        }
        let mut none = ();
        let mut json = body.as_deref().unwrap_or_default();
        let body = if body.is_some() {
            head = head.method(Method::POST).header(header::CONTENT_TYPE, "application/json");
            ureq::AsSendBody::as_body(&mut json)
        } else {
            ureq::AsSendBody::as_body(&mut none)
        };
        let request = self.agent.configure_request(head.body(body)?).timeout_global(Some(*limit)).build();
        let mut response = self.agent.run(request)?;
        let retry_after = response.headers().get(header::RETRY_AFTER);
        Ok(Response {
            status: response.status().as_u16(),
            retry_after: retry_after.and_then(|value| value.to_str().ok()?.trim().parse().ok()),
            body: response.body_mut().with_config().limit(limits::INBOUND_MESSAGE as u64).read_to_vec()?,
        })
    }
}

impl Resolver for LastLookUp {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let last = || self.0.lock().expect("nothing panics under this lock");
        if let Some((name, found, addresses)) = &*last()
            && name.as_ref() == uri.authority()
            && found.elapsed() < ADDRESS_AGE
        {
            return Ok(addresses.clone());
        }
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        *last() = Some((uri.authority().cloned(), Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}
