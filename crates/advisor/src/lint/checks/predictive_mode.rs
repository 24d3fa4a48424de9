//! Azure has no predictive autoscale for Service Bus.

use autobus_engine::PredictiveMode;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "predictive-mode",
    severity: Severity::Note,
    title: "Azure has no predictive autoscale for Service Bus",
    about: "`scaleMode` is `Enabled` or `ForecastOnly` for a namespace. Azure forecasts only for \
            scale sets. autobus takes the same field to choose its own forecast.",
    run: check,
};

fn check(context: &Context<'_>) {
    let mode = context.draft.predictive.mode;
    if context.is_service_bus() && mode != PredictiveMode::Disabled {
        let problem = format!(
            "`scaleMode` is {mode}, but Azure's predictive autoscale is for scale sets only"
        );
        context.report("predictiveAutoscalePolicy.scaleMode", problem).remedy(
            "Only the `predictive` policy of autobus forecasts for Service Bus; for Azure, write \
             Disabled.",
        );
    }
}
