//! Settings for glibc's heap, without which large tensors spend their time in page faults.

/// Just under the largest block that glibc will take from its heap and not from the system.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
const BLOCK: usize = 31 << 20;

/// glibc gives large blocks back to the system when they are freed, and every layer then faults its
/// output in again. This stops that, for the whole process.
pub(super) fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, bytes) in [(libc::M_TOP_PAD, 64 << 20), (libc::M_MMAP_THRESHOLD, 32 << 20)] {
        // SAFETY: it takes only numbers, and ignores any that it cannot use.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

/// Asks for huge pages where this thread's heap will grow. A tick reads more small pages than the
/// processor can remember.
pub(super) fn prefer_huge_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for mut block in [(); 2].map(|()| Vec::<u8>::with_capacity(BLOCK)) {
        const HUGE_PAGE: usize = 2 << 20;
        let start = block.as_mut_ptr().wrapping_add(block.as_ptr().addr().wrapping_neg() % HUGE_PAGE);
        // SAFETY: the range is inside the block, and this advice changes none of its contents.
        unsafe { libc::madvise(start.cast(), BLOCK - HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}
