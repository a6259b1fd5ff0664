//! The objects that a command names: `deploy/web`, `deployment web`, `deploy,rs -l app=web`, `-f web.yaml`.

use std::{str::FromStr, sync::Arc};

use clap::Args;

use crate::{
    api::{ApiError, Id, Kind, Object, Selector, catalog, is_secret},
    apiserver::{NAMESPACE, ResourceDef},
    clients::{
        call::{Call, Failure, Outcome, failure},
        jsonpath::{Path, plain},
    },
    manifest::{Error, Files, Manifest, Pick},
    words::suggestion,
    workloads::{by_role, roles},
};

/// What `all` stands for, in the order in which it is listed.
const ALL: &str = "po,rc,svc,ds,deploy,rs,sts,hpa,cj,job,dc,bc,is,route";

/// `-f` and `-R`.
#[derive(Args, Clone, Default)]
pub struct Inputs {
    #[arg(short, long, value_delimiter = ',')]
    filename: Vec<String>,
    #[arg(short = 'R', long)]
    recursive: bool,
    #[arg(skip)]
    pub manifests: Vec<Manifest>,
    /// The path of each manifest as the command line gives it.
    #[arg(skip)]
    paths: Vec<String>,
}

impl Inputs {
    pub fn of(manifests: Vec<Manifest>) -> Self {
        let paths = manifests.iter().map(|manifest| manifest.origin.source.name.clone()).collect();
        Self { manifests, paths, ..Self::default() }
    }

    pub fn read(&mut self, files: &dyn Files) -> Result<(), Error> {
        for path in &self.filename {
            if path == "-" || path.contains("://") {
                return Err(Error::new(format!("cannot read {path:?}: a command takes only files and folders")));
            }
            for (within, source) in
                files.read(path, if self.recursive { Pick::Manifests } else { Pick::TopManifests })?
            {
                let path =
                    if within.is_empty() { path.clone() } else { format!("{}/{within}", path.trim_end_matches('/')) };
                self.manifests.extend(files.manifests(source)?);
                self.paths.resize(self.manifests.len(), path);
            }
        }
        if self.manifests.is_empty() && !self.filename.is_empty() {
            return Err(Error::new(format!("there is no object in {}", self.filename.join(" or "))));
        }
        Ok(())
    }

    /// Like [`Inputs::read`], for a verb that has nothing else to work on.
    pub fn require(&mut self, files: &dyn Files) -> Result<(), Error> {
        if self.filename.is_empty() { Err(Error::new("this command needs -f FILE")) } else { self.read(files) }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Manifest)> {
        self.paths.iter().map(String::as_str).zip(&self.manifests)
    }
}

/// `--field-selector`: fields, each with a value that it must or must not have.
#[derive(Clone, Default)]
pub struct Fields(Vec<(Path, bool, String)>);

impl FromStr for Fields {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const SUPPORTED: &str = "metadata.name metadata.namespace spec.nodeName spec.restartPolicy spec.unschedulable \
            status.phase type reason involvedObject.kind involvedObject.name involvedObject.namespace involvedObject.uid";
        let term = |term: &str| {
            let (left, value) = term.split_once('=').ok_or_else(|| format!("{term:?} is not FIELD=VALUE"))?;
            let field = left.trim_end_matches('!');
            if !SUPPORTED.split(' ').any(|known| known == field) {
                return Err(format!("field label not supported: {field}{}", suggestion(field, SUPPORTED.split(' '))));
            }
            Ok((field.parse()?, field == left, value.trim_start_matches('=').into()))
        };
        text.split(',').map(term).collect::<Result<_, _>>().map(Self)
    }
}

impl Fields {
    pub fn matches(&self, json: &serde_json::Value) -> bool {
        self.0.iter().all(|(path, equal, wanted)| {
            let found = path.select(json).first().map(|value| plain(value));
            // The server leaves out what is empty or false.
            found.map_or(wanted.is_empty() || wanted == "false", |found| found == *wanted) == *equal
        })
    }
}

pub fn not_found(kind: &str, api_version: &str, name: &str) -> ApiError {
    ApiError::not_found(&catalog::with_group(&catalog::plural(kind), api_version), name)
}

#[derive(Args, Clone, Default)]
pub struct Targets {
    words: Vec<String>,
    #[command(flatten)]
    inputs: Inputs,
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    #[arg(long)]
    pub field_selector: Option<Fields>,
    #[arg(long)]
    all: bool,
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
}

#[derive(Default)]
pub struct Found {
    pub types: Vec<ResourceDef>,
    pub objects: Vec<Arc<Object>>,
    /// What was named and is not there, with the file that named it.
    pub missing: Vec<(Option<String>, ApiError)>,
}

impl Targets {
    /// One object, as in `cronjob/report`.
    pub fn of_word(word: &str) -> Self {
        Self { words: vec![word.into()], ..Self::default() }
    }

