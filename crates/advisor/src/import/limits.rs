//! How much a file may hold. A byte of a file can cost many bytes of memory, so its size alone is no
//! bound. `docs/input-files.md` states these.

use autobus_engine::words::number;

use super::Error;

/// The largest file that is read.
pub const MAX_BYTES: usize = 256 << 20;
/// Half a year of seconds, or 30 years of minutes.
pub(super) const MAX_ROWS: usize = 16_000_000;
/// The values that are kept, which are those of the load and of the series that rules read.
pub(super) const MAX_VALUES: usize = 40_000_000;
pub(super) const MAX_COLUMNS: usize = 2000;
pub(super) const MAX_ROW_BYTES: usize = 1 << 20;
/// The characters that count in a header or a name. The longest of Azure's ids has about half as many.
pub(super) const MAX_NAME_LENGTH: usize = 1000;

/// Refuses a file that has more than `limit` of `things`.
pub(super) fn check(count: usize, limit: usize, things: &str) -> Result<(), Error> {
    if count > limit {
        let limit = number(limit as f64, 0);
        return Err(Error::TooLarge(format!("the file has more than {limit} {things}")));
    }
    Ok(())
}

/// Refuses JSON in which more than `limit` arrays or objects start with `bracket`, before it is parsed.
pub(super) fn check_json(text: &str, bracket: u8, limit: usize, things: &str) -> Result<(), Error> {
    check(text.bytes().filter(|&byte| byte == bracket).count(), limit, things)
}
