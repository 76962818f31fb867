//! The four promises, on seeded random cases. `PROPTEST_CASES` sets how many.

use endpointslice_core::{Endpoint, Plan, Slice};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::brute_force::{best_layout, fewest_writes, order_allowance};
use crate::cases::{Case, FAMILIES};
use crate::fixtures::{Store, slice};

fn config() -> ProptestConfig {
    let cases =
        if std::env::var_os("PROPTEST_CASES").is_some() { ProptestConfig::default().cases } else { 3000 };
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    }
}

fn plan(case: &Case) -> Plan {
    case.set().plan(case.desired.clone(), case.existing.clone())
}

/// Puts finalizers on some slices. They cost writes, so the search for the fewest goes without.
fn with_finalizers(mut case: Case, seed: u64) -> Case {
    let mut rng = fastrand::Rng::with_seed(seed);
    for slice in case.existing.iter_mut().filter(|_| rng.u8(..5) == 0) {
        slice.finalizers.push("example.com/hold".into());
    }
    case
}

fn writes_in(plan: &Plan, family: endpointslice_core::AddressType) -> usize {
    plan.writes.iter().filter(|write| write.slice.address_type == family).count()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn plans_are_exact_and_final(seed: u64, port_changes: bool) {
        let case = with_finalizers(Case::random(seed, port_changes), seed);
        let mut store = Store::new(case.existing.clone());
        store.sync(&case.set(), &case.desired);
        let slices = store.slices();
        for (endpoint, ports) in &case.desired {
            prop_assert!(slices.iter().any(|slice| slice.ports == *ports && slice.endpoints.contains(endpoint)));
        }
        prop_assert_eq!(store.endpoints().count(), case.desired.len());
        let fit = |stored: &Slice| stored.endpoints.len() <= case.max && (&stored.labels, &stored.owners) == (&slice("", []).labels, &slice("", []).owners);
        prop_assert!(slices.iter().all(fit));
        for family in FAMILIES {
            let empty = slices.iter().filter(|slice| slice.address_type == family && slice.endpoints.is_empty());
            let expected = usize::from(case.placeholders && case.family(family).desired.is_empty());
            prop_assert_eq!(empty.map(|slice| slice.ports.len()).collect::<Vec<_>>(), vec![0; expected]);
        }
        prop_assert_eq!(store.sync(&case.set(), &case.desired).writes, []);
    }

    #[test]
    fn plans_are_as_short_as_the_best_that_a_search_finds(seed: u64) {
        let case = Case::random(seed, false);
        for family in FAMILIES {
            prop_assert_eq!(writes_in(&plan(&case), family), fewest_writes(&case.family(family)), "{}", family);
        }
    }

    #[test]
    fn of_the_shortest_plans_one_that_leaves_the_fewest_slices_is_chosen(seed: u64) {
        let case = Case::random(seed, false).family(FAMILIES[0]);
        let mut store = Store::new(case.existing.clone());
        store.sync(&case.set(), &case.desired);
        let slices = store.slices().iter().filter(|slice| !slice.endpoints.is_empty()).count();
        prop_assert_eq!(slices, best_layout(&case).slices);
    }

    #[test]
    fn port_changes_stay_within_the_stated_bound(seed: u64) {
        let case = Case::random(seed, true);
        for family in FAMILIES {
            let (part, writes) = (case.family(family), writes_in(&plan(&case), family));
            let fewest = fewest_writes(&part);
            prop_assert!((fewest..=fewest + order_allowance(&part)).contains(&writes), "{family}: {writes} against {fewest}");
        }
    }

    #[test]
    fn every_single_write_is_safe(seed: u64, port_changes: bool) {
        let case = with_finalizers(Case::random(seed, port_changes), seed);
        let holds = |store: &Store, wanted: &Endpoint| store.endpoints().any(|copy| copy.address() == wanted.address());
        let mut store = Store::new(case.existing.clone());
        for write in plan(&case).writes {
            let before = store.clone();
            store.apply(&write);
            let part = case.family(write.slice.address_type);
            for (wanted, _) in &part.desired {
                prop_assert!(holds(&store, wanted) || !holds(&before, wanted), "{wanted} was dropped");
            }
            let any_ready = |store: &Store| store.endpoints().any(|copy| copy.is_ready() && copy.address().address_type() == write.slice.address_type);
            let ends_ready = part.desired.iter().any(|(endpoint, _)| endpoint.is_ready());
            prop_assert!(any_ready(&store) || !any_ready(&before) || !ends_ready, "no ready endpoint after {write:?}");
        }
    }

    #[test]
    fn the_same_input_in_any_order_gives_the_same_plan(seed: u64, port_changes: bool) {
        let case = Case::random(seed, port_changes);
        let mut reversed = case.clone();
        reversed.desired.reverse();
        reversed.existing.reverse();
        prop_assert_eq!(plan(&case), plan(&reversed));
    }
}
