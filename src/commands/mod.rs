//! The commands, one to a module. Each has its `Args` and a `run`.

mod azure;
mod backtest;
mod backup;
mod check;
mod cloud;
mod completions;
mod demo;
mod deploy;
mod env;
mod explain;
mod fetch;
mod fetched;
mod forecast;
mod history;
mod identity;
mod init;
mod keys;
mod load;
mod login;
mod notify;
mod orders;
mod portal;
mod rehearse;
mod replay;
mod savings;
mod scan;
mod serve;
mod status;
mod tune;
mod verify;

use std::process::ExitCode;

use crate::client::Data;
use crate::output::{Format, Status};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Watch a real local namespace scale out and back in under a wave of load
    Demo(demo::Args),
    /// Write a first autoscale setting for a namespace, tuned if you have its metrics
    Init(init::Args),
    /// Find the mistakes in autoscale settings and templates before they are deployed
    Check(check::Args),
    /// Show a setting's week, or one decision and the reasons for it
    Explain(explain::Args),
    /// Replay a metric history under each policy, and compare bills and overload
    Backtest(backtest::Args),
    /// Search for better rules that Azure's own autoscale accepts
    Tune(tune::Args),
    /// Play a metric history through a real local namespace, sped up, beside its backtest
    Rehearse(rehearse::Args),
    /// Run the controller, its API and its portal
    Serve(Box<serve::Args>),
    /// Deploy a template or an autoscale setting, whole or not at all
    Deploy(deploy::Args),
    /// Show each namespace's size, and why
    Status(status::Args),
    /// Show the changes of size of one namespace or of all, and why
    History(history::Args),
    /// Show the demand to expect of a namespace over the next day
    Forecast(forecast::Args),
    /// Show what autobus saved in a month, or would have while watching
    Savings(savings::Args),
    /// Scale a namespace by hand, or hand it back to autoscale
    Scale(orders::ScaleArgs),
    /// Hold a namespace at one size for a while
    Pin(orders::PinArgs),
    /// Stop autoscale from moving in one direction, or in both
    Pause(orders::PauseArgs),
    /// Go on after a local namespace has lost messages, or its whole folder
    AcceptLoss(orders::Addressee),
    /// Send a test notification to everyone that a namespace's setting names
    Notify(notify::Args),
    /// Print a local namespace's connection string
    Keys(keys::Args),
    /// Send and receive real messages through a local namespace
    Load(load::Args),
    /// Work with namespaces on Azure
    #[command(subcommand)]
    Azure(azure::Command),
    /// Print a link that signs in to the portal, once
    Portal(Data),
    /// Sign in to a server elsewhere, under your own name
    Login(login::Args),
    /// End the session that `login` started
    Logout(login::Args),
    /// Print the shell lines that point az or Terraform at autobus
    Env(env::Args),
    /// Print or rotate the credentials for the API
    Identity(identity::Args),
    /// Copy the control database of a running server
    Backup(backup::Args),
    /// Print the script that makes a shell complete these commands
    Completions(completions::Args),
    /// The process of one local namespace, which `serve` starts
    #[command(hide = true)]
    NamespaceProcess,
}

impl Command {
    pub(crate) fn run(self, format: Format) -> anyhow::Result<Status> {
        match self {
            Self::Demo(args) => demo::run(args, format),
            Self::Init(args) => init::run(args, format),
            Self::Check(args) => check::run(args, format),
            Self::Explain(args) => explain::run(args, format),
            Self::Backtest(args) => backtest::run(args, format),
            Self::Tune(args) => tune::run(args, format),
            Self::Rehearse(args) => rehearse::run(args, format),
            Self::Serve(args) => serve::run(*args, format),
            Self::Deploy(args) => deploy::run(args, format),
            Self::Status(args) => status::run(args, format),
            Self::History(args) => history::run(args, format),
            Self::Forecast(args) => forecast::run(args, format),
            Self::Savings(args) => savings::run(args, format),
            Self::Scale(args) => orders::scale(args, format),
            Self::Pin(args) => orders::pin(args, format),
            Self::Pause(args) => orders::pause(args, format),
            Self::AcceptLoss(to) => orders::accept_loss(to, format),
            Self::Notify(args) => notify::run(args, format),
            Self::Keys(args) => keys::run(args, format),
            Self::Load(args) => load::run(args, format),
            Self::Azure(command) => command.run(format),
            Self::Portal(data) => portal::run(data, format),
            Self::Login(args) => login::login(args, format),
            Self::Logout(args) => login::logout(args, format),
            Self::Env(args) => env::run(args, format),
            Self::Identity(args) => identity::run(args, format),
            Self::Backup(args) => backup::run(args, format),
            Self::Completions(args) => completions::run(args),
            Self::NamespaceProcess => match autobus_broker::run_process() {
                code if code == ExitCode::SUCCESS => Ok(Status::Fine),
                _ => Ok(Status::Refused),
            },
        }
    }
}
