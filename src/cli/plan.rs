//! `rollsim plan`.

use std::path::PathBuf;

use super::{
    inputs,
    output::{Exit, Outcome, Streams},
    progress,
};
use crate::{
    analysis::{Summary, plan},
    api::{Text, Version},
    clients::How,
    findings::{Code, Severity},
    manifest::Error,
    report::{
        self, style,
        versus::{self, Versus},
    },
    scenario::{MAX_NODES, Setting},
};

/// Predict what rolling out these manifests will do.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rollsim plan web.yaml --nodes 3
  rollsim plan web.yaml --versus maxUnavailable=0
  helm template shop ./chart | rollsim plan - --on helm --ready-in 40s
  rollsim plan k8s/ --from live.yaml --fail-on warning --allow downtime --output markdown")]
pub struct Plan {
    /// Manifests, folders of them, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The old manifests, or a dump of what is live [default: the same manifests with other images]
    #[arg(long, value_name = "OLD")]
    from: Vec<PathBuf>,
    /// The namespace for manifests that have none [default: that of the same object in OLD, or else `default`]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// How many nodes there are [default: the Node objects in the input, or else as many as needed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_NODES as i64))]
    nodes: Option<u32>,
    /// Spread the assumed nodes over this many zones [default: each is a zone of its own]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_NODES as i64))]
    zones: Option<u32>,
    /// The version of Kubernetes, as in 1.29. It decides which APIs and fields there are
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<Version>,
    /// Also ask whether each node can be drained afterwards, and at what cost
    #[arg(long)]
    drain: bool,
    /// The command that applies the manifests. Argo CD's annotations choose argocd instead [default: apply]
    #[arg(long, value_enum)]
    on: Option<How>,
    /// How long a scheduled pod takes to start running [default: 2s]
    #[arg(long, value_name = "TIME")]
    starts_in: Option<String>,
    /// How long the application takes to answer once its container runs. A probe may kill it first [default: 0s]
    #[arg(long, value_name = "TIME")]
    ready_in: Option<String>,
    /// How long a deleted pod takes to stop [default: 1s plus any preStop sleep]
    #[arg(long, value_name = "TIME")]
    stops_in: Option<String>,
    /// Change one setting, such as maxSurge=2 or deployment/web.replicas=5
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<Setting>,
    /// Plan it a second time with this setting changed, and show both side by side
    #[arg(long, value_name = "PATH=VALUE")]
    versus: Vec<Setting>,
    /// A parameter of an OpenShift Template
    #[arg(long, value_name = "NAME=VALUE", value_parser = parameter)]
    param: Vec<(Text, Text)>,
    /// Exit with code 1 on a finding of this severity or worse
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "error")]
    fail_on: Severity,
    /// Accept findings with this code: list them, but do not fail on them
    #[arg(long, value_enum, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<Code>,
    /// What to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// For a comment on a pull request
    Markdown,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

fn parameter(text: &str) -> Result<(Text, Text), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

impl Plan {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        if self.output == Format::Sarif && !self.versus.is_empty() {
            return Err(Error::new("SARIF holds one plan, so --versus cannot be used with it"));
        }
        let mut notes = Vec::new();
        let request = self.request(&mut inputs::noting(streams, &mut notes))?;
        let other = (!self.versus.is_empty())
            .then(|| plan::Request { settings: [&request.settings[..], &self.versus].concat(), ..request.clone() });
        let work = |request| progress::during("planning", || plan::plan(request));
        let (mut summary, mut other) = (work(request)?, other.map(work).transpose()?);
        summary.notes.iter().for_each(|note| streams.note(note));
        for side in [&mut summary].into_iter().chain(&mut other) {
            side.notes.splice(..0, notes.clone());
        }
        streams.print(&other.map_or_else(|| self.render(&summary), |other| self.compare([&summary, &other])))?;
        // The second plan is only a thought, so it never decides the exit code.
        Ok(Exit::failure_if(summary.findings.iter().any(|it| it.severity >= self.fail_on && !it.accepted)))
    }

    fn request(&self, note: &mut dyn FnMut(&String)) -> Result<plan::Request, Error> {
        let timings = [("starts_in", &self.starts_in), ("listens_in", &self.ready_in), ("stops_in", &self.stops_in)];
        let timings =
            timings.into_iter().filter_map(|(key, time)| Some(Setting::new(format!("image.*.{key}"), time.as_ref()?)));
        let version = self.kube_version.map(|it| Setting::new("cluster.kubernetes", it.to_string()));
        let usual = plan::Request::of(inputs::read(&self.files, &self.param, note)?);
        Ok(plan::Request {
            how: self.on.unwrap_or(usual.how),
            from: (!self.from.is_empty()).then(|| inputs::read(&self.from, &self.param, note)).transpose()?,
            namespace: self.namespace.clone(),
            nodes: self.nodes.map(|nodes| nodes as usize),
            zones: self.zones.map(|zones| zones as usize),
            settings: timings.chain(version).chain(self.set.iter().cloned()).collect(),
            drains: self.drain,
            allowed: self.allow.clone(),
            ..usual
        })
    }

    fn compare(&self, sides: [&Summary; 2]) -> String {
        let labels = versus::labels(&self.set, &self.versus);
        let versus = Versus::plans(&labels, sides);
        match self.output {
            Format::Text => versus.text(),
            Format::Json | Format::Sarif => versus.json(),
            Format::Markdown => versus.markdown(),
        }
    }

    fn render(&self, summary: &Summary) -> String {
        match self.output {
            Format::Text => report::plan::text(summary),
            Format::Json => style::json(summary),
            Format::Markdown => report::markdown::of_plan(summary),
            Format::Sarif => report::sarif::of_plan(summary),
        }
    }
}
