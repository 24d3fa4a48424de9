//! Azure's formats: lenient JSON with positions, ids, durations, templates and wire shapes.
