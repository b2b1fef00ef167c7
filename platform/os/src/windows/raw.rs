//! A console that speaks as a terminal does. It takes and gives UTF-16, so its code page does not matter.

use std::fs::File;
use std::io::{self, Write, stderr, stdin, stdout};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::ptr::null;
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use hermes_relay_core::terminal::Size;
use windows_sys::Win32::System::Console::{
    DISABLE_NEWLINE_AUTO_RETURN, ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT,
    ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_WINDOW_INPUT, INPUT_RECORD, KEY_EVENT, ReadConsoleInputW,
    WINDOW_BUFFER_SIZE_EVENT, WriteConsoleW,
};
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{VK_MENU, VK_SPACE};

use super::console::{discard_type_ahead, mode, set_mode, window};
use super::handle::{check, first_signalled};
use super::interrupt::Interrupt;
use super::keyboard;
use crate::raw::{Keys, Mode};

const LONGEST_CHARACTER: usize = 4;
const NO_PANIC: &str = "nothing panics under the console's locks";

/// Who is told of a new size. The console reports that among the keys.
static RESIZED: Mutex<Vec<Sender<()>>> = Mutex::new(Vec::new());
/// The start of a character whose rest is yet to be written.
static UNFINISHED: Mutex<Vec<u8>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub(crate) struct Console {
    input: u32,
    output: Option<u32>,
}

impl Console {
    pub(crate) fn open() -> io::Result<Self> {
        Ok(Self { input: mode(&stdin())?, output: mode(&stdout()).ok() })
    }

    pub(crate) fn set_mode(&self, wanted: Mode) -> io::Result<()> {
        let cooked = ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT | ENABLE_PROCESSED_INPUT;
        let (input, output) = match wanted {
            Mode::Raw => (
                self.input & !cooked | ENABLE_VIRTUAL_TERMINAL_INPUT | ENABLE_WINDOW_INPUT,
                DISABLE_NEWLINE_AUTO_RETURN,
            ),
            Mode::Question => (self.input & !ENABLE_PROCESSED_INPUT, 0),
            Mode::Original => (self.input, 0),
        };
        set_mode(&stdin(), input)?;
        self.output.map(|original| set_mode(&stdout(), original | output)).transpose()?;
        discard_type_ahead()
    }
}

/// Takes the keys that are waiting, for as long as the longest character would fit.
pub(crate) fn read(buffer: &mut [u8], interrupt: &Interrupt, limit: Option<Duration>) -> Keys {
    let Ok(keyboard) = keyboard::device() else { return Keys::Closed };
    let (began, mut length, mut units) = (Instant::now(), 0, Vec::new());
    while buffer.len() - length >= LONGEST_CHARACTER {
        let left = match length {
            1.. if units.is_empty() => Some(Duration::ZERO),
            _ => limit.map(|limit| limit.saturating_sub(began.elapsed())),
        };
        match first_signalled([interrupt.as_handle(), keyboard.as_handle()], left).and_then(|ready| {
            match ready {
                Some(1) => next_unit(keyboard).map(|unit| (ready, unit)),
                _ => Ok((ready, None)),
            }
        }) {
            Ok((Some(1), unit)) => units.extend(unit),
            _ if length > 0 => break,
            Ok((None, _)) => return Keys::Quiet,
            Ok(_) => return Keys::Interrupted,
            Err(_) => return Keys::Closed,
        }
        // A character beyond the basic plane comes as two keys.
        if !matches!(units[..], [0xd800..0xdc00]) {
            let character = char::decode_utf16(units.drain(..)).flatten().last();
            length += character.map_or(0, |character| character.encode_utf8(&mut buffer[length..]).len());
        }
    }
    Keys::Read(length)
}

pub(crate) fn write(bytes: &[u8]) -> io::Result<()> {
    if mode(&stdout()).is_err() {
        return stdout().write_all(bytes).and_then(|()| stdout().flush());
    }
    let mut pending = UNFINISHED.lock().expect(NO_PANIC);
    pending.extend(bytes);
    let tail = pending.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_cut = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    let whole = pending.len() - if is_cut { tail.len() } else { 0 };
    let written = write_text(&stdout(), &String::from_utf8_lossy(&pending[..whole]));
    pending.drain(..whole);
    written
}

pub(crate) fn size() -> Option<Size> {
    window(&stdout()).or_else(|| window(&stderr()))
}

pub(crate) fn on_resize(react: impl Fn() + Send + 'static) -> io::Result<()> {
    let (sender, resizes) = mpsc::channel();
    thread::Builder::new().name("resize".into()).spawn(move || resizes.into_iter().for_each(|()| react()))?;
    RESIZED.lock().expect(NO_PANIC).push(sender);
    Ok(())
}

pub(super) fn write_text(screen: &impl AsHandle, text: &str) -> io::Result<()> {
    let (screen, units) = (screen.as_handle().as_raw_handle(), text.encode_utf16().collect::<Vec<_>>());
    let (mut rest, mut written) = (&units[..], 0);
    while !rest.is_empty() {
        // SAFETY: the text is passed with its own length.
        check(unsafe {
            WriteConsoleW(screen, rest.as_ptr().cast(), rest.len() as u32, &mut written, null())
        })?;
        rest = &rest[written as usize..];
    }
    Ok(())
}

/// What the next event types, if anything.
fn next_unit(keyboard: &File) -> io::Result<Option<u16>> {
    let mut record = INPUT_RECORD::default();
    // SAFETY: there is room for the one record that is asked for.
    check(unsafe { ReadConsoleInputW(keyboard.as_raw_handle(), &mut record, 1, &mut 0) })?;
    if u32::from(record.EventType) == WINDOW_BUFFER_SIZE_EVENT {
        RESIZED.lock().expect(NO_PANIC).iter().for_each(|listener| _ = listener.send(()));
    }
    if u32::from(record.EventType) != KEY_EVENT {
        return Ok(None);
    }
    // SAFETY: the record is a key's, and the wide call fills the wide character.
    let (key, unit) = unsafe { (record.Event.KeyEvent, record.Event.KeyEvent.uChar.UnicodeChar) };
    // A character that is typed by its number comes when Alt is let go. Zero is no character, except from
    // Ctrl+Space.
    let types = (key.bKeyDown != 0) != (key.wVirtualKeyCode == VK_MENU);
    Ok((types && (unit != 0 || key.wVirtualKeyCode == VK_SPACE)).then_some(unit))
}
