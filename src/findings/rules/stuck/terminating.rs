//! A deleted pod that never goes.

use std::sync::Arc;

use crate::{
    api::{Kind, Object},
    findings::{Certainty, Finding, Fix, RuleContext, story},
    simulation::Simulation,
    workloads::pods_of,
};

pub struct Terminating {
    pod: Arc<Object>,
    pub clause: String,
    cause: String,
    /// Its node is only taken to be down.
    inferred: bool,
}

pub fn find(simulation: &Simulation, subject: &Object) -> Option<Terminating> {
    let store = simulation.cluster.store();
    let one = |pod: &Arc<Object>| {
        let node =
            store.find(Kind::Node, "", &pod.pod()?.node).filter(|it| it.node().is_some_and(|node| !node.is_up()));
        let cause = match (node, &pod.meta.finalizers[..]) {
            (Some(node), _) => {
                format!("{} is down, so no kubelet confirms that the pod has stopped", node.short_path())
            }
            (None, []) => return None,
            (None, finalizers) => format!("nothing removes the pod's finalizer {}", finalizers.join(", ")),
        };
        let clause = format!("{} stays Terminating", pod.short_path());
        Some(Terminating { pod: pod.clone(), clause, cause, inferred: node.is_some_and(|it| it.is_assumed()) })
    };
    pods_of(store, subject.id).filter(|it| it.meta.is_deleting()).find_map(one)
}

impl Terminating {
    /// Adds the pod to a finding, with the way to make it go.
    pub fn add_to(self, cx: &RuleContext, finding: &mut Finding) {
        let Self { pod, clause, cause, inferred } = self;
        finding.is_held = finding.short_message == clause;
        finding.why.push(if finding.is_held { cause } else { format!("{clause}: {cause}") });
        if inferred {
            finding.certainty = Certainty::Likely;
            finding
                .why
                .push("the node is not in the dump; it is taken to be down because the pod is long overdue".into());
            finding.check.extend(pod.pod().map(|it| story::line("get", &format!("node/{}", it.node), "", &[])));
        }
        if cx.store().get(pod.id).is_none() {
            return;
        }
        finding.fixes.push(if pod.meta.finalizers.is_empty() {
            Fix::run([story::command("delete", &pod, &["--force", "--grace-period=0"])])
                .but("safe only if the node is really off, since otherwise two copies run")
        } else {
            Fix::run([story::command("patch", &pod, &["--type=merge", "-p", r#"{"metadata":{"finalizers":null}}"#])])
                .but("skips the clean-up that the finalizer stands for")
        });
    }
}
