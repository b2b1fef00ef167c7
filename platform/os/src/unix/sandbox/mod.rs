//! The sandbox, on the systems whose calls its filter knows.

cfg_select! {
    all(
        target_os = "linux",
        target_pointer_width = "64",
        target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64"),
    ) => {
        mod filter;
        mod linux;
        mod metadata;
        mod request;
        pub(crate) use linux::{Sandbox, is_available, usb_devices};
    }
    _ => {
        #[path = "../../portable/no_sandbox.rs"]
        mod absent;
        pub(crate) use absent::{Sandbox, is_available, usb_devices};
    }
}
