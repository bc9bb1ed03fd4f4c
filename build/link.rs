//! The build script. It only tells the linker how to lay out the program.

use std::env::var;
use std::path::Path;
use std::process::Command;

/// The program is placed at random, so the loader patches each of its pointers at every start. Packed, the list of
/// those is a small part of the size. `build/wheel` takes this flag out again, since it links for an older glibc.
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";
/// Generics leave many identical functions and constants. Folding them, as Microsoft's linker does unasked, takes a
/// twelfth off the program and an eighth off the pages that the loader patches.
const FOLD_IDENTICAL: &str = "-Wl,--icf=all,--ignore-data-address-equality";
/// What Linux gives the main thread. Windows would give it an eighth of that.
const STACK: usize = 8 << 20;

fn main() {
    println!("cargo::rerun-if-changed=build/link.rs");
    let target = var("TARGET").unwrap_or_default();
    if target.ends_with("windows-msvc") {
        println!("cargo::rustc-link-arg=/STACK:{STACK}");
    } else if target.contains("windows") {
        println!("cargo::rustc-link-arg=-Wl,--stack,{STACK}");
    } else if target.ends_with("linux-gnu")
        && var("HOST") == var("TARGET")
        && var("OPT_LEVEL").is_ok_and(|level| level != "0")
    {
        for flag in [PACK_RELOCATIONS, FOLD_IDENTICAL].into_iter().filter(|flag| works(flag) == Some(true)) {
            println!("cargo::rustc-link-arg-bins={flag}");
        }
    }
}

/// Whether an empty program links with the flag and then runs, which depends on the linker and on glibc.
fn works(flag: &str) -> Option<bool> {
    let program = Path::new(&var("OUT_DIR").ok()?).join("trial");
    let source = program.with_extension("rs");
    std::fs::write(&source, "fn main() {}").ok()?;
    let mut rustc = Command::new(var("RUSTC").ok()?);
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS").ok()?.split('\x1F').filter(|flag| !flag.is_empty()));
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let linked = rustc.arg(source).arg("-o").arg(&program).arg(format!("-Clink-arg={flag}")).output().ok()?;
    Some(linked.status.success() && Command::new(program).output().ok()?.status.success())
}
