//! Measures what `docs/speed.md` promises, and fails if a target is missed.
//!
//! `cargo bench` runs every group, and `cargo bench -- NAME…` those named.

mod cost;
mod inputs;
mod serve;

use std::{
    hint::black_box,
    process::{Command, ExitCode},
    time::Instant,
};

use cost::{Cost, rollsim};
use inputs::save;

/// A group of measurements, which says whether it met its targets.
type Group = fn() -> bool;

/// Those that measure memory come first: a child starts out counted with what this process holds.
const GROUPS: [(&str, Group); 15] = [
    ("watch", watch),
    ("ceiling", ceiling),
    ("one-by-one", one_by_one),
    ("shell", shell),
    ("unfinished", unfinished),
    ("waiting-commands", waiting_commands),
    ("waiting", waiting),
    ("probing", probing),
    ("rollout", rollout),
    ("sweep", sweep),
    ("plan", plan),
    ("diagnose", diagnose),
    ("serve", serve::beside_real),
    ("serve-memory", serve::memory),
    // It makes files of over 100 MiB, and its own bound on memory is far above that.
    ("past-limit", past_limit),
];

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let Some(count) = words.first().and_then(|word| word.strip_prefix("--rollouts=")) {
        roll(count.parse().unwrap());
        return ExitCode::SUCCESS;
    }
    let names = GROUPS.map(|(name, _)| name);
    assert!(words.iter().all(|word| names.contains(&word.as_str())), "the groups are {names:?}");
    let chosen = GROUPS.iter().filter(|(name, _)| words.is_empty() || words.iter().any(|word| word == name));
    let missed = chosen.inspect(|(name, _)| println!("{name}")).filter(|(_, group)| !group()).count();
    ExitCode::from(u8::from(missed > 0))
}

fn judge(what: &str, figure: f64, relation: &str, target: f64) -> bool {
    let met = if relation == "at most" { figure <= target } else { figure >= target };
    println!("  {what}: {figure:.2} ({relation} {target}){}", if met { "" } else { "  MISSED" });
    met
}

/// Something to measure, and what to call it.
type Job = (String, Command);

fn compare<const N: usize>(jobs: [Job; N], repeats: u32, exit: i32) -> [Cost; N] {
    let names = jobs.each_ref().map(|job| job.0.clone());
    let costs = cost::compare(&mut jobs.map(|job| job.1), repeats, exit);
    for (what, Cost { cpu, wall, memory }) in names.iter().zip(costs) {
        println!("  {what}: {:.1} ms of CPU, {:.1} ms on the clock, {memory:.0} MiB", cpu * 1000.0, wall * 1000.0);
    }
    costs
}

fn simulate(what: String, scenario: &str, output: &str) -> Job {
    let path = save(&format!("{}.toml", what.replace(' ', "-")), scenario);
    (what, rollsim(&["simulate", &path, "--output", output]))
}

/// Judges what ten times the size costs.
fn tenfold(exit: i32, job: impl Fn(u32) -> Job) -> (bool, Cost) {
    let [small, large] = compare([1, 10].map(job), 10, exit);
    (judge("CPU ratio", large.cpu / small.cpu, "at most", 15.0), large)
}

/// Builds a scenario and runs it, again and again.
fn roll(count: u64) {
    for seed in 0..count {
        let run = black_box(inputs::small_rollout().with_seed(seed).run().unwrap());
        assert!(run.failures().is_empty() && run.elapsed().as_secs() > 5);
    }
}

fn rollout() -> bool {
    const RUNS: u64 = 5000;
    let start = Instant::now();
    roll(RUNS);
    println!("  {:.0} runs a second", RUNS as f64 / start.elapsed().as_secs_f64());
    let each = (cost::instructions(&["--rollouts=50"]) - cost::instructions(&["--rollouts=0"])) / 50.0;
    judge("million instructions a run", each / 1e6, "at most", 2.0)
}

fn sweep() -> bool {
    let path = save("sweep.toml", &inputs::rollout(1, 10, 3, ""));
    let job = |threads| {
        let mut command = rollsim(&["check", &path, "--seeds", "5000"]);
        command.env("RAYON_NUM_THREADS", threads);
        (format!("5000 seeds, threads = {threads}"), command)
    };
    // Two processes share nothing, so they show what the machine's second core is worth.
    let mut halves = Command::new("sh");
    let script = r#""$@" --shard 1/2 & "$@" --shard 2/2 && wait $!"#;
    halves.args(["-c", script, "sh", env!("CARGO_BIN_EXE_rollsim"), "check", &path, "--seeds", "5000"]);
    halves.env("RAYON_NUM_THREADS", "1");
    let [one, two, apart] = compare([job("1"), job("2"), ("5000 seeds, processes = 2".into(), halves)], 1, 0);
    println!("  two processes are {:.2} times as fast", one.wall / apart.wall);
    judge("times as fast", one.wall / two.wall, "at least", 1.7)
}

fn ceiling() -> bool {
    let shape = |split: fn(u32) -> (u32, u32)| {
        let (linear, large) = tenfold(0, |size| {
            let ((deployments, replicas), nodes) = (split(size), 500 * size);
            let what = format!("{deployments} x {replicas} pods on {nodes} nodes");
            simulate(what, &inputs::rollout(deployments, replicas, nodes, ""), "summary")
        });
        linear & judge("MiB", large.memory, "at most", 1024.0)
    };
    shape(|size| (1, 15_000 * size)) & shape(|size| (150 * size, 100))
}

