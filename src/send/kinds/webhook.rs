//! Kind `webhook`: a signed body, with its owner's headers.
use super::{Protocol, Sending, Unusable};
use crate::model::exchange::Request;
use crate::send::format::sign;

pub struct Webhook;

impl Protocol for Webhook {
    fn finish<'a>(&self, request: &mut Request<'a>, sending: &Sending<'a, '_>) -> Result<(), Unusable> {
        for (name, value) in &sending.destination.headers {
            request.set_header(name, value.expose());
        }
        for (name, value) in sign(&request.body, request.url.as_str(), sending)? {
            request.set_header(name, value);
        }
        Ok(())
    }
}
