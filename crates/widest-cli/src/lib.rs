//! The `widest` command.
