//! A real Prometheus, which scrapes and evaluates its rules every second.

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Port, Process};
use http::{Request, header};
use serde_json::{Value, json};

pub struct Prometheus {
    process: Process,
    client: kube::Client,
    _port: Port,
}

impl Prometheus {
    pub fn start(plane: &ControlPlane, scrapes: Vec<Value>, groups: Vec<Value>) -> Result<Self> {
        let sandbox = plane.sandbox();
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [sandbox.write("rules.yaml", json!({"groups": groups}).to_string())?],
            "scrape_configs": scrapes,
        });
        let port = Port::reserve()?;
        let mut command = sandbox.command(plane.assets().prometheus()?);
        command
            .arg(format!("--config.file={}", sandbox.write("prometheus.yaml", config.to_string())?.display()))
            .arg(format!("--storage.tsdb.path={}", sandbox.path().join("prometheus").display()))
            .arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let client = kube::Config::new(format!("http://127.0.0.1:{port}").parse()?).try_into()?;
        Ok(Self { process: sandbox.spawn(&mut command)?, client, _port: port })
    }

    /// The series that a query gives now.
    pub async fn query(&self, query: &str) -> Result<Vec<Value>> {
        let body = form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
        let request =
            Request::post("/api/v1/query").header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut answer: Value = self.client.request(request.body(body.into_bytes())?).await?;
        Ok(serde_json::from_value(answer["data"]["result"].take())?)
    }

    /// Waits until a query gives any.
    pub async fn wait_for(&self, query: &str) -> Result<Vec<Value>> {
        let attempt = || async {
            let series = self.query(query).await?;
            ensure!(!series.is_empty(), "it gives nothing");
            Ok(series)
        };
        self.process.wait_until(&format!("answer {query}"), attempt).await
    }
}
