//! Looking at a host's routes without connecting, and changing what is trusted on them.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use hermes_relay_core::connection::{Failure, Transmit};
use hermes_relay_core::host::{Pin, RelayUrl};
use hermes_relay_core::network::{NetworkId, Whereabouts};
use hermes_relay_core::routes::{Choice, Chooser, Route};
use hermes_relay_os::network;
use hermes_relay_smol::{Request, Response, Trust, fetch, now};
use smol::future::FutureExt;
use smol::{LocalExecutor, Timer};

use crate::{App, Pairing, Result};

const TEST_TIMEOUT: Duration = Duration::from_secs(5);

/// How one route did in a test.
pub struct RouteTest {
    /// The route.
    pub route: Route,
    /// How long it took to answer, or to fail.
    pub elapsed: Duration,
    /// Why it cannot be used from here.
    pub failure: Option<Failure>,
}

/// A route whose server no longer holds the pinned key.
pub struct KeyChange {
    /// The route's address.
    pub url: RelayUrl,
    /// The key that is stored.
    pub pinned: Pin,
    /// The key that the server shows.
    pub found: Pin,
}

impl App {
    /// Probes all of a host's routes at once, and lists them best first. No credential is sent.
    pub fn test_routes(&self, pairing: &Pairing) -> Result<Vec<RouteTest>> {
        let whereabouts = self.whereabouts_if_guarded(pairing)?;
        self.test_each(&pairing.routes, |route| match whereabouts.as_ref().and_then(|here| here.bar(route)) {
            Some(cause) => Err(cause),
            None => Ok(Request::probe(route)),
        })
    }

    /// The network that the user must confirm before the host can be reached from here. While another
    /// route answers there is none, so that nobody is asked to trust a café.
    pub fn network_to_confirm(&self, pairing: &Pairing) -> Result<Option<NetworkId>> {
        if self.unconfirmed_networks(pairing)?.is_empty() {
            return Ok(None);
        }
        // The last route left is taken unprobed, and that would prove nothing here.
        let tests = self.test_routes(pairing)?;
        let blocked = tests.iter().find_map(|test| test.failure.as_ref()?.unconfirmed());
        Ok(blocked.filter(|_| tests.iter().all(|test| test.failure.is_some())).cloned())
    }

    /// The networks here that keep any of the host's plain routes from being dialled.
    pub fn unconfirmed_networks(&self, pairing: &Pairing) -> Result<Vec<NetworkId>> {
        Ok(self
            .whereabouts_if_guarded(pairing)?
            .map(|here| here.unconfirmed(&pairing.routes))
            .unwrap_or_default())
    }

    /// Records that the host's plain routes lead to it on these networks. A waiting daemon then connects.
    pub fn trust_networks(&self, host: &RelayUrl, networks: &[NetworkId]) -> Result<()> {
        self.store.confirm_networks(host, networks)?;
        let names: Vec<_> = networks.iter().map(NetworkId::to_string).collect();
        self.announce(host, "host.trust_network", format!("confirmed {}", names.join(", ")));
        Ok(())
    }

    /// The pinned routes whose server shows another key, in a certificate that passes otherwise. Fails if no
    /// pinned route could be asked.
    pub fn changed_keys(&self, pairing: &Pairing) -> Result<Vec<KeyChange>> {
        let pinned: Vec<_> = pairing.routes.iter().filter(|route| route.pin.is_some()).cloned().collect();
        // Unlike a probe, this goes through a broker to the host itself.
        let tests = self.test_each(&pinned, |route| Ok((route.clone(), Request::probe(route).1)))?;
        let (mut changes, mut failures) = (Vec::<KeyChange>::new(), Vec::new());
        for RouteTest { route, failure, .. } in tests {
            match failure {
                Some(Failure::KeyChanged { pinned, found })
                    if changes.iter().all(|seen| seen.url != route.url) =>
                {
                    changes.push(KeyChange { url: route.url, pinned, found });
                }
                Some(Failure::KeyChanged { .. }) | None => {}
                Some(cause) => failures.push((route, cause)),
            }
        }
        if !pinned.is_empty() && failures.len() == pinned.len() {
            return Err(crate::Error::Connect(pairing.host.clone().into(), Failure::NoRoute(failures)));
        }
        Ok(changes)
    }

