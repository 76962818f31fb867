//! The flags, checked and typed.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use endpointslice_core::Slice;
use endpointslice_core::reconciler::{Config, Reconciler, Services};
use rustls::pki_types::ServerName;

use super::flags::{Flags, PROTOBUF};
use super::values::{self, within};
use crate::api::is_object_name;
use crate::driver::{RateLimit, Unit};
use crate::program::connect::{Connection, Lookup};
use crate::program::duration;
use crate::program::election::Election;
use crate::program::formats::serving::Serving;
use crate::program::telemetry::{Delegation, Listeners, LogFormat, Secure};

/// Taking one of these would stop that component.
const FOREIGN_LEASES: [&str; 3] = ["kube-controller-manager", "kube-scheduler", "cloud-controller-manager"];
/// client-go stretches the retry period by up to this factor, so the same flags are valid in both.
const RETRY_JITTER: f64 = 1.2;
/// Below the 30 s after which a dry run takes slices to be late.
const LONGEST_PASSIVE_DELAY: Duration = Duration::from_secs(20);
const CORDON: &str = "node.kubernetes.io/unschedulable";
const PROBE_PERIODS: RangeInclusive<Duration> = Duration::from_millis(200)..=Duration::from_secs(60);
const AUDIT_PERIODS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_hours(24);

#[derive(Debug)]
pub struct Settings {
    pub connection: Connection,
    pub reconciler: Config,
    /// Whether `--services` was given, and so overrules what a Lease says.
    pub names_services: bool,
    /// That of the list of drains.
    pub namespace: String,
    /// The period and the port of the probes of Nodes.
    pub node_probes: Option<(Duration, u16)>,
    pub workers: usize,
    pub rate_limit: Option<RateLimit>,
    pub strip_managed_fields: bool,
    pub audit_period: Duration,
    /// The settling time, in a dry run.
    pub dry_run: Option<Duration>,
    pub election: Option<Election>,
    pub listeners: Listeners,
    pub verbosity: u32,
    pub log_format: LogFormat,
}

#[derive(Default)]
struct Problems(Vec<String>);

impl Problems {
    fn read<T>(
        &mut self,
        flag: &str,
        given: &str,
        bound: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let value = read(given);
        if value.is_none() {
            self.0.push(format!("--{flag} must be {bound}, but is {given:?}"));
        }
        value
    }

    fn positive_duration(&mut self, flag: &str, given: &str) -> Option<Duration> {
        let read = |text: &str| duration::parse(text).filter(|duration| !duration.is_zero());
        self.read(flag, given, "a duration above 0, such as 15s or 1m30s", read)
    }

    fn name(&mut self, flag: &str, given: &str) -> Option<String> {
        let read = |text: &str| is_object_name(text).then(|| text.to_owned());
        self.read(flag, given, "a name of lower-case letters, digits, '-' and '.'", read)
    }
}

impl Settings {
    /// Returns every problem, each with the flag, its bound and the value given.
    pub fn check(flags: &Flags) -> Result<Self, Vec<String>> {
        let mut problems = Problems::default();
        let p = &mut problems;
        let workers = p.read(
            "concurrent-service-endpoint-syncs",
            &flags.concurrent_service_endpoint_syncs,
            "from 1 to 50",
            within(1..=50),
        );
        let mut reconciler = reconciler(flags, p);
        let rate_limit = rate_limit(flags, p);
        reconciler.request_rate = RateLimit::request_rate(rate_limit);
        let connection = connection(flags, p);
        let settle_time = p.positive_duration("dry-run-settle-time", &flags.dry_run_settle_time);
        let audit_period =
            p.read("cache-audit-period", &flags.cache_audit_period, "a duration from 1s to 24h", |text| {
                duration::parse(text).filter(|period| AUDIT_PERIODS.contains(period))
            });
        let node_probes = node_probes(flags, p);
        reconciler.probes_nodes = node_probes.is_some();
        let namespace = p.name("leader-elect-resource-namespace", &flags.leader_elect_resource_namespace);
        let election =
            if flags.leader_elect && !flags.dry_run { election(flags, &reconciler, p) } else { None };
        let listeners = listeners(flags, p);
        fixed_values(flags, p);
        let verbosity = p.read("v", &flags.verbosity, "a level from 0 up", within(0..));
        let log_format = p.read("logging-format", &flags.logging_format, "text or json", |text| {
            LogFormat::from_str(text, false).ok()
        });
        let settings = Self {
            connection,
            reconciler,
            names_services: flags.services.is_some(),
            namespace: namespace.unwrap_or_default(),
            node_probes,
            workers: workers.unwrap_or_default(),
            rate_limit,
            strip_managed_fields: flags.strip_managed_fields,
            audit_period: audit_period.unwrap_or_default(),
            dry_run: if flags.dry_run { settle_time } else { None },
            election,
            listeners,
            verbosity: verbosity.unwrap_or_default(),
            log_format: log_format.unwrap_or_default(),
        };
        if problems.0.is_empty() { Ok(settings) } else { Err(problems.0) }
    }
}

