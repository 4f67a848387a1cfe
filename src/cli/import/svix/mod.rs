//! `outhook import svix`
mod endpoints;
mod report;

use crate::api::svix::event_type_fields::{Extras, Schemas, description_or_name, schema_and_example};
use crate::config::{Config, parse};
use crate::import::svix::Source;
use crate::model::catalogue::{self, EventType};
use crate::model::credential::Credential;
use crate::model::labels::{Metadata, check_metadata};
use crate::model::page::{Scan, Window};
use crate::model::team;
use crate::service::tenancy::teams::NewTeam;
use crate::service::{Caller, Service};
use crate::store::{self, Location};
use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use report::{APPLICATIONS, EVENT_TYPES, Report};
use serde::Deserialize;
use std::collections::{HashMap, HashSet};
use url::Url;

const APPLICATIONS_AT_ONCE: usize = 8;
const NOT_SVIX: &str = "there is no Svix API at that address; check --from";

#[derive(clap::Args)]
pub struct Args {
    /// Svix's address, such as https://api.eu.svix.com
    #[arg(long, value_name = "URL", value_parser = parse::web_url)]
    from: Url,
    /// A token of the Svix environment
    #[arg(long, env = "SVIX_AUTH_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    svix_token: Credential,
    /// A self-hosted Svix's database, for the header values that its API hides
    #[arg(long, env = "SVIX_DB_DSN", value_name = "POSTGRES_URL", hide_env_values = true)]
    headers_from: Option<Credential>,
    /// Report what would happen, and import nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    config: Config,
}

struct Import {
    source: Source,
    service: Service,
    report: Report,
    /// The JSON of each endpoint's headers, from Svix's database.
    stored_headers: HashMap<String, String>,
    dry_run: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Application {
    id: String,
    name: String,
    uid: Option<String>,
    metadata: Option<Metadata>,
    rate_limit: Option<u32>,
    throttle_rate: Option<u32>,
}

/// What a listed event type shares with Outhook's. Its [`Extras`] are read from the same text.
#[derive(Deserialize)]
struct SharedFields {
    name: String,
    description: String,
    archived: Option<bool>,
    schemas: Option<Schemas>,
}

pub async fn run(Args { from, svix_token, headers_from, dry_run, config }: Args) -> Result<()> {
    let service = crate::cli::upkeep::service(&config).await?;
    let source = Source::new(from, &svix_token, config.database.ca_file.as_deref())?;
    let stored_headers = match headers_from {
        Some(url) => {
            let location = Location::Postgres { url: url.clone(), ca_file: None };
            store::svix_headers(&location)
                .await
                .context("cannot read Svix's database; check --headers-from")?
        }
        None => HashMap::new(),
    };
    let applications: Vec<Application> = source.list(&["app"], "").await?.context(NOT_SVIX)?;
    let import =
        Import { source, service, report: Report::new(applications.len())?, stored_headers, dry_run };
    let outcome = import.copy_all(applications).await;
    import.report.print_counts(dry_run);
    outcome.context("the import stopped; it is safe to run again")?;
    import.report.check()
}

impl Import {
    async fn copy_all(&self, applications: Vec<Application>) -> Result<()> {
        self.copy_event_types().await?;
        let listed = applications.iter().map(|application| application.id.clone()).collect();
        let copies = stream::iter(applications).map(|application| self.copy_application(application));
        copies.buffer_unordered(APPLICATIONS_AT_ONCE).try_collect::<()>().await?;
        self.name_deleted_applications(&listed).await
    }

    async fn copy_event_types(&self) -> Result<()> {
        let listed = self.source.list(&["event-type"], "&include_archived=true&with_content=true").await?;
        let listed: Vec<Box<serde_json::value::RawValue>> = listed.context(NOT_SVIX)?;
        for json in listed {
            let SharedFields { name, description, archived, schemas } = serde_json::from_str(json.get())?;
            for field in serde_json::from_str::<Extras>(json.get())?.in_use() {
                self.report.warn(&name, format!("its {field} is left out"));
            }
            let schemas = schemas.unwrap_or_default();
            if schemas.len() > 1 {
                self.report.warn(&name, "only the latest version of its schema is kept");
            }
            let (schema, example) = schema_and_example(schemas);
            let description = self.cut(
                &name,
                "description",
                description_or_name(description, &name),
                catalogue::MAX_DESCRIPTION,
            );
            let event_type = EventType {
                name: name.clone(),
                description,
                example,
                schema,
                archived: archived == Some(true),
                enforce: false,
            };
            self.report.count(
                EVENT_TYPES,
                &name,
                self.service.move_event_type(event_type, self.dry_run).await,
            )?;
        }
        Ok(())
    }

    async fn copy_application(&self, application: Application) -> Result<()> {
        let Application { id, name, uid, metadata, rate_limit, throttle_rate } = application;
        if throttle_rate.or(rate_limit).is_some() {
            self.report.warn(&id, "its rate limit is left out; set one on each of its endpoints");
        }
        let name = self.cut(&id, "name", description_or_name(name, &id), team::MAX_NAME);
        let new =
            NewTeam { name, external_id: uid, metadata: self.fitting(&id, metadata), ..NewTeam::default() };
        let moved = self.service.move_team(&id, new, self.dry_run).await;
        let team = moved.as_ref().ok().map(|(team, _)| *team);
        self.report.count(APPLICATIONS, &id, moved.map(|(_, saved)| saved))?;
        self.copy_endpoints(&id, team).await?;
        self.report.finish_application();
        Ok(())
    }

    /// They are left as they are, since they may come from another of Svix's environments.
    async fn name_deleted_applications(&self, listed: &HashSet<String>) -> Result<()> {
        let mut scan = Scan { window: Window::first(1000), ascending: true };
        loop {
            let teams = self.service.scan_teams(&Caller::OPERATOR, scan).await?;
            let ids: Vec<_> = teams.items.iter().map(|team| team.id).collect();
            for id in self.service.former_team_ids(&ids).await?.0.values().filter(|id| !listed.contains(*id))
            {
                self.report.warn(id, "Svix no longer lists it; delete it here if it should go");
            }
            if teams.next_cursor.is_none() {
                return Ok(());
            }
            scan.window.after = ids.last().copied();
        }
    }

    fn cut(&self, id: &str, field: &str, mut text: String, most: usize) -> String {
        if let Some((end, _)) = text.char_indices().nth(most) {
            self.report.warn(id, format!("its {field} is cut to {most} characters"));
            text.truncate(end);
        }
        text
    }

    fn fitting(&self, id: &str, metadata: Option<Metadata>) -> Option<Metadata> {
        let metadata = metadata.filter(|metadata| !metadata.is_empty())?;
        let fits = check_metadata(&metadata);
        fits.inspect_err(|cause| self.report.warn(id, format!("its metadata is left out: {cause}")))
            .ok()
            .map(|()| metadata)
    }
}