    /// Pins the key that was found, if the stored one is still the one that was shown.
    pub fn repin(&self, host: &RelayUrl, change: &KeyChange) -> Result<()> {
        let KeyChange { url, pinned, found } = change;
        self.store.replace_pin(url, Some(*pinned), *found)?;
        self.announce(host, "host.repin", format!("{url} repinned from {pinned} to {found}"));
        Ok(())
    }

    /// It can block for half a second, just after a network was joined.
    pub(crate) fn whereabouts(&self, host: &RelayUrl) -> Result<Whereabouts> {
        Ok(Whereabouts { interfaces: network::interfaces(), confirmed: self.store.networks(host)? })
    }

    /// The route that a socket would take among `routes`.
    pub(crate) fn best_route(
        &self,
        pairing: &Pairing,
        routes: Vec<Route>,
        trust: &Trust,
    ) -> Result<Result<Route, Failure>> {
        let whereabouts = self.whereabouts_if_guarded(pairing)?;
        let mut chooser = Chooser::new(routes);
        chooser.begin(now(), |route| whereabouts.as_ref()?.bar(route));
        let (mut probes, mut timer) = (BTreeMap::new(), Timer::never());
        Ok(smol::block_on(poll_fn(|context| {
            chooser.handle_timeout(now());
            match chooser.choose(now()) {
                Choice::Take(route) => return Poll::Ready(Ok(route)),
                Choice::Exhausted(cause) => return Poll::Ready(Err(cause)),
                Choice::Pending => {}
            }
            while let Some(transmit) = chooser.poll_transmit() {
                if let Transmit::Probe(socket, route) = transmit {
                    let (hop, request) = Request::probe(&route);
                    probes.insert(
                        socket,
                        Box::pin(async move { fetch(&hop, trust, &request).await?.health() }),
                    );
                }
            }
            timer = chooser.deadline().map_or_else(Timer::never, |deadline| Timer::at(deadline.monotonic));
            let mut has_news = timer.poll(context).is_ready();
            probes.retain(|&socket, probe| {
                let answer = probe.poll(context);
                answer.map(|answer| has_news |= chooser.handle_answer(now(), socket, answer)).is_pending()
            });
            if has_news {
                context.waker().wake_by_ref();
            }
            Poll::Pending
        })))
    }

    fn whereabouts_if_guarded(&self, pairing: &Pairing) -> Result<Option<Whereabouts>> {
        let matters = pairing.guarded && pairing.routes.iter().any(Route::is_exposed);
        matters.then(|| self.whereabouts(&pairing.host)).transpose()
    }

    fn test_each(
        &self,
        routes: &[Route],
        prepare: impl Fn(&Route) -> Result<(Route, Request), Failure>,
    ) -> Result<Vec<RouteTest>> {
        let trust = self.settings.trust(routes)?;
        let test = async |route: &Route| {
            let started = Instant::now();
            let outcome = async {
                let (hop, request) = prepare(route)?;
                fetch_within(TEST_TIMEOUT, &hop, &trust, &request).await?.health()
            };
            let failure = outcome.await.err();
            RouteTest { route: route.clone(), elapsed: started.elapsed(), failure }
        };
        let executor = LocalExecutor::new();
        let tasks: Vec<_> = routes.iter().map(|route| executor.spawn(test(route))).collect();
        Ok(tasks.into_iter().map(|task| smol::block_on(executor.run(task))).collect())
    }
}

pub(crate) async fn fetch_within(
    limit: Duration,
    route: &Route,
    trust: &Trust,
    request: &Request,
) -> Result<Response, Failure> {
    let timeout = async {
        Timer::after(limit).await;
        Err(Failure::NoAnswer(limit))
    };
    fetch(route, trust, request).or(timeout).await
}
