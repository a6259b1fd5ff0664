//! The tables that `kubectl get` and k9s ask for.

use serde_json::{Value, json};

use crate::{
    api::{Object, Time, human_age},
    apiserver::{ApiServer, custom::PrinterColumn, rest::Resource},
    clients::{
        columns,
        jsonpath::{Path, plain},
    },
};

/// The real server's columns for each kind. A cell is what the simulated kubectl prints under that title, or else what
/// is at the path after `=`. `+` marks a column for `-o wide`, and `#` one whose cells are numbers.
const COLUMNS: &[(&str, &str)] = &[
    ("Pod", "Name|Ready|Status|Restarts|Age|+IP|+Node|+Nominated Node|+Readiness Gates"),
    ("Deployment", "Name|Ready|#Up-to-date|#Available|Age|+Containers|+Images|+Selector"),
    ("ReplicaSet", "Name|#Desired|#Current|#Ready|Age|+Containers|+Images|+Selector"),
    ("ReplicationController", "Name|#Desired|#Current|#Ready|Age|+Containers|+Images|+Selector"),
    ("DeploymentConfig", "Name|#Revision|#Desired|#Current|Triggered By"),
    ("StatefulSet", "Name|Ready|Age|+Containers|+Images"),
    (
        "DaemonSet",
        "Name|#Desired|#Current|#Ready|#Up-to-date|#Available|Node Selector|Age|+Containers|+Images|+Selector",
    ),
    ("Job", "Name|Status|Completions|Duration|Age|+Containers|+Images|+Selector"),
    ("CronJob", "Name|Schedule|Timezone|Suspend|#Active|Last Schedule|Age|+Containers|+Images|+Selector"),
    ("ControllerRevision", "Name|Controller|#Revision|Age"),
    (
        "Node",
        "Name|Status|Roles|Age|Version|+Internal-IP=.status.addresses[?(@.type==\"InternalIP\")].address|\
         +External-IP=.status.addresses[?(@.type==\"ExternalIP\")].address|+OS-Image=.status.nodeInfo.osImage|\
         +Kernel-Version=.status.nodeInfo.kernelVersion|+Container-Runtime=.status.nodeInfo.containerRuntimeVersion",
    ),
    (
        "PersistentVolumeClaim",
        "Name|Status|Volume|Capacity|Access Modes|StorageClass|VolumeAttributesClass|Age|+VolumeMode=.spec.volumeMode",
    ),
    (
        "PersistentVolume",
        "Name|Capacity=.spec.capacity.storage|Access Modes|Reclaim Policy=.spec.persistentVolumeReclaimPolicy|Status|\
         Claim=.spec.claimRef.name|StorageClass=.spec.storageClassName|\
         VolumeAttributesClass=.spec.volumeAttributesClassName|Reason=.status.reason|Age|+VolumeMode=.spec.volumeMode",
    ),
    ("ResourceQuota", "Name|Request|Limit|Age"),
    ("PodDisruptionBudget", "Name|Min Available|Max Unavailable|#Allowed Disruptions|Age"),
    ("HorizontalPodAutoscaler", "Name|Reference|Targets|MinPods|#MaxPods|#Replicas|Age"),
    ("ImageStream", "Name|Image Repository|Tags|Updated"),
    ("ConfigMap", "Name|#Data|Age"),
    ("Secret", "Name|Type|#Data|Age"),
    ("ServiceAccount", "Name|#Secrets=.secrets[*]|Age"),
    ("Namespace", "Name|Status|Age"),
    ("Service", "Name|Type|Cluster-IP|External-IP|Port(s)|Age|+Selector=.spec.selector"),
    ("Endpoints", "Name|Endpoints=.subsets[*].addresses[*].ip|Age"),
    ("EndpointSlice", "Name|AddressType=.addressType|Ports=.ports[*].port|Endpoints=.endpoints[*].addresses[*]|Age"),
    (
        "Event",
        "Last Seen|Type|Reason|Object|+Subobject=.involvedObject.fieldPath|+Source=.source.component|Message|\
         +First Seen=.firstTimestamp|+Count=.count|+Name",
    ),
    ("Lease", "Name|Holder=.spec.holderIdentity|Age"),
    (
        "Ingress",
        "Name|Class=.spec.ingressClassName|Hosts=.spec.rules[*].host|Address=.status.loadBalancer.ingress[*].ip|Ports|Age",
    ),
    ("IngressClass", "Name|Controller=.spec.controller|Parameters=.spec.parameters.name|Age"),
    ("NetworkPolicy", "Name|Pod-Selector=.spec.podSelector.matchLabels|Age"),
    ("RoleBinding", "Name|Role=.roleRef.name|Age"),
    ("ClusterRoleBinding", "Name|Role=.roleRef.name|Age"),
    ("PriorityClass", "Name|Value=.value|Global-Default=.globalDefault|Age|PreemptionPolicy=.preemptionPolicy"),
    (
        "StorageClass",
        "Name|Provisioner=.provisioner|ReclaimPolicy=.reclaimPolicy|VolumeBindingMode=.volumeBindingMode|\
         AllowVolumeExpansion=.allowVolumeExpansion|Age",
    ),
    ("Role", "Name|Created At"),
    ("ClusterRole", "Name|Created At"),
    ("LimitRange", "Name|Created At"),
    ("CustomResourceDefinition", "Name|Created At"),
];

