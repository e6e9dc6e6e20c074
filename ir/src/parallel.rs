//! Does independent jobs side by side, and hands over their results in order.
//!
//! The threads last only for one call. A pool would outlive it, and hang a process that forks.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::{Mutex, OnceLock, mpsc};
use std::thread;

/// As much as a first thread usually has, since the passes recur into nested constructs.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    static MOST_THREADS: Cell<Option<NonZero<usize>>> = const { Cell::new(None) };
}

/// Runs `work`, in which omplower uses at most so many `threads`, this one among them.
///
/// By default a large module is read and compiled on as many threads as the process has
/// processors. With one, none is started. The output is the same for any number.
///
/// ```
/// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*}; }
/// use std::num::NonZero;
///
/// let one = NonZero::new(1).unwrap();
/// let module = omplower::with_threads(one, || omplower::parse("global @x: i32", "x.omp"))?;
/// assert_eq!(module.symbols().len(), 1);
/// # Ok::<(), omplower::Diagnostics>(())
/// ```
pub fn with_threads<T>(threads: NonZero<usize>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<NonZero<usize>>);

    impl Drop for Restore {
        fn drop(&mut self) {
            MOST_THREADS.set(self.0);
        }
    }

    let _restore = Restore(MOST_THREADS.replace(Some(threads)));
    work()
}

/// How many threads may be used now.
pub fn threads() -> usize {
    static PROCESSORS: OnceLock<usize> = OnceLock::new();
    let processors = || thread::available_parallelism().map_or(1, NonZero::get);
    MOST_THREADS.get().map_or_else(|| *PROCESSORS.get_or_init(processors), NonZero::get)
}

/// Does `work` on each job, on any thread, and has this thread `take` the results in order.
///
/// Taking overlaps with the work on later jobs. A single job starts no thread.
pub fn in_order<Job: Send, Output: Send>(
    jobs: impl ExactSizeIterator<Item = Job> + Send,
    work: impl Fn(Job) -> Output + Sync,
    mut take: impl FnMut(Output),
) {
    let count = jobs.len();
    if count <= 1 || threads() == 1 {
        return jobs.map(work).for_each(take);
    }
    let jobs = Mutex::new(jobs.enumerate());
    let do_one = || {
        let (number, job) = jobs.lock().ok()?.next()?;
        Some((number, with_threads(NonZero::<usize>::MIN, || work(job))))
    };
    thread::scope(|scope| {
        let (sender, finished) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, threads().min(count) - 1) {
            let help = move || std::iter::from_fn(do_one).try_for_each(|done| sender.send(done));
            // If the system has no thread to give, the others do more.
            _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, help);
        }
        let (mut early, mut next) = (BTreeMap::new(), 0);
        // Should a helper panic, the channel closes early, and the scope passes the panic on.
        while next < count
            && let Some((number, output)) =
                finished.try_recv().ok().or_else(do_one).or_else(|| finished.recv().ok())
        {
            early.insert(number, output);
            while let Some(output) = early.remove(&next) {
                take(output);
                next += 1;
            }
        }
    });
}

/// Cuts `items` into runs, each of which has at least `least` weight unless it is the last.
pub fn batches<T>(items: &[T], least: usize, mut weight: impl FnMut(&T) -> usize) -> Vec<&[T]> {
    let (mut batches, mut start, mut total) = (Vec::new(), 0, 0);
    for (index, item) in items.iter().enumerate() {
        total += weight(item);
        if total >= least || index + 1 == items.len() {
            batches.push(&items[start..=index]);
            (start, total) = (index + 1, 0);
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn on(threads: usize, work: impl FnOnce()) {
        with_threads(NonZero::new(threads).unwrap(), work);
    }

    #[test]
    fn jobs_run_at_once_and_are_taken_in_order() {
        let (all_three, mut taken) = (Barrier::new(3), Vec::new());
        let meet = |job| {
            all_three.wait();
            job
        };
        on(3, || in_order(0..30, meet, |job| taken.push(job)));
        assert_eq!(taken, Vec::from_iter(0..30));
    }

    #[test]
    fn one_thread_starts_no_other() {
        let here = thread::current().id();
        on(1, || in_order(0..30, |_| thread::current().id(), |id| assert_eq!(id, here)));
    }

    #[test]
    fn a_panic_reaches_the_caller() {
        for guilty in 0..8 {
            let run = || on(3, || in_order(0..8, |job| assert_ne!(job, guilty), |()| {}));
            assert!(std::panic::catch_unwind(run).is_err());
        }
    }

    #[test]
    fn batches_cover_every_item() {
        assert_eq!(batches(&[1, 2, 9, 1, 1], 3, |&it| it), [&[1, 2][..], &[9], &[1, 1]]);
    }
}
