//! Hints under topology-mode Auto. Every Node counts towards the shares, so these stories play in turn.
//!
//! The numbers leave no ties between zones, which upstream breaks at random.

use anyhow::{Result, ensure};
use e2e::{NodeBuilder, PodBuilder, ServiceBuilder, ZONE_LABEL, eventually, exact, node, pod, service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::json;

use super::twins::{Side, Story, Twins};

const MODE: &str = "service.kubernetes.io/topology-mode";
const OLDER_MODE: &str = "service.kubernetes.io/topology-aware-hints";

/// How many endpoints serve the zones a, b and c.
type Counts = [usize; 3];
const OFF: Counts = [0, 0, 0];

#[tokio::test]
async fn auto_hints_match_upstream() -> Result<()> {
    let mut twins = Twins::start(12).await?;
    // The counts are exact only in one slice.
    twins.ours.restart(&["--max-endpoints-per-slice=12", "--small-slices=false"]).await?;
    let uncounted = [
        node("control").label("node-role.kubernetes.io/control-plane", ""),
        node("master").label("node-role.kubernetes.io/master", "true").zone("d"),
        node("down").ready(false),
    ];
    twins.create_nodes(&uncounted).await?;
    twins.create_nodes(&[node("a").zone("a").cpu("5"), node("b").zone("b").cpu("3000m")]).await?;
    let story = twins.story("auto").await?;
    story.step("zone c joins", async |side| join(side, node("c").zone("c").cpu("2")).await).await?;

    hints_follow_the_shares_as_a_service_grows(&story).await?;
    only_ready_endpoints_count_and_each_needs_a_zone(&story).await?;
    annotations_and_field_take_precedence_in_order(&story).await?;
    families_and_slices_are_counted_rightly(&twins.story("families").await?).await?;
    hints_stay_until_a_zone_passes_its_maximum(&story).await?;
    unusable_nodes_turn_hints_off(&story).await?;
    hints_that_no_check_accepts_still_settle(&twins.story("lopsided").await?).await
}

fn auto(name: &str) -> ServiceBuilder {
    service(name).annotation(MODE, "Auto")
}

fn in_zone_c(index: u32) -> PodBuilder {
    pod("web", index).on("c")
}

fn counts<'a>(slices: impl IntoIterator<Item = &'a EndpointSlice>) -> Counts {
    let hints = slices.into_iter().flat_map(exact::endpoints).flat_map(|endpoint| &endpoint.hints);
    let zones: Vec<_> = hints.flat_map(|hints| hints.for_zones.iter().flatten()).collect();
    ["a", "b", "c"].map(|name| zones.iter().filter(|zone| zone.name == name).count())
}

async fn check_counts(side: &Side, expected: Counts) -> Result<()> {
    let found = counts(&side.slices("web").await?);
    ensure!(found == expected, "the hints are {found:?}, not {expected:?}");
    Ok(())
}

async fn expect(side: &Side, expected: Counts) -> Result<()> {
    side.exact().await?;
    eventually("the hints", || check_counts(side, expected)).await
}

/// Creates a Node, and waits until the controller shows that it knows the Node.
async fn join(side: &Side, node: NodeBuilder) -> Result<()> {
    let witness = format!("on-{}", node.name());
    side.nodes().create(&node).await?;
    side.deploy(service(&witness), [pod(&witness, 0).on(node.name())]).await?;
    side.exact().await
}

async fn hints_follow_the_shares_as_a_service_grows(story: &Story) -> Result<()> {
    story.step("no Pods", async |side| side.create_service(&auto("web")).await).await?;
    // At 5 and 6 the minimums add up to too many. At 4, zone b's minimum rests on how floats round.
    let expected = [
        OFF,
        OFF,
        OFF,
        [2, 1, 1],
        OFF,
        OFF,
        [3, 2, 2],
        [4, 2, 2],
        [4, 3, 2],
        [5, 3, 2],
        [5, 3, 3],
        [6, 3, 3],
    ];
    for (index, counts) in (0..).zip(expected) {
        story
            .step(&format!("{} Pods", index + 1), async |side| {
                side.create_pod(&in_zone_c(index)).await?;
                expect(side, counts).await
            })
            .await?;
    }
    story
        .both(async |side| {
            let enabled = side.wait_for_event("web", "TopologyAwareHintsEnabled").await?;
            let disabled = side.wait_for_event("web", "TopologyAwareHintsDisabled").await?;
            ensure!([enabled.type_, disabled.type_] == ["Normal", "Warning"].map(|it| Some(it.to_owned())));
            Ok(())
        })
        .await
}

async fn only_ready_endpoints_count_and_each_needs_a_zone(story: &Story) -> Result<()> {
    let changes = [
        ("a Pod without a zone", in_zone_c(11).on("control"), OFF),
        ("which is not ready", in_zone_c(11).on("control").ready(false), [5, 3, 3]),
        ("as before", in_zone_c(11), [6, 3, 3]),
    ];
    for (what, replacement, counts) in changes {
        story
            .step(what, async |side| {
                side.delete_pod("web-11").await?;
                side.create_pod(&replacement).await?;
                expect(side, counts).await
            })
            .await?;
    }
    Ok(())
}

