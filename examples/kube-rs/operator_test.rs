//! The operator against a whole cluster that starts in milliseconds, and whose clock the test moves.

use std::{error::Error, time::Duration};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, Config, CustomResourceExt,
    api::{Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
    runtime::wait::await_condition,
};
use rollsim::{Scenario, Server};
use serde_json::json;

use super::{Phase, Site, SiteSpec};

const CLUSTER: &str = r#"
[[image]]
name = "blog:broken"
ready_in = "never"
"#;

#[tokio::test]
async fn a_site_whose_new_image_never_gets_ready_is_stalled_after_ten_minutes() -> Result<(), Box<dyn Error>> {
    let server = Server::start(&Scenario::from_toml(CLUSTER)?)?;
    let kubeconfig = Kubeconfig::from_yaml(server.kubeconfig())?;
    let client = Client::try_from(Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?)?;
    Api::<CustomResourceDefinition>::all(client.clone()).create(&PostParams::default(), &Site::crd()).await?;
    tokio::spawn(super::run(client.clone()));

    let sites = Api::<Site>::default_namespaced(client);
    sites.create(&PostParams::default(), &Site::new("blog", SiteSpec { image: "blog:1".into(), replicas: 2 })).await?;
    wait_for(&sites, Phase::Progressing).await?;
    server.advance(Duration::from_secs(2))?;
    wait_for(&sites, Phase::Ready).await?;

    sites.patch("blog", &PatchParams::default(), &Patch::Merge(json!({"spec": {"image": "blog:broken"}}))).await?;
    wait_for(&sites, Phase::Progressing).await?;
    server.advance(Duration::from_secs(10 * 60 + 1))?;
    wait_for(&sites, Phase::Stalled).await?;

    let why = server.why("pod/blog@newest")?;
    assert!(why.contains("image (blog:1 → blog:broken) in the pod template of deployment/blog"), "{why}");
    Ok(())
}

/// The operator runs on the real clock, so the test waits for it before it moves the simulated one.
async fn wait_for(sites: &Api<Site>, phase: Phase) -> Result<(), Box<dyn Error>> {
    let has_phase = |site: Option<&Site>| site.and_then(|it| it.status.as_ref()).is_some_and(|it| it.phase == phase);
    tokio::time::timeout(Duration::from_secs(30), await_condition(sites.clone(), "blog", has_phase)).await??;
    Ok(())
}
