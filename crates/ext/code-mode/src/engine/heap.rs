//! The memory limit, and the means of stopping a script whose cell has ended.
//!
//! QuickJS's own limit throws an error that a script can catch, so the allocator keeps the count.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::rc::Rc;

use rquickjs::allocator::{Allocator, RustAllocator};
use rquickjs::{Ctx, qjs};

use super::control::Control;

/// Room past the limit for unwinding: without it QuickJS throws a catchable `null` in place of
/// its interrupt.
const HEADROOM_BYTES: usize = 1 << 20;

pub(super) struct Heap {
    control: Rc<Control>,
    used: Cell<usize>,
    ceiling: Cell<usize>,
    /// Halfway from the least use since the last request for a collection to the limit.
    collect_at: Cell<usize>,
    /// Set only while an [`Attached`] keeps the runtime alive.
    runtime: Cell<Option<NonNull<qjs::JSRuntime>>>,
}

/// Lets [`Heap::halt`] reach the runtime.
pub(super) struct Attached<'a, 'js> {
    heap: &'a Heap,
    _ctx: &'a Ctx<'js>,
}

impl Drop for Attached<'_, '_> {
    fn drop(&mut self) {
        self.heap.runtime.set(None);
    }
}

impl Heap {
    pub(super) fn new(control: &Rc<Control>) -> Rc<Self> {
        Rc::new(Self {
            control: Rc::clone(control),
            used: Cell::new(0),
            ceiling: Cell::new(control.limits.memory_bytes.saturating_add(HEADROOM_BYTES)),
            collect_at: Cell::new(control.limits.memory_bytes / 2),
            runtime: Cell::new(None),
        })
    }

    #[expect(unsafe_code)]
    pub(super) fn attach<'a, 'js>(&'a self, ctx: &'a Ctx<'js>) -> Attached<'a, 'js> {
        // SAFETY: `ctx` is a live context.
        self.runtime.set(NonNull::new(unsafe { qjs::JS_GetRuntime(ctx.as_raw().as_ptr()) }));
        Attached { heap: self, _ctx: ctx }
    }

    /// Makes every further function call throw, by leaving it no stack. An interrupt alone is not
    /// enough: it is polled rarely, and the `Promise` constructor swallows it.
    #[expect(unsafe_code)]
    pub(super) fn halt(&self) {
        if let Some(runtime) = self.runtime.take() {
            // SAFETY: the runtime is alive and belongs to this thread. The call only writes two
            // integers, so it may be made from inside the allocator.
            unsafe { qjs::JS_SetMaxStackSize(runtime.as_ptr(), 1) };
        }
    }

    /// The interrupt handler: whether the script must stop.
    pub(super) fn interrupt(&self) -> bool {
        self.control.enforce_cpu_limit();
        let ended = self.control.has_ended();
        if ended {
            self.halt();
            self.ceiling.set(self.used.get().saturating_add(HEADROOM_BYTES));
        }
        ended
    }

    /// QuickJS collects cycles when its heap has grown by half, which may lie past the limit.
    #[expect(unsafe_code)]
    fn collect_in_time(&self, wanted: usize) {
        let halfway = wanted.midpoint(self.control.limits.memory_bytes);
        if wanted <= self.collect_at.get() {
            self.collect_at.set(halfway.min(self.collect_at.get()));
        } else if let Some(runtime) = self.runtime.get() {
            self.collect_at.set(halfway);
            // SAFETY: as in `halt`. The collection itself happens when the next object is made.
            unsafe { qjs::JS_SetGCThreshold(runtime.as_ptr(), 0) };
        }
    }

    fn admits(&self, bytes: usize) -> bool {
        let wanted = self.used.get().saturating_add(bytes);
        let limit = self.control.limits.memory_bytes;
        self.collect_in_time(wanted);
        if wanted > limit && !self.control.has_ended() {
            self.control.finish(self.control.limits.out_of_memory());
        }
        if self.control.has_ended() {
            self.halt();
        }
        wanted <= self.ceiling.get().min(isize::MAX as usize / 2)
    }
}

/// Rust's allocator, counted against a [`Heap`].
pub(super) struct Counted(pub(super) Rc<Heap>);

#[expect(unsafe_code)]
impl Counted {
    /// Counts `block` in place of `replaced` bytes.
    ///
    /// # Safety
    /// `block` is null or a live block of `RustAllocator`.
    unsafe fn count(&self, block: *mut u8, replaced: usize) -> *mut u8 {
        if block.is_null() {
            // The system's limit on a worker came first.
            self.0.control.finish(self.0.control.limits.out_of_memory());
            self.0.halt();
        } else {
            // SAFETY: the caller's promise.
            let size = unsafe { RustAllocator::usable_size(block) };
            self.0.used.set(self.0.used.get() - replaced + size);
        }
        block
    }
}

// SAFETY: every block comes from `RustAllocator` and goes back to it unchanged.
#[expect(unsafe_code)]
unsafe impl Allocator for Counted {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        if !self.0.admits(size) {
            return ptr::null_mut();
        }
        unsafe { self.count(RustAllocator.alloc(size), 0) }
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        if count == 0 || size == 0 || !self.0.admits(count.saturating_mul(size)) {
            return ptr::null_mut();
        }
        unsafe { self.count(RustAllocator.calloc(count, size), 0) }
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        unsafe {
            self.0.used.set(self.0.used.get() - RustAllocator::usable_size(block));
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        let old = unsafe { RustAllocator::usable_size(block) };
        if size > old && !self.0.admits(size - old) {
            return ptr::null_mut();
        }
        unsafe { self.count(RustAllocator.realloc(block, size), old) }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        unsafe { RustAllocator::usable_size(block) }
    }
}
