//! The build script. It only tells the linker how to lay out the program.

fn main() {
    println!("cargo::rerun-if-changed=build/link.rs");
    let is = |setting: &str, value: &str| std::env::var(setting).is_ok_and(|set| set == value);
    // The loader would patch a million addresses of a position-independent program at each start, which takes half
    // as long as a whole keyword search. Libraries, the heap and the stack keep their random addresses.
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
