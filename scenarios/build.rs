//! Lists every `FAMILY/NAME.toml`, so that adding a scenario takes one file.

use std::{env, fmt::Write, fs, io, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=.");
    let mut ids = Vec::new();
    for family in names(Path::new("."))? {
        if Path::new(&family).is_dir() {
            let files = names(Path::new(&family))?;
            let stems = files.iter().filter_map(|file| file.strip_suffix(".toml"));
            ids.extend(stems.map(|stem| format!("{family}/{stem}")));
        }
    }
    ids.sort();
    let mut list = String::from("&[");
    for id in ids {
        let file = format!("/{id}.toml");
        writeln!(
            list,
            r#"({id:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), {file:?}))),"#
        )?;
    }
    let out = Path::new(&env::var("OUT_DIR")?).join("files.rs");
    Ok(fs::write(out, list + "]")?)
}

fn names(dir: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(dir)?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}
