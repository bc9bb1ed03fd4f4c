//! Windows tells which process has a socket.

use std::net::SocketAddrV4;

use windows_sys::Win32::Foundation::{ERROR_INSUFFICIENT_BUFFER, NO_ERROR};
use windows_sys::Win32::NetworkManagement::IpHelper::{GetExtendedTcpTable, TCP_TABLE_OWNER_PID_ALL};
use windows_sys::Win32::Networking::WinSock::AF_INET;

use super::user::User;

pub fn is_users_socket(local: SocketAddrV4, remote: SocketAddrV4) -> Option<bool> {
    // Both are in the network's byte order, and the port has only half of its field.
    let listed =
        |address: u32, port: u32| SocketAddrV4::new(address.to_ne_bytes().into(), u16::from_be(port as u16));
    let table = tcp_table()?;
    let (&count, rows) = table.split_first()?;
    let process = rows.as_chunks().0.iter().take(count as usize).find_map(|row| {
        // The fields of `MIB_TCPROW_OWNER_PID`. A socket that has been closed has no process.
        let [_state, from, from_port, to, to_port, process] = *row;
        (listed(from, from_port) == local && listed(to, to_port) == remote && process != 0).then_some(process)
    })?;
    let own = User::current().ok()?;
    Some(User::of_process(process).is_ok_and(|user| user == own))
}

/// The number of rows, and then the rows.
fn tcp_table() -> Option<Vec<u32>> {
    let mut table = vec![0u32; 4096];
    loop {
        let (mut size, into) = (size_of_val(&*table) as u32, table.as_mut_ptr().cast());
        // SAFETY: `into` has `size` bytes.
        match unsafe {
            GetExtendedTcpTable(into, &raw mut size, 0, AF_INET.into(), TCP_TABLE_OWNER_PID_ALL, 0)
        } {
            NO_ERROR => return Some(table),
            // With room for the sockets that are opened meanwhile.
            ERROR_INSUFFICIENT_BUFFER => table.resize(size as usize / 2, 0),
            _ => return None,
        }
    }
}
