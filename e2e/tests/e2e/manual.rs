//! The manual's Rust code compiles and runs as it stands. `build.rs` cuts it out.

macro_rules! block {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name));
    };
}

#[test]
fn every_block_is_run_here() {
    let names = include_str!(concat!(env!("OUT_DIR"), "/blocks.txt"));
    assert!(!names.is_empty());
    for name in names.lines() {
        assert!(include_str!("manual.rs").contains(&format!("block!({name:?})")), "no test runs {name}");
    }
}

mod readme {
    block!("endpointslice-controller-README-1.rs");

    #[tokio::test]
    async fn the_handle_publishes_both_machines() -> Result<(), Box<dyn std::error::Error>> {
        let plane = e2e::ControlPlane::start().await?;
        let shop = plane.namespace("shop").await?;
        publish(plane.client()).await?;
        assert_eq!(shop.slices("database").await?.iter().flat_map(e2e::exact::endpoints).count(), 2);
        Ok(())
    }
}

mod declaring {
    block!("docs-library-1.rs");

    #[tokio::test]
    async fn both_machines_are_published_under_their_owner() -> Result<(), Error> {
        let (publishing, memory) = Publishing::in_memory(endpointslice_controller::Config::new("test"))?;
        let mut service = Service::default();
        service.metadata.name = Some("database".into());
        service.metadata.uid = Some("uid".into());
        assert_eq!(publish(&publishing, &service).await?.endpoints, 2);
        assert_eq!(memory.slices()[0].owners[0].kind, "Service");
        Ok(())
    }
}

mod backends {
    use endpointslice_controller::{Config, Publishing};

    block!("docs-library-2.rs");

    #[tokio::test]
    async fn all_three_are_published() -> Result<(), Error> {
        let (publishing, _) = Publishing::in_memory(Config::new("test"))?;
        let web = publishing.put_set(&publishing.set_builder("shop", "web", &[])?.build()?, []).await?;
        three_backends(&web).await?;
        assert_eq!(web.published().await?.endpoints, 3);
        Ok(())
    }
}

mod running {
    use endpointslice_controller::{Endpoint, Ports};

    block!("docs-library-3.rs");
    // Its imports would clash with those above.
    mod monitoring {
        block!("docs-library-4.rs");

        pub fn has_written_once(publishing: &Publishing) -> bool {
            is_ready(publishing) && counters(publishing)[0] == ("writes", 1)
        }
    }

    #[tokio::test]
    async fn the_leader_writes_and_releases_its_lease() -> Result<(), Box<dyn std::error::Error>> {
        let plane = e2e::ControlPlane::start().await?;
        let shop = plane.namespace("shop").await?;
        let work = async |publishing: Publishing| {
            let set = publishing.set_builder("shop", "web", &[]).unwrap().build().unwrap();
            let web =
                publishing.put_set(&set, [(Endpoint::new("192.0.2.1"), Ports::default())]).await.unwrap();
            web.published().await.unwrap();
            let is_shown = || async {
                anyhow::ensure!(monitoring::has_written_once(&publishing));
                Ok(())
            };
            e2e::eventually("its health and figures", is_shown).await.unwrap();
        };
        run(plane.client(), work).await?;
        assert_eq!(shop.slices("web").await?.len(), 1);
        assert_eq!(
            plane.kubectl(&["get", "lease", "machines", "-o", "jsonpath={.spec.holderIdentity}"]).await?,
            ""
        );
        Ok(())
    }
}

mod unit_test {
    block!("docs-library-5.rs");
}

mod plan {
    block!("docs-library-6.rs");

    #[test]
    fn it_creates_a_slice_and_then_has_nothing_to_do() -> Result<(), Box<dyn std::error::Error>> {
        let (verbs, slices): (Vec<Verb>, Vec<EndpointSlice>) = writes(&[])?.into_iter().unzip();
        assert_eq!((verbs, writes(&slices)?), (vec![Verb::Create], vec![]));
        Ok(())
    }
}
