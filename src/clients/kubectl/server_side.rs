//! `apply --server-side`: the request, the move away from client-side apply, and what a conflict means.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    api::{ApiError, FieldConflict, FieldSet, Kind, Object, Operation, annotation::LAST_APPLIED, human_duration},
    apiserver::{BEFORE_FIRST_APPLY, CONTROLLER_MANAGER, KUBECTL, Options, Patch, Verb, WriteResult},
    clients::call::{Call, Failure, failure},
    manifest::Manifest,
    words::list,
};

/// What kubectl prints after a conflict.
const ADVICE: &str = "Please review the fields above--they currently have other managers. Here
are the ways you can resolve this warning:
* If you intend to manage all of these fields, please re-run the apply
  command with the `--force-conflicts` flag.
* If you do not intend to manage all of the fields, please edit your
  manifest to remove references to the fields that should keep their
  current managers.
* You may co-own fields by updating your manifest to match the existing
  value; in this case, you'll become the manager if the other manager(s)
  stop managing the field (remove it from their configuration).
See https://kubernetes.io/docs/reference/using-api/server-side-apply/#conflicts";

/// Applies one manifest, and takes over what client-side apply had written.
pub fn apply(call: &mut Call, manifest: &Manifest, force: bool) -> WriteResult {
    let has_known_owners = call.live(manifest).is_none_or(|live| !has_unknown_owners(call, &live));
    let object = send(call, manifest, force)?;
    if call.client.dry_run || !has_known_owners || !migrate(call, &object)? {
        return Ok(object);
    }
    // The fields that were taken over and are not in the manifest go now.
    send(call, manifest, force)
}

/// The one request of an apply. A conflict is explained in a note.
pub fn send(call: &mut Call, manifest: &Manifest, mut force: bool) -> WriteResult {
    let live = call.live(manifest);
    if let Some(live) = live.as_ref().filter(|live| has_unknown_owners(call, live)) {
        force = true;
        call.tools.note(format!(
            "{}: the dump does not say who owns its fields, so the apply is taken to have no conflict and to remove \
             nothing. Dump it with --show-managed-fields to find out.",
            live.path()
        ));
    }
    let verb = Verb::Apply { live: live.as_ref().map(|it| it.id), config: call.placed(manifest), force };
    let written = call.send(verb.into());
    if let (Err(error), Some(live)) = (&written, live) {
        for sentence in explain(call, &live, error.conflicts()) {
            call.task.explanations.push((manifest.identity(), sentence.clone()));
            call.tools.note(format!("conflict on {}: {sentence}", live.path()));
        }
    }
    written
}

fn has_unknown_owners(call: &Call, live: &Object) -> bool {
    let server = call.client.server();
    server.is_from_dump(live.id) && server.managed_fields(live).is_empty()
}

/// Gives this manager the fields of those that wrote the last-applied annotation. Returns whether there were any.
fn migrate(call: &mut Call, object: &Arc<Object>) -> Result<bool, ApiError> {
    let Some(annotation) = object.meta.annotations.get(LAST_APPLIED) else { return Ok(false) };
    let manager = call.client.field_manager.clone();
    let mut object = object.clone();
    if manager == KUBECTL {
        // A manager of its own keeps the annotation, which would otherwise go with the other unwanted fields.
        let metadata = json!({"annotations": {LAST_APPLIED: annotation}});
        let config = json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata});
        let options = Options { field_manager: "kubectl-last-applied".into(), ..Options::default() };
        object = call.send(Verb::Apply { live: Some(object.id), config, force: false }.with(options))?;
    }
    let mut entries = call.client.server().managed_fields(&object).to_vec();
    let mut taken = FieldSet::default();
    for entry in entries.extract_if(.., |entry| {
        entry.manager.operation == Operation::Update
            && entry.fields.contains(&["metadata", "annotations", LAST_APPLIED])
    }) {
        taken.add(&entry.fields);
    }
    let own = entries.iter_mut().find(|it| it.manager.name == manager && it.manager.operation == Operation::Apply);
    let Some(own) = own.filter(|_| !taken.is_empty()) else { return Ok(false) };
    own.fields.add(&taken);
    let patch: Value = json!({"metadata": {"managedFields": entries}});
    call.send(Verb::Patch(object.id, Patch::Merge(patch)).into()).map(|_| true)
}

/// For each owner: which fields it has, since when, and what to do about it.
fn explain(call: &Call, live: &Object, conflicts: &[FieldConflict]) -> Vec<String> {
    let autoscaler = call.store().all(Kind::HorizontalPodAutoscaler).find(|it| it.scales(live));
    let explain = |group: &[FieldConflict]| {
        let FieldConflict { owner, since, .. } = &group[0];
        let fields = list(group.iter().map(|it| it.path.clone()));
        let since =
            since.map_or(String::new(), |since| format!(" for {}", human_duration(call.now().stored() - since)));
        let them = if group.len() == 1 { "it" } else { "them" };
        let usual = format!("Leave {them} out of the manifest, or take {them} over with --force-conflicts.");
        let advice = match (owner.name.as_str(), owner.subresource.as_str(), autoscaler) {
            (CONTROLLER_MANAGER, "scale", Some(autoscaler)) => format!(
                "That is {} scaling it. Leave replicas out of the manifest: --force-conflicts would reset the count at every apply.",
                autoscaler.short_path()
            ),
            (KUBECTL, "scale", _) => format!("That was `kubectl scale`. {usual}"),
            (BEFORE_FIRST_APPLY, ..) => format!("That stands for whoever wrote before owners were recorded. {usual}"),
            _ => usual,
        };
        format!("{:?} has owned {fields}{since}. {advice}", owner.name)
    };
    conflicts.chunk_by(|a, b| (&a.owner, a.since) == (&b.owner, b.since)).map(explain).collect()
}

/// A refusal as `kubectl apply --server-side` prints it.
pub fn refusal(error: ApiError) -> Failure {
    if error.is_conflict() { failure!("{error}\n{ADVICE}") } else { error.into() }
}
