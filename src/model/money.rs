//! Exact money. Budgets and spend are whole minor units; metered amounts go down to a millionth of one.
use super::json::serde_as_text;
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use std::fmt;
use std::iter::Sum;
use std::str::FromStr;

/// The largest budget, credit or usage record. JavaScript holds every integer up to it exactly.
pub const MAX_MINOR: i64 = 1_000_000_000_000_000;
const PLACES: u32 = 6;
/// The decimal parser calls itself for each character, leading zeros included.
const MAX_AMOUNT_CHARACTERS: usize = 100;
const MILLION: i128 = 10_i128.pow(PLACES);
/// Other symbols, `$` and `kr` above all, would leave a reader guessing, so those currencies show their code.
const KNOWN_BY_SYMBOL: [&str; 6] = ["USD", "EUR", "GBP", "JPY", "KRW", "INR"];
/// What people's keyboards and habits give besides a currency's code and symbol.
const LOCAL_SIGNS: [(&str, &str); 5] =
    [("KRW", "원"), ("KRW", "￦"), ("JPY", "円"), ("JPY", "￥"), ("USD", "US$")];
/// Koreans write 50,000 won as `5만원`.
const KOREAN_UNITS: [(char, i64); 6] =
    [('조', 1_000_000_000_000), ('억', 100_000_000), ('만', 10_000), ('천', 1000), ('백', 100), ('십', 10)];

/// An ISO 4217 currency that has a minor unit, which gold and the testing codes lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, utoipa::ToSchema)]
#[schema(value_type = String, example = "USD")]
pub struct Currency(iso_currency::Currency);

impl Currency {
    pub fn code(self) -> &'static str {
        self.0.code()
    }

    /// Decimal places between the major and the minor unit: USD 2, KRW 0, KWD 3.
    pub fn digits(self) -> u32 {
        self.0.exponent().unwrap_or(0).into()
    }

    /// As people read it: `$1,000.50`, `₩5,000`, `KWD 5.000`.
    pub fn format(self, minor: i64) -> String {
        let (sign, number) = (if minor < 0 { "-" } else { "" }, self.format_number(minor.unsigned_abs()));
        if KNOWN_BY_SYMBOL.contains(&self.code()) {
            format!("{sign}{}{number}", self.0.symbol())
        } else {
            format!("{sign}{} {number}", self.code())
        }
    }

    /// The figure alone, in major units: `1,000.50`.
    pub fn format_number(self, minor: u64) -> String {
        let unit = 10_u64.pow(self.digits());
        let mut text = (minor / unit).to_string();
        for at in (1..text.len()).rev().skip(2).step_by(3) {
            text.insert(at, ',');
        }
        match self.digits() as usize {
            0 => text,
            digits => format!("{text}.{:0digits$}", minor % unit),
        }
    }

    /// Reads what a person typed in major units. A comma that does not mark thousands, as in `10,50`,
    /// or a fraction of a minor unit is refused rather than guessed at.
    pub fn parse(self, typed: &str) -> Option<i64> {
        let typed = typed.trim().to_ascii_uppercase();
        let symbol = self.0.symbol().to_string().to_ascii_uppercase();
        let local = LOCAL_SIGNS.iter().filter(|(code, _)| *code == self.code()).map(|(_, sign)| *sign);
        let without = |sign: &str| typed.strip_prefix(sign).or(typed.strip_suffix(sign));
        let typed = [self.code()]
            .into_iter()
            .chain(local)
            .chain([&*symbol])
            .find_map(without)
            .unwrap_or(&typed)
            .trim();
        self.parse_in_units(typed, if self.code() == "KRW" { &KOREAN_UNITS } else { &[] })
    }

    /// `units` are the largest first.
    fn parse_in_units(self, typed: &str, units: &[(char, i64)]) -> Option<i64> {
        let Some((&(unit, worth), smaller)) = units.split_first() else { return self.parse_figure(typed) };
        let Some((many, rest)) = typed.split_once(unit) else { return self.parse_in_units(typed, smaller) };
        let read = |part: &str, if_empty| match part.trim() {
            "" => Some(if_empty),
            part => self.parse_in_units(part, smaller),
        };
        let rest = read(rest, 0).filter(|rest| *rest < worth)?;
        read(many, 1)?.checked_mul(worth)?.checked_add(rest).filter(|minor| *minor <= MAX_MINOR)
    }

    fn parse_figure(self, typed: &str) -> Option<i64> {
        let (whole, fraction) = typed.split_once('.').unwrap_or((typed, ""));
        let groups: Vec<_> = whole.split(',').collect();
        let marks_thousands = matches!(groups[0].len(), 1..=3)
            && !whole.starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
        let digits = self.digits() as usize;
        let minor = format!("{}{fraction:0<digits$}", groups.concat());
        let well_formed = (groups.len() == 1 || marks_thousands)
            && fraction.len() <= digits
            && typed.bytes().any(|b| b.is_ascii_digit())
            && minor.bytes().all(|b| b.is_ascii_digit());
        minor.parse().ok().filter(|minor| well_formed && *minor <= MAX_MINOR)
    }
}

impl Default for Currency {
    fn default() -> Self {
        Self(iso_currency::Currency::USD)
    }
}

const NOT_A_CURRENCY: &str = "use the ISO 4217 code of a currency, such as USD or KRW";

