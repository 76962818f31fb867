//! Runs the heats, and keeps the results.

use std::collections::HashSet;
use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use e2e::Controller;

use crate::cluster::Cluster;
use crate::floor::Relay;
use crate::options::{Binary, Command, Options, Side, chosen, spelling};
use crate::procfs::{self, Process};
use crate::report;
use crate::results::{Figures, Record, Results, Run, Variant};
use crate::scenario::{self, Scenario};
use crate::schedule::{Contender, Heat, heats};
use crate::track::{Meter, Track};

/// Does what the command line asks: progress goes to standard error, and the tables to standard output.
pub async fn run(options: Options) -> Result<()> {
    if let Some(Command::Report { files, median, chart, output }) = &options.command {
        let mut results = Results::read(files)?;
        median.then(|| results.take_medians()).transpose()?;
        output.as_ref().map(|file| results.write(file)).transpose()?;
        if let Some(file) = chart {
            std::fs::write(file, report::chart(&results)?)
                .with_context(|| format!("writing {}", file.display()))?;
        }
        print!("{}", report::markdown(&results));
        return Ok(());
    }

    let binaries = binaries(&options)?;
    let heats = heats(&options, &binaries);
    let first = heats.first().context("no chosen contender runs a chosen scenario in a chosen variant")?;
    ensure!(!matches!(first.contender, Contender::Floor), "the floor needs the slices of another contender");

    let results = Results::read(&options.merge)?;
    let mut cluster = Cluster::start().await?;
    let run = Run {
        command: ["cargo race".into()]
            .into_iter()
            .chain(std::env::args().skip(1))
            .collect::<Vec<_>>()
            .join(" "),
        machine: procfs::machine()?,
        kubernetes: cluster.plane.client().apiserver_version().await?.git_version,
        size: options.size,
        records: Vec::new(),
        failures: Vec::new(),
    };
    let mut race = Race { options: &options, results, started: Instant::now() };
    race.results.runs.push(run);
    race.save(|_| ())?;
    cluster.load(options.size, |progress| race.say(progress)).await?;

    let mut failures = 0;
    for (index, heat) in heats.iter().enumerate() {
        let title = format!("{}, {}", heat.contender.label(), spelling(heat.variant));
        race.say(format_args!("heat {} of {}: {title}", index + 1, heats.len()));
        // The other heats are worth having, so one failure does not end the race.
        if let Err(error) = race.heat(&mut cluster, heat).await {
            failures += 1;
            race.say(format_args!("FAILED: {error:#}"));
            race.save(|run| run.failures.push(format!("{title}: {error:#}")))?;
            cluster.discard_temporary().await?;
        }
        if heat.variant == Variant::Stripped {
            // Stripped slices would be cheaper for whoever runs next.
            cluster.remove_slices().await?;
        }
    }
    race.say(format_args!("results are in {}", options.output.display()));
    print!("{}", report::markdown(&race.results));
    ensure!(failures == 0, "{failures} of {} heats failed", heats.len());
    Ok(())
}

fn binaries(options: &Options) -> Result<Vec<Binary>> {
    let labels: HashSet<_> = options.binaries.iter().map(|binary| &binary.label).collect();
    ensure!(labels.len() == options.binaries.len(), "give each --binary a label of its own: LABEL=PATH");
    if options.binaries.is_empty() && chosen(&options.contenders, Side::Ours) {
        eprintln!("building endpointslice-controller");
        return Ok(vec![Binary { label: "ours".into(), path: e2e::controller_binary()? }]);
    }
    Ok(options.binaries.clone())
}

struct Race<'a> {
    options: &'a Options,
    /// The last run is this one.
    results: Results,
    started: Instant,
}

impl Race<'_> {
    async fn heat(&mut self, cluster: &mut Cluster, heat: &Heat<'_>) -> Result<()> {
        let batch_ms = if heat.variant == Variant::Batched { self.options.load.batch_ms } else { 0 };
        let mut track =
            Track { cluster, process: None, companion: None, batch_period: Duration::from_millis(batch_ms) };
        if let Contender::Floor = heat.contender {
            let _relay = Relay::start(track.cluster).await?;
            return self.scenarios(&mut track, heat, None).await;
        }

        let startup = if heat.scenarios.contains(&Scenario::Startup) {
            track.cluster.remove_slices().await?;
            Some(track.start_meter().await?)
        } else {
            // Its figures depend on how the lasting Services are packed, so each contender packs them itself.
            if heat.scenarios.contains(&Scenario::Limited) {
                track.cluster.remove_slices().await?;
            }
            track.cluster.flip_in_storage().await?;
            None
        };
        let controller = launch(&track, heat)?;
        track.process = Some(Process::of(&controller));
        let needs_companion = heat.variant == Variant::Whole && matches!(heat.contender, Contender::Ours(_));
        let companion =
            needs_companion.then(|| Controller::endpoints_only(&track.cluster.plane).spawn()).transpose()?;
        track.companion = companion.as_ref().map(|companion| Process::of(companion));
        let outcome = self.scenarios(&mut track, heat, startup).await;
        outcome.inspect_err(|_| eprintln!("{}", controller.log_tail()))
    }

    async fn scenarios(
        &mut self,
        track: &mut Track<'_>,
        heat: &Heat<'_>,
        startup: Option<Meter>,
    ) -> Result<()> {
        match startup {
            Some(meter) => {
                let figures = track.stop_meter(meter, 0).await.context("startup")?;
                self.record(heat, Scenario::Startup, figures)?;
            }
            None => track.settle().await.context("starting")?,
        }
        for &scenario in heat.scenarios.iter().filter(|&&scenario| scenario != Scenario::Startup) {
            let figures = scenario::run(scenario, track, self.options.load)
                .await
                .with_context(|| spelling(scenario))?;
            self.record(heat, scenario, figures)?;
        }
        Ok(())
    }

    fn record(&mut self, heat: &Heat, scenario: Scenario, figures: Figures) -> Result<()> {
        self.say(format_args!("  {:8} {}", spelling(scenario), report::summary(&figures)));
        let contender = heat.contender.label().into();
        self.save(|run| run.records.push(Record { scenario, variant: heat.variant, contender, figures }))
    }

    fn save(&mut self, change: impl FnOnce(&mut Run)) -> Result<()> {
        change(self.results.runs.last_mut().context("the race has no run")?);
        self.results.write(&self.options.output)
    }

    fn say(&self, progress: impl Display) {
        let seconds = self.started.elapsed().as_secs();
        eprintln!("[{:2}:{:02}] {progress}", seconds / 60, seconds % 60);
    }
}

/// Both programs get the same flags.
fn launch(track: &Track, heat: &Heat) -> Result<Controller> {
    let plane = &track.cluster.plane;
    let builder = match heat.contender {
        Contender::Ours(binary) => Controller::ours(plane).program(&binary.path),
        _ => Controller::upstream(plane)
            .args((heat.variant == Variant::Whole).then_some("--controllers=endpoint")),
    };
    builder
        .args([format!("--endpointslice-updates-batch-period={}ms", track.batch_period.as_millis())])
        .args(
            (!heat.scenarios.iter().any(|scenario| scenario.keeps_rate_limit()))
                .then_some("--kube-api-qps=-1"),
        )
        .args((heat.variant == Variant::Stripped).then_some("--strip-managed-fields"))
        .spawn()
}
