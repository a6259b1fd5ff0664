//! The `rollsim` program.

fn main() -> std::process::ExitCode {
    rollsim::main()
}
