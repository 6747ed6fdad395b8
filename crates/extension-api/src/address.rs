//! Which addresses a model may make the host connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Networks and prefix lengths that are not part of the public internet.
const CLOSED_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),        // this network
    ([10, 0, 0, 0], 8),       // private
    ([100, 64, 0, 0], 10),    // carrier-grade NAT
    ([127, 0, 0, 0], 8),      // loopback
    ([168, 63, 129, 16], 32), // Azure's platform services
    ([169, 254, 0, 0], 16),   // link-local
    ([172, 16, 0, 0], 12),    // private
    ([192, 0, 0, 0], 24),     // protocol assignments
    ([192, 0, 2, 0], 24),     // documentation
    ([192, 88, 99, 0], 24),   // 6to4 relays
    ([192, 168, 0, 0], 16),   // private
    ([198, 18, 0, 0], 15),    // benchmarks
    ([198, 51, 100, 0], 24),  // documentation
    ([203, 0, 113, 0], 24),   // documentation
    ([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

/// Whether an address is on the public internet. `web.run` and the sandbox's proxy connect to no other unless the host allows it.
///
/// An IPv6 address that stands for an IPv4 one (mapped, NAT64 or 6to4) is judged as that one.
pub fn is_public_address(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let differs = |network| address.to_bits() ^ u32::from_be_bytes(network);
    CLOSED_V4.iter().all(|&(network, length)| differs(network).leading_zeros() < length)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => {
            is_public_v4(Ipv4Addr::from_bits((u32::from(high) << 16) | u32::from(low)))
        }
        // Protocol assignments (with Teredo), documentation, and ISATAP tunnels.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] | [.., 0 | 0x200, 0x5efe, _, _] => false,
        // Only this block is global unicast, so an unknown form is refused.
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}
