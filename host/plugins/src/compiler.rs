//! The settings that compiled code depends on. `build.rs` uses them too.

use wasmtime::Config;

pub(crate) fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true);
    // Both serve only backtraces, which nobody is shown, and loading them slows every run.
    config.generate_address_map(false).native_unwind_info(false);
    config
}
