//! Services whose selector is in their annotation.

use endpointslice_core::cluster::{Selector, SelectorError, Service};
use endpointslice_core::reconciler::{Finding, Object, Problem, ServiceRef, Services, Signal, TakeOver};
use endpointslice_core::{Labels, Verb};

use crate::objects::{labels, pod, service, unready, with};
use crate::world::{World, ms, outline};

fn annotated(selector: Option<&str>) -> Service {
    with(service("web"), |service| {
        service.selector = Labels::default();
        service.set_selector_annotation(selector);
    })
}

/// Three Pods whose slice another controller has written.
fn beside(delete_orphaned: bool) -> World {
    let mut world = World::web(3, 100, ms(0));
    (world.config.services, world.config.delete_orphaned) = (Services::Annotated, delete_orphaned);
    with(world, World::restart)
}

fn web(world: &mut World) -> ServiceRef {
    world.reconciler.poll_signal().unwrap().0
}

#[test]
fn beside_upstream_other_services_are_neither_written_nor_reported() {
    let mut world = beside(true);
    world.pod(with(pod("web", 0), |pod| pod.node = Some("gone".into())));
    world.put(Object::Slice(with(world.slices().remove(0), |slice| slice.endpoints.clear())));
    world.service(with(service("api"), |service| service.traffic_distribution = Some("PreferFar".into())));
    world.service(annotated(None));
    assert_eq!(world.run_for(ms(60_000)), []);
    assert_eq!((world.reconciler.figures(world.now).endpoints, world.findings), (0, vec![]));
}

#[test]
fn taking_over_and_giving_back_write_nothing() {
    let mut world = beside(true);
    world.service(annotated(Some("app=web")));
    assert_eq!(world.run_for(ms(60_000)), []);
    world.pod(unready(pod("web", 0)));
    assert_eq!(outline(&world.settle()), ["update 3"]);
    world.service(with(service("web"), |service| service.set_selector_annotation(Some("app=other"))));
    world.pod(unready(pod("web", 1)));
    assert_eq!(world.run_for(ms(60_000)), []);
    assert_eq!(world.findings.last(), Some(&Finding::AnnotationOverruled));
}

#[test]
fn a_service_counts_as_taken_over_only_once_its_slices_are_right() {
    let mut world = beside(false);
    world.pod(unready(pod("web", 0)));
    world.server.refuses = vec![Verb::Update];
    world.service(annotated(Some("app=web")));
    let web = web(&mut world);
    world.run_for(ms(1000));
    assert_eq!(world.reconciler.poll_take_over(world.now, &web), TakeOver::Pending);
    world.server.admit_all();
    world.run_for(ms(30_000));
    world.pod(unready(pod("web", 1)));
    assert_eq!(world.reconciler.poll_take_over(world.now, &web), TakeOver::Done);
    world.service(service("web"));
    assert_eq!(world.reconciler.poll_take_over(world.now, &web), TakeOver::NotAnnotated);
}

#[test]
fn a_faulty_selector_keeps_the_slices_even_where_orphans_are_deleted() {
    for text in ["", " \n", "app in (web", "app=web,"] {
        let mut world = beside(true);
        world.service(annotated(Some(text)));
        assert_eq!(world.run_for(ms(60_000)), []);
        assert_eq!(world.findings, [Finding::InvalidSelector(text.parse::<Selector>().unwrap_err())]);
    }
}

#[test]
fn a_misspelt_key_is_a_faulty_selector_and_another_tools_key_is_not() {
    for (key, is_misspelt) in [
        ("endpointslice-controller.io/selector", true),
        ("endpointslice-controller.k8s.io/Selector", true),
        ("endpoint-slice-controler/selecter", true),
        ("endpointslice-controller-selector", true),
        ("endpointslice/selector", true),
        ("example.com/selector", false),
        (Service::ENDPOINTS_OBJECT_ANNOTATION, false),
    ] {
        let mut world = beside(true);
        world.service(with(annotated(None), |it| it.set_annotations([(key, "app=web")].into_iter())));
        assert_eq!(world.run_for(ms(60_000)), []);
        let finding = Finding::InvalidSelector(SelectorError::MisspeltKey(key.into()));
        assert_eq!(world.findings.contains(&finding), is_misspelt, "{key}");
        assert_eq!(
            world.reconciler.figures(world.now).count(Problem::InvalidSelector),
            usize::from(is_misspelt)
        );
    }
}

#[test]
fn changes_to_an_annotated_services_endpoints_are_told_with_whether_they_withdraw() {
    let mut world = beside(false);
    world.service(annotated(Some("app=web")));
    world.settle();
    let mut told = |change: fn(&mut World)| {
        while world.reconciler.poll_signal().is_some() {}
        change(&mut world);
        world.settle();
        match world.reconciler.poll_signal() {
            Some((_, Signal::EndpointsChanged(priority))) => Some(priority.withdraws()),
            _ => None,
        }
    };
    assert_eq!(told(|world| world.pod(unready(pod("web", 3)))), Some(false));
    assert_eq!(told(|world| [unready(pod("web", 0)), pod("web", 3)].map(|it| world.pod(it))[0]), Some(true));
    assert_eq!(told(|world| world.remove(Object::Pod(pod("web", 0)))), Some(false));
    assert_eq!(told(|world| world.remove(Object::Pod(pod("web", 1)))), Some(true));
    assert_eq!(told(|world| world.pod(pod("other", 1))), None);
}

