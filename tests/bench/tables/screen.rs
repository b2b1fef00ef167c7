//! The tools that need a display.

use serde_json::json;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{
    AtomEnum, BackingStore, ConnectionExt, CreateGCAux, CreateWindowAux, ImageFormat, PropMode, WindowClass,
};
use x11rb::wrapper::ConnectionExt as _;

use super::tools::{answers, guard};
use crate::kit::{Agent, Bench, Display, PerSize, Site, Size, inputs};

const WIDTH: usize = 1280;
const WHITE: u32 = 0xff_ffff;

struct Desk {
    site: Site,
    display: Display,
}

/// A window in front of the text, for as long as this lives.
struct Photograph<'a>(&'a Display, u32);

pub(super) fn run(bench: &Bench) {
    let about = "The same two daemons, on an X display that a window full of text covers.";
    let [open, guarded] =
        [false, true].map(|is_guarded| PerSize::new(move |size| desk(bench, size, is_guarded)));
    let mut table = bench.table("Screen tools", about, [("no rules", &open), ("rules", &guarded)]);

    for tool in ["screenshot", "computer_screenshot"] {
        table.row(&format!("`{tool}`, 0.8 megapixels"), |desks, size| {
            let site = &desks.get(size).site;
            move |_| {
                let (picture, sample) = site.call(tool, json!({}));
                assert!(
                    picture["bytes_base64"].as_str().is_some_and(|png| png.starts_with("iVBOR")),
                    "{picture}"
                );
                sample
            }
        });
    }
    table.row("`screenshot` of a photograph, 0.8 megapixels", |desks, size| {
        let Desk { site, display } = desks.get(size);
        let photograph = Photograph::show(display, size.of(640));
        move |_| {
            let (_shown, (picture, sample)) = (&photograph, site.call("screenshot", json!({})));
            assert!(
                picture["size_bytes"].as_u64().unwrap() as usize > size.of(10_000),
                "{}",
                picture["size_bytes"]
            );
            sample
        }
    });
    for (name, times_writing) in [("`clipboard_write`, 10 kB", true), ("`clipboard_read`, 10 kB", false)] {
        table.row(name, |desks, size| {
            let (site, text) = (&desks.get(size).site, inputs::prose(size.of(10_000)));
            move |round| {
                let content = format!("{round}{text}");
                let (_, writing) = site.call("clipboard_write", json!({ "content": content }));
                let (read, reading) = site.call("clipboard_read", json!({}));
                assert!(read["content"] == content);
                if times_writing { writing } else { reading }
            }
        });
    }
    table.row("`computer_action`, a move", |desks, size| {
        let Desk { site, display } = desks.get(size);
        move |round| {
            let args = json!({"action": "mouse_move", "coordinate": [10 + round, 10]});
            let (moved, sample) = site.call("computer_action", args);
            let pointer = display.server.query_pointer(display.root()).unwrap().reply().unwrap();
            assert_eq!(pointer.root_x as usize, 10 + round, "{moved}");
            sample
        }
    });
    let calls = [
        ("computer_status", json!({})),
        ("computer_grant_request", json!({"mode": "observe"})),
        ("computer_cancel", json!({})),
    ];
    for (tool, args) in &calls {
        table.row(&format!("`{tool}`"), |desks, size| {
            answers(&desks.get(size).site, tool, args.clone(), ("/ok", true.into()))
        });
    }
}

fn desk(bench: &Bench, size: Size, is_guarded: bool) -> Desk {
    let (display, mut site) = (Display::start(WIDTH, size.of(640)), bench.site("full-access"));
    cover(&display, size.of(640));
    site.pc.set("DISPLAY", &display.name);
    if is_guarded {
        guard(&site, size);
    }
    Desk { site: site.serving(), display }
}

/// An empty screen would make a picture of almost no bytes.
fn cover(display: &Display, height: usize) {
    let (server, [window, pen]) = (&display.server, open_window(display, height));
    for (y, line) in (16..height).step_by(16).zip(inputs::prose(height * 10).lines()) {
        server.image_text8(window, pen, 8, y as i16, line.as_bytes()).unwrap();
    }
    server.sync().unwrap();
}

/// Gives a white window, and a black pen for it.
fn open_window(display: &Display, height: usize) -> [u32; 2] {
    let (server, root) = (&display.server, display.root());
    let [window, pen] = [(); 2].map(|()| server.generate_id().unwrap());
    let look = CreateWindowAux::new().background_pixel(WHITE).backing_store(BackingStore::ALWAYS);
    server
        .create_window(
            0,
            window,
            root,
            0,
            0,
            WIDTH as u16,
            height as u16,
            0,
            WindowClass::INPUT_OUTPUT,
            0,
            &look,
        )
        .unwrap();
    server
        .change_property8(PropMode::REPLACE, window, AtomEnum::WM_NAME, AtomEnum::STRING, b"Notes")
        .unwrap();
    server.map_window(window).unwrap();
    server.create_gc(pen, window, &CreateGCAux::new().foreground(0).background(WHITE)).unwrap();
    [window, pen]
}

impl<'a> Photograph<'a> {
    /// Slopes of colour with a little grain, which compress about as badly as a wallpaper does.
    fn show(display: &'a Display, height: usize) -> Self {
        let ([window, pen], mut random) = (open_window(display, height), fastrand::Rng::with_seed(1));
        for y in 0..height {
            let mut row = vec![0; WIDTH * 4];
            random.fill(&mut row);
            for (at, level) in row.iter_mut().enumerate() {
                *level = *level % 8 + ((at / 32 * (at % 4) + y / 8) % 240) as u8;
            }
            display
                .server
                .put_image(ImageFormat::Z_PIXMAP, window, pen, WIDTH as u16, 1, 0, y as i16, 0, 24, &row)
                .unwrap();
        }
        display.server.sync().unwrap();
        Self(display, window)
    }
}

impl Drop for Photograph<'_> {
    fn drop(&mut self) {
        _ = self.0.server.destroy_window(self.1).map(|cookie| cookie.check());
    }
}
