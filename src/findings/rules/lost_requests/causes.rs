//! Why requests are lost in each way, and the changes that would save them.

use serde_json::json;

use crate::{
    api::{Container, Id, Object, Pod, human_duration, seconds},
    apiserver::WriteKind,
    environment::Traffic,
    findings::{
        Finding, Fix, RuleContext,
        context::{container_field, pod_field},
        fix::container_setting,
    },
    math::traffic::Loss,
    scenario::Setting,
    simulation::{Listing, ServiceTraffic},
    workloads::workload_of,
};

pub struct Explanation {
    pub why: Vec<String>,
    /// The workload and its field that are to blame.
    pub blame: Option<(Id, String)>,
    /// With its label.
    pub fix: Option<(String, Vec<Setting>)>,
}

impl Explanation {
    fn new(why: String) -> Self {
        Self { why: vec![why], blame: None, fix: None }
    }

    pub fn add_to(self, cx: &RuleContext, finding: &mut Finding) {
        finding.why.extend(self.why);
        if let Some((workload, field)) = self.blame.filter(|_| finding.field.is_none()) {
            finding.blame(cx, workload, &field);
        }
        finding.fixes.extend(self.fix.map(|(label, settings)| Fix::set(label, settings)));
    }
}

/// A pod that has lost requests, with the container that they went to.
struct Loser<'a> {
    object: &'a Object,
    pod: &'a Pod,
    container: &'a Container,
    place: usize,
    workload: &'a Object,
}

impl<'a> Loser<'a> {
    fn of(cx: &RuleContext<'a>, listing: &Listing) -> Option<Self> {
        let object = cx.server().known(listing.pod)?;
        let (pod, workload) = (object.pod()?, workload_of(cx.server(), object.id).unwrap_or(object));
        Some(Self {
            object,
            pod,
            container: pod.spec.all_containers().nth(listing.container)?,
            place: listing.container,
            workload,
        })
    }

    fn blame(&self, key: &str) -> Option<(Id, String)> {
        Some((self.workload.id, container_field(self.workload, self.place, key)?))
    }

    fn grace_setting(&self, seconds: i64) -> Vec<Setting> {
        Setting::all(
            self.workload,
            &[(&pod_field(self.workload, "terminationGracePeriodSeconds"), &seconds.to_string())],
        )
    }

    /// A preStop sleep until proxies have moved on and the last request has ended, with a grace period to hold it.
    fn pre_stop(&self, cx: &RuleContext, traffic: &Traffic, explanation: &mut Explanation) {
        let sleep = (traffic.lag + traffic.takes).as_secs() as i64 + 3;
        explanation.blame = self.blame("lifecycle.preStop");
        if cx.now.compiled.inputs.planned.as_ref().is_some_and(|it| it.has_old) {
            let is_mended = self
                .workload
                .pod_spec()
                .and_then(|it| it.all_containers().nth(self.place))
                .is_some_and(|it| it.pre_stop_seconds() >= sleep - 3);
            let advice = if is_mended {
                "the new version's preStop sleep ends this".into()
            } else {
                format!("add a preStop sleep of {sleep}s to end this")
            };
            return explanation
                .why
                .push(format!("{advice}, but only from the next rollout on: the old pods stop as they were made"));
        }
        let hook = json!({"sleep": {"seconds": sleep}});
        let Some(mut settings) = container_setting(self.workload, self.place, "lifecycle.preStop", &hook) else {
            return;
        };
        let mut label = format!("a preStop sleep of {sleep}s");
        if self.pod.spec.grace < sleep + 2 {
            label += &format!(" with a grace period of {}s", sleep + 10);
            settings.extend(self.grace_setting(sleep + 10));
        }
        explanation.fix = Some((label, settings));
    }
}

pub fn explain(cx: &RuleContext, traffic: &ServiceTraffic, loss: Loss) -> Option<Explanation> {
    let loser = || Loser::of(cx, traffic.first_loser(loss)?);
    match loss {
        Loss::NoEndpoint => Some(no_endpoint(cx, traffic)),
        Loss::NotListening => Some(not_listening(cx, traffic, traffic.first_loser(loss)?)),
        Loss::Stopped => Some(stopped(cx, &traffic.traffic, &loser()?)),
        Loss::Cut => Some(cut(cx, &traffic.traffic, &loser()?)),
    }
}

