//! Text such as "0.3 dB/cm", to SI.

use std::f64::consts::{LN_10, PI};

use super::Perfusion;

/// A symbol, and its size in SI as a factor and a power of ten.
type Unit = (&'static str, f64, i32);

/// A kind of quantity, with the units that it may be given in.
pub struct Quantity {
    name: &'static str,
    units: &'static [Unit],
}

const fn quantity(name: &'static str, units: &'static [Unit]) -> Quantity {
    Quantity { name, units }
}

/// A decibel of amplitude, in nepers.
const DB: f64 = LN_10 / 20.0;

pub const NUMBER: Quantity = quantity("a plain number", &[]);
pub const LENGTH: Quantity =
    quantity("a length", &[("m", 1.0, 0), ("cm", 1.0, -2), ("mm", 1.0, -3), ("um", 1.0, -6), ("in", 0.0254, 0)]);
pub const FACTOR: Quantity = quantity("a factor", &[("%", 1.0, -2)]);
pub const TIME: Quantity = quantity(
    "a time",
    &[("s", 1.0, 0), ("ms", 1.0, -3), ("us", 1.0, -6), ("ns", 1.0, -9), ("min", 60.0, 0), ("h", 3600.0, 0)],
);
pub const FREQUENCY: Quantity = quantity("a frequency", &[("Hz", 1.0, 0), ("kHz", 1.0, 3), ("MHz", 1.0, 6)]);
pub const PRESSURE: Quantity = quantity("a pressure", &[("Pa", 1.0, 0), ("kPa", 1.0, 3), ("MPa", 1.0, 6)]);
pub const POWER: Quantity = quantity("a power", &[("W", 1.0, 0), ("mW", 1.0, -3), ("kW", 1.0, 3)]);
pub const INTENSITY: Quantity = quantity("an intensity", &[("W/m^2", 1.0, 0), ("W/cm^2", 1.0, 4), ("mW/cm^2", 1.0, 1)]);
pub const ANGLE: Quantity = quantity("an angle", &[("rad", 1.0, 0), ("deg", PI / 180.0, 0), ("°", PI / 180.0, 0)]);
/// The values of a signal, whose size does not matter.
pub const LEVEL: Quantity = quantity(
    "a signal",
    &[
        ("V", 1.0, 0),
        ("mV", 1.0, -3),
        ("uV", 1.0, -6),
        ("Pa", 1.0, 0),
        ("kPa", 1.0, 3),
        ("MPa", 1.0, 6),
        ("a.u.", 1.0, 0),
    ],
);
pub const SPEED: Quantity =
    quantity("a speed", &[("m/s", 1.0, 0), ("cm/s", 1.0, -2), ("mm/s", 1.0, -3), ("km/s", 1.0, 3), ("mm/us", 1.0, 3)]);
pub const DENSITY: Quantity = quantity("a density", &[("kg/m^3", 1.0, 0), ("g/cm^3", 1.0, 3), ("g/mL", 1.0, 3)]);
pub const DIFFUSIVITY: Quantity =
    quantity("a diffusivity", &[("m^2/s", 1.0, 0), ("cm^2/s", 1.0, -4), ("mm^2/s", 1.0, -6)]);
pub const ATTENUATION: Quantity = quantity(
    "an attenuation",
    &[("Np/m", 1.0, 0), ("Np/cm", 1.0, 2), ("Np/mm", 1.0, 3), ("dB/m", DB, 0), ("dB/cm", DB, 2), ("dB/mm", DB, 3)],
);
pub const CONDUCTIVITY: Quantity =
    quantity("a conductivity", &[("W/m/K", 1.0, 0), ("W/(m K)", 1.0, 0), ("W/m/degC", 1.0, 0), ("W/cm/K", 1.0, 2)]);
pub const SPECIFIC_HEAT: Quantity = quantity(
    "a specific heat",
    &[("J/kg/K", 1.0, 0), ("J/(kg K)", 1.0, 0), ("J/kg/degC", 1.0, 0), ("kJ/kg/K", 1.0, 3), ("J/g/K", 1.0, 3)],
);
/// Only the size of a degree is here, not where each scale starts.
pub const TEMPERATURE: Quantity = quantity("a temperature", &[("K", 1.0, 0), ("degC", 1.0, 0)]);
pub const FLOW_PER_VOLUME: Quantity = quantity(
    "a flow through a volume",
    &[("/s", 1.0, 0), ("/min", 1.0 / 60.0, 0), ("kg/m^3/s", 1.0 / Perfusion::BLOOD_DENSITY, 0)],
);
pub const FLOW_PER_MASS: Quantity = quantity(
    "a flow through a mass",
    &[
        ("m^3/kg/s", 1.0, 0),
        ("mL/min/kg", 1.0 / 6.0, -7),
        ("mL/kg/min", 1.0 / 6.0, -7),
        ("mL/min/100g", 1.0 / 6.0, -6),
        ("mL/100g/min", 1.0 / 6.0, -6),
    ],
);
const ALL: &[Quantity] = &[
    LENGTH,
    TIME,
    FREQUENCY,
    PRESSURE,
    POWER,
    INTENSITY,
    ANGLE,
    SPEED,
    DENSITY,
    DIFFUSIVITY,
    ATTENUATION,
    CONDUCTIVITY,
    SPECIFIC_HEAT,
    TEMPERATURE,
];

/// Units that are written out, each of which may end in an `s`, and their symbols.
const WORDS: [(&str, &str); 14] = [
    ("metre", "m"),
    ("meter", "m"),
    ("millimetre", "mm"),
    ("millimeter", "mm"),
    ("inch", "in"),
    ("inches", "in"),
    ("second", "s"),
    ("sec", "s"),
    ("microsecond", "us"),
    ("usec", "us"),
    ("degree", "deg"),
    ("radian", "rad"),
    ("volt", "v"),
    ("pascal", "pa"),
];

impl Quantity {
    /// What a message says was expected.
    pub fn describe(&self) -> String {
        let symbols: Vec<&str> = self.units.iter().map(|unit| unit.0).collect();
        if symbols.is_empty() { self.name.into() } else { format!("{} ({})", self.name, symbols.join(", ")) }
    }

    /// Reads a number and its unit. With no unit, the number is SI.
    pub fn parse(&self, text: &str) -> Result<f64, String> {
        let plain = text.trim().replace(['\u{2212}', '\u{2013}'], "-");
        let split = plain.find(|c: char| !c.is_ascii_digit() && !"+-._eE".contains(c)).unwrap_or(plain.len());
        let (digits, symbol) = (plain[..split].replace('_', ""), plain[split..].trim());
        let Some(number) = digits.parse::<f64>().ok().filter(|number| number.is_finite()) else {
            return Err(format!("expected {}, not {text:?}", self.describe()));
        };
        match symbol.chars().next() {
            None => Ok(number),
            Some(',') => Err(format!("{text:?} has a comma: write a decimal point, and no thousands separator")),
            Some('0'..='9' | '\'') => Err(format!("{text:?} has a break in its number: write the digits together")),
            Some(_) => {
                let (_, factor, exponent) = self.unit(symbol).map_err(|cause| format!("in {text:?}, {cause}"))?;
                // Shifting the decimal point rounds once, so "36.5 mm" and 0.0365 are the same number.
                Ok(factor * format!("{number}e{exponent}").parse::<f64>().map_err(|error| error.to_string())?)
            }
        }
    }

    /// The size of a unit in SI.
    pub fn size(&self, symbol: &str) -> Result<f64, String> {
        self.unit(symbol).map(|(_, factor, exponent)| factor * 10f64.powi(exponent))
    }

    fn unit(&self, symbol: &str) -> Result<Unit, String> {
        let Some(unit) = self.find(symbol) else {
            return Err(match ALL.iter().find(|other| other.find(symbol).is_some()) {
                Some(other) => format!("`{symbol}` is the unit of {}, but this is {}", other.name, self.describe()),
                None => format!("`{symbol}` is not a unit of {}", self.describe()),
            });
        };
        // Letter case changes the meaning only in the prefixes m and M.
        let prefixed = unit.0.starts_with(['m', 'M']) && unit.0[1..].starts_with(char::is_alphabetic);
        if prefixed && !symbol.to_lowercase().starts_with("milli") && !symbol.starts_with(&unit.0[..1]) {
            return Err(format!("letter case matters: m is milli and M is mega; did you mean `{}`?", unit.0));
        }
        Ok(unit)
    }

    /// Looks a unit up, ignoring letter case, spaces and the ways to write powers and micro.
    fn find(&self, symbol: &str) -> Option<Unit> {
        let fold = |symbol: &str| {
            let symbol = symbol.to_lowercase().replace(|c: char| c.is_whitespace() || c == '^', "");
            symbol.replace(['\u{b5}', '\u{3bc}'], "u").replace('²', "2").replace('³', "3").replace("°c", "degc")
        };
        let symbol = fold(symbol);
        let word = WORDS.iter().find(|word| matches!(symbol.strip_prefix(word.0), Some("" | "s")));
        self.units.iter().copied().find(|unit| fold(unit.0) == word.map_or(&*symbol, |word| word.1))
    }
}
