//! The checks, one to a file. A new one also needs a place in [`GROUPS`].

mod abrupt_capacity_jump;
mod administrator_mail;
mod capacity_in_template;
mod capacity_out_of_order;
mod dangling_for_label;
mod dead_letters_block_scale_in;
mod default_profile_unreachable;
mod direction_none;
mod duration_refused;
mod flapping_thresholds;
mod iana_time_zone;
mod implied_value;
mod invalid_messaging_units;
mod invalid_setting;
mod inverted_rule;
mod lag_oscillation;
mod load_of_another_namespace;
mod maximum_cuts_capacity;
mod memory_blocks_scale_in;
mod memory_flapping_estimate;
mod memory_scale_out_too_low;
pub(super) mod no_autoscale_setting;
mod no_scale_in_rule;
mod no_scale_out_rule;
mod no_target;
mod not_enabled;
pub(super) mod not_judged;
mod overlapping_fixed_dates;
mod percentage_misread;
mod predictive_mode;
mod profile_cut_short;
mod profile_never_ends;
mod profile_too_short;
mod rule_always_fires;
mod rule_never_acts;
mod scale_in_window_too_short;
mod scales_in_until_throttled;
mod several_settings;
mod several_start_times;
mod short_window;
mod simultaneous_starts;
mod step_exceeds_range;
mod step_off_ladder;
mod subscription_has_no_metrics;
mod template_error;
mod uncovered_time;
mod unknown_dimension;
mod unknown_metric;
mod unknown_time_zone;
mod unpaired_metrics;
pub(super) mod unreadable_file;
mod wrong_target;

use super::check::Check;

/// The checks under their headings on the reference page.
pub(super) const GROUPS: [(&str, &[Check]); 10] = [
    (
        "The setting",
        &[
            unreadable_file::CHECK,
            invalid_setting::CHECK,
            template_error::CHECK,
            not_judged::CHECK,
            no_autoscale_setting::CHECK,
            not_enabled::CHECK,
            implied_value::CHECK,
            predictive_mode::CHECK,
            administrator_mail::CHECK,
        ],
    ),
    ("The target", &[no_target::CHECK, wrong_target::CHECK, several_settings::CHECK]),
    (
        "Capacity",
        &[
            invalid_messaging_units::CHECK,
            capacity_out_of_order::CHECK,
            step_off_ladder::CHECK,
            step_exceeds_range::CHECK,
            capacity_in_template::CHECK,
        ],
    ),
    (
        "Rules",
        &[
            no_scale_in_rule::CHECK,
            no_scale_out_rule::CHECK,
            unpaired_metrics::CHECK,
            scales_in_until_throttled::CHECK,
            flapping_thresholds::CHECK,
            inverted_rule::CHECK,
            direction_none::CHECK,
            duration_refused::CHECK,
        ],
    ),
    (
        "Metrics",
        &[
            unknown_metric::CHECK,
            unknown_dimension::CHECK,
            subscription_has_no_metrics::CHECK,
            load_of_another_namespace::CHECK,
            memory_blocks_scale_in::CHECK,
            memory_scale_out_too_low::CHECK,
            memory_flapping_estimate::CHECK,
            dead_letters_block_scale_in::CHECK,
        ],
    ),
    ("Thresholds", &[rule_never_acts::CHECK, rule_always_fires::CHECK, percentage_misread::CHECK]),
    (
        "Metric lag",
        &[scale_in_window_too_short::CHECK, short_window::CHECK, lag_oscillation::CHECK],
    ),
    (
        "Schedules",
        &[
            unknown_time_zone::CHECK,
            iana_time_zone::CHECK,
            default_profile_unreachable::CHECK,
            profile_never_ends::CHECK,
            uncovered_time::CHECK,
            overlapping_fixed_dates::CHECK,
            several_start_times::CHECK,
            simultaneous_starts::CHECK,
        ],
    ),
    ("End times", &[profile_cut_short::CHECK, dangling_for_label::CHECK]),
    (
        "From one profile to the next",
        &[profile_too_short::CHECK, abrupt_capacity_jump::CHECK, maximum_cuts_capacity::CHECK],
    ),
];

/// Every check, in the order of the reference page.
pub fn all() -> impl Iterator<Item = &'static Check> {
    GROUPS.iter().flat_map(|(_, checks)| checks.iter())
}
