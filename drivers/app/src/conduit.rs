//! One channel to a relay: on a socket of this process's own, or borrowed from the tool service's.

use std::future::poll_fn;
use std::net::Shutdown;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hermes_relay_core::Event;
use hermes_relay_core::channel::Channel;
use hermes_relay_core::chat::Warm;
use hermes_relay_core::connection::{ConnectionEvent, Failure, Retry};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::routes::{Refusal, Via};
use hermes_relay_core::service::control::{Link, Notice, Request};
use hermes_relay_os::ipc::Stream;
use hermes_relay_smol::now;
use smol::Timer;
use smol::channel::{self, Receiver};
use smol::future::FutureExt;
use smol::stream::Stream as _;

use crate::error::{spawn, trying};
use crate::front::{Front, PATIENCE, write_line};
use crate::socket::Socket;
use crate::{App, Error, Pairing, Result};

/// With this many notices unread here, the rest wait in the service.
const BEHIND: usize = 64;
/// After a borrowing ends, a service that is changing hands gets this long to have a successor.
const SETTLE: Duration = Duration::from_millis(250);
const DEFERRALS: u32 = 20;

/// When a [`Conduit`] uses the tool service's socket. Over a route that allows only one, it always does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Only then.
    IfNeeded,
    /// Also when the service keeps a warm gateway, and nobody else has it.
    IfWarm,
    /// Whenever a service is running and the channel is free.
    Always,
}

/// What comes through a [`Conduit`].
pub enum Traffic {
    /// The channel can be used, and holds nothing from an earlier time that it was up.
    Up(Box<Connected>),
    /// Messages on the channel, or a `system` pong or error. Each line is for a machine's `handle_text`.
    Envelopes(String),
    /// The link, or an attempt at one, has failed, and another attempt follows.
    Down(Failure),
    /// It is over: as asked, or for this reason.
    Ended(Option<Error>),
}

/// How a channel came up.
pub struct Connected {
    /// The relay's version.
    pub server_version: Option<String>,
    /// The route in use.
    pub route: RelayUrl,
    /// Whether it runs over the tool service's socket.
    pub borrowed: bool,
    /// A gateway that is already started.
    pub warm: Option<Warm>,
    /// What went wrong in recording the sign-in, which does not stop the channel.
    pub trouble: Option<Error>,
}

/// A channel to a relay. It makes progress only while [`next`](Self::next) is awaited.
///
/// Join or start the tool service first, and wait for its status, so that there is one to borrow from.
pub struct Conduit {
    app: App,
    pairing: Pairing,
    channel: Channel,
    sharing: Sharing,
    retry: Retry,
    /// How many more times to wait for a service, because a socket of its own would lock that one out.
    deferrals: u32,
    way: Way,
}

enum Way {
    Own(Box<Socket>),
    Borrowed(Borrowed),
    /// The service's word that it has the channel back is awaited, so that the next process finds it free.
    Returning(Borrowed, Timer),
    Between(Timer),
    Over(Option<Error>),
}

struct Borrowed {
    stream: Stream,
    notices: Pin<Box<Receiver<Notice>>>,
}

impl App {
    /// Opens `channel` to the host of `pairing`.
    pub fn conduit(
        &self,
        pairing: &Pairing,
        channel: Channel,
        sharing: Sharing,
        retry: Retry,
    ) -> Result<Conduit> {
        let (app, pairing) = (self.clone(), pairing.clone());
        let mut conduit =
            Conduit { app, pairing, channel, sharing, retry, deferrals: 0, way: Way::Over(None) };
        conduit.way = conduit.choose()?;
        Ok(conduit)
    }
}

impl Conduit {
    /// Sends a message of this channel, or a ping. While the link is down it is dropped, never kept for later.
    pub fn send(&mut self, message: impl Into<Vec<u8>>) {
        match &mut self.way {
            Way::Own(socket) => socket.client().send(message.into().into()),
            Way::Borrowed(borrowed) => {
                borrowed
                    .request(&Request::Send(String::from_utf8(message.into()).expect("envelopes are JSON")));
            }
            Way::Returning(..) | Way::Between(_) | Way::Over(_) => {}
        }
    }

