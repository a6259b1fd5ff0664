//! Reading the files, folders and standard input that `plan` and `diagnose` are given.

use std::{path::PathBuf, sync::Arc};

use crate::{
    api::Text,
    manifest::{self, Error, Manifest, Pick, Source, process_templates},
};

/// Every object in them, with OpenShift Templates processed. It is an error if there is none.
pub fn read(paths: &[PathBuf], parameters: &[(Text, Text)]) -> Result<Vec<Manifest>, Error> {
    let mut all = Vec::new();
    for path in paths {
        let made_by = [
            ("Chart.yaml", "a Helm chart", "helm template"),
            ("kustomization.yaml", "a kustomization", "kustomize build"),
        ];
        if let Some((_, what, tool)) = made_by.into_iter().find(|(marker, ..)| path.join(marker).is_file()) {
            return Err(Error::new(format!(
                "{} is {what}: pipe the output of `{tool}` into rollsim, and use - as the file",
                path.display()
            )));
        }
        for (_, file) in Pick::Manifests.under(path)? {
            let source = Arc::new(Source::read(&file)?);
            let manifests = super::progress::during("reading", || manifest::parse(source))?;
            all.extend(process_templates(manifests, parameters)?);
        }
    }
    let names: Vec<String> = paths
        .iter()
        .map(|it| if it.as_os_str() == "-" { "standard input".into() } else { it.display().to_string() })
        .collect();
    if all.is_empty() {
        Err(Error::new(format!("there is no Kubernetes object in {}", names.join(", "))))
    } else {
        Ok(all)
    }
}
