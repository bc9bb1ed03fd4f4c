//! Linux and macOS.

pub mod files;
pub mod paths;
pub mod processes;
pub mod sockets;
pub mod terminal;
