//! One job in QuickJS. Each gets a new runtime, so nothing that a script does outlasts it.
use super::watchdog::{Watchdog, cpu_time};
use crate::model::json::well_formed;
use crate::send::transform::protocol::{Job, MOST_CPU, MOST_MEMORY, Returned, Unsent, Webhook};
use rquickjs::context::EvalOptions;
use rquickjs::{Coerced, Context, Ctx, Error, FromJs, Function, Object, Runtime, Value};
use std::collections::BTreeMap;

/// What stack traces call the script.
const FILE_NAME: &str = "transformation";
const MOST_MESSAGE_BYTES: usize = 2048;
/// Scripts written elsewhere log as they go, and a `BigInt` has to come out as the digits that went in.
const PRELUDE: &str = "{
    const ignore = () => {};
    globalThis.console = { log: ignore, info: ignore, warn: ignore, error: ignore, debug: ignore };
    BigInt.prototype.toJSON = function () { return JSON.rawJSON(`${this}`); };
}";
const LOCALE_METHODS: &str = include_str!("locale.js");
const PARSE_EXACTLY: &str = r"json => JSON.parse(json, (key, value, { source }) =>
    typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value)";
/// A double holds every integer that is shorter.
const DIGITS_OF_A_LARGE_INTEGER: usize = 16;

enum Stop {
    Engine(Error),
    Unsent(Unsent),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

pub fn run(job: &Job, watchdog: &Watchdog) -> rquickjs::Result<Result<Returned, Unsent>> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MOST_MEMORY);
    Ok(Context::full(&runtime)?.with(|ctx| {
        let result = call_handler(&ctx, job, watchdog).map_err(|stop| match stop {
            Stop::Engine(error) => explain(&ctx, error),
            Stop::Unsent(unsent) => unsent,
        });
        watchdog.set(None);
        result
    }))
}

fn call_handler(ctx: &Ctx<'_>, job: &Job, watchdog: &Watchdog) -> Result<Returned, Stop> {
    let began = cpu_time();
    ctx.eval::<(), _>(PRELUDE)?;
    // Compiling these takes longer than most scripts do.
    if ["Locale", "locale"].iter().any(|word| job.script.expose().contains(word)) {
        ctx.eval::<(), _>(LOCALE_METHODS)?;
    }
    let given = job.webhook.as_ref().map(|webhook| argument(ctx, webhook)).transpose()?;

    let prepared = cpu_time();
    watchdog.set(Some(prepared + MOST_CPU));
    let handler = load(ctx, job.script.expose())?;
    let Some((webhook, payload_before)) = given else { return Ok(Returned::default()) };
    let mut result: Value = handler.call((webhook,))?;
    if let Some(promise) = result.as_promise().cloned() {
        result = promise.finish()?;
    }
    // Writing a large payload out is not the script's doing, but it can still run the script's getters.
    watchdog.set(Some(prepared + MOST_CPU + 2 * (prepared - began)));
    read_result(ctx, result, payload_before)
}

/// What `handler` is called with, and how its payload is written if it is left alone.
fn argument<'js>(ctx: &Ctx<'js>, webhook: &Webhook) -> rquickjs::Result<(Object<'js>, Option<String>)> {
    let mut numbers = webhook.payload.as_bytes().split(|byte| !byte.is_ascii_digit());
    let payload: Value = match numbers.any(|digits| digits.len() >= DIGITS_OF_A_LARGE_INTEGER) {
        true => ctx.eval::<Function, _>(PARSE_EXACTLY)?.call((&*webhook.payload,))?,
        false => ctx.json_parse(&*webhook.payload)?,
    };
    let object = Object::new(ctx.clone())?;
    object.set("eventType", &*webhook.event_type)?;
    object.set("method", "POST")?;
    object.set("url", &*webhook.url)?;
    object.set("headers", Object::new(ctx.clone())?)?;
    object.set("payload", payload.clone())?;
    object.set("cancel", false)?;
    Ok((object, json(ctx, payload)?))
}

