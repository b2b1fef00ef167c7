use serde_json::json;
use x11rb::connection::Connection;
use x11rb::properties::WmSizeHints;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    AtomEnum, ConnectionExt, CreateWindowAux, EventMask, InputFocus, KeyButMask, PropMode, WindowClass,
};
use x11rb::wrapper::ConnectionExt as _;
use x11rb::{COPY_DEPTH_FROM_PARENT, CURRENT_TIME};

const BACKSPACE: u32 = 0xff08;
const ENTER: u32 = 0xff0d;
const UNICODE: u32 = 0x0100_0000;

pub(crate) fn run(title: &str, [x, y, width, height]: [i16; 4], is_managed: bool) {
    let (server, screen) = x11rb::connect(None).unwrap();
    let (screen, window) = (&server.setup().roots[screen], server.generate_id().unwrap());
    let events = EventMask::STRUCTURE_NOTIFY | EventMask::BUTTON_PRESS | EventMask::KEY_PRESS;
    let look = CreateWindowAux::new().background_pixel(screen.white_pixel).event_mask(events);
    let (width, height, class) = (width.cast_unsigned(), height.cast_unsigned(), WindowClass::INPUT_OUTPUT);
    server
        .create_window(COPY_DEPTH_FROM_PARENT, window, screen.root, x, y, width, height, 0, class, 0, &look)
        .unwrap();
    let name = |title: &str| {
        let set = server.change_property8(
            PropMode::REPLACE,
            window,
            AtomEnum::WM_NAME,
            AtomEnum::STRING,
            title.as_bytes(),
        );
        set.unwrap().check().unwrap();
    };
    let focus =
        || server.set_input_focus(InputFocus::POINTER_ROOT, window, CURRENT_TIME).unwrap().check().unwrap();
    name(title);
    if title == "Fixed" {
        let size = Some((width.into(), height.into()));
        WmSizeHints { min_size: size, max_size: size, ..WmSizeHints::new() }
            .set_normal_hints(&server, window)
            .unwrap();
    }
    server.map_window(window).unwrap().check().unwrap();
    let (mut text, mut is_shown) = (String::new(), false);
    while let Ok(event) = server.wait_for_event() {
        match event {
            Event::MapNotify(_) => {
                if !is_managed {
                    focus();
                }
                is_shown = true;
                println!("{}", json!({ "shown": true }));
            }
            Event::ConfigureNotify(size) if is_managed && is_shown => {
                let at = server.translate_coordinates(window, screen.root, 0, 0).unwrap().reply().unwrap();
                println!("{}", json!({ "bounds": [at.dst_x, at.dst_y, size.width, size.height] }));
            }
            Event::ButtonPress(press) => {
                focus();
                let button =
                    ["left", "middle", "right", "up", "down", "west", "east"][usize::from(press.detail) - 1];
                println!("{}", json!({ "button": button, "at": [press.root_x, press.root_y] }));
            }
            Event::KeyPress(press) => {
                let symbols = server.get_keyboard_mapping(press.detail, 1).unwrap().reply().unwrap().keysyms;
                let shifted =
                    symbols.get(1).filter(|&&it| it != 0 && press.state.contains(KeyButMask::SHIFT));
                match *shifted.unwrap_or(&symbols[0]) {
                    BACKSPACE => _ = text.pop(),
                    ENTER => name(crate::TITLE_AFTER_ENTER),
                    symbol @ (0x20..=0xff | UNICODE..) => text.extend(char::from_u32(symbol % UNICODE)),
                    _ => continue,
                }
                println!("{}", json!({ "text": text }));
            }
            _ => {}
        }
    }
}
