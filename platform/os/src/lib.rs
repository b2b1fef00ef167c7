//! What hermes-relay needs from the operating system, behind one interface.