fn reconciler(flags: &Flags, p: &mut Problems) -> Config {
    let mut config = Config::default();
    config.managed_by = flags.controller_name.as_str().into();
    let bound = "a label value: up to 63 letters, digits, '-', '_' and '.'";
    p.read("controller-name", &flags.controller_name, bound, |_| {
        Reconciler::new(config.clone(), Instant::now()).ok()
    });
    let max = p.read(
        "max-endpoints-per-slice",
        &flags.max_endpoints_per_slice,
        "from 1 to 1000",
        within(1..=Slice::MAX_ENDPOINTS),
    );
    let bound = "a duration of 0 or more, such as 500ms or 1m30s";
    let period = p.read(
        "endpointslice-updates-batch-period",
        &flags.endpointslice_updates_batch_period,
        bound,
        duration::parse,
    );
    config.max_endpoints = max.unwrap_or_default();
    config.batch_period = period.unwrap_or_default();
    let delay =
        p.read("passive-change-delay", &flags.passive_change_delay, "a duration from 0 to 20s", |text| {
            duration::parse(text).filter(|delay| *delay <= LONGEST_PASSIVE_DELAY)
        });
    config.passive_change_delay = delay.unwrap_or_default();
    let services = p.read(
        "services",
        flags.services.as_deref().unwrap_or("all"),
        "all or annotated",
        |text| match text {
            "all" => Some(Services::All),
            "annotated" => Some(Services::Annotated),
            _ => None,
        },
    );
    config.services = services.unwrap_or_default();
    config.client_namespaces = p.read(
        "client-namespaces",
        &flags.client_namespaces,
        "names of namespaces, with commas between",
        |text| {
            let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
            names.map(|name| is_object_name(name).then(|| name.into())).collect()
        },
    );
    let bound = "keys of taints, with commas between. A cordon can last for days, so it cannot be one";
    let taints = p.read("drain-taints", &flags.drain_taints, bound, |text| {
        let keys = text.split(',').map(str::trim).filter(|key| !key.is_empty());
        let is_key =
            |key: &str| key != CORDON && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        keys.map(|key| is_key(key).then(|| key.into())).collect()
    });
    config.drain_taints = taints.unwrap_or_default();
    if flags.steer
        && (config.services != Services::Annotated || config.managed_by != Config::default().managed_by)
    {
        p.0.push("--steer needs --services=annotated, and the default --controller-name".into());
    }
    if flags.steer_kube_system && !flags.steer {
        p.0.push("--steer-kube-system needs --steer".into());
    }
    config.steers = flags.steer;
    config.steers_kube_system = flags.steer_kube_system;
    config.small_slices = flags.small_slices;
    config.pack_slices = flags.pack_slices;
    config.delete_orphaned = flags.delete_orphaned_slices;
    config
}

fn node_probes(flags: &Flags, p: &mut Problems) -> Option<(Duration, u16)> {
    let period =
        p.read("node-probe-period", &flags.node_probe_period, "0, or a duration from 200ms to 1m", |text| {
            duration::parse(text).filter(|period| period.is_zero() || PROBE_PERIODS.contains(period))
        });
    let port = p.read("node-probe-port", &flags.node_probe_port, "from 1 to 65535", within(1..=u16::MAX));
    period.filter(|period| !period.is_zero()).zip(port)
}

fn fixed_values(flags: &Flags, p: &mut Problems) {
    for (flag, given, only, bound) in [
        ("leader-elect-resource-lock", &flags.leader_elect_resource_lock, "leases", "leases"),
        (
            "kube-api-content-type",
            &flags.kube_api_content_type,
            PROTOBUF,
            "left out, since protobuf is always used",
        ),
        (
            "feature-gates",
            &flags.feature_gates,
            "",
            "left out, since the API server's gates decide which fields there are",
        ),
    ] {
        p.read(flag, given, bound, |given| (given == only).then_some(()));
    }
}

