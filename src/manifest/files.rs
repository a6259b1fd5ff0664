//! From the paths that users name to the objects in them.

use std::sync::Arc;

use super::{
    Error, Found, Manifest, Pick, Source,
    mistaken::resembles_object,
    objects::manifests_in,
    parse,
    yaml::{self, Broken, Contents},
};

/// Where the files that a command names come from.
pub trait Files {
    /// The file at `path`; or for a folder the files picked, sorted, each with its path within it ("" for a plain file).
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error>;

    /// The objects in a file that has been read.
    fn manifests(&self, source: Arc<Source>) -> Result<Vec<Manifest>, Error> {
        parse(source, &mut Vec::new())
    }
}

impl Found {
    /// The objects in these files. In a folder, a file that holds none is passed over, where kubectl would refuse it.
    pub fn manifests(&mut self, notes: &mut Vec<String>) -> Result<Vec<Manifest>, Error> {
        self.files.iter().try_for_each(|(within, source)| require_built(within, source))?;
        let mut all = Vec::new();
        for (within, source) in std::mem::take(&mut self.files) {
            let read = yaml::read(&source.text);
            if within.is_empty() || is_meant_for_cluster(&read, &source) {
                all.extend(manifests_in(read, source.clone(), notes)?);
                self.files.push((within, source));
            } else {
                self.pass_over(within, if read.is_ok() { "no Kubernetes object" } else { "not valid YAML or JSON" });
            }
        }
        Ok(all)
    }
}

/// Whether a file holds objects, or was meant to.
pub fn holds_objects(source: &Source) -> bool {
    is_meant_for_cluster(&yaml::read(&source.text), source)
}

fn is_meant_for_cluster(read: &Result<Contents, Broken>, source: &Source) -> bool {
    match read {
        Ok(contents) => contents.documents.iter().any(resembles_object),
        Err(_) => source.text.contains("apiVersion"),
    }
}

/// Refuses a folder that holds a chart or a kustomization, whose files are not what would be applied.
fn require_built(within: &str, source: &Source) -> Result<(), Error> {
    let (what, tool) = match within.rsplit('/').next() {
        Some("Chart.yaml") => ("a Helm chart", "helm template"),
        Some("kustomization.yaml" | "kustomization.yml") if !source.text.contains("kustomize.toolkit.fluxcd.io/") => {
            ("a kustomization", "kustomize build")
        }
        _ => return Ok(()),
    };
    let folder = source.name.rsplit_once('/').map_or(".", |(folder, _)| folder);
    Err(Error::new(format!(
        "{folder} is {what}: give the output of `{tool}` instead, in a file or through a pipe as -"
    )))
}
