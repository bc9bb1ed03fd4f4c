//! The `kb` program. Everything that it does is in the library.

fn main() {
    kb::cli::main()
}
