//! A file's extended attributes, which on Linux include its ACL and its security label.

use std::os::fd::AsFd;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, flistxattr_query, fremovexattr, fsetxattr};

/// Linux's limit on a value.
const LONGEST: usize = 64 * 1024;
/// These vouch for the old content, or give it privileges.
const OF_THE_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.evm", b"security.ima"];

/// Gives `to` the attributes of `from`, as far as the file system and this user's rights allow.
pub(super) fn copy(from: impl AsFd, to: impl AsFd) {
    // A new file inherits its directory's default ACL, which could let in users whom the old one kept out.
    _ = fremovexattr(&to, "system.posix_acl_access");
    let Ok(length @ 1..) = flistxattr_query(&from) else { return };
    let (mut names, mut value) = (vec![0; length], vec![0; LONGEST]);
    let length = flistxattr(&from, &mut names[..]).unwrap_or_default();
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !OF_THE_CONTENT.contains(name)) {
        _ = fgetxattr(&from, name, &mut value[..])
            .and_then(|length| fsetxattr(&to, name, &value[..length], XattrFlags::empty()));
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::path::Path;

    use rustix::fs::{getxattr, setxattr};

    use super::*;
    use crate::fs::write;

    const ACL: &str = "system.posix_acl_access";

    /// The owner and user 1234 may write, and nobody else may read.
    fn acl() -> Vec<u8> {
        let entries =
            [(1_u16, 6_u16, u32::MAX), (2, 6, 1234), (4, 0, u32::MAX), (16, 6, u32::MAX), (32, 0, u32::MAX)];
        let entry = |(tag, bits, id): (u16, u16, u32)| {
            [&tag.to_le_bytes()[..], &bits.to_le_bytes(), &id.to_le_bytes()].concat()
        };
        2_u32.to_le_bytes().into_iter().chain(entries.into_iter().flat_map(entry)).collect()
    }

    fn get(path: &Path, name: &str) -> Option<Vec<u8>> {
        let mut value = [0; 256];
        getxattr(path, name, &mut value).ok().map(|length| value[..length].to_vec())
    }

    #[test]
    #[ignore = "needs a temporary directory with extended attributes and ACLs"]
    fn a_replaced_file_keeps_its_attributes_and_gains_none() {
        let folder = tempfile::tempdir().unwrap();
        let [marked, plain] = ["marked", "plain"].map(|name| folder.path().join(name));
        [&marked, &plain].iter().for_each(|path| fs::write(path, "old").unwrap());
        setxattr(&marked, "user.tag", b"red", XattrFlags::empty()).unwrap();
        setxattr(&marked, ACL, &acl(), XattrFlags::empty()).unwrap();
        setxattr(folder.path(), "system.posix_acl_default", &acl(), XattrFlags::empty()).unwrap();

        [&marked, &plain].iter().for_each(|path| write(path, b"new").unwrap());

        assert_eq!([get(&marked, "user.tag"), get(&marked, ACL)], [Some(b"red".to_vec()), Some(acl())]);
        assert_eq!(get(&plain, ACL), None);
    }
}
