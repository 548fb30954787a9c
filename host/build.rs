//! Cargo cannot see what `include_dir!` embeds, so it is told here.

fn main() {
    for directory in ["builtin", "templates"] {
        println!("cargo::rerun-if-changed={directory}");
    }
}