fn load<'js>(ctx: &Ctx<'js>, script: &str) -> Result<Function<'js>, Stop> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(FILE_NAME.into()));
    ctx.eval_with_options::<(), _>(script, options)?;
    // A `const` is no property of the global object.
    let handler: Option<Function> = ctx.eval("typeof handler === 'function' ? handler : null")?;
    handler.ok_or_else(|| {
        Stop::Unsent(Unsent::Threw { message: "define function handler(webhook)".into(), line: None })
    })
}

fn read_result<'js>(
    ctx: &Ctx<'js>,
    result: Value<'js>,
    payload_before: Option<String>,
) -> Result<Returned, Stop> {
    let result = result.into_object().ok_or_else(|| forbidden("return the webhook from handler".into()))?;
    if result.get::<_, Coerced<bool>>("cancel")?.0 {
        return Err(Stop::Unsent(Unsent::Cancelled));
    }
    let body = match field(&result, "rawPayload", "a string")? {
        Some(Text(raw)) => Some(raw),
        // A payload that was lost by mistake must not go out as it was.
        None => match json(ctx, result.get("payload")?)? {
            None => return Err(forbidden("return a payload or a rawPayload".into())),
            after => after
                .filter(|after| Some(after) != payload_before.as_ref())
                .map(|after| well_formed(&after).into()),
        },
    };
    let headers: Option<BTreeMap<String, Option<Coerced<rquickjs::String>>>> =
        field(&result, "headers", "an object")?;
    let headers = headers.into_iter().flatten().filter_map(|(name, value)| Some((name, value?.0)));
    Ok(Returned {
        method: field(&result, "method", "a string")?,
        url: field(&result, "url", "a string")?.map(|Text(url)| url),
        headers: headers.map(|(name, value)| Ok((name, whole(value)?))).collect::<rquickjs::Result<_>>()?,
        body,
    })
}

struct Text(String);

impl<'js> FromJs<'js> for Text {
    fn from_js(_: &Ctx<'js>, value: Value<'js>) -> rquickjs::Result<Self> {
        whole(value.get()?).map(Self)
    }
}

/// Half an emoji becomes U+FFFD. The engine gives it as three bytes that are no UTF-8, of which the first is 0xED.
fn whole(text: rquickjs::String<'_>) -> rquickjs::Result<String> {
    let bytes = text.to_cstring()?;
    let chunks = bytes.as_bytes().utf8_chunks();
    Ok(chunks
        .flat_map(|chunk| [chunk.valid(), if chunk.invalid() == [0xED] { "\u{fffd}" } else { "" }])
        .collect())
}

fn field<'js, T: FromJs<'js>>(result: &Object<'js>, name: &str, expected: &str) -> Result<Option<T>, Stop> {
    result.get(name).map_err(|error| match error {
        Error::Exception => Stop::Engine(error),
        _ => forbidden(format!("set {name} to {expected}")),
    })
}

fn json<'js>(ctx: &Ctx<'js>, value: Value<'js>) -> rquickjs::Result<Option<String>> {
    ctx.json_stringify(value)?.map(|text| text.to_string()).transpose()
}

fn forbidden(fix: String) -> Stop {
    Stop::Unsent(Unsent::Forbidden(fix))
}

fn explain(ctx: &Ctx<'_>, error: Error) -> Unsent {
    let thrown = match error {
        Error::Exception => ctx.catch(),
        Error::Allocation => return Unsent::OutOfMemory,
        Error::WouldBlock => return Unsent::Forbidden("return a promise that settles".into()),
        other => return Unsent::Threw { message: other.to_string(), line: None },
    };
    let mut message =
        thrown.get().and_then(|Coerced(text)| whole(text)).unwrap_or_else(|_| "an error".into());
    // With no room left even for an error, the engine throws null.
    if thrown.is_null() || message.starts_with("InternalError: out of memory") {
        return Unsent::OutOfMemory;
    }
    message.truncate(message.floor_char_boundary(MOST_MESSAGE_BYTES));
    Unsent::Threw { message, line: thrown.as_exception().and_then(|error| first_line(&error.stack()?)) }
}

/// A frame reads `at handler (transformation:3:14)`.
fn first_line(stack: &str) -> Option<u32> {
    let (_, place) = stack.split_once(&format!("{FILE_NAME}:"))?;
    place.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
