//! From a scenario file to something that can be run. Every file is read, and every line parsed, here.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    ScenarioInputs, Setting, error_in,
    expect::{Expectation, Reference},
    fault,
    file::{self, File, VERSION, Written},
    files::ScenarioFiles,
    mistake::Mistake,
    start::Start,
};
use crate::environment::Traffic;
use crate::{
    api::{Text, Time},
    clients::Command,
    environment::{Behaviour, Environment, ImageRule, Load, NodePin, Pattern},
    manifest::{Error, Files, Manifest, Pick, Source},
};

/// The most times that the steps of one scenario may run in all.
const MAX_RUNS: u64 = 100_000;

pub(super) struct Compiler<'a> {
    pub file: &'a File,
    pub source: Option<&'a Arc<Source>>,
    pub inputs: &'a ScenarioInputs,
    pub files: ScenarioFiles<'a>,
    /// The file's own, and then those from outside.
    settings: &'a [Setting],
    /// Which of them have found an object to change.
    used: RefCell<Vec<bool>>,
}

/// A scenario with every file read and every line parsed, ready to be run many times.
#[derive(Clone)]
pub struct CompiledScenario {
    pub file: File,
    /// The text that it was read from, if any, for the lines in messages.
    pub source: Option<Arc<Source>>,
    pub inputs: ScenarioInputs,
    /// The changes that are made to every manifest that is read.
    pub settings: Vec<Setting>,
    /// The files that were read from the folder.
    pub borrowed: BTreeMap<String, Arc<Source>>,
    pub environment: Arc<Environment>,
    pub start: Start,
    pub steps: Vec<Step>,
    pub expectations: Vec<Expectation>,
    pub until: Option<Duration>,
}

impl CompiledScenario {
    pub fn new(file: File, source: Option<Arc<Source>>, inputs: ScenarioInputs) -> Result<Self, Error> {
        if let Some(source) = source.as_ref().filter(|_| file.version.is_some_and(|version| version != VERSION)) {
            return Err(file::too_new(source));
        }
        let files = ScenarioFiles::new(&file.files, source.as_deref(), &inputs);
        let mut settings = Setting::in_file(&file, source.as_deref())?;
        settings.extend_from_slice(&inputs.settings);
        let used = RefCell::new(vec![false; settings.len()]);
        let compiler =
            Compiler { file: &file, source: source.as_ref(), inputs: &inputs, files, settings: &settings, used };
        let (planned, listed) = (compiler.planned()?, compiler.steps()?);
        let mut start = Start::compile(&compiler, planned.as_ref().map_or(&[], |it| it.command.manifests()))?;
        let steps = planned.into_iter().chain(listed).collect();
        if let Some(unused) = compiler.used.borrow().iter().position(|used| !used) {
            return Err(settings[unused].error("no manifest or short-form workload here has such a setting"));
        }
        let environment = Arc::new(compiler.environment(&start)?);
        let expectations = compiler.each("expect", &file.expect, |expect| Expectation::compile(expect, &file))?;
        compiler.each("fault", &file.fault, fault::check)?;
        let until = file.until.map(Written::get);
        let mut seen = BTreeSet::new();
        start.notes.extend(compiler.files.notes.take().into_iter().filter(|note| seen.insert(note.clone())));
        let borrowed = compiler.files.borrowed.take();
        Ok(Self { file, source, inputs, settings, borrowed, environment, start, steps, expectations, until })
    }
}

impl Files for Compiler<'_> {
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error> {
        self.files.read(path, pick)
    }

    fn manifests(&self, source: Arc<Source>) -> Result<Vec<Manifest>, Error> {
        let mut manifests = self.files.manifests(source)?;
        manifests.iter_mut().try_for_each(|manifest| self.adjust(manifest))?;
        Ok(manifests)
    }
}

