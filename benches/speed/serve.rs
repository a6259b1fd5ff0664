//! `rollsim serve` beside a real API server, and its memory over a million writes.

use std::process::{Command, Stdio};

use crate::judge;

/// The figures that `serve_speed.py` prints.
fn figures(which: &str) -> impl Fn(&str) -> f64 {
    let mut script = Command::new("tests/conformance/serve_speed.py");
    let output = script.args([env!("CARGO_BIN_EXE_rollsim"), which]).stderr(Stdio::inherit()).output().unwrap();
    let printed: serde_json::Value = serde_json::from_slice(&output.stdout).expect("the script failed");
    move |name| printed[name].as_f64().unwrap()
}

pub fn beside_real() -> bool {
    let figure = figures("cpu");
    println!("  ready in {:.1} ms; a real control plane in {:.1} s", figure("ready") * 1000.0, figure("realReady"));
    let is_ready_soon = judge("times sooner", figure("realReady") / figure("ready"), "at least", 100.0);
    let (own, real) = (figure("cpu"), figure("realCpu"));
    println!("  10000 writes under 10 watches: {own:.2} s of CPU; a real API server and etcd {real:.2} s");
    is_ready_soon & judge("times less CPU", real / own, "at least", 20.0)
}

pub fn memory() -> bool {
    let figure = figures("memory");
    let (early, late) = (figure("100000"), figure("1000000"));
    println!("  at most {early:.1} MiB in the first 100000 writes, and {late:.1} MiB in a million");
    judge("memory ratio", late / early, "at most", 1.2)
}
