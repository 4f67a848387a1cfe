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
    /// in their order. A type that is archived or enforced stays so, and one that the document lacks is left alone.
    pub async fn import_event_types(
        &self,
        caller: &Caller,
        read: impl FnOnce() -> Result<Vec<Webhook>, String> + Send + 'static,
        dry_run: bool,
    ) -> Result<Vec<ImportedType>> {
        caller.require(Need::Operate)?;
        let enforced = self.store.enforced_event_types().await?;
        let read = tokio::task::spawn_blocking(move || {
            let mut webhooks = read()?;
            for webhook in &mut webhooks {
                let Ok(event_type) = &mut webhook.event_type else { continue };
                event_type.enforce = enforced.contains(&event_type.name);
                match event_type.review() {
                    Ok(warning) => webhook.warnings.extend(warning),
                    Err(invalid) => webhook.event_type = Err(invalid.message),
                }
            }
            Ok::<_, String>(webhooks)
        })
        .await;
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
