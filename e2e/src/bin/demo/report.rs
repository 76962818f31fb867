//! Prints the slices, and the writes since the last report.

use anyhow::Result;
use e2e::{Namespace, SliceWatcher, Verb, exact};
use kube::ResourceExt;

pub struct Reporter<'a> {
    namespace: &'a Namespace,
    watcher: SliceWatcher,
    reported: usize,
}

impl<'a> Reporter<'a> {
    pub async fn new(namespace: &'a Namespace) -> Result<Self> {
        Ok(Self { namespace, watcher: namespace.watch_slices().await?, reported: 0 })
    }

    /// Waits until the slices match the Pods, then prints them.
    pub async fn show(&mut self) -> Result<()> {
        self.namespace.wait_until_exact().await?;
        let writes = self.watcher.caught_up().await?.split_off(self.reported);
        self.reported += writes.len();

        println!("   {:<12} {:>9} {:>6} {:>7}", "SLICE", "ENDPOINTS", "READY", "WRITES");
        let mut slices = self.watcher.current();
        slices.sort_by_key(ResourceExt::name_any);
        for slice in &slices {
            let endpoints = exact::endpoints(slice);
            let ready = endpoints.iter().filter(|endpoint| exact::is_ready(endpoint)).count();
            let cost = writes.iter().filter(|write| write.slice.uid() == slice.uid()).count();
            println!("   {:<12} {:>9} {ready:>6} {cost:>7}", slice.name_any(), endpoints.len());
        }
        let [creates, updates, deletes] = [Verb::Create, Verb::Update, Verb::Delete]
            .map(|verb| writes.iter().filter(|write| write.verb == verb).count());
        println!("   Writes: {} (create {creates}, update {updates}, delete {deletes})", writes.len());
        Ok(())
    }
}
