//! Making the catalogue follow an OpenAPI document. Every way in comes through here.
use crate::model::catalogue::{EventType, MAX_EVENT_TYPES};
use crate::service::tenancy::catalogue::catalogue_is_full;
use crate::service::{Caller, Error, Need, Result, Service};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};
use tokio::sync::{Semaphore, SemaphorePermit};
use utoipa::{IntoParams, ToSchema};

/// A document takes many times its size in memory, so a process works on one at a time.
static TURNS: Semaphore = Semaphore::const_new(1);
const PATIENCE: Duration = Duration::from_secs(60);
/// Checking thousands of costly schemas could hold the turn for much longer.
const LONGEST_REVIEW: Duration = Duration::from_secs(120);
const BYTES_IN_A_READ: usize = 2 << 20;
const BYTES_IN_A_WRITE: RangeInclusive<usize> = 128 << 10..=4 << 20;
/// What a row and its audit entry cost besides their text.
const ROW_BYTES: usize = 2 << 10;

pub struct Webhooks {
    pub listed: Vec<Webhook>,
    /// If the document is an export: what a stored type would be read as, had it been exported.
    pub read_back: Option<fn(&EventType) -> Option<EventType>>,
}

/// One of a document's webhooks.
pub struct Webhook {
    /// No two have the same.
    pub key: String,
    /// What its body says the event is called, or else the key.
    pub name: String,
    /// False if the key may be a label, and the body cannot be read.
    pub is_name_known: bool,
    /// Or why it makes none. It has not been checked.
    pub event_type: Result<EventType, String>,
    /// What was left out, or may not mean what it was taken to.
    pub warnings: Vec<String>,
}

impl Webhook {
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.event_type.as_ref().map(contents) == other.event_type.as_ref().map(contents)
    }
}

/// What an import replaces.
fn contents(of: &EventType) -> (&str, [Option<&str>; 2]) {
    (&of.description, [&of.example, &of.schema].map(|json| json.as_deref().map(RawValue::get)))
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ImportOptions {
    /// Say what would happen, and store nothing
    pub dry_run: bool,
    /// Archive the types that the document lacks, and bring back those that it has
    pub archive_missing: bool,
    /// One bad webhook refuses the whole document.
    #[serde(skip)]
    #[param(ignore)]
    pub refuse_bad: bool,
}

/// Names of event types, in order, by what became of them.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = CatalogueImport)]
pub struct Report {
    pub new: Vec<String>,
    pub changed: Vec<String>,
    pub unchanged: Vec<String>,
    pub archived: Vec<String>,
    /// Not imported, and left as they were
    pub bad: Vec<String>,
    /// Why each of `bad` is
    pub errors: Vec<Remark>,
    /// What was left out or is doubtful
    pub warnings: Vec<Remark>,
    /// The new and the changed ones.
    #[serde(skip)]
    pub written: Vec<EventType>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ImportRemark)]
pub struct Remark {
    pub name: String,
    pub message: String,
}

/// The right to read a document into memory, and import it.
pub struct Import<'a> {
    service: &'a Service,
    caller: &'a Caller,
    _turn: SemaphorePermit<'static>,
}

impl Service {
    pub async fn begin_import<'a>(&'a self, caller: &'a Caller) -> Result<Import<'a>> {
        caller.require(Need::Operate)?;
        let turn = tokio::time::timeout(PATIENCE, TURNS.acquire()).await.ok().and_then(Result::ok);
        let busy = Error::Throttled { reason: "import", why: "another import is running", wait: PATIENCE };
        Ok(Import { service: self, caller, _turn: turn.ok_or(busy)? })
    }
}

