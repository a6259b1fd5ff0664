//! `kubectl auth can-i` and `whoami`. There is one user, and it may do anything: RBAC objects are only stored.

use serde_json::{Value, json};

/// The API version, plural and kind of each.
pub const REVIEWS: [(&str, &str, &str); 4] = [
    ("authentication.k8s.io/v1", "selfsubjectreviews", "SelfSubjectReview"),
    ("authorization.k8s.io/v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview"),
    ("authorization.k8s.io/v1", "selfsubjectrulesreviews", "SelfSubjectRulesReview"),
    ("authorization.k8s.io/v1", "subjectaccessreviews", "SubjectAccessReview"),
];

/// The API version and kind of the review that a path names.
pub fn at(path: &str) -> Option<(&'static str, &'static str)> {
    let asked = path.strip_prefix("/apis/")?.rsplit_once('/')?;
    let found = REVIEWS.iter().find(|&&(api_version, plural, _)| (api_version, plural) == asked);
    found.map(|&(api_version, _, kind)| (api_version, kind))
}

pub fn answer(api_version: &str, kind: &str, asked: &Value) -> Value {
    let status = match kind {
        "SelfSubjectReview" => {
            json!({"userInfo": {"username": "admin", "uid": "admin", "groups": ["system:masters", "system:authenticated"]}})
        }
        "SelfSubjectRulesReview" => json!({
            "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}],
            "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
            "incomplete": false,
        }),
        _ => json!({"allowed": true}),
    };
    let mut review = json!({"apiVersion": api_version, "kind": kind, "metadata": {}, "status": status});
    if let Some(spec) = asked.get("spec") {
        review["spec"] = spec.clone();
    }
    review
}
