//! Whose is a socket? Linux tells, in its tables of them.

use std::net::SocketAddrV4;

const ROOT: u32 = 0;

/// Whether the socket between these addresses is of the user who runs kb, or root's. Nothing, if it is not listed or
/// the system does not tell.
pub fn is_users_socket(local: SocketAddrV4, remote: SocketAddrV4) -> Option<bool> {
    // SAFETY: `geteuid` has no preconditions.
    owner(local, remote).map(|user| user == unsafe { libc::geteuid() } || user == ROOT)
}

fn owner(local: SocketAddrV4, remote: SocketAddrV4) -> Option<u32> {
    // A table is read in pages, and may skip a row while sockets come and go. So each is read twice.
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .repeat(2)
        .into_iter()
        .find_map(|table| owner_in(&std::fs::read_to_string(table).ok()?, local, remote))
}

fn owner_in(table: &str, local: SocketAddrV4, remote: SocketAddrV4) -> Option<u32> {
    let [local, remote] = [local, remote].map(as_listed);
    table.lines().find_map(|row| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let [_, from, to, _, _, _, _, user, _, inode, ..] = fields[..] else { return None };
        // A socket that has been closed has no inode, and is put down to root.
        let is_it = inode != "0" && from.ends_with(&local) && to.ends_with(&remote);
        user.parse().ok().filter(|_| is_it)
    })
}

/// An IPv6 socket that speaks IPv4 is listed with the same ending.
fn as_listed(address: SocketAddrV4) -> String {
    format!("{:08X}:{:04X}", u32::from_ne_bytes(address.ip().octets()), address.port())
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn a_socket_is_known_by_both_of_its_whole_addresses() {
        let table = "\
            sl local_address rem_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode
            0: 0100007F:1CFF 00000000:0000 0A 0:0 00:0 0 1000 0 11
            1: 0100007F:D000 0100007F:1CFF 01 0:0 00:0 0 1000 0 12
            2: 0200007F:D000 0100007F:1CFF 01 0:0 00:0 0 1001 0 13
            3: 0300007F:D000 0100007F:1CFF 05 0:0 00:0 0 0 0 0
            4: 0000000000000000FFFF00000100007F:D001 0000000000000000FFFF00000100007F:1CFF 01 0:0 00:0 0 1002 0 14";
        for (local, remote, expected) in [
            ("127.0.0.1:7423", "0.0.0.0:0", Some(1000)),
            ("127.0.0.1:53248", "127.0.0.1:7423", Some(1000)),
            ("127.0.0.2:53248", "127.0.0.1:7423", Some(1001)),
            ("127.0.0.3:53248", "127.0.0.1:7423", None),
            ("127.0.0.1:53249", "127.0.0.1:7423", Some(1002)),
        ] {
            assert_eq!(owner_in(table, local.parse().unwrap(), remote.parse().unwrap()), expected, "{local}");
        }
    }
}