impl Import<'_> {
    /// Decides everything first, and then stores it in short transactions. If it breaks off, another run finishes it.
    /// A type that is enforced stays so, and so does one that is archived, unless the document decides what is.
    pub async fn run(
        self,
        read: impl FnOnce() -> Result<Webhooks, String> + Send + 'static,
        options: ImportOptions,
    ) -> Result<Report> {
        let malformed = |cause: String| Error::invalid("document", "malformed", cause);
        let Webhooks { mut listed, read_back } = blocking(read).await?.map_err(malformed)?;
        let stored = BTreeMap::from_iter(self.service.store.event_type_sizes(true, "", usize::MAX).await?);
        let mentioned: HashSet<_> =
            listed.iter().flat_map(|one| [one.key.clone(), one.name.clone()]).collect();
        let mut can_archive = options.archive_missing;
        choose_names(&mut listed, &stored);
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        for webhook in listed.iter_mut().filter(|one| !one.is_name_known && !stored.contains_key(&one.key)) {
            if options.archive_missing {
                webhook.warnings.push("nothing is archived, since this may stand for any stored type".into());
                can_archive = false;
            }
        }

        let size = |name: &String| stored.get(name).copied().unwrap_or_default();
        let (mut report, mut listed, started) = (Report::default(), VecDeque::from(listed), Instant::now());
        while !listed.is_empty() {
            let step = take_step(&mut listed, BYTES_IN_A_READ, |webhook| size(&webhook.name));
            let old =
                self.service.event_types(&Vec::from_iter(step.iter().map(|one| one.name.clone()))).await?;
            report = blocking(move || {
                let old: HashMap<_, _> = old.iter().map(|old| (&old.name, old)).collect();
                for webhook in step {
                    if started.elapsed() > LONGEST_REVIEW {
                        return Err(malformed("checking its schemas takes too long".into()));
                    }
                    let old = old.get(&webhook.name).copied();
                    report.add(webhook, old, read_back, options);
                }
                Ok(report)
            })
            .await??;
        }
        if let Some(Remark { name, message }) = report.errors.first().filter(|_| options.refuse_bad) {
            return Err(malformed(format!("{name}: {message}")));
        }
        let added = report.written.iter().filter(|one| !stored.contains_key(&one.name)).count();
        if added > 0 && stored.len() + added > MAX_EVENT_TYPES {
            return Err(catalogue_is_full());
        }
        // A document of which nothing can be read is more likely the wrong one than the whole truth.
        let is_any_good =
            [&report.new, &report.changed, &report.unchanged].iter().any(|names| !names.is_empty());
        if can_archive && is_any_good {
            let (built_in, store) = (EventType::built_in(), &self.service.store);
            let listed =
                store.event_type_sizes(false, "", usize::MAX).await?.into_iter().map(|(name, _)| name);
            let is_kept =
                |name: &String| mentioned.contains(name) || built_in.iter().any(|ours| ours.name == *name);
            report.archived = listed.filter(|name| !is_kept(name)).collect();
        }
        if !options.dry_run {
            let written =
                report.written.iter().map(|new| (&new.name, Some(new), new.size() + size(&new.name)));
            let archived = report.archived.iter().map(|name| (name, None, 2 * size(name)));
            let changes = written.chain(archived).collect();
            self.store(changes, options).await?;
        }
        Ok(report)
    }

    /// Each is a name, its new contents or None to archive it, and the bytes that this moves.
    async fn store(
        &self,
        mut changes: VecDeque<(&String, Option<&EventType>, usize)>,
        options: ImportOptions,
    ) -> Result<()> {
        let (store, actor) = (&self.service.store, self.caller.actor());
        let mut step_size = store.step_size(BYTES_IN_A_WRITE);
        while !changes.is_empty() {
            let step = take_step(&mut changes, step_size.get(), |(.., bytes)| *bytes);
            let (names, mut unreviewed) =
                (Vec::from_iter(step.iter().map(|(name, ..)| (*name).clone())), None);
            // What is stored may have changed since it was read.
            let revise = |place: usize, old: Option<&EventType>| match (step[place].1, old) {
                (None, old) => old.map(|old| EventType { archived: true, ..old.clone() }),
                (Some(new), Some(old)) if old.enforce && !new.enforce => {
                    unreviewed = Some(place);
                    None
                }
                (Some(new), old) => Some(keeping_flags(new.clone(), old, options)),
            };
            let started = Instant::now();
            let saved = store.revise_event_types(&actor, &names, MAX_EVENT_TYPES, false, revise).await;
            step_size.adjust(
                step.iter().map(|(.., bytes)| bytes + ROW_BYTES).sum(),
                started.elapsed(),
                &saved,
            );
            saved?.ok_or_else(catalogue_is_full)?;
            if let Some(place) = unreviewed {
                let fix = format!("{} has just been enforced; import the document again", names[place]);
                return Err(Error::conflict("", "catalogue-changed", fix));
            }
        }
        Ok(())
    }
}

