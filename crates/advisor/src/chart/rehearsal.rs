//! A rehearsal beside its backtest.

use serde_json::json;

use super::timeline::{self, Lane};
use super::{AMBER, BLUE, Chart, axis, date};
use crate::backtest::{Played, Rehearsal};

impl Chart {
    /// [`Self::timeline`] for what was measured and what was simulated, over the minutes played.
    pub fn rehearsed_units(rehearsal: &Rehearsal<'_>) -> Self {
        let Rehearsal { backtest, as_measured, .. } = rehearsal;
        let [measured, simulated] = rehearsal.rows();
        let lane = |(name, run), colour, replay| {
            let setting = backtest.setting;
            Lane { name, colour, setting, run, replay }
        };
        let lanes = [lane(measured, BLUE, as_measured), lane(simulated, AMBER, &backtest.replay)];
        timeline::draw_zoomed(backtest, &lanes, rehearsal.span())
    }

    /// The CPU that was measured in each minute, and the model's for the same units.
    pub fn rehearsed_cpu(rehearsal: &Rehearsal<'_>) -> Self {
        let line = |name: &str, colour: &str, cpu: fn(&Played) -> f64| {
            let point = |played: &Played| (date(played.cue.time), cpu(played).round());
            let (x, y): (Vec<_>, Vec<_>) = rehearsal.played.iter().map(point).collect();
            json!({"name": name, "x": x, "y": y, "mode": "lines", "line": {"color": colour, "width": 1.4}})
        };
        let data = vec![
            line("model", AMBER, |played| played.simulated_cpu),
            line("measured", BLUE, |played| played.measured.cpu),
        ];
        let mut cpu = axis("CPU, %");
        cpu["range"] = json!([0, 105]);
        let layout = json!({
            "xaxis": axis("UTC"), "yaxis": cpu, "hovermode": "x unified", "height": 320,
            "showlegend": true, "legend": {"orientation": "h", "y": 1.15},
        });
        Self::new(data, layout)
    }
}