#[test]
fn losing_the_annotation_is_losing_a_selector() {
    for delete_orphaned in [false, true] {
        let mut world = beside(delete_orphaned);
        world.service(annotated(Some("app=web")));
        world.settle();
        world.service(annotated(None));
        assert_eq!(world.settle().len(), usize::from(delete_orphaned));
        assert_eq!(world.findings.contains(&Finding::AnnotationLost), !delete_orphaned);
    }
}

fn ready_pods(world: &mut World) -> Vec<String> {
    world.run_for(ms(60_000));
    let ready = world.endpoints().into_iter().filter(|it| it.is_ready());
    ready.map(|it| it.target().unwrap().name.to_string()).collect()
}

#[test]
fn a_frozen_service_loses_its_failed_pods_and_gains_none() {
    for annotation in [None, Some("app in (")] {
        let mut world = beside(false);
        world.service(annotated(Some("app=web")));
        world.service(annotated(annotation));
        world.pod(pod("web", 3));
        world.pod(unready(pod("web", 0)));
        world.remove(Object::Pod(pod("web", 1)));
        assert_eq!(ready_pods(&mut world), ["web-2"]);
        // Whoever edits the slices by hand is not undone.
        world.put(Object::Slice(with(world.slices().remove(0), |slice| drop(slice.endpoints.pop()))));
        assert_eq!(world.run_for(ms(60_000)), []);
    }
}

#[test]
fn after_a_restart_only_our_endpoints_object_shows_that_a_service_was_ours() {
    for services in [Services::Annotated, Services::All] {
        let mut world = beside(false);
        world.config.services = services;
        world.service(annotated(None));
        world.restart();
        world.remove(Object::Pod(pod("web", 1)));
        assert_eq!(world.run_for(ms(60_000)), []);
        let web = web(&mut world);
        assert_eq!(world.reconciler.poll_take_over(world.now, &web), TakeOver::Unknown);
        world.reconciler.handle_endpoints_object(world.now, &web, true);
        assert_eq!(ready_pods(&mut world), ["web-0", "web-2"]);
        assert_eq!(world.reconciler.figures(world.now).problems, [(web.clone(), Problem::AnnotationLost)]);
        world.reconciler.handle_endpoints_object(world.now, &web, false);
        world.remove(Object::Pod(pod("web", 0)));
        assert_eq!(world.run_for(ms(60_000)), []);
    }
}

#[test]
fn a_key_that_is_nearly_any_of_ours_is_reported_and_another_tools_is_not() {
    for (key, is_reported) in [
        ("endpointslice-controller/client-selecter", true),
        ("endpointslice-controller.io/max-zone-overload", true),
        ("client-namespace", true),
        ("endpointslice-controller/endpoint-object", true),
        ("endpointslice-controller/unheard-of", true),
        ("endpointslice-controller/selectors", true),
        ("example.com/client-selector", false),
        ("endpointslice.kubernetes.io/skip-mirror", false),
    ] {
        let mut world = World::web(1, 100, ms(0));
        world.service(with(service("web"), |it| it.set_annotations([(key, "x")].into_iter())));
        world.settle();
        assert_eq!(format!("{:?}", world.findings).contains(key), is_reported, "{key}");
    }
}

#[test]
fn a_selector_may_name_a_label_that_each_pod_has_for_itself() {
    let mut world = beside(false);
    for number in 0..3 {
        world.pod(with(pod("web", number), |pod| {
            pod.labels = labels([("app", "web"), ("index", &number.to_string()), ("note", "1:x")])
        }));
    }
    world.service(annotated(Some("app=web")));
    world.service(annotated(Some("index notin (0,2),note")));
    world.settle();
    assert_eq!(
        Vec::from_iter(world.endpoints().iter().map(|it| it.target().unwrap().name.clone())),
        ["web-1"]
    );
}

#[test]
fn an_error_points_at_the_fault() {
    let error = |text: &str| text.parse::<Selector>().unwrap_err();
    assert_eq!(
        error("app=web, track in stable").to_string(),
        r#"at character 19, expected an opening parenthesis but found "stable""#
    );
    assert!(error("app=wéb\u{1b}[0m").to_string().ends_with(r#"found "wéb\u{1b}[0m""#));
    assert!(error("a in (b").to_string().ends_with("but the selector ends"));
    assert_eq!(error(&"a,".repeat(10_000)), SelectorError::TooLong(20_000));
}

#[test]
fn only_plain_pairs_fit_a_services_own_selector() {
    let pairs = |text: &str| text.parse::<Selector>().unwrap().to_pairs().map_err(|it| it.to_string());
    assert_eq!(pairs("b==2, a in (1),b=2,c="), Ok(labels([("a", "1"), ("b", "2"), ("c", "")])));
    assert_eq!(
        [pairs("a=1,!b"), pairs("a=1,a=2"), pairs("a in (2,1)")],
        ["!b", "a=2", "a in (1,2)"].map(|it| Err(it.into()))
    );
}

#[test]
fn each_of_many_values_is_found_and_no_other() {
    let value = |number: usize| if number == 0 { String::new() } else { (number * number).to_string() };
    for count in 1..60 {
        let values: Vec<String> = (0..count).map(|number| value(2 * number)).collect();
        let selector: Selector = format!("k in ({})", values.join(",")).parse().unwrap();
        for number in 0..130 {
            let is_among = number % 2 == 0 && number < 2 * count;
            assert_eq!(selector.matches(&labels([("k", &value(number))])), is_among, "{selector} {number}");
        }
    }
}
