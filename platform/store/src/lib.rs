//! The files that hermes-relay keeps in ~/.hermes.
