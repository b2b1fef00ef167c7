//! Changes to the network, from the IP helper, and waking from sleep, from the power service.

use std::ffi::c_void;
use std::io;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use windows_sys::Win32::NetworkManagement::IpHelper::{NotifyRouteChange2, NotifyUnicastIpAddressChange};
use windows_sys::Win32::Networking::WinSock::AF_UNSPEC;
use windows_sys::Win32::System::Power::{
    DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS, PowerRegisterSuspendResumeNotification,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{DEVICE_NOTIFY_CALLBACK, PBT_APMRESUMEAUTOMATIC};

use super::handle::check_code;
use super::interrupt::{Bell, Interrupt};

const NO_PANIC: &str = "nothing panics under the listeners' lock";

/// The process subscribes once and for good, so that no callback can outlive what it points to.
static SUBSCRIBED: OnceLock<u32> = OnceLock::new();
static LISTENERS: Mutex<Vec<Weak<Listener>>> = Mutex::new(Vec::new());

pub(crate) struct Events(Arc<Listener>);

struct Listener {
    bell: Bell,
    woke: AtomicBool,
}

impl Events {
    pub(crate) fn open() -> io::Result<Self> {
        check_code(*SUBSCRIBED.get_or_init(subscribe))?;
        let listener = Arc::new(Listener { bell: Bell::new()?, woke: AtomicBool::new(false) });
        let mut listeners = LISTENERS.lock().expect(NO_PANIC);
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(&listener));
        Ok(Self(listener))
    }

    /// Waits for an event, and says whether the machine has slept. `None` if interrupted.
    pub(crate) fn wait(&self, interrupt: &Interrupt) -> io::Result<Option<bool>> {
        Ok(self.0.bell.wait(interrupt)?.then(|| self.0.woke.swap(false, Ordering::SeqCst)))
    }
}

/// The number of an error, or zero.
fn subscribe() -> u32 {
    let power = DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS { Callback: Some(on_power), Context: null_mut() };
    let (power, mut subscription) = (Box::into_raw(Box::new(power)).cast(), null_mut());
    // SAFETY: the callbacks are functions that read no pointer, and `power` is never freed.
    let codes = unsafe {
        [
            NotifyUnicastIpAddressChange(AF_UNSPEC, Some(on_change), null(), 0, &mut subscription),
            NotifyRouteChange2(AF_UNSPEC, Some(on_change), null(), 0, &mut subscription),
            PowerRegisterSuspendResumeNotification(DEVICE_NOTIFY_CALLBACK, power, &mut subscription),
        ]
    };
    codes.into_iter().fold(0, u32::max)
}

extern "system" fn on_change<Row>(_: *const c_void, _: *const Row, _: i32) {
    announce(false);
}

extern "system" fn on_power(_: *const c_void, event: u32, _: *const c_void) -> u32 {
    if event == PBT_APMRESUMEAUTOMATIC {
        announce(true);
    }
    0
}

fn announce(woke: bool) {
    for listener in LISTENERS.lock().expect(NO_PANIC).iter().filter_map(Weak::upgrade) {
        listener.woke.fetch_or(woke, Ordering::SeqCst);
        listener.bell.ring();
    }
}