async fn annotations_and_field_take_precedence_in_order(story: &Story) -> Result<()> {
    let (by_share, by_field) = ([6, 3, 3], [0, 0, 12]);
    let settings = [
        (Some("Auto"), None, Some("PreferClose"), by_share),
        (Some("Disabled"), None, Some("PreferClose"), by_field),
        (None, Some("auto"), Some("PreferClose"), by_share),
        (None, Some("Disabled"), None, OFF),
        (Some("auto"), None, None, by_share),
        (Some("AUTO"), None, None, OFF),
        (Some("Auto"), None, None, by_share),
    ];
    for (mode, older_mode, field, counts) in settings {
        let patch = json!({
            "metadata": {"annotations": {MODE: mode, OLDER_MODE: older_mode}},
            "spec": {"trafficDistribution": field},
        });
        story
            .step(&patch.to_string(), async |side| {
                side.patch_service("web", patch.clone()).await?;
                expect(side, counts).await
            })
            .await?;
    }
    story
        .step("Auto wins even where it gives no hints", async |side| {
            side.deploy(
                auto("few").spec(json!({"trafficDistribution": "PreferClose"})),
                [pod("few", 0).on("a")],
            )
            .await?;
            side.exact().await?;
            ensure!(counts(&side.slices("few").await?) == OFF);
            Ok(())
        })
        .await
}

async fn families_and_slices_are_counted_rightly(story: &Story) -> Result<()> {
    let pods = (0..30).map(|index| match index {
        0..2 => in_zone_c(index).ips(&[&format!("10.1.0.{index}"), &format!("fd00::1:{index}")]),
        _ => in_zone_c(index),
    });
    story
        .step("three IPv4 slices get hints, and two IPv6 endpoints none", async |side| {
            side.deploy(auto("web").dual_stack(), pods.clone()).await?;
            expect(side, [15, 9, 6]).await
        })
        .await?;
    story
        .step("one slice changes", async |side| {
            side.set_ready("web-20", false).await?;
            side.exact().await?;
            let found = counts(&side.slices("web").await?);
            let bounds = [13..=16, 8..=11, 5..=8];
            ensure!(
                bounds.iter().zip(&found).all(|(bound, count)| bound.contains(count)),
                "hints: {found:?}"
            );
            Ok(())
        })
        .await
}

async fn hints_stay_until_a_zone_passes_its_maximum(story: &Story) -> Result<()> {
    story
        .step("zone b grows a little", async |side| {
            let before = side.only_slice("web").await?;
            join(side, node("b2").zone("b").cpu("700m")).await?;
            side.annotate("web", "note", Some("resync")).await?;
            side.barrier.pass().await?;
            ensure!(side.only_slice("web").await? == before, "the slice was written");
            Ok(())
        })
        .await?;
    story
        .step("a write for another reason brings fresh hints", async |side| {
            side.patch_service("web", json!({"metadata": {"labels": {"team": "shop"}}})).await?;
            expect(side, [5, 4, 3]).await
        })
        .await?;
    story
        .step("zone c grows a lot", async |side| {
            join(side, node("c2").zone("c").cpu("10")).await?;
            expect(side, [3, 2, 7]).await
        })
        .await
}

async fn unusable_nodes_turn_hints_off(story: &Story) -> Result<()> {
    let expect_soon =
        async |side: &Side, counts| side.prod_upstream_until(async || check_counts(side, counts).await).await;
    for spoiler in [node("no-zone"), node("no-cpu").zone("a").cpu("0")] {
        story
            .step(spoiler.name(), async |side| {
                side.nodes().create(&spoiler).await?;
                expect_soon(side, OFF).await?;
                side.nodes().delete(spoiler.name()).await?;
                expect_soon(side, [3, 2, 7]).await
            })
            .await?;
    }
    story
        .step("only one zone is left", async |side| {
            for name in ["a", "b", "b2"] {
                side.nodes().patch(name, json!({"metadata": {"labels": {ZONE_LABEL: "c"}}})).await?;
            }
            side.prod_upstream_until(async || side.check_exact(12).await.and(check_counts(side, OFF).await))
                .await
        })
        .await
}

async fn hints_that_no_check_accepts_still_settle(story: &Story) -> Result<()> {
    story
        .step("shares of 90, 5 and 5 percent", async |side| {
            for name in ["a", "b", "b2", "c", "c2"] {
                side.nodes().delete(name).await?;
            }
            for (zone, cpu) in [("a", "90"), ("b", "5"), ("c", "5")] {
                join(side, node(&format!("new-{zone}")).zone(zone).cpu(cpu)).await?;
            }
            let pods = (0..10).map(|index| pod("web", index).on(if index == 0 { "new-b" } else { "new-a" }));
            side.deploy(auto("web"), pods).await?;
            expect(side, [9, 1, 0]).await
        })
        .await?;
    // Zone a is over its maximum of 8. Upstream rewrites the slice on every sync.
    let before = story.ours.only_slice("web").await?;
    story
        .step("the Service is touched", async |side| side.annotate("web", "note", Some("resync")).await)
        .await?;
    ensure!(story.ours.only_slice("web").await? == before, "the slice was written");
    Ok(())
}
