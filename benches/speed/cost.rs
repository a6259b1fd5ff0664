//! What one run of a program costs.

use std::{
    array::from_fn,
    process::{Command, Stdio},
    time::Instant,
};

use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    /// Seconds of CPU, in the program and in the kernel.
    pub cpu: f64,
    /// Seconds on the clock.
    pub wall: f64,
    /// The most memory that it held, in MiB.
    pub memory: f64,
}

pub fn rollsim(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollsim"));
    command.args(arguments);
    command
}

/// What each command costs. They take turns, so that all meet the same load on the machine, and the best of five
/// rounds counts. A round of the first is the mean of `repeats` runs, so that it can last as long as the others.
pub fn compare<const N: usize>(commands: &mut [Command; N], repeats: u32, exit: i32) -> [Cost; N] {
    let runs = |side| if side == 0 { repeats } else { 1 };
    let rounds: [[Cost; N]; 5] = from_fn(|_| from_fn(|side| mean(&mut commands[side], runs(side), exit)));
    from_fn(|side| {
        let least = |figure: fn(&Cost) -> f64| rounds.iter().map(|round| figure(&round[side])).fold(f64::MAX, f64::min);
        Cost { cpu: least(|it| it.cpu), wall: least(|it| it.wall), memory: least(|it| it.memory) }
    })
}

fn mean(command: &mut Command, runs: u32, exit: i32) -> Cost {
    let costs: Vec<Cost> = (0..runs).map(|_| once(command, exit)).collect();
    let mean = |figure: fn(&Cost) -> f64| costs.iter().map(figure).sum::<f64>() / f64::from(runs);
    Cost { cpu: mean(|it| it.cpu), wall: mean(|it| it.wall), memory: mean(|it| it.memory) }
}

fn once(command: &mut Command, exit: i32) -> Cost {
    let start = Instant::now();
    let ended = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().and_then(|it| it.wait4()).unwrap();
    assert_eq!(ended.status.code(), Some(exit), "{command:?}");
    let (cpu, memory) = (ended.rusage.utime + ended.rusage.stime, ended.rusage.maxrss as f64 / f64::from(1 << 20));
    Cost { cpu: cpu.as_secs_f64(), wall: start.elapsed().as_secs_f64(), memory }
}

/// The instructions that this benchmark itself executes with these arguments, as callgrind counts them.
pub fn instructions(arguments: &[&str]) -> f64 {
    let profile = concat!("--callgrind-out-file=", env!("CARGO_TARGET_TMPDIR"), "/callgrind.out");
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=callgrind", profile]).arg(std::env::current_exe().unwrap()).args(arguments);
    let output = valgrind.output().expect("counting instructions needs valgrind");
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{report}");
    report.lines().find_map(|line| line.split_once("Collected : ")?.1.parse().ok()).unwrap()
}
