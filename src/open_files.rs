//! How the limit on open files is shared, so that no kind of connection can use up another's.

const MOST_INCOMING: usize = 4096;
const MOST_IDLE: usize = 2048;
const MOST_CHILDREN: usize = 256;
/// Two pipes, and the handle that tells of its end.
const FOR_A_CHILD: usize = 3;
/// For the database, name servers and test sends.
const RESERVED: usize = 128;

pub struct OpenFiles {
    /// Connections to the API and the console.
    pub incoming: usize,
    /// Connections to receivers, kept for the next request.
    pub idle: usize,
    /// Processes that run scripts, kept for the next job.
    pub children: usize,
    pub requests: usize,
}

impl OpenFiles {
    /// Raises the limit as far as it goes.
    pub fn raise() -> Self {
        let limit = rlimit::increase_nofile_limit(u64::MAX).map_or(usize::MAX, |limit| limit as usize);
        let incoming = (limit / 2).min(MOST_INCOMING);
        let outgoing = (limit - incoming).saturating_sub(RESERVED);
        let idle = (outgoing / 8).min(MOST_IDLE);
        let children = (outgoing / 16 / FOR_A_CHILD).min(MOST_CHILDREN);
        Self { incoming, idle, children, requests: outgoing - idle - FOR_A_CHILD * children }
    }
}
