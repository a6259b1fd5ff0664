//! Helm 3: its verbs, and the releases that it remembers.

mod chart;
mod operation;
mod resources;
mod status;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use clap::Args;

use self::{
    chart::Chart,
    operation::{Operation, Purpose},
};
pub(super) use self::{chart::kind_rank, status::Status};
use super::{
    action::Action,
    call::{Call, Failure, Outcome},
    kubectl::describe::Date,
    line::duration,
};
use crate::{
    api::{Id, StoredRelease, StoredRevision, Text, Time},
    apiserver::validation,
    manifest::{Error, Files, Manifest},
};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Pending(Purpose),
    Deployed,
    Superseded,
    Failed,
}

impl State {
    fn named(name: &str) -> Option<Self> {
        let pending = [Purpose::Install, Purpose::Upgrade, Purpose::Rollback, Purpose::Uninstall].map(Self::Pending);
        pending.into_iter().chain([Self::Deployed, Self::Superseded, Self::Failed]).find(|it| it.name() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Pending(Purpose::Install) => "pending-install",
            Self::Pending(Purpose::Upgrade) => "pending-upgrade",
            Self::Pending(Purpose::Rollback) => "pending-rollback",
            Self::Pending(Purpose::Uninstall) => "uninstalling",
            Self::Deployed => "deployed",
            Self::Superseded => "superseded",
            Self::Failed => "failed",
        }
    }
}

/// One revision of a release.
#[derive(Clone)]
pub struct Revision {
    number: usize,
    chart: Arc<Chart>,
    state: State,
    updated: Time,
    description: String,
}

/// What the real Helm keeps in Secrets.
#[derive(Clone, Default)]
pub struct Releases {
    /// By namespace and name. The oldest revision comes first.
    histories: BTreeMap<(Text, Text), Vec<Revision>>,
    /// The release that made each hook object.
    pub hooks: BTreeMap<Id, Text>,
}

impl Releases {
    pub fn history(&self, namespace: &str, name: &str) -> &[Revision] {
        self.histories.get(&(namespace.into(), name.into())).map_or(&[], Vec::as_slice)
    }

    /// Takes over a release from the labels of its Secrets. Each revision is taken to hold these manifests.
    pub fn restore(&mut self, release: &StoredRelease, manifests: Vec<Manifest>) {
        let mut chart = Chart::rendered(&release.name, manifests);
        chart.is_stand_in = true;
        let chart = Arc::new(chart);
        let revision = |it: &StoredRevision| {
            let (chart, state) = (chart.clone(), State::named(&it.status)?);
            Some(Revision { number: it.number, chart, state, updated: it.created, description: String::new() })
        };
        let history = release.revisions.iter().filter_map(revision).collect();
        self.histories.insert((release.namespace.clone(), release.name.clone()), history);
    }

    /// Records the release that [`Upgrade::of`] upgrades.
    pub fn assume(&mut self, manifests: Vec<Manifest>, updated: Time) {
        let chart = Arc::new(Chart::rendered("release", manifests));
        let revision =
            Revision { number: 1, chart, state: State::Deployed, updated, description: "Install complete".into() };
        self.histories.insert(("default".into(), "release".into()), vec![revision]);
    }
}

/// How many revisions an upgrade or a rollback leaves.
const HISTORY_MAX: usize = 10;

fn is_release_name(name: &str) -> bool {
    name.len() <= 53 && validation::subdomain(name).is_empty()
}

/// `Error: …`, as Helm starts its errors.
fn error(message: impl std::fmt::Display) -> Failure {
    Failure(format!("Error: {message}"))
}

/// The flags of every verb that changes a release.
#[derive(Args, Clone, Copy)]
struct Pace {
    #[arg(long)]
    wait: bool,
    /// For each wait separately.
    #[arg(long, value_parser = duration, default_value = "5m")]
    timeout: Duration,
    #[arg(long)]
    no_hooks: bool,
}

