//! Which addresses a connection may go to. The tables follow IANA's special-purpose registries.
use crate::model::id::TeamId;
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

const SPECIAL_V4: [Ipv4Net; 15] = [
    v4(0, 0, 0, 8),       // this network
    v4(10, 0, 0, 8),      // private
    v4(100, 64, 0, 10),   // carrier NAT
    v4(127, 0, 0, 8),     // loopback
    v4(169, 254, 0, 16),  // link-local
    v4(172, 16, 0, 12),   // private
    v4(192, 0, 0, 24),    // IETF protocols, whose two anycast addresses reach a nearby router
    v4(192, 0, 2, 24),    // documentation
    v4(192, 88, 99, 24),  // 6to4 relays
    v4(192, 168, 0, 16),  // private
    v4(198, 18, 0, 15),   // benchmarking
    v4(198, 51, 100, 24), // documentation
    v4(203, 0, 113, 24),  // documentation
    v4(224, 0, 0, 4),     // multicast
    v4(240, 0, 0, 4),     // reserved, and broadcast
];
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
const SPECIAL_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),     // IETF protocols, Teredo among them
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x2002, 0, 16),     // 6to4
    v6(0x3fff, 0, 20),     // documentation
];
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

/// Whose request it is. The operator's own team may reach further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    Customer,
    Operator,
    /// To a URL that the settings name.
    Own,
}

impl Reach {
    pub fn of(team: TeamId) -> Self {
        if team == TeamId::OPERATOR { Self::Operator } else { Self::Customer }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Guard {
    pub allow: Vec<IpNet>,
    pub deny: Vec<IpNet>,
    pub operator_allow: Vec<IpNet>,
}

impl Guard {
    pub fn permits(&self, address: IpAddr, reach: Reach) -> bool {
        let reached = reached_by(address);
        let within =
            |networks: &[IpNet]| networks.iter().any(|net| net.contains(&address) || net.contains(&reached));
        let is_exempt = reach == Reach::Own
            || within(&self.allow)
            || (reach == Reach::Operator && within(&self.operator_allow));
        !within(&self.deny) && (is_exempt || is_public(reached))
    }
}

/// A mapped or NAT64 address ends up at the IPv4 address inside it.
fn reached_by(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if NAT64.contains(&v6) => Ipv4Addr::from_bits(v6.to_bits() as u32).into(),
        _ => address.to_canonical(),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => !SPECIAL_V4.iter().any(|net| net.contains(&v4)),
        IpAddr::V6(v6) => GLOBAL_V6.contains(&v6) && !SPECIAL_V6.iter().any(|net| net.contains(&v6)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn permits(guard: &Guard, address: &str) -> bool {
        guard.permits(address.parse().unwrap(), Reach::Customer)
    }

    #[test]
    fn refuses_each_special_range_and_takes_its_neighbours() {
        let refused = "0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 169.254.0.1 172.16.0.0 \
            172.31.255.255 192.0.0.170 192.0.2.1 192.88.99.2 192.168.0.1 198.19.255.255 198.51.100.1 203.0.113.1 \
            224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::8.8.8.8 ::ffff:0:8.8.8.8 64:ff9b::a00:1 64:ff9b:1::1 \
            100::1 2001::1 2001:2::1 2001:db8::1 2002:808:808:: 3fff::1 5f00::1 fc00::1 fe80::1 fec0::1 ff02::1";
        let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
            192.0.1.0 192.31.196.1 198.20.0.0 223.255.255.255 64:ff9b::808:808 2001:200::1 2606:4700::1 3fff:1000::";
        for (addresses, expected) in [(refused, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(permits(&Guard::default(), address), expected, "{address}");
            }
        }
    }

    #[test]
    fn deny_wins_and_the_operator_alone_has_its_exemption() {
        let nets = |list: &str| list.split(' ').map(|net| net.parse().unwrap()).collect();
        let guard = Guard {
            allow: nets("10.0.0.0/8"),
            deny: nets("10.1.0.0/16 8.8.0.0/16"),
            operator_allow: nets("fd00::/8"),
        };
        assert!(permits(&guard, "10.0.0.1"));
        assert!(
            !permits(&guard, "10.1.0.1") && !permits(&guard, "8.8.8.8") && !permits(&guard, "::ffff:8.8.8.8")
        );
        assert!(!permits(&guard, "fd00::1") && guard.permits("fd00::1".parse().unwrap(), Reach::Operator));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn no_ipv6_spelling_reaches_a_special_ipv4_address(range in 0..SPECIAL_V4.len(), host: u32) {
            let net = SPECIAL_V4[range];
            let v4 = u128::from(net.network().to_bits() | (host & net.hostmask().to_bits()));
            let (mapped, translated, nat64) = (0xffff << 32 | v4, 0xffff << 48 | v4, 0x64_ff9b << 96 | v4);
            let (six_to_four, teredo) = (0x2002 << 112 | v4 << 80, 0x2001 << 112 | (v4 ^ 0xffff_ffff));
            for v6 in [v4, mapped, translated, nat64, six_to_four, teredo].map(Ipv6Addr::from_bits) {
                prop_assert!(!Guard::default().permits(v6.into(), Reach::Customer), "{v6}");
            }
        }
    }
}
