//! A way into the control database of a `serve`, to do what no command can.

use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use crate::harness::{RUNTIME, Serve};

impl Serve {
    /// Runs a statement on its SQLite database.
    #[track_caller]
    pub(crate) fn sql(&self, statement: &str) {
        sqlx::any::install_default_drivers();
        let url = format!("sqlite://{}", self.data().join("control.db").display());
        let run = async {
            let mut connection = AnyConnection::connect(&url).await?;
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
            connection.close().await
        };
        RUNTIME.block_on(run).unwrap();
    }

    /// Fails each write of the lease, as a full disk would.
    pub(crate) fn refuse_the_lease(&self) {
        self.sql(
            "CREATE TRIGGER refuse BEFORE UPDATE ON lease BEGIN SELECT RAISE(FAIL, 'disk full'); END",
        );
    }

    pub(crate) fn allow_the_lease(&self) {
        self.sql("DROP TRIGGER refuse");
    }
}
