//! A namespace cannot have this size.

use autobus_arm::words::list;
use autobus_engine::Ladder;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "invalid-messaging-units",
    severity: Severity::Error,
    title: "A namespace cannot have this size",
    about: "A minimum, maximum or default for a namespace is not 1, 2, 4, 8 or 16, times its \
            partitions. The partitions are read from the namespace in the same template, or else \
            from `--partitions`.",
    run: check,
};

fn check(context: &Context<'_>) {
    let Some(sizes) = context.ladder.sizes() else { return };
    for profile in context.profiles() {
        for (key, units) in [
            ("minimum", profile.minimum),
            ("maximum", profile.maximum),
            ("default", profile.default),
        ] {
            let Some(units) = units.filter(|&units| !context.ladder.allows(units)) else {
                continue;
            };
            let (below, above) = (context.ladder.round_down(units), context.ladder.round_up(units));
            let better = if key == "maximum" { below } else { above };
            let mut nearest = vec![below, above];
            nearest.dedup();
            let suits = |&partitions: &u8| Ladder::ServiceBus { partitions }.allows(units);
            let hint = match [2, 4].into_iter().find(suits) {
                Some(count) if context.ladder == Ladder::SERVICE_BUS => format!(
                    " If the namespace has {count} partitions, say so with --partitions {count}."
                ),
                _ => String::new(),
            };
            let problem = format!(
                "the {key} of {profile} is {units}, but the namespace can have only {} units",
                list(sizes, "or")
            );
            context
                .report(profile.path(&format!("capacity.{key}")), problem)
                .remedy(format!("Use {}.{hint}", list(nearest, "or")))
                .replace_text(better);
        }
    }
}
