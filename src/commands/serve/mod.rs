//! `autobus serve`: the controller, its API and its portal, until a signal ends them.

mod config;
mod emulator;
mod estate;
mod logging;
mod memory;
mod options;
mod people;
mod reload;
mod text;

use std::io::{self, IsTerminal};

use autobus_control::{Control, Deployed, Deployment};
use autobus_server::{Connection, Server};
use serde_json::json;

use self::config::Configuration;
pub(crate) use self::options::{Args, launcher};
use super::deploy::Report;
use crate::client::refusal;
use crate::output::{Format, Refusal, Status};

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    run_until(args, None, async |control, connection| {
        greet(connection, emulator::connection_string(control).await?, format)?;
        std::future::pending().await
    })
}

/// Serves until `work` ends or a signal asks to stop. `work` starts once the server is ready, which
/// is after `first` or else `--deploy` has been deployed.
pub(super) fn run_until(
    args: Args,
    first: Option<Deployment>,
    work: impl AsyncFnOnce(&Control, &Connection) -> anyhow::Result<()>,
) -> anyhow::Result<Status> {
    memory::share_one_heap();
    let file = args.config.clone();
    let (args, file_options, estate) = match &file {
        Some(file) => {
            let Configuration { args, arguments, estate } = config::read(file, &mut Vec::new())?;
            (args, arguments, estate)
        }
        None => (args, Vec::new(), None),
    };
    args.logging.start();
    let deployment = first.or(args
        .deploy
        .as_ref()
        .map(|file| args.destination.deployment(file, None))
        .transpose()?);
    let (control, server) = args.prepare()?;
    control.set_recipients(estate.iter().flat_map(|estate| estate.recipients.clone()).collect());

    tokio::runtime::Runtime::new()?.block_on(async {
        let stop = stop_signal()?;
        let control = Control::open(control).await.map_err(|error| Refusal(error.message))?;
        let outcome = match Server::start(control.clone(), server).await {
            Err(error) => Err(error.into()),
            Ok(server) => {
                let has_declared = estate.is_some();
                control.declare(estate).await;
                let serve = async {
                    if let Some(deployment) = &deployment {
                        deploy(&control, deployment).await?;
                    }
                    if let Some(deployment) = emulator::missing_namespace(&control).await? {
                        deploy(&control, &deployment).await?;
                    }
                    let connection = server.announce().await?;
                    tracing::info!(api = connection.api_url, "ready");
                    work(&control, &connection).await
                };
                let outcome = tokio::select! {
                    outcome = serve => outcome,
                    () = stop => Ok(()),
                    never = reload::follow(&control, file.as_deref(), &file_options, has_declared) => match never {},
                };
                server.stop().await;
                outcome
            }
        };
        control.close().await;
        tracing::info!("stopped");
        outcome.map(|()| Status::Fine)
    })
}

async fn deploy(control: &Control, deployment: &Deployment) -> anyhow::Result<()> {
    let deployed = control.deploy(deployment).await;
    let Deployed { changes, notes, .. } =
        deployed.map_err(|error| refusal(error.code, error.message))?;
    // Outputs may hold keys, which stay out of logs.
    let report = Report { changes, notes, outputs: Default::default() };
    report.text(false).lines().for_each(|line| tracing::info!("{line}"));
    report.notes.iter().for_each(|note| tracing::warn!("{note}"));
    Ok(())
}

fn greet(connection: &Connection, emulator: Option<String>, format: Format) -> anyhow::Result<()> {
    // The link signs in, so it is shown to a person but not left in a service's journal.
    let portal = if io::stdout().is_terminal() {
        connection.portal_url.clone()
    } else {
        let origin = url::Url::parse(&connection.portal_url)?.origin().ascii_serialization();
        format!("{origin} (`autobus portal` prints a link that signs in)")
    };
    let api = &connection.api_url;
    let emulator = emulator.map(|text| format!("\n  SDKs    {text}")).unwrap_or_default();
    format.print(&json!({"apiUrl": api}), |_| {
        format!("autobus is ready. Ctrl+C stops it.\n  Portal  {portal}\n  API     {api}{emulator}")
    })
}

/// Ends on SIGTERM or Ctrl+C. It listens from the call on, so that a signal during start-up counts.
#[cfg(unix)]
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
