//! The system calls that reach other processes, or change files, without passing Landlock.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_USER_NOTIF, c_long, c_ulong, seccomp_data,
    sock_filter,
};

/// `AUDIT_ARCH_X86_64` or `AUDIT_ARCH_AARCH64`. Another architecture's calls have other numbers.
const NATIVE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// So do those of x32, which start here.
const X32: u32 = 0x4000_0000;
/// The part of a socket's type that is not flags.
const SOCKET_KIND: u32 = 0xf;

const ALLOW: sock_filter = finish(SECCOMP_RET_ALLOW);
const REFUSE: sock_filter = finish(SECCOMP_RET_ERRNO | libc::EPERM as u32);

const REFUSED: &[c_long] = &[
    // A ring does its work without the calls that are filtered here.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    // The user's keyrings.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Memory, queues and semaphores that any of the user's processes can name, the display's among them.
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    // Watching the whole system, where its settings let anyone.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    // In a mount that is attached nowhere, a file outside can have the path of one inside.
    libc::SYS_fsopen,
    libc::SYS_open_tree,
    OPEN_TREE_ATTR,
];
const OPEN_TREE_ATTR: c_long = 467;

/// `setxattrat`, `removexattrat` and `file_setattr`. They are new enough that their callers can do without.
const WITHHELD: [c_long; 3] = [463, 466, 469];
/// `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`, which need a file to be open only for reading.
const CHATTR: [u32; 2] = [0x4008_6602, 0x401c_5820];

/// Which local sockets a program may make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LocalSockets {
    /// Landlock judges what they connect to.
    Any,
    /// Only those that are connected from the start and can never be pointed elsewhere.
    PairsOnly,
}

pub(super) fn program(sockets: LocalSockets) -> Vec<sock_filter> {
    let foreign = finish(SECCOMP_RET_KILL_PROCESS);
    let mut program = vec![load(offset_of!(seccomp_data, arch)), jump(BPF_JEQ, NATIVE, 1, 0), foreign];
    program.extend([load(offset_of!(seccomp_data, nr)), jump(BPF_JGE, X32, 0, 1), foreign]);
    let mut on = |call: c_long, verdict: &[sock_filter]| program.extend(when(call, verdict));

    REFUSED.iter().for_each(|&call| on(call, &[REFUSE]));
    WITHHELD.iter().for_each(|&call| on(call, &[finish(SECCOMP_RET_ERRNO | libc::ENOSYS as u32)]));
    // These type into a terminal.
    let typing = [libc::TIOCSTI as u32, libc::TIOCLINUX as u32];
    on(libc::SYS_ioctl, &choose(&[argument(1)], &[typing, CHATTR].concat(), REFUSE, ALLOW));
    // A lowered limit on processor time is a way to have the kernel kill a process.
    on(libc::SYS_prlimit64, &choose(&[argument(0)], &[0], ALLOW, REFUSE));

    let mut families = vec![libc::AF_INET as u32, libc::AF_INET6 as u32, libc::AF_NETLINK as u32];
    match sockets {
        LocalSockets::Any => families.push(libc::AF_UNIX as u32),
        LocalSockets::PairsOnly => {
            let kind = [argument(1), instruction(BPF_ALU | BPF_AND | BPF_K, SOCKET_KIND)];
            let connected = [libc::SOCK_STREAM as u32, libc::SOCK_SEQPACKET as u32];
            on(libc::SYS_socketpair, &choose(&kind, &connected, ALLOW, REFUSE));
        }
    }
    on(libc::SYS_socket, &choose(&[argument(0)], &families, ALLOW, REFUSE));
    program.push(ALLOW);
    program
}

/// Has `calls` wait for a listener. It goes on top of [`program`], which sees to other architectures.
pub(super) fn referring(calls: impl Iterator<Item = c_long>) -> Vec<sock_filter> {
    let mut program = vec![load(offset_of!(seccomp_data, nr))];
    calls.for_each(|call| program.extend(when(call, &[finish(SECCOMP_RET_USER_NOTIF)])));
    // Once ours was gone, a listener of the program's own could let the calls through.
    let listens = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32;
    let flag = [argument(1), instruction(BPF_ALU | BPF_AND | BPF_K, listens)];
    let busy = finish(SECCOMP_RET_ERRNO | libc::EBUSY as u32);
    program.extend(when(libc::SYS_seccomp, &choose(&flag, &[listens], busy, ALLOW)));
    program.push(ALLOW);
    program
}

#[allow(unsafe_code)]
pub(super) fn is_supported() -> bool {
    let action = SECCOMP_RET_KILL_PROCESS;
    // SAFETY: the call only reads `action`, which outlives it.
    unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &raw const action) == 0 }
}

pub(super) fn install(program: &[sock_filter]) -> io::Result<()> {
    install_with(program, 0).map(drop)
}

/// Returns the listener. A signal does not take back a call that it has begun to answer.
#[allow(unsafe_code)]
pub(super) fn install_listening(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: with that flag the result is a new descriptor, which nothing else owns.
    install_with(program, flags).map(|listener| unsafe { OwnedFd::from_raw_fd(listener) })
}

#[allow(unsafe_code)]
fn install_with(program: &[sock_filter], flags: c_ulong) -> io::Result<i32> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: the call only reads `program` and the `len` instructions that it points to.
    match unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    }
}

fn when(call: c_long, verdict: &[sock_filter]) -> Vec<sock_filter> {
    [&[jump(BPF_JEQ, call as u32, 0, verdict.len() as u8)], verdict].concat()
}

/// Ends in `listed` if what `subject` computes is one of `values`, and else in `other`.
fn choose(
    subject: &[sock_filter],
    values: &[u32],
    listed: sock_filter,
    other: sock_filter,
) -> Vec<sock_filter> {
    let tests = values.iter().flat_map(|&value| [jump(BPF_JEQ, value, 0, 1), listed]);
    subject.iter().copied().chain(tests).chain([other]).collect()
}

/// The low half of an argument, which for each of those tested is all that the kernel reads.
const fn argument(index: usize) -> sock_filter {
    load(offset_of!(seccomp_data, args) + index * size_of::<u64>())
}

const fn load(offset: usize) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

const fn finish(action: u32) -> sock_filter {
    instruction(BPF_RET | BPF_K, action)
}

const fn jump(test: u32, value: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter { jt: skip_if_true, jf: skip_if_false, ..instruction(BPF_JMP | test | BPF_K, value) }
}

const fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}
