//! Reading `--output json`, and writing the manifests to ask about.

use serde_json::{Value, json};

use crate::program::rollsim;

pub struct Answer {
    pub code: i32,
    pub json: Value,
}

#[track_caller]
pub fn ask(arguments: &str, input: &str) -> Answer {
    let run = rollsim(&format!("{arguments} --output json"), input);
    Answer { code: run.code, json: serde_json::from_str(&run.stdout).expect(&run.stderr) }
}

impl Answer {
    pub fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().unwrap()
    }

    /// The warnings and errors, each as `code` or `code:reason`, sorted.
    pub fn codes(&self) -> Vec<String> {
        self.codes_where(|it| it["severity"] != "note")
    }

    /// The notes, in the same form.
    pub fn notes(&self) -> Vec<String> {
        self.codes_where(|it| it["severity"] == "note")
    }

    fn codes_where(&self, keep: fn(&Value) -> bool) -> Vec<String> {
        let word = |it: &Value| {
            [&it["code"], &it["reason"]].map(Value::as_str).into_iter().flatten().collect::<Vec<_>>().join(":")
        };
        let mut codes: Vec<String> = self.findings().iter().filter(|it| keep(it)).map(word).collect();
        codes.sort();
        codes
    }

    #[track_caller]
    pub fn finding(&self, code: &str) -> &Value {
        self.findings().iter().find(|it| it["code"] == code).unwrap_or_else(|| panic!("no {code} in {:#}", self.json))
    }

    /// The first fix that holds this text, of those tried for a finding.
    #[track_caller]
    pub fn tried(&self, code: &str, fix: &str) -> &Value {
        let all = &self.finding(code)["tried"];
        all.as_array().unwrap().iter().find(|it| says(&it["fix"], fix)).unwrap_or_else(|| panic!("no {fix} in {all:#}"))
    }

    pub fn workload(&self) -> &Value {
        &self.json["workloads"][0]
    }
}

pub fn says(json: &Value, text: &str) -> bool {
    json.as_str().map_or_else(|| json.to_string().contains(text), |own| own.contains(text))
}

/// A workload named `web`, with further fields of its spec, its pods' spec and its container.
pub fn web(kind: &str, spec: Value, pod: Value, container: Value) -> Value {
    let with = |mut base: Value, more: Value| {
        json_patch::merge(&mut base, &more);
        base
    };
    let container = with(json!({"name": "web", "image": "web:1"}), container);
    let template =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": with(json!({"containers": [container]}), pod)});
    let (version, selector) = match kind {
        "DeploymentConfig" => ("apps.openshift.io/v1", json!({"app": "web"})),
        _ => ("apps/v1", json!({"matchLabels": {"app": "web"}})),
    };
    let spec = with(json!({"selector": selector, "template": template}), spec);
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec})
}

pub fn deployment(spec: Value, pod: Value) -> Value {
    web("Deployment", spec, pod, json!({}))
}

pub fn apart() -> Value {
    let term = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

/// A ReadWriteOnce claim, and the fields of a pod that uses it.
pub fn claim() -> (Value, Value) {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    (
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}),
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}),
    )
}

pub fn list(items: &[Value]) -> String {
    format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": items}))
}

/// Writes a file into the folder in which the program runs. Each test has names of its own.
pub fn write(name: &str, content: impl AsRef<[u8]>) {
    std::fs::write(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), content).unwrap();
}

/// A dump of a cluster, a minute after a workload was applied and then a command run. `more` is more of the scenario.
pub fn live(workload: &Value, command: &str, more: &str) -> Value {
    let steps = ["apply -f web.json", command, "get deploy,rs,sts,pods -A -o json"].into_iter().zip([0, 20, 60]);
    let steps: String = steps.map(|(line, at)| format!("[[step]]\nat = '{at}s'\nrun = 'kubectl {line}'\n")).collect();
    let stream =
        rollsim("simulate - -o watch", &format!("until = '61s'\n{more}\n{steps}[files]\n'web.json' = '{workload}'"))
            .ok();
    let last: Value = serde_json::from_str(stream.lines().last().unwrap()).unwrap();
    serde_json::from_str(last["stdout"].as_str().unwrap()).unwrap()
}

/// An object with its metadata's name and further top-level fields.
pub fn object(version: &str, kind: &str, name: &str, fields: Value) -> Value {
    patched(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}}), fields)
}

pub fn patched(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

/// A budget for the pods of [`web`].
pub fn budget(spec: Value) -> Value {
    let spec = patched(json!({"selector": {"matchLabels": {"app": "web"}}}), spec);
    object("policy/v1", "PodDisruptionBudget", "web", json!({"spec": spec}))
}
