//! The indexed search must agree with a plain scan of every node, whatever came before.

use std::sync::Arc;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{failure::Failure, filters::Filters, node_cache::NodeCache, topology::Topology};
use crate::{
    api::{Body, Id, Labels, Meta, Object, Pod, PodSpec, Text, Time, Uid, text},
    apiserver::Store,
    environment::Placement,
};

#[derive(Clone, Debug)]
enum Move {
    SetNode { name: u32, cpu: u32, zone: u32, tainted: bool },
    RemoveNode(u32),
    Schedule { shape: usize, copies: usize },
    Terminate(usize),
    Remove(usize),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let node = (0..6_u32, 1..5_u32, 0..3_u32, prop::bool::weighted(0.2));
    let one = prop_oneof![
        3 => node.prop_map(|(name, cpu, zone, tainted)| Move::SetNode { name, cpu, zone, tainted }),
        1 => (0..6_u32).prop_map(Move::RemoveNode),
        6 => (0..10_usize, 1..4_usize).prop_map(|(shape, copies)| Move::Schedule { shape, copies }),
        1 => any::<usize>().prop_map(Move::Terminate),
        3 => any::<usize>().prop_map(Move::Remove),
    ];
    prop::collection::vec(one, 1..60)
}

fn node(name: u32, cpu: u32, zone: u32, tainted: bool) -> Arc<Object> {
    let taints = if tainted { json!([{"key": "gpu", "effect": "NoSchedule"}]) } else { json!([]) };
    let body = json!({"spec": {"taints": taints}, "status": {"allocatable": {"cpu": cpu, "pods": 4}}});
    let labels = Labels::from_iter([("host", text!("{name}")), ("zone", text!("{zone}"))]);
    let meta = Meta { uid: Uid(u64::from(name * 5 % 7), 1), labels, ..Meta::named(&Text::default(), text!("{name}")) };
    Arc::new(Object { id: Id(name), meta, body: Body::Node(serde_json::from_value(body).unwrap()) })
}

fn pod(id: u32, shape: usize) -> Arc<Object> {
    let term = |key| json!({"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": "1"}}}]});
    let mut spec = match shape {
        0 | 1 => json!({}),
        2 => json!({"nodeSelector": {"zone": "1"}}),
        3 => json!({"affinity": {"podAntiAffinity": term("host")}}),
        4 => json!({"affinity": {"podAffinity": term("zone")}}),
        5 => {
            json!({"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "1"}}}]})
        }
        6 => json!({"hostNetwork": true}),
        8 | 9 => {
            let rule = json!({"key": "app", "operator": if shape == 8 { "In" } else { "NotIn" }, "values": ["0", "2"]});
            let term = json!({"topologyKey": "zone", "labelSelector": {"matchExpressions": [rule]}});
            json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
        }
        _ => json!({"tolerations": [{"operator": "Exists"}]}),
    };
    let cpu = if shape == 2 { "500m" } else { "1" };
    spec["containers"] =
        json!([{"image": text!("{shape}"), "ports": [{"containerPort": 80}], "resources": {"requests": {"cpu": cpu}}}]);
    let meta = Meta { labels: Labels::from_iter([("app", text!("{}", shape % 2))]), ..Meta::default() };
    Arc::new(Object { id: Id(id), meta, body: Body::Pod(Pod::new(Arc::new(PodSpec::parse(spec).unwrap()))) })
}

/// Starts from nothing, and looks at every node.
fn scan(
    placement: Placement,
    nodes: &[Arc<Object>],
    bound: &[Arc<Object>],
    pod: &Arc<Object>,
) -> Result<Text, Failure> {
    let (mut node_cache, store, spec) = (NodeCache::new(placement), Store::default(), pod.pod_spec().unwrap());
    for node in nodes {
        node_cache.set_node(&node.meta.name, Some(node));
    }
    for pod in bound {
        node_cache.add_pod(pod);
    }
    let everyone = node_cache.bound.iter().map(|(id, _)| id);
    let topology = Topology::new(pod, spec, &node_cache, everyone.collect());
    let filters = Filters::new(pod, spec, &store, &node_cache, Some(&topology)).unwrap();
    let best = node_cache.all.iter().filter(|host| filters.check(host).is_ok()).min_by_key(|host| host.rank);
    best.map(|host| host.node.as_ref().unwrap().meta.name.clone())
        .ok_or_else(|| Failure::of_nodes(&node_cache, spec, &filters))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_search_agrees_with_a_scan(moves in moves(), pack: bool) {
        let placement = if pack { Placement::Pack } else { Placement::Spread };
        let (mut node_cache, mut ids) = (NodeCache::new(placement), 100..);
        let (mut nodes, mut bound) = (Vec::<Arc<Object>>::new(), Vec::<Arc<Object>>::new());
        for step in moves {
            match step {
                Move::SetNode { name, cpu, zone, tainted } => {
                    nodes.retain(|it| it.id != Id(name));
                    nodes.push(node(name, cpu, zone, tainted));
                    node_cache.set_node(&text!("{name}"), nodes.last());
                }
                Move::RemoveNode(name) => {
                    nodes.retain(|it| it.id != Id(name));
                    node_cache.set_node(&text!("{name}"), None);
                }
                Move::Schedule { shape, copies } => {
                    for mut pod in ids.by_ref().take(copies).map(|id| pod(id, shape)) {
                        let found = node_cache.search(&pod, pod.pod_spec().unwrap(), &Store::default(), &Default::default(), |_| 0);
                        let found = found.map(|pick| pick.name);
                        prop_assert_eq!(&found, &scan(placement, &nodes, &bound, &pod));
                        if let Ok(name) = found {
                            Arc::make_mut(&mut pod).edit_pod(|pod| pod.node = name);
                            node_cache.add_pod(&pod);
                            bound.push(pod);
                        }
                    }
                }
                Move::Terminate(_) | Move::Remove(_) if bound.is_empty() => {}
                Move::Terminate(which) => {
                    let which = which % bound.len();
                    Arc::make_mut(&mut bound[which]).meta.deletion_timestamp = Some(Time::START);
                    node_cache.add_pod(&bound[which]);
                }
                Move::Remove(which) => prop_assert!(node_cache.remove_pod(bound.remove(which % bound.len()).id)),
            }
        }
    }
}
