//! `rollsim-bind MODULE FOLDER` writes a compiled module and its JavaScript bindings into a folder.

use std::{env, error::Error};

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, folder] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: rollsim-bind MODULE FOLDER".into());
    };
    Ok(Bindgen::new()
        .input_path(module)
        .out_name("rollsim")
        .web(true)?
        .omit_default_module_path(false)
        .typescript(true)
        .remove_name_section(true)
        .generate(folder)?)
}
