//! Which addresses a model may make the host connect to.

use std::net::SocketAddr;

use toolyard_extension_api::is_public_address;

/// The host's exceptions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Guard {
    pub(crate) allow_all: bool,
    pub(crate) allowed: Vec<SocketAddr>,
}

impl Guard {
    pub(crate) fn permits(&self, address: SocketAddr) -> bool {
        self.allow_all || is_public_address(address.ip()) || self.lists(address)
    }

    pub(crate) fn lists(&self, address: SocketAddr) -> bool {
        let plain = |address: SocketAddr| (address.ip().to_canonical(), address.port());
        self.allowed.iter().any(|&allowed| plain(allowed) == plain(address))
    }
}
