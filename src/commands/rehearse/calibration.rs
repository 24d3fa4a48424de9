//! How many messages a second make a demand. A history has only CPU, and what a message costs
//! depends on the machine, and falls as more of them share a commit.

/// How much of the gap between what a minute cost and what was expected is closed at once. It is
/// slow, so as to follow a machine that warms up and leave each minute its own noise.
const LEARNING_RATE: f64 = 0.1;
/// Below this demand, in units, CPU is mostly the broker's idling, and says little about messages.
const LEAST_TELLING_DEMAND: f64 = 0.3;

/// A rate that was tried, and the CPU that it took in units.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub(super) rate: f64,
    pub(super) demand: f64,
}

pub(super) struct Calibration {
    /// Rising in both rate and demand. The first is with no messages.
    trials: Vec<Trial>,
    /// The rate that a demand takes now, as a multiple of what it took in the trials.
    drift: f64,
}

impl Calibration {
    pub(super) fn new(idle_demand: f64) -> Self {
        Self { trials: vec![Trial { rate: 0.0, demand: idle_demand }], drift: 1.0 }
    }

    /// Keeps a trial that goes beyond the last.
    pub(super) fn add(&mut self, trial: Trial) {
        if self.trials.last().is_some_and(|it| trial.rate > it.rate && trial.demand > it.demand) {
            self.trials.push(trial);
        }
    }

    /// The messages a second for a demand: on the line between the two nearest trials.
    pub(super) fn rate(&self, demand: f64) -> f64 {
        let mut pairs = self.trials.windows(2);
        let last = pairs.clone().next_back();
        let Some([low, high]) = pairs.find(|pair| demand <= pair[1].demand).or(last) else {
            return 0.0;
        };
        let slope = (high.rate - low.rate) / (high.demand - low.demand);
        self.drift * (low.rate + slope * (demand - low.demand)).max(0.0)
    }

    /// Learns from a minute that was served in full.
    pub(super) fn adjust(&mut self, served: Trial) {
        let expected = self.rate(served.demand);
        if served.demand >= LEAST_TELLING_DEMAND && served.rate > 0.0 && expected > 0.0 {
            self.drift *= (served.rate / expected).clamp(0.5, 2.0).powf(LEARNING_RATE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calibration() -> Calibration {
        let mut calibration = Calibration::new(0.25);
        for (rate, demand) in [(100.0, 0.5), (400.0, 0.4), (1100.0, 1.5)] {
            calibration.add(Trial { rate, demand });
        }
        calibration
    }

    #[test]
    fn rates_follow_the_trials_that_rise_and_go_on_past_the_last() {
        let rates = [0.0, 0.375, 1.0, 2.5].map(|demand| calibration().rate(demand));
        assert_eq!(rates, [0.0, 50.0, 600.0, 2100.0]);
    }

    #[test]
    fn it_follows_a_machine_that_has_slowed() {
        let mut calibration = calibration();
        (0..60).for_each(|_| calibration.adjust(Trial { rate: 400.0, demand: 1.0 }));
        assert_eq!(calibration.rate(1.0).round(), 400.0);
    }
}
