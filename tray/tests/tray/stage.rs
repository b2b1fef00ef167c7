//! The overlay's real windows, under a window manager.

use std::fs;
use std::sync::Arc;

use hermes_relay_core::computer::Rect;
use hermes_relay_loopback::Relay;
use serde_json::json;

use crate::desktop::{CARD, Desktop};
use crate::pc::{call, wait_until};

const PANEL: &str = "^Hermes-Relay$";
const OVERLAY: &str = "^Hermes-Relay overlay: ";

impl Desktop {
    fn output(&self, program: &str, arguments: &[&str]) -> String {
        String::from_utf8(self.program(program).args(arguments).output().unwrap().stdout).unwrap()
    }

    fn one(&self, title: &str) -> String {
        wait_until(title, || self.windows(title).len() == 1);
        self.windows(title).remove(0)
    }

    fn bounds(&self, window: &str) -> Rect {
        let facts = self.output("xwininfo", &["-id", window]);
        let fact = |name| facts.lines().find_map(|line| line.trim().strip_prefix(name)?.trim().parse().ok());
        let [x, y, width, height]: [i32; 4] =
            ["Absolute upper-left X:", "Absolute upper-left Y:", "Width:", "Height:"]
                .map(|it| fact(it).unwrap());
        Rect { x, y, width: width as u32, height: height as u32 }
    }

    fn is_on_top(&self, window: &str) -> bool {
        self.output("xprop", &["-id", window, "_NET_WM_STATE"]).contains("_NET_WM_STATE_ABOVE")
    }
}

#[test]
#[ignore = "needs Xvfb, xdotool, xprop, xwininfo and openbox"]
fn panels_come_up_on_top_unfocused_move_give_way_to_the_card_and_close() {
    let (desktop, relay) = (Desktop::start(), Arc::new(Relay::start().unwrap()));
    let mut manager = desktop.program("openbox").spawn().unwrap();
    wait_until("openbox", || desktop.output("xprop", &["-root", "_NET_WORKAREA"]).contains('='));
    desktop.cli(&["pair", &relay.new_code(), "--remote", &relay.url()]);
    desktop.cli(&["autopilot", "enable", "--yes"]);
    desktop.cli(&["daemon", "start"]);
    desktop.cli(&["ui", "open"]);
    let typed_in = desktop.one(PANEL);
    wait_until("the focus", || desktop.xdotool("getactivewindow").trim() == typed_in);
    wait_until("the relay to see the daemon", || relay.desktops().len() == 1);

    let [table, web] = [
        ("table", json!({ "columns": ["A", "B"], "rows": [[1, 2], [3, 4]] })),
        ("web", json!({ "url": "https://a.test" })),
    ]
    .map(|(kind, data)| {
        relay.call("desktop_render_surface", json!({ "surface": kind, "id": kind, "data": data })).unwrap();
        desktop.one(&format!("{OVERLAY}{kind}"))
    });
    let (first, second) = (desktop.bounds(&table), desktop.bounds(&web));
    assert_eq!((first.x, first.y, first.width), (784, 16, 480));
    assert_eq!((second.x, second.y), (784, first.bottom() + 16));
    assert!(desktop.is_on_top(&table) && desktop.is_on_top(&web));
    assert_eq!(desktop.xdotool("getactivewindow").trim(), typed_in);

    desktop.xdotool("mousemove|900|32|mousedown|1");
    let mut left = 900;
    wait_until("the drag", || {
        left = (left - 10).max(200);
        desktop.xdotool(&format!("mousemove|{left}|60"));
        desktop.bounds(&table).x < 700
    });
    desktop.xdotool("mouseup|1");

    let args = json!({ "path": desktop.home.path().join("file"), "content": "x" });
    let moved = desktop.bounds(&table);
    let reply = call(Arc::clone(&relay), "desktop_write_file", args);
    let card = desktop.one(CARD);
    wait_until("the overlay to give way", || desktop.windows(OVERLAY).is_empty());
    wait_until("the card to be on top", || desktop.is_on_top(&card));
    desktop.cli(&["grants", "reject", desktop.cli(&["grants"])[0]["id"].as_str().unwrap()]);
    assert_eq!(reply.join().unwrap()["ok"], false);
    let table = desktop.one(&format!("{OVERLAY}table"));
    assert!(desktop.bounds(&table).x.abs_diff(moved.x) <= 10);

    desktop.click(&table, 20, moved.height as i32 - 16);
    wait_until("the agent to know", || {
        let listed = relay.call("desktop_list_surfaces", json!({})).unwrap();
        matches!(&listed["result"]["surfaces"].as_array().unwrap()[..], [only] if only["id"] == "web")
    });
    desktop.cli(&["autopilot", "disable"]);
    wait_until("every window to go", || desktop.windows(OVERLAY).is_empty());
    let log = fs::read_to_string(desktop.home.path().join(".hermes/tray.log")).unwrap();
    assert!(!log.contains("panic") && !log.contains("\"overlay\""), "{log}");
    manager.kill().and_then(|()| manager.wait()).unwrap();
}
