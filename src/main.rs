//! The `rollsim` program.

/// A big run is millions of small allocations, which this keeps closer together than the system's allocator does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rollsim::main()
}
