//! Arranging windows through the Accessibility interface, in points.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::io::{self, ErrorKind};
use std::process::Command;
use std::ptr::NonNull;
use std::time::Duration;

use hermes_relay_core::autopilot::layout::Managed;
use hermes_relay_core::computer::{Rect, Window};
use objc2_core_foundation::{CFArray, CFBoolean, CFRetained, CFString, CFType, CGPoint, CGRect, CGSize};
use objc2_core_graphics::CGWindowListOption;

use super::control::{NORMAL_LAYER, listed, not_allowed, rect};
use crate::portable::bounded::run;
use crate::window_manager::{Change, WindowManager};

const POINT: u32 = 1;
const SIZE: u32 = 2;
/// How long an app may take to answer, in seconds.
const ANSWER: f32 = 0.5;
/// Only AppKit knows what the Dock and the menu bar leave free, and linking it would slow every start. It counts from
/// the bottom.
const WORK_AREA: &str = "ObjC.import('AppKit'); const s = $.NSScreen.screens.objectAtIndex(0), f = s.visibleFrame;\
    [f.origin.x, s.frame.size.height - f.origin.y - f.size.height, f.size.width, f.size.height].join(' ')";

#[link(name = "ApplicationServices", kind = "framework")]
unsafe extern "C" {
    safe fn AXIsProcessTrusted() -> u8;
    safe fn AXUIElementCreateApplication(pid: i32) -> Option<NonNull<CFType>>;
    safe fn AXUIElementSetMessagingTimeout(element: &CFType, seconds: f32) -> i32;
    safe fn AXUIElementCopyAttributeValue(
        element: &CFType,
        name: &CFString,
        value: &mut Option<NonNull<CFType>>,
    ) -> i32;
    safe fn AXUIElementSetAttributeValue(element: &CFType, name: &CFString, value: &CFType) -> i32;
    safe fn AXUIElementPerformAction(element: &CFType, action: &CFString) -> i32;
    /// It is not documented, but nothing else ties an element to the window server's number.
    safe fn _AXUIElementGetWindow(element: &CFType, number: &mut u32) -> i32;
    fn AXValueCreate(kind: u32, value: *const c_void) -> Option<NonNull<CFType>>;
    fn AXValueGetValue(value: &CFType, kind: u32, out: *mut c_void) -> u8;
}

#[derive(Clone)]
struct Element(CFRetained<CFType>);

#[derive(Default)]
struct Accessibility {
    /// Each window that has been listed, after its app.
    known: RefCell<BTreeMap<u64, [Element; 2]>>,
    work_area: Cell<Option<Rect>>,
}

pub(crate) fn open() -> io::Result<Box<dyn WindowManager>> {
    match AXIsProcessTrusted() {
        0 => Err(not_allowed("Accessibility")),
        _ => Ok(Box::new(Accessibility::default())),
    }
}

impl WindowManager for Accessibility {
    fn windows(&self) -> io::Result<Vec<Managed>> {
        let on_show = listed(CGWindowListOption::OptionOnScreenOnly)?;
        let all = listed(CGWindowListOption::OptionAll)?;
        let owners = all.iter().filter(|(_, layer)| *layer == NORMAL_LAYER);
        let owners: BTreeMap<_, _> =
            owners.filter_map(|(it, _)| Some((it.window.pid?, &it.window))).collect();
        let mut found = Vec::new();
        for (pid, owner) in owners {
            let Some(app) = Element::of_app(pid) else { continue };
            found.extend(app.windows().iter().filter_map(|window| self.describe(&app, window, owner)));
        }
        let depth = |it: &Managed| on_show.iter().position(|(shown, _)| shown.window.id == it.window.id);
        found.retain(|it| it.is_minimized || depth(it).is_some());
        found.sort_by_key(|it| depth(it).unwrap_or(usize::MAX));
        Ok(found)
    }

    fn work_area(&self) -> io::Result<Rect> {
        if let Some(area) = self.work_area.get() {
            return Ok(area);
        }
        let mut script = Command::new("/usr/bin/osascript");
        let said = run(script.args(["-l", "JavaScript", "-e", WORK_AREA]), b"", Duration::from_secs(5))?;
        let numbers: Vec<f64> = io::read_to_string(said)?.split_whitespace().flat_map(str::parse).collect();
        let [x, y, width, height] = numbers[..] else {
            return Err(io::Error::other("the screen's size is not known"));
        };
        let area = rect(CGRect { origin: CGPoint { x, y }, size: CGSize { width, height } });
        self.work_area.set(Some(area));
        Ok(area)
    }

