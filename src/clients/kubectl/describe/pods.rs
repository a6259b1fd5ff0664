//! The description of a pod, and of a pod template.

use serde_json::Value;

use super::page::{Date, Page, put};
use crate::{
    api::{Effect, Object, Pod, PodSpec, Template, Time, Toleration, human_age},
    clients::{jsonpath::plain, kubectl::columns::or_none},
};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Page {
    pub fn template(&mut self, template: &Template) {
        put!(self, "Pod Template:");
        self.labels("  Labels", &template.metadata.labels);
        if !template.metadata.annotations.is_empty() {
            self.annotations("  Annotations", &template.metadata.annotations);
        }
        if let Some(account) = template.spec.json()["serviceAccountName"].as_str() {
            put!(self, "  Service Account:\t{account}");
        }
        self.containers(&template.spec, &Value::Null, ("  ", "   "));
        self.volumes(&template.spec, ("  ", "   "));
        self.placement(&template.spec, "  ");
    }

    pub fn pod(&mut self, object: &Object, pod: &Pod, now: Time) {
        let status = &object.to_json()["status"];
        put!(self, "Priority:\t{}", pod.spec.priority());
        if !pod.spec.priority_class_name.is_empty() {
            put!(self, "Priority Class Name:\t{}", pod.spec.priority_class_name);
        }
        put!(self, "Node:\t{}{}", or_none(&pod.node), if pod.is_scheduled() { "/" } else { "" });
        if let Some(started) = pod.status.started {
            put!(self, "Start Time:\t{}", Date::of(started).rfc1123());
        }
        self.marks(object);
        match object.meta.deletion_timestamp.filter(|_| !pod.is_finished()) {
            Some(end) => {
                put!(self, "Status:\tTerminating (lasts {})", human_age(now - end));
                put!(self, "Termination Grace Period:\t{}s", object.meta.deletion_grace_period_seconds.unwrap_or(0));
            }
            None => put!(self, "Status:\t{:?}", pod.status.phase),
        }
        if let Some(reason) = &pod.status.reason {
            put!(self, "Reason:\t{reason}");
        }
        match pod.status.ip {
            Some(ip) => put!(self, "IP:\t{ip}\nIPs:\n  IP:\t{ip}"),
            None => put!(self, "IP:\t\nIPs:\t<none>"),
        }
        self.controlled_by(object);
        self.containers(&pod.spec, status, ("", "  "));
        if !pod.spec.readiness_gates.is_empty() {
            put!(self, "Readiness Gates:\n  Type\tStatus");
            for name in pod.spec.readiness_gates.iter().map(|it| &it.condition_type) {
                put!(
                    self,
                    "  {name} \t{} ",
                    pod.status.conditions.get(name).map_or("<none>".into(), |it| it.status.to_string())
                );
            }
        }
        if status["conditions"].is_array() {
            put!(self, "Conditions:\n  Type\tStatus");
            items(&status["conditions"])
                .for_each(|it| put!(self, "  {} \t{} ", plain(&it["type"]), plain(&it["status"])));
        }
        self.volumes(&pod.spec, ("", "  "));
        put!(self, "QoS Class:\t{}", pod.spec.qos_class());
        self.placement(&pod.spec, "");
    }

    /// The indents are those of the heading and of each name.
    fn containers(&mut self, spec: &PodSpec, status: &Value, (outer, inner): (&str, &str)) {
        let lists = [
            ("Init Containers", "initContainers", "initContainerStatuses"),
            ("Containers", "containers", "containerStatuses"),
        ];
        for (title, list, statuses) in lists.into_iter().filter(|it| items(&spec.json()[it.1]).next().is_some()) {
            put!(self, "{outer}{title}:");
            for container in items(&spec.json()[list]) {
                put!(self, "{inner}{}:", plain(&container["name"]));
                self.container(container, items(&status[statuses]).find(|it| it["name"] == container["name"]));
            }
        }
    }

    fn container(&mut self, container: &Value, status: Option<&Value>) {
        let image = plain(&container["image"]);
        match status {
            Some(_) => put!(self, "    Container ID:\t\n    Image:\t{image}\n    Image ID:\t"),
            None => put!(self, "    Image:\t{image}"),
        }
        for (title, field) in [("Port", "containerPort"), ("Host Port", "hostPort")] {
            let port = |it: &Value| {
                format!("{}/{}", it[field].as_i64().unwrap_or(0), it["protocol"].as_str().unwrap_or("TCP"))
            };
            let ports: Vec<_> = items(&container["ports"]).map(port).collect();
            put!(self, "    {title}{}:\t{}", if ports.len() > 1 { "s" } else { "" }, or_none(ports.join(", ")));
        }
        for (title, field) in [("Command", "command"), ("Args", "args")] {
            self.block(title, items(&container[field]).map(|word| plain(word).replace('\n', "\n      ")), false);
        }
        status.into_iter().for_each(|status| self.state(status));
        for (title, field) in [("Limits", "limits"), ("Requests", "requests")] {
            let amounts = container["resources"][field].as_object().into_iter().flatten();
            self.block(title, amounts.map(|(name, amount)| format!("{name}:\t{}", plain(amount))), false);
        }
        for (title, field) in
            [("Liveness", "livenessProbe"), ("Readiness", "readinessProbe"), ("Startup", "startupProbe")]
        {
            container.get(field).into_iter().for_each(|it| put!(self, "    {title}:\t{}", probe(it)));
        }
        self.block("Environment", items(&container["env"]).map(variable), true);
        let mount = |it: &Value| {
            let mode = if it["readOnly"] == true { "ro" } else { "rw" };
            format!("{} from {} ({mode})", plain(&it["mountPath"]), plain(&it["name"]))
        };
        self.block("Mounts", items(&container["volumeMounts"]).map(mount), true);
    }

    /// A heading inside a container, and its lines.
    fn block(&mut self, title: &str, lines: impl Iterator<Item = String>, even_if_empty: bool) {
        let lines: String = lines.map(|line| format!("\n      {line}")).collect();
        if !lines.is_empty() {
            put!(self, "    {title}:{lines}");
        } else if even_if_empty {
            put!(self, "    {title}:\t<none>");
        }
    }

    fn state(&mut self, status: &Value) {
        const DETAILS: [(&str, &str); 4] =
            [("Reason", "reason"), ("Exit Code", "exitCode"), ("Started", "startedAt"), ("Finished", "finishedAt")];
        let kinds = [("Running", "running"), ("Waiting", "waiting"), ("Terminated", "terminated")];
        for ((heading, key), (title, field)) in
            [("State", "state"), ("Last State", "lastState")].into_iter().flat_map(|it| kinds.map(|kind| (it, kind)))
        {
            let Some(state) = status[key].get(field) else { continue };
            put!(self, "    {heading}:\t{title}");
            for (title, text) in DETAILS.iter().filter_map(|(title, field)| Some((title, plain(state.get(field)?)))) {
                put!(self, "      {title}:\t{}", text.parse().map_or(text.clone(), |time| Date::of(time).rfc1123()));
            }
        }
        put!(self, "    Ready:\t{}", if status["ready"] == true { "True" } else { "False" });
        put!(self, "    Restart Count:\t{}", status["restartCount"]);
    }

    fn volumes(&mut self, spec: &PodSpec, (outer, inner): (&str, &str)) {
        put!(self, "{outer}Volumes:{}", if spec.volumes.is_empty() { "\t<none>" } else { "" });
        for volume in &spec.volumes {
            put!(self, "{inner}{}:", volume.name);
            for (kind, source) in &volume.source {
                put!(self, "    Type:\t{}", capitalized(kind));
                let fields = source.as_object().into_iter().flatten();
                fields.for_each(|(field, value)| put!(self, "    {}:\t{}", capitalized(field), plain(value)));
            }
        }
    }

    fn placement(&mut self, spec: &PodSpec, indent: &str) {
        self.labels(&format!("{indent}Node-Selectors"), &spec.node_selector);
        self.list(&format!("{indent}Tolerations"), spec.tolerations.iter().map(toleration));
    }
}

