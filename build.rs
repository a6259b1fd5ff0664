//! Embeds every file in `scenarios/`, so that adding a built-in scenario takes no more than its file.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=scenarios");
    let mut names = Vec::new();
    for entry in fs::read_dir("scenarios")? {
        names.extend(entry?.file_name().to_str().and_then(|name| name.strip_suffix(".toml")).map(String::from));
    }
    names.sort();
    let mut code = String::from("static BUILT_IN: &[(&str, &str)] = &[\n");
    for name in names {
        writeln!(code, r#"({name:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/{name}.toml"))),"#)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("built_in.rs"), code + "];\n")?)
}
