//! Following a scenario's pins, which say what work goes first where there is a choice.

use super::{Simulation, strike};
use crate::api::Id;

impl Simulation {
    pub(super) fn follow_pins(&mut self) {
        let (now, pins) = (self.elapsed(), &self.compiled.file.pin);
        if !pins.iter().any(|pin| pin.at.get() == now) {
            return;
        }
        let choices = self.cluster.choices();
        self.turn += u32::from(choices.len() > 1);
        let Some(pin) = pins.iter().find(|pin| pin.at.get() == now && pin.turn == self.turn && choices.len() > 1)
        else {
            return;
        };
        let named = |key: Id| self.cluster.server().known(key).map(|object| object.short_path());
        let meant = pin.controller.as_ref().map(|name| strike::controllers(&self.cluster, name).unwrap_or_default());
        let is_meant = |own: Option<&str>| {
            own.zip(meant.as_ref()).map_or(own.is_none() && meant.is_none(), |(own, meant)| meant.contains(&own))
        };
        let same_controller =
            || choices.iter().filter(|it| is_meant(it.controller) && it.key.is_some() == pin.object.is_some());
        // A generated name may be another in a later release, and then the controller's first key stands in.
        if let Some(&choice) =
            same_controller().find(|it| it.key.and_then(named) == pin.object).or(same_controller().next())
        {
            self.cluster.prefer(choice);
        }
    }
}