    /// Cuts short the wait before the next attempt to connect.
    pub fn retry_now(&mut self) {
        if let Way::Own(socket) = &mut self.way {
            socket.client().retry_now(now());
        }
    }

    /// Drops the link without a word and makes a new one. [`Traffic::Up`] follows, with no `Down`.
    pub fn reopen(&mut self) {
        self.way = Way::Between(Timer::after(SETTLE));
    }

    /// Ends the channel after what was sent. `warm` is a borrowed gateway that is fit for another chat.
    pub fn close(&mut self, warm: Option<Warm>) {
        self.way = match std::mem::replace(&mut self.way, Way::Over(None)) {
            Way::Own(mut socket) => {
                socket.client().close(now());
                Way::Own(socket)
            }
            Way::Borrowed(borrowed) => {
                borrowed.request(&Request::Return(warm));
                Way::Returning(borrowed, Timer::after(PATIENCE))
            }
            Way::Between(_) => Way::Over(None),
            ending @ (Way::Returning(..) | Way::Over(_)) => ending,
        };
    }

    /// Waits for traffic. Dropping the future loses nothing, so it can be raced.
    pub async fn next(&mut self) -> Traffic {
        poll_fn(|context| self.poll_next(context)).await
    }

    /// [`next`](Self::next), for hand-written futures.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Traffic> {
        loop {
            let traffic = match &mut self.way {
                Way::Own(socket) => {
                    let event = ready!(socket.poll_next(context));
                    self.handle_event(event)
                }
                Way::Borrowed(borrowed) => {
                    let notice = ready!(borrowed.notices.as_mut().poll_next(context));
                    self.handle_notice(notice)
                }
                Way::Returning(borrowed, timer) => {
                    if timer.poll(context).is_ready()
                        || matches!(
                            ready!(borrowed.notices.as_mut().poll_next(context)),
                            None | Some(Notice::Done(_))
                        )
                    {
                        self.way = Way::Over(None);
                    }
                    None
                }
                Way::Between(timer) => {
                    ready!(timer.poll(context));
                    self.way = self.choose().unwrap_or_else(|error| Way::Over(Some(error)));
                    None
                }
                Way::Over(error) => Some(Traffic::Ended(error.take())),
            };
            if let Some(traffic) = traffic {
                return Poll::Ready(traffic);
            }
        }
    }

    fn handle_event(&mut self, event: Event) -> Option<Traffic> {
        match event {
            Event::Envelopes(envelopes) => Some(Traffic::Envelopes(envelopes.lines)),
            // The network has changed, and only Reach is left. Its one connection is the service's.
            Event::Connection(ConnectionEvent::Connected(session))
                if matches!(session.route.via, Via::Reach(_)) && self.give_way() =>
            {
                None
            }
            Event::Connection(ConnectionEvent::Connected(session)) => {
                let trouble = if let Way::Own(socket) = &mut self.way { socket.take_trouble() } else { None };
                let (server_version, route) = (session.server_version, session.route.url);
                Some(self.up(Connected { server_version, route, borrowed: false, warm: None, trouble }))
            }
            Event::Connection(ConnectionEvent::Retrying { cause, .. }) => {
                if cause.causes().any(|cause| *cause == Failure::Broker(Refusal::Busy)) {
                    self.give_way();
                }
                Some(Traffic::Down(cause))
            }
            Event::Connection(ConnectionEvent::Stopped(cause)) => {
                self.way = Way::Over(cause.map(|cause| self.error(cause)));
                None
            }
            _ => None,
        }
    }

    fn handle_notice(&mut self, notice: Option<Notice>) -> Option<Traffic> {
        let cause = match notice {
            Some(Notice::Envelopes(lines)) => return Some(Traffic::Envelopes(lines)),
            Some(Notice::Lent(lent)) => {
                let (server_version, warm) = (lent.server_version, lent.warm);
                let route = lent.route.parse().unwrap_or_else(|_| self.pairing.host.clone());
                return Some(self.up(Connected {
                    server_version,
                    route,
                    borrowed: true,
                    warm,
                    trouble: None,
                }));
            }
            Some(Notice::Recalled(cause)) => cause,
            Some(Notice::Ended(_)) | None => "the tool service, whose socket it shared, has ended".into(),
            Some(_) => return None,
        };
        let cause = Failure::Lost(cause.trim_start_matches("the connection was lost: ").into());
        if self.retry == Retry::Never {
            self.way = Way::Over(Some(self.error(cause)));
            return None;
        }
        self.reopen();
        Some(Traffic::Down(cause))
    }

    fn up(&mut self, connected: Connected) -> Traffic {
        if self.retry == Retry::OnceConnected {
            self.retry = Retry::Always;
        }
        Traffic::Up(Box::new(connected))
    }

    fn choose(&mut self) -> Result<Way> {
        if let Some(borrowed) = self.borrow(self.sharing)? {
            return Ok(Way::Borrowed(borrowed));
        }
        if let Some(left) = self.deferrals.checked_sub(1) {
            self.deferrals = left;
            return Ok(Way::Between(Timer::after(SETTLE)));
        }
        let mut socket = self.app.connect(&self.pairing, self.retry, |config| config)?;
        socket.client().carry(self.channel);
        socket.client().set_in_use(true);
        Ok(Way::Own(Box::new(socket)))
    }

    /// Gives up its own socket for the service's, if that can be had, and says whether it did.
    fn give_way(&mut self) -> bool {
        let borrowed = self.borrow(Sharing::Always).ok().flatten();
        borrowed.map(|borrowed| self.way = Way::Borrowed(borrowed)).is_some()
    }

    /// A service that cannot be joined is no error here: the process's presence reports it.
    fn borrow(&mut self, sharing: Sharing) -> Result<Option<Borrowed>> {
        let holder = self.app.store.seat_holder(&self.pairing.host.id())?;
        let Some(mut front) = holder.and_then(|holder| Front::visit(&holder).ok()) else { return Ok(None) };
        let Some(Notice::Status(status)) = front.take_notices().pop_front() else { return Ok(None) };
        let wanted = match sharing {
            _ if status.exclusive || self.deferrals > 0 => true,
            Sharing::IfNeeded => false,
            // A token that the user passed has to sign in itself, or a wrong one would seem to work.
            Sharing::IfWarm => self.pairing.stored && status.warm && status.link == Link::Connected,
            Sharing::Always => true,
        };
        if !wanted || !front.request(&Request::Borrow(self.channel)).unwrap_or(false) {
            return if status.exclusive && self.deferrals == 0 { Err(Error::ChannelInUse) } else { Ok(None) };
        }
        self.deferrals = if status.exclusive { DEFERRALS } else { self.deferrals };
        let stream = front.stream().try_clone().map_err(trying("use the control socket"))?;
        let (sender, notices) = channel::bounded(BEHIND);
        spawn("conduit", move || {
            front.notices().try_for_each(|notice| sender.send_blocking(notice)).is_ok()
        })?;
        Ok(Some(Borrowed { stream, notices: Box::pin(notices) }))
    }

    fn error(&self, cause: Failure) -> Error {
        Error::Connect(self.pairing.host.clone().into(), cause)
    }
}

impl Borrowed {
    /// Half a line cannot be followed by another, so a failed write ends the borrowing.
    fn request(&self, request: &Request) {
        if write_line(&self.stream, request).is_err() {
            _ = self.stream.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        _ = self.stream.shutdown(Shutdown::Both);
    }
}
