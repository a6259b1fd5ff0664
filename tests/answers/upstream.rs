//! Scenarios that expect what the real control plane and Helm do. Each names the upstream function at its top.

use std::{fs, process::Command};

use rayon::prelude::*;

#[test]
fn each_scenario_meets_its_expectations() {
    let files: Vec<_> = fs::read_dir("tests/answers/upstream").unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() >= 25);
    files.par_iter().for_each(|file| {
        let output = Command::new(env!("CARGO_BIN_EXE_rollsim")).arg("simulate").arg(file).output().unwrap();
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{}\n{stdout}{stderr}", file.display());
    });
}
