//! What the library allocates, and what it keeps from one call to the next.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use exchequer::Optimizer;
use exchequer::catalog::{Table, TableColumn};
use exchequer::plan::{DataType, Join, JoinKind, PlanBuilder};

thread_local! {
    static BYTES_HELD: Cell<isize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes on to the system's allocator unchanged. An allocator is the only place
// from which a leak can be seen.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES_HELD.set(BYTES_HELD.get() + layout.size() as isize);
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES_HELD.set(BYTES_HELD.get() - layout.size() as isize);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// `EXCHEQUER_CALLS` sets how many calls are made.
#[test]
fn calls_with_ever_new_names_leak_nothing() -> exchequer::Result<()> {
    let optimizer = Optimizer::builder().build()?;
    let call = |number: usize| {
        let name = format!("name{number}");
        let table = Table::new(&name, vec![TableColumn::new(&name, DataType::Int)]).into();
        let mut builder = PlanBuilder::new();
        let (left, own) = builder.scan_columns(&table, "l", &[0])?;
        let (right, other) = builder.scan_columns(&table, "r", &[0])?;
        let joined =
            builder.join(left, right, Join::new(JoinKind::Inner, vec![(own[0], other[0])]))?;
        let count = builder.call(&name, "count", Vec::new(), DataType::BigInt);
        let result = [(&name, count.output)];
        let groups = builder.aggregate(joined, &own, vec![count])?;
        optimizer.optimize(&builder.output(groups, result)?).map(drop)
    };
    let calls = std::env::var("EXCHEQUER_CALLS").map_or(200, |calls| calls.parse().unwrap());
    call(0)?;
    let before = BYTES_HELD.get();
    (1..=calls).try_for_each(call)?;
    assert_eq!(BYTES_HELD.get(), before);
    Ok(())
}

#[cfg(feature = "sql")]
#[test]
fn sql_that_is_too_long_is_refused_unread() -> exchequer::Result<()> {
    let planner = exchequer::sql::SqlPlanner::new(&Default::default())?;
    let sql = format!("select a{}", ",a".repeat(2 << 20));
    let before = ALLOCATIONS.get();
    let error = planner.plan(&sql).unwrap_err();
    assert!(ALLOCATIONS.get() - before < 100, "its words were read");
    assert_eq!(error.to_string(), "the SQL exceeds the limit of 4194304 bytes");
    Ok(())
}
