//! The real reconciler on a fake clock, against faults and orders that a seed picks.
//!
//! A run suffers six hours of them while the world checks every write. Then they stop: somebody
//! must be scaling, or people must have been told. At last autoscale is switched on, and the
//! namespace must settle at a fitting size. `AUTOBUS_SEEDS=7..8` replays one seed.

mod parity;
mod people;
mod run;
mod scripts;
mod world;
