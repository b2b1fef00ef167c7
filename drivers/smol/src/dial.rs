use std::future::poll_fn;
use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Instant;

use hermes_relay_link::{Address, Race};
use smol::future::FutureExt;
use smol::{Async, Timer};

pub(crate) type Resolver = Arc<dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync>;

pub(crate) fn system_resolver(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok((name, port).to_socket_addrs()?.collect())
}

pub(crate) async fn connect(address: Address, resolver: Resolver) -> io::Result<Async<TcpStream>> {
    let mut race = Race::new(match address {
        Address::Ip(address) => vec![address],
        Address::Name(name, port) => smol::unblock(move || resolver(&name, port)).await?,
    });
    let mut timer = Timer::never();
    let (_, stream) = poll_fn(|context| {
        let start = |address| Ok(Async::<TcpStream>::connect(address).boxed());
        let outcome = race.poll(Instant::now(), start, |attempt| attempt.poll(context));
        timer = race.poll_timeout().map_or_else(Timer::never, Timer::at);
        if timer.poll(context).is_ready() {
            context.waker().wake_by_ref();
        }
        outcome
    })
    .await?;
    stream.get_ref().set_nodelay(true)?;
    Ok(stream)
}
