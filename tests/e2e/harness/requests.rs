//! Calls that take a while, and the requests for approval that they raise.

use std::thread::{self, JoinHandle};

use serde_json::Value;

use super::{Host, Pc, wait_for};

impl Pc {
    /// Like [`call`](Self::call), on a thread that a failing test does not wait for.
    pub(crate) fn begin_call(&self, host: &Host, tool: &'static str, args: Value) -> JoinHandle<Value> {
        let (host, device) = (Host::at(host.url()), self.device());
        thread::spawn(move || host.call(&device, tool, args))
    }

    /// Waits until exactly one request is open, and gives its id.
    #[track_caller]
    pub(crate) fn wait_for_request(&self) -> String {
        wait_for("one request", || match self.run(&["grants", "--json"]).success().json().as_array()?[..] {
            [ref request] => request["id"].as_str().map(Into::into),
            _ => None,
        })
    }
}
