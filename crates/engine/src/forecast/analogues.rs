//! Finds the past hours that are most like this one, and says how each must be scaled to fit it.
//!
//! The same minute of each past hour is a candidate. A small regression, fitted afresh to this
//! namespace's history, predicts the level that follows such a minute. A candidate is scaled by the
//! difference between its prediction and today's, so what remains of it is a real surprise with a
//! real shape. Everything is in logarithms, because load grows and shrinks by ratios.
//!
//! The constants were chosen on public load traces, where the result changes little around them.

use std::ops::Range;

use super::history::{Past, Sample, Summary};
use super::offset;
use super::regression::Regression;
use crate::Zone;

/// How many analogues are tried. The rest have too little weight to matter.
const KEPT: usize = 120;
/// How much of its weight an hour keeps with each hour of age: half after two weeks.
const MEMORY: f32 = 0.998;
/// How much of a running mean of the last few hours is the newest.
const SMOOTHING: f32 = 0.3;
/// How hard the regression is pulled towards "the level stays as it is".
const RIDGE: f32 = 7.0;
/// How many sightings' worth of doubt a daily or weekly pattern starts with.
const SEASON_PRIOR: f32 = 0.4;

const DAY: usize = 24;
const WEEK: usize = 7 * DAY;

/// What the past says of some coming minutes.
pub(super) struct Evidence<'a> {
    /// The demand that the regression predicts, in units: halfway between the mean and the peak.
    pub(super) level: f32,
    pub(super) analogues: Vec<Analogue<'a>>,
}

/// A past stretch of minutes that the coming one may resemble.
pub(super) struct Analogue<'a> {
    /// The minutes that followed.
    pub(super) samples: &'a [Sample],
    /// Their summary.
    pub(super) summary: Summary,
    /// How many times busier it was expected to be than today is.
    pub(super) scale: f32,
    /// How alike it is: about 1 for an unremarkable perfect match.
    pub(super) weight: f32,
    /// How far off the regression was about it, in logarithms.
    pub(super) surprise: f32,
}

/// What was known at one minute, in logarithms of demand.
#[derive(Clone, Copy)]
struct Moment {
    /// How many hours ago it was.
    age: usize,
    /// How many hours ago it was on the local clock, which daylight saving may have moved.
    local_age: usize,
    /// The weight that its age leaves it.
    recency: f32,
    /// The means of the last 2, 10 and 60 minutes.
    newest: f32,
    recent: f32,
    hour: f32,
    /// The peak of the last 60 minutes.
    peak: f32,
    /// Running means of `hour` and `peak` over the last few hours.
    usual: f32,
    usual_peak: f32,
}

impl Moment {
    fn level(&self) -> f32 {
        (self.recent + self.hour) / 2.0
    }
}

/// A past moment with what followed it.
struct Case<'a> {
    moment: Moment,
    samples: &'a [Sample],
    summary: Summary,
    /// The level that followed: halfway between the mean and the peak.
    outcome: f32,
}

/// The evidence for the minutes `ahead`. Demand is counted from `-cushion`, so that the noise of
/// an almost idle namespace does not look like huge ratios. `None` if gaps leave no hour to use.
pub(super) fn find<'a>(
    past: &Past<'a>,
    ahead: &Range<i64>,
    zone: Option<&Zone>,
    cushion: f32,
) -> Option<Evidence<'a>> {
    let (now, cases) = cases(past, ahead, zone, cushion)?;
    let seasons = Seasons::of(&cases);
    let mut regression = Regression::new();
    let rows: Vec<_> =
        cases.iter().map(|case| seasons.features(&case.moment, Some(case))).collect();
    for (Case { moment, outcome, .. }, row) in cases.iter().zip(&rows) {
        regression.add(row, outcome - moment.level(), moment.recency);
    }
    let coefficients = regression.solve(RIDGE);
    let predict = |moment: &Moment, row: &Features| {
        moment.level() + row.iter().zip(coefficients).map(|(x, b)| x * b).sum::<f32>()
    };
    let today = predict(&now, &seasons.features(&now, None));
    let predictions: Vec<f32> =
        cases.iter().zip(&rows).map(|(case, row)| predict(&case.moment, row)).collect();

    let predicted = || cases.iter().zip(predictions.iter().copied());
    let errors = predicted().map(|(case, it)| case.moment.recency * (case.outcome - it).abs());
    let usual_error = (errors.sum::<f32>() / seasons.all.weight).max(0.003);
    let mut weighted: Vec<_> = predicted()
        .map(|(case, it)| (likeness((&case.moment, it), (&now, today), usual_error), case, it))
        .collect();
    if weighted.len() > KEPT {
        weighted.select_nth_unstable_by(KEPT, |a, b| b.0.total_cmp(&a.0));
        weighted.truncate(KEPT);
    }
    let analogue = |(weight, case, prediction): (f32, &Case<'a>, f32)| Analogue {
        samples: case.samples,
        summary: case.summary,
        scale: (prediction - today).exp(),
        weight,
        surprise: (case.outcome - prediction).abs(),
    };
    let analogues = weighted.into_iter().map(analogue).collect();
    Some(Evidence { level: today.exp() - cushion, analogues })
}

