//! Requests to shut down: the console's events, and a named event that stands in for `SIGTERM`.

use std::os::windows::io::AsHandle;
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{io, thread};

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Threading::{CreateEventW, EVENT_MODIFY_STATE, OpenEventW};

use super::handle::{check, first_signalled, owned};
use super::interrupt::set;
use super::process_table::{object_name, this_process};
use super::security::Descriptor;
use crate::process::Identity;
use crate::signals::Signal;

/// Windows ends the process when the handler of a closing console returns, or after this long.
const GRACE: Duration = Duration::from_secs(5);
const NO_PANIC: &str = "nothing panics under the listeners' lock";

static LISTENERS: Mutex<Vec<Sender<Signal>>> = Mutex::new(Vec::new());

pub(crate) fn on_shutdown(react: impl FnMut(Signal) + Send + 'static) -> io::Result<()> {
    let mut listeners = LISTENERS.lock().expect(NO_PANIC);
    if listeners.is_empty() {
        listen()?;
    }
    let (listener, signals) = mpsc::channel();
    thread::Builder::new().name("signals".into()).spawn(move || signals.into_iter().for_each(react))?;
    listeners.push(listener);
    Ok(())
}

/// Says whether `process` listens for that. Any process of its user may ask, also if it is elevated.
pub(super) fn ask_to_stop(process: Identity) -> bool {
    let name = object_name("stop", process);
    // SAFETY: the name ends with a zero, and the handle is new.
    unsafe { owned(OpenEventW(EVENT_MODIFY_STATE, 0, name.as_ptr())) }.map(|event| set(&event)).is_ok()
}

fn listen() -> io::Result<()> {
    let (name, descriptor) = (object_name("stop", this_process()), Descriptor::private_object()?);
    // SAFETY: the name ends with a zero, the descriptor is still here, and the handle is new.
    let stop = unsafe { owned(CreateEventW(&descriptor.attributes(), 0, 0, name.as_ptr())) }?;
    thread::Builder::new().name("stop".into()).spawn(move || {
        while first_signalled([stop.as_handle()], None).is_ok() {
            announce(Signal::Terminate);
        }
    })?;
    // SAFETY: the handler is a function, which any thread may call.
    check(unsafe { SetConsoleCtrlHandler(Some(handle_console_event), 1) })
}

extern "system" fn handle_console_event(event: u32) -> i32 {
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        announce(Signal::Interrupt);
    } else {
        announce(if event == CTRL_CLOSE_EVENT { Signal::Hangup } else { Signal::Terminate });
        thread::sleep(GRACE);
    }
    1
}

fn announce(signal: Signal) {
    LISTENERS.lock().expect(NO_PANIC).iter().for_each(|listener| _ = listener.send(signal));
}
