//! Turns an autoscale setting, state, metrics and a time into a decision with its reasons.