impl Report {
    /// It blocks.
    fn add(
        &mut self,
        Webhook { name, event_type, mut warnings, .. }: Webhook,
        old: Option<&EventType>,
        read_back: Option<fn(&EventType) -> Option<EventType>>,
        options: ImportOptions,
    ) {
        let to_write = event_type.and_then(|new| {
            let is_same = |old: &EventType| contents(old) == contents(&new);
            let is_its_export = |old| read_back.and_then(|read| read(old)).is_some_and(|read| is_same(&read));
            if let Some(old) = old.filter(|old| is_same(old) || is_its_export(old)) {
                let is_back = old.archived && options.archive_missing;
                return Ok(is_back.then(|| EventType { archived: false, ..old.clone() }));
            }
            let new = keeping_flags(EventType { name: name.clone(), ..new }, old, options);
            warnings.extend(new.check().and_then(|()| new.review()).map_err(|invalid| invalid.message)?);
            Ok(Some(new))
        });
        let name = format!("{name:.255}");
        self.warnings.extend(warnings.into_iter().map(|message| Remark { name: name.clone(), message }));
        match to_write {
            Ok(None) => self.unchanged.push(name),
            Ok(Some(new)) => {
                if old.is_some() { &mut self.changed } else { &mut self.new }.push(name);
                self.written.push(new);
            }
            Err(message) => {
                self.bad.push(name.clone());
                self.errors.push(Remark { name, message });
            }
        }
    }
}

fn keeping_flags(new: EventType, old: Option<&EventType>, options: ImportOptions) -> EventType {
    let (archived, enforce) = old.map_or((false, false), |old| (old.archived, old.enforce));
    EventType { archived: archived && !options.archive_missing, enforce, ..new }
}

/// A label gives way to the event's own name, unless filters may name the label or the name is wanted twice.
fn choose_names(listed: &mut [Webhook], stored: &BTreeMap<String, usize>) {
    let mut claims = HashMap::<String, usize>::new();
    for Webhook { key, name, .. } in &*listed {
        for claimed in HashSet::from([key, name]) {
            *claims.entry(claimed.clone()).or_default() += 1;
        }
    }
    for Webhook { key, name, warnings, .. } in listed.iter_mut().filter(|one| one.key != one.name) {
        let kept = if stored.contains_key(key) {
            format!(
                "a type called {key} is stored already and is not renamed; delete it to have {name} instead"
            )
        } else if claims[name] > 1 {
            "another webhook has that name too, so it keeps its key".into()
        } else {
            warnings.push(format!("it is named by the type in its body, and not by its key, {key:.255}"));
            continue;
        };
        warnings.push(format!("its body calls the event {name}, but {kept}"));
        name.clone_from(key);
    }
}

/// The first ones, up to that with which they fill `bytes`.
pub(super) fn take_step<T>(waiting: &mut VecDeque<T>, bytes: usize, size: impl Fn(&T) -> usize) -> Vec<T> {
    let mut total = 0;
    let filled_at = waiting.iter().position(|one| {
        total += size(one) + ROW_BYTES;
        total >= bytes
    });
    waiting.drain(..filled_at.map_or(waiting.len(), |place| place + 1)).collect()
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or(Err(Error::Overloaded))
}
