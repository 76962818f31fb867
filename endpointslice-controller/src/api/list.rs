//! Consistent lists, an object at a time.

use std::time::Duration;

use endpointslice_core::reconciler::{Kind, Object};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::client::{Api, frames, within};
use super::{Collection, Error, Verb};
use crate::wire::{PageDecoder, PagePart};

/// A little over the minute after which the server gives up by itself.
const SILENCE_LIMIT: Duration = Duration::from_secs(70);
/// How often one page is asked for again, as in client-go.
const RETRIES: u32 = 10;
/// The wait grows by this with each try, unless the server names one.
const RETRY_STEP: Duration = Duration::from_millis(100);

type Page = BoxStream<'static, Result<PagePart, Error>>;

/// A list in progress.
pub struct Lister<'a> {
    api: &'a Api,
    collection: &'a Collection,
    /// The token of the page that is being read. The first has none.
    token: Option<String>,
    page: Option<Page>,
    retries: u32,
    /// Set once the last page has come.
    pub version: Option<u64>,
}

impl<'a> Lister<'a> {
    pub fn new(api: &'a Api, collection: &'a Collection) -> Self {
        Self { api, collection, token: None, page: None, retries: 0, version: None }
    }

    /// The next object, or `None` after the last. One may come twice. After an error the list must start over.
    pub async fn next(&mut self) -> Result<Option<Object>, Error> {
        while self.version.is_none() {
            match self.next_part().await {
                Ok(PagePart::Item(object)) => return Ok(Some(object)),
                Ok(PagePart::End { version, next }) => {
                    self.version = next.is_none().then_some(version);
                    self.token = next;
                    self.page = None;
                    self.retries = 0;
                }
                Err(error) if self.retries < RETRIES && self.may_retry(&error) => {
                    tracing::debug!(
                        resource = self.collection.kind.name(),
                        error = error.to_string(),
                        "asking for a page again"
                    );
                    self.page = None;
                    self.retries += 1;
                    tokio::time::sleep(error.retry_after().unwrap_or(RETRY_STEP * self.retries)).await;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    async fn next_part(&mut self) -> Result<PagePart, Error> {
        let page = match &mut self.page {
            Some(page) => page,
            None => {
                // The server holds a page whole, so it is kept to about 2 MB of usual objects.
                let limit =
                    if matches!(self.collection.kind, Kind::Slice | Kind::Node) { "150" } else { "500" };
                let token = self.token.as_deref().map(|token| ("continue", token));
                let call = self.collection.call(Verb::List, [("limit", limit)].into_iter().chain(token));
                let body = within(SILENCE_LIMIT, self.api.open(&call)).await?;
                self.page.insert(frames(body, PageDecoder::new(self.collection.kind)).err_into().boxed())
            }
        };
        let part = within(SILENCE_LIMIT, page.try_next()).await?;
        part.ok_or_else(|| Error::Transport("the list broke off".into()))
    }

    /// A token names one snapshot. The first page has none, so the objects of two tries would not add up to one.
    fn may_retry(&self, error: &Error) -> bool {
        let is_passing = matches!(error, Error::Transport(_)) || error.code().is_some_and(|code| code >= 500);
        error.code() == Some(429) || (is_passing && self.token.is_some())
    }
}

/// The version that the store is at now.
pub async fn current_version(api: &Api, collection: &Collection) -> Result<u64, Error> {
    let body = api.fetch(&collection.unselected().call(Verb::List, [("limit", "1")])).await?;
    Ok(PageDecoder::new(collection.kind).decode_whole(&body)?.1)
}
