//! Tools for USB and ADB devices.
