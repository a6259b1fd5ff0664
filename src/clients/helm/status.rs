//! `helm status`.

use clap::Args;

use super::{error, history_of};
use crate::clients::{
    action::Action,
    call::{Call, Outcome},
    kubectl::describe::Date,
};

#[derive(Args)]
pub struct Status {
    name: String,
    #[arg(long)]
    revision: Option<usize>,
    #[arg(long)]
    show_desc: bool,
}

impl Action for Status {
    fn run(&self, call: &mut Call) -> Outcome {
        let wanted = self.revision.filter(|&number| number > 0);
        let found = history_of(call, &self.name)?.iter().rfind(|it| wanted.is_none_or(|number| number == it.number));
        let revision = found.ok_or_else(|| error("release: not found"))?;
        let mut lines = vec![
            format!("NAME: {}", self.name),
            format!("LAST DEPLOYED: {}", Date::of(revision.updated).ansic()),
            format!("NAMESPACE: {}", call.namespace()),
            format!("STATUS: {}", revision.state.name()),
            format!("REVISION: {}", revision.number),
        ];
        lines.extend(self.show_desc.then(|| format!("DESCRIPTION: {}", revision.description)));
        lines.extend(revision.chart.hooks("test").is_empty().then(|| "TEST SUITE: None".into()));
        call.say(lines.join("\n"));
        Ok(())
    }
}