    /// Reads the files, and refuses a misspelt type or role. A type like no other may be a custom one.
    pub fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        let spellings = || catalog::CATALOG.iter().flat_map(|it| [it.name, it.plural, it.short]);
        for (types, name) in self.requests().map_err(Error::new)? {
            // A short word may be the short name of a custom resource, however like another it is.
            let is_suspect =
                |word: &&str| word.len() > 4 && !word.contains('.') && catalog::by_spelling(word).is_none();
            for word in types.split(',').filter(is_suspect) {
                let hint = suggestion(word, spellings().filter(|it| !it.is_empty())).to_lowercase();
                if !hint.is_empty() {
                    return Err(Error::new(format!("unknown resource type {word:?}{hint}")));
                }
            }
            name.map_or(Ok(()), roles::check).map_err(Error::new)?;
        }
        match (self.words.is_empty(), self.inputs.filename.is_empty()) {
            (true, true) => Err(Error::new("name what to work on, as in `deployment/web` or `-f FILE`")),
            (false, false) => Err(Error::new("give either names or -f, not both")),
            _ => self.inputs.read(files),
        }
    }

    /// Takes out the arguments that are changes and not names, as in `label pod web tier=front canary-`.
    pub fn take_changes(&mut self) -> Vec<String> {
        self.words.extract_if(.., |word| word.contains(['=', ':']) || word.ends_with('-')).collect()
    }

    /// For a verb that works on one type, which need not be spelt out: `drain node-1`.
    pub fn assume(&mut self, kind: &str) {
        let is_type =
            |word: &String| word.contains('/') || catalog::by_spelling(word).is_some_and(|it| it.name == kind);
        if self.words.first().map_or(self.selector.is_some(), |word| !is_type(word)) {
            self.words.insert(0, kind.into());
        }
    }

    pub fn of(words: Vec<String>, selector: Option<Selector>) -> Self {
        Self { words, selector, ..Self::default() }
    }

    /// Pairs of types and a name. No name asks for a list.
    fn requests(&self) -> Result<Vec<(&str, Option<&str>)>, &'static str> {
        let slashed = self.words.iter().filter_map(|word| word.split_once('/')).map(|(kind, name)| (kind, Some(name)));
        let slashed: Vec<_> = slashed.collect();
        let requests = match &self.words[..] {
            words if words.len() == slashed.len() => slashed,
            [types] => vec![(types.as_str(), None)],
            [types, names @ ..] if slashed.is_empty() => names.iter().map(|it| (&**types, Some(&**it))).collect(),
            _ => return Err("arguments in resource/name form must not be mixed with a separate resource type"),
        };
        if requests.iter().any(|it| it.1.is_some()) && (self.selector.is_some() || self.all) {
            return Err("name cannot be provided when a selector is specified");
        }
        Ok(requests)
    }

    /// How many objects are asked for by name or by file.
    pub fn named(&self) -> usize {
        self.inputs.manifests.len() + self.requests().into_iter().flatten().filter(|it| it.1.is_some()).count()
    }

    /// The names that are asked for of one kind.
    pub fn names_of(&self, kind: &str) -> Vec<&str> {
        let is_kind = |word: &str| catalog::by_spelling(word).is_some_and(|entry| entry.name == kind);
        let requests = self.requests().into_iter().flatten();
        requests.filter(|(types, _)| is_kind(types)).filter_map(|(_, name)| name.filter(|it| !it.is_empty())).collect()
    }

    pub fn covers(&self, namespace: &str, call: &Call) -> bool {
        self.all_namespaces || namespace.is_empty() || namespace == call.namespace()
    }

    pub fn look_up(&self, call: &mut Call) -> Result<Found, Failure> {
        let mut found = Found::default();
        for (path, manifest) in self.inputs.iter() {
            call.requests(manifest.kind());
            let (kind, name) = (manifest.kind(), manifest.name());
            match call.store().find(manifest.group_kind(), manifest.namespace().unwrap_or(call.namespace()), name) {
                Some(object) => found.objects.push(object.clone()),
                None => found.missing.push((Some(path.into()), not_found(kind, manifest.api_version(), name))),
            }
        }
        for (types, name) in self.requests().map_err(|problem| failure!("{problem}"))? {
            for word in types.split(',') {
                for spelling in if word == "all" { ALL } else { word }.split(',') {
                    let of = resolve(spelling, call)?;
                    let before = found.objects.len();
                    match name {
                        Some(name) => match find(call, &of, name) {
                            Some(object) => found.objects.push(object),
                            None => found.missing.push((
                                None,
                                ApiError::not_found(&catalog::with_group(&of.plural, &of.api_version), name),
                            )),
                        },
                        None => found.objects.extend(self.list(call, &of)),
                    }
                    if word != "all" || found.objects.len() > before {
                        call.requests(&of.kind);
                    }
                    found.types.push(of);
                }
            }
        }
        // A namespace that nobody created must be stored before a command can write to it.
        let is_implied = |it: &&mut Arc<Object>| it.id == Id::NONE;
        if !call.client.field_manager.is_empty() {
            for namespace in found.objects.iter_mut().filter(is_implied) {
                *namespace = call.client.declare_namespace(Object::clone(namespace));
            }
        }
        call.task.targets = found.objects.iter().map(|it| it.id).collect();
        Ok(found)
    }

    pub fn has_type(&self, kind: &str) -> bool {
        let is_kind = |word: &str| catalog::by_spelling(word).is_some_and(|entry| entry.name == kind);
        self.requests().into_iter().flatten().any(|(types, _)| types.split(',').any(is_kind))
    }

    /// Whether a Secret is among the types or the manifests that it names.
    pub fn may_name_secret(&self) -> bool {
        let requests = self.requests().unwrap_or_default();
        let mut types = requests.iter().flat_map(|(types, _)| types.split(','));
        types.any(|word| word.to_lowercase().starts_with("secret") && catalog::by_spelling(word).is_some())
            || self.inputs.manifests.iter().any(|it| is_secret(&it.json))
    }

    /// The objects of one type that the selectors accept, in the server's order.
    pub fn list(&self, call: &Call, of: &ResourceDef) -> Vec<Arc<Object>> {
        let implied = implied(call, of);
        let listed = call.store().all(of.built_in_kind).chain(&implied).filter(|it| self.selects(call, of, it));
        let mut objects: Vec<_> = listed.cloned().collect();
        objects.sort_by(|a, b| (&a.meta.namespace, a.name()).cmp(&(&b.meta.namespace, b.name())));
        objects
    }

    pub fn selects(&self, call: &Call, of: &ResourceDef, object: &Object) -> bool {
        object.group_kind() == of.group_kind()
            && self.covers(&object.meta.namespace, call)
            && self.selector.as_ref().is_none_or(|selector| selector.matches(&object.meta.labels))
            && self.field_selector.as_ref().is_none_or(|fields| fields.matches(&object.to_json()))
    }

    /// A verb that writes does not take a bare type for all of its objects.
    pub fn require_choice(&self) -> Outcome {
        let chosen = self.all || self.selector.is_some() || self.field_selector.is_some() || self.named() > 0;
        if chosen { Ok(()) } else { Err(failure!("resource(s) were provided, but no name was specified")) }
    }

    /// Works on each chosen object, and reports those that are missing.
    pub fn each(&self, call: &mut Call, mut work: impl FnMut(&mut Call, &Arc<Object>) -> Outcome) -> Outcome {
        self.require_choice()?;
        let found = self.look_up(call)?;
        call.each(&found.objects, |call, object| work(call, object));
        found.report_missing(call);
        Ok(())
    }
}

