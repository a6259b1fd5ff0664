//! One rollout's working as text.

use super::{Limits, Scaled, Sizes, Working};
use crate::{
    math::{
        Amount, Bounds, proportional,
        waves::{Move, Roller, Wave},
    },
    report::style::{Tone, table},
    words::count,
};

/// The sums from the limits as written to the ceiling and the floor: each a name and its working.
pub fn sums(written: Limits, bounds: Bounds) -> Vec<(&'static str, String)> {
    let Bounds { replicas, surge, unavailable, both_zero } = bounds;
    let mut sums = vec![
        ("maxSurge", resolved(written.max_surge, replicas, surge)),
        ("maxUnavailable", resolved(written.max_unavailable, replicas, if both_zero { 0 } else { unavailable })),
    ];
    if both_zero && replicas > 0 {
        sums.push(("both are 0", "no pod could ever be replaced, so maxUnavailable counts as 1".into()));
    } else if unavailable > replicas && replicas > 0 {
        sums[1].1 += &format!(", which is more than the replicas, so it counts as {replicas}");
    }
    let (ceiling, missing) = (count(bounds.max_pods(), "pod"), bounds.max_unavailable());
    sums.push(("ceiling", format!("{replicas} + {surge} = {ceiling} at most, not counting terminating ones")));
    sums.push(("floor", format!("{replicas} − {missing} = {} available at least", bounds.min_available())));
    sums
}

/// "25% of 6 is 1.5, which rounds up to 2".
fn resolved(amount: Amount, total: i64, pods: i64) -> String {
    let Amount::Percent(percent) = amount else { return count(pods, "pod") };
    let hundredths = percent * total;
    if hundredths % 100 == 0 {
        return format!("{amount} of {total} is {pods}");
    }
    let exact = format!("{}.{:02}", hundredths / 100, hundredths % 100);
    let way = if pods * 100 > hundredths { "up" } else { "down" };
    format!("{amount} of {total} is {}, which rounds {way} to {pods}", exact.trim_end_matches('0'))
}

/// The sums, the waves, the bad version, and the scaling if there is one. Unless `whole`, many waves are folded.
pub fn text(working: &Working, whole: bool) -> String {
    let Working { kind, replicas, written, bounds, .. } = *working;
    let size = count(replicas, if kind == Roller::DaemonSet { "node" } else { "replica" });
    let title = format!("{kind:?}: {size}, maxSurge {}, maxUnavailable {}", written.max_surge, written.max_unavailable);
    let rows: Vec<_> = sums(written, bounds).into_iter().map(|(name, sum)| vec![name.into(), sum]).collect();
    let mut parts = vec![Tone::Bold.paint(title) + "\n", table(&rows)];
    if replicas == 0 {
        parts.push("There is no pod to replace, so there are no waves.\n".into());
    } else {
        parts.extend([waves(working, whole), if_never_ready(working)]);
    }
    parts.extend(working.scaled.as_ref().map(|scaled| scaling(working, scaled)));
    parts.join("\n")
}

