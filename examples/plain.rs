//! A plain use of the library: how long does a rollout take, and how low does it go, with each strategy?
//!
//! `cargo run --example plain`

use std::time::Duration;

use rollsim::{Amount::Count, Error, Outcome, Rollout, Scenario, Workload};

fn main() -> Result<(), Error> {
    let rolling =
        |surge, unavailable| Rollout::Rolling { max_surge: Count(surge), max_unavailable: Count(unavailable) };
    let strategies = [
        ("1 and 0", rolling(1, 0)),
        ("3 and 0", rolling(3, 0)),
        ("0 and 2", rolling(0, 2)),
        ("Recreate", Rollout::Recreate),
    ];
    for (name, strategy) in strategies {
        let scenario = Scenario::builder()
            .workload(Workload::deployment("web", "web:1").replicas(6).rollout(strategy))
            .ready_in("web:*", Some(Duration::from_secs(8)))
            .step(Duration::ZERO, "kubectl set image deployment/web web=web:2")
            .build()?;

        let mut run = scenario.start()?;
        let (mut fewest, mut took) = (6, Duration::ZERO);
        while run.step() {
            let available = run.counts("deployment/web").map_or(0, |counts| counts.available);
            fewest = fewest.min(available);
            if run.objects().list("Pod").any(|pod| pod.image() == Some("web:1")) || available < 6 {
                took = run.elapsed();
            }
        }

        assert_eq!(run.outcome("deployment/web"), Some(Outcome::Complete));
        println!("{name:8}  takes {took:?}, with {fewest} of 6 available at the lowest");
    }
    Ok(())
}
