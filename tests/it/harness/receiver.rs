//! A TLS receiver that records requests and answers as a test tells it to. It also stands in for Slack and Discord.
use super::{Process, Value, certificates, eventually, json, sorted, until};
use hyper::header::{HeaderMap, HeaderName};
use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::process::Command;
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::task::AbortOnDropHandle;

pub const HOST: &str = "receiver.test";
pub const CHAT_HOSTS: [&str; 7] = [
    "hooks.slack.com",
    "hooks.slack-gov.com",
    "discord.com",
    "discordapp.com",
    "ptb.discord.com",
    "canary.discord.com",
    "prod-1.westeurope.logic.azure.com",
];

#[derive(Clone)]
pub enum Answer {
    /// Any bytes, after which the connection stays open.
    Bytes(Vec<u8>),
    /// Any bytes, or none, after which the connection is closed.
    BytesThenClose(Vec<u8>),
    /// This status, with the path, the headers and the body of the request.
    Echo(u16),
    /// 200 with a body that never ends.
    Endless,
    /// Nothing, until the path is given another answer.
    Hang,
    /// Whatever this gives for each request.
    Computed(Arc<dyn Fn() -> Answer + Send + Sync>),
}

impl Answer {
    pub fn status(status: u16) -> Self {
        Self::reply(status, &[], "")
    }

    pub fn reply(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Self {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head =
            format!("HTTP/1.1 {status} Reply\r\ncontent-length: {}\r\n{headers}\r\n", body.as_ref().len());
        Self::Bytes([head.as_bytes(), body.as_ref()].concat())
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    /// As they were spelled.
    pub header_names: Vec<String>,
    pub body: String,
    /// Counts the connections accepted, from 1.
    pub connection: usize,
}

impl Request {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} in {self:?}")).to_str().unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Asks the official verifier, which refuses any timestamp once the clock was moved by five minutes.
    pub fn is_signed_with(&self, secret: &str) -> bool {
        standardwebhooks::Webhook::new(secret).unwrap().verify(self.body.as_bytes(), &self.headers).is_ok()
    }

    /// Whether the official libraries accept it, each with the verifier that `class` makes of `arguments`.
    pub async fn in_python_and_javascript(&self, class: &str, arguments: Value) -> [bool; 2] {
        const PYTHON: &str = "import json, sys, standardwebhooks as library
name, arguments, body, headers = json.loads(sys.argv[1])
try:
    getattr(library, name)(*arguments).verify(body, headers)
    print('true')
except library.WebhookVerificationError:
    print('false')";
        const JAVASCRIPT: &str = "const library = require('standardwebhooks');
const [name, args, body, headers] = JSON.parse(process.argv[1]);
try {
  new library[name](...args).verify(body, headers);
  console.log('true');
} catch (error) {
  if (!(error instanceof library.WebhookVerificationError)) throw error;
  console.log('false');
}";
        let headers =
            Value::from_iter(self.headers.keys().map(|name| (name.as_str(), self.header(name.as_str()))));
        let input = json!([class, arguments, self.body, headers]).to_string();
        let ask = async |program: &str, flag: &str, script: &str| {
            let mut command = Command::new(program);
            command.args([flag, script, input.as_str()]).current_dir(env!("CARGO_MANIFEST_DIR"));
            Process::run(&mut command).await.success().trim().parse().unwrap()
        };
        [ask("python3", "-c", PYTHON).await, ask("node", "-e", JAVASCRIPT).await]
    }
}

/// Each `path` below means every path that starts with it, so `/` means all. The longest decides; the default is 200.
pub struct Receiver {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    rescripted: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    /// The last answer of each script repeats.
    scripts: HashMap<String, VecDeque<Answer>>,
    requests: Vec<Request>,
    connections: usize,
    /// Paths of the requests that hang now, by connection.
    hanging: HashMap<usize, String>,
}

impl Receiver {
    /// Its certificate is good for `receiver.test`, `*.receiver.test`, `127.0.0.1` and the chat hosts.
    pub async fn start(ip: &str) -> Self {
        Self::named(ip, &[&[HOST, "*.receiver.test", ip], &CHAT_HOSTS[..]].concat()).await
    }

