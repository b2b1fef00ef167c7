//! Sending the clipboard's image to the host's inbox.

use std::fs;

use hermes_relay_loopback::Relay;

use crate::harness::{Host, Pc, wait_until};

/// A red PNG, 8 pixels square.
const IMAGE: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEklEQVR4nGP4z8CAFWEXHbQSACj/P8Fu7N9hAAAAAElFTkSuQmCC";

/// Gives the PC a Wayland clipboard that holds the file `~/clipboard`, and puts an image there.
pub(crate) fn copy_image(pc: &mut Pc) -> Vec<u8> {
    pc.set("WAYLAND_DISPLAY", "none").install("wl-paste", r#"cat "$HOME/clipboard""#);
    pc.bash(&format!("base64 -d <<< {IMAGE} > ~/clipboard")).success();
    fs::read(pc.home.join("clipboard")).unwrap()
}

#[test]
fn paste_sends_the_image_and_nothing_else() {
    let host = Host::loopback(Relay::start().unwrap());
    let mut pc = Pc::paired(&host, "restricted");
    let image = copy_image(&mut pc);
    pc.run(&["paste"]).success().prints("8×8");

    for content in ["", "a password"] {
        pc.write(pc.home.join("clipboard"), content);
        assert_eq!(pc.run(&["paste", "--json"]).exits(2).json()["ok"], false);
    }
    assert_eq!(host.relay().inbox(), [image]);
}

#[test]
fn an_image_past_the_relays_limit_is_shrunk() {
    let host = Host::loopback(Relay::start().unwrap());
    let mut pc = Pc::paired(&host, "restricted");
    let padded = [copy_image(&mut pc), vec![0; 2 << 20]].concat();
    pc.write(pc.home.join("clipboard"), padded);

    assert_eq!(pc.run(&["paste", "--json"]).success().json()["format"], "jpeg");
}

#[test]
fn the_chord_uploads_the_image_and_then_types_the_command() {
    let host = Host::loopback(Relay::start().unwrap());
    let mut pc = Pc::paired(&host, "restricted");
    let image = copy_image(&mut pc);

    let mut shell = pc.terminal(&["--raw"]);
    shell.expect("$ ").send("\x01v").expect("[shell] pasted 8×8 (1 KB) → /paste");
    wait_until("the command", || host.relay().shells()["default"].typed == "/paste\r");

    assert_eq!(host.relay().inbox(), [image]);
}
