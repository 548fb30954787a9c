//! Requests from outside to end a run.

use std::mem::MaybeUninit;
use std::time::{Duration, Instant};
use std::{fmt, future, io, ptr};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use nix::libc;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook_tokio::SignalsInfo;

/// How long a parent process may take to pass on a signal.
const FORWARDING_TIME: Duration = Duration::from_millis(500);

/// A request to end a run. The first cancels the current phase; a second also skips grace periods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// `SIGINT`: Ctrl-C.
    Interrupt,
    /// `SIGTERM`.
    Terminate,
    /// `SIGHUP`: the terminal is gone.
    Hangup,
    /// Whoever read standard output or standard error has stopped.
    BrokenPipe,
}

#[doc(hidden)]
impl Signal {
    /// The exit code of a run that it ended: 128 and its number, as shells have it.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Hangup => 129,
            Self::Interrupt => 130,
            Self::BrokenPipe => 141,
            Self::Terminate => 143,
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Interrupt => "SIGINT",
            Self::Terminate => "SIGTERM",
            Self::Hangup => "SIGHUP",
            Self::BrokenPipe => "SIGPIPE",
        })
    }
}

/// Takes over this process's signals, for the rest of its life.
pub fn listen() -> io::Result<BoxStream<'static, Signal>> {
    let hangup = (!is_under_nohup()).then_some(libc::SIGHUP);
    let numbers = [libc::SIGINT, libc::SIGTERM].into_iter().chain(hangup);
    let parent = std::os::unix::process::parent_id();
    let arrivals = SignalsInfo::<WithOrigin>::new(numbers)?.map(move |origin| Arrival {
        signal: match origin.signal {
            libc::SIGINT => Signal::Interrupt,
            libc::SIGHUP => Signal::Hangup,
            _ => Signal::Terminate,
        },
        is_from_parent: origin.process.is_some_and(|sender| sender.pid.cast_unsigned() == parent),
        time: Instant::now(),
    });
    let mut latest = None;
    let requests = arrivals.filter_map(move |arrival| {
        let is_copy = latest.is_some_and(|latest| arrival.is_copy_of(latest));
        future::ready((!is_copy).then(|| latest.insert(arrival).signal))
    });
    Ok(requests.boxed())
}

#[derive(Clone, Copy)]
struct Arrival {
    signal: Signal,
    is_from_parent: bool,
    time: Instant,
}

impl Arrival {
    /// Ctrl-C reaches a whole process group, in which a parent such as npm passes it on as well.
    /// That is one request, and must not count as a second one.
    fn is_copy_of(self, earlier: Self) -> bool {
        self.signal == earlier.signal
            && self.is_from_parent != earlier.is_from_parent
            && self.time - earlier.time < FORWARDING_TIME
    }
}

#[expect(unsafe_code, reason = "std has no way to ask whether a signal is ignored")]
fn is_under_nohup() -> bool {
    let mut current = MaybeUninit::uninit();
    // SAFETY: with no new action the call changes nothing, and it fills `current` if it succeeds.
    unsafe {
        libc::sigaction(libc::SIGHUP, ptr::null(), current.as_mut_ptr()) == 0
            && current.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_parent_passes_on_at_once_is_a_copy() {
        let start = Instant::now();
        let arrival = |signal, is_from_parent, ms| Arrival {
            signal,
            is_from_parent,
            time: start + Duration::from_millis(ms),
        };
        let [typed, sent] = [false, true].map(|parent| arrival(Signal::Interrupt, parent, 0));
        assert!(arrival(Signal::Interrupt, true, 5).is_copy_of(typed));
        assert!(arrival(Signal::Interrupt, false, 5).is_copy_of(sent));

        assert!(!arrival(Signal::Interrupt, false, 5).is_copy_of(typed));
        assert!(!arrival(Signal::Interrupt, true, 5).is_copy_of(sent));
        assert!(!arrival(Signal::Terminate, true, 5).is_copy_of(typed));
        assert!(!arrival(Signal::Interrupt, true, 600).is_copy_of(typed));
    }
}
