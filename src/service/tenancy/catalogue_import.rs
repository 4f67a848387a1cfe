//! Filling the catalogue from an OpenAPI document.
use crate::model::catalogue::{EventType, Saved};
use crate::service::{Caller, Error, Need, Result, Service};

/// One of a document's webhooks.
#[derive(Debug)]
pub struct Webhook {
    pub name: String,
    /// Or why it makes none.
    pub event_type: Result<EventType, String>,
    /// What was left out, or may not mean what it was taken to.
    pub warnings: Vec<String>,
}

/// What became of one of the document's webhooks.
#[derive(Debug)]
pub struct ImportedType {
    pub name: String,
    /// Or why it was not imported.
    pub outcome: Result<(Saved, EventType), String>,
    pub warnings: Vec<String>,
}

impl Service {
    /// Stores, in one transaction, each webhook that `read` can make out in a document, and answers for all
    /// in their order. A type that is archived stays so, and one that the document lacks is left alone.
    pub async fn import_event_types(
        &self,
        caller: &Caller,
        read: impl FnOnce() -> Result<Vec<Webhook>, String> + Send + 'static,
        dry_run: bool,
    ) -> Result<Vec<ImportedType>> {
        caller.require(Need::Operate)?;
        let read = tokio::task::spawn_blocking(read).await;
        let mut webhooks = read
            .or(Err(Error::Overloaded))?
            .map_err(|cause| Error::invalid("document", "malformed", cause))?;

        let archived = self.store.archived_event_types().await?;
        let mut types = Vec::new();
        for event_type in webhooks.iter_mut().flat_map(|webhook| &mut webhook.event_type) {
            event_type.archived = archived.contains(&event_type.name);
            types.push(event_type.clone());
        }
        let mut saved = self.save_event_types(caller, &types, dry_run).await?.into_iter();
        let imported = |Webhook { name, event_type, warnings }| {
            let outcome = event_type.map(|stored| (saved.next().expect("each type has an outcome"), stored));
            ImportedType { name, outcome, warnings }
        };
        Ok(webhooks.into_iter().map(imported).collect())
    }
}
