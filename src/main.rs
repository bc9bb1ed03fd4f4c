//! The `kb` program. Everything that it does is in the library.

// Indexing allocates small strings from every core at once, which system allocators serialise.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    kb::cli::main()
}
