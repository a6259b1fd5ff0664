//! The descriptions of nodes, budgets, quotas, LimitRanges, PriorityClasses and autoscalers.

use std::collections::BTreeSet;

use super::page::{Page, put};
use crate::{
    api::{
        Conditions, HorizontalPodAutoscaler, Limit, Node, Object, PodDisruptionBudget, ResourceQuota, Resources,
        human_age,
    },
    apiserver::ApiServer,
    clients::kubectl::columns::{cpu, node_roles, or, or_none},
};

impl Page {
    pub fn node(&mut self, object: &Object, node: &Node, server: &ApiServer) {
        put!(self, "Roles:\t{}", node_roles(object));
        self.marks(object);
        self.created(object);
        let taints =
            node.spec.taints.iter().map(|it| {
                format!("{}{}{}:{:?}", it.key, if it.value.is_empty() { "" } else { "=" }, it.value, it.effect)
            });
        self.list("Taints", taints);
        put!(self, "Unschedulable:\t{}", node.spec.unschedulable);
        self.conditions_in_full(&node.status.conditions);
        for (title, amounts) in [("Capacity", &node.status.capacity), ("Allocatable", &node.status.allocatable)] {
            if !amounts.0.is_empty() {
                put!(self, "{title}:");
                amounts.0.iter().for_each(|(name, amount)| put!(self, "  {name}:\t{amount}"));
            }
        }
        self.tenants(object.name(), node, server);
    }

    /// The pods that hold a share of a node, and the sum of their shares.
    fn tenants(&mut self, name: &str, node: &Node, server: &ApiServer) {
        let mut pods: Vec<_> = server.store().pods_on(name).filter(|(_, pod)| !pod.is_finished()).collect();
        pods.sort_by_key(|(object, _)| (&object.meta.namespace, object.name()));
        let shares = |resource: &str, requests: &Resources, limits: &Resources| {
            let percent = |milli: i64| i128::from(milli) * 100 / i128::from(node.room(resource).max(1));
            [requests, limits].map(|it| format!("{} ({}%)", it.of(resource), percent(it.of(resource).milli))).join("\t")
        };
        put!(self, "Non-terminated Pods:\t({} in total)", pods.len());
        put!(self, "  Namespace\tName\tCPU Requests\tCPU Limits\tMemory Requests\tMemory Limits\tAge");
        put!(self, "  ---------\t----\t------------\t----------\t---------------\t-------------\t---");
        let (mut requests, mut limits) = (Resources::default(), Resources::default());
        for (object, pod) in pods {
            let [cpu, memory] = ["cpu", "memory"].map(|it| shares(it, &pod.spec.requests, &pod.spec.limits));
            let age = human_age(server.now() - object.meta.created);
            put!(self, "  {}\t{}\t{cpu}\t{memory}\t{age}", object.meta.namespace, object.name());
            requests.add(&pod.spec.requests, 1);
            limits.add(&pod.spec.limits, 1);
        }
        put!(self, "Allocated resources:\n  (Total limits may be over 100 percent, i.e., overcommitted.)");
        put!(self, "  Resource\tRequests\tLimits\n  --------\t--------\t------");
        for resource in ["cpu", "memory", "ephemeral-storage"] {
            put!(self, "  {resource}\t{}", shares(resource, &requests, &limits));
        }
    }

    pub fn budget(&mut self, PodDisruptionBudget { spec, status }: &PodDisruptionBudget) {
        spec.min_available.into_iter().for_each(|amount| put!(self, "Min available:\t{amount}"));
        spec.max_unavailable.into_iter().for_each(|amount| put!(self, "Max unavailable:\t{amount}"));
        put!(self, "Selector:\t{}\nStatus:", or(spec.selector.as_ref(), "<unset>"));
        put!(
            self,
            "    Allowed disruptions:\t{}\n    Current:\t{}",
            status.disruptions_allowed,
            status.current_healthy
        );
        put!(self, "    Desired:\t{}\n    Total:\t{}", status.desired_healthy, status.expected_pods);
    }

    pub fn quota(&mut self, quota: &ResourceQuota, used: &Resources) {
        if !quota.spec.scopes.is_empty() {
            put!(self, "Scopes:\t{}", quota.spec.scopes.join(", "));
        }
        put!(self, "Resource\tUsed\tHard\n--------\t----\t----");
        quota.spec.hard.0.iter().for_each(|(name, hard)| put!(self, "{name}\t{}\t{hard}", used.of(name)));
    }

    pub fn limit_range(&mut self, limits: &[Limit]) {
        put!(self, "Type\tResource\tMin\tMax\tDefault Request\tDefault Limit\tMax Limit/Request Ratio");
        put!(self, "----\t--------\t---\t---\t---------------\t-------------\t-----------------------");
        for it in limits {
            let columns = [&it.min, &it.max, &it.default_request, &it.default, &it.max_limit_request_ratio];
            for name in columns.into_iter().flat_map(|column| column.0.keys()).collect::<BTreeSet<_>>() {
                put!(self, "{}\t{name}\t{}", it.kind, columns.map(|column| or(column.0.get(name), "-")).join("\t"));
            }
        }
    }

    pub fn priority_class(&mut self, object: &Object) {
        let word = |field| object.untyped(field).as_str().unwrap_or_default();
        put!(self, "Value:\t{}", object.untyped("value").as_i64().unwrap_or(0));
        put!(self, "GlobalDefault:\t{}", object.untyped("globalDefault") == true);
        put!(self, "PreemptionPolicy:\t{}\nDescription:\t{}", word("preemptionPolicy"), word("description"));
        let annotations: Vec<String> =
            object.meta.annotations.iter().map(|(key, value)| format!("{key}={value}")).collect();
        put!(self, "Annotations:\t{}", or_none(annotations.join(",")));
    }

    pub fn autoscaler(&mut self, object: &Object, autoscaler: &HorizontalPodAutoscaler) {
        let HorizontalPodAutoscaler { spec, status } = autoscaler;
        let target = &spec.scale_target_ref;
        self.marks(object);
        self.created(object);
        put!(self, "Reference:\t{}/{}\nMetrics:\t( current / target )", target.kind, target.name);
        if let Some((current, wanted)) = cpu(autoscaler) {
            let unit = if wanted.ends_with('%') { "  (as a percentage of request)" } else { "" };
            put!(self, "  resource cpu on pods{unit}:\t{current} / {wanted}");
        }
        put!(self, "Min replicas:\t{}\nMax replicas:\t{}", spec.min_replicas, spec.max_replicas);
        put!(self, "{} pods:\t{} current / {} desired", target.kind, status.current_replicas, status.desired_replicas);
        self.conditions_in_full(&status.conditions);
    }

    fn conditions_in_full(&mut self, conditions: &Conditions) {
        if conditions.iter().next().is_some() {
            put!(self, "Conditions:\n  Type\tStatus\tReason\tMessage\n  ----\t------\t------\t-------");
            conditions.iter().for_each(|it| put!(self, "  {}\t{}\t{}\t{}", it.name, it.status, it.reason, it.message));
        }
    }
}