impl Compiler<'_> {
    pub fn each<T, U>(
        &self,
        table: &str,
        entries: &[T],
        mut compile: impl FnMut(&T) -> Result<U, Mistake>,
    ) -> Result<Vec<U>, Error> {
        let one =
            |(index, entry)| compile(entry).map_err(|(key, message)| error_in(self.source, table, index, key, message));
        entries.iter().enumerate().map(one).collect()
    }

    /// Applies `--set` to a manifest.
    pub fn adjust(&self, manifest: &mut Manifest) -> Result<(), Error> {
        let mut name = Text::from(manifest.name());
        for (setting, used) in self.settings.iter().zip(self.used.borrow_mut().iter_mut()) {
            if setting.may_be_for(&name) && setting.apply_to(manifest)? {
                *used = true;
                // A setting can rename the object.
                name = manifest.name().into();
            }
        }
        Ok(())
    }

    fn planned(&self) -> Result<Option<Step>, Error> {
        let Some(planned) = &self.inputs.planned else { return Ok(None) };
        let mut manifests = planned.manifests.clone();
        manifests.iter_mut().try_for_each(|manifest| self.adjust(manifest))?;
        let step = |command| Step { at: Duration::ZERO, command, fails: false, every: Duration::ZERO, count: 1 };
        Ok((!manifests.is_empty()).then(|| step(Command::applying(manifests, planned.how))))
    }

    fn steps(&self) -> Result<Vec<Step>, Error> {
        let (mut at, mut runs) = (Duration::ZERO, 0);
        self.each("step", &self.file.step, |step| {
            at = step.at.map_or(at, Written::get);
            let command = Command::parse(&step.run, self);
            let every = step.every.map_or(Duration::ZERO, Written::get);
            let until = step.until.or(self.file.until).map(Written::get);
            let fitting =
                until.map(|until| until.saturating_sub(at).as_millis().div_ceil(every.as_millis().max(1)) as u64);
            let count = match (step.every, step.count.map(u64::from).into_iter().chain(fitting).min()) {
                (None, _) if step.count.is_some() || step.until.is_some() => {
                    return Err(("run", "a step with `count` or `until` needs `every`".into()));
                }
                (None, _) => 1,
                (Some(_), _) if every.is_zero() => return Err(("every", "`every` must be more than 0s".into())),
                (Some(_), None) => return Err(("every", "a step that repeats needs a `count` or an `until`".into())),
                (Some(_), Some(count)) => count,
            };
            runs += count;
            if runs > MAX_RUNS {
                return Err(("every", format!("the steps would run {runs} times, and the limit is {MAX_RUNS}")));
            }
            let command = command.map_err(|error| ("run", error.to_string()))?;
            Ok(Step { at, command, fails: step.fails, every, count: count as u32 })
        })
    }

    fn environment(&self, start: &Start) -> Result<Environment, Error> {
        let file = self.file;
        let pattern =
            |key, text: Option<&str>| text.unwrap_or("*").parse::<Pattern>().map_err(|problem| (key, problem));
        let mut images = start.dump.image_rules.clone();
        images.extend(self.each("image", &file.image, |image| {
            let behaviour = Behaviour {
                starts_in: image.starts_in.map(|it| it.0),
                ready_in: image.ready_in.map(|it| it.0),
                ready_for: image.ready_for.map(|it| it.0),
                exits_in: image.exits_in.map(|it| it.0),
                stops_in: image.stops_in.map(|it| it.0),
                exit_code: image.exit_code,
                stuck: image.stuck,
                pulls_in: image.pulls_in.map(|it| it.0),
                listens_in: image.listens_in.map(|it| it.0),
                listens_for: image.listens_for.map(|it| it.0),
                needs_memory: image.needs_memory.map(|it| it.0),
                exits_after_sigterm: image.exits_after_sigterm.map(|it| it.0),
                serves_after_sigterm: image.serves_after_sigterm,
            };
            Ok(ImageRule {
                pattern: pattern("name", Some(&image.name))?,
                labels: image.labels.clone().into_iter().collect(),
                behaviour,
            })
        })?);
        let pins = self.each("place", &file.place, |place| {
            if !start.has_node(&place.node) {
                return Err(("node", format!("there is no node {:?}", place.node)));
            }
            Ok(NodePin {
                pods: pattern("pods", place.pods.as_deref())?,
                image: pattern("image", place.image.as_deref())?,
                node: place.node.as_str().into(),
            })
        })?;
        let mut loads = self.each("load", &file.load, |load| {
            let Reference { kind, namespace, name } = Reference::parse(&load.object, load.namespace.as_deref())?;
            Ok(Load { from: start.time + load.at.get(), kind: kind.name.into(), namespace, name, cpu: load.cpu.0 })
        })?;
        loads.sort_by_key(|load: &Load| -> Time { load.from });
        let traffic = self.each("traffic", &file.traffic, |given| {
            let usual = Traffic::default();
            if given.rate == Some(0) {
                return Err(("rate", "`rate` must be at least 1".into()));
            }
            Ok(Traffic {
                namespace: given.namespace.as_deref().unwrap_or("default").into(),
                service: given.service.rsplit('/').next().unwrap_or_default().into(),
                rate: given.rate.unwrap_or(usual.rate),
                takes: given.takes.map_or(usual.takes, Written::get),
                lag: given.lag.map_or(usual.lag, Written::get),
                register_in: given.register_in.map(Written::get),
            })
        })?;
        let cluster = &file.cluster;
        Ok(Environment {
            images,
            start: start.time,
            tasks_run_for: self.inputs.tasks_run_for,
            placement: cluster.placement.unwrap_or_default(),
            has_other_schedulers: cluster.served,
            unlucky: self.inputs.planned.is_some() || start.dump.now.is_some(),
            pins,
            attach_in: cluster.attach_in.unwrap_or_default().0,
            detach_in: cluster.detach_in.unwrap_or_default().0,
            loads,
            traffic,
            is_complete: cluster.complete == Some(true),
        })
    }
}

#[derive(Clone)]
pub struct Step {
    pub at: Duration,
    pub command: Command,
    /// It is expected to exit with an error.
    pub fails: bool,
    pub every: Duration,
    /// How many times it runs.
    pub count: u32,
}
