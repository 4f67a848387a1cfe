//! The system calls that a child keeps. None of them names a file, an address or another process.
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

const ALLOWED: [libc::c_long; 18] = [
    // Its two pipes.
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_writev,
    // Memory.
    libc::SYS_brk,
    libc::SYS_madvise,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    // Time, chance and the watchdog.
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_futex,
    libc::SYS_getrandom,
    libc::SYS_gettimeofday,
    libc::SYS_nanosleep,
    libc::SYS_restart_syscall,
    // Ending.
    libc::SYS_exit_group,
    libc::SYS_rt_sigreturn,
];

pub fn apply() -> anyhow::Result<()> {
    let allowed = ALLOWED.into_iter().map(|call| (call, Vec::new())).collect();
    let (refuse, processor) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into()?);
    let program =
        BpfProgram::try_from(SeccompFilter::new(allowed, refuse, SeccompAction::Allow, processor)?)?;
    Ok(seccompiler::apply_filter_all_threads(&program)?)
}