#[derive(Args)]
pub struct Install {
    name: String,
    path: String,
    #[command(flatten)]
    pace: Pace,
    #[arg(long)]
    wait_for_jobs: bool,
    #[arg(long)]
    atomic: bool,
    #[arg(long)]
    create_namespace: bool,
    #[arg(long)]
    take_ownership: bool,
    #[arg(skip)]
    chart: Arc<Chart>,
}

impl Install {
    /// `history_max` is 0 for no limit.
    fn begin(&self, call: &mut Call, purpose: Purpose, prefix: &'static str, history_max: usize) -> Outcome {
        let mut operation =
            Operation::new(&self.name, purpose, Pace { wait: self.pace.wait || self.atomic, ..self.pace });
        (operation.atomic, operation.waits_for_jobs, operation.prefix) = (self.atomic, self.wait_for_jobs, prefix);
        resources::check(call, &self.chart, &self.name, purpose, self.take_ownership)
            .map_err(|problem| error(format!("{prefix}{problem}")))?;
        if purpose == Purpose::Install {
            resources::lay_ground(call, &self.chart, self.create_namespace);
        }
        operation.deploy(call, self.chart.clone());
        operation.prune(call, history_max);
        call.wait(operation);
        Ok(())
    }
}

impl Action for Install {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.chart = Arc::new(Chart::read(&self.path, files)?);
        Ok(())
    }

    fn manifests(&self) -> &[Manifest] {
        &self.chart.manifests
    }

    fn run(&self, call: &mut Call) -> Outcome {
        if !is_release_name(&self.name) {
            return Err(error(format!(
                "INSTALLATION FAILED: release name {:?}: invalid release name, must match regex \
                 ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$ and the length must not be \
                 longer than 53",
                self.name
            )));
        } else if call.tools.has_release(call.namespace(), &self.name) {
            return Err(error("INSTALLATION FAILED: cannot re-use a name that is still in use"));
        }
        self.begin(call, Purpose::Install, "INSTALLATION FAILED: ", 0)
    }
}

#[derive(Args)]
pub struct Upgrade {
    #[command(flatten)]
    release: Install,
    #[arg(short, long)]
    install: bool,
    #[arg(long, default_value_t = HISTORY_MAX)]
    history_max: usize,
}

impl Upgrade {
    /// `upgrade --install` of manifests that have been read already, taking over whatever is in the way.
    pub fn of(manifests: Vec<Manifest>) -> Self {
        let release = Install {
            name: "release".into(),
            path: String::new(),
            pace: Pace { wait: false, timeout: Duration::from_mins(5), no_hooks: false },
            wait_for_jobs: false,
            atomic: false,
            create_namespace: false,
            take_ownership: true,
            chart: Arc::new(Chart::rendered("release", manifests)),
        };
        Self { release, install: true, history_max: HISTORY_MAX }
    }
}

impl Action for Upgrade {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.release.prepare(files)
    }

    fn manifests(&self) -> &[Manifest] {
        self.release.manifests()
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let name = &self.release.name;
        match call.tools.releases.history(call.namespace(), name).last().map(|latest| latest.state) {
            None if !is_release_name(name) => Err(error(format!(
                "{}release name is invalid: {name}",
                if self.install { "" } else { "UPGRADE FAILED: " }
            ))),
            None if self.install => {
                call.say(format_args!("Release {name:?} does not exist. Installing it now."));
                self.release.begin(call, Purpose::Install, "", 0)
            }
            None => Err(error(format!("UPGRADE FAILED: {name:?} has no deployed releases"))),
            Some(State::Pending(_)) => {
                Err(error("UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress"))
            }
            Some(_) => self.release.begin(call, Purpose::Upgrade, "UPGRADE FAILED: ", self.history_max),
        }
    }
}

#[derive(Args)]
pub struct Rollback {
    name: String,
    /// 0 is the one before the latest.
    #[arg(default_value_t = 0)]
    revision: usize,
    #[command(flatten)]
    pace: Pace,
    #[arg(long, default_value_t = HISTORY_MAX)]
    history_max: usize,
}

