use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use hermes_relay_core::connection::Failure;
use hermes_relay_core::routes::Route;
use hermes_relay_link::{Exchange, Flow, Request, Response, Trust};

use crate::dial;

/// Makes one HTTP request of the relay on `route`. It has no timeout: drop the future to give up.
pub async fn fetch(route: &Route, trust: &Trust, request: &Request) -> Result<Response, Failure> {
    let mut exchange = Exchange::new(route, trust, request);
    let connecting = dial::connect(exchange.address(), Arc::new(dial::system_resolver));
    let stream = connecting.await.map_err(|error| Failure::Unreachable(error.to_string()))?;
    poll_fn(|context| {
        if let Some(outcome) = exchange.poll() {
            return Poll::Ready(outcome);
        }
        let wrote = match exchange.write_to(Instant::now(), &mut stream.get_ref()) {
            Flow::Blocked => stream.poll_writable(context).is_ready(),
            flow => flow == Flow::Moved,
        };
        let read = match exchange.read_from(&mut stream.get_ref()) {
            Flow::Blocked => stream.poll_readable(context).is_ready(),
            flow => flow == Flow::Moved,
        };
        if wrote || read {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    })
    .await
}
