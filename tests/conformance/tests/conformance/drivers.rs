//! The drivers behind one interface. This is the only file that knows them apart.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hermes_relay_core::work::Done;
use hermes_relay_core::{Client, Config, Event};
pub(crate) use hermes_relay_smol::{Trust, now};
use smol::channel::Receiver;
use smol::future::FutureExt;

pub(crate) type Resolver = Box<dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync>;

/// From any thread: delivers finished work or, with none, makes [`Driver::next`] return.
pub(crate) type Post = Arc<dyn Fn(Option<Done>) + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) enum Runtime {
    Smol,
    Mio,
}

pub(crate) trait Driver {
    fn client(&mut self) -> &mut Client;

    /// The next event, or `None` after the timeout or a wake.
    fn next(&mut self, timeout: Duration) -> Option<Event>;
}

impl Runtime {
    pub(crate) fn start(
        self,
        config: Config,
        trust: Trust,
        resolver: Option<Resolver>,
    ) -> (Box<dyn Driver>, Post) {
        match self {
            Self::Smol => {
                let mut driver = hermes_relay_smol::Driver::new(config, trust);
                if let Some(resolver) = resolver {
                    driver = driver.with_resolver(resolver);
                }
                let (sender, mailbox) = smol::channel::unbounded();
                (Box::new(Smol { driver, mailbox }), Arc::new(move |mail| _ = sender.try_send(mail)))
            }
            Self::Mio => {
                let mut driver = hermes_relay_mio::Driver::new(config, trust).unwrap();
                if let Some(resolver) = resolver {
                    driver = driver.with_resolver(resolver);
                }
                let waker = driver.waker();
                let post = move |mail| match mail {
                    Some(done) => waker.deliver(done),
                    None => waker.wake(),
                };
                (Box::new(driver), Arc::new(post))
            }
        }
    }
}

struct Smol {
    driver: hermes_relay_smol::Driver,
    mailbox: Receiver<Option<Done>>,
}

impl Driver for Smol {
    fn client(&mut self) -> &mut Client {
        self.driver.client()
    }

    fn next(&mut self, timeout: Duration) -> Option<Event> {
        let mut timer = smol::Timer::after(timeout);
        loop {
            let mail = async { Err(self.mailbox.recv().await.unwrap()) };
            let event = async { Ok(self.driver.next().await) };
            let late = async {
                (&mut timer).await;
                Err(None)
            };
            match smol::block_on(mail.or(event).or(late)) {
                Ok(event) => return Some(event),
                Err(done) => self.client().handle_done(now(), done?),
            }
        }
    }
}

impl Driver for hermes_relay_mio::Driver {
    fn client(&mut self) -> &mut Client {
        self.client()
    }

    fn next(&mut self, timeout: Duration) -> Option<Event> {
        self.next(Some(timeout)).unwrap()
    }
}
