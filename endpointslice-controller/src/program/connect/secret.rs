//! The credentials that run out: a token in a file, or what an exec plugin prints.
//!
//! kube sends a token file's newline along, and runs a plugin twice for each client, on the caller's thread.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::Engine;
use k8s_openapi::jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;

/// As in client-go. The kubelet replaces a token long before it runs out.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);
/// So that a plugin whose clock is behind ours is not run for every call.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Secret {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Secret,
}

impl Secret {
    /// Gets what `user` refers to, if anything, and says when to get it again. It blocks.
    pub fn fetch(user: &AuthInfo) -> anyhow::Result<(Self, Option<Instant>)> {
        if let Some(path) = &user.token_file {
            let text = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read the token file {path:?}"))?;
            ensure!(!text.trim().is_empty(), "the token file {path:?} is empty");
            return Ok((
                Self { token: Some(text.trim().into()), ..Self::default() },
                Some(Instant::now() + TOKEN_FILE_LIFE),
            ));
        }
        let Some(exec) = &user.exec else {
            return Ok((Self::default(), None));
        };
        let program = exec.command.as_deref().unwrap_or_default();
        let secret =
            run(program, exec).with_context(|| format!("the kubeconfig's exec plugin {program:?} failed"))?;
        let expiry = secret.expiration_timestamp.as_deref().map(str::parse::<Timestamp>).transpose();
        let life = expiry
            .context("the exec plugin's expirationTimestamp is no time")?
            .map(|at| at.duration_since(Timestamp::now()));
        let life = life.map(|life| Duration::try_from(life).unwrap_or_default().max(SHORTEST_LIFE));
        Ok((secret, life.and_then(|life| Instant::now().checked_add(life))))
    }

    /// Puts it in place of the reference to it.
    pub fn apply(&self, user: &mut AuthInfo) {
        user.token_file = None;
        user.exec = None;
        if let Some(token) = &self.token {
            user.token = Some(token.clone().into());
        }
        if let (Some(certificate), Some(key)) = (&self.client_certificate_data, &self.client_key_data) {
            user.client_certificate_data = Some(base64::prelude::BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(base64::prelude::BASE64_STANDARD.encode(key).into());
        }
    }
}

fn run(program: &str, exec: &ExecConfig) -> anyhow::Result<Secret> {
    let interactive = exec.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::IsTerminal::is_terminal(&std::io::stdin());
    let spec = serde_json::json!({ "interactive": interactive, "cluster": exec.cluster });
    let info = serde_json::json!({ "apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec });
    let output = Command::new(program)
        .args(exec.args.iter().flatten())
        .envs(
            exec.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value"))),
        )
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "it ended with {}", output.status);
    // It is JSON or YAML. An error would quote the secret.
    let credential = serde_saphyr::from_slice::<ExecCredential>(&output.stdout).ok();
    Ok(credential.context("it printed no ExecCredential")?.status)
}
