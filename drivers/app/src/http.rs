//! HTTP requests to a paired host, under the same rules as its socket.

use std::future::poll_fn;

use hermes_relay_core::Event;
use hermes_relay_core::connection::{ConnectionEvent, Retry};
use hermes_relay_core::routes::{Route, Via};
use hermes_relay_smol::{Method, Request, now};
use serde_json::Value;

use crate::routes::fetch_within;
use crate::{App, Error, Pairing, Result};

const UNAUTHORIZED: u16 = 401;
const NOT_FOUND: u16 = 404;

/// What the relay answered, whatever its status.
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The body. An error's may be plain text.
    pub body: Vec<u8>,
    /// The route that it came by.
    pub route: Route,
}

impl Response {
    /// The body, if it is JSON.
    pub fn json(&self) -> Option<Value> {
        serde_json::from_slice(&self.body).ok()
    }
}

impl App {
    /// Sends one request, with the pairing's token, on the best route that answers. `path` starts with `/`,
    /// and may hold a query. An expired token is renewed first, where that is possible.
    pub fn http(
        &self,
        pairing: &Pairing,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response> {
        let body = body.map(|body| ("application/json".into(), body.to_string().into_bytes()));
        self.exchange(pairing, method, path, body)
    }

    /// Like [`http`](Self::http), with a body of any content type.
    pub(crate) fn exchange(
        &self,
        pairing: &Pairing,
        method: Method,
        path: &str,
        body: Option<(String, Vec<u8>)>,
    ) -> Result<Response> {
        let mut request = Request { method, path: path.into(), bearer: None, body };
        let pairing = self.latest(pairing)?;
        let response = self.send(&pairing, &mut request)?;
        if response.status == UNAUTHORIZED && self.renew(&pairing)? {
            return self.send(&self.latest(&pairing)?, &mut request);
        }
        Ok(response)
    }

    fn send(&self, pairing: &Pairing, request: &mut Request) -> Result<Response> {
        let no_route = || Error::NoHttpRoute(pairing.host.clone().into());
        let failed = |cause| Error::Connect(pairing.route.url.clone().into(), cause);
        // Secure Link passes on few paths, so it is the last resort. Reach is Secure Link with one connection.
        let routes = pairing.routes.iter().filter_map(|route| match route.via {
            Via::Direct => Some(route.clone()),
            Via::SecureLink => Some(Route { level: usize::MAX, ..route.clone() }),
            Via::Reach(_) => None,
        });
        let routes =
            Some(routes.collect::<Vec<_>>()).filter(|routes| !routes.is_empty()).ok_or_else(no_route)?;
        let trust = self.settings.trust(&routes)?;
        let route = self.best_route(pairing, routes, &trust)?.map_err(failed)?;

        request.bearer = Some(pairing.token.clone());
        let limit =
            if request.body.is_some() { self.settings.rpc_timeout } else { self.settings.auth_timeout };
        let answer = smol::block_on(fetch_within(limit, &route, &trust, request)).map_err(failed)?;
        if let Some(pin) = answer.pin.filter(|_| pairing.stored && route.pin.is_none()) {
            self.store.replace_pin(&route.url, None, pin)?;
        }
        let response = Response { status: answer.status, body: answer.body, route };
        // The relay's own 404 is JSON.
        match response.route.via {
            Via::SecureLink if response.status == NOT_FOUND && response.json().is_none() => Err(no_route()),
            _ => Ok(response),
        }
    }

    /// Only a socket can spend a refresh token. Returns whether one was accepted.
    fn renew(&self, pairing: &Pairing) -> Result<bool> {
        if !pairing.stored || self.store.refresh_token(&self.paired(&pairing.host)?)?.is_none() {
            return Ok(false);
        }
        let mut socket = self.connect(pairing, Retry::Never, |config| config)?;
        loop {
            match smol::block_on(poll_fn(|context| socket.poll_next(context))) {
                Event::Connection(ConnectionEvent::Connected(_)) => socket.client().close(now()),
                Event::Connection(ConnectionEvent::Stopped(cause)) => {
                    return socket.take_trouble().map_or(Ok(cause.is_none()), Err);
                }
                _ => {}
            }
        }
    }
}