impl Action for Rollback {
    fn run(&self, call: &mut Call) -> Outcome {
        let latest = history_of(call, &self.name)?.last().map_or(1, |it| it.number);
        let mut operation = Operation::new(&self.name, Purpose::Rollback, self.pace);
        operation.roll_back(call, if self.revision == 0 { latest - 1 } else { self.revision }).map_err(error)?;
        operation.prune(call, self.history_max);
        call.wait(operation);
        Ok(())
    }
}

#[derive(Args)]
pub struct Uninstall {
    name: String,
    #[command(flatten)]
    pace: Pace,
    #[arg(long)]
    ignore_not_found: bool,
}

impl Action for Uninstall {
    fn run(&self, call: &mut Call) -> Outcome {
        let name = &self.name;
        if !call.tools.has_release(call.namespace(), name) && !self.ignore_not_found {
            return Err(error(format!("uninstall: Release not loaded: {name}: release: not found")));
        }
        let mut operation = Operation::new(name, Purpose::Uninstall, self.pace);
        operation.uninstall(call);
        call.wait(operation);
        Ok(())
    }
}

fn history_of<'a>(call: &'a Call, name: &str) -> Result<&'a [Revision], Failure> {
    let history = call.tools.releases.history(call.namespace(), name);
    if history.is_empty() { Err(error("release: not found")) } else { Ok(history) }
}

#[derive(Args)]
pub struct History {
    name: String,
}

impl Action for History {
    fn run(&self, call: &mut Call) -> Outcome {
        let rows = history_of(call, &self.name)?.iter().map(|it| {
            let (updated, state, app) = (Date::of(it.updated).ansic(), it.state.name(), it.chart.app_version.clone());
            [it.number.to_string(), updated, state.into(), it.chart.title(), app, it.description.clone()]
        });
        let text = table(["REVISION", "UPDATED", "STATUS", "CHART", "APP VERSION", "DESCRIPTION"], rows);
        call.task.stdout += &text;
        Ok(())
    }
}

#[derive(Args)]
pub struct List {
    /// Also the releases on which an operation is under way.
    #[arg(short, long)]
    all: bool,
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

impl Action for List {
    fn run(&self, call: &mut Call) -> Outcome {
        let rows = call.tools.releases.histories.iter().filter_map(|((namespace, name), history)| {
            let it = history.last().filter(|it| self.all || !matches!(it.state, State::Pending(_)))?;
            let (number, updated) = (it.number.to_string(), Date::of(it.updated).numeric());
            let (state, chart, app) = (it.state.name().into(), it.chart.title(), it.chart.app_version.clone());
            (self.all_namespaces || namespace == call.namespace())
                .then(|| [name.to_string(), namespace.to_string(), number, updated, state, chart, app])
        });
        let text = table(["NAME", "NAMESPACE", "REVISION", "UPDATED", "STATUS", "CHART", "APP VERSION"], rows);
        call.task.stdout += &text;
        Ok(())
    }
}

/// Helm's table: a column is as wide as its longest line, and a cell of several lines that is longer in all is cut.
fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = [titles.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().flat_map(|row| row[column].lines()).map(str::len).max().unwrap_or(0));
    let fitted = |(cell, &width): (&String, &usize)| match cell.len() > width {
        true => format!("{}...", &cell[..cell.floor_char_boundary(width.saturating_sub(3))]),
        false => cell.clone(),
    };
    let mut text = String::new();
    for row in &rows {
        let cells: Vec<String> = row.iter().zip(&widths).map(fitted).collect();
        for line in 0..cells.iter().map(|cell| cell.split('\n').count()).max().unwrap_or(0) {
            let part = |(cell, width): (&String, usize)| {
                let part = cell.split('\n').nth(line).unwrap_or_default();
                part.to_string() + &" ".repeat(width.saturating_sub(part.len()))
            };
            text += &(cells.iter().zip(widths).map(part).collect::<Vec<_>>().join("\t") + "\n");
        }
    }
    text
}
