use std::fs::File;
use std::io::IoSliceMut;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::RwLock;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Statx, StatxFlags};
use rustix::io::{ReadWriteFlags, preadv2};

/// The magic numbers of ext2 to ext4, XFS, Btrfs, F2FS, bcachefs, tmpfs and overlayfs.
const LOCAL: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0xca45_1a4e, 0x0102_1994, 0x794c_7630];

/// `STATX_MNT_ID_UNIQUE`. Kernels before 6.8 ignore it, and give an id that a later mount can reuse.
const UNIQUE_MOUNT_ID: StatxFlags = StatxFlags::from_bits_retain(0x4000);

static ADMITTED: RwLock<Vec<Mount>> = RwLock::new(Vec::new());

type Mount = (u64, u32, u32);

pub(crate) fn is_real(path: &Path) -> Option<()> {
    open(path, OFlags::PATH).map(drop)
}

pub(crate) fn read(path: &Path, limit: usize) -> Option<Vec<u8>> {
    // `O_PATH` asks nothing of the file system or of a device's driver, as a real open does.
    let seen = status(open(path, OFlags::PATH)?)?;
    let len = usize::try_from(seen.stx_size).ok().filter(|&len| len <= limit)?;
    let is_plain = FileType::from_raw_mode(seen.stx_mode.into()).is_file() && seen.stx_nlink == 1;
    if !is_plain || !ADMITTED.try_read().ok()?.contains(&mount(&seen)) {
        return None;
    }
    let file = open(path, OFlags::NONBLOCK | OFlags::NOCTTY)?;
    status(&file).filter(|opened| (mount(opened), opened.stx_ino) == (mount(&seen), seen.stx_ino))?;
    // The spare byte shows a file that has grown. A short count means that a part is not in memory.
    let mut content = vec![0; len + 1];
    let count = preadv2(&file, &mut [IoSliceMut::new(&mut content)], 0, ReadWriteFlags::NOWAIT).ok()?;
    content.truncate(count);
    (count == len).then_some(content)
}

pub(crate) fn admit(file: &File) -> Option<()> {
    let mount = mount(&status(file)?);
    if !ADMITTED.read().ok()?.contains(&mount) && LOCAL.contains(&(fs::fstatfs(file).ok()?.f_type as u32)) {
        ADMITTED.write().ok()?.push(mount);
    }
    Some(())
}

fn open(path: &Path, flags: OFlags) -> Option<OwnedFd> {
    let resolve = ResolveFlags::CACHED | ResolveFlags::NO_SYMLINKS;
    fs::openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), resolve).ok()
}

fn status(file: impl AsFd) -> Option<Statx> {
    let wanted = StatxFlags::TYPE | StatxFlags::NLINK | StatxFlags::INO | StatxFlags::SIZE;
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    fs::statx(file, c"", flags, wanted | StatxFlags::MNT_ID | UNIQUE_MOUNT_ID).ok()
}

fn mount(status: &Statx) -> Mount {
    (status.stx_mnt_id, status.stx_dev_major, status.stx_dev_minor)
}
