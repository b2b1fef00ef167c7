#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::{null, null_mut};

use serde_json::json;
use windows_sys::Win32::Foundation::{HWND, LPARAM, LRESULT, POINT, RECT, WPARAM};
use windows_sys::Win32::Graphics::Gdi::{ClientToScreen, UpdateWindow};
use windows_sys::Win32::UI::Input::KeyboardAndMouse::SetFocus;
use windows_sys::Win32::UI::WindowsAndMessaging::*;

thread_local!(static SAYS_BOUNDS: Cell<bool> = const { Cell::new(false) });

/// A window's moves come straight here, and not through the queue.
unsafe extern "system" fn on_message(window: HWND, message: u32, first: WPARAM, second: LPARAM) -> LRESULT {
    let (mut at, mut inside) = (POINT::default(), RECT::default());
    // SAFETY: both places are live, and the message is passed on as it came.
    unsafe {
        if message == WM_WINDOWPOSCHANGED && SAYS_BOUNDS.get() {
            ClientToScreen(window, &mut at);
            GetClientRect(window, &mut inside);
            println!("{}", json!({ "bounds": [at.x, at.y, inside.right, inside.bottom] }));
        }
        DefWindowProcW(window, message, first, second)
    }
}

pub(crate) fn run(title: &str, bounds: [i16; 4], is_managed: bool) {
    let wide = |text: &str| text.encode_utf16().chain([0]).collect::<Vec<_>>();
    let ([x, y, width, height], frame_class) = (bounds.map(i32::from), wide("Frame"));
    let mut message = MSG::default();
    // SAFETY: each string ends in a zero and outlives its call, and each buffer is as long as is stated.
    unsafe {
        RegisterClassW(&WNDCLASSW {
            lpfnWndProc: Some(on_message),
            lpszClassName: frame_class.as_ptr(),
            ..Default::default()
        });
        let create = |class: &[u16], title, style, [x, y]: [i32; 2], parent| {
            let (title, style) = (wide(title), style | WS_VISIBLE);
            CreateWindowExW(
                0,
                class.as_ptr(),
                title.as_ptr(),
                style,
                x,
                y,
                width,
                height,
                parent,
                null_mut(),
                null_mut(),
                null(),
            )
        };
        let frame = create(
            &frame_class,
            title,
            if is_managed { WS_OVERLAPPEDWINDOW } else { WS_POPUP },
            [x, y],
            null_mut(),
        );
        let field = create(&wide("EDIT"), "", WS_CHILD | ES_AUTOHSCROLL as u32, [0, 0], frame);
        SetForegroundWindow(frame);
        SetFocus(field);
        UpdateWindow(field);
        // The timer fires once the queue is empty, by when the window has been drawn.
        SetTimer(frame, 1, 200, None);
        while IsWindow(frame) != 0 && GetMessageW(&mut message, null_mut(), 0, 0) > 0 {
            let mut at =
                POINT { x: i32::from(message.lParam as i16), y: i32::from((message.lParam >> 16) as i16) };
            let mut report = |button: &str| {
                // The wheel's messages come in the desktop's coordinates already.
                if message.message != WM_MOUSEWHEEL {
                    ClientToScreen(message.hwnd, &mut at);
                }
                println!("{}", json!({ "button": button, "at": [at.x, at.y] }));
            };
            match message.message {
                WM_TIMER if message.hwnd == frame => {
                    KillTimer(frame, 1);
                    println!("{}", json!({ "shown": true }));
                    SAYS_BOUNDS.set(is_managed);
                }
                WM_LBUTTONDOWN | WM_LBUTTONDBLCLK => report("left"),
                WM_RBUTTONDOWN => report("right"),
                WM_MOUSEWHEEL => report(if (message.wParam >> 16) as i16 > 0 { "up" } else { "down" }),
                // It would open a menu.
                WM_RBUTTONUP => continue,
                WM_CHAR if message.wParam == usize::from(b'\r') => {
                    _ = SetWindowTextW(frame, wide(crate::TITLE_AFTER_ENTER).as_ptr())
                }
                _ => {}
            }
            TranslateMessage(&message);
            DispatchMessageW(&message);
            if message.message == WM_CHAR {
                let mut text = [0; 1024];
                let length = GetWindowTextW(field, text.as_mut_ptr(), text.len() as i32) as usize;
                println!("{}", json!({ "text": String::from_utf16_lossy(&text[..length]) }));
            }
        }
    }
}
