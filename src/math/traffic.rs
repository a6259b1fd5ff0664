//! How many requests fail, worked out from intervals and with no event for each request.
//!
//! Requests are shared evenly among the pods that proxies route to. With 4 such pods, of which 1 has stopped, a quarter
//! of the requests fail for as long as that lasts. Times are in milliseconds.

use std::{fmt, ops::Range};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Proxies have no pod to route to.
    NoEndpoint,
    /// The pod has not begun to answer, or hangs.
    NotListening,
    Stopped,
    /// The pod exits before the request ends.
    Cut,
}

impl Loss {
    pub const ALL: [Self; 4] = [Self::NoEndpoint, Self::NotListening, Self::Stopped, Self::Cut];
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["no-endpoint", "not-listening", "stopped", "cut"][*self as usize])
    }
}

/// A time in which proxies route to one pod, and all requests to it end in the same way.
#[derive(Clone, Debug)]
pub struct Route {
    pub during: Range<i64>,
    /// The pod is terminating, and is used only while there is no other.
    pub is_fallback: bool,
    pub loss: Option<Loss>,
}

/// A time in which the same share of the requests fails.
#[derive(Clone, Debug, PartialEq)]
pub struct Spell {
    pub during: Range<i64>,
    /// For each [`Loss`], from 0 to 1.
    pub shares: [f64; 4],
    /// Every request fails.
    pub is_outage: bool,
}

impl Spell {
    pub fn length(&self) -> i64 {
        self.during.end - self.during.start
    }
}

#[derive(Clone, Debug, Default)]
pub struct Losses {
    /// When a request first succeeded. Nothing is counted before that.
    pub first_success: Option<i64>,
    pub spells: Vec<Spell>,
    /// Every request fails when the count ends.
    pub ends_in_outage: bool,
}

impl Losses {
    /// Counts from the start of `window` to its end.
    pub fn of(routes: &[Route], window: Range<i64>) -> Self {
        let edges = routes.iter().flat_map(|route| [(route.during.start, route, 1), (route.during.end, route, -1)]);
        let mut edges: Vec<(i64, &Route, i64)> = edges.collect();
        edges.sort_by_key(|edge| edge.0);
        // The usual pods and the fallbacks, each by their loss, with those that answer last.
        let (mut losses, mut pods, mut now) = (Self::default(), [[0_i64; 5]; 2], window.start);
        let mut edges = edges.into_iter().peekable();
        loop {
            while let Some((_, route, change)) = edges.next_if(|edge| edge.0 <= now) {
                pods[usize::from(route.is_fallback)][route.loss.map_or(4, |loss| loss as usize)] += change;
            }
            let used = pods.into_iter().find(|it| it.iter().sum::<i64>() > 0).unwrap_or([1, 0, 0, 0, 0]);
            let (total, answering) = (used.iter().sum::<i64>(), used[4]);
            let next = edges.peek().map_or(window.end, |edge| edge.0.min(window.end));
            if answering > 0 {
                losses.first_success.get_or_insert(now);
            }
            if now >= window.end {
                return Self { ends_in_outage: answering == 0, ..losses };
            }
            if losses.first_success.is_some() && answering < total {
                let shares = Loss::ALL.map(|loss| used[loss as usize] as f64 / total as f64);
                losses.spells.push(Spell { during: now..next, shares, is_outage: answering == 0 });
            }
            now = next;
        }
    }

    /// How many requests fail in one way, at so many a second.
    pub fn failed(&self, loss: Loss, rate: u32) -> u64 {
        let millis: f64 = self.spells.iter().map(|it| it.shares[loss as usize] * it.length() as f64).sum();
        (millis * f64::from(rate) / 1000.0).round() as u64
    }

    pub fn outage_millis(&self) -> i64 {
        self.spells.iter().filter(|it| it.is_outage).map(Spell::length).sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// Sends requests one by one, to the pods in turn. 60 in a second divide evenly among up to 6 pods.
    fn one_by_one(routes: &[Route], seconds: i64) -> ([u64; 4], i64) {
        let (mut failed, mut outage, mut has_worked) = ([0; 4], 0, false);
        for second in 0..seconds {
            let routed = |fallback| {
                routes.iter().filter(move |it| it.is_fallback == fallback && it.during.contains(&(second * 1000)))
            };
            let pods: Vec<&Route> = routed(routed(false).next().is_none()).collect();
            let results: Vec<_> = (0..60)
                .map(|turn| pods.get(turn % pods.len().max(1)).map_or(Some(Loss::NoEndpoint), |it| it.loss))
                .collect();
            has_worked |= results.contains(&None);
            for loss in results.iter().flatten().filter(|_| has_worked) {
                failed[*loss as usize] += 1;
            }
            outage += 1000 * i64::from(has_worked && !results.contains(&None));
        }
        (failed, outage)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn intervals_give_what_counting_each_request_gives(pods in prop::collection::vec((-5..30_i64, 0..20_i64, any::<bool>(), 1..7_usize), 0..=6)) {
            let route = |(from, length, is_fallback, loss): (i64, i64, bool, usize)| {
                Route { during: from * 1000..(from + length) * 1000, is_fallback, loss: Loss::ALL.get(loss).copied() }
            };
            let routes: Vec<Route> = pods.into_iter().map(route).collect();
            let losses = Losses::of(&routes, 0..40_000);
            prop_assert_eq!((Loss::ALL.map(|loss| losses.failed(loss, 60)), losses.outage_millis()), one_by_one(&routes, 40));
        }
    }
}