    fn request(&self, window: u64, change: Change) -> io::Result<()> {
        let [app, element] = self.known.borrow().get(&window).cloned().ok_or(ErrorKind::NotFound)?;
        let switch = |element: &Element, name, on| element.set(name, CFBoolean::new(on));
        match change {
            Change::Minimize => switch(&element, "AXMinimized", true),
            Change::Place(bounds) => element.place(bounds),
            Change::Maximize => {
                self.request(window, Change::Focus).and_then(|()| element.place(self.work_area()?))
            }
            Change::Restore | Change::Focus => {
                if element.is("AXMinimized") {
                    switch(&element, "AXMinimized", false)?;
                }
                switch(&element, "AXMain", true)?;
                outcome(AXUIElementPerformAction(&element.0, &CFString::from_static_str("AXRaise")))?;
                switch(&app, "AXFrontmost", true)
            }
        }
    }
}

impl Accessibility {
    fn describe(&self, app: &Element, window: &Element, owner: &Window) -> Option<Managed> {
        let (mut number, mut frame) = (0, CGRect::default());
        outcome(_AXUIElementGetWindow(&window.0, &mut number)).ok()?;
        let (position, size) = (window.get("AXPosition")?, window.get("AXSize")?);
        // SAFETY: each place has the type that is asked for.
        unsafe {
            AXValueGetValue(&position, POINT, (&raw mut frame.origin).cast());
            AXValueGetValue(&size, SIZE, (&raw mut frame.size).cast());
        }
        let title = window.get("AXTitle")?.downcast::<CFString>().ok()?.to_string();
        self.known.borrow_mut().insert(number.into(), [app.clone(), window.clone()]);
        Some(Managed {
            window: Window { id: Some(number.into()), title, ..owner.clone() },
            bounds: rect(frame),
            is_minimized: window.is("AXMinimized"),
            // Here that is only a size, which a window needs no restoring from.
            is_maximized: false,
            is_focused: window.is("AXMain") && app.is("AXFrontmost"),
        })
    }
}

impl Element {
    fn of_app(pid: u32) -> Option<Self> {
        // SAFETY: what is created is ours to release.
        let app = unsafe { CFRetained::from_raw(AXUIElementCreateApplication(pid.cast_signed())?) };
        AXUIElementSetMessagingTimeout(&app, ANSWER);
        Some(Self(app))
    }

    fn get(&self, name: &'static str) -> Option<CFRetained<CFType>> {
        let mut value = None;
        AXUIElementCopyAttributeValue(&self.0, &CFString::from_static_str(name), &mut value);
        // SAFETY: what is copied is ours to release.
        value.map(|value| unsafe { CFRetained::from_raw(value) })
    }

    fn is(&self, name: &'static str) -> bool {
        self.get(name).and_then(|it| it.downcast::<CFBoolean>().ok()).is_some_and(|it| it.as_bool())
    }

    fn windows(&self) -> Vec<Self> {
        let Some(list) = self.get("AXWindows").and_then(|it| it.downcast::<CFArray>().ok()) else {
            return Vec::new();
        };
        // SAFETY: it is documented to hold elements.
        unsafe { list.cast_unchecked::<CFType>() }.iter().map(Self).collect()
    }

    fn set(&self, name: &'static str, value: &CFType) -> io::Result<()> {
        outcome(AXUIElementSetAttributeValue(&self.0, &CFString::from_static_str(name), value))
    }

    /// A window is kept on its screen at each step, so its size is set again once it has moved.
    fn place(&self, Rect { x, y, width, height }: Rect) -> io::Result<()> {
        let (origin, size) =
            (CGPoint { x: x.into(), y: y.into() }, CGSize { width: width.into(), height: height.into() });
        // SAFETY: each value has the type that is stated and is copied, and what is created is ours to release.
        let [origin, size] = unsafe {
            [AXValueCreate(POINT, (&raw const origin).cast()), AXValueCreate(SIZE, (&raw const size).cast())]
                .map(|value| value.map(|value| CFRetained::from_raw(value)))
        };
        let (origin, size) = origin.zip(size).ok_or(ErrorKind::OutOfMemory)?;
        _ = self.set("AXSize", &size);
        self.set("AXPosition", &origin)?;
        self.set("AXSize", &size)
    }
}

fn outcome(code: i32) -> io::Result<()> {
    if code == 0 {
        Ok(())
    } else {
        Err(io::Error::other(format!("its app refused (Accessibility error {code})")))
    }
}
