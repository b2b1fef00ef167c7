use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_relay_core::access::{Access, Capability, Level, Preset};
use serde_json::{Value, json};
use x11rb::connection::Connection;
use x11rb::image::Image;
use x11rb::protocol::randr::{ConnectionExt as _, MonitorInfo};
use x11rb::protocol::xproto::ConnectionExt as _;

use crate::bench::{Bench, assert_fails};
use crate::desktop::{Desktop, install};

const LEFT: [u8; 3] = [200, 100, 10];
const RIGHT: [u8; 3] = [5, 60, 250];

struct Picture {
    size: (u32, u32),
    pixels: Vec<[u8; 3]>,
}

fn decode(png: Vec<u8>) -> Picture {
    let mut reader = png::Decoder::new(Cursor::new(png)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut bytes).unwrap();
    Picture { size: (frame.width, frame.height), pixels: bytes.as_chunks().0.into() }
}

fn inline(result: &Value) -> Picture {
    let png = STANDARD.decode(result["bytes_base64"].as_str().unwrap()).unwrap();
    assert_eq!(result["size_bytes"], png.len());
    let picture = decode(png);
    assert_eq!(json!(picture.size), json!([result["width"], result["height"]]));
    picture
}

/// Paints each column of the screen, and splits it at column 800 into two monitors, the right one primary.
fn paint(mut colour: impl FnMut(u16) -> [u8; 3]) {
    let (x, screen) = x11rb::connect(None).unwrap();
    let root = x.setup().roots[screen].root;
    let mut image = Image::allocate_native(1280, 800, 24, x.setup()).unwrap();
    for (row, column) in (0..800).flat_map(|row| (0..1280).map(move |column| (row, column))) {
        let [red, green, blue] = colour(column);
        image.put_pixel(column, row, u32::from_be_bytes([0, red, green, blue]));
    }
    let pen = x.generate_id().unwrap();
    x.create_gc(pen, root, &Default::default()).unwrap();
    image.put(&x, root, pen, 0, 0).unwrap();
    let outputs = x.randr_get_screen_resources(root).unwrap().reply().unwrap().outputs;
    for (name, left, width, outputs) in [("left", 0, 800, outputs), ("right", 800, 480, Vec::new())] {
        let monitor = MonitorInfo {
            name: x.intern_atom(false, name.as_bytes()).unwrap().reply().unwrap().atom,
            primary: name == "right",
            x: left,
            width,
            height: 800,
            outputs,
            ..Default::default()
        };
        x.randr_set_monitor(root, monitor).unwrap().check().unwrap();
    }
}

#[test]
#[ignore = "needs Xvfb"]
fn a_screenshot_shows_exactly_the_monitor_that_was_asked_for() {
    Desktop::X11.run(|| {
        paint(|column| if column < 800 { LEFT } else { RIGHT });
        let mut bench = Bench::new();
        let result = bench.call("screenshot", json!({})).unwrap();
        let all = inline(&result);
        assert_eq!((all.size, &all.pixels[799..801]), ((1280, 800), &[LEFT, RIGHT][..]));
        assert_eq!(json!([result["display"], result["scale"]]), json!(["all", 1.0]));

        for (display, index, width, colour) in [(json!("Primary"), 0, 480, RIGHT), (json!(1.0), 1, 800, LEFT)]
        {
            let result = bench.call("screenshot", json!({ "display": display })).unwrap();
            let picture = inline(&result);
            assert_eq!((&result["display"], picture.size), (&json!(index), (width, 800)));
            assert!(picture.pixels.iter().all(|pixel| *pixel == colour));
        }
        assert_fails(bench.call("screenshot", json!({ "display": 2 })), "no monitor 2; they are 0 to 1");

        assert_eq!(bench.audit[0].outcome.screenshot.as_deref(), result["bytes_base64"].as_str());
        assert!(!serde_json::to_string(&bench.audit).unwrap().contains("iVBOR"));
    });
}

#[test]
#[ignore = "needs Xvfb"]
fn a_busy_screen_is_scaled_to_fit_a_reply_but_saved_whole() {
    Desktop::X11.run(|| {
        let mut noise = fastrand::Rng::with_seed(1);
        paint(|column| if column < 16 { LEFT } else { [(); 3].map(|()| noise.u8(..)) });
        let mut bench = Bench::new();
        let result = bench.call("screenshot", json!({})).unwrap();
        let picture = inline(&result);
        assert!((900..1280).contains(&picture.size.0), "{:?}", picture.size);
        assert_eq!((&result["scale"], picture.pixels[0]), (&json!(f64::from(picture.size.0) / 1280.0), LEFT));

        let result = bench.call("screenshot", json!({ "save_to": "new/shot.png" })).unwrap();
        assert_eq!(
            json!([result["saved_path"], result["bytes_base64"]]),
            json!([bench.path("new/shot.png"), null])
        );
        assert_eq!(decode(std::fs::read(bench.path("new/shot.png")).unwrap()).size, (1280, 800));
    });
}

#[test]
fn saving_is_a_file_write_and_is_guarded_like_one() {
    Desktop::Headless.run(|| {
        let mut bench =
            Bench::with(Access::from(Preset::FullAccess).with(Capability::Files, Level::Disabled));
        assert_fails(bench.call("screenshot", json!({ "save_to": "shot.png" })), "Files access is disabled");

        let mut bench = Bench::new();
        assert_fails(
            bench.call("screenshot", json!({ "save_to": "~/.hermes/remote-sessions.json" })),
            "no tool may touch it",
        );
        assert_fails(bench.call("screenshot", json!({ "display": "left" })), "invalid \"display\"");
        bench.put("old.png", "kept");
        assert_fails(
            bench.call("screenshot", json!({ "save_to": "old.png" })),
            "capture failed: there is no desktop",
        );
        assert_eq!(bench.text("old.png"), "kept");
    });
}

#[test]
fn on_wayland_grim_takes_the_picture_and_never_more_than_was_asked_for() {
    Desktop::Wayland.run(|| {
        let mut bench = Bench::new();
        assert_fails(bench.call("screenshot", json!({})), "grim was not found; install it");

        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, 2, 1);
        encoder.set_color(png::ColorType::Rgba);
        encoder.write_header().unwrap().write_image_data(&[200, 100, 10, 255, 5, 60, 250, 255]).unwrap();
        install("grim", &format!("cat '{}'", bench.put("screen.png", png).display()));
        assert_eq!(inline(&bench.call("screenshot", json!({})).unwrap()).pixels, [LEFT, RIGHT]);
        assert_fails(bench.call("screenshot", json!({ "display": "primary" })), "can only be \"all\"");
    });
}
