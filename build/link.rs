//! The build script. It only tells the linker how to lay out the program.

use std::process::Command;

/// The first glibc whose loader reads packed relocations.
const OLDEST_GLIBC: [u32; 2] = [2, 36];
/// What Linux gives the main thread. Windows would give it an eighth of that.
const STACK: usize = 8 << 20;

fn main() {
    println!("cargo::rerun-if-changed=build/link.rs");
    // The program is placed at random, so the loader patches each of its pointers at every start. Packed, the list of
    // those is a small part of the size. `build/wheel` takes this flag out again, since it links for an older glibc.
    let is_native = std::env::var("HOST") == std::env::var("TARGET");
    if is_native && glibc_version().is_some_and(|version| version >= OLDEST_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    match std::env::var("TARGET").unwrap_or_default() {
        target if target.ends_with("windows-msvc") => println!("cargo::rustc-link-arg=/STACK:{STACK}"),
        target if target.contains("windows") => println!("cargo::rustc-link-arg=-Wl,--stack,{STACK}"),
        _ => {}
    }
}

fn glibc_version() -> Option<[u32; 2]> {
    let output =
        String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = output.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some([numbers.next()?.ok()?, numbers.next()?.ok()?])
}
