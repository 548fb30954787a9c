//! The `shakedown` command.

// musl's own allocator has one lock, for which the threads that compile a plugin would queue.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    shakedown::main()
}
