//! Letting Outhook's role use a PostgreSQL schema that the application's role owns.
use std::str::FromStr;

/// PostgreSQL would cut a longer name short, and so perhaps name another role.
const MAX_NAME_BYTES: usize = 63;

/// A role's exact name.
#[derive(Clone, Debug)]
pub struct Role(String);

impl FromStr for Role {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            // Even in quotes.
            "public" => Err("that would grant to every role; name the one that Outhook connects as"),
            _ if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) => {
                Err("give a role's name, of 1 to 63 bytes and with no control characters")
            }
            _ => Ok(Self(name.into())),
        }
    }
}

impl Role {
    /// All that Outhook needs to run: on what exists, and on whatever the same owner adds in later migrations.
    pub fn grants(&self) -> String {
        let role = format!("\"{}\"", self.0.replace('"', "\"\""));
        let mut sql = format!("GRANT USAGE ON SCHEMA outhook TO {role};\n");
        for (rights, kind) in [
            ("SELECT, INSERT, UPDATE, DELETE", "TABLES"),
            ("USAGE, SELECT, UPDATE", "SEQUENCES"),
            ("EXECUTE", "FUNCTIONS"),
        ] {
            sql += &format!("GRANT {rights} ON ALL {kind} IN SCHEMA outhook TO {role};\n");
            sql +=
                &format!("ALTER DEFAULT PRIVILEGES IN SCHEMA outhook GRANT {rights} ON {kind} TO {role};\n");
        }
        sql
    }
}