    pub async fn named(ip: &str, names: &[&str]) -> Self {
        let tls = certificates::tls_acceptor(names);
        let listener = TcpListener::bind((ip, 0)).await.unwrap();
        let (address, shared) = (listener.local_addr().unwrap(), Arc::<Shared>::default());
        let task = tokio::spawn(shared.clone().accept(listener, tls));
        Self { address, shared, _task: AbortOnDropHandle::new(task) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{HOST}:{}{path}", self.address.port())
    }

    /// From now on, and for the requests that hang there.
    pub fn answer(&self, path: &str, answer: Answer) {
        self.answer_in_turn(path, [answer]);
    }

    /// One answer for each request; the last repeats.
    pub fn answer_in_turn(&self, path: &str, answers: impl IntoIterator<Item = Answer>) {
        self.shared.state().scripts.insert(path.into(), answers.into_iter().collect());
        self.shared.rescripted.send_replace(());
    }

    /// All that came so far, in order.
    pub fn requests(&self, path: &str) -> Vec<Request> {
        self.shared
            .state()
            .requests
            .iter()
            .filter(|request| request.path.starts_with(path))
            .cloned()
            .collect()
    }

    pub fn count(&self, path: &str) -> usize {
        self.shared.state().requests.iter().filter(|request| request.path.starts_with(path)).count()
    }

    /// The `webhook-id` of each request so far, sorted, with repeats.
    pub fn event_ids(&self, path: &str) -> Vec<String> {
        sorted(self.requests(path).iter().map(|request| request.header("webhook-id").to_owned()))
    }

    /// Waits for at least `count` requests, and gives all that came.
    pub async fn wait_for(&self, path: &str, count: usize) -> Vec<Request> {
        until(&format!("{count} requests to {path}"), async || self.count(path) >= count).await;
        self.requests(path)
    }

    pub async fn first(&self, path: &str) -> Request {
        eventually(&format!("a request to {path}"), async || self.requests(path).into_iter().next()).await
    }

    /// How many requests hang now, with their sender still waiting.
    pub fn hanging(&self, path: &str) -> usize {
        self.shared.state().hanging.values().filter(|hanging| hanging.starts_with(path)).count()
    }

    /// How many TCP connections were ever accepted.
    pub fn connections(&self) -> usize {
        self.shared.state().connections
    }
}

impl Shared {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, tls: TlsAcceptor) {
        while let Ok((socket, _)) = listener.accept().await {
            let mut state = self.state();
            state.connections += 1;
            let (shared, tls, connection) = (self.clone(), tls.clone(), state.connections);
            tokio::spawn(async move {
                shared.converse(socket, tls, connection).await.ok();
                shared.state().hanging.remove(&connection);
            });
        }
    }

    async fn converse(&self, socket: TcpStream, tls: TlsAcceptor, connection: usize) -> anyhow::Result<()> {
        socket.set_nodelay(true)?;
        let mut stream = tls.accept(socket).await?;
        let mut rescripted = self.rescripted.subscribe();
        loop {
            let request = read_request(&mut stream, connection).await?;
            let (path, received) = (request.path.clone(), request.clone());
            let mut answer = self.state().receive(request);
            while let Answer::Hang = answer {
                tokio::select! {
                    _ = rescripted.changed() => answer = self.state().next_answer(&path, connection),
                    _ = stream.read_u8() => return Ok(()),
                }
            }
            match answer {
                Answer::Bytes(bytes) => stream.write_all(&bytes).await?,
                Answer::Echo(status) => {
                    let echo = format!("{received:?}");
                    let reply =
                        format!("HTTP/1.1 {status} Echo\r\ncontent-length: {}\r\n\r\n{echo}", echo.len());
                    stream.write_all(reply.as_bytes()).await?;
                }
                Answer::BytesThenClose(bytes) => {
                    stream.write_all(&bytes).await?;
                    return Ok(stream.shutdown().await?);
                }
                Answer::Hang | Answer::Computed(_) => unreachable!("these were resolved above"),
                Answer::Endless => {
                    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                    loop {
                        stream.write_all("and on ".repeat(1000).as_bytes()).await?;
                    }
                }
            }
            stream.flush().await?;
        }
    }
}

impl State {
    fn receive(&mut self, request: Request) -> Answer {
        let answer = self.next_answer(&request.path, request.connection);
        self.requests.push(request);
        answer
    }

    fn next_answer(&mut self, path: &str, connection: usize) -> Answer {
        let scripts = self.scripts.iter_mut().filter(|(start, _)| path.starts_with(*start));
        let answer = match scripts.max_by_key(|(start, _)| start.len()) {
            Some((_, script)) if script.len() > 1 => script.pop_front().unwrap(),
            Some((_, script)) => script[0].clone(),
            None => Answer::status(200),
        };
        let answer = if let Answer::Computed(compute) = answer { compute() } else { answer };
        match answer {
            Answer::Hang => self.hanging.insert(connection, path.into()),
            _ => self.hanging.remove(&connection),
        };
        answer
    }
}

async fn read_request(stream: &mut TlsStream<TcpStream>, connection: usize) -> anyhow::Result<Request> {
    let mut bytes = Vec::with_capacity(4096);
    loop {
        anyhow::ensure!(stream.read_buf(&mut bytes).await? > 0, "closed");
        let mut fields = [httparse::EMPTY_HEADER; 100];
        let mut head = httparse::Request::new(&mut fields);
        let httparse::Status::Complete(head_length) = head.parse(&bytes)? else { continue };
        let mut headers = HeaderMap::new();
        for field in head.headers.iter() {
            headers.append(HeaderName::try_from(field.name)?, field.value.try_into()?);
        }
        let length = headers.get("content-length").map_or(Ok("0"), |length| length.to_str())?.parse()?;
        if let Some(body) = bytes[head_length..].get(..length) {
            let (method, path) = (head.method.unwrap().into(), head.path.unwrap().into());
            let header_names = head.headers.iter().map(|field| field.name.into()).collect();
            let body = String::from_utf8(body.into())?;
            return Ok(Request { method, path, headers, header_names, body, connection });
        }
    }
}
