//! The only resolver that a server under test knows. Names not set here do not exist.
use hickory_resolver::proto::op::{Message, OpCode, ResponseCode};
use hickory_resolver::proto::rr::{RData, Record, RecordType};
use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use tokio::net::UdpSocket;
use tokio_util::task::AbortOnDropHandle;

#[derive(Default)]
struct Zone {
    addresses: HashMap<String, Vec<IpAddr>>,
    /// How many more queries for IPv6 addresses get no reply.
    ipv6_drops: usize,
}

pub struct Dns {
    pub address: SocketAddr,
    zone: Arc<Mutex<Zone>>,
    _task: AbortOnDropHandle<()>,
}

impl Dns {
    pub async fn start() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let (address, zone) = (socket.local_addr().unwrap(), Arc::<Mutex<Zone>>::default());
        Self { address, zone: zone.clone(), _task: AbortOnDropHandle::new(tokio::spawn(serve(socket, zone))) }
    }

    /// Answers carry a lifetime of zero, so a change shows at the next lookup.
    pub fn set(&self, name: &str, addresses: &[&str]) {
        let addresses = addresses.iter().map(|address| address.parse().unwrap()).collect();
        self.zone.lock().unwrap().addresses.insert(format!("{name}."), addresses);
    }

    pub fn drop_ipv6_queries(&self, count: usize) {
        self.zone.lock().unwrap().ipv6_drops = count;
    }
}

async fn serve(socket: UdpSocket, zone: Arc<Mutex<Zone>>) {
    let mut packet = [0; 1500];
    while let Ok((length, asker)) = socket.recv_from(&mut packet).await {
        let Ok(question) = Message::from_vec(&packet[..length]) else { continue };
        let Some(reply) = answer(question, &mut zone.lock().unwrap()) else { continue };
        socket.send_to(&reply.to_vec().unwrap(), asker).await.ok();
    }
}

fn answer(question: Message, zone: &mut Zone) -> Option<Message> {
    let mut reply = Message::response(question.metadata.id, OpCode::Query);
    reply.metadata.recursion_available = true;
    for query in question.queries {
        if query.query_type() == RecordType::AAAA && zone.ipv6_drops > 0 {
            zone.ipv6_drops -= 1;
            return None;
        }
        if let Some(addresses) = zone.addresses.get(&query.name().to_lowercase().to_ascii()) {
            let wanted = addresses
                .iter()
                .map(|ip| RData::from(*ip))
                .filter(|data| data.record_type() == query.query_type());
            reply.add_answers(wanted.map(|data| Record::from_rdata(query.name().clone(), 0, data)));
        } else {
            reply.metadata.response_code = ResponseCode::NXDomain;
        }
        reply.add_query(query);
    }
    Some(reply)
}
