//! Simulates what did not happen, on the demand that did.

use autobus_advisor::History;
use autobus_advisor::backtest::{Backtest, Conditions, Error};
use autobus_arm::autoscale;
use autobus_engine::{DemandHistory, Policy, Setting, Units};
use serde_json::json;

use crate::model::{Account, Baseline, Bill, Hour, hour_of};

/// What would have sized a namespace otherwise.
pub(crate) enum Alternative {
    Fixed(Units),
    Rules(Setting, Policy),
}

/// The second from which to replay at `now`. It goes back as far as a forecast looks, and so a
/// baseline's windows and cooldowns are long since in step too. A baseline begins at the handover.
pub(crate) fn window(account: &Account, now: i64) -> i64 {
    let start = hour_of(now - DemandHistory::SPAN.as_secs());
    if account.is_acting { start.max(account.start) } else { start }
}

impl Alternative {
    pub(crate) fn of(baseline: &Baseline) -> Self {
        let parse = |profiles| autoscale::parse(&json!({"profiles": profiles})).ok();
        match baseline.profiles.as_ref().and_then(parse) {
            Some(parsed) => Self::Rules(parsed.setting, Policy::Azure),
            None => Self::Fixed(baseline.units),
        }
    }

    pub(crate) fn setting(&self) -> Option<&Setting> {
        match self {
            Self::Fixed(_) => None,
            Self::Rules(setting, _) => Some(setting),
        }
    }

    /// The hours of `history` that are not final in `account`.
    pub(crate) fn hours(
        &self,
        account: &Account,
        history: &History,
        conditions: &Conditions,
    ) -> Result<Vec<Hour>, Error> {
        let compared = match self {
            Self::Rules(setting, policy) => {
                let backtest = Backtest::run(setting, history, conditions, &[*policy])?;
                backtest.hourly(&backtest.runs[0].outcome.units)
            }
            Self::Fixed(units) => {
                let no_rules = Setting {
                    enabled: false,
                    profiles: Vec::new(),
                    predictive: Default::default(),
                };
                Backtest::run(&no_rules, history, conditions, &[])?
                    .hourly(&vec![*units; history.minutes()])
            }
        };
        let hours = compared.into_iter().map(|hour| {
            let [real, simulated] = [0, 1].map(|side| Bill {
                unit_hours: hour.unit_hours[side],
                overload_minutes: hour.overload_minutes[side] as i64,
            });
            let start = hour_of(hour.start.as_second());
            Hour {
                start,
                is_acting: account.is_acting,
                real,
                simulated,
                simulated_units: hour.units,
            }
        });
        Ok(hours.filter(|hour| hour.start >= account.settled_until).collect())
    }
}

#[cfg(test)]
mod tests {
    use autobus_arm::{NAMESPACE_TYPE, ResourceId};
    use autobus_engine::Ladder;
    use jiff::Timestamp;

    use super::*;
    use crate::model::Target;
    use crate::savings::month::{Month, Saving, Savings};
    use crate::store::Store;

    const DAY: usize = 1_440;

    /// The days are more than a replay's window, so the later ones go on from stored sizes.
    #[tokio::test]
    async fn savings_after_a_handover_agree_with_a_backtest_of_the_same_days() {
        let handover: Timestamp = "2026-11-01T00:00Z".parse().unwrap();
        let mut random = fastrand::Rng::with_seed(16);
        let hill =
            |minute: usize| (std::f64::consts::PI * (minute % DAY) as f64 / DAY as f64).sin();
        let demand = (0..28 * DAY)
            .map(|minute| Some(0.4 + 5.0 * hill(minute).powi(4) * (0.9 + 0.2 * random.f64())));
        let mut whole = History::of_demand(handover, demand.collect());
        let setting = autoscale::starter(Ladder::SERVICE_BUS, None);
        let conditions = Conditions { start_units: Some(Units(4)), ..Conditions::default() };
        let backtest =
            Backtest::run(&setting, &whole, &conditions, &[Policy::Predictive, Policy::Azure])
                .unwrap();
        let [autobus, azure] = [0, 1].map(|run| backtest.runs[run].outcome.clone());
        whole.units = autobus.units.iter().copied().map(Some).collect();

        let folder = tempfile::tempdir().unwrap();
        let store = Store::open_file(&folder.path().join("db")).await.unwrap();
        let target = Target::new(ResourceId::resource("s", "g", NAMESPACE_TYPE, "orders"), None);
        let mut edit = store.edit(None).await.unwrap();
        edit.put_target(&target).await.unwrap();
        edit.commit().await.unwrap();

        let start = handover.as_second();
        let profiles = Some(autoscale::write(&setting, target.id.as_str())["profiles"].take());
        let baseline = Baseline { units: Units(4), profiles };
        let alternative = Alternative::of(&baseline);
        let mut account = Account { baseline: Some(baseline), ..Account::new(true, start, start) };
        for end in (700..whole.minutes()).step_by(1_111).chain([whole.minutes()]) {
            let now = whole.time(end).as_second();
            let from = window(&account, now);
            let minutes = (from - start) as usize / 60..end;
            let mut history = History::of_demand(
                whole.time(minutes.start),
                whole.demand[minutes.clone()].to_vec(),
            );
            history.units = whole.units[minutes].to_vec();
            let stored =
                store.simulated_units(target.uid, from..account.settled_until).await.unwrap();
            let conditions =
                Conditions { start_units: stored.or(Some(Units(4))), ..conditions.clone() };
            let hours = alternative.hours(&account, &history, &conditions).unwrap();
            account.settled_until = hour_of(now);
            store.save_account(target.uid, &account, &hours).await.unwrap();
        }

        let month = Month::of(handover);
        let totals = store.totals(month.seconds()).await.unwrap().into_iter();
        let savings = Savings::new(
            month,
            totals.filter_map(|it| Saving::new(it, conditions.price)).collect(),
            "",
        );
        let expected = azure.figures.cost - autobus.figures.cost;
        assert!(
            expected > 100.0 && (savings.saving / expected - 1.0).abs() < 0.01,
            "{savings:?} {expected}"
        );
        let orders = &savings.namespaces[0];
        assert_eq!((orders.hours, savings.realised_saving), (28 * 24, savings.saving));
        assert_eq!(orders.overload_minutes as usize, autobus.figures.overload_minutes);
        assert_eq!(orders.baseline_overload_minutes as usize, azure.figures.overload_minutes);
        assert!(store.totals(month.previous().seconds()).await.unwrap().is_empty());
    }
}
