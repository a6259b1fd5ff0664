//! From a recommendation to a decision: stabilisation windows, rate limits, and the minimum and maximum.

use std::{cmp::Ordering, collections::VecDeque, time::Duration};

use crate::api::{AutoscalerSpec, PolicyUnit, ScalingRules, SelectPolicy, Time, seconds};

/// The window of an autoscaler with no `behavior`.
const DEFAULT_WINDOW: i64 = 300;
const LONGEST_WINDOW: Duration = Duration::from_secs(3600);

/// An autoscaler's recent recommendations and scalings. They are kept in memory, so a restart loses them.
#[derive(Clone, Default)]
pub struct Memory {
    recommendations: Log,
    /// The replicas that each scaling added. A negative number means that it removed some.
    changes: Log,
}

#[derive(Clone, Default)]
struct Log(VecDeque<(Time, i64)>);

impl Log {
    fn add(&mut self, value: i64, now: Time) {
        self.0.retain(|&(time, _)| now - time < LONGEST_WINDOW);
        self.0.push_back((now, value));
    }

    /// Real ticks are a little late, so an entry that is exactly as old as the window has left it.
    fn within(&self, window: i64, now: Time) -> impl Iterator<Item = i64> {
        self.0.iter().filter(move |&&(time, _)| now - time < seconds(window)).map(|&(_, value)| value)
    }
}

pub struct Decision {
    recommended: i64,
    pub stabilized: i64,
    pub limit: Limit,
    pub replicas: i64,
}

#[derive(Clone, Copy)]
pub enum Limit {
    None,
    UpRate,
    DownRate,
    Maximum,
    Minimum,
}

impl Memory {
    /// The first replica count that it sees counts as a recommendation. That delays scaling down by one window.
    pub fn starting_at(replicas: i64, now: Time) -> Self {
        let mut memory = Self::default();
        memory.recommendations.add(replicas, now);
        memory
    }

    pub fn note_change(&mut self, change: i64, now: Time) {
        self.changes.add(change, now);
    }

    /// Upstream: `normalizeDesiredReplicas` and `normalizeDesiredReplicasWithBehaviors`.
    pub fn decide(&mut self, spec: &AutoscalerSpec, current: i64, recommended: i64, now: Time) -> Decision {
        let recent = |window| self.recommendations.within(window, now);
        let (stabilized, floor, ceiling) = match &spec.behavior {
            // From 1, the steps are 4, 8, 16.
            None => (recent(DEFAULT_WINDOW).fold(recommended, i64::max), 0, (2 * current).max(4)),
            Some(behavior) => {
                let lowest =
                    recent(behavior.scale_up.stabilization_window_seconds.unwrap_or(0)).fold(recommended, i64::min);
                let highest =
                    recent(behavior.scale_down.stabilization_window_seconds.unwrap_or(300)).fold(recommended, i64::max);
                let reach = |rules, direction| current + direction * self.reach(rules, direction, current, now);
                (current.max(lowest).min(highest), reach(&behavior.scale_down, -1), reach(&behavior.scale_up, 1))
            }
        };
        self.recommendations.add(recommended, now);
        let (replicas, limit) = match stabilized {
            _ if stabilized > ceiling && ceiling < spec.max_replicas => (ceiling, Limit::UpRate),
            _ if stabilized > spec.max_replicas => (spec.max_replicas, Limit::Maximum),
            _ if stabilized < floor && floor > spec.min_replicas => (floor, Limit::DownRate),
            _ if stabilized < spec.min_replicas => (spec.min_replicas, Limit::Minimum),
            _ => (stabilized, Limit::None),
        };
        Decision { recommended, stabilized, limit, replicas }
    }

    /// By how many replicas the policies let it move now, up for a `direction` of 1 and down for −1.
    fn reach(&self, rules: &ScalingRules, direction: i64, current: i64, now: Time) -> i64 {
        let reaches = rules.policies.iter().map(|policy| {
            let base = current - self.changes.within(policy.period_seconds, now).sum::<i64>();
            let scaled = base as f64 * (1.0 + direction as f64 * policy.value as f64 / 100.0);
            let limit = match policy.unit {
                PolicyUnit::Pods => base.saturating_add(policy.value.saturating_mul(direction)),
                PolicyUnit::Percent if direction > 0 => scaled.ceil() as i64,
                PolicyUnit::Percent => scaled as i64,
            };
            limit.saturating_sub(current).saturating_mul(direction).clamp(0, i32::MAX.into())
        });
        match rules.select_policy {
            SelectPolicy::Max => reaches.max(),
            SelectPolicy::Min => reaches.min(),
            SelectPolicy::Disabled => None,
        }
        .unwrap_or(0)
    }
}

impl Decision {
    /// What kept it from the recommendation, if anything.
    pub fn restraint(&self) -> &'static str {
        match self.limit {
            Limit::UpRate => "its scale-up policy limits the change",
            Limit::DownRate => "its scale-down policy limits the change",
            Limit::Maximum => "maxReplicas allows fewer",
            Limit::Minimum => "minReplicas requires more",
            Limit::None if self.stabilized != self.recommended => {
                "an earlier recommendation applies until the stabilization window ends"
            }
            Limit::None => "",
        }
    }

    /// The reason and message of the `AbleToScale` condition.
    pub fn stabilization(&self) -> (&'static str, &'static str) {
        match self.stabilized.cmp(&self.recommended) {
            Ordering::Equal => ("ReadyForNewScale", "recommended size matches current size"),
            Ordering::Greater => (
                "ScaleDownStabilized",
                "recent recommendations were higher than current one, applying the highest recent recommendation",
            ),
            Ordering::Less => (
                "ScaleUpStabilized",
                "recent recommendations were lower than current one, applying the lowest recent recommendation",
            ),
        }
    }
}

impl Limit {
    /// The reason and message of the `ScalingLimited` condition.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::None => ("DesiredWithinRange", "the desired count is within the acceptable range"),
            Self::UpRate => {
                ("ScaleUpLimit", "the desired replica count is increasing faster than the maximum scale rate")
            }
            Self::DownRate => {
                ("ScaleDownLimit", "the desired replica count is decreasing faster than the maximum scale rate")
            }
            Self::Maximum => ("TooManyReplicas", "the desired replica count is more than the maximum replica count"),
            Self::Minimum => ("TooFewReplicas", "the desired replica count is less than the minimum replica count"),
        }
    }
}
