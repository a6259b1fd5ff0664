//! The folders of `src/` form layers: each uses only those that `docs/architecture.md` lists above it.

use std::{fs, path::Path};

fn sources(path: &Path) -> Vec<(String, String)> {
    if path.is_file() {
        let is_rust = path.extension().is_some_and(|it| it == "rs");
        return if is_rust { vec![(path.display().to_string(), fs::read_to_string(path).unwrap())] } else { vec![] };
    }
    path.read_dir().unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect()
}

/// The first name of each path from `crate::`, also of those in a `use` with braces.
fn used(code: &str) -> Vec<String> {
    let word = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        names.push(word(rest));
        let mut depth = 0;
        for (at, sign) in rest.char_indices().filter(|_| rest.starts_with('{')) {
            depth += i32::from(sign == '{') - i32::from(sign == '}');
            match (sign, depth) {
                (_, 0) => break,
                ('{' | ',', 1) => names.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names
}

#[test]
fn a_folder_uses_only_those_above_it() {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let rows = page.split("## Layout").nth(1).unwrap().lines().filter_map(|line| line.strip_prefix("| `"));
    let layers: Vec<&str> = rows.map(|row| row.split(['/', '.']).next().unwrap()).collect();
    let mut faults = Vec::new();
    for entry in fs::read_dir("src").unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&name) {
            continue;
        }
        let own = layers.iter().position(|it| *it == name).unwrap_or_else(|| panic!("the page does not list {name}"));
        for (file, text) in sources(&path) {
            let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            let below = used(&code.join("\n")).into_iter().filter(|it| layers[own + 1..].contains(&it.as_str()));
            faults.extend(below.map(|it| format!("{file} uses {it}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn nested_imports_are_seen() {
    assert_eq!(used("use crate::{a::{b, c}, d}; crate::e::f()"), ["", "a", "d", "e"]);
}
