//! Keeps the server's memory near what it really holds.

/// Makes all threads share one heap. It must be called before any is started.
///
/// By default glibc gives each thread a heap of its own, and each keeps the room that its largest
/// job needed. With ten thousand namespaces that adds a fifth to the server's memory.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the allocator has no safe interface for this")]
pub(super) fn share_one_heap() {
    // SAFETY: `mallopt` takes two integers, and only changes how later allocations are placed.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn share_one_heap() {}
