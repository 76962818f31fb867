//! Plays the same steps to kube-controller-manager and to our binary, each on its own API server, and
//! compares their slices after every step.

mod auto_hints;
mod endpoints;
mod endpoints_objects;
mod improvements;
mod ownership;
mod ports;
mod random;
mod sensitivity;
mod slices;
mod twins;
mod view;

use anyhow::Result;
use e2e::node;

use self::twins::{Twins, stories};

/// These stories share a pair of control planes, which take longer to start than a story does to play.
#[tokio::test]
async fn written_stories_give_the_same_slices_as_upstream() -> Result<()> {
    let twins = Twins::start(4).await?;
    twins.create_nodes(&[node("node-0").zone("a"), node("node-1").zone("b"), node("zoneless")]).await?;
    twins
        .play(stories![
            ownership::selector_matches_exact_labels_in_its_namespace,
            ownership::services_without_selector_or_of_type_external_name_get_no_slices,
            ownership::other_managers_slices_are_untouched,
            ownership::slices_of_a_namesake_or_no_owner_are_deleted_not_reused,
            ownership::service_being_deleted_gets_no_creates,
            ownership::terminating_namespace_is_no_error,
            ownership::outside_edits_and_deletes_are_repaired,
            slices::slices_hold_one_family_and_at_most_the_maximum,
            slices::long_names_are_cut,
            slices::labels_follow_the_service,
            slices::family_without_endpoints_has_one_placeholder,
            slices::trigger_time_names_the_change,
            ports::service_ports_become_slice_ports,
            ports::named_ports_resolve_per_pod,
            ports::named_ports_resolve_in_sidecars,
            ports::order_and_count_of_ports_do_not_matter,
            endpoints::only_unfinished_pods_with_an_address_are_published,
            endpoints::pods_may_share_an_address_or_a_name,
            endpoints::addresses_are_canonical,
            endpoints::conditions_follow_readiness_and_termination,
            endpoints::zone_and_hostname_are_set_where_they_apply,
            endpoints::pod_on_an_absent_node_is_left_out,
            endpoints::traffic_distribution_hints_ready_endpoints,
        ])
        .await?;

    for cluster in [&twins.upstream, &twins.ours] {
        let refusals = [("resource", "endpointslices"), ("code", "403"), ("dry_run", "")];
        let count = cluster.plane.metrics().await?.sum("apiserver_request_total", &refusals);
        assert!(count >= 1.0, "the create in the terminating namespace was never tried");
        // Events would not tell: that namespace refuses new ones, and the API server records some of its own.
        for complaint in ["terminating-namespace-is-no-error/web", "because it is being terminated"] {
            assert_eq!(cluster.controller.lines_with(complaint), [""; 0]);
        }
    }
    Ok(())
}
