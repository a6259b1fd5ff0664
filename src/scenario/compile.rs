//! From a scenario file to something that can be run. Every file is read, and every line parsed, here.

use std::{cell::RefCell, fmt, sync::Arc, time::Duration};

use super::{
    Folder, Plan, Scenario, Step,
    expect::{Expectation, Reference},
    fault,
    file::{self, File, VERSION, Written},
    files::Shelf,
    start::Start,
};
use crate::{
    api::{
        Time,
        folder::Pick,
        manifest::Manifest,
        source::{Error, Source},
    },
    clients::{Command, Files},
    controllers::environment::{Behaviour, Environment, ImageRule, Load, NodePin, Pattern},
};

/// The most times that the steps of one scenario may run in all.
const MAX_RUNS: u64 = 100_000;

pub(super) struct Compiler<'a> {
    pub file: &'a File,
    pub source: Option<&'a Arc<Source>>,
    pub folder: &'a Folder,
    pub shelf: Shelf<'a>,
    /// Which of the folder's settings have found an object to change.
    used: RefCell<Vec<bool>>,
}

impl Scenario {
    pub(crate) fn compile(file: File, source: Option<Arc<Source>>, folder: Folder) -> Result<Self, Error> {
        if let Some(source) = source.as_ref().filter(|_| file.version.is_some_and(|version| version != VERSION)) {
            return Err(file::too_new(source));
        }
        let shelf = Shelf::new(&file.files, source.as_deref(), &folder);
        let used = RefCell::new(vec![false; folder.settings.len()]);
        let compiler = Compiler { file: &file, source: source.as_ref(), folder: &folder, shelf, used };
        let (planned, listed) = (compiler.planned()?, compiler.steps()?);
        let start = Start::compile(&compiler, planned.as_ref().map_or(&[], |it| it.command.manifests()))?;
        let steps = planned.into_iter().chain(listed).collect();
        if let Some(unused) = compiler.used.borrow().iter().position(|used| !used) {
            return Err(folder.settings[unused].error("no manifest or short-form workload here has such a setting"));
        }
        let environment = Arc::new(compiler.environment(&start)?);
        let expectations = compiler.each("expect", &file.expect, |expect| Expectation::compile(expect, &file))?;
        compiler.each("fault", &file.fault, fault::check)?;
        let (seed, until) = (file.seed.unwrap_or(0), file.until.map(Written::get));
        let borrowed = compiler.shelf.borrowed.take();
        let plan = Plan { file, source, folder, borrowed, environment, start, steps, expectations, until };
        Ok(Self { plan: Arc::new(plan), seed })
    }
}

/// The key at fault, and what is wrong with it.
pub(super) type Mistake = (&'static str, String);

/// The bytes of one key of one entry of a list, or failing that of the entry or the table.
fn locate(source: &Source, table: &str, index: usize, key: &str) -> Option<std::ops::Range<usize>> {
    let document = toml::de::DeTable::parse(&source.text).ok()?;
    let whole = document.get_ref().get(table)?;
    let entry = whole.get_ref().get(index).unwrap_or(whole);
    Some(entry.get_ref().get(key).unwrap_or(entry).span())
}

/// An error about one key of one entry of a list.
pub(super) fn error_in(
    source: Option<&Arc<Source>>,
    table: &str,
    index: usize,
    key: &str,
    message: impl fmt::Display,
) -> Error {
    match source.and_then(|source| Some((source, locate(source, table, index, key)?))) {
        Some((source, span)) => source.error_at(span, message),
        None => Error::new(format!("{table} {}: {message}", index + 1)),
    }
}

impl Files for Compiler<'_> {
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error> {
        self.shelf.read(path, pick)
    }

    fn manifests(&self, source: Arc<Source>) -> Result<Vec<Manifest>, Error> {
        let mut manifests = crate::api::manifest::parse(source)?;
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
        for (setting, used) in self.folder.settings.iter().zip(self.used.borrow_mut().iter_mut()) {
            *used |= setting.apply_to(manifest)?;
        }
        Ok(())
    }

    fn planned(&self) -> Result<Option<Step>, Error> {
        let Some(planned) = &self.folder.planned else { return Ok(None) };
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
        let mut images = start.dump.habits.clone();
        images.extend(self.each("image", &file.image, |image| {
            let behaviour = Behaviour {
                starts_in: image.starts_in.map(|it| it.0),
                ready_in: image.ready_in.map(|it| it.0),
                ready_for: image.ready_for.map(|it| it.0),
                exits_in: image.exits_in.map(|it| it.0),
                stops_in: image.stops_in.map(|it| it.0),
                exit_code: image.exit_code,
                stuck: image.stuck,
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
        let cluster = &file.cluster;
        Ok(Environment {
            images,
            start: start.time,
            tasks_run_for: self.folder.tasks_run_for,
            placement: cluster.placement.unwrap_or_default(),
            unlucky: self.folder.planned.is_some() || start.dump.now.is_some(),
            pins,
            attach_in: cluster.attach_in.unwrap_or_default().0,
            detach_in: cluster.detach_in.unwrap_or_default().0,
            loads,
        })
    }
}
