//! Stores an order and publishes its event in one transaction.
//!
//! DATABASE_URL=postgres://... cargo run --example publish
use sqlx::{Connection, PgConnection};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut db = PgConnection::connect(&std::env::var("DATABASE_URL")?).await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS orders (id integer PRIMARY KEY)").execute(&mut db).await?;

    let mut tx = db.begin().await?;
    sqlx::query("INSERT INTO orders VALUES ($1) ON CONFLICT DO NOTHING").bind(7).execute(&mut *tx).await?;
    sqlx::query("SELECT outhook.publish(team => $1, event_type => $2, data => $3, dedupe_key => $4)")
        .bind("ext:acme")
        .bind("order.paid")
        .bind(r#"{"order":7}"#)
        .bind("order-7")
        .execute(&mut *tx)
        .await?;
    Ok(tx.commit().await?)
}