fn waves(working: &Working, whole: bool) -> String {
    const WIDEST_BAR: i64 = 40;
    const HEAD: usize = 12;
    const TAIL: usize = 3;
    let (waves, replicas) = (&working.waves, working.replicas);
    let peak = waves.iter().map(|wave| wave.old + wave.new).max().unwrap_or(replicas);
    let per_mark = (peak + WIDEST_BAR - 1) / WIDEST_BAR;
    let row = |name: String, wave: &Wave| {
        let (available, pods) = (wave.old + wave.new_available, wave.old + wave.new);
        let [old, up, all] = [wave.old, available, pods].map(|pods| ((pods + per_mark / 2) / per_mark) as usize);
        let bar = "□".repeat(old) + &"■".repeat(up - old) + &"·".repeat(all - up);
        let step = |&Move { from, to }: &Move| format!("{} {from} → {to}", if to > from { "new" } else { "old" });
        let steps = wave.moves.iter().map(step).collect::<Vec<_>>().join(", ");
        let numbers = [wave.old, wave.new, pods, available].map(|number| number.to_string());
        [name].into_iter().chain(numbers).chain([bar, steps]).collect::<Vec<_>>()
    };
    let mut rows = vec![["wave", "old", "new", "pods", "available", "", "steps"].map(String::from).to_vec()];
    rows.push(row("start".into(), &Wave { old: replicas, ..Wave::default() }));
    let folded = if whole || waves.len() <= HEAD + TAIL + 1 { 0..0 } else { HEAD..waves.len() - TAIL };
    for (index, wave) in waves.iter().enumerate() {
        if !folded.contains(&index) {
            rows.push(row((index + 1).to_string(), wave));
        } else if index == folded.start {
            rows.push(vec!["…".into()]);
        }
    }
    let moves = waves.last().filter(|last| last.old > 0).map(|last| Move { from: last.old, to: 0 });
    let end = Wave { old: 0, new: replicas, new_available: replicas, moves: moves.into_iter().collect() };
    rows.push(row("end".into(), &end));
    let mut key = "□ old  ■ new and available  · new and starting".to_string();
    if per_mark > 1 {
        key += &format!("; a mark is {per_mark} pods");
    }
    if !folded.is_empty() {
        key += "; --all shows every wave";
    }
    let length =
        format!("The rollout takes {}. A wave lasts until its new pods are available.\n", count(waves.len(), "wave"));
    table(&rows) + &Tone::Dim.paint(key) + "\n\n" + &length + &caveats(working)
}

fn caveats(working: &Working) -> String {
    let mut text =
        "If pods become available at different times, the waves overlap. The floor and the ceiling stay the same.\n"
            .to_string();
    if working.min_available == 0 {
        text += &(Tone::Red.paint("The floor is 0: every old pod is deleted before a new one is available.") + "\n");
    }
    text
}

fn if_never_ready(working: &Working) -> String {
    let Wave { old, new, .. } = working.waves[0];
    let sequel = match working.kind {
        Roller::Deployment => {
            "After progressDeadlineSeconds it reports ProgressDeadlineExceeded. It does not roll back.".into()
        }
        Roller::DaemonSet => "A DaemonSet has no deadline, and does not roll back.".into(),
        Roller::DeploymentConfig if old == 0 => {
            "No old pod is left to remove, so the deployer reports the rollout as complete.".into()
        }
        Roller::DeploymentConfig => {
            format!(
                "After timeoutSeconds the rollout fails, and the old version is scaled back to {}.",
                working.replicas
            )
        }
    };
    let state = format!("{} available and {} not ready", count(old, "old pod"), count(new, "new pod"));
    format!("If the new version never gets ready, the rollout stops in wave 1, with {state}.\n{sequel}\n")
}

fn scaling(working: &Working, scaled: &Scaled) -> String {
    let Scaled { wave, replicas, to, from, fair } = *scaled;
    let title = Tone::Bold.paint(format!("Scaled from {} to {replicas} in wave {wave}", working.replicas));
    let Some(fair) = fair else {
        return format!("{title}\n\nOnly the new version has pods, so it goes from {} to {replicas}.\n", from.new);
    };
    let bounds = working.written.bounds(working.kind, replicas);
    let (former, total) = (working.max_pods, proportional::ceiling(bounds));
    let share = |name: &str, of: fn(Sizes) -> i64| {
        let mut sum = format!("{} × {total}/{former} ≈ {}", of(from), of(fair));
        if of(to) != of(fair) {
            sum += &format!(", adjusted to {} so that the total is {total}", of(to));
        }
        vec![name.to_string(), sum]
    };
    let ceiling = match replicas {
        0 => format!("0, and it was {former}"),
        _ => format!("{replicas} + {} = {total}, and it was {former}", bounds.surge),
    };
    let rows = [vec!["ceiling".into(), ceiling], share("old", |it| it.old), share("new", |it| it.new)];
    let sequel = format!("Then the rollout continues, with a floor of {}.", bounds.min_available());
    format!("{title}\n\n{}Each version keeps its share, whether or not its pods are ready. {sequel}\n", table(&rows))
}
