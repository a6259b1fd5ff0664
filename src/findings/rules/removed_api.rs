//! `removed-api`: a planned manifest in an API version that current Kubernetes does not serve.
//!
//! If the plan names a version of Kubernetes, the manifest is refused or accepted as on that version.

use crate::{
    api::catalog::{self, VersionSupport},
    findings::{Code, Field, Finding, Rule, RuleContext, Scope, Severity},
    manifest::Manifest,
};

pub const RULE: Rule = Rule { code: Code::RemovedApi, severity: Severity::Warning, scope: Scope::Plan, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let one = |manifest: &Manifest| {
        let (kind, version) = (manifest.kind(), manifest.api_version());
        let VersionSupport::RetiredIn(minor) = catalog::version_support(kind, version) else { return None };
        let message =
            format!("{} uses {version}, which Kubernetes 1.{minor} and later refuse for a {kind}", manifest.path());
        let mut finding = RULE.finding_about(manifest.namespace().unwrap_or("default"), manifest.path(), message);
        finding.why.push(
            "it is accepted here, with the defaults that it had; --kube-version plans for your cluster's version"
                .into(),
        );
        finding.field = Some(Field::of(Some(&manifest.origin), "apiVersion"));
        Some(finding)
    };
    let planned = cx.now.compiled.inputs.planned.iter().filter(|_| cx.server().registry().version.is_none());
    planned.flat_map(|it| &it.manifests).filter_map(one).collect()
}
