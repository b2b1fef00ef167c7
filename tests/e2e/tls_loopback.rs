//! `wss`: extra roots, and the pin of the server's key.

use hermes_relay_loopback::{Certs, Relay};

use crate::harness::{Host, Pc};

fn secure_host(pc: &Pc) -> (Host, Certs) {
    let certs = Certs::generate().unwrap();
    pc.write("ca.pem", format!("\u{feff}{}", certs.ca_pem.replace('\n', "\r\n")));
    (Host::loopback(Relay::builder().tls(certs.server_config.clone()).start().unwrap()), certs)
}

#[test]
fn a_private_authority_is_trusted_only_when_named_and_its_key_is_pinned() {
    let mut pc = Pc::new();
    let (host, certs) = secure_host(&pc);
    let pair = ["pair", &host.new_code(), "--remote", host.url()];

    pc.run(&pair).exits(1).says("not trusted").says("NODE_EXTRA_CA_CERTS");
    pc.set("NODE_EXTRA_CA_CERTS", "missing.pem").run(&pair).exits(1).says("missing.pem");
    assert_eq!(host.relay().counters().connections, 0);

    pc.set("NODE_EXTRA_CA_CERTS", "ca.pem").run(&pair).success();
    assert_eq!(pc.run(&["status", "--json"]).json()[host.url()]["certPinSha256"], certs.pin);
    pc.run(&["hello"]).success().prints("You said: hello").says("(secure)");
}

#[test]
fn another_key_gets_no_credential_until_the_user_pairs_again() {
    let mut pc = Pc::new();
    let (host, certs) = secure_host(&pc);
    pc.set("NODE_EXTRA_CA_CERTS", "ca.pem").pair(&host);
    let path = pc.state("remote-sessions.json");
    let pinned_elsewhere = pc.read(&path).replace(&certs.pin, &Certs::generate().unwrap().pin);
    pc.write(&path, &pinned_elsewhere);
    let connections = host.relay().counters().connections;

    pc.run(&["hello"]).exits(1).says("key has changed").says("No credential was sent");
    pc.run(&["daemon", "start"]).exits(1).says("key has changed");
    pc.run(&["devices"]).exits(1).says("key has changed").says(&certs.pin);

    assert_eq!(host.relay().counters().connections, connections);
    assert_eq!(pc.read(&path), pinned_elsewhere);
    pc.pair(&host);
    pc.run(&["hello"]).success();
}
