//! Bounds the memory that a template holds. Its step count does not: one step can make a list of a
//! million items, and it counts text that is long gone.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use minijinja::Error;

use super::errors::fail;
use crate::limits;

thread_local! {
    /// The bytes that this thread has allocated, less those that it has freed.
    static BALANCE: Cell<isize> = const { Cell::new(0) };
    /// The balance when the outermost template on this thread began.
    static START: Cell<Option<isize>> = const { Cell::new(None) };
}

/// An allocator that lets templates be held to their limit on memory. In a program that has
/// another as its `#[global_allocator]`, only their steps and their time bound them.
pub struct Metered<A>(pub A);

#[inline(always)]
fn note(change: isize) {
    BALANCE.set(BALANCE.get().wrapping_add(change));
}

#[allow(unsafe_code)]
// SAFETY: each call goes to the inner allocator unchanged. `BALANCE` is initialised by a constant
// and has no destructor, so using it neither allocates nor panics.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Metered<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { self.0.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(layout.size() as isize);
        // SAFETY: as above.
        unsafe { self.0.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        note(size as isize - layout.size() as isize);
        // SAFETY: as above.
        unsafe { self.0.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { self.0.dealloc(block, layout) }
    }
}

/// A template that is rendered within another shares the outer one's allowance.
pub fn metered<T>(render: impl FnOnce() -> T) -> T {
    struct Restore(Option<isize>);
    impl Drop for Restore {
        fn drop(&mut self) {
            START.set(self.0);
        }
    }
    let _outer = Restore(START.replace(START.get().or(Some(BALANCE.get()))));
    render()
}

pub fn check() -> Result<(), Error> {
    let held = START.get().map_or(0, |start| BALANCE.get().wrapping_sub(start));
    if held <= limits::TEMPLATE_BYTES as isize {
        return Ok(());
    }
    let limit = limits::mebibytes(limits::TEMPLATE_BYTES);
    Err(fail(format!("the template holds more memory than the limit of {limit}")))
}
