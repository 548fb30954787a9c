//! The WebAssembly engine that all plugins share.

use std::time::Duration;

use anyhow::Result;
use etcetera::BaseStrategy;
use include_dir::{Dir, include_dir};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Engine, OptLevel};

use super::bindings::AnyPlugin;
use super::instance::State;
use super::{compiler, limits};

/// How often running plugin code yields, which is when a time limit can stop it.
const TICK: Duration = Duration::from_millis(20);
/// The address space to reserve for a memory, and for its growth, where address space is limited.
const SMALL_RESERVATION: u64 = 16 << 20;
const SMALL_GUARD: u64 = 64 << 10;

/// The built-in plugins' machine code, by id. It is empty without the feature `precompiled`.
static PRECOMPILED: Dir<'_> = include_dir!("$OUT_DIR/precompiled");

pub(super) struct Runtime {
    engine: Engine,
    linker: Linker<State>,
    /// Whether memories get the address space that precompiled code relies on.
    has_full_memories: bool,
}

impl Runtime {
    pub(super) fn new() -> Result<Self> {
        let mut config = compiler::config();
        // Plugins come optimised and mostly wait, while a CI job may compile them on every run.
        config.cranelift_opt_level(OptLevel::None).cache(compile_cache());
        // By default each memory reserves over 4 GiB, which saves a bounds check on every access.
        let has_full_memories = limits::address_space().is_none();
        if !has_full_memories {
            config.memory_reservation(SMALL_RESERVATION).memory_guard_size(SMALL_GUARD);
            config.memory_reservation_for_growth(SMALL_RESERVATION);
        }
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        AnyPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;

        let ticking = engine.weak();
        std::thread::Builder::new().name("plugin-epoch".to_owned()).spawn(move || {
            while ticking.upgrade().inspect(Engine::increment_epoch).is_some() {
                std::thread::sleep(TICK);
            }
        })?;
        Ok(Self { engine, linker, has_full_memories })
    }

    /// Compiles and links a component. This blocks, for seconds if it is large and not cached.
    /// `built_in` is the id of the built-in plugin that `bytes` are, if they are one.
    pub(super) fn compile(
        &self,
        bytes: &[u8],
        built_in: Option<&str>,
    ) -> Result<InstancePre<State>> {
        let precompiled = built_in.and_then(|id| self.precompiled(id));
        let component =
            precompiled.unwrap_or_else(|| Component::from_binary(&self.engine, bytes))?;
        Ok(self.linker.instantiate_pre(&component)?)
    }

    #[expect(unsafe_code, reason = "Wasmtime cannot check machine code")]
    fn precompiled(&self, id: &str) -> Option<wasmtime::Result<Component>> {
        let code = PRECOMPILED.get_file(id).filter(|_| self.has_full_memories)?.contents();
        // SAFETY: these are the very bytes that Wasmtime gave to `build.rs`.
        Some(unsafe { Component::deserialize(&self.engine, code) })
    }
}

/// `None` where there is no writable cache directory, which only makes runs slower.
fn compile_cache() -> Option<Cache> {
    let directory = etcetera::choose_base_strategy().ok()?.cache_dir().join("shakedown/compiled");
    let mut config = CacheConfig::new();
    config.with_directory(directory);
    Cache::new(config).ok()
}
