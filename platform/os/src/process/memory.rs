//! Having a process that runs for weeks give back the memory that a burst of work took.
//!
//! Only glibc needs telling. It keeps up to eight heaps for each core, and can shrink only the first to what is in use.

/// Has all threads use one heap, so that [`give_back`] reaches it all. Call it before starting any.
pub fn use_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: it takes two numbers, and changes only where later allocations are placed.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Returns freed memory to the system.
pub fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: it takes the allocator's own locks, and touches nothing that is allocated.
    unsafe {
        libc::malloc_trim(0);
    }
}
