//! Fills `$OUT_DIR/precompiled` with the built-in plugins' machine code, if the feature `precompiled`
//! is on.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

#[cfg(feature = "precompiled")]
#[path = "src/compiler.rs"]
mod compiler;

const BUILT_IN: &str = "builtin";

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo cannot see what `include_dir!` embeds.
    println!("cargo::rerun-if-changed={BUILT_IN}");
    let out =
        PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?).join("precompiled");
    fs::create_dir_all(&out)?;
    #[cfg(feature = "precompiled")]
    precompile(&out)?;
    Ok(())
}

#[cfg(feature = "precompiled")]
fn precompile(out: &std::path::Path) -> Result<(), Box<dyn Error>> {
    // With a target named, the code uses no instruction that only this machine's processor may have.
    let engine = wasmtime::Engine::new(compiler::config().target(&env::var("TARGET")?)?)?;
    for entry in fs::read_dir(BUILT_IN)? {
        let path = entry?.path();
        if let Some(id) = path.file_stem().filter(|_| path.extension() == Some("wasm".as_ref())) {
            fs::write(out.join(id), engine.precompile_component(&fs::read(&path)?)?)?;
        }
    }
    Ok(())
}
