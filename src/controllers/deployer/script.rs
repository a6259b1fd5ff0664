//! What a deployer does, strategy by strategy, as a list of acts.

use std::time::Duration;

use crate::{
    api::{ConfigSpec, ConfigStrategyType, Id},
    apiserver::{Why, why},
};

#[derive(Clone, Debug)]
pub enum Act {
    Hook(Stage),
    /// Writes an RC's size, and then waits as [`Act::AwaitSize`] does.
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
    /// Its second half.
    Shrink,
    /// Lines up the next round, if one is needed.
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

/// The acts that take `new` to `target` replicas, and `old`, the last good version, to none.
pub fn write(config: &ConfigSpec, new: Id, old: Option<Id>, target: i64) -> Vec<Act> {
    let scale = |rc, to, why| Act::Scale { rc, to, why };
    let strategy = match old {
        None => vec![
            scale(new, target, why!("there is no earlier version, so it is scaled straight to {}", target)),
            Act::Accept,
        ],
        Some(_) if config.strategy.kind == ConfigStrategyType::Rolling => vec![Act::Grow],
        Some(old) => {
            let mut acts = vec![scale(old, 0, why!("Recreate stops every old pod before it starts a new one"))];
            acts.extend([Act::AwaitStopped(old), Act::Hook(Stage::Mid)]);
            if target > 0 {
                acts.extend([scale(new, 1, why!("Recreate starts one new pod first, as a test")), Act::Accept]);
                acts.push(scale(new, target, why!("the first new pod is available, so it is scaled to {}", target)));
            }
            acts
        }
    };
    [Act::Hook(Stage::Pre)].into_iter().chain(strategy).chain([Act::Hook(Stage::Post)]).collect()
}