fn no_endpoint(cx: &RuleContext, traffic: &ServiceTraffic) -> Explanation {
    let loser =
        traffic.routes.last().and_then(|it| Loser::of(cx, &it.0)).filter(|it| it.pod.spec.readiness_gates.is_empty());
    let (Some(register_in), Some(loser)) = (traffic.traffic.register_in, loser) else {
        return Explanation::new("the Service had no ready pod to send them to".into());
    };
    let mut explanation =
        Explanation::new(format!("the load balancer needs {} to register a new pod", human_duration(register_in)));
    explanation
        .why
        .push("with no readiness gate, the rollout does not wait for that before it deletes an old pod".into());
    let field = pod_field(loser.workload, "readinessGates");
    let gate = json!([{"conditionType": "example.com/registered"}]).to_string();
    explanation.fix =
        Some(("the load balancer's readiness gate".into(), Setting::all(loser.workload, &[(&field, &gate)])));
    Explanation { blame: Some((loser.workload.id, field)), ..explanation }
}

pub fn not_listening(cx: &RuleContext, traffic: &ServiceTraffic, listing: &Listing) -> Explanation {
    let Some(loser) = Loser::of(cx, listing) else { return Explanation::new("a ready pod did not answer".into()) };
    let (pod, spec) = (loser.object.short_path(), traffic.service.service().map(|it| &it.spec));
    if spec.is_some_and(|it| it.publish_not_ready_addresses) {
        return Explanation::new(format!(
            "the Service has publishNotReadyAddresses, so {pod} gets requests before it is ready"
        ));
    }
    if loser.container.readiness_probe.is_some() {
        let why =
            format!("{pod} stopped answering, and gets requests until its readiness probe has failed often enough");
        return Explanation { blame: loser.blame("readinessProbe"), ..Explanation::new(why) };
    }
    let mut explanation = Explanation::new(format!(
        "{pod} has no readiness probe, so it is ready and gets requests while it does not answer"
    ));
    let port = spec.and_then(|it| it.ports.first()?.target_in(&loser.pod.spec)).map(|it| it.1);
    let probe = json!({"tcpSocket": {"port": port}, "periodSeconds": 2});
    explanation.fix = container_setting(loser.workload, loser.place, "readinessProbe", &probe)
        .map(|it| ("a readiness probe".into(), it));
    Explanation { blame: loser.blame("readinessProbe"), ..explanation }
}

fn stopped(cx: &RuleContext, traffic: &Traffic, loser: &Loser) -> Explanation {
    let (pod, lag, sleep) =
        (loser.object.short_path(), human_duration(traffic.lag), loser.container.pre_stop_seconds());
    let is_graceful = loser.object.meta.deletion_grace_period_seconds.is_some()
        && cx.server().history(loser.object.id).any(|it| it.kind == WriteKind::Deleted { gone: false });
    let has_crashed = loser.pod.status.containers.get(loser.place).is_some_and(|it| it.restart_count > 0);
    if is_graceful && !has_crashed && seconds(sleep) >= traffic.lag && traffic.register_in.is_none() {
        return Explanation::new(format!(
            "with no ready pod left, proxies still sent them to {pod} when its preStop sleep ended"
        ));
    }
    if !is_graceful || has_crashed || seconds(sleep) >= traffic.lag {
        return Explanation::new(format!(
            "{pod} stopped without warning, and proxies need {lag} to follow the change of its endpoint"
        ));
    }
    let mut explanation = Explanation::new(match sleep {
        0 => format!("{pod} has no preStop sleep, so it stops answering as soon as it is deleted"),
        _ => format!("{pod} stops answering {sleep}s after it is deleted, when its preStop sleep ends"),
    });
    explanation.why.push(format!(
        "proxies go on sending to a deleted pod for {lag}, until they see that its endpoint has changed"
    ));
    loser.pre_stop(cx, traffic, &mut explanation);
    explanation
}

fn cut(cx: &RuleContext, traffic: &Traffic, loser: &Loser) -> Explanation {
    let (pod, takes) = (loser.object.short_path(), human_duration(traffic.takes));
    let exit = loser.pod.status.containers.get(loser.place).and_then(|it| it.last_exit());
    if !loser.object.meta.is_deleting() {
        return Explanation::new(format!("a request takes {takes}, and {pod} exited while some were under way"));
    }
    if exit.is_none_or(|it| it.exit_code != 137) {
        let mut explanation = Explanation::new(format!(
            "a request takes {takes}, and {pod} exits after SIGTERM without finishing those under way"
        ));
        loser.pre_stop(cx, traffic, &mut explanation);
        return explanation;
    }
    let grace = loser.pod.spec.grace;
    let mut explanation = Explanation::new(format!(
        "a request takes {takes}, and {pod} was killed when its grace period of {grace}s ran out"
    ));
    let longer = loser.container.pre_stop_seconds() + (traffic.lag + traffic.takes).as_secs() as i64 + 5;
    explanation.fix = Some((format!("a grace period of {longer}s"), loser.grace_setting(longer)));
    Explanation {
        blame: Some((loser.workload.id, pod_field(loser.workload, "terminationGracePeriodSeconds"))),
        ..explanation
    }
}
