//! The user's editor, for `kubectl edit`.

use std::{
    env, fs,
    process::{Command, Stdio},
};

use super::Console;
use crate::{
    manifest::{Error, Source},
    shell::{Draft, Frontend},
};

/// Opens a draft, and applies what is saved. An edit that is refused is opened again the next time.
pub fn edit(console: &mut Console, fresh: Draft) {
    let draft = console.frontend.refused.take().filter(|it| it.has_same_start(&fresh)).unwrap_or(fresh);
    match in_editor(&draft.text, console.frontend.is_typed) {
        Ok(text) => {
            if !console.finish_edit(&draft, &text) {
                console.frontend.note("nothing has changed: repeat the command to go on with your edit");
                console.frontend.refused = Some(draft.with_text(text));
            }
        }
        Err(error) => console.frontend.error(error),
    }
}

fn in_editor(text: &str, is_typed: bool) -> Result<String, Error> {
    let chosen = ["KUBE_EDITOR", "EDITOR"].into_iter().find_map(|name| env::var(name).ok().filter(|it| !it.is_empty()));
    let editor = chosen.or(is_typed.then(|| if cfg!(windows) { "notepad" } else { "vi" }.into()));
    let editor =
        editor.ok_or_else(|| Error::new("there is no terminal to edit in: set KUBE_EDITOR, or use `kubectl patch`"))?;
    let failed = |problem: &dyn std::fmt::Display| Error::new(format!("cannot edit with {editor:?}: {problem}"));
    let words = shlex::split(&editor).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or_else(|| failed(&"that is not a command"))?;
    let folder = tempfile::tempdir().map_err(|error| failed(&error))?;
    let path = folder.path().join("kubectl-edit.yaml");
    fs::write(&path, text).map_err(|error| failed(&error))?;
    // Piped lines are the shell's, and not the editor's.
    let input = if is_typed { Stdio::inherit() } else { Stdio::null() };
    let status = Command::new(program).args(arguments).arg(&path).stdin(input).status().map_err(|it| failed(&it))?;
    if status.success() { Ok(Source::read(&path)?.text) } else { Err(failed(&status)) }
}
