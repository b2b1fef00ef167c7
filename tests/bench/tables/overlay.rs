//! The real overlay, on a display with no window manager.

use std::cell::LazyCell;
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Process, wait_until};
use crate::kit::{Agent, Bench, Display, Figure, Gauge, Sample, Site, inputs};

/// In the band of a panel that has the first free spot. The screen is black there until then.
const BAND: [i16; 2] = [1200, 20];
const BLACK: u32 = 0;

/// A daemon, and an overlay that has attached to it.
struct Stage {
    overlay: Process,
    site: Site,
    display: Display,
}

pub(super) fn run(bench: &Bench) {
    let about = "From the relay's sending of the call to the panel's pixels on an X display. The CPU time and memory \
                 are the overlay's.";
    let stage = LazyCell::new(|| Stage::start(bench.site("standard"), &bench.tray()));
    let mut table = bench.table("Overlay", about, [("", &stage)]);

    table.row("A table of 100 rows", |stage, size| {
        let rows: Vec<_> =
            (0..size.of(100)).map(|row| json!([format!("Item {row}"), row * 37, "In stock"])).collect();
        move |_| stage.show("table", json!({ "columns": ["Name", "Price", "State"], "rows": rows }))
    });
    table.row("A document of 10 kB", |stage, size| {
        let text = inputs::markdown(size.of(10_000));
        move |_| stage.show("document", json!({ "body_markdown": text }))
    });
    table.fixed("A second with a panel open, and nothing happening", |stage, _| {
        stage.show("document", json!({ "body_markdown": "Still" }));
        let (gauge, mut used) = (Gauge(stage.overlay.pid()), None);
        wait_until("the overlay to rest", || used.replace(gauge.cpu()) == Some(gauge.cpu()));
        move |_| gauge.during(|| thread::sleep(Duration::from_secs(1))).1.with(Figure::Memory, gauge.memory())
    });
}

impl Stage {
    fn start(site: Site, tray: &Path) -> Self {
        site.app().enable_autopilot(true).unwrap();
        let (site, display) = (site.serving(), Display::start(1280, 800));
        let overlay = Process::spawn(site.on_display(tray, &display).arg("--overlay"));
        wait_until("the overlay", || {
            site.call("close_surface", json!({ "id": "all" })).0["overlay_connected"] == true
        });
        Self { overlay, site, display }
    }

    fn show(&self, surface: &str, data: Value) -> Sample {
        let Self { overlay, site, display } = self;
        site.call("close_surface", json!({ "id": "all" }));
        wait_until("an empty screen", || display.pixel(display.root(), BAND) == BLACK);
        let gauge = Gauge(overlay.pid());
        let draw = || {
            site.call("render_surface", json!({ "surface": surface, "data": data }));
            display.wait_for_paint(BAND, BLACK);
        };
        gauge.during(draw).1.with(Figure::Memory, gauge.peak())
    }
}
