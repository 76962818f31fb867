//! The comparison can fail.

use anyhow::Result;
use e2e::{Signal, node, pod, service};
use serde_json::{Value, from_value, json};

use super::twins::Twins;
use super::view::{TRIGGER_TIME, view};

#[tokio::test]
async fn comparison_sees_every_field_that_is_not_chance() -> Result<()> {
    let twins = Twins::start(100).await?;
    twins.create_nodes(&[node("node-0").zone("a")]).await?;
    let story = twins.story("shop").await?;
    let web = service("web").spec(json!({"trafficDistribution": "PreferClose"}));
    let named = pod("web", 0).spec(json!({"hostname": "first", "subdomain": "web"}));
    story.step("both work", async |side| side.deploy(web.clone(), [named.clone()]).await).await?;

    let slice = story.ours.only_slice("web").await?;
    let ignored = ["/uid", "/resourceVersion", "/generation", "/creationTimestamp", &escape(TRIGGER_TIME)];
    let mut seen = 0;
    for pointer in leaves(&json!(slice), "") {
        let is_chance = pointer.contains("managedFields") || ignored.iter().any(|it| pointer.ends_with(it));
        let is_constant = pointer == "/apiVersion" || pointer == "/kind";
        if !is_chance && !is_constant {
            let mut altered = json!(slice);
            altered.pointer_mut(&pointer).map(alter).expect("the leaf exists");
            assert_ne!(
                view(&[from_value(altered)?]),
                view(std::slice::from_ref(&slice)),
                "{pointer} is overlooked"
            );
            seen += 1;
        }
    }
    assert!(seen >= 20, "only {seen} fields were tried");
    assert_ne!(view(&[slice.clone(), slice.clone()]), view(&[slice]), "a duplicate is overlooked");

    twins.ours.controller.stop(Signal::KILL).await?;
    story.both(async |side| side.set_ready("web-0", false).await).await?;
    story.upstream.exact().await?;
    let report = story.compare().await.expect_err("one controller is dead").to_string();
    assert!(report.contains("only upstream") && report.contains(r#""ready":false"#), "{report}");
    Ok(())
}

fn escape(key: &str) -> String {
    key.replace('/', "~1")
}

/// The JSON pointers of all scalars.
fn leaves(value: &Value, at: &str) -> Vec<String> {
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, it)| leaves(it, &format!("{at}/{}", escape(key)))).collect()
        }
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(index, it)| leaves(it, &format!("{at}/{index}"))).collect()
        }
        _ => vec![at.to_owned()],
    }
}

fn alter(value: &mut Value) {
    *value = match &*value {
        Value::Bool(flag) => json!(!flag),
        Value::String(text) => json!(format!("{text}x")),
        number => json!(number.as_i64().unwrap_or_default() + 1),
    };
}
