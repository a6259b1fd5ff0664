//! Writing a scenario in code.

use std::{fmt, sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Scenario, extensions::Extensions};
use crate::scenario::file::Written;
use crate::{
    environment::Wait,
    manifest::Error,
    math::Amount,
    scenario::{
        ScenarioInputs,
        file::{self, File, VERSION},
        invariant,
    },
};

/// How a workload replaces its pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rollout {
    /// A few at a time.
    Rolling {
        /// How many pods there may be above its replicas.
        max_surge: Amount,
        /// How many of its replicas may be missing.
        max_unavailable: Amount,
    },
    /// All stop, and then all start.
    Recreate,
}

/// A workload that is running and available at the start. It has one container, named as it is, and the label `app`.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub(crate) is_config: bool,
    pub(crate) fields: file::Workload,
}

impl Workload {
    /// A Deployment with one replica and the server's defaults.
    pub fn deployment(name: &str, image: &str) -> Self {
        Self {
            is_config: false,
            fields: file::Workload { name: name.into(), image: image.into(), ..Default::default() },
        }
    }

    /// The same as an OpenShift DeploymentConfig.
    pub fn deployment_config(name: &str, image: &str) -> Self {
        Self { is_config: true, ..Self::deployment(name, image) }
    }

    /// Sets its replicas.
    #[must_use]
    pub fn replicas(mut self, replicas: u32) -> Self {
        self.fields.replicas = Some(replicas.into());
        self
    }

    /// Sets its strategy.
    #[must_use]
    pub fn rollout(mut self, rollout: Rollout) -> Self {
        (self.fields.strategy, self.fields.max_surge, self.fields.max_unavailable) = match rollout {
            Rollout::Rolling { max_surge, max_unavailable } => {
                (None, Some(Written(max_surge)), Some(Written(max_unavailable)))
            }
            Rollout::Recreate => (Some(file::Strategy::Recreate), None, None),
        };
        self
    }

    /// Sets how long a pod must have been ready to count as available.
    #[must_use]
    pub fn min_ready_seconds(mut self, seconds: u32) -> Self {
        self.fields.min_ready_seconds = Some(seconds.into());
        self
    }
}

/// A scenario being written. Mistakes are reported by [`build`](Self::build).
///
/// For the keys of a scenario file that have no method here, start from [`Scenario::from_toml`] and go on with
/// [`Scenario::to_builder`].
#[derive(Clone)]
#[must_use]
pub struct Builder {
    pub(crate) file: File,
    inputs: ScenarioInputs,
    extensions: Arc<Extensions>,
    mistake: Option<Error>,
}

impl Scenario {
    /// Starts an empty scenario, with one node that has room for everything.
    pub fn builder() -> Builder {
        Builder {
            file: File { version: Some(VERSION), ..File::default() },
            inputs: ScenarioInputs::default(),
            extensions: Arc::default(),
            mistake: None,
        }
    }

    /// Goes on writing this scenario. Its controllers and properties stay.
    pub fn to_builder(&self) -> Builder {
        Builder {
            file: self.file_with_seed(),
            inputs: self.compiled.inputs.clone(),
            extensions: self.extensions.clone(),
            mistake: None,
        }
    }

    /// The scenario as a file, without the controllers and properties that were added in code.
    pub fn to_toml(&self) -> String {
        self.file_with_seed().to_toml()
    }

    pub(crate) fn file_with_seed(&self) -> File {
        File { seed: Some(self.seed).filter(|&seed| seed != 0), ..self.compiled.file.clone() }
    }
}

/// Shows it as a file, which is what a failed property test should print.
impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n{}", self.to_toml())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n{}", self.file.to_toml())
    }
}

impl Builder {
    /// Adds a workload.
    pub fn workload(mut self, workload: Workload) -> Self {
        if workload.is_config { &mut self.file.deployment_config } else { &mut self.file.deployment }
            .push(workload.fields);
        self
    }

    /// Adds objects that exist at the start, from YAML or JSON. The controllers have had time to act on them.
    pub fn manifest(mut self, text: impl fmt::Display) -> Self {
        let name = self.free_name("start");
        self.file.start.files.push(name.clone());
        self.file(&name, text)
    }

    /// Adds a custom resource that exists at the start, in the namespace `default`. Its kind needs no definition.
    ///
    /// Its controller acts on it before the start, where no fault reaches it. To test what that controller creates for
    /// it, use [`resource_at`](Self::resource_at).
    pub fn resource(mut self, api_version: &str, kind: &str, name: &str, spec: impl Serialize) -> Self {
        let manifest = self.custom_resource(api_version, kind, name, spec);
        self.manifest(manifest)
    }

    /// The same, but a step applies it this long after the start.
    pub fn resource_at(
        mut self,
        at: Duration,
        api_version: &str,
        kind: &str,
        name: &str,
        spec: impl Serialize,
    ) -> Self {
        let (manifest, file) = (self.custom_resource(api_version, kind, name, spec), self.free_name("resource"));
        self.file(&file, manifest).step(at, format!("kubectl apply -f {file}"))
    }

    fn custom_resource(&mut self, api_version: &str, kind: &str, name: &str, spec: impl Serialize) -> Value {
        let spec = serde_json::to_value(spec).unwrap_or_else(|error| {
            self.mistake.get_or_insert(Error::new(format!("the spec of the {kind} {name:?} is not JSON: {error}")));
            json!({})
        });
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    }

    fn free_name(&self, stem: &str) -> String {
        let mut names = (1..).map(|number| format!("{stem}-{number}.yaml"));
        names.find(|name| !self.file.files.contains_key(name)).unwrap_or_default()
    }

    /// Adds a file that a step can name with `-f`.
    pub fn file(mut self, name: &str, text: impl fmt::Display) -> Self {
        self.file.files.insert(name.into(), text.to_string());
        self
    }

    /// Gives the cluster this many nodes, named `node-1`, `node-2` and so on, each with room for everything.
    pub fn nodes(mut self, count: u32) -> Self {
        self.file.node = vec![file::Node { name: "node".into(), count: Some(count), ..Default::default() }];
        self
    }

    /// Says how long the pods of the images that match a pattern take from running to ready. `None` is never.
    pub fn ready_in(mut self, pattern: &str, time: Option<Duration>) -> Self {
        let ready_in = Some(Written(time.map_or(Wait::Never, Wait::from)));
        self.file.image.push(file::Image { name: pattern.into(), ready_in, ..Default::default() });
        self
    }

    /// Runs a `kubectl`, `oc` or `helm` command line, this long after the start.
    pub fn step(mut self, at: Duration, command: impl Into<String>) -> Self {
        self.file.step.push(file::Step { at: Some(at.into()), run: command.into(), ..Default::default() });
        self
    }

    /// Makes a plain run check the built-in invariants too, as every run of a [`Check`](crate::Check) does.
    pub fn invariants(mut self) -> Self {
        self.file.expect.push(file::Expect { invariant: Some(invariant::ALL.into()), ..Default::default() });
        self
    }

    /// Reads every manifest and command.
    ///
    /// # Errors
    /// If one of them cannot be understood, or the server would refuse an object of the start.
    pub fn build(self) -> Result<Scenario, Error> {
        if let Some(mistake) = self.mistake {
            return Err(mistake);
        }
        Ok(Scenario { extensions: self.extensions, ..Scenario::compile(self.file, None, self.inputs)? })
    }
}
