//! Exit codes, which are those of `sysexits.h`, as flock's are.

use std::process::ExitCode;

use mutex_tokio::{ConfigError, Error, LockRefusal};

use crate::output::remark;

pub(super) const EXIT_CODES: &str = "Exit codes: 64 bad usage or settings, 68 the cluster is \
    unreachable, 71 the system refused a file, port or process, 77 the cluster refused.";

/// The failures that `mutex-tokio` has no error for.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{0}")]
    Usage(String),
    #[cfg(not(any(feature = "aws-lc-rs", feature = "ring")))]
    #[error("this dmutex has no TLS: build it with the feature `aws-lc-rs` or `ring`")]
    NoTls,
    #[error("{0}")]
    CannotRun(String),
    /// A signal should end this process, now that it has tidied up.
    #[cfg(unix)]
    #[error("ended by signal {0}")]
    Signalled(i32),
}

#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Usage = 64,
    Unreachable = 68,
    CannotRun = 69,
    System = 71,
    Lost = 75,
    Refused = 77,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error {
            Error::Config(_) | Error::Name(_) | Error::Invalid(_) => Self::Usage,
            Error::Unreachable(_)
            | Error::NotReady(_)
            | Error::NoAnswer { .. }
            | Error::Refused { why: LockRefusal::Unconfirmed, .. }
            | Error::RosterUnchanged(_)
            | Error::Join { problem: Some(_), .. } => Self::Unreachable,
            Error::Lost { .. } => Self::Lost,
            Error::NotPermitted
            | Error::Limit(_)
            | Error::Refused { .. }
            | Error::RosterChange(_)
            | Error::Join { .. }
            | Error::Rebuild(_)
            | Error::Removed => Self::Refused,
            _ => Self::System,
        }
    }
}

/// Prints an error, and gives its exit code.
pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    let exit = match (error.downcast_ref(), error.downcast_ref::<Error>()) {
        (Some(Failure::Usage(_)), _) => Exit::Usage,
        #[cfg(not(any(feature = "aws-lc-rs", feature = "ring")))]
        (Some(Failure::NoTls), _) => Exit::Usage,
        (Some(Failure::CannotRun(_)), _) => Exit::CannotRun,
        #[cfg(unix)]
        (Some(&Failure::Signalled(signal)), _) => {
            // A shell leaves a script or loop only if its child really died of the signal.
            let _ = signal_hook::low_level::emulate_default_handler(signal);
            return ExitCode::from(128 + signal as u8);
        }
        (_, Some(error)) => Exit::from(error),
        _ if error.is::<ConfigError>() => Exit::Usage,
        _ => Exit::System,
    };
    // The library's messages include their causes already.
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    remark(&format!("dmutex: {message}"));
    exit.into()
}
