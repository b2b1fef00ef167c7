//! The times and random names that files carry.

use hermes_relay_os::identity::random;
use jiff::Timestamp;

pub(crate) fn epoch_ms() -> u64 {
    Timestamp::now().as_millisecond().try_into().unwrap_or_default()
}

pub(crate) fn epoch_seconds() -> u64 {
    epoch_ms() / 1000
}

/// Now, as JavaScript's `toISOString` writes it.
pub(crate) fn iso() -> String {
    format!("{:.3}", Timestamp::now())
}

pub(crate) fn uuid() -> String {
    uuid::Builder::from_random_bytes(random()).into_uuid().to_string()
}

/// 128 random bits, as 32 hex digits.
pub(crate) fn random_hex() -> String {
    format!("{:032x}", u128::from_ne_bytes(random()))
}
