//! The real tray, on a display with no window manager.

use std::cell::LazyCell;
use std::path::Path;

use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, CreateGCAux, MapState, Rectangle, SubwindowMode};
use x11rb::wrapper::ConnectionExt as _;

use crate::harness::{Process, wait_for, wait_until};
use crate::kit::{Bench, Crowd, Display, Figure, Gauge, Site, timed};

/// The window opens around this point of the screen, which is black until then.
const CENTRE: [i16; 2] = [640, 400];
const BLACK: u32 = 0;
const MAGENTA: u32 = 0xff_00ff;

pub(super) fn run(bench: &Bench) {
    let about = format!("The window is watched on an X display. {}", Crowd::ABOUT);
    let (tray, display) = (LazyCell::new(|| bench.tray()), LazyCell::new(|| Display::start(1280, 800)));
    let mut table = bench.table("Tray", &about, [("", (&tray, &display))]);

    table.row("From its start to its first frame", |(tray, display), size| {
        let (site, tray) = (&bench.crowd.get(size).site, tray.as_path());
        move |_| {
            wait_until("an empty screen", || display.pixel(display.root(), CENTRE) == BLACK);
            let (process, sample) = timed(|| open(site, tray, display));
            let gauge = Gauge(process.pid());
            sample.with(Figure::Cpu, gauge.cpu().as_secs_f64()).with(Figure::Memory, gauge.peak())
        }
    });
    table.row("Drawing the whole window again", |(tray, display), size| {
        wait_until("an empty screen", || display.pixel(display.root(), CENTRE) == BLACK);
        let (process, server) = (open(&bench.crowd.get(size).site, tray, display), &display.server);
        let is_shown = |&window: &u32| {
            server
                .get_window_attributes(window)
                .unwrap()
                .reply()
                .is_ok_and(|it| it.map_state == MapState::VIEWABLE)
        };
        let windows = || server.query_tree(display.root()).unwrap().reply().unwrap().children;
        let (window, pen) =
            (wait_for("the window", || windows().into_iter().rfind(is_shown)), server.generate_id().unwrap());
        let look = CreateGCAux::new().foreground(MAGENTA).subwindow_mode(SubwindowMode::INCLUDE_INFERIORS);
        server.create_gc(pen, display.root(), &look).unwrap();
        move |_| {
            let ([x, y], gauge) = (CENTRE, Gauge(process.pid()));
            // A frame that was already under way would be taken for the answer.
            let mut used = None;
            wait_until("the tray to rest", || used.replace(gauge.cpu()) == Some(gauge.cpu()));
            server
                .poly_fill_rectangle(display.root(), pen, &[Rectangle { x, y, width: 1, height: 1 }])
                .unwrap();
            server.sync().unwrap();
            let redraw = || {
                server.clear_area(true, window, 0, 0, 1, 1).unwrap();
                display.wait_for_paint(CENTRE, MAGENTA);
            };
            gauge.during(redraw).1.with(Figure::Memory, gauge.peak())
        }
    });
}

fn open(site: &Site, tray: &Path, display: &Display) -> Process {
    let process = Process::spawn(site.on_display(tray, display).arg("--show"));
    display.wait_for_paint(CENTRE, BLACK);
    process
}
