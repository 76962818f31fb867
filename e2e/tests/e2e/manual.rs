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

mod plan {
    block!("docs-library-1.rs");

    #[test]
    fn it_creates_a_slice_and_then_has_nothing_to_do() -> Result<(), Box<dyn std::error::Error>> {
        let (verbs, slices): (Vec<Verb>, Vec<EndpointSlice>) = writes(&[])?.into_iter().unzip();
        assert_eq!((verbs, writes(&slices)?), (vec![Verb::Create], vec![]));
        Ok(())
    }
}
