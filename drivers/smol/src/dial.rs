use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;

use hermes_relay_link::Address;
use smol::Async;

pub(crate) type Resolver = Arc<dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync>;

pub(crate) fn system_resolver(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok((name, port).to_socket_addrs()?.collect())
}

/// Tries each of the addresses in turn, and gives the last error if none answers.
pub(crate) async fn connect(address: Address, resolver: Resolver) -> io::Result<Async<TcpStream>> {
    let addresses = match address {
        Address::Ip(address) => vec![address],
        Address::Name(name, port) => smol::unblock(move || resolver(&name, port)).await?,
    };
    let mut failure = io::Error::new(ErrorKind::NotFound, "the name has no address");
    for address in addresses {
        match Async::<TcpStream>::connect(address).await {
            Ok(stream) => return stream.get_ref().set_nodelay(true).map(|()| stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
