//! `--help`: the verbs and flags that are simulated, which are fewer than the real tools have.

use super::{
    action::Action,
    call::{Call, Outcome},
    kubectl::columns::align,
    line::Line,
    verbs,
};

/// A verb, what it does, and the arguments of an example.
type Entry = (&'static str, &'static str, &'static str);

const KUBECTL: &[Entry] = &[
    ("annotate", "Add, change or remove annotations", "deployment/web owner=shop"),
    ("apply", "Create objects from a file, or merge it into them", "-f web.yaml"),
    ("autoscale", "Create an autoscaler for a workload", "deployment/web --min=2 --max=8 --cpu=80%"),
    ("cordon", "Keep new pods off a node", "node-1"),
    ("create", "Create objects from a file", "-f web.yaml"),
    ("create configmap", "Create a ConfigMap", "settings --from-literal=mode=fast"),
    ("create cronjob", "Create a CronJob", "backup --image=backup:1 --schedule='0 3 * * *'"),
    ("create deployment", "Create a Deployment", "web --image=web:1 --replicas=3 --dry-run=client -o yaml"),
    ("create job", "Create a Job", "migrate --image=migrate:1"),
    ("create namespace", "Create a namespace", "shop"),
    ("create poddisruptionbudget", "Limit how many pods may be evicted", "web --selector=app=web --min-available=2"),
    ("create priorityclass", "Create a PriorityClass", "urgent --value=1000"),
    ("create resourcequota", "Limit what a namespace may use", "limits --hard=pods=5"),
    ("create secret generic", "Create a Secret", "login --from-file=password.txt"),
    ("create serviceaccount", "Create a ServiceAccount", "web"),
    ("delete", "Delete objects, and wait until they have gone", "pod web@oldest"),
    ("describe", "Show an object in detail, with its Events", "deployment/web"),
    ("diff", "Show what applying a file would change", "-f web.yaml"),
    ("drain", "Cordon a node and evict its pods", "node-1 --ignore-daemonsets"),
    ("edit", "Change an object in an editor", "deployment/web"),
    ("events", "List Events, oldest first", "--for deployment/web"),
    ("explain", "Describe a kind's fields", "deployment.spec.strategy"),
    ("expose", "Create a Service for a workload", "deployment/web --port=80"),
    ("get", "List objects, or watch them change", "pods -w"),
    ("label", "Add, change or remove labels", "pod web@newest tier=front"),
    ("logs", "Show what has happened to a container", "deployment/web"),
    ("patch", "Change some fields of an object", r#"deployment/web -p '{"spec":{"minReadySeconds":10}}'"#),
    ("replace", "Put a file's objects in the place of the live ones", "-f web.yaml"),
    ("rollback", "Take a DeploymentConfig back to an earlier version", "app --to-version=1"),
    ("rollout cancel", "Stop a DeploymentConfig's rollout", "dc/app"),
    ("rollout history", "List a workload's revisions", "deployment/web"),
    ("rollout latest", "Start a rollout of a DeploymentConfig", "dc/app"),
    ("rollout pause", "Keep changes to the template from starting a rollout", "deployment/web"),
    ("rollout restart", "Replace every pod, with the same version", "deployment/web"),
    ("rollout resume", "Let a paused rollout go on", "deployment/web"),
    ("rollout retry", "Try a DeploymentConfig's failed rollout again", "dc/app"),
    ("rollout status", "Wait until a rollout is complete", "deployment/web"),
    ("rollout undo", "Roll out an earlier revision", "deployment/web --to-revision=1"),
    ("run", "Create one pod", "test --image=web:1"),
    ("scale", "Set a workload's replicas", "deployment/web --replicas=5"),
    ("set env", "Change environment variables, which starts a rollout", "deployment/web MODE=fast"),
    ("set image", "Change a container's image, which starts a rollout", "deployment/web web=web:2"),
    ("set resources", "Change requests and limits, which starts a rollout", "deployment/web --requests=cpu=200m"),
    (
        "set triggers",
        "Roll a workload out whenever an image tag changes",
        "deployment/web --from-image=web:latest -c web",
    ),
    ("tag", "Point a tag of an image stream at an image", "example.com/app:2 app:latest"),
    ("taint", "Add or remove a node's taints", "nodes node-1 gpu=true:NoSchedule"),
    ("uncordon", "Let a node take new pods again", "node-1"),
    ("wait", "Wait for a condition", "deployment/web --for=condition=Available"),
];

const HELM: &[Entry] = &[
    ("history", "List a release's revisions", "shop"),
    ("install", "Install a chart as a new release", "shop chart.yaml --wait"),
    ("list", "List the releases", "--all"),
    ("rollback", "Take a release back to an earlier revision", "shop 1"),
    ("status", "Show the state of a release", "shop"),
    ("uninstall", "Delete a release and its objects", "shop"),
    ("upgrade", "Change a release to another chart", "shop chart.yaml --atomic"),
];

pub struct Help(String);

impl Action for Help {
    fn run(&self, call: &mut Call) -> Outcome {
        call.task.stdout += &self.0;
        Ok(())
    }
}

fn entry(program: &str, verb: &str) -> Option<&'static Entry> {
    if program == "helm" { HELM } else { KUBECTL }.iter().find(|it| it.0 == verb)
}

/// A line for each verb that begins with these words.
fn listing(program: &str, start: &str) -> String {
    let mut names: Vec<&str> = verbs(program).filter(|it| it.starts_with(start)).collect();
    names.sort_unstable();
    let line = |name: &&str| format!("  {name}\t{}\n", entry(program, name).map_or("", |it| it.1));
    align(&names.iter().map(line).collect::<String>(), 0, 2)
}

/// For a line that names no verb, or only the first word of some.
pub fn of_program(line: &Line) -> Option<Help> {
    let start = line.leading_words() + " ";
    let (program, list) = (line.program, listing(line.program, start.trim_start()));
    let text = format!("The simulated commands of {program}:\n\n{list}\n`{program} COMMAND --help` shows its flags.\n");
    (!list.is_empty()).then_some(Help(text))
}

impl Help {
    pub fn of_verb(program: &str, verb: &str, parser: &clap::Command) -> Self {
        let mut text = String::new();
        if let Some((_, purpose, example)) = entry(program, verb) {
            text += &format!("{purpose}.\n\nExample:\n  {program} {verb} {example}\n\n");
        }
        text += "Simulated flags:\n";
        for flag in parser.get_arguments() {
            let Some(long) = flag.get_long() else { continue };
            let short = flag.get_short().map_or("   ".into(), |letter| format!("-{letter},"));
            let value = if flag.get_action().takes_values() { "=VALUE" } else { "" };
            text += &format!("  {short} --{long}{value}\n");
        }
        text += "  -n, --namespace=VALUE\n";
        if super::writing::creates(verb) {
            text += "      --dry-run=client|server\n  -o, --output=yaml|json|name\n";
        }
        let others = listing(program, &format!("{verb} "));
        Self(if others.is_empty() { text } else { format!("{text}\nSee also:\n{others}") })
    }
}