fn capitalized(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

fn variable(variable: &Value) -> String {
    let from = &variable["valueFrom"];
    let key_of =
        |what: &str, it: &Value| format!("<set to the key '{}' {what} '{}'>", plain(&it["key"]), plain(&it["name"]));
    let value = (from.get("secretKeyRef").map(|it| key_of("in secret", it)))
        .or(from.get("configMapKeyRef").map(|it| key_of("of config map", it)))
        .or(from.get("fieldRef").map(|it| format!(" (v1:{})", plain(&it["fieldPath"]))));
    format!("{}:\t{}", plain(&variable["name"]), value.unwrap_or_else(|| plain(&variable["value"])))
}

fn probe(probe: &Value) -> String {
    let action = if let Some(get) = probe.get("httpGet") {
        let scheme = get["scheme"].as_str().unwrap_or("http").to_lowercase();
        format!("http-get {scheme}://{}:{}{}", plain(&get["host"]), plain(&get["port"]), plain(&get["path"]))
    } else if let Some(exec) = probe.get("exec") {
        format!("exec [{}]", items(&exec["command"]).map(plain).collect::<Vec<_>>().join(" "))
    } else if let Some(socket) = probe.get("tcpSocket") {
        format!("tcp-socket :{}", plain(&socket["port"]))
    } else {
        format!("grpc <pod>:{} {}", plain(&probe["grpc"]["port"]), plain(&probe["grpc"]["service"]))
    };
    let [delay, timeout, period, success, failure] =
        ["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"]
            .map(|field| probe[field].as_i64().unwrap_or(0));
    format!("{action} delay={delay}s timeout={timeout}s period={period}s #success={success} #failure={failure}")
}

fn toleration(it: &Toleration) -> String {
    let parts = [
        (!it.value.is_empty()).then(|| format!("={}", it.value)),
        (it.effect != Effect::Any).then(|| format!(":{:?}", it.effect)),
        (it.operator == "Exists").then(|| " op=Exists".into()),
        it.toleration_seconds.map(|seconds| format!(" for {seconds}s")),
    ];
    format!("{}{}", it.key, parts.into_iter().flatten().collect::<String>()).trim_start().into()
}
