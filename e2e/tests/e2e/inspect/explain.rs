//! `explain` on a live cluster.

use anyhow::Result;
use e2e::{Controller, node, pod, service};

use super::{Run, grant_reading, plane_with_reader};

#[tokio::test]
async fn explain_says_why_each_pod_gets_no_traffic() -> Result<()> {
    let plane = plane_with_reader().await?;
    plane.nodes().create(&node("node-0").zone("a")).await?;
    plane.nodes().create(&node("node-1").zone("b")).await?;
    let shop = plane.namespace("shop").await?;
    let web = |index| pod("web", index).port("http", 8080);
    let troubled = [
        (web(10).ready(false), "not Ready"),
        (web(11).ips(&["fd00::1"]), "no IPv4 address"),
        (web(12).phase("Succeeded"), "finished"),
        (web(13).on("absent"), "absent does not exist"),
        (web(14).ips(&["169.254.1.1"]), "would refuse"),
        (pod("web", 15), "no TCP port named \"http\""),
        (web(16).label("app", "wep"), "app=wep in place of app=web"),
    ];
    shop.create_pods((0..3).map(web).chain(troubled.iter().map(|(pod, _)| pod.clone()))).await?;
    let auto = service("web").target_port("http").annotation("service.kubernetes.io/topology-mode", "Auto");
    shop.create_service(&auto).await?;
    let controller = Controller::ours(&plane).start().await?;
    shop.wait_until_exact().await?;
    drop(controller);

    let explain = |kubeconfig| Run::new(&plane, kubeconfig, &["explain", "web", "-n", "shop"]);
    let full = explain(plane.kubeconfig())?;
    assert_eq!(full.status, Some(0), "{full:#?}");
    for (pod, cause) in &troubled {
        full.assert_line(&[pod.name(), cause]);
    }
    full.assert_line(&["3 of 9", "web-0, web-1, web-2"]);
    full.assert_line(&["zone a: 4 ready, 2 hinted", "50%"]);
    full.assert_line(&["4/100 endpoints, 3 ready"]);
    full.assert_line(&["Up to date"]);
    assert!(!full.stdout.contains('\x1b'), "colour in a pipe");

    shop.set_ready("web-0", false).await?;
    let behind = explain(plane.kubeconfig())?;
    behind.assert_line(&["web-0", "still show it as ready"]);
    behind.assert_line(&["Out of date"]);

    let reader = grant_reading(&plane, Some("shop")).await?;
    let limited = explain(&reader)?;
    assert_eq!(limited.status, Some(0), "{limited:#?}");
    limited.assert_line(&["web-10", "not Ready"]);
    limited.assert_line(&["may not list Nodes", "Not checked"]);

    let absent = Run::new(&plane, &reader, &["explain", "absent", "-n", "shop"])?;
    assert!(absent.status == Some(2) && absent.stderr.contains("no Service \"absent\""), "{absent:#?}");
    Ok(())
}