impl FromStr for Currency {
    type Err = &'static str;
    fn from_str(code: &str) -> Result<Self, Self::Err> {
        let currency = iso_currency::Currency::from_code(&code.to_ascii_uppercase());
        currency.filter(|currency| currency.exponent().is_some()).map(Self).ok_or(NOT_A_CURRENCY)
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

serde_as_text!(Currency);

/// A metered amount, in millionths of a minor unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount(i128);

impl Amount {
    /// The inverse of [`Self::parts`], also for parts that were summed apart.
    pub fn from_parts(whole: i64, millionths: i64) -> Self {
        Self(i128::from(whole) * MILLION + i128::from(millionths))
    }

    /// Whole minor units, rounded down, and the millionths left over.
    pub fn parts(self) -> (i64, i64) {
        let whole = self.0.div_euclid(MILLION).clamp(i64::MIN.into(), i64::MAX.into());
        (whole as i64, self.0.rem_euclid(MILLION) as i64)
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl std::ops::Neg for Amount {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.map(|amount| amount.0).sum())
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Decimal::from_i128_with_scale(self.0, PLACES).normalize().fmt(f)
    }
}

const NOT_AN_AMOUNT: &str =
    "write the amount as a decimal of at most 6 places, such as 12.5, between -10^15 and 10^15";

impl FromStr for Amount {
    type Err = &'static str;
    /// Takes an exponent too, since JSON encoders write 0.00001 as `1e-05`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let exact = || {
            let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
            let is_plain = digits.len() <= MAX_AMOUNT_CHARACTERS && !digits.contains('_');
            let number = is_plain.then(|| Decimal::from_str_exact(digits))?.ok()?;
            let shift =
                i64::from(exponent.parse::<i32>().ok()?) + i64::from(PLACES) - i64::from(number.scale());
            let factor = 10_i128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
            match shift {
                0.. => number.mantissa().checked_mul(factor),
                _ => (number.mantissa() % factor == 0).then(|| number.mantissa() / factor),
            }
        };
        let limit = i128::from(MAX_MINOR) * MILLION;
        exact().filter(|millionths| (-limit..=limit).contains(millionths)).map(Self).ok_or(NOT_AN_AMOUNT)
    }
}

/// Reads the text of a JSON number or string, so that no float ever holds the amount.
impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer)?
            .get()
            .trim_matches('"')
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn currency(code: &str) -> Currency {
        code.parse().unwrap()
    }

    #[test]
    fn money_reads_in_its_own_currency() {
        for (code, minor, text) in [
            ("USD", 5000, "$50.00"),
            ("usd", 100_000_005, "$1,000,000.05"),
            ("USD", -7, "-$0.07"),
            ("KRW", 500_000, "₩500,000"),
            ("KWD", 5000, "KWD 5.000"),
            ("CAD", 99_999, "CAD 999.99"),
        ] {
            assert_eq!(currency(code).format(minor), text);
        }
        assert!("XAU".parse::<Currency>().is_err() && "dollars".parse::<Currency>().is_err());
    }

    #[test]
    fn typed_money_is_read_or_refused_but_never_guessed() {
        for (typed, minor) in
            [("1,000.50", 100_050), (" $ 12 ", 1200), ("1000.5", 100_050), (".5", 50), ("0", 0)]
        {
            assert_eq!(currency("USD").parse(typed), Some(minor), "{typed}");
        }
        for typed in
            ["", ".", "10,50", "0,500", "1.000,50", "1.005", "1000,000", "-5", "+5", "1e3", "€5", "1.2.3"]
        {
            assert_eq!(currency("USD").parse(typed), None, "{typed}");
        }
        assert_eq!(currency("KRW").parse("50.000"), None);
    }

    #[test]
    fn an_amount_is_exact_or_refused() {
        let read = |json: &str| serde_json::from_str::<Amount>(json).map(|amount| amount.to_string()).ok();
        for (json, exact) in [
            ("3999.5", "3999.5"),
            (r#""-0.000001""#, "-0.000001"),
            ("999999999999999.999999", "999999999999999.999999"),
            ("1e-05", "0.00001"),
            ("1.5E+3", "1500"),
            ("2.50000000", "2.5"),
        ] {
            assert_eq!(read(json).unwrap(), exact);
        }
        for json in
            ["0.0000001", "1e-7", "1e16", "1e999", r#""1_0""#, r#""1,5""#, r#""NaN""#, r#""""#, "null", "[1]"]
        {
            assert_eq!(read(json), None, "{json}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn formatted_money_reads_back(code in "USD|KRW|KWD|CLF|SEK", digits in 0..16_u32, minor in 0..MAX_MINOR) {
            let (currency, minor) = (currency(&code), minor / 10_i64.pow(digits));
            prop_assert_eq!(currency.parse(&currency.format(minor)), Some(minor));
        }

        #[test]
        fn parts_summed_apart_lose_nothing(millionths in prop::collection::vec(any::<i64>(), 0..50)) {
            let amounts = millionths.iter().map(|n| Amount((*n).into()).to_string().parse::<Amount>().unwrap());
            let (whole, rest): (Vec<_>, Vec<_>) = amounts.map(Amount::parts).unzip();
            let exact = Amount(millionths.iter().map(|n| i128::from(*n)).sum());
            prop_assert_eq!(Amount::from_parts(whole.iter().sum(), rest.iter().sum()), exact);
        }
    }
}