/// A Table without its `apiVersion` and `metadata`. `attached` gives what a row holds of its object.
pub fn of<'a>(
    server: &ApiServer,
    resource: &Resource,
    objects: impl Iterator<Item = &'a Object>,
    attached: impl Fn(&Object) -> Value,
) -> Value {
    let own = resource.custom.as_ref().map_or(&[][..], |custom| &custom.additional_printer_columns);
    let listed = COLUMNS.iter().find(|(kind, _)| *kind == resource.kind && resource.custom.is_none());
    let usual = listed.map_or(if own.is_empty() { "Name|Age" } else { "Name" }, |(_, columns)| columns);
    let usual: Vec<Column> = usual.split('|').map(Column::read).collect();

    let needs_json = !own.is_empty() || usual.iter().any(|column| column.path.is_some());

    let mut rows = Vec::new();
    for object in objects {
        let printed = columns::of(object, true, server);
        let json = match resource.custom {
            _ if !needs_json => Value::Null,
            Some(_) => resource.render(server, object),
            None => object.encode(),
        };
        let mut cells: Vec<Value> = usual.iter().map(|it| it.cell(object, &printed, &json, server.now())).collect();
        cells.extend(own.iter().map(|column| columns::custom_cell(column, &json, server.now())));
        rows.push(json!({"cells": cells, "object": attached(object)}));
    }
    let define = |it: &PrinterColumn| json!({"name": it.name, "type": it.type_name, "format": it.format, "description": it.description, "priority": it.priority});
    let definitions: Value =
        usual.iter().map(|it| it.definition(&resource.kind)).chain(own.iter().map(define)).collect();
    json!({"kind": "Table", "columnDefinitions": definitions, "rows": rows})
}

struct Column {
    title: &'static str,
    wide: bool,
    numeric: bool,
    path: Option<Path>,
}

impl Column {
    fn read(text: &'static str) -> Self {
        let (head, path) = text.split_once('=').map_or((text, None), |(head, path)| (head, path.parse().ok()));
        Self { title: head.trim_start_matches(['+', '#']), wide: head.contains('+'), numeric: head.contains('#'), path }
    }

    fn definition(&self, kind: &str) -> Value {
        let type_name = match self.title {
            "Desired" | "Current" | "Active" | "Allowed Disruptions" | "Value" => "integer",
            // The real server is not consistent here.
            "Ready" | "Up-to-date" | "Available" if self.numeric && kind != "Deployment" => "integer",
            "Suspend" | "Global-Default" => "boolean",
            "Created At" => "date",
            _ => "string",
        };
        let format = if self.title == "Name" { "name" } else { "" };
        json!({"name": self.title, "type": type_name, "format": format, "description": "", "priority": u8::from(self.wide)})
    }

    fn cell(&self, object: &Object, printed: &columns::Row, json: &Value, now: Time) -> Value {
        if let Some((_, cell)) = printed.iter().find(|(title, _)| title.eq_ignore_ascii_case(self.title)) {
            return cell.parse::<i64>().ok().filter(|_| self.numeric).map_or_else(|| json!(cell), Value::from);
        }
        let found = self.path.as_ref().map(|path| path.select(json)).unwrap_or_default();
        match (self.title, found.as_slice()) {
            ("Name", _) => json!(object.name()),
            ("Created At", _) => json!(object.meta.created),
            ("Ports", _) if self.path.is_none() => json!(if json["spec"]["tls"].is_array() { "80, 443" } else { "80" }),
            _ if self.numeric => json!(found.len()),
            (_, [only @ (Value::Number(_) | Value::Bool(_))]) => json!(only),
            (_, [Value::Object(labels)]) => {
                json!(columns::or_none(columns::joined(labels.iter().map(|(key, it)| format!("{key}={}", plain(it))))))
            }
            (_, [Value::String(text)]) if let Ok(time) = text.parse::<Time>() => json!(human_age(now - time)),
            _ => json!(columns::or_none(columns::joined(found.into_iter().map(plain)))),
        }
    }
}