/// The present moment, and the same minute of each past hour that has enough data around it.
fn cases<'a>(
    past: &Past<'a>,
    ahead: &Range<i64>,
    zone: Option<&Zone>,
    cushion: f32,
) -> Option<(Moment, Vec<Case<'a>>)> {
    let log = |demand: f32| (demand + cushion).ln();
    let oldest = (past.samples.len() / 60).saturating_sub(1);
    let clock = offset(zone, ahead.start);
    let clocks_moved = clock != offset(zone, ahead.start - 60 * oldest as i64);

    let mut cases = Vec::with_capacity(oldest);
    let mut last: Option<Moment> = None;
    let mut recency = MEMORY.powi(oldest as i32 + 1);
    for age in (0..=oldest).rev() {
        recency /= MEMORY;
        let back = 60 * age as i64;
        let end = past.end - back;
        let (Some(newest), Some(recent), Some(whole)) =
            (past.before::<2>(end), past.before::<10>(end), past.before::<60>(end))
        else {
            continue;
        };
        let (hour, peak) = (log(whole.mean), log(whole.peak));
        let moved = if clocks_moved { clock - offset(zone, ahead.start - back) } else { 0 };
        let moment = Moment {
            age,
            local_age: age.saturating_add_signed((moved / 60) as isize),
            recency,
            newest: log(newest.mean),
            recent: log(recent.mean),
            hour,
            peak,
            usual: last.map_or(hour, |last| last.usual + SMOOTHING * (hour - last.usual)),
            usual_peak: last.map_or(peak, |it| it.usual_peak + SMOOTHING * (peak - it.usual_peak)),
        };
        last = Some(moment);

        let samples = past.during(ahead.start - back..ahead.end - back);
        let mostly_known = |it: &Summary| 2.0 * it.minutes >= (ahead.end - ahead.start) as f32;
        if let Some(summary) = Summary::of(samples).filter(mostly_known) {
            let outcome = ((summary.mean + cushion) * (summary.peak + cushion)).ln() / 2.0;
            cases.push(Case { moment, samples, summary, outcome });
        }
    }
    last.filter(|now| now.age == 0 && cases.len() >= DAY / 2).map(|now| (now, cases))
}

/// How much a past moment counts, given each moment with the level predicted to follow it.
fn likeness((then, predicted): (&Moment, f32), (now, today): (&Moment, f32), error: f32) -> f32 {
    let level = predicted - today;
    let spikiness = (then.peak - then.hour) - (now.peak - now.hour);
    let turn = (then.recent - now.recent) - level;
    let peak = (then.peak - now.peak) - level;
    let usual_spikiness = (then.usual_peak - then.usual) - (now.usual_peak - now.usual);
    let distance = 0.25 * level.powi(2)
        + 0.3 * (spikiness.powi(2) + turn.powi(2) + peak.powi(2))
        + 0.6 * usual_spikiness.powi(2);
    let near = |cycle: usize| {
        let phase = then.local_age % cycle;
        1.0 / (1.0 + phase.min(cycle - phase).pow(2) as f32)
    };
    let season = 1.0 + 2.0 * near(DAY) + 5.0 * near(WEEK);
    let today_too = 1.0 + 9.0 / (6.0 + then.age as f32);
    season * today_too * then.recency / (1.0 + distance / error.powi(2)).powi(2)
}

type Features = [f32; 9];

/// The usual level before and after this minute, at each hour of the day and of the week.
struct Seasons {
    all: Sums,
    daily: [Sums; DAY],
    weekly: [Sums; WEEK],
}

#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f32,
    level: f32,
    outcome: f32,
}

impl Sums {
    fn add(&mut self, case: &Case<'_>, sign: f32) {
        let weight = sign * case.moment.recency;
        self.weight += weight;
        self.level += weight * case.moment.level();
        self.outcome += weight * case.outcome;
    }

    /// The mean level and outcome, drawn towards a broader pattern while there are few sightings.
    /// A case is left out of its own means, or the regression would trust them blindly.
    fn means(mut self, without: Option<&Case<'_>>, (level, outcome): (f32, f32)) -> (f32, f32) {
        if let Some(case) = without {
            self.add(case, -1.0);
        }
        let weight = self.weight + SEASON_PRIOR;
        let mean = |sum: f32, prior: f32| (sum + SEASON_PRIOR * prior) / weight;
        (mean(self.level, level), mean(self.outcome, outcome))
    }
}

impl Seasons {
    fn of(cases: &[Case<'_>]) -> Self {
        let none = Sums::default();
        let mut seasons = Self { all: none, daily: [none; DAY], weekly: [none; WEEK] };
        for case in cases {
            seasons.all.add(case, 1.0);
            seasons.daily[case.moment.local_age % DAY].add(case, 1.0);
            seasons.weekly[case.moment.local_age % WEEK].add(case, 1.0);
        }
        seasons
    }

    /// What may tell how the level will move. Each is a difference, so none depends on the size.
    fn features(&self, moment: &Moment, own: Option<&Case<'_>>) -> Features {
        let all = (self.all.level / self.all.weight, self.all.outcome / self.all.weight);
        let daily = self.daily[moment.local_age % DAY].means(own, all);
        let weekly = self.weekly[moment.local_age % WEEK].means(own, daily);
        let rise = |(level, outcome): (f32, f32)| outcome - level;
        let level = moment.level();
        [
            1.0,
            moment.newest - level,
            moment.recent - moment.hour,
            moment.usual - level,
            moment.usual_peak - level,
            daily.0 - level,
            rise(daily) - rise(all),
            weekly.0 - daily.0,
            rise(weekly) - rise(daily),
        ]
    }
}
