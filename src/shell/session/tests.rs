//! A saved session replays exactly.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;
use crate::report::watch;

const START: &str = r#"
until = "20s"
deployment = [{ name = "web", image = "web:1", replicas = 3, progress_deadline_seconds = 30 }]
deployment_config = [{ name = "app", image = "app:1", progress_deadline_seconds = 20 }]
image = [{ name = "*", ready_in = "1s..4s" }, { name = "*:bad", ready_in = "never" }]
step = [{ at = "4s", every = "7s", run = "kubectl delete pod web@oldest" }]
fault = [{ kind = "stale-cache", controller = "replicaset-controller", at = "3s", for = "6s", delay = "0s..1s" }]
"#;

const LINES: [&str; 10] = [
    "kubectl set image deployment/web web=web:2",
    "kubectl set image deployment/web web=web:bad",
    "kubectl scale deployment/web --replicas=5",
    "kubectl rollout undo deployment/web",
    "kubectl rollout status deployment/web --timeout=6s",
    "kubectl delete pod web@newest",
    "kubectl get pods,rs",
    "kubectl get pod absent",
    "oc rollout latest dc/app",
    "oc scale rc app-1 --replicas=2",
];

#[derive(Clone, Debug)]
enum Move {
    Enter(&'static str),
    Wait(u64),
    Work(usize),
    Rest,
    /// Takes back so many moves.
    Undo(usize),
}

/// The watch stream of a run whose every write has been kept.
fn watched(mut simulation: Simulation) -> String {
    let mut stream = Vec::new();
    watch::stream(&mut simulation, &mut stream).unwrap();
    String::from_utf8(stream).unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_replay_gives_the_same_watch_stream(
        seed in 0..100u64,
        moves in prop::collection::vec(prop_oneof![
            4 => prop::sample::select(&LINES[..]).prop_map(Move::Enter),
            2 => (0..6000u64).prop_map(Move::Wait),
            2 => (1..30usize).prop_map(Move::Work),
            1 => Just(Move::Rest),
            2 => (1..4usize).prop_map(Move::Undo),
        ], 1..12),
    ) {
        let mut session = Session::new(Scenario::from_toml(START).unwrap().with_seed(seed)).unwrap();
        session.simulation.cluster.tap = Some(Vec::new());
        let mut marks = Vec::new();
        for it in moves {
            let writes = |simulation: &Simulation| simulation.cluster.server().journal().len();
            let before = writes(&session.simulation);
            marks.push((session.bookmark(), before, session.simulation.elapsed()));
            match it {
                Move::Enter(line) => _ = session.enter(line).unwrap(),
                Move::Wait(millis) => session.wait(Duration::from_millis(millis)),
                Move::Work(more) => _ = session.run_until(|simulation| writes(simulation) >= before + more),
                Move::Rest => session.run_to_rest().unwrap(),
                Move::Undo(count) => {
                    let (mark, written, elapsed) = marks.drain(marks.len().saturating_sub(count + 1)..).next().unwrap();
                    session.go_back(mark);
                    prop_assert_eq!((writes(&session.simulation), session.simulation.elapsed()), (written, elapsed));
                }
            }
        }
        let mut replay = Scenario::from_toml(&session.to_file().to_toml()).unwrap().start().unwrap();
        replay.cluster.tap = Some(Vec::new());
        // A command's line bears the time at which it is written out, so both stop at the same one.
        let end = replay.start() + Duration::from_secs(3600);
        replay.pause_at(end);
        go_on(&mut session.simulation).pause_at(end);
        let (typed, replayed) = (watched(session.simulation), watched(replay));
        prop_assert!(typed.contains(r#""type":"DELETED""#) && typed.contains(r#""type":"COMMAND""#));
        prop_assert!(typed == replayed, "{:?}", typed.lines().zip(replayed.lines()).find(|(a, b)| a != b));
    }
}
