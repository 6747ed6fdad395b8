/// Keeps the allocator from reserving address space for each thread, which under `ulimit -v` would leave none for data.
///
/// glibc otherwise reserves 64 MiB for each of up to eight arenas a core. Call this before any thread starts.
pub fn limit_allocator_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "only the C library has this setting")]
    // SAFETY: it takes no pointer, and locks the allocator itself.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 4);
    }
}
