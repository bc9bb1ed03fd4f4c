//! Whether a connection on loopback comes from the user who runs kb.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use crate::platform::is_users_socket;

#[derive(Clone, Copy)]
pub struct OwnUser {
    server: SocketAddrV4,
    system_tells: bool,
}

impl OwnUser {
    /// The owner of the socket that listens on this port. Whether the system tells is settled here and once, so that
    /// a table that cannot be read later, as when kb has no file descriptor left, lets nobody in.
    pub fn listening_on(port: u16) -> Self {
        let server = SocketAddrV4::new(Ipv4Addr::LOCALHOST, port);
        let system_tells = is_users_socket(server, SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0)).is_some();
        Self { server, system_tells }
    }

    /// Root counts too. Where the system does not tell, anyone does.
    pub fn connects_from(&self, client: SocketAddr) -> bool {
        let SocketAddr::V4(client) = client else { return false };
        !self.system_tells || is_users_socket(client, self.server) == Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_that_no_table_lists_is_a_stranger() {
        let own_user = OwnUser { server: "127.0.0.1:0".parse().unwrap(), system_tells: true };
        assert!(!own_user.connects_from("127.0.0.1:0".parse().unwrap()));
    }
}
