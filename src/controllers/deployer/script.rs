//! What a deployer does, strategy by strategy, as a list of actions.

use std::time::Duration;

use crate::{
    api::{ConfigSpec, ConfigStrategyType, Id},
    apiserver::{Why, why},
};

#[derive(Clone, Debug)]
pub enum Action {
    Hook(Stage),
    /// Writes an RC's size, and then waits as [`Action::AwaitSize`] does.
    Scale {
        rc: Id,
        to: i64,
        why: Why,
    },
    /// Polls until an RC has as many pods as it asks for, ready or not.
    AwaitSize(Id),
    /// Polls until none of an RC's pods runs any more.
    AwaitStopped(Id),
    /// Watches until every pod of the new RC is available.
    Accept,
    Sleep(Duration),
    /// The first half of one round of a rolling update.
    Grow,
    /// The second half of a round.
    Shrink,
    /// Queues the next round, if one is needed.
    EndRound,
}

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Pre,
    Mid,
    Post,
}

impl Stage {
    pub fn name(self) -> &'static str {
        ["pre", "mid", "post"][self as usize]
    }
}

/// The actions that take `new` to `target` replicas, and `old`, the last good version, to none.
pub fn actions(config: &ConfigSpec, new: Id, old: Option<Id>, target: i64) -> Vec<Action> {
    let scale = |rc, to, why| Action::Scale { rc, to, why };
    let strategy = match old {
        None => vec![
            scale(new, target, why!("there is no earlier version, so it is scaled straight to {}", target)),
            Action::Accept,
        ],
        Some(_) if config.strategy.kind == ConfigStrategyType::Rolling => vec![Action::Grow],
        Some(old) => {
            let mut actions = vec![scale(old, 0, why!("Recreate stops every old pod before it starts a new one"))];
            actions.extend([Action::AwaitStopped(old), Action::Hook(Stage::Mid)]);
            if target > 0 {
                actions.extend([scale(new, 1, why!("Recreate starts one new pod first, as a test")), Action::Accept]);
                actions.push(scale(new, target, why!("the first new pod is available, so it is scaled to {}", target)));
            }
            actions
        }
    };
    [Action::Hook(Stage::Pre)].into_iter().chain(strategy).chain([Action::Hook(Stage::Post)]).collect()
}