fn listeners(flags: &Flags, p: &mut Problems) -> Listeners {
    let plain = p.read(
        "metrics-bind-address",
        &flags.metrics_bind_address,
        "HOST:PORT, :PORT or 0",
        values::listen_addresses,
    );
    let port = p.read("secure-port", &flags.secure_port, "from 0 to 65535", within(0..=u16::MAX));
    let ip = p.read("bind-address", &flags.bind_address, "an IP address", |text| text.parse::<IpAddr>().ok());
    let path = |flag: &Option<String>| flag.as_deref().filter(|text| !text.is_empty()).map(PathBuf::from);
    let chain = path(&flags.tls_cert_file);
    let key = path(&flags.tls_private_key_file);
    if chain.is_some() != key.is_some() {
        p.0.push("--tls-cert-file and --tls-private-key-file must be given together".into());
    }
    let secure = ip.zip(port.filter(|port| *port > 0)).map(|(ip, port)| Secure {
        addresses: if ip.is_unspecified() { values::every_address(port) } else { vec![(ip, port).into()] },
        files: chain.zip(key),
        delegation: Delegation {
            authentication_kubeconfig: path(&flags.authentication_kubeconfig),
            authorization_kubeconfig: path(&flags.authorization_kubeconfig),
            open_paths: flags
                .authorization_always_allow_paths
                .split(',')
                .map(|path| format!("/{}", path.trim().trim_start_matches('/')))
                .collect(),
        },
    });
    Listeners {
        plain: plain.unwrap_or_default(),
        shows_names_to_all: flags.metrics_show_names,
        secure,
        probe_socket: flags.probe_socket.clone(),
    }
}

fn rate_limit(flags: &Flags, p: &mut Problems) -> Option<RateLimit> {
    let rate = |text: &str| text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate != 0.0);
    let (per_second, unit) = match &flags.kube_api_qps {
        Some(given) => {
            (p.read("kube-api-qps", given, "above 0, or negative to lift the limit", rate), Unit::Requests)
        }
        None => (Some(RateLimit::DEFAULT.per_second), RateLimit::DEFAULT.unit),
    };
    // Those who lift the limit often pass a negative burst along with it.
    if per_second.is_some_and(|rate| rate < 0.0) && within(..0i64)(&flags.kube_api_burst).is_some() {
        return None;
    }
    let burst =
        p.read("kube-api-burst", &flags.kube_api_burst, "a whole number from 1 up", |text| text.parse().ok());
    Some(RateLimit { per_second: per_second.filter(|rate| *rate > 0.0)?, burst: burst?, unit })
}

fn connection(flags: &Flags, p: &mut Problems) -> Connection {
    // An empty value means unset, as in Go.
    let given = |flag: &Option<String>| flag.clone().filter(|text| !text.is_empty());
    let server_name = |text: &str| ServerName::try_from(text).is_ok().then(|| text.to_owned());
    if !flags.as_group.is_empty() && given(&flags.as_user).is_none() {
        p.0.push("--as-group needs --as".into());
    }
    let timeout =
        p.read("request-timeout", &flags.request_timeout, "a duration, or a number of seconds", |text| {
            text.parse().ok().map(Duration::from_secs).or_else(|| duration::parse(text))
        });
    Connection {
        impersonated: given(&flags.as_user).map(|user| (user, flags.as_group.clone())),
        request_timeout: timeout.filter(|timeout| !timeout.is_zero()),
        kubeconfig: flags.kubeconfig.clone().filter(|path| !path.as_os_str().is_empty()),
        lookup: Lookup::AsKubectl,
        context: given(&flags.context),
        master: given(&flags.master).and_then(|url| {
            p.read("master", &url, "a URL such as https://192.0.2.1:6443", values::server_url)
        }),
        tls_server_name: given(&flags.tls_server_name)
            .and_then(|name| p.read("tls-server-name", &name, "a host name or an IP address", server_name)),
    }
}

fn election(flags: &Flags, config: &Config, p: &mut Problems) -> Option<Election> {
    let lease_duration =
        p.positive_duration("leader-elect-lease-duration", &flags.leader_elect_lease_duration);
    let renew_deadline =
        p.positive_duration("leader-elect-renew-deadline", &flags.leader_elect_renew_deadline);
    let retry_period = p.positive_duration("leader-elect-retry-period", &flags.leader_elect_retry_period);
    let mut renew_must_be = |bound: String, holds: bool| {
        p.read("leader-elect-renew-deadline", &flags.leader_elect_renew_deadline, &bound, |_| {
            holds.then_some(())
        });
    };
    if let Some((lease, renew)) = lease_duration.zip(renew_deadline) {
        renew_must_be(format!("under --leader-elect-lease-duration ({lease:?})"), renew < lease);
    }
    if let Some((renew, retry)) = renew_deadline.zip(retry_period) {
        let bound = format!("over {RETRY_JITTER} times --leader-elect-retry-period ({retry:?})");
        renew_must_be(bound, renew > retry.mul_f64(RETRY_JITTER));
    }
    let name = p.name("leader-elect-resource-name", &flags.leader_elect_resource_name)?;
    let bound = "a Lease of our own, since taking another component's would stop it";
    p.read("leader-elect-resource-name", &name, bound, |name| {
        (!FOREIGN_LEASES.contains(&name)).then_some(())
    });
    Some(Election {
        namespace: flags.leader_elect_resource_namespace.clone(),
        serving: Serving::of(config),
        name,
        managed_by: flags.controller_name.clone(),
        lease_duration: lease_duration?,
        renew_deadline: renew_deadline?,
        retry_period: retry_period?,
    })
}
