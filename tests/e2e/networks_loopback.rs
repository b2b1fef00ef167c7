//! A laptop that moves between two networks with the same addresses, each a namespace of the test's own.

use std::fs::File;
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::process::Command;
use std::thread;

use hermes_relay_loopback::Relay;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::json;

use crate::harness::{BINARY, Cable, Finished, Host, Pc, Process, Pty, Wiring, wait_until};

const RELAY: &str = "192.168.1.100:8767";

struct Namespace(String);

impl Namespace {
    fn new(name: &str) -> Self {
        let namespace = Self(format!("hermes-e2e-{}-{name}", std::process::id()));
        ip(&format!("netns add {}", namespace.0));
        namespace
    }

    fn ip(&self, commands: &[&str]) {
        commands.iter().for_each(|command| ip(&format!("-n {} {command}", self.0)));
    }

    /// A network whose gateway is also where `relay` is found.
    fn with_relay(name: &str, gateway: &str, relay: &Relay) -> (Self, Cable) {
        let network = Self::new(name);
        network.ip(&[
            &format!("link add lan address {gateway} type bridge"),
            "addr add 192.168.1.1/24 dev lan",
            "addr add 192.168.1.100/24 dev lan",
            "link set lan up",
        ]);
        let file = File::open(format!("/run/netns/{}", network.0)).unwrap();
        let listen = thread::spawn(move || {
            move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            TcpListener::bind(RELAY).unwrap()
        });
        (network, Cable::between(listen.join().unwrap(), relay.address(), Wiring::Through))
    }

    fn join(&self, network: &Self) {
        self.ip(&[&format!("link add wlan0 type veth peer name port netns {}", network.0)]);
        network.ip(&["link set port master lan up"]);
        self.ip(&[
            "addr add 192.168.1.23/24 dev wlan0",
            "link set wlan0 up",
            "route add default via 192.168.1.1",
        ]);
        wait_until("a carrier", || {
            let shown = Command::new("ip").args(["-n", &self.0, "link", "show", "wlan0"]).output().unwrap();
            String::from_utf8_lossy(&shown.stdout).contains("state UP")
        });
    }

    fn move_to(&self, network: &Self) {
        self.ip(&["link del wlan0"]);
        self.join(network);
    }

    fn command(&self, pc: &Pc, args: &[&str]) -> Command {
        let mut command = pc.program("ip");
        command.args(["netns", "exec", &self.0, BINARY]).args(args);
        command
    }

    fn run(&self, pc: &Pc, args: &[&str]) -> Finished {
        Process::spawn(&mut self.command(pc, args)).finish()
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        _ = Command::new("ip").args(["netns", "del", &self.0]).status();
    }
}

fn ip(command: &str) {
    assert!(Command::new("ip").args(command.split(' ')).status().unwrap().success(), "ip {command}");
}

#[test]
#[ignore = "needs root"]
fn a_stranger_at_the_same_address_on_another_network_gets_no_token() {
    let (host, stranger) = (Host::loopback(Relay::start().unwrap()), Relay::start().unwrap());
    let (home, at_home) = Namespace::with_relay("home", "02:00:00:00:00:01", host.relay());
    let (cafe, at_cafe) = Namespace::with_relay("cafe", "02:00:00:00:00:02", &stranger);
    let (office, _at_office) = Namespace::with_relay("office", "02:00:00:00:00:03", host.relay());
    let (laptop, pc) = (Namespace::new("laptop"), Pc::new());
    let status = || pc.read_json(pc.state("daemon-status.json"));
    let waits_on = |gateway: &str| {
        wait_until("the daemon to say why it waits", || status()["last_error"].to_string().contains(gateway));
    };
    laptop.join(&home);
    laptop.run(&pc, &["pair", &host.new_code(), "--remote", &at_home.url()]).success();
    laptop.run(&pc, &["hosts", "access", "full-access", "--yes"]).success();
    laptop.run(&pc, &["daemon", "start"]).success();

    laptop.move_to(&cafe);
    waits_on("02:00:00:00:00:02");
    laptop.run(&pc, &["hello"]).exits(1).says("not confirmed").says("hosts trust-network");
    laptop.run(&pc, &["hosts", "test"]).exits(1);
    laptop.run(&pc, &["devices"]).exits(1).says("not confirmed");
    Pty::spawn(&laptop.command(&pc, &["hello"])).expect("Type yes").send("no\r").exits(1);
    assert_eq!(at_cafe.heard(), "");

    laptop.move_to(&home);
    wait_until("the daemon's return", || status()["state"] == "connected");
    pc.wait_for_desktop(&host);
    pc.result(&host, "desktop_terminal", json!({"command": "true"}));

    laptop.move_to(&office);
    waits_on("02:00:00:00:00:03");
    laptop.run(&pc, &["hosts", "trust-network"]).success().prints("02:00:00:00:00:03");
    wait_until("the daemon to connect", || status()["state"] == "connected");
    laptop.run(&pc, &["daemon", "stop"]).success();

    // A pairing by the TypeScript client has no confirmed network.
    std::fs::remove_file(pc.state("relay-client/networks.json")).unwrap();
    let token = crate::routes_loopback::record(&pc)["token"].as_str().unwrap().to_owned();
    laptop.run(&pc, &["hello", "--no-tools", "--remote", &at_home.url(), "--token", &token]).success();
    laptop.run(&pc, &["daemon", "start"]).success().prints("waits to connect");
    Pty::spawn(&laptop.command(&pc, &["hello"])).expect("Type yes").send("yes\r").expect("You said").exits(0);
    laptop.run(&pc, &["hello"]).success();
    assert_eq!(at_cafe.heard(), "");
}
