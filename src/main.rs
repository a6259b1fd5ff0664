//! The `rollsim` program.

/// A run makes many small objects. This allocator hands them out faster than the system's, and with fewer page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rollsim::main()
}
