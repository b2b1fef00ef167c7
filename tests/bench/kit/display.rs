//! An X display of the benchmark's own.

use std::thread;
use std::time::{Duration, Instant};

use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, Drawable, ImageFormat, Window};
use x11rb::rust_connection::RustConnection;

use crate::harness::{PATIENCE, Pc, Process, Signal, is_running, wait_for, wait_until};

pub(crate) struct Display {
    /// For `DISPLAY`.
    pub(crate) name: String,
    pub(crate) server: RustConnection,
    xvfb: Process,
    _pc: Pc,
}

impl Display {
    pub(crate) fn start(width: usize, height: usize) -> Self {
        let (_pc, screen) = (Pc::new(), format!("{width}x{height}x24"));
        let flags = ["-displayfd", "1", "-screen", "0", &screen, "-nolisten", "tcp", "-noreset"];
        assert!(_pc.bash("command -v Xvfb").status.success(), "this row needs Xvfb");
        let xvfb = Process::spawn(_pc.program("Xvfb").args(flags));
        let name = wait_for("a display", || Some(format!(":{}", xvfb.stdout().strip_suffix('\n')?)));
        Self { server: x11rb::connect(Some(&name)).unwrap().0, name, xvfb, _pc }
    }

    pub(crate) fn root(&self) -> Window {
        self.server.setup().roots[0].root
    }

    /// As `0xRRGGBB`.
    pub(crate) fn pixel(&self, of: Drawable, [x, y]: [i16; 2]) -> u32 {
        let image =
            self.server.get_image(ImageFormat::Z_PIXMAP, of, x, y, 1, 1, !0).unwrap().reply().unwrap();
        u32::from_le_bytes(*image.data.first_chunk().unwrap()) & 0xff_ffff
    }

    /// Returns within a fraction of a millisecond of that pixel of the screen losing this colour.
    #[track_caller]
    pub(crate) fn wait_for_paint(&self, place: [i16; 2], colour: u32) {
        let began = Instant::now();
        while self.pixel(self.root(), place) == colour {
            assert!(began.elapsed() < PATIENCE, "nothing was drawn at {place:?}");
            thread::sleep(Duration::from_micros(100));
        }
    }
}

impl Drop for Display {
    /// Asked to stop, it removes its socket and lock.
    fn drop(&mut self) {
        self.xvfb.signal(Signal::TERM);
        wait_until("Xvfb's end", || !is_running(self.xvfb.pid()));
    }
}
