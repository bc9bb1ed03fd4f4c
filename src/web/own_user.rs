//! Whether a connection on loopback comes from the user who runs kb. Linux tells, in its tables of sockets.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

const ROOT: u32 = 0;

#[derive(Clone, Copy)]
pub struct OwnUser {
    server: SocketAddrV4,
    /// Nothing, on a system that does not tell.
    id: Option<u32>,
}

impl OwnUser {
    /// The owner of the socket that listens on this port. Whether the system tells is settled here and once, so that
    /// a table that cannot be read later, as when kb has no file descriptor left, lets nobody in.
    pub fn listening_on(port: u16) -> Self {
        let server = SocketAddrV4::new(Ipv4Addr::LOCALHOST, port);
        Self { server, id: owner(server, SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0)) }
    }

    /// Root counts too. Where the system does not tell, anyone does.
    pub fn connects_from(&self, client: SocketAddr) -> bool {
        let SocketAddr::V4(client) = client else { return false };
        self.id.is_none_or(|own| owner(client, self.server).is_some_and(|user| user == own || user == ROOT))
    }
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

    #[test]
    fn a_client_that_no_table_lists_is_a_stranger() {
        let own_user = OwnUser { server: "127.0.0.1:0".parse().unwrap(), id: Some(1000) };
        assert!(!own_user.connects_from("127.0.0.1:0".parse().unwrap()));
    }
}
