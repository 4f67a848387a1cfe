//! A database for one test, and SQL access to it as an application has it.
use std::path::Path;
use tokio_postgres::{NoTls, SimpleQueryMessage};
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

pub struct Database {
    pub url: String,
    /// The URL and the statement that drop it from the shared cluster.
    removal: Option<(String, String)>,
}

impl Database {
    pub async fn create(engine: Engine, dir: &Path) -> Self {
        if engine == Engine::Sqlite {
            return Self::at(format!("sqlite://{}", dir.join("outhook.db").display()));
        }
        let cluster = std::env::var("OUTHOOK_TEST_POSTGRES")
            .expect("run scripts/test, or set OUTHOOK_TEST_POSTGRES to a superuser's postgres:// URL");
        let name = format!("outhook_test_{:016x}", rand::random::<u64>());
        Sql::connect(&cluster).await.execute(&format!("CREATE DATABASE {name}")).await;
        let mut url = Url::parse(&cluster).unwrap();
        url.set_path(&name);
        Self { url: url.into(), removal: Some((cluster, format!("DROP DATABASE {name} WITH (FORCE)"))) }
    }

    pub fn at(url: String) -> Self {
        Self { url, removal: None }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some((cluster, statement)) = self.removal.take() else { return };
        let remove = async move { Sql::connect(&cluster).await.execute(&statement).await };
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        // A failure has printed its panic, and must not hide the test's own result.
        std::thread::spawn(move || runtime().block_on(remove)).join().ok();
    }
}

/// One connection. Write ` outhook.events`: on SQLite it becomes ` outhook_events`.
pub enum Sql {
    Sqlite(std::sync::Mutex<rusqlite::Connection>),
    Postgres(tokio_postgres::Client),
}

impl Sql {
    pub async fn connect(url: &str) -> Self {
        Self::try_connect(url).await.unwrap_or_else(|error| panic!("cannot open {url}: {error:#}"))
    }

    pub async fn try_connect(url: &str) -> anyhow::Result<Self> {
        if let Some(file) = url.strip_prefix("sqlite://") {
            let connection = rusqlite::Connection::open(file)?;
            connection.busy_timeout(super::PATIENCE)?;
            return Ok(Self::Sqlite(connection.into()));
        }
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        Ok(Self::Postgres(client))
    }

    /// Runs any number of statements.
    pub async fn execute(&self, sql: &str) {
        self.try_execute(sql).await.unwrap_or_else(|error| panic!("{sql:.500}: {error:#}"));
    }

    pub async fn try_execute(&self, sql: &str) -> anyhow::Result<()> {
        self.execute_verbatim(&self.spelled(sql)).await
    }

    pub async fn execute_verbatim(&self, sql: &str) -> anyhow::Result<()> {
        match self {
            Self::Sqlite(connection) => Ok(connection.lock().unwrap().execute_batch(sql)?),
            Self::Postgres(client) => Ok(client.batch_execute(sql).await?),
        }
    }

    /// The rows of a query, with each value as text and NULL as `NULL`.
    pub async fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        match self {
            Self::Sqlite(connection) => {
                let connection = connection.lock().unwrap();
                let mut statement = connection.prepare(&self.spelled(sql)).unwrap();
                let width = statement.column_count();
                let rows =
                    statement.query_map([], |row| (0..width).map(|i| row.get(i).map(as_text)).collect());
                rows.unwrap().map(Result::unwrap).collect()
            }
            Self::Postgres(client) => {
                let messages = client.simple_query(sql).await.unwrap();
                let values = |message| match message {
                    SimpleQueryMessage::Row(row) => {
                        Some((0..row.len()).map(|i| row.get(i).unwrap_or("NULL").to_owned()).collect())
                    }
                    _ => None,
                };
                messages.into_iter().filter_map(values).collect()
            }
        }
    }

    /// `count("outhook.events WHERE type = 'a'")`
    pub async fn count(&self, from: &str) -> usize {
        self.rows(&format!("SELECT count(*) FROM {from}")).await[0][0].parse().unwrap()
    }

    /// Outhook's tables, sorted, under names that a query can use.
    pub async fn tables(&self) -> Vec<String> {
        let tables = match self {
            Self::Sqlite(_) => {
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'outhook_*'"
            }
            Self::Postgres(_) => "SELECT 'outhook.' || tablename FROM pg_tables WHERE schemaname = 'outhook'",
        };
        super::sorted(self.rows(tables).await.concat())
    }

    /// Every row of those tables, with bytes in hexadecimal.
    pub async fn all_rows(&self) -> String {
        let mut rows = String::new();
        for table in self.tables().await {
            for row in self.rows(&format!("SELECT * FROM {table}")).await {
                rows += &format!("{table}: {}\n", row.join(" "));
            }
        }
        rows
    }

    /// Entries of the inbox and deliveries in the queue, in one snapshot. With none, nothing is pending.
    pub async fn backlog(&self) -> usize {
        self.count("(SELECT 1 FROM outhook.inbox UNION ALL SELECT 1 FROM outhook.queue) AS backlog").await
    }

    pub async fn begin(&self) {
        self.execute(if matches!(self, Self::Sqlite(_)) { "BEGIN IMMEDIATE" } else { "BEGIN" }).await;
    }

    /// Publishes with named text arguments: `team`, `event_type`, `data` and the optional ones. Lists are JSON.
    pub async fn try_publish(&self, arguments: &[(&str, &str)]) -> anyhow::Result<()> {
        let list = |item: fn(&str, String) -> String| {
            let quoted = |value: &str| format!("'{}'", value.replace('\'', "''"));
            arguments.iter().map(|(name, value)| item(name, quoted(value))).collect::<Vec<_>>().join(", ")
        };
        let statement = match self {
            Self::Sqlite(_) => {
                let (names, values) = (list(|name, _| name.into()), list(|_, value| value));
                format!("INSERT INTO outhook_publish ({names}) VALUES ({values})")
            }
            Self::Postgres(_) => {
                let argument = |name: &str, value| match name {
                    // Brackets become braces, as a PostgreSQL array is otherwise written alike.
                    "channels" | "tags" => {
                        format!("{name} => translate({value}::jsonb::text, '[]', '{{}}')::text[]")
                    }
                    _ => format!("{name} => {value}"),
                };
                format!("SELECT outhook.publish({})", list(argument))
            }
        };
        self.execute_verbatim(&statement).await
    }

    pub async fn publish(&self, team: &str, event_type: &str, data: &str) {
        self.try_publish(&[("team", team), ("event_type", event_type), ("data", data)]).await.unwrap();
    }

    fn spelled(&self, sql: &str) -> String {
        if matches!(self, Self::Sqlite(_)) { sql.replace(" outhook.", " outhook_") } else { sql.into() }
    }
}

fn as_text(value: rusqlite::types::Value) -> String {
    use rusqlite::types::Value;
    match value {
        Value::Null => "NULL".into(),
        Value::Integer(number) => number.to_string(),
        Value::Real(number) => number.to_string(),
        Value::Text(text) => text,
        Value::Blob(bytes) => format!("\\x{}", hex::encode(bytes)),
    }
}