fn one_by_one() -> bool {
    let deployment = |replicas| inputs::rollout(1, replicas, 1, "max_surge = 1\nmax_unavailable = 0");
    let budget = "[[step]]\nat = '5s'\nrun = 'kubectl create pdb web --selector app=web-1 --max-unavailable 1'";
    let shape = |what: &str, scenario: &dyn Fn(u32) -> String| {
        tenfold(0, |size| simulate(format!("{} pods of a {what}", 1000 * size), &scenario(1000 * size), "summary")).0
    };
    shape("Deployment", &deployment)
        & shape("Deployment with a budget", &|replicas| deployment(replicas) + budget)
        & shape("StatefulSet", &|pods| inputs::other_kind("StatefulSet", pods))
        & shape("DaemonSet", &|pods| inputs::other_kind("DaemonSet", pods))
}

fn waiting() -> bool {
    let [hour, day] = compare(
        ["1h", "24h"].map(|until| simulate(until.into(), &inputs::stuck(1000, 30, until, ""), "summary")),
        1,
        0,
    );
    judge("CPU ratio", day.cpu / hour.cpu, "at most", 1.2)
}

fn probing() -> bool {
    let job = |until: &str| simulate(format!("{until} of probing"), &inputs::probed(1000, until), "summary");
    let [hour, day] = compare(["1h", "24h"].map(job), 1, 0);
    judge("CPU ratio", day.cpu / hour.cpu, "at most", 1.2)
}

fn shell() -> bool {
    let shape = |name: &str, lines: &str| {
        let (linear, large) = tenfold(0, |size| {
            let path = save(&format!("shell-{name}-{size}.txt"), &lines.repeat(100 * size as usize));
            let mut command = Command::new("sh");
            command.args(["-c", r#"exec "$0" shell playground < "$1""#, env!("CARGO_BIN_EXE_rollsim"), &path]);
            (format!("{} restarts, each followed by `{name}`", 100 * size), command)
        });
        linear & judge("MiB", large.memory, "at most", 256.0)
    };
    let restart = "kubectl rollout restart deployment/web";
    shape("wait", &format!("{restart}\nwait 30s\n"))
        & shape("run", &format!("{restart}\nrun\n"))
        & shape("get", &format!("{restart}\nkubectl get pods\nkubectl get pods\nwait 30s\n"))
        & shape("watch", &format!("{restart}\nkubectl get pods -w\n"))
}

fn unfinished() -> bool {
    let shape = |every: &str| {
        let job = |size| {
            let scenario = inputs::repeated("kubectl rollout restart deployment/web", every, 100 * size, false);
            simulate(format!("{} stuck rollouts, one every {every}", 100 * size), &scenario, "text")
        };
        tenfold(0, job).0
    };
    shape("30s") & shape("1s")
}

fn waiting_commands() -> bool {
    let shape = |goal: &str, object: &str| {
        let line = format!("kubectl wait {object} --for={goal} --timeout=2h");
        let job = |size| {
            simulate(
                format!("{} waits for {goal}", 300 * size),
                &inputs::repeated(&line, "1s", 300 * size, true),
                "text",
            )
        };
        tenfold(0, job).0
    };
    shape("delete", "deployment/web") & shape("create", "deployment/absent")
}

fn past_limit() -> bool {
    let mut met = true;
    for (name, make, command) in inputs::PAST_LIMITS {
        let path = save(name, &make());
        let mut run = rollsim(&command.split(' ').collect::<Vec<_>>());
        run.arg(path);
        let [cost] = compare([(name.into(), run)], 1, 2);
        met &= judge("seconds", cost.cpu, "at most", 5.0) & judge("MiB", cost.memory, "at most", 2048.0);
    }
    met
}

fn watch() -> bool {
    let job = |count| simulate(format!("{count} rollouts"), &inputs::restarts(count), "watch");
    let [short, long] = compare([100, 1000].map(job), 1, 0);
    judge("memory ratio", long.memory / short.memory, "at most", 1.2)
}

fn plan() -> bool {
    tenfold(1, |size| {
        let path = save(&format!("plan-{size}.yaml"), &inputs::manifests(50 * size));
        (format!("{} workloads", 50 * size), rollsim(&["plan", &path]))
    })
    .0
}

fn diagnose() -> bool {
    let get = "[[step]]\nat = '20m'\nrun = 'kubectl get nodes,deployments,replicasets,pods -o yaml'";
    tenfold(1, |size| {
        // With a quarter more as surge, 800 replicas have 1,000 pods.
        let scenario = save("dump.toml", &inputs::stuck(800 * size, 30 * size, "21m", get));
        let stream = rollsim(&["simulate", &scenario, "--output", "watch"]).output().unwrap().stdout;
        let last = str::from_utf8(&stream).unwrap().lines().last().unwrap();
        let command: serde_json::Value = serde_json::from_str(last).unwrap();
        let path = save(&format!("dump-{size}.yaml"), command["stdout"].as_str().unwrap());
        (format!("{} pods", 1000 * size), rollsim(&["diagnose", &path]))
    })
    .0
}
