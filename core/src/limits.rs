//! The sizes and counts past which input is refused.

const MIB: usize = 1 << 20;

/// The largest message that a relay accepts. One byte more and it closes the socket.
pub const OUTBOUND_MESSAGE: usize = 4 * MIB - 1;

/// The largest message accepted from a relay, whose own largest is about 6 MiB.
pub const INBOUND_MESSAGE: usize = 16 * MIB;

/// The largest tool reply, measured as it goes on the wire.
pub const REPLY: usize = 3 * MIB;

/// How deep a call's arguments may nest. This is `serde_json`'s limit; no tool goes past 3.
pub const JSON_DEPTH: usize = 127;

/// How many tool calls may be in flight.
pub const CALLS: usize = 256;

/// How many approvals may be open, and how many unused passes are kept.
pub const APPROVALS: usize = 32;

/// How many control sessions are kept, as on the relay. One more ends the one that has been idle longest.
pub const CONTROL_SESSIONS: usize = 256;

/// How many request ids are remembered, to refuse repeats.
pub const REQUEST_IDS: usize = 2048;

/// The longest request id or tool name, in characters.
pub const NAME: usize = 256;

/// With this many bytes waiting for the relay to read them, new calls are refused.
pub const BACKLOG: usize = 32 * MIB;

/// With this many bytes waiting, more than every call's largest reply, the socket is dropped.
pub const UNSENT: usize = BACKLOG + CALLS * REPLY;

/// With this many audit entries waiting for a disk that refuses them, new calls are refused.
pub const UNWRITTEN_ENTRIES: usize = 1000;

/// How much typed or pasted input may wait for a terminal.
pub const PASTE: usize = 64 * MIB;

/// The largest file that can be patched, or shown as a diff.
pub const EDITABLE_FILE: usize = 64 * MIB;

/// How many bytes of the files that one call replaces are kept, so that it can be undone.
pub const UNDO_CHANGE: u64 = 64 << 20;

/// How many entries a copy or an archive may have.
pub const ENTRIES: usize = 200_000;

/// How many bytes the names of those entries may take together.
pub const ENTRY_NAMES: usize = 64 * MIB;

/// How many bytes an archive may expand to.
pub const EXPANDED_ARCHIVE: u64 = 8 << 30;

/// The longest detail field of an audit entry, in bytes.
pub const AUDIT_DETAIL: usize = 32 * 1024;

/// The longest command line that rules can judge, in bytes. What is nested in it counts again.
pub const JUDGED_COMMAND: usize = 16 * 1024;

/// The longest line of the Agent Client Protocol. A prompt's images and an edit's whole files each travel in one.
pub const ACP_LINE: usize = 32 * MIB;