impl Found {
    pub fn report_missing(&self, call: &mut Call) {
        for (_, error) in &self.missing {
            call.report(Err(error.clone().into()));
        }
    }

    /// What `get` and `describe` say of an empty list.
    pub fn report_emptiness(&self, targets: &Targets, call: &mut Call) {
        if targets.all_namespaces || self.types.iter().all(|it| !it.namespaced) {
            call.complain("No resources found");
        } else {
            call.complain(format!("No resources found in {} namespace.", call.namespace()));
        }
    }
}

fn find(call: &Call, of: &ResourceDef, name: &str) -> Option<Arc<Object>> {
    match of.built_in_kind {
        Kind::Other => {
            let stored = call.store().find(of.group_kind(), call.namespace(), name).cloned();
            stored.or_else(|| implied(call, of).into_iter().find(|it| it.name() == name))
        }
        kind => by_role(call.store(), kind, call.namespace(), name),
    }
}

/// The objects of a type that are taken to exist, although they are not stored.
fn implied(call: &Call, of: &ResourceDef) -> Vec<Arc<Object>> {
    let namespaces = (of.group_kind() == NAMESPACE).then(|| call.client.server().implied_namespaces());
    namespaces.into_iter().flatten().map(Arc::new).collect()
}

fn resolve(spelling: &str, call: &mut Call) -> Result<ResourceDef, Failure> {
    let registry = call.client.server().registry();
    if let Some(resource) = registry.by_spelling(spelling) {
        return Ok(resource.clone());
    }
    let bare = spelling.split('.').next().unwrap_or_default().to_lowercase();
    let known = registry.all().flat_map(|it| [&it.plural, &it.kind].into_iter().chain(&it.short_names));
    let hint = suggestion(&bare, known.map(|it| it.as_str())).to_lowercase();
    if !hint.is_empty() {
        call.tools.note(format!("unknown resource type {bare:?}{hint}"));
    }
    Err(failure!("the server doesn't have a resource type {bare:?}"))
}
