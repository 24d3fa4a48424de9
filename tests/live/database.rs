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
}
