//! `kubectl edit`, in two halves, since a page cannot wait for its editor. As in kubectl, an edit is sent as a patch.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Frontend, Shell};
use crate::{
    api::{Object, hide_secret, is_secret},
    apiserver::{Patch, fields, patch},
    clients::{EDIT, split_words},
    manifest::{Error, Source, yaml},
};

const HEADER: &str =
    "# Change this object and save it. Lines that begin with # are ignored. An empty file cancels the edit.\n";

/// An object that is open for editing.
#[derive(Clone, Serialize)]
pub struct Draft {
    /// As in `deployment/web`.
    pub name: String,
    pub text: String,
    #[serde(skip)]
    original: Value,
    /// The words that name the object in a command.
    #[serde(skip)]
    target: Vec<String>,
}

impl Draft {
    fn of(object: &Object, original: Value, resource: &str) -> Self {
        let mut target = vec![format!("{resource}/{}", object.name())];
        if !["", "default"].contains(&object.meta.namespace.as_str()) {
            target.push(format!("--namespace={}", object.meta.namespace));
        }
        Self { name: object.short_path(), text: format!("{HEADER}{}", yaml::write(&original)), original, target }
    }

    /// Whether both were opened on the same version of one object.
    pub fn has_same_start(&self, other: &Self) -> bool {
        self.original == other.original
    }

    pub fn with_text(self, text: String) -> Self {
        Self { text, ..self }
    }

    /// The command that makes the changes in an edited text, if there are any.
    fn command(&self, text: &str) -> Result<Option<String>, Error> {
        let source = Source::new(&self.name, text);
        let documents = yaml::documents(text).map_err(|broken| source.error_on(broken.line, broken.message))?;
        let edited = match &documents[..] {
            [] | [Value::Null] => return Ok(None),
            [only] if text == self.text || *only == self.original => return Ok(None),
            [only] if only.is_object() => only,
            _ => return Err(Error::new(format!("the text must hold one object, which is {}", self.name))),
        };
        let identity = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
        if let Some(field) = identity.into_iter().find(|it| edited.pointer(it) != self.original.pointer(it)) {
            return Err(Error::new(format!("an edit cannot change {}", field[1..].replace('/', "."))));
        }
        let known = fields::unknown(&self.original);
        if let Some(field) = fields::unknown(edited).into_iter().find(|it| !known.contains(it)) {
            return Err(Error::new(format!("{} has no field {}{}", self.name, field.path, field.hint())));
        }
        let (style, body) = match patch::for_apply(&self.original, edited, &self.original) {
            Patch::Strategic(body) => ("strategic", body),
            Patch::Merge(body) => ("merge", body),
            _ => ("merge", json!({})),
        };
        let flags = [format!("--type={style}"), format!("--field-manager={EDIT}"), "-p".into(), body.to_string()];
        let words = ["kubectl", "patch"].into_iter().chain(self.target.iter().chain(&flags).map(String::as_str));
        shlex::try_join(words).map(Some).map_err(Error::new)
    }
}

/// For a line of `edit`, the `get` that finds its object.
pub fn as_get(line: &str) -> Option<String> {
    let mut words = split_words(line).ok().filter(|it| !it.iter().any(|word| word == "--help" || word == "-h"))?;
    let is_namespace = |at: usize| words[at].starts_with('-') || ["-n", "--namespace"].contains(&&*words[at - 1]);
    let verb =
        (1..words.len()).find(|&at| !is_namespace(at)).filter(|&at| words[at] == "edit" && words[0] != "helm")?;
    words[verb] = "get".into();
    shlex::try_join(words.iter().map(String::as_str)).ok()
}

impl<F: Frontend> Shell<F> {
    pub(super) fn open_draft(&mut self, getting: &str) -> Result<(), Error> {
        let command = self.session.parse(getting)?;
        let copy = self.session.aside(command);
        let (server, task) = (copy.cluster.server(), &copy.runs[copy.runs.len() - 1].task);
        self.frontend.complain(&task.stderr);
        let object = match task.targets[..] {
            _ if task.exit.is_some_and(|code| code != 0) => return Ok(()),
            [only] => server.known(only),
            _ => None,
        };
        let object =
            object.ok_or_else(|| Error::new("name one object to edit, as in `kubectl edit deployment/web`"))?;
        let resource = server.registry().get(object.group_kind());
        let original = server.render_without_owners(object, resource.map_or("", |it| &it.api_version));
        let mut hidden = original.clone();
        hide_secret(&mut hidden);
        if is_secret(&original) || hidden != original {
            return Err(Error::new("an editor would show the values of a Secret: change it with `kubectl patch`"));
        }
        self.draft = Some(Draft::of(object, original, &server.registry().resource_name(object)));
        Ok(())
    }

    /// What the last line has opened for editing. The frontend shows it, and may then [finish](Self::finish_edit) it.
    pub fn take_draft(&mut self) -> Option<Draft> {
        self.draft.take()
    }

    /// Applies an edited draft. Returns false if it was refused, which changes nothing.
    pub fn finish_edit(&mut self, draft: &Draft, edited: &str) -> bool {
        let mut is_accepted = false;
        let _ = self.undoably(format!("kubectl edit {}", draft.name), |shell| {
            let Some(line) = draft.command(edited)? else {
                is_accepted = true;
                shell.frontend.complain("Edit cancelled, no changes made.\n");
                return Ok(());
            };
            is_accepted = shell.run_command(&line, true)?.task.exit == Some(0);
            if is_accepted {
                shell.remind_of_clock(&line);
            }
            Ok(())
        });
        is_accepted
    }
}
