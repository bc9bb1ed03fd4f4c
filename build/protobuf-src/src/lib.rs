//! Lance's build scripts ask `protobuf-src` for `protoc`, and the real crate compiles it with CMake
//! and a C++ compiler. This one hands them a prebuilt binary, so that building kb needs neither.

use std::path::PathBuf;

/// The path of the protobuf compiler for this machine.
pub fn protoc() -> PathBuf {
    protoc_bin_vendored::protoc_bin_path().expect("no prebuilt protoc for this platform")
}
