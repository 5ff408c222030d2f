//! Gives the build a digest of its sources, so that a report can tell which scopecheck made it.
//!
//! A digest of the binary would not do: two machines that build one commit get different binaries.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
};

use walkdir::WalkDir;

/// A package from `cargo package` has only the first.
const SOURCES: &[&str] = &[
    "src",
    "../src",
    "../adapters/src",
    "../../fixtures/src",
    "../../reference-impl/src",
    "../../scenarios",
];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in SOURCES.iter().filter(|folder| Path::new(folder).is_dir()) {
        println!("cargo::rerun-if-changed={folder}");
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            let ending = path.extension().unwrap_or_default();
            if ["rs", "toml", "py", "sh"].iter().any(|it| ending == *it) {
                fs::read(path)?.hash(&mut hasher);
            }
        }
    }
    println!("cargo::rustc-env=SOURCE_DIGEST={:016x}", hasher.finish());
    Ok(())
}
