//! What keeps long sessions cheap changes no result, and too many pods are refused before any is made.

use crate::folder::{Folder, WEB};

#[test]
fn a_long_history_of_unfinished_rollouts_still_counts() {
    let mut lines = vec!["kubectl create deployment web --image=web:1 --replicas=4".to_string(), "run".into()];
    for version in 2..=40 {
        lines.push(format!("kubectl set image deployment/web web=bad:{version}\nwait 5s"));
    }
    let revisions = "kubectl get rs -o custom-columns=REVISION:.metadata.annotations.deployment\\\\.kubernetes\\\\.io/revision,\
                     IMAGE:.spec.template.spec.containers[0].image,PODS:.spec.replicas";
    let folder = Folder::with("history", &[("s.toml", "image = [{ name = 'bad:*', ready_in = 'never' }]")]);
    let sets_after = |more: &str| -> Vec<String> {
        folder.write("typed", &format!("{}\n{more}\nrun\n{revisions}", lines.join("\n")));
        let printed = folder.expect("rollsim shell s.toml < typed", 0, &[]);
        let rows = printed.rsplit("PODS\n").next().unwrap().lines().filter(|row| !row.starts_with("note"));
        rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    };
    let has = |sets: &[String], row: &str| sets.iter().any(|it| it == row);

    let sets = sets_after("kubectl set image deployment/web web=bad:3");
    assert!(sets.len() == 40 && has(&sets, "41 bad:3 2") && has(&sets, "1 web:1 3"), "a rollback: {sets:?}");
    let sets = sets_after("kubectl set image deployment/web web=web:2");
    assert!(sets.len() == 11 && has(&sets, "41 web:2 4") && has(&sets, "31 bad:31 0"), "pruning: {sets:?}");
    let sets = sets_after("kubectl scale rs --all --replicas=1");
    let pods: u32 = sets.iter().map(|row| row.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum();
    assert_eq!(pods, 4 + 1, "scaling by hand: {sets:?}");
}

#[test]
fn the_pods_of_all_workloads_count_toward_the_limit() {
    let big = |name: &str| WEB.replace("web", name).replace("spec:\n  sel", "spec:\n  replicas: 300000\n  sel");
    let agent = |number| {
        let set = WEB.replace("web", &format!("agent-{number}")).replace("Deployment", "DaemonSet");
        format!("---\n{}", set.replace("strategy", "updateStrategy"))
    };
    let agents: String = (0..501).map(agent).collect();
    let nodes = "node = [{ name = 'node', count = 1000 }]";
    let files = [
        ("big.yaml", &*format!("{}---\n{}", big("a"), big("b"))),
        ("agents.yaml", &agents),
        ("start.toml", &format!("{nodes}\nstart = {{ files = ['agents.yaml'] }}")),
        ("step.toml", &format!("{nodes}\nstep = [{{ run = 'kubectl create -f agents.yaml' }}]")),
    ];
    let folder = Folder::with("limit", &files);
    folder.expect("rollsim plan big.yaml", 2, &["ask for 600000 pods, and the limit is 500000"]);
    for command in ["plan agents.yaml --nodes 1000", "simulate start.toml", "simulate step.toml"] {
        folder.expect(&format!("rollsim {command}"), 2, &["ask for 501000 pods, and the limit is 500000"]);
    }
}
